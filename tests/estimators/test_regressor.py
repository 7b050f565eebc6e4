import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from bnsuper import (
    BayesianNetworkClassifier,
    BayesianNetworkRegressor,
    BootstrapConsensus,
    COSPlus,
    Discretizer,
    HillClimbing,
    Knowledge,
    MMPCSuperstructure,
)

rng = np.random.default_rng(0)
X = pd.DataFrame({"x": rng.normal(size=2000), "group": rng.choice(["a", "b"], 2000), "few": rng.integers(3, size=2000)})
MEAN, DEVIATION = 2 * X["x"] + 5 * (X["group"] == "b"), np.where(X["group"] == "b", 2, 0.5)
y = (MEAN + DEVIATION * rng.normal(size=2000)).rename("y")


@parametrize_with_checks([BayesianNetworkRegressor()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "estimator", [None, make_pipeline(MMPCSuperstructure(), HillClimbing()), BootstrapConsensus(n_resamples=3)]
)
def test_mean_and_spread_approach_the_truth(estimator):
    model = BayesianNetworkRegressor(estimator).fit(X, y)
    mean, deviation = model.predict(X, return_std=True)
    assert model.markov_blanket_ == ["x", "group"]
    assert np.abs(mean - MEAN).mean() < 0.1
    assert deviation == pytest.approx(DEVIATION, rel=0.1)
    mean, deviation = model.predict(X.assign(group=None), return_std=True)
    assert np.abs(mean - 2 * X["x"] - 2.5).mean() < 0.2
    assert deviation.mean() == pytest.approx(np.sqrt(2.125 + 2.5**2), rel=0.1)


@pytest.mark.parametrize(
    ("inner", "outer", "expected"),
    [
        (None, "auto", [1, 0, 0]),
        (["x", "few"], "auto", [1, 0, 1]),
        (["x", "few", "y"], None, [1, 0, 1]),
        ([True, False, True], "auto", [1, 0, 1]),
        (["x"], [0], [1, 0, 0]),
    ],
)
def test_which_columns_are_continuous(inner, outer, expected):
    model = BayesianNetworkRegressor(HillClimbing(continuous=inner), continuous=outer)
    model.fit(pl.from_pandas(X), (y > 2).astype(int))
    assert model.is_continuous_.tolist() == expected
    assert model.estimator_.is_continuous_.tolist() == [*expected, True]


def test_refusals():
    with pytest.raises(ValueError, match="target is unknown"):
        BayesianNetworkRegressor().fit(X, y.mask(y > 5))
    with pytest.raises(ValueError, match="estimator must be"):
        BayesianNetworkRegressor(make_pipeline(Discretizer(), COSPlus())).fit(X, y)


def test_the_classifier_reads_measurements():
    table = X.assign(x=X["x"] + 2 * (X["group"] == "b"))
    classes = table.pop("group")
    model = BayesianNetworkClassifier().fit(table, classes)
    assert model.is_continuous_.tolist() == [True, False]
    assert np.abs(model.predict_proba(table)[:, 1] - expit(2 * table["x"] - 2)).mean() < 0.02


def test_the_classifier_points_a_measured_target_to_the_regressor():
    with pytest.raises(ValueError, match="BayesianNetworkRegressor"):
        BayesianNetworkClassifier().fit(X, y)
    with pytest.warns(UserWarning, match="looks like a measurement"):
        BayesianNetworkClassifier().fit(X[["group"]], (2 * y).round())


@pytest.mark.parametrize("local_models", ["plain", "auto"])
def test_quantiles_approach_those_of_a_normal_and_of_a_mixture(local_models):
    model, levels = BayesianNetworkRegressor(HillClimbing(local_models=local_models)).fit(X, y), [0.9, 0.025, 0.4]
    truth = norm.ppf(levels, MEAN.to_numpy()[:, None], DEVIATION[:, None])
    found = model.predict(X, quantiles=levels)
    assert np.abs(found - truth).mean() < 0.12
    assert np.array_equal(model.predict(X, quantiles=0.4), found[:, 2])
    errors = model.predict(X[:20].assign(group=None), quantiles=levels) - 2 * X[["x"]][:20].to_numpy()
    assert np.abs((norm.cdf(errors, 0, 0.5) + norm.cdf(errors, 5, 2)) / 2 - levels).mean() < 0.02


def test_quantiles_follow_lopsided_errors_at_an_unseen_dose():
    rng = np.random.default_rng(1)
    dose = rng.choice(np.arange(0, 100, 10), (3000, 1))
    model = BayesianNetworkRegressor().fit(dose, dose[:, 0] / 10 + rng.exponential(size=3000))
    levels = np.array([0.05, 0.5, 0.9])
    truth = np.array([[8.5], [2.0]]) - np.log(1 - levels)
    assert model.predict([[85], [20]], quantiles=levels) == pytest.approx(truth, abs=0.2)


def test_a_far_quantile_reaches_a_rare_group():
    rng = np.random.default_rng(0)
    group = pd.DataFrame({"group": ["rare"] * 10 + ["usual"] * 29_990})
    model = BayesianNetworkRegressor(HillClimbing()).fit(group, rng.normal(1000 * (group["group"] == "rare")))
    assert model.predict(group[:1].assign(group=None), quantiles=0.9999) == pytest.approx([1000], abs=3)


def test_wrong_quantiles_are_refused():
    model = BayesianNetworkRegressor(HillClimbing()).fit(X, y)
    for wrong in (0, 1, 95, True, np.nan, "median", [], [[0.5]], [0.5, None]):
        with pytest.raises(ValueError, match="quantiles"):
            model.predict(X, quantiles=wrong)
    with pytest.raises(ValueError, match="return_std must be False"):
        model.predict(X, return_std=True, quantiles=0.5)


def test_intervals_allow_for_the_error_of_a_fit_to_few_rows():
    rng, shares = np.random.default_rng(0), []
    edges = [(j, 8) for j in range(8)]
    for _ in range(12):
        X = rng.normal(size=(540, 8))
        y = X.sum(axis=1) + rng.normal(size=540)
        model = BayesianNetworkRegressor(HillClimbing(knowledge=Knowledge(required=edges))).fit(X[:40], y[:40])
        low, high = model.predict(X[40:], quantiles=[0.025, 0.975]).T
        shares.append(np.mean((low < y[40:]) & (y[40:] < high)))
    assert np.mean(shares) == pytest.approx(0.95, abs=0.025)
