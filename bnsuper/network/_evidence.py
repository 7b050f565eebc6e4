"""What a question takes as given: observed values, imposed ones, and likelihoods."""

import math
from collections.abc import Container, Hashable, Mapping, Sequence, Set
from contextlib import suppress
from decimal import Decimal
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._graphs._separation import connected_to, without_edges
from .._utils._checks import check_number, require
from .._utils._typing import Array, Label
from .._utils._warnings import listing, warn
from ..data._columns import clean_level
from ..data._dates import Dates, is_date
from ..data._intervals import interval_codes
from ..data._kinds import as_float, is_measurable, is_quantity, scale_of
from ._labelled import Labelled
from ._numbers import read_by_value, warn_of_partial_use, with_roots
from ._ranges import Range, is_range, read_range, states_within, with_cuts_at


class _Witness:
    """The label of a temporary child, whose observed state has the likelihoods given for its parent."""

    def __init__(self, parent: Label) -> None:
        self.parent = parent


class Given(NamedTuple):
    """Values are by position: the code of a state, or a number."""

    network: Labelled  # with any temporary roots and witnesses after the user's variables
    observed: dict[int, float]
    imposed: dict[int, float]
    numbers: Mapping[int, Any] = MappingProxyType({})  # given in place of a state, and imposed on a temporary root

    @property
    def known(self) -> dict[int, float]:
        return self.imposed | self.observed

    @property
    def row(self) -> Array:
        return self.network.engine.as_row(self.known)

    @property
    def forced(self) -> Array:
        forced = np.zeros(len(self.network.labels), np.bool_)
        forced[list(self.imposed)] = True
        return forced

    def is_possible(self) -> bool:
        return bool(self.network.engine.log_probabilities(self.row, self.forced)[0] > -np.inf)

    def refusal(self) -> ValueError:
        return ValueError(f"The evidence is impossible: {self.why_impossible()}")

    def why_impossible(self) -> str:
        """Name the first observation that those before it rule out."""
        network, accepted = self.network, dict[int, float]()
        for position, value in self.observed.items():
            if not self._replace(observed=accepted | {position: value}).is_possible():
                break
            accepted[position] = value
        before = self._replace(observed=accepted)
        given = " given " + ", ".join(self._describe(*item) for item in before.known.items()) if before.known else ""
        culprit = self._describe(position, value)
        if network.is_continuous[position]:
            return f"{culprit} has density 0{given}."
        if isinstance(network.labels[position], _Witness):
            (position,) = network.dag[position]
        if network.is_continuous[position]:
            return f"{culprit} has probability 0{given}."
        weights = network.engine.posteriors(before.row, position, self.forced)[0]
        possible = [state for state, weight in zip(network.states[network.labels[position]], weights) if weight > 0]
        return f"{culprit} has probability 0{given}. Its possible states are {listing(possible, 50)}."

    def _describe(self, position: int, value: float) -> str:
        network, label = self.network, self.network.labels[position]
        if isinstance(label, _Witness) and not network.states[label.parent]:
            return f"the range of {label.parent!r}"
        if isinstance(label, _Witness):
            states = zip(network.states[label.parent], network.model.parameters[position][:, 0])
            return f"{label.parent!r} in [{listing(state for state, likelihood in states if likelihood)}]"
        if (dates := network.dates(position)) is not None:
            return f"{label!r} = {dates.decode(np.array([value]))[0]}"
        return f"{label!r} = {value if network.is_continuous[position] else network.states[label][int(value)]!r}"


def read_given(network: Labelled, evidence: Any, do: Any, targets: Sequence[Label] | None = None) -> Given:
    """``targets`` are the variables that the question asks for, by default all."""
    asked = None if targets is None else [network.position(target, "target") for target in targets]
    by_value = set(read_by_value(network)).difference(asked or ())
    observed, likelihoods, seen_numbers, ranges = _read(network, evidence, "evidence", by_value)
    imposed, _, set_numbers, _ = _read(network, do, "do", by_value)
    if ranges:
        network, within = with_cuts_at(network, ranges)
        likelihoods |= within
    if both := [network.labels[v] for v in (*observed, *likelihoods, *seen_numbers) if v in imposed | set_numbers]:
        raise ValueError(f"These variables are in both evidence and do: {listing(both)}.")
    warn_of_extrapolation(network, {position: (value, value) for position, value in imposed.items()})
    numbers = seen_numbers | set_numbers
    if asked is None:
        asked = [position for position in range(len(network.labels)) if position not in numbers]
    if numbers:
        imposed |= {len(network.labels) + k: as_float(number) for k, number in enumerate(numbers.values())}
        network = with_roots(network, list(numbers), set_numbers)
    if likelihoods:
        observed |= {len(network.labels) + k: 0 for k in range(len(likelihoods))}
        network = _with_witnesses(network, likelihoods)
    given = Given(network, observed, imposed, numbers)
    if numbers:
        _check_numbers(given, set_numbers, asked)
    return given


def warn_of_extrapolation(network: Labelled, imposed: Mapping[int, tuple[float, float]]) -> None:
    """Take the least and the greatest value that each variable is set to. A guard remembers those of the rows."""
    for position, (low, high) in imposed.items():
        guard, has_children = network.model.guards.get(position), any(position in parents for parents in network.dag)
        if guard is not None and has_children and not guard.margin.knots[0] <= low <= high <= guard.margin.knots[-1]:
            warn(
                f"do sets {network.labels[position]!r} beyond the values that the network was fitted to. Each curve "
                "goes on there along its last slope, which no row supports."
            )


