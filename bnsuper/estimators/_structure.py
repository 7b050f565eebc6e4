"""What the structure learners share: the course of a fit, and sending its graph down a Pipeline."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from .._graphs._arguments import LearnedGraph
from .._runtime._ahead import compiling_ahead
from .._runtime._budget import Budget, one_clock
from .._utils._checks import check_effort, check_number, is_auto, require
from .._utils._typing import Array, Label
from .._utils._warnings import warn
from ..data._columns import column_labels
from ..data._design import Design
from ..data._encoding import Encoded, encode, with_states_only
from ..data._unit_column import read_units, with_units, without_unit
from ..learning._knowledge import Constraints, Knowledge, resolve, with_advice
from ..learning._problem import Problem
from ..scores._criteria import Criterion
from ._base import EVERY_REQUEST, TableEstimator
from ._carrier import Carrier
from ._density import DensityMixin
from ._inheritance import Inheritance, levels_in, needs_states, with_levels
from ._output import OutputMixin


def _as_array(states: tuple[Any, ...]) -> Array:
    return np.array(states) if set(map(type, states)) in ({int}, {bool}) else np.fromiter(states, object, len(states))


class CarrierMixin:
    """Kept apart from TransformerMixin, whose ``set_output`` would turn the carrier into a frame."""

    def fit_transform(self: Any, X: Any, y: Any = None, sample_weight: Any = None, *, interventions: Any = None) -> Any:
        """Fit, and return the table with the learned graph attached, for the next step of a Pipeline.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : ignored
        sample_weight : array of shape (n_samples,), default=None
            How many rows each row :ref:`counts as <weights>`.
        interventions : table of bool, shape (n_samples, n_features), default=None
            True where a value was :ref:`set by an experiment <experiments>`, not observed.

        Returns
        -------
        object
            Only bnsuper's estimators can read the graph, and the weights and interventions that go with it.
            For the plain table, use ``transform``.
        """
        given, problem, stated, design = self._fit(X, sample_weight, interventions)
        table = self.transform(given)
        if self._unit is not None:  # the next step would read the unit as a variable, which this graph lacks
            return table
        labels = column_labels(table)
        renamed = dict(zip(problem.data.labels, labels))
        declared = {renamed[label]: states for label, states in problem.data.declared.items()}
        encoded = dataclasses.replace(problem.data, labels=labels, declared=declared)
        if type(table) is not type(given) and not isinstance(given, np.ndarray):
            # set_output converted the frame, perhaps with its values, and will do so again at score time.
            converted = encode(table, declared, encoded.dataset.is_continuous, design)
            converted = with_levels(converted, levels_in(encoded))
            encoded = dataclasses.replace(converted, are_kinds_given=encoded.are_kinds_given)
        return Carrier(
            table, encoded, stated, type(self).__name__, design, selection=self._selection, **self._graph_to_send()
        )


class StructureLearner(CarrierMixin, DensityMixin, OutputMixin, OneToOneFeatureMixin, TransformerMixin, TableEstimator):
    __metadata_request__fit = EVERY_REQUEST
    _learns_directions = True
    categories: Any
    continuous: Any
    knowledge: Knowledge | None
    max_time: float | None
    n_jobs: int | None
    verbose: int

    def _check_parameters(self) -> None:
        check_effort(self.n_jobs, self.verbose)
        if self.max_time is not None:
            check_number("max_time", self.max_time, 0)
        is_listed = isinstance(self.categories, list | tuple | np.ndarray | Mapping)
        require(is_auto(self.categories) or is_listed, "categories", "'auto', a list or a dict", self.categories)
        is_knowledge = self.knowledge is None or isinstance(self.knowledge, Knowledge)
        require(is_knowledge, "knowledge", "a Knowledge or None", self.knowledge)

    def _given_unit(self) -> Label:
        unit = getattr(self, "unit", None)
        require(pd.api.types.is_hashable(unit), "unit", "the label of one column", unit)
        return unit

    def _check_problem(self, problem: Problem) -> None:
        problem.check_required(None, Criterion())

    def _binding_knowledge(self) -> list[Knowledge]:
        return [] if self.knowledge is None else [self.knowledge]

    def _learn(self, problem: Problem, arrival: Carrier, budget: Budget) -> None:
        """Set the fitted attributes that are this estimator's own."""
        raise NotImplementedError

    def _check_result(self, problem: Problem, budget: Budget) -> None:
        """Warn of what the graph shows to be wrong with the table."""

    def _graph_to_send(self) -> dict[str, Any]:
        """Return the carrier's ``skeleton`` or ``dag``."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, interventions: Any = None) -> Self:
        """Learn the graph.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            An array, a list of rows, or a pandas, polars or Arrow frame.
        y : ignored
        sample_weight : array of shape (n_samples,), default=None
            How many rows each row :ref:`counts as <weights>`.
        interventions : table of bool, shape (n_samples, n_features), default=None
            True where a value was :ref:`set by an experiment <experiments>`, not observed.

        Returns
        -------
        self
        """
        self._fit(X, sample_weight, interventions)
        return self

    def transform(self, X: Any) -> Any:
        """Return the table unchanged, so that a Pipeline can pass it on to ``score``.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        table of shape (n_samples, n_features)
        """
        table = self._in_output_library(self._check_columns(X))
        # set_output renames columns in place.
        if isinstance(table, pd.DataFrame):
            return table.copy(deep=False)
        return table.clone() if hasattr(table, "clone") else table

    def _fit(self, X: Any, sample_weight: Any, interventions: Any) -> tuple[Any, Problem, Constraints, Design]:
        """Return the table, the problem, those of its constraints that bind later steps, and the design."""
        self._check_parameters()
        with compiling_ahead(), one_clock(self.max_time) as budget:
            return self._fit_within(X, sample_weight, interventions, budget)

    def _fit_within(
        self, X: Any, sample_weight: Any, interventions: Any, budget: Budget
    ) -> tuple[Any, Problem, Constraints, Design]:
        arrival = X if isinstance(X, Carrier) else None
        table, known = self._receive(X)
        design = self._receive_design(X, table, sample_weight, interventions)
        if (unit := self._given_unit()) is None:
            data = self._encode(table, known, design, arrival)
        else:
            if arrival is not None:
                self._warn_unused(arrival, "that step took the rows of a unit for independent")
            units, (rest, of_rest), arrival = read_units(table, unit), without_unit(table, unit, design), None
            data = with_units(self._encode(rest, known, of_rest, None), units, design.weights)
        stated = resolve(self._binding_knowledge(), data.labels, known.binding)
        problem = Problem(data, with_advice(stated, known.advice, data.labels, getattr(self, "max_parents", None)))
        self._check_problem(problem)
        if arrival is None:
            problem.warn_of_odd_columns()
            arrival = Carrier(table, data, problem.constraints, type(self).__name__, design)
        elif design is not arrival.design:
            for remark in set(design.remarks()).difference(arrival.design.remarks()):
                warn(remark)
            arrival = dataclasses.replace(arrival, design=design)
        with self._all_or_nothing():
            self._remember_problem(table, problem)
            self._selection = self._selection_in(X)
            self._learn(problem, arrival, budget)
            self._check_result(problem, budget)
            if budget.remarks:
                warn(" ".join(budget.remarks), ConvergenceWarning)
        return table, problem, stated, design

    def _encode(self, table: Any, known: Inheritance, design: Design, arrival: Carrier | None) -> Encoded:
        if arrival is not None and design is arrival.design and is_auto(self.categories) and self.continuous is None:
            data = arrival.encoded
            # On a resample each step keeps the kinds that it chose on all rows, and this one may have chosen labels.
            if not data.dataset.continuous or not needs_states(self):
                return data
            if data.could_be_states:
                return with_levels(with_states_only(data, table, design), known.levels)
        data = encode(table, *known.arguments(self.categories, self.continuous), design)
        return with_levels(with_states_only(data, table, design) if needs_states(self) else data, known.levels)

    def _remember_problem(self, table: Any, problem: Problem) -> None:
        self._remember_columns(table)
        self._constraints, self._levels = problem.constraints, levels_in(problem.data)
        self.is_continuous_ = problem.data.dataset.is_continuous
        self.categories_ = [_as_array(states) for states in problem.data.states]

    def __learned_graph__(self) -> LearnedGraph | None:
        if not hasattr(self, "edges_"):
            return None
        return LearnedGraph(self._variables, self.edges_, self.superstructure_, self._learns_directions)
