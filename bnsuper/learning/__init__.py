"""Private: plain functions that put the searches together."""
