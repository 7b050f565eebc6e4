"""Sums of products of continuous variables, within each stratum of some discrete ones.

A *grouping* lists the rows stratum by stratum. It and each of its sums are computed when first needed and
remembered, until the memory fills and all is forgotten. Stratum 0 gathers those too small for any regression.
"""

from typing import NamedTuple

import numpy as np

from ..._runtime._jit import expanded, subkernel
from ..._runtime._random import mix
from ..._runtime._records import by_reference
from ..._utils._typing import Array
from ..counting._counting import group_rows
from ..counting._index import Indexed, Workspace

LEAST_ROWS = 6  # of a stratum with a regression of its own; each continuous parent asks for two more
_N_SLOTS, _LEAST_MEMORY = 2**16, 2**21
_N_KEYS, _INTEGERS_END, _SUMS_END = range(3)


@by_reference
class Strata(NamedTuple):
    values: Array  # standardised
    weights: Array  # empty if every row counts 1
    least_rows: int
    slots: Array  # (slot, 2): a hash of what is remembered, or 0, and where it is
    integers: Array  # a grouping is its number of strata, where each starts and the last ends, then the rows
    sums: Array
    usage: Array


def make_strata(values: Array, weights: Array | None, n_copies: int) -> Strata:
    size = max(_LEAST_MEMORY, 8 * values.shape[1])
    memory = np.zeros((_N_SLOTS, 2), np.int64), np.empty(size, np.int32), np.empty(size), np.zeros(3, np.int64)
    return Strata(values, np.empty(0) if weights is None else np.array(weights), LEAST_ROWS * n_copies, *memory)


@expanded
def _slot_of(strata: Strata, key: int) -> Array:
    slot = key & (_N_SLOTS - 1)
    while strata.slots[slot, 0] != key and strata.slots[slot, 0] != 0:
        slot = (slot + 1) & (_N_SLOTS - 1)
    return strata.slots[slot]


@subkernel
def find_grouping(strata: Strata, data: Indexed, work: Workspace, length: int, needed: Array) -> int:
    """Group by ``work.prefix[:length]`` the rows that know it and all of ``needed``. Earlier answers may lapse."""
    usage, integers, n_rows, key = strata.usage, strata.integers, data.codes.shape[1], 1
    for variable in work.prefix[:length]:
        key += mix(2 * variable + 1)
    for variable in needed:
        key += mix(2 * variable + 2)
    is_full = usage[_N_KEYS] > _N_SLOTS // 2 or 4 * usage[_SUMS_END] > 3 * len(strata.sums)
    if is_full or usage[_INTEGERS_END] + 2 * n_rows + 3 > len(integers):
        usage[0] = usage[1] = usage[2] = 0
        for i in range(_N_SLOTS):
            strata.slots[i, 0] = 0
    slot = _slot_of(strata, key)
    if slot[0]:
        return slot[1]
    n_cells, rows, n_strata, n_left_over = group_rows(data, work, length), work.sorted_rows[0], 1, 0
    start = end = 0
    for cell in range(n_cells):
        size, weight = 0, 0.0
        for i in range(start, start + work.cell_size[cell]):
            is_known = True
            for variable in needed:
                is_known &= data.codes[variable, rows[i]] >= 0
            rows[end + size] = rows[i]
            weight += is_known * (strata.weights[rows[i]] if len(strata.weights) else 1.0)
            size += is_known
        start, end, work.cell_size[cell] = start + work.cell_size[cell], end + size, size
        is_own = work.cell_stratum[cell] = weight >= strata.least_rows
        n_strata, n_left_over = n_strata + is_own, n_left_over + size * (not is_own)
    grouping = slot[1] = usage[_INTEGERS_END]
    slot[0], integers[grouping], start, stratum = key, n_strata, 0, 1
    left_over = integers[grouping + 1] = grouping + n_strata + 2
    filled = integers[grouping + 2] = left_over + n_left_over
    for cell in range(n_cells):
        size = work.cell_size[cell]
        target = filled if work.cell_stratum[cell] else left_over
        for i in range(size):
            integers[target + i] = rows[start + i]
        start += size
        if work.cell_stratum[cell]:
            filled, stratum = filled + size, stratum + 1
            integers[grouping + 1 + stratum] = filled
        else:
            left_over += size
    usage[_N_KEYS], usage[_INTEGERS_END] = usage[_N_KEYS] + 1, filled
    return grouping


@expanded
def rows_of(strata: Strata, grouping: int, stratum: int) -> Array:
    return strata.integers[strata.integers[grouping + 1 + stratum] : strata.integers[grouping + 2 + stratum]]


@subkernel
def sum_products(values: Array, weights: Array, rows: Array, a: int, b: int) -> float:
    """Sum column a times column b, where -1 is a column of ones."""
    x, y, even, odd, last = values[a], values[b], 0.0, 0.0, len(rows) - 1
    if len(weights):
        for row in rows:
            even += weights[row] * (x[row] if a >= 0 else 1.0) * (y[row] if b >= 0 else 1.0)
        return even
    if a < 0:
        return float(len(rows))
    if b < 0:
        for row in rows:
            even += x[np.uint32(row)]
        return even
    for i in range(last // 2 + last % 2):
        first, second = np.uint32(rows[2 * i]), np.uint32(rows[2 * i + 1])
        even, odd = even + x[first] * y[first], odd + x[second] * y[second]
    return even + odd + (x[rows[last]] * y[rows[last]] if len(rows) % 2 else 0.0)


@subkernel
def find_sums(strata: Strata, grouping: int, a: int, b: int) -> int:
    """Return where in ``sums`` each stratum's `sum_products` are, or -1 if there is no room for them."""
    usage, n_strata = strata.usage, strata.integers[grouping]
    key = mix(-1 - (grouping << 28 | max(a, b) + 1 << 14 | min(a, b) + 1))
    slot = _slot_of(strata, key)
    if not slot[0]:
        if usage[_SUMS_END] + n_strata > len(strata.sums) or 4 * usage[_N_KEYS] > 3 * _N_SLOTS:
            return -1
        slot[0], slot[1] = key, usage[_SUMS_END]
        for stratum in range(n_strata):
            strata.sums[slot[1] + stratum] = sum_products(
                strata.values, strata.weights, rows_of(strata, grouping, stratum), a, b
            )
        usage[_N_KEYS], usage[_SUMS_END] = usage[_N_KEYS] + 1, usage[_SUMS_END] + n_strata
    return slot[1]
