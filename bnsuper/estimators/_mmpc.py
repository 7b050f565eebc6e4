"""The super-structure learner."""

from os import PathLike
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._graphs._dag import labelled_edges
from .._runtime._budget import Budget
from .._utils._checks import check_integer, check_number, check_option, is_auto
from .._utils._typing import Array
from ..independence._g2 import DEGREES_OF_FREEDOM
from ..learning._knowledge import Knowledge
from ..learning._problem import Problem
from ..learning._settings import MMPCOptions, Settings
from ..learning._stages import climb, find_superstructure
from ..network._drawing import Drawing, skeleton_to_dot
from ..network._network import BayesianNetwork
from ..scores._criteria import Criterion
from ._carrier import Carrier
from ._docs import with_shared_docs
from ._structure import StructureLearner


def mmpc_options(estimator: Any) -> MMPCOptions:
    """Check and collect an estimator's parameters of MMPC."""
    options = MMPCOptions(*(getattr(estimator, name) for name in MMPCOptions._fields))
    check_number("alpha", options.alpha, 0, 1, above_low=True)
    check_integer("max_conditioning_size", options.max_conditioning_size, 0, or_none=True)
    check_number("min_samples_per_cell", options.min_samples_per_cell, 0)
    check_option("degrees_of_freedom", options.degrees_of_freedom, DEGREES_OF_FREEDOM)
    check_option("symmetry", options.symmetry, ("and", "or"))
    check_integer("max_degree", options.max_degree, 0, or_none=True)
    if not is_auto(options.max_tests):
        check_integer("max_tests", options.max_tests, 1, or_none=True)
    return options


class _DeferredNetwork:
    """The network behind ``score``. Most fits only feed a Pipeline, so it is learned when first needed."""

    def __init__(self, problem: Problem, skeleton: Array, n_jobs: int | None) -> None:
        self._content: BayesianNetwork | tuple[Problem, Array, int | None] = problem.detached(), skeleton.copy(), n_jobs

    def network(self) -> BayesianNetwork:
        content = self._content
        if isinstance(content, tuple):
            problem, skeleton, n_jobs = content
            outcome = climb(problem, Settings(n_jobs=n_jobs), skeleton, None, Budget())
            self._content = content = BayesianNetwork._around(outcome.network(problem, Criterion()))
        return content

    def __getstate__(self) -> dict[str, BayesianNetwork]:
        """A pickle must not hold the training rows."""
        return {"_content": self.network()}


@with_shared_docs
class MMPCSuperstructure(StructureLearner):
    """Learn a super-structure, an undirected graph of the edges worth considering, by MMPC.

    In a Pipeline, the next search stays inside it. ``score`` is that of the network which BIC hill
    climbing finds there, so this estimator can also be tuned alone. That network is learned when
    the estimator is first scored or pickled; until then it keeps an encoded copy of the table.

    The tests pool all rows, whatever ``interventions`` says. Only that network and later steps use it.

    Parameters
    ----------
    {mmpc_parameters}
    max_time : float or None, default=None
        Seconds for the fit. If they run out, the edges of one plain hill climb stand in for those
        not yet found, with a ``ConvergenceWarning``.
    {common_parameters}

    Attributes
    ----------
    superstructure_ : ndarray of bool, shape (n_features, n_features)
        The symmetric adjacency matrix.
    edges_ : list of pairs
        Each edge once, as column labels.
    pvalues_ : ndarray of shape (n_features, n_features)
        The largest p-value met for each pair. It is 0 where it underflows or there were too few
        rows for any test, and 1 for a pair that cannot be joined.
    n_tests_ : int
        The number of tests run.
    {common_attributes}

    Examples
    --------
    >>> from bnsuper import MMPCSuperstructure
    >>> from bnsuper.datasets import load_asia
    >>> X = load_asia().sample(5000, random_state=0)
    >>> ("smoke", "bronc") in MMPCSuperstructure(alpha=0.01).fit(X).edges_
    True
    """

    _learns_directions = False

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
        max_time: float | None = None,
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
        self.max_time = max_time
        self.categories = categories
        self.continuous = continuous
        self.knowledge = knowledge
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> None:
        super()._check_parameters()
        mmpc_options(self)

    def _learn(self, problem: Problem, arrival: Carrier, budget: Budget) -> None:
        if arrival.skeleton is not None or arrival.dag is not None:
            self._warn_unused(arrival, "it learns from the data alone")
        settings = Settings(n_jobs=self.n_jobs, verbose=self.verbose)
        self.superstructure_, log_p, self.n_tests_, *_ = find_superstructure(
            problem, settings, mmpc_options(self), budget
        )[0]
        self.pvalues_ = np.exp(log_p, out=log_p)
        self.edges_ = labelled_edges(np.triu(self.superstructure_), problem.data.labels)
        self._deferred = _DeferredNetwork(problem, self.superstructure_, self.n_jobs)

    def plot(self, path: str | PathLike[str] | None = None) -> Drawing:
        """Draw the super-structure with Graphviz, which comes with the ``plot`` extra.

        Parameters
        ----------
        path : str or path, default=None
            Where to save the picture, as ``.svg``, ``.png`` or ``.pdf``.

        Returns
        -------
        object
            It shows itself in a notebook. Its ``str`` is the DOT source.

        Examples
        --------
        >>> from bnsuper import MMPCSuperstructure
        >>> from bnsuper.datasets import load_asia
        >>> picture = MMPCSuperstructure().fit(load_asia().sample(5000, random_state=0)).plot()
        """
        check_is_fitted(self)
        return Drawing(skeleton_to_dot(self._variables, self.superstructure_), path)

    def _graph_to_send(self) -> dict[str, Any]:
        return {"skeleton": self.superstructure_}

    def _fitted_network(self) -> BayesianNetwork:
        return self._deferred.network()
