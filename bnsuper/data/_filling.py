"""Writing values into a copy of any kind of table."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from .._utils._typing import Array, Label
from ._columns import column_labels


def _fill_pandas(column: pd.Series, rows: Array, values: Array) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        new = [value for value in dict.fromkeys(values) if value not in column.cat.categories]
        column = column.cat.add_categories(pd.Index(new, tupleize_cols=False)) if new else column
    cells = column.to_numpy(object, copy=True)
    cells[rows] = values
    filled = pd.Series(cells, column.index, object)
    # The type of a column with no value says nothing of the values that belong in it.
    if len(rows) == len(column) and isinstance(column.dtype, np.dtype):
        return filled.infer_objects()
    try:
        return filled.astype(column.dtype)
    except (TypeError, ValueError):
        return filled


def _fill_series(series: Any, rows: Array, values: Array) -> Any:
    cells = np.fromiter(series.to_list(), object, len(series))
    cells[rows] = values
    backend, is_typed = series.implementation, len(rows) < len(series)
    filled = nw.new_series(
        series.name, cells.tolist(), series.dtype if is_typed and series.dtype.is_float() else None, backend=backend
    )
    is_narrow = isinstance(series.dtype, nw.Enum) and not set(values) <= set(series.dtype.categories)
    return filled.cast(series.dtype) if is_typed and not is_narrow and filled.dtype != series.dtype else filled


def fill_cells(table: Any, fillings: Mapping[Label, tuple[Array, Array]]) -> Any:
    """Return a copy of ``as_table(X)`` in which some columns have new values at some row positions."""
    position = {label: j for j, label in enumerate(column_labels(table))}
    if isinstance(table, np.ndarray):
        are_numbers = all(isinstance(value, int | float) for _, values in fillings.values() for value in values)
        table = table.astype(table.dtype if are_numbers else object)
        for label, (rows, values) in fillings.items():
            table[rows, position[label]] = values
        return table
    if isinstance(table, pd.DataFrame):
        table = table.copy()
        for label, filling in fillings.items():
            table.isetitem(position[label], _fill_pandas(table.iloc[:, position[label]], *filling))
        return table
    frame = nw.from_native(table)
    return frame.with_columns(
        *(_fill_series(frame[label], *filling) for label, filling in fillings.items())
    ).to_native()
