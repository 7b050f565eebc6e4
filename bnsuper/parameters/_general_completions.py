"""The E-step of Monte Carlo EM for any network of local models."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._graphs._dag import children_of, topological_order
from .._utils._typing import Array, Dag, Label
from ..data._dataset import Dataset
from ..data._floats import with_floats
from ..inference._slices import slice_step
from ..models._network import Network
from ..scores._criteria import Criterion
from ..stats._statistics import Statistics
from ._choosing import fit_network
from ._copies import PRIOR_WEIGHT, Guesses, count_steps, in_codes_of
from ._fitting import among_varying, with_small_tables

_N_SWEEPS = 2  # for each fit of the network
_PLAIN_STEPS, _LEAST_STEPS, _MOST_STEPS, _LEFT_OF_START = 5, 3, 25, 0.02


def _values(dataset: Dataset, variable: int) -> Array:
    """Return a variable's column as floats, with NaN for unknown."""
    if dataset.measurements is not None and dataset.is_continuous[variable]:
        return dataset.measurements.values[dataset.column_of[variable]]
    return np.where(dataset.codes[variable] < 0, np.nan, dataset.codes[variable])


def _typical_values(dataset: Dataset, variable: int) -> Array:
    """Return the observed column. A hidden one has the stand-in that gives its margin, or all its states in turn."""
    if dataset.measurements is not None and dataset.measurements.observed is not None:
        dataset = replace(dataset, measurements=dataset.measurements.observed)
    values = _values(dataset, variable)
    return np.arange(len(values)) % dataset.n_states[variable] if np.isnan(values).all() else values


def _sorted_known(values: Array) -> Array:
    return np.sort(values[~np.isnan(values)])


def _nearest(known: Array, values: Array) -> Array:
    return known[(known[:-1] / 2 + known[1:] / 2).searchsorted(values)]


def _at_levels(known: Array, levels: Array) -> Array:
    return known[(levels * len(known)).astype(np.int64).clip(max=len(known) - 1)]


class GeneralCompletions:
    """Copies of a table, one after another and in its own codes, whose unknown values are the states of Markov chains.

    The chains start where the cheaper ``plain`` completions stand when these are first used.
    """

    def __init__(self, dataset: Dataset, labels: Sequence[Label], seed: int, criterion: Criterion, plain: Any) -> None:
        self.plain, self.known_share = plain, plain.known_share
        self._observed, self._labels, self._criterion = dataset, labels, criterion
        self._rng = np.random.RandomState(seed)
        gappy = np.flatnonzero(dataset.has_missing & (dataset.n_states > 1)).tolist()
        self._gaps = {variable: np.flatnonzero(np.isnan(_values(dataset, variable))) for variable in gappy}

    @cached_property
    def _dataset(self) -> Dataset:
        """Plain draws may be values that their column cannot take, which would mislead a kind that learns its shape."""
        observed = self._observed
        start = self.plain.completed(observed)
        shaped = self._criterion.may_be_no_table(Statistics(observed)).intersection(observed.continuous, self._gaps)
        known = {variable: _sorted_known(_typical_values(observed, variable)) for variable in shaped}
        return self._with(start, {v: _nearest(known[v], _values(start, v)[self._cells(start, v)]) for v in shaped})

    def _cells(self, copies: Dataset, variable: int) -> Array:
        return (self._gaps[variable] + copies.n_rows * np.arange(copies.n_copies)[:, None]).ravel()

    def _with(self, copies: Dataset, drawn: dict[int, Array]) -> Dataset:
        """Return a new dataset, since scores keep what they have read of the old one."""
        values = copies.as_floats()
        for variable, own in drawn.items():
            values[variable, self._cells(copies, variable)] = own
        return with_floats(copies, values, self._observed.measurements)

    def _step(self, network: Network, variable: int, children: Sequence[int], columns: dict[int, Array]) -> None:
        """Redraw a variable's gaps. One that was set has no family, and comes from the values that it was set to."""
        is_set, cells = self._dataset.is_set, self._cells(self._dataset, variable)
        parts: list[tuple[Array, Any]] = [(cells, None)]
        if is_set is not None and (was_set := is_set[variable, cells]).any():
            own = _typical_values(self._observed, variable)
            known = _sorted_known(own[is_set[variable, : len(own)]])
            imposed = partial(_at_levels, known if len(known) else _sorted_known(own))
            parts = [(cells[~was_set], None), (cells[was_set], imposed)]
        blanket = {variable, *children}.union(*(network.dag[member] for member in (variable, *children)))
        for rows, quantile in parts:
            counts = {child: True if is_set is None else ~is_set[child, rows] for child in children}
            given = {member: columns[member][rows] for member in blanket}
            columns[variable][rows] = slice_step(network, variable, given, counts, self._rng, quantile)

    def redraw(self, dag: Dag) -> None:
        """Take one step of EM, with the kinds that the criterion chooses on the completions."""
        copies, dag = self._dataset, among_varying(dag, self._observed.n_states > 1)
        # A family in which nothing is unknown has no say in the draws.
        dag = [parents if self._gaps.keys() & {v, *parents} else () for v, parents in enumerate(dag)]
        network, children = fit_network(dag, copies, self._labels, self._criterion, PRIOR_WEIGHT), children_of(dag)
        columns = {variable: _values(copies, variable).copy() for variable in range(len(dag))}
        for variable in [variable for variable in topological_order(dag) if variable in self._gaps] * _N_SWEEPS:
            self._step(network, variable, children[variable], columns)
        self._dataset = self._with(copies, {v: columns[v][self._cells(copies, v)] for v in self._gaps})

    def settle(self, dag: Dag, most_steps: int = _MOST_STEPS, guesses: Guesses | None = None) -> None:
        """Run EM on a fixed DAG until its start is forgotten. The plain start leaves out what no table could hold."""
        observed = self._observed
        if guesses:  # a hidden parent needs many steps, and the plain ones cost least
            self.plain.settle(with_small_tables(dag, observed, guesses), guesses=guesses)
        else:
            self.plain.settle(with_small_tables(dag, observed), _PLAIN_STEPS)
        # A step keeps about as much of a family's error as the share of rows that lack it.
        gaps = ([self._gaps[v] for v in (child, *parents) if v in self._gaps] for child, parents in enumerate(dag))
        kept = max((len(np.unique(np.concatenate(rows))) for rows in gaps if rows), default=0) / observed.n_rows
        n_steps = count_steps(kept, _LEFT_OF_START)
        for _ in range(min(max(n_steps, _LEAST_STEPS), most_steps)):
            self.redraw(dag)

    def dataset(self) -> Dataset:
        return self._dataset

    def completed(self, original: Dataset, kept: Array | None = None) -> Dataset:
        """Return the copies with the ``kept`` discrete columns as they are in ``original``."""
        return self._dataset if original.is_continuous.all() else in_codes_of(original, self._dataset, {}, kept)
