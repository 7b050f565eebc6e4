"""The tests of one variable's residuals: against its parents, its earlier non-parents and the previous row."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss, legvander
from scipy.special import chdtrc, ndtr
from scipy.stats import ncx2

from .._utils._typing import Array
from ..data._design import are_survey_weights
from ..inference._guarding import family_in
from ..models._network import Network
from ._association import Residuals, associations

# Every fitted curve is an approximation, so the checks of a local model ask whether a flaw explains more than this
# share of the residuals' variance.
TOLERANCE = 0.01
LEAST_ROWS = 20  # of a family, and of a stratum that is tested by itself
_DEGREE = 4
_FARTHEST = 40  # an impossible value has an infinite residual
_MOST_STATES = 8  # rarer ones are pooled
_MOST_STRATA = 32
_MOST_PAIRED = 8  # parents whose products are tried


class Outcome(NamedTuple):
    pvalue: float
    size: float  # about the share of the residuals' variance that the flaw explains
    parents: tuple[int, ...] = ()  # along which it shows


def _polynomials(levels: Array) -> Array:
    """Return Legendre's from degree 1 on. They are bounded, and orthonormal where the levels are uniform."""
    return (legvander(2 * levels - 1, _DEGREE) * np.sqrt(2 * np.arange(_DEGREE + 1) + 1)).T[1:]


def _commonest(codes: Array, weights: Array, most: int) -> Array:
    counts = np.bincount(codes, weights)
    return np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]


def features_of(column: Array, is_known: Array, is_continuous: bool, weights: Array) -> Array:
    """Return (feature, row): polynomials of a measurement's rank, or marks of states. A gap gets their mean, 0."""
    weights, (_, codes) = weights[is_known], np.unique(column[is_known], return_inverse=True)
    counts = np.bincount(codes, weights)
    if len(counts) < 2:
        return np.empty((0, len(column)))
    if is_continuous:
        known = _polynomials((counts.cumsum() - counts / 2) / counts.sum())[: len(counts) - 1, codes]
    else:
        known = codes == _commonest(codes, weights, min(_MOST_STATES, len(counts) - 1))[:, None]
    features = np.zeros((len(known), len(column)))
    features[:, is_known] = known - np.average(known, axis=1, weights=weights)[:, None]
    return features


def _variance_weights(weights: Array) -> Array:
    return weights**2 * max(weights.sum() / (weights**2).sum(), 1) if are_survey_weights(weights) else weights


def _least_likely(tests: Array, n_rows: float, tolerance: float = 0.0) -> tuple[float, float, int]:
    """Of several tests of one question, return the least p-value times their number, its size and its place."""
    statistics, freedom = tests
    if not (n_run := np.count_nonzero(freedom)):
        return np.nan, np.nan, 0
    df = freedom.clip(1)
    pvalues = ncx2.sf(statistics.clip(1e-3), df, tolerance * n_rows) if tolerance else chdtrc(df, statistics)
    sizes = ((statistics - freedom) / n_rows).clip(0, 1)
    worst = int(np.lexsort([-sizes, pvalues])[0])
    return min(float(pvalues[worst]) * n_run, 1.0), float(sizes[worst]), worst


