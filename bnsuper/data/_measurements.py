"""The continuous columns of a dataset, with the scales and cross-products that all their users share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._utils._typing import Array
from ._margins import Margin, make_margin, with_scores
from ._ties import Ties, find_ties

# Of a column's own variance. A smaller residual is the rounding of an exact sum or copy.
LEAST_VARIANCE = 1e-10
_CHUNK_CELLS = 2**17  # a chunk is centred and multiplied while it is in the cache
_FIRST_LOOK, _CLOSER_LOOK = 512, 50_000  # rows in which ties are sought


class Scales(NamedTuple):
    """An entry for each continuous column. Scores work on (value - mean) / deviation."""

    mean: Array
    deviation: Array  # 1 for a constant
    floor: Array  # the least variance that a regression may claim, as a share of the column's
    shares_variance: Array  # most rows hold one value, so its strata cannot each have a variance of their own
    varies: Array


@dataclass(frozen=True, eq=False)
class Measurements:
    values: Array  # float64 (column, row), NaN for unknown; perhaps a view of the user's table
    observed: "Measurements | None" = None  # what these complete, whose scales they keep
    weights: Array | None = None

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        """Return the means and the covariances. A column with a gap or an infinity gets NaN."""
        n_columns, n_rows = self.values.shape
        step = max(_CHUNK_CELLS // n_columns, 1024)
        chunk, sums, products = np.empty((n_columns, min(step, n_rows))), np.zeros(n_columns), 0
        ones, total = np.ones(chunk.shape[1]), n_rows if self.weights is None else self.weights.sum()
        with np.errstate(all="ignore"):
            # Any centre within a few deviations of the mean keeps the digits.
            centre = _spread_rows(self.values, _FIRST_LOOK).mean(axis=1)
            for start in range(0, n_rows, step):
                part = self.values[:, start : start + step]
                part = np.subtract(part, centre[:, None], out=chunk[:, : part.shape[1]])
                weighted = part if self.weights is None else part * self.weights[start : start + step]
                sums, products = sums + weighted @ ones[: part.shape[1]], products + weighted @ part.T
            return centre + sums / total, (products - np.outer(sums, sums / total)) / total

    @cached_property
    def has_missing(self) -> Array:
        return np.isnan(self._moments[0])

    @property
    def is_finite(self) -> Array:
        return np.isfinite(self._moments[0])

    @cached_property
    def _may_have_ties(self) -> Array:
        if self.weights is not None:  # a heavy row stands for tied ones
            return np.ones(len(self.values), np.bool_)
        return np.asarray(~(np.diff(np.sort(_spread_rows(self.values, _FIRST_LOOK))) > 0).all(axis=1))

    @cached_property
    def is_spiked(self) -> Array:
        """Mark the columns with a pile, a floor or a cap. Only those with ties or weights are sorted to see."""
        if self.observed is not None:
            return self.observed.is_spiked
        return np.array([is_tied and self.ties(j).is_spike.any() for j, is_tied in enumerate(self._may_have_ties)])

    @cached_property
    def scales(self) -> Scales:
        if self.observed is not None:
            return self.observed.scales
        mean, variance = self._moments[0].copy(), self._moments[1].diagonal().copy()
        step, shares_variance, varies = np.zeros(len(mean)), np.zeros(len(mean), bool), np.ones(len(mean), bool)
        for j in np.flatnonzero(self._may_have_ties | self.has_missing | (self.values.shape[1] < 2)):
            known, weights = self.values[j], self.weights
            if self.has_missing[j]:
                known, weights = _known(known, weights)
                mean[j] = np.average(known, weights=weights) if len(known) else 0
                variance[j] = np.average((known - mean[j]) ** 2, weights=weights) if len(known) else 0
            levels, counts = (
                _tally(_spread_rows(known, _CLOSER_LOOK), None) if weights is None else _tally(known, weights)
            )
            varies[j] = len(levels) > 1 or bool((known != levels).any())
            step[j], shares_variance[j] = _rounding_step(levels), 2 * counts.max(initial=0) > counts.sum()
        variance[~varies] = 1
        with np.errstate(all="ignore"):  # `encode` refuses a column whose squares leave the range of floats
            floor = np.where(varies, np.maximum(step**2 / 12 / variance, LEAST_VARIANCE), 1.0)
            return Scales(mean, np.sqrt(variance), floor, shares_variance, varies)

    @cached_property
    def margins(self) -> list[Margin]:
        """Completed rows keep the observed knots, but share out the cells anew, since gaps may be uneven."""
        if self.observed is None:
            return [make_margin(self.ties(column)) for column in range(len(self.values))]
        weights = np.ones(self.values.shape[1]) if self.weights is None else self.weights
        weights = weights * (self.observed.values.shape[1] / self.values.shape[1])
        return [with_scores(margin, *_known(own, weights)) for margin, own in zip(self.observed.margins, self.values)]

    def ties(self, column: int, rows: Array | None = None) -> Ties:
        """Describe a column's observed values, in all the rows or in those of a mask."""
        source = self.observed or self
        kept = slice(None) if rows is None else rows[: source.values.shape[1]]
        weights = None if source.weights is None else source.weights[kept]
        return find_ties(*_tally(*_known(source.values[column, kept], weights)))

    @cached_property
    def standard_moments(self) -> tuple[Array, Array]:
        """The means and covariances of the standardised columns, NaN for those with gaps."""
        (mean, covariance), scales = self._moments, self.scales
        factor = scales.varies / scales.deviation
        return (mean - scales.mean) * factor, covariance * factor * factor[:, None]

    @cached_property
    def standardised(self) -> Array:
        values = np.subtract(self.values, self.scales.mean[:, None], order="C")
        values *= (self.scales.varies / self.scales.deviation)[:, None]
        return values


