"""The default learner on measurements that are not linear Gaussian."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from bnsuper import BayesianNetworkClassifier, BayesianNetworkLearner, TimeSeriesLearner

CHAIN = {("a", "b"), ("b", "c")}


def learn(table, **fit):
    return BayesianNetworkLearner(random_state=0).fit(table, **fit)


def curved_chain(seed, n=600):
    rng = np.random.default_rng(seed)
    a = rng.normal(size=n)
    b = a**2 + rng.laplace(size=n) / 2
    return pd.DataFrame({"c": np.exp(np.sin(b) + rng.normal(size=n) / 3), "b": b, "a": a, "d": rng.gamma(2, size=n)})


def pairs(edges):
    return set(map(frozenset, edges))


@pytest.mark.parametrize("seed", range(3))
def test_curves_give_directions(seed):
    assert set(learn(curved_chain(seed)).edges_) == CHAIN


def test_heavy_tails_give_directions():
    a, e = np.random.default_rng(0).laplace(size=(2, 1000))
    assert learn(pd.DataFrame({"effect": a + e, "cause": a})).edges_ == [("cause", "effect")]


@pytest.mark.parametrize("scale, shift", [(1e100, 0), (1e-100, 0), (3.7, -1000), (0.01, 5)])
def test_units_leave_the_graph_alone(scale, shift):
    table = curved_chain(0) * scale + shift
    model = learn(table)
    assert set(model.edges_) == CHAIN
    assert np.isfinite(model.score_samples(table)).all()
    assert np.isfinite(model.network_.sample(100, random_state=0).to_numpy()).all()


def test_three_values_and_a_huge_outlier_give_a_finite_model():
    table = curved_chain(1)
    table["three"] = np.digitize(table["a"], [-1, 1]) * 0.5
    table.loc[0, "d"] = 1e6
    model = BayesianNetworkLearner(continuous=list(table), random_state=0).fit(table)
    assert np.isfinite(model.score_samples(table)).all()
    assert np.isfinite(model.score(table * 50))
    assert pairs(CHAIN) <= pairs(model.edges_)
    assert not any("d" in edge for edge in model.edges_)


def test_linear_gaussian_families_stay_plain():
    values = np.random.default_rng(0).normal(size=(2000, 8)).cumsum(axis=1)
    assert not learn(values).network_.describe()["model"].str.contains("flexible").any()
    assert learn(values).network_score_ == BayesianNetworkLearner(local_models="plain").fit(values).network_score_


NOISE = {
    "skewed": lambda rng, shape: rng.lognormal(sigma=1.5, size=shape),
    "rounded": lambda rng, shape: rng.lognormal(size=shape).round(1),
    "mostly zero": lambda rng, shape: rng.lognormal(size=shape) * (rng.random(shape) > 0.8),
    "heavy-tailed": lambda rng, shape: rng.standard_t(1.5, size=shape),
}


@pytest.mark.parametrize("name", NOISE)
@pytest.mark.parametrize("design", ["simple", "weighted", "repeated"])
def test_independent_columns_get_next_to_no_edges(name, design):
    rng = np.random.default_rng(0)
    values = NOISE[name](rng, (500, 12))
    if design == "repeated":
        values = np.vstack([values, values[:50]])
    weights = rng.exponential(size=500) if design == "weighted" else None
    assert len(learn(values, sample_weight=weights).edges_) <= 2  # of 66 pairs


def test_a_wide_table_of_rare_counts_gets_next_to_no_edges():
    values = NOISE["mostly zero"](np.random.default_rng(0), (44, 100))
    assert len(learn(values).edges_) <= 5


def fraud_table(seed):
    rng = np.random.default_rng(seed)
    fraud = rng.random(3000) < 0.01
    return pd.DataFrame(
        {"fraud": fraud, "amount": rng.normal(100, 20, 3000) + 1000 * fraud, "z": rng.normal(size=3000)}
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_event_keeps_its_edge(seed):
    assert pairs(learn(fraud_table(seed)).edges_) == pairs([("fraud", "amount")])


def test_the_classifier_sees_a_rare_event():
    train, test = fraud_table(0), fraud_table(1)
    model = BayesianNetworkClassifier().fit(train[["amount", "z"]], train["fraud"])
    assert roc_auc_score(test["fraud"], model.predict_proba(test[["amount", "z"]])[:, 1]) == 1


def test_measurements_that_are_extreme_together_are_joined():
    rng = np.random.default_rng(0)
    is_storm, (a, b, z) = rng.random(3000) < 0.01, rng.normal(size=(3, 3000))
    table = pd.DataFrame({"wind": a + 40 * is_storm, "damage": b + 60 * is_storm, "z": z})
    assert pairs(learn(table).edges_) == pairs([("wind", "damage")])


def test_a_rare_promotion_moves_the_next_sales():
    rng = np.random.default_rng(0)
    promotion, (e, z) = rng.random(2000) < 0.01, rng.normal(size=(2, 2000))
    table = pd.DataFrame({"promotion": promotion, "sales": 100 + 5 * e + 300 * np.roll(promotion, 1), "z": z})
    assert TimeSeriesLearner().fit(table).links_.to_numpy()[:, :3].tolist() == [["promotion", "sales", 1]]
