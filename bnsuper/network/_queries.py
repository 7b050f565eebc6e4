"""The questions that a network answers."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from .._utils._checks import check_integer, require
from .._utils._typing import Array, Label
from .._utils._warnings import listing
from ..data._columns import as_index, clean_level, column_labels
from ..data._dtypes import decode_as
from ..data._filling import fill_cells
from ..data._intervals import interval_codes
from ..data._kinds import is_number
from ._labelled import Labelled

_LEVELS = {"2.5%": 0.025, "25%": 0.25, "50%": 0.5, "75%": 0.75, "97.5%": 0.975}


def sample(network: Labelled, n: int, *, random_state: Any) -> pd.DataFrame:
    check_integer("n", n, 0)
    seed = int(check_random_state(random_state).randint(2**31 - 1))
    if network.continuous:
        rows = network.engine.sample(n, seed)
    else:
        rows = network.engine.draw(np.full((len(network.labels), n), -1, np.int32), 1, seed)[:, 0]
    columns = []
    for j, (values, states) in enumerate(zip(rows, network.states.values())):
        if network.is_continuous[j]:
            columns.append(values)
        else:
            codes = values.astype(np.int32, copy=False)
            columns.append(
                decode_as(network.dtypes[j], states, codes) if j in network.dtypes else _decode(states, codes)
            )
    return pd.DataFrame(dict(enumerate(columns))).set_axis(as_index(network.labels), axis=1)


def query(network: Labelled, target: Label, evidence: Any, do: Any) -> pd.Series:
    position = network.position(target, "target")
    observed, imposed = _read_states(network, evidence, "evidence"), _read_states(network, do, "do")
    if both := [network.labels[variable] for variable in observed if variable in imposed]:
        raise ValueError(f"These variables are in both evidence and do: {listing(both)}.")
    known, is_continuous = imposed | observed, network.is_continuous[position]
    row, forced = network.as_row(known), np.isin(np.arange(len(network.labels)), list(imposed))
    if position in known:
        value, is_possible = known[position], network.engine.log_probabilities(row, forced)[0] > -np.inf
        certain = (
            [value, 0, *[value] * len(_LEVELS)] if is_continuous else np.arange(len(network.states[target])) == value
        )
        answer = np.where(is_possible, certain, np.nan)
    elif is_continuous:
        answer = network.engine.summary(row, position, forced, list(_LEVELS.values()))
    elif network.continuous:
        answer = network.engine.posteriors(row, position, forced, is_careful=True)[0]
    else:
        answer = network.engine.posteriors(row, position, forced)[0]
    if np.isnan(answer).any():
        raise ValueError(f"The evidence is impossible: {_why_impossible(network, observed, imposed)}")
    if is_continuous:
        return pd.Series(answer, ["mean", "std", *_LEVELS], name=target)
    return pd.Series(answer[: len(network.states[target])], network.index(target), name="probability")


def predict_proba(network: Labelled, X: Any, target: Label) -> pd.DataFrame:
    position = network.position(target, "target")
    if network.is_continuous[position]:
        raise ValueError(
            f"{target!r} is continuous, so it has no states to give probabilities of. Use predict for its mean, or "
            "query for its spread and quantiles."
        )
    rows, index = _rows_without(network, X, target)
    weights = network.engine.posteriors(rows, position)
    _refuse_impossible_rows(network, rows, np.isnan(weights[:, 0]))
    return pd.DataFrame(weights[:, : len(network.states[target])], index, network.index(target))


def predict(network: Labelled, X: Any, target: Label) -> pd.Series:
    position = network.position(target, "target")
    if not network.is_continuous[position]:
        weights, states = predict_proba(network, X, target), network.states[target]
        codes = weights.to_numpy().argmax(axis=1) if states else np.full(len(weights), -1)
        return pd.Series(_decode(states, codes), weights.index, name=target)
    rows, index = _rows_without(network, X, target)
    means, _ = network.engine.moments(rows, position)
    _refuse_impossible_rows(network, rows, np.isnan(means))
    return pd.Series(means, index, name=target)


def impute(network: Labelled, X: Any) -> Any:
    table, columns = network.align(X)
    unseen = np.zeros((len(network.labels), table.shape[0]), np.bool_)
    codes = network.encode(table, columns, unseen)
    present = set(column_labels(table))
    has_values = network.is_continuous | [bool(states) for states in network.states.values()]
    is_fillable = has_values & [columns[variable] in present for variable in network.labels]
    wanted = network.is_unknown(codes) & ~unseen & is_fillable[:, None]
    rows = np.flatnonzero(wanted.any(axis=0))
    if network.continuous:
        completed, log_probabilities = network.engine.complete(codes[:, rows], wanted[:, rows])
    else:
        completed, log_probabilities = network.engine.most_probable(codes[:, rows])
    _refuse_impossible_rows(network, codes, np.isin(np.arange(codes.shape[1]), rows[log_probabilities == -np.inf]))
    fillings = {}
    for j in np.flatnonzero(wanted.any(axis=1)):
        variable, is_wanted = network.labels[j], wanted[j, rows]
        values = completed[j, is_wanted]
        if not network.is_continuous[j]:
            values = np.fromiter(network.states[variable], object)[values.astype(np.int32)]
        fillings[columns[variable]] = rows[is_wanted], values
    return fill_cells(table, fillings)


def _decode(states: tuple[Any, ...], codes: Array) -> Any:
    return pd.Categorical.from_codes(codes if states else np.full(len(codes), -1), as_index(states))


def _rows_without(network: Labelled, X: Any, target: Label) -> tuple[Array, pd.Index | None]:
    table, columns = network.align(X, target)
    rows = network.encode(table, columns | {target: object()})
    return rows, table.index if isinstance(table, pd.DataFrame) else None


def _read_states(network: Labelled, assignment: Any, name: str) -> dict[int, float]:
    """Return, by position, the code of each discrete variable's state and the value of each continuous one."""
    require(assignment is None or hasattr(assignment, "items"), name, "a dict of states by variable", assignment)
    known: dict[int, float] = {}
    for variable, value in () if assignment is None else assignment.items():
        position = network.position(variable, name)
        state = clean_level(value, variable)
        if state is None:
            continue
        if not network.is_continuous[position]:
            if (code := _code_of(state, network.states[variable])) < 0:
                states = listing(network.states[variable], 50)
                raise ValueError(f"{value!r} is not a state of {variable!r}. Its states are {states}.")
            known[position] = code
        elif not is_number(state):
            raise ValueError(f"{variable!r} is continuous, so {name} must give it a number, got {value!r}.")
        elif clean_level(float(state), variable) is not None:  # a decimal, too, may be NaN or infinite
            known[position] = float(state)
    return known


