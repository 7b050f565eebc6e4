"""The E-step of EM under a network that the caller gives: hidden variables are integrated out, and gaps are drawn.

A gap with nothing known below it says nothing of its family, and stays a gap. The others are the states of Markov
chains, in copies of the rows.
"""

import math
from dataclasses import replace

import numpy as np

from .._graphs._dag import children_of, topological_order
from .._utils._typing import Array, Dag
from ..inference._ancestors import Ancestry
from ..inference._eliminator import Eliminator
from ..inference._model import flat_tables
from ..inference._slices import slice_step
from ..inference._weighting import inputs_of
from ..models._network import Network
from ._copies import SMALL_TABLE_ROWS
from ._gibbs import Gaps, advance
from ._quadrature import MOST_CELLS, Points, has_normal_posterior, integrate

MOST_ROW_CELLS = 2**12  # of exact inference; a harder row is redrawn a part at a time
_FEW_CASES, _MOST_CASES = 16, 256  # combinations of the hidden states; the first are summed on any table
_LEAST_DRAWS, _MOST_DRAWS, _N_SWEEPS = 2, 200, 2
# Stands in for a table's zeros, so that a row which they rule out is explained by breaking as few as can be.
_NEARLY_NEVER = 1e-30


def can_sum(n_cases: int, n_cells: int) -> bool:
    return n_cases <= min(max(MOST_CELLS // n_cells, _FEW_CASES), _MOST_CASES)


def _without_zeros(model: Network) -> Network:
    pairs = zip(model.parameters, model.is_continuous)
    return replace(model, parameters=[own if is_it else np.maximum(own, _NEARLY_NEVER) for own, is_it in pairs])


class Expectation:
    def __init__(self, dag: Dag, n_states: Array, is_continuous: Array, values: Array, is_set: Array | None) -> None:
        """``values`` are (variable, row), with NaN for unknown. A value that was set has no family."""
        values = np.where((~is_continuous & (n_states == 1))[:, None], 0, values)
        is_unknown, self._rng, self.n_rows = np.isnan(values), np.random.RandomState(0), values.shape[1]
        is_forced = np.zeros_like(is_unknown) if is_set is None else is_set & ~is_unknown
        is_active = Ancestry.of(dag).mark(~is_unknown, is_forced)
        self.hidden = np.flatnonzero(is_unknown.all(axis=1) & is_active.any(axis=1)).tolist()
        if not can_sum(math.prod(n_states[v] for v in self.hidden if not is_continuous[v]), values.size):
            self.hidden = [variable for variable in self.hidden if is_continuous[variable]]
        is_open = is_unknown & is_active
        is_open[self.hidden] = False
        self.is_exact = not is_open.any()
        self.n_draws = max(
            min(SMALL_TABLE_ROWS // self.n_rows, _MOST_DRAWS), min(_LEAST_DRAWS, MOST_CELLS // 16 // values.size), 1
        )
        self.n_copies = 1 if self.is_exact else self.n_draws
        self._values, self._is_open, self._is_forced, self._is_active = (
            np.tile(each, self.n_copies) for each in (values, is_open, is_forced, is_active)
        )
        self.counts = self._is_active if is_set is None else self._is_active & ~np.tile(is_set, self.n_copies)
        self._chains: Array | None = None

    def start_from(self, values: Array) -> None:
        """Take one or more complete copies of the rows."""
        self._chains = values.take(np.arange(self._values.shape[1]), axis=1, mode="wrap")

    def _forwards(self, model: Network, values: Array) -> Array:
        """Fill the gaps, in place, each from its parents alone."""
        for variable in topological_order(model.dag):
            if len(rows := np.flatnonzero(np.isnan(values[variable]))):
                parents = {parent: values[parent, rows] for parent in model.dag[variable]}
                inputs = inputs_of(model, variable, parents, len(rows))
                values[variable, rows] = model.local(variable).draw(inputs, self._rng)
        return values

    def _sweep_plain(self, model: Network, chains: Array, rows: Array) -> None:
        if not model.is_continuous.any():
            codes, most = np.fmax(self._values[:, rows], -1).astype(np.int32), 2 * int(model.n_states.max())
            drawn = Eliminator(flat_tables(model)).draw(codes, 1, 0, max(MOST_ROW_CELLS, most))[:, 0]
            is_done = drawn.min(axis=0) >= 0
            chains[:, rows[is_done]], rows = drawn[:, is_done], rows[~is_done]
        if len(rows):
            known = np.ascontiguousarray(self._values[:, rows].T)
            owners, variables = np.nonzero(np.isnan(known))
            gaps = Gaps(
                known, owners.searchsorted(np.arange(len(rows))), chains[variables, rows[owners]][:, None].copy()
            )
            advance(model, gaps, 0, int(self._rng.randint(2**31 - 1)), _N_SWEEPS)
            chains[variables, rows[owners]] = gaps.drawn[:, 0]

    def _sweep(self, model: Network, chains: Array, rows: Array) -> None:
        children = children_of(model.dag)
        for variable in topological_order(model.dag) * _N_SWEEPS:
            if len(own := rows[np.isnan(self._values[variable, rows]) & self._is_active[variable, rows]]):
                counts = {child: self._is_active[child, own] for child in children[variable]}
                blanket = {variable, *counts}.union(*(model.dag[member] for member in (variable, *counts)))
                columns = {member: chains[member, own] for member in blanket}
                chains[variable, own] = slice_step(model, variable, columns, counts, self._rng)

    def _drawn(self, model: Network, points: Points, n_draws: int) -> Array:
        """The few points of a normal posterior have its moments but not its shape, so there it takes random ones."""
        if (n_measured := np.count_nonzero(model.is_continuous[self.hidden])) and has_normal_posterior(
            model, self.hidden
        ):
            half = self._rng.normal(size=(n_measured, -(-n_draws // 2), len(points.logs)))
            points = integrate(model, points.values, self._is_active, self.hidden, np.hstack([half, -half]))
        return points.drawn(n_draws, self._rng)

    def points(self, model: Network) -> Points:
        """Redraw any gaps that bear on a known value, and integrate. It has ``n_copies`` of the rows."""
        model, values = _without_zeros(model), self._values
        if not self.is_exact:
            if self._chains is None:
                self._chains = self._forwards(model, values.copy())
            rows = np.flatnonzero(self._is_open.any(axis=0))
            is_ordinary = ~self._is_forced[:, rows].any(axis=0) & model.is_plain
            if is_ordinary.any():
                self._sweep_plain(model, self._chains, rows[is_ordinary])
            self._sweep(model, self._chains, rows[~is_ordinary])
            values = np.where(self._is_open, self._chains, values)
        points = integrate(model, values, self._is_active, self.hidden)
        if self._chains is not None and not self.is_exact:
            self._chains[self.hidden] = self._drawn(model, points, 1)[self.hidden]
        return points

    def completed(self, model: Network, points: Points) -> Array:
        """Return ``n_draws`` copies of the rows, without any gap."""
        n_each = self.n_draws // self.n_copies
        values = self._drawn(_without_zeros(model), points, n_each)
        values[self.hidden] = np.where(np.tile(self._is_active[self.hidden], n_each), values[self.hidden], np.nan)
        return self._forwards(model, values)
