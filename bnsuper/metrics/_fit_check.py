"""Checking a fitted network against a table."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._graphs._dag import nearest_order, topological_order
from .._utils._checks import check_number
from .._utils._typing import Array
from .._utils._warnings import listing, warn
from ..data._columns import column_labels
from ..data._design import are_survey_weights
from ..data._unit_column import read_units
from ..data._units import Units
from ..inference._guarding import known_families
from ..network._labelled import Labelled
from ..network._network import BayesianNetwork
from ..network._rows import read_rows, weighted_rows
from ..parameters._expectation import Expectation
from ._family_checks import LEAST_ROWS, Family, features_of
from ._fit_report import Finding, FitReport
from ._unit_levels import with_levels_drawn

_EXACT = 1e-3  # residuals below this are those of a constant, or of an exact function of the parents
_N_SWEEPS = 10  # of the chains that draw the gaps, and with them any hidden variables


def check_fit(
    model: Any, X: Any, *, alpha: float = 0.05, sample_weight: Any = None, interventions: Any = None
) -> FitReport:
    """Test whether a network agrees with a table, and say what to change if it does not.

    It tests each variable against the earlier variables that are not its parents, which finds missing edges. It also
    tests each variable's residuals for a missed curve, shape, spread or dependence on the previous row. See
    :doc:`the guide </checking>`.

    Parameters
    ----------
    model : BayesianNetwork, or a fitted estimator or Pipeline that has one
    X : table of shape (n_samples, n_features)
        The rows of the fit, or new ones, with a column for every variable that is not hidden. Each variable is judged
        on the rows that know it and its parents. A hidden variable is drawn, given the rest of each row.
    alpha : float, default=0.05
        The chance that a true network may fail. Holm's correction shares it among all the tests.
    sample_weight : array of shape (n_samples,), default=None
        How many rows each row :ref:`counts as <weights>`. Counts leave rows no order, so with them the previous row
        is not tested.
    interventions : table of bool, shape (n_samples, n_features), default=None
        True where a value was :ref:`set by an experiment <experiments>`. Its own model is not judged by that row.

    Returns
    -------
    object
        Printed, it gives the worst findings and a remedy. All its p-values are corrected, and are NaN where there
        was nothing to test.

        ``passed``
            Whether no p-value is below ``alpha``.
        ``independences``
            A frame, worst first. The graph says that ``variable`` is independent of ``other``, ``given`` its parents.
            ``size`` is about the share of the residuals' variance that ``other`` explains. Then come ``pvalue`` and
            ``passed``.
        ``variables``
            A frame with a row for each variable: the p-values ``curve``, ``shape``, ``spread`` and ``previous_row``,
            whether it ``passed`` them all, and the ``n_rows`` used. Only measurements have a shape and a spread.
        ``plot()``
            Returns a matplotlib figure of all the variables' p-values, and of the residuals behind the worst.

    Examples
    --------
    >>> from bnsuper import BayesianNetwork
    >>> from bnsuper.datasets import load_asia
    >>> from bnsuper.metrics import check_fit
    >>> asia = load_asia()
    >>> X = asia.sample(5000, random_state=0)
    >>> check_fit(asia, X).passed
    True
    >>> lacking = BayesianNetwork.from_data(X, [edge for edge in asia.edges if edge != ("smoke", "bronc")])
    >>> check_fit(lacking, X).independences.loc[0, ["variable", "other", "passed"]].tolist()
    ['bronc', 'smoke', np.False_]
    """
    check_number("alpha", alpha, 0, 1, above_low=True)
    network, X = _network_and_table(model, X)
    values, weights, is_free, units = _read(network, X, sample_weight, interventions)
    if network.hidden:
        values = _with_hidden_drawn(network, values, ~is_free)
    is_known = ~np.isnan(values)
    features = [features_of(*column, weights) for column in zip(values, is_known, network.is_continuous)]
    is_judged, order = known_families(network.model, is_known) & is_free, _order(network)
    model = network.model
    if units is not None and network.units is not None:
        is_judged[list(network.units.constant)] &= np.isin(np.arange(len(weights)), units.one_row_each())
        values, features = np.vstack([values, units.codes]), [*features, np.empty((0, len(weights)))]
        model = with_levels_drawn(network, values, is_judged, weights)
    n_rows, has_order = is_judged @ weights, bool((weights == 1).all()) or are_survey_weights(weights)
    _report_scarce(network, n_rows < LEAST_ROWS)
    findings, scores = [], {}
    for place, variable in enumerate(order):
        if n_rows[variable] < LEAST_ROWS or (
            not network.is_continuous[variable] and network.model.n_states[variable] < 2
        ):
            continue
        family = Family(model, variable, values, np.flatnonzero(is_judged[variable]), weights, features)
        if family.is_continuous and np.abs(family.scores).max() < _EXACT:
            continue
        others = [other for other in order[:place] if other not in family.parents]
        for other, (pvalue, size, _) in zip(others, family.independences(others)):
            findings.append(Finding("independence", variable, pvalue, size, (other,)))
        checks = [family.curve] + [family.previous_row] * has_order
        checks += [family.shape] + [family.spread] * bool(family.parents) if family.is_continuous else []
        findings += [Finding(check.__name__, variable, *check()) for check in checks]
        scores[variable] = np.full(len(weights), np.nan)
        scores[variable][family.rows] = family.scores
    corrected = holm(np.array([finding.pvalue for finding in findings]))
    ranked = np.lexsort([[-finding.size for finding in findings], [finding.pvalue for finding in findings]])
    findings = [findings[i]._replace(pvalue=float(corrected[i])) for i in ranked]
    return FitReport(network, findings, alpha, n_rows, values, scores)


def _with_hidden_drawn(network: Labelled, values: Array, is_set: Array) -> Array:
    """If the network is right, a row with one draw from its posterior is a draw from the network."""
    model, hidden = network.model, sorted(network.hidden)
    expectation = Expectation(model.dag, model.n_states, model.is_continuous, values, is_set)
    for _ in range(1 if expectation.is_exact else _N_SWEEPS):
        points = expectation.points(model)
    values[hidden] = expectation.completed(model, points)[hidden, : values.shape[1]]
    return values


def holm(pvalues: Array) -> Array:
    """Correct p-values for their number, leaving out any NaN."""
    order, corrected = pvalues.argsort()[: np.count_nonzero(~np.isnan(pvalues))], pvalues.copy()
    corrected[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1)).clip(0, 1)
    return corrected


def _order(network: Labelled) -> list[int]:
    """Follow any tiers, so that an edge which the report suggests does not run against them."""
    by_tier = sorted(topological_order(network.dag), key=lambda variable: network.tiers.get(variable, np.inf))
    return nearest_order(network.dag, by_tier)


def _network_and_table(model: Any, X: Any) -> tuple[Labelled, Any]:
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, Pipeline):
        return _network_and_table(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    if hasattr(model, "links_"):
        raise ValueError(
            "check_fit is for independent rows, so it cannot judge a TimeSeriesLearner. Fit that on the earlier steps, "
            "and compare its score or forecast with the later ones."
        )
    if not isinstance(network := getattr(model, "network_", model), BayesianNetwork):
        raise ValueError(
            f"model must be a BayesianNetwork, or a fitted estimator that has one, got {type(model).__name__}. For a "
            "bare graph, pass BayesianNetwork.from_data(X, graph)."
        )
    return network._core, X


def _read(
    network: Labelled, X: Any, sample_weight: Any, interventions: Any
) -> tuple[Array, Array, Array, Units | None]:
    """Return, of the rows that have weight: the values, the weights, marks of the values not set, and any units."""
    table, columns = network.align(X)
    present = set(column_labels(table))
    if absent := [label for label in network.observed if columns[label] not in present]:
        raise ValueError(f"X needs a column for every variable of the network, but lacks {listing(absent)}.")
    table, weights, is_set = weighted_rows(network, table, columns, sample_weight, interventions)
    rows = read_rows(network, table, columns, warns=False)
    if strange := [network.labels[j] for j in np.flatnonzero(rows.unseen.any(axis=1))]:
        warn(f"X holds labels that the network lacks, in {listing(strange)}. The check takes them for gaps.")
    is_free = np.ones(rows.values.shape, np.bool_) if is_set is None else ~is_set
    return rows.values, weights, is_free, network.units and read_units(table, network.units.column)


def _report_scarce(network: Labelled, is_scarce: Array) -> None:
    need = f"{LEAST_ROWS} rows that know a variable and all its parents"
    if is_scarce.all():
        raise ValueError(f"A check needs {need}, and X has fewer for every variable.")
    if is_scarce.any():
        warn(f"A check needs {need}, so it leaves out {listing(network.labels[j] for j in np.flatnonzero(is_scarce))}.")
