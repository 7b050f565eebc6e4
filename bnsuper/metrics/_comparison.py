"""Comparing graphs with each other."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._graphs._arguments import as_adjacency, as_cpdag, common_labels, superstructure_of
from .._graphs._dag import labelled_edges, to_skeleton
from .._utils._prose import as_html
from .._utils._typing import Array, Label


class _SuperstructureErrors(NamedTuple):
    missing: int
    extra: int


class _Comparison(NamedTuple):
    right: list[tuple[Label, Label]]
    missing: list[tuple[Label, Label]]
    extra: list[tuple[Label, Label]]
    turned: list[tuple[Label, Label]]
    adjacency_precision: float
    adjacency_recall: float
    arrow_precision: float
    arrow_recall: float

    def _repr_html_(self) -> str:
        kinds = self._asdict()
        shares = [[self.adjacency_precision, self.adjacency_recall], [self.arrow_precision, self.arrow_recall]]
        pairs = {kind: (len(kinds[kind]), ", ".join(f"{u} → {v}" for u, v in kinds[kind])) for kind in self._fields[:4]}
        return as_html(
            pd.DataFrame.from_dict(pairs, "index", columns=["count", "pairs"]),
            pd.DataFrame(shares, ["adjacencies", "arrows"], ["precision", "recall"]),
        )


def _read_cpdags(true: Any, learned: Any) -> tuple[list[Label], Array, Array]:
    labels = common_labels(true=true, learned=learned)
    a = as_cpdag(as_adjacency(true, labels, "true"), labels, "true")
    return labels, a, as_cpdag(as_adjacency(learned, labels, "learned"), labels, "learned")


def _count_errors(true: Any, learned: Any) -> tuple[int, int, int]:
    """Return the missing and extra edges, the wrongly oriented ones, and the true ones."""
    _, a, b = _read_cpdags(true, learned)
    in_a, in_b = to_skeleton(a), to_skeleton(b)
    turned = to_skeleton(a != b) & in_a & in_b
    return int((in_a != in_b).sum()) // 2, int(turned.sum()) // 2, int(in_a.sum()) // 2


def _share(marked: Array, among: Array) -> float:
    return int((marked & among).sum()) / int(among.sum()) if among.any() else math.nan


def compare_graphs(true: Any, learned: Any) -> _Comparison:
    """Say which pairs a learned graph has right, missing, extra or turned, on the CPDAGs.

    Parameters
    ----------
    true, learned : graph
        As for `structural_hamming_distance`, which counts the pairs that are missing, extra or turned.

    Returns
    -------
    named tuple
        ``right``, ``missing``, ``extra`` and ``turned`` are lists of pairs, which point as in ``learned``,
        or if missing as in ``true``. A pair is turned if both CPDAGs join it, and only one directs it or they
        direct it differently. ``adjacency_precision`` and ``adjacency_recall`` ignore directions.
        ``arrow_precision`` and ``arrow_recall`` count the directed edges of the CPDAGs. A share of nothing is NaN.

    Examples
    --------
    >>> from bnsuper.metrics import compare_graphs
    >>> result = compare_graphs([("a", "c"), ("b", "c"), ("c", "d")], [("a", "c"), ("b", "c"), ("d", "c")])
    >>> result.right, result.turned
    ([('a', 'c'), ('b', 'c')], [('d', 'c')])
    >>> result.adjacency_recall, round(result.arrow_recall, 2)
    (1.0, 0.67)
    """
    labels, a, b = _read_cpdags(true, learned)
    in_a, in_b, differs = to_skeleton(a), to_skeleton(b), to_skeleton(a != b)
    arrows_a, arrows_b = a & ~a.T, b & ~b.T

    def pairs(graph: Any, name: str, *masks: Array) -> list[list[tuple[Label, Label]]]:
        given = as_adjacency(graph, labels, name)
        once = given & ~np.tril(given.T)
        return [labelled_edges(once & mask, labels) for mask in masks]

    right, extra, turned = pairs(learned, "learned", ~differs, ~in_a, differs & in_a)
    (missing,) = pairs(true, "true", ~in_b)
    shares = _share(in_a, in_b), _share(in_b, in_a), _share(arrows_a, arrows_b), _share(arrows_b, arrows_a)
    return _Comparison(right, missing, extra, turned, *shares)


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
