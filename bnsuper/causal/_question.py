"""The arguments of `effect`, checked and turned into numbers."""

from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._graphs._arguments import positions_of, treatment_and_outcome
from .._utils._checks import require
from .._utils._typing import Array, Label
from .._utils._warnings import listing
from ..data._columns import as_index, as_target, plain
from ..data._dates import is_date
from ..data._design import check_index
from ..data._kinds import as_float, is_quantity
from ..data._measurements import quantile_cuts, to_bins
from ._table import MOST_STATES_APART, Change, Column, Table

_MOST_GROUPS = 100
_FEW_ROWS = 10  # on one side of a mask, which could then follow any column by chance
_LEAST_SHARE_WITHIN = 0.9


class Groups(NamedTuple):
    codes: Array  # -1 where the column is unknown
    index: pd.Index


class Question(NamedTuple):
    table: Table
    changes: Mapping[int, Change]
    outcome: int
    target: Array  # the outcome's measurements, or 1 for its state and 0 for the others
    is_binary: bool
    among: Array
    groups: Groups | None
    mediators: tuple[int, ...]

    def split_among(self) -> tuple[Array, Array]:
        """Return ``among`` as two masks: what can be held equal like any column, and what rests on the treatment.

        The treated are of the second kind, since no row among them shows the other value.
        """
        everyone = np.ones(len(self.among), np.bool_)
        if all(has_both_sides(change, self.among) for change in self.changes.values()):
            return self.among, everyone
        return everyone, self.among


def has_both_sides(change: Change, rows: Array) -> bool:
    """Tell whether some rows show the treatment as it is both before and after the change."""
    everywhere, own = (values[~np.isnan(values)] for values in (change.treatment.values, change.treatment.values[rows]))
    if not len(own) or change.treatment.states:
        return change.is_among(own)

    def share_within(values: Array) -> float:
        return min(float(np.mean((values.min() <= x) & (x <= values.max()))) for x in change.settings(own))

    return share_within(own) >= _LEAST_SHARE_WITHIN * share_within(everywhere)


def read_variables(names: Any, labels: Sequence[Label], name: str) -> tuple[int, ...]:
    """A tuple is one label."""
    is_listed = isinstance(names, list | pd.Index | np.ndarray)
    positions = tuple(positions_of(names if is_listed else [names], labels, name))
    require(0 < len(positions) == len(set(positions)), name, "a label, or a list of different labels", names)
    return positions


def read_roles(
    treatment: Any, outcome: Label, through: Any, labels: Sequence[Label]
) -> tuple[tuple[int, ...], int, tuple[int, ...]]:
    treatments = read_variables(treatment, labels, "treatment")
    (result,) = {treatment_and_outcome(labels[variable], outcome, labels)[1] for variable in treatments}
    mediators = () if through is None else read_variables(through, labels, "through")
    if mediators and len(treatments) > 1:
        raise ValueError("through splits the effect of one treatment. Ask about each in turn.")
    if shared := {*mediators} & {*treatments, result}:
        raise ValueError(
            f"through must name variables between the treatment and the outcome, got {labels[min(shared)]!r}."
        )
    return treatments, result, mediators


def _is_number(value: Any) -> bool:
    return is_quantity(value) and bool(np.isfinite(as_float(value)))


def _code_of(state: Any, column: Column, label: Label, name: str) -> int:
    if np.ndim(state) or state is pd.NA or state not in column.states:
        raise ValueError(f"{name} must name a state that {label!r} has in X: {listing(column.states)}. Got {state!r}.")
    return column.states.index(state)


def _read_change(column: Column, label: Label, values: Any, shift: Any) -> Change:
    if len(np.unique(column.values[~np.isnan(column.values)])) < 2:
        raise ValueError(f"{label!r} does not vary in X, so the table cannot show what changing it does.")
    is_count = column.levels is not None and len(column.states) > 2 and all(map(is_quantity, column.states))
    if is_count:
        column = column._replace(levels=column.numbers())
    if values is None:
        require(_is_number(shift) and shift != 0, "shift", "a finite number other than 0", shift)
        if column.dates is not None:  # a bare number would count as seconds, where days are likely to be meant
            require(isinstance(shift, timedelta), "shift", f"a Timedelta, since {label!r} holds dates", shift)
        if column.states and not is_count:
            raise ValueError(
                f"shift needs a treatment that is a quantity, but {label!r} has the states {listing(column.states)}. "
                "Compare two of them with values=(before, after)."
            )
        return Change(column.as_numbers() if is_count else column, None, as_float(shift))
    before, after = values
    if column.states and not (is_count and len(column.states) > MOST_STATES_APART):
        ends = float(_code_of(before, column, label, "values")), float(_code_of(after, column, label, "values"))
    elif column.dates is not None:
        require(all(is_date(plain(end)) for end in values), "values", f"two dates for {label!r}", values)
        ends = column.dates.read(before), column.dates.read(after)
    else:
        require(_is_number(before) and _is_number(after), "values", f"two finite numbers for {label!r}", values)
        column, ends = column.as_numbers() if is_count else column, (as_float(before), as_float(after))
    return Change(column, ends, None)


