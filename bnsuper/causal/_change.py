"""Why the mean of an outcome differs between two tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from .._graphs._arguments import positions_of
from .._graphs._dag import to_dag, topological_order
from .._graphs._separation import reached
from .._utils._checks import check_integer, check_interval, check_seed, require
from .._utils._typing import Array, Dag, Label
from ..data._columns import as_index, as_table, column_labels, to_pandas
from ..data._dataset import Dataset
from ..data._design import read_design
from ..data._encoding import check_size
from ..data._resampling import half_of_rows
from ..learning._settings import draw_seed
from ..metrics._fit_check import holm
from ..parameters._choosing import fit_network
from ..parameters._completions import fill_by_em
from ..scores._criteria import Criterion
from ._change_report import ChangeReport
from ._graphs import read_model
from ._mechanisms import change_pvalue
from ._question import read_outcome
from ._shares import Side, shapley_shares
from ._table import Column, Table, select_columns

_CRITERION = Criterion("bayes", local_models="auto")
_PAIRS_OF_ORDERS, _PAIRS_FOR_RESAMPLE = 8, 1
_LEAST_ROWS = 20  # of each table


def explain_change(
    model: Any,
    before: Any,
    after: Any,
    outcome: Label,
    state: Any = None,
    *,
    interval: float = 0.95,
    sample_weight: Any = None,
    n_resamples: int = 20,
    random_state: Any = None,
) -> ChangeReport:
    """Split the change in an outcome's mean, from one table to another, among the variables that brought it about.

    A variable's *mechanism* is the way in which it depends on its parents. One that merely passes on a change in its
    parents gets no share. See :doc:`/changes`.

    Parameters
    ----------
    model : fitted search, or graph
        It gives the :ref:`graph <graph-arguments>`, which must hold for both tables. Each mechanism is fitted anew.
    before, after : table of shape (n_samples, n_features)
        They may have gaps, and different numbers of rows.
    outcome : label
    state : label, default=None
        For a discrete outcome, the state whose probability is wanted, as for `effect`.
    interval : float, default=0.95
        The level of the intervals, in (0, 1).
    sample_weight : pair of arrays, default=None
        How many rows each row of the two tables :ref:`counts as <weights>`. Either may be None.
    n_resamples : int, default=20
        How often the split is repeated on half of the rows, to see how much it varies.
    random_state : int, RandomState or None, default=None
        Seeds the resamples and the orders of swapping. None acts as a fixed seed.

    Returns
    -------
    report
        Print it for an account in plain words. ``change`` is the difference of the two means, and ``baseline`` the
        first. ``shares`` is a frame with a row for each variable: those that are shown to have changed come first,
        and among them the largest. Its ``estimate`` sums to ``change``, and lies between ``low`` and ``high``.
        ``pvalue`` tests whether the mechanism changed at all, and is corrected for the number of variables.
        ``open_edges`` lists the edges whose unsettled direction could alter the split.

    Examples
    --------
    >>> from bnsuper import causal
    >>> from bnsuper.datasets import load_asia
    >>> asia = load_asia()
    >>> before, after = asia.sample(2000, random_state=0), asia.sample(2000, do={"smoke": "no"}, random_state=1)
    >>> causal.explain_change(asia, before, after, "dysp", "yes").shares.index[0]
    'smoke'
    """
    check_interval(interval)
    check_integer("n_resamples", n_resamples, 2)
    check_seed(random_state)
    graph = read_model(model, first := as_table(before))
    table, is_after = _joined([first, as_table(after)], sample_weight, graph.labels, graph.network)
    labels, dag, (result,) = graph.labels, graph.dag, positions_of([outcome], graph.labels, "outcome")
    column = table.column(result)
    target, state = read_outcome(column, outcome, state)
    for name, rows in (("before", ~is_after), ("after", is_after)):
        if table.weights @ (rows & ~np.isnan(target)) < _LEAST_ROWS:
            raise ValueError(f"{name} must have at least {_LEAST_ROWS} rows in which {outcome!r} is known.")
    codes = Column(np.arange(float(len(column.states))), column.states)
    worth = read_outcome(codes, outcome, state)[0] if column.states else None
    members = [variable for variable in topological_order(dag) if variable in reached(dag, result)]
    rng, dataset = np.random.default_rng(draw_seed(random_state)), table.dataset

    def sides(parts: Sequence[Dataset]) -> list[Side]:
        return [_fitted(dag, members, part, labels) for part in parts]

    parts = [dataset.of_rows(np.flatnonzero(rows)) for rows in (~is_after, is_after)]
    shares = shapley_shares(dag, members, whole := sides(parts), worth, _PAIRS_OF_ORDERS, rng)
    halves = (sides([half_of_rows(part, int(rng.integers(2**31))) for part in parts]) for _ in range(n_resamples))
    errors = np.std([shapley_shares(dag, members, each, worth, _PAIRS_FOR_RESAMPLE, rng) for each in halves], 0, ddof=1)
    baseline, later = (_mean(side.rows, result, worth) for side in whole)
    if errors.any():  # the simulation holds each row only about as often as its weight says
        shares += (later - baseline - shares.sum()) * errors**2 / (errors @ errors)

    limits = np.zeros((len(labels), 3))
    limits[members] = shares[:, None] + np.outer(errors * stdtrit(n_resamples - 1, (1 + interval) / 2), [0, -1, 1])
    frame = pd.DataFrame(limits, as_index(labels, "variable"), ["estimate", "low", "high"])
    frame["pvalue"] = holm(np.array([change_pvalue(table, is_after, v, own) for v, own in enumerate(dag)]))
    upstream = reached(to_dag(graph.partial), result)
    open_edges = [(labels[u], labels[v]) for v in sorted(upstream) for u in dag[v] if graph.partial[v, u]]
    frame = frame.iloc[np.lexsort((frame["pvalue"], -frame["estimate"].abs(), ~(frame["pvalue"] < 1 - interval)))]
    has_gaps = bool(dataset.has_missing.any())
    return ChangeReport(frame, later - baseline, baseline, interval, open_edges, outcome, state, column.dates, has_gaps)


def _joined(tables: Sequence[Any], sample_weight: Any, labels: Sequence[Label], network: Any) -> tuple[Table, Array]:
    """Read both as one table, so that they share their kinds and states, and mark the rows of the second."""
    weights = (None, None) if sample_weight is None else sample_weight
    expected = "a pair, with the weights of before and those of after"
    require(isinstance(weights, tuple | list) and len(weights) == 2, "sample_weight", expected, type(weights))
    frames, all_weights = [], []
    for name, table, own in zip(("before", "after"), tables, weights):
        check_size(table)
        table, design, _ = read_design(table, own).without_weightless(table)
        try:
            table = select_columns(table, design, labels)[0]
        except ValueError as error:
            raise ValueError(str(error).replace("X", name, 1)) from None
        is_foreign = not isinstance(table, np.ndarray | pd.DataFrame)
        frames.append(to_pandas(table) if is_foreign else pd.DataFrame(table).set_axis(column_labels(table), axis=1))
        all_weights.append(np.ones(len(frames[-1])) if design.weights is None else design.weights)
    both = pd.concat(frames, ignore_index=True).set_axis(as_index(labels), axis=1)
    return Table(both, read_design(both, np.concatenate(all_weights)), labels, network), both.index >= len(frames[0])


def _fitted(dag: Dag, members: list[int], dataset: Dataset, labels: Sequence[Label]) -> Side:
    """Only the outcome's ancestors need a model, but any variable may tell of a gap."""
    if dataset.has_missing.any():
        dataset = fill_by_em(dag, dataset, labels, _CRITERION)
    is_member = np.isin(np.arange(len(dag)), members)
    return Side(
        fit_network([own * int(is_it) for own, is_it in zip(dag, is_member)], dataset, labels, _CRITERION), dataset
    )


def _mean(dataset: Dataset, variable: int, worth: Array | None) -> float:
    values = dataset.as_floats()[variable]
    return float(np.average(values if worth is None else worth[np.nan_to_num(values).astype(int)], 0, dataset.weights))
