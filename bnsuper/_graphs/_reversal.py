"""Equivalent DAGs in which one edge is reversed, and few others."""

from .._utils._typing import Array, Dag
from ._dag import children_of, topological_order

Changes = dict[int, tuple[int, ...]]  # the new parents of some variables


class Reverser:
    """``pattern`` is the DAG's CPDAG, with any further known directions and all that follows from them."""

    def __init__(self, dag: Dag, pattern: Array) -> None:
        self._dag, self._pattern, self._children = dag, pattern, children_of(dag)
        self._rank = {v: rank for rank, v in enumerate(topological_order(dag))}

    def _component(self, start: int) -> set[int]:
        """Return the variables that undirected edges join to one."""
        found, waiting = {start}, [start]
        while waiting:
            v = waiting.pop()
            beside = {w for w in (*self._dag[v], *self._children[v]) if self._pattern[v, w] and self._pattern[w, v]}
            waiting += beside - found
            found |= beside
        return found

    def reverse(self, parent: int, child: int, is_eager: bool) -> Changes:
        """Take off sinks as Dor and Tarsi (1992) do, the DAG's last first, but ``child`` only after ``parent``.

        With ``is_eager`` the parent moves down past the child where it can, and otherwise the child moves up.
        """
        members, pattern, changes = self._component(child), self._pattern, {}
        neighbours = {v: {*self._dag[v], *members.intersection(self._children[v])} for v in members}
        left = sorted(members, key=self._rank.__getitem__, reverse=True)

        def is_sink(v: int) -> bool:
            if v == child and parent in neighbours[v]:
                return False
            return all(pattern[w, v] and neighbours[v] - {w} <= neighbours[w] for w in neighbours[v] if pattern[v, w])

        while left:
            is_due = is_eager and left[0] == child and parent in neighbours[child] and is_sink(parent)
            left.remove(sink := parent if is_due else next(filter(is_sink, left)))
            if neighbours[sink] != set(self._dag[sink]):
                changes[sink] = tuple(sorted(neighbours[sink]))
            for v in neighbours[sink] & members:
                neighbours[v].remove(sink)
        return changes
