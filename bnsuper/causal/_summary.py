"""Gathering the answers under all the graphs into an `Effect`."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from .._graphs._separation import causal_nodes, reached_from
from .._utils._typing import Array
from ._answers import Answer, Answers, Contrast, Part
from ._doubts import Doubts, Limits
from ._influence import differ
from ._intervals import Spread, ratio
from ._overlap import check_overlap, warn_of_misfit
from ._picture import Panel, panel_of
from ._recipes import ADJUSTMENT, Recipe, Unidentified
from ._result import Effect, Ratio
from ._robustness import robustness_of, robustness_value
from ._wording import DIRECT, INDIRECT, WHOLE, Asked, Basis

_difference = Contrast.difference


class Summary:
    def __init__(self, answers: Answers, doubts: Doubts, asked: Asked, level: float) -> None:
        self._answers, self._doubts, self._asked, self._level = answers, doubts, asked, level
        self._question, self._graph = answers.question, answers.graph
        self._may_act = self._graph.may_act(answers.treatments, self._question.outcome)

    def effect(self) -> Effect:
        answers, overlap = self._answers, np.ones(len(self._question.among), np.bool_)
        recipes = (answer.recipe for _, answer in self._doubts.ways(answers.whole))
        if (estimated := next((recipe for recipe in recipes if recipe.stages), None)) is not None:
            overlap = check_overlap(answers.means(estimated, keeps=True))
            warn_of_misfit(answers.means(estimated))
            answers.means(estimated).warn_of_doubts()
        describe = partial(self._describe, overlap=overlap, panels=self._panels(estimated))
        whole = describe(answers.whole, WHOLE)
        if not self._question.mediators:
            return whole
        return replace(whole, direct=describe(answers.direct, DIRECT), indirect=describe(answers.indirect, INDIRECT))

    def _panels(self, recipe: Recipe | None) -> list[Panel]:
        """Several treatments are each shown alone."""
        answers, question = self._answers, self._question
        if recipe is not None and recipe.method != ADJUSTMENT:
            return []
        if len(answers.treatments) == 1:
            return [panel_of(answers.means(recipe), self._level)] if recipe else []
        alone = (Answers(question._replace(changes={v: own}), self._graph) for v, own in question.changes.items())
        panels = []
        for own in alone:
            with suppress(Unidentified):
                if (recipe := own.whole_recipe(self._graph.dag)).stages and recipe.method == ADJUSTMENT:
                    panels.append(panel_of(own.means(recipe), self._level))
        return panels

    def _limits(self, part: Part, place: int, measure: Callable[[Contrast], Spread] = _difference) -> Limits:
        """A search cannot show that an effect is exactly 0, only that it is too weak for these rows."""
        if (limits := self._doubts.limits(part, place, measure)) is None:
            return Limits(math.nan, math.nan, math.nan)
        if limits.low == limits.high and self._may_act and (unseen := self._answers.unseen().contrasts[place]):
            centred = unseen._replace(after=replace(unseen.after, value=unseen.before.value))
            limits = Limits(limits.estimate, *self._doubts.limits_of(measure(centred))[1:])
        return self._possible(limits) if measure is _difference else limits

    def _possible(self, limits: Limits) -> Limits:
        most = 1.0 if self._question.is_binary else math.inf
        return Limits(*(min(max(value, -most), most) for value in limits))

    def _alternatives(self, part: Part) -> pd.DataFrame:
        labels, rows = self._graph.labels, []
        for dag, (recipe, (contrast, *_)) in self._doubts.ways(part):
            assert contrast is not None
            both_ways = (edge for a, b in self._doubts.open_edges for edge in ((a, b), (b, a)))
            edges = [(labels[u], labels[v]) for u, v in both_ways if u in dag[v]]
            limits = self._possible(self._doubts.limits_of(contrast.difference()))
            rows.append((edges, *limits, [labels[v] for v in recipe.adjusted]))
        return pd.DataFrame(rows, columns=["directions", *Limits._fields, "adjustment_set"])

    def _robustness(self, own: Answer, kind: str) -> float:
        question, contrast = self._question, own.contrasts[0]
        if kind == INDIRECT:  # a hidden cause could act on either of its two steps
            return math.nan
        if own.recipe.method != ADJUSTMENT:  # it allows for a hidden cause already
            return math.nan
        if not own.recipe.stages or contrast is None:
            return 0.0
        if kind == DIRECT or len(question.changes) > 1 or self._asked.is_among:
            return robustness_of(contrast.after - contrast.before)
        means, (change,) = self._answers.means(own.recipe), question.changes.values()
        return robustness_value(means.regression.terms, change, means.outcome, means.weights, means.sample.n_effective)

    def _describe(self, part: Part, kind: str, overlap: Array, panels: list[Panel]) -> Effect:
        question, graph, labels = self._question, self._graph, self._graph.labels
        own = part(graph.dag)
        overall, *by_group = own.contrasts
        assert overall is not None
        groups, groups_pvalue = None, None
        if question.groups is not None:
            limits = [self._limits(part, 1 + place) for place in range(len(by_group))]
            groups = pd.DataFrame(limits, question.groups.index, list(Limits._fields))
            groups_pvalue = differ([contrast.after - contrast.before for contrast in by_group if contrast])
        is_positive = bool(np.nanmin(question.target) >= 0)
        as_ratio = self._limits(part, 0, lambda contrast: ratio(contrast.before, contrast.after, is_positive))
        as_ratio = as_ratio._replace(low=max(as_ratio.low, 0.0)) if is_positive else as_ratio
        basis = Basis(
            kind,
            graph.is_learned,
            has_path=any(causal_nodes(graph.dag, variable, question.outcome) for variable in question.changes),
            is_estimated=bool(own.recipe.stages),
            may_act=self._may_act,
            n_used=int(np.count_nonzero(overall.before.noise.is_used)),
            n_rows=len(question.among),
            n_among=int(np.count_nonzero(question.among)),
            dates=question.table.column(question.outcome).dates,
            unit=question.table.units and question.table.units.column,
            hidden=tuple(
                labels[v] for v in sorted(reached_from(graph.dag, [question.outcome])) if v >= len(graph.observed)
            ),
            via=tuple(labels[v] for v in own.recipe.via or own.recipe.given if v not in own.recipe.adjusted),
        )
        return Effect(
            *self._limits(part, 0),
            interval=self._level,
            baseline=float(np.clip(overall.before.value, 0, 1)) if question.is_binary else overall.before.value,
            adjustment_set=[labels[v] for v in own.recipe.adjusted],
            method=own.recipe.method,
            is_settled=not self._doubts.rivals,
            open_edges=[(labels[u], labels[v]) for u, v in self._doubts.open_edges],
            alternatives=self._alternatives(part),
            robustness=self._robustness(own, kind),
            ratio=Ratio(*as_ratio),
            overlap=overlap,
            groups=groups,
            groups_pvalue=groups_pvalue,
            direct=None,
            indirect=None,
            _asked=self._asked,
            _basis=basis,
            _panels=panels,
        )
