"""Trying the class, the last variable, as a sink: a variable without children, whose parents are chosen to predict it.

A search weighs the class no more than any other column, and often makes it a parent of many. Its prediction then rests
on their distributions, which are seldom quite right, and on their independence.
"""

import math
import warnings
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from .._runtime._budget import Budget
from .._runtime._parallel import count_threads
from .._utils._typing import Array, Dag
from ..data._dataset import Dataset
from ..models._local import LocalModel
from ..network._labelled import Labelled
from ..parameters._choosing import choose_models, with_guards
from ..parameters._completions import complete
from ..parameters._fitting import fit_model
from ..scores._criteria import Criterion
from ..search._space import Space
from ..search.local._hill_climbing import plain_climb
from ..stats._statistics import Statistics
from ._problem import Problem
from ._settings import Settings, draw_seed

_SHARE_OF_BIC = 0.6  # prediction loses more by a missing parent than by a needless one
_STAGE = "Trying the class as a sink"
_N_FOLDS = 5
_MOST_STEPS = 5  # of EM
_ENOUGH_ROWS = 2000  # distinct and held out, after which no further fold is needed


def _folds(rows: Array) -> list[Array]:
    """Deal out the distinct rows class by class. So copies stay together, and the order of the rows does not count."""
    distinct, ranks = np.unique(np.nan_to_num(rows[::-1].T, nan=np.inf), axis=0, return_inverse=True)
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

    def among_features(self, joint: Dag, dataset: Dataset) -> Dag:
        """Let the features make up for the edges that the class had. They matter where a row has gaps."""
        allowed, required = self.space.allowed.copy(), [*self.space.required[:-1], ()]
        allowed[self.target] = allowed[:, self.target] = False
        start = [*(tuple(u for u in parents if u != self.target) for parents in joint[:-1]), ()]
        scorer = self.criterion.on(Statistics(dataset), self.n_threads)
        return plain_climb(scorer, Space(allowed, required, self.space.max_parents), start, self.budget)[:-1]

    def best_parents(self, dataset: Dataset) -> tuple[int, ...]:
        allowed = self.space.allowed & (np.arange(self.target + 1) == self.target)
        space = Space(allowed, [*[()] * self.target, self.space.required[-1]], self.space.max_parents)
        return plain_climb(self.lenient.on(Statistics(dataset).effective, self.n_threads), space, None, self.budget)[-1]

    def models(self, dag: Dag, children: Collection[int], dataset: Dataset, is_sink: bool) -> dict[int, LocalModel]:
        """Fit those families of some children that are not plain."""
        own = [parents if child in children else () for child, parents in enumerate(dag)]
        if is_sink:
            chosen = choose_models(own, Statistics(dataset).effective.dataset, self.lenient)
        else:
            chosen = choose_models(own, dataset, self.criterion)
        return {child: model for child, model in chosen.items() if child in children}

    def network(self, dag: Dag, dataset: Dataset, chosen: dict[int, LocalModel]) -> Labelled:
        data = self.problem.data
        model = with_guards(fit_model(dag, dataset, data.labels, self.criterion.prior, chosen), dataset, self.criterion)
        states, settled = dict(zip(data.labels, data.states)), self.problem.settled_edges(dag)
        return Labelled(states, dag, model, settled, data.dtypes, tiers=self.problem.constraints.tiers)

    def log_losses(self, network: Labelled, rows: Array) -> Array:
        classes, rows = rows[-1].astype(np.int64), rows.copy()
        rows[-1] = np.nan
        rows = np.nan_to_num(rows, nan=-1).astype(np.int16) if network.model.is_tabular else rows
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a few rough answers do not sway the sum
            probabilities = network.engine.posteriors(rows, self.target)[np.arange(len(classes)), classes]
        return -np.log(np.fmax(probabilities, np.finfo(float).eps))

    def sink_predicts_better(self, joint: Dag, features: Dag, dataset: Dataset) -> bool:
        """Cross-validate. Each fold chooses the sink's parents anew, and refits the families that hold the class."""
        observed, target = self.problem.statistics.dataset, self.target
        rows, weights, lead = observed.as_floats(), observed.own_weights(target), 0.0
        touched = {target, *(child for child, parents in enumerate(joint) if target in parents)}
        of_joint = self.models(joint, set(range(target)) - touched, dataset, False)
        of_features = self.models([*features, ()], range(target), dataset, False)
        for is_held in _folds(rows):
            training = _leaving_out(dataset, is_held)
            sink = [*features, self.best_parents(training)]
            if self.budget.out_of_time():
                return False
            rivals = (
                self.network(joint, training, of_joint | self.models(joint, touched, training, False)),
                self.network(sink, training, of_features | self.models(sink, [target], training, True)),
            )
            by_joint, by_sink = (self.log_losses(rival, rows[:, is_held]) for rival in rivals)
            lead += float(weights[is_held] @ (by_joint - by_sink))
        return lead > 1e-6 * observed.n_samples


def as_sink_if_better(problem: Problem, settings: Settings, joint: Dag, budget: Budget) -> Labelled | None:
    """Return a network with the class as a sink, if that predicts held-out rows better than the ``joint`` DAG does."""
    trial, searched, completed = _Trial(problem, settings, budget), problem.statistics.dataset, problem.data.dataset
    target = trial.target
    if not settings.criterion.further_kinds(problem.statistics) or not trial.space.allowed[:, target].any():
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
        searched = completions.completed(problem.statistics.dataset, np.zeros_like(problem.aside))
    features = trial.among_features(joint, searched)
    is_better = not budget.out_of_time() and trial.sink_predicts_better(joint, features, searched)
    sink = [*features, trial.best_parents(searched) if is_better else ()]
    if budget.out_of_time():
        budget.note_cut(_STAGE)
        return None
    if not is_better:
        return None
    if completions is not None:
        completions.settle(sink, most_steps=_MOST_STEPS)
        searched = completions.completed(problem.statistics.dataset, np.zeros_like(problem.aside))
        completed = completions.completed(completed, problem.aside)
    chosen = trial.models(sink, range(target), searched, False) | trial.models(sink, [target], searched, True)
    return trial.network(sink, completed, chosen)
