"""Choosing among equivalent DAGs by a fixed rule, where their scores differ by rounding errors alone."""

import numpy as np

from .._graphs._consensus import orient
from .._graphs._dag import nonzero_pairs, to_cpdag
from .._graphs._subsets import components
from .._utils._typing import Dag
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
        before, after = (
            scorer.score_families(members, pad_parents(sets))[0].sum() for sets in ([dag[v] for v in place], turned)
        )
        if after >= before - scorer.tolerance and np.max([len(parents) for parents in turned]) <= space.max_parents:
            for variable, parents in zip(place, turned):
                dag[variable] = parents
    return dag
