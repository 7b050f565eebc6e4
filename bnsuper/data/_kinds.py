"""Deciding which columns are continuous, and reading their values."""

from collections.abc import Collection, Sequence
from datetime import date, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from .._utils._checks import require
from .._utils._typing import Array, Label
from .._utils._warnings import listing
from ._columns import Column, is_wide_integer, plain, read_column

MOST_NUMERIC_STATES = 20
FIRST_LOOK = 24  # rows, which settle most continuous columns


def is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


def is_quantity(value: Any) -> bool:
    return is_number(value) or isinstance(value, timedelta)


def as_float(value: Any) -> float:
    """A duration counts in seconds, whatever unit it is stored in."""
    return value / timedelta(seconds=1) if isinstance(value, timedelta) else float(value)


def read_continuous_argument(continuous: Any, labels: Sequence[Label]) -> Array:
    """Turn labels, positions or a mask into a mask."""
    is_listed = np.iterable(continuous) and not isinstance(continuous, str | bytes | dict)
    require(is_listed, "continuous", "'auto', None, or a list of labels, positions or booleans", continuous)
    if isinstance(continuous, pd.Series) and continuous.dtype == bool and set(continuous.index) == set(labels):
        continuous = continuous.loc[list(labels)]
    items = list(map(plain, continuous))
    if items and all(isinstance(item, bool) for item in items):
        require(len(items) == len(labels), "continuous, as a mask,", f"{len(labels)} long", continuous)
        return np.array(items)
    position = {label: j for j, label in enumerate(labels)}
    if any(isinstance(item, list) or item not in position for item in items):
        position = {j: j for j in range(len(labels))} if all(isinstance(i, Integral) for i in items) else position
    if unknown := [item for item in items if isinstance(item, list) or item not in position]:
        raise ValueError(f"continuous names columns that the table lacks: {listing(unknown)}.")
    return np.isin(np.arange(len(labels)), [position[item] for item in items])


def has_numeric_dtype(native: Any) -> bool:
    if isinstance(native, nw.Series):
        return native.dtype.is_float() or native.dtype.is_integer()
    return native.dtype.kind in "fiu"


def numbers_in(native: Any) -> Array | None:
    """Return a column of a numeric dtype as floats, without a copy if it can be, and any other as None."""
    if not has_numeric_dtype(native):
        return None
    if isinstance(native, nw.Series):
        return np.asarray((native.cast(nw.Float64) if is_wide_integer(native.dtype) else native).to_numpy(), float)
    return np.asarray(native, float) if isinstance(native, np.ndarray) else native.to_numpy(float, na_value=np.nan)


def as_numbers(column: Column, label: Label) -> Array:
    """Read a column that must be continuous, though it is held as objects, durations, text or categories."""
    numbers = np.full(len(column.levels) + 1, np.nan)
    for code in np.unique(column.codes[column.codes >= 0]).tolist():
        try:
            numbers[code] = np.nan if column.levels[code] is None else as_float(column.levels[code])
        except (TypeError, ValueError):
            advice = "Convert it to numbers, with NaN for those that are unknown."
            if isinstance(column.levels[code], date):
                advice = "Subtract a starting date from it, since durations are measurements and dates are not."
            raise ValueError(f"Column {label!r} is continuous, but holds {column.levels[code]!r}. {advice}") from None
    return numbers[column.codes]


def read_numbers(native: Any, label: Label) -> Array:
    numbers = numbers_in(native)
    return as_numbers(read_column(native, label), label) if numbers is None else numbers


def check_finite(values: Array, label: Label) -> None:
    if np.isinf(values).any():
        raise ValueError(f"Column {label!r} contains infinity. Replace it with NaN if it means unknown.")


def is_clearly_continuous(values: Array) -> bool:
    """Tell from its first rows alone that a column is continuous. If not, it may still be."""
    first = {value for value in values.tolist() if value == value}
    return len(first) > 2 and any(value % 1 > 0 for value in first)


def is_row_number(levels: Collection[Any], n_known: int) -> bool:
    """Recognise whole numbers that never repeat, though so close together that measurements would have."""
    if len(levels) < n_known or n_known <= MOST_NUMERIC_STATES or set(map(type, levels)) != {int}:
        return False
    return n_known**2 > 20 * (max(levels) - min(levels))


def looks_continuous(levels: Collection[Any], label: Label) -> bool:
    """Judge a column that is not categorical by the values that occur in it."""
    if len(levels) > MOST_NUMERIC_STATES and all(isinstance(level, timedelta) for level in levels):
        return True
    numbers = [level for level in levels if is_number(level)]
    is_measured = len(numbers) > MOST_NUMERIC_STATES or (len(numbers) > 2 and any(x % 1 for x in numbers))
    if is_measured and len(numbers) < len(levels) and float in map(type, numbers):
        stranger = next(level for level in levels if not is_number(level))
        raise ValueError(
            f"Column {label!r} holds fractional numbers, and also {stranger!r}. Replace that with NaN if it means "
            "unknown, or give the column a categorical dtype."
        )
    return is_measured and len(numbers) == len(levels)


def is_numbers_as_text(levels: Collection[Any]) -> bool:
    """Recognise measurements that were read as text, as one "?" or a decimal comma makes them."""
    if len(levels) <= MOST_NUMERIC_STATES or set(map(type, levels)) != {str}:
        return False
    return pd.Series(list(levels), dtype=object).str.fullmatch(r"\s*[-+]?[\d.,]+\s*").mean() > 0.9
