"""The imputer and the selector."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from bnsuper import BayesianNetworkImputer, BayesianNetworkLearner, HillClimbing, MarkovBlanketSelector

CHEAP = HillClimbing(continuous="auto")


def mixed(n=300):
    """kind -> size -> mass, kind -> flag, and noise apart."""
    rng = np.random.default_rng(0)
    is_big = rng.random(n) < 0.5
    size = 10 * is_big + rng.normal(size=n)
    columns = {
        "kind": np.where(is_big, "big", "small"),
        "size": size.astype(np.float32),
        "flag": pd.array(is_big ^ (rng.random(n) < 0.1), "boolean"),
        "noise": pd.Categorical(rng.choice(["lo", "hi"], n), ["lo", "hi"], ordered=True),
        "mass": 2 * size + rng.normal(size=n),
    }
    return pd.DataFrame(columns, index=np.arange(n)[::-1] + 7)


TABLE = mixed()
HIDDEN = np.arange(len(TABLE))[:, None] % 20 == np.arange(5)
GAPPY = TABLE.mask(HIDDEN)


@pytest.mark.filterwarnings("ignore:No features were selected")
@parametrize_with_checks([BayesianNetworkImputer(CHEAP), MarkovBlanketSelector(CHEAP)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def imputer():
    return BayesianNetworkImputer(CHEAP).fit(GAPPY)


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_gaps_are_filled_and_all_else_is_kept(imputer, output):
    filled = imputer.set_output(transform=output).transform(GAPPY)
    assert filled.notna().all(axis=None)
    assert GAPPY.isna().sum().sum() == HIDDEN.sum()
    pd.testing.assert_frame_equal(filled.mask(HIDDEN), GAPPY)
    assert filled["kind"].equals(TABLE["kind"])
    assert (filled["mass"] - TABLE["mass"]).abs().max() < 4


def test_polars_in_and_out(imputer):
    pl = pytest.importorskip("polars")
    filled = imputer.set_output(transform="polars").transform(GAPPY)
    assert (filled.schema["size"], filled.schema["flag"], filled.columns) == (pl.Float32, pl.Boolean, list(TABLE))
    assert imputer.set_output(transform="default").transform(pl.from_pandas(GAPPY)).equals(filled)
    selector = MarkovBlanketSelector(CHEAP).set_output(transform="pandas")
    kept = selector.fit_transform(filled.drop("mass"), filled["mass"])
    assert kept.dtypes.to_dict() == {"size": np.float32}


def test_an_imputer_fitted_on_an_array_takes_a_frame_by_position():
    numbers = GAPPY[["size", "mass"]].astype(float)
    fitted = BayesianNetworkImputer(CHEAP).fit(numbers.to_numpy())
    with pytest.warns(UserWarning, match="fitted without feature names"):
        assert np.array_equal(fitted.transform(numbers), fitted.transform(numbers.to_numpy()))


def test_a_column_with_no_value_is_named():
    with pytest.warns(UserWarning, match="'blank'") as caught:
        BayesianNetworkImputer(CHEAP).fit(TABLE[["kind", "flag"]].assign(blank=None))
    assert any("gaps will stay" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("role", [BayesianNetworkImputer, MarkovBlanketSelector])
def test_parameters_reach_the_inner_estimator(role):
    X, y = TABLE[["kind"]].assign(count=np.arange(len(TABLE)) % 5), TABLE["flag"]
    assert role(CHEAP, continuous=["count"]).fit(X, y).is_continuous_.tolist() == [False, True]
    assert role(HillClimbing()).fit(TABLE[["mass"]].round(), y).is_continuous_.tolist() == [True]
    assert isinstance(role().set_params(estimator__max_parents=1).estimator, BayesianNetworkLearner)
    with pytest.raises(ValueError, match="disagree on 'count'"):
        role(HillClimbing(continuous=[]), continuous=["count"]).fit(X, y)
    with pytest.raises(ValueError, match="one of the searches"):
        role(StandardScaler()).fit(X, y)


@pytest.mark.parametrize(("target", "blanket"), [("mass", ["size"]), ("kind", ["size", "flag"])])
def test_the_blanket_of_a_continuous_or_discrete_target(target, blanket):
    X = GAPPY.drop(columns=target)
    selector = MarkovBlanketSelector(CHEAP).set_output(transform="pandas").fit(X, TABLE[target])
    pd.testing.assert_frame_equal(selector.transform(X), X[blanket])
    assert selector.get_feature_names_out().tolist() == selector.markov_blanket_ == blanket
    assert (target in selector.network_.continuous) == (target == "mass")


def test_both_sit_in_front_of_any_model_and_take_weights_and_interventions():
    X, y = TABLE[["kind", "noise"]].mask(HIDDEN[:, :2]), TABLE["mass"]
    steps = [BayesianNetworkImputer(CHEAP), MarkovBlanketSelector(CHEAP)]
    assert make_pipeline(*steps, OrdinalEncoder(), LinearRegression()).fit(X, y).score(X, y) > 0.7
    X, y = TABLE[["kind", "noise"]], TABLE["flag"]
    weights, was_set = np.arange(len(X)) % 3, pd.DataFrame({"kind": X["noise"] == "hi"})
    with config_context(enable_metadata_routing=True):
        pipeline = clone(make_pipeline(*steps)).fit(X, y, sample_weight=weights, interventions=was_set)
    rows = np.repeat(np.arange(len(X)), weights)
    for step, table in zip(pipeline, [X, X.assign(flag=y)]):
        direct = clone(CHEAP).fit(table.iloc[rows], interventions=was_set.iloc[rows])
        assert step.estimator_.network_score_ == pytest.approx(direct.network_score_)
