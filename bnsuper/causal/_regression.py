"""A regression with curves and interactions, whose form depends on the number of rows but not on the outcome.

A form chosen by its fit would make the standard errors too small wherever a slight curve went unseen.

Numbers may be codes, as those of drugs or clinics are. Such a column is taken *apart*: each of its values gets a term.
That holds any curve too, so it costs a true dose some precision and no bias. The outcome has a say only for a column
that would otherwise keep a curve, and can only make the form richer.
"""

from collections.abc import Callable, Collection, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, expit

from .._utils._typing import Array
from ._table import Change, Column

ROWS_PER_TERM, _EVENTS_PER_TERM, _MOST_TERMS = 12, 6, 150
# Ridges, in rows. They keep a state without events finite, and let an empty cell follow the main effects.
_LINEAR_RIDGE, _LOGISTIC_RIDGE, _PRODUCT_RIDGE = 1e-8, 0.01, 10.0
_MOST_STEPS = 50
MISFIT_LEVEL = 1e-3  # of the tests that give up a line or a curve, so that a true one all but always stays

Basis = Callable[[Array], Array]  # from a column's values to (row, term)


class Form(NamedTuple):
    n_knots: int  # of the first column's curve; 2 is a line
    n_other_knots: int
    products: int  # 1: of the first column with each other; 2: of all pairs; 3: also a term for each cell of states


_FORMS = (
    *(Form(*knots, products) for knots in ((7, 6), (5, 4), (3, 3)) for products in (3, 2, 1)),
    Form(3, 3, 0),
    Form(2, 2, 0),
)


def _spline(values: Array, weights: Array, n_knots: int) -> Basis:
    """Return a natural cubic spline, which goes on straight beyond its outer knots. The first term is the line."""
    order, tail = np.argsort(values), 0.025 if n_knots > 5 else 0.05
    shares = np.cumsum(weights[order]) / weights.sum()
    mean = np.average(values, weights=weights)
    scale = np.sqrt(np.average((values - mean) ** 2, weights=weights)) or 1.0
    knots = np.unique(values[order[shares.searchsorted(np.linspace(tail, 1 - tail, n_knots) - 1e-9)]] - mean) / scale

    def terms(x: Array) -> Array:
        x = (x[:, None] - mean) / scale
        if len(knots) < 3:
            return x
        beyond = np.maximum(x - knots, 0)
        cubes = beyond * beyond * beyond
        slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
        return np.hstack([x, slopes[:, :-1] - slopes[:, -1:]])

    # Terms that are uncorrelated and of one size make the ridge mean the same for each.
    own = terms(values)
    centre = np.average(own, axis=0, weights=weights)
    covariance = (own - centre).T * weights @ (own - centre) / weights.sum()
    whitening = np.linalg.inv(np.linalg.cholesky(covariance + 1e-10 * np.identity(len(centre)))).T
    return lambda x: (terms(x) - centre) @ whitening


def _indicators(values: Array, weights: Array) -> Basis:
    seen, codes = np.unique(values, return_inverse=True)
    others = np.delete(seen, np.bincount(codes, weights).argmax())
    return lambda x: (x[:, None] == others).astype(float)


