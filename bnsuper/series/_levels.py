"""Each unit's own level of a series, as the steps so far show it: their mean, shrunken towards that of all units.

It is an input of the next step. A level that was estimated from later steps too would take up part of each error, and
give a series without memory a link to its own past (Nickell, 1981).
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import fdtrc

from .._utils._typing import Array
from ..data._dataset import Dataset
from ..stats.offsets._fitting import variance_ratio

_MOST_STATES = 4  # of a label, whose shares are followed
_LEVEL = 1e-3  # of the test for offering a level; the search decides whether it pays


class Level(NamedTuple):
    variable: int
    scale: tuple[float, ...]  # the number that each state stands for; empty for a measurement
    mean: float
    prior_steps: float  # that the mean of all units is worth
    known: dict[Any, tuple[float, float]]  # of each unit of the fit: the sum of its values, and their number

    def numbers(self, values: Array) -> Array:
        own = values[self.variable]
        return np.append(self.scale, np.nan)[np.nan_to_num(own, nan=-1).astype(np.int64)] if self.scale else own

    def _shrunken(self, deviations: Array, counts: Array) -> Array:
        return self.mean + deviations / (counts + self.prior_steps)

    def before_each(self, values: Array, units: Array) -> Array:
        """Take (variable, row), in the order of units and times."""
        deviations = self.numbers(values) - self.mean
        parts = np.array([np.nan_to_num(deviations), ~np.isnan(deviations)])
        earlier = parts.cumsum(axis=1) - parts
        return self._shrunken(*(earlier - earlier[:, units.searchsorted(units)]))

    def totals(self, values: Array, units: Array) -> Array:
        numbers = self.numbers(values)
        return np.array([np.bincount(units, np.nan_to_num(numbers)), np.bincount(units, ~np.isnan(numbers))])

    def at_end(self, values: Array, units: Array, labels: list[Any]) -> Array:
        """Return each unit's level. That of the fit stands in if it rests on more steps."""
        totals, stored = self.totals(values, units), np.array([self.known.get(label, (0, 0)) for label in labels]).T
        sums, counts = np.where(stored[1] > totals[1], stored, totals)
        return self._shrunken(sums - counts * self.mean, counts)


def _scales(dataset: Dataset, variable: int) -> list[tuple[float, ...]]:
    if dataset.is_continuous[variable] or variable in dataset.levels:
        return [tuple(dataset.levels.get(variable, np.empty(0)).tolist())]
    counts = np.bincount(dataset.codes[variable][dataset.codes[variable] >= 0], minlength=dataset.n_states[variable])
    marks = np.identity(len(counts))[np.argsort(-counts, kind="stable")[: min(len(counts) - 1, _MOST_STATES)]]
    return list(map(tuple, marks.tolist()))


def find_levels(
    dataset: Dataset, values: Array, units: Array, labels: list[Any], skipped: list[int]
) -> Iterator[Level]:
    for variable in sorted(set(range(len(values))).difference(skipped)):
        for scale in _scales(dataset, variable):
            level = Level(variable, scale, 0.0, 0.0, {})
            numbers = level.numbers(values)
            numbers, own = numbers[~np.isnan(numbers)], units[~np.isnan(numbers)]
            ratio, n_units = variance_ratio(numbers, own), len(np.unique(own))
            if ratio > 1e-9 and fdtrc(n_units - 1, len(own) - n_units, 1 + ratio * len(own) / n_units) < _LEVEL:
                known = dict(zip(labels, map(tuple, level.totals(values, units).T.tolist())))
                yield level._replace(mean=float(numbers.mean()), prior_steps=1 / ratio, known=known)
