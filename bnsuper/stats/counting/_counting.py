"""Counting a child against its parents and one extra variable.

A batch shares a *prefix*: some parents, then the child. The rows are split by it once.
`tally` then counts each extra variable against it on the cheapest of three paths (bit rows, a row
pass, sparse counting) and reduces the counts to the few sums that scores and tests need. Rows in
which a variable concerned is unknown are left out.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._runtime._intrinsics import count_shared_twice, intersect
from ..._runtime._jit import dispatched, expanded, inlined, subkernel
from ..._runtime._records import by_reference
from ..._utils._typing import Array
from ._index import Indexed, Workspace

NO_EXTRA = -1
_STRETCH = 256

# Entries of Workspace.status. The last three say which forms of the prefix have been built.
_LENGTH, _N_CELLS, _MASKED, _INDEXED, _SORTED = range(5)
_NOT_YET, _DONE, _TOO_LARGE = range(3)


@dispatched
def cell_term(terms: Any, n: int, place: int) -> Any:
    """Return what a cell of n rows adds to `Tally.xyz`. An empty one adds nothing.

    ``place`` is the number of filled cells before it.
    """


@dispatched
def margin_term(terms: Any, n: int, place: int) -> Any:
    """Return what n rows with one configuration of the parents and the extra variable add to `Tally.yz`."""


@by_reference
class NLogN(NamedTuple):
    """The terms of a log-likelihood."""

    by_count: Array
    unit: float
    rounder: float


@subkernel
def _computed_n_log_n(weight: float, rounder: float) -> float:
    return weight * math.log(weight) + rounder - rounder


@inlined
def _n_log_n(terms: NLogN, n: int) -> float:
    return terms.by_count[np.uint32(n)] if n < len(terms.by_count) else _computed_n_log_n(n * terms.unit, terms.rounder)


cell_term.register(NLogN)(lambda terms, n, place: _n_log_n(terms, n))
margin_term.register(NLogN)(lambda terms, n, place: _n_log_n(terms, n))


@expanded
def likelihood_terms(data: Indexed) -> NLogN:
    return NLogN(data.n_log_n, data.unit, data.rounder)


class Tally(NamedTuple):
    """Sums of terms, with x the child, y the extra variable and z the parents."""

    xyz: float
    yz: float
    xz: float  # this and the next always sum n ln n
    z: float
    n_rows: int  # in units of weight
    n_filled: int  # cells of xyz that are not empty
    n_margins: int  # filled cells of xz and of yz, less those of z
    degrees_of_freedom: int


@expanded
def _split_masks(data: Indexed, work: Workspace) -> bool:
    """Give each cell of the prefix a bit row, unless the cells are too many for that to pay."""
    length = work.status[_LENGTH]
    n_cells = 1
    for level in range(length):
        variable = work.prefix[level]
        first, n_states = data.first_bit_row[variable], data.n_states[variable]
        if first < 0 or n_cells * n_states > 3 * data.max_popcounts:
            return False
        side = (length - 1 - level) % 2  # so that the last level lands on side 0
        n_new = 0
        for cell in range(n_cells):
            rows = work.masks[1 - side, cell] if level else data.bits[len(data.bits) - 1]
            for state in range(n_states):
                size = intersect(rows, data.bits[first + state], work.masks[side, n_new])
                work.cell_size[n_new] = size
                work.cell_stratum[n_new] = cell
                n_new += size > 0
                if n_new > data.max_popcounts:
                    return False
        n_cells = n_new
    work.status[_N_CELLS] = n_cells
    return True


@subkernel
def _number_cells(work: Workspace, size: int, n_states: int) -> int:
    """Give the filled ones among ``size`` slots the numbers from 0, and return how many they are.

    The slots of one stratum are ``n_states`` in a row.
    """
    index, counts, n_cells = work.cell_of_row, work.counts, 0
    for slot in range(size + 1):
        counts[slot] = 0
    for i in range(len(index)):
        counts[np.uint32(index[i] + 1)] += 1
    counts[0] = -1
    for stratum in range(size // n_states):
        for slot in range(1 + stratum * n_states, 1 + (stratum + 1) * n_states):
            n_rows, counts[slot] = counts[slot], n_cells
            work.cell_size[n_cells], work.cell_stratum[n_cells] = n_rows, stratum
            n_cells += n_rows > 0
    for i in range(len(index)):
        index[i] = counts[np.uint32(index[i] + 1)]
    return n_cells


@expanded
def _index_rows(data: Indexed, work: Workspace) -> bool:
    """Number each row's cell from 1 (0 if unknown), by way of a mixed-radix index, if that can be kept small."""
    index, size, n_states = work.cell_of_row, np.int64(1), np.int64(1)
    for i in range(len(index)):
        index[i] = 0
    for level in range(work.status[_LENGTH]):
        column, n_states = data.codes[work.prefix[level]], data.n_states[work.prefix[level]]
        if level and size * n_states > data.max_dense_cells:
            size = _number_cells(work, size, size)
        size = max(size, 1) * n_states
        if size > data.max_dense_cells:
            return False
        for i in range(len(index)):
            index[i] = (
                np.int32(index[i] * np.int32(n_states) + column[i]) if (index[i] | column[i]) >= 0 else np.int32(-1)
            )
    work.status[_N_CELLS] = _number_cells(work, size, n_states)
    for i in range(len(index)):
        index[i] += 1
    return True