class Terms:
    """The terms of the richest form that the rows can bear. The first column may be given other values."""

    def __init__(self, columns: Sequence[Column], weights: Array, most: float, apart: Collection[int]) -> None:
        """``apart`` are the places of the columns of numbers that get a term for each value."""
        self.columns, self.apart = columns, apart
        n_states = [len(np.unique(column.values)) if column.states else 0 for column in columns]
        discrete = [column.values for column in columns[1:] if column.states]
        cells = np.unique(discrete, axis=1, return_inverse=True)[1].ravel() if len(discrete) > 1 else np.zeros(1, int)
        for form in _FORMS:
            knots = [form.n_knots, *[form.n_other_knots] * (len(columns) - 1)]
            lines = [n - 1 if n else 1 for n in n_states]
            pairs = combinations(range(len(columns)), 2) if form.products else ()
            self._pairs = [(i, j) for i, j in pairs if form.products > 1 or i == 0]
            n_cells = int(cells.max()) * (form.products > 2)
            size = 1 + sum((n or k) - 1 for n, k in zip(n_states, knots))
            size += sum(lines[i] * lines[j] for i, j in self._pairs) + n_cells * (1 + lines[0])
            # On few rows a fine curve would mostly widen the interval, even where there is room for its terms.
            if max(size, form.n_knots**2) <= min(most, _MOST_TERMS):
                break
        # The form is that of the curves, so taking a column apart costs no other column a term. Where there is room,
        # the treatment's products go by value too.
        by_value = [len(np.unique(column.values)) - 1 if i in apart else lines[i] for i, column in enumerate(columns)]
        size += sum(by_value[j] * by_value[0] - lines[j] * lines[0] for i, j in self._pairs if i == 0)
        self._multiplies_values = size + n_cells * (by_value[0] - lines[0]) <= min(most, _MOST_TERMS)
        self._bases = [
            _indicators(column.values, weights) if column.states or i in apart else _spline(column.values, weights, k)
            for i, (column, k) in enumerate(zip(columns, knots))
        ]
        self._lines = {i: _spline(columns[i].values, weights, 2) for i in apart}
        self._cells = _indicators(cells, weights)(cells) if n_cells else np.empty((len(weights), 0))

    def _blocks(self, first: Array) -> tuple[list[Array], list[Array], list[Array]]:
        """Return each column's own terms, the products with the first column, and the terms of the others together."""
        values = [first, *(column.values for column in self.columns[1:])]
        main = [basis(x) for basis, x in zip(self._bases, values)]
        lines = [block if column.states else block[:, :1] for block, column in zip(main, self.columns)]
        lines = [self._lines[i](values[i]) if i in self.apart else line for i, line in enumerate(lines)]
        factors = [main[i] if i in self.apart and self._multiplies_values else line for i, line in enumerate(lines)]
        with_first = [_products(factors[0], factors[j]) for i, j in self._pairs if i == 0]
        among_others = [_products(lines[i], lines[j]) for i, j in self._pairs if i > 0]
        return main, [*with_first, _products(factors[0], self._cells)], [*among_others, self._cells]

    def at(self, first: Array) -> tuple[Array, int]:
        """Return (row, term), and how many of the terms come before the products."""
        main, with_first, among_others = self._blocks(first)
        design = np.hstack([np.ones((len(first), 1)), *main, *with_first, *among_others])
        return design, 1 + sum(block.shape[1] for block in main)

    def additive(self) -> tuple[Array, Array]:
        """Return the first column's own terms, and all those in which it has no part."""
        (own, *main), _, among_others = self._blocks(self.columns[0].values)
        return own, np.hstack([np.ones((len(own), 1)), *main, *among_others])


def _products(a: Array, b: Array) -> Array:
    return (a[:, :, None] * b[:, None]).reshape(len(a), -1)


def _most_terms(target: Array, weights: Array, is_binary: bool) -> float:
    events = float(weights @ target)
    return min(events, weights.sum() - events) / _EVENTS_PER_TERM if is_binary else weights.sum() / ROWS_PER_TERM


class Regression:
    """Weighted least squares, or a logistic regression of a target of 0 and 1."""

    def __init__(
        self, columns: Sequence[Column], target: Array, weights: Array, is_binary: bool, apart: Collection[int]
    ) -> None:
        self.terms, self.is_binary = Terms(columns, weights, _most_terms(target, weights, is_binary), apart), is_binary
        self.design, n_main = self.terms.at(columns[0].values)
        ridge = np.full(self.design.shape[1], _LOGISTIC_RIDGE if is_binary else _LINEAR_RIDGE * weights.mean())
        ridge[n_main:] *= _PRODUCT_RIDGE if is_binary else 1e4
        self.coefficients = np.zeros(len(ridge))
        if not is_binary:  # so that the ridge does not act on the target's level
            self.coefficients[0] = np.average(target, weights=weights)
        ridge[0] *= is_binary

        def loss(coefficients: Array) -> float:
            logits = self.design @ coefficients
            return weights @ (np.logaddexp(0, logits) - target * logits) + ridge @ coefficients**2 / 2

        for _ in range(_MOST_STEPS):
            fitted, slopes = self.predict(self.design)
            self.inverse = np.linalg.inv(self.design.T * (weights * slopes) @ self.design + np.diag(ridge))
            gradient = self.design.T @ (weights * (target - fitted)) - ridge * self.coefficients
            step = self.inverse @ gradient
            is_last = not is_binary or step @ gradient < 1e-8
            limit = 0 if is_last else loss(self.coefficients) * (1 + 1e-12)
            while not is_last and loss(self.coefficients + step) > limit:
                step /= 2
            self.coefficients += step
            if is_last:
                break
        self.fitted, self.slopes = self.predict(self.design)

    def predict(self, design: Array) -> tuple[Array, Array]:
        """Return the means, and their derivatives in the linear predictor."""
        linear = design @ self.coefficients
        if not self.is_binary:
            return linear, np.ones(len(linear))
        means = expit(linear)
        return means, means * (1 - means)


