"""Each unit's own level of a series, as the steps so far show it: their mean, shrunken towards that of all units.

It is an input of the next step. A level that was estimated from later steps too would take up part of each error, and
give a series without memory a link to its own past (Nickell, 1981).
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import fdtrc

from .._utils._typing import Array
from ..data._dataset import Dataset
from ..data._unit_column import less_unit_means
from ..data._units import shared_values
from ..stats.offsets._fitting import variance_ratio
from ._seasons import Season

_MOST_STATES = 4  # of a label, whose shares are followed
_LEVEL = 1e-3  # of the test for offering a level; the search decides whether it pays

Clock = tuple[Any, Array]  # the times of some rows, and their steps since the first time of the fit


class Level(NamedTuple):
    variable: int
    scale: tuple[float, ...]  # the number that each state stands for; empty for a measurement
    mean: float
    prior_steps: float  # that the mean of all units is worth
    known: dict[Any, tuple[float, float]]  # of each unit of the fit: the sum of its values, and their number
    seasonal: tuple[tuple[Season, tuple[float, ...]], ...] = ()  # slopes; half a cycle must not pass for a level

    def numbers(self, values: Array, clock: Clock) -> Array:
        """Take (variable, row), in the order of units and times."""
        own = values[self.variable]
        own = np.append(self.scale, np.nan)[np.nan_to_num(own, nan=-1).astype(np.int64)] if self.scale else own
        return own - sum(np.array(slopes) @ season.terms(*clock) for season, slopes in self.seasonal)

    def _shrunken(self, deviations: Array, counts: Array) -> Array:
        return self.mean + deviations / (counts + self.prior_steps)

    def before_each(self, numbers: Array, units: Array) -> Array:
        deviations = numbers - self.mean
        parts = np.array([np.nan_to_num(deviations), ~np.isnan(deviations)])
        earlier = parts.cumsum(axis=1) - parts
        return self._shrunken(*(earlier - earlier[:, units.searchsorted(units)]))

    def at_end(self, numbers: Array, units: Array, labels: list[Any]) -> Array:
        """Return each unit's level. That of the fit stands in if it rests on more steps."""
        totals, stored = _totals(numbers, units), np.array([self.known.get(label, (0, 0)) for label in labels]).T
        sums, counts = np.where(stored[1] > totals[1], stored, totals)
        return self._shrunken(sums - counts * self.mean, counts)


def _scales(dataset: Dataset, variable: int) -> list[tuple[float, ...]]:
    if dataset.is_continuous[variable] or variable in dataset.levels:
        return [tuple(dataset.levels.get(variable, np.empty(0)).tolist())]
    counts = np.bincount(dataset.codes[variable][dataset.codes[variable] >= 0], minlength=dataset.n_states[variable])
    marks = np.identity(len(counts))[np.argsort(-counts, kind="stable")[: min(len(counts) - 1, _MOST_STATES)]]
    return list(map(tuple, marks.tolist()))


def _totals(numbers: Array, units: Array) -> Array:
    return np.array([np.bincount(units, np.nan_to_num(numbers)), np.bincount(units, ~np.isnan(numbers))])


def _with_seasons(level: Level, numbers: Array, units: Array, seasons: Sequence[Season], clock: Clock) -> Level:
    """Regress within units, which may have been seen at different times."""
    if not seasons or not (is_known := ~np.isnan(numbers)).any():
        return level
    blocks = [season.terms(*clock)[:, is_known] for season in seasons]
    within = less_unit_means(np.vstack([*blocks, numbers[is_known]]), units[is_known]).T
    slopes = np.linalg.lstsq(within[:, :-1], within[:, -1], rcond=1e-9)[0]
    parts = np.split(slopes, np.cumsum(list(map(len, blocks)))[:-1])
    return level._replace(seasonal=tuple((season, tuple(own.tolist())) for season, own in zip(seasons, parts)))


def find_levels(
    dataset: Dataset, variables: Sequence[int], units: Array, labels: list[Any], seasons: Sequence[Season], clock: Clock
) -> Iterator[Level]:
    values = dataset.as_floats()
    for variable in variables:
        for scale in _scales(dataset, variable):
            level = Level(variable, scale, 0.0, 0.0, {})
            if shared_values(numbers := level.numbers(values, clock), units) is not None:
                continue
            level = _with_seasons(level, numbers, units, seasons, clock)
            numbers = level.numbers(values, clock)
            seen, own = numbers[~np.isnan(numbers)], units[~np.isnan(numbers)]
            ratio, n_units = variance_ratio(seen, own), len(np.unique(own))
            if ratio > 1e-9 and fdtrc(n_units - 1, len(own) - n_units, 1 + ratio * len(own) / n_units) < _LEVEL:
                known = dict(zip(labels, map(tuple, _totals(numbers, units).T.tolist())))
                yield level._replace(mean=float(seen.mean()), prior_steps=1 / ratio, known=known)
