"""Parent sets around a good DAG, where there are too many to score them all (after Kuipers, Suter and Moffa, 2022)."""

import numpy as np

from ..._graphs._dag import children_of
from ..._runtime._budget import Budget
from ..._utils._typing import Array, Dag
from ...scores._score import Batches, Score, pad_parents
from .._space import Space
from ._pool import MOST_OPTIONS, ParentSets

_N_CANDIDATES = 9  # a variable's likeliest parents; all their subsets are scored, so each more doubles the cost
_MARGIN = 8.0


def _ranks(scorer: Score, child: int, parents: tuple[int, ...], others: Array) -> Array:
    """Rank some variables as additions to a family."""
    scores, starts = np.empty(len(others)), np.array([0, len(others)])
    scorer.score(Batches(np.array([child]), pad_parents([parents]), starts, others.astype(np.int32)), scores)
    return np.argsort(np.argsort(-scores, kind="stable"))


def sets_around(scorer: Score, space: Space, dag: Dag, budget: Budget) -> list[ParentSets] | None:
    """Score the subsets of each variable's likeliest parents, each with any one other option.

    The likeliest are its parents, its children, their other parents, and then its best additions.
    Return None if the time runs out.
    """
    each = []
    for child, (parents, children) in enumerate(zip(dag, children_of(dag))):
        others = np.setdiff1d(np.flatnonzero(space.allowed[:, child]), parents)
        ranks = np.minimum(_ranks(scorer, child, parents, others), _ranks(scorer, child, space.required[child], others))
        is_spouse = np.isin(others, [parent for other in children for parent in dag[other]])
        others = others[np.lexsort((ranks, ~is_spouse, ~np.isin(others, children)))]
        own = sorted(parents, key=lambda parent: parent not in space.required[child])
        options = np.array([*own, *others], np.int64)[:MOST_OPTIONS]
        sets = ParentSets(scorer, space, child, options)
        sets.add_subsets(sets.mask_of(options[:_N_CANDIDATES]), _MARGIN, budget)
        if budget.out_of_time():
            return None
        sets.add_around(np.array([sets.mask_of(parents)]), budget)
        each.append(sets)
    return each
