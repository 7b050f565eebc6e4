"""Making a network from what a user or a file gives, which must be checked."""

from collections.abc import Collection, Iterable, Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._graphs._arguments import positions_of
from .._graphs._dag import check_acyclic, has_edges
from .._graphs._separation import without_edges
from .._utils._checks import require
from .._utils._sizes import check_n_states, check_n_variables, table_shapes
from .._utils._typing import Array, Dag, Label
from ..data._columns import plain
from ..formats._description import Description
from ..models._network import Network
from ._labelled import Labelled


def from_description(description: Description) -> Labelled:
    names, states, dag, tables, cuts, settled, dtypes, chosen, levels, guards, shaped, tiers, units, *_ = description
    parents = {name: [names[parent] for parent in family] for name, family in zip(names, dag)}
    named_cuts = {names[i]: listed for i, listed in cuts.items()}
    # A learned network may hold identifiers, which have no edges, and no limit on their states.
    isolated = {names[i] for i in np.flatnonzero(~has_edges(dag))} if dag else set()
    named_states, named_tables = dict(zip(names, states)), dict(zip(names, tables))
    built = build(named_states, parents, named_tables, list(named_cuts), named_cuts, isolated, chosen)
    model = replace(built.model, chosen=dict(chosen), levels=dict(levels), guards=dict(guards))
    model = replace(model, n_samples=description.n_samples, experience=dict(description.experience))
    return Labelled(built.states, built.dag, model, settled, dtypes, shaped, tiers.items(), units, description.hidden)


def build(
    states: Mapping[Any, Sequence[Any]],
    parents: Mapping[Any, Sequence[Any]],
    tables: Mapping[Any, Any],
    continuous: Iterable[Any] = (),
    cuts: Mapping[Any, Any] | None = None,
    identifiers: Collection[Label] = (),
    chosen: Collection[int] = (),
) -> Labelled:
    """The variables at the ``chosen`` positions get no table."""
    require(np.iterable(continuous) and not isinstance(continuous, str), "continuous", "a list of labels", continuous)
    require(cuts is None or isinstance(cuts, Mapping), "cuts", "a dict of numbers by variable", cuts)
    measured, cuts = dict.fromkeys(continuous, ()), cuts or {}
    states = {**states, **{label: () for label in measured if label not in states}}
    check_n_variables(len(states))
    states = {label: listed if isinstance(listed, Sized) else tuple(listed) for label, listed in states.items()}
    for label, listed in states.items():
        if label not in identifiers:
            check_n_states(label, len(listed))
    labels = tuple(map(plain, states))
    levels = [tuple(map(plain, listed)) for listed in states.values()]
    if not labels:
        raise ValueError("A network needs at least one variable.")
    positions_of([*parents, *tables, *cuts, *(v for family in parents.values() for v in family)], labels, "The network")
    position = {label: i for i, label in enumerate(labels)}
    dag = [tuple(position[parent] for parent in parents.get(label, ())) for label in labels]
    check_acyclic(dag, labels, "The network")
    for label, listed, family in zip(labels, levels, dag):
        if len(set(listed)) < len(listed) or len(set(family)) < len(family):
            raise ValueError(f"Variable {label!r} lists a state or a parent twice.")
        if listed and label in measured:
            raise ValueError(f"Variable {label!r} is continuous, so its states must be empty.")
        if label in cuts and label not in measured:
            raise ValueError(f"Variable {label!r} has cuts, but is not listed in continuous.")
    n_states = np.array([max(len(listed), 1) for listed in levels])
    model = _empty_network(dag, n_states, labels, np.array([label in measured for label in labels]), cuts, chosen)
    network = Labelled(dict(zip(labels, levels)), dag, model)
    for i, label in enumerate(labels):
        if i not in chosen:
            _set_table(network, i, np.asarray(_in_own_order(network, tables.get(label, ()), label), float))
    return network


def _empty_network(
    dag: Dag,
    n_states: Array,
    labels: Sequence[Label],
    is_continuous: Array,
    given: Mapping[Any, Any],
    chosen: Collection[int],
) -> Network:
    cuts = [np.array(given.get(label, ()), float) for label in labels]
    for label, listed in zip(labels, cuts):
        is_rising = listed.ndim == 1 and np.isfinite(listed).all() and (np.diff(listed) > 0).all()
        require(bool(is_rising), f"The cuts of {label!r}", "a list of finite, rising numbers", listed.tolist())
    for child in np.flatnonzero(~is_continuous).tolist():
        if uncut := [labels[p] for p in dag[child] if is_continuous[p] and labels[p] not in given]:
            raise ValueError(f"{labels[child]!r} is discrete and sees {uncut[0]!r} through bins, so give that cuts.")
    n_states = n_states + [len(listed) for listed in cuts]
    for label, n_bins in zip(labels, n_states.tolist()):
        if label in given:
            check_n_states(label, n_bins)
    plain_dag = without_edges(dag, into=chosen)
    shapes = table_shapes(plain_dag, n_states.tolist(), labels, set(np.flatnonzero(is_continuous).tolist()))
    tables = [np.zeros((0, 1) if child in chosen else shape) for child, shape in enumerate(shapes)]
    return Network(dag, n_states, is_continuous, cuts, tables)


def _set_table(network: Labelled, position: int, table: Array) -> None:
    label, own = network.labels[position], network.model.parameters[position]
    is_slope = network.is_continuous & network.is_continuous[position]
    axes = (*(int(network.model.n_states[p]) for p in network.dag[position] if not is_slope[p]), own.shape[1])
    if table.shape not in (axes, own.shape):
        hint = " A row is the intercept, a slope for each continuous parent, and the standard deviation."
        raise ValueError(
            f"The table of {label!r} must have shape {axes}, got {table.shape}." + (hint if is_slope[position] else "")
        )
    if is_slope[position]:
        if not (np.isfinite(table).all() and (table[..., -1] > 0).all()):
            raise ValueError(f"Each row of the table of {label!r} must be finite, with a positive standard deviation.")
    elif not ((table >= 0).all() and (np.abs(table.sum(axis=-1) - 1) <= 1e-6).all()):
        raise ValueError(f"Each row of the table of {label!r} must be probabilities that sum to 1.")
    own[:] = table.reshape(own.shape)


def _in_own_order(network: Labelled, table: Any, variable: Label) -> Any:
    """Align a labelled table, such as `cpt` gives, by its labels."""
    table = table.to_frame().T if isinstance(table, pd.Series) else table
    if not isinstance(table, pd.DataFrame):
        return table
    layout, parents = network.cpt(variable), network.parents[variable]
    if variable in network.continuous:
        parents = tuple(parent for parent in parents if parent not in network.continuous)
    if len(parents) > 1 and set(table.index.names) == set(parents):
        table = table.reorder_levels([table.index.names.index(parent) for parent in layout.index.names])
    table = table if parents else table.reset_index(drop=True)
    if table.shape != layout.shape or any(set(ours) != set(given) for ours, given in zip(layout.axes, table.axes)):
        kind = "coefficients" if variable in network.continuous else "states"
        raise ValueError(
            f"The table of {variable!r} must have its {kind} as columns and the states of its parents as "
            "rows, as cpt gives. To go by position, pass an array."
        )
    # A parent may itself be called "std" or "intercept".
    return table.reindex(index=layout.index) if table.columns.equals(layout.columns) else table.reindex_like(layout)