@expanded
def _sort_rows(data: Indexed, work: Workspace) -> None:
    """Group the rows by cell with a radix sort, which needs no table of all joint states."""
    length, offsets = work.status[_LENGTH], work.by_state[0]
    n_rows = data.codes.shape[1]
    for i in range(n_rows):
        work.sorted_rows[length % 2, i] = i
    for level in range(length - 1, -1, -1):
        column, n_states = data.codes[work.prefix[level]], data.n_states[work.prefix[level]]
        source, target = work.sorted_rows[1 - level % 2], work.sorted_rows[level % 2]
        for i in range(n_rows):
            offsets[column[source[i]] + 1] += 1
        offsets[0] = 0
        for state in range(n_states):
            offsets[state + 1] += offsets[state]
        for i in range(n_rows):
            state = column[source[i]]
            if state >= 0:
                target[offsets[state]] = source[i]
                offsets[state] += 1
        n_rows = offsets[n_states]
        for state in range(n_states + 1):
            offsets[state] = 0
    rows, n_cells, stratum = work.sorted_rows[0], 0, 0
    for i in range(n_rows):
        n_equal = 0
        while i and n_equal < length:
            column = data.codes[work.prefix[n_equal]]
            if column[rows[i]] != column[rows[i - 1]]:
                break
            n_equal += 1
        if n_equal < length:
            stratum += n_equal < length - 1
            work.cell_size[n_cells], work.cell_stratum[n_cells] = 0, stratum
            n_cells += 1
        work.cell_size[n_cells - 1] += 1
    work.status[_N_CELLS] = n_cells


@expanded
def group_rows(data: Indexed, work: Workspace, length: int) -> int:
    """Sort the rows by ``work.prefix[:length]`` into ``sorted_rows[0]``, and return the number of cells."""
    work.status[_LENGTH] = length
    if length:
        _sort_rows(data, work)
        return work.status[_N_CELLS]
    for i in range(data.codes.shape[1]):
        work.sorted_rows[0, i] = i
    work.cell_size[0] = data.codes.shape[1]
    return 1


@inlined
def set_prefix(work: Workspace, length: int) -> None:
    """Start a batch on ``work.prefix[:length]``. The rows are split when they are first counted."""
    work.status[_LENGTH] = length
    work.status[_MASKED] = work.status[_INDEXED] = work.status[_SORTED] = _NOT_YET


@inlined
def prefix_length(work: Workspace) -> int:
    return work.status[_LENGTH]


@subkernel
def _try_masks(data: Indexed, work: Workspace) -> None:
    work.status[_MASKED] = _DONE if _split_masks(data, work) else _TOO_LARGE


@inlined
def _has_masks(data: Indexed, work: Workspace) -> bool:
    if work.status[_MASKED] == _NOT_YET:
        _try_masks(data, work)
    return work.status[_MASKED] == _DONE


@expanded
def estimate_cells(data: Indexed, work: Workspace) -> int:
    """Return the number of cells of the prefix, or the least at which bit rows no longer pay."""
    return work.status[_N_CELLS] if _has_masks(data, work) else data.max_popcounts


