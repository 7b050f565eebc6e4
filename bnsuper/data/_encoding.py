"""Choosing each column's kind and states, and turning a table into a dataset."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import starmap
from typing import Any

import numpy as np

from .._runtime._jit import kernel
from .._utils._checks import is_auto
from .._utils._limits import MAX_STATES, MAX_VARIABLES
from .._utils._typing import Array, Label
from .._utils._warnings import listing, warn
from ._columns import (
    Column,
    as_float_block,
    clean_level,
    column_labels,
    native_columns,
    read_column,
    recode,
    select_rows,
    sort_states,
    used_levels,
)
from ._dataset import Dataset
from ._design import Design
from ._dtypes import dtypes_to_keep, levels_of
from ._kinds import (
    FIRST_LOOK,
    MOST_NUMERIC_STATES,
    as_numbers,
    check_finite,
    has_numeric_dtype,
    is_clearly_continuous,
    is_measurable,
    is_numbers_as_text,
    is_row_number,
    looks_continuous,
    looks_like_codes,
    numbers_in,
    read_continuous_argument,
    read_numbers,
)
from ._measurements import Measurements, quantile_cuts, to_bins

_MIN_IDENTIFIER_STATES = 50
_MOST_REPEATED_CELLS = 2**21
_PLAIN = Design()
_N_BINS = 4  # through which a discrete child sees a continuous parent


@dataclass(frozen=True)
class Encoded:
    labels: tuple[Label, ...]
    states: list[tuple[Any, ...]]  # empty for a continuous column, and for one with no known value
    dataset: Dataset
    is_identifier: Array
    remarks: tuple[str, ...] = ()  # warnings about the kinds of the columns, for whoever learns from them
    dtypes: Mapping[int, Any] = field(default_factory=dict)  # by position, of booleans, ranks and dates
    declared: Mapping[Label, tuple[Any, ...]] = field(default_factory=dict)  # by `categories`
    are_kinds_given: bool = False  # by `continuous`
    could_be_states: bool = False  # it has measurements, but only dates or the guesses of ``continuous=None``

    def without(self, aside: Array) -> Dataset:
        """Return int16 codes, with the columns ``aside`` made constant."""
        codes, n_states = self.dataset.codes, self.dataset.n_states
        if self.dataset.is_continuous.all():
            return self.dataset
        constant = aside | (n_states == 1)
        # The copy also replaces a read-only array from joblib, for which kernels would compile anew.
        codes = codes.astype(np.int16, copy=bool(codes[constant].any()) or not codes.flags.writeable)
        codes[constant] = 0
        levels = {j: listed for j, listed in self.dataset.levels.items() if not aside[j]}
        return replace(self.dataset, codes=codes, n_states=np.where(aside, 1, n_states), levels=levels)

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


def _holds_centred_codes(table: Any) -> bool:
    """Recognise an array of codes from which one number was subtracted throughout, as in ±0.5 coding."""
    if not isinstance(table, np.ndarray) or table.dtype.kind != "f":
        return False
    values = table[np.isfinite(table)]
    if not values.size or not values.min() < 0 < values.max():
        return False
    steps = values - values.min()
    return bool(np.abs(steps - steps.round()).max() < 1e-9)


def _is_measured_among_labels(levels: Sequence[Any]) -> bool:
    """Recognise a measurement in a table that has no fractions, other than centred codes, and so may be all labels."""
    is_many = len(levels) > MOST_NUMERIC_STATES and float not in map(type, levels)
    return is_many and all(map(is_measurable, levels)) and not looks_like_codes(levels)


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


def declared_states(categories: Any, labels: Sequence[Label], has_target: bool = False) -> dict[Label, tuple[Any, ...]]:
    """Read ``categories``. A list may leave out the target, which is the last column."""
    if isinstance(categories, str):
        return {}
    if not isinstance(categories, Mapping):
        if len(categories) not in (len(labels), len(labels) - has_target):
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


class _Encoder:
    """Reads one table, a column at a time."""

    def __init__(self, table: Any, categories: Any, continuous: Any, design: Design) -> None:
        self.design, self.counts = design, design.weights if design.is_whole else None
        self.labels = column_labels(table)
        self.declared = declared_states(categories, self.labels)
        self.is_auto = is_auto(continuous)
        is_given = not self.is_auto and continuous is not None
        self.is_continuous = read_continuous_argument(continuous if is_given else [], self.labels)
        if both := [label for label, is_it in zip(self.labels, self.is_continuous) if is_it and label in self.declared]:
            raise ValueError(f"These columns are both continuous and given categories: {listing(both)}.")
        self.may_hold_fractions = cache(lambda: continuous is not None or _holds_centred_codes(table))
        self.shape, self.chooses_kinds = tuple(table.shape[::-1]), not is_given
        self.identifiers, self.seen = np.zeros(len(self.labels), np.bool_), np.empty(MAX_STATES, np.bool_)
        self.states: list[tuple[Any, ...]] = [()] * len(self.labels)
        self.values: dict[int, Array] = {}
        self.levels: dict[int, Array] = {}
        self.as_text: list[Label] = []

    @cached_property
    def codes(self) -> Array:
        return np.empty(self.shape, np.int16)

    def add(self, j: int, native: Any) -> bool:
        """Read a column, or return False if it holds fractions that ``continuous=None`` does not take as states."""
        label = self.labels[j]
        is_free = label not in self.declared
        if self.is_continuous[j]:
            self.values[j] = read_numbers(native, label)
            return True
        may_measure = is_free and self.chooses_kinds
        first = numbers_in(native[:FIRST_LOOK]) if may_measure and has_numeric_dtype(native) else None
        if first is not None and is_clearly_continuous(first):
            if self.is_auto:
                self.values[j] = read_numbers(native, label)
                return True
            if not self.may_hold_fractions():
                return False
        column = read_column(native, label)
        is_ready = column.is_categorical and len(column.levels) <= MAX_STATES and None not in column.levels
        if is_ready:
            self.codes[j] = column.codes
            is_ready = _uses_all_levels(self.codes[j], len(column.levels), self.seen)
        used = column.levels if is_ready else used_levels(column)
        n_known = int(self._count(column.codes >= 0)) if len(used) > MOST_NUMERIC_STATES else self.shape[1]
        self.identifiers[j] = is_identifier(len(used), n_known)
        if may_measure and not column.is_categorical:
            if float in map(type, used) and not self.may_hold_fractions():
                return False
            if is_row_number(used, n_known):
                self.identifiers[j] |= self.is_auto
            elif looks_continuous(used, label) if self.is_auto else _is_measured_among_labels(used):
                self.values[j], self.identifiers[j] = as_numbers(column, label), False
                return True
            elif self.is_auto and is_numbers_as_text(used):
                self.as_text.append(label)
        self.states[j] = self._choose_states(j, column, used)
        if not self.identifiers[j] and (levels := levels_of(native, column, self.states[j])) is not None:
            self.levels[j] = levels
        if not is_ready or not is_free:
            self.codes[j] = recode(column, self.states[j])
        return True

    def _count(self, rows: Array) -> Any:
        return np.count_nonzero(rows) if self.counts is None else self.counts[rows].sum()

    def _choose_states(self, j: int, column: Column, used: list[Any]) -> tuple[Any, ...]:
        label = self.labels[j]
        if label in self.declared:
            states = self.declared[label]
            if strangers := set(used).difference(states):
                strange = listing(sort_states(list(strangers)))
                raise ValueError(f"Column {label!r} holds values that its categories lack: {strange}.")
        else:
            states = tuple(used if column.is_categorical else sort_states(used))
            if not self.identifiers[j]:
                _check_look_alikes(states, label)
        if len(states) > MAX_STATES:
            if not self.identifiers[j]:
                raise ValueError(
                    f"Column {label!r} has {len(states):,} states, and the limit is {MAX_STATES:,}. List it in "
                    "continuous, group its rare values, or drop it."
                )
            self.codes = self.codes.astype(np.int32, copy=False)
        return states

    def remarks(self) -> Iterator[str]:
        if self.as_text:
            yield (
                f"These columns hold numbers as text, so each counts as a state: {listing(self.as_text)}. If they are "
                "measurements, convert them, for example with read_csv(na_values=..., decimal=...)."
            )

    def dataset(self, block: Array | None) -> Dataset:
        n_states = np.array([max(len(states), 1) for states in self.states], np.int64)
        weights, is_set = self.design
        if not self.values:
            return Dataset(self.codes, n_states, weights=weights, is_set=is_set, levels=self.levels)
        continuous, is_mixed = tuple(self.values), len(self.values) < len(self.labels)
        measurements = Measurements(
            np.array(list(self.values.values())) if is_mixed or block is None else block, None, weights
        )
        _check_range(measurements, [self.labels[j] for j in continuous])
        if not is_mixed:
            no_codes, no_cuts = np.broadcast_to(np.int16(0), self.shape), (np.empty(0),) * len(continuous)
            return Dataset(
                no_codes, 1 + measurements.scales.varies, 1, continuous, measurements, no_cuts, weights, is_set
            )
        cuts = tuple(quantile_cuts(values, _N_BINS, weights) for values in measurements.values)
        for j, values, own_cuts in zip(continuous, measurements.values, cuts):
            self.codes[j], n_states[j] = to_bins(values, own_cuts), len(own_cuts) + 1
        return Dataset(self.codes, n_states, 1, continuous, measurements, cuts, weights, is_set, self.levels)


def _check_range(measurements: Measurements, labels: Sequence[Label]) -> None:
    for column in np.flatnonzero(~measurements.is_finite).tolist():
        check_finite(measurements.values[column], labels[column])
    deviation = measurements.scales.deviation
    is_moderate = (deviation > 1e-140) & (deviation < 1e140)
    if extreme := [labels[column] for column in np.flatnonzero(~is_moderate).tolist()]:
        raise ValueError(f"These columns vary by under 1e-140 or over 1e140: {listing(extreme)}. Rescale them.")


def encode(table: Any, categories: Any = "auto", continuous: Any = None, design: Design = _PLAIN) -> Encoded:
    """Learn the kinds and states of the columns of ``as_table(X)``, and encode it."""
    if design.weights is None:
        return encode_rows(table, categories, continuous, design)
    table, design, _ = design.without_weightless(table)
    data, weights = encode_rows(table, categories, continuous, design), np.asarray(design.weights)
    # Each repeat of a row has unknown values of its own to draw.
    if design.is_whole and weights.sum() * len(data.labels) <= _MOST_REPEATED_CELLS and data.dataset.has_missing.any():
        rows = np.repeat(np.arange(len(weights)), weights.astype(int))
        data = encode_rows(
            select_rows(table, rows), categories, continuous, design.of_rows(rows)._replace(weights=None)
        )
    return replace(data, remarks=(*data.remarks, *design.remarks()))


def with_states_only(data: Encoded, table: Any, design: Design) -> Encoded:
    """For a method that only counts states, read the table again if it may do without its measurements."""
    if not data.could_be_states:
        return data
    return replace(encode(table, data.declared, [], design), are_kinds_given=data.are_kinds_given)


def encode_rows(table: Any, categories: Any, continuous: Any, design: Design) -> Encoded:
    """As `encode`, with a row for each of the table's. No weight may be 0."""
    check_size(table)
    encoder, block = _Encoder(table, categories, continuous, design), as_float_block(table)
    columns = list(native_columns(table) if block is None else block)
    if not all(starmap(encoder.add, enumerate(columns))):
        encoder = _Encoder(table, categories, "auto", design)
        for j, native in enumerate(columns):
            encoder.add(j, native)
    dtypes = dtypes_to_keep(columns, encoder.labels, encoder.states)
    are_guesses = encoder.chooses_kinds and (not encoder.is_auto or encoder.values.keys() <= dtypes.keys())
    return Encoded(
        encoder.labels,
        encoder.states,
        encoder.dataset(block),
        encoder.identifiers,
        (*encoder.remarks(),),
        dtypes,
        encoder.declared,
        are_kinds_given=continuous is not None,
        could_be_states=are_guesses and bool(encoder.values),
    )
