"""Shrunken offsets: each group of rows has a level of its own, drawn from one normal distribution."""
