"""MMPC, exact search and hill climbing in one estimator."""

from typing import Any

from .._runtime._budget import Budget
from .._utils._checks import check_integer, check_option
from ..learning._cos import cos_plus, proof_after_climb
from ..learning._knowledge import Knowledge
from ..learning._problem import Problem
from ..search.exact._solver import SOLVERS
from ._carrier import Carrier
from ._cos import as_fitted_search
from ._docs import with_shared_docs
from ._mmpc import mmpc_options
from ._search import SearchEstimator


@with_shared_docs
class COSPlus(SearchEstimator):
    """Learn a DAG by MMPC, exact search inside its super-structure, and free hill climbing (COS+).

    This is the paper's method, with its defaults. `BayesianNetworkLearner` usually gets nearer the truth.

    Parameters
    ----------
    {mmpc_parameters}
    {solver_parameters}
    tabu_size : int, default=0
        As in `HillClimbing`.
    max_rounds : int, default=1
        1 is the paper's COS+. Each further round widens the super-structure around the last DAG,
        solves and climbs again, until the score stops rising. Such a round has a fixed budget of
        work, so results repeat, and may end without a proof. It runs ``"auto"`` in place of ``"dp"``,
        which would refuse the wider graphs.
    {search_parameters}
    {common_parameters}

    Attributes
    ----------
    is_optimal_ : bool
        Whether it is proven that no DAG inside ``superstructure_`` scores higher than the result. One
        outside it may.
    score_bound_ : float
        Neither the result nor any DAG inside ``superstructure_`` scores higher than this.
    cos_ : ConstrainedOptimalSearch
        The last exact stage, fitted. Its ``is_optimal_`` says whether that stage was proven.
    n_rounds_ : int
        The number of rounds run.
    {search_attributes}
    {common_attributes}

    Notes
    -----
    ``superstructure_`` is that of the last exact stage. Hill climbing may add edges outside it.

    Examples
    --------
    >>> from bnsuper import COSPlus
    >>> from bnsuper.datasets import load_asia
    >>> model = COSPlus().fit(load_asia().sample(5000, random_state=0))
    >>> model.network_.parents["either"]
    ('tub', 'lung')
    >>> model.is_optimal_
    True
    """

    def __init__(
        self,
        alpha: float = 0.05,
        *,
        max_conditioning_size: int | None = 3,
        min_samples_per_cell: float = 5,
        degrees_of_freedom: str = "adjusted",
        symmetry: str = "and",
        max_degree: int | None = None,
        max_tests: int | str | None = "auto",
        solver: str = "auto",
        max_time: float | None = 60.0,
        tabu_size: int = 0,
        max_rounds: int = 1,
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
        self.alpha = alpha
        self.max_conditioning_size = max_conditioning_size
        self.min_samples_per_cell = min_samples_per_cell
        self.degrees_of_freedom = degrees_of_freedom
        self.symmetry = symmetry
        self.max_degree = max_degree
        self.max_tests = max_tests
        self.solver = solver
        self.max_time = max_time
        self.tabu_size = tabu_size
        self.max_rounds = max_rounds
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
        mmpc_options(self)
        check_option("solver", self.solver, SOLVERS)
        check_integer("tabu_size", self.tabu_size, 0)
        check_integer("max_rounds", self.max_rounds, 1)

    def _learn(self, problem: Problem, arrival: Carrier, budget: Budget) -> None:
        if arrival.skeleton is not None:
            self._warn_unused(arrival, "it runs MMPC itself; follow that step with ConstrainedOptimalSearch instead")
        exact, climbed, self.n_rounds_ = cos_plus(
            problem,
            self._settings(),
            mmpc_options(self),
            arrival.dag,
            budget,
            solver=self.solver,
            tabu_size=self.tabu_size,
            max_rounds=self.max_rounds,
        )
        self.cos_ = as_fitted_search(self.get_params(deep=False), arrival.table, problem, exact)
        self._remember_outcome(problem, climbed._replace(skeleton=exact.skeleton))
        gap, self.is_optimal_ = proof_after_climb(exact, climbed)
        self.score_bound_ = self.network_score_ + gap
