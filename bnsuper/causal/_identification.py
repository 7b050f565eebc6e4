"""Recipes for a DAG in which some variables are hidden. Those come last, from ``n_observed`` on."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._graphs._dag import children_of, topological_order
from .._graphs._separation import (
    bearing_on,
    causal_nodes,
    connected_to,
    observed_adjustment,
    open_path,
    optimal_adjustment,
    reached,
    reached_from,
    without_edges,
)
from .._utils._typing import Array, Dag
from ..stats.gaussian._paths import unidentified
from ._recipes import FITTED, FRONT_DOOR, INSTRUMENT, Recipe, Stage, Unidentified


class OpenPath(Unidentified):
    """Its argument lists the variables along a path that no observed ones close."""


def block_edges(families: Sequence[tuple[int, tuple[int, ...]]], places: Mapping[int, range]) -> Array:
    """Return [child, parent] for variables that each take several terms, which are all related."""
    is_edge = np.zeros((sum(map(len, places.values())),) * 2, np.bool_)
    for child, parents in families:
        is_edge[np.ix_(places[child], [place for parent in parents for place in places[parent]])] = True
        is_edge[np.ix_(places[child], places[child])] = np.tri(len(places[child]), k=-1)
    return is_edge


def lay_out(widths: Mapping[int, int]) -> dict[int, range]:
    ends = np.cumsum(list(widths.values())).tolist()
    return {variable: range(end - width, end) for (variable, width), end in zip(widths.items(), ends)}


class Identifier(NamedTuple):
    dag: Dag
    n_observed: int
    outcome: int
    held: tuple[int, ...]  # the variables that every estimate holds equal, since the rows are grouped by them
    n_states: Mapping[int, int]  # of those that are known to be discrete

    def _before(self, dag: Dag, sources: Collection[int], treatments: Collection[int]) -> set[int]:
        """Return the observed ancestors of some variables that the treatments do not change."""
        changed = reached_from(children_of(self.dag), treatments)
        return {v for v in reached_from(dag, [*sources, *self.held]) if v < self.n_observed} - changed - {self.outcome}

    def _carriers(self, treatments: Collection[int]) -> frozenset[int]:
        on_paths = set().union(*(causal_nodes(self.dag, treatment, self.outcome) for treatment in treatments))
        return frozenset(v for v in on_paths.difference(treatments) if v < self.n_observed)

    def by_adjustment(self, treatments: Collection[int], causes: Collection[int]) -> Recipe:
        """Close the back doors of one treatment after another (Pearl and Robins, 1995), or name one that stays open."""
        order, stages, given = [v for v in topological_order(self.dag) if v in treatments], [], set[int]()
        for k, treatment in enumerate(order):
            cut = without_edges(self.dag, [treatment], order[k + 1 :])
            given |= self._before(cut, [treatment, self.outcome], order[k:]).difference(order)
            if self.outcome in connected_to(cut, [treatment], known := {*given, *order[:k]}):
                raise OpenPath(open_path(cut, treatment, self.outcome, known))
            stages.append(Stage(tuple(sorted(order[: k + 1])), tuple(sorted(given))))
        if len(order) == 1:
            hidden, kept = range(self.n_observed, len(self.dag)), given.intersection([*causes, *self.held])
            stages = [Stage((order[0],), observed_adjustment(self.dag, order[0], self.outcome, hidden, kept) or ())]
        return Recipe(tuple(stages), self._carriers(order))

    def by_front_door(self, treatment: int) -> Recipe | None:
        """Look for mediators that carry all of the effect, with no back door of their own (Jeong et al., 2022)."""
        dag, outcome = self.dag, self.outcome
        for given in (self._before(dag, [outcome], [treatment]), {*self.held}):
            mediators = set(self._carriers([treatment])) - {outcome}
            mediators -= connected_to(without_edges(dag, [treatment]), [treatment], given)
            while exposed := mediators & connected_to(without_edges(dag, mediators), [outcome], {treatment, *given}):
                mediators -= exposed
            if mediators and not causal_nodes(without_edges(dag, mediators), treatment, outcome):
                stage = Stage((treatment,), tuple(sorted(given | mediators)))
                return Recipe((stage,), self._carriers([treatment]), FRONT_DOOR, tuple(sorted(mediators)))
        return None

    def by_instrument(self, treatment: int) -> Recipe | None:
        """Look for variables that are related to the treatment, and to the outcome only through it."""
        dag, outcome = self.dag, self.outcome
        cut, changed = without_edges(dag, [treatment]), reached(children_of(dag), treatment)
        candidates = [v for v in range(self.n_observed) if v not in changed and v not in self.held]
        for first in sorted(candidates, key=lambda v: v not in dag[treatment]):
            given = bearing_on(cut, outcome, self._before(cut, [first, outcome], [treatment]) - {first}, self.held)
            valid = connected_to(dag, [treatment], given) - connected_to(cut, [outcome], given)
            if first in valid:
                instruments = bearing_on(dag, treatment, valid.intersection(candidates), given)
                stage = Stage((treatment,), tuple(sorted(given | instruments)))
                return Recipe((stage,), self._carriers([treatment]), INSTRUMENT, tuple(sorted(instruments)))
        return None

    def by_fitted_cause(self, treatment: int) -> Recipe | None:
        """Keep the families that share hidden causes with the outcome, whose own then skips the mediators.

        The effect is identified if no change of the parameters that the covariances miss would alter it.
        """
        dag, outcome, n = list(self.dag), self.outcome, self.n_observed
        later = reached_from(children_of(dag), causal_nodes(dag, treatment, outcome)) - {outcome}
        dag[outcome] = (treatment, *(optimal_adjustment(dag, treatment, outcome) or ()))
        links: list[set[int]] = [set() for _ in dag]
        for child, parent in ((v, u) for v, parents in enumerate(dag) for u in parents if u >= n and v not in later):
            links[child].add(parent)
            links[parent].add(child)
        members = sorted(reached(links, outcome) | reached(links, treatment))
        families = tuple((child, dag[child]) for child in members)
        variables = sorted({*members, *(parent for child in members for parent in dag[child])})
        widths = {v: max(self.n_states.get(v, 2) - 1, 1) for v in variables}
        places, hidden = lay_out(widths), tuple(v for v in variables if v >= n)
        if not reached_from(dag, self.held).isdisjoint(hidden):  # the model would not hold within each group
            return None
        is_edge = block_edges(families, places)
        children, parents = np.nonzero(is_edge)
        loose = unidentified(is_edge, places[hidden[0]].start)[: len(children)]
        if (
            np.abs(loose[np.isin(children, places[outcome]) & np.isin(parents, places[treatment])]).max(initial=0)
            > 1e-4
        ):
            return None
        given = tuple(v for v in variables if v < n and v not in (treatment, outcome))
        carriers = self._carriers([treatment]) | {*given}.intersection(members)
        factors = tuple((v, widths[v]) for v in hidden)
        return Recipe((Stage((treatment,), given),), carriers, FITTED, (), families, factors)

    def whole(self, treatments: Sequence[int], causes: Collection[int], trusts_gaps: bool) -> Recipe:
        """A front door and an instrument each rest on one absent edge. Unless that is trusted, they come last."""
        try:
            return self.by_adjustment(treatments, causes)
        except OpenPath:
            ways = [self.by_front_door, self.by_instrument]
            ways.insert(len(ways) if trusts_gaps else 0, self.by_fitted_cause)
            for way in ways if len(treatments) == 1 else ():
                if (recipe := way(treatments[0])) is not None:
                    return recipe
            raise

    def direct(self, treatment: int, mediators: Collection[int]) -> Recipe:
        """Neither the treatment nor the mediators may have an open back door to the outcome."""
        given = self._before(self.dag, [self.outcome], [treatment])
        for sources, known in (([treatment], given), (mediators, {treatment, *given})):
            cut = without_edges(self.dag, sources)
            if exposed := connected_to(cut, [self.outcome], known).intersection(sources):
                raise OpenPath(open_path(cut, min(exposed), self.outcome, known))
        stages = (Stage((treatment,), tuple(sorted(own))) for own in (given, {*given, *mediators}))
        return Recipe(tuple(stages), self._carriers([treatment]))
