"""Counting every variable of a wide table at once.

A *sheet* holds 512 states of each row, a bit for each. Adding a cell's rows with bitwise adders counts them all
together, at a cost that does not grow with the number of cells.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..._runtime._intrinsics import WORDS_PER_BLOCK
from ..._runtime._jit import expanded
from ..._runtime._records import by_reference
from ..._utils._typing import Array
from ._index import Indexed, aligned_words

SHEET_WIDTH = 64 * WORDS_PER_BLOCK
_N_PLANES = 16  # bits of a count
MOST_SHEET_ROWS = 2**_N_PLANES - 1
_GROUP_PLANES = 4  # rows are added 16 at a time


@by_reference
class Sheets(NamedTuple):
    starts: Array  # of each variable's bits: one for each of its states but the last
    bits: Array  # (sheet, row, word); the last row is empty
    totals: Array  # (sheet, bit), over all the rows


def make_sheets(data: Indexed, n_variables: int) -> Sheets:
    widths, n_rows = data.n_states[:n_variables] - 1, data.codes.shape[1]
    starts = np.append(0, np.cumsum(widths))
    n_sheets = int(starts[-1]) // SHEET_WIDTH + 1
    variables, states = np.zeros(n_sheets * SHEET_WIDTH, np.int64), np.full(n_sheets * SHEET_WIDTH, -2, np.int16)
    variables[: starts[-1]] = np.repeat(np.arange(n_variables), widths)
    states[: starts[-1]] = np.arange(starts[-1]) - np.repeat(starts[:-1], widths)
    bits, totals = aligned_words(n_sheets, n_rows + 1, WORDS_PER_BLOCK), np.empty((n_sheets, SHEET_WIDTH), np.uint16)
    for sheet in range(n_sheets):
        packed = np.zeros((SHEET_WIDTH // 8, n_rows + 1), np.uint8)
        for bit in range(8):
            some = slice(sheet * SHEET_WIDTH + bit, (sheet + 1) * SHEET_WIDTH, 8)
            is_on = (data.codes[variables[some]] == states[some, None]).view(np.uint8)
            packed[:, :-1] |= is_on * np.uint8(1 << bit)
            totals[sheet, bit::8] = is_on.sum(axis=1, dtype=np.uint16)
        bits[sheet].view(np.uint8)[:] = packed.T
    return Sheets(starts, bits, totals)


@intrinsic
def _add_up(typing_context: Any, sheet: Any, rows: Any, counts: Any) -> Any:
    """Count each bit over some rows. Plane k holds bit k of every count, until they are unpacked at the end."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        sheet, rows, counts = (
            context.make_array(kind)(context, builder, array) for kind, array in zip(signature.args, arguments)
        )
        word, short = ir.IntType(64), ir.IntType(16)
        block, shorts = ir.VectorType(word, WORDS_PER_BLOCK), ir.VectorType(short, 16)
        source, planes = builder.bitcast(sheet.data, block.as_pointer()), cgutils.alloca_once(builder, block, _N_PLANES)
        empty_row = builder.sub(builder.udiv(sheet.nitems, word(WORDS_PER_BLOCK)), word(1))
        low = [cgutils.alloca_once_value(builder, block(None)) for _ in range(_GROUP_PLANES)]
        for k in range(_GROUP_PLANES, _N_PLANES):
            builder.store(block(None), builder.gep(planes, [word(k)]))
        n_planes = builder.sub(word(64), builder.ctlz(rows.nitems, ir.IntType(1)(0)))

        def carry_of(first: Any, offset: int, level: int) -> Any:
            """Add ``2 ** level`` rows into the planes below ``level``."""
            if not level:
                place = builder.add(first, word(offset))
                exists = builder.icmp_signed("<", place, rows.nitems)
                row = builder.zext(builder.load(builder.gep(rows.data, [builder.select(exists, place, first)])), word)
                return builder.load(builder.gep(source, [builder.select(exists, row, empty_row)]), align=8)
            a, b = (carry_of(first, offset + half * 2 ** (level - 1), level - 1) for half in range(2))
            plane, either = builder.load(low[level - 1]), builder.xor(a, b)
            builder.store(builder.xor(plane, either), low[level - 1])
            return builder.or_(builder.and_(a, b), builder.and_(plane, either))

        with cgutils.for_range_slice(builder, word(0), rows.nitems, word(2**_GROUP_PLANES)) as (first, _):
            carry = cgutils.alloca_once_value(builder, carry_of(first, 0, _GROUP_PLANES))
            with cgutils.for_range_slice(builder, word(_GROUP_PLANES), n_planes, word(1)) as (k, _):
                plane, added = builder.load(builder.gep(planes, [k])), builder.load(carry)
                builder.store(builder.xor(plane, added), builder.gep(planes, [k]))
                builder.store(builder.and_(plane, added), carry)
        for k, plane in enumerate(low):
            builder.store(builder.load(plane), builder.gep(planes, [word(k)]))
        pieces, target = builder.bitcast(planes, short.as_pointer()), builder.bitcast(counts.data, shorts.as_pointer())
        with cgutils.for_range(builder, word(SHEET_WIDTH // 16)) as piece:
            total = cgutils.alloca_once_value(builder, shorts(None))
            with cgutils.for_range(builder, n_planes) as loop:
                k = builder.sub(builder.sub(n_planes, word(1)), loop.index)
                flags = builder.load(
                    builder.gep(pieces, [builder.add(builder.mul(k, word(SHEET_WIDTH // 16)), piece.index)])
                )
                digits = builder.zext(builder.bitcast(flags, ir.VectorType(ir.IntType(1), 16)), shorts)
                builder.store(builder.add(builder.shl(builder.load(total), shorts([1] * 16)), digits), total)
            builder.store(builder.load(total), builder.gep(target, [piece.index]), align=2)

    return types.void(sheet, rows, counts), emit


@expanded
def count_sheets(sheets: Sheets, first: int, last: int, rows: Array, ends: Array, counts: Array) -> None:
    """Fill ``counts[cell, bit]`` for some sheets. A cell is ``rows[ends[cell] : ends[cell + 1]]``."""
    n_cells, largest = len(ends) - 1, 0
    for cell in range(n_cells):
        if ends[cell + 1] - ends[cell] > ends[largest + 1] - ends[largest]:
            largest = cell
    for sheet in range(first, last):
        rest = counts[largest, sheet * SHEET_WIDTH : (sheet + 1) * SHEET_WIDTH]
        for bit in range(SHEET_WIDTH):
            rest[bit] = sheets.totals[sheet, bit]
        for cell in range(-1, n_cells):  # -1 is the rows of no cell
            if cell != largest:
                own = counts[cell if cell >= 0 else n_cells, sheet * SHEET_WIDTH : (sheet + 1) * SHEET_WIDTH]
                _add_up(sheets.bits[sheet], rows[ends[cell] if cell >= 0 else 0 : ends[cell + 1]], own)
                for bit in range(SHEET_WIDTH):
                    rest[bit] -= own[bit]