def read_values(names: Sequence[Label], values: Any, shift: Any) -> list[tuple[Any, Any] | None]:
    """Return each treatment's value before and after, as the user gave them."""
    if (values is None) == (shift is None):
        raise ValueError(
            f"Give either values=(before, after), to compare two values of {listing(names)}, or shift=, to add an "
            "amount to each row's own value."
        )
    if values is None:
        if len(names) > 1:
            raise ValueError("Several treatments need values=({...}, {...}), with a value for each, and not shift.")
        return [None]
    is_listed = isinstance(values, list | tuple | pd.Series | pd.Index) or getattr(values, "ndim", 0) == 1
    require(is_listed and len(values) == 2, "values", "a pair (before, after)", values)
    before, after = values
    if len(names) == 1 and not isinstance(before, Mapping):
        return [(before, after)]
    is_whole = all(isinstance(side, Mapping) and side.keys() == {*names} for side in values)
    require(is_whole, "values", f"two dicts, each with a value for {listing(names)}", values)
    return [(before[name], after[name]) for name in names]


def read_changes(table: Table, treatments: Sequence[int], pairs: Sequence[Any], shift: Any) -> dict[int, Change]:
    changes = {v: _read_change(table.column(v), table.labels[v], pair, shift) for v, pair in zip(treatments, pairs)}
    differ = any(change.ends is None or change.ends[0] != change.ends[1] for change in changes.values())
    require(differ, "values", "two different values", pairs[0])
    return changes


def read_outcome(column: Column, label: Label, state: Any) -> tuple[Array, Any]:
    """Return the measurements, or 1 for the state and 0 for the others, and the state if there is one."""
    if not column.states:
        if state is not None:
            raise ValueError(f"state is for a discrete outcome, but {label!r} is continuous. Leave it out.")
        return column.values, None
    if state is None and set(column.states) == {0, 1}:
        state = max(column.states)
    if state is None and all(map(_is_number, column.states)):
        return column._replace(levels=column.numbers()).as_numbers().values, None
    if state is None:
        raise ValueError(
            f"{label!r} is discrete, so say with state= whose probability is wanted: {listing(column.states)}. For a "
            "mean, give its states as numbers."
        )
    return np.where(np.isnan(column.values), np.nan, column.values == _code_of(state, column, label, "state")), state


def read_among(rows: Any, among: Any) -> Array:
    """A missing entry, which a comparison with a gap may give, counts as False."""
    if among is None:
        return np.ones(rows.shape[0], np.bool_)
    marks = np.asarray(as_target(among))
    if marks.shape != (rows.shape[0],):
        raise ValueError(
            f"among must be True or False for each of the {rows.shape[0]:,} rows, got shape {marks.shape}."
        )
    check_index(rows, among, "among")
    marks = np.where(pd.isna(marks), False, marks)
    if not set(pd.unique(marks)) <= {False, True}:
        raise ValueError("among must be True or False for each row, as in among=X['age'] > 60.")
    if not marks.any():
        raise ValueError("among is False for every row.")
    return marks.astype(np.bool_)


def _follows(mask: Array, column: Column) -> bool:
    """Tell whether a mask is just some of a column's states, or one stretch of its values."""
    is_known = ~np.isnan(column.values)
    mask, places = mask[is_known], np.unique(column.values[is_known], return_inverse=True)[1]
    if min(mask.sum(), (~mask).sum()) < _FEW_ROWS:
        return False
    shares = np.bincount(places, mask) / np.bincount(places)
    is_simple = len(shares) <= len(mask) / _FEW_ROWS if column.states else np.count_nonzero(np.diff(shares)) <= 2
    return bool(is_simple and not (shares % 1).any())


def check_among(question: Question, affected: Collection[int]) -> None:
    """Refuse rows that were plainly chosen by something that the treatment changes, if only among the treated."""
    table, among = question.table, question.among
    treated = [own.treatment.values for own in question.changes.values() if own.treatment.states]
    for rows in (np.arange(len(among)), *(np.flatnonzero(np.isin(own, own[among])) for own in treated)):
        followed = [v for v in range(len(table.labels)) if _follows(among[rows], table.column(v).of_rows(rows))]
        if followed and {*followed} <= {*affected}:
            raise ValueError(
                f"among chooses the rows by {table.labels[followed[0]]!r}, which the treatment may change. They would "
                "be other rows under another treatment, so no effect among them is identified. Choose them by the "
                "treatment itself, or by what comes before it."
            )
        if followed:
            return


def read_groups(column: Column, label: Label, weights: Array) -> Groups:
    if len(column.states) > _MOST_GROUPS:
        raise ValueError(
            f"by={label!r} has {len(column.states):,} states, and the limit is {_MOST_GROUPS}. Merge some."
        )
    if column.states:
        return Groups(np.nan_to_num(column.values, nan=-1).astype(np.int64), as_index(column.states, label))
    if np.isnan(column.values).all():
        raise ValueError(f"by={label!r} has no known value.")
    codes = to_bins(column.values, quantile_cuts(column.values, 4, weights))
    ends = np.array([[own.min(), own.max()] for own in (column.values[codes == k] for k in range(codes.max() + 1))])
    if column.dates is not None:
        return Groups(codes, as_index((" to ".join(map(column.shown, pair)) for pair in ends), label))
    return Groups(codes, pd.IntervalIndex.from_arrays(*ends.T, closed="both", name=label))
