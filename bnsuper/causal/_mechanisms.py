"""Testing whether a variable depends on its parents in the same way in two tables.

If it does, its residuals given its parents are uncorrelated with those of the table that a row is from. That product
has a mean of 0 if either regression is right (Shah and Peters, 2020), so parents that have moved raise no false alarm.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import chdtrc, ndtri

from .._utils._typing import Array
from ._regression import chance_of, regress
from ._table import Column, Table

_MOST_STATES = 8  # of a label, the commonest of which are tested
_LEAST_ROWS = 10  # of a table, or of a state


def _scores(values: Array, weights: Array) -> Array:
    """Return normal scores, on which no far value can decide the test."""
    places = np.unique(values, return_inverse=True)[1]
    shares = np.bincount(places, weights) / weights.sum()
    return ndtri(shares.cumsum() - shares / 2)[places]


def _features(column: Column, weights: Array) -> Iterator[Array]:
    if column.levels is not None or not column.states:
        yield _scores((column.as_numbers() if column.states else column).values, weights)
        return
    counts = np.bincount(column.values.astype(np.int64), weights)
    codes = np.argsort(-counts, kind="stable")[:_MOST_STATES]
    yield from ((column.values == code).astype(float) for code in codes[1:] if counts[code] >= _LEAST_ROWS)


def _pvalue(table: Table, rows: Array, products: Sequence[Array]) -> float:
    """Test that several products have a mean of 0."""
    influences = np.zeros((len(products), len(table.weights)))
    influences[:, rows] = products
    inverse = np.linalg.pinv(covariance := table.covariance(influences), rcond=1e-9, hermitian=True)
    sums, freedom = influences @ table.weights, round(float(np.trace(inverse @ covariance)))
    return float(chdtrc(freedom, sums @ inverse @ sums)) if freedom else 1.0


def change_pvalue(table: Table, is_after: Array, variable: int, parents: Sequence[int]) -> float:
    """Look at the level, at the slopes and at the spread, on the rows that know the family."""
    family = [table.column(member) for member in (variable, *parents)]
    (rows,) = np.nonzero(~np.isnan([column.values for column in family]).any(axis=0))
    weights, sizes, is_after = table.weights[rows], table.sizes[rows], is_after[rows]
    if min(weights @ is_after, weights @ ~is_after) < _LEAST_ROWS:
        return np.nan
    own, *others = (column.of_rows(rows) for column in family)
    covariates = [column.as_regressor() for column in others]
    covariates = [c if c.states or c.is_coded else Column(_scores(c.values, weights)) for c in covariates]
    surprise = is_after - chance_of(is_after, covariates, weights, sizes)
    is_label = bool(own.states) and own.levels is None

    def left_of(target: Array, is_binary: bool = False) -> Array:
        residuals = regress(covariates, target, weights, sizes, is_binary).residuals
        return np.where(np.abs(residuals) < 1e-6, 0, residuals)  # rounding is no evidence

    if not (residuals := [left_of(feature, is_label) for feature in _features(own, weights)]):
        return 1.0
    lines = [x - np.average(x, weights=weights) for column in others for x in _features(column, weights)]
    tests = [[surprise * each for each in residuals], [surprise * residuals[0] * line for line in lines]]
    tests += [] if is_label else [[surprise * left_of(np.abs(residuals[0]))]]
    pvalues = [_pvalue(table, rows, products) for products in tests if products]
    return min(min(pvalues) * len(pvalues), 1.0)
