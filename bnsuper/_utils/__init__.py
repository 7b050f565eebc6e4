"""Private: checks, limits and other small helpers."""
