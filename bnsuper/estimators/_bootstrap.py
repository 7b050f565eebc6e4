"""How far each edge can be trusted."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any, Self

from sklearn.base import clone

from .._graphs._dag import to_adjacency
from .._utils._checks import check_effort, check_integer, check_number, check_seed, is_auto, require
from .._utils._nesting import is_estimator, steps_of
from ..data._columns import column_labels
from ..data._design import WEIGHTS_REMARK, Design, read_design
from ..data._encoding import Encoded, encode
from ..data._kinds import read_continuous_argument
from ..data._resampling import Resampler, read_groups
from ..data._unit_column import read_units, with_units, without_unit
from ..learning._consensus import consensus, count_votes
from ..learning._repeats import REPEATS_REMARK
from ..learning._settings import draw_seed
from ..network._labelled import Labelled
from ..network._network import BayesianNetwork
from ..parameters._completions import fill_by_em, fit_with_gaps
from ..parameters._units import fit_units
from ..stats._statistics import Statistics
from ._base import EVERY_REQUEST
from ._density import DensityMixin
from ._inheritance import Heir, Inheritance, check_same_kinds, heir_of, settle_kinds, with_levels
from ._routing import fit_nested
from ._search import SearchEstimator
from ._structure import StructureLearner
from ._wrapper import Wrapper


def with_kinds_of(fitted: Any) -> Any:
    """Copy an estimator so that a resample, with its fewer distinct values, reads no column as another kind."""
    alike, steps = clone(fitted), steps_of(fitted)
    # An unfitted grid search hides its steps, and its candidates may have others.
    copies = steps_of(alike) if len(steps_of(alike)) == len(steps) else [alike] * len(steps)
    for copy, step in zip(copies, steps):
        if isinstance(step, Heir):
            settle_kinds(copy, step._variables, step.is_continuous_, dict(step._levels), of_bins=step._preprocesses)
    return alike


def fit_copy(estimator: Any, table: Any, design: Design) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", f"{WEIGHTS_REMARK}|{REPEATS_REMARK}")  # the fit on all rows has said it
        return fit_nested(clone(estimator), table, design)


def encode_like(table: Any, network: Labelled, design: Design, keeps_new_states: bool = False) -> Encoded:
    """Read a table with the kinds and levels of a network's variables, and by default with their states."""
    if network.units is not None:
        units, (table, design) = (
            read_units(table, network.units.column),
            without_unit(table, network.units.column, design),
        )
    states, levels = dict(zip(column_labels(table), network.states.values())), network.model.levels
    discrete = {label: states[label] for label, is_it in zip(states, network.is_continuous) if not is_it}
    known = {label: dict(zip(states[label], levels[j].tolist())) for j, label in enumerate(states) if j in levels}
    data = encode(table, "auto" if keeps_new_states else discrete, network.is_continuous, design)
    data = with_levels(replace(data, dataset=replace(data.dataset, levels={})), known)
    return data if network.units is None else with_units(data, units, design.weights)


