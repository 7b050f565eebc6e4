"""Splitting the unknowns of rows into groups that can be summed or integrated apart."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from .._utils._typing import Array
from ..models._network import Network
from ._weighting import inputs_of

Columns: TypeAlias = Mapping[int, Array]


class Group(NamedTuple):
    """Some unknown variables, and the known children that tie them together. Both list parents first."""

    network: Network
    unknown: tuple[int, ...]
    known: tuple[int, ...]

    @property
    def families(self) -> list[int]:
        return [*self.unknown, *self.known]

    def given(self, values: Array, rows: Array) -> dict[int, Array]:
        """Pick the known values that the group reads out of (variable, row)."""
        read = set(self.known).union(*(self.network.dag[variable] for variable in self.families))
        return {variable: values[variable, rows] for variable in read.difference(self.unknown)}

    def log_likelihood(self, columns: Columns, n_points: int) -> Array:
        total = np.zeros(n_points)
        for child in self.known:
            inputs = inputs_of(self.network, child, columns, n_points)
            total += self.network.local(child).log_density(columns[child], inputs)
        return np.where(np.isnan(total), -np.inf, total)

    def at_scores(self, given: Columns, rows: Array, scores: Array) -> dict[int, Array]:
        """Fill in copies of some rows, from the normal score of each unknown in its own family: (unknown, copy)."""
        columns = {variable: column[rows] for variable, column in given.items()}
        for variable, own in zip(self.unknown, scores):
            inputs = inputs_of(self.network, variable, columns, len(rows))
            columns[variable] = self.network.local(variable).at_scores(own, inputs)
        return columns


class Points(NamedTuple):
    """Weighted values of a group's unknowns. A row's weights sum to the density of its known children."""

    row: Array  # rising, with no row left out
    values: dict[int, Array]
    log_weights: Array
    n_effective: Array  # of each row; infinite unless it was sampled

    @property
    def starts(self) -> Array:
        return self.row.searchsorted(np.arange(len(self.n_effective) + 1))


def _runs(labels: Array) -> list[Array]:
    order = labels.argsort(kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def alike_columns(marks: Array) -> list[Array]:
    """Group the rows of (variable, row) that are marked alike."""
    if not marks.shape[1]:
        return []
    bits = np.ascontiguousarray(np.packbits(marks, axis=0).T)
    return _runs(np.unique(bits.view(f"V{bits.shape[1]}").ravel(), return_inverse=True)[1])


def find_groups(
    network: Network, order: Sequence[int] | Array, is_unknown: Array, active: Array
) -> Iterator[tuple[Group, Array]]:
    """Yield each distinct group with the rows that have it, in an order that does not depend on the other rows."""
    ranked, is_open = np.array(order), is_unknown & active
    if not len(rows := np.flatnonzero(is_open.any(axis=0))):
        return
    alike = [rows[run] for run in alike_columns(np.vstack([is_open[:, rows], active[:, rows]]))]
    firsts, width, place = [run[0] for run in alike], len(ranked), ranked.argsort()
    is_open, active = is_open[ranked][:, firsts].T, active[ranked][:, firsts].T
    edges = [(parent, child) for child, parents in enumerate(network.dag) for parent in parents]
    parents, children = place[np.array(edges, np.int64).reshape(-1, 2).T]
    pattern, edge = np.nonzero(is_open[:, parents] & active[:, children])
    ends = pattern * width + parents[edge], pattern * width + children[edge]
    labels = connected_components(coo_array((np.ones(len(edge)), ends), (is_open.size,) * 2), directed=False)[1]
    cells = np.union1d(np.flatnonzero(is_open), ends[1])
    found: dict[tuple[tuple[int, ...], tuple[int, ...]], list[Array]] = {}
    for run in _runs(labels[cells]):
        own, members = cells[run[0]] // width, cells[run] % width
        flags = is_open[own, members]
        key = tuple(ranked[members[flags]].tolist()), tuple(ranked[members[~flags]].tolist())
        found.setdefault(key, []).append(alike[own])
    for key in sorted(found):
        yield Group(network, *key), np.concatenate(found[key])
