"""The LP relaxation, with rows that exclude an equivalence class or require a feature."""

from collections.abc import Collection
from itertools import combinations, compress

import highspy
import numpy as np

from ..._utils._typing import Array
from ..candidates._candidates import Candidates
from ._classes import ARROW, Pattern
from ._cuts import Cuts, CutWriter
from ._relaxation import Relaxation

Feature = tuple[int, ...]  # a DAG has it if one of these variables has the others as parents


def _holds(candidates: Candidates, child: int, parents: Collection[int]) -> tuple[slice, Array]:
    """Return a child's candidates, and which of them hold all these parents."""
    own = slice(candidates.starts[child], candidates.starts[child + 1])
    return own, np.logical_and.reduce([(candidates.parents[own] == parent).any(axis=1) for parent in parents])


def having_feature(candidates: Candidates, feature: Feature) -> Array:
    mask = np.zeros(len(candidates.scores), np.bool_)
    for child in feature:
        own, holds = _holds(candidates, child, set(feature) - {child})
        mask[own] = holds
    return mask


def _agreement(candidates: Candidates, pattern: Pattern) -> Array:
    """Give each candidate 1 for each pair, arrow and v-structure of the pattern, and -1 for each that contradicts it.

    Over a DAG these sum to the size of the pattern if the DAG is in its class, and otherwise to less.
    """
    values = np.zeros(len(candidates.scores), np.int64)
    neighbours: list[list[int]] = [[] for _ in range(candidates.n_variables)]
    for u, v in sorted(pair for pair in pattern if len(pair) == 2):
        neighbours[u].append(v)
        neighbours[v].append(u)
    for child, beside in enumerate(neighbours):
        own = slice(candidates.starts[child], candidates.starts[child + 1])
        holds = {v: (candidates.parents[own] == v).any(axis=1) for v in beside}
        values[own] = 2 * sum(holds.values()) - np.count_nonzero(candidates.parents[own] >= 0, axis=1)
        values[own] += sum(holds[v] for v in beside if (v, child, ARROW) in pattern)
        for u, v in combinations(beside, 2):
            if (u, v) not in pattern:
                values[own] += (holds[u] & holds[v]) * (1 if (u, v, child) in pattern else -1)
    return values


class ListingRelaxation(Relaxation):
    def __init__(self, candidates: Candidates, penalty: float, columns: Array) -> None:
        super().__init__(candidates, penalty, columns)
        self._meanings: list[Pattern | Feature | None] = []  # of each row; None for an ordinary cut
        self._required: set[Feature] = set()

    @property
    def is_solved(self) -> bool:
        """Whether the last solution obeys the rows. If not, cutting it off again would never end."""
        return self._has_optimum

    def _price(self) -> float:
        self._has_optimum = self._highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
        return super()._price()

    def add_cuts(self, cuts: Cuts) -> None:
        super().add_cuts(cuts)
        self._meanings += [None] * len(cuts.limits)

    def _add_row(self, meaning: Pattern | Feature, values: Array, limit: int) -> None:
        writer = CutWriter(self.candidates)
        writer.write_dense(values, limit)
        super().add_cuts(writer.cuts())
        self._meanings.append(meaning)

    def exclude(self, pattern: Pattern) -> None:
        self._add_row(pattern, _agreement(self.candidates, pattern), len(pattern) - 1)

    def require(self, features: Collection[Feature]) -> None:
        """Require these features and no others. A row says that a feature's weight is at least 1, or at least 0."""
        for feature in sorted(self._required.symmetric_difference(features)):
            if feature not in self._meanings:
                self._add_row(feature, -having_feature(self.candidates, feature).astype(np.int64), 0)
            row = self._meanings.index(feature)
            self.cuts.limits[row] += 1 if feature in self._required else -1
            self._highs.changeRowBounds(self.candidates.n_variables + row, -np.inf, float(self.cuts.limits[row]))
        self._required = set(features)

    def _keep_in_use(self) -> None:
        self.idle_rounds[[isinstance(row, frozenset) or row in self._required for row in self._meanings]] = 0

    def drop_idle_cuts(self, patience: int) -> None:
        self._keep_in_use()
        keep = self.idle_rounds < patience
        super().drop_idle_cuts(patience)
        if len(self.idle_rounds) < len(keep):
            self._meanings = list(compress(self._meanings, keep))

    def narrowed(self, keep: Array) -> "ListingRelaxation":
        """Do as `shrunk` does, while no feature is required."""
        self._keep_in_use()
        smaller = self.shrunk(keep)
        smaller._meanings = list(compress(self._meanings, self.idle_rounds < self.RECENT))
        return smaller
