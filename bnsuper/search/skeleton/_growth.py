"""The kernels that grow one target's PC, its set of parents and children.

Each variable still in play carries the largest p-value met so far and a *witness* of the set that
gave it. A new member of PC then needs only the subsets that hold it, and when a member leaves, only
the variables whose witness relied on it are tested afresh.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._runtime._jit import expanded, generic_kernel, kernel, subkernel
from ..._runtime._records import by_reference
from ..._utils._typing import Array
from ...independence._test import LOG_P, run_tests

OUT, OPEN, MEMBER = range(3)
N_STRONGEST = 5  # the oldest members, to which conditioning is narrowed once a target has had its tests


@by_reference
class Rule(NamedTuple):
    log_alpha: float
    max_conditioning_size: int
    n_states: Array
    most_cells: float
    max_tests: float  # for one target; at twice as many, those still open are left out


@by_reference
class Growth(NamedTuple):
    """The state of one target's search, by variable unless noted."""

    role: Array
    log_p: Array
    marginal: Array  # log p given nothing
    witness: Array  # the set behind log_p, as bits (variable mod 64): a collision only costs a retest
    members: Array  # PC, oldest first
    pending: Array  # the variables that the next sweep tests
    batch: Array  # those of them outside the current conditioning set
    given: Array
    cursor: Array  # the position in members of each variable given
    results: Array


class Stage(NamedTuple):
    """Where one target's search stands between two sweeps."""

    n_members: int
    n_pending: int  # 0 at the end
    n_fixed: int  # 1 if the sweep needs only the subsets that hold the newest member
    position: int  # of the next member to review
    left: int  # those who left in this review, as in a witness


@kernel
def next_stage(growth: Growth, log_alpha: float, stage: Stage) -> Stage:
    """Act on a sweep's results, up to the point where more tests are needed."""
    role, log_p, members, pending = growth.role, growth.log_p, growth.members, growth.pending
    n_members, _, _, position, left = stage
    # Members leave one by one, oldest first, and a later verdict may not rest on one that left.
    while position < n_members - 1:
        member = members[position]
        was_retested = not stage.n_fixed and member == pending[0]
        if log_p[member] <= log_alpha:
            position += 1
        elif growth.witness[member] & left and not was_retested:
            log_p[member], growth.witness[member], pending[0] = growth.marginal[member], 0, member
            return Stage(n_members, 1, 0, position, left)
        else:
            role[member] = OUT
            left |= 1 << (member & 63)
            n_members -= 1
            for i in range(position, n_members):
                members[i] = members[i + 1]
    n_pending = 0
    for variable in range(len(role) if left else 0):
        if role[variable] == OPEN and growth.witness[variable] & left:
            log_p[variable], growth.witness[variable], pending[n_pending] = growth.marginal[variable], 0, variable
            n_pending += 1
    if n_pending:
        return Stage(n_members, n_pending, 0, position, 0)
    newest = -1
    for variable in range(len(role)):
        if not n_members:
            growth.marginal[variable] = log_p[variable]
        if role[variable] == OPEN and log_p[variable] > log_alpha:
            role[variable] = OUT
        if role[variable] == OPEN and (newest < 0 or log_p[variable] < log_p[newest]):
            newest = variable
        pending[n_pending] = variable
        n_pending += role[variable] != OUT
    if newest < 0:
        return Stage(n_members, 0, 0, 0, 0)
    role[newest], members[n_members] = MEMBER, newest
    return Stage(n_members + 1, n_pending, 1, 0, 0)


@subkernel
def _next_subset(
    growth: Growth, n_states: Array, stage: Stage, n_usable: int, size: int, most_cells: float, first: bool
) -> bool:
    """Put the next subset of PC with this size and few enough cells in ``given``, if there is one."""
    given, cursor, n_fixed = growth.given, growth.cursor, stage.n_fixed
    if n_fixed:
        given[0] = growth.members[stage.n_members - 1]
    if size == n_fixed:
        return first and (not size or n_states[given[0]] <= most_cells)
    depth = n_fixed if first else size - 1
    if first:
        cursor[depth] = -1
    while depth >= n_fixed:
        cursor[depth] += 1
        if cursor[depth] > min(stage.n_members - n_fixed, n_usable) - (size - depth):
            depth -= 1
            continue
        given[depth] = growth.members[cursor[depth]]
        n_cells = 1.0
        for i in range(size):
            n_cells *= n_states[given[i]] if i <= depth else 2
        if n_cells <= most_cells:
            if depth + 1 == size:
                return True
            cursor[depth + 1] = cursor[depth]
            depth += 1
    return False


@expanded
def _sweep(test: Any, rule: Rule, growth: Growth, target: int, stage: Stage, n_before: int, stop: Array) -> int:
    """Test the pending variables given subsets of PC, smallest first, and return the number of tests."""
    given, pending, batch, log_p = growth.given, growth.pending, growth.batch, growth.log_p
    most_cells = rule.most_cells / (2 * rule.n_states[target])
    n_usable = N_STRONGEST if n_before > rule.max_tests else stage.n_members
    n_pending, size, first, n_tests = stage.n_pending, np.int64(stage.n_members > 0), np.bool_(True), 0
    while n_pending and size <= rule.max_conditioning_size and size <= stage.n_members and not stop[0]:
        if not _next_subset(growth, rule.n_states, stage, n_usable, size, most_cells, first):
            if first:  # larger subsets have more cells still
                break
            size, first = size + 1, True
            continue
        first, n_batch, n_left, witness = False, 0, 0, 0
        for variable in pending[:n_pending]:
            is_given = False
            for member in given[:size]:
                is_given |= member == variable
                witness |= 1 << (member & 63)
            if log_p[variable] <= rule.log_alpha:
                pending[n_left] = batch[n_batch] = variable
                n_left += 1
                n_batch += not is_given
        n_pending, tested = n_left, batch[:n_batch]
        n_tests += run_tests(test, target, given[:size], tested, growth.results)
        for i in range(n_batch):
            if growth.results[i, LOG_P] > log_p[batch[i]]:
                log_p[batch[i]], growth.witness[batch[i]] = growth.results[i, LOG_P], witness
    return n_tests


@generic_kernel
def sweep(test: Any, rule: Rule, growth: Growth, target: int, stage: Stage, n_before: int, stop: Array) -> int:
    return _sweep(test, rule, growth, target, stage, n_before, stop)


@generic_kernel
def grow(
    test: Any, rule: Rule, growth: Growth, target: int, n_open: int, pause_at: int, stop: Array
) -> tuple[int, ...]:
    """Sweep until PC is final or has ``pause_at`` members. Return the number of tests, then the `Stage`."""
    stage, n_tests = Stage(0, n_open, 0, 0, 0), 0
    while stage.n_pending and stage.n_members < pause_at and n_tests <= 2 * rule.max_tests and not stop[0]:
        n_tests += _sweep(test, rule, growth, target, stage, n_tests, stop)
        stage = next_stage(growth, rule.log_alpha, stage)
    return n_tests, stage.n_members, stage.n_pending, stage.n_fixed, stage.position, stage.left
