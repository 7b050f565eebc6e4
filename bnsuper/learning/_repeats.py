"""Noticing rows that repeat far more often than the learned graph can explain."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd

from .._runtime._budget import Budget
from .._runtime._random import Rng
from .._utils._typing import Array, Dag
from .._utils._warnings import warn
from ..data._dataset import Dataset
from ..data._design import are_survey_weights
from ..scores._criteria import Criterion
from ..search._space import Space
from ..search.local._hill_climbing import hill_climb
from ..stats._statistics import Statistics

REPEATS_REMARK = "Rows repeat far more often"

_LEAST_COPIES, _LEAST_EXCESS = 10, 20  # of one row, and as a multiple of those expected
_PLAIN_EXCESS = 100  # past this, a graph that fits the row has only been bent to it
_MUCH_UNEXPLAINED, _LEAST_UNEXPLAINED = 0.25, 0.02  # shares of the rows; the second holds where hardly any is single
_LEAST_LISTED = 100  # distinct rows
_FINE = 0.9  # a measurement with this many values for each distinct row is not judged by its own repeats


def _number(columns: Iterable[Array], n_rows: int) -> Array:
    """Give equal rows one number, in the order in which they first occur."""
    numbers, span = np.zeros(n_rows, np.int64), 1
    for column in columns:
        codes = pd.factorize(column)[0] if column.dtype.kind == "f" else column
        width = int(codes.max()) + 2  # with room for -1
        if span * width > 2**62:
            numbers, span = pd.factorize(numbers)[0], n_rows
            if numbers[-1] == n_rows - 1:
                return numbers
        numbers, span = numbers * width + codes, span * width
    return pd.factorize(numbers)[0]


def _totals(columns: Iterable[Array], counts: Array) -> Array:
    """Return, for each row, the count of all that agree with it in these columns."""
    numbers = _number(columns, len(counts))
    return np.bincount(numbers, counts)[numbers]


def _expected_on_grid(values: Array, counts: Array) -> Array:
    """Return how often each row's value should occur, going by the values on either side of it.

    That is their density times the step to which the column is rounded, so it is next to 0 if there is no such step.
    """
    levels, places = np.unique(values, return_inverse=True)
    totals, gaps = np.bincount(places, counts), np.diff(levels)
    shares = gaps.min() / gaps
    from_below, from_above = totals[:-1] * shares, totals[1:] * shares
    return np.maximum(np.append(0, from_below), np.append(from_above, 0))[places]


def _chances(dataset: Dataset, dag: Dag, rows: Array, counts: Array) -> tuple[Array, Array]:
    """Return the probability of each distinct row under the graph, and what its edges give it without its own copies.

    Both err on the high side, so as to raise no false alarm.
    """
    codes, chances, unaided = dataset.codes[:, rows], np.ones(len(rows)), np.ones(len(rows))
    for child in np.flatnonzero(~dataset.is_continuous & (dataset.n_states > 1)).tolist():
        margins, cells = _totals(codes[list(dag[child])], counts), _totals(codes[[*dag[child], child]], counts)
        own = np.where(cells > counts, counts, 0) if dag[child] else 0
        chances *= cells / margins
        unaided *= (cells - own) / (margins - own)
    for values in () if dataset.measurements is None else dataset.measurements.values:
        alike = _totals([values[rows]], counts)
        if len(pd.unique(values[rows])) > max(_FINE * len(rows), 50):
            alike = np.maximum(alike - counts, _expected_on_grid(values[rows], counts))
        chances = np.minimum(chances, alike / counts.sum())
    return chances, np.minimum(unaided, chances)


def _lists_rows(dataset: Dataset, dag: Dag, rows: Array) -> bool:
    """Tell whether several tables are mostly empty, and yet have about a configuration for each distinct row."""
    n_lists = 0
    for child, parents in enumerate(dag):
        size = math.prod(dataset.n_states[list(parents)].tolist())
        if size >= len(rows) >= _LEAST_LISTED and not dataset.is_continuous[child]:
            n_filled = _number((dataset.codes[parent, rows] for parent in parents), len(rows)).max() + 1
            n_lists += len(rows) <= 2 * n_filled <= size
    return bool(n_lists > 1)


def _are_too_few_single(counts: Array, chances: Array, lists_rows: bool) -> bool:
    """After Good and Turing, the share of rows that occur once estimates the probability of all those not seen.

    A graph that merely lists the rows fits their repeats too, so less is needed against it.
    """
    single, unseen = np.count_nonzero(counts == 1) / counts.sum(), max(1 - float(chances.sum()), 0)
    is_clear = (math.sqrt(unseen) - math.sqrt(single)) * math.sqrt(len(counts)) > 2.5  # five standard errors
    if lists_rows:
        return bool(is_clear or np.mean(counts == 1) < 0.05)
    return bool(is_clear and unseen - single > min(_MUCH_UNEXPLAINED, _LEAST_UNEXPLAINED + 4 * single))


def _unexplained(dataset: Dataset, dag: Dag, rows: Array, counts: Array) -> str:
    """Describe the repeats that the graph cannot explain, if any."""
    (chances, unaided), total = _chances(dataset, dag, rows, counts), counts.sum()
    is_heavy = counts >= np.maximum(_LEAST_COPIES, _LEAST_EXCESS * total * unaided)
    is_heavy &= (counts > total * chances + 3 * np.sqrt(total * chances)) | (counts > _PLAIN_EXCESS * total * unaided)
    if _are_too_few_single(counts, chances, _lists_rows(dataset, dag, rows)):
        return f"of {total:,.0f} rows, only {len(counts):,} are distinct"
    return f"of {total:,.0f} rows, {counts[is_heavy].max():,.0f} are one and the same" if is_heavy.any() else ""


def _free_graph(dataset: Dataset, rows: Array, counts: Array, budget: Budget) -> Dag:
    """Climb under BIC, which repeats mislead little, with no constraint. Measurements count by their bins."""
    n, distinct = len(dataset.n_states), Dataset(dataset.codes.take(rows, axis=1), dataset.n_states, weights=counts)
    space = Space(~np.identity(n, np.bool_) & ~dataset.is_continuous, [()] * n, n)
    scorer = Criterion().on(Statistics(distinct))
    return hill_climb(scorer, space, space.required, budget.share(), Rng(), must_finish=False).dag


def warn_of_repeats(dataset: Dataset, dag: Dag, budget: Budget) -> None:
    """Judge the rows that are complete and were only observed. Whole weights count as repeats."""
    if not any(parents and not dataset.is_continuous[child] for child, parents in enumerate(dag)):
        return
    measured = [] if dataset.measurements is None else list(dataset.measurements.values)
    is_plain = dataset.codes.min(axis=0) >= 0
    if dataset.is_set is not None:
        is_plain &= ~dataset.is_set.any(axis=0)
    weights = dataset.weights
    copies = np.ones(len(is_plain)) if weights is None or are_survey_weights(weights) else np.rint(weights)
    if not len(rows := np.flatnonzero(is_plain & (copies > 0))):
        return
    numbers = _number((column[rows] for column in (*measured, *dataset.codes)), len(rows))
    counts = np.bincount(numbers, copies[rows])
    if (most := counts.max()) == 1 or (most < _LEAST_COPIES and np.mean(counts == 1) > 0.95):
        return
    rows = rows[np.unique(numbers, return_index=True)[1]]
    # A super-structure, a limit or a threshold may have kept true edges out, and then ordinary rows look repeated.
    finding = _unexplained(dataset, dag, rows, counts)
    if not finding or not _unexplained(dataset, _free_graph(dataset, rows, counts, budget), rows, counts):
        return
    warn(
        f"{REPEATS_REMARK} than the network can explain: {finding}. If these are copies, and not separate "
        "observations, they bring false edges. Drop the duplicates, or divide weights that are not counts by their "
        "mean. Otherwise compare with criterion='bic', which repeats mislead less."
    )
