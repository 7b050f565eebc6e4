"""Choosing by a fixed rule among DAGs that tie, since they are equivalent or use different copies of a column."""

import numpy as np

from .._graphs._consensus import orient
from .._graphs._dag import nonzero_pairs, to_cpdag, topological_order
from .._graphs._subsets import components
from .._utils._typing import Array, Dag
from ..scores._score import Score, pad_parents
from ._space import Space


def settle_ties(scorer: Score, space: Space, dag: Dag) -> Dag:
    if scorer.is_continuous is not None:
        return _orient_reversible(scorer, space, dag, scorer.is_continuous)
    return _prefer_first_copies(scorer, space, dag)


def _prefer_first_copies(scorer: Score, space: Space, dag: Dag) -> Dag:
    """No data can tell copies apart, so the first of them gets their edges, unless that is barred or costs score."""
    for copies in _likely_copies(scorer, dag):
        settled = _gather_on_first(dag, copies)
        changed = [v for v, parents in enumerate(settled) if set(parents) != set(dag[v])]
        families = [settled[v] for v in changed]
        is_in_space = all(
            space.allowed[list(parents), v].all() and set(space.required[v]) <= set(parents)
            for v, parents in zip(changed, families)
        )
        if changed and is_in_space and _is_no_worse(scorer, np.array(changed), families, dag):
            dag = settled
    return dag


def _likely_copies(scorer: Score, dag: Dag) -> list[list[int]]:
    """Group the neighbours that score alike without parents, as copies do whatever their states are called."""
    alone = scorer.score_families(np.arange(len(dag)), pad_parents([()] * len(dag)))[0]
    edges = np.array([(u, v) for v, parents in enumerate(dag) for u in parents], np.int64).reshape(-1, 2)
    sources, targets = edges[alone[edges[:, 0]] == alone[edges[:, 1]]].T
    if not len(sources):
        return []
    return [members.tolist() for members in components(len(dag), sources, targets) if len(members) > 1]


def _gather_on_first(dag: Dag, copies: list[int]) -> Dag:
    """The first copy takes the place of the one furthest upstream, so it can adopt every child without a cycle."""
    members, settled = set(copies), list(dag)
    for copy, place in zip(copies, (v for v in topological_order(dag) if v in members)):
        settled[copy] = dag[place]
    return [tuple(sorted({copies[0] if u in members else u for u in parents})) for parents in settled]


def _orient_reversible(scorer: Score, space: Space, dag: Dag, is_continuous: Array) -> Dag:
    """Reorient each group of reversible edges, whose scores differ by rounding alone, unless that costs score."""
    cpdag, dag = to_cpdag(dag), list(dag)
    sources, targets = nonzero_pairs(cpdag & cpdag.T)
    for members in components(len(dag), sources, targets):
        if len(members) == 1:
            continue
        place = {variable: i for i, variable in enumerate(members.tolist())}
        fixed, free = edges = [], []  # type: ignore[var-annotated]
        for u, v in [(parent, child) for child in place for parent in dag[child] if parent in place]:
            is_free = space.allowed[v, u] and space.allowed[u, v] and is_continuous[u] == is_continuous[v]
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
