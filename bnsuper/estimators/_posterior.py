"""How probable each edge is."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._runtime._budget import Budget
from .._utils._checks import check_integer, check_number, check_seed, is_auto
from .._utils._optional import import_optional
from .._utils._typing import Label
from ..data._columns import column_labels, native_columns
from ..learning._consensus import consensus
from ..learning._dependence import warn_of_dependent_rows
from ..learning._knowledge import Knowledge
from ..learning._posterior import as_votes, check_posterior, find_posterior
from ..learning._problem import Problem
from ..learning._settings import draw_seed
from ..search._space import Result
from ..search.averaging._exact import ExactPosterior
from ._carrier import Carrier
from ._docs import with_shared_docs
from ._search import SearchEstimator


@with_shared_docs
class PosteriorConsensus(SearchEstimator):
    """Give each edge its posterior probability, and keep the probable ones.

    Each DAG weighs the exponential of its score, so ``edge_penalty`` is the prior. Small tables are summed
    exactly, and others are sampled by four Markov chains. The table must have no missing values.

    Parameters
    ----------
    superstructure : "auto", None, graph or estimator, default="auto"
        The pairs that may be joined. None is all pairs. ``"auto"`` takes the one from the previous
        Pipeline step, or else all pairs. Where their parent sets are too many to score, the chains
        use subsets of each variable's likeliest parents with any one more, and widen that in pilot runs.
    criterion : {"bayes", "bic", "aic", "bdeu", "k2", "bge"}, default="bayes"
        The log weight of a DAG. BDeu and K2 need discrete columns, and BGe continuous ones.
    local_models : {"auto", "plain"}, default="auto"
        {local_models}
    edge_penalty : "auto" or float, default="auto"
        What each edge costs, in natural logs: its prior odds are ``exp(-edge_penalty)``. ``"auto"`` is
        the log of the number of columns under ``"bayes"``, and otherwise 0.
    equivalent_sample_size : float, default=1.0
        The weight of the BDeu prior, in that criterion and in the tables of ``network_``.
    max_parents : int or None, default=None
        The most parents that a variable may have in any one DAG. The consensus may have more.
    n_samples : "auto" or int, default="auto"
        The number of DAGs that the chains keep, rounded up to a multiple of four. A number always
        samples. ``"auto"`` sums exactly on up to 16 columns, unless scoring every parent set would
        take long; otherwise it is 4,000, falling to 1,000 between 25 and 100 columns.
    threshold : float, default=0.5
        The least strength of an edge of the consensus, in (0, 1].
    random_state : int, RandomState or None, default=None
        Seeds the chains. None acts as a fixed seed.
    max_time : float or None, default=None
        Seconds for the whole fit, :ref:`apart from compiling <time-limits>`. When they run out, the result
        rests on the DAGs drawn so far, with a ``ConvergenceWarning``.
    {common_parameters}
    {unit}

    Attributes
    ----------
    edge_strengths_ : DataFrame
        A row for each pair with a probability above about 1e-11, strongest first. ``strength`` is the
        probability that the pair is joined. ``direction``, at least 0.5, is the probability of
        ``source`` → ``target`` given that it is. Equivalent DAGs count one by one, so an edge that the
        data cannot orient need not get just 0.5. ``in_network`` is as in `BootstrapConsensus`.
    is_exact_ : bool
        Whether the sum covers every DAG that ``superstructure``, ``max_parents`` and ``knowledge``
        allow. If not, chains that disagree give a ``ConvergenceWarning``.
    {search_attributes}
    {common_attributes}

    Examples
    --------
    >>> from bnsuper import PosteriorConsensus
    >>> from bnsuper.datasets import load_asia
    >>> model = PosteriorConsensus().fit(load_asia().sample(5000, random_state=0))
    >>> edge = model.edge_strengths_.query("source == 'lung' and target == 'either'")
    >>> round(edge["strength"].item(), 2), model.is_exact_
    (1.0, True)
    """

    def __init__(
        self,
        superstructure: Any = "auto",
        *,
        criterion: str = "bayes",
        local_models: str = "auto",
        edge_penalty: float | str = "auto",
        equivalent_sample_size: float = 1.0,
        max_parents: int | None = None,
        n_samples: int | str = "auto",
        threshold: float = 0.5,
        random_state: Any = None,
        max_time: float | None = None,
        categories: Any = "auto",
        continuous: Any = "auto",
        knowledge: Knowledge | None = None,
        unit: Label = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.superstructure = superstructure
        self.criterion = criterion
        self.local_models = local_models
        self.edge_penalty = edge_penalty
        self.equivalent_sample_size = equivalent_sample_size
        self.max_parents = max_parents
        self.n_samples = n_samples
        self.threshold = threshold
        self.random_state = random_state
        self.max_time = max_time
        self.categories = categories
        self.continuous = continuous
        self.knowledge = knowledge
        self.unit = unit
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        return tags

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("threshold", self.threshold, 0, 1, above_low=True)
        if not is_auto(self.n_samples):
            check_integer("n_samples", self.n_samples, 1)

    def _check_problem(self, problem: Problem) -> None:
        super()._check_problem(problem)
        check_posterior(problem)

    def _check_result(self, problem: Problem, budget: Budget) -> None:
        super()._check_result(problem, budget)
        warn_of_dependent_rows(problem.data.dataset, problem.data.labels)

    def _learn(self, problem: Problem, arrival: Carrier, budget: Budget) -> None:
        settings, skeleton = self._settings(), self._read_superstructure(problem, arrival)
        n_samples = None if is_auto(self.n_samples) else int(self.n_samples)
        self._posterior, basis = find_posterior(problem, settings, skeleton, arrival.dag, n_samples, budget)
        self.is_exact_ = isinstance(self._posterior, ExactPosterior)
        criterion, least = settings.criterion, basis._replace(result=Result(problem.constraints.required))
        votes = as_votes(self._posterior.edge_probabilities())
        dag, self.edge_strengths_ = consensus(
            votes,
            least.network(problem, criterion),
            problem.constraints,
            self.threshold,
            criterion.may_be_no_table(problem.statistics),
        )
        self._remember_outcome(problem, least._replace(result=Result(dag)))

    def transform(self, X: Any) -> Any:
        """Return the table unchanged, if it is complete. ``score`` takes missing values too.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        table of shape (n_samples, n_features)
        """
        table = self._check_columns(X)
        # scikit-learn wants transform to refuse what fit does, and lists of whole numbers to come back as numbers.
        for label, values in zip(column_labels(table), map(np.asarray, native_columns(table))):
            if pd.isna(values).any() or (values.dtype.kind == "f" and np.isinf(values).any()):
                raise ValueError(f"Column {label!r} holds NaN or infinity. For missing values, use BootstrapConsensus.")
        if isinstance(table, np.ndarray) and table.dtype == object and set(map(type, table.flat)) == {int}:
            table = pd.Series(table.ravel()).infer_objects().to_numpy(copy=True).reshape(table.shape)
        return super().transform(table)

    def sample_dags(self, n: int = 1000, *, random_state: Any = None) -> list[Any]:
        """Draw DAGs from the posterior, to ask any question of them.

        If ``is_exact_``, the draws are exact and independent. Otherwise they are the chains' DAGs in a
        random order, which repeat once all have been given.

        Parameters
        ----------
        n : int, default=1000
            The number of DAGs.
        random_state : int, RandomState or None, default=None
            None takes the estimator's.

        Returns
        -------
        list of networkx.DiGraph
            Each has every variable as a node.

        Examples
        --------
        >>> import networkx as nx
        >>> from bnsuper import PosteriorConsensus
        >>> from bnsuper.datasets import load_asia
        >>> dags = PosteriorConsensus().fit(load_asia().sample(5000, random_state=0)).sample_dags(500)
        >>> sum(nx.has_path(dag, "tub", "xray") for dag in dags) / len(dags) > 0.9
        True
        """
        check_is_fitted(self)
        check_integer("n", n, 0)
        check_seed(random_state)
        networkx, labels = import_optional("networkx", "sample_dags"), self.network_.variables
        graphs = []
        for dag in self._posterior.sample(n, draw_seed(self.random_state if random_state is None else random_state)):
            graphs.append(networkx.empty_graph(labels, networkx.DiGraph))
            graphs[-1].add_edges_from((labels[u], labels[v]) for v, parents in enumerate(dag) for u in parents)
        return graphs
