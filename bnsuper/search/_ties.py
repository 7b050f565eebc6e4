"""Choosing among equivalent DAGs by a fixed rule, where their scores differ by rounding errors alone."""

import numpy as np

from .._graphs._consensus import orient
from .._graphs._dag import nonzero_pairs, to_cpdag
from .._graphs._subsets import components
from .._utils._typing import Array, Dag
from ..scores._score import Score, pad_parents
from ._space import Space


def settle_ties(scorer: Score, space: Space, dag: Dag) -> Dag:
    """Reorient each group of reversible edges, unless that costs score. Counted scores tie exactly."""
    if scorer.is_continuous is None:
        return dag
    cpdag, dag = to_cpdag(dag), list(dag)
    sources, targets = nonzero_pairs(cpdag & cpdag.T)
    for members in components(len(dag), sources, targets):
        if len(members) == 1:
            continue
        place = {variable: i for i, variable in enumerate(members.tolist())}
        fixed, free = edges = [], []  # type: ignore[var-annotated]
        for u, v in [(parent, child) for child in place for parent in dag[child] if parent in place]:
            is_free = space.allowed[v, u] and space.allowed[u, v] and scorer.is_continuous[u] == scorer.is_continuous[v]
            edges[bool(is_free)].append((place[u], place[v]))
        inside = orient(len(members), fixed, free)
        turned = [
            tuple(sorted([u for u in dag[v] if u not in place] + members[list(inside[i])].tolist()))
            for v, i in place.items()
        ]
        if _is_no_worse(scorer, members, turned, dag) and max(map(len, turned)) <= space.max_parents:
            for variable, parents in zip(place, turned):
                dag[variable] = parents
        else:
            _turn_one_by_one(scorer, dag, [(int(members[u]), int(members[v])) for u, v in free])
    return dag


def _turn_one_by_one(scorer: Score, dag: Dag, edges: list[tuple[int, int]]) -> None:
    """Where exact sums or copies make equivalent DAGs differ, point each edge at its later column if that is free."""
    backward = sorted((u, v) for u, v in edges if u > v)
    while True:
        for u, v in backward:
            if set(dag[v]) == {u, *dag[u]}:
                after = [tuple(sorted({*dag[u], v})), dag[u]]
                if _is_no_worse(scorer, np.array([u, v]), after, dag):
                    dag[u], dag[v] = after
                    backward.remove((u, v))
                    break
        else:
            return


def _is_no_worse(scorer: Score, members: Array, parent_sets: Dag, dag: Dag) -> bool:
    before, after = (
        scorer.score_families(members, pad_parents(sets))[0].sum() for sets in ([dag[v] for v in members], parent_sets)
    )
    return bool(after >= before - scorer.tolerance)
