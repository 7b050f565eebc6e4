"""Candidate parent sets: the whole input of an exact solver."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._graphs._dag import nonzero_pairs
from ..._graphs._subsets import components
from ..._runtime._jit import kernel
from ..._utils._typing import Array, Dag

# Dropping dominated candidates is optional, so each is compared with only this many of the best.
_MAX_DOMINATORS = 512


@dataclass(frozen=True)
class Candidates:
    """Each variable's parent sets, best first. A *choice* gives the index of one per variable."""

    starts: Array
    parents: Array  # int32 (candidate, slot), padded with -1
    scores: Array

    @property
    def n_variables(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def children(self) -> Array:
        return np.repeat(np.arange(self.n_variables), np.diff(self.starts))

    @cached_property
    def losses(self) -> Array:
        """Each score less its variable's best. These stay small where scores run into millions."""
        return self.scores - self.scores[self.starts[self.children]]

    @cached_property
    def edges(self) -> tuple[Array, Array]:
        """The sources and targets of the "may be a parent of" graph, sorted by source, then target."""
        n = self.n_variables
        if n * n > 64 * self.parents.size:  # sorting the entries costs less than scanning a matrix
            codes = np.unique((self.parents.astype(np.int64) * n + self.children[:, None])[self.parents >= 0])
            return codes // n, codes % n
        may_be_parent = np.zeros((n + 1, n), np.bool_)
        may_be_parent[self.parents, self.children[:, None]] = True
        return nonzero_pairs(may_be_parent[:-1])

    def to_dag(self, choice: Array) -> Dag:
        return [tuple(sorted(v for v in parents if v >= 0)) for parents in self.parents[choice].tolist()]

    def having(self, parent: int, child: int) -> Array:
        """Mark the candidates that hold an edge."""
        mask = np.zeros(len(self.scores), np.bool_)
        own = slice(self.starts[child], self.starts[child + 1])
        mask[own] = (self.parents[own] == parent).any(axis=1)
        return mask

    def within(self, parents: Array) -> Array:
        """Choose each variable's best candidate inside its row of ``parents``, or -1 if there is none."""
        choice = np.empty(self.n_variables, np.int64)
        _best_inside(self.starts, self.parents, parents, np.zeros(self.n_variables + 1, np.bool_), choice)
        return choice

    def select(self, keep: Array) -> "Candidates":
        """Keep the candidates at some rising indices."""
        return Candidates(keep.searchsorted(self.starts), self.parents[keep], self.scores[keep])

    def strong_components(self) -> list[Array]:
        return components(self.n_variables, *self.edges, connection="strong")

    def restrict(self, variables: Array) -> tuple["Candidates", Array]:
        """Cut out the problem of some variables, to which any other is free as a parent.

        Also returns where each of its candidates stands in this one.
        """
        sizes = self.starts[variables + 1] - self.starts[variables]
        starts = np.concatenate([[0], np.cumsum(sizes)])
        origin = np.arange(starts[-1]) + np.repeat(self.starts[variables] - starts[:-1], sizes)
        renumbered = np.full(self.n_variables + 1, -1, np.int32)
        renumbered[variables] = np.arange(len(variables))
        parents = left_align(renumbered[self.parents[origin]])
        keep = np.empty(len(origin), np.int64)
        scratch = np.zeros(len(variables) + 1, np.bool_), np.empty(_MAX_DOMINATORS, np.int64)
        keep = keep[: _undominated(starts, parents, *scratch, keep)]
        return Candidates(starts, parents, self.scores[origin]).select(keep), origin[keep]


def left_align(parents: Array) -> Array:
    """Sort each row of parents with the padding last, and drop the columns that hold only padding."""
    ordered = np.sort(parents.view(np.uint32), axis=1).view(np.int32)
    return np.ascontiguousarray(ordered[:, : max(int(np.count_nonzero((ordered >= 0).any(axis=0))), 1)])


def collect(n_variables: int, chunks: Sequence[tuple[Array, Array, Array]]) -> Candidates:
    """Merge chunks of children, parents and scores. Of equal scores, the earlier stays first."""
    children, scores = (np.concatenate([chunk[i] for chunk in chunks]) for i in (0, 2))
    parents = np.full((len(scores), max(1, *(rows.shape[1] for _, rows, _ in chunks if len(rows)))), -1, np.int32)
    end = 0
    for _, rows, _ in chunks:
        if len(rows):
            parents[end : end + len(rows), : rows.shape[1]] = rows
            end += len(rows)
    order = np.lexsort((-scores, children))
    return Candidates(children[order].searchsorted(np.arange(n_variables + 1)), parents[order], scores[order])


@kernel
def _best_inside(starts: Array, parents: Array, limits: Array, mark: Array, choice: Array) -> None:
    for child in range(len(choice)):
        for parent in limits[child]:
            mark[parent] = True
        mark[-1], choice[child] = True, -1
        for candidate in range(starts[child], starts[child + 1]):
            inside = True
            for parent in parents[candidate]:
                inside &= mark[parent]
            if inside:
                choice[child] = candidate
                break
        for parent in limits[child]:
            mark[parent] = False


@kernel
def _undominated(starts: Array, parents: Array, mark: Array, signatures: Array, keep: Array) -> int:
    """List the candidates that contain no better one, and return their number."""
    n_kept = 0
    for child in range(len(starts) - 1):
        first_kept = n_kept
        for candidate in range(starts[child], starts[child + 1]):
            signature = 0
            for parent in parents[candidate]:
                mark[parent] = True
                signature |= (parent >= 0) << (parent & 63)
            mark[-1], dominated = True, False
            for i in range(min(n_kept - first_kept, len(signatures))):
                if not signatures[i] & ~signature:
                    dominated = True
                    for parent in parents[keep[first_kept + i]]:
                        dominated &= mark[parent]
                    if dominated:
                        break
            for parent in parents[candidate]:
                mark[parent] = False
            if not dominated:
                if n_kept - first_kept < len(signatures):
                    signatures[n_kept - first_kept] = signature
                keep[n_kept] = candidate
                n_kept += 1
                if not signature:
                    break
    return n_kept
