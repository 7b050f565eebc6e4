"""Estimates that carry each row's influence, so that the error of any sum of them follows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from .._utils._typing import Array
from ._regression import ROWS_PER_TERM
from ._table import Table

_UNSEEN_EVENTS = 3.0  # the variance is at least that of so many events, as in the rule of three


class Noise(NamedTuple):
    """What the outcome's regression says of all the rows together."""

    table: Table
    is_used: Array
    variances: Array  # that it expects of each row's outcome
    is_binary: bool
    freedom: float


@dataclass(frozen=True, eq=False)
class Linear:
    """Each array has an entry for each row of the table, and is per unit of that row's weight."""

    value: float
    influence: Array  # the estimate's error is about the weighted sum of these
    pull: Array  # by how much the estimate moves with the row's outcome
    noise: Noise

    def __add__(self, other: "Linear") -> "Linear":
        return Linear(self.value + other.value, self.influence + other.influence, self.pull + other.pull, self.noise)

    def __mul__(self, factor: float) -> "Linear":
        return Linear(factor * self.value, factor * self.influence, factor * self.pull, self.noise)

    def __sub__(self, other: "Linear") -> "Linear":
        return self + other * -1.0

    def error(self) -> tuple[float, float]:
        """Return the standard error, and its degrees of freedom (after Bell and McCaffrey, 2002)."""
        table, _, variances, is_binary, freedom = self.noise
        seen, squares = float(table.covariance(self.influence[None])[0, 0]), table.weights * table.sizes * self.pull**2
        if not squares.any():
            return math.sqrt(seen), freedom
        n_behind, expected = table.count_behind(self.pull), float(squares @ variances)
        if is_binary:  # a group without events has no residuals, yet its risk is not known to be 0
            expected = max(expected, _UNSEEN_EVENTS * squares.sum() / n_behind)
        # The few residuals of a rare state, or the 0 of a single row, do not show its noise. All the rows do.
        if expected > seen and (is_binary or n_behind < ROWS_PER_TERM):
            return math.sqrt(expected), freedom
        return math.sqrt(seen), max(min(freedom, n_behind), 1.0)


def differ(estimates: Sequence[Linear]) -> float:
    """Return the p-value of Welch's test that several estimates, which may share rows, have one true value."""
    if (n := len(estimates)) < 2:
        return math.nan
    errors, freedoms = np.array([estimate.error() for estimate in estimates]).T
    if not errors.all():
        return 1.0
    covariance = estimates[0].noise.table.covariance(np.array([estimate.influence for estimate in estimates]))
    np.fill_diagonal(covariance, errors**2)
    contrasts = np.identity(n)[1:] - np.identity(n)[0]
    gaps, shares = contrasts @ [estimate.value for estimate in estimates], errors**-2 / (errors**-2).sum()
    statistic = gaps @ np.linalg.pinv(contrasts @ covariance @ contrasts.T, hermitian=True) @ gaps / (n - 1)
    doubt = ((1 - shares) ** 2 / freedoms).sum() / (n * n - 1)
    return float(fdtrc(n - 1, 1 / (3 * doubt), statistic / (1 + 2 * (n - 2) * doubt)))
