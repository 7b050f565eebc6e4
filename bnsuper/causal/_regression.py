"""A regression with curves and interactions, whose form depends on the number of rows but not on the outcome.

A form chosen by its fit would make the standard errors too small wherever a slight curve went unseen.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .._utils._typing import Array
from ._table import Column

_ROWS_PER_TERM, _EVENTS_PER_TERM, _MOST_TERMS = 12, 6, 150
# Ridges, in rows. They keep a state without events finite, and let an empty cell follow the main effects.
_LINEAR_RIDGE, _LOGISTIC_RIDGE, _PRODUCT_RIDGE = 1e-8, 0.01, 10.0
_MOST_STEPS = 50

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

    def __init__(self, columns: Sequence[Column], weights: Array, most: float) -> None:
        self.columns = columns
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
        self._bases = [
            _indicators(column.values, weights) if column.states else _spline(column.values, weights, k)
            for column, k in zip(columns, knots)
        ]
        self._cells = _indicators(cells, weights)(cells) if n_cells else np.empty((len(weights), 0))

    def at(self, first: Array) -> tuple[Array, int]:
        """Return (row, term), and how many of the terms come before the products."""
        values = [first, *(column.values for column in self.columns[1:])]
        main = [np.ones((len(first), 1)), *(basis(x) for basis, x in zip(self._bases, values))]
        lines = [block if column.states else block[:, :1] for block, column in zip(main[1:], self.columns)]
        factors = [*((lines[i], lines[j]) for i, j in self._pairs), (lines[0], self._cells)]
        products = [(a[:, :, None] * b[:, None]).reshape(len(first), -1) for a, b in factors]
        return np.hstack([*main, *products, self._cells]), sum(block.shape[1] for block in main)


class Regression:
    """Weighted least squares, or a logistic regression of a target of 0 and 1."""

    def __init__(self, columns: Sequence[Column], target: Array, weights: Array, is_binary: bool) -> None:
        events = float(weights @ target)
        most = min(events, weights.sum() - events) / _EVENTS_PER_TERM if is_binary else weights.sum() / _ROWS_PER_TERM
        self.terms, self.is_binary = Terms(columns, weights, most), is_binary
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
