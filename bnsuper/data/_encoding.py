"""Choosing each column's states, and turning tables into codes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from .._runtime._jit import kernel
from .._utils._limits import MAX_STATES, MAX_VARIABLES
from .._utils._typing import Array, Label
from .._utils._warnings import listing, warn
from ._columns import Column, clean_level, column_labels, read_columns, sort_states
from ._dataset import Dataset

_MIN_IDENTIFIER_STATES = 50


@dataclass(frozen=True)
class Encoded:
    labels: tuple[Label, ...]
    states: list[tuple[Any, ...]]  # empty for a column with no known value
    dataset: Dataset
    is_identifier: Array

    def without(self, aside: Array) -> Dataset:
        """Return int16 codes, with the columns ``aside`` made constant."""
        codes, n_states, _ = self.dataset
        constant = aside | (n_states == 1)
        # The copy also replaces a read-only array from joblib, for which kernels would compile anew.
        codes = codes.astype(np.int16, copy=bool(codes[constant].any()) or not codes.flags.writeable)
        codes[constant] = 0
        return Dataset(codes, np.where(aside, 1, n_states))

    def check_states(self, columns: Array) -> None:
        """Refuse identifiers among ``columns`` that are too fine to be counted."""
        if too_fine := [self.labels[j] for j in np.flatnonzero(columns & (self.dataset.n_states > MAX_STATES))]:
            raise ValueError(f"These columns pass the limit of {MAX_STATES:,} states: {listing(too_fine)}.")


def is_identifier(n_distinct: int, n_known: int) -> bool:
    return n_distinct > _MIN_IDENTIFIER_STATES and 2 * n_distinct > n_known


def check_size(table: Any) -> None:
    n_rows, n_columns = shape = tuple(table.shape)
    if not n_rows or not n_columns:
        what = "feature(s)" if n_rows else "sample(s)"
        raise ValueError(f"Found a table with 0 {what} (shape={shape}) while a minimum of 1 is required.")
    if n_columns > MAX_VARIABLES:
        raise ValueError(f"The table has {n_columns:,} columns, and the limit is {MAX_VARIABLES:,}. Select fewer.")


@kernel
def _uses_all_levels(codes: Array, n_levels: int, seen: Array) -> bool:
    for level in range(n_levels):
        seen[level] = False
    for code in codes:
        if code >= 0 and not seen[code]:
            seen[code] = True
            n_levels -= 1
            if not n_levels:
                break
    return n_levels == 0


def _used_levels(column: Column) -> list[Any]:
    counts = np.bincount(column.codes[column.codes >= 0], minlength=len(column.levels))
    return [level for level, count in zip(column.levels, counts.tolist()) if count and level is not None]


def _recode(column: Column, states: Sequence[Any]) -> Array:
    """Return the column's codes as positions in ``states``, and -1 for any other value."""
    position = {state: i for i, state in enumerate(states)}
    return np.array([*(position.get(level, -1) for level in column.levels), -1], np.int32)[column.codes]


def _refuse_fractions(levels: Sequence[Any], label: Label) -> None:
    for level in levels:
        if type(level) is float:
            raise ValueError(
                f"Column {label!r} holds fractional values such as {level!r}, but variables must be discrete. Bin "
                "it first, for example with KBinsDiscretizer(encode='ordinal'), or give it a categorical dtype."
            )


def _holds_centred_codes(table: Any) -> bool:
    """Recognise an array of codes from which one number was subtracted throughout, as in ±0.5 coding."""
    if not isinstance(table, np.ndarray) or table.dtype.kind != "f":
        return False
    values = table[np.isfinite(table)]
    if not values.size or not values.min() < 0 < values.max():
        return False
    steps = values - values.min()
    return bool(np.abs(steps - steps.round()).max() < 1e-9)


def _check_look_alikes(states: Sequence[Any], label: Label) -> None:
    """Catch one value that was saved in two ways, and would count as two states."""
    first_spelling: dict[str, Any] = {}
    for state in states:
        twin = first_spelling.setdefault(str(state).strip(), state)
        if twin is not state:
            message = f"Column {label!r} holds both {twin!r} and {state!r}"
            if type(twin) is not type(state):
                raise ValueError(f"{message}, which may or may not be one state. Convert the column to one type.")
            warn(f"{message}, which count as two states. Strip the spaces if they are one.")
            return


