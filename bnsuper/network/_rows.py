"""New rows as the engines take them, with any unseen numbers that the network can use."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._graphs._separation import connected_to
from .._utils._typing import Array, Label
from .._utils._warnings import warn
from ..data._columns import column_labels, native_columns, read_column
from ..data._design import read_design
from ..data._kinds import as_float, is_quantity, scale_of
from ..data._new_rows import encode_as, measure_as
from ._labelled import Labelled
from ._numbers import read_by_value, warn_of_partial_use, with_roots
from ._units import known_units, within_units


class Rows(NamedTuple):
    """Arrays are (variable, row)."""

    network: Labelled
    values: Array
    unseen: Array  # marks the labels that the network lacks, which are unknown in ``values``
    numbers: Mapping[int, Array]  # of some variables that are read by value: each unseen number, and elsewhere NaN
    units: Array | None = None  # the number of each row's unit, or -1 if the network has no offsets for it

    def take(self, rows: Array) -> "Rows":
        numbers = {variable: column[rows] for variable, column in self.numbers.items()}
        units = None if self.units is None else self.units[rows]
        return Rows(self.network, self.values[:, rows], self.unseen[:, rows], numbers, units)

    def by_unit(self) -> Iterator[tuple["Rows", Array]]:
        """Yield the rows of new units, and those of known ones with a last variable, each with their places."""
        is_known = np.zeros(self.values.shape[1], np.bool_) if self.units is None else self.units >= 0
        if len(places := np.flatnonzero(~is_known)):
            yield self.take(places)._replace(units=None), places
        if len(places := np.flatnonzero(is_known)):
            _, values, unseen, numbers, units = self.take(places)
            values, unseen = np.vstack([values, np.asarray(units)]), np.pad(unseen, ((0, 1), (0, 0)))
            yield Rows(self.network.derived(within_units), values, unseen, numbers), places

    def ask(self, question: Callable[..., Array], *extras: Array) -> Array:
        """Return ``question(network, values, *extras)``, whose first axis is the rows.

        Rows with unseen numbers, or of known units, are put to a network that has more variables, after the user's.
        Each of the ``extras`` has a column for each row, and gets zeros for those variables.
        """
        if (not self.numbers and self.units is None) or not self.values.shape[1]:
            return question(self.network, self.values, *extras)
        answers, positions = [], []
        for part, places in self.by_unit():
            for network, values, rows, _ in part._parts():
                padding = (0, len(values) - len(self.values)), (0, 0)
                answers.append(question(network, values, *(np.pad(own[:, places[rows]], padding) for own in extras)))
                positions.append(places[rows])
        return np.concatenate(answers)[np.concatenate(positions).argsort()]

    def _parts(self) -> Iterator[tuple[Labelled, Array, Array, list[int]]]:
        """Group the rows by the variables in which they hold unseen numbers."""
        if not self.numbers:
            yield self.network, self.values, np.arange(self.values.shape[1]), []
            return
        numbers = np.array(list(self.numbers.values()))
        patterns, which = np.unique(~np.isnan(numbers), axis=1, return_inverse=True)
        for k, pattern in enumerate(patterns.T):
            rows, variables = np.flatnonzero(which == k), np.array(list(self.numbers))[pattern].tolist()
            values = np.vstack([self.values[:, rows], numbers[np.ix_(pattern, rows)]])
            yield with_roots(self.network, variables) if variables else self.network, values, rows, variables

    def summed_out_of(self, asked: Array) -> set[int]:
        """Return the variables whose unseen numbers bear on an ``asked`` cell through a family that cannot use them."""
        found: set[int] = set()
        for network, values, rows, variables in self._parts() if self.numbers else ():
            cases = np.unique(np.vstack([~np.isnan(values), asked[:, rows]]), axis=1)
            for is_known, is_asked in zip(cases[: len(values)].T, cases[len(values) :].T):
                if found.issuperset(variables):
                    break
                sources, given = np.flatnonzero(is_asked).tolist(), set(np.flatnonzero(is_known).tolist())
                found |= connected_to(network.dag, sources, given).intersection(variables)
        return found

    def warn_if_summed_out(self, asked: Array) -> None:
        if found := sorted(self.summed_out_of(asked)):
            distinct = {j: np.unique(self.numbers[j][~np.isnan(self.numbers[j])]).tolist() for j in found}
            shown = {self.network.labels[j]: [int(x) if x % 1 == 0 else x for x in distinct[j]] for j in found}
            warn_of_partial_use("X", shown)


def _as_floats(native: Any, label: Label) -> Array:
    column = read_column(native, label)
    return np.array([as_float(x) if is_quantity(x) else np.nan for x in (*column.levels, None)])[column.codes]


def read_rows(network: Labelled, table: Any, columns: Mapping[Label, Label], *, warns: bool = True) -> Rows:
    """``columns`` gives each variable's label in the table. ``warns`` is about the numbers that no family can use."""
    labels, discrete = [columns[label] for label in network.labels], np.flatnonzero(~network.is_continuous)
    states = {labels[j]: network.states[network.labels[j]] for j in discrete}
    by_value = {labels[j]: j for j in read_by_value(network)}
    scales = [scale_of(network.dates(j)) for j in np.flatnonzero(network.is_continuous).tolist()]
    measured = measure_as(table, [columns[label] for label in network.continuous], scales) if network.continuous else 0
    codes, is_new = encode_as(table, states, warns=warns, by_value=by_value)
    values, unseen = np.empty((len(labels), table.shape[0])), np.zeros((len(labels), table.shape[0]), np.bool_)
    values[network.is_continuous], values[discrete], unseen[discrete] = (
        measured,
        np.where(codes < 0, np.nan, codes),
        is_new,
    )
    numbers = {
        by_value[label]: np.where(unseen[by_value[label]], _as_floats(native, label), np.nan)
        for label, native in (zip(column_labels(table), native_columns(table)) if by_value else ())
        if label in by_value and unseen[by_value[label]].any()
    }
    return Rows(network, values, unseen, dict(sorted(numbers.items())), known_units(network, table, columns))


def weighted_rows(
    network: Labelled, table: Any, columns: Mapping[Label, Label], sample_weight: Any, interventions: Any
) -> tuple[Any, Array, Array | None]:
    """Return the rows that have weight, their weights, and any marks of the set values as (variable, row)."""
    design, position = (
        read_design(table, sample_weight, interventions),
        {v: j for j, v in enumerate(column_labels(table))},
    )
    for remark in design.remarks():
        warn(remark)
    table, (weights, is_set), _ = design.without_weightless(table)
    if is_set is not None:  # an absent column takes a last row, in which nothing is set
        is_set = np.pad(is_set, ((0, 1), (0, 0)))[[position.get(columns[label], -1) for label in network.labels]]
    return table, np.ones(table.shape[0]) if weights is None else weights, is_set


def rows_to_predict(network: Labelled, table: Any, columns: Mapping[Label, Label], target: int) -> Rows:
    """Read rows without the target's own column."""
    rows = read_rows(network, table, {**columns, network.labels[target]: object()})
    rows.warn_if_summed_out(np.broadcast_to(np.arange(len(rows.values))[:, None] == target, rows.values.shape))
    return rows
