"""Trying the target, the last variable, as a sink: a variable without children, whose parents are chosen to predict it.

A search weighs the target no more than any other column, and often makes it a parent of many. Its prediction then rests
on their distributions, which are seldom quite right, and on their independence. A search also drops every weak parent,
though many together may tell much, so a measurement is tried with all the features too, under ridge regression.
"""

import math
import warnings
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from .._runtime._budget import Budget
from .._runtime._parallel import count_threads
from .._utils._typing import Array, Dag
from ..data._dataset import Dataset
from ..models._local import LocalModel
from ..models._ridge import fit_ridge
from ..network._labelled import Labelled
from ..parameters._choosing import choose_models, with_guards
from ..parameters._completions import complete
from ..parameters._fitting import fit_model
from ..scores._criteria import Criterion
from ..search._space import Space
from ..search.local._hill_climbing import plain_climb
from ..stats._statistics import Statistics
from ..stats.smooth._bases import FOR_PREDICTION
from ._interactions import with_interactions
from ._problem import Problem
from ._settings import Settings, draw_seed

_SHARE_OF_BIC = 0.6  # prediction loses more by a missing parent than by a needless one
_STAGE = "Trying the target as a sink"
_N_FOLDS = 5
_LEAST_ROWS = 3 * _N_FOLDS  # distinct ones; with fewer, the folds of a regression decide by chance
_MOST_STEPS = 5  # of EM
_ENOUGH_ROWS = 2000  # distinct and held out, after which no further fold is needed
_MOST_GAPPY_ROWS = 40  # of a fold, when the target is a measurement: each needs integrals, which take milliseconds
_LEAST_LEAD = 0.5  # standard errors, by which a regression must win; one that ties would only have more parents

_Family = tuple[tuple[int, ...], dict[int, LocalModel]]  # the target's parents, and its model if that is chosen
_Sink = Callable[[Dataset], _Family | None]


def _distinct_rows(rows: Array) -> tuple[Array, Array]:
    """Return them in the order of their targets, and each row's place among them."""
    return np.unique(np.nan_to_num(rows[::-1].T, nan=np.inf), axis=0, return_inverse=True)


def _folds(rows: Array) -> list[Array]:
    """Deal out the distinct rows by their targets. So copies stay together, and the rows' order does not count."""
    distinct, ranks = _distinct_rows(rows)
    n_needed = min(math.ceil(_N_FOLDS * _ENOUGH_ROWS / len(distinct)), _N_FOLDS, len(distinct))
    return [ranks.ravel() % _N_FOLDS == fold for fold in range(n_needed)]


def _leaving_out(dataset: Dataset, is_held: Array) -> Dataset:
    """A row in which every variable was set says nothing of any family."""
    is_set = np.tile(is_held, (len(dataset.n_states), dataset.n_copies))
    return replace(dataset, is_set=is_set if dataset.is_set is None else is_set | dataset.is_set)


