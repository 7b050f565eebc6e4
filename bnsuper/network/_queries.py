"""The questions that a network answers."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from .._utils._checks import check_integer, require
from .._utils._typing import Array, Label
from .._utils._warnings import listing
from ..data._columns import clean_level, column_labels, to_frame
from ..data._filling import fill_cells
from ._labelled import Labelled


def sample(network: Labelled, n: int, *, random_state: Any) -> pd.DataFrame:
    check_integer("n", n, 0)
    seed = int(check_random_state(random_state).randint(2**31 - 1))
    codes = network.engine.draw(np.full((len(network.labels), n), -1, np.int32), 1, seed)[:, 0]
    return to_frame(network.states, codes)


def query(network: Labelled, target: Label, evidence: Any, do: Any) -> pd.Series:
    position = network.position(target, "target")
    observed, imposed = _read_states(network, evidence, "evidence"), _read_states(network, do, "do")
    if both := [network.labels[variable] for variable in observed if variable in imposed]:
        raise ValueError(f"These variables are in both evidence and do: {listing(both)}.")
    known = imposed | observed
    row, forced = _as_row(network, known), np.isin(np.arange(len(network.labels)), list(imposed))
    if position in known:
        is_possible = network.engine.log_probabilities(row, forced)[0] > -np.inf
        weights = np.where(is_possible, np.arange(len(network.states[target])) == known[position], np.nan)
    else:
        weights = network.engine.posteriors(row, position, forced)[0]
    if np.isnan(weights).any():
        raise ValueError(f"The evidence is impossible: {_why_impossible(network, observed, imposed)}")
    return pd.Series(weights[: len(network.states[target])], network.index(target), name="probability")


def predict_proba(network: Labelled, X: Any, target: Label) -> pd.DataFrame:
    position = network.position(target, "target")
    table, columns = network.align(X, target)
    codes = network.encode(table, columns | {target: object()})
    weights = network.engine.posteriors(codes, position)
    _refuse_impossible_rows(network, codes, np.isnan(weights[:, 0]))
    index = table.index if isinstance(table, pd.DataFrame) else None
    return pd.DataFrame(weights[:, : len(network.states[target])], index, network.index(target))


def impute(network: Labelled, X: Any) -> Any:
    table, columns = network.align(X)
    unseen = np.zeros((len(network.labels), table.shape[0]), np.bool_)
    codes = network.encode(table, columns, unseen)
    present = set(column_labels(table))
    is_fillable = np.array([bool(states) and columns[v] in present for v, states in network.states.items()])
    wanted = (codes < 0) & ~unseen & is_fillable[:, None]
    rows = np.flatnonzero(wanted.any(axis=0))
    completed, log_probabilities = network.engine.most_probable(codes[:, rows])
    _refuse_impossible_rows(network, codes, np.isin(np.arange(codes.shape[1]), rows[log_probabilities == -np.inf]))
    fillings = {}
    for j in np.flatnonzero(wanted.any(axis=1)):
        variable, is_wanted = network.labels[j], wanted[j, rows]
        states = np.fromiter(network.states[variable], object)
        fillings[columns[variable]] = rows[is_wanted], states[completed[j, is_wanted]]
    return fill_cells(table, fillings)


def _read_states(network: Labelled, assignment: Any, name: str) -> dict[int, int]:
    require(assignment is None or hasattr(assignment, "items"), name, "a dict of states by variable", assignment)
    codes = {}
    for variable, value in () if assignment is None else assignment.items():
        position = network.position(variable, name)
        state, states = clean_level(value, variable), network.states[variable]
        if state is None:
            continue
        if not isinstance(state, Hashable) or state not in states:
            raise ValueError(f"{value!r} is not a state of {variable!r}. Its states are {listing(states, 50)}.")
        codes[position] = states.index(state)
    return codes


def _as_row(network: Labelled, known: dict[int, int]) -> Array:
    row = np.full((len(network.labels), 1), -1, np.int32)
    row[list(known), 0] = list(known.values())
    return row


def _why_impossible(network: Labelled, observed: dict[int, int], imposed: dict[int, int]) -> str:
    """Name the first observation that those before it rule out."""
    forced, accepted = np.isin(np.arange(len(network.labels)), list(imposed)), dict(imposed)

    def describe(position: int, code: int) -> str:
        return f"{network.labels[position]!r} = {network.states[network.labels[position]][code]!r}"

    for position, code in observed.items():
        if network.engine.log_probabilities(_as_row(network, accepted | {position: code}), forced)[0] == -np.inf:
            break
        accepted[position] = code
    weights = network.engine.posteriors(_as_row(network, accepted), position, forced)[0]
    possible = [state for state, weight in zip(network.states[network.labels[position]], weights) if weight > 0]
    given = " given " + ", ".join(describe(*item) for item in accepted.items()) if accepted else ""
    return f"{describe(position, code)} has probability 0{given}. Its possible states are {listing(possible, 50)}."


def _refuse_impossible_rows(network: Labelled, codes: Array, is_impossible: Array) -> None:
    if is_impossible.any():
        row = int(is_impossible.argmax())
        observed = {variable: code for variable, code in enumerate(codes[:, row].tolist()) if code >= 0}
        raise ValueError(f"The row at position {row} is impossible: {_why_impossible(network, observed, {})}")
