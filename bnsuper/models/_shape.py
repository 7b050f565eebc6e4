"""The distributions of a regression's errors, in units of its spread.

Kernels know one by its ``kind`` and its ``table``. Each tail is worked from its own end, where small probabilities keep
their digits.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import exprel, log_ndtr, ndtr, ndtri, ndtri_exp

from .._runtime._jit import kernel, subkernel
from .._runtime._vector import exp, log
from .._utils._typing import Array
from ..stats.gaussian._normal import LOG_ROOT_TWO_PI, log_mass
from ._curve import Curve
from ._packed import as_floats, cell_of

_MOST_LOG = 200.0  # of a hazard, lest it overflow
_TINY, _LEVEL = 1e-300, 1e-12  # stand for a smaller mass, and a smaller slope
_NORMAL, _EXTREME, _SHAPED = range(3)
_KNOTS, _LOGS, _SLOPES, _BELOW = range(4)  # the table of a shape, as (side, field, knot); side 1 is its mirror image


@subkernel
def _mass_below(table: Array, error: float) -> float:
    error = min(max(error, table[_KNOTS, 0]), table[_KNOTS, -1])
    cell = cell_of(table[_KNOTS], error)
    slope, past = table[_SLOPES, cell], error - table[_KNOTS, cell]
    rise = slope * past
    growth = (exp(rise) - 1) / slope if abs(rise) > 1e-3 else past * (1 + rise * (1 / 2 + rise / 6))
    return table[_BELOW, cell] + exp(table[_LOGS, cell]) * growth


@subkernel
def log_density_at(kind: int, table: Array, error: float) -> float:
    if kind == _NORMAL:
        return -error * error / 2 - LOG_ROOT_TWO_PI
    if kind == _EXTREME:
        return error - math.exp(min(error, _MOST_LOG))
    # Past the outer knots, where nothing is drawn, it falls off so as to stay finite.
    own = table[0]
    inside = min(max(error, own[_KNOTS, 0]), own[_KNOTS, -1])
    cell = cell_of(own[_KNOTS], inside)
    return own[_LOGS, cell] + own[_SLOPES, cell] * (inside - own[_KNOTS, cell]) - abs(error - inside)


@subkernel
def log_mass_between(kind: int, table: Array, low: float, high: float) -> float:
    if kind == _NORMAL:
        return log_mass(low, high)
    if kind == _EXTREME:
        before, after = math.exp(min(low, _MOST_LOG)), math.exp(min(high, _MOST_LOG))
        return math.log(max(-math.expm1(before - after), _TINY)) - before
    side = np.int64(low + high > 0)
    low, high = (-high, -low) if side else (low, high)
    return log(max(_mass_below(table[side], high) - _mass_below(table[side], low), _TINY))


@kernel
def _to_tails(table: Array, errors: Array, tails: Array) -> None:
    for i, error in enumerate(errors):
        tails[i] = _mass_below(table[np.int64(error > 0)], -abs(error))


@kernel
def _from_tails(table: Array, scores: Array, tails: Array, errors: Array) -> None:
    for i, score in enumerate(scores):
        own = table[np.int64(score > 0)]
        cell = cell_of(own[_BELOW], tails[i])
        rise = max((tails[i] - own[_BELOW, cell]) * exp(-own[_LOGS, cell]) * own[_SLOPES, cell], 1e-16 - 1)
        error = min(own[_KNOTS, cell] + math.log1p(rise) / own[_SLOPES, cell], own[_KNOTS, cell + 1])
        errors[i] = -error if score > 0 else error


class Normal:
    kind, table = _NORMAL, np.empty((0, 0, 0))

    def to_scores(self, errors: Array) -> Array:
        return errors

    def at_scores(self, scores: Array) -> Array:
        return scores


class Extreme:
    """F(e) = 1 - exp(-exp(e)), the distribution of the log of an exponential time."""

    kind, table = _EXTREME, np.empty((0, 0, 0))

    def to_scores(self, errors: Array) -> Array:
        hazards = np.exp(errors.clip(-_MOST_LOG, _MOST_LOG))
        return np.where(errors > 0, -ndtri_exp(-hazards), ndtri(-np.expm1(-np.minimum(hazards, 1))))

    def at_scores(self, scores: Array) -> Array:
        return np.log(np.maximum(-log_ndtr(-scores), _TINY))


def _tabulate(knots: Array, logs: Array) -> list[Array]:
    slopes = np.diff(logs) / np.diff(knots)
    below = np.cumsum(np.diff(knots) * np.exp(logs[:-1]) * exprel(np.diff(logs)))
    return [knots, logs, np.append(np.where(np.abs(slopes) < _LEVEL, _LEVEL, slopes), 0), np.append(0, below)]


@dataclass(frozen=True, eq=False)
class Shaped:
    logs: Curve  # of the density, which ends at the outer knots

    kind = _SHAPED

    @cached_property
    def table(self) -> Array:
        knots, logs, _ = self.logs
        return np.array([_tabulate(knots, logs), _tabulate(-knots[::-1], logs[::-1])])

    def to_scores(self, errors: Array) -> Array:
        _to_tails(self.table, as_floats(errors), tails := np.empty(len(errors)))
        return np.where(errors > 0, -1, 1) * ndtri(tails.clip(_TINY, 1 - 1e-16))

    def at_scores(self, scores: Array) -> Array:
        _from_tails(self.table, as_floats(scores), ndtr(-np.abs(scores)), errors := np.empty(len(scores)))
        return errors

    @property
    def total(self) -> float:
        return float(self.table[0, _BELOW, -1])
