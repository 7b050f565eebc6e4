"""Comparing graphs with each other, and with data."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._graphs._arguments import as_adjacency, as_cpdag, as_dag, common_labels, positions_of, superstructure_of
from .._graphs._dag import has_edges, to_skeleton
from .._utils._checks import check_edge_penalty, check_equivalent_sample_size, check_option
from .._utils._typing import Label
from .._utils._warnings import listing, warn
from ..data._columns import as_table, column_labels, select_columns
from ..data._encoding import Encoded, encode
from ..data._kinds import read_continuous_argument
from ..independence._choice import choose_test
from ..independence._g2 import DEGREES_OF_FREEDOM, G2
from ..independence._test import Test
from ..scores._criteria import CRITERIA, Criterion
from ..stats._statistics import Statistics

__all__ = [
    "g2_test",
    "independence_test",
    "network_score",
    "structural_error_ratio",
    "structural_hamming_distance",
    "superstructure_errors",
]


class _SuperstructureErrors(NamedTuple):
    missing: int
    extra: int


class _TestResult(NamedTuple):
    statistic: float
    df: int
    pvalue: float


def _count_errors(true: Any, learned: Any) -> tuple[int, int, int]:
    """Return the missing and extra edges, the wrongly oriented ones, and the true ones."""
    labels = common_labels(true=true, learned=learned)
    a = as_cpdag(as_adjacency(true, labels, "true"), labels, "true")
    b = as_cpdag(as_adjacency(learned, labels, "learned"), labels, "learned")
    in_a, in_b = to_skeleton(a), to_skeleton(b)
    turned = to_skeleton(a != b) & in_a & in_b
    return int((in_a != in_b).sum()) // 2, int(turned.sum()) // 2, int(in_a.sum()) // 2


def structural_hamming_distance(true: Any, learned: Any) -> int:
    """Count the pairs of variables on which the CPDAGs of two graphs differ.

    Parameters
    ----------
    true, learned : graph
        DAGs in any of the :ref:`forms of a graph <graph-arguments>`. A graph with undirected edges
        is taken to be a CPDAG already.

    Returns
    -------
    int

    Examples
    --------
    >>> from bnsuper.metrics import structural_hamming_distance
    >>> structural_hamming_distance([("a", "b"), ("b", "c")], [("c", "b"), ("b", "a")])
    0
    >>> structural_hamming_distance([("a", "b"), ("b", "c")], [("a", "b"), ("c", "b")])
    2
    """
    misplaced, turned, _ = _count_errors(true, learned)
    return misplaced + turned


def structural_error_ratio(true: Any, learned: Any) -> float:
    """Return (missing + extra + ½ wrongly oriented edges) / true edges, on the CPDAGs.

    Parameters
    ----------
    true, learned : graph
        As for `structural_hamming_distance`. ``true`` needs at least one edge.

    Returns
    -------
    float

    Examples
    --------
    >>> from bnsuper.metrics import structural_error_ratio
    >>> structural_error_ratio([("a", "b"), ("b", "c")], [("a", "b"), ("c", "b")])
    0.5
    """
    misplaced, turned, n_true = _count_errors(true, learned)
    if not n_true:
        raise ValueError("The structural error ratio is undefined when the true graph has no edge.")
    return (misplaced + turned / 2) / n_true


def superstructure_errors(true: Any, superstructure: Any) -> _SuperstructureErrors:
    """Count the true edges that a super-structure lacks, and the edges that it adds.

    Parameters
    ----------
    true, superstructure : graph
        In any of the :ref:`forms of a graph <graph-arguments>`. Directions are ignored. A fitted
        estimator stands for its ``superstructure_``, with the labels that the bare matrix lacks.

    Returns
    -------
    named tuple of int
        ``missing`` and ``extra``.

    Examples
    --------
    >>> from bnsuper.metrics import superstructure_errors
    >>> superstructure_errors([("a", "b"), ("b", "c")], [("b", "a")]).missing
    1
    """
    superstructure = superstructure_of(superstructure)
    labels = common_labels(true=true, superstructure=superstructure)
    a = to_skeleton(as_adjacency(true, labels, "true"))
    b = to_skeleton(as_adjacency(superstructure, labels, "superstructure"))
    return _SuperstructureErrors(int((a & ~b).sum()) // 2, int((b & ~a).sum()) // 2)


def network_score(
    graph: Any,
    X: Any,
    *,
    criterion: str = "bic",
    edge_penalty: float | str = "auto",
    equivalent_sample_size: float = 1.0,
    categories: Any = "auto",
    continuous: Any = None,
) -> float:
    """Score a DAG on a table, as the searches do for ``network_score_``.

    Parameters
    ----------
    graph : graph
        A DAG in any of the :ref:`forms of a graph <graph-arguments>`.
    X : table of shape (n_samples, n_features)
        It may have no missing value.
    criterion : {"bic", "bayes", "aic", "bdeu", "k2", "bge"}, default="bic"
    edge_penalty : "auto" or float, default="auto"
        What each edge costs, as for the searches.
    equivalent_sample_size : float, default=1.0
        The weight of the BDeu prior.
    categories : "auto", list or dict, default="auto"
    continuous : "auto", None or list, default=None
        The states and kinds of the columns, as for the estimators.

    Returns
    -------
    float
        In natural logs. Higher is better.

    Examples
    --------
    >>> from bnsuper.datasets import load_asia
    >>> from bnsuper.metrics import network_score
    >>> X = load_asia().sample(1000, random_state=0)
    >>> network_score(load_asia(), X) > network_score([], X)
    True
    """
    check_option("criterion", criterion, CRITERIA)
    check_equivalent_sample_size(equivalent_sample_size)
    check_edge_penalty(edge_penalty)
    data = encode(as_table(X), categories, continuous)
    for remark in data.remarks:
        warn(remark)
    dag = as_dag(graph, data.labels, "graph")
    if incomplete := [data.labels[j] for j in np.flatnonzero(data.dataset.has_missing)]:
        raise ValueError(
            f"A criterion needs complete data, but these columns have missing values: {listing(incomplete)}. "
            "Fill them first, or compare networks by log_prob."
        )
    isolated = ~has_edges(dag)
    data.check_states(~isolated)
    measure, aside = Criterion(criterion, equivalent_sample_size, edge_penalty), isolated & data.is_identifier
    measure.check(data.dataset, data.labels)
    scorer = measure.on(Statistics(data.without(aside)))
    return scorer.score_dag(dag) + scorer.offset + measure.score_alone(data.dataset, aside)


def g2_test(
    X: Any, x: Label, y: Label, *, given: Iterable[Label] = (), degrees_of_freedom: str = "adjusted"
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
    data = _read_tested(X, x, y, given, None)
    if measured := [data.labels[j] for j in data.dataset.continuous]:
        raise ValueError(
            f"G² needs discrete columns, but these are continuous: {listing(measured)}. Use independence_test."
        )
    return _run(G2(Statistics(data.dataset), 0, degrees_of_freedom))


def independence_test(
    X: Any, x: Label, y: Label, *, given: Iterable[Label] = (), continuous: Any = "auto"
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
    data = _read_tested(X, x, y, given, continuous)
    dataset = data.dataset
    if dataset.measurements is not None and dataset.is_continuous.all() and dataset.has_missing.any():
        values = dataset.measurements.values
        if (known := ~np.isnan(values).any(axis=0)).any():
            dataset = encode(values[:, known].T, continuous=dataset.is_continuous).dataset
    return _run(choose_test(Statistics(dataset), 0))


def _read_tested(X: Any, x: Label, y: Label, given: Any, continuous: Any) -> Encoded:
    table = as_table(X)
    names, labels = (
        [x, y, *([given] if isinstance(given, str) or not np.iterable(given) else given)],
        column_labels(table),
    )
    if len(set(names)) < len(names):
        raise ValueError(f"x, y and given must be different columns, got {listing(names)}.")
    positions = positions_of(names, labels, "The test")
    if continuous is not None and not (isinstance(continuous, str) and continuous == "auto"):
        continuous = read_continuous_argument(continuous, labels)[positions]
    data = encode(select_columns(table, positions), continuous=continuous)
    data.check_states(np.ones(len(names), np.bool_))
    return data


def _run(test: Test) -> _TestResult:
    statistic, freedom, log_p = test.run(0, 1, range(2, len(test.n_states)))
    if log_p == -math.inf:
        raise ValueError("Too few rows know all these columns for the test.")
    return _TestResult(statistic, freedom, math.exp(log_p))
