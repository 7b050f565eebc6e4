"""A network's families for the units that it knows, and drawing new units."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._graphs._dag import topological_order
from .._utils._typing import Array, Label
from .._utils._warnings import listing, warn
from ..data._columns import Column, recode, used_levels
from ..data._new_rows import is_spelled_differently
from ..data._unit_column import find_unit_column
from ..data._units import shared_values
from ..inference._weighting import inputs_of
from ..models._local import LocalModel
from ..models._shrunken import draw_offsets, with_true_offsets
from ._labelled import Labelled
from ._numbers import AnyNumber


def within_units(network: Labelled, families: Mapping[int, LocalModel] | None = None) -> Labelled:
    """Return the network with one more variable, a root that holds the number of a row's unit."""
    assert network.units is not None
    families, root = network.units.families if families is None else families, len(network.dag)
    dag = [(*parents, root) if child in families else parents for child, parents in enumerate(network.dag)]
    parameters = [np.empty((0, 1)) if v in families else own for v, own in enumerate(network.model.parameters)]
    chosen = {**network.model.chosen, **families, root: AnyNumber()}
    model = replace(network.model, dag=dag, parameters=parameters, chosen=chosen)
    rewired = Labelled(network.states, dag, model, dtypes=network.dtypes)
    return rewired.extended({network.units.column: ()}, [()], [np.empty((0, 1))])


def _unit_column(network: Labelled, table: Any, columns: Mapping[Label, Label]) -> Column | None:
    """``columns`` gives a label in the table where it is not the network's own."""
    return network.units and find_unit_column(table, columns.get(network.units.column, network.units.column))


def known_units(network: Labelled, table: Any, columns: Mapping[Label, Label]) -> Array | None:
    """Return the number of each row's unit, with -1 for a new one, or None if no row has an offset."""
    if network.units is None or not network.units.families:
        return None
    if (column := _unit_column(network, table, columns)) is None:
        return None
    codes = recode(column, network.units.labels).astype(np.int64)
    if (codes >= 0).any():
        return codes
    if (used := used_levels(column)) and is_spelled_differently(used, network.units.labels):
        warn(
            f"No unit in column {network.units.column!r} ({listing(used, 3)}) is one of those that the network knows "
            f"({listing(network.units.labels, 3)}), so all count as new. Check its type and spelling."
        )
    return None


def share_within_units(network: Labelled, table: Any, columns: Mapping[Label, Label], values: Array) -> None:
    """Fill, in place, the gaps of the variables that are constant within units from each unit's other rows."""
    if network.units is None or (column := _unit_column(network, table, columns)) is None:
        return
    if len(rows := np.flatnonzero(column.codes >= 0)):
        for variable in network.units.constant:
            if (shared := shared_values(values[variable, rows], column.codes[rows])) is not None:
                values[variable, rows] = shared[column.codes[rows]]


def new_unit_labels(network: Labelled, codes: Array) -> Array:
    """Number new units so that none is taken for a known one."""
    assert network.units is not None
    return codes + max((label + 1 for label in network.units.labels if type(label) is int), default=0)


def draw_units(
    network: Labelled, imposed: Mapping[int, float], n: int, rng: np.random.RandomState
) -> tuple[dict[int, Array], Array]:
    """Return the values of so many rows, and their units, whose sizes are drawn from those of the known ones."""
    units = network.units
    assert units is not None
    sizes = rng.choice(units.sizes, n)
    n_units = int(sizes.cumsum().searchsorted(n)) + 1
    codes = np.repeat(np.arange(len(sizes[:n_units])), sizes[:n_units])[:n]
    families = {v: with_true_offsets(own, draw_offsets(own, n_units, rng)) for v, own in units.families.items()}
    model = within_units(network, families).model
    values = {len(network.dag): codes.astype(float)} | {v: np.full(n, value) for v, value in imposed.items()}
    for variable in topological_order(network.dag):
        if variable not in values:
            drawn = model.snapped(variable, model.local(variable).draw(inputs_of(model, variable, values, n), rng))
            values[variable] = drawn[codes.searchsorted(codes)] if variable in units.constant else drawn
    return values, codes
