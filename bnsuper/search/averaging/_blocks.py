"""Exact sums over, and draws of, the parents of a *block* of variables, given those of all the others.

A parent set *reaches* the members of the block that are in it or above it, once the block has lost its own parents.
The whole graph is acyclic if and only if the members' reaches are, so this is a sum over the DAGs of a few variables.

It runs by inclusion and exclusion on roots (Tian and He, 2009). Every term is the weight of some of the DAGs being
summed, so none exceeds the total. With exponents kept apart, as integers, the error does not grow with the scores.
"""

from typing import NamedTuple

import numpy as np

from ..._runtime._intrinsics import lowest_bit
from ..._runtime._jit import inlined, kernel, subkernel
from ..._runtime._random import next_uniform
from ..._runtime._records import by_reference
from ..._utils._typing import Array
from ._pool import Pool

_DECAY = np.append(np.exp(-np.arange(300.0)), 0.0)
_NOTHING = -(2**56)  # the exponent of zero


@by_reference
class Tables(NamedTuple):
    """The last axis of the first seven is a subset of the block."""

    sums: Array  # of each member's parent sets that reach no further than the subset
    sum_exponents: Array
    rests: Array  # the weight of all ways for the other members to follow the subset
    rest_exponents: Array
    chances: Array  # scratch, as are the next two
    exponents: Array
    subsets: Array
    reaches: Array  # of each parent set, or -1 if it closes a cycle
    ends: Array  # of each member's parent sets that count
    above: Array  # the members at or above each variable
    of_options: Array  # the same for each option of one child
    margin: float  # a set that loses this much to one that is always open to its child does not count


def make_tables(pool: Pool, size: int, margin: float) -> Tables:
    n_subsets, (n_variables, n_options) = 1 << size, pool.options.shape
    return Tables(
        sums=np.zeros((size, n_subsets)),
        sum_exponents=np.zeros((size, n_subsets), np.int64),
        rests=np.zeros(n_subsets),
        rest_exponents=np.zeros(n_subsets, np.int64),
        chances=np.zeros(n_subsets),
        exponents=np.zeros(n_subsets, np.int64),
        subsets=np.zeros(n_subsets, np.int64),
        reaches=np.zeros(len(pool.masks), np.int64),
        ends=np.zeros(size, np.int64),
        above=np.zeros(n_variables, np.int64),
        of_options=np.zeros(n_options, np.int64),
        margin=margin,
    )


@inlined
def _decay(nats: int) -> float:
    return _DECAY[min(np.uint64(nats), np.uint64(300))]


@subkernel
def _root_chances(tables: Tables, size: int, placed: int) -> int:
    """List the subsets of the unplaced, each with the weight of its being roots among them, negated if it is even.

    Weights are relative to the exponent of the rest. Return their number.
    """
    chances, exponents, subsets, n = tables.chances, tables.exponents, tables.subsets, 1
    chances[0], exponents[0], subsets[0] = -1.0, tables.rest_exponents[placed], placed
    for member in range(size):
        if not placed >> member & 1 and tables.sums[member, placed]:
            factor, exponent = -tables.sums[member, placed], tables.sum_exponents[member, placed]
            for i in range(n):
                old, new = np.uint64(i), np.uint64(n + i)
                chances[new], exponents[new] = chances[old] * factor, exponents[old] - exponent
                subsets[new] = subsets[old] | 1 << member
            n *= 2
    for i in range(1, n):
        at, after = np.uint64(i), np.uint64(subsets[np.uint64(i)])
        chances[at] *= tables.rests[after] * _decay(exponents[at] - tables.rest_exponents[after])
    return n


@subkernel
def _find_above(pool: Pool, above: Array, block: Array, state: Array) -> None:
    for v in range(len(above)):
        above[v] = 0
    for member in range(len(block)):
        above[block[member]], state[block[member]] = 1 << member, 0
    has_grown = True
    while has_grown:
        has_grown = False
        for v in range(len(above)):
            mask, found = state[v], above[v]
            while mask:
                found |= above[pool.options[v, lowest_bit(mask)]]
                mask &= mask - 1
            has_grown |= found != above[v]
            above[v] = found


@subkernel
def _sum_parent_sets(pool: Pool, tables: Tables, size: int, member: int, child: int) -> None:
    sums, exponents, own, reaching = tables.sums[member], tables.sum_exponents[member], 0, 0
    for subset in range(1 << size):
        sums[subset], exponents[subset] = 0.0, _NOTHING
    for bit in range(pool.options.shape[1]):
        above = tables.of_options[bit] = tables.above[pool.options[child, bit]]
        own |= (above >> member & 1) << bit
        reaching |= min(above, 1) << bit
    end = pool.starts[child + 1]
    for i in range(pool.starts[child], end):
        at, reach = np.uint64(i), 0
        if pool.exponents[at] < exponents[0] - tables.margin:
            end = i
            break
        tables.reaches[at], mask = -1, pool.masks[at] & reaching
        if mask & own:
            continue
        while mask:
            reach |= tables.of_options[np.uint64(lowest_bit(mask))]
            mask &= mask - 1
        tables.reaches[at], cell = reach, np.uint64(reach)
        exponents[cell] = max(exponents[cell], pool.exponents[at])  # the first is the highest
        sums[cell] += pool.mantissas[at] * _decay(exponents[cell] - pool.exponents[at])
    tables.ends[member] = end
    for other in range(size):
        free = subset = ((1 << size) - 1) & ~(1 << other | 1 << member)
        while other != member:
            low, high = np.uint64(subset), np.uint64(subset | 1 << other)
            top = max(exponents[low], exponents[high])
            sums[high] = sums[high] * _decay(top - exponents[high]) + sums[low] * _decay(top - exponents[low])
            exponents[high] = top
            if not subset:
                break
            subset = (subset - 1) & free


