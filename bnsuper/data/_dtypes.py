"""The dtypes that states alone do not tell, and that sampled rows get back: booleans, ordered categories and dates."""

from collections.abc import Iterable, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from .._utils._typing import Array, Label
from ._columns import Column, as_index, frame_of, plain, read_column, used_levels
from ._dates import Dates
from ._kinds import as_float, has_numeric_dtype, is_quantity

_FEWEST_RANKS, _FEWEST_VALUES = 3, 5  # with fewer states, a table is about as small as a slope


def _is_ordered(native: Any) -> bool:
    if isinstance(native, nw.Series):
        arrow_type = getattr(native.to_native(), "type", None)
        return isinstance(native.dtype, nw.Enum) or getattr(arrow_type, "ordered", False)
    return bool(getattr(getattr(native.dtype, "pyarrow_dtype", native.dtype), "ordered", False))


def levels_of(native: Any, column: Column, states: Sequence[Any]) -> Array | None:
    """Return the number that each state stands for, if the states have an order: its rank, or its own value."""
    if column.is_categorical:
        if len(states) < _FEWEST_RANKS or not _is_ordered(native):
            return None
        # Declared categories may list the column's in another order, or go beyond them.
        rank = {level: i for i, level in enumerate(column.levels if set(states) <= set(column.levels) else states)}
        return np.argsort(np.argsort([rank[state] for state in states])).astype(float)
    if len(states) < _FEWEST_VALUES or not all(is_quantity(state) and abs(as_float(state)) < 1e140 for state in states):
        return None
    values = np.array([as_float(state) for state in states])
    return values if len(np.unique(values)) == len(values) else None  # huge integers may round to one float


def ordered_dtype(categories: Iterable[Any]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(as_index(categories), ordered=True)


def _dtype_of(native: Any, label: Label, states: tuple[Any, ...]) -> Any:
    if not states:
        return None if has_numeric_dtype(native) else Dates.of(used_levels(read_column(native, label)))
    if _is_ordered(native) and (column := read_column(native, label)).is_categorical:
        if isinstance(native, pd.Categorical):
            dtype = native.dtype
        else:
            dtype = ordered_dtype(level for level in column.levels if level is not None)
        # Declared categories may go beyond the column's.
        return dtype if set(states) <= set(map(plain, dtype.categories)) else ordered_dtype(states)
    is_series = isinstance(native, nw.Series)
    if (native.dtype == nw.Boolean if is_series else native.dtype.kind == "b") and set(map(type, states)) == {bool}:
        return np.dtype(bool) if is_series or isinstance(native.dtype, np.dtype) else pd.BooleanDtype()
    return None


def dtypes_to_keep(
    columns: Iterable[Any], labels: Sequence[Label], states: Sequence[tuple[Any, ...]]
) -> dict[int, Any]:
    """Return pandas dtypes, or `Dates`, by position, for those of the `native_columns` that need one."""
    dtypes = {j: _dtype_of(native, labels[j], states[j]) for j, native in enumerate(columns)}
    return {j: dtype for j, dtype in dtypes.items() if dtype is not None}


def as_categorical(states: Sequence[Any], codes: Array) -> Any:
    """A variable that never had a value has no states, and so gets only gaps."""
    return pd.Categorical.from_codes(codes if states else np.full(len(codes), -1), as_index(states))


def decode(values: Array, states: Sequence[Any] | None, dtype: Any) -> Any:
    """Turn known values into a column. ``states`` is None for a measurement, and ``dtype`` is any that was kept."""
    if states is None:
        return values if dtype is None else dtype.decode(values)
    codes = values.astype(np.int32, copy=False)
    if dtype is None:
        return as_categorical(states, codes)
    if not isinstance(dtype, pd.CategoricalDtype):
        return pd.array(np.array(states, bool)[codes], dtype)
    position = {plain(category): i for i, category in enumerate(dtype.categories)}
    return pd.Categorical.from_codes(np.array([position[state] for state in states])[codes], dtype=dtype)


def decode_table(
    values: Array, labels: Sequence[Label], states: Sequence[tuple[Any, ...]], dtypes: Iterable[Any]
) -> pd.DataFrame:
    """Turn known values of shape (variable, row) into a frame. A variable without states is a measurement."""
    return frame_of((decode(row, own or None, dtype) for row, own, dtype in zip(values, states, dtypes)), labels)