def _known(values: Array, weights: Any) -> tuple[Array, Any]:
    is_known = ~np.isnan(values)
    return values[is_known], None if weights is None else weights[is_known]


def _tally(values: Array, weights: Array | None) -> tuple[Array, Array]:
    if weights is None:
        return np.unique(values, return_counts=True)
    levels, which = np.unique(values, return_inverse=True)
    return levels, np.bincount(which, weights)


def _spread_rows(values: Array, most: int) -> Array:
    return values[..., :: max(-(-values.shape[-1] // most), 1)]


def _rounding_step(levels: Array) -> float:
    """Return the step of the grid that sorted values lie on, but for a few such as an imputed mean, or else 0."""
    gaps = np.sort(np.diff(levels))
    if len(gaps) < 10:
        return float(gaps[0]) if len(gaps) else 0.0
    low, higher = gaps[len(gaps) // 5], gaps[len(gaps) // 2]
    return float(low if low > 0.99 * higher else 0)


def quantile_cuts(values: Array, n_bins: int, weights: Array | None = None) -> Array:
    """Cut between distinct values, as near to equal shares of the known rows as their ties allow."""
    levels, counts = _tally(*_known(values, weights))
    if len(levels) < 2:
        return np.empty(0)
    below = np.cumsum(counts)[:-1]
    wanted = counts.sum() * np.arange(1, n_bins) / n_bins
    after = np.minimum(below.searchsorted(wanted), len(below) - 1)
    before = np.maximum(after - 1, 0)
    nearest = np.unique(np.where(wanted - below[before] < below[after] - wanted, before, after))
    # Between neighbouring floats the midpoint is one of them, and must be the lower.
    return np.minimum(levels[nearest] / 2 + levels[nearest + 1] / 2, np.nextafter(levels[nearest + 1], -np.inf))


def to_bins(values: Array, cuts: Array) -> Array:
    """Give each value the number of cuts below it, or -1 if it is unknown."""
    return np.where(np.isnan(values), -1, cuts.searchsorted(values))
