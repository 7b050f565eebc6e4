"""Encoding new rows for a network whose variables are known."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np

from .._utils._limits import MAX_STATES
from .._utils._typing import Array, Label
from .._utils._warnings import listing, warn
from ._columns import Column, column_labels, native_columns, read_column, recode, used_levels
from ._intervals import are_intervals, interval_codes
from ._kinds import as_float, check_finite, is_measurable, is_quantity, numbers_in, read_numbers

NUMBERS_ADVICE = (
    "If such a column holds measurements, list it in continuous= and fit again. If it holds labels, list them all in "
    "categories=."
)
_MOST_NAMED = 5


def measure_as(table: Any, labels: Sequence[Label], scales: Sequence[str] = ()) -> Array:
    """Return the values of some continuous columns as (column, row). Absent ones are unknown.

    A column is refused unless it holds what any ``scales`` say, such as dates.
    """
    position, values = {label: j for j, label in enumerate(labels)}, np.full((len(labels), table.shape[0]), np.nan)
    for label, native in zip(column_labels(table), native_columns(table)):
        if label in position:
            values[position[label]] = read_numbers(native, label, scales[position[label]] if scales else None)
            check_finite(values[position[label]], label)
    return values


def _refuse_fractions(column: Column, label: Label) -> None:
    """Catch a measurement that was binned for training and not here. A few fractions are merely unseen numbers."""
    is_fraction = np.array([*(type(level) is float for level in column.levels), False])
    if 2 * np.count_nonzero(is_fraction[column.codes]) > len(column.codes):
        raise ValueError(
            f"Column {label!r} holds fractional values such as {column.levels[is_fraction.argmax()]!r}, but it is "
            "discrete in this network. Bin it as in training, or list it in continuous and fit again."
        )


def _into_intervals(levels: list[Any], intervals: Sequence[Any]) -> list[Any]:
    """Replace each number that one of ``intervals`` holds by that interval."""
    codes: Any = interval_codes(intervals, np.array([as_float(x) if is_measurable(x) else np.nan for x in levels]))
    return [level if code < 0 else intervals[code] for level, code in zip(levels, codes.tolist())]


def are_quantities(states: Sequence[Any]) -> bool:
    return are_intervals(states) or any(map(is_quantity, states))


def name_values(values: Mapping[Label, list[Any]]) -> str:
    parts = [f"{listing(found, _MOST_NAMED)} in column {label!r}" for label, found in values.items()]
    if len(parts) > _MOST_NAMED:
        parts[_MOST_NAMED:] = [f"others in {len(parts) - _MOST_NAMED:,} more column(s)"]
    return "; ".join(parts)


def encode_as(
    table: Any, states: Mapping[Label, Sequence[Any]], *, warns: bool = True, by_value: Container[Label] = ()
) -> tuple[Array, Array]:
    """Encode the columns of ``table`` that ``states`` names, in the order of ``states``, and mark the unseen labels.

    Those are unknown, as absent columns are. States that are intervals accept the numbers inside them. Unseen
    numbers get a warning, unless the caller deals with them: in the columns ``by_value``, or in all without ``warns``.
    """
    position = {label: j for j, label in enumerate(states)}
    is_small = max(map(len, states.values()), default=0) <= MAX_STATES
    codes = np.full((len(states), table.shape[0]), -1, np.int16 if is_small else np.int32)
    unseen = np.zeros(codes.shape, np.bool_)
    new_numbers: dict[Label, list[Any]] = {}
    for label, native in zip(column_labels(table), native_columns(table)):
        if label not in position:
            continue
        j, known = position[label], states[label]
        is_binned = are_intervals(known)
        if is_binned and (numbers := numbers_in(native)) is not None:
            check_finite(numbers, label)
            codes[j] = interval_codes(known, numbers)
            unseen[j] = (codes[j] < 0) & ~np.isnan(numbers)
            if unseen[j].any():
                new_numbers[label] = np.unique(numbers[unseen[j]]).tolist()
            continue
        column = read_column(native, label)
        if is_binned:
            column = column._replace(levels=_into_intervals(column.levels, known))
        codes[j] = recode(column, known)
        if set(column.levels).issubset(known):
            continue
        takes_fractions = is_binned or label in by_value or any(type(state) is float for state in known)
        if known and not takes_fractions and not column.is_categorical:
            _refuse_fractions(column, label)
        used = used_levels(column)
        unseen[j] = (recode(column, used) >= 0) & (codes[j] < 0)
        strangers = used_levels(column._replace(codes=column.codes[codes[j] < 0]))
        if are_quantities(known) and (found := list(filter(is_quantity, strangers))):
            if label not in by_value:
                new_numbers[label] = found
        elif used and known and codes[j].max() < 0 and is_spelled_differently(used, known):
            warn(
                f"No value of column {label!r} ({listing(used, 3)}) is one of its states ({listing(known, 3)}), so "
                "the whole column counts as unknown. Check its type and spelling."
            )
    if warns and new_numbers:
        warn(
            f"X holds numbers that the network lacks, in columns that it reads as labels: {name_values(new_numbers)}. "
            f"They are summed out like missing values, however near they are to a known number. {NUMBERS_ADVICE}"
        )
    return codes, unseen


def is_spelled_differently(used: Sequence[Any], known: Sequence[Any]) -> bool:
    """Tell a column in another type or spelling from a few rows that merely hold new labels."""
    if not set(map(type, used)) & set(map(type, known)):
        return True
    spellings = {str(state).strip().casefold() for state in known}
    return any(str(level).strip().casefold() in spellings for level in used)
