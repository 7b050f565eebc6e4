"""The front door."""

from collections.abc import Callable
from typing import Any

from .._runtime._budget import Budget
from .._runtime._progress import heartbeat
from .._utils._typing import Label
from ..learning._dependence import warn_of_dependent_rows
from ..learning._knowledge import Knowledge
from ..learning._learner import learn
from ..learning._outcome import Outcome
from ..learning._problem import Problem
from ._carrier import Carrier
from ._docs import with_shared_docs
from ._search import SearchEstimator


@with_shared_docs
class BayesianNetworkLearner(SearchEstimator):
    """Learn the best network that bnsuper can find, from labels, measurements and gaps as they come.

    It searches over orders, joins that DAG and its near misses into a super-structure,
    proves the best DAG inside it or improves on it, and repeats while that gains. Where it fits curves, a *sketch* from
    cross-products guides the search, and fits to the rows confirm each step.
    The method may improve from release to release.

    Parameters
    ----------
    criterion : {"bayes", "bic", "aic", "bdeu", "k2", "bge"}, default="bayes"
        The score to maximise. BDeu and K2 need discrete columns, and BGe continuous ones.
    local_models : {"auto", "plain"}, default="auto"
        {local_models}
    {score_parameters}
    max_time : float or None, default=60.0
        Seconds for the whole fit, :ref:`apart from compiling <time-limits>`. The work is fixed and usually
        takes far less, so results repeat. If they run out, the result is the best network so far, with a
        ``ConvergenceWarning``.
    {table_parameters}
    {unit}
    verbose : int, default=0
        If not 0, print the plan of the fit and show progress bars. At 0, a fit that passes three seconds in a
        terminal or notebook shows one line, which it then erases.

    Attributes
    ----------
    is_optimal_ : bool
        Whether it is proven that no DAG inside ``superstructure_`` scores higher. The proof gets a
        fixed amount of work, and one that stays open gives no warning.
    score_bound_ : float
        No DAG inside ``superstructure_`` scores higher than this.
    {search_attributes}
    {common_attributes}

    Notes
    -----
    A super-structure from the previous Pipeline step joins the learner's own, and a DAG is a second start.
    Neither confines the result.

    Examples
    --------
    >>> from bnsuper import BayesianNetworkLearner
    >>> from bnsuper.datasets import load_asia
    >>> model = BayesianNetworkLearner().fit(load_asia().sample(5000, random_state=0))
    >>> model.network_.parents["dysp"], model.is_optimal_
    (('bronc', 'either'), True)
    """

    def __init__(
        self,
        criterion: str = "bayes",
        *,
        local_models: str = "auto",
        edge_penalty: float | str = "auto",
        equivalent_sample_size: float = 1.0,
        max_parents: int | None = None,
        random_state: Any = None,
        max_time: float | None = 60.0,
        categories: Any = "auto",
        continuous: Any = "auto",
        knowledge: Knowledge | None = None,
        unit: Label = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.criterion = criterion
        self.local_models = local_models
        self.edge_penalty = edge_penalty
        self.equivalent_sample_size = equivalent_sample_size
        self.max_parents = max_parents
        self.random_state = random_state
        self.max_time = max_time
        self.categories = categories
        self.continuous = continuous
        self.knowledge = knowledge
        self.unit = unit
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_result(self, problem: Problem, budget: Budget) -> None:
        super()._check_result(problem, budget)
        warn_of_dependent_rows(problem.data.dataset, problem.data.labels)

    def _find_network(
        self, problem: Problem, arrival: Carrier, budget: Budget, announce: Callable[[str], None]
    ) -> Outcome:
        outcome = learn(problem, self._settings(), arrival.dag, arrival.skeleton, budget, announce)
        self._remember_outcome(problem, outcome)
        self.is_optimal_, self.score_bound_ = outcome.result.is_optimal, self.network_score_ + outcome.result.gap
        return outcome

    def _learn(self, problem: Problem, arrival: Carrier, budget: Budget) -> None:
        with heartbeat(type(self).__name__, not self.verbose) as announce:
            self._find_network(problem, arrival, budget, announce)
