"""Tests of conditional independence between columns."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._graphs._arguments import positions_of
from .._utils._checks import check_option, is_auto
from .._utils._typing import Label
from .._utils._warnings import listing, warn
from ..data._columns import as_table, column_labels, select_columns
from ..data._design import Design, read_design
from ..data._encoding import Encoded, encode, with_states_only
from ..data._kinds import read_continuous_argument
from ..independence._choice import choose_test
from ..independence._g2 import DEGREES_OF_FREEDOM, G2
from ..independence._test import Test
from ..stats._statistics import Statistics


class _TestResult(NamedTuple):
    statistic: float
    df: int
    pvalue: float


def g2_test(
    X: Any,
    x: Label,
    y: Label,
    *,
    given: Iterable[Label] = (),
    degrees_of_freedom: str = "adjusted",
    sample_weight: Any = None,
) -> _TestResult:
    """Test whether two columns are independent given others, as MMPC does.

    The test uses the rows in which all these columns are known. With no degree of freedom, the
    p-value is 1.

    Parameters
    ----------
    X : table of shape (n_samples, n_features)
    x, y : label
    given : list of labels, default=()
    degrees_of_freedom : {"adjusted", "effective"}, default="adjusted"
        Leave out the empty rows and columns of each stratum, or else all its empty cells.
    sample_weight : array of shape (n_samples,), default=None
        How many rows each row :ref:`counts as <weights>`.

    Returns
    -------
    named tuple
        ``statistic``, ``df`` and ``pvalue``.

    Examples
    --------
    >>> from bnsuper.datasets import load_asia
    >>> from bnsuper.metrics import g2_test
    >>> X = load_asia().sample(1000, random_state=0)
    >>> g2_test(X, "smoke", "dysp").pvalue < 0.001
    True
    """
    check_option("degrees_of_freedom", degrees_of_freedom, DEGREES_OF_FREEDOM)
    data = _read_tested(X, x, y, given, None, sample_weight, needs_states=True)
    if measured := [data.labels[j] for j in data.dataset.continuous]:
        raise ValueError(
            f"G² needs discrete columns, but these are continuous: {listing(measured)}. Use independence_test."
        )
    return _run(G2(Statistics(data.dataset), 0, degrees_of_freedom))


def independence_test(
    X: Any, x: Label, y: Label, *, given: Iterable[Label] = (), continuous: Any = "auto", sample_weight: Any = None
) -> _TestResult:
    """Test whether two columns of any kind are independent given others, as MMPC does.

    It is Fisher's z if all are continuous, and G² if ``x`` and ``y`` are discrete, with continuous
    conditions in bins. Otherwise it is the likelihood ratio of the regressions of a continuous one
    with and without the other. It uses the rows in which all these columns are known.

    Parameters
    ----------
    X : table of shape (n_samples, n_features)
    x, y : label
    given : list of labels, default=()
    continuous : "auto", None or list, default="auto"
        The continuous columns of ``X``, as for the estimators.
    sample_weight : array of shape (n_samples,), default=None
        How many rows each row :ref:`counts as <weights>`.

    Returns
    -------
    named tuple
        ``statistic``, ``df`` and ``pvalue``. Fisher's z has the sign of the partial correlation,
        and its square has one degree of freedom.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from bnsuper.metrics import independence_test
    >>> wine = load_wine(as_frame=True).frame
    >>> independence_test(wine, "alcohol", "proline").pvalue < 0.001
    True
    >>> independence_test(wine, "alcohol", "proline", given=["target"]).pvalue < 0.001
    False
    """
    data = _read_tested(X, x, y, given, continuous, sample_weight)
    dataset = data.dataset
    if dataset.measurements is not None and dataset.is_continuous.all() and dataset.has_missing.any():
        values = dataset.measurements.values
        if (known := ~np.isnan(values).any(axis=0)).any():
            design = Design(dataset.weights).of_rows(np.flatnonzero(known))
            dataset = encode(values[:, known].T, continuous=dataset.is_continuous, design=design).dataset
    return _run(choose_test(Statistics(dataset), 0))


def _read_tested(
    X: Any, x: Label, y: Label, given: Any, continuous: Any, sample_weight: Any, *, needs_states: bool = False
) -> Encoded:
    table = as_table(X)
    names, labels = (
        [x, y, *([given] if isinstance(given, str) or not np.iterable(given) else given)],
        column_labels(table),
    )
    if len(set(names)) < len(names):
        raise ValueError(f"x, y and given must be different columns, got {listing(names)}.")
    positions = positions_of(names, labels, "The test")
    if continuous is not None and not is_auto(continuous):
        continuous = read_continuous_argument(continuous, labels)[positions]
    design = read_design(table, sample_weight)
    for remark in design.remarks():
        warn(remark)
    table = select_columns(table, positions)
    data = encode(table, continuous=continuous, design=design)
    if needs_states:
        data = with_states_only(data, table, design)
    data.check_states(np.ones(len(names), np.bool_))
    return data


def _run(test: Test) -> _TestResult:
    statistic, freedom, log_p = test.run(0, 1, range(2, len(test.n_states)))
    if log_p == -math.inf:
        raise ValueError("Too few rows know all these columns for the test.")
    return _TestResult(statistic, freedom, math.exp(log_p))
