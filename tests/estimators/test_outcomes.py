"""The default learner and the regressor on piles, counts, interactions and long tables."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import RidgeCV

from bnsuper import (
    BayesianNetwork,
    BayesianNetworkLearner,
    BayesianNetworkRegressor,
    Knowledge,
    TimeSeriesLearner,
    causal,
)
from tests.outcomes import OUTCOMES, draw_outcome

CAUSES = [("a", "y"), ("b", "y")]


def joined(table, is_last):
    knowledge = Knowledge(tiers=[list(table.columns.drop("y")), ["y"]]) if is_last else None
    return set(map(frozenset, BayesianNetworkLearner(knowledge=knowledge).fit(table).edges_))


@pytest.mark.parametrize("name", OUTCOMES)
@pytest.mark.parametrize("is_last", [False, True])
def test_an_outcome_is_joined_to_its_causes_alone(name, is_last):
    for seed in range(2):
        assert joined(draw_outcome(name, seed), is_last) == set(map(frozenset, CAUSES))


@pytest.mark.parametrize("is_binary", [False, True])
def test_a_cause_whose_sign_another_decides(is_binary):
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 3000))
    y = rng.random(3000) < expit(2 * a * np.sign(b))
    table = pd.DataFrame({"a": a, "b": b > 0 if is_binary else b, "noise": noise, "y": y})
    assert joined(table, True) == set(map(frozenset, CAUSES))


def test_an_xor_among_many_columns():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((3000, 14)) < 0.5, columns=list("cdefghaijklbmn"))
    table["y"] = rng.normal(size=3000) + np.where(table["a"] ^ table["b"], 1, -1)
    assert joined(table, True) == set(map(frozenset, CAUSES))


def test_a_weak_parent_on_a_long_table():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 50_000))
    table = pd.DataFrame({"a": a, "b": b, "noise": noise, "y": np.exp((a + 0.08 * b + rng.laplace(size=50_000)) / 2)})
    assert joined(table, False) == set(map(frozenset, CAUSES))


def test_a_floor_hides_no_confounder():
    rng = np.random.default_rng(0)
    z, e = rng.normal(size=(2, 3000))
    table = pd.DataFrame({"z": z, "t": rng.random(3000) < expit(2 * z), "y": 5000 * np.maximum(1.6 + z + e, 0)})
    model = BayesianNetworkLearner(knowledge=Knowledge(tiers=[["z"], ["t"], ["y"]])).fit(table)
    effect = causal.effect(model, table, "t", "y", values=(False, True))
    assert model.network_.parents["y"] == ("z",) and effect.low <= 0 <= effect.high


@pytest.mark.parametrize("name", OUTCOMES)
def test_the_network_agrees_with_its_rows(name):
    table = draw_outcome(name, 0)
    network, y = BayesianNetwork.from_data(table, CAUSES, local_models="auto", continuous=list(table)), table["y"]
    drawn, predicted = network.sample(200_000, random_state=0), network.predict(table.drop(columns="y"), "y")
    for rows, drawn_rows in ((y.notna(), drawn["y"].notna()), *((table[v] > 0, drawn[v] > 0) for v in "ab")):
        error = max(y[rows].std(), y.std()) / np.sqrt(rows.sum())
        assert [predicted[rows].mean(), drawn["y"][drawn_rows].mean()] == pytest.approx(
            [y[rows].mean()] * 2, abs=2 * error
        )
    pile, share = y.mode()[0], y.value_counts(normalize=True).iloc[0]
    if name not in ("one slip", "fanned product", "rounded wait"):  # which have no pile
        assert (drawn["y"] == pile).mean() == pytest.approx(share, abs=2 * np.sqrt(share * (1 - share) / len(y)))
        assert (pile > y.min() or drawn["y"].min() == pile) and (pile < y.max() or drawn["y"].max() == pile)


def test_the_regressor_keeps_the_mean_of_rare_claims():
    table = draw_outcome("rare claims", 1)
    X, y = table.drop(columns="y"), table["y"]
    model = BayesianNetworkRegressor().fit(X, y)
    drawn = model.network_.sample(100_000, random_state=0)["y"]
    assert model.predict(X).mean() == pytest.approx(y.mean(), abs=2 * y.sem())
    assert (drawn > 0).mean() == pytest.approx((y > 0).mean(), abs=0.005) and drawn.min() == 0


def test_one_slip_adds_only_its_own_share_to_a_prediction():
    x, e = np.random.default_rng(0).normal(size=(2, 3000))
    y = np.where(np.arange(3000) == 7, 999, x + e / 2)
    predicted = BayesianNetworkRegressor().fit(x[:, None], y).predict([[0.0], [2.0], [3.0]])
    assert predicted == pytest.approx(np.array([0, 2, 3]) + 999 / 3000, abs=0.1)


def test_the_regressor_shrinks_many_weak_predictors():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2300, 40))
    y = X @ rng.normal(0, 0.12, 40) + rng.normal(size=2300)
    ours, ridge = (
        model.fit(X[:300], y[:300]).score(X[300:], y[300:])
        for model in (BayesianNetworkRegressor(), RidgeCV(np.geomspace(1, 1000, 20)))
    )
    assert ours > ridge - 0.01 > 0.2


def test_a_curve_goes_on_along_its_slope_and_do_says_so():
    x, e = np.random.default_rng(0).uniform(-2, 2, (2, 2000))
    table = pd.DataFrame({"x": x, "y": np.logaddexp(0, 4 * x) + e / 4})
    network = BayesianNetwork.from_data(table, [("x", "y")], local_models="auto")
    assert network.query("y", do={"x": 1.9})["mean"] == pytest.approx(7.6, abs=0.2)
    with pytest.warns(UserWarning, match="do sets 'x' beyond the values"):
        assert network.query("y", do={"x": 3})["mean"] == pytest.approx(12, rel=0.15)


GROWTH = {
    "line": lambda t, e: t + e,
    "walk": lambda t, e: np.cumsum(1 + e / 2),
    "exponential": lambda t, e: np.exp(t / 50 + e / 200),
    "square": lambda t, e: (t / 10) ** 2 + e / 2,
    "root": lambda t, e: 100 * np.sqrt(t + 5) + e,
    "running count": lambda t, e: np.cumsum(np.exp(1 + e).round()),
}


@pytest.mark.parametrize("name", GROWTH)
@pytest.mark.parametrize("n_steps", [60, 300])
def test_a_growing_series_is_not_forecast_to_fall(name, n_steps):
    e, other = np.random.default_rng(0).normal(size=(2, n_steps))
    table = pd.DataFrame({"y": GROWTH[name](np.arange(n_steps), e) + 0.5, "other": other})
    forecast = TimeSeriesLearner().fit(table).forecast(table, 12)["y"]
    assert (np.diff([table["y"].iloc[-1], *forecast]) > 0).all()


@pytest.fixture
def features():
    a, b, e = np.random.default_rng(0).normal(size=(3, 700))
    return pd.DataFrame({"a": a, "b": b}), e


def test_a_certain_gate_does_not_turn_back_past_the_range(features):
    X, _ = features
    predicted = (
        BayesianNetworkRegressor().fit(X, X["a"].clip(0).rename("y")).predict(pd.DataFrame({"a": [2, 4, 5], "b": 0}))
    )
    assert predicted == pytest.approx([2, 4, 5], rel=0.2)


def test_one_far_feature_leaves_the_regression(features):
    X, e = features
    y = (X["a"] + e / 2).rename("y")
    model = BayesianNetworkRegressor().fit(X.mask(np.eye(700, 2, dtype=bool), 999), y)
    assert model.predict(pd.DataFrame({"a": [-2, 2], "b": 0})) == pytest.approx([-2, 2], abs=0.25)


@pytest.mark.parametrize("n_far, value", [(1, 1e6), (14, 999)])
def test_far_targets_leave_the_quantiles(features, n_far, value):
    X, e = features
    model = BayesianNetworkRegressor().fit(X, np.where(np.arange(700) < n_far, value, X["a"] + e / 2))
    quartiles = model.predict(pd.DataFrame({"a": [2], "b": 0}), quantiles=[0.25, 0.5, 0.75])[0]
    assert quartiles == pytest.approx([1.66, 2, 2.34], abs=0.15)


def test_three_rows_above_a_floor_keep_their_mean(features):
    y = pd.Series(np.append([2, 3, 45.12], np.zeros(697)))
    predicted = BayesianNetworkRegressor().fit(features[0], y).predict(features[0])
    assert y.mean() / 2 < predicted.mean() < y.mean() + y.sem()


@pytest.mark.parametrize("is_count", [False, True])
def test_groups_that_lie_far_apart_keep_their_means(is_count):
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=700)
    amounts = (rng.random(700) < 0.6) * np.exp(rng.normal(size=700) / 2) * 100.0**group
    y = rng.poisson(np.array([0.05, 3, 200])[group]) if is_count else amounts
    table = pd.DataFrame({"group": np.array(list("pqr"))[group], "y": y})
    network = BayesianNetwork.from_data(table, [("group", "y")], local_models="auto", continuous=["y"])
    rows, drawn = (own.groupby("group", observed=True)["y"] for own in (table, network.sample(100_000, random_state=0)))
    assert (np.abs(drawn.mean().to_numpy() - rows.mean()) < 3 * rows.sem()).all()


def test_draws_are_the_decimals_that_were_typed():
    y = np.random.default_rng(0).gamma(2, size=1000).round(1) + 0.2
    drawn = BayesianNetworkLearner().fit(y.round(1)[:, None]).network_.sample(1000, random_state=0)[0]
    assert (drawn == drawn.round(1)).all()
