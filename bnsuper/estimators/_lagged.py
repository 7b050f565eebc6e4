"""Running one of our searches on the table of lags of a time series."""

import math
import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone

from .._utils._checks import is_auto
from .._utils._nesting import steps_of
from .._utils._typing import Array, Label
from ..data._dtypes import decode_table
from ..data._encoding import Encoded, encode
from ..learning._dependence import UNITS_REMARK
from ..network._labelled import Labelled
from ..scores._criteria import Criterion
from ..scores._score import pad_parents
from ..series._gaps import count_refits, first_fill, redraw
from ..series._layout import Rules, lagged_names, lay_out, links_of
from ..series._process import Process
from ..stats._statistics import Statistics
from ._inheritance import Inheritance, heir_of, levels_in, with_levels


def for_lags(search: Any, n_columns: int, share_drifting: float, n_rows: int) -> Any:
    """Return a copy of a search that takes the columns' kinds from us, and is wary of drifting series."""
    search, changes = clone(search), dict[str, Any]()
    # A slope on a random walk is known to 1 / N and not 1 / sqrt(N), so Bayes charges twice BIC's price for it.
    for_drift = share_drifting * math.log(n_rows) / 2
    for key, value in (parameters := search.get_params()).items():
        step, _, name = key.rpartition("__")
        if name in ("categories", "continuous"):
            changes[key] = "auto" if name == "categories" else None
        elif name == "edge_penalty" and is_auto(value) and share_drifting:
            criterion = Criterion(parameters[f"{step}__criterion".lstrip("_")])
            changes[key] = criterion.charge_for_edge(n_columns) + for_drift
    return search.set_params(**changes)


def _as_frame(data: Encoded, lags: Array, max_lag: int) -> pd.DataFrame:
    states, dtypes = data.states * (max_lag + 1), list(map(data.dtypes.get, range(len(data.labels)))) * (max_lag + 1)
    return decode_table(lags, lagged_names(data.labels, max_lag), states, dtypes)


def _inheritance(data: Encoded, rules: Rules) -> Inheritance:
    """The lags of a variable share its kind, states and order."""
    names, p, levels = lagged_names(data.labels, rules.max_lag), len(data.labels), levels_in(data)
    return Inheritance(
        names,
        {name: data.states[j % p] for j, name in enumerate(names) if data.states[j % p]},
        np.tile(data.dataset.is_continuous, rules.max_lag + 1),
        binding=rules.constraints(),
        is_settled=True,
        levels={name: levels[data.labels[j % p]] for j, name in enumerate(names) if data.labels[j % p] in levels},
    )


def _fit_once(search: Any, frame: pd.DataFrame, known: Inheritance) -> Any:
    estimator = heir_of(search, known)
    with config_context(transform_output="default"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", UNITS_REMARK)  # a trend, or a constant of the units, may look like them
        estimator.fit(frame)
    return estimator


def _strengths(search: Any, frame: pd.DataFrame, known: Inheritance) -> dict[tuple[Label, Label], float]:
    """Return the score that is lost by dropping each edge, by the names of its ends."""
    network: Labelled = search.network_._core
    dag, names = network.dag, network.labels
    if not (edges := [(u, v) for v, parents in enumerate(dag) for u in parents]):
        return {}
    data = with_levels(encode(frame, known.categories, known.continuous), known.levels)
    scorer = search._settings().criterion.on(Statistics(data.without(data.is_identifier)))
    whole = scorer.score_families(np.arange(len(dag)), pad_parents(dag))[0]
    children, fewer = np.array([v for _, v in edges]), [[w for w in dag[v] if w != u] for u, v in edges]
    losses = whole[children] - scorer.score_families(children, pad_parents(fewer))[0]
    return {(names[u], names[v]): loss for (u, v), loss in zip(edges, losses.tolist())}


def fit_to_lags(
    search: Any, data: Encoded, values: Array, depth: Array, rules: Rules
) -> tuple[Any, dict[tuple[Label, Label], float]]:
    """Fit a copy of the search, and again after each new draw of the gaps, or if a required pair has no link.

    Also return the strengths of its edges.
    """
    rng, is_missing = np.random.default_rng(0), np.isnan(values)
    filled, n_refits = first_fill(values, data.dataset.is_continuous, rng), count_refits(is_missing)
    # Given their lags the rows are independent, and in their own order the search would doubt that.
    rows = rng.permutation(np.flatnonzero(depth >= rules.max_lag))
    while True:
        frame, known = _as_frame(data, lay_out(filled, rows, rules.max_lag), rules.max_lag), _inheritance(data, rules)
        estimator = _fit_once(search, frame, known)
        model = steps_of(estimator)[-1].network_._core.model
        if n_refits:
            redraw(Process(model, len(values)), filled, is_missing, depth, rng)
            n_refits -= 1
        elif not rules.require_what_lacks(links_of(model.dag, len(values))):
            return estimator, _strengths(steps_of(estimator)[-1], frame, known)
