"""The CPDAG of a DAG some of whose directions are known."""

from collections.abc import Iterable

from .._utils._typing import Array, Dag
from ._dag import children_of, to_cpdag


def to_cpdag_given(dag: Dag, fixed: Iterable[tuple[int, int]]) -> Array:
    """Return what all equivalent DAGs with the ``fixed`` (parent, child) edges of ``dag`` share, as `to_cpdag` does.

    Meek's (1995) four rules find all that follows. They are sound, so only the directions of ``dag`` need trying.
    """
    cpdag, fixed = to_cpdag(dag), list(fixed)
    if not any(cpdag[v, u] for u, v in fixed):
        return cpdag
    for u, v in fixed:
        cpdag[v, u] = False
    neighbours = [{*parents, *children} for parents, children in zip(dag, children_of(dag))]
    arrows = [{u for u in parents if not cpdag[v, u]} for v, parents in enumerate(dag)]  # into each variable

    def follows(u: int, v: int) -> bool:
        beside = arrows[v] & neighbours[u]
        unsettled = beside - arrows[u]
        return (
            bool(arrows[u] - neighbours[v])
            or any(u in arrows[w] for w in beside)
            or any(unsettled - neighbours[w] - {w} for w in unsettled)
            or any(arrows[w] & neighbours[u] - neighbours[v] for w in beside)
        )

    waiting = {(u, v) for v, parents in enumerate(dag) for u in parents if cpdag[v, u]}
    while waiting:
        u, v = waiting.pop()
        if follows(u, v):
            cpdag[v, u] = False
            arrows[v].add(u)
            # An arrow into v bears only on edges whose child is v or a child of v.
            waiting |= {(a, b) for b in (v, *neighbours[v]) for a in dag[b] if cpdag[b, a]}
    return cpdag