class Family:
    """A variable in the ``rows`` that know it and its parents. ``features`` are every variable's, in all rows."""

    def __init__(
        self, model: Network, variable: int, values: Array, rows: Array, weights: Array, features: Sequence[Array]
    ) -> None:
        self.rows, self.features, self.parents = rows, features, model.dag[variable]
        self.is_continuous, self._weights = (
            model.is_continuous[variable],
            (weights[rows], _variance_weights(weights)[rows]),
        )
        local, (own, inputs) = model.local(variable), family_in(model, variable, values, rows)
        with np.errstate(all="ignore"):  # far values overflow
            self.scores = np.nan_to_num(local.residuals(own, inputs)).clip(-_FARTHEST, _FARTHEST)
            if self.is_continuous:
                # A rounded value or a spike gets the mean over its step, so that each still has a mean of zero.
                nodes, heights = leggauss(3)
                levels = ndtr(self.scores)[:, None] + local.steps(own, inputs)[:, None] * nodes / 2
                self.moments = heights @ _polynomials(levels) / 2
                self.residuals, self.has_impossible = self._measured(self.moments[:1]), False
            else:
                n_marked = min(_MOST_STATES, model.n_states[variable] - 1)
                counts = np.bincount(own.astype(np.int64), weights[rows], model.n_states[variable])
                states = np.argsort(-counts, kind="stable")[:n_marked]
                shares = np.exp([local.log_density(np.full(len(own), float(state)), inputs) for state in states])
                covariances = shares[:, None] * (np.eye(n_marked)[..., None] - shares)
                self.residuals = Residuals((own == states[:, None]) - shares, covariances, *self._weights)
                self.has_impossible = bool((local.log_density(own, inputs) == -np.inf).any())
        self._ones = np.ones((1, len(rows)))
        self._inputs = [features[parent][:, rows] for parent in self.parents]
        self._labels = tuple(parent for parent in self.parents if not model.is_continuous[parent])
        self._strata = self._find_strata(np.nan_to_num(values[np.ix_(np.array(self._labels, np.int64), rows)]))

    def _measured(self, moments: Array) -> Residuals:
        weights = self._weights[0]
        covariance = (moments * weights) @ moments.T / weights.sum()
        return Residuals(
            moments, np.broadcast_to(covariance[..., None], (*covariance.shape, len(weights))), *self._weights
        )

    def _find_strata(self, labels: Array) -> list[Array]:
        """Return the rows of each common configuration of the discrete parents."""
        codes = np.zeros(len(self.rows), np.int64)
        for column in labels.astype(np.int64):
            codes = np.unique(codes * (column.max() + 1) + column, return_inverse=True)[1]
        strata = [np.flatnonzero(codes == code) for code in _commonest(codes, self._weights[0], _MOST_STRATA)]
        return [rows for rows in strata if self._weights[0][rows].sum() >= LEAST_ROWS] if codes.any() else []

    def _by_stratum(self, residuals: Residuals, blocks: Sequence[Array], given: Array | None = None) -> Array:
        """An effect may change its sign from one stratum to the next, and so cancel in the whole."""
        total = np.zeros((2, len(blocks)))
        for rows in self._strata:
            own_given = None if given is None else given[:, rows]
            total += associations(residuals.take(rows), [block[:, rows] for block in blocks], own_given)
        return total

    def independences(self, others: Sequence[int]) -> list[Outcome]:
        blocks, given = [self.features[other][:, self.rows] for other in others], np.vstack([self._ones, *self._inputs])
        tests = [associations(self.residuals, blocks, given), self._by_stratum(self.residuals, blocks, given)]
        size = self.residuals.size
        return [Outcome(*_least_likely(pair, size)[:2]) for pair in np.transpose(tests)]

    def _along_parents(self, residuals: Residuals, blocks: list[Array], names: list[tuple[int, ...]]) -> Outcome:
        within = [block for parent, block in zip(self.parents, self._inputs) if parent not in self._labels]
        tests = np.hstack([associations(residuals, blocks), self._by_stratum(residuals, within)])
        names = names + [(parent, *self._labels) for parent in self.parents if parent not in self._labels]
        if len(self._labels) > 1:
            tests, names = np.hstack([tests, self._by_stratum(residuals, [self._ones])]), [*names, self._labels]
        pvalue, size, worst = _least_likely(tests, residuals.size, TOLERANCE)
        return Outcome(pvalue, size, names[worst])

    def curve(self) -> Outcome:
        """Is the mean right everywhere: overall, along each parent, and along the product of two?"""
        if self.has_impossible:
            return Outcome(0.0, 1.0, tuple(self.parents))
        leading = [(p, block[:1]) for p, block in zip(self.parents, self._inputs) if len(block)][:_MOST_PAIRED]
        pairs = list(combinations(leading, 2))
        blocks = [self._ones, *self._inputs, *(a * b for (_, a), (_, b) in pairs)]
        names = [(), *((parent,) for parent in self.parents), *((p, q) for (p, _), (q, _) in pairs)]
        return self._along_parents(self.residuals, blocks, names)

    def shape(self) -> Outcome:
        """Are the residuals' levels uniform? This is Neyman's smooth test."""
        unit = np.eye(_DEGREE - 1)[..., None] * self._ones  # steps only lower the variance
        tests = associations(Residuals(self.moments[1:], unit, *self._weights), [self._ones])
        return Outcome(*_least_likely(tests, self.residuals.size, TOLERANCE)[:2])

    def spread(self) -> Outcome:
        squares = self.moments[1:2] - np.average(self.moments[1], weights=self._weights[0])
        return self._along_parents(self._measured(squares), self._inputs, [(parent,) for parent in self.parents])

    def previous_row(self) -> Outcome:
        follows = np.flatnonzero(np.diff(self.rows) == 1)
        if len(follows) < LEAST_ROWS:
            return Outcome(np.nan, np.nan)
        later = self.residuals.take(follows + 1)
        tests = associations(later, [self.residuals.values[:, follows]], self._ones[:, follows])
        return Outcome(*_least_likely(tests, later.size, TOLERANCE)[:2])
