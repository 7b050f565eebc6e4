"""Parents that few rows or none know."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from bnsuper import BayesianNetwork, BayesianNetworkLearner, HillClimbing, Knowledge

N = 500
CHILDREN = ["a", "b", "c", "d"]
EDGES = [("h", child) for child in CHILDREN]


def table(n_states, kinds):
    """``n_states`` is 0 for a continuous parent. In ``kinds``, l is a child with labels and m a measured one."""
    rng = np.random.default_rng(0)
    h = rng.integers(n_states, size=N) if n_states else rng.normal(size=N)
    columns = {}
    for i, (child, kind) in enumerate(zip(CHILDREN, kinds)):
        if kind == "m":
            columns[child] = (3 * ((h + i) % n_states) if n_states else (-1) ** i * 2 * h) + rng.normal(size=N)
        elif n_states:
            columns[child] = np.where(rng.random(N) < 0.8, h, rng.integers(n_states, size=N))
        else:
            columns[child] = (rng.random(N) < expit(3 * h)).astype(int)
    measured = [child for child, kind in zip(CHILDREN, kinds) if kind == "m"]
    if n_states:
        return pd.DataFrame(columns | {"h": h}), {"categories": {"h": list(range(n_states))}, "continuous": measured}
    return pd.DataFrame(columns | {"h": 50 + 10 * h}), {"continuous": [*measured, "h"]}


def shortfall(network, full, edges=EDGES, hidden=("h",), **options):
    """Compare, in nats for each row of the other columns, with a fit that saw the hidden ones."""
    rest = full.assign(**dict.fromkeys(hidden, np.nan))
    return (BayesianNetwork.from_data(full, edges, **options).log_prob(rest) - network.log_prob(rest)).mean()


@pytest.mark.parametrize("local_models", ["plain", "auto"])
@pytest.mark.parametrize("kinds", ["llll", "mmmm", "llmm"])
@pytest.mark.parametrize("n_states", [0, 3])
def test_a_parent_that_is_all_gaps_explains_its_children(n_states, kinds, local_models):
    full, options = table(n_states, kinds)
    network = BayesianNetwork.from_data(full.assign(h=np.nan), EDGES, local_models=local_models, **options)
    assert shortfall(network, full, local_models=local_models, **options) < 0.01


def test_a_hidden_measurement_is_standard_and_repeats():
    full, options = table(0, "mmmm")
    first, second = (BayesianNetwork.from_data(full.assign(h=np.nan), EDGES, **options) for _ in range(2))
    assert first.cpt("h").iloc[0].tolist() == pytest.approx([0, 1], abs=1e-6)
    assert [abs(first.cpt(child)["h"].item()) for child in CHILDREN] == pytest.approx([2] * 4, abs=0.2)
    assert all(first.cpt(child).equals(second.cpt(child)) for child in CHILDREN)


@pytest.mark.parametrize("kinds", ["llll", "llmm"])
@pytest.mark.parametrize("state", [0, 1])
def test_a_few_known_rows_of_one_state_name_the_clusters(kinds, state):
    full, options = table(2, kinds)
    gappy = full.assign(h=full.h[full.h == state][:3])
    network = BayesianNetwork.from_data(gappy, EDGES, **options)
    assert np.diag(network.cpt("a")) == pytest.approx([0.9, 0.9], abs=0.05)


@pytest.mark.parametrize("n_known", [1, 3, 12])
def test_a_few_known_measurements_give_the_sign_and_the_units(n_known):
    full, options = table(0, "mmmm")
    network = BayesianNetwork.from_data(full.assign(h=full.h[:n_known]), EDGES, **options)
    assert shortfall(network, full, **options) < 0.01
    assert network.cpt("h")["intercept"].item() == pytest.approx(50, abs=5)
    if n_known > 3:
        assert network.cpt("a")["h"].item() == pytest.approx(0.2, abs=0.05)


def test_a_hidden_measurement_carries_its_parent_to_its_only_child():
    full = table(0, "mmmm")[0][["a", "h", "b"]]
    edges, options = [("a", "h"), ("h", "b")], {"continuous": list(full)}
    network = BayesianNetwork.from_data(full.assign(h=np.nan), edges, **options)
    assert shortfall(network, full, edges, **options) < 0.01


def test_two_hidden_parents_of_the_same_children_differ():
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(N, 2))
    full = pd.DataFrame(causes @ rng.normal(size=(2, 6)) + rng.normal(size=(N, 6)) / 2, columns=list("abcdef"))
    edges = [(cause, child) for cause in "gh" for child in full]
    full[["g", "h"]] = causes
    network = BayesianNetwork.from_data(full.assign(g=np.nan, h=np.nan), edges, continuous=list(full))
    assert shortfall(network, full, edges, "gh", continuous=list(full)) < 0.01


@pytest.mark.parametrize(("n_states", "kinds"), [(2, "llll"), (0, "mmmm")])
def test_gaps_weights_and_experiments_beside_a_hidden_parent(n_states, kinds):
    (full, options), rng = table(n_states, kinds), np.random.default_rng(1)
    marks = pd.DataFrame({"a": np.arange(N) < 100})
    gappy = full.assign(h=np.nan, a=full.a.mask(marks.a, rng.permutation(full.a))).mask(rng.random(full.shape) < 0.1)
    weights = rng.uniform(0.5, 1.5, N)
    network = BayesianNetwork.from_data(gappy, EDGES, sample_weight=weights, interventions=marks, **options)
    assert shortfall(network, full, **options) < 0.03


@pytest.mark.parametrize("search", [HillClimbing, BayesianNetworkLearner])
@pytest.mark.parametrize("kinds", ["llll", "llmm"])
def test_a_search_fits_a_hidden_parent_whose_edges_are_required(search, kinds):
    full, options = table(3, kinds)
    model = search(knowledge=Knowledge(EDGES), **options).fit(full.assign(h=np.nan))
    assert sorted(model.edges_) == EDGES and shortfall(model.network_, full, **options) < 0.01


def test_a_constant_with_gaps_stays_one_and_a_parent_without_states_is_named():
    full, options = table(0, "mmmm")
    network = BayesianNetwork.from_data(full.assign(h=pd.Series([1.5] * 5)), EDGES, **options)
    assert network.cpt("a")["h"].item() == 0
    with pytest.warns(UserWarning, match="explain nothing: 'h'"):
        BayesianNetwork.from_data(full.assign(h=np.nan), EDGES)
