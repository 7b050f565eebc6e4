"""Private: tests of conditional independence."""
