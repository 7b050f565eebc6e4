"""Counting many extra variables at once, at a cost that does not grow with the cells of the prefix.

A *lane* is four bits of each row, which hold 1 where a variable has one state. A *panel* is 64 lanes, so adding up a
cell's rows as vectors counts 64 states together. Variables get their lanes when a batch first wants them.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..._runtime._jit import expanded, inlined, subkernel
from ..._runtime._records import by_reference
from ..._utils._typing import Array
from ._counting import estimate_cells, list_rows
from ._index import ROW_COST, Indexed, Workspace, aligned_words

N_LANES = 64  # of a panel
_MAX_PANEL_BYTES, _MAX_TOTALS = 2**24, 2**13
_FEWEST_EXTRAS = 4
_N_USED, _CHILD, _WASTE = range(3)  # entries of Lanes.status
_BYTES, _MOST_IN_A_LANE = N_LANES // 2, 15
# Measured, in nanoseconds: listing a row under its cell, adding a row of a panel, ending a cell, and filling a row.
_LISTING_COST, _ADDING_COST, _CELL_COST, _FILLING_COST = 1.8, 0.45, 20.0, 1.0


@by_reference
class Lanes(NamedTuple):
    """One thread's copy of some columns, laid out by row."""

    width: Array  # per variable, the states to count; 0 if it can have no lanes
    first: Array  # per variable, its first lane, or -1
    panels: Array  # (panel, 32 bytes for each row)
    totals: Array  # uint16 (a cell of a panel, lane)
    first_total: Array  # per panel; -1 if it was not counted for this batch
    status: Array


