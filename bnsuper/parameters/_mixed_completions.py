"""The E-step of Monte Carlo EM where some variables are continuous."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._utils._typing import Array, Dag, Label
from ..data._dataset import Dataset
from ..data._measurements import Measurements, to_bins
from ._copies import PRIOR_WEIGHT, Guesses, by_first_row, count_steps, in_codes_of, tiled
from ._fitting import among_varying, fit_model
from ._gibbs import Gaps, advance

_SWEEPS_FOR_NEW_DAG = 4
_SETTLED = 1e-4  # EM stops when the drawn values move by less than this, in deviations of their columns
_LEAST_STEPS, _LEFT_OF_START = 25, 1e-3


class MixedCompletions:
    """Copies of a table, one after another, whose unknown values are the states of Markov chains.

    The draws depend neither on constant columns, nor on the units of the others, nor on the order of the states,
    which are renumbered as they first occur.
    """

    def __init__(self, dataset: Dataset, labels: Sequence[Label], seed: int, n_copies: int) -> None:
        assert dataset.measurements is not None
        self._measurements, self._labels, self._seed = dataset.measurements, labels, seed
        self._rng, self._varies = np.random.default_rng(seed), dataset.n_states > 1
        self._has_bins = not dataset.is_continuous.all()
        codes, continuous = np.array(dataset.codes, order="C"), list(dataset.continuous)
        codes[continuous] = np.where(np.isnan(self._measurements.values), -1, codes[continuous])
        codes[~self._varies] = 0
        discrete = np.flatnonzero(self._varies & ~dataset.is_continuous).tolist()
        self._states = {variable: by_first_row(codes[variable], dataset.n_states[variable]) for variable in discrete}
        for variable, states in self._states.items():
            codes[variable] = np.append(np.argsort(states), -1)[codes[variable]]
        self._observed = replace(dataset, codes=codes, levels={}) if self._has_bins else dataset
        self._is_unknown = codes < 0
        missing_shares = self._is_unknown[self._varies].mean(axis=1) if self._varies.any() else np.zeros(1)
        self.n_rows, self.known_share = dataset.n_rows, 1 - float(missing_shares.mean())
        self.n_copies = n_copies

        incomplete = np.flatnonzero(self._is_unknown.any(axis=0))
        row_values = np.ascontiguousarray(codes[:, incomplete].T, float)
        row_values[:, continuous] = np.nan_to_num(self._measurements.standardised[:, incomplete].T)
        rows, variables = np.nonzero(self._is_unknown[:, incomplete].T)
        row_values[rows, variables] = np.nan
        starts = rows.searchsorted(np.arange(len(incomplete)))
        self._gaps = Gaps(row_values, starts, np.zeros((len(rows), self.n_copies)))
        by_variable = np.split(np.argsort(variables, kind="stable"), np.cumsum(self._is_unknown.sum(axis=1))[:-1])
        self._cells = {v: (slots, incomplete[rows[slots]]) for v, slots in enumerate(by_variable) if len(slots)}
        self._never_known = [v for v in continuous if self._is_unknown[v].all()]
        self._dag: Dag = [()] * len(codes)
        self.redraw(self._dag, from_known_rows=True)

    def redraw(self, dag: Dag, from_known_rows: bool = False) -> None:
        """Take one step of EM. The parameters come from the completions, or from the rows that know each family."""
        source = self._observed if from_known_rows else self.dataset()
        dag = among_varying(dag, self._varies)
        model = fit_model(dag, source, self._labels, PRIOR_WEIGHT, in_user_units=False)
        n_sweeps = 1 if dag == self._dag else _SWEEPS_FOR_NEW_DAG
        advance(model, self._gaps, self._seed, int(self._rng.integers(2**62)), n_sweeps)
        for variable in self._never_known:  # nothing else keeps its level and its scale from drifting
            slots, weights = self._cells[variable][0], self._observed.weights
            centred = self._gaps.drawn[slots] - np.average(self._gaps.drawn[slots].mean(axis=1), weights=weights)
            self._gaps.drawn[slots] = centred / np.sqrt(np.average(np.square(centred).mean(axis=1), weights=weights))
        self._dag = dag
        self._dataset: Dataset | None = None

    def _start_from(self, guesses: Guesses) -> None:
        self.redraw([()] * len(self._varies), from_known_rows=True)  # forget any earlier start
        scales = self._measurements.scales
        for variable, values in guesses.items():
            (slots, rows), column = self._cells[variable], self._observed.column_of[variable]
            if column < 0:
                self._gaps.drawn[slots] = np.argsort(self._states[variable])[values[rows, None].astype(np.int64)]
            else:
                self._gaps.drawn[slots] = (values[rows, None] - scales.mean[column]) / scales.deviation[column]

    def settle(self, dag: Dag, most_steps: int = 100, guesses: Guesses | None = None) -> None:
        """Run EM on the parameters of a fixed DAG, until the draws stand still or their start is forgotten."""
        if guesses:
            self._start_from(guesses)
        self.redraw(dag, from_known_rows=not guesses)
        # Chains never stand still. A step keeps about as much of a family's error as the share of rows that lack it.
        kept = max(self._is_unknown[[child, *parents]].any(axis=0).mean() for child, parents in enumerate(dag))
        n_steps = count_steps(kept, _LEFT_OF_START)
        for _ in range(min(max(n_steps, _LEAST_STEPS), most_steps)):
            before = self._gaps.drawn.copy()
            self.redraw(dag)
            if np.square(before - self._gaps.drawn).sum() <= _SETTLED**2 * before.size:
                break

    def dataset(self) -> Dataset:
        """Return the copies as they now stand, in the renumbered states."""
        if self._dataset is None:
            self._dataset = self._filled()
        return self._dataset

    def _filled(self) -> Dataset:
        observed, scales, n_variables = self._observed, self._measurements.scales, len(self._varies)
        values = np.empty((len(observed.continuous), self.n_copies, self.n_rows))
        values[:] = self._measurements.values[:, None]
        values[~scales.varies] = scales.mean[~scales.varies, None, None]
        codes = np.broadcast_to(np.int16(0), (n_variables, self.n_copies * self.n_rows))
        if self._has_bins:
            codes = np.tile(observed.codes, self.n_copies)
        for variable, (slots, rows) in self._cells.items():
            drawn, column = self._gaps.drawn[slots].T, observed.column_of[variable]
            if column >= 0:
                values[column][:, rows] = drawn = scales.mean[column] + scales.deviation[column] * drawn
            if self._has_bins:
                drawn_codes = drawn if column < 0 else to_bins(drawn, observed.cuts[column])
                codes[variable].reshape(self.n_copies, -1)[:, rows] = drawn_codes
        weights = tiled(observed.weights, self.n_copies)
        measurements = Measurements(values.reshape(len(values), -1), self._measurements, weights)
        return replace(observed, codes=codes, n_copies=self.n_copies, measurements=measurements, weights=weights)

    def completed(self, original: Dataset, kept: Array | None = None) -> Dataset:
        """Return the copies in the codes of ``original``, with the ``kept`` discrete columns as they are there."""
        return in_codes_of(original, self.dataset(), self._states, kept) if self._has_bins else self.dataset()
