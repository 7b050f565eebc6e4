"""Private: labels on top of a model. Import ``BayesianNetwork`` from ``bnsuper``."""
