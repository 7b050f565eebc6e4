"""The pairs that are worth trying near a DAG."""

from collections.abc import Iterator

import numpy as np

from ..._graphs._dag import nonzero_pairs, to_skeleton
from ..._runtime._budget import Budget
from ..._utils._typing import Array, Dag
from ...scores._score import NO_STATISTICS, Batches, Score, pad_parents
from .._space import Space

_MOST_FAMILIES = 1_000_000  # scored at once


def best_extras(
    scorer: Score, families: list[tuple[int, tuple[int, ...]]], is_open: Array, n_best: int, budget: Budget
) -> Iterator[tuple[Array, Array]]:
    """Yield parents and children: for each family, its best further parents among ``is_open[child]``."""
    n = len(is_open)
    step = max(min(_MOST_FAMILIES, 10 * scorer.families_per_call) // n, 1)
    for first in range(0, len(families), step):
        if budget.out_of_time():
            return
        owners, parent_sets = zip(*families[first : first + step])
        children, parents, each = np.array(owners), pad_parents(parent_sets), np.arange(len(owners))
        options = np.hstack([is_open[children], np.zeros((len(children), 1), np.bool_)])
        options[each[:, None], parents] = False
        rows, extras = nonzero_pairs(options)
        scores, table = np.empty(len(rows)), np.full((len(children), n), -np.inf)
        batches = Batches(children, parents, rows.searchsorted(np.arange(len(children) + 1)), extras.astype(np.int32))
        if not scorer.score_in_time(batches, scores, NO_STATISTICS, budget):
            return
        table[rows, extras] = scores
        for _ in range(n_best):
            best = table.argmax(axis=1)
            exists = table[each, best] > -np.inf
            yield best[exists], children[exists]
            table[each, best] = -np.inf


def join_families(pairs: Array, dag: Dag) -> None:
    """Mark each edge, and each pair of parents of one child, which lets their edges turn round."""
    for child, parents in enumerate(dag):
        if parents:
            pairs[np.ix_(parents, (child, *parents))] = True


def near_misses(scorer: Score, space: Space, skeleton: Array, dag: Dag, n_best: int, budget: Budget) -> Array:
    """Widen a skeleton by a DAG's families, and each variable's best extra parents and stand-ins for present ones."""
    wider, families = skeleton.copy(), []
    join_families(wider, dag)
    wider = to_skeleton(wider & (space.allowed | skeleton))
    for child, parents in enumerate(dag):
        families += [(child, parents)] * (len(parents) < space.max_parents)
        optional = [parent for parent in parents if parent not in space.required[child]]
        families += [(child, tuple(kept for kept in parents if kept != parent)) for parent in optional]
    for extras, children in best_extras(
        scorer, families, np.ascontiguousarray((space.allowed & ~wider).T), n_best, budget
    ):
        wider[extras, children] = True
    return to_skeleton(wider)
