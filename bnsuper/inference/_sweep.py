"""Every marginal, or many draws, of a discrete network given one row."""

from typing import NamedTuple

import numpy as np

from .._utils._limits import MAX_INFERENCE_CELLS
from .._utils._typing import Array
from ._buckets import DONE, IMPOSSIBLE, NO_ROOM, Buckets, calibrate, make_buckets
from ._eliminator import Eliminator
from ._planning import make_plan
from ._weighting import pick_from

_FEW_CELLS = 2**21  # not worth planning twice


class _Pass(NamedTuple):
    status: int
    n_cells: int
    variables: Array  # the unknown ones that it takes in
    marginals: Array
    buckets: Buckets


class Sweeper:
    """Questions given one row of codes, with -1 for unknown. If it is impossible, the answer is None."""

    def __init__(self, eliminator: Eliminator, row: Array, forced: Array) -> None:
        self._eliminator, self._model, self._forced = eliminator, eliminator.model, forced
        self._row = np.where(self._model.n_states == 1, 0, row).astype(np.int32)
        self._plan, tables = make_plan(len(row), int(np.count_nonzero(self._row < 0))), self._model.tables
        self._floors = np.minimum.reduceat(np.where(tables > 0, tables, 1), self._model.table_starts[:-1])

    def marginals(self) -> dict[int, Array] | None:
        """Return the distributions of the unknown variables, but for any that the engine must be asked for."""
        whole = self._run(np.flatnonzero(self._row < 0), _FEW_CELLS)
        groups = self._groups(whole) if whole.status == NO_ROOM else [(whole.variables, 0)]
        answers: dict[int, Array] = {}
        for wanted, n_cells in groups:
            status, _, variables, marginals = (self._run(wanted, n_cells) if n_cells else whole)[:-1]
            if status == IMPOSSIBLE:
                return None
            if status == DONE:
                answers |= {v: marginals[v, : self._model.n_states[v]] for v in variables.tolist()}
        return answers

    def _groups(self, whole: _Pass) -> list[tuple[Array, int]]:
        """The ancestors of one variable at a time may cost far less than all the variables together."""
        groups, is_left = [], self._row < 0
        for variable in self._model.order[::-1]:
            if is_left[variable] and (part := self._run(np.array([variable]), 0)).n_cells <= MAX_INFERENCE_CELLS:
                groups.append((part.variables, part.n_cells))
                is_left[part.variables] = False
        groups = self._merged(groups)
        is_cheaper = whole.n_cells <= min(sum(n_cells for _, n_cells in groups), MAX_INFERENCE_CELLS)
        return [(whole.variables, whole.n_cells)] if is_cheaper else groups

    def _merged(self, groups: list[tuple[Array, int]]) -> list[tuple[Array, int]]:
        """Groups of like cost often share their costly part, and then pay for it once."""
        merged: list[tuple[Array, int]] = []
        for variables, n_cells in sorted(groups, key=lambda group: group[1]):
            if merged and n_cells > _FEW_CELLS // 32:
                both = self._run(np.append(merged[-1][0], variables), 0)
                if both.n_cells < min(merged[-1][1] + n_cells, MAX_INFERENCE_CELLS):
                    merged[-1] = both.variables, both.n_cells
                    continue
            merged.append((variables, n_cells))
        return merged

    def draw(self, n_rows: int, rng: np.random.RandomState) -> dict[int, Array] | None:
        """Return independent draws of the unknown ancestors of the evidence."""
        done = self._run(np.empty(0, np.int64), _FEW_CELLS)
        if done.status == NO_ROOM and done.n_cells <= MAX_INFERENCE_CELLS:
            done = self._run(done.variables, done.n_cells)
        if done.status != DONE:
            return self._draw_in_logs(done.variables, n_rows, rng)
        buckets, n_states, values = done.buckets, self._model.n_states, dict[int, Array]()
        for variable in sorted(done.variables.tolist(), key=lambda variable: -buckets.rank[variable]):
            bucket = buckets.arena[buckets.start[variable] : buckets.message_start[variable]]
            cell = np.zeros(n_rows, np.int64)
            for axis in buckets.axes[variable, : buckets.n_scope[variable]][::-1]:
                cell = cell * n_states[axis] + values[axis]
            values[variable] = pick_from(bucket.reshape(n_states[variable], -1).T, cell, rng)
        return values

    def _draw_in_logs(self, variables: Array, n_rows: int, rng: np.random.RandomState) -> dict[int, Array] | None:
        """Eliminate anew for each row, which is slow but cannot underflow."""
        row = self._row[:, None]
        if self._eliminator.log_probabilities(row, self._forced)[0] == -np.inf:
            return None
        drawn = self._eliminator.draw(row.repeat(n_rows, axis=1), 1, int(rng.randint(2**31 - 1)), forced=self._forced)
        return {variable: drawn[variable, 0] for variable in variables.tolist()}

    def _run(self, wanted: Array, room: int) -> _Pass:
        """With too little room, only count the cells."""
        model, row, marked = self._model, self._row, self._row.copy()
        marked[wanted] = 0
        buckets, marginals = make_buckets(len(row), room), np.zeros((len(row), model.n_states[row < 0].max(initial=0)))
        status, n_cells = calibrate(
            model, self._plan, buckets, row, marked, self._forced, self._floors, float(MAX_INFERENCE_CELLS), marginals
        )
        return _Pass(status, int(n_cells), np.flatnonzero(self._plan.relevant & (row < 0)), marginals, buckets)
