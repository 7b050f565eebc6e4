"""Writing values into a copy of any kind of table."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from .._utils._typing import Array, Label
from ._arrow import as_arrow, fill_arrow
from ._columns import column_labels, is_wide_integer, native_columns
from ._kinds import read_numbers


def _as_durations(seconds: Array, unit: str) -> Array:
    ticks = np.rint(seconds * (np.timedelta64(1, "s") / np.timedelta64(1, unit)))  # type: ignore[call-overload]
    return np.fromiter(map(pd.Timedelta, ticks.astype(np.int64).astype(f"m8[{unit}]")), object, len(ticks))


def _as_decimals(means: Array, places: int | None) -> Array:
    texts = (repr(mean) if places is None else f"{mean:.{places}f}" for mean in means.tolist())
    return np.fromiter(map(Decimal, texts), object, len(means))


def _in_own_type(native: Any, means: Array) -> Array:
    """Turn the means for a column of decimals or durations into objects of that type. Leave others as floats."""
    if (chunks := as_arrow(native)) is not None:
        native = nw.from_native(chunks, series_only=True)
    dtype = native.dtype
    if isinstance(native, nw.Series):
        if dtype == nw.Duration:
            return _as_durations(means, dtype.time_unit)
        has_places = dtype == nw.Decimal and dtype.scale > 0  # whole numbers could not hold a mean
        return _as_decimals(means, dtype.scale) if has_places else means
    if dtype.kind == "m":
        return _as_durations(means, np.datetime_data(dtype)[0])
    if dtype.kind != "O" or isinstance(native, pd.Categorical):
        return means
    cells = np.asarray(native)
    if any(isinstance(cell, timedelta) for cell in cells):
        return _as_durations(means, "us")
    return _as_decimals(means, None) if any(isinstance(cell, Decimal) for cell in cells) else means


def _with_means(native: Any, label: Label, rows: Array, means: Array) -> Array:
    numbers = read_numbers(native, label).copy()
    numbers[rows] = means
    return numbers


def _measure_pandas(column: pd.Series, label: Label, rows: Array, means: Array) -> pd.Series:
    """Keep a float dtype. Any other gives way to the floats of its family, since it could not hold a mean."""
    dtype = column.dtype
    if dtype.kind != "f":
        is_arrow, is_nullable = isinstance(dtype, pd.ArrowDtype), dtype.kind in "iu"
        dtype = "float64[pyarrow]" if is_arrow else "Float64" if is_nullable else float
    (native,) = native_columns(column.to_frame())
    return pd.Series(_with_means(native, label, rows, means), column.index).astype(dtype)


def _measure_series(series: Any, rows: Array, means: Array) -> Any:
    numbers, dtype = _with_means(series, series.name, rows, means), series.dtype
    return nw.new_series(series.name, numbers, backend=series.implementation).cast(
        dtype if dtype.is_float() else nw.Float64
    )


def _fill_pandas(column: pd.Series, rows: Array, values: Array) -> pd.Series:
    if (chunks := as_arrow(column.array)) is not None:
        return pd.Series(pd.arrays.ArrowExtensionArray(fill_arrow(chunks, rows, values)), column.index)
    if isinstance(column.dtype, pd.CategoricalDtype):
        new = [value for value in dict.fromkeys(values) if value not in column.cat.categories]
        column = column.cat.add_categories(pd.Index(new, tupleize_cols=False)) if new else column
    cells = column.to_numpy(object, copy=True)
    cells[rows] = values
    filled = pd.Series(cells, column.index, object)
    # The type of a column with no value says nothing of the values that belong in it.
    is_time = isinstance(values[0], {"m": timedelta, "M": datetime}.get(column.dtype.kind, ()))
    if len(rows) == len(column) and isinstance(column.dtype, np.dtype) and not is_time:
        return filled.infer_objects()
    try:
        return filled.astype(column.dtype)
    except (TypeError, ValueError):
        return filled


def _fill_series(series: Any, rows: Array, values: Array) -> Any:
    if (chunks := as_arrow(series)) is not None:
        return nw.from_native(fill_arrow(chunks, rows, values), series_only=True).alias(series.name)
    if series.dtype in (nw.Datetime, nw.Duration):  # Python's own times would lose the nanoseconds
        index = pd.Index(values.tolist())
        times = (index.tz_convert(None) if getattr(index, "tz", None) else index).to_numpy()
        if times.dtype.kind in "mM":
            times = times.astype(f"{times.dtype.kind}8[{series.dtype.time_unit}]")
            new = nw.new_series(series.name, times, backend=series.implementation)
            return series.scatter(rows.tolist(), new.cast(series.dtype))
    cells = np.fromiter(series.to_list(), object, len(series))
    cells[rows] = values
    backend, is_typed = series.implementation, len(rows) < len(series)
    if is_wide_integer(series.dtype) and all(type(value) is int for value in values):
        return nw.new_series(series.name, cells.tolist(), series.dtype, backend=backend)
    if series.dtype == nw.Decimal and all(isinstance(value, Decimal) for value in values):
        if max(map(abs, values)) >= 10 ** (series.dtype.precision - series.dtype.scale):
            return nw.new_series(series.name, cells.tolist(), backend=backend)  # with the digits that it needs
        is_typed = True
    filled = nw.new_series(
        series.name, cells.tolist(), series.dtype if is_typed and series.dtype.is_float() else None, backend=backend
    )
    is_narrow = isinstance(series.dtype, nw.Enum) and not set(values) <= set(series.dtype.categories)
    return filled.cast(series.dtype) if is_typed and not is_narrow and filled.dtype != series.dtype else filled


def fill_cells(table: Any, fillings: Mapping[Label, tuple[Array, Array]]) -> Any:
    """Return a copy of ``as_table(X)`` in which some columns have new values at some row positions.

    States and dates come as an array of objects, and other measurements as one of floats.
    """
    position = {label: j for j, label in enumerate(column_labels(table))}
    natives = dict(zip(position, native_columns(table)))
    fillings = {
        label: (rows, values if values.dtype == object else _in_own_type(natives[label], values))
        for label, (rows, values) in fillings.items()
    }
    if isinstance(table, np.ndarray) and table.dtype.kind in "mM":
        table = table.copy()
        for label, (rows, values) in fillings.items():
            table[rows, position[label]] = pd.Index(values.tolist()).to_numpy()
        return table
    if isinstance(table, np.ndarray):
        are_numbers = all(isinstance(value, int | float) for _, values in fillings.values() for value in values)
        table = table.astype(table.dtype if not fillings or (are_numbers and table.dtype.kind == "f") else object)
        for label, (rows, values) in fillings.items():
            table[rows, position[label]] = values
        return table
    if isinstance(table, pd.DataFrame):
        table = table.copy()
        for label, (rows, values) in fillings.items():
            column, is_measured = table.iloc[:, position[label]], values.dtype != object
            filled = _measure_pandas(column, label, rows, values) if is_measured else _fill_pandas(column, rows, values)
            table.isetitem(position[label], filled)
        return table
    frame = nw.from_native(table)
    return frame.with_columns(
        *(
            (_fill_series if values.dtype == object else _measure_series)(frame[label], rows, values)
            for label, (rows, values) in fillings.items()
        )
    ).to_native()
