"""Bit operations and atomics that numba lacks, written as portable LLVM code."""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# Bit rows are padded to this many words, so that the loops below have no remainder. LLVM maps a
# block onto whatever vector registers the processor has.
WORDS_PER_BLOCK = 8

_WORD = ir.IntType(64)
_BLOCK = ir.VectorType(_WORD, WORDS_PER_BLOCK)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _emit_counts(context: Any, builder: Any, signature: Any, arguments: Any, store: bool) -> Any:
    """Emit a loop that counts the bits which the first row shares with each other row, 32 bits a count."""
    rows = [context.make_array(kind)(context, builder, row) for kind, row in zip(signature.args, arguments)]
    blocks = [builder.bitcast(row.data, _BLOCK.as_pointer()) for row in rows]
    out = blocks.pop() if store else None
    totals = [cgutils.alloca_once_value(builder, _BLOCK(None)) for _ in blocks[1:]]
    with cgutils.for_range(builder, builder.udiv(rows[0].nitems, _WORD(WORDS_PER_BLOCK))) as loop:
        first, *others = (builder.load(builder.gep(block, [loop.index]), align=8) for block in blocks)
        for other, total in zip(others, totals):
            shared = builder.and_(first, other)
            if out is not None:
                builder.store(shared, builder.gep(out, [loop.index]), align=8)
            counts = _call(builder, f"llvm.ctpop.v{WORDS_PER_BLOCK}i64", _BLOCK, shared)
            builder.store(builder.add(builder.load(total), counts), total)
    packed = _BLOCK(None)
    for i, total in enumerate(totals):
        packed = builder.add(packed, builder.shl(builder.load(total), _BLOCK([32 * i] * WORDS_PER_BLOCK)))
    return _call(builder, f"llvm.vector.reduce.add.v{WORDS_PER_BLOCK}i64", _WORD, packed)


@intrinsic
def count_shared_twice(typing_context: Any, row: Any, a: Any, b: Any) -> Any:
    """Count the bits of ``row & a`` into the low half of the result, and of ``row & b`` into the high half.

    The rows are contiguous and equally long. Counting in pairs saves a load and a horizontal sum.
    """
    return types.int64(row, a, b), partial(_emit_counts, store=False)


@intrinsic
def intersect(typing_context: Any, a: Any, b: Any, out: Any) -> Any:
    """Store ``a & b`` in ``out`` and count its bits."""
    return types.int64(a, b, out), partial(_emit_counts, store=True)


@intrinsic
def lowest_bit(typing_context: Any, word: Any) -> Any:
    """Return the position of the lowest set bit of a 64-bit word."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(word), emit


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.make_array(signature.args[0])(context, builder, arguments[0]).data


@intrinsic
def load_first(typing_context: Any, array: Any) -> Any:
    """Read ``array[0]`` atomically, and with it all that its writer wrote before."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_address(context, builder, signature, arguments), "acquire", 8)

    return types.int64(array), emit


@intrinsic
def swap_first(typing_context: Any, array: Any, old: Any, new: Any) -> Any:
    """Atomically set ``array[0]`` to ``new`` if it is ``old``, and say whether it was."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        outcome = builder.cmpxchg(_address(context, builder, signature, arguments), *arguments[1:], "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(array, types.int64, types.int64), emit
