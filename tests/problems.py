"""Random problems for the property tests."""

import itertools

import numpy as np
import pytest
from hypothesis import strategies as st

from bnsuper import BayesianNetwork
from bnsuper.data._dataset import Dataset
from bnsuper.stats._statistics import Statistics

rngs = st.integers(0, 2**32 - 1).map(np.random.default_rng)
freedoms = st.sampled_from(["adjusted", "effective"])
criteria = st.sampled_from(["bic", "aic", "bdeu", "k2", "bayes"])
# A greedy search misses some of the functions in a random table, whose rows then look repeated.
may_repeat = pytest.mark.filterwarnings("ignore:Rows repeat")
parent_limits = st.sampled_from([None, None, 0, 1, 2, 3])


def random_table(rng, n_variables, n_rows=None, most_states=3):
    """Return dependent columns, with copies, functions of other columns and constants among them."""
    n_rows = n_rows or int(rng.choice([3, 30, 70, 200, 600]))
    X = np.empty((n_rows, n_variables), int)
    for j in range(n_variables):
        n_states, kind = rng.integers(2, most_states + 1), rng.random()
        parents = rng.permutation(j)[: rng.integers(1, 4)]
        function = X[:, parents] @ rng.integers(1, 4, len(parents)) // rng.integers(1, 3) % n_states
        if kind < 0.04:
            X[:, j] = 0
        elif j and kind < 0.14:
            X[:, j] = X[:, parents[0]]
        else:
            noise = 1 if not j else 0 if kind < 0.3 else rng.random()
            X[:, j] = np.where(rng.random(n_rows) < noise, rng.integers(n_states, size=n_rows), function)
        X[:, j] = np.unique(X[:, j], return_inverse=True)[1]
    return X[:, rng.permutation(n_variables)]


def random_mixed_table(rng, n_variables, share_continuous, n_rows=None):
    """Return floats, and which columns are continuous. Some are tiny, nearly or wholly determined, or mostly zero."""
    n_rows = n_rows or int(rng.choice([30, 80, 300]))
    X, is_continuous = np.empty((n_rows, n_variables)), rng.random(n_variables) < share_continuous
    is_continuous[rng.integers(n_variables)] = True
    for j in range(n_variables):
        parents = X[:, rng.permutation(j)[: rng.integers(0, 4)]]
        signal = parents / parents.std(axis=0) @ rng.normal(size=parents.shape[1])
        noise = rng.choice([1, 1, 1, 0.3, 0.003, 0]) if parents.size else 1
        column = signal + noise * rng.normal(size=n_rows)
        if not is_continuous[j]:
            cuts = np.quantile(column, rng.uniform(0, 0.9, rng.integers(1, 4)))
            column = np.unique(sum(column + rng.normal(size=n_rows) > cut for cut in cuts), return_inverse=True)[1]
            column[:2] = 0, 1
        else:
            column = column * (rng.random(n_rows) < rng.choice([0.3, 1], p=[0.1, 0.9])) * rng.choice([1, 1e-6, 1e3])
        X[:, j] = column
    order = rng.permutation(n_variables)
    return X[:, order], is_continuous[order]


def states_of(X):
    return (X.max(axis=0).clip(0) + 1).tolist()


def statistics_of(X, n_copies=1):
    return Statistics(Dataset(np.ascontiguousarray(X.T, np.int16), np.array(states_of(X)), n_copies))


def random_pairs(rng, n_variables):
    """Return a random super-structure, with each edge in both directions."""
    density = rng.choice([0.3, 0.6, 1.0])
    edges = [pair for pair in itertools.combinations(range(n_variables), 2) if rng.random() < density]
    return edges + [(v, u) for u, v in edges]


def random_dag(rng, n_variables, density=0.4):
    order = rng.permutation(n_variables).tolist()
    return [tuple(sorted(u for u in order[: order.index(v)] if rng.random() < density)) for v in range(n_variables)]


def random_network(rng, n_variables, with_zeros=True):
    """Return a network over variables 0, 1, ..., with its numbers of states, DAG and tables."""
    n_states = rng.choice([1, 2, 2, 2, 3, 3], n_variables).tolist()
    dag = [tuple(rng.permutation(parents).tolist()) for parents in random_dag(rng, n_variables, rng.random())]
    tables = []
    for child, parents in enumerate(dag):
        table = rng.random([n_states[v] for v in (*parents, child)])
        table[(table < 0.2 * with_zeros) & (table < table.max(axis=-1, keepdims=True))] = 0
        tables.append(table / table.sum(axis=-1, keepdims=True))
    network = BayesianNetwork(dict(enumerate(map(range, n_states))), dict(enumerate(dag)), dict(enumerate(tables)))
    return network, n_states, dag, tables


def dag_of(estimator):
    return [tuple(np.flatnonzero(column).tolist()) for column in estimator.adjacency_matrix_.T]
