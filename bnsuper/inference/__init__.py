"""Private: a network as arrays, and the questions that it answers."""
