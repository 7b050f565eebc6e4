"""Elimination for one row that keeps its products, so that a pass back gives every marginal, or draws.

A variable's *bucket* is the product of the tables and messages in which it is the first to be eliminated. Its *scope*
is the other variables in them, and its *message* its sum over the variable's own states. Unlike `eliminate`, this works
on whole blocks of plain probabilities, which is many times faster, and gives up where a product might underflow.
"""

from typing import NamedTuple

import numpy as np

from .._runtime._jit import kernel, subkernel
from .._runtime._records import by_reference
from .._utils._typing import Array
from ._elimination import MAX_SCOPE
from ._model import Model
from ._planning import Plan, gather_component, mark_relevant, order_component

DONE, IMPOSSIBLE, UNDERFLOW, NO_ROOM = range(4)
_BLOCK = 512
_SMALLEST = 1e-290


@by_reference
class Buckets(NamedTuple):
    """Fields are per variable unless they say otherwise."""

    axes: Array  # the scope, fastest first, and then the variable itself
    n_scope: Array
    start: Array  # of the bucket in the arena
    message_start: Array
    n_cells: Array  # of the message
    receiver: Array  # of the message, or -1
    home: Array  # the bucket that takes the variable's table
    rank: Array  # when it is eliminated, in its component
    stride: Array  # in the table or message at hand, and otherwise 0
    state: Array
    smallest: Array  # of the message's positive cells, of which the largest is 1
    offsets: Array  # per cell of a block
    arena: Array


