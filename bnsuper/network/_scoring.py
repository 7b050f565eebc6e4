"""The log-probability of rows, which may hold labels that the network lacks."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._utils._typing import Array, Label
from ..data._columns import column_labels, native_columns, read_column, used_levels
from ..data._new_rows import name_values
from ..inference._choosing import choose_states
from ..inference._guarding import guarded_log_probabilities
from ._labelled import Labelled
from ._rows import read_rows

RARITY = 0.1  # of an unseen label, against the least probable seen one


def log_probabilities(
    network: Labelled, table: Any, columns: Mapping[Label, Label], handle_unknown: str, is_set: Array | None = None
) -> Array:
    """``handle_unknown`` is as for ``log_prob``.

    ``is_set`` marks, as (variable, row), the values whose own probabilities are left out.
    """
    rows = read_rows(network, table, columns, warns=handle_unknown == "ignore")
    unseen, masks = rows.unseen, [] if is_set is None else [is_set]
    if handle_unknown == "rare":
        return rows.ask(_as_least_probable, unseen, *masks) + math.log(RARITY) * unseen.sum(axis=0)
    if handle_unknown == "ignore":
        rows.warn_if_summed_out(unseen)  # of their own families, at least
    else:
        refuse_unseen(network, table, columns, unseen)
    return rows.ask(_without_set, *masks)


def refuse_unseen(network: Labelled, table: Any, columns: Mapping[Label, Label], unseen: Array) -> None:
    if unseen.any():
        strangers = {columns[label]: new for label, new in unseen_labels(network, table, columns, unseen).items()}
        raise ValueError(
            f"X holds labels that the network lacks: {name_values(strangers)}. Correct them, or pass "
            "handle_unknown='ignore' or 'rare'."
        )


def _as_least_probable(network: Labelled, rows: Array, unseen: Array, is_set: Array | None = None) -> Array:
    """A new label of a parent with offsets is like any of the known ones, so it is summed out, and pays for that."""
    model, unseen, logs = network.model, unseen.copy(), np.zeros(rows.shape[1])
    for variable in {model.dag[child][own.offsets.input] for child, own in model.chosen.items() if own.offsets}:
        logs -= math.log(model.n_states[variable]) * unseen[variable]
        unseen[variable] = False
    fill_with_least_probable(network, rows, unseen)
    return logs + _without_set(network, rows, is_set)


def _without_set(network: Labelled, rows: Array, is_set: Array | None = None) -> Array:
    # An unknown value keeps its factor, for want of another distribution to sum it over.
    forced = None if is_set is None else is_set & ~np.isnan(rows)
    if network.model.guards:
        return guarded_log_probabilities(network.engine, rows, forced)
    return network.engine.log_probabilities(rows, forced)


def unseen_labels(
    network: Labelled, table: Any, columns: Mapping[Label, Label], unseen: Array
) -> dict[Label, list[Any]]:
    natives, strangers = dict(zip(column_labels(table), native_columns(table))), {}
    for j in np.flatnonzero(unseen.any(axis=1)):
        label = columns[network.labels[j]]
        column = read_column(natives[label], label)
        strangers[network.labels[j]] = used_levels(column._replace(codes=column.codes[unseen[j]]))
    return strangers


def fill_with_least_probable(network: Labelled, rows: Array, unseen: Array) -> None:
    """Give the unseen cells of each row the states that make it least probable, short of impossible."""

    def surprise(copies: Array) -> Array:
        scores = _without_set(network, copies)
        return np.where(scores == -np.inf, -np.inf, -scores)

    is_linked = unseen.copy()
    for variable in set(np.flatnonzero(unseen.any(axis=1)).tolist()).difference(*network.dag):
        if not network.dag[variable]:  # such as an identifier, whose many states need not be tried row by row
            table = network.plain(variable).parameters[0]
            rows[variable, unseen[variable]], is_linked[variable] = np.where(table > 0, table, 2).argmin(), False
    groups: dict[tuple[int, ...], list[int]] = {}
    for row in np.flatnonzero(is_linked.any(axis=0)).tolist():
        groups.setdefault(tuple(np.flatnonzero(is_linked[:, row]).tolist()), []).append(row)
    for variables, members in groups.items():
        choose_states(rows, variables, np.array(members), network.model.n_states, surprise)
