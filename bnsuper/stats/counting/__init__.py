"""Private: counting the rows in each cell of a family's table."""
