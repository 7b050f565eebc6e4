"""Giving a network the states that new rows hold and it lacks."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._graphs._dag import has_edges
from .._graphs._separation import without_edges
from .._utils._sizes import check_n_states, table_shapes
from .._utils._typing import Array, Label
from .._utils._warnings import listing
from ..data._columns import plain, sort_states
from ..data._intervals import are_intervals
from ..data._kinds import as_float, is_quantity
from ..data._new_rows import is_spelled_differently
from ..models._local import NewStates
from ..parameters._updating import NEW_CELL, widened
from ._labelled import Labelled


def _merged(network: Labelled, variable: int, new: list[Any]) -> tuple[Any, ...]:
    """States that were sorted, or in the order of their categories, stay so. Otherwise the new ones come last."""
    label, dtype = network.labels[variable], network.dtypes.get(variable)
    old = list(network.states[label])
    if are_intervals(old):
        raise ValueError(f"X holds {listing(new)} in column {label!r}, which none of its intervals holds.")
    if isinstance(dtype, pd.CategoricalDtype):
        ranked = [state for state in map(plain, dtype.categories) if state in {*old, *new}]
        if strangers := [state for state in new if state not in ranked]:
            raise ValueError(f"The states of {label!r} have an order, in which {listing(strangers)} has no place.")
        return tuple(ranked)
    return tuple(sort_states([*old, *new]) if old == sort_states(old) else [*old, *sort_states(new)])


def _more_levels(levels: Array, old: tuple[Any, ...], states: tuple[Any, ...], places: Array) -> Array:
    """The old states keep their numbers, since curves read those. A new rank lies between its neighbours."""
    if all(map(is_quantity, states)) and levels.tolist() == list(map(as_float, old)):
        return np.array(list(map(as_float, states)))
    order = np.argsort(places)
    ranks = np.arange(len(states))
    return np.interp(ranks, places[order], levels[order]) + ranks - ranks.clip(places.min(), places.max())


def with_new_states(network: Labelled, strangers: Mapping[Label, list[Any]]) -> tuple[Labelled, dict[int, Array]]:
    """Also return, for each variable that gained some, the new places of its old states."""
    model, labels, states, places = network.model, network.labels, dict(network.states), {}
    n_states, levels, dtypes = model.n_states.copy(), dict(model.levels), dict(network.dtypes)
    for label, new in strangers.items():
        variable = labels.index(label)
        if (
            states[label]
            and is_spelled_differently(new, states[label])
            and not all(map(is_quantity, [*new, *states[label]]))
        ):
            raise ValueError(
                f"X holds {listing(new, 3)} in column {label!r}, whose states are {listing(states[label], 3)}. That "
                "may be another spelling or type of the same states, and not new ones. Convert the column."
            )
        states[label] = _merged(network, variable, new)
        if has_edges(model.dag)[variable]:
            check_n_states(label, len(states[label]))
        position = {state: code for code, state in enumerate(states[label])}
        # A column that was empty has one code, and no state.
        places[variable] = np.array([position[state] for state in network.states[label]] or [0])
        n_states[variable] = len(states[label])
        if variable in levels:
            levels[variable] = _more_levels(levels[variable], network.states[label], states[label], places[variable])
        if not isinstance(dtypes.get(variable), pd.CategoricalDtype) and set(map(type, states[label])) != {bool}:
            dtypes.pop(variable, None)
    plain_dag = without_edges(model.dag, into=model.chosen)
    table_shapes(plain_dag, n_states.tolist(), labels, set(np.flatnonzero(model.is_continuous).tolist()))
    parameters, experience = list(model.parameters), dict(model.experience)
    for child in (v for v in experience if places.keys() & {v, *model.dag[v]}):
        axes = [v for v in (*model.dag[child], child) if not (model.is_continuous[v] and model.is_continuous[child])]
        moves = [places.get(v, np.arange(n_states[v])) for v in axes]
        parameters[child], experience[child] = widened(
            parameters[child], experience[child], moves, n_states[axes].tolist()
        )
    gained = {v: NewStates(own, int(n_states[v]), levels.get(v)) for v, own in places.items()}
    chosen, rarity = dict(model.chosen), NEW_CELL / max(model.n_samples or 1, 1)
    for child in (v for v in model.chosen if gained.keys() & {v, *model.dag[v]}):
        of_parents = {place: gained[u] for place, u in enumerate(model.dag[child]) if u in gained}
        chosen[child] = chosen[child].widened(gained.get(child), of_parents, rarity)
    model = replace(model, chosen=chosen)
    wider = network.with_model(
        replace(model, n_states=n_states, parameters=parameters, levels=levels, experience=experience)
    )
    wider.states, wider.dtypes = states, dtypes
    return wider, places
