"""Algorithms on DAGs, held as each variable's parents."""

from collections.abc import Sequence

import numpy as np

from .._utils._typing import Array, Dag, Label


def nonzero_pairs(matrix: Array) -> tuple[Array, Array]:
    """Return ``np.nonzero(matrix)``, which numpy finds far faster on a flat array."""
    rows, columns = np.divmod(np.flatnonzero(matrix), max(matrix.shape[1], 1))
    return rows, columns


def edge_list(matrix: Array) -> list[tuple[int, int]]:
    return list(zip(*(side.tolist() for side in nonzero_pairs(matrix))))


def to_dag(adjacency: Array) -> Dag:
    parents: list[list[int]] = [[] for _ in adjacency]
    for parent, child in edge_list(adjacency):
        parents[child].append(parent)
    return [tuple(family) for family in parents]


def to_adjacency(dag: Dag) -> Array:
    n = len(dag)
    adjacency = np.zeros(n * n, np.bool_)
    adjacency[[parent * n + child for child, parents in enumerate(dag) for parent in parents]] = True
    return adjacency.reshape(n, n)


def to_skeleton(adjacency: Array) -> Array:
    skeleton = np.ascontiguousarray(adjacency | adjacency.T)
    np.fill_diagonal(skeleton, False)
    return skeleton


def labelled_edges(adjacency: Array, labels: Sequence[Label]) -> list[tuple[Label, Label]]:
    return [(labels[i], labels[j]) for i, j in edge_list(adjacency)]


def children_of(dag: Dag) -> list[list[int]]:
    children: list[list[int]] = [[] for _ in dag]
    for child, parents in enumerate(dag):
        for parent in parents:
            children[parent].append(child)
    return children


def has_edges(dag: Dag) -> Array:
    touched = np.array([bool(parents) for parents in dag])
    touched[[parent for parents in dag for parent in parents]] = True
    return touched


def topological_order(dag: Dag) -> list[int]:
    """Put parents before children. Variables on or below a cycle are left out."""
    children, n_waiting = children_of(dag), [len(parents) for parents in dag]
    order = [variable for variable, parents in enumerate(dag) if not parents]
    for variable in order:
        for child in children[variable]:
            n_waiting[child] -= 1
            if not n_waiting[child]:
                order.append(child)
    return order


def nearest_order(dag: Dag, preferred: Sequence[int]) -> list[int]:
    """Follow ``preferred``, but bring each variable's ancestors forward to precede it."""
    order: dict[int, None] = {}
    stack = list(preferred)[::-1]
    while stack:
        if absent := [parent for parent in dag[stack[-1]] if parent not in order]:
            stack += absent
        else:
            order[stack.pop()] = None
    return list(order)


def find_cycle(dag: Dag) -> list[int]:
    """Return the variables of some cycle in the direction of its edges, or nothing."""
    stuck = set(range(len(dag))).difference(topological_order(dag))
    if not stuck:
        return []
    visited: dict[int, int] = {}
    variable = min(stuck)
    while variable not in visited:
        visited[variable] = len(visited)
        variable = next(parent for parent in dag[variable] if parent in stuck)
    return list(visited)[visited[variable] :][::-1]


def check_acyclic(dag: Dag, labels: Sequence[Label], name: str) -> None:
    if cycle := find_cycle(dag):
        path = " -> ".join(repr(labels[variable]) for variable in [*cycle, cycle[0]])
        hint = " An undirected edge counts as one." * (len(cycle) == 2)
        raise ValueError(f"{name} must be acyclic, but has the cycle {path}.{hint}")


def lightest_forest(weights: Array, root_order: Array) -> Dag:
    """Span the finite ``weights`` by Prim's method. Each tree points away from its lowest in ``root_order``."""
    forest: Dag = [()] * len(weights)
    outside = np.argsort(root_order, kind="stable")
    lightest, nearest = np.full(len(weights), np.inf), np.zeros(len(weights), np.int64)
    while len(outside):
        variable = outside[lightest[outside].argmin()]
        if lightest[variable] < np.inf:
            forest[variable] = (int(nearest[variable]),)
        outside, is_closer = outside[outside != variable], weights[variable] < lightest
        lightest[is_closer], nearest[is_closer] = weights[variable, is_closer], variable
    return forest


def to_cpdag(dag: Dag) -> Array:
    """Return the CPDAG, with an undirected edge set in both directions (Chickering, 1995)."""
    order = topological_order(dag)
    rank = {variable: i for i, variable in enumerate(order)}
    compelled: list[set[int]] = [set() for _ in dag]
    cpdag = to_adjacency(dag)
    for child in order:
        if not dag[child]:
            continue
        parents = set(dag[child])
        latest = max(parents, key=rank.__getitem__)
        # An arrow into the latest parent from a stranger, or a v-structure here, fixes every edge.
        if compelled[latest] - parents or parents.difference(dag[latest], [latest]):
            compelled[child] = parents
        else:
            compelled[child] = compelled[latest]
            cpdag[child, list(parents - compelled[child])] = True
    return cpdag
