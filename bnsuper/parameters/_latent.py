"""Fitting a DAG in which some variables are hidden from every row.

Where their families are tables and linear regressions, and no gap stands in the way, EM is exact, and is run to a
maximum of the likelihood. Otherwise each step fits the families to draws.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from .._graphs._dag import topological_order
from .._graphs._separation import without_edges
from .._runtime._budget import Budget
from .._utils._typing import Array, Dag, Label
from ..data._dataset import Dataset
from ..data._floats import with_floats
from ..models._local import LocalModel
from ..models._logistic import Logistic
from ..models._network import Network
from ..scores._criteria import Criterion
from ..stats._statistics import Statistics
from ._choosing import as_searched, choose_models, with_guards
from ._completions import fill_by_em
from ._copies import Guesses
from ._expectation import Expectation, can_sum
from ._fitting import fit_model
from ._hidden import starts
from ._linear_start import linear_start
from ._orientation import orient, standardise
from ._quadrature import Points

_ROWS_FOR_STARTS = 5000
_TRIAL_LEAPS, _MOST_LEAPS, _SETTLED = 8, 300, 1e-8  # the last is a gain in log-likelihood for each row
_N_DRAWN_STARTS, _DRAWN_TRIAL_STEPS, _DRAWN_STEPS = 3, 5, 25


class Fit(NamedTuple):
    model: Network
    points: Points  # of the rows, under that model


def _leap(models: Sequence[Network], stride: float) -> Network:
    """Go on along three steps of EM (Varadhan and Roland, 2008). Probabilities and deviations move by their logs."""
    parameters, factors = [], [(1 - stride) ** 2, 2 * stride * (1 - stride), stride**2]
    for is_continuous, steps in zip(models[0].is_continuous, zip(*(model.parameters for model in models))):
        logs = np.tensordot(factors, np.log(np.maximum(np.abs(steps), 1e-300)), 1)
        if is_continuous:
            last = np.log(steps[-1][:, -1])
            deviations = np.exp(logs[:, -1].clip(last - 1, last + 1))
            parameters.append(np.column_stack([np.tensordot(factors, steps, 1)[:, :-1], deviations]))
        else:
            table = np.exp(logs - logs.max(axis=1, keepdims=True))
            parameters.append(table / table.sum(axis=1, keepdims=True))
    return replace(models[-1], parameters=parameters)


class HiddenEM:
    """``dataset`` holds the ``hidden`` variables, as `with_unknown` adds them. ``is_found`` is as for `orient`."""

    def __init__(
        self,
        dag: Dag,
        dataset: Dataset,
        hidden: Sequence[int],
        labels: Sequence[Label],
        prior: float | str,
        criterion: Criterion,
        is_found: bool = False,
    ) -> None:
        self._dag, self._dataset, self._hidden, self._is_found = dag, dataset, list(hidden), is_found
        self._labels, self._prior, self._criterion = labels, prior, criterion
        self._measured = [variable for variable in hidden if dataset.is_continuous[variable]]
        # Bins of a measurement that nobody has seen would mean nothing, so a discrete child reads it as a number.
        self._items = [v for v in np.flatnonzero(~dataset.is_continuous).tolist() if {*dag[v]} & {*self._measured}]
        self._weights = np.ones(dataset.n_rows) if dataset.weights is None else dataset.weights
        self._scales = dataset.measurements and (dataset.measurements.observed or dataset.measurements)
        self.expectation = Expectation(
            dag, dataset.n_states, dataset.is_continuous, dataset.as_floats(), dataset.is_set
        )

    def log_likelihood(self, fit: Fit) -> float:
        """Return that of the rows, with any gaps as they were drawn."""
        return float(fit.points.logs.reshape(-1, len(self._weights)).mean(axis=0) @ self._weights)

    def _row_weights(self, values: Array) -> Array:
        return np.tile(self._weights, values.shape[1] // len(self._weights))

    def as_dataset(self, values: Array) -> Dataset:
        """Take complete copies of the rows."""
        standardise(values, self._row_weights(values), self._measured)
        return with_floats(self._dataset, values, self._scales)

    def oriented(self, values: Array) -> Array:
        standardise(values, self._row_weights(values), self._measured)
        orient(self._dag, self._dataset, self._hidden, values, self._row_weights(values), self._is_found)
        return values

    def chosen(self, completed: Dataset, criterion: Criterion) -> dict[int, LocalModel]:
        settled, chosen = {*self._hidden, *self._items}, {}
        if others := [v for v in range(len(self._dag)) if v not in settled]:
            models = choose_models(without_edges(self._dag, into=settled), completed, criterion)
            chosen = {variable: models[variable] for variable in others if variable in models}
        if self._items:
            statistics = criterion.counted(Statistics(as_searched(self._dag, completed)))
            fits = {v: Logistic.fit(statistics, v, self._dag[v], criterion.penalty(statistics)) for v in self._items}
            chosen |= {variable: own for variable, own in fits.items() if own is not None}
        return chosen

    def from_draws(self, values: Array, criterion: Criterion) -> Fit:
        completed = self.as_dataset(values)
        model = fit_model(self._dag, completed, self._labels, self._prior, self.chosen(completed, criterion))
        return Fit(model, self.expectation.points(model))

    def from_points(self, points: Points, orients: bool = False) -> Fit:
        """Fit plain families, each to the points that know it."""
        values, weights = points.stacked(), (points.shares * self._row_weights(points.values)).ravel()
        if active := [variable for variable in self._measured if variable in points.hidden]:
            standardise(values, weights, active)
        if orients:
            orient(self._dag, self._dataset, list(points.hidden), values, weights, self._is_found)
        # As one copy of fractional rows. A point without weight would count as a stratum that has rows.
        weights = np.maximum(weights / self.expectation.n_copies, 1e-300)
        rows = replace(with_floats(self._dataset, values, self._scales), n_copies=1).with_weights(weights)
        rows = rows.scaled(self._dataset.effective_share) if self._prior == "bayes" else rows
        model = replace(fit_model(self._dag, rows, self._labels, self._prior), n_samples=self._dataset.n_samples)
        return Fit(model, self.expectation.points(model))

    def _exactly(self, fit: Fit, most_leaps: int, budget: Budget) -> Fit:
        for _ in range(most_leaps):
            second = self.from_points((first := self.from_points(fit.points)).points)
            gain = self.log_likelihood(second) - self.log_likelihood(fit)
            if abs(gain) < _SETTLED * self._dataset.n_samples or budget.out_of_time():
                return second
            # The rows' own likelihoods measure the steps, whatever the units of the parameters.
            step, turn = (np.diff([each.points.logs for each in (fit, first, second)], n, axis=0)[0] for n in (1, 2))
            stride = math.sqrt(self._weights @ step**2 / max(self._weights @ turn**2, 1e-300))
            models, fit = [fit.model, first.model, second.model], second
            while stride > 1.5:
                landed = self.from_points(self.expectation.points(_leap(models, min(stride, 1e3))))
                if self.log_likelihood(landed) >= self.log_likelihood(second):
                    fit = landed
                    break
                stride = min(stride, 1e3) / 4
        return fit

    def draws(self, fit: Fit) -> Array:
        return self.expectation.completed(fit.model, fit.points)

    def settled(self, fit: Fit, criterion: Criterion, n_steps: int, most_leaps: int, budget: Budget) -> Fit:
        """Run EM: for ``n_steps`` on draws, and otherwise exactly."""
        if fit.model.is_plain and self.expectation.is_exact:
            return self._exactly(fit, most_leaps, budget)
        for _ in range(n_steps):
            if not budget.out_of_time():
                fit = (
                    self.from_points(fit.points) if fit.model.is_plain else self.from_draws(self.draws(fit), criterion)
                )
        return fit

    def finished(self, fit: Fit) -> Fit:
        """Take a last step, which fixes signs and orders, and add any guards."""
        if fit.model.is_plain:
            fit = self.from_points(fit.points, orients=True)
        else:
            fit = self.from_draws(self.oriented(self.draws(fit)), self._criterion)
        guards = with_guards(fit.model, self._dataset, self._criterion).guards
        return fit._replace(model=replace(fit.model, guards={v: g for v, g in guards.items() if v not in self._hidden}))

    def _guessed(self, guesses: Guesses, criterion: Criterion) -> Fit:
        """A guess may hold several copies of the rows. The other gaps get known values of their columns."""
        n_copies = max(map(len, guesses.values())) // self._dataset.n_rows
        values, rng = np.tile(self._dataset.as_floats(), n_copies), np.random.default_rng(0)
        values[list(guesses)] = list(guesses.values())
        filled = values.copy()
        for own in filled:
            is_gap = np.isnan(own)
            own[is_gap] = 0 if is_gap.all() else rng.choice(own[~is_gap], np.count_nonzero(is_gap))
        self.expectation.start_from(filled)
        return self.from_draws(filled if self._items else values, criterion)

    def best_start(self, all_guesses: Iterable[Guesses]) -> Fit:
        plain, budget = self._criterion._replace(local_models="plain"), Budget()
        # A hidden measurement above discrete children has few false maxima, and each step costs far more.
        all_guesses = islice(all_guesses, _N_DRAWN_STARTS if self._items else None)
        n_steps = _DRAWN_TRIAL_STEPS if self._items else 2 * _TRIAL_LEAPS
        fits = (self._guessed(guesses, plain) for guesses in all_guesses)
        best = max((self.settled(fit, plain, n_steps, _TRIAL_LEAPS, budget) for fit in fits), key=self.log_likelihood)
        return best._replace(points=self.expectation.points(best.model))


def fit_hidden(
    dag: Dag, dataset: Dataset, hidden: Sequence[int], labels: Sequence[Label], prior: float | str, criterion: Criterion
) -> Network:
    """Estimate the parameters from several starts. On a long table those are compared on some of the rows."""
    em, plain = HiddenEM(dag, dataset, hidden, labels, prior, criterion), criterion._replace(local_models="plain")
    if not can_sum(math.prod(dataset.n_states[v] for v in hidden if not dataset.is_continuous[v]), dataset.codes.size):
        completed = fill_by_em(dag, dataset, labels, criterion).as_floats()
        em.expectation.start_from(values := em.oriented(completed))
        return em.finished(em.from_draws(values, criterion)).model
    some, trial = dataset, em
    if dataset.n_rows > 2 * _ROWS_FOR_STARTS:
        rows = np.sort(np.random.default_rng(0).choice(dataset.n_rows, _ROWS_FOR_STARTS, replace=False))
        some = dataset.of_rows(rows)
        scales = dataset.measurements and dataset.measurements.observed
        some = replace(some, measurements=some.measurements and replace(some.measurements, observed=scales))
        trial = HiddenEM(dag, some, hidden, labels, prior, criterion)
    guesses = starts(dag, some, [v for v in reversed(topological_order(dag)) if v in hidden])
    fit = trial.best_start(linear_start(dag, some, hidden, guesses) if some.is_continuous[hidden].all() else guesses)
    if trial is not em:
        model = trial.settled(fit, plain, _DRAWN_STEPS, _MOST_LEAPS, Budget()).model
        fit = Fit(model, em.expectation.points(model))
    fit = em.settled(fit, plain, _DRAWN_STEPS if trial is em else _DRAWN_TRIAL_STEPS, _MOST_LEAPS, Budget())
    if criterion != plain and not (shaped := em.from_draws(em.draws(fit), criterion)).model.is_plain:
        fit = em.settled(shaped, criterion, 2 * _DRAWN_TRIAL_STEPS, _MOST_LEAPS, Budget())
    return em.finished(fit).model
