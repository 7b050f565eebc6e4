"""Cuts as sparse rows over all candidates.

Columns are the candidates, then one *escape* per child, which stands for taking no candidate and
keeps every LP feasible. A child's weights sum to 1, so a constant may be taken off its coefficients
and the limit together. Each row takes off the commonest one, which leaves mostly zeros.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._runtime._jit import kernel
from ..._runtime._records import by_reference
from ..._utils._typing import Array
from ..candidates._candidates import Candidates

MOST_ENTRIES = 30_000_000

Cluster = tuple[int, tuple[int, ...]]  # k and the members; see _separation


@by_reference
class Cuts(NamedTuple):
    """Each row's weighted sum is at most its limit. All numbers are whole."""

    starts: Array
    columns: Array  # int32
    values: Array  # int32
    limits: Array

    def select(self, keep: Array) -> "Cuts":
        sizes = np.diff(self.starts)
        entries = np.repeat(keep, sizes)
        starts = np.concatenate([[0], np.cumsum(sizes[keep])])
        return Cuts(starts, self.columns[entries], self.values[entries], self.limits[keep])

    def renumber(self, number: Array) -> "Cuts":
        """Give the columns new numbers, dropping those whose number is -1."""
        columns = number[self.columns]
        kept = np.flatnonzero(columns >= 0)
        return Cuts(kept.searchsorted(self.starts), columns[kept], self.values[kept], self.limits)

    def join(self, other: "Cuts") -> "Cuts":
        starts = np.concatenate([self.starts, self.starts[-1] + other.starts[1:]])
        return Cuts(starts, *(np.concatenate(pair) for pair in zip(self[1:], other[1:])))


NO_CUTS = Cuts(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.int64))


@kernel
def add_multiples(cuts: Cuts, multipliers: Array, sums: Array) -> None:
    for cut in range(len(multipliers)):
        if multipliers[cut]:
            for entry in range(cuts.starts[cut], cuts.starts[cut + 1]):
                sums[np.uint32(cuts.columns[entry])] += multipliers[cut] * cuts.values[entry]


@kernel
def _write_row(
    starts: Array, parents: Array, members: Array, k: int, inside: Array, dense: Array, row: Array
) -> tuple[int, int]:
    """Write the members' entries of ``dense`` as a row. Return its length, and what was taken off.

    A positive ``k`` first fills ``dense`` with whether k or more parents are members.
    """
    for member in members:
        inside[member] = 1
    size = taken = 0
    for member in members:
        common, lead, least = 0, 0, 2**30
        for candidate in range(starts[member], starts[member + 1]):
            if k:
                n_inside = 0
                for parent in parents[candidate]:
                    n_inside += inside[parent]
                dense[candidate] = n_inside >= k
            if not lead:  # a majority vote, by Boyer and Moore's method
                common = dense[candidate]
            lead += 1 if dense[candidate] == common else -1
            if dense[candidate] < least:
                least = dense[candidate]
        for candidate in range(starts[member], starts[member + 1]):
            row[0, size], row[1, size] = candidate, dense[candidate] - common
            size += dense[candidate] != common
        row[0, size], row[1, size] = len(parents) + member, least - common
        size += least != common
        taken += common
    for member in members:
        inside[member] = 0
    return size, taken


class CutWriter:
    """Collects new rows."""

    def __init__(self, candidates: Candidates) -> None:
        self._candidates = candidates
        n_columns = len(candidates.scores) + candidates.n_variables
        self._inside = np.zeros(candidates.n_variables + 1, np.int8)
        self._dense, self._row = np.empty(n_columns, np.int64), np.empty((2, n_columns + 1), np.int32)
        self._rows: list[Array] = []
        self._limits: list[int] = []
        self.n_entries = 0

    def _write(self, members: Array, k: int, dense: Array, limit: int) -> None:
        candidates = self._candidates
        size, taken = _write_row(candidates.starts, candidates.parents, members, k, self._inside, dense, self._row)
        self._rows.append(self._row[:, :size].copy())
        self._limits.append(limit - taken)
        self.n_entries += size

    def write_clusters(self, clusters: Sequence[Cluster]) -> None:
        for k, members in dict.fromkeys(clusters):
            if self.n_entries < MOST_ENTRIES // 8:
                self._write(np.array(members), k, self._dense, len(members) - k)

    def write_dense(self, values: Array, limit: int) -> None:
        self._write(np.arange(self._candidates.n_variables), 0, values, limit)

    def cuts(self) -> Cuts:
        if not self._rows:
            return NO_CUTS
        starts = np.cumsum([0, *(row.shape[1] for row in self._rows)])
        columns, values = np.concatenate(self._rows, axis=1)
        return Cuts(starts, columns, values, np.array(self._limits, np.int64))
