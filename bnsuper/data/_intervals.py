"""States that are intervals: reading numbers into them, and writing columns of them."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from .._utils._typing import Array


def are_intervals(states: Sequence[Any]) -> bool:
    return len(states) > 0 and all(isinstance(state, pd.Interval) and isinstance(state.left, Real) for state in states)


def interval_codes(states: Sequence[Any], numbers: Array) -> Array | None:
    """Give each number the first state that holds it, or -1. Return None unless the states are numeric intervals."""
    if not are_intervals(states):
        return None
    codes = np.full(np.shape(numbers), -1, np.int32)
    for code, state in reversed(list(enumerate(states))):
        above = numbers >= state.left if state.closed_left else numbers > state.left
        below = numbers <= state.right if state.closed_right else numbers < state.right
        codes[above & below] = code
    return codes


def _text_series(name: str, codes: Array, intervals: pd.IntervalIndex, backend: Any) -> Any:
    """Spell intervals for polars and Arrow, which have no such type, as ordered categories."""
    texts, namespace = list(map(str, intervals)), backend.to_native_namespace()
    if backend.is_pyarrow():
        ordered = namespace.DictionaryArray.from_arrays(codes.astype(np.int32), texts, mask=codes < 0, ordered=True)
        return nw.from_native(namespace.chunked_array([ordered]), series_only=True).alias(name)
    return nw.new_series(name, np.array([*texts, None], object)[codes].tolist(), nw.Enum(texts), backend=backend)


def with_bins(table: Any, bins: Mapping[int, tuple[Array, Array]]) -> Any:
    """Copy ``as_table(X)`` with some columns replaced by bins, each given as its codes and edges."""
    if isinstance(table, np.ndarray):
        table = table.astype(float if table.dtype.kind in "fiub" else object) if bins else table.copy()
        for j, (codes, _) in bins.items():
            table[:, j] = np.where(codes < 0, np.nan, codes)
        return table
    columns = {j: (codes, pd.IntervalIndex.from_breaks(edges)) for j, (codes, edges) in bins.items()}
    if isinstance(table, pd.DataFrame):
        table = table.copy()
        for j, column in columns.items():
            table.isetitem(j, pd.Categorical.from_codes(*column, ordered=True))
        return table
    frame = nw.from_native(table)
    replaced = [_text_series(frame.columns[j], *column, frame.implementation) for j, column in columns.items()]
    return frame.with_columns(*replaced).to_native()
