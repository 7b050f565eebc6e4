"""Evidence that a variable lies in a range."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils._typing import Array, Label
from .._utils._warnings import listing
from ..data._intervals import are_intervals
from ..data._kinds import as_float, is_measurable
from ._labelled import Labelled


class Range(NamedTuple):
    """It holds the numbers above ``low``, up to and with ``high``, as a bin does."""

    low: float
    high: float

    def holds(self, numbers: Array) -> Array:
        return (self.low < numbers) & (numbers <= self.high)


def is_range(value: Any, states: tuple[Any, ...]) -> bool:
    """Among states, a pair might as well mean two of them."""
    if isinstance(value, pd.Interval):
        return value not in states
    return isinstance(value, slice) or (not states and isinstance(value, tuple) and len(value) == 2)


def read_range(value: Any, variable: Label, as_number: Callable[[Any], float]) -> Range:
    """Both ends belong to it, unless an Interval says otherwise. An end of None is open."""
    is_closed = (True, True)
    if isinstance(value, pd.Interval):
        ends, is_closed = (value.left, value.right), (value.closed_left, value.closed_right)
    else:
        ends = (value.start, value.stop) if isinstance(value, slice) else value
    low, high = (
        unbounded if end is None or end == unbounded else as_number(end)
        for end, unbounded in zip(ends, (-math.inf, math.inf))
    )
    if not low <= high or getattr(value, "step", None) is not None:
        raise ValueError(
            f"The range of {variable!r} must run from a lower to a higher end, with no step. Got {value!r}."
        )
    below = [math.nextafter(end, -math.inf) for end in (low, high)]
    return Range(below[0] if is_closed[0] else low, high if is_closed[1] else below[1])


def states_within(value: Any, variable: Label, states: tuple[Any, ...]) -> list[Any]:
    def as_number(end: Any) -> float:
        if not is_measurable(end):
            raise ValueError(f"The range of {variable!r} needs numbers or dates as its ends, got {value!r}.")
        return as_float(end)

    if not are_intervals(states) and not all(map(is_measurable, states)):
        raise ValueError(f"{variable!r} has labels, so it takes a list of them and no range: {listing(states, 50)}.")
    within = read_range(value, variable, as_number)
    if not are_intervals(states):
        return [state for state in states if within.holds(np.array(as_float(state)))]
    inside = [own for own in states if within.low <= own.left and math.nextafter(own.right, -math.inf) <= within.high]
    if any(
        math.nextafter(within.low, math.inf) < own.right and own.left < within.high for own in {*states} - {*inside}
    ):
        raise ValueError(f"The range of {variable!r} must be made of whole bins: {listing(states, 50)}.")
    return inside


def _on_grid(network: Labelled, variable: int, within: Range) -> Range:
    """A linear regression does not round, so there a whole number stands for all that would round to it."""
    guard = network.model.guards.get(variable)
    if guard is None or variable in network.model.chosen or not guard.margin.step:
        return within
    least, step = guard.margin.least, guard.margin.step
    nearest = np.round((np.array(within) - least) / step)
    is_past = np.round(least + step * nearest, 10) > np.array(within)
    return Range(*(least + step * (nearest - is_past + 0.5)))


def with_cuts_at(network: Labelled, ranges: Mapping[int, Range]) -> tuple[Labelled, dict[int, Array]]:
    """Cut each variable's bins at the ends of its range too. Return the network, and 1 for each bin inside."""
    model, likelihoods = network.model, {}
    cuts, n_states, parameters = list(model.cuts), model.n_states.copy(), list(model.parameters)
    for variable, asked in ranges.items():
        within = _on_grid(network, variable, asked)
        finer = np.union1d(cuts[variable], [end for end in within if math.isfinite(end)])
        tops = np.append(finer, np.inf)
        for child, parents in enumerate(model.dag):
            if variable in parents and not model.is_continuous[child] and child not in model.chosen:
                table = parameters[child].reshape(*n_states[list(parents)], -1)
                split = table.take(cuts[variable].searchsorted(tops), parents.index(variable))
                parameters[child] = split.reshape(-1, table.shape[-1])
        cuts[variable], n_states[variable], likelihoods[variable] = finer, len(tops), within.holds(tops).astype(float)
    return network.with_model(replace(model, cuts=cuts, n_states=n_states, parameters=parameters)), likelihoods
