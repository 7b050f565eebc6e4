"""Setting a measurement's largest pile of equal values apart from the rest, as a hurdle model does."""

from typing import NamedTuple

import numpy as np

from .._utils._typing import Array
from ._ties import Ties, nearest_gaps

_LEAST_SHARE = 0.05  # a smaller pile tells too little of the parents to pay for a model of its own
LEAST_OTHER_ROWS = 30  # a regression on fewer fits noise far better than its charge allows for


class Pile(NamedTuple):
    value: float
    width: float  # of the interval that it stands for
    side: int  # -1 for a floor, 1 for a cap, and otherwise 0
    hole: float  # that it leaves among the other values: a step of their grid, or 0

    def holds(self, values: Array) -> Array:
        return np.abs(values - self.value) < self.width / 2

    def close_up(self, values: Array) -> Array:
        """Move the values above the pile down, so that their distribution has no probability to lose to it."""
        return values - self.hole * (values > self.value)


def split_pile(ties: Ties) -> tuple[Pile, Ties] | None:
    """Return the commonest spike, and the other values closed up."""
    levels, counts = ties.levels, ties.counts
    sizes = counts * ties.is_spike
    place = int(sizes.argmax())
    if sizes[place] < _LEAST_SHARE * counts.sum() or counts.sum() - sizes[place] < LEAST_OTHER_ROWS or len(levels) < 3:
        return None
    side = (place == len(levels) - 1) - (place == 0)
    pile = Pile(float(levels[place]), 2 * float(ties.halves[place]), side, 0.0 if side else ties.step)
    rest = ties.among(np.arange(len(levels)) != place)
    if side:  # the nearest other value becomes a floor or a cap in its turn, so that no probability passes the pile
        end = 0 if side < 0 else -1
        rest.is_atom[end], rest.halves[end] = True, rest.halves[end] or nearest_gaps(levels)[place - side] / 2
    return pile, rest._replace(levels=pile.close_up(rest.levels))
