"""The exact search."""

from copy import copy
from typing import Any

import numpy as np

from .._graphs._dag import to_adjacency, to_dag
from .._runtime._budget import Budget
from .._utils._checks import check_integer, check_option, is_auto
from .._utils._warnings import warn
from ..learning._best_networks import best_outcomes
from ..learning._cos import superstructure_around
from ..learning._knowledge import Knowledge
from ..learning._outcome import Outcome
from ..learning._problem import Problem
from ..learning._settings import MMPCOptions
from ..learning._stages import search_exactly
from ..network._network import BayesianNetwork
from ..search.exact._solver import SOLVERS
from ._carrier import Carrier
from ._docs import with_shared_docs
from ._search import SearchEstimator


@with_shared_docs
class ConstrainedOptimalSearch(SearchEstimator):
    """Find the best DAG inside a super-structure, and prove it (COS).

    Parameters
    ----------
    superstructure : "auto", None or graph, default="auto"
        The pairs that may have an edge. ``"auto"`` takes the super-structure of the previous
        Pipeline step, or else runs ``MMPCSuperstructure()``. None allows all pairs.
    n_best : int, default=1
        How many networks to list, one for each equivalence class, which ``interventions`` may split.
        A class counts by its best member that ``knowledge`` and ``max_parents`` allow. Whatever ``solver``
        proves the first, branch-and-cut proves the rest.
    {solver_parameters}
    {search_parameters}
    {common_parameters}

    Attributes
    ----------
    is_optimal_ : bool
        Whether it is proven that no DAG inside the super-structure scores higher under the
        criterion. That says nothing of causal truth, or of identifier columns, which get no edges.
        With ``n_best``, it is also proven that no class left out beats one in the list.
    score_bound_ : float
        No DAG inside the super-structure scores higher than this.
    best_networks_ : list of BayesianNetwork
        The ``n_best`` best, or all if there are fewer. The first is ``network_``. Without a proof they are
        the best found, and may be fewer.
    best_scores_ : ndarray of shape (n_networks,)
        Their scores, falling from ``network_score_``.
    {search_attributes}
    {common_attributes}

    Notes
    -----
    A DAG from the previous Pipeline step is the first incumbent, so the result is no worse. Under
    ``"auto"`` its edges join the super-structure.

    Examples
    --------
    >>> from bnsuper import ConstrainedOptimalSearch
    >>> from bnsuper.datasets import load_asia
    >>> X = load_asia().sample(5000, random_state=0)
    >>> ConstrainedOptimalSearch(superstructure=None).fit(X).is_optimal_
    True
    >>> len(ConstrainedOptimalSearch(superstructure=None, n_best=5).fit(X).best_networks_)
    5
    """

    def __init__(
        self,
        superstructure: Any = "auto",
        *,
        n_best: int = 1,
        solver: str = "auto",
        max_time: float | None = 60.0,
        criterion: str = "bic",
        local_models: str = "plain",
        edge_penalty: float | str = "auto",
        equivalent_sample_size: float = 1.0,
        max_parents: int | None = None,
        random_state: Any = None,
        categories: Any = "auto",
        continuous: Any = None,
        knowledge: Knowledge | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.superstructure = superstructure
        self.n_best = n_best
        self.solver = solver
        self.max_time = max_time
        self.criterion = criterion
        self.local_models = local_models
        self.edge_penalty = edge_penalty
        self.equivalent_sample_size = equivalent_sample_size
        self.max_parents = max_parents
        self.random_state = random_state
        self.categories = categories
        self.continuous = continuous
        self.knowledge = knowledge
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_best", self.n_best, 1)
        check_option("solver", self.solver, SOLVERS)

    def _learn(self, problem: Problem, arrival: Carrier, budget: Budget) -> None:
        settings, skeleton, start = self._settings(), self._read_superstructure(problem, arrival), arrival.dag
        if skeleton is None and is_auto(self.superstructure):
            found, greedy = superstructure_around(problem, settings, MMPCOptions(), start, budget)
            skeleton = found.skeleton
            start = start or (greedy and greedy.result.dag)
        elif skeleton is not None and start is not None:
            start = to_dag(to_adjacency(start) & skeleton)
            if start != arrival.dag:
                warn(f"The DAG learned by {arrival.sender} loses its edges outside the given superstructure.")
        best = search_exactly(problem, settings, skeleton, start, budget, self.solver)
        first, *others = best_outcomes(problem, settings, best, int(self.n_best), budget)
        self._remember_outcome(problem, first)
        self.best_networks_ += [BayesianNetwork._around(other.network(problem, settings.criterion)) for other in others]
        # Tied scores may differ in their last digits.
        self.best_scores_ = np.minimum.accumulate([self.network_score_, *(other.score for other in others)])

    def _remember_outcome(self, problem: Problem, outcome: Outcome) -> None:
        super()._remember_outcome(problem, outcome)
        self.is_optimal_, self.score_bound_ = outcome.result.is_optimal, self.network_score_ + outcome.result.gap
        self.best_networks_, self.best_scores_ = [self.network_], np.array([self.network_score_])


def as_fitted_search(
    parameters: dict[str, Any], table: Any, problem: Problem, outcome: Outcome
) -> ConstrainedOptimalSearch:
    """Present an exact stage that has been run as the estimator that would have run it."""
    search = ConstrainedOptimalSearch(copy(outcome.skeleton))
    search.set_params(**{name: value for name, value in parameters.items() if name in vars(search)})
    search._remember_problem(table, problem)
    search._remember_outcome(problem, outcome)
    return search
