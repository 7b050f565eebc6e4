"""What a graph or a fitted search says of the causes: its own DAG, and the others that it leaves possible."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline

from .._graphs._arguments import as_adjacency, common_labels, is_matrix
from .._graphs._dag import check_acyclic, children_of, to_adjacency, to_dag
from .._graphs._meek import to_cpdag_given
from .._graphs._separation import causal_nodes, reached, reached_from
from .._utils._nesting import is_estimator, steps_of
from .._utils._typing import Array, Dag, Label
from .._utils._warnings import warn
from ..data._columns import column_labels, is_frame
from ..data._design import Design, read_design
from ..data._resampling import Resampler
from ..data._unit_column import read_units
from ..data._units import Units
from ..estimators._bootstrap import BootstrapConsensus, encode_like, fit_copy, with_kinds_of
from ..estimators._posterior import PosteriorConsensus
from ..estimators._search import SearchEstimator
from ..estimators._structure import StructureLearner
from ..learning._problem import Problem
from ..learning._rivals import close_rivals
from ..network._labelled import Labelled
from ..network._network import BayesianNetwork
from ._directions import extension, possible_dags
from ._identification import Identifier
from ._recipes import Recipe, direct_effect, whole_effect
from ._table import select_columns

_DRAWS_PER_RESAMPLE = 20  # a draw from the posterior costs far less than a refit

Draws = list[list[Dag]]  # equally likely groups of DAGs, which differ within a group in the directions of open edges


def _units_in(table: Any, network: Labelled | None) -> Units | None:
    return None if network is None or network.units is None else read_units(table, network.units.column)


def _refuse_misspelt(hidden: Sequence[Label], unused: Sequence[Label]) -> None:
    by_spelling = {"".join(filter(str.isalnum, str(label).casefold())): label for label in unused}
    for label in hidden:
        if (spelling := "".join(filter(str.isalnum, str(label).casefold()))) in by_spelling:
            raise ValueError(
                f"X lacks {label!r} of the graph, which would count as hidden, but has {by_spelling[spelling]!r}. "
                "Rename one of them."
            )


class GivenGraph:
    """A graph that is held fixed. It may have open edges. Its hidden variables follow the observed ones."""

    is_learned = False
    held: tuple[int, ...] = ()  # the variable by which the rows are grouped, if any
    randomised: tuple[int, ...] = ()  # those that were set in every row, and so have no hidden cause

    def __init__(self, graph: Any, table: Any) -> None:
        # The network, if there is one, knows which columns are measurements.
        self.network = graph._core if isinstance(graph, BayesianNetwork) else None
        self.units = _units_in(table, self.network)
        self.observed: Sequence[Label] = column_labels(table)
        named = () if is_matrix(graph) else common_labels(model=graph)
        hidden = [label for label in named if label not in self.observed]
        _refuse_misspelt(hidden, [label for label in self.observed if label not in named])
        if self.network is not None:
            self.observed = [label for label in named if label not in hidden]
        self.labels: Sequence[Label] = [*self.observed, *hidden]
        self.partial = as_adjacency(graph, self.labels, "model")
        is_arrow = self.partial & ~self.partial.T | np.diag(self.partial.diagonal())
        check_acyclic(to_dag(is_arrow), self.labels, "model")
        if (dag := extension(self.partial)) is None:
            raise ValueError("model has undirected edges that no DAG can direct without a new v-structure or a cycle.")
        self.dag = dag

    def affected_by(self, treatments: Iterable[int]) -> set[int]:
        """Return the variables that the treatments change, however the open edges point."""
        children = children_of(to_dag(self.partial & ~self.partial.T))
        return {variable for treatment in treatments for variable in reached(children, treatment) - {treatment}}

    def put_before(self, variable: int, treatments: Collection[int]) -> bool:
        """Direct open edges so that no treatment affects a variable, and say whether that can be done."""
        partial = self.partial.copy()
        for treatment in treatments:
            if variable in reached(children_of(self.dag), treatment):
                upstream = list(reached(to_dag(self.partial), variable, avoiding=treatment))
                partial[treatment, upstream] &= ~partial[upstream, treatment]
        dag = self.dag if (partial == self.partial).all() else extension(partial)
        if dag is None or not reached(dag, variable).isdisjoint(treatments):
            return False
        self.dag, self.partial = dag, partial
        return True

    def may_act(self, treatments: Iterable[int], outcome: int) -> bool:
        """Tell whether a path that the graph lacks may yet exist."""
        return False

    def whole(self, dag: Dag, treatments: Sequence[int], outcome: int) -> Recipe:
        return self._whole(dag, treatments, outcome, ())

    def _identifier(self, dag: Dag, outcome: int) -> Identifier:
        n, states = len(self.observed), {} if self.network is None else self.network.states
        dag = [tuple(u for u in parents if u < n or v not in self.randomised) for v, parents in enumerate(dag)]
        n_states = {v: len(states[label]) for v, label in enumerate(self.labels) if states.get(label)}
        is_discrete = any(variable >= n for variable in n_states)  # only then need a label show several sides of it
        return Identifier(dag, n, outcome, self.held, n_states if is_discrete else {})

    def _seen(self, recipe: Recipe) -> Recipe | None:
        """Return None if it needs a hidden variable."""
        carriers = frozenset(variable for variable in recipe.carriers if variable < len(self.observed))
        return None if max(recipe.given, default=0) >= len(self.observed) else recipe._replace(carriers=carriers)

    def _whole(self, dag: Dag, treatments: Sequence[int], outcome: int, causes: Collection[int]) -> Recipe:
        causes = [variable for variable in causes if variable < len(self.observed)]
        if (seen := self._seen(recipe := whole_effect(dag, treatments, outcome, causes))) is not None:
            return seen
        return self._identifier(dag, outcome).whole(recipe.stages[-1].treatments, causes, not self.is_learned)

    def direct(self, dag: Dag, treatment: int, outcome: int, mediators: Sequence[int]) -> Recipe:
        whole, on_paths = self.whole(dag, [treatment], outcome), causal_nodes(dag, treatment, outcome)
        recipe = direct_effect(dag, treatment, outcome, mediators, whole)
        if len(recipe.stages) < 2:
            return recipe
        seen = self._seen(whole_effect(dag, [treatment], outcome)) and self._seen(recipe)
        return seen or self._identifier(dag, outcome).direct(treatment, on_paths.intersection(mediators))

    def close_rivals(self, table: Any, design: Design, causes: Collection[int]) -> list[Dag]:
        """Return DAGs that turn an arrow at one of the ``causes`` round, and fit the rows about as well."""
        return []

    def draw(self, table: Any, design: Design, causes: Collection[int], outcome: int, n: int, seed: int) -> Draws:
        return []


def _partly_directed(network: Labelled) -> Array:
    """A direction that rests on shapes alone is only a hint, and counts as open."""
    return to_cpdag_given(network.dag, network.settled)


class SearchedGraph(GivenGraph):
    """The graph of a fitted search, which other rows would have made another."""

    is_learned = True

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
        self.labels, self.observed, self.dag, self.partial = (
            core.labels,
            core.observed,
            core.dag,
            _partly_directed(core),
        )
        inner = [*last._preprocessing, last._search] if isinstance(last, BootstrapConsensus) else [last]
        self.steps, self.search = [*earlier, *inner], inner[-1]
        is_preprocessed = not all(isinstance(step, StructureLearner) for step in self.steps)
        if is_preprocessed and not (is_frame(table) and set(self.observed) <= set(column_labels(table))):
            raise ValueError(
                "An effect is in the units of X, so the Pipeline's search must see columns of X under their own names. "
                "Pass a frame and use set_output(transform='pandas'), or preprocess the table first."
            )
        self.network, self.units = None if is_preprocessed else core, _units_in(table, core)

    def may_act(self, treatments: Iterable[int], outcome: int) -> bool:
        """A search drops weak edges, so only knowledge can show that there is no effect."""
        required, forbidden, *_ = self.search._constraints
        possible_causes = range(len(required)) if forbidden is None else reached(to_dag(~forbidden), outcome)
        return any(v in possible_causes and outcome not in reached(required, v) for v in treatments)

    def _with_edges(self, dag: Dag, edges: Iterable[tuple[int, int]]) -> Dag:
        """Add those that the search may have missed, and that close no cycle."""
        dag = list(dag)
        for u, v in edges:
            if u not in dag[v] and v not in reached(dag, u) and self.may_act([u], v):
                dag[v] = tuple(sorted((*dag[v], u)))
        return dag

    def whole(self, dag: Dag, treatments: Sequence[int], outcome: int) -> Recipe:
        """A cause of the treatment is held equal too, since its edge to the outcome may have been too weak to find.

        That is the double selection of Belloni, Chernozhukov and Hansen (2014). For the same reason, nothing is held
        equal that knowledge puts after a treatment.
        """
        missed = [(v, outcome) for v in treatments if not causal_nodes(dag, v, outcome)]
        if (forbidden := self.search._constraints.forbidden) is not None:
            above = sorted(v for v in reached(dag, outcome) - {outcome, *self.held} if v < len(forbidden))
            missed = [(u, v) for u in treatments for v in above if forbidden[v, u] and not forbidden[u, v]] + missed
        dag = self._with_edges(dag, missed)
        affected = reached_from(children_of(dag), treatments)
        return self._whole(dag, treatments, outcome, {u for v in treatments for u in dag[v]} - affected)

    def direct(self, dag: Dag, treatment: int, outcome: int, mediators: Sequence[int]) -> Recipe:
        on_paths = causal_nodes(dag, treatment, outcome)
        missed = [edge for v in mediators if v not in on_paths for edge in ((treatment, v), (v, outcome))]
        return super().direct(self._with_edges(dag, [(treatment, outcome), *missed]), treatment, outcome, mediators)

    def close_rivals(self, table: Any, design: Design, causes: Collection[int]) -> list[Dag]:
        if len(self.labels) > len(self.observed):  # no score of single families judges those; the resamples do
            return []
        edges = [(u, v) for v, parents in enumerate(self.dag) for u in parents if {u, v} & {*causes}]
        constraints, core = self.search._constraints, self.search.network_._core
        edges = [(u, v) for u, v in edges if not self.partial[v, u] and not constraints.is_one_way(u, v)]
        if not edges or isinstance(self.search, PosteriorConsensus):
            return []
        table, design = self._as_fitted(table, design)
        arguments = design.as_arguments(table)
        for step in self.steps[:-1]:
            table = step.transform(table)
        data = encode_like(table, core, read_design(table, **arguments), keeps_new_states=True)
        return close_rivals(Problem(data, constraints), self.search._settings(), self.dag, edges)

    def _as_fitted(self, table: Any, design: Design) -> tuple[Any, Design]:
        seen = getattr(self.steps[0], "_columns", getattr(self.steps[0], "feature_names_in_", column_labels(table)))
        return select_columns(table, design, list(seen))

    def draw(self, table: Any, design: Design, causes: Collection[int], outcome: int, n: int, seed: int) -> Draws:
        if isinstance(self.search, PosteriorConsensus):
            return [[dag] for dag in self.search._posterior.sample(n * _DRAWS_PER_RESAMPLE, seed)]
        table, design = self._as_fitted(table, design)
        estimator = with_kinds_of(make_pipeline(*self.steps) if len(self.steps) > 1 else self.search)
        groups_of_rows = None if self.units is None else self.units.codes
        resampler = Resampler(table, design, groups_of_rows, self.search._settings().criterion.rewards_repeats)
        refit, seeds = partial(fit_copy, estimator), np.random.RandomState(seed).randint(2**31 - 1, size=n).tolist()
        with warnings.catch_warnings(record=True) as caught:  # the fit on all rows has said what concerns the table
            warnings.simplefilter("always")
            fits = (steps_of(refit(*resampler.draw(each)))[-1] for each in seeds)
            groups = [self._possible_in(fit.network_._core, causes, outcome) for fit in fits]
        if stopped := [each.message for each in caught if each.category is ConvergenceWarning]:
            warn(f"Some of the searches on resampled rows did not finish. {stopped[0]}", ConvergenceWarning)
        return groups

    def _possible_in(self, network: Labelled, causes: Collection[int], outcome: int) -> list[Dag]:
        """A step that selects columns may keep others in a resample, and a search find other hidden causes."""
        shared, size = [v for v in self.observed if v in network.observed], len(self.observed) + len(network.hidden)
        here, there = ([labels.index(label) for label in shared] for labels in (self.labels, network.labels))
        here, there = [*here, *range(len(self.observed), size)], [*there, *sorted(network.hidden)]
        arrows, partly = np.zeros((2, size, size), np.bool_)
        arrows[np.ix_(here, here)] = to_adjacency(network.dag)[np.ix_(there, there)]
        partly[np.ix_(here, here)] = _partly_directed(network)[np.ix_(there, there)]
        return possible_dags(partly, to_dag(arrows), causes, outcome)


def read_model(model: Any, table: Any) -> GivenGraph:
    return SearchedGraph(model, table) if is_estimator(model) else GivenGraph(model, table)
