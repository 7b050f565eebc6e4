"""A regression on curves and their products, by least squares or as a logistic one.

Numbers may be codes, as those of drugs or clinics are. Such a column is taken *apart*: each of its values gets a term.
That holds any curve too, so it costs a true dose some precision and no bias. The outcome has a say only where a
curve clearly misses it, and can only make the form richer: by taking a column apart, or by giving it a jump.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, expit, logit

from .._utils._typing import Array
from ._table import Change, Column
from ._terms import Terms

ROWS_PER_TERM, _EVENTS_PER_TERM = 12, 6
_USUAL_TERMS, _TERMS_PER_ROOT, _MOST_CELLS = 150, 1.5, 2**26  # of the rows; the last is of a larger design
# Ridges, in rows, for each kind of term. They keep a state without events finite, and let the corners that hold no rows
# follow the main effects.
_LINEAR_RIDGES, _LOGISTIC_RIDGES = np.array([1e-6, 1e-4, 10]), np.array([0.01, 0.1, 10])
_MOST_STEPS, _MOST_LEVERAGE = 50, 0.9
# A jump is sought in windows of these fractions of the rows, which amounts to about so many separate tests.
_WINDOWS, _LOOKS, _MOST_JUMPS = (20, 60, 200), 100, 4
_JUMP_LEVEL = 0.02  # a needless jump costs one term, and a missed one biases all the values near it
MISFIT_LEVEL = 1e-3  # of the tests that give up a line or a curve, so that a true one all but always stays


def _most_terms(target: Array, weights: Array, is_binary: bool) -> float:
    n_rows, events = float(weights.sum()), float(weights @ target)
    affordable = max(_USUAL_TERMS, min(_TERMS_PER_ROOT * math.sqrt(n_rows), _MOST_CELLS / n_rows))
    return min(min(events, n_rows - events) / _EVENTS_PER_TERM if is_binary else n_rows / ROWS_PER_TERM, affordable)


class Regression:
    """Weighted least squares, or a logistic regression of a target from 0 to 1."""

    def __init__(self, terms: Terms, target: Array, weights: Array, is_binary: bool) -> None:
        self.terms, self.is_binary, self.target, design = terms, is_binary, target, terms.design
        ridge = (_LOGISTIC_RIDGES if is_binary else _LINEAR_RIDGES)[terms.kinds]
        mean = np.average(target, weights=weights)
        self.coefficients = np.zeros(len(ridge))
        self.coefficients[0] = logit(np.clip(mean, 1e-3, 1 - 1e-3)) if is_binary else mean
        ridge[0] *= is_binary  # so that it does not act on the target's level

        def loss(coefficients: Array) -> float:
            logits = design @ coefficients
            return weights @ (np.logaddexp(0, logits) - target * logits) + ridge @ coefficients**2 / 2

        for _ in range(_MOST_STEPS):
            fitted, slopes = self._means(design @ self.coefficients)
            scaled = design * np.sqrt(weights * slopes)[:, None]
            self.inverse = np.linalg.inv(scaled.T @ scaled + np.diag(ridge))
            gradient = design.T @ (weights * (target - fitted)) - ridge * self.coefficients
            step = self.inverse @ gradient
            is_last = not is_binary or step @ gradient < 1e-4
            limit = 0 if is_last else loss(self.coefficients) * (1 + 1e-12)
            while not is_last and loss(self.coefficients + step) > limit:
                step /= 2
            self.coefficients += step
            if is_last:
                break
        self.fitted, self.slopes = self._means(design @ self.coefficients)
        self.residuals = target - self.fitted

    def _means(self, linear: Array) -> tuple[Array, Array]:
        if not self.is_binary:
            return linear, np.ones(len(linear))
        means = expit(linear)
        return means, means * (1 - means)

    @cached_property
    def _fixed_part(self) -> Array:
        return self.terms.fixed @ self.coefficients[: self.terms.fixed.shape[1]]

    def predict(self, moving: Array, rows: Array | None = None) -> tuple[Array, Array]:
        """Return the means at `Terms.moving`, and their derivatives in the linear predictor."""
        fixed_part = self._fixed_part if rows is None else self._fixed_part[rows]
        return self._means(fixed_part + moving @ self.coefficients[self.terms.fixed.shape[1] :])

    def leverages(self, sizes: Array) -> Array:
        """Return the share that each row's target has in its own fitted value. ``sizes`` is the weight of one row."""
        own = np.einsum("ij,ij->i", self.terms.design @ self.inverse, self.terms.design)
        return np.minimum(own * self.slopes * sizes, _MOST_LEVERAGE)


def misses_values(fit: Regression, place: int, weights: Array, sizes: Array) -> bool:
    """Test whether the residuals have a mean of 0 at each value of a column.

    A value's own spread keeps outliers and unequal noise from counting as a misfit. The expected spread does the
    same for a value at which a rare event never happened.
    """
    groups, residuals = np.unique(fit.terms.columns[place].values, return_inverse=True)[1], fit.residuals
    expected = fit.slopes if fit.is_binary else np.average(residuals**2, weights=weights)
    variances = np.maximum(*(np.bincount(groups, weights * sizes * each) for each in (residuals**2, expected)))
    statistic = (np.bincount(groups, weights * residuals) ** 2 / np.where(variances > 0, variances, 1)).sum()
    return bool(chdtrc(len(variances), statistic) < MISFIT_LEVEL)


