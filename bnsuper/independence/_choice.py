"""The test that suits a dataset."""

from ..stats._statistics import Statistics
from ._fisher_z import FisherZ
from ._g2 import G2
from ._mixed import MixedTest
from ._test import Test


def choose_test(statistics: Statistics, min_samples_per_cell: float = 5, degrees_of_freedom: str = "adjusted") -> Test:
    dataset = statistics.dataset
    if dataset.is_continuous.all() and not dataset.has_missing.any():
        return FisherZ(statistics)
    g2 = G2(statistics, min_samples_per_cell, degrees_of_freedom)
    return MixedTest(statistics, g2) if dataset.continuous else g2
