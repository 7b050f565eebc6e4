"""The data as the searches know it: numbers, without labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .._utils._typing import Array, Dag
from ._design import are_survey_weights
from ._measurements import Measurements
from ._units import Units


@dataclass(frozen=True, eq=False)
class Dataset:
    """A continuous variable has values, and as its codes the bins through which a discrete child sees it.

    Where no variable is discrete there are no bins: the codes are a read-only 0, and ``n_states`` is 2 for
    each variable that varies.
    """

    codes: Array  # (variable, row), -1 for unknown; int16 unless a column has too many states
    n_states: Array  # 1 for a constant
    n_copies: int = 1  # of each row, which share its weight, as the completions of EM do
    continuous: tuple[int, ...] = ()  # the variable behind each column of the next two
    measurements: Measurements | None = None
    cuts: tuple[Array, ...] = ()
    weights: Array | None = None  # of each stored row, positive; its copies share it
    is_set: Array | None = None  # (variable, row): the value was set, so the row says nothing of that family
    levels: Mapping[int, Array] = field(default_factory=dict)  # of each ordinal variable: its states' values or ranks
    units: Units | None = None  # of the rows of the first copy

    @property
    def n_rows(self) -> int:
        return self.codes.shape[1] // self.n_copies

    @cached_property
    def n_samples(self) -> float:
        """The size of the sample, in which a weight counts rows."""
        return self.n_rows if self.weights is None else float(self.weights.sum()) / self.n_copies

    @cached_property
    def effective_share(self) -> float:
        """The share of their sum that survey weights are worth: Kish's effective size, if that is the smaller."""
        if self.weights is None or not are_survey_weights(self.weights):
            return 1.0
        total, squares = float(self.weights.sum()), float(np.square(self.weights).sum())
        return total / squares if squares > total else 1.0

    def with_weights(self, weights: Array | None) -> "Dataset":
        measurements = None if self.measurements is None else replace(self.measurements, weights=weights)
        return replace(self, weights=weights, measurements=measurements)

    def scaled(self, factor: float) -> "Dataset":
        """Multiply the weights."""
        assert self.weights is not None
        return self.with_weights(self.weights * factor)

    def of_rows(self, rows: Array) -> "Dataset":
        """Keep the kinds, states and bins. It must hold no copies."""
        weights, measurements = None if self.weights is None else self.weights[rows], self.measurements
        is_set = None if self.is_set is None else self.is_set.take(rows, axis=1)
        return replace(
            self,
            codes=self.codes[:, : len(rows)] if self.is_continuous.all() else self.codes.take(rows, axis=1),
            measurements=measurements and Measurements(measurements.values.take(rows, axis=1), None, weights),
            weights=weights,
            is_set=is_set if is_set is not None and is_set.any() else None,
            units=self.units and self.units.of_rows(rows),
        )

    def of_varied_rows(self, rows: Array) -> "Dataset":
        """As `of_rows`, with the extremes of any measurement that varies, but not in these rows."""
        for variable, values in zip(self.continuous, self.measurements.values if self.measurements else ()):
            if self.n_states[variable] > 1 and not np.fmin.reduce(values[rows]) < np.fmax.reduce(values[rows]):
                rows = np.union1d(rows, [np.nanargmin(values), np.nanargmax(values)])
        return self.of_rows(rows)

    def of_units(self) -> "Dataset":
        """Keep one row of each unit, which counts once however many rows the unit has."""
        assert self.units is not None
        is_survey = self.weights is not None and are_survey_weights(self.weights)
        part = replace(self, n_copies=1, units=None).of_varied_rows(self.units.one_row_each())
        return part.with_weights(part.weights / part.weights.mean() if is_survey else None)  # type: ignore[union-attr]

    @cached_property
    def regime_of(self) -> Array:
        """Number the variables so that those set in the same rows share a number. 0 is for those never set."""
        if self.is_set is None:
            return np.zeros(len(self.n_states), np.int64)
        numbers = {np.zeros_like(self.is_set[0]).tobytes(): 0}
        return np.array([numbers.setdefault(rows.tobytes(), len(numbers)) for rows in self.is_set])

    @cached_property
    def regimes(self) -> Array:
        """The rows in which the variables of each regime from 1 on were set."""
        if self.is_set is None:
            return np.empty((0, self.codes.shape[1]), np.bool_)
        return self.is_set[[int(np.argmax(self.regime_of == regime)) for regime in range(1, self.regime_of.max() + 1)]]

    def as_floats(self) -> Array:
        """Return codes and measurements as (variable, row), with NaN for the unknown."""
        values = np.where(self.codes < 0, np.nan, self.codes)
        if self.measurements is not None:
            values[list(self.continuous)] = self.measurements.values
        return values

    def own_weights(self, variable: int) -> Array:
        """Return what each row counts in a variable's family."""
        weights = (
            np.full(self.codes.shape[1], 1 / self.n_copies) if self.weights is None else self.weights / self.n_copies
        )
        return weights if self.is_set is None else weights * ~self.is_set[variable]

    def settled_edges(self, dag: Dag) -> list[tuple[int, int]]:
        """Return the edges whose direction shows, because some row set one end and not the other."""
        regime = self.regime_of.tolist()
        return [(u, v) for v, parents in enumerate(dag) for u in parents if regime[u] != regime[v]]

    @cached_property
    def column_of(self) -> Array:
        """Each variable's place among the measurements, or -1 if it is discrete."""
        column = np.full(len(self.n_states), -1)
        column[list(self.continuous)] = np.arange(len(self.continuous))
        return column

    @property
    def is_continuous(self) -> Array:
        return self.column_of >= 0

    @cached_property
    def has_missing(self) -> Array:
        if self.measurements is not None and self.is_continuous.all():
            return self.measurements.has_missing
        return self.codes.min(axis=1) < 0
