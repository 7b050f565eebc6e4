"""Comparing graphs with each other, and with data."""

from ._comparison import compare_graphs, structural_error_ratio, structural_hamming_distance, superstructure_errors
from ._fit_check import check_fit
from ._independence import g2_test, independence_test
from ._scoring import network_score
from ._strengths import edge_strengths

__all__ = [
    "check_fit",
    "compare_graphs",
    "edge_strengths",
    "g2_test",
    "independence_test",
    "network_score",
    "structural_error_ratio",
    "structural_hamming_distance",
    "superstructure_errors",
]
