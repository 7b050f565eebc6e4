import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from bnsuper import BayesianNetwork
from bnsuper.data._encoding import encode
from bnsuper.models._linear import Linear
from bnsuper.models._table import Table
from bnsuper.stats._statistics import Statistics

DAG = [(), (0,), (1, 0), (2, 1, 0)]
EDGES = [(parent, child) for child, parents in enumerate(DAG) for parent in parents]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    a, (x, u, v) = rng.integers(3, size=600), rng.normal(size=(3, 600))
    b = (x + a + u > 1).astype(int)
    return pd.DataFrame({0: a, 1: x + a, 2: b, 3: (1 + b) * (x + a) + v})


@pytest.fixture(scope="module")
def network(table):
    return BayesianNetwork.from_data(table, EDGES, continuous=[1, 3], smoothing=None)


def test_the_local_densities_add_up_to_the_networks(table, network):
    model, rows = pickle.loads(pickle.dumps(network))._core.model, table.to_numpy().T
    total = sum(model.local(v).log_density(rows[v], model.as_inputs(v, rows[list(model.dag[v])])) for v in range(4))
    assert total == pytest.approx(network.log_prob(table))


def test_a_family_fitted_alone_is_that_of_the_network(table, network):
    statistics = Statistics(encode(table, continuous=[1, 3]).dataset)
    for child, parents in enumerate(network._core.dag):
        (kind,) = (kind for kind in (Table, Linear) if kind.children(statistics)[child])
        alone, held = kind.fit(statistics, child, parents, 1.0).nearest_plain(), network._core.plain(child)
        assert alone.parameters == pytest.approx(held.parameters)
        assert list(map(list, alone.cuts)) == list(map(list, held.cuts))


def test_quantiles_and_residuals_of_a_table():
    local = Table(np.array([[0, 0.25, 0.75, 0], [1, 0, 0, 0], [0, 0, 0, 1]]), (3,), (np.array([0.0, 1.0]),))
    levels, inputs = np.array([1e-300, 0.24, 0.26, 1 - 1e-16, 1 - 1e-16, 1e-300]), np.array([[0, -1, 0, 0, 1, 1.1]])
    assert local.quantile(levels, inputs).tolist() == [1, 1, 2, 2, 0, 3]
    assert local.residuals(np.array([1.0, 2.0]), np.zeros((1, 2))) == pytest.approx(norm.ppf([0.125, 0.625]))


def test_quantiles_and_residuals_of_regressions():
    local, inputs = Linear(np.array([[1.0, 2, 3], [-1, 0.5, 0.1]]), (0, 2)), np.array([[4.0, 4], [0, 1]])
    values = local.quantile(norm.cdf([1, -2]), inputs)
    assert values == pytest.approx([12, 0.8])
    assert local.residuals(values, inputs) == pytest.approx([1, -2])


def test_describe(network):
    assert network.describe().to_dict("list") == {
        "type": ["discrete", "continuous", "discrete", "continuous"],
        "parents": [(), (0,), (0, 1), (0, 1, 2)],
        "model": ["table", "linear", "table", "linear"],
        "n_parameters": [2, 6, 12, 18],
    }
