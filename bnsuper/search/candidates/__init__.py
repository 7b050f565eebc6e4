"""Private: the parent sets worth considering."""
