"""The coefficients of regressions, by the solver and the rules that score them in `_regression`."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..._runtime._jit import kernel
from ..._runtime._records import by_reference
from ..._utils._typing import Array
from ...data._dataset import Dataset
from ...data._measurements import Measurements
from ._cholesky import dot, factorise, find_slopes
from ._regression import least_rows


@by_reference
class _Moments(NamedTuple):
    """Of several sets of rows, over a family's standardised columns with the child last."""

    means: Array  # (set, column)
    covariances: Array  # (set, column, column), of which the lower triangle is read


@kernel
def _add_moments(
    values: Array, columns: Array, weights: Array, sets: Array, sizes: Array, moments: _Moments, centred: Array
) -> None:
    """``sets`` gives each row's set, or -1. Centring on each set's own mean keeps the digits of a tight one."""
    for a in range(len(columns)):
        for i in range(len(sets)):
            if sets[i] >= 0:
                moments.means[sets[i], a] += weights[i] * values[columns[a], i]
        for s in range(len(sizes)):
            moments.means[s, a] /= sizes[s]
    for i in range(len(sets)):
        s = sets[i]
        for a in range(len(columns) if s >= 0 else 0):
            centred[a] = values[columns[a], i] - moments.means[s, a]
            for b in range(a + 1):
                moments.covariances[s, a, b] += weights[i] * centred[a] * centred[b]
    for s in range(len(sizes)):
        for a in range(len(columns)):
            for b in range(a + 1):
                moments.covariances[s, a, b] /= sizes[s]


@kernel
def _solve(moments: _Moments, fitted: Array) -> None:
    k = moments.means.shape[1] - 1
    for s in range(len(fitted)):
        line, factor = fitted[s], moments.covariances[s]
        residual = factorise(factor, k)
        find_slopes(factor, k, line[1:])
        line[0] = dot(line[1:], moments.means[s], k + 1)
        for i in range(1, k + 1):
            line[i] = 0.0 - line[i]  # never -0
        line[k + 1] = residual


def _regress(moments: _Moments) -> Array:
    """Return a row of intercept, slopes and residual variance for each set."""
    fitted = np.empty((len(moments.means), moments.means.shape[1] + 1))
    _solve(_Moments(*map(np.ascontiguousarray, moments)), fitted)
    return fitted