class _Trial:
    def __init__(self, problem: Problem, settings: Settings, budget: Budget) -> None:
        self.budget = budget
        self.problem, self.criterion, self.n_threads = problem, settings.criterion, count_threads(settings.n_jobs)
        self.space, self.target = problem.space(None, settings.max_parents), len(problem.data.labels) - 1
        self.lenient = Criterion("bic", 1.0, _SHARE_OF_BIC * math.log(self.target), "auto", _SHARE_OF_BIC)
        self.is_regression = bool(problem.data.dataset.is_continuous[-1])

    def among_features(self, joint: Dag, dataset: Dataset) -> Dag:
        """Let the features make up for the edges that the target had. They matter where a row has gaps."""
        allowed, required = self.space.allowed.copy(), [*self.space.required[:-1], ()]
        allowed[self.target] = allowed[:, self.target] = False
        start = [*(tuple(u for u in parents if u != self.target) for parents in joint[:-1]), ()]
        scorer = self.criterion.on(Statistics(dataset), self.n_threads)
        return plain_climb(scorer, Space(allowed, required, self.space.max_parents), start, self.budget)[:-1]

    def best_parents(self, dataset: Dataset) -> tuple[int, ...]:
        allowed = self.space.allowed & (np.arange(self.target + 1) == self.target)
        space = Space(allowed, [*[()] * self.target, self.space.required[-1]], self.space.max_parents)
        scorer = self.lenient.on(Statistics(dataset).effective, self.n_threads)
        return with_interactions(scorer, space, plain_climb(scorer, space, None, self.budget), self.budget)[-1]

    def chosen_sink(self, dataset: Dataset) -> _Family | None:
        parents = self.best_parents(dataset)
        return parents, self.models([*[()] * self.target, parents], [self.target], dataset, True)

    def shrunken_sink(self, dataset: Dataset) -> _Family | None:
        statistics, required = Statistics(dataset).effective, self.space.required[-1]
        is_usable = statistics.bases.terms.lengths > 0
        parents = tuple(np.flatnonzero(is_usable & self.space.allowed[:, -1]).tolist())
        parents = tuple(sorted({*parents, *required}))
        if len(parents) > self.space.max_parents or not is_usable[list(required)].all():
            return None
        model = fit_ridge(statistics, self.target, parents)
        return None if model is None else (parents, {self.target: model})

    def models(self, dag: Dag, children: Collection[int], dataset: Dataset, is_sink: bool) -> dict[int, LocalModel]:
        """Fit those families of some children that are not plain."""
        own = [parents if child in children else () for child, parents in enumerate(dag)]
        if is_sink:
            chosen = choose_models(
                own, Statistics(dataset).effective.dataset, self.lenient._replace(detail=FOR_PREDICTION)
            )
        else:
            chosen = choose_models(own, dataset, self.criterion)
        return {child: model for child, model in chosen.items() if child in children}

    def network(self, dag: Dag, dataset: Dataset, chosen: dict[int, LocalModel]) -> Labelled:
        data = self.problem.data
        model = with_guards(fit_model(dag, dataset, data.labels, self.criterion.prior, chosen), dataset, self.criterion)
        # That fits a linear family anew, which would undo its shrinkage.
        model = replace(model, chosen=chosen).with_plain(child for child, local in chosen.items() if local.is_plain)
        states, settled = dict(zip(data.labels, data.states)), self.problem.settled_edges(dag)
        return Labelled(states, dag, model, settled, data.dtypes, tiers=self.problem.constraints.tiers)

    def losses(self, network: Labelled, rows: Array, known: Array) -> Array:
        """Return each row's log-loss, or its squared error if the target is a measurement.

        One wild cell must not decide, so that error is bounded by the range of the ``known`` targets.
        """
        truth, rows = rows[-1], rows.copy()
        rows[-1] = np.nan
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a few rough answers do not sway the sum
            if self.is_regression:
                errors = network.engine.moments(rows, self.target)[0] - truth.clip(known.min(), known.max())
                return np.minimum(np.abs(errors), np.ptp(known)) ** 2
            probabilities = network.engine.posteriors(rows, self.target)[np.arange(len(truth)), truth.astype(np.int64)]
        return -np.log(np.fmax(probabilities, np.finfo(float).eps))

    def _judged(self, rows: Array, is_held: Array) -> Array:
        """Return the positions of the held-out rows that are predicted."""
        is_gappy = np.isnan(rows).any(axis=0) & self.is_regression
        gappy = np.flatnonzero(is_held & is_gappy)
        return np.union1d(np.flatnonzero(is_held & ~is_gappy), gappy[:: len(gappy) // _MOST_GAPPY_ROWS + 1])

    def _is_better(self, leads: Array, weights: Array) -> bool:
        if not self.is_regression:
            return bool(weights @ leads > 1e-6 * weights.sum())
        return bool(
            weights @ leads > _LEAST_LEAD * math.sqrt(weights @ (leads - np.average(leads, weights=weights)) ** 2)
        )

    def best_sink(self, joint: Dag, features: Dag, dataset: Dataset) -> _Sink | None:
        """Cross-validate. Each fold chooses a sink's parents anew, and refits the families that hold the target."""
        observed, target = self.problem.statistics.dataset, self.target
        rows, weights = observed.as_floats(), np.zeros(observed.n_rows)
        touched = {target, *(child for child, parents in enumerate(joint) if target in parents)}
        of_joint = self.models(joint, set(range(target)) - touched, dataset, False)
        of_features = self.models([*features, ()], range(target), dataset, False)
        sinks = [self.chosen_sink, self.shrunken_sink][: 1 + self.is_regression]
        by_joint, by_sink = np.zeros(len(weights)), {sink: np.zeros(len(weights)) for sink in sinks}
        for is_held in _folds(rows):
            training, judged = _leaving_out(dataset, is_held), self._judged(rows, is_held)
            weights[judged], held = observed.own_weights(target)[judged], rows[:, judged]
            known = rows[-1, ~is_held]
            for sink in list(by_sink):
                family = sink(training)
                if self.budget.out_of_time():
                    return None
                if family is None:
                    del by_sink[sink]
                    continue
                network = self.network([*features, family[0]], training, of_features | family[1])
                by_sink[sink][judged] = self.losses(network, held, known)
            network = self.network(joint, training, of_joint | self.models(joint, touched, training, False))
            by_joint[judged] = self.losses(network, held, known)
        best, least = None, by_joint
        for sink, losses in by_sink.items():
            if self._is_better(least - losses, weights):
                best, least = sink, losses
        return best


def as_sink_if_better(problem: Problem, settings: Settings, joint: Dag, budget: Budget) -> Labelled | None:
    """Return a network with the target as a sink, if that predicts held-out rows better than the ``joint`` DAG does."""
    trial, searched, completed = _Trial(problem, settings, budget), problem.statistics.dataset, problem.data.dataset
    target = trial.target
    if trial.is_regression:
        has_rivals = searched.n_states[target] > 1 and len(_distinct_rows(searched.as_floats())[0]) >= _LEAST_ROWS
    else:
        has_rivals = bool(settings.criterion.further_kinds(problem.statistics))
    if not has_rivals or not trial.space.allowed[:, target].any():
        return None
    if any(target in parents for parents in trial.space.required):
        return None
    if budget.out_of_time():
        budget.note_cut(_STAGE)
        return None
    completions = None
    if searched.has_missing.any():
        completions = complete(searched, problem.data.labels, draw_seed(settings.random_state), settings.criterion)
        completions.settle(joint, most_steps=_MOST_STEPS)
        searched = completions.completed(problem.statistics.dataset)
    features = trial.among_features(joint, searched)
    sink = None if budget.out_of_time() else trial.best_sink(joint, features, searched)
    family = None if sink is None else sink(searched)
    if budget.out_of_time():
        budget.note_cut(_STAGE)
        return None
    if family is None:
        return None
    dag, own = [*features, family[0]], family[1]
    if completions is not None:
        if sink == trial.chosen_sink:  # EM would fit the other without its shrinkage
            completions.settle(dag, most_steps=_MOST_STEPS)
            searched = completions.completed(problem.statistics.dataset)
            own = trial.models(dag, [target], searched, True)
        completed = completions.completed(completed, problem.aside)
    return trial.network(dag, completed, trial.models(dag, range(target), searched, False) | own)
