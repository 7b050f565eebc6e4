"""How weights and interventions pass through the steps that put out a table: imputer, selector and discretizer."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.utils.validation import has_fit_parameter

from .._utils._nesting import is_estimator
from .._utils._typing import Array, Label
from .._utils._warnings import listing, warn
from ..data._columns import as_table, column_labels, is_frame, select_columns
from ..data._design import Design, read_design
from ._inheritance import Heir, parts_of
from ._later_steps import LaterStep, later_steps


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


@dataclass(frozen=True, eq=False)
class Handover:
    """A table and the design of its rows. It goes only to a step of ours that follows in a Pipeline."""

    table: Any
    design: Design
    selection: Selection | None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        raise TypeError("This table was meant for a bnsuper step. If the Pipeline has a memory, clear it.")


def completed_design(sent: Design, table: Any, sample_weight: Any, interventions: Any) -> Design:
    """Read the arguments of a fit. Those that are None come from ``sent``."""
    own = read_design(table, sample_weight, interventions)
    return Design(
        sent.weights if sample_weight is None else own.weights, sent.is_set if interventions is None else own.is_set
    )


def _takes(value: Any, argument: str) -> bool:
    is_taker = is_estimator(value) and has_fit_parameter(value, argument)
    return is_taker or any(_takes(part, argument) for part in parts_of(value))


def _left_without(argument: str, steps: list[LaterStep]) -> Iterator[str]:
    """Name the steps that could use an argument, and get it neither from the user nor from the step before."""
    arrives = False
    for step in steps:
        is_ours, is_given = isinstance(step.estimator, Heir), argument in step.arguments
        takes = _takes(step.estimator, argument)
        if takes and not is_given and not (is_ours and arrives):
            yield step.name
        arrives = is_ours and (arrives or is_given or takes)


class HandoverMixin:
    """Kept apart from TransformerMixin, whose ``set_output`` would turn the handover into a frame."""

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
            As from ``transform``.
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
        arguments = design.as_arguments(table)
        if not arguments and selection is None:
            return table
        steps, is_direct = later_steps(self)
        if steps and is_direct and isinstance(steps[0].estimator, Heir):
            return Handover(table, design, selection)
        for argument in arguments:
            if names := list(_left_without(argument, steps)):
                warn(
                    f"{type(self).__name__} cannot pass {argument} to or through another library's step, so these "
                    f"steps are fitted without it: {listing(names)}. Give it to them too, as in "
                    f"{names[0]}__{argument}, or turn on scikit-learn's metadata routing."
                )
        return table
