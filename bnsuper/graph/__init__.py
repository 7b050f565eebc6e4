"""Functions of a graph alone."""

from typing import Any

import numpy as np
import pandas as pd

from .._graphs import _arguments, _dag, _subsets

__all__ = ["count_connected_subsets", "cpdag"]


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
