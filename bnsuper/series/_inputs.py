"""The inputs of a time series that are known before each step: seasons, a trend, and the units' levels.

They follow the user's variables as further series, which have no parents, and act at lag 0 alone.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._utils._typing import Array, Label
from ..data._columns import plain
from ..data._dtypes import decode_table
from ..data._encoding import Encoded, encode
from ..data._unit_column import less_unit_means
from ..models._network import Network
from ..network._labelled import Labelled
from ._drift import Drift
from ._levels import Clock, Level, find_levels
from ._seasons import TREND, Season, find_seasons, steps_since
from ._timeline import Timeline


def _labels_of_units(timeline: Timeline) -> list[Any]:
    return [] if timeline.unit_labels is None else list(map(plain, timeline.unit_labels))


class Inputs(NamedTuple):
    seasons: tuple[Season, ...] = ()
    levels: tuple[Level, ...] = ()

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self.seasons) + len(self.levels)

    def names(self, labels: Sequence[Label]) -> tuple[str, ...]:
        taken = list(map(str, labels))
        for name in (*(own.name for own in self.seasons), *(f"level of {labels[own.variable]}" for own in self.levels)):
            while name in taken:
                name += "'"
            taken.append(name)
        return tuple(taken[len(labels) :])

    def clock(self, times: Any, calendar: Any, first_time: Any) -> Clock:
        is_read = times is not None and self.count
        return times, steps_since(first_time, times, calendar) if is_read else np.empty(0)

    def beside(self, values: Array, timeline: Timeline, first_time: Any) -> Array:
        """Return (variable, row) with the inputs after the user's ``values``."""
        clock = self.clock(timeline.times, timeline.calendar, first_time)
        levels = (level.before_each(level.numbers(values, clock), timeline.units) for level in self.levels)
        return np.vstack([values, *(season.at(*clock) for season in self.seasons), *levels])

    def last_levels(self, values: Array, timeline: Timeline, first_time: Any) -> list[Array]:
        clock, labels = self.clock(timeline.times, timeline.calendar, first_time), _labels_of_units(timeline)
        return [level.at_end(level.numbers(values, clock), timeline.units, labels) for level in self.levels]

    def may_act(self, is_barred: Array, drift: Drift) -> Array:
        """Return (input, variable). ``is_barred`` marks the pairs that knowledge forbids at every lag."""
        variables = np.arange(len(is_barred))
        of_seasons = [np.isin(variables, drift.trending) | (season != TREND) for season in self.seasons]
        of_levels = [~is_barred[level.variable] | (variables == level.variable) for level in self.levels]
        return np.array([*of_seasons, *of_levels], np.bool_).reshape(-1, len(variables))

    def only(self, is_kept: Array) -> "Inputs":
        of_seasons, of_levels = np.split(is_kept, [len(self.seasons)])
        seasons = tuple(own for own, is_it in zip(self.seasons, of_seasons) if is_it)
        return Inputs(seasons, tuple(own for own, is_it in zip(self.levels, of_levels) if is_it))


def find_inputs(seasons: Any, data: Encoded, values: Array, timeline: Timeline, drift: Drift) -> Inputs:
    found: list[Season] = []
    steps, levels = np.empty(0), []
    if timeline.times is not None and timeline.calendar is not None:
        steps = steps_since(timeline.first_time, timeline.times, timeline.calendar)
        # The waves of a series with levels must not be lost among those.
        within = less_unit_means(values, timeline.units)
        found = find_seasons(seasons, timeline.times, steps, within) + [TREND] * bool(drift.trending)
    if timeline.units.any():
        steady, clock = [v for v in range(len(values)) if v not in drift.walking], (timeline.times, steps)
        levels = list(find_levels(data.dataset, steady, timeline.units, _labels_of_units(timeline), found, clock))
    return Inputs(tuple(found), tuple(levels))


def with_inputs(data: Encoded, values: Array, inputs: Inputs) -> Encoded:
    """Describe the user's variables and the inputs as one table. ``values`` has them all."""
    if not inputs.count:
        return data
    p, labels = len(data.labels), (*data.labels, *inputs.names(data.labels))
    states = [*data.states, *(season.states for season in inputs.seasons), *[()] * len(inputs.levels)]
    frame = decode_table(values, labels, states, map(data.dtypes.get, range(len(labels))))
    is_continuous = np.append(data.dataset.is_continuous, [not own for own in states[p:]])
    declared = {label: own for label, own in zip(labels, states) if own}
    whole = encode(frame, declared, is_continuous)
    return replace(whole, dataset=replace(whole.dataset, levels=data.dataset.levels), dtypes=data.dtypes)


def without_idle_inputs(network: Labelled, inputs: Inputs, n_own: int) -> tuple[Labelled, Inputs]:
    """Drop, with their lags, the inputs that act on nothing."""
    model, n_variables = network.model, n_own + inputs.count
    is_kept = np.isin(np.arange(n_variables), [*range(n_own), *(u for parents in model.dag for u in parents)])
    kept = np.flatnonzero(np.tile(is_kept, len(model.dag) // n_variables)).tolist()
    place = {old: new for new, old in enumerate(kept)}

    def moved(by_variable: Any) -> dict[int, Any]:
        return {place[v]: own for v, own in by_variable.items() if v in place}

    def edges(pairs: Any) -> list[tuple[int, int]]:
        return [(place[u], place[v]) for u, v in pairs]

    dag = [tuple(place[u] for u in model.dag[v]) for v in kept]
    lists = [model.cuts[v] for v in kept], [model.parameters[v] for v in kept]
    mappings = moved(model.chosen), moved(model.levels), moved(model.guards)
    smaller = Network(dag, model.n_states[kept], model.is_continuous[kept], *lists, *mappings)
    smaller = replace(smaller, n_samples=model.n_samples, experience=moved(model.experience))
    states = {network.labels[v]: network.states[network.labels[v]] for v in kept}
    marks = edges(network.settled), moved(network.dtypes), edges(network.shaped), moved(network.tiers).items()
    return Labelled(states, dag, smaller, *marks), inputs.only(is_kept[n_own:])
