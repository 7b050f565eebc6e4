"""The data as the counting kernels read it, and the scratch space that they write to."""

import math
from typing import NamedTuple

import llvmlite.binding as llvm
import numpy as np

from ..._runtime._intrinsics import WORDS_PER_BLOCK
from ..._runtime._jit import kernel
from ..._runtime._records import by_reference
from ..._utils._typing import Array

_MAX_BIT_ROWS_PER_VARIABLE = 128
_MAX_BIT_BYTES = 2**28
_MOST_UNITS = 2**30  # counts are int32

# Measured, in nanoseconds: a row in a pass, and a popcount's fixed part and each of its blocks.
ROW_COST, _POPCOUNT_COST = 0.4, 2.0
try:
    _BLOCK_COST = 0.45 if llvm.get_host_cpu_features().get("avx512vpopcntdq") else 0.95
except RuntimeError:  # LLVM cannot read the features of every processor
    _BLOCK_COST = 0.95


@by_reference
class Indexed(NamedTuple):
    codes: Array  # int16 (variable, row); -1 is unknown
    n_states: Array
    has_missing: Array
    bits: Array  # a bit row per (variable, state); the last has a bit for every row
    first_bit_row: Array  # per variable; -1 where it has too many states for bit rows
    own: Array  # per variable, its column as a child: a copy that lacks the rows in which it was set, if there are any
    weights: Array  # int32, per row, in units; empty if every row counts 1
    unit: float
    total: float  # of the weights
    n_log_n: Array  # of the smallest counts
    # Adding and subtracting this rounds a term to a grid on which all our sums are exact. Results
    # then depend neither on the counting path nor on the order of rows and states, and equivalent
    # DAGs tie exactly.
    rounder: float
    max_popcounts: int  # more of them cost more than a pass over the rows
    max_dense_cells: int  # a larger table costs more to read than sparse counting does


@by_reference
class Workspace(NamedTuple):
    """One thread's scratch space. A *cell* is a joint state of the prefix that occurs in the data."""

    prefix: Array  # the parents, then the child
    status: Array
    cell_size: Array
    cell_stratum: Array  # equal for neighbouring cells that agree on the parents
    masks: Array  # (2, cell, word): each cell's rows; the halves alternate as the prefix is applied
    cell_of_row: Array
    sorted_rows: Array  # (2, row), alternating likewise; between sorts, the second half is scratch
    counts: Array
    by_state: Array  # (2, state), all zero between calls


def aligned_words(*shape: int) -> Array:
    """Allocate words on a cache line, since a block that straddles two costs two loads."""
    size = math.prod(shape)
    raw = np.empty(size + WORDS_PER_BLOCK, np.uint64)
    skip = -raw.ctypes.data % 64 // 8
    return raw[skip : skip + size].reshape(shape)


@kernel
def _pack_bits(codes: Array, n_states: Array, first_bit_row: Array, bits: Array) -> None:
    n_rows = codes.shape[1]
    n_full = n_rows // 64
    for variable in range(len(codes)):
        if first_bit_row[variable] < 0:
            continue
        column = codes[variable]
        for state in range(n_states[variable]):
            row = bits[first_bit_row[variable] + state]
            code = np.int16(state)
            for word in range(n_full):
                packed = np.uint64(0)
                for bit in range(64):
                    packed |= np.uint64(column[np.uint64(64 * word + bit)] == code) << np.uint64(bit)
                row[word] = packed
            for word in range(n_full, len(row)):
                row[word] = 0
            for i in range(64 * n_full, n_rows):
                row[n_full] |= np.uint64(column[i] == code) << np.uint64(i % 64)


def _in_units(weights: Array) -> tuple[Array, float]:
    is_exact = weights.sum() <= _MOST_UNITS and not (weights % 1).any()
    unit = 1.0 if is_exact else 2.0 ** math.ceil(math.log2(weights.sum() / _MOST_UNITS))
    return np.rint(weights / unit).astype(np.int32), unit


def index_codes(codes: Array, n_states: Array, own: Array, weights: Array | None) -> Indexed:
    """Index ``codes``, a C-ordered int16 array of shape (variables, rows)."""
    n_rows = codes.shape[1]
    n_blocks = -(-n_rows // (64 * WORDS_PER_BLOCK))
    n_words = n_blocks * WORDS_PER_BLOCK

    by_size = np.argsort(n_states, kind="stable")
    affordable = np.cumsum(n_states[by_size]) * n_words * 8 <= max(_MAX_BIT_BYTES, codes.nbytes)
    n_bit_rows = np.where(n_states <= _MAX_BIT_ROWS_PER_VARIABLE, n_states, 0)
    n_bit_rows[by_size[~affordable | (weights is not None)]] = 0
    first_bit_row = np.where(n_bit_rows > 0, np.cumsum(n_bit_rows) - n_bit_rows, -1)
    bits = aligned_words(int(n_bit_rows.sum()) + 1, n_words)
    _pack_bits(codes, n_states, first_bit_row, bits)
    bits[-1] = np.packbits(np.arange(64 * n_words) < n_rows, bitorder="little").view("<u8")

    units, unit = (np.empty(0, np.int32), 1.0) if weights is None else _in_units(weights)
    total = float(n_rows if weights is None else unit * units.sum())
    n = np.arange(min(total, max(n_rows, 2**16)) + 1.0 if unit == 1 else 1.0)
    n_log_n = n * np.log(np.maximum(n, 1))
    rounder = 1.5 * 2.0 ** math.ceil(math.log2(4 * total * math.log(max(total, 1)) + 1024))
    max_popcounts = max(int(ROW_COST * n_rows / (_POPCOUNT_COST + _BLOCK_COST * n_blocks)), 16)
    has_missing = codes.min(axis=1) < 0
    n_log_n = n_log_n + rounder - rounder
    return Indexed(
        codes,
        n_states,
        has_missing,
        bits,
        first_bit_row,
        own,
        units,
        unit,
        total,
        n_log_n,
        rounder,
        max_popcounts,
        4 * n_rows,
    )


def make_workspace(data: Indexed) -> Workspace:
    n_variables, n_rows = data.codes.shape
    n_masks = data.max_popcounts + 2
    n_levels = int(data.n_states.max()) + 2
    return Workspace(
        prefix=np.empty(n_variables + 1, np.int64),
        status=np.zeros(8, np.int64),
        cell_size=np.empty(n_rows + n_masks, np.int32),
        cell_stratum=np.empty(n_rows + n_masks, np.int32),
        masks=aligned_words(2, n_masks, data.bits.shape[1]),
        cell_of_row=np.empty(n_rows, np.int32),
        sorted_rows=np.empty((2, n_rows), np.int32),
        counts=np.empty(max(data.max_dense_cells + 1, 6 * n_masks), np.int32),
        by_state=np.zeros((2, n_levels), np.int32),
    )
