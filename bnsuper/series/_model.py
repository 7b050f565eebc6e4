"""A fitted time series with its labels: scoring tables, forecasting and simulating."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._graphs._meek import to_cpdag_given
from .._utils._typing import Array, Label
from .._utils._warnings import listing, warn
from ..data._columns import as_index, column_labels, frame_of
from ..data._dtypes import decode
from ..data._kinds import is_quantity
from ..data._new_rows import encode_as, measure_as
from ..network._labelled import Labelled
from ._calendar import Calendar
from ._inputs import Inputs
from ._layout import Link, lay_out, links_of
from ._process import Process
from ._timeline import Timeline, as_frame, has_key, key_column, number_steps, read_timeline

_BURN_IN = 100  # steps


@dataclass(frozen=True, eq=False)
class SeriesModel:
    network: Labelled
    labels: tuple[Label, ...]  # of the variables, as the table has them
    columns: tuple[Label, ...]  # those, with any column of times or units among them
    time: Label
    unit: Label
    calendar: Calendar | None
    first_time: Any
    n_fitted: int  # steps
    inputs: Inputs
    strengths: tuple[float, ...] = ()  # of the links; a file need not hold them

    @cached_property
    def process(self) -> Process:
        return Process(self.network.model, len(self.labels) + self.inputs.count, self.inputs.count)

    @cached_property
    def links(self) -> list[Link]:
        """Those among the user's variables."""
        return [link for link in links_of(self.network.dag, self.process.n_variables) if link[0] < len(self.labels)]

    @property
    def edges(self) -> list[tuple[int, int]]:
        """The links, as the network has them."""
        return [(lag * self.process.n_variables + u, v) for u, v, lag in self.links]

    @cached_property
    def open_links(self) -> list[Link]:
        """Those at lag 0 that could point the other way. A direction that rests on shapes alone counts as open."""
        n_own, dag = len(self.labels), self.network.dag
        by_time = [(u, v) for v, parents in enumerate(dag) for u in parents if u >= n_own]
        pattern = to_cpdag_given(dag, {*self.network.settled, *by_time})
        return [(u, v, lag) for u, v, lag in self.links if not lag and pattern[v, u]]

    @cached_property
    def states(self) -> list[tuple[Any, ...]]:
        return list(self.network.states.values())[: len(self.labels)]

    def _encode(self, table: pd.DataFrame, *, is_plan: bool = False) -> Array:
        """Return (variable, row). An absent column, or an unseen label, is unknown."""
        is_continuous, values = self.network.is_continuous[: len(self.labels)], np.empty((len(self.labels), len(table)))
        states = {label: listed for label, listed in zip(self.labels, self.states) if listed}
        codes, is_unseen = encode_as(table, states, warns=not is_plan)
        if is_plan and (unseen := [label for label, marks in zip(states, is_unseen) if marks.any()]):
            raise ValueError(
                f"future has values of {listing(unseen)} that did not occur in fit. If such a column is a measurement, "
                "list it in the estimator's continuous, and fit again."
            )
        values[~is_continuous] = np.where(codes < 0, np.nan, codes)
        values[is_continuous] = measure_as(table, [label for label in self.labels if label not in states])
        return values

    def read(self, X: Any) -> tuple[Timeline, Array]:
        frame = as_frame(X)
        if isinstance(X, np.ndarray | list) and frame.shape[1] == len(self.columns):
            frame = frame.set_axis(as_index(self.columns), axis=1)
        timeline = read_timeline(frame, self.time, self.unit, self.calendar)
        if set(found := column_labels(timeline.table)) != set(self.labels):
            raise ValueError(
                f"X has {len(found)} features, but TimeSeriesLearner is expecting {len(self.labels)} features as "
                f"input: {listing(self.labels)}, not {listing(found)}."
            )
        return timeline, self.inputs.beside(self._encode(timeline.table), timeline, self.first_time)

    def score(self, X: Any) -> float:
        timeline, values = self.read(X)
        rows = np.flatnonzero((timeline.depth > 0) & ~np.isnan(values[: len(self.labels)]).all(axis=0))
        if not len(rows):
            raise ValueError("score needs two successive steps of one unit, and X has none.")
        padded = np.pad(values, ((0, 0), (self.process.max_lag, 0)))
        lags = lay_out(padded, rows + self.process.max_lag, self.process.max_lag)
        return float(self.process.log_densities(values, timeline.depth, rows, lags).mean())

    def _keys(self, units: pd.Index | None, times: pd.Index | None, rows: Array, steps: range) -> dict[Label, pd.Index]:
        """Return the columns of units and times for some steps after one of the ``rows`` of ``times``, unit by unit."""
        keys = {} if units is None else {self.unit: units.repeat(len(steps))}
        if times is not None and self.calendar is not None:
            keys[self.time] = self.calendar.after(times, rows, steps)
        return keys

    def _frame(self, values: Array, keys: dict[Label, pd.Index], hidden: tuple[int, ...] = ()) -> pd.DataFrame:
        """Take (step, variable, unit). The ``hidden`` variables are left empty."""
        columns: dict[Label, Any] = {label: key.array for label, key in keys.items()}
        for v, (label, states) in enumerate(zip(self.labels, self.states)):
            row = values[:, v].T.ravel()
            columns[label] = (
                np.full(len(row), np.nan) if v in hidden else decode(row, states or None, self.network.dtypes.get(v))
            )
        order = [*(label for label in keys if label not in self.columns), *self.columns]
        return frame_of((columns[label] for label in order), order)

    def _planned(self, future: Any, keys: dict[Label, pd.Index], horizon: int, n_units: int) -> Array:
        """Return (step, variable, unit). Rows without a unit hold for every unit; without a time, order is time."""
        if future is None:
            return np.full((horizon, len(self.labels), n_units), np.nan)
        frame = as_frame(pd.DataFrame(future) if isinstance(future, dict) else future)
        if strangers := [label for label in column_labels(frame) if label not in (*self.labels, *keys)]:
            raise ValueError(f"future has columns that the fitted table lacks: {listing(strangers)}.")
        wanted, given = [np.tile(np.arange(horizon), n_units)], [np.arange(len(frame))]
        if has_key(frame, self.unit):
            units = key_column(frame, self.unit, "unit").to_numpy()
            wanted, given = [*wanted, keys[self.unit]], [pd.Series(units).groupby(units).cumcount(), units]
        if self.calendar is not None and has_key(frame, self.time):
            times = self.calendar.read_after(keys[self.time], key_column(frame, self.time, "time"), self.time)
            wanted[0], given[0] = np.split(number_steps(self.calendar.steps_of(times, self.time)), [horizon * n_units])
        index = pd.MultiIndex.from_arrays(given)
        if index.has_duplicates:
            raise ValueError("future has more than one row for the same step.")
        rows = index.get_indexer(pd.MultiIndex.from_arrays(wanted))
        if unused := sorted(set(range(len(frame))) - set(rows.tolist())):
            raise ValueError(
                f"These rows of future are not for the {horizon} step(s) that follow a unit of X: {listing(unused)}."
            )
        values = np.pad(self._encode(frame, is_plan=True), ((0, 0), (0, 1)), constant_values=np.nan)
        return values[:, rows].reshape(len(self.labels), n_units, horizon).transpose(2, 0, 1)

    def _warn_of_open_links(self, planned: Array) -> None:
        """With both ends set, or neither, the direction between them changes little."""
        is_set = ~np.isnan(planned)
        if pairs := [
            (self.labels[u], self.labels[v]) for u, v, _ in self.open_links if (is_set[:, u] != is_set[:, v]).any()
        ]:
            warn(
                f"future sets one end of a link within a step whose direction the data leave open: {listing(pairs)}. "
                "The forecast takes the first of each pair to act on the second, and would differ if it were the other "
                "way. Settle that with Knowledge(tiers=...), and fit again."
            )

    def _with_inputs(self, planned: Array, times: pd.Index | None, levels: list[Array]) -> Array:
        """Take (step, variable, unit), the times unit by unit, and each unit's levels."""
        shape = len(planned), planned.shape[2]
        clock = self.inputs.clock(times, self.calendar, self.first_time)
        seasons = [season.at(*clock).reshape(shape[::-1]).T for season in self.inputs.seasons]
        return np.concatenate([planned, *(np.broadcast_to(own, shape)[:, None] for own in seasons + levels)], axis=1)

    def _ranks(self, variable: int) -> Array | None:
        """Return the codes of a discrete variable from the lowest state to the highest, if they have an order."""
        states, dtype = self.states[variable], self.network.dtypes.get(variable)
        if isinstance(dtype, pd.CategoricalDtype):
            return dtype.categories.get_indexer(as_index(states)).argsort()
        return np.argsort(states) if all(is_quantity(x) or isinstance(x, bool) for x in states) else None

    def _summarise(self, draws: Array, levels: list[float]) -> Array:
        """Take (variable, unit, particle), and return the centre and each quantile as (which, variable, unit)."""
        summary = np.zeros((1 + len(levels), *draws.shape[:2]))
        for v, (states, own) in enumerate(zip(self.states, draws)):
            if not states:
                is_fixed = np.ptp(own, axis=1) == 0  # a mean would round a planned value
                summary[:, v] = [np.where(is_fixed, own[:, 0], own.mean(axis=1)), *np.quantile(own, levels, axis=1)]
                continue
            counts = np.array([np.bincount(row, minlength=len(states)) for row in own.astype(np.int64)])
            summary[0, v] = counts.argmax(axis=1)
            if (ranks := self._ranks(v)) is not None:
                below = counts[:, ranks].cumsum(axis=1) / own.shape[1]
                for which, level in enumerate(levels, 1):
                    summary[which, v] = ranks[(below >= level).argmax(axis=1)]
        return summary

    def forecast(
        self, X: Any, horizon: int, future: Any, levels: list[float], n_samples: int, seed: int
    ) -> list[pd.DataFrame]:
        """Return the centres, and a frame for each of the quantiles' ``levels``."""
        (timeline, values), rng = self.read(X), np.random.default_rng(seed)
        ends = timeline.last_rows
        keys = self._keys(timeline.unit_labels, timeline.times, ends, range(1, horizon + 1))
        planned = self._planned(future, keys, horizon, len(ends))
        self._warn_of_open_links(planned)
        summary, grid = np.empty((1 + len(levels), *planned.shape)), self.process.even_levels(n_samples, self.n_fitted)
        of_units = self.inputs.last_levels(values, timeline, self.first_time)
        planned = self._with_inputs(planned, keys.get(self.time), of_units)
        for share, window in self.process.windows(values, timeline.depth, ends, n_samples):
            recent = window[-self.process.max_lag :]
            if np.isnan(recent).any():
                lags = self.process.follow(window, n_samples, rng)[0]
            else:
                lags = np.vstack([*recent[::-1], recent[0]]).repeat(n_samples, axis=1)  # the last is never read
            for step, draws in enumerate(self.process.simulate(lags, planned[:, :, share], rng, grid)):
                summary[:, step, :, share] = self._summarise(draws[: len(self.labels)], levels)
        unordered = tuple(v for v, states in enumerate(self.states) if states and self._ranks(v) is None)
        return [self._frame(part, keys, unordered if which else ()) for which, part in enumerate(summary)]

    def sample(self, n_steps: int, n_units: int, seed: int) -> pd.DataFrame:
        rng, process = np.random.default_rng(seed), self.process
        units, starts = None if self.unit is None else pd.RangeIndex(n_units), np.zeros(n_units, np.int64)
        times, first = None if self.time is None else pd.Index([self.first_time]), -_BURN_IN - process.max_lag
        inputs = range(process.n_variables - len(self.inputs.levels), process.n_variables)
        levels = [
            self.network.model.local(v).draw(np.empty((0, n_units)), np.random.RandomState([seed, v])) for v in inputs
        ]
        clock = self._keys(None, times, starts, range(first, n_steps))[self.time] if self.inputs.seasons else None
        known = self._with_inputs(np.full((n_steps - first, len(self.labels), n_units), np.nan), clock, levels)
        lags = process.follow(known[:-first], 1, rng)[0]
        values = np.array([draws[:, :, 0].copy() for draws in process.simulate(lags, known[-first:], rng)])
        return self._frame(values, self._keys(units, times, starts, range(n_steps)))