def _misses_ends(fit: Regression, place: int, ends: Sequence[float], weights: Array, sizes: Array) -> bool:
    """Test the same at the two values that are compared, whose misfit would be lost among many other values.

    The spread is taken about the value's own mean, since a large misfit would otherwise count as noise.
    """
    residuals, statistic = fit.residuals, 0.0
    expected = fit.slopes if fit.is_binary else np.full(len(weights), np.average(residuals**2, weights=weights))
    for end in ends:
        rows = fit.terms.columns[place].values == end
        deviations = residuals[rows] - np.average(residuals[rows], weights=weights[rows])
        variance = max((weights * sizes)[rows] @ each for each in (deviations**2, expected[rows]))
        statistic += (weights[rows] @ residuals[rows]) ** 2 / (variance or 1)
    return bool(chdtrc(len(ends), statistic) < MISFIT_LEVEL)


def _clearest_jump(fit: Regression, place: int, weights: Array, sizes: Array) -> tuple[float, float]:
    """Compare the residuals just below and just above each value of a column. Return the least p-value, and where."""
    values, places = np.unique(fit.terms.columns[place].values, return_inverse=True)
    expected = fit.slopes if fit.is_binary else np.average(fit.residuals**2, weights=weights)
    parts = 1, fit.residuals, sizes * fit.residuals**2, sizes * expected
    below, *sums = (np.append(0, np.bincount(places, weights * part).cumsum()) for part in parts)
    cuts, best = below[1:-1], (1.0, 0.0)
    for width in below[-1] / np.array(_WINDOWS):
        left, right = (
            np.array([np.interp(cuts + way * width, below, own) - own[1:-1] for own in sums]) for way in (-1, 1)
        )
        statistics = (right[0] + left[0]) ** 2 / np.maximum((right - left)[1:].max(axis=0), 1e-300)
        statistics[(cuts < width) | (cuts > below[-1] - width) | (width < ROWS_PER_TERM)] = 0
        at = statistics.argmax()
        best = min(best, (float(chdtrc(1, statistics[at])) * _LOOKS, float(values[at : at + 2].mean())))
    return best


def regress(
    columns: Sequence[Column],
    target: Array,
    weights: Array,
    sizes: Array,
    is_binary: bool,
    changes: Sequence[Change] = (),
    has_groups: bool = False,
    richness: float = 1.0,
) -> Regression:
    """Fit with the coded columns apart, as far as the rows allow, and then any whose curve misses its values.

    ``changes`` are what will be asked of the first columns, which keep their curves if that needs values that no row
    has. ``sizes`` is the weight of one observation in each row, and ``richness`` a share of the usual terms.
    """
    n_terms = {i: len(np.unique(column.values)) - 1 for i, column in enumerate(columns) if not column.states}
    n_terms = {i: n for i, n in n_terms.items() if i >= len(changes) or changes[i].is_among(columns[i].values)}
    most = min(_USUAL_TERMS, weights.sum() / 2)  # values that hardly repeat would leave no residuals
    candidates = sorted((i for i, n in n_terms.items() if 1 < n < most), key=n_terms.__getitem__)
    room = most_terms = richness * _most_terms(target, weights, is_binary)
    apart = {i for i in range(len(changes)) if n_terms.get(i) == 1}
    for i in (i for i in candidates if columns[i].is_coded):
        if i < len(changes):
            apart.add(i)
        elif n_terms[i] <= room:
            apart.add(i)
            room -= n_terms[i]
    while True:
        fit = Regression(Terms(columns, changes, weights, most_terms, apart, has_groups), target, weights, is_binary)
        missed = {
            i
            for i in set(candidates) - apart
            if misses_values(fit, i, weights, sizes)
            or (i < len(changes) and _misses_ends(fit, i, changes[i].ends or (), weights, sizes))
        }
        apart, is_due = apart | missed, bool(changes) and sum(len(own.jumps) for own in columns) < _MOST_JUMPS
        curves = [
            i for i, own in enumerate(columns) if is_due and i not in apart and not own.states and np.ptp(own.values)
        ]
        pvalue, cut, i = min(((*_clearest_jump(fit, i, weights, sizes), i) for i in curves), default=(1.0, 0.0, 0))
        if not missed and pvalue >= _JUMP_LEVEL:
            return fit
        if not missed:
            columns = [own._replace(jumps=(*own.jumps, cut)) if j == i else own for j, own in enumerate(columns)]


def chance_of(event: Array, columns: Sequence[Column], weights: Array, sizes: Array) -> Array:
    """Predict an event. Its chance will be divided by, where the noise of many terms does harm, so it gets fewer."""
    if not columns or event.all():
        return np.full(len(event), np.average(event, weights=weights))
    return regress(columns, event.astype(float), weights, sizes, True, richness=0.5).fitted
