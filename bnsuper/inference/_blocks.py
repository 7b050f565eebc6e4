"""Splitting the gaps of many rows into pieces that can be integrated apart.

A *block* is the families of one row that unknown continuous variables tie together, or a lone family with only
discrete gaps. Its *scope* is its unknown discrete variables, and a *case* is one configuration of them.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from .._utils._typing import Array
from ._families import FlatNetwork

# The role of a family's child. An unknown continuous one is binned if a discrete child sees it, and otherwise free.
KNOWN, FREE, BINNED = range(3)


class Blocks(NamedTuple):
    row: Array  # never falling
    family_starts: Array
    family: Array  # by its child, parents first
    role: Array  # per family
    scope_starts: Array
    scope: Array  # variables, of which the last varies fastest
    n_unknown: Array  # continuous variables
    n_binned: Array
    n_cases: Array  # floats, since they can be astronomical


def _connect(families: FlatNetwork, is_open: Array, active: Array, links: Array) -> tuple[Array, ...]:
    """List the families with a gap, and number the groups that the unknown parents among ``links`` join.

    Also return the edges from unknown parents, as positions in that list.
    """
    edge_row, edge = np.nonzero(is_open[:, families.parents] & active[:, families.owners])
    parent, child = families.parents[edge], families.owners[edge]
    has_gap = is_open.copy()
    has_gap[edge_row, child] = True
    row, step = np.nonzero(has_gap[:, families.order])
    variable, position = families.order[step], np.empty(is_open.shape, np.int32)
    position[row, variable] = np.arange(len(row))
    source, sink, joins = position[edge_row, parent], position[edge_row, child], links[parent]
    graph = coo_array((np.ones(joins.sum()), (source[joins], sink[joins])), shape=(len(row), len(row)))
    return row, variable, connected_components(graph, directed=False)[1].astype(np.int64), source, sink


def tied_to(families: FlatNetwork, rows: Array, active: Array, target: int) -> Array:
    """Keep the families that bear on an unknown target."""
    row, variable, group, _, _ = _connect(families, active & np.isnan(rows), active, np.ones(rows.shape[1], np.bool_))
    kept, is_tied = np.zeros_like(active), group == group[variable == target][row]
    kept[row[is_tied], variable[is_tied]] = True
    return kept


def find_blocks(families: FlatNetwork, rows: Array, active: Array) -> Blocks:
    is_open, n_variables = active & np.isnan(rows), rows.shape[1]
    row, variable, block, source, sink = _connect(families, is_open, active, families.is_continuous)
    n_blocks = block.max(initial=-1) + 1
    is_unknown, is_continuous = is_open[row, variable], families.is_continuous[variable]
    role = np.where(is_unknown & is_continuous, FREE, KNOWN)
    role[source[is_continuous[source] & ~is_continuous[sink]]] = BINNED
    own, is_discrete = np.flatnonzero(is_unknown & ~is_continuous), ~is_continuous[source]
    holders, held = np.append(own, sink[is_discrete]), np.append(own, source[is_discrete])
    scope_block, scope = np.divmod(np.unique(block[holders] * n_variables + variable[held]), n_variables)
    n_cases = np.ones(n_blocks)
    with np.errstate(over="ignore"):
        np.multiply.at(n_cases, scope_block, families.n_states[scope].astype(float))
    order, ends = np.argsort(block, kind="stable"), np.arange(n_blocks + 1)
    starts = block[order].searchsorted(ends)
    n_unknown, n_binned = (np.bincount(block[role >= least], minlength=n_blocks) for least in (FREE, BINNED))
    return Blocks(
        row[order[starts[:-1]]],
        starts,
        variable[order],
        role[order],
        scope_block.searchsorted(ends),
        scope,
        n_unknown,
        n_binned,
        n_cases,
    )


def owners(starts: Array) -> Array:
    """Return, for each item of some lists that lie end to end, which list it is in."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def enumerate_scopes(families: FlatNetwork, rows: Array, blocks: Blocks, chosen: Array) -> tuple[Array, Array]:
    """Copy each row once for each case of its ``chosen`` block. Return the copies, and where each row's start."""
    starts = np.append(0, np.cumsum(blocks.n_cases[chosen].astype(np.int64)))
    origin = owners(starts)
    copies, case = rows[origin], np.arange(len(origin)) - starts[origin]
    first, at = blocks.scope_starts[chosen][origin], blocks.scope_starts[chosen + 1][origin] - 1
    while len(left := np.flatnonzero(at >= first)):
        variable = blocks.scope[at[left]]
        case[left], copies[left, variable] = np.divmod(case[left], families.n_states[variable])
        at -= 1
    return copies, starts
