"""The greedy search."""

from typing import Any

from .._runtime._budget import Budget
from .._utils._checks import check_integer, check_option
from ..learning._knowledge import Knowledge
from ..learning._problem import Problem
from ..learning._stages import climb
from ._carrier import Carrier
from ._docs import with_shared_docs
from ._search import SearchEstimator


@with_shared_docs
class HillClimbing(SearchEstimator):
    """Learn a DAG by the best addition, deletion or reversal of an edge, until none helps.

    Parameters
    ----------
    superstructure : "auto", None or graph, default="auto"
        The pairs that may gain an edge. ``"auto"`` takes the super-structure of the previous
        Pipeline step, if it learned one. None allows all pairs.
    init : "auto", None or graph, default="auto"
        The DAG to start from. ``"auto"`` takes that of the previous step, if it learned one. None
        is the empty graph. A start that breaks ``max_parents`` loses its least valuable edges.
    tabu_size : int, default=0
        At a local optimum, walk on without undoing this many recent moves, until as many steps
        bring no better DAG.
    n_restarts : int, default=0
        How often to perturb the best DAG at random and climb again.
    max_iter : int or None, default=None
        The most steps in all. Stopping short of a local optimum gives a ``ConvergenceWarning``.
    tie_break : "first", "random" or graph, default="first"
        Which of equally good moves to make: the first in column order, any, or the one that agrees
        best with a given DAG.
    {time_parameter}
    {search_parameters}
    {common_parameters}

    Attributes
    ----------
    n_iter_ : int
        The number of steps, counting those that found no move.
    {search_attributes}
    {common_attributes}

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from bnsuper import HillClimbing, MMPCSuperstructure
    >>> from bnsuper.datasets import load_asia
    >>> X = load_asia().sample(5000, random_state=0)
    >>> mmhc = make_pipeline(MMPCSuperstructure(), HillClimbing()).fit(X)
    >>> ("smoke", "bronc") in mmhc[-1].edges_
    True
    """

    def __init__(
        self,
        superstructure: Any = "auto",
        *,
        init: Any = "auto",
        tabu_size: int = 0,
        n_restarts: int = 0,
        max_iter: int | None = None,
        tie_break: Any = "first",
        max_time: float | None = None,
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
        self.init = init
        self.tabu_size = tabu_size
        self.n_restarts = n_restarts
        self.max_iter = max_iter
        self.tie_break = tie_break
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
        check_integer("tabu_size", self.tabu_size, 0)
        check_integer("n_restarts", self.n_restarts, 0)
        check_integer("max_iter", self.max_iter, 0, or_none=True)
        if isinstance(self.tie_break, str):
            check_option("tie_break", self.tie_break, ("first", "random"))

    def _learn(self, problem: Problem, arrival: Carrier, budget: Budget) -> None:
        skeleton, start = self._read_superstructure(problem, arrival), self._read_init(problem, arrival)
        tie_break = self.tie_break if isinstance(self.tie_break, str) else self._read_dag("tie_break", problem, arrival)
        options = {name: getattr(self, name) for name in ("tabu_size", "n_restarts", "max_iter")}
        self._remember_outcome(problem, climb(problem, self._settings(), skeleton, start, budget, tie_break, **options))
        self.n_iter_ = budget.n_steps