class Regressions:
    """Fits the continuous families of a dataset, each from the rows that know it."""

    def __init__(self, dataset: Dataset, measurements: Measurements, in_user_units: bool) -> None:
        self._dataset, self._measurements, self._in_user_units = dataset, measurements, in_user_units
        self._scales = measurements.scales
        self._column_of, self._n_states = dataset.column_of.tolist(), dataset.n_states.tolist()
        # For each stratum of each family that was fitted: its rows, and the moments of its continuous parents.
        self.experience: dict[int, tuple[Array, Array]] = {}

    def fit(self, dag: Mapping[int, Sequence[int]]) -> dict[int, Array]:
        """Return the parameters of some continuous variables given their parents, laid out as in `Linear`."""
        column_of, by_size, fitted = self._column_of, defaultdict(list), {}
        for child in dag:
            columns = [column_of[member] for member in (*dag[child], child) if column_of[member] >= 0]
            by_size[len(columns)].append((child, columns))
        # Families of one size are solved together, since a call of numpy costs more than a family does.
        for families in by_size.values():
            columns_of = np.array([columns for _, columns in families])
            sizes, moments = self._on_all_rows(columns_of)
            of_parents, pooled = self._of_parents(moments, columns_of), _regress(moments)
            finished = self._finished(pooled.copy(), columns_of)
            for i, (child, columns) in enumerate(families):
                if len(columns) > len(dag[child]):
                    fitted[child], self.experience[child] = finished[i : i + 1], (sizes[[i]], of_parents[i : i + 1])
                else:
                    discrete = [u for u in dag[child] if column_of[u] < 0]
                    strata, self.experience[child] = self._by_stratum(columns_of[i], discrete, pooled[i], of_parents[i])
                    fitted[child] = self._finished(strata, columns_of[i : i + 1])
        return fitted

    def _of_parents(self, moments: _Moments, columns_of: Array) -> Array:
        """Return for each set the parents' means and then their covariances, in the user's units."""
        mean, deviation = self._scales.mean[columns_of[:, :-1]], self._scales.deviation[columns_of[:, :-1]]
        lower = moments.covariances[:, :-1, :-1] * deviation[:, :, None] * deviation[:, None]
        covariances = np.where(np.tri(mean.shape[1], dtype=np.bool_), lower, lower.swapaxes(1, 2))
        return np.hstack([mean + deviation * moments.means[:, :-1], covariances.reshape(len(lower), -1)])

    def _on_all_rows(self, columns_of: Array) -> tuple[Array, _Moments]:
        sizes = np.full(len(columns_of), float(self._dataset.n_samples))
        children = np.array(self._dataset.continuous)[columns_of[:, -1]]
        mean, covariance = self._measurements.standard_moments
        moments = _Moments(mean[columns_of], covariance[columns_of[:, :, None], columns_of[:, None]])
        for i in np.flatnonzero(
            self._measurements.has_missing[columns_of].any(axis=1) | (self._dataset.regime_of[children] > 0)
        ):
            columns = columns_of[i]
            is_known = self._is_known(columns)
            n_known = self._weights(columns)[is_known].sum(keepdims=True)
            sizes[i] = n_known[0] / self._dataset.n_copies
            if n_known[0] >= least_rows(len(columns) - 1) * self._dataset.n_copies:
                moments.means[i], moments.covariances[i] = self._moments_of(columns, is_known - 1, n_known)
            else:  # so few rows could fit exactly, and EM would never leave such a start
                moments.means[i], moments.covariances[i] = 0, np.diag(self._scales.varies[columns])
        return sizes, moments

    def _by_stratum(
        self, columns: Array, discrete: list[int], pooled: Array, of_parents: Array
    ) -> tuple[Array, tuple[Array, Array]]:
        is_known = self._is_known(columns)
        stratum = np.zeros(len(is_known), np.int64)
        for parent in discrete:
            if self._n_states[parent] > 1:  # a constant is known even where it is missing
                stratum *= self._n_states[parent]
                stratum += self._dataset.codes[parent]
                is_known &= self._dataset.codes[parent] >= 0
        n_strata = math.prod(self._n_states[parent] for parent in discrete)
        stratum[~is_known] = n_strata
        sizes = np.bincount(stratum, self._weights(columns), n_strata)[:n_strata]
        filled = np.flatnonzero(sizes >= least_rows(len(columns) - 1) * self._dataset.n_copies)
        fitted, set_of = np.tile(pooled, (n_strata, 1)), np.full(n_strata + 1, -1)
        of_parents = np.tile(of_parents, (n_strata, 1))
        if len(filled):
            set_of[filled] = np.arange(len(filled))
            moments = self._moments_of(columns, set_of[stratum], sizes[filled])
            of_parents[filled], fitted[filled] = self._of_parents(moments, columns[None]), _regress(moments)
            if self._scales.shares_variance[columns[-1]]:
                fitted[filled, -1] = np.average(fitted[filled, -1], weights=sizes[filled])
        return fitted, (sizes / self._dataset.n_copies, of_parents)

    def _weights(self, columns: Array) -> Array:
        """Return what each row counts, in copies, which keeps whole sums exact."""
        return (self._dataset.own_weights(self._dataset.continuous[columns[-1]]) * self._dataset.n_copies).round(12)

    def _is_known(self, columns: Array) -> Array:
        has_gaps = self._measurements.has_missing[columns] & self._scales.varies[columns]
        return np.count_nonzero(np.isnan(self._measurements.values[columns[has_gaps]]), axis=0) == 0

    def _moments_of(self, columns: Array, sets: Array, sizes: Array) -> _Moments:
        n_sets, width = len(sizes), len(columns)
        moments = _Moments(np.zeros((n_sets, width)), np.zeros((n_sets, width, width)))
        _add_moments(
            self._measurements.standardised, columns, self._weights(columns), sets, sizes, moments, np.empty(width)
        )
        constant = ~self._scales.varies[columns]  # whose gaps made NaN
        moments.means[:, constant] = moments.covariances[:, constant] = moments.covariances[:, :, constant] = 0
        return moments

    def _finished(self, fitted: Array, columns_of: Array) -> Array:
        """Turn variances into floored standard deviations, and convert the units, in place."""
        fitted[:, -1] = np.sqrt(np.maximum(fitted[:, -1], self._scales.floor[columns_of[:, -1]]))
        if self._in_user_units:
            mean, deviation = self._scales.mean[columns_of], self._scales.deviation[columns_of]
            fitted *= deviation[:, -1:]
            fitted[:, 1:-1] /= deviation[:, :-1]
            fitted[:, 0] += mean[:, -1] - (fitted[:, 1:-1] * mean[:, :-1]).sum(axis=1)
        return fitted
