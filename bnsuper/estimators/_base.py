"""What the four structure learners share: validation, the Pipeline protocol and scoring."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._graphs._arguments import LearnedGraph
from .._runtime._budget import Budget, one_clock
from .._utils._checks import check_effort, check_number, require
from .._utils._typing import Array, Label
from .._utils._warnings import listing, warn
from ..data._columns import as_table, column_labels, is_frame
from ..data._design import Design, read_design, read_weights
from ..data._encoding import encode
from ..learning._knowledge import Constraints, Knowledge, resolve, with_advice
from ..learning._problem import Problem
from ..network import _scoring
from ..network._network import BayesianNetwork
from ..scores._criteria import Criterion
from ._carrier import Carrier
from ._handover import Handover, Selection, completed_design, narrowed
from ._inheritance import Heir, Inheritance, is_auto
from ._output import OutputMixin

# Under metadata routing these are asked for by default: a fit that left them out would be wrong.
WEIGHTS_REQUEST = {"sample_weight": True}
EVERY_REQUEST = {**WEIGHTS_REQUEST, "interventions": True}


def _as_array(states: tuple[Any, ...]) -> Array:
    return np.array(states) if set(map(type, states)) in ({int}, {bool}) else np.fromiter(states, object, len(states))


def _header(table: Any) -> Any:
    """Stand in for a polars or Arrow frame, whose labels scikit-learn may not find before 1.9."""
    is_foreign = is_frame(table) and not isinstance(table, pd.DataFrame)
    return pd.DataFrame(np.empty((0, table.shape[1])), columns=list(column_labels(table))) if is_foreign else table


class TableEstimator(Heir):
    """An estimator of tables."""

    _variables: tuple[Label, ...]
    _selection: Selection | None = None  # by the steps before it, when it was fitted

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        tags.input_tags.allow_nan = True
        return tags

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Undo a fit that fails or is interrupted, so that any earlier one stays whole."""
        before = self.__dict__.copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _receive(self, X: Any) -> tuple[Any, Inheritance]:
        """Return the table, and what outer estimators and earlier steps know of it."""
        table = as_table(X.table if isinstance(X, Carrier | Handover) else X)
        known = self._inheritance.fitted_to(table)
        if not isinstance(X, Carrier):
            return table, known
        if known.is_settled:
            return table, dataclasses.replace(known, categories=X.encoded.declared, binding=X.constraints)
        return table, Inheritance.of(X.encoded, binding=X.constraints, advice=known.advice, has_target=known.has_target)

    def _design_in(self, X: Any) -> Design:
        return X.design if isinstance(X, Carrier | Handover) else Design()

    def _selection_in(self, X: Any) -> Selection | None:
        return X.selection if isinstance(X, Carrier | Handover) else None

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
        self._variables = column_labels(table)
        validate_data(self, _header(table), skip_check_array=True)

    def _check_columns(self, X: Any) -> Any:
        """Return ``as_table(X)``, if it has the columns seen in fit."""
        check_is_fitted(self)
        table = as_table(X.table if isinstance(X, Carrier | Handover) else X)
        labels = column_labels(table)
        validate_data(self, _header(table), skip_check_array=True, reset=False)
        # scikit-learn compares labels only if they are strings.
        were_positions = self._variables == tuple(range(len(labels))) and set(labels) != set(self._variables)
        if is_frame(table) and labels != self._variables and not were_positions:
            raise ValueError(
                "The feature names should match those that were passed during fit, in the same order. Expected "
                f"{listing(self._variables)}, got {listing(labels)}."
            )
        return table

    def _codes_for(self, network: BayesianNetwork, X: Any) -> Array:
        return network._core.encode(*self._align(network, X))

    def _align(self, network: BayesianNetwork, X: Any) -> tuple[Any, dict[Label, Label]]:
        """Match the columns of a table with the network's first variables, by position."""
        table = self._check_columns(X)
        columns: dict[Label, Label] = {variable: object() for variable in network.variables}
        return table, columns | dict(zip(network.variables, column_labels(table)))