@kernel
def tabulate(pool: Pool, tables: Tables, block: Array, state: Array) -> None:
    """Take the block's parents out of ``state``, which has a mask for each variable, and fill the tables."""
    size, everyone = len(block), (1 << len(block)) - 1
    _find_above(pool, tables.above, block, state)
    for member in range(size):
        _sum_parent_sets(pool, tables, size, member, block[member])
    tables.rests[everyone], tables.rest_exponents[everyone] = 1.0, 0
    for placed in range(everyone - 1, -1, -1):
        top, total = _NOTHING, 0.0
        for member in range(size):
            if not placed >> member & 1:
                top = max(top, tables.sum_exponents[member, placed] + tables.rest_exponents[placed | 1 << member])
        tables.rest_exponents[placed] = top
        for i in range(1, _root_chances(tables, size, placed)):
            total += tables.chances[np.uint64(i)]
        tables.rests[placed] = total


@subkernel
def _draw_layer(tables: Tables, size: int, placed: int, last: int, stream: Array) -> int:
    """Draw the members whose parents are all placed. Each must reach the ``last`` layer, if there is one."""
    chances, n = tables.chances, _root_chances(tables, size, placed)
    for i in range(n):
        chances[i] = abs(chances[i])
    step = 1
    while step < n:  # from "at least these are roots" to "just these are, and were not before"
        member, is_new = lowest_bit(tables.subsets[step] ^ placed), 1.0
        if last:
            drop = tables.sum_exponents[member, placed] - tables.sum_exponents[member, placed ^ last]
            is_new -= tables.sums[member, placed ^ last] * _decay(drop) / tables.sums[member, placed]
        for i in range(n):
            if i & step:
                chances[i ^ step] -= chances[i]
                chances[i] *= is_new
        step *= 2
    total, chosen = 0.0, 0
    for i in range(1, n):
        total += max(chances[i], 0.0)
    total *= next_uniform(stream)
    for i in range(1, n):
        if chances[i] > 0 and total >= 0:
            chosen, total = i, total - chances[i]
    return tables.subsets[chosen] ^ placed


@kernel
def draw(pool: Pool, tables: Tables, block: Array, state: Array, scores: Array, stream: Array) -> None:
    """Give a tabulated block new parents, a layer of roots at a time, and note their scores."""
    placed = last = np.int64(0)
    while placed != (1 << len(block)) - 1:
        layer = _draw_layer(tables, len(block), placed, last, stream)
        if not layer:  # only rounding gave the last layer a chance
            placed = last = np.int64(0)
        for member in range(len(block)):
            if not layer >> member & 1:
                continue
            child, top, before = block[member], tables.sum_exponents[member, placed], placed ^ last
            total = tables.sums[member, placed]
            if last:
                total -= tables.sums[member, before] * _decay(top - tables.sum_exponents[member, before])
            total, chosen = total * next_uniform(stream), -1
            for i in range(pool.starts[child], tables.ends[member]):
                reach = tables.reaches[np.uint64(i)]
                if not reach & ~placed and (reach & last or not last or chosen < 0):
                    chosen = i
                    if reach & last or not last:
                        total -= pool.mantissas[i] * _decay(top - pool.exponents[i])
                        if total < 0:
                            break
            state[child], scores[child] = pool.masks[chosen], pool.scores[chosen]
        placed, last = placed | layer, layer


@kernel
def weigh_non_descendants(tables: Tables, ancestral: Array, probabilities: Array) -> None:
    """Add up, for each member and subset, the probability that these are just the members that do not descend from it.

    ``ancestral``, zero at first, gets the probability that a subset holds all its own parents.
    """
    size, chances, ancestral[0] = len(probabilities), tables.chances, 1.0
    for placed in range((1 << size) - 1):
        n, scale = _root_chances(tables, size, placed), ancestral[placed] / tables.rests[placed]
        for i in range(1, n):
            ancestral[tables.subsets[i]] += scale * chances[i]
        while n > 1:
            n, total = n // 2, 0.0
            for i in range(n):
                total += chances[n + i]
                chances[i] += chances[n + i]
            probabilities[lowest_bit(tables.subsets[n] ^ placed), placed] = scale * total


@kernel
def advance(
    pool: Pool, tables: Tables, partners: Array, sizes: Array, block: Array, state: Array, scores: Array, stream: Array
) -> None:
    """Redraw a block of up to each size. Blocks grow at random along ``partners``, and never depend on the state."""
    for most in sizes:
        block[0], size = int(next_uniform(stream) * len(state)), 1
        for _ in range(12 * most):
            if size == most:
                break
            host = block[int(next_uniform(stream) * size)]
            block[size], is_new = partners[host, int(next_uniform(stream) * partners.shape[1])], True
            for member in range(size):
                is_new &= block[member] != block[size]
            size += is_new
        tabulate(pool, tables, block[:size], state)
        draw(pool, tables, block[:size], state, scores, stream)
