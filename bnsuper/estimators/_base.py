"""What all our estimators share: receiving a table, and checking its columns."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._utils._typing import Label
from .._utils._warnings import listing, warn
from ..data._columns import as_table, column_labels, is_frame
from ..data._design import Design
from ..data._unit_column import without_unit
from ..network._network import BayesianNetwork
from ..network._rows import Rows, rows_to_predict
from ._carrier import Carrier
from ._handover import Selection, completed_design, handover_in, narrowed, without_handover
from ._inheritance import Heir, Inheritance, levels_in

# Under metadata routing these are asked for by default: a fit that left them out would be wrong.
WEIGHTS_REQUEST = {"sample_weight": True}
EVERY_REQUEST = {**WEIGHTS_REQUEST, "interventions": True}


def _header(table: Any) -> Any:
    """Stand in for a polars or Arrow frame, whose labels scikit-learn may not find before 1.9."""
    is_foreign = is_frame(table) and not isinstance(table, pd.DataFrame)
    return pd.DataFrame(np.empty((0, table.shape[1])), columns=list(column_labels(table))) if is_foreign else table


def _plain_table(X: Any) -> Any:
    return as_table(X.table if isinstance(X, Carrier) else without_handover(X))


class TableEstimator(Heir):
    """An estimator of tables."""

    _columns: tuple[Label, ...]  # of the table that it was fitted to
    _unit: Label = None  # the one of them that is no variable
    _selection: Selection | None = None  # by the steps before it, when it was fitted

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _variables(self) -> tuple[Label, ...]:
        return tuple(label for label in self._columns if self._unit is None or label != self._unit)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Undo a fit that fails or is interrupted, so that any earlier one stays whole."""
        before = self.__dict__.copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _given_unit(self) -> Label:
        """Return the column that tells the rows' units apart, for a fit that keeps offsets for them."""
        return None

    def _receive(self, X: Any) -> tuple[Any, Inheritance]:
        """Return the table, and what outer estimators and earlier steps know of its variables."""
        table = _plain_table(X)
        if self._given_unit() is not None:
            return table, self._inheritance.fitted_to(without_unit(table, self._given_unit(), Design())[0])
        known = self._inheritance.fitted_to(table)
        if not isinstance(X, Carrier):
            return table, known
        if known.is_settled:
            return table, dataclasses.replace(
                known, categories=X.encoded.declared, levels=levels_in(X.encoded), binding=X.constraints
            )
        return table, Inheritance.of(X.encoded, binding=X.constraints, advice=known.advice, has_target=known.has_target)

    def _design_in(self, X: Any) -> Design:
        return X.design if isinstance(X, Carrier) else handover_in(X).design

    def _selection_in(self, X: Any) -> Selection | None:
        return X.selection if isinstance(X, Carrier) else handover_in(X).selection

    def _receive_design(self, X: Any, table: Any, sample_weight: Any, interventions: Any) -> Design:
        """Read the arguments of ``fit``. Those that are None come from the previous step."""
        interventions = narrowed(interventions, self._selection_in(X))
        design = completed_design(self._design_in(X), table, sample_weight, interventions)
        if not isinstance(X, Carrier):
            return design
        is_same = list(map(np.array_equal, design, X.design))  # type: ignore[arg-type]
        bears_on_graph = {"sample_weight": not is_same[0], "interventions": not is_same[1] and X.dag is not None}
        for name in filter(bears_on_graph.get, bears_on_graph):
            warn(
                f"{X.sender} learned its graph without the {name} given to {type(self).__name__}. Give that "
                "argument to the first of these steps, which passes it on."
            )
        return X.design if all(is_same) else design

    def _warn_unused(self, arrival: Carrier, reason: str) -> None:
        what = "super-structure" if arrival.dag is None else "DAG"
        warn(f"{type(self).__name__} ignores the {what} learned by {arrival.sender}, because {reason}.")

    def _remember_columns(self, table: Any) -> None:
        self._columns, self._unit = column_labels(table), self._given_unit()
        validate_data(self, _header(table), skip_check_array=True)

    def _check_columns(self, X: Any) -> Any:
        """Return ``as_table(X)``, if it has the columns seen in fit."""
        check_is_fitted(self)
        table = _plain_table(X)
        labels = column_labels(table)
        validate_data(self, _header(table), skip_check_array=True, reset=False)
        # scikit-learn compares labels only if they are strings.
        were_positions = self._columns == tuple(range(len(labels))) and set(labels) != set(self._columns)
        if is_frame(table) and labels != self._columns and not were_positions:
            raise ValueError(
                "The feature names should match those that were passed during fit, in the same order. Expected "
                f"{listing(self._columns)}, got {listing(labels)}."
            )
        return table

    def _rows_for(self, network: BayesianNetwork, X: Any) -> Rows:
        """Read rows from which to predict the network's last variable."""
        return rows_to_predict(network._core, *self._align(network, X), len(network.variables) - 1)

    def _align(self, network: BayesianNetwork, X: Any) -> tuple[Any, dict[Label, Label]]:
        """Match the columns of a table with the network's first variables, by position."""
        table = self._check_columns(X)
        columns: dict[Label, Label] = {variable: object() for variable in network.variables}
        given = dict(zip(self._columns, column_labels(table)))
        columns |= dict(zip(network.variables, (given[label] for label in self._variables)))
        if self._unit in given and self._unit is not None:
            columns[self._unit] = given[self._unit]
        return table, columns
