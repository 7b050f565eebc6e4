"""How weights and interventions pass through the steps that put out a table: imputer, selector and discretizer.

A step cannot know what follows it, so it returns a table of the ordinary type with a `Handover` attached. The
handover must be pickled and hashed with the table, for a Pipeline's ``memory``, and each library has another place
where that is so. Some of those places outlive a change of the rows, so it also holds a digest of the cells.
"""

import hashlib
import json
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn import get_config

from .._utils._typing import Array, Label
from ..data._columns import as_table, column_labels, is_frame, native_columns, read_column, select_columns
from ..data._design import Design, read_design
from ..data._kinds import numbers_in

_KEY = "_bnsuper_handover"


class Selection(NamedTuple):
    """The columns that selectors kept. Metadata routing gives every step the mask of the table before them."""

    labels: tuple[Label, ...]  # of that table
    kept: Array
    is_labelled: bool

    def narrow(self, interventions: Any) -> Any:
        marks = as_table(interventions)
        if self.is_labelled and is_frame(marks):
            dropped = set(self.labels).difference(self.labels[j] for j in self.kept)
            wanted = [j for j, label in enumerate(column_labels(marks)) if label not in dropped]
            return select_columns(marks, wanted) if wanted else None
        if marks.shape[1] != len(self.labels):
            return marks
        return np.asarray(select_columns(marks, self.kept.tolist()))


def narrowed(interventions: Any, selection: Selection | None) -> Any:
    return interventions if interventions is None or selection is None else selection.narrow(interventions)


class Handover(NamedTuple):
    design: Design = Design()
    selection: Selection | None = None
    digest: str = ""  # of the table that they describe

    def to_json(self) -> str:
        return json.dumps(self, default=np.ndarray.tolist)

    @classmethod
    def from_json(cls, text: bytes) -> "Handover":
        (weights, is_set), selection, digest = json.loads(text)
        if selection is not None:
            labels, kept, is_labelled = selection
            selection = Selection(tuple(labels), np.array(kept, np.int64), is_labelled)
        return cls(Design(*(None if part is None else np.array(part) for part in (weights, is_set))), selection, digest)


def _digest(table: Any) -> str:
    """Hash the cells in their order. The labels are left out, since ``set_output`` may rewrite them afterwards."""
    digest = hashlib.sha256(repr(tuple(table.shape)).encode())
    for label, native in zip(column_labels(table), native_columns(table)):
        if (cells := numbers_in(native)) is None:
            column = read_column(native, label)
            cells = pd.util.hash_array(np.array([*map(ascii, column.levels), "None"], object))[column.codes]
        digest.update(cells.tobytes())
    return digest.hexdigest()


def _attached_to(X: Any) -> Handover | None:
    if isinstance(X, np.ndarray):
        return (X.dtype.metadata or {}).get(_KEY)
    if nw.dependencies.is_pyarrow_table(X):
        text = (X.schema.metadata or {}).get(_KEY.encode())
        return Handover.from_json(text) if text else None
    return getattr(X, "__dict__", {}).get(_KEY)


def _shallow_copy(table: Any) -> Any:
    """Return a table that shares the cells, and has no handover."""
    if isinstance(table, np.ndarray):
        return table.view(table.dtype.str)
    if nw.dependencies.is_pyarrow_table(table):
        others = {key: value for key, value in (table.schema.metadata or {}).items() if key != _KEY.encode()}
        return table.replace_schema_metadata(others or None)
    return table.copy(deep=False) if isinstance(table, pd.DataFrame) else nw.from_native(table).clone().to_native()


def _pickle_frame(frame: Callable[[], Any], protocol: int) -> tuple[Any, ...]:
    return _attach, (_shallow_copy(frame()), _attached_to(frame()))


def _attach(table: Any, handover: Handover) -> Any:
    """Return a table of the same type, and not of a subclass, which some libraries would not recognise."""
    if isinstance(table, np.ndarray):  # joblib hashes an array's dtype, but no attribute of it
        if table.dtype.kind == "T":  # numpy's strings of any length take no metadata
            table = table.astype(object)
        return table.view(np.dtype(table.dtype.str, metadata={_KEY: handover}))
    table = _shallow_copy(table)
    if nw.dependencies.is_pyarrow_table(table):  # as JSON, since a Parquet file keeps it, and a pickle could run code
        return table.replace_schema_metadata({**(table.schema.metadata or {}), _KEY.encode(): handover.to_json()})
    # Neither pandas nor polars pickles a frame's attributes, or gives them to the frames that are made from it.
    vars(table).update({_KEY: handover, "__reduce_ex__": partial(_pickle_frame, weakref.ref(table))})
    return table


def handover_in(X: Any) -> Handover:
    """Return what came with a table. It is empty if the cells are no longer those that were sent."""
    handover = _attached_to(X)
    return handover if handover is not None and len(X.shape) == 2 and handover.digest == _digest(X) else Handover()


def without_handover(X: Any) -> Any:
    """Return what a step passes to the estimators inside it, which get their design from that step alone."""
    return X if _attached_to(X) is None else _shallow_copy(X)


def completed_design(sent: Design, table: Any, sample_weight: Any, interventions: Any) -> Design:
    """Read the arguments of a fit. Those that are None come from ``sent``."""
    own = read_design(table, sample_weight, interventions)
    return Design(
        sent.weights if sample_weight is None else own.weights, sent.is_set if interventions is None else own.is_set
    )


class HandoverMixin:
    def _kept_columns(self) -> Array | None:
        """Return the positions of the columns that ``transform`` keeps, or None for all."""
        return None

    def _fit_for_handover(self: Any, X: Any, y: Any, sample_weight: Any, interventions: Any) -> None:
        self.fit(X, y, sample_weight, interventions=interventions)

    def fit_transform(self: Any, X: Any, y: Any = None, sample_weight: Any = None, *, interventions: Any = None) -> Any:
        """Fit, and transform the table. In a Pipeline, pass the weights and interventions to the next bnsuper step.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : array of shape (n_samples,), default=None
            As for ``fit``.
        sample_weight : array of shape (n_samples,), default=None
            How many rows each row :ref:`counts as <weights>`.
        interventions : table of bool, shape (n_samples, n_features), default=None
            True where a value was :ref:`set by an experiment <experiments>`, not observed.

        Returns
        -------
        table
            As from ``transform``. A bnsuper estimator that is fitted to this table, unchanged, uses these weights and
            interventions unless it is given its own.
        """
        self._fit_for_handover(X, y, sample_weight, interventions)
        given, table, selection = self._check_columns(X), self.transform(X), self._selection_in(X)
        design = completed_design(self._design_in(X), given, sample_weight, narrowed(interventions, selection))
        if (kept := self._kept_columns()) is not None:
            if interventions is not None and selection is None:
                selection = Selection(column_labels(given), np.arange(given.shape[1]), is_frame(given))
            selection = None if selection is None else selection._replace(kept=selection.kept[kept])
            is_set = None if design.is_set is None else design.is_set[kept]
            design = design._replace(is_set=is_set if is_set is not None and is_set.any() else None)
        if get_config()["enable_metadata_routing"]:  # each step then gets what it asks for, and no more
            design = Design()
        if design.weights is None and design.is_set is None and selection is None:
            return table
        return _attach(table, Handover(design, selection, _digest(table)))
