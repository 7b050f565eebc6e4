"""Flexible families on tables with gaps, weights and interventions."""

import numpy as np
import pandas as pd
import pytest

from bnsuper import BayesianNetwork, BayesianNetworkImputer, BayesianNetworkLearner, BayesianNetworkRegressor

EDGES = [("x", "y"), ("y", "z")]
GRID = pd.DataFrame({"x": [-1.5, -0.7, 0.0, 0.7, 1.5]})


def draw(n_rows, seed=0, is_set=False):
    """A parabola, which no line can see, and a skewed child of it. Where y is set, it falls with x."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, n_rows)
    y = np.where(is_set, 2 - x, x**2) + 0.3 * rng.normal(size=n_rows)
    return pd.DataFrame({"x": x, "y": y, "z": np.exp(y / 2 + 0.2 * rng.normal(size=n_rows))})


def with_gaps(table, share):
    return table.mask(np.random.default_rng(1).random(table.shape) < share)


def assert_has_the_parabola(network):
    assert network.predict(GRID, "y").to_numpy() == pytest.approx(GRID["x"] ** 2, abs=0.2)


def test_em_keeps_the_graph_the_curve_and_the_density():
    table, held_out = draw(600), draw(500, seed=1)
    whole, gappy = (BayesianNetworkLearner().fit(rows) for rows in (table, with_gaps(table, 0.2)))
    assert set(map(frozenset, gappy.network_.edges)) == set(map(frozenset, EDGES))
    assert_has_the_parabola(gappy.network_)
    assert gappy.score(held_out) > whole.score(held_out) - 0.1


def test_em_recovers_a_curve_whose_gaps_depend_on_a_child():
    table = draw(1000)
    table["y"] = table["y"].mask((table["z"] > 2) & (np.arange(1000) % 3 > 0))
    assert_has_the_parabola(BayesianNetwork.from_data(table, EDGES, local_models="auto"))


def test_a_weight_counts_as_repeated_rows():
    table, weights = draw(400), np.arange(400) % 3
    weighted = BayesianNetworkLearner().fit(table, sample_weight=weights)
    repeated = BayesianNetworkLearner().fit(table.loc[table.index.repeat(weights)])
    assert weighted.network_.edges == repeated.network_.edges
    assert weighted.score_samples(table) == pytest.approx(repeated.score_samples(table), abs=1e-6)
    assert_has_the_parabola(weighted.network_)


@pytest.mark.parametrize("share", [0, 0.1])
def test_weights_decide_which_rows_the_curve_follows(share):
    is_light = np.arange(1000) % 4 == 0
    table, weights = with_gaps(draw(1000, is_set=is_light), share), np.where(is_light, 1e-3, 1)
    assert_has_the_parabola(BayesianNetwork.from_data(table, EDGES, local_models="auto", sample_weight=weights))


@pytest.mark.parametrize("share", [0, 0.1])
def test_a_curve_ignores_the_rows_in_which_its_child_was_set(share):
    is_set = np.arange(900) % 3 == 0
    table, interventions = (
        with_gaps(draw(900, is_set=is_set), share),
        pd.DataFrame({"x": False, "y": is_set, "z": False}),
    )
    network = BayesianNetworkLearner().fit(table, interventions=interventions).network_
    assert network.edges == EDGES
    assert_has_the_parabola(network)
    assert network.query("z", do={"y": 2.0})["mean"] == pytest.approx(np.exp(1.02), rel=0.05)


def test_the_imputer_follows_a_curve():
    table = draw(600)[["x", "y"]]
    is_hidden = np.arange(600) % 5 == 0
    filled = BayesianNetworkImputer().fit_transform(table.assign(y=table["y"].mask(is_hidden)))
    assert np.abs(filled["y"] - table["x"] ** 2)[is_hidden].mean() < 0.1


def test_intervals_hold_their_share_with_gaps_in_the_features():
    table = draw(1200).assign(group=["a", "b"] * 600)
    target = table.pop("y") + (table["group"] == "b")
    table = with_gaps(table, 0.2)
    model = BayesianNetworkRegressor().fit(table[:600], target[:600])
    quantiles = model.predict(table[600:], quantiles=[0.1, 0.5, 0.9])
    is_below, has_gap = target[600:].to_numpy()[:, None] < quantiles, table[600:].isna().any(axis=1).to_numpy()
    for rows in (has_gap, ~has_gap):
        assert is_below[rows].mean(axis=0) == pytest.approx([0.1, 0.5, 0.9], abs=0.07)