def _declared_states(categories: Any, labels: Sequence[Label]) -> dict[Label, tuple[Any, ...]]:
    if isinstance(categories, str):
        return {}
    if not isinstance(categories, Mapping):
        if len(categories) != len(labels):
            raise ValueError(f"categories has {len(categories)} lists, but the table has {len(labels)} columns.")
        categories = dict(zip(labels, categories))
    if unknown := categories.keys() - set(labels):
        raise ValueError(f"categories names columns that the table lacks: {listing(sort_states(list(unknown)))}.")
    declared = {}
    for label, levels in categories.items():
        if isinstance(levels, str | set | frozenset) or not np.iterable(levels):
            raise ValueError(f"The categories of column {label!r} must be a list, got {levels!r}.")
        states = tuple(state for level in levels if (state := clean_level(level, label)) is not None)
        if len(set(states)) < len(states):
            raise ValueError(f"The categories of column {label!r} contain duplicates.")
        declared[label] = states
    return declared


def encode(table: Any, categories: Any = "auto") -> Encoded:
    """Learn the states of ``as_table(X)`` and encode it."""
    check_size(table)
    labels = column_labels(table)
    declared = _declared_states(categories, labels)
    codes = np.empty(table.shape[::-1], np.int16)
    identifiers = np.zeros(len(labels), np.bool_)
    seen = np.empty(MAX_STATES, np.bool_)
    holds_centred_codes = cache(lambda: _holds_centred_codes(table))
    all_states = []
    for j, (label, column) in enumerate(zip(labels, read_columns(table))):
        n_levels = len(column.levels)
        is_ready = column.is_categorical and n_levels <= MAX_STATES and None not in column.levels
        if is_ready:
            codes[j] = column.codes
            is_ready = _uses_all_levels(codes[j], n_levels, seen)
        used = column.levels if is_ready else _used_levels(column)
        if len(used) > _MIN_IDENTIFIER_STATES:
            identifiers[j] = is_identifier(len(used), int(np.count_nonzero(column.codes >= 0)))
        if label in declared:
            states = declared[label]
            if strangers := set(used).difference(states):
                strange = listing(sort_states(list(strangers)))
                raise ValueError(f"Column {label!r} holds values that its categories lack: {strange}.")
        else:
            if not column.is_categorical and float in map(type, used) and not holds_centred_codes():
                _refuse_fractions(used, label)
            states = tuple(used if column.is_categorical else sort_states(used))
            if not identifiers[j]:
                _check_look_alikes(states, label)
        if len(states) > MAX_STATES:
            if not identifiers[j]:
                raise ValueError(
                    f"Column {label!r} has {len(states):,} states, and the limit is {MAX_STATES:,}. Bin it, group "
                    "its rare values, or drop it."
                )
            codes = codes.astype(np.int32, copy=False)
        if not is_ready or label in declared:
            codes[j] = _recode(column, states)
        all_states.append(states)
    n_states = np.array([max(len(states), 1) for states in all_states], np.int64)
    return Encoded(labels, all_states, Dataset(codes, n_states), identifiers)


def encode_as(table: Any, states: Mapping[Label, Sequence[Any]], unseen: Array | None = None) -> Array:
    """Encode the columns of ``table`` that ``states`` names, in the order of ``states``.

    Absent columns and unseen labels are unknown. ``unseen``, if given, marks the cells of the latter.
    """
    position = {label: j for j, label in enumerate(states)}
    is_small = max(map(len, states.values())) <= MAX_STATES
    codes = np.full((len(states), table.shape[0]), -1, np.int16 if is_small else np.int32)
    labels = [label for label in column_labels(table) if label in position]
    for label, column in zip(labels, read_columns(table, set(labels))):
        j, known = position[label], states[label]
        codes[j] = _recode(column, known)
        if set(column.levels).issubset(known):
            continue
        if known and not column.is_categorical and not any(type(state) is float for state in known):
            _refuse_fractions(column.levels, label)
        used = _used_levels(column)
        if unseen is not None:
            unseen[j] = (_recode(column, used) >= 0) & (codes[j] < 0)
        if used and known and codes[j].max() < 0 and _is_spelled_differently(used, known):
            warn(
                f"No value of column {label!r} ({listing(used, 3)}) is one of its states ({listing(known, 3)}), so "
                "the whole column counts as unknown. Check its type and spelling."
            )
    return codes


def _is_spelled_differently(used: Sequence[Any], known: Sequence[Any]) -> bool:
    """Tell a column in another type or spelling from a few rows that merely hold new labels."""
    if not set(map(type, used)) & set(map(type, known)):
        return True
    spellings = {str(state).strip().casefold() for state in known}
    return any(str(level).strip().casefold() in spellings for level in used)