def misses_values(fit: Regression, place: int, target: Array, weights: Array, units: Array) -> bool:
    """Test whether the residuals have a mean of 0 at each value of a column.

    A value's own spread keeps outliers and unequal noise from counting as a misfit. The expected spread does the
    same for a value at which a rare event never happened.
    """
    groups, residuals = np.unique(fit.terms.columns[place].values, return_inverse=True)[1], target - fit.fitted
    expected = fit.slopes if fit.is_binary else np.average(residuals**2, weights=weights)
    variances = np.maximum(*(np.bincount(groups, weights * units * each) for each in (residuals**2, expected)))
    statistic = (np.bincount(groups, weights * residuals) ** 2 / np.where(variances > 0, variances, 1)).sum()
    return bool(chdtrc(len(variances), statistic) < MISFIT_LEVEL)


def _misses_ends(fit: Regression, ends: tuple[float, float], target: Array, weights: Array, units: Array) -> bool:
    """Test the same at the two values that are compared, whose misfit would be lost among many other values.

    The spread is taken about the value's own mean, since a large misfit would otherwise count as noise.
    """
    residuals, statistic = target - fit.fitted, 0.0
    expected = fit.slopes if fit.is_binary else np.full(len(target), np.average(residuals**2, weights=weights))
    for end in ends:
        rows = fit.terms.columns[0].values == end
        deviations = residuals[rows] - np.average(residuals[rows], weights=weights[rows])
        variance = max((weights * units)[rows] @ each for each in (deviations**2, expected[rows]))
        statistic += (weights[rows] @ residuals[rows]) ** 2 / (variance or 1)
    return bool(chdtrc(len(ends), statistic) < MISFIT_LEVEL)


def regress(
    columns: Sequence[Column],
    target: Array,
    weights: Array,
    is_binary: bool,
    is_survey: bool,
    change: Change | None = None,
) -> Regression:
    """Fit with the coded columns apart, as far as the rows allow, and then any whose curve misses its values.

    ``change`` is what will be asked of the first column, which keeps its curve if that needs values that no row has.
    """
    n_terms = {i: len(np.unique(column.values)) - 1 for i, column in enumerate(columns) if not column.states}
    if change is not None and not change.is_among(columns[0].values):
        n_terms.pop(0, None)
    most = min(_MOST_TERMS, weights.sum() / 2)  # values that hardly repeat would leave no residuals
    candidates = sorted((i for i, n in n_terms.items() if 1 < n < most), key=n_terms.__getitem__)
    apart, room = set(), _most_terms(target, weights, is_binary)
    for i in (i for i in candidates if columns[i].is_coded):
        if i == 0 and change is not None:
            apart.add(i)
        elif n_terms[i] <= room:
            apart.add(i)
            room -= n_terms[i]
    units = weights if is_survey else np.ones(len(weights))
    while True:
        fit = Regression(columns, target, weights, is_binary, apart)
        curves = [i for i in candidates if i not in apart]
        missed = {i for i in curves if misses_values(fit, i, target, weights, units)}
        if 0 in curves and change and change.ends and _misses_ends(fit, change.ends, target, weights, units):
            missed.add(0)
        if not missed:
            return fit
        apart = apart | missed
