"""Private: the criteria: all that the searches know of the data."""
