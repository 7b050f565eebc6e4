"""Where a hidden cause may be. It leaves its children joined in a tangle of edges (Elidan et al., 2000)."""

import math
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from ..._utils._typing import Array
from ...stats.gaussian._paths import PathModel, varimax, with_guesses
from ._polish import Rules

Tangle: TypeAlias = tuple[int, ...]


def tangles(is_edge: Array, may_be_child: Array) -> tuple[list[Tangle], list[Tangle]]:
    """Return a clique around each edge in a triangle, with and without its close neighbours, and then those edges."""
    n = len(may_be_child)
    joined = (is_edge | is_edge.T)[:n, :n]
    in_triangle = joined & (joined.astype(np.float32) @ joined.astype(np.float32) > 0)
    among, groups, pairs = joined & may_be_child & may_be_child[:, None], dict[Tangle, None](), list[Tangle]()
    for u, v in np.argwhere(np.triu(in_triangle & among)).tolist():
        clique, shared = [u, v], among[u] & among[v]
        while shared.any():
            clique.append(int(np.where(shared, (among & shared).sum(axis=1), -1).argmax()))
            shared = shared & among[clique[-1]]
        close = np.flatnonzero(among[clique].sum(axis=0) >= 2).tolist()
        groups |= dict.fromkeys(tuple(sorted({*each})) for each in (clique, clique + close) if len(each) > 2)
        pairs.append((u, v))
    return sorted(groups, key=len, reverse=True), pairs


def with_cause(model: PathModel, children: Sequence[int], rules: Rules) -> PathModel:
    """Put a cause in the place of the edges among some variables. It starts as the first component of what is left."""
    inside, is_edge = np.ix_(children, children), model.is_edge.copy()
    is_edge[inside] = rules.required[inside]
    errors = np.identity(len(is_edge))[list(children)]
    for row, child in zip(errors, children):
        parents = np.flatnonzero(is_edge[child])
        among = model.completed[np.ix_(parents, parents)] + 1e-9 * np.identity(len(parents))
        row[parents] = -np.linalg.solve(among, model.completed[parents, child])
    errors /= np.sqrt(((errors @ model.completed) * errors).sum(axis=1, keepdims=True).clip(1e-12))
    blend = np.linalg.eigh(errors @ model.completed @ errors.T)[1][:, -1] @ errors
    is_edge = np.pad(is_edge, (0, 1))
    is_edge[list(children), -1] = True
    return PathModel.regressed(model.covariance, is_edge, with_guesses(model.completed, blend[None]))


def without_cause(model: PathModel, cause: int) -> PathModel:
    kept = np.ix_(*[np.delete(np.arange(len(model.is_edge)), cause)] * 2)
    return PathModel.regressed(model.covariance, model.is_edge[kept], model.completed[kept])


def factor_models(covariance: Array, rules: Rules, n_samples: float) -> Iterator[PathModel]:
    """Start without direct edges, from rotated components: as many as stand out from noise, and one more.

    Each column has the one on which it loads most, and they are all related.
    """
    columns, n = np.flatnonzero(rules.may_be_child), len(covariance)
    values, axes = np.linalg.eigh(covariance[np.ix_(columns, columns)])
    n_clear = int(np.count_nonzero(values > (1 + math.sqrt(len(columns) / n_samples)) ** 2))
    most = min(int(np.count_nonzero(values > 1)), rules.max_hidden, len(columns) // 3)
    for n_factors in sorted({min(n_clear, most), min(n_clear + 1, most)} - {0}):
        loadings = axes[:, -n_factors:] * np.sqrt(values[-n_factors:])
        loadings = loadings @ varimax(loadings)
        is_own = np.abs(loadings) == np.abs(loadings).max(axis=1, keepdims=True)
        is_own, loadings = (each[:, is_own.sum(axis=0) > 2] for each in (is_own, loadings))
        if k := is_own.shape[1]:
            is_edge, blends = np.pad(rules.required, (0, k)), np.zeros((k, n))
            is_edge[columns, n:], blends[:, columns] = is_own, (loadings * is_own).T
            is_edge[n:, n:] = np.tri(k, k, -1, np.bool_) & (np.tri(k, k, -1).cumsum(axis=1) <= rules.max_parents)
            yield PathModel.regressed(covariance, is_edge, with_guesses(covariance, blends))