@expanded
def list_rows(data: Indexed, work: Workspace) -> int:
    """List the rows by cell in ``sorted_rows[1]``, between the bounds in ``counts``. Return the number of cells.

    That is 0 if they are too many to index. It must come before the first `tally` of a batch.
    """
    work.status[_INDEXED] = _DONE if _index_rows(data, work) else _TOO_LARGE
    if work.status[_INDEXED] == _TOO_LARGE:
        return 0
    ends, places, rows = work.counts, work.sorted_rows[0], work.sorted_rows[1]
    start = len(rows)
    for cell in range(work.status[_N_CELLS], 0, -1):
        start -= work.cell_size[cell - 1]
        ends[cell] = start
    ends[0] = 0
    # In one loop, each row's address would wait for the row before, which takes twice as long.
    for i in range(len(rows)):
        slot = np.uint32(work.cell_of_row[i])
        places[i] = place = ends[slot]
        ends[slot] = place + 1
    for i in range(len(rows)):
        rows[np.uint32(places[i])] = i
    return work.status[_N_CELLS]


@subkernel
def _tally_sparsely(data: Indexed, work: Workspace, extra: int, terms: Any) -> Tally:
    """Walk the sorted rows, counting one cell and one stratum at a time."""
    if work.status[_SORTED] == _NOT_YET:
        _sort_rows(data, work)
        work.status[_SORTED] = _DONE
    rows, states, in_cell, in_stratum = work.sorted_rows[0], work.sorted_rows[1], work.by_state[0], work.by_state[1]
    n_cells = work.status[_N_CELLS]
    xyz = yz = xz = z = 0.0
    n_rows = n_filled = n_yz = n_margins = freedom = n_xs = position = end = stratum_start = stratum_size = 0
    for cell in range(n_cells):
        cell_start, size = end, 0
        for i in range(position, position + work.cell_size[cell]):
            state = data.codes[extra, rows[i]] if extra != NO_EXTRA else 0
            if state >= 0:
                weight = data.weights[rows[i]] if len(data.weights) else 1
                in_cell[state] += weight
                in_stratum[state] += weight
                states[end], end, size = state, end + 1, size + weight
        position += work.cell_size[cell]
        for i in range(cell_start, end):
            n, in_cell[states[i]] = np.int64(in_cell[states[i]]), 0
            xyz += cell_term(terms, n, n_filled)
            n_filled += n > 0
        xz += _n_log_n(likelihood_terms(data), size)
        n_xs, stratum_size = n_xs + (size > 0), stratum_size + size
        if cell + 1 == n_cells or work.cell_stratum[cell + 1] != work.cell_stratum[cell]:
            n_ys = 0
            for i in range(stratum_start, end):
                n, in_stratum[states[i]] = np.int64(in_stratum[states[i]]), 0
                yz += margin_term(terms, n, n_yz + n_ys)
                n_ys += n > 0
            z, n_yz = z + _n_log_n(likelihood_terms(data), stratum_size), n_yz + n_ys
            if n_xs:
                n_margins, freedom = n_margins + n_xs + n_ys - 1, freedom + (n_xs - 1) * (n_ys - 1)
            n_rows, n_xs, stratum_start, stratum_size = n_rows + stratum_size, 0, end, 0
    return Tally(xyz, yz, xz, z, n_rows, n_filled, n_margins, freedom)


@inlined
def _count_by_bits(data: Indexed, work: Workspace, extra: int, n_states: int, n_counted: int) -> None:
    """Fill ``counts`` as `_count_by_rows` does. The last state follows by subtraction, unless counted."""
    first = data.first_bit_row[extra] if n_counted else 0
    width = n_states + 1
    # With an odd number of cells, the last pair counts a spare mask into a row that nobody reads.
    for cell in range(0, work.status[_N_CELLS], 2):
        a, b = work.masks[0, np.uint64(cell)], work.masks[0, np.uint64(cell + 1)]
        slot, counted = (cell + 1) * width + 1, 0
        for state in range(n_counted):
            pair = count_shared_twice(data.bits[np.uint64(first + state)], a, b)
            work.counts[np.uint64(slot + state)] = pair & 0xFFFFFFFF
            work.counts[np.uint64(slot + width + state)] = pair >> 32
            counted += pair
        if n_counted < n_states:
            work.counts[np.uint64(slot + n_counted)] = work.cell_size[np.uint64(cell)] - (counted & 0xFFFFFFFF)
            work.counts[np.uint64(slot + width + n_counted)] = work.cell_size[np.uint64(cell + 1)] - (counted >> 32)


