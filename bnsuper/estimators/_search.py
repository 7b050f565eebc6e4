"""What the searches share: the criterion, graph arguments, and the fitted network."""

from typing import Any

from .._graphs._arguments import as_adjacency, as_dag, as_skeleton, refuse_superstructure
from .._graphs._dag import to_adjacency, to_dag, to_skeleton
from .._runtime._budget import Budget
from .._utils._checks import (
    check_edge_penalty,
    check_equivalent_sample_size,
    check_integer,
    check_option,
    check_seed,
    is_auto,
)
from .._utils._nesting import is_estimator, steps_of
from .._utils._typing import Array, Dag
from ..learning._knowledge import Knowledge, resolve
from ..learning._outcome import Outcome
from ..learning._problem import Problem
from ..learning._repeats import warn_of_repeats
from ..learning._settings import Settings
from ..network._network import BayesianNetwork
from ..scores._criteria import CRITERIA, LOCAL_MODELS, Criterion
from ._carrier import Carrier
from ._inheritance import Inheritance, heir_of
from ._routing import fit_nested
from ._structure import StructureLearner


class SearchEstimator(StructureLearner):
    superstructure: Any
    init: Any
    criterion: str
    local_models: str
    edge_penalty: float | str
    equivalent_sample_size: float
    max_parents: int | None
    random_state: Any

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_option("criterion", self.criterion, CRITERIA)
        check_option("local_models", self.local_models, LOCAL_MODELS)
        check_equivalent_sample_size(self.equivalent_sample_size)
        check_integer("max_parents", self.max_parents, 0, or_none=True)
        check_edge_penalty(self.edge_penalty)
        check_seed(self.random_state)

    def _check_problem(self, problem: Problem) -> None:
        criterion = self._settings().criterion
        problem.check_required(self.max_parents, criterion)
        criterion.check(problem.data.dataset, problem.data.labels)

    def _check_result(self, problem: Problem, budget: Budget) -> None:
        super()._check_result(problem, budget)
        if self.criterion == "bayes" and self._unit is None:
            warn_of_repeats(problem.statistics.dataset, to_dag(self.adjacency_matrix_), budget)

    def _binding_knowledge(self) -> list[Knowledge]:
        """Add that of nested estimators, which count as earlier steps."""
        found = super()._binding_knowledge()
        for name in ("superstructure", "init"):
            nested: Any = getattr(self, name, None)
            if is_estimator(nested):
                found += [value for value in nested.get_params().values() if isinstance(value, Knowledge)]
        return found

    def _settings(self) -> Settings:
        criterion = Criterion(self.criterion, self.equivalent_sample_size, self.edge_penalty, self.local_models)
        return Settings(criterion, self.max_parents, self.random_state, self.n_jobs, self.verbose)

    def _graph_to_send(self) -> dict[str, Any]:
        return {"dag": to_dag(self.adjacency_matrix_)}

    def _read_graph(self, name: str, problem: Problem, arrival: Carrier) -> Array:
        """Return the adjacency matrix of a graph parameter, fitting a copy if it is an estimator."""
        graph, labels = getattr(self, name), problem.data.labels
        if not is_estimator(graph):
            return (as_skeleton if name == "superstructure" else as_adjacency)(graph, labels, name)
        if self._unit is not None:
            raise ValueError(f"With unit, {name} must be a graph. An estimator would take the rows for independent.")
        known = Inheritance.of(problem.data, advice=problem.constraints, has_target=self._inheritance.has_target)
        heir = heir_of(graph, known)
        if isinstance(graph, StructureLearner):  # it need not read the table again
            heir.fit(Carrier(arrival.table, problem.data, resolve([], labels, None), arrival.sender, arrival.design))
        else:
            heir = fit_nested(heir, arrival.table, arrival.design)
        estimator = steps_of(heir)[-1]
        if name != "superstructure":
            refuse_superstructure(estimator, name)
        if not hasattr(estimator, "edges_"):
            raise ValueError(f"{name} must be an estimator that learns a graph, got {type(estimator).__name__}.")
        positions = tuple(range(len(labels)))
        # Preprocessing inside a nested Pipeline may have dropped the labels.
        is_unlabelled = getattr(estimator, "_variables", None) == positions and set(labels) != set(positions)
        return as_adjacency(estimator.edges_, positions if is_unlabelled else labels, name)

    def _read_dag(self, name: str, problem: Problem, arrival: Carrier) -> Dag:
        return as_dag(self._read_graph(name, problem, arrival), problem.data.labels, name)

    def _read_superstructure(self, problem: Problem, arrival: Carrier) -> Array | None:
        """Return the explicit or the arriving super-structure, if there is one."""
        if arrival.skeleton is not None:
            if is_auto(self.superstructure):
                return problem.add_required(arrival.skeleton.copy())
            self._warn_unused(arrival, "its superstructure parameter is not 'auto'")
        if self.superstructure is None or is_auto(self.superstructure):
            return None
        return problem.add_required(to_skeleton(self._read_graph("superstructure", problem, arrival)))

    def _read_init(self, problem: Problem, arrival: Carrier) -> Dag | None:
        if is_auto(self.init):
            return arrival.dag
        if arrival.dag is not None:
            self._warn_unused(arrival, "its init parameter is not 'auto'")
        return None if self.init is None else self._read_dag("init", problem, arrival)

    def _remember_outcome(self, problem: Problem, outcome: Outcome) -> None:
        self.network_ = BayesianNetwork._around(outcome.network(problem, self._settings().criterion))
        self.adjacency_matrix_, self.edges_ = to_adjacency(outcome.result.dag), self.network_.edges
        self.network_score_, self.superstructure_ = outcome.score, outcome.skeleton
        if outcome.skeleton is not None:  # no claim of optimality covers the identifiers
            outcome.skeleton[problem.aside] = outcome.skeleton[:, problem.aside] = False
