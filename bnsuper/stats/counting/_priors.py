"""The prior of the ``"bayes"`` criterion, which its score and its tables share."""

# Each row of a table with r states is Dirichlet(c/r, ..., c/r), with one of these as c for the whole table.
# The last is all but uniform. Without it, a column of even noise would gain more from chance parents than from none.
CONCENTRATIONS = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 1e5)
