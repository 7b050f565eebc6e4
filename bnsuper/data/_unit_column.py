"""Reading the column that tells units apart, which is no variable of any graph, and reading the others by it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._utils._typing import Array, Label
from .._utils._warnings import listing
from ._columns import (
    Column,
    column_labels,
    native_columns,
    read_column,
    recode,
    select_columns,
    sort_states,
    used_levels,
)
from ._design import Design
from ._encoding import Encoded
from ._floats import with_floats
from ._units import Units, shared_values


def find_unit_column(table: Any, unit: Label) -> Column | None:
    """Look among the columns, and then the levels of the index."""
    if unit in (labels := column_labels(table)):
        return read_column(next(native_columns(select_columns(table, [labels.index(unit)]))), unit)
    if isinstance(table, pd.DataFrame) and unit in table.index.names:
        return read_column(next(native_columns(table.index.to_frame(index=False)[[unit]])), unit)
    return None


def read_units(table: Any, unit: Label) -> Units:
    """No variable is marked as constant yet."""
    if (column := find_unit_column(table, unit)) is None:
        raise ValueError(f"unit={unit!r} is no column of the table, which has {listing(column_labels(table))}.")
    labels = tuple(sort_states(used_levels(column)))
    if ((codes := recode(column, labels).astype(np.int64)) < 0).any():
        raise ValueError(f"The unit column {unit!r} has a missing value in row {codes.argmin()}. Fill or drop it.")
    return Units(unit, np.fromiter(labels, object, len(labels)), codes, np.empty(0, np.bool_))


def without_unit(table: Any, unit: Label, design: Design) -> tuple[Any, Design]:
    """The other columns of an array keep their positions as labels."""
    if unit is None or unit not in (labels := column_labels(table)):
        return table, design
    kept = [j for j, label in enumerate(labels) if label != unit]
    rest = select_columns(pd.DataFrame(table).infer_objects() if isinstance(table, np.ndarray) else table, kept)
    is_set = None if design.is_set is None or not design.is_set[kept].any() else design.is_set[kept]
    return rest, design._replace(is_set=is_set)


def less_unit_means(values: Array, codes: Array) -> Array:
    """Take (variable, row), and subtract from each value the mean of its unit's known ones."""
    frame = pd.DataFrame(values.T)
    return np.asarray((frame - frame.groupby(codes).transform("mean")).to_numpy(copy=True).T)


def with_units(data: Encoded, units: Units, weights: Array | None) -> Encoded:
    """Mark the columns that are constant within units, and fill their gaps from a unit's other rows.

    ``units`` and ``weights`` are those of the table, whose rows `encode` may have dropped or repeated.
    """
    dataset = data.dataset
    if weights is not None:
        n_repeats = weights > 0 if dataset.n_rows == np.count_nonzero(weights) else weights
        units = units.of_rows(np.repeat(np.arange(len(weights)), n_repeats.astype(int)))
    codes, values = units.codes, dataset.as_floats()
    shared = [shared_values(own, codes) for own in values]
    # A column that each unit knows in one row at most, such as a score at the last visit, shows no constancy.
    is_constant = np.array([own is not None for own in shared]) & (
        ~dataset.has_missing | [np.bincount(codes, ~np.isnan(own)).max() > 1 for own in values]
    )
    if (filled := np.flatnonzero(is_constant & dataset.has_missing & (dataset.n_states > 1))).size:
        values[filled] = [np.asarray(shared[variable])[codes] for variable in filled.tolist()]
        dataset = with_floats(dataset, values)
    return replace(data, dataset=replace(dataset, units=units._replace(is_constant=is_constant)))
