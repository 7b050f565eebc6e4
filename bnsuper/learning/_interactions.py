"""Finding pairs of parents that matter only together, as in an XOR, which no search by single edges can reach."""

import math
from collections.abc import Iterator

import numpy as np

from .._graphs._dag import children_of
from .._graphs._separation import reached
from .._runtime._budget import Budget
from .._utils._typing import Array, Dag
from ..scores._best_kind import BestKind
from ..scores._score import Score, pad_parents
from ..scores._units import UnitScore
from ..search._space import Space
from ..search.local._hill_climbing import plain_climb
from ..stats.smooth._bases import Terms, term_values

_MOST_ROWS = 5000
_N_TRIES = 2  # pairs for each child, each of which costs a fit


def _leading_columns(terms: Terms, rows: slice) -> tuple[Array, Array]:
    """Return a number's normal score and a label's leading terms, as (column, row), and the variable of each."""
    counts = np.where(terms.is_label, terms.n_leading, terms.n_leading.clip(max=1))
    owners = np.repeat(np.arange(len(counts)), counts)
    listed = terms.leading[np.arange(terms.leading.shape[1]) < counts[:, None]]
    return term_values(terms, owners, listed, rows), owners


def _promising_pairs(
    columns: Array, owners: Array, weights: Array, child: int, parents: tuple[int, ...], is_free: Array
) -> Iterator[set[int]]:
    """Test each product of two columns against what the parents' columns leave of the child's."""
    is_parent = np.isin(owners, parents)
    given, own = np.vstack([np.ones(len(weights)), columns[is_parent]]), columns[owners == child]
    left = own - np.linalg.lstsq((given * weights) @ given.T, (given * weights) @ own.T)[0].T @ given
    (usable,) = np.nonzero(is_parent | is_free[owners])
    some, squares, gains = columns[usable], columns[usable] ** 2, np.zeros((len(usable),) * 2)
    for errors in left:
        scores, variances = (some * (weights * errors)) @ some.T, (squares * (weights * errors**2)) @ squares.T
        gains = np.maximum(gains, scores**2 / (2 * variances + 1e-300))
    gains *= (owners[usable, None] < owners[usable]) & ~(is_parent[usable, None] & is_parent[usable])
    for place in np.argsort(-gains, axis=None, kind="stable")[:_N_TRIES]:
        if gains.flat[place] > 3 * math.log(len(columns)):  # more than chance gives the best of all the triples
            yield set(owners[usable[list(np.unravel_index(place, gains.shape))]].tolist())


def with_interactions(scorer: Score, space: Space, dag: Dag, budget: Budget) -> Dag:
    """Give each child a pair of further parents where that raises the score, and climb on from there."""
    if not isinstance(scorer, BestKind | UnitScore) or budget.out_of_time():
        return dag
    terms, dataset, better = scorer.statistics.bases.terms, scorer.statistics.dataset, list(dag)
    rows = slice(0, dataset.n_rows, -(-dataset.n_rows // _MOST_ROWS))
    columns, owners = _leading_columns(terms, rows)
    for child in np.unique(owners).tolist():
        is_free = space.allowed[:, child].copy()
        is_free[list(reached(children_of(better), child))] = False
        if budget.out_of_time() or not is_free.any():
            continue
        weights, families = terms.weights[terms.regime_of[child], rows] * dataset.n_copies, [better[child]]
        for pair in _promising_pairs(columns, owners, weights, child, better[child], is_free):
            family = tuple(sorted(pair.union(better[child])))
            if len(family) <= space.max_parents and scorer.is_legal(np.array([child]), pad_parents([family]))[0]:
                families.append(family)
        if len(families) > 1:
            scores = scorer.score_families(np.full(len(families), child), pad_parents(families))[0]
            better[child] = families[int(scores.argmax())]
    return dag if better == list(dag) else plain_climb(scorer, space, better, budget)
