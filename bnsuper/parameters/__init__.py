"""Private: estimating a network's parameters from data."""
