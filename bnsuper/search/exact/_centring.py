"""Moving the multipliers of cluster cuts to the middle of the range in which they give the best bound.

The simplex method ends at a corner, where each binding cut leaves some bad candidate tied with the
best. In the middle, only candidates that are really in doubt fall short by little.
"""

from typing import NamedTuple

import numpy as np

from ..._runtime._budget import Budget
from ..._runtime._jit import kernel
from ..._runtime._records import by_reference
from ..._utils._typing import Array
from ..candidates._candidates import Candidates
from ._cuts import Cuts, add_multiples

_N_SWEEPS = 30
_WIDEST_RANGE = 1e4  # in units of the score; required edges can make a range endless


@by_reference
class Prices(NamedTuple):
    """No DAG scores more than the bound, less the shortfalls of its candidates."""

    bound: float
    shortfall: Array


@kernel
def _sweep(cuts: Cuts, starts: Array, children: Array, multipliers: Array, adjusted: Array, margins: Array) -> None:
    """Centre each multiplier in turn.

    A member's *margin* is the further charge at which it would give up its parents in the cluster. If the
    cut has room for m members that keep them, the bound is least between margins m and m + 1 from the top.
    """
    for cut in range(len(multipliers)):
        entry, end, room, size = cuts.starts[cut], cuts.starts[cut + 1], cuts.limits[cut], 0
        while entry < end:
            if cuts.columns[entry] >= len(children):  # an escape
                entry += 1
                continue
            member, sign, listed, other = children[cuts.columns[entry]], cuts.values[entry], -np.inf, -np.inf
            for candidate in range(starts[member], starts[member + 1]):
                if entry < end and cuts.columns[entry] == candidate:
                    listed, entry = max(listed, adjusted[candidate]), entry + 1
                else:
                    other = max(other, adjusted[candidate])
            margin, i = sign * (listed - other), size
            while i and margins[i - 1] < margin:
                margins[i], i = margins[i - 1], i - 1
            margins[i], size, room = margin, size + 1, room + (sign < 0)
        step = -multipliers[cut]
        if 0 <= room < size and margins[room] < np.inf:
            low = max(margins[room], step)
            high = min(margins[room - 1] if room else np.inf, low + _WIDEST_RANGE)
            step = max((low + high) / 2, step)
        if step:
            multipliers[cut] += step
            for entry in range(cuts.starts[cut], end):
                adjusted[cuts.columns[entry]] -= step * cuts.values[entry]


def _adjust(candidates: Candidates, cuts: Cuts, multipliers: Array) -> Array:
    adjusted = np.concatenate([candidates.losses, np.zeros(candidates.n_variables)])
    add_multiples(cuts, -multipliers, adjusted)
    return adjusted


def centred_prices(candidates: Candidates, cuts: Cuts, multipliers: Array, budget: Budget) -> Prices:
    """Price the candidates afresh from the centred multipliers. They are valid wherever these end up."""
    starts, children, multipliers = candidates.starts, candidates.children, multipliers.copy()
    adjusted, margins = _adjust(candidates, cuts, multipliers), np.empty(candidates.n_variables)
    for _ in range(_N_SWEEPS):
        if not budget.exhausted():
            _sweep(cuts, starts, children, multipliers, adjusted, margins)
            budget.spend(10 + 0.01 * len(cuts.columns))
    multipliers = np.where((multipliers > 0) & (multipliers < np.inf), multipliers, 0.0)
    adjusted = _adjust(candidates, cuts, multipliers)[: len(children)]
    best = np.maximum.reduceat(adjusted, starts[:-1])
    bound = candidates.scores[starts[:-1]].sum() + (best.sum() + multipliers @ cuts.limits)
    return Prices(float(bound), best[children] - adjusted)
