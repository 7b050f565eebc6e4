"""The engine for any network of local models.

Each row's unknowns fall into groups. One whose families are all plain goes to the exact engine, unless it is a short
sum or one family alone. The others are weighed as `_points.py` chooses.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._utils._typing import Array
from ..models._local import LocalModel
from ..models._network import Network
from ._ancestors import Ancestry
from ._conditioning import draw_ancestors
from ._engine import Engine
from ._groups import Group, find_groups
from ._mixed_engine import MixedEngine, warn_if_rough
from ._points import CAREFUL, FOR_MEANS, FOR_QUANTILES, Effort, Posterior, can_enumerate, is_sum, weigh_group
from ._slices import slice_step
from ._weighting import inputs_of

_MOST_TABLE_CELLS = 2**16  # of a table that is built for the exact engine
_CHUNK_CELLS = 2**22
_N_SWEEPS = 5  # which part the draws that began at one point


class _Question(NamedTuple):
    values: Array
    target: int
    forced: Array | None
    effort: Effort
    width: int  # of a row's answer


def _quantiles(local: LocalModel, levels: Sequence[float], inputs: Array) -> list[Array]:
    return [local.quantile(np.full(inputs.shape[1], level), inputs) for level in levels]


class GeneralEngine(Engine):
    def __init__(self, model: Network) -> None:
        variables = range(len(model.dag))
        self.model, self._ancestry = model, Ancestry.of(model.dag)
        self._network = replace(model, chosen={v: model.local(v) for v in variables})  # each is built once
        self._is_plain = np.array([v not in model.chosen or self._has_small_table(v) for v in variables])
        self.has_zeros = any(not model.parameters[v].all() for v in variables if not model.is_continuous[v])

    def _has_small_table(self, variable: int) -> bool:
        sizes = self.model.n_states[[variable, *self.model.dag[variable]]].tolist()
        return self.model.local(variable).is_exactly_plain and math.prod(sizes) <= _MOST_TABLE_CELLS

    @cached_property
    def _exact(self) -> MixedEngine:
        """The families that are not plain are mere placeholders in it, and must be passed as forced."""
        model = self.model.with_plain(variable for variable in self.model.chosen if self._is_plain[variable])
        dag, parameters = list(model.dag), list(model.parameters)
        for variable in model.chosen:
            dag[variable] = ()
            parameters[variable] = np.ones((1, 2 if model.is_continuous[variable] else model.n_states[variable]))
        return MixedEngine(replace(model, dag=dag, parameters=parameters, chosen={}))

    def log_probabilities(self, values: Array, forced: Array | None = None) -> Array:
        totals, n_effective = self._log_probabilities(values, forced)
        warn_if_rough(n_effective)
        return totals

    def posteriors(self, values: Array, target: int, forced: Array | None = None, is_careful: bool = False) -> Array:
        n_states = int(self.model.n_states[target])
        return self._ask(
            _Question(values, target, forced, CAREFUL if is_careful else FOR_MEANS, n_states),
            lambda found: found.probabilities(found.values[target], n_states),
            lambda rows, others: self._exact.posteriors(rows, target, others, is_careful),
        )

    def moments(self, values: Array, target: int, forced: Array | None = None) -> tuple[Array, Array]:
        mean, std = self._ask(
            _Question(values, target, forced, FOR_MEANS, 2),
            lambda found: np.column_stack(found.moments(target)),
            lambda rows, others: np.column_stack(self._exact.moments(rows, target, others)),
            lambda inputs: np.column_stack(self._network.local(target).moments(inputs)),
        ).T
        return mean.copy(), std.copy()

    def quantiles(self, values: Array, target: int, levels: Sequence[float], forced: Array | None = None) -> Array:
        return self._ask(
            _Question(values, target, forced, FOR_QUANTILES, len(levels)),
            lambda found: found.quantiles(target, np.array(levels)),
            lambda rows, others: self._exact.quantiles(rows, target, levels, others),
            lambda inputs: np.column_stack(_quantiles(self._network.local(target), levels, inputs)),
        )

    def summary(self, values: Array, target: int, forced: Array | None, levels: Sequence[float]) -> Array:
        own = self._network.local(target)
        return self._ask(
            _Question(values, target, forced, CAREFUL, 2 + len(levels)),
            lambda found: np.column_stack([*found.moments(target), found.quantiles(target, np.array(levels))]),
            lambda rows, others: self._exact.summary(rows, target, others, levels),
            lambda inputs: np.column_stack([*own.moments(inputs), *_quantiles(own, levels, inputs)]),
        )[0]

    def complete(self, values: Array, wanted: Array) -> tuple[Array, Array]:
        """Where the states are too many to try, they are chosen one by one."""
        filled, is_continuous = values.astype(float), self.model.is_continuous[:, None]
        log_weights, n_effective = np.zeros(values.shape[1]), np.full(values.shape[1], np.inf)
        for kind in (~is_continuous, is_continuous):
            while (asked := wanted & kind & np.isnan(filled) & (log_weights > -np.inf)).any():
                groups, exact = self._split(filled, self._active(filled, None, asked), asked)
                for group, rows in groups:
                    for found in self._fill(group, filled, rows, asked):
                        log_weights[found.rows] += found.log_totals
                        n_effective[found.rows] = np.minimum(n_effective[found.rows], found.n_effective)
                if len(rows := np.flatnonzero(exact.any(axis=0))):
                    own = asked[:, rows] & exact[:, rows]
                    answers, logs = self._exact.complete(filled[:, rows], own, ~exact[:, rows])
                    filled[:, rows] = np.where(own, answers, filled[:, rows])
                    log_weights[rows] += logs
                if kind is is_continuous:  # one pass gives every mean
                    break
        if self.has_zeros:
            log_weights[self._log_probabilities(values, None)[0] == -np.inf] = -np.inf
        warn_if_rough(n_effective)
        return filled, log_weights

    def draw_ancestors(
        self, known: Mapping[int, float], forced: Array, n_rows: int, rng: np.random.RandomState
    ) -> dict[int, Array] | None:
        values, drawn = self.as_row(known), dict[int, Array]()
        if self.log_probabilities(values, forced)[0] == -np.inf:
            return None
        groups, exact = self._split(values, self._active(values, forced))
        for group, rows in groups:
            (found,) = weigh_group(group, values, rows, CAREFUL)
            warn_if_rough(found.n_effective)
            picked = rng.choice(len(found.shares), n_rows, p=found.shares)
            columns = group.given(values, np.zeros(n_rows, np.int64))
            columns |= {variable: column[picked] for variable, column in found.values.items()}
            for variable in () if is_sum(group) else group.unknown * _N_SWEEPS:
                children = {child: True for child in group.families if variable in self.model.dag[child]}
                columns[variable] = slice_step(self._network, variable, columns, children, rng)
            drawn |= {variable: columns[variable] for variable in group.unknown}
        return drawn | draw_ancestors(self._exact, known, ~exact[:, 0], n_rows, rng) if exact.any() else drawn

    def _active(self, values: Array, forced: Array | None, asked: Array | bool = False) -> Array:
        return self._ancestry.mark(~np.isnan(values) | asked, forced)

    def _split(
        self, values: Array, active: Array, asked: Array | None = None
    ) -> tuple[list[tuple[Group, Array]], Array]:
        """Return the groups that hold an ``asked`` cell: those to weigh, and the families of those that are exact."""
        groups, exact, step = [], np.zeros_like(active), max(_CHUNK_CELLS // len(values), 1)
        for start in range(0, values.shape[1], step):
            chunk = slice(start, start + step)
            for group, rows in find_groups(
                self._network, self._ancestry.order, np.isnan(values[:, chunk]), active[:, chunk]
            ):
                rows, unknown = rows + start, np.array(group.unknown)
                rows = rows if asked is None else rows[asked[np.ix_(unknown, rows)].any(axis=0)]
                if self._is_plain[group.families].all() and len(group.families) > 1 and not is_sum(group):
                    exact[np.array(group.families)[:, None], rows] = True
                elif len(rows):
                    groups.append((group, rows))
        return groups, exact

    def _log_probabilities(self, values: Array, forced: Array | None) -> tuple[Array, Array]:
        totals, n_effective = np.zeros(values.shape[1]), np.full(values.shape[1], np.inf)
        active = self._active(values, forced)
        groups, exact = self._split(values, active)
        is_alone = active & ~exact
        for group, rows in groups:
            is_alone[np.array(group.families)[:, None], rows] = False
            for found in weigh_group(group, values, rows, FOR_MEANS):
                totals[found.rows] += found.log_totals
                n_effective[found.rows] = np.minimum(n_effective[found.rows], found.n_effective)
        for variable in np.flatnonzero(is_alone.any(axis=1)).tolist():
            family, rows = Group(self._network, (), (variable,)), np.flatnonzero(is_alone[variable])
            totals[rows] += family.log_likelihood(family.given(values, rows), len(rows))
        if len(rows := np.flatnonzero(exact.any(axis=0))):
            totals[rows] += self._exact.log_probabilities(values[:, rows], ~exact[:, rows])
        return totals, n_effective

    def _ask(
        self,
        question: _Question,
        from_points: Callable[[Posterior], Array],
        from_exact: Callable[[Array, Array], Array],
        from_inputs: Callable[[Array], Array] | None = None,
    ) -> Array:
        """``from_inputs`` serves the rows in which the target's own family says all that there is to say."""
        values, target = question.values.astype(float), question.target
        answers, n_effective = np.empty((values.shape[1], question.width)), np.full(values.shape[1], np.inf)
        asked = np.zeros(values.shape, np.bool_)
        values[target], asked[target] = np.nan, True
        groups, exact = self._split(values, self._active(values, question.forced, asked), asked)
        for group, rows in groups:
            if from_inputs is not None and group.families == [target]:
                answers[rows] = from_inputs(inputs_of(self._network, target, group.given(values, rows), len(rows)))
                continue
            for found in weigh_group(group, values, rows, question.effort, target):
                answers[found.rows] = np.where(found.log_totals[:, None] > -np.inf, from_points(found), np.nan)
                n_effective[found.rows] = found.n_effective
        if len(rows := np.flatnonzero(exact[target])):
            answers[rows] = from_exact(values[:, rows], ~exact[:, rows])
        if self.has_zeros:  # the impossible part may lie where the target does not look
            answers[self._log_probabilities(values, question.forced)[0] == -np.inf] = np.nan
        warn_if_rough(n_effective)
        return answers

    def _fill(self, group: Group, filled: Array, rows: Array, asked: Array) -> Iterator[Posterior]:
        """Write the answers to a group's ``asked`` cells, which are all of one kind, or to the first of them."""
        unknown, first = np.array(group.unknown), group.unknown[0]
        if group.families == [first] and self.model.is_continuous[first]:
            inputs = inputs_of(self._network, first, group.given(filled, rows), len(rows))
            filled[first, rows] = self._network.local(first).moments(inputs)[0]
            return
        patterns, which = np.unique(asked[np.ix_(unknown, rows)], axis=1, return_inverse=True)
        for k, pattern in enumerate(patterns.T):
            variables = unknown[pattern].tolist()
            is_continuous = self.model.is_continuous[variables[0]]
            variables = variables if is_continuous or can_enumerate(group) else variables[:1]
            shape = self.model.n_states[variables].tolist()
            for found in weigh_group(group, filled, rows[which.ravel() == k], FOR_MEANS, variables[0]):
                if is_continuous:
                    best = [found.total(found.values[variable]) for variable in variables]
                else:
                    cells = np.ravel_multi_index([found.values[v].astype(np.int64) for v in variables], shape)
                    best = list(np.unravel_index(found.probabilities(cells, math.prod(shape)).argmax(axis=1), shape))
                filled[np.ix_(variables, found.rows)] = best
                yield found
