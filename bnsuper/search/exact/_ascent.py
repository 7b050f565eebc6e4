"""Dual ascent: finding the cluster cuts that matter, without an LP (after Trösser et al., 2021).

Call a candidate *tight* if no sibling has a better adjusted score. If the tight candidates admit no
ordering, some cluster has no member that can go first. Charging for that cluster lowers the bound,
until another candidate becomes tight. One call does the work of many rounds of the LP.
"""

from typing import NamedTuple

import numpy as np

from ..._runtime._budget import Budget
from ..._runtime._jit import expanded, inlined, kernel, subkernel
from ..._runtime._records import by_reference
from ..._utils._typing import Array
from ..candidates._candidates import Candidates
from ._cuts import Cluster

_TIGHT = 1e-7
_LOOKS_PER_CALL = 10_000_000
_WORK_PER_LOOK = 0.005


@by_reference
class _Ascent(NamedTuple):
    starts: Array
    parents: Array
    child_starts: Array
    children: Array  # each variable's possible ones
    shortfall: Array
    tight: Array  # each child's list starts where its candidates do
    n_tight: Array
    is_waiting: Array  # per variable, with a last entry for the padding: it has no place in the order yet
    is_member: Array
    is_needed: Array  # without this member, none of the cluster stays stuck
    order: Array
    released: Array
    found: Array  # each cluster's size, then its members
    charges: Array  # by how much each lowered the bound, at the place of its size


@inlined
def _is_free(ascent: _Ascent, is_stuck: Array, variable: int) -> bool:
    for k in range(ascent.starts[variable], ascent.starts[variable] + ascent.n_tight[variable]):
        is_blocked = False
        for parent in ascent.parents[ascent.tight[k]]:
            is_blocked |= is_stuck[parent]
        if not is_blocked:
            return True
    return False


@subkernel
def _release(ascent: _Ascent, is_stuck: Array, first: int, released: Array) -> int:
    """Unmark and list a variable, and all that this frees. Stop early, with it last, at a needed one."""
    released[0], is_stuck[first], n_released, i = first, False, 1, 0
    while i < n_released:
        for child in ascent.children[ascent.child_starts[released[i]] : ascent.child_starts[released[i] + 1]]:
            if is_stuck[child] and _is_free(ascent, is_stuck, child):
                released[n_released], is_stuck[child] = child, False
                n_released += 1
                if ascent.is_needed[child]:
                    return n_released
        i += 1
    return n_released


@expanded
def _find_cluster(ascent: _Ascent, seed: int, members: Array) -> int:
    """Close a waiting variable under blocking parents, then shrink the set while any part stays stuck."""
    is_member = ascent.is_member
    members[0], is_member[seed], size, i = seed, True, 1, 0
    while i < size:
        for k in range(ascent.starts[members[i]], ascent.starts[members[i]] + ascent.n_tight[members[i]]):
            blocker = -1
            for parent in ascent.parents[ascent.tight[k]]:
                if ascent.is_waiting[parent] and (blocker < 0 or is_member[parent]):
                    blocker = parent
            if not is_member[blocker]:
                members[size], is_member[blocker] = blocker, True
                size += 1
        i += 1
    n_left = size
    for member in members[:size]:
        if is_member[member]:
            n_released = _release(ascent, is_member, member, ascent.released)
            if n_released == n_left or ascent.is_needed[ascent.released[n_released - 1]]:
                ascent.is_needed[member] = True
                for variable in ascent.released[:n_released]:
                    is_member[variable] = True
            else:
                n_left -= n_released
    n_left = 0
    for member in members[:size]:
        members[n_left], ascent.is_needed[member] = member, False
        n_left += is_member[member]
    return n_left


@expanded
def _charge(ascent: _Ascent, members: Array) -> float:
    """Favour the members' candidates that have no parent in the cluster, until the first is tight."""
    charge = np.inf
    for is_charging in range(2):
        for member in members:
            for candidate in range(ascent.starts[member], ascent.starts[member + 1]):
                is_blocked = charge == np.inf if is_charging else ascent.shortfall[candidate] >= charge
                for parent in ascent.parents[candidate, : 0 if is_blocked else ascent.parents.shape[1]]:
                    is_blocked |= ascent.is_member[parent]
                if not is_blocked and not is_charging:
                    charge = ascent.shortfall[candidate]
                elif not is_blocked:
                    ascent.shortfall[candidate] -= charge
                    if ascent.shortfall[candidate] <= _TIGHT:
                        ascent.tight[ascent.starts[member] + ascent.n_tight[member]] = candidate
                        ascent.n_tight[member] += 1
    return charge


@kernel
def _ascend(ascent: _Ascent) -> tuple[int, int, int]:
    """Return how many variables were placed, how much of ``found`` was filled, and the looks taken."""
    n = len(ascent.order)
    members = ascent.released
    for variable in range(n):
        members[variable] = variable
    n_placed = end = n_looks = seed = 0
    while True:
        for member in members:
            if ascent.is_waiting[member] and _is_free(ascent, ascent.is_waiting, member):
                n_placed += _release(ascent, ascent.is_waiting, member, ascent.order[n_placed:])
        if n_placed == n or end + n >= len(ascent.found) or n_looks > _LOOKS_PER_CALL:
            return n_placed, end, n_looks
        seed = (seed + 1) % n  # spreading the seeds lets small clusters come before large ones
        while not ascent.is_waiting[seed]:
            seed = (seed + 1) % n
        size = _find_cluster(ascent, seed, ascent.found[end + 1 :])
        members, ascent.found[end], end = ascent.found[end + 1 : end + 1 + size], size, end + 1 + size
        charge = ascent.charges[end - 1 - size] = _charge(ascent, members)
        if charge == np.inf:  # no living candidate can break this cluster
            return n_placed, end, n_looks
        for member in members:
            ascent.is_member[member] = False
            n_looks += 50 + ascent.starts[member + 1] - ascent.starts[member]


def ascend(candidates: Candidates, shortfall: Array, budget: Budget) -> tuple[dict[Cluster, float], Array | None]:
    """Return the clusters met on the way up from ``shortfall`` with their charges, and the ordering reached, if any."""
    n, starts = candidates.n_variables, candidates.starts
    indices = np.flatnonzero(shortfall <= _TIGHT)
    firsts, owners = indices.searchsorted(starts), candidates.children[indices]
    if not np.diff(firsts).all():
        return {}, None
    tight = np.empty(len(shortfall), np.int64)
    tight[starts[owners] + np.arange(len(indices)) - firsts[owners]] = indices
    sources, targets = candidates.edges
    ascent = _Ascent(
        starts,
        candidates.parents,
        sources.searchsorted(np.arange(n + 1)),
        targets,
        shortfall.copy(),
        tight,
        np.diff(firsts),
        is_waiting=np.arange(n + 1) < n,
        is_member=np.zeros(n + 1, np.bool_),
        is_needed=np.zeros(n, np.bool_),
        order=np.empty(n, np.int64),
        released=np.empty(n, np.int64),
        found=np.empty(20 * n + 2000, np.int64),
        charges=np.empty(20 * n + 2000),
    )
    n_placed, end, n_looks = _ascend(ascent)
    budget.spend(80 + _WORK_PER_LOOK * n_looks)
    found, i = ascent.found[:end].tolist(), 0
    clusters: dict[Cluster, float] = {}
    while i < end:
        clusters[1, tuple(sorted(found[i + 1 : i + 1 + found[i]]))] = float(ascent.charges[i])
        i += 1 + found[i]
    return clusters, ascent.order if n_placed == n else None
