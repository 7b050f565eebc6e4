"""What is known of the rows beside their values: how much each counts, and which values were set."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils._typing import Array
from .._utils._warnings import listing
from ._columns import (
    as_index,
    as_table,
    as_target,
    column_labels,
    is_frame,
    native_columns,
    read_column,
    select_rows,
    used_levels,
)

_FAR_FROM_ONE, _THOUSANDS = 2, 1000
WEIGHTS_REMARK = "A weight counts rows"


def are_survey_weights(weights: Array) -> bool:
    """Tell weights that were divided by their mean from counts, which are whole, or large enough for a remark."""
    return bool(weights.mean() <= _FAR_FROM_ONE and np.abs(weights - np.rint(weights)).max() > 1e-9)


class Design(NamedTuple):
    weights: Array | None = None  # per row; None if all are 1
    is_set: Array | None = None  # (column, row); None if no value was set

    @property
    def is_whole(self) -> bool:
        return self.weights is None or not (self.weights % 1).any()

    def of_rows(self, rows: Array) -> "Design":
        weights = None if self.weights is None else self.weights[rows]
        return Design(weights, None if self.is_set is None else self.is_set[:, rows])

    def without_weightless(self, table: Any) -> tuple[Any, "Design", Array | slice]:
        """Return the table and the design without the rows of weight 0, and the rows that are left."""
        if self.weights is None or self.weights.all():
            return table, self, slice(None)
        rows = np.flatnonzero(self.weights)
        return select_rows(table, rows), self.of_rows(rows), rows

    def as_arguments(self, table: Any) -> dict[str, Any]:
        """Return what another ``fit`` takes. A frame's mask has labels, since preprocessing may move columns."""
        marks: Any = None if self.is_set is None else self.is_set.T
        if marks is not None and is_frame(table):
            index = table.index if isinstance(table, pd.DataFrame) else None
            marks = pd.DataFrame(marks, index, as_index(column_labels(table)))
        arguments = {"sample_weight": self.weights, "interventions": marks}
        return {name: value for name, value in arguments.items() if value is not None}

    def remarks(self) -> Iterator[str]:
        if self.weights is None:
            return
        mean = float(self.weights[self.weights > 0].mean())
        if mean >= _THOUSANDS or not (self.is_whole or 1 / _FAR_FROM_ONE <= mean <= _FAR_FROM_ONE):
            effect = (
                "inflates the sample size, and brings false edges"
                if mean > 1
                else "shrinks the sample, and loses edges"
            )
            yield (
                f"{WEIGHTS_REMARK}, so these {len(self.weights):,} count as {self.weights.sum():,.6g}. Unless the "
                f"weights are counts, that {effect}: divide them by their mean."
            )


def read_design(table: Any, sample_weight: Any = None, interventions: Any = None) -> Design:
    """Check the arguments of a fit against ``as_table(X)``."""
    weights = None if sample_weight is None else read_weights(table, sample_weight)
    is_set = None if interventions is None else _read_interventions(table, interventions)
    return Design(
        None if weights is None or (weights == 1).all() else weights,
        is_set if is_set is not None and is_set.any() else None,
    )


def check_index(table: Any, other: Any, name: str) -> None:
    """An index that holds the table's labels in another order shows that the rows do not match."""
    is_indexed = isinstance(table, pd.DataFrame) and isinstance(other, pd.Series | pd.DataFrame)
    if is_indexed and not other.index.equals(table.index) and other.index.isin(table.index).all():
        raise ValueError(f"{name} has the rows of X in another order. Align it with {name}.loc[X.index].")


def read_weights(table: Any, sample_weight: Any) -> Array:
    try:
        weights = np.array(np.asarray(as_target(sample_weight)), float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold a number for each row ({error}).") from error
    weights = np.full(table.shape[0], weights) if weights.ndim == 0 else weights
    if weights.shape != (table.shape[0],):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {table.shape[0]:,} rows.")
    check_index(table, sample_weight, "sample_weight")
    if not (is_valid := (weights >= 0) & (weights < np.inf)).all():
        row = int(is_valid.argmin())
        raise ValueError(f"sample_weight must be finite and not negative, but is {weights[row]} at position {row}.")
    if not 0 < weights.sum() < 2**53:
        raise ValueError("sample_weight must have at least one non-zero weight, and a sum below 9e15.")
    return weights


def _read_interventions(table: Any, interventions: Any) -> Array:
    """A frame beside a frame is matched by label, and may leave out columns that were never set."""
    marks, labels = as_table(interventions), column_labels(table)
    names, is_labelled = column_labels(marks), is_frame(marks) and is_frame(table)
    if marks.shape[0] != table.shape[0] or not (is_labelled or len(names) == len(labels)):
        raise ValueError(f"interventions has shape {tuple(marks.shape)}, but X has shape {tuple(table.shape)}.")
    check_index(table, marks, "interventions")
    is_set, position = np.zeros(table.shape[::-1], np.bool_), {label: j for j, label in enumerate(labels)}
    unknown = []
    for j, (name, native) in enumerate(zip(names, native_columns(marks))):
        column = read_column(native, name)
        if not set(used_levels(column)) <= {False, True} or (column.codes < 0).any() or None in column.levels:
            raise ValueError(f"interventions must be True or False throughout, but its column {name!r} is not.")
        rows = np.array([level == 1 for level in column.levels], np.bool_)[column.codes]
        if not is_labelled or name in position:
            is_set[position[name] if is_labelled else j] = rows
        elif rows.any():  # preprocessing may drop a column that was never set
            unknown.append(name)
    if unknown:
        raise ValueError(f"interventions has columns that X lacks: {listing(unknown)}.")
    return is_set
