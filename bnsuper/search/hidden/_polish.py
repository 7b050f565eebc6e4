"""Improving the edges of a linear model with hidden causes, by the likelihood of its observed variables."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._graphs._dag import to_adjacency, to_dag
from ..._runtime._budget import Budget
from ..._runtime._random import Rng
from ..._utils._typing import Array
from ...scores._covariances import score_of_covariances
from ...stats.gaussian._paths import Pairs, PathModel
from .._space import Space
from ..local._order_search import Effort, improve

_TOLERANCE, _ROUGH_TOLERANCE = 0.05, 0.5  # in the score's own units
_MOST_STEPS, _FEW_STEPS = 25, 4  # of a fit, and of a rough one
_MARGIN, _SHAKE = 1 / 3, 4.0  # times the charge for an edge
_REORDERING = Effort(2e4, n_restarts=1)
_CANDIDATES_PER_VARIABLE = 4  # absent edges, by their gradients, that get a score test
_N_SINGLE_TRIES, _MOST_ROUNDS, _MOST_REORDERINGS = 2, 40, 4
_LEAST_NEW_SHARE = 1e-4  # of an edge's information; if the other parameters have the rest, it adds nothing


class Rules(NamedTuple):
    """What the observed variables may do. Matrices are [child, parent]."""

    allowed: Array
    required: Array
    may_be_child: Array  # of a cause
    may_be_parent: Array  # of a cause
    is_later: Array  # [a, b]: knowledge puts a after b, so no cause may lead from a to b
    counts_as_parent: Array  # towards the limit on parents, which the terms of a curve do not
    max_parents: int
    max_hidden: int


def ancestry(is_edge: Array) -> Array:
    """Mark [v, u] where u is v or one of its ancestors."""
    reach = (is_edge | np.identity(len(is_edge), np.bool_)).astype(np.float32)
    while not np.array_equal(further := np.minimum(reach @ reach, 1), reach):
        reach = further
    return reach > 0


class Charges(NamedTuple):
    parameter: float
    edge: float  # beside that for its parameter

    @property
    def slope(self) -> float:
        return self.parameter + self.edge

    def for_causes(self, is_edge: Array, n_observed: int) -> float:
        """Each pays a margin beside its edges, lest it win a tie. One with just two edges has one parameter."""
        n_edges = is_edge[:, n_observed:].sum(axis=0) + is_edge[n_observed:].sum(axis=1)
        return float(_MARGIN * self.slope * len(n_edges) - self.parameter * np.count_nonzero(n_edges == 2))


class Polisher:
    def __init__(self, rules: Rules, n_samples: float, charges: Charges, seed: int, budget: Budget) -> None:
        self.rules, self.n_samples, self.budget, self._seed = rules, n_samples, budget, seed
        self._charges, self.charge = charges, charges.slope

    def score(self, model: PathModel) -> float:
        charge = self.charge * model.is_edge.sum() + self._charges.for_causes(model.is_edge, model.n_observed)
        return self.n_samples * model.log_likelihood - charge

    def with_rules(self, rules: Rules, share_of_charges: float) -> "Polisher":
        charges = Charges(*(share_of_charges * own for own in self._charges))
        return Polisher(rules, self.n_samples, charges, self._seed, self.budget)

    def best_of(self, model: PathModel, *others: PathModel) -> PathModel:
        """The first wins any tie."""
        best = max(others, key=self.score, default=model)
        return best if self.score(best) > self.score(model) + _TOLERANCE else model

    def _fitted(self, model: PathModel, is_rough: bool) -> PathModel:
        tolerance, most_steps = (_ROUGH_TOLERANCE, _FEW_STEPS) if is_rough else (_TOLERANCE, _MOST_STEPS)
        return model.fitted(tolerance / self.n_samples, 0 if self.budget.out_of_time() else most_steps)

    def _space(self, is_edge: Array) -> tuple[Array, Array]:
        """Return the edges that are allowed, and those that are required."""
        rules, n = self.rules, len(self.rules.allowed)
        allowed, required = ~np.identity(len(is_edge), np.bool_), np.zeros_like(is_edge)
        allowed[:n, :n], required[:n, :n] = rules.allowed, rules.required
        allowed[:n, n:], allowed[n:, :n] = rules.may_be_child[:, None], rules.may_be_parent
        if rules.is_later.any():
            reach = ancestry(is_edge)
            above, below = reach[n:, :n].astype(np.float32), reach[:n, n:].T.astype(np.float32)
            allowed[:n, n:] &= (above @ rules.is_later == 0).T
            allowed[n:, :n] &= below @ rules.is_later.T == 0
            allowed[n:, n:] &= below @ rules.is_later.T @ above.T == 0
        return allowed, required

    def is_legal(self, is_edge: Array) -> bool:
        n, reach = len(self.rules.allowed), ancestry(is_edge)
        counts = is_edge[:, :n] @ self.rules.counts_as_parent.astype(int) + is_edge[:, n:].sum(axis=1)
        through_causes = reach[:n, n:].astype(np.float32) @ reach[n:, :n].astype(np.float32) > 0
        is_sound = not (reach.T & is_edge).any() and not (through_causes & self.rules.is_later.T).any()
        return is_sound and counts.max() <= self.rules.max_parents and is_edge[:n, n:].sum(axis=0).min(initial=2) > 1

    def _tests(self, model: PathModel) -> tuple[list[tuple[float, int, int]], list[tuple[float, int, int]]]:
        """Return the edges to drop by Wald tests, and to add by score tests, each with its gain, best first."""
        is_edge, n, free = model.is_edge, model.n_observed, model.free
        (allowed, required), least = self._space(is_edge), 2 * self.charge / self.n_samples
        inverse, n_slopes = model.solve(np.identity(len(free.children))), int(is_edge.sum())
        step = inverse @ model.gradients[free]

        absent = Pairs(*np.nonzero(allowed & ~is_edge & ~ancestry(is_edge).T))
        own, gradients = model.own_information(absent).clip(1e-12), model.gradients[absent]
        best = np.argsort(-(gradients**2) / own)[: _CANDIDATES_PER_VARIABLE * len(is_edge)]
        absent, own = Pairs(absent.children[best], absent.parents[best]), own[best]
        across = model.information(absent, free)
        new = own - ((across @ inverse) * across).sum(axis=1)
        gains = np.where(new > _LEAST_NEW_SHARE * own, (gradients[best] - across @ step) ** 2 / new.clip(1e-12), 0)
        order = np.argsort(-gains)[: np.count_nonzero(gains > least)]
        additions = list(zip(gains[order] - least, absent.children[order], absent.parents[order]))

        # Only the product of the two slopes of a cause of two is known, so each alone would seem needless.
        slopes, inverse = model.slopes[is_edge] + step[:n_slopes], inverse[:n_slopes, :n_slopes].copy()
        children, parents, is_open = free.children[:n_slopes], free.parents[:n_slopes], ~required[is_edge]
        n_children, drops = is_edge[:n].sum(axis=0), list[tuple[float, int, int]]()
        while True:
            is_open &= (parents < n) | (children >= n) | (n_children[parents] > 2)
            losses = np.where(is_open, slopes**2 / inverse.diagonal().clip(1e-300), np.inf)
            if losses.min(initial=np.inf) >= least:
                return drops, additions
            column = inverse[:, i := int(losses.argmin())].copy()
            slopes -= column * (slopes[i] / column[i])
            inverse -= np.outer(column, column / column[i])
            is_open[i] = False
            n_children[parents[i]] -= children[i] < n
            drops.append((least - losses[i], children[i], parents[i]))

    def _changes(self, model: PathModel) -> Iterator[Array]:
        """Yield graphs that the tests favour: many changes at once, and then single ones."""
        drops, additions = self._tests(model)
        if len(drops) + len(additions) > 1:
            is_edge, touched = model.is_edge.copy(), set[int]()
            for _, child, parent in drops:
                is_edge[child, parent] = False
            for gain, child, parent in additions:  # edges that share an end may mend one and the same misfit
                ends = {end for end in (child, parent) if end < model.n_observed} or {child, parent}
                if gain >= additions[0][0] / 4 and touched.isdisjoint(ends):
                    is_edge[child, parent], touched = True, touched | ends
            yield is_edge
        for _, child, parent in (*additions[:_N_SINGLE_TRIES], *drops[:1]):
            is_edge = model.is_edge.copy()
            is_edge[child, parent] ^= True
            yield is_edge

    def _step(self, model: PathModel, is_rough: bool) -> PathModel:
        """Return a better model, or this one."""
        for is_edge in filter(self.is_legal, () if self.budget.out_of_time() else self._changes(model)):
            if (other := self.best_of(model, self._fitted(model.with_edges(is_edge), is_rough))) is not model:
                return other
        return model

    def glanced(self, model: PathModel) -> PathModel:
        """Fit roughly, and take one step."""
        return self._step(self._fitted(model, is_rough=True), is_rough=True)

    def climbed(self, model: PathModel, is_rough: bool = True) -> PathModel:
        """Add and drop edges while that gains."""
        model = self._fitted(model, is_rough)
        for _ in range(_MOST_ROUNDS):
            if (better := self._step(model, is_rough)) is model:
                break
            model = better
        return model

    def _reordered(self, model: PathModel, charge: float) -> PathModel:
        if self.budget.out_of_time():
            return model
        (allowed, required), start = self._space(model.is_edge), to_dag(model.is_edge.T)
        most = min(max(self.rules.max_parents, *map(len, start)), len(start))
        space = Space(np.ascontiguousarray((allowed | model.is_edge).T), to_dag(required.T), most)
        scorer, clock = score_of_covariances(model.completed, self.n_samples, charge), Budget(self.budget.seconds_left)
        is_edge = to_adjacency(improve(scorer, space, start, clock, Rng(self._seed), _REORDERING)).T
        if np.array_equal(is_edge, model.is_edge) or not self.is_legal(is_edge):
            return model
        other = self.climbed(model.with_edges(is_edge), is_rough=False)
        return model if np.array_equal(other.is_edge, model.is_edge) else self.best_of(model, other)

    def polished(self, model: PathModel) -> PathModel:
        """Also turn edges round."""
        model = self.climbed(model, is_rough=False)
        for _ in range(_MOST_REORDERINGS):
            if (better := self._reordered(model, self.charge)) is model:
                break
            model = better
        return model

    def shaken(self, model: PathModel) -> PathModel:
        """Completed covariances overstate each edge that they came from, so search on them at a higher charge too."""
        for _ in range(_MOST_REORDERINGS):
            if (better := self._reordered(model, _SHAKE * self.charge)) is model:
                break
            model = self.polished(better)
        return model
