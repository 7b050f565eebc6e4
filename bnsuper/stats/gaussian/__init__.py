"""Private: linear regressions, from sums of products."""
