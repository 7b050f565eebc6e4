"""The rows that one family's fit reads. Where all its members are discrete, equal rows are read once."""

from typing import NamedTuple

import numpy as np

from ..._runtime._jit import subkernel
from ..._runtime._random import mix
from ..._runtime._records import by_reference
from ..._utils._typing import Array
from ._bases import Terms


@by_reference
class Patterns(NamedTuple):
    rows: Array  # the first row of each
    states: Array  # of the child
    weights: Array  # of all the rows with that pattern
    slots: Array  # (slot, 2): a hash of a pattern, or 0, and its number


def make_patterns(n_rows: int) -> Patterns:
    slots = np.empty((2 ** (3 * n_rows // 2).bit_length(), 2), np.int64)
    return Patterns(np.empty(n_rows, np.uint32), np.empty(n_rows, np.int16), np.empty(n_rows), slots)


@subkernel
def find_patterns(patterns: Patterns, terms: Terms, child: int, parents: Array) -> int:
    """Return the number of patterns. With no parents, each row is one."""
    states, weights, slots, n = terms.cells[child], terms.weights[terms.regime_of[child]], patterns.slots, 0
    for i in range(len(slots) if len(parents) else 0):
        slots[i, 0] = 0
    for i in range(len(states)):
        key, pattern = np.int64(states[i]) << 56, n
        for parent in parents:
            key = mix(key + terms.cells[parent, i] + (np.int64(terms.fractions[parent, i] * 2.0**38) << 16))
        if len(parents):
            slot = key & (len(slots) - 1)
            while slots[slot, 0] != key and slots[slot, 0] != 0:
                slot = (slot + 1) & (len(slots) - 1)
            if not slots[slot, 0]:
                slots[slot, 0], slots[slot, 1] = key, n
            pattern = slots[slot, 1]
        if pattern == n:
            patterns.rows[n], patterns.states[n], patterns.weights[n], n = i, states[i], 0.0, n + 1
        patterns.weights[pattern] += weights[i]
    return n


@subkernel
def expand(terms: Terms, variable: int, term: int, rows: Array, out: Array) -> None:
    """Evaluate a term of a variable in some rows."""
    cells, fractions, heights = terms.cells[variable], terms.fractions[variable], terms.heights[term]
    for i in range(len(rows)):
        low, high = heights[np.uint32(cells[rows[i]])], heights[np.uint32(cells[rows[i]] + 1)]
        out[i] = low + fractions[rows[i]] * (high - low)
