"""The ways to direct the open edges that bear on an effect (IDA; Maathuis, Kalisch and Bühlmann, 2009).

A partly directed graph is a matrix in which an open edge is set both ways. Once the open edges at the treatment that
may begin a path to the outcome have directions, all DAGs that remain agree on the effect (Perković, 2020).
"""

from collections.abc import Collection, Iterator
from itertools import islice

from .._graphs._dag import children_of, to_dag
from .._graphs._separation import reached
from .._utils._typing import Array, Dag

MOST_WAYS = 256


def extension(partial: Array) -> Dag | None:
    """Direct the open edges with no cycle and no new v-structure, if that can be done (Dor and Tarsi, 1992)."""
    into = to_dag(partial)
    parents, children = [set(each) for each in into], [set(each) for each in children_of(into)]
    dag: dict[int, tuple[int, ...]] = {}
    pending = set(range(len(partial)))
    while pending:
        v = pending.pop()
        if children[v] <= parents[v] and all(parents[v] - {u} <= parents[u] | children[u] for u in children[v]):
            dag[v] = tuple(sorted(parents[v]))
            pending |= parents[v]
            for u in parents[v]:
                parents[u].discard(v)
                children[u].discard(v)
    return [dag[v] for v in range(len(partial))] if len(dag) == len(partial) else None


def _ways(partial: Array, dag: Dag, pairs: list[tuple[int, int]]) -> Iterator[Dag]:
    """``dag`` extends ``partial``, and comes first."""
    if not pairs:
        yield dag
        return
    (a, b), *rest = pairs
    u, v = (a, b) if a in dag[b] else (b, a)
    kept, turned = partial.copy(), partial.copy()
    kept[v, u] = turned[u, v] = False
    yield from _ways(kept, dag, rest)
    is_parent_of_u = partial[:, u] & ~partial[u]
    if (partial[v] | partial[:, v])[is_parent_of_u].all() and (found := extension(turned)) is not None:
        yield from _ways(turned, found, rest)


def possible_dags(partial: Array, dag: Dag, causes: Collection[int], outcome: int) -> list[Dag]:
    """Return a DAG for each way to direct the edges that matter at the treatments and mediators, with ``dag`` first."""
    possible_parents, is_open = to_dag(partial), partial & partial.T
    upstream = {cause: reached(possible_parents, outcome, avoiding=cause) for cause in causes}
    pairs = {(min(u, v), max(u, v)) for u in causes for v in upstream[u] if is_open[u, v]}
    dags = list(islice(_ways(partial, dag, sorted(pairs)), MOST_WAYS + 1))
    if len(dags) > MOST_WAYS:
        raise ValueError(
            f"The open edges at the treatment can be directed in over {MOST_WAYS} ways. Say which variables come "
            "before it, with Knowledge(tiers=...), or give a DAG."
        )
    return dags


def turned_edges(dag: Dag, other: Dag, causes: Collection[int]) -> set[tuple[int, int]]:
    """Return the edges of ``dag`` at the ``causes`` that point the other way in ``other``."""
    return {
        (u, v)
        for v, parents in enumerate(dag)
        for u in parents
        if u < len(other) and v in other[u] and (u in causes or v in causes)
    }