class DensityMixin:
    """Scoring by the fitted network."""

    __metadata_request__score = EVERY_REQUEST

    def _fitted_network(self: Any) -> BayesianNetwork:
        return self.network_

    def score_samples(self: Any, X: Any, *, interventions: Any = None) -> Array:
        """Return the log-probability of each row under the fitted network.

        Missing values and labels that training never saw are summed out, so the result is finite.
        Such labels get a warning, since they raise their rows' scores: to find anomalies, use
        ``network_.log_prob(X, handle_unknown="rare")``.
        Only fractions in a discrete column that had none are an error. With continuous columns
        the result is a log-density, in their units.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        interventions : table of bool, shape (n_samples, n_features), default=None
            True where a value was set. Its own probability is then left out, unless the value is unknown.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._score_rows(X, "warn", interventions)

    def _score_rows(self: Any, X: Any, handle_unknown: str, interventions: Any) -> Array:
        check_is_fitted(self)
        network = self._fitted_network()
        table, columns = self._align(network, X)
        is_set = None
        if interventions is not None:
            given = self._check_columns(X)  # which the table may be a preprocessed form of
            interventions = narrowed(interventions, self._selection)
            is_set = read_design(table, **read_design(given, None, interventions).as_arguments(given)).is_set
        return _scoring.log_probabilities(network._core, table, columns, handle_unknown, is_set)

    def score(self: Any, X: Any, y: Any = None, sample_weight: Any = None, *, interventions: Any = None) -> float:
        """Return the mean log-probability of the rows. Higher is better.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : ignored
        sample_weight : array of shape (n_samples,), default=None
        interventions : table of bool, shape (n_samples, n_features), default=None
            As for `score_samples`.

        Returns
        -------
        float
        """
        log_probabilities = self._score_rows(X, "ignore", interventions)
        if not len(log_probabilities):
            raise ValueError("Found a table with 0 sample(s), which has no mean score.")
        weights = None if sample_weight is None else read_weights(self._check_columns(X), sample_weight)
        return float(np.average(log_probabilities, weights=weights))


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
        labels = column_labels(table)
        renamed = dict(zip(problem.data.labels, labels))
        declared = {renamed[label]: states for label, states in problem.data.declared.items()}
        encoded = dataclasses.replace(problem.data, labels=labels, declared=declared)
        if type(table) is not type(given) and not isinstance(given, np.ndarray):
            # set_output converted the frame, perhaps with its values, and will do so again at score time.
            converted = encode(table, declared, encoded.dataset.is_continuous, design)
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

    def _check_problem(self, problem: Problem) -> None:
        problem.check_required(None, Criterion())

    def _binding_knowledge(self) -> list[Knowledge]:
        return [] if self.knowledge is None else [self.knowledge]

    def _learn(self, problem: Problem, arrival: Carrier, budget: Budget) -> None:
        """Set the fitted attributes that are this estimator's own."""
        raise NotImplementedError

    def _check_result(self, problem: Problem) -> None:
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
        with one_clock(self.max_time) as budget:
            return self._fit_within(X, sample_weight, interventions, budget)

    def _fit_within(
        self, X: Any, sample_weight: Any, interventions: Any, budget: Budget
    ) -> tuple[Any, Problem, Constraints, Design]:
        arrival = X if isinstance(X, Carrier) else None
        table, known = self._receive(X)
        design = self._receive_design(X, table, sample_weight, interventions)
        if arrival is not None and design is arrival.design and is_auto(self.categories) and self.continuous is None:
            data = arrival.encoded
        else:
            data = encode(table, *known.arguments(self.categories, self.continuous), design)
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
            self._check_result(problem)
            if budget.remarks:
                warn(" ".join(budget.remarks), ConvergenceWarning)
        return table, problem, stated, design

    def _remember_problem(self, table: Any, problem: Problem) -> None:
        self._remember_columns(table)
        self._constraints = problem.constraints
        self.is_continuous_ = problem.data.dataset.is_continuous
        self.categories_ = [_as_array(states) for states in problem.data.states]

    def __learned_graph__(self) -> LearnedGraph | None:
        if not hasattr(self, "edges_"):
            return None
        return LearnedGraph(self._variables, self.edges_, self.superstructure_, self._learns_directions)
