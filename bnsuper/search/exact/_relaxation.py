"""The LP relaxation: a weight per candidate, summing to 1 per child, under a changing set of cuts.

HiGHS holds only the candidates that have been priced in, and is trusted for nothing. Its duals are
just multipliers: for *any* non-negative multipliers of valid cuts, each child's best adjusted
candidate gives a bound on all DAGs, and `_price` works that out over every candidate. A loose
tolerance or a failed solve can weaken a bound, but never falsify it.
"""

from collections.abc import Iterator
from typing import Self

import highspy
import numpy as np

from ..._runtime._budget import Budget
from ..._utils._typing import Array
from ..candidates._candidates import Candidates
from ._cuts import MOST_ENTRIES, NO_CUTS, Cuts, add_multiples

_FIRST_COLUMNS = 6  # per child
_NEW_COLUMNS = 4  # per child and round of pricing
_WORK_PER_RUN = 200_000  # so that Ctrl-C and the clock are seen
_MOST_RUNS = 200  # of one solve, in case it stalls


class Relaxation:
    RECENT = 2  # rounds; a cut that has been idle for so many does not outlast `shrunk`

    def __init__(self, candidates: Candidates, penalty: float, columns: Array) -> None:
        """Start with some ``columns``. An escape costs the ``penalty``."""
        self.candidates, self.cuts, self._penalty = candidates, NO_CUTS, penalty
        self.multipliers, self.idle_rounds = np.empty(0), np.empty(0, np.int64)
        n, n_candidates = candidates.n_variables, len(candidates.scores)
        self.columns = np.empty(0, np.int64)  # the candidate behind each LP column after the escapes
        self.shortfall = np.zeros(n_candidates)
        self.weights = np.empty(0)
        self._number = np.concatenate([np.full(n_candidates, -1), np.arange(n)]).astype(np.int32)
        self._alive = np.ones(n_candidates, np.bool_)
        self._highs = highs = highspy.Highs()
        for option, value in {"output_flag": False, "presolve": "off", "solver": "simplex"}.items():
            highs.setOptionValue(option, value)
        own, ones = np.arange(n, dtype=np.int32), np.ones(n)
        highs.addRows(n, ones, ones, 0, np.zeros(n, np.int32), own[:0], ones[:0])
        highs.addCols(n, penalty * ones, 0 * ones, np.inf * ones, n, own, own, ones)
        is_leading = np.arange(n_candidates) - candidates.starts[candidates.children] < _FIRST_COLUMNS
        is_leading[columns] = is_leading[candidates.starts[1:] - 1] = True
        self._add_columns(np.flatnonzero(is_leading))

    @property
    def is_full(self) -> bool:
        return len(self.cuts.columns) > MOST_ENTRIES

    def _add_columns(self, new: Array) -> None:
        n, n_new = self.candidates.n_variables, len(new)
        number = np.full(len(self._number), -1, np.int32)
        number[new] = np.arange(n_new)
        entries = self.cuts.renumber(number)
        rows = np.repeat(n + np.arange(len(entries.limits)), np.diff(entries.starts))
        rows = np.concatenate([self.candidates.children[new], rows]).astype(np.int32)
        owners = np.concatenate([np.arange(n_new), entries.columns])
        order = np.argsort(owners, kind="stable")
        starts = owners[order].searchsorted(np.arange(n_new)).astype(np.int32)
        values = np.concatenate([np.ones(n_new), entries.values])[order]
        upper = np.where(self._alive[new], np.inf, 0.0)
        self._highs.addCols(
            n_new, -self.candidates.losses[new], np.zeros(n_new), upper, len(rows), starts, rows[order], values
        )
        self._number[new] = n + len(self.columns) + np.arange(n_new)
        self.columns = np.concatenate([self.columns, new])

    def add_cuts(self, cuts: Cuts) -> None:
        rows, n_new = cuts.renumber(self._number), len(cuts.limits)
        starts, values = rows.starts[:-1].astype(np.int32), rows.values.astype(float)
        self._highs.addRows(
            n_new, np.full(n_new, -np.inf), rows.limits.astype(float), len(values), starts, rows.columns, values
        )
        self.cuts = self.cuts.join(cuts)
        self.multipliers = np.concatenate([self.multipliers, np.zeros(n_new)])
        self.idle_rounds = np.concatenate([self.idle_rounds, np.zeros(n_new, np.int64)])

    def drop_idle_cuts(self, patience: int) -> None:
        keep = self.idle_rounds < patience
        idle = np.flatnonzero(~keep)
        if len(idle) > 10 + len(keep) // 8 or (len(idle) and self.is_full):
            self._highs.deleteRows(len(idle), (self.candidates.n_variables + idle).astype(np.int32))
            self.cuts = self.cuts.select(keep)
            self.multipliers, self.idle_rounds = self.multipliers[keep], self.idle_rounds[keep]

    def allow(self, alive: Array) -> None:
        """Restrict the LP to the candidates that are ``alive``."""
        changed = self.columns[alive[self.columns] != self._alive[self.columns]]
        self._alive = alive.copy()
        if len(changed):
            upper = np.where(alive[changed], np.inf, 0.0)
            self._highs.changeColsBounds(len(changed), self._number[changed], np.zeros(len(changed)), upper)

    def _run(self, budget: Budget) -> None:
        highs = self._highs
        iteration_work = 2 + 0.02 * highs.getNumRow() + 0.001 * highs.getNumNz()
        highs.setOptionValue("simplex_iteration_limit", max(int(_WORK_PER_RUN / iteration_work), 50))
        for _ in range(_MOST_RUNS):
            highs.run()
            n_iterations = max(highs.getInfoValue("simplex_iteration_count")[1], 0)
            budget.spend(150 + iteration_work * (n_iterations + 15))
            is_paused = highs.getModelStatus() == highspy.HighsModelStatus.kIterationLimit
            if not is_paused or budget.exhausted():
                return

    def solve(self, budget: Budget, enough: float) -> float:
        """Solve and price until no candidate is missing or the bound falls to ``enough``. Return the bound."""
        n = self.candidates.n_variables
        while True:
            self._run(budget)
            solution = self._highs.getSolution()
            self.weights = np.array(solution.col_value)[n:] if solution.value_valid else np.zeros(len(self.columns))
            if solution.dual_valid:  # HiGHS minimises the negated loss, so a binding cut has a negative dual
                duals = -np.array(solution.row_dual)[n:]
                self.multipliers = np.where((duals > 0) & (duals < np.inf), duals, 0.0)
            bound = self._price()
            budget.spend(0.01 * len(self.shortfall) + 0.001 * len(self.cuts.columns))
            missing = self._missing_columns() if bound > enough else np.empty(0, np.int64)
            if not len(missing) or budget.exhausted():
                break
            self._add_columns(missing)
        if solution.value_valid:
            is_slack = np.array(solution.row_value)[n:] < self.cuts.limits - 1e-6
            self.idle_rounds = np.where(is_slack, self.idle_rounds + 1, 0)
        return bound

    def _price(self) -> float:
        """Return the bound, and note how far each candidate's adjusted score falls short of its child's best."""
        candidates = self.candidates
        charges = np.zeros(len(self._number))
        add_multiples(self.cuts, self.multipliers, charges)
        adjusted = np.where(self._alive, candidates.scores - charges[: len(self._alive)], -np.inf)
        best = np.maximum.reduceat(adjusted, candidates.starts[:-1])
        self.shortfall = np.nan_to_num(best)[candidates.children] - adjusted
        return float(best.sum() + self.multipliers @ self.cuts.limits)

    def _missing_columns(self) -> Array:
        """Return the best few absent candidates of each child that beat all its present ones."""
        children, starts = self.candidates.children, self.candidates.starts
        present = np.minimum.reduceat(np.where(self._number[: len(children)] >= 0, self.shortfall, np.inf), starts[:-1])
        better = np.flatnonzero(self.shortfall < present[children] - 1e-9)
        better = better[np.lexsort((self.shortfall[better], children[better]))]
        return better[np.arange(len(better)) - children[better].searchsorted(children[better]) < _NEW_COLUMNS]

    def solution(self) -> tuple[Array, Array]:
        """Return the candidates that have weight, rising, and their weights."""
        used = np.flatnonzero(self.weights > 1e-6)
        used = used[np.argsort(self.columns[used])]
        return self.columns[used], self.weights[used]

    def fractional_rows(self, most: int, rng: np.random.Generator) -> Iterator[tuple[float, Array]]:
        """Yield the weights of some fractional basic columns, each with its row of the inverse basis."""
        if self._highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return
        n = self.candidates.n_variables
        basic = np.asarray(self._highs.getBasicVariables()[1])
        weights = np.where(basic >= n, self.weights[np.maximum(basic - n, 0)], 0.0)
        for row in rng.permutation(np.flatnonzero(np.abs(weights - 0.5) < 0.45))[:most].tolist():
            yield weights[row], np.asarray(self._highs.getBasisInverseRow(row)[1])

    def shrunk(self, keep: Array) -> Self:
        """Return the relaxation of the candidates marked ``keep``, with the cuts that now bind."""
        with_escapes = np.concatenate([keep, np.ones(self.candidates.n_variables, np.bool_)])
        number = np.where(with_escapes, np.cumsum(with_escapes) - 1, -1).astype(np.int32)
        present = number[self.columns]
        smaller = type(self)(self.candidates.select(np.flatnonzero(keep)), self._penalty, present[present >= 0])
        smaller.add_cuts(self.cuts.select(self.idle_rounds < self.RECENT).renumber(number))
        return smaller