class BootstrapConsensus(DensityMixin, Wrapper):
    """Refit a search on resamples of the rows, and keep the edges that most of them find.

    Under BIC and BGe, a resample draws all the rows with replacement. The other criteria would take its repeats for
    dependence, so they get half of the rows, without replacement.

    Parameters
    ----------
    estimator : estimator or None, default=None
        One of the searches, or a Pipeline that ends in one. None is ``COSPlus()``. Its
        ``knowledge`` binds the consensus too; its ``max_parents`` binds each resample.
    n_resamples : int, default=100
        The number of refits.
    threshold : float, default=0.5
        The least strength of an edge of the consensus, in (0, 1].
    continuous : "auto", None or list, default=None
        As for the searches. It names columns of ``X``. None leaves it to ``estimator``.
    random_state : int, RandomState or None, default=None
        Seeds the resamples. None acts as a fixed seed.
    n_jobs : int or None, default=None
        The number of joblib workers; -1 means all processors. It does not change the result.
    verbose : int, default=0
        If not 0, show a progress bar.

    Attributes
    ----------
    edge_strengths_ : DataFrame
        A row for each pair that any resample joined, strongest first. ``strength`` is the share of
        resamples that joined it. ``direction``, at least 0.5, is the share of those whose CPDAG has
        ``source`` → ``target``; an undirected edge counts half, unless knowledge or
        interventions settle it.
        ``in_network`` says how the pair stands in the consensus: ``"forward"``, ``"reversed"`` or
        ``"absent"``. A direction of two thirds or more is followed unless it closes a cycle. A closer
        vote may be overruled, to avoid a v-structure that the resamples did not find.
    network_ : BayesianNetwork
        The acyclic consensus, with tables from all the rows.
    adjacency_matrix_ : ndarray of bool, shape (n_variables, n_variables)
        Entry ``[i, j]`` means i → j.
    edges_ : list of pairs
        The (parent, child) pairs, as labels.
    is_continuous_ : ndarray of bool, shape (n_variables,)
        Which variables are continuous.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The column labels, if they are all strings.

    Examples
    --------
    >>> from bnsuper import BootstrapConsensus
    >>> from bnsuper.datasets import load_asia
    >>> consensus = BootstrapConsensus(n_resamples=20).fit(load_asia().sample(5000, random_state=0))
    >>> consensus.edge_strengths_.query("source == 'lung' and target == 'either'")["strength"].item()
    1.0
    """

    __metadata_request__fit = EVERY_REQUEST | {"groups": True}

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_resamples: int = 100,
        threshold: float = 0.5,
        continuous: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_resamples = n_resamples
        self.threshold = threshold
        self.continuous = continuous
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, interventions: Any = None, groups: Any = None
    ) -> Self:
        """Refit on the resamples, and build the consensus.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : ignored
        sample_weight : array of shape (n_samples,), default=None
            How many rows each row :ref:`counts as <weights>`. A resample draws rows in proportion to
            them, except that the rows of a half keep their survey weights.
        interventions : table of bool, shape (n_samples, n_features), default=None
            True where a value was :ref:`set by an experiment <experiments>`, not observed.
        groups : array of shape (n_samples,), default=None
            A label for each row, such as its patient or household. Whole groups are then drawn, with equal
            chances, and their rows keep their weights.

        Returns
        -------
        self
        """
        check_integer("n_resamples", self.n_resamples, 1)
        check_number("threshold", self.threshold, 0, 1, above_low=True)
        check_seed(self.random_state)
        check_effort(self.n_jobs, self.verbose)
        estimator = self._wrapped()
        expected = "one of the searches, or a Pipeline that ends in one"
        require(is_estimator(estimator), "estimator", expected, estimator)
        table, known = self._receive(X)
        design = self._receive_design(X, table, sample_weight, interventions)
        if groups is not None:
            groups = read_groups(table, groups)
        elif (unit := self._given_unit()) is not None:
            groups = read_units(table, unit).codes
        table, design, rows = design.without_weightless(table)
        with self._all_or_nothing():
            # A fit on all rows gives the variables, and any preprocessing, that the consensus uses.
            fitted = fit_nested(heir_of(estimator, self._with_own_kinds(known, estimator, table)), table, design)
            *self._preprocessing, search = steps_of(fitted)
            require(isinstance(search, SearchEstimator), "estimator", expected, estimator)
            self._search, self._selection = search, self._selection_in(X)
            self._remember_columns(table)
            self.is_continuous_ = search.is_continuous_
            refit = partial(fit_copy, with_kinds_of(fitted))
            core, seed = search.network_._core, draw_seed(self.random_state)
            criterion = search._settings().criterion
            resampler = Resampler(table, design, None if groups is None else groups[rows], criterion.rewards_repeats)
            votes = count_votes(refit, resampler, core.labels, self.n_resamples, seed, self.n_jobs, self.verbose)
            seen = self._preprocessed(table)
            completed = encode_like(seen, core, read_design(seen, **design.as_arguments(table))).dataset
            exempt = criterion.may_be_no_table(Statistics(completed))
            dag, self.edge_strengths_ = consensus(votes, core, search._constraints, self.threshold, exempt)
            if completed.units is None:
                model, units = fit_with_gaps(dag, completed, core.labels, criterion.prior, criterion), None
            else:
                filled = (
                    fill_by_em(dag, completed, core.labels, criterion) if completed.has_missing.any() else completed
                )
                model, units = fit_units(dag, filled, completed, core.labels, criterion)
            settled = [*search._constraints.settled_edges(dag), *completed.settled_edges(dag)]
            shaped = [(u, v) for u, v in core.shaped if u in dag[v]]
            agreed = Labelled(core.states, dag, model, settled, core.dtypes, shaped, core.tiers.items(), units)
            self.network_ = BayesianNetwork._around(agreed)
            self.adjacency_matrix_, self.edges_ = to_adjacency(dag), self.network_.edges
        return self

    def _with_own_kinds(self, known: Inheritance, estimator: Any, table: Any) -> Inheritance:
        _, continuous = known.arguments(continuous=self.continuous)
        if continuous is None or is_auto(continuous):
            return replace(known, continuous=continuous)
        first = steps_of(estimator)[0]
        if continuous is self.continuous and isinstance(first, StructureLearner) and first.continuous is not None:
            inner = encode(table, first.categories, first.continuous)
            check_same_kinds(known.labels, continuous, inner.dataset.is_continuous)
        return replace(known, continuous=read_continuous_argument(continuous, known.labels))

    def _preprocessed(self, X: Any) -> Any:
        table = self._check_columns(X)
        for step in self._preprocessing:
            table = step.transform(table)
        return table

    def _align(self, network: BayesianNetwork, X: Any) -> tuple[Any, dict[Any, Any]]:
        return self._search._align(network, self._preprocessed(X))
