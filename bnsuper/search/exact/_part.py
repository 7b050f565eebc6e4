"""One independent part of an exact search, and the choice of a method for it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..._graphs._subsets import MAX_COMPONENT, count_subsets
from ..._runtime._budget import Budget
from ..._utils._typing import Array
from ..candidates._candidates import Candidates
from ._branch_and_cut import BranchAndCut
from ._dp import MAX_SUBSETS, solve_by_dp, work_per_subset
from ._order import Annealer
from ._recombination import recombine

_LEAST_LP_WORK = 4000  # what branch-and-cut costs on even an easy part
_MOST_RECOMBINATION_WORK = 1_000_000
_ORDER_TRIALS = 50  # per variable and run
_ORDER_PATIENCE = 6  # runs without a gain


def tolerance_for(score: float) -> float:
    return 1e-7 + 1e-10 * abs(score)


class Part:
    def __init__(
        self,
        candidates: Candidates,
        choice: Array,
        solver: str,
        seed: int,
        skeleton: tuple[Array, int] | None,
        tree_class: type[BranchAndCut] = BranchAndCut,
    ) -> None:
        self.candidates, self.is_finished = candidates, False
        self._solver, self._seed, self._skeleton = solver, seed, skeleton
        self._choice, self._tree_class = choice, tree_class
        self._bound = float(candidates.scores[candidates.starts[:-1]].sum())
        self._tolerance = tolerance_for(self._bound)
        self._tree: BranchAndCut | None = None
        self._search: Annealer | None = None
        self._tree_work = 0.0

    @property
    def choice(self) -> Array:
        return self._choice if self._search is None else self._search.best

    @property
    def gap(self) -> float:
        if self.is_finished and self._solver != "order":
            return 0.0
        bound = self._bound if self._tree is None else self._tree.bound
        return max(bound - float(self.candidates.scores[self.choice].sum()), 0.0)

    def advance(self, budget: Budget, work: float, report: Callable[[], None]) -> None:
        """Take a turn. Branch-and-cut stops after about ``work``; the other methods run to their end."""
        if budget.exhausted():
            return
        if self._solver == "order":
            self._search_orders(budget, report)
        elif n_subsets := self._subsets_if_dp_is_next(budget):
            choice = solve_by_dp(self.candidates, self._neighbours, n_subsets, budget)
            if choice is not None:
                self._choice, self._search, self._tree, self.is_finished = choice, None, None, True
        else:
            turn = budget.share(work=work)
            if self._tree is None:
                self._search = Annealer(self.candidates, self._choice, self._seed)
                self._search.improve(turn, 0)
                self._tree = self._tree_class(self._search, self._tolerance, self._seed)
            elif self._tree_class is BranchAndCut:  # a plunging tree finds its own incumbents
                assert self._search is not None
                recombine(self._search, self._tolerance, self._rng, turn.share(0.5, work=_MOST_RECOMBINATION_WORK))
            self.is_finished = self._tree.run(turn.share(), report)
            self._tree_work += turn.spent
            if self.is_finished:
                self._tree = None
        report()

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self._seed)

    @cached_property
    def _neighbours(self) -> Array:
        if self._skeleton is not None:
            return self._skeleton[0]
        skeleton = np.zeros((self.candidates.n_variables,) * 2, np.bool_)
        skeleton[self.candidates.edges] = True
        return skeleton | skeleton.T

    def _subsets_if_dp_is_next(self, budget: Budget) -> int | None:
        """The cost of the DP is known and that of a tree is not, so "auto" switches once the tree has cost as much."""
        if self._skeleton is not None:
            return self._skeleton[1]
        if self._solver == "ilp" or self.candidates.n_variables > MAX_COMPONENT:
            return None
        affordable = min(max(_LEAST_LP_WORK, self._tree_work), budget.work_left) / work_per_subset(self.candidates)
        return count_subsets(self._neighbours, min(affordable, MAX_SUBSETS))

    def _search_orders(self, budget: Budget, report: Callable[[], None]) -> None:
        self._search = search = Annealer(self.candidates, self._choice, self._seed)
        n_fruitless = 0
        while n_fruitless < _ORDER_PATIENCE and not budget.exhausted():
            before = search.best_score
            search.anneal(budget, _ORDER_TRIALS * self.candidates.n_variables)
            n_fruitless = 0 if search.best_score > before else n_fruitless + 1
            report()
        self.is_finished = not budget.exhausted()
