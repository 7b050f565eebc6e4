"""Chvátal-Gomory cuts, which close the gaps that cluster cuts leave.

Any non-negative combination of the rows stays valid when its coefficients and its limit are rounded
down. The LP's basis only suggests the combination: the arithmetic is in integers, so a cut is valid
whatever the suggestion.
"""

import numpy as np

from ..._runtime._budget import Budget
from ..._utils._typing import Array
from ._cuts import add_multiples
from ._relaxation import Relaxation

_DENOMINATOR = 2**30
_SCALES = np.array([1, -1, 2, -2, 3, -3, 4, -4])
_MOST_ROWS_TRIED = 60
_MOST_CUTS = 15
_MOST_COEFFICIENT = 200  # larger ones make the LP ill-conditioned
_MIN_VIOLATION = 0.05


def gomory_cuts(relaxation: Relaxation, rng: np.random.Generator, budget: Budget) -> list[tuple[Array, int]]:
    """Return the deepest cuts that rows of the inverse basis suggest, each as a dense row and its limit."""
    candidates, cuts = relaxation.candidates, relaxation.cuts
    n, children = candidates.n_variables, candidates.children
    limits = np.concatenate([np.ones(n, np.int64), cuts.limits])
    columns, weights = relaxation.solution()
    anchors = candidates.starts[:-1].copy()
    anchors[children[columns]] = columns
    found = {}
    for weight, row in relaxation.fractional_rows(_MOST_ROWS_TRIED, rng):
        if budget.exhausted():
            break
        budget.spend(80 + 0.008 * len(children) + 0.0005 * len(cuts.columns))
        # The cut is violated by the fraction that rounding takes off its limit.
        scale = _SCALES[((_SCALES * weight + 0.01) % 1 - 0.01 * np.abs(_SCALES)).argmax()]
        fractions = (scale * row + 1e-8) % 1
        multipliers = np.where(fractions > 1e-7, np.rint((fractions - 1e-8) * _DENOMINATOR), 0).astype(np.int64)
        multipliers[:n] += _DENOMINATOR >> 18  # keeps sums that should be whole from being rounded down by one
        sums = np.concatenate([multipliers[children], multipliers[:n]])
        add_multiples(cuts, multipliers[n:], sums)
        values, limit = sums[: len(children)] // _DENOMINATOR, int(multipliers @ limits) // _DENOMINATOR
        values, limit = values - values[anchors][children], limit - int(values[anchors].sum())
        violation = values[columns] @ weights - limit
        if violation > _MIN_VIOLATION and np.abs(values).max() <= _MOST_COEFFICIENT:
            # Equally deep cuts are nearly always the same cut.
            found[round(violation / np.sqrt(max(values @ values, 1)), 9)] = values, limit
    return [found[depth] for depth in sorted(found)[-_MOST_CUTS:]]
