"""Random networks."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.random import sample_without_replacement

from .._graphs._dag import to_dag
from .._utils._checks import check_integer, check_number, require
from .._utils._limits import MAX_VARIABLES
from ..inference._model import table_sizes
from ..network._network import BayesianNetwork


def make_network(
    n_variables: int, average_degree: float, n_states: int = 2, *, random_state: Any = None
) -> BayesianNetwork:
    """Make a random network, in the manner of Perrier, Imoto and Miyano (2008).

    It has ⌊n_variables · average_degree / 2⌋ edges between uniformly chosen pairs, directed along a
    random order. Each row of each table is uniform over all distributions.

    Parameters
    ----------
    n_variables : int
        The variables are named ``"x0"``, ``"x1"`` and so on.
    average_degree : float
        From 0 to ``n_variables - 1``.
    n_states : int, default=2
        The states are 0, 1 and so on.
    random_state : int, RandomState or None, default=None

    Returns
    -------
    BayesianNetwork

    Examples
    --------
    >>> from bnsuper.datasets import make_network
    >>> len(make_network(20, 2.5, random_state=0).edges)
    25
    """
    check_integer("n_variables", n_variables, 1)
    require(n_variables <= MAX_VARIABLES, "n_variables", f"at most {MAX_VARIABLES:,}", n_variables)
    check_number("average_degree", average_degree, 0, n_variables - 1)
    check_integer("n_states", n_states, 2)
    rng = check_random_state(random_state)
    n_edges = int(n_variables * average_degree / 2 + 1e-9)
    pairs = sample_without_replacement(n_variables * (n_variables - 1) // 2, n_edges, random_state=rng)
    pairs_before = np.cumsum(np.arange(n_variables))
    later = pairs_before.searchsorted(pairs, side="right")
    order = rng.permutation(n_variables)
    adjacency = np.zeros((n_variables, n_variables), np.bool_)
    adjacency[order[pairs - pairs_before[later - 1]], order[later]] = True
    dag, labels = to_dag(adjacency), [f"x{i}" for i in range(n_variables)]
    sizes = table_sizes(dag, [int(n_states)] * n_variables, labels)
    return BayesianNetwork(
        states=dict.fromkeys(labels, range(n_states)),
        parents={label: [labels[parent] for parent in parents] for label, parents in zip(labels, dag)},
        tables={label: rng.dirichlet(np.ones(n_states), size // n_states) for label, size in zip(labels, sizes)},
    )