def make_lanes(data: Indexed) -> Lanes:
    n_variables, n_rows = data.codes.shape
    width = data.n_states - 1 + data.has_missing
    width[(width > N_LANES) | (n_rows >= 2**16 or len(data.weights) > 0)] = 0
    n_panels = min(-(-2 * int(width.sum()) // N_LANES), _MAX_PANEL_BYTES // max(n_rows * _BYTES, 1))
    return Lanes(
        width=width,
        first=np.full(n_variables, -1),
        panels=aligned_words(n_panels, n_rows * _BYTES // 8).view(np.uint8),
        totals=np.empty((min(n_panels * n_rows, _MAX_TOTALS), N_LANES), np.uint16),
        first_total=np.empty(n_panels, np.int64),
        status=np.zeros(3, np.int64),
    )


@intrinsic
def _add_up(typing_context: Any, panel: Any, rows: Any, totals: Any) -> Any:
    """Sum each lane over some rows. Byte j holds lane j in its low half, and lane 32 + j in its high half."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        panel, rows, totals = (
            context.make_array(kind)(context, builder, array) for kind, array in zip(signature.args, arguments)
        )
        narrow, wide = (ir.VectorType(ir.IntType(bits), _BYTES) for bits in (8, 16))
        word, source = rows.nitems.type, builder.bitcast(panel.data, narrow.as_pointer())
        halves = [cgutils.alloca_once_value(builder, wide(None)) for _ in range(2)]
        with cgutils.for_range_slice(builder, word(0), rows.nitems, word(_MOST_IN_A_LANE)) as (first, _):
            end, packed = builder.add(first, word(_MOST_IN_A_LANE)), cgutils.alloca_once_value(builder, narrow(None))
            end = builder.select(builder.icmp_signed("<", end, rows.nitems), end, rows.nitems)
            with cgutils.for_range_slice(builder, first, end, word(1)) as (i, _):
                row = builder.zext(builder.load(builder.gep(rows.data, [i])), word)
                builder.store(
                    builder.add(builder.load(packed), builder.load(builder.gep(source, [row]), align=1)), packed
                )
            both = builder.load(packed)
            parts = builder.and_(both, narrow([15] * _BYTES)), builder.lshr(both, narrow([4] * _BYTES))
            for half, part in zip(halves, parts):
                builder.store(builder.add(builder.load(half), builder.zext(part, wide)), half)
        target = builder.bitcast(totals.data, wide.as_pointer())
        for i, half in enumerate(halves):
            builder.store(builder.load(half), builder.gep(target, [word(i)]), align=2)

    return types.void(panel, rows, totals), emit


@subkernel
def do_lanes_pay(data: Indexed, work: Workspace, lanes: Lanes, child: int, extras: Array) -> bool:
    """Compare with counting the extras one by one. Lanes that are too scattered for this child are given out anew."""
    if len(extras) < _FEWEST_EXTRAS or not data.max_popcounts:
        return False
    n_rows, n_cells, status = data.codes.shape[1], estimate_cells(data, work), lanes.status
    one_by_one = n_wanted = n_new = n_panels = 0
    for panel in range(len(lanes.first_total)):
        lanes.first_total[panel] = -1
    for extra in extras:
        width, first = lanes.width[extra], lanes.first[extra]
        n_popcounts = n_cells * width
        one_by_one += n_popcounts if n_popcounts < data.max_popcounts else data.max_popcounts
        n_wanted += width
        if first < 0:
            n_new += width
        elif lanes.first_total[first // N_LANES] < 0:
            lanes.first_total[first // N_LANES] = 0
            n_panels += 1
    saving = ROW_COST * n_rows * one_by_one / data.max_popcounts - _LISTING_COST * n_rows
    panel_cost = _ADDING_COST * n_rows + _CELL_COST * n_cells
    cost, least = panel_cost * (n_panels + n_new / N_LANES), panel_cost * (1 + n_wanted // N_LANES)
    if status[_CHILD] != child:
        status[_CHILD], status[_WASTE] = child, 0
    if least < saving and least < cost:
        status[_WASTE] += (cost if cost < saving else saving) - least
    if status[_WASTE] > _FILLING_COST * n_rows * (len(extras) + status[_N_USED] / 8):
        status[_N_USED] = status[_WASTE] = 0
        for variable in range(len(lanes.first)):
            lanes.first[variable] = -1
        cost = least
    return cost < saving


@expanded
def _give_lanes(data: Indexed, lanes: Lanes, variable: int) -> None:
    first, width = lanes.status[_N_USED], lanes.width[variable]
    if first % N_LANES + width > N_LANES:
        first += N_LANES - first % N_LANES
    if width and first < N_LANES * len(lanes.panels):
        lanes.first[variable], lanes.status[_N_USED] = first, first + width
        panel, column, first = lanes.panels[first // N_LANES], data.codes[variable], first % N_LANES
        for i in range(0 if first else len(panel)):
            panel[i] = 0
        for i in range(len(column)):
            lane = (first + column[i]) & (N_LANES - 1)
            panel[np.uint64(_BYTES * i + lane % _BYTES)] |= (np.uint16(column[i]) < width) << (lane // _BYTES * 4)


@subkernel
def count_lanes(data: Indexed, work: Workspace, lanes: Lanes, extras: Array) -> int:
    """Total the extras' panels, as far as there is room, in each cell of the prefix. Return the number of cells."""
    n_cells, n_totals, rows, ends = list_rows(data, work), 0, work.sorted_rows[1], work.counts
    for panel in range(len(lanes.first_total)):
        lanes.first_total[panel] = -1
    for extra in extras:
        if lanes.first[extra] < 0:
            _give_lanes(data, lanes, extra)
    for extra in extras:
        panel = lanes.first[extra] // N_LANES
        if panel >= 0 and lanes.first_total[panel] < 0 and n_totals + n_cells <= len(lanes.totals):
            lanes.first_total[panel] = n_totals
            for cell in range(n_cells):
                _add_up(lanes.panels[panel], rows[ends[cell] : ends[cell + 1]], lanes.totals[n_totals])
                n_totals += 1
    return n_cells


@inlined
def read_lanes(data: Indexed, work: Workspace, lanes: Lanes, n_cells: int, extra: int) -> bool:
    """Fill ``counts`` for `tally_counts`, if the batch has counted this variable's panel."""
    lane, width, stride = lanes.first[extra], lanes.width[extra], data.n_states[extra] + 1
    if lane < 0 or lanes.first_total[lane // N_LANES] < 0 or (n_cells + 1) * stride > data.max_dense_cells:
        return False
    first, lane = lanes.first_total[lane // N_LANES], lane % N_LANES
    for cell in range(n_cells):
        slot, rest = (cell + 1) * stride + 1, np.int64(work.cell_size[np.uint64(cell)])
        for state in range(width):
            n = np.int64(lanes.totals[np.uint64(first + cell), np.uint64(lane + state)])
            work.counts[np.uint64(slot + state)], rest = n, rest - n
        work.counts[np.uint64(slot + width)] = rest  # the last state, or else the unknowns, which nobody reads
    return True