def _check_numbers(given: Given, imposed: Container[int], asked: list[int]) -> None:
    """See whether the answer depends on a family that cannot use an unseen number."""
    network, partly_used = given.network, {}
    dag = without_edges(network.dag, into=given.imposed)
    for position in sorted(connected_to(dag, asked, given.known).intersection(given.numbers)):
        label, number = network.labels[position], given.numbers[position]
        if position in imposed:
            children = [network.labels[child] for child, parents in enumerate(dag) if position in parents]
            raise ValueError(
                f"{number!r} is not a state of {label!r}, and these children of it know only its states: "
                f"{listing(children)}. Its states are {listing(network.states[label], 50)}."
            )
        partly_used[label] = [number]
    if partly_used:
        warn_of_partial_use("evidence", partly_used)


def _read(
    network: Labelled, assignment: Any, name: str, by_value: Container[int]
) -> tuple[dict[int, float], dict[int, Array], dict[int, Any], dict[int, Range]]:
    """Return the certain values, the likelihoods of others, the unseen numbers of those ``by_value``, and ranges."""
    require(assignment is None or hasattr(assignment, "items"), name, "a dict of states by variable", assignment)
    known: dict[int, float] = {}
    likelihoods, numbers, ranges = {}, {}, {}
    for variable, value in () if assignment is None else assignment.items():
        position = network.position(variable, name)
        if name != "do" and is_range(value, network.states[variable]):
            if network.is_continuous[position]:
                ranges[position] = read_range(value, variable, partial(_measurement_of, network, position, name))
                if ranges[position].high <= math.nextafter(ranges[position].low, math.inf):
                    known[position] = ranges.pop(position).high
                continue
            value = states_within(value, variable, network.states[variable])
        if _is_several(value, network.states[variable]):
            if name == "do" or network.is_continuous[position]:
                kind = "number" if network.is_continuous[position] else "state"
                kind += ", or a range such as (60, 90)" * (name != "do")
                raise ValueError(f"{name} must give {variable!r} one {kind}, got {value!r}.")
            weights = _likelihoods(value, variable, network.states[variable])
            if np.count_nonzero(weights) == 1:
                known[position] = int(weights.argmax())
            else:
                likelihoods[position] = weights / weights.max()
        elif (state := clean_level(value, variable)) is None or (isinstance(state, Decimal) and state.is_nan()):
            if name == "do":
                raise ValueError(
                    f"do must give {variable!r} a value, got the missing value {value!r}. Leave out a variable that "
                    "is not set."
                )
        elif position in by_value and is_quantity(state) and state not in network.states[variable]:
            clean_level(as_float(state), variable)  # refuses an infinite decimal
            numbers[position] = state
        elif not network.is_continuous[position]:
            known[position] = _code_of(value, variable, network.states[variable])
        else:
            known[position] = _measurement_of(network, position, name, value)
    return known, likelihoods, numbers, ranges


def _measurement_of(network: Labelled, position: int, name: str, value: Any) -> float:
    state = clean_level(value, variable := network.labels[position])
    if (dates := network.dates(position)) is not None:
        return _seconds_of(state, variable, dates, name)
    if not is_quantity(state):
        raise ValueError(f"{variable!r} is continuous, so {name} must give it a number, got {value!r}.")
    return float(clean_level(as_float(state), variable))  # a decimal, too, may be infinite


def _seconds_of(value: Any, variable: Label, dates: Dates, name: str) -> float:
    if is_date(value) or isinstance(value, str):
        with suppress(ValueError):
            return dates.read(value)
    raise ValueError(f"{variable!r} holds {scale_of(dates)}, so {name} must give it one, got {value!r}.")


def _is_several(value: Any, states: tuple[Any, ...]) -> bool:
    """A tuple is always one state, and so is a frozen set or a range that the variable has."""
    if isinstance(value, frozenset | range):
        return value not in states
    is_array = isinstance(value, np.ndarray | pd.Index | pd.api.extensions.ExtensionArray) and value.ndim > 0
    return is_array or isinstance(value, Set | list | Mapping | pd.Series)


def _likelihoods(value: Any, variable: Label, states: tuple[Any, ...]) -> Array:
    weights = np.zeros(len(states))
    if isinstance(value, Mapping | pd.Series):
        codes = [_code_of(state, variable, states) for state, _ in value.items()]
        if sorted(codes) != list(range(len(states))):
            raise ValueError(
                f"The likelihoods of {variable!r} must name each of its states once, with 0 for one that is ruled "
                f"out. Its states are {listing(states, 50)}."
            )
        for code, (_, likelihood) in zip(codes, value.items()):
            check_number(f"Each likelihood of {variable!r}", likelihood, 0)
            weights[code] = likelihood
    else:
        weights[[_code_of(state, variable, states) for state in value]] = 1
    if not weights.any():
        raise ValueError(f"The evidence is impossible: it rules out every state of {variable!r}.")
    return weights


def _code_of(value: Any, variable: Label, states: tuple[Any, ...]) -> int:
    state: Any = clean_level(value, variable)
    if isinstance(state, Hashable) and state in states:
        return states.index(state)
    codes = interval_codes(states, np.array([as_float(state)])) if is_measurable(state) else None
    if codes is None or codes[0] < 0:
        hint = " Several states go in a set or a list." * isinstance(value, tuple)
        raise ValueError(f"{value!r} is not a state of {variable!r}. Its states are {listing(states, 50)}.{hint}")
    return int(codes[0])


def _with_witnesses(network: Labelled, likelihoods: Mapping[int, Array]) -> Labelled:
    states: dict[Label, tuple[Any, ...]] = {
        _Witness(network.labels[position]): (True, False) for position in likelihoods
    }
    tables = [np.column_stack([weights, 1 - weights]) for weights in likelihoods.values()]
    return network.extended(states, [(position,) for position in likelihoods], tables)