def _code_of(state: Any, states: tuple[Any, ...]) -> int:
    if isinstance(state, Hashable) and state in states:
        return states.index(state)
    codes = interval_codes(states, np.array([float(state)])) if is_number(state) else None
    return -1 if codes is None else int(codes[0])


def _why_impossible(network: Labelled, observed: dict[int, float], imposed: dict[int, float]) -> str:
    """Name the first observation that those before it rule out."""
    forced, accepted = np.isin(np.arange(len(network.labels)), list(imposed)), dict(imposed)

    def describe(position: int, value: float) -> str:
        label = network.labels[position]
        return f"{label!r} = {value if network.is_continuous[position] else network.states[label][int(value)]!r}"

    for position, value in observed.items():
        if network.engine.log_probabilities(network.as_row(accepted | {position: value}), forced)[0] == -np.inf:
            break
        accepted[position] = value
    given = " given " + ", ".join(describe(*item) for item in accepted.items()) if accepted else ""
    if network.is_continuous[position]:
        return f"{describe(position, value)} has density 0{given}."
    weights = network.engine.posteriors(network.as_row(accepted), position, forced)[0]
    possible = [state for state, weight in zip(network.states[network.labels[position]], weights) if weight > 0]
    return f"{describe(position, value)} has probability 0{given}. Its possible states are {listing(possible, 50)}."


def _refuse_impossible_rows(network: Labelled, rows: Array, is_impossible: Array) -> None:
    if is_impossible.any():
        row = int(is_impossible.argmax())
        known = np.flatnonzero(~network.is_unknown(rows[:, row]))
        observed = dict(zip(known.tolist(), rows[known, row].tolist()))
        raise ValueError(f"The row at position {row} is impossible: {_why_impossible(network, observed, {})}")
