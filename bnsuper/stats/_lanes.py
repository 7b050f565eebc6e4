"""Counting many extra variables at once, at a cost that does not grow with the cells of the prefix.

A *lane* is four bits of each row, which hold 1 where a variable has one state. A *panel* is 64 lanes, so adding up a
cell's rows as vectors counts 64 states together. Variables get their lanes when a batch first wants them.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .._runtime._jit import expanded
from .._utils._typing import Array
from ._index import N_LANES, ROW_COST, Indexed, Lanes

_N_USED, _CHILD, _WASTE = range(3)  # entries of Lanes.status
_BYTES, _MOST_IN_A_LANE = N_LANES // 2, 15
# Measured, in nanoseconds: listing a row under its cell, adding a row of a panel, ending a cell, and filling a row.
_LISTING_COST, _ADDING_COST, _CELL_COST, _FILLING_COST = 1.8, 0.45, 20.0, 1.0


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


@expanded
def do_lanes_pay(data: Indexed, lanes: Lanes, child: int, n_cells: int, extras: Array) -> bool:
    """Compare with counting the extras one by one. Lanes that are too scattered for this child are given out anew."""
    n_rows, status = data.codes.shape[1], lanes.status
    if not data.max_popcounts:
        return False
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


@expanded
def count_lanes(data: Indexed, lanes: Lanes, extras: Array, rows: Array, ends: Array) -> None:
    """Total the extras' panels, as far as there is room, in each cell: ``rows[ends[cell] : ends[cell + 1]]``."""
    n_cells, n_totals = len(ends) - 1, 0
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
