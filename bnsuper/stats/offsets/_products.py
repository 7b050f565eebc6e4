"""All that the likelihood of a regression with offsets needs of the rows: their cross-products, and the groups'.

With offsets whose variance is r times that of the errors, generalised least squares works on

    total - sum over the groups of  n r / (1 + n r) · n · mean meanᵀ

where n is a group's size. Groups of about one size share a *class*, whose matrices are added up in advance.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..._runtime._records import by_reference
from ..._utils._typing import Array
from ...data._dataset import Dataset
from ..smooth._bases import Bases, term_values
from ._columns import MOST_CURVE_TERMS, Response, terms_of

MOST_CLASSES = 10
_MOST_CELLS, _CHUNK_CELLS = 2**25, 2**21  # of all the matrices, and of the rows that are laid out at once


@by_reference
class Products(NamedTuple):
    """Column 0 is the constant. A *sheet* is one way to group the rows of one regime."""

    totals: Array  # (regime, column, column)
    between: Array  # (class, column, column)
    sizes: Array  # by class, as is the next
    n_groups: Array
    classes: Array  # (grouping, regime, 2): the first class of a sheet, and its end
    regime_of: Array
    terms: Array  # (variable, 2): the first column of its terms, and their number
    responses: Array  # (variable, RAW or SCORED, 2): the same of its responses
    alone: Array  # (variable, RAW or SCORED); this and the next two are as in `Response`
    unseen: Array
    shares: Array  # by column; 0 for a number


def group_sums(columns: Array, weights: Array, groups: Array, n_groups: int) -> Array:
    """Take (column, row), and return (group, column)."""
    n_rows = len(groups)
    return np.asarray(csr_array((weights, groups, np.arange(n_rows + 1)), (n_rows, n_groups)).T @ columns.T)


def _classes(sizes: Array, most: int) -> Array:
    """Number the groups by their sizes. If those are too many, a class spans a fixed ratio."""
    logs = np.log(sizes).round(9)
    if len(np.unique(logs)) > most:
        logs = np.floor((logs - logs.min()) / np.ptp(logs) * (most - 1e-9))
    return np.unique(logs, return_inverse=True)[1]


def _between(sums: Array, most_classes: int) -> list[tuple[Array, float, int]]:
    """Return each class's matrix, its size and its number of groups."""
    sums = sums[sums[:, 0] > 0]
    scaled, classes = sums / np.sqrt(sums[:, :1]), _classes(sums[:, 0], most_classes) if len(sums) else np.empty(0)
    members = (classes == number for number in np.unique(classes))
    return [(scaled[own].T @ scaled[own], np.exp(np.log(sums[own, 0]).mean()), own.sum()) for own in members]


def make_products(
    dataset: Dataset,
    bases: Bases,
    groupings: Sequence[Array],
    is_parent: Array,
    responses: Sequence[Mapping[int, Response]],
) -> Products | None:
    """Give up curves, and then classes, to stay within the memory. Return None if that is not enough."""
    p, n_regimes = len(responses), len(bases.terms.weights)
    listed = [(v, way, response) for v, own in enumerate(responses) for way, response in own.items()]
    for most_curve_terms, wanted_classes in ((MOST_CURVE_TERMS, MOST_CLASSES // 2), (1, 1)):
        terms = [terms_of(dataset, bases, v, most_curve_terms)[: None if is_parent[v] else 0] for v in range(p)]
        widths = np.array([*map(len, terms), *(response.n_columns for *_, response in listed)])
        n_columns = 1 + int(widths.sum())
        most_classes = min((_MOST_CELLS // (n_regimes * n_columns**2) - 1) // len(groupings), MOST_CLASSES)
        if most_classes >= wanted_classes:
            break
    else:
        return None
    spans, owners = np.column_stack([1 + widths.cumsum() - widths, widths]), np.repeat(np.arange(p), widths[:p])
    totals = np.zeros((n_regimes, n_columns, n_columns))
    sums = [np.zeros((n_regimes, int(groups.max()) + 1, n_columns)) for groups in groupings]
    step = max(_CHUNK_CELLS // n_columns, *(own.shape[1] for own in sums))
    for rows in (slice(first, first + step) for first in range(0, dataset.codes.shape[1], step)):
        of_terms = term_values(bases.terms, owners, np.concatenate(terms), rows)
        columns = np.vstack([np.ones(of_terms.shape[1]), of_terms, *(own.columns(rows) for *_, own in listed)])
        for regime, weights in enumerate(bases.terms.weights[:, rows]):
            totals[regime] += (scaled := columns * np.sqrt(weights)) @ scaled.T
            for groups, own in zip(groupings, sums):
                own[regime] += group_sums(columns, weights, groups[rows], own.shape[1])
    sheets = [_between(of_regime, most_classes) for own in sums for of_regime in own]
    ends, (between, sizes, n_groups) = np.cumsum([0, *map(len, sheets)]), zip(*(c for own in sheets for c in own))
    classes = np.column_stack([ends[:-1], ends[1:]]).reshape(len(groupings), n_regimes, 2)
    of_child, (alone, unseen), shares = np.zeros((p, 2, 2), np.int64), np.zeros((2, p, 2)), np.zeros(n_columns)
    for (v, way, response), (first, n) in zip(listed, spans[p:]):
        of_child[v, way], alone[v, way], unseen[v, way] = (first, n), response.alone, response.unseen
        shares[first : first + n] = 0 if response.shares is None else response.shares
    by_class = np.array(between), np.array(sizes), np.array(n_groups, float)
    return Products(totals, *by_class, classes, dataset.regime_of, spans[:p], of_child, alone, unseen, shares)
