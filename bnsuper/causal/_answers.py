"""The answer to a question under each graph: the outcome's mean before and after, in all and in each group."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._graphs._dag import children_of
from .._graphs._separation import causal_nodes, is_adjustment, reached_from
from .._utils._typing import Array, Dag
from ._additive import FittedCauseMeans, InstrumentMeans
from ._front_door import FrontDoorMeans
from ._graphs import GivenGraph
from ._influence import Linear
from ._intervals import Spread, difference
from ._means import AFTER, BEFORE, Means
from ._question import Question, has_both_sides
from ._recipes import ADJUSTMENT, FITTED, FRONT_DOOR, INSTRUMENT, Recipe, Stage, Unidentified

_LEAST_ROWS_IN_GROUP = 2
_METHODS = {ADJUSTMENT: Means, FRONT_DOOR: FrontDoorMeans, INSTRUMENT: InstrumentMeans, FITTED: FittedCauseMeans}


class Contrast(NamedTuple):
    before: Linear
    after: Linear
    spread: Spread | None = None  # of their difference, where their own errors do not give it

    def difference(self) -> Spread:
        return self.spread or difference(self.before, self.after)


class Answer(NamedTuple):
    recipe: Recipe
    contrasts: list[Contrast | None]  # that of all the rows asked about, then each group's, if it has one


Part = Callable[[Dag], Answer]


class Answers:
    def __init__(self, question: Question, graph: GivenGraph) -> None:
        self.question, self.graph, self.treatments = question, graph, list(question.changes)
        self._inside, self._event = question.split_among()
        self._found: dict[tuple[Recipe, bool], Answer] = {}
        self._kept: dict[Recipe, Means] = {}

    def means(self, recipe: Recipe, keeps: bool = False) -> Means:
        """The regressions are large, so only those that will be looked at again are kept."""
        means = self._kept.get(recipe) or _METHODS[recipe.method](self.question, recipe, self._inside.astype(float))
        return self._kept.setdefault(recipe, means) if keeps else means

    def _contrast(self, means: Means, inside: Array, is_direct: bool) -> Contrast:
        n_stages = len(means.stages)
        after = (BEFORE, AFTER) if is_direct and n_stages == 2 else (AFTER,) * n_stages
        ends = [means.mean(sides, inside, self._event) for sides in ((BEFORE,) * n_stages, after)]
        return Contrast(ends[0], ends[1], means.spread(inside, self._event))

    def _by_group(self, recipe: Recipe, is_direct: bool) -> Iterator[Contrast | None]:
        if (groups := self.question.groups) is None:
            return
        codes = np.where(self._inside, groups.codes, -1)
        means = _METHODS[recipe.method](self.question, recipe, codes + 1.0)
        is_used = means.noise.is_used
        for inside in (codes == code for code in range(len(groups.index))):
            is_seen = all(has_both_sides(change, inside & is_used) for change in self.question.changes.values())
            has_states = any(change.treatment.states for change in self.question.changes.values())
            is_ample = self.question.table.weights @ (inside & is_used & self._event) >= _LEAST_ROWS_IN_GROUP
            yield self._contrast(means, inside, is_direct) if is_ample and (is_seen or not has_states) else None

    def _answer(self, recipe: Recipe, is_direct: bool = False) -> Answer:
        if (key := (recipe, is_direct and len(recipe.stages) == 2)) not in self._found:
            overall = self._contrast(self.means(recipe), self._inside, is_direct)
            self._found[key] = Answer(recipe, [overall, *self._by_group(recipe, is_direct)])
        return self._found[key]

    def whole_recipe(self, dag: Dag) -> Recipe:
        return self.graph.whole(dag, self.treatments, self.question.outcome)

    def direct_recipe(self, dag: Dag) -> Recipe:
        return self.graph.direct(dag, self.treatments[0], self.question.outcome, self.question.mediators)

    def whole(self, dag: Dag) -> Answer:
        return self._answer(self.whole_recipe(dag))

    def direct(self, dag: Dag) -> Answer:
        """It starts where the whole effect does, so that the two parts add up to that."""
        direct, contrasts = self._answer(self.direct_recipe(dag), is_direct=True), []
        for whole, own in zip(self.whole(dag).contrasts, direct.contrasts):
            contrasts.append(whole and own and Contrast(whole.before, whole.before + (own.after - own.before)))
        return self.whole(dag) if direct is self.whole(dag) else Answer(direct.recipe, contrasts)

    def indirect(self, dag: Dag) -> Answer:
        whole, direct = self.whole(dag), self.direct(dag)
        if not direct.recipe.stages and whole.recipe.method != ADJUSTMENT:
            return whole
        pairs = zip(direct.contrasts, whole.contrasts)
        recipe = Recipe() if direct is whole else direct.recipe if direct.recipe.stages else whole.recipe
        return Answer(recipe, [first and second and Contrast(first.after, second.after) for first, second in pairs])

    def unseen(self) -> Answer:
        """Regress the outcome on the treatments whatever the graph says, to see what effect the rows would miss."""
        dag, outcome = self.graph.dag, self.question.outcome
        affected = reached_from(children_of(dag), self.treatments)
        given = {parent for variable in self.treatments for parent in dag[variable]} - affected - {outcome}
        given.intersection_update(range(len(self.graph.observed)))
        return self._answer(Recipe((Stage(tuple(sorted(self.treatments)), tuple(sorted(given))),)))

    def disagrees(self, dag: Dag) -> bool:
        """Tell whether the model's own estimate would be wrong, were ``dag`` the truth."""
        own, outcome = self.graph.dag, self.question.outcome
        if len(self.treatments) > 1 or self.question.mediators:
            recipes = [self.whole_recipe, self.direct_recipe][: 1 + bool(self.question.mediators)]
            try:
                return any(recipe(dag).stages != recipe(own).stages for recipe in recipes)
            except Unidentified:
                return True
        (treatment,), recipe = self.treatments, self.whole_recipe(own)
        if not causal_nodes(dag, treatment, outcome) and not causal_nodes(own, treatment, outcome):
            return False
        return (
            not recipe.stages or recipe.method != ADJUSTMENT or not is_adjustment(dag, treatment, outcome, recipe.given)
        )
