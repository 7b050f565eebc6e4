"""A part too large for one tree, solved through its *core*: the candidates that the LP leaves in doubt.

A DAG with a candidate that falls short by some margin scores at least that much less than the LP's bound.
So the core for the margin between bound and incumbent holds every better DAG. In it many variables are
settled, and the rest make much smaller parts. A narrower core comes first, to find a good incumbent.
"""

import math
from collections.abc import Callable

import numpy as np

from ..._runtime._budget import Budget
from ..._utils._typing import Array
from ..candidates._candidates import Candidates
from ._ascent import ascend
from ._centring import Prices, centred_prices
from ._cuts import Cluster, CutWriter
from ._order import Annealer
from ._part import Part, tolerance_for
from ._pieces import bypass_settled, split
from ._plunging import PlungingTree, separate_everywhere, without_weak_giants
from ._relaxation import Relaxation
from ._separation import find_pairs, make_support, round_to_order

_MOST_FIRST_PAIRS = 4  # per variable
_PATIENCE = 4  # rounds that a cut may stay idle
_STALL = 0.02  # the share of the bound's fall so far that two more rounds must add
_NARROW_CORE = 1.5  # candidates per variable
_NARROW_ENOUGH = 0.75  # the share of the whole gap that may be left in the narrow core
_REBUILD_BELOW = 0.6  # the share of its candidates at which a core is worth starting afresh
_TURN = 50_000


class _Core:
    """The incumbent and the candidates that fall short by less than ``margin``, as independent parts."""

    def __init__(self, search: Annealer, prices: Prices, margin: float, solver: str, seed: int) -> None:
        self.margin = margin
        self._candidates, self._origin = bypass_settled(search.candidates, prices.shortfall < margin, search.best)
        self._choice = self._origin.searchsorted(search.best)
        parents = self._candidates.parents[self._choice]
        self._pieces = list(split(self._candidates, self._choice))
        self.parts = []
        for piece in self._pieces:
            position = np.full(len(parents) + 1, -1, np.int32)
            position[piece.variables] = np.arange(len(piece.variables))
            start = piece.candidates.within(position[parents[piece.variables]])
            self.parts.append(Part(piece.candidates, start, solver, seed, None, PlungingTree))

    @property
    def choice(self) -> Array:
        for piece, part in zip(self._pieces, self.parts):
            self._choice[piece.variables] = piece.origin[part.choice]
        return self._origin[self._choice]


class LargePart:
    """Takes the place of a `Part`."""

    def __init__(self, candidates: Candidates, choice: Array, solver: str, seed: int) -> None:
        self.candidates, self.is_finished = candidates, False
        self._solver, self._seed, self._rng = solver, seed, np.random.default_rng(seed)
        self._search = Annealer(candidates, choice, seed)
        self._bound = float(candidates.scores[candidates.starts[:-1]].sum())
        self._tolerance = tolerance_for(self._bound)
        self._relaxation: Relaxation | None = None
        self._lp_bounds: list[float] = []
        self._prices: Prices | None = None
        self._core: _Core | None = None

    @property
    def choice(self) -> Array:
        return self._search.best

    @property
    def gap(self) -> float:
        return 0.0 if self.is_finished else max(self._bound - self._search.best_score, 0.0)

    def advance(self, budget: Budget, work: float, report: Callable[[], None]) -> None:
        """Take a turn of about ``work``."""
        end = budget.spent + work
        while not self.is_finished and budget.spent < end and not budget.exhausted():
            if self._prices is None:
                self._cut(budget)
            else:
                self._search_core(self._prices, budget)
            self.is_finished |= self.gap <= self._tolerance
            report()

    def _add_cuts(self, relaxation: Relaxation, clusters: list[Cluster]) -> None:
        writer = CutWriter(self.candidates)
        writer.write_clusters(clusters)
        relaxation.add_cuts(writer.cuts())

    def _cut(self, budget: Budget) -> None:
        """Solve the LP of the whole part and add a round of cuts, or once that has stalled, fix the prices."""
        candidates, search, bounds = self.candidates, self._search, self._lp_bounds
        if self._relaxation is None:
            search.improve(budget, 0)
            self._relaxation = Relaxation(candidates, 2 * self.gap + 1, search.best)
            if len(pairs := find_pairs(candidates)) <= _MOST_FIRST_PAIRS * candidates.n_variables:
                self._add_cuts(self._relaxation, pairs)
        relaxation = self._relaxation
        self._bound = min(self._bound, relaxation.solve(budget, search.best_score + self._tolerance))
        if budget.exhausted():
            return
        bounds.append(self._bound)
        support = make_support(candidates, *relaxation.solution())
        search.improve(budget, 0, round_to_order(support))
        expected, order = ascend(candidates, relaxation.shortfall, budget)
        if order is not None:
            search.improve(budget, 0, order)
        has_stalled = len(bounds) > 3 and bounds[-3] - bounds[-1] <= _STALL * (bounds[1] - bounds[-1])
        if has_stalled or relaxation.is_full:
            binds = relaxation.multipliers > 0
            self._prices = centred_prices(
                candidates, relaxation.cuts.select(binds), relaxation.multipliers[binds], budget
            )
            self._relaxation = None
        else:
            relaxation.drop_idle_cuts(_PATIENCE)
            self._add_cuts(relaxation, separate_everywhere(support, self._rng, budget) + without_weak_giants(expected))

    def _search_core(self, prices: Prices, budget: Budget) -> None:
        search = self._search
        if self._core is None:
            rank = min(int(_NARROW_CORE * self.candidates.n_variables), len(prices.shortfall) - 1)
            self._build_core(
                prices, min(np.partition(prices.shortfall, rank)[rank], prices.bound - search.best_score), budget
            )
        assert self._core is not None
        core = self._core
        for part in core.parts:
            if not part.is_finished:
                part.advance(budget, _TURN, lambda: None)
        choice, core_gap = core.choice, math.fsum(part.gap for part in core.parts)
        search.offer(choice)
        inside = float(self.candidates.scores[choice].sum()) + core_gap
        self._bound = min(self._bound, max(inside, prices.bound - core.margin))
        needed = prices.bound - search.best_score
        if needed > core.margin:
            is_outgrown = core_gap <= _NARROW_ENOUGH * needed
        else:
            is_outgrown = (prices.shortfall < needed).sum() < _REBUILD_BELOW * (prices.shortfall < core.margin).sum()
        if is_outgrown and self.gap > self._tolerance:
            search.improve(budget, 0)
            self._build_core(prices, prices.bound - search.best_score, budget)

    def _build_core(self, prices: Prices, margin: float, budget: Budget) -> None:
        self._core = _Core(self._search, prices, margin, self._solver, self._seed)
        budget.spend(20 * int(np.count_nonzero(prices.shortfall < margin)))
