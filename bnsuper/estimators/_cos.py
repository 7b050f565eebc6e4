"""The exact search."""

from copy import copy
from typing import Any

from .._graphs._dag import to_adjacency, to_dag
from .._runtime._budget import Budget
from .._utils._checks import check_option
from .._utils._warnings import warn
from ..learning._cos import superstructure_around
from ..learning._knowledge import Knowledge
from ..learning._problem import Problem
from ..learning._stages import MMPCOptions, Outcome, search_exactly
from ..search.exact._solver import SOLVERS
from ._base import is_auto
from ._carrier import Carrier
from ._docs import with_shared_docs
from ._search import Search


@with_shared_docs
class ConstrainedOptimalSearch(Search):
    """Find the best DAG inside a super-structure, and prove it (COS).

    Parameters
    ----------
    superstructure : "auto", None or graph, default="auto"
        The pairs that may have an edge. ``"auto"`` takes the super-structure of the previous
        Pipeline step, or else runs ``MMPCSuperstructure()``. None allows all pairs.
    {solver_parameters}
    {search_parameters}
    {common_parameters}

    Attributes
    ----------
    is_optimal_ : bool
        Whether it is proven that no DAG inside the super-structure scores higher under the
        criterion. That says nothing of causal truth, or of identifier columns, which get no edges.
    score_bound_ : float
        No DAG inside the super-structure scores higher than this.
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
    """

    def __init__(
        self,
        superstructure: Any = "auto",
        *,
        solver: str = "auto",
        max_time: float | None = 60.0,
        criterion: str = "bic",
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
        self.solver = solver
        self.max_time = max_time
        self.criterion = criterion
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
        check_option("solver", self.solver, SOLVERS)

    def _learn(self, problem: Problem, arrival: Carrier, budget: Budget) -> None:
        settings, skeleton, start = self._settings(), self._read_superstructure(problem, arrival), arrival.dag
        if skeleton is None and is_auto(self.superstructure):
            skeleton, greedy = superstructure_around(problem, settings, MMPCOptions(), start, budget)
            start = start or (greedy and greedy.result.dag)
        elif skeleton is not None and start is not None:
            start = to_dag(to_adjacency(start) & skeleton)
            if start != arrival.dag:
                warn(f"The DAG learned by {arrival.sender} loses its edges outside the given superstructure.")
        self._remember_outcome(problem, search_exactly(problem, settings, skeleton, start, budget, self.solver))

    def _remember_outcome(self, problem: Problem, outcome: Outcome) -> None:
        super()._remember_outcome(problem, outcome)
        self.is_optimal_, self.score_bound_ = outcome.result.is_optimal, self.network_score_ + outcome.result.gap


def as_fitted_search(
    parameters: dict[str, Any], table: Any, problem: Problem, outcome: Outcome
) -> ConstrainedOptimalSearch:
    """Present an exact stage that has been run as the estimator that would have run it."""
    search = ConstrainedOptimalSearch(copy(outcome.skeleton))
    search.set_params(**{name: value for name, value in parameters.items() if name in vars(search)})
    search._remember_problem(table, problem)
    search._remember_outcome(problem, outcome)
    return search
