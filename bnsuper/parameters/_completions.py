"""The E-step of Monte Carlo EM.

It draws several completions of each row from its exact posterior. Together, each weighing a share
of a row, they form a complete dataset, on which any search or estimate runs unchanged as the M-step.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._utils._typing import Array, Dag, Label
from .._utils._warnings import listing, warn
from ..data._dataset import Dataset
from ..inference._eliminator import Eliminator
from ..inference._mixed_engine import MixedEngine
from ..models._network import Network
from ..scores._criteria import Criterion
from ..stats._statistics import Statistics
from ._choosing import fit_network
from ._copies import PRIOR_WEIGHT, Guesses, by_first_row, count_copies, in_codes_of, tiled
from ._expectation import MOST_ROW_CELLS
from ._experiments import ExperimentCompletions
from ._fitting import fit_model, with_small_tables
from ._general_completions import GeneralCompletions
from ._hidden import hidden_parents, starts, with_hidden_scales
from ._mixed_completions import MixedCompletions
from ._tables import fit_tables
from ._units import with_levels_kept

_SETTLED = 1e-3  # EM stops when less than this share of the drawn values change
_TRIAL_STEPS = 15  # of EM from each start, before they are compared
_PLAIN = Criterion()


class DiscreteCompletions:
    """Copies of a table, one after another, with the unknown values drawn from a network.

    The draws depend neither on constant columns, which are left out, nor on the order of the states,
    which are renumbered as they first occur.
    """

    def __init__(self, dataset: Dataset, labels: Sequence[Label], seed: int, n_copies: int) -> None:
        codes, n_states = dataset.codes, dataset.n_states
        self._varying = np.flatnonzero(n_states > 1).tolist() or [0]
        self._n_states, self._seed, self._weights = n_states, seed, dataset.weights
        self._states = [by_first_row(codes[variable], n_states[variable]) for variable in self._varying]
        self._observed = codes[self._varying]
        for column, states in zip(self._observed, self._states):
            column[:] = np.append(np.argsort(states), -1)[column]
        self._labels = [labels[variable] for variable in self._varying]
        self._incomplete = np.flatnonzero(self._observed.min(axis=0) < 0)
        n_rows = codes.shape[1]
        missing_shares = np.count_nonzero(self._observed < 0, axis=1) / n_rows
        self.n_rows, self.known_share = n_rows, 1 - float(missing_shares.mean())
        self.n_copies = n_copies
        self._rng = np.random.default_rng(seed)
        self._drawn = np.empty((len(self._varying), 0, 0), codes.dtype)
        self._codes = self._widened(self._observed)
        self.redraw([()] * len(codes))

    def _widened(self, varying_codes: Array) -> Array:
        codes = np.zeros((len(self._n_states), varying_codes.shape[1]), varying_codes.dtype)
        codes[self._varying] = varying_codes
        return codes

    def redraw(self, dag: Dag, from_known_rows: bool = False) -> None:
        """Take one step of EM. The tables come from the completions, or from the rows that know each family."""
        position = {variable: i for i, variable in enumerate(self._varying)}
        dag = [tuple(position[parent] for parent in dag[child] if parent in position) for child in position]
        source = self._observed if from_known_rows else self._codes[self._varying]
        n_states, n_copies = self._n_states[self._varying], source.shape[1] // self.n_rows
        eliminator = Eliminator(
            fit_tables(
                dag,
                Dataset(source, n_states, n_copies, weights=tiled(self._weights, n_copies)),
                self._labels,
                PRIOR_WEIGHT,
            )[0]
        )
        rows = self._observed[:, self._incomplete]
        most_cells = max(MOST_ROW_CELLS, 2 * int(n_states.max()))
        # One seed for all steps makes each a fixed function of the last, so that they can settle.
        drawn = eliminator.draw(rows, self.n_copies, self._seed, most_cells)
        share = 1.0
        while (unfinished := drawn.min(axis=0) < 0).any():
            # A step of blocked Gibbs sampling: keep some of the last values, and redraw the others.
            share /= 2
            copies, hard = np.nonzero(unfinished)
            partial = self._drawn[:, copies, hard]
            unknown = rows[:, hard] < 0
            partial[unknown] = np.where(self._rng.random(np.count_nonzero(unknown)) < share, -1, partial[unknown])
            drawn[:, copies, hard] = eliminator.draw(partial, 1, int(self._rng.integers(2**31)), most_cells)[:, 0]
        copied = np.repeat(self._observed[:, None], self.n_copies, axis=1)
        copied[:, :, self._incomplete] = self._drawn = drawn
        self._codes = self._widened(copied.reshape(len(copied), -1))

    def _start_from(self, guesses: Guesses) -> None:
        self.redraw([()] * len(self._n_states), from_known_rows=True)  # forget any earlier start
        for variable, codes in guesses.items():
            place = self._varying.index(variable)
            self._codes[variable] = np.tile(np.argsort(self._states[place])[codes.astype(np.int64)], self.n_copies)
            self._drawn[place] = self._codes[variable, self._incomplete]

    def settle(self, dag: Dag, most_steps: int = 100, guesses: Guesses | None = None) -> None:
        """Run EM on the tables of a fixed DAG, until hardly a drawn value changes."""
        if guesses:
            self._start_from(guesses)
        self.redraw(dag, from_known_rows=not guesses)
        n_unknown = np.count_nonzero(self._observed < 0) * self.n_copies
        for _ in range(most_steps):
            before = self._drawn
            self.redraw(dag)
            if np.count_nonzero(before != self._drawn) <= _SETTLED * n_unknown:
                break

    def dataset(self) -> Dataset:
        """Return the copies as they now stand, in the renumbered states."""
        return Dataset(self._codes, self._n_states, self.n_copies, weights=tiled(self._weights, self.n_copies))

    def completed(self, original: Dataset, kept: Array | None = None) -> Dataset:
        """Return the copies in the codes of ``original``, with the ``kept`` columns as they are there."""
        return in_codes_of(original, self.dataset(), dict(zip(self._varying, self._states)), kept)


PlainCompletions: TypeAlias = DiscreteCompletions | MixedCompletions | ExperimentCompletions
Completions: TypeAlias = PlainCompletions | GeneralCompletions


def _complete_plainly(dataset: Dataset, labels: Sequence[Label], seed: int, n_copies: int) -> PlainCompletions:
    if dataset.is_set is not None:
        labels = [*labels, *(f"intervention {i}" for i in range(len(dataset.regimes)))]
        return ExperimentCompletions(dataset, lambda switched: _complete_plainly(switched, labels, seed, n_copies))
    return (MixedCompletions if dataset.continuous else DiscreteCompletions)(dataset, labels, seed, n_copies)


def complete(dataset: Dataset, labels: Sequence[Label], seed: int, criterion: Criterion = _PLAIN) -> Completions:
    """Start EM, with each unknown value drawn from the known ones of its column.

    The draws know nothing of units, and the completed rows have none.
    """
    dataset = replace(dataset, units=None)
    fits_families = bool(criterion.further_kinds(Statistics(dataset)))
    plain = _complete_plainly(dataset, labels, seed, count_copies(dataset, fits_families))
    return GeneralCompletions(dataset, labels, seed, criterion, plain) if fits_families else plain


def _log_likelihood(model: Network, dataset: Dataset) -> float:
    """Return that of the known values alone. A completed table is no judge, since it counts the guesses as seen."""
    with warnings.catch_warnings():  # the errors of single rows average out
        warnings.simplefilter("ignore", ConvergenceWarning)
        values = np.where(dataset.n_states[:, None] > 1, dataset.as_floats(), np.nan)
        logs = MixedEngine(model).log_probabilities(values, dataset.is_set)
    return float(np.average(logs, weights=dataset.weights))


def best_start(completions: Completions, dag: Dag, dataset: Dataset, labels: Sequence[Label]) -> Guesses | None:
    """Return the guesses at hidden parents from which EM does best, or None if the known rows are the best start."""
    if not (hidden := hidden_parents(dag, dataset)):
        return None
    plain, tried = completions, dag
    if isinstance(plain, GeneralCompletions):
        plain, tried = plain.plain, with_small_tables(dag, dataset, hidden)

    def likelihood(guesses: Guesses | None) -> float:
        plain.settle(tried, _TRIAL_STEPS, guesses)
        completed = plain.completed(dataset)
        return _log_likelihood(fit_model(tried, completed, labels, PRIOR_WEIGHT), dataset)

    return max([None, *starts(dag, dataset, hidden)], key=likelihood)


def _warn_of_empty_parents(dag: Dag, dataset: Dataset, labels: Sequence[Label]) -> None:
    stateless = (v for v in sorted(set().union(*dag)) if dataset.n_states[v] == 1 and not dataset.is_continuous[v])
    if empty := [labels[v] for v in stateless if (dataset.codes[v] < 0).all()]:
        warn(
            f"These parents have no known value and no states to choose from, so they explain nothing: "
            f"{listing(empty)}. To fit a hidden cause, drop its column and name it in the hidden of from_data."
        )


def fill_by_em(dag: Dag, dataset: Dataset, labels: Sequence[Label], criterion: Criterion) -> Dataset:
    """Return copies of the rows, whose gaps are drawn from the network at which EM settles."""
    _warn_of_empty_parents(dag, dataset, labels)
    dataset = with_hidden_scales(dag, dataset)
    completions = complete(dataset, labels, 0, criterion)
    completions.settle(dag, guesses=best_start(completions, dag, dataset, labels))
    return with_levels_kept(completions.completed(dataset), dataset)


def fit_with_gaps(
    dag: Dag, dataset: Dataset, labels: Sequence[Label], prior: float | str, criterion: Criterion = _PLAIN
) -> Network:
    """Estimate the parameters of a fixed DAG, by EM if any value is unknown. ``criterion`` chooses the kinds."""
    completed = fill_by_em(dag, dataset, labels, criterion) if dataset.has_missing.any() else dataset
    return fit_network(dag, completed, labels, criterion, prior)
