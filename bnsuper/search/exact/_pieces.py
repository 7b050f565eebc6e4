"""Breaking a problem into smaller ones with the same optimum."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._graphs._dag import topological_order
from ..._utils._typing import Array
from ...scores._score import pad_parents
from ..candidates._candidates import Candidates

_MOST_STAND_INS = 6  # for one settled variable; more would make the parent sets wide


class Piece(NamedTuple):
    candidates: Candidates
    variables: Array
    origin: Array  # where each candidate stands in the whole problem
    skeleton: tuple[Array, int] | None = None  # for solver="dp", with the number of its connected subsets


def split(candidates: Candidates, choice: Array) -> Iterator[Piece]:
    """Yield the pieces that can hold a cycle, and settle in ``choice`` the variables outside them.

    Cutting a piece out frees some parents. That makes other candidates useless, and may split it again.
    """
    pending = [Piece(candidates, np.arange(len(choice)), np.arange(len(candidates.scores)))]
    while pending:
        piece = pending.pop()
        for members in piece.candidates.strong_components():
            if len(members) == 1:
                choice[piece.variables[members]] = piece.origin[piece.candidates.starts[members]]
            elif len(members) == len(piece.variables):
                yield piece
            else:
                inner, kept = piece.candidates.restrict(members)
                pending.append(Piece(inner, piece.variables[members], piece.origin[kept]))


def bypass_settled(candidates: Candidates, keep: Array, choice: Array) -> tuple[Candidates, Array]:
    """Keep an acyclic choice and the candidates marked ``keep``, and route edges around the settled variables.

    A variable left with one candidate matters only for the cycles through it. So wherever it is a parent,
    its own parents stand in for it. Also returns where each new candidate stands among the old.
    """
    keep = keep.copy()
    keep[choice] = True
    is_settled = np.add.reduceat(keep, candidates.starts[:-1], dtype=np.int64) == 1
    dag = candidates.to_dag(choice)
    stand_ins = [{variable} for variable in range(len(dag))]
    for variable in topological_order(dag):
        if is_settled[variable]:
            above = set().union(*(stand_ins[parent] for parent in dag[variable]))
            if len(above) <= _MOST_STAND_INS:
                stand_ins[variable] = above
    # Every ordering must leave each remaining variable a candidate, and the last has only the required parents.
    keep[candidates.starts[1:] - 1] |= [variable in own for variable, own in enumerate(stand_ins)]
    kept = np.flatnonzero(keep)
    origin, parent_sets = [], []
    for index, child, parents in zip(kept.tolist(), candidates.children[kept].tolist(), candidates.to_dag(kept)):
        above = set().union(*(stand_ins[parent] for parent in parents)) if child in stand_ins[child] else set()
        if child not in above:
            origin.append(index)
            parent_sets.append(tuple(sorted(above)))
    kept = np.array(origin)
    return Candidates(kept.searchsorted(candidates.starts), pad_parents(parent_sets), candidates.scores[kept]), kept
