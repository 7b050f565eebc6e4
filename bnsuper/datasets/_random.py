"""Random networks."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.random import sample_without_replacement

from .._graphs._dag import to_dag
from .._utils._checks import check_integer, check_number, require
from .._utils._sizes import check_n_edges, check_n_states, check_n_variables, table_shapes
from .._utils._typing import Array
from ..network._network import BayesianNetwork


def make_network(
    n_variables: int, average_degree: float, n_states: int = 2, *, n_continuous: int = 0, random_state: Any = None
) -> BayesianNetwork:
    """Make a random network, in the manner of Perrier, Imoto and Miyano (2008).

    It has ⌊n_variables · average_degree / 2⌋ edges between uniformly chosen pairs, directed along a
    random order. Each row of each table is uniform over all distributions.

    The continuous variables come last in that order, so none has a discrete child. For each configuration
    of its discrete parents, one has a standard normal intercept, a standard deviation from 0.5 to 1.5, and
    slopes of either sign from 0.25 to 1, divided by the root of their number to keep the scales moderate.

    Parameters
    ----------
    n_variables : int
        The variables are named ``"x0"``, ``"x1"`` and so on.
    average_degree : float
        From 0 to ``n_variables - 1``.
    n_states : int, default=2
        The states are 0, 1 and so on.
    n_continuous : int, default=0
        How many of the variables are continuous.
    random_state : int, RandomState or None, default=None

    Returns
    -------
    BayesianNetwork

    Examples
    --------
    >>> from bnsuper.datasets import make_network
    >>> len(make_network(20, 2.5, random_state=0).edges)
    25
    >>> len(make_network(20, 2.5, n_continuous=8, random_state=0).continuous)
    8
    """
    check_integer("n_variables", n_variables, 1)
    check_n_variables(n_variables)
    check_number("average_degree", average_degree, 0, n_variables - 1)
    check_integer("n_states", n_states, 2)
    check_n_states("x0", n_states)
    check_integer("n_continuous", n_continuous, 0)
    require(n_continuous <= n_variables, "n_continuous", f"at most n_variables, {n_variables}", n_continuous)
    rng = check_random_state(random_state)
    n_edges = int(n_variables * average_degree / 2 + 1e-9)
    check_n_edges(n_edges, n_variables, n_continuous)
    pairs = sample_without_replacement(n_variables * (n_variables - 1) // 2, n_edges, random_state=rng)
    pairs_before = np.cumsum(np.arange(n_variables))
    later = pairs_before.searchsorted(pairs, side="right")
    order = rng.permutation(n_variables)
    adjacency = np.zeros((n_variables, n_variables), np.bool_)
    adjacency[order[pairs - pairs_before[later - 1]], order[later]] = True
    dag, labels = to_dag(adjacency), [f"x{i}" for i in range(n_variables)]
    continuous = set(order[n_variables - n_continuous :].tolist())
    shapes = table_shapes(dag, [int(n_states)] * n_variables, labels, continuous)
    tables = [
        _regressions(n_rows, width - 2, rng) if i in continuous else rng.dirichlet(np.ones(width), n_rows)
        for i, (n_rows, width) in enumerate(shapes)
    ]
    return BayesianNetwork(
        states={label: () if i in continuous else range(n_states) for i, label in enumerate(labels)},
        parents={label: [labels[parent] for parent in parents] for label, parents in zip(labels, dag)},
        tables=dict(zip(labels, tables)),
        continuous=[labels[i] for i in continuous],
    )


def _regressions(n_strata: int, n_slopes: int, rng: np.random.RandomState) -> Array:
    shape = n_strata, n_slopes
    slopes = rng.choice([-1, 1], shape) * rng.uniform(0.25, 1, shape) / np.sqrt(max(n_slopes, 1))
    return np.column_stack([rng.standard_normal(n_strata), slopes, rng.uniform(0.5, 1.5, n_strata)])
