"""The search over orders."""

from typing import Any

from .._runtime._budget import Budget
from .._utils._checks import check_integer, is_auto
from ..learning._knowledge import Knowledge
from ..learning._orders import search_orders
from ..learning._plan import make_plan
from ..learning._problem import Problem
from ._carrier import Carrier
from ._docs import with_shared_docs
from ._search import SearchEstimator


@with_shared_docs
class OrderSearch(SearchEstimator):
    """Learn a DAG by moving variables through an order, in which each takes its best parents among those before it.

    With plain models it starts from hill climbing's DAG, which on a :ref:`long table <time-limits>` may be that of a
    subsample. It proves nothing, but copes with dense tables.

    Parameters
    ----------
    superstructure : "auto", None or graph, default="auto"
        The pairs that may gain an edge. ``"auto"`` takes the super-structure of the previous
        Pipeline step, if it learned one. None allows all pairs.
    init : "auto", None or graph, default="auto"
        The DAG to start from. ``"auto"`` takes that of the previous step, if it learned one. None
        is the empty graph.
    n_restarts : "auto" or int, default="auto"
        How often to go through the variables, perturbing the order around each and climbing again.
        ``"auto"`` goes on while that gains, up to a fixed amount of work: a few seconds' worth.
    max_time : float or None, default=None
        Seconds for the whole fit, :ref:`apart from compiling <time-limits>`. When they run out, the result
        is the best DAG found, with a ``ConvergenceWarning``.
    {search_parameters}
    {common_parameters}

    Attributes
    ----------
    {search_attributes}
    {common_attributes}

    Examples
    --------
    >>> from bnsuper import OrderSearch
    >>> from bnsuper.datasets import load_asia
    >>> OrderSearch().fit(load_asia().sample(5000, random_state=0)).network_.parents["dysp"]
    ('bronc', 'either')
    """

    def __init__(
        self,
        superstructure: Any = "auto",
        *,
        init: Any = "auto",
        n_restarts: int | str = "auto",
        max_time: float | None = None,
        criterion: str = "bic",
        local_models: str = "plain",
        edge_penalty: float | str = "auto",
        equivalent_sample_size: float = 1.0,
        max_parents: int | None = None,
        random_state: Any = None,
        categories: Any = "auto",
        continuous: Any = "auto",
        knowledge: Knowledge | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.superstructure = superstructure
        self.init = init
        self.n_restarts = n_restarts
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
        if not is_auto(self.n_restarts):
            check_integer("n_restarts", self.n_restarts, 0)

    def _learn(self, problem: Problem, arrival: Carrier, budget: Budget) -> None:
        skeleton, start = self._read_superstructure(problem, arrival), self._read_init(problem, arrival)
        n_restarts = None if isinstance(self.n_restarts, str) else self.n_restarts
        settings = self._settings()
        plan = make_plan(problem, settings, n_restarts=n_restarts)
        self._remember_outcome(problem, search_orders(plan, problem, settings, skeleton, start, budget))