def make_buckets(n_variables: int, n_cells: int) -> Buckets:
    # A message has at most half the cells of its bucket.
    axes, arena = np.empty((n_variables, MAX_SCOPE), np.int64), np.empty(n_cells + n_cells // 2)
    n_scope, start, message_start, sizes, receiver, home, rank, stride, state = np.zeros((9, n_variables), np.int64)
    smallest, offsets = np.empty(n_variables), np.zeros(_BLOCK, np.uint32)
    return Buckets(
        axes, n_scope, start, message_start, sizes, receiver, home, rank, stride, state, smallest, offsets, arena
    )


@subkernel
def _pair(n_states: Array, buckets: Buckets, variable: int, other: Array, at: int, is_back: bool) -> None:
    """Multiply a bucket by the array that starts at ``other[at]``, or on the way back sum it into that array."""
    axes, offsets = buckets.axes[variable, : buckets.n_scope[variable] + 1], buckets.offsets
    size, n_fast = 1, 0
    while n_fast < len(axes) and size * n_states[axes[n_fast]] <= _BLOCK:
        for cell in range(size, size * n_states[axes[n_fast]]):
            offsets[cell] = offsets[cell - size] + buckets.stride[axes[n_fast]]
        size *= n_states[axes[n_fast]]
        n_fast += 1
    for start in range(buckets.start[variable], buckets.message_start[variable], size):
        block, partner = buckets.arena[start : start + size], other[at:]
        if is_back:
            for cell in range(size):
                partner[offsets[cell]] += block[cell]
        else:
            for cell in range(size):
                block[cell] *= partner[offsets[cell]]
        for axis in axes[n_fast:]:
            buckets.state[axis] += 1
            at += buckets.stride[axis]
            if buckets.state[axis] < n_states[axis]:
                break
            at -= buckets.stride[axis] * n_states[axis]
            buckets.state[axis] = 0
    for axis in axes:
        buckets.stride[axis] = 0


@subkernel
def _pair_messages(n_states: Array, buckets: Buckets, variable: int, earlier: Array, is_back: bool) -> float:
    """`_pair` a bucket with the messages that it receives. Return the product of their smallest cells."""
    smallest = 1.0
    for sender in earlier:
        if buckets.receiver[sender] == variable:
            start, size = buckets.message_start[sender], 1
            for axis in buckets.axes[sender, : buckets.n_scope[sender]]:
                buckets.stride[axis] = size
                size *= n_states[axis]
            for cell in range(start, start + size * is_back):
                buckets.arena[cell] = 0.0
            _pair(n_states, buckets, variable, buckets.arena, start, is_back)
            smallest *= buckets.smallest[sender]
    return smallest


@subkernel
def _table_at(model: Model, row: Array, owner: int, strides: Array) -> int:
    """Return where a table starts once the known values are fixed, and set the strides of the others."""
    at, stride = model.table_starts[owner], 1
    for k in range(model.family_starts[owner + 1] - 1, model.family_starts[owner] - 1, -1):
        variable = model.families[k]
        if row[variable] >= 0:
            at += stride * row[variable]
        else:
            strides[variable] = stride
        stride *= model.n_states[variable]
    return at


@subkernel
def _lay_out(model: Model, plan: Plan, buckets: Buckets, n_members: int, n_tables: int, used: int) -> int:
    """Give a component's buckets their axes and places, and list its variables in order in ``plan.clique``."""
    for step in range(n_members):
        member, n_scope, n_cells, receiver = plan.member_at[step], 0, 1, -1
        variable = plan.clique[step] = plan.members[member]
        for later in range(n_members - 1, step, -1):
            if plan.linked[member, plan.member_at[later]]:
                receiver = buckets.axes[variable, n_scope] = plan.members[plan.member_at[later]]
                n_scope, n_cells = n_scope + 1, n_cells * model.n_states[receiver]
        buckets.axes[variable, n_scope], buckets.n_scope[variable], buckets.rank[variable] = variable, n_scope, step
        buckets.n_cells[variable], buckets.receiver[variable], buckets.start[variable] = n_cells, receiver, used
        buckets.message_start[variable] = used + n_cells * model.n_states[variable]
        used = buckets.message_start[variable] + n_cells
    for owner in plan.tables[:n_tables]:
        step = n_members - 1
        for variable in model.families[model.family_starts[owner] : model.family_starts[owner + 1]]:
            if plan.place[variable] >= 0:
                step = min(step, buckets.rank[variable])
        buckets.home[owner] = plan.clique[step]
    return used


@subkernel
def _send(buckets: Buckets, variable: int) -> bool:
    """Sum a bucket into its message, and return whether any of that is positive."""
    start, n_cells, peak, smallest = buckets.message_start[variable], buckets.n_cells[variable], 0.0, np.inf
    message = buckets.arena[start : start + n_cells]
    for cell in range(n_cells):
        message[cell] = 0.0
    for at in range(buckets.start[variable], start, n_cells):
        layer = buckets.arena[at:]
        for cell in range(n_cells):
            message[cell] += layer[cell]
    for value in message:
        peak, smallest = max(peak, value), min(smallest, value if value > 0 else np.inf)
    scale = 1 / peak
    for cell in range(n_cells):
        message[cell] *= scale
    buckets.smallest[variable] = smallest * scale
    return peak > 0


@subkernel
def _take_posterior(buckets: Buckets, variable: int, marginal: Array) -> None:
    """Turn a bucket into its posterior, once its message has been replaced by that of its scope."""
    n_cells, bucket = buckets.n_cells[variable], buckets.arena[buckets.start[variable] :]
    masses = buckets.arena[buckets.message_start[variable] :]
    for cell in range(n_cells):
        total = 0.0
        for state in range(len(marginal)):
            total += bucket[np.uint64(cell + state * n_cells)]
        masses[cell] = masses[cell] / total if total > 0 else 0.0
    for state in range(len(marginal)):
        layer, total = bucket[state * n_cells :], 0.0
        for cell in range(n_cells):
            layer[cell] *= masses[cell]
            total += layer[cell]
        marginal[state] = total


@kernel
def calibrate(
    model: Model,
    plan: Plan,
    buckets: Buckets,
    row: Array,
    marked: Array,
    forced: Array,
    floors: Array,
    most_cells: float,
    marginals: Array,
) -> tuple[int, float]:
    """Leave the posterior in the bucket of each unknown ancestor of the variables whose mark is not -1.

    ``floors`` has each table's smallest positive cell. Return how it ended, and the cells needed.
    """
    yes, no, total, used = np.bool_(True), np.bool_(False), 0.0, np.int64(0)
    mark_relevant(model, plan, marked, forced, np.int64(-1), no)
    for seed in range(len(row)):
        if row[seed] >= 0 or plan.place[seed] >= 0 or not plan.relevant[seed]:
            continue
        n_members, n_tables = gather_component(model, plan, row, seed)
        total += order_component(model, plan, n_members, n_tables, most_cells)
        if total > most_cells or total + total // 2 > len(buckets.arena):
            continue
        used, order = _lay_out(model, plan, buckets, n_members, n_tables, used), plan.clique
        for step in range(n_members):
            variable = order[step]
            bucket = buckets.arena[buckets.start[variable] : buckets.message_start[variable]]
            for cell in range(len(bucket)):
                bucket[cell] = 1.0
            smallest = _pair_messages(model.n_states, buckets, variable, order[:step], no)
            for owner in plan.tables[:n_tables]:
                if buckets.home[owner] == variable:
                    at = _table_at(model, row, owner, buckets.stride)
                    _pair(model.n_states, buckets, variable, model.tables, at, no)
                    smallest *= floors[owner]
            if smallest < _SMALLEST:
                return UNDERFLOW, total
            if not _send(buckets, variable):
                return IMPOSSIBLE, total
        for step in range(n_members - 1, -1, -1):
            variable = order[step]
            _take_posterior(buckets, variable, marginals[variable, : model.n_states[variable]])
            _pair_messages(model.n_states, buckets, variable, order[:step], yes)
    for owner in range(len(row)):
        is_known = plan.relevant[owner] and not plan.covered[owner]
        if is_known and model.tables[_table_at(model, row, owner, buckets.stride)] == 0:
            return IMPOSSIBLE, total
    return NO_ROOM if total > most_cells or total + total // 2 > len(buckets.arena) else DONE, total
