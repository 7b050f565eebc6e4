"""Private: counting."""
