"""Deciding which columns are continuous, and reading their values."""

from collections.abc import Collection, Sequence
from datetime import timedelta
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
from ._dates import Dates, is_date, seconds_of

MOST_NUMERIC_STATES = 20
FIRST_LOOK = 24  # rows, which settle most continuous columns
# A fold of cross-validation lacks the codes of the rarest labels. More gaps are a measurement's thin tail.
_MOST_ABSENT_CODES = 2
_NUMBERS, _DATES, _ZONED_DATES = "numbers", "dates without a time zone", "dates with a time zone"


def is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


def is_quantity(value: Any) -> bool:
    return is_number(value) or isinstance(value, timedelta)


def is_measurable(value: Any) -> bool:
    return is_quantity(value) or is_date(value)


def as_float(value: Any) -> float:
    """A duration counts in seconds, whatever unit it is stored in, and so does a date."""
    if is_date(value):
        return seconds_of(value)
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


def scale_of(dates: Dates | None) -> str:
    """Name what a continuous variable holds. Values on two scales cannot be compared."""
    return _NUMBERS if dates is None else _DATES if dates.zone is None else _ZONED_DATES


def _scale_of_value(value: Any) -> str:
    return _NUMBERS if not is_date(value) else _DATES if getattr(value, "tzinfo", None) is None else _ZONED_DATES


def _check_scales(found: set[str], expected: str | None, label: Label) -> None:
    if len(found) > 1:
        raise ValueError(f"Column {label!r} holds both {' and '.join(sorted(found))}. Convert it to one type.")
    if expected is not None and found - {expected}:
        raise ValueError(f"Column {label!r} holds {found.pop()}, but the network expects {expected}. Convert it.")


def as_numbers(column: Column, label: Label, scale: str | None = None) -> Array:
    """Read a column that must be continuous, though it is held as objects, times, text or categories."""
    numbers, scales = np.full(len(column.levels) + 1, np.nan), set()
    for code in np.unique(column.codes[column.codes >= 0]).tolist():
        if (level := column.levels[code]) is None:
            continue
        try:
            numbers[code] = as_float(level)
        except (TypeError, ValueError):
            raise ValueError(
                f"Column {label!r} is continuous, but holds {level!r}. Convert it to numbers or dates, with NaN for "
                "those that are unknown."
            ) from None
        scales.add(_scale_of_value(level))
    _check_scales(scales, scale, label)
    return numbers[column.codes]


def read_numbers(native: Any, label: Label, scale: str | None = None) -> Array:
    """``scale`` is what `scale_of` says of the variable, if that is known."""
    if (numbers := numbers_in(native)) is None:
        return as_numbers(read_column(native, label), label, scale)
    if scale not in (None, _NUMBERS) and not np.isnan(numbers).all():
        _check_scales({_NUMBERS}, scale, label)
    return numbers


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


def looks_like_codes(levels: Collection[Any]) -> bool:
    """Recognise whole numbers that count up from 0 or 1, or from the -1 that encoders give to an unknown label."""
    if not all(is_number(level) and level % 1 == 0 for level in levels):
        return False
    return min(levels) in (-1, 0, 1) and max(levels) - min(levels) + 1 - len(levels) <= _MOST_ABSENT_CODES


def looks_continuous(levels: Collection[Any], label: Label) -> bool:
    """Judge a column that is not categorical by the values that occur in it."""
    if len(levels) > MOST_NUMERIC_STATES and (
        all(isinstance(level, timedelta) for level in levels) or all(map(is_date, levels))
    ):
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
