"""Private: graph algorithms, and the forms of a graph argument."""
