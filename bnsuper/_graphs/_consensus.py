"""One DAG from the votes of many CPDAGs."""

from collections.abc import Iterable

import numpy as np

from .._utils._typing import Dag
from ._dag import to_dag

Edge = tuple[int, int]


def _reaches(children: list[set[int]], source: int, target: int) -> bool:
    seen, stack = {source}, [source]
    while stack:
        new = children[stack.pop()] - seen
        seen |= new
        stack += new
    return target in seen


def orient(n_variables: int, directed: Iterable[Edge], undirected: Iterable[Edge]) -> Dag:
    """Direct all edges without a cycle. Earlier ``directed`` edges prevail over later ones.

    The rest follow by peeling sinks (Dor and Tarsi, 1992), which makes no new v-structure where that
    is possible. A vote edge by edge would make many, and with them claims that no resample made.
    """
    children: list[set[int]] = [set() for _ in range(n_variables)]
    neighbours: list[set[int]] = [set() for _ in range(n_variables)]
    parents: list[set[int]] = [set() for _ in range(n_variables)]
    for is_directed, edges in ((True, directed), (False, undirected)):
        for u, v in edges:
            neighbours[u].add(v)
            neighbours[v].add(u)
            if is_directed and not _reaches(children, v, u):
                children[u].add(v)
                parents[v].add(u)

    def n_new_v_structures(sink: int) -> int:
        return sum(len(neighbours[sink] - neighbours[u]) - 1 for u in neighbours[sink] - parents[sink])

    adjacency = np.zeros((n_variables, n_variables), np.bool_)
    costs = {v: n_new_v_structures(v) for v in range(n_variables) if not children[v]}
    while costs:
        sink = min(costs, key=lambda v: (costs[v], -v))
        del costs[sink]
        for u in neighbours[sink]:
            adjacency[u, sink] = True
            neighbours[u].remove(sink)
            children[u].discard(sink)
        costs |= {u: n_new_v_structures(u) for u in neighbours[sink] if not children[u]}
    return to_dag(adjacency)
