"""The questions that a network answers with rows, or for rows."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._utils._checks import check_integer
from .._utils._typing import Array, Label
from ..data._columns import column_labels, frame_of, native_columns, read_column, used_levels
from ..data._dtypes import as_categorical, decode
from ..data._filling import fill_cells
from ..inference._weighting import ancestors_of, draw_rest, effective_size, warn_if_few, weighted_draws
from ._distributions import check_sampling, seed_from
from ._evidence import Given, read_given
from ._labelled import Labelled
from ._rows import Rows, read_rows, rows_to_predict
from ._units import draw_units, new_unit_labels, share_within_units


def sample(network: Labelled, n: int, *, random_state: Any, evidence: Any = None, do: Any = None) -> pd.DataFrame:
    check_integer("n", n, 0)
    given, columns, units = read_given(network, evidence, do), [], np.arange(n)
    if network.units is not None and not given.observed and not given.numbers:
        by_variable, units = draw_units(network, given.known, n, np.random.RandomState(seed_from(random_state)))
        drawn = [by_variable[position] for position in range(len(network.labels))]
    else:
        drawn = _draw_given(given, n, seed_from(random_state))
    for j, (values, states) in enumerate(zip(drawn, network.states.values())):
        if j in given.numbers:
            columns.append(as_categorical((given.numbers[j],), np.zeros(n, np.int32)))
        else:
            columns.append(decode(values, None if network.is_continuous[j] else states, network.dtypes.get(j)))
    labels = network.labels
    if network.units is not None:
        columns, labels = [new_unit_labels(network, units), *columns], (network.units.column, *labels)
    return frame_of(columns, labels)


def _draw_given(given: Given, n: int, seed: int) -> list[Array]:
    """Draw the ancestors of the evidence from their posterior, and the other variables forwards."""
    network, rng, positions = given.network, np.random.RandomState(seed), range(len(given.network.labels))
    values: dict[int, Any] | None
    if given.observed:
        values = network.engine.draw_ancestors(given.known, given.forced, n, rng)
    else:
        values = {} if given.known else network.engine.draw_freely(n, seed)
    if values is None:
        raise given.refusal()
    values |= {position: np.full(n, value) for position, value in given.known.items()}
    model = network.model
    for variable in ancestors_of(model, positions, given.forced):
        draw_rest(model, values, [variable], n, rng)
        if variable not in given.known:
            values[variable] = model.snapped(variable, values[variable])
    return [values[position] for position in positions]


def predict_proba(
    network: Labelled, X: Any, target: Label, n_samples: int | None = None, random_state: Any = 0
) -> pd.DataFrame:
    check_sampling(n_samples, random_state)
    position = network.position(target, "target")
    if network.is_continuous[position]:
        raise ValueError(
            f"{target!r} is continuous, so it has no states to give probabilities of. Use predict for its mean, or "
            "query for its spread and quantiles."
        )
    rows, index = _rows_without(network, X, target)
    if n_samples is None:
        weights = rows.ask(lambda asked, values: asked.engine.posteriors(values, position))
    else:
        seed, places = seed_from(random_state), np.arange(rows.values.shape[1])[None]
        weights = rows.ask(partial(_sampled_posteriors, target=position, n_samples=n_samples, seed=seed), places)
    refuse_impossible_rows(network, rows.values, np.isnan(weights[:, 0]))
    return pd.DataFrame(weights[:, : len(network.states[target])], index, network.index(target))


def predict(network: Labelled, X: Any, target: Label) -> pd.Series:
    position = network.position(target, "target")
    if not network.is_continuous[position]:
        weights, states = predict_proba(network, X, target), network.states[target]
        codes = weights.to_numpy().argmax(axis=1) if states else np.full(len(weights), -1)
        return pd.Series(as_categorical(states, codes), weights.index, name=target)
    rows, index = _rows_without(network, X, target)
    means = rows.ask(lambda asked, values: asked.engine.moments(values, position)[0])
    refuse_impossible_rows(network, rows.values, np.isnan(means))
    return pd.Series(network.measurements(position, means), index, name=target)


def impute(network: Labelled, X: Any) -> Any:
    return fill_gaps(network, *network.align(X))


def fill_gaps(network: Labelled, table: Any, columns: dict[Label, Label]) -> Any:
    read, natives = read_rows(network, table, columns), dict(zip(column_labels(table), native_columns(table)))
    has_values = network.is_continuous | [bool(states) for states in network.states.values()]
    is_fillable = has_values & [columns[variable] in natives for variable in network.labels]
    wanted = np.isnan(read.values) & ~read.unseen & is_fillable[:, None]
    read.warn_if_summed_out(wanted)
    share_within_units(network, table, columns, read.values)
    rows = np.flatnonzero(wanted.any(axis=0))
    completed, is_impossible = np.empty((len(wanted), len(rows))), np.zeros(wanted.shape[1], np.bool_)

    def complete(asked: Labelled, values: Array, gaps: Array, places: Array) -> Array:
        filled, logs = asked.engine.complete(values, (gaps > 0) & np.isnan(values))
        completed[:, places[0]] = filled[: len(completed)]
        return logs == -np.inf

    is_impossible[rows] = read.take(rows).ask(complete, wanted[:, rows], np.arange(len(rows))[None])
    refuse_impossible_rows(network, read.values, is_impossible)
    fillings = {}
    for j in np.flatnonzero(wanted.any(axis=1)).tolist():
        column, is_wanted = columns[network.labels[j]], wanted[j, rows]
        fillings[column] = rows[is_wanted], as_filling(network, j, completed[j, is_wanted], natives[column])
    return fill_cells(table, fillings)


def as_filling(network: Labelled, position: int, values: Array, native: Any) -> Array:
    """Turn a variable's codes or numbers into what `fill_cells` writes into its column."""
    variable = network.labels[position]
    if not network.is_continuous[position]:
        return np.fromiter(network.states[variable], object)[values.astype(np.int32)]
    if (dates := network.dates(position)) is None:
        return values
    return np.fromiter(dates.suited_to(used_levels(read_column(native, variable))).decode(values), object)


def _rows_without(network: Labelled, X: Any, target: Label) -> tuple[Rows, pd.Index | None]:
    table, columns = network.align(X, target)
    rows = rows_to_predict(network, table, columns, network.position(target, "target"))
    return rows, table.index if isinstance(table, pd.DataFrame) else None


def _observed_in(network: Labelled, row: Array) -> Given:
    known = np.flatnonzero(~np.isnan(row))
    return Given(network, dict(zip(known.tolist(), row[known].tolist())), {})


def _sampled_posteriors(network: Labelled, rows: Array, places: Array, target: int, n_samples: int, seed: int) -> Array:
    posteriors, fewest = np.empty((rows.shape[1], network.model.n_states[target])), float(n_samples)
    for i, row in enumerate(rows.T):
        given = _observed_in(network, row)
        try:
            draws, weights = weighted_draws(network.model, given.known, given.forced, [target], n_samples, seed)
        except ValueError as error:
            raise ValueError(f"The row at position {places[0, i]} has no answer. {error}") from None
        posteriors[i] = np.bincount(draws[target], weights, posteriors.shape[1])
        fewest = min(fewest, effective_size(weights))
    warn_if_few(fewest, n_samples)
    return posteriors


def refuse_impossible_rows(network: Labelled, rows: Array, is_impossible: Array) -> None:
    if is_impossible.any():
        row = int(is_impossible.argmax())
        reason = _observed_in(network, rows[:, row]).why_impossible()
        raise ValueError(f"The row at position {row} is impossible: {reason}")
