"""The rows that one family's fit reads.

EM's copies of a row are read once if they agree on the family. For a discrete child, so are any equal rows.
"""

import math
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
    is_drawn: Array  # scratch


def make_patterns(n_rows: int) -> Patterns:
    slots = np.empty((2 ** (3 * n_rows + 2).bit_length(), 2), np.int64)
    return Patterns(
        np.empty(n_rows, np.uint32), np.empty(n_rows, np.int16), np.empty(n_rows), slots, np.empty(n_rows, np.bool_)
    )


@subkernel
def list_distinct(patterns: Patterns, terms: Terms, weights: Array, child: int, parents: Array) -> int:
    """List the rows that have any weight, and return their number."""
    n_rows, n, is_drawn = terms.is_drawn.shape[1], 0, patterns.is_drawn
    n_copies = len(weights) // n_rows
    for i in range(n_rows):
        is_drawn[i] = terms.is_drawn[child, i]
    for parent in parents:
        for i in range(n_rows):
            is_drawn[i] |= terms.is_drawn[parent, i]
    for i in range(n_rows):
        for copy in range(n_copies if is_drawn[i] else 1):
            row = np.uint32(i + copy * n_rows)
            patterns.rows[n], patterns.weights[n] = row, weights[row] * (1 if is_drawn[i] else n_copies)
            n += weights[row] > 0
    return n


@subkernel
def merge_patterns(patterns: Patterns, terms: Terms, parents: Array, n_listed: int) -> int:
    """Merge the listed rows that agree on the child's state and on these parents. Return how many are left."""
    slots, n = patterns.slots[: 2 ** int(math.log2(3 * n_listed + 2))], 0
    for i in range(len(slots)):
        slots[i, 0] = 0
    for i in range(n_listed):
        row, state, weight = patterns.rows[i], patterns.states[i], patterns.weights[i]
        key = np.int64(state) << 56
        for parent in parents:
            key = mix(key + terms.cells[parent, row] + (np.int64(terms.fractions[parent, row] * 2.0**38) << 16))
        key |= 1 << 62  # since 0 marks an empty slot
        slot = key & (len(slots) - 1)
        while slots[slot, 0] != key and slots[slot, 0] != 0:
            slot = (slot + 1) & (len(slots) - 1)
        if not slots[slot, 0]:
            slots[slot, 0], slots[slot, 1] = key, n
            patterns.rows[n], patterns.states[n], patterns.weights[n], n = row, state, 0.0, n + 1
        patterns.weights[slots[slot, 1]] += weight
    return n


@subkernel
def expand(terms: Terms, variable: int, term: int, rows: Array, out: Array) -> None:
    """Evaluate a term of a variable in some rows."""
    cells, fractions, heights = terms.cells[variable], terms.fractions[variable], terms.heights[term]
    for i in range(len(rows)):
        low, high = heights[np.uint32(cells[rows[i]])], heights[np.uint32(cells[rows[i]] + 1)]
        out[i] = low + fractions[rows[i]] * (high - low)
