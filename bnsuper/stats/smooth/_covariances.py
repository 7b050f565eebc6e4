"""The covariances of two sources' broken lines, computed when first needed and remembered until the memory fills.

One pass over the rows gives the weight on each pair of knots, from which all pairs of lines follow.
"""

from typing import NamedTuple

import numpy as np

from ..._runtime._jit import subkernel
from ..._runtime._random import mix
from ..._runtime._records import by_reference
from ..._runtime._vector import add_cross_products, add_inners, inner
from ..._utils._typing import Array
from ._bases import MOST_LABELS
from ._targets import Lines

_MOST_CELLS = 2**23


@by_reference
class Covariances(NamedTuple):
    lines: Lines
    slots: Array  # (slot, 2): a key, or 0, and where its block is
    blocks: Array
    usage: Array  # of the slots and the blocks
    table: Array  # (knot, knot)
    half: Array  # (line, knot)
    products: Array  # (line, line)
    ones: Array


def make_covariances(lines: Lines, most_in_use: int) -> Covariances:
    """``most_in_use`` is the number of blocks that a caller needs at one time."""
    n_knots, n_regimes = lines.heights.shape[1], len(lines.weights)
    wanted = min(n_regimes * len(lines.heights) ** 2, _MOST_CELLS) + 2 * most_in_use * MOST_LABELS**2
    n_slots = 2 ** min(4 * n_regimes * len(lines.n_knots) ** 2 + 8 * most_in_use, 2**18 - 1).bit_length()
    half, products = np.empty((MOST_LABELS + 1, n_knots)), np.empty((MOST_LABELS + 1, MOST_LABELS))
    scratch = np.empty((n_knots, n_knots)), half, products, np.ones(n_knots)
    return Covariances(lines, np.zeros((n_slots, 2), np.int64), np.empty(wanted), np.zeros(2, np.int64), *scratch)


@subkernel
def reserve(memory: Covariances, n_blocks: int) -> None:
    """Make room for some more blocks. Earlier answers of `find_block` may lapse."""
    usage = memory.usage
    if 2 * (usage[0] + n_blocks) > len(memory.slots) or usage[1] + n_blocks * MOST_LABELS**2 > len(memory.blocks):
        usage[0] = usage[1] = 0
        for slot in range(len(memory.slots)):
            memory.slots[slot, 0] = 0


@subkernel
def _tabulate(lines: Lines, weights: Array, a: int, b: int, table: Array) -> None:
    for j in range(lines.n_knots[a] + 1):
        for k in range(lines.n_knots[b] + 1):
            table[j, k] = 0.0
    cells_a, fractions_a = lines.cells[lines.row_of[a]], lines.fractions[lines.row_of[a]]
    cells_b, fractions_b = lines.cells[lines.row_of[b]], lines.fractions[lines.row_of[b]]
    drawn_a, drawn_b = lines.is_drawn[lines.owner_of[a]], lines.is_drawn[lines.owner_of[b]]
    n_copies = len(weights) // len(drawn_a)
    for first in range(len(drawn_a)):
        is_drawn = drawn_a[first] | drawn_b[first]  # or else one copy stands for all
        for copy in range(n_copies if is_drawn else 1):
            i = np.uint32(first + copy * len(drawn_a))
            weight = weights[i] * (1 if is_drawn else n_copies)
            j, k, upper = np.uint32(cells_a[i]), np.uint32(cells_b[i]), weight * fractions_a[i]
            lower, across, above, beside = weight - upper, fractions_b[i], np.uint32(j + 1), np.uint32(k + 1)
            table[j, k] += lower - lower * across
            table[j, beside] += lower * across
            table[above, k] += upper - upper * across
            table[above, beside] += upper * across


@subkernel
def _fill_block(memory: Covariances, a: int, b: int, block: Array) -> int:
    """Turn the table into covariances, and return their number. A further line of 1s gives the means."""
    lines, half, products, n_a, n_b = (
        memory.lines,
        memory.half,
        memory.products,
        memory.lines.n_knots[a],
        memory.lines.n_knots[b],
    )
    left, right = (
        lines.heights[lines.starts[a] : lines.starts[a + 1]],
        lines.heights[lines.starts[b] : lines.starts[b + 1]],
    )
    for line in range(len(right) + 1):
        for j in range(n_a):
            half[line, j] = 0.0
        for j in range(len(left)):
            products[line, j] = 0.0
    add_cross_products(right, len(right), memory.table, n_a, np.int64(0), n_b, half)
    add_inners(memory.ones[:n_b], memory.table, np.int64(0), n_a, half[len(right)])
    add_cross_products(half, len(right) + 1, left, len(left), np.int64(0), n_a, products)
    share = 1 / (inner(memory.ones[:n_a], half[len(right)]) + 1e-300)
    for line in range(len(right)):
        mean = inner(memory.ones[:n_a], half[line]) * share
        for j in range(len(left)):
            block[j * len(right) + line] = (products[line, j] - products[len(right), j] * mean) * share
    return len(left) * len(right)


@subkernel
def find_block(memory: Covariances, regime: int, a: int, b: int) -> int:
    """Return where the covariances start, with a row for each line of source ``a``, which is not the higher."""
    lines, slots, usage = memory.lines, memory.slots, memory.usage
    key = 1 + (regime << 32 | a << 16 | b)
    slot = mix(key) & (len(slots) - 1)
    while slots[slot, 0] and slots[slot, 0] != key:
        slot = (slot + 1) & (len(slots) - 1)
    if slots[slot, 0]:
        return slots[slot, 1]
    _tabulate(lines, lines.weights[regime], a, b, memory.table)
    slots[slot, 0], slots[slot, 1], usage[0] = key, usage[1], usage[0] + 1
    usage[1] += _fill_block(memory, a, b, memory.blocks[usage[1] :])
    return slots[slot, 1]
