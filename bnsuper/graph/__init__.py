"""Functions of a graph alone."""

from typing import Any

import numpy as np
import pandas as pd

from .._graphs import _arguments, _dag, _separation, _subsets
from .._utils._warnings import listing

__all__ = ["adjustment_set", "count_connected_subsets", "cpdag", "is_d_separated"]


def cpdag(dag: Any) -> Any:
    """Return the CPDAG, which directs only the edges on which all equivalent DAGs agree.

    Parameters
    ----------
    dag : graph
        A DAG in any of the :ref:`forms of a graph <graph-arguments>`.

    Returns
    -------
    ndarray or DataFrame of bool, shape (n_variables, n_variables)
        Entry ``[i, j]`` alone means i → j; an undirected edge sets ``[j, i]`` too. A matrix gives
        an array, and a labelled graph a frame.

    Examples
    --------
    >>> from bnsuper.graph import cpdag
    >>> cpdag([("a", "b"), ("b", "c")]).astype(int)
       a  b  c
    a  0  1  0
    b  1  0  1
    c  0  1  0
    """
    labels = _arguments.common_labels(dag=dag)
    matrix = _dag.to_cpdag(_arguments.as_dag(dag, labels, "dag"))
    index = pd.Index(labels, tupleize_cols=False)
    return matrix if _arguments.is_matrix(dag) else pd.DataFrame(matrix, index=index, columns=index)


def count_connected_subsets(graph: Any) -> int:
    """Count the non-empty connected subsets of a graph, which set the cost of ``solver="dp"``.

    Parameters
    ----------
    graph : graph
        Any of the :ref:`forms of a graph <graph-arguments>`. Directions are ignored.

    Returns
    -------
    int

    Raises
    ------
    ValueError
        If a component has more than 64 variables, or takes more than 10⁸ steps to count.

    Examples
    --------
    >>> from bnsuper.graph import count_connected_subsets
    >>> count_connected_subsets([("a", "b"), ("b", "c")])
    6
    """
    labels = _arguments.common_labels(graph=graph)
    if not labels:
        return 0
    skeleton = _arguments.as_skeleton(graph, labels, "graph")
    total = 0
    for members in _subsets.components(len(labels), *_dag.nonzero_pairs(skeleton)):
        count = _subsets.count_subsets(skeleton[np.ix_(members, members)])
        if count is None:
            raise ValueError(
                f"The component of {labels[members[0]]!r}, with {len(members)} variables, is too large to count: "
                f"the limits are {_subsets.MAX_COMPONENT} variables and {_subsets.MAX_COUNTING_STEPS:,} steps."
            )
        total += count
    return total


def _one_or_many(names: Any, labels: list[Any], name: str) -> set[int]:
    is_one = isinstance(names, str | bytes) or not np.iterable(names) or (isinstance(names, tuple) and names in labels)
    return set(_arguments.positions_of([names] if is_one else names, labels, name))


def is_d_separated(graph: Any, x: Any, y: Any, *, given: Any = ()) -> bool:
    """Tell whether a DAG implies that ``x`` says nothing about ``y``, once the ``given`` variables are known.

    Parameters
    ----------
    graph : graph
        A DAG in any of the :ref:`forms of a graph <graph-arguments>`.
    x, y : label or list of labels
        The two sides.
    given : label or list of labels, default=()
        The variables that are known. No variable may be in more than one of the three.

    Returns
    -------
    bool

    Examples
    --------
    >>> from bnsuper.graph import is_d_separated
    >>> graph = [("rain", "wet"), ("sprinkler", "wet")]
    >>> is_d_separated(graph, "rain", "sprinkler"), is_d_separated(graph, "rain", "sprinkler", given="wet")
    (True, False)
    """
    labels = _arguments.common_labels(graph=graph)
    dag = _arguments.as_dag(graph, labels, "graph")
    first, second = _one_or_many(x, labels, "x"), _one_or_many(y, labels, "y")
    known = _one_or_many(() if given is None else given, labels, "given")
    if not first or not second:
        raise ValueError("x and y must each name at least one variable.")
    if shared := first & second | known & (first | second):
        raise ValueError(f"x, y and given must not overlap, but share {listing(labels[j] for j in sorted(shared))}.")
    return _separation.connected_to(dag, first, known).isdisjoint(second)


def adjustment_set(graph: Any, treatment: Any, outcome: Any, *, hidden: Any = ()) -> list[Any] | None:
    """Return the variables to hold equal when estimating the whole effect of a treatment on an outcome.

    Of all the sets that remove confounding, this one gives the most precise estimate (Henckel, Perković and
    Maathuis, 2022). It holds the other parents of the outcome, and of each variable through which the effect passes.

    Parameters
    ----------
    graph : graph
        A DAG in any of the :ref:`forms of a graph <graph-arguments>`. Its edges are read as causes.
    treatment, outcome : label
        Two different variables.
    hidden : label or list of labels, default=()
        Variables that cannot be held equal, since no table has them. If the best set needs one, the result is a set of
        the others that also removes confounding, or None if there is none.

    Returns
    -------
    list of labels, or None
        In the order of the graph's variables. If no directed path leads from the treatment to the outcome, the
        effect is zero, and the treatment's parents are a set that shows it. If the outcome is itself one of
        those, no set does, and the result is None.

    Examples
    --------
    >>> from bnsuper.graph import adjustment_set
    >>> graph = [("age", "drug"), ("age", "stroke"), ("drug", "pressure"), ("pressure", "stroke")]
    >>> adjustment_set(graph, "drug", "stroke")
    ['age']
    >>> adjustment_set(graph, "drug", "stroke", hidden=["age"]) is None
    True
    """
    labels = _arguments.common_labels(graph=graph)
    dag = _arguments.as_dag(graph, labels, "graph")
    cause, result = _arguments.treatment_and_outcome(treatment, outcome, labels)
    found = _separation.optimal_adjustment(dag, cause, result)
    unseen, found = (
        _one_or_many(() if hidden is None else hidden, labels, "hidden"),
        dag[cause] if found is None else found,
    )
    if shared := unseen & {cause, result}:
        raise ValueError(f"The treatment and the outcome cannot be hidden, but {labels[min(shared)]!r} is.")
    if not unseen.isdisjoint(found):
        found = _separation.observed_adjustment(dag, cause, result, unseen)
    return None if found is None or result in dag[cause] else [labels[j] for j in found]
