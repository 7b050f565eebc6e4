"""From a DAG and a question to the regressions that answer it.

A *recipe* is a chain of regressions (Bang and Robins, 2005). The last is that of the outcome. Each one's predictions,
with its treatments changed, are the target of the one before, and those of the first are averaged over the rows. One
treatment needs one *stage*, unless the question is about its paths.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from .._graphs._dag import children_of, topological_order
from .._graphs._separation import causal_nodes, reached, reached_from, without_edges
from .._utils._typing import Dag

ADJUSTMENT, FRONT_DOOR, INSTRUMENT, FITTED = "adjustment", "front door", "instrument", "hidden variable"


class Stage(NamedTuple):
    treatments: tuple[int, ...]
    given: tuple[int, ...]


class Recipe(NamedTuple):
    stages: tuple[Stage, ...] = ()  # none if the treatments have no effect
    carriers: frozenset[int] = frozenset()  # the variables that carry the effect; where one was set, it does not show
    method: str = ADJUSTMENT
    via: tuple[int, ...] = ()  # the mediators of a front door, or the instruments; they are among the stage's given
    families: tuple[tuple[int, tuple[int, ...]], ...] = ()  # of the variables that share a fitted hidden cause
    factors: tuple[tuple[int, int], ...] = ()  # each such cause, and the number of measurements that stand for it

    @property
    def given(self) -> tuple[int, ...]:
        return self.stages[-1].given if self.stages else ()

    @property
    def adjusted(self) -> list[int]:
        """The variables that are held equal."""
        return [v for v in self.given if v not in self.via and v not in dict(self.families)]


class Unidentified(ValueError):
    """Its argument is a variable that lies both on the way to a mediator and on a path around it."""


def _parents_outside(dag: Dag, members: Collection[int]) -> set[int]:
    return {parent for member in members for parent in dag[member]}.difference(members)


def whole_effect(dag: Dag, treatments: Sequence[int], outcome: int, causes: Collection[int] = ()) -> Recipe:
    """Go back from the outcome, a treatment at a time. The first stage also holds any ``causes`` equal.

    With one treatment this gives the most precise adjustment set (Henckel, Perković and Maathuis, 2022).
    """
    cut = without_edges(dag, into=treatments)
    children, needed, stages, carriers = children_of(cut), {outcome}, list[set[int]](), set[int]()
    for treatment in (variable for variable in reversed(topological_order(dag)) if variable in treatments):
        if on_paths := reached(children, treatment) & reached_from(cut, needed - {*treatments}) - {treatment}:
            stages.append((needed - {*treatments} | _parents_outside(cut, on_paths)) - on_paths)
            needed, carriers = stages[-1], carriers | on_paths
    held, chain = set(causes), []
    for columns in reversed(stages):  # a propensity needs all that the stages before it hold equal
        held |= columns
        chain.append(Stage(tuple(sorted(held & {*treatments})), tuple(sorted(held - {*treatments}))))
    return Recipe(tuple(chain), frozenset(carriers))


def direct_effect(dag: Dag, treatment: int, outcome: int, mediators: Collection[int], whole: Recipe) -> Recipe:
    """The first stage gives the mediators, and the second the outcome, each under a treatment of its own.

    That is possible unless one variable would have to see both (Avin, Shpitser and Pearl, 2005).
    """
    on_paths = causal_nodes(dag, treatment, outcome)
    if not (mediators := on_paths.intersection(mediators)):
        return whole
    cut = without_edges(dag, into=mediators)
    leading, around = reached_from(dag, mediators) & on_paths, causal_nodes(cut, treatment, outcome)
    if both := leading & around:
        raise Unidentified(min(both))
    if not around:
        return Recipe()
    given = (_parents_outside(dag, on_paths - leading) | set(whole.given)) - {treatment}
    return whole._replace(stages=(*whole.stages, Stage((treatment,), tuple(sorted(given)))))
