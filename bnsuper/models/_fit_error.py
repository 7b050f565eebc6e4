"""Allowing, in a prediction's quantiles, for the error of the fit itself."""

import math
from typing import Any

from scipy.special import ndtr, stdtrit

from .._utils._typing import Array

LEAST_TAIL = 1e-6  # further out, sums of probabilities have too few digits


def widened(levels: Any, n_parameters: int, n_rows: float) -> Array:
    """New rows miss a fit by more than its own rows do, in variance by (n + k) / (n - k): Akaike's final error."""
    share = min(n_parameters / n_rows, 0.5)
    scores = stdtrit(max(n_rows * (1 - share), 1), levels) * math.sqrt((1 + share) / (1 - share))
    return ndtr(scores).clip(LEAST_TAIL, 1 - LEAST_TAIL)
