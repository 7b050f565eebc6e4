"""Making a network from what a user or a file gives, which must be checked."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._graphs._arguments import positions_of
from .._graphs._dag import check_acyclic
from .._utils._typing import Label
from ..data._columns import plain
from ..formats._description import Description
from ..inference._model import empty_model
from ._labelled import Labelled


def from_description(description: Description) -> Labelled:
    names, states, dag, tables = description
    parents = {name: [names[parent] for parent in family] for name, family in zip(names, dag)}
    return build(dict(zip(names, states)), parents, dict(zip(names, tables)))


def build(
    states: Mapping[Any, Sequence[Any]], parents: Mapping[Any, Sequence[Any]], tables: Mapping[Any, Any]
) -> Labelled:
    labels = tuple(map(plain, states))
    levels = [tuple(map(plain, listed)) for listed in states.values()]
    if not labels:
        raise ValueError("A network needs at least one variable.")
    positions_of([*parents, *tables, *(v for family in parents.values() for v in family)], labels, "The network")
    position = {label: i for i, label in enumerate(labels)}
    dag = [tuple(position[parent] for parent in parents.get(label, ())) for label in labels]
    check_acyclic(dag, labels, "The network")
    model = empty_model(dag, np.array([max(len(listed), 1) for listed in levels]), labels)
    network = Labelled(dict(zip(labels, levels)), dag, model)
    for i, label in enumerate(labels):
        if len(set(levels[i])) < len(levels[i]) or len(set(dag[i])) < len(dag[i]):
            raise ValueError(f"Variable {label!r} lists a state or a parent twice.")
        table = np.asarray(_in_own_order(network, tables.get(label, ()), label), float)
        axes = tuple(model.n_states[[*dag[i], i]].tolist())
        if table.shape not in (axes, model.table(i).shape):
            raise ValueError(f"The table of {label!r} must have shape {axes}, got {table.shape}.")
        if not ((table >= 0).all() and (np.abs(table.sum(axis=-1) - 1) <= 1e-6).all()):
            raise ValueError(f"Each row of the table of {label!r} must be probabilities that sum to 1.")
        model.table(i)[:] = table.reshape(-1, axes[-1])
    return network


def _in_own_order(network: Labelled, table: Any, variable: Label) -> Any:
    """Align a labelled table, such as `cpt` gives, by its labels."""
    table = table.to_frame().T if isinstance(table, pd.Series) else table
    if not isinstance(table, pd.DataFrame):
        return table
    layout, parents = network.cpt(variable), network.parents[variable]
    if len(parents) > 1 and set(table.index.names) == set(parents):
        table = table.reorder_levels([table.index.names.index(parent) for parent in layout.index.names])
    table = table if parents else table.reset_index(drop=True)
    if table.shape != layout.shape or any(set(ours) != set(given) for ours, given in zip(layout.axes, table.axes)):
        raise ValueError(
            f"The table of {variable!r} must have its states as columns and those of its parents as rows, as cpt "
            "gives. To go by position, pass an array."
        )
    return table.reindex_like(layout)
