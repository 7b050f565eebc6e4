"""What a graph or a fitted search says of the causes: its own DAG, and the others that it leaves possible."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline

from .._graphs._arguments import as_adjacency, common_labels, is_matrix
from .._graphs._dag import check_acyclic, to_adjacency, to_dag
from .._graphs._meek import to_cpdag_given
from .._graphs._separation import optimal_adjustment, reached
from .._utils._nesting import is_estimator, steps_of
from .._utils._typing import Array, Dag, Label
from .._utils._warnings import listing, warn
from ..data._columns import column_labels, is_frame
from ..data._design import Design
from ..data._resampling import Resampler
from ..estimators._bootstrap import BootstrapConsensus, fit_copy, with_kinds_of
from ..estimators._posterior import PosteriorConsensus
from ..estimators._search import SearchEstimator
from ..estimators._structure import StructureLearner
from ..network._labelled import Labelled
from ..network._network import BayesianNetwork
from ._directions import extension, possible_dags
from ._table import select_columns

_DRAWS_PER_RESAMPLE = 20  # a draw from the posterior costs far less than a refit


class GivenGraph:
    """A graph that is held fixed. It may have open edges."""

    def __init__(self, graph: Any, table: Any) -> None:
        # The network, if there is one, knows which columns are measurements.
        self.network = graph._core if isinstance(graph, BayesianNetwork) else None
        self.labels: Sequence[Label] = column_labels(table)
        if self.network is not None:
            self.labels = self.network.labels
        elif not is_matrix(graph) and (absent := [v for v in common_labels(model=graph) if v not in self.labels]):
            raise ValueError(f"X lacks these variables of the graph: {listing(absent)}.")
        self.partial = as_adjacency(graph, self.labels, "model")
        is_arrow = self.partial & ~self.partial.T | np.diag(self.partial.diagonal())
        check_acyclic(to_dag(is_arrow), self.labels, "model")
        if (dag := extension(self.partial)) is None:
            raise ValueError("model has undirected edges that no DAG can direct without a new v-structure or a cycle.")
        self.dag = dag

    def adjustment(self, dag: Dag, treatment: int, outcome: int) -> tuple[int, ...] | None:
        """Return the set to adjust for, or None if the treatment can have no effect."""
        return optimal_adjustment(dag, treatment, outcome)

    def draw(self, table: Any, design: Design, pair: tuple[int, int], n: int, seed: int) -> list[list[Dag]]:
        """Return equally likely groups of DAGs. The DAGs of one group differ in the directions of open edges."""
        return []


def _partly_directed(network: Labelled) -> Array:
    return to_cpdag_given(network.dag, network.directed)


class SearchedGraph(GivenGraph):
    """The graph of a fitted search, which other rows would have made another."""

    def __init__(self, model: Any, table: Any) -> None:
        *earlier, last = steps_of(model)
        is_known = isinstance(last, SearchEstimator | BootstrapConsensus)
        if not is_known:
            raise ValueError(
                f"model must be a graph, or a fitted search such as BayesianNetworkLearner, got {type(last).__name__}."
            )
        if not hasattr(last, "network_"):
            raise ValueError(f"model is a {type(last).__name__} that has learned no graph. Fit it first.")
        core = last.network_._core
        self.labels, self.dag, self.partial = core.labels, core.dag, _partly_directed(core)
        inner = [*last._preprocessing, last._search] if isinstance(last, BootstrapConsensus) else [last]
        self.steps, self.search = [*earlier, *inner], inner[-1]
        is_preprocessed = not all(isinstance(step, StructureLearner) for step in self.steps)
        if is_preprocessed and not (is_frame(table) and set(self.labels) <= set(column_labels(table))):
            raise ValueError(
                "An effect is in the units of X, so the Pipeline's search must see columns of X under their own names. "
                "Pass a frame and use set_output(transform='pandas'), or preprocess the table first."
            )
        self.network = None if is_preprocessed else core

    def adjustment(self, dag: Dag, treatment: int, outcome: int) -> tuple[int, ...] | None:
        """A search drops weak edges, so finding no path does not show that there is no effect."""
        found, forbidden = optimal_adjustment(dag, treatment, outcome), self.search._constraints.forbidden
        is_ruled_out = outcome in reached(dag, treatment) or (forbidden is not None and forbidden[treatment, outcome])
        if found is not None or is_ruled_out:
            return found
        return tuple(sorted(dag[outcome]))

    def draw(self, table: Any, design: Design, pair: tuple[int, int], n: int, seed: int) -> list[list[Dag]]:
        if isinstance(self.search, PosteriorConsensus):
            return [[dag] for dag in self.search._posterior.sample(n * _DRAWS_PER_RESAMPLE, seed)]
        seen = getattr(self.steps[0], "_variables", getattr(self.steps[0], "feature_names_in_", column_labels(table)))
        table, design = select_columns(table, design, list(seen))
        estimator = with_kinds_of(make_pipeline(*self.steps) if len(self.steps) > 1 else self.search)
        resampler = Resampler(table, design, None, self.search._settings().criterion.rewards_repeats)
        refit, seeds = partial(fit_copy, estimator), np.random.RandomState(seed).randint(2**31 - 1, size=n).tolist()
        with warnings.catch_warnings(record=True) as caught:  # the fit on all rows has said what concerns the table
            warnings.simplefilter("always")
            fits = (steps_of(refit(*resampler.draw(each)))[-1] for each in seeds)
            groups = [self._possible_in(fit.network_._core, pair) for fit in fits]
        if stopped := [each.message for each in caught if each.category is ConvergenceWarning]:
            warn(f"Some of the searches on resampled rows did not finish. {stopped[0]}", ConvergenceWarning)
        return groups

    def _possible_in(self, network: Labelled, pair: tuple[int, int]) -> list[Dag]:
        """A step that selects columns may keep others in a resample."""
        shared = [label for label in self.labels if label in network.labels]
        here, there = ([labels.index(label) for label in shared] for labels in (self.labels, network.labels))
        arrows, partly = np.zeros((2, *self.partial.shape), np.bool_)
        arrows[np.ix_(here, here)] = to_adjacency(network.dag)[np.ix_(there, there)]
        partly[np.ix_(here, here)] = _partly_directed(network)[np.ix_(there, there)]
        return possible_dags(partly, to_dag(arrows), *pair)


def read_model(model: Any, table: Any) -> GivenGraph:
    return SearchedGraph(model, table) if is_estimator(model) else GivenGraph(model, table)