@subkernel
def _count_by_rows(data: Indexed, work: Workspace, extra: int, n_states: int) -> bool:
    """Fill ``counts`` as a (cell, state) table, whose first row and column take the unknowns."""
    status, counts, cell_of_row = work.status, work.counts, work.cell_of_row
    if status[_INDEXED] == _NOT_YET:
        status[_INDEXED] = _DONE if _index_rows(data, work) else _TOO_LARGE
    width = n_states + 1
    size = (status[_N_CELLS] + 1) * width
    if status[_INDEXED] == _TOO_LARGE or size > data.max_dense_cells:
        return False
    if extra == NO_EXTRA and not len(data.weights):
        for cell in range(status[_N_CELLS]):
            counts[(cell + 1) * width + 1] = work.cell_size[cell]
        return True
    for slot in range(size):
        counts[slot] = 0
    if len(data.weights):
        for i in range(len(cell_of_row)):
            state = data.codes[extra, i] if extra != NO_EXTRA else 0
            counts[np.uint32(cell_of_row[i] * width + state + 1)] += data.weights[i]
        return True
    # Finding the slots vectorises and counting does not, so the two take turns on a stretch that fits the cache.
    slots = work.sorted_rows[1]
    for start in range(0, len(slots), _STRETCH):
        cells, column = cell_of_row[start : start + _STRETCH], data.codes[extra, start : start + _STRETCH]
        for i in range(len(column)):
            slots[i] = cells[i] * np.int32(width) + column[i] + 1
        for i in range(len(column)):
            counts[np.uint32(slots[i])] += 1
    return True


@inlined
def tally_counts(data: Indexed, work: Workspace, n_states: int, terms: Any) -> Tally:
    n_cells, in_stratum = work.status[_N_CELLS], work.by_state[1]
    xyz = yz = xz = z = 0.0
    n_rows = n_filled = n_yz = n_margins = freedom = n_xs = stratum_size = 0
    for cell in range(n_cells):
        slot = (cell + 1) * (n_states + 1) + 1
        size = 0
        for state in range(n_states):
            n = np.int64(work.counts[np.uint64(slot + state)])
            xyz += cell_term(terms, n, n_filled)
            n_filled += n > 0
            in_stratum[np.uint64(state)] += n
            size += n
        xz += _n_log_n(likelihood_terms(data), size)
        n_xs += size > 0
        stratum_size += size
        if cell + 1 == n_cells or work.cell_stratum[np.uint64(cell + 1)] != work.cell_stratum[np.uint64(cell)]:
            n_ys = 0
            for state in range(n_states):
                n, in_stratum[np.uint64(state)] = np.int64(in_stratum[np.uint64(state)]), 0
                yz += margin_term(terms, n, n_yz + n_ys)
                n_ys += n > 0
            z, n_yz = z + _n_log_n(likelihood_terms(data), stratum_size), n_yz + n_ys
            if n_xs:
                n_margins, freedom = n_margins + n_xs + n_ys - 1, freedom + (n_xs - 1) * (n_ys - 1)
            n_rows += stratum_size
            n_xs = stratum_size = 0
    return Tally(xyz, yz, xz, z, n_rows, n_filled, n_margins, freedom)


@expanded
def tally(data: Indexed, work: Workspace, extra: int, terms: Any) -> Tally:
    """Count ``extra``, a variable or NO_EXTRA, against the prefix."""
    n_states, n_counted, has_bits = 1, 0, True
    if extra != NO_EXTRA:
        n_states = data.n_states[extra]
        n_counted = n_states - 1 + data.has_missing[extra]
        has_bits = data.first_bit_row[extra] >= 0
    if _has_masks(data, work) and has_bits and max(work.status[_N_CELLS], 1) * n_counted <= data.max_popcounts:
        _count_by_bits(data, work, extra, n_states, n_counted)
    elif not _count_by_rows(data, work, extra, n_states):
        return _tally_sparsely(data, work, extra, terms)
    return tally_counts(data, work, n_states, terms)
