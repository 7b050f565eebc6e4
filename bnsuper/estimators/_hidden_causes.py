"""The learner that may add variables of its own."""

from itertools import count, islice
from typing import Any

import numpy as np

from .._graphs._dag import to_adjacency, to_skeleton
from .._runtime._budget import Budget
from .._runtime._progress import heartbeat
from .._utils._checks import check_integer, check_option
from .._utils._typing import Label
from ..learning._causes import MOST_COLUMNS, Found, learn_causes
from ..learning._knowledge import Knowledge
from ..learning._problem import Problem
from ..network._labelled import Labelled
from ..network._network import BayesianNetwork
from ._carrier import Carrier
from ._docs import with_shared_docs
from ._learner import BayesianNetworkLearner

_SHARE_FOR_LEARNER = 0.5  # of max_time


@with_shared_docs
class HiddenCauseLearner(BayesianNetworkLearner):
    """Learn a network that may hold causes which the table lacks, such as the traits behind a questionnaire.

    It starts as `BayesianNetworkLearner` does. It then replaces tangles of edges by hidden measurements, wherever that
    makes the columns more likely for fewer parameters. If none does, the result is the learner's. A cause that it finds
    is a hypothesis: see :doc:`/hidden`.

    Parameters
    ----------
    max_hidden : int or None, default=None
        The most causes to add.
    criterion : {"bayes", "bic", "aic"}, default="bayes"
        The score to maximise.
    local_models : {"auto", "plain"}, default="auto"
        {local_models}
    {score_parameters}
    max_time : float or None, default=60.0
        Seconds for the whole fit, :ref:`apart from compiling <time-limits>`. The search without causes gets up to half.
        If they run out, the result is the best network so far, with a ``ConvergenceWarning``.
    {table_parameters}
    unit : None
        Rows that belong to units are refused, since their levels would be taken for causes.
    verbose : int, default=0
        If not 0, print the plan of the fit and show progress bars.

    Attributes
    ----------
    hidden_ : dict
        Each cause's children among the columns. The causes are named ``"hidden 1"``, ``"hidden 2"`` and so on.
    network_ : BayesianNetwork
        The causes follow the columns. Each has a mean of 0 and a deviation of 1, and the child that follows it
        most closely rises with it.
    edges_ : list of pairs
        The (parent, child) pairs, those of the causes too.
    adjacency_matrix_ : ndarray of bool, shape (n_features, n_features)
        Entry ``[i, j]`` means i → j. It holds the edges among the columns.
    network_score_ : float
        The log-likelihood of the columns, with the causes integrated out, less the criterion's charges.
    superstructure_ : ndarray of bool, shape (n_features, n_features)
        That of the search without causes, with any edges that were added later.
    is_optimal_ : bool
    score_bound_ : float
        As for the learner. With a cause nothing is proven, and they are False and infinite.
    {common_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from bnsuper import HiddenCauseLearner
    >>> rng = np.random.default_rng(0)
    >>> answers = rng.normal(size=(500, 1)) + rng.normal(size=(500, 5))
    >>> HiddenCauseLearner().fit(answers).hidden_
    {'hidden 1': [0, 1, 2, 3, 4]}
    """

    def __init__(
        self,
        max_hidden: int | None = None,
        *,
        criterion: str = "bayes",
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
        super().__init__(
            criterion,
            local_models=local_models,
            edge_penalty=edge_penalty,
            equivalent_sample_size=equivalent_sample_size,
            max_parents=max_parents,
            random_state=random_state,
            max_time=max_time,
            categories=categories,
            continuous=continuous,
            knowledge=knowledge,
            unit=unit,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.max_hidden = max_hidden

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_option("criterion", self.criterion, ("bayes", "bic", "aic"))
        check_integer("max_hidden", self.max_hidden, 0, or_none=True)
        if self.unit is not None:
            raise ValueError(
                "HiddenCauseLearner needs independent rows, since the levels of units would be taken for causes. Keep "
                "one row of each unit, or use BayesianNetworkLearner(unit=...)."
            )

    def _check_problem(self, problem: Problem) -> None:
        super()._check_problem(problem)
        if (n_columns := len(problem.data.labels)) > MOST_COLUMNS:
            raise ValueError(
                f"The table has {n_columns:,} columns, and the limit for hidden causes is {MOST_COLUMNS}. Select fewer."
            )

    def _graph_to_send(self) -> dict[str, Any]:
        """A later step knows no causes, and so needs the edges that stand in for them."""
        return {"dag": self._plain_dag}

    def _learn(self, problem: Problem, arrival: Carrier, budget: Budget) -> None:
        self.hidden_: dict[str, list[Label]] = {}
        with heartbeat(type(self).__name__, not self.verbose) as announce:
            share = budget.share(1 if self.max_hidden == 0 else _SHARE_FOR_LEARNER)
            outcome = self._find_network(problem, arrival, share, announce)
            self._plain_dag = outcome.result.dag
            announce("looking for hidden causes")
            is_free = ~np.isin(np.arange(len(self._plain_dag)), problem.constraints.unconfounded)
            plain, settings = self.network_._core.model, self._settings()
            if self.max_hidden != 0 and (
                found := learn_causes(problem, outcome, plain, settings, is_free, self.max_hidden, budget)
            ):
                self._remember_causes(problem, found)

    def _remember_causes(self, problem: Problem, found: Found) -> None:
        plain, dag = self.network_._core, found.model.dag
        n, causes = len(plain.labels), range(len(plain.labels), len(dag))
        names = list(islice((name for k in count(1) if (name := f"hidden {k}") not in plain.states), len(causes)))
        among = [tuple(u for u in parents if u < n) for parents in dag[:n]]
        settled = problem.settled_edges(among)
        # That a cause acts on a column, and not the other way, is what makes it one.
        settled += [(u, v) for v, parents in enumerate(dag) for u in parents if (u in causes) != (v in causes)]
        states = plain.states | dict.fromkeys(names, ())
        network = Labelled(states, dag, found.model, settled, plain.dtypes, tiers=plain.tiers.items(), hidden=causes)
        self.network_, self.edges_, self.adjacency_matrix_ = (
            BayesianNetwork._around(network),
            network.edges,
            to_adjacency(among),
        )
        self.hidden_ = {name: [v for v in plain.labels if name in network.parents[v]] for name in names}
        self.network_score_ = found.score
        self.superstructure_ = self.superstructure_ | to_skeleton(self.adjacency_matrix_)
        self.is_optimal_, self.score_bound_ = False, np.inf
