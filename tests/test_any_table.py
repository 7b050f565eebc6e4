"""Every public estimator runs on any table. CI repeats these tests with numba's bounds checks on."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator

import bnsuper
from bnsuper import BayesianNetwork, BayesianNetworkLearner
from tests.tables import N_LABELS, N_ROWS, draw_table

# Odd tables earn many remarks. pytest reports a failed bounds check inside a score as a UserWarning too.
pytestmark = [
    pytest.mark.bounds,
    pytest.mark.filterwarnings("ignore::UserWarning", "error::pytest.PytestUnraisableExceptionWarning"),
]
N_NEW = 12  # rows that are scored and predicted


def check_network(network, X):
    drawn = network.sample(N_NEW, random_state=0)
    assert list(drawn) == [*X, *network.hidden] and len(drawn) == N_NEW
    assert np.isfinite(network.log_prob(drawn)).all()
    assert np.isfinite(network.log_prob(X[:N_NEW])).all()
    assert np.isfinite(np.asarray(network.predict(X[:N_NEW].drop(columns="x"), "x"), float)).all()
    np.testing.assert_allclose(network.predict_proba(X[:N_NEW].drop(columns="group"), "group").sum(axis=1), 1)


def use_search(model, X, design):
    assert np.isfinite(model.fit(X, **design).score(X[:N_NEW]))
    check_network(model.network_, X)


def use_hidden_causes(model, X, design):
    rng = np.random.default_rng(0)
    items = pd.DataFrame(rng.normal(size=(len(X), 1)) + rng.normal(size=(len(X), 5)) / 2, X.index).add_prefix("item ")
    X = X.join(items.assign(**{"item 0": items["item 0"] > 0}))
    use_search(model, X, design)
    check_network(model.network_.update(X, **design), X)


def use_posterior(model, X, design):
    use_search(model, X.dropna(axis=1), {name: value for name, value in design.items() if X.notna().all(axis=None)})


def use_classifier(model, X, design):
    features = X.drop(columns="group")
    np.testing.assert_allclose(model.fit(features, X["group"], **design).predict_proba(features[:N_NEW]).sum(axis=1), 1)
    assert 0 <= model.score(features[:N_NEW], X["group"][:N_NEW]) <= 1


def use_regressor(model, X, design):
    features = X.drop(columns="x")
    assert np.isfinite(model.fit(features, X["x"], **design).predict(features[:N_NEW])).all()


def use_imputer(model, X, design):
    filled = model.set_output(transform="pandas").fit(X, **design).transform(X[:N_NEW])
    assert filled.loc[:, X.notna().any()].notna().all(axis=None)


def use_selector(model, X, design):
    features = X.drop(columns="group")
    assert model.fit(features, X["group"], **design).transform(features).shape == (len(X), model.get_support().sum())


def use_transformer(model, X, design):
    assert model.fit_transform(X, sample_weight=design.get("sample_weight")).shape == X.shape


def use_series(model, X, design):
    is_name = (X.nunique() > 50) & np.array([X[label].dtype.kind == "O" or label == "row number" for label in X])
    if len(X) >= 10:
        X = X.loc[:, ~is_name]
        assert len(model.fit(X).forecast(X, 3, n_samples=20)) == 3


USES = {
    "BayesianNetworkLearner": (use_search, {}),
    "COSPlus": (use_search, {}),
    "ConstrainedOptimalSearch": (use_search, {"local_models": "auto", "max_parents": 2}),
    "HillClimbing": (use_search, {"local_models": "auto", "continuous": "auto"}),
    "OrderSearch": (use_search, {}),
    "PosteriorConsensus": (use_posterior, {"max_parents": 2}),
    "BootstrapConsensus": (use_search, {"n_resamples": 3}),
    "BayesianNetworkClassifier": (use_classifier, {}),
    "BayesianNetworkRegressor": (use_regressor, {}),
    "BayesianNetworkImputer": (use_imputer, {}),
    "MarkovBlanketSelector": (use_selector, {}),
    "MMPCSuperstructure": (use_transformer, {}),
    "Discretizer": (use_transformer, {}),
    "TimeSeriesLearner": (use_series, {}),
    "HiddenCauseLearner": (use_hidden_causes, {}),
}
# The learner meets each number of rows twice. The others take turns, so that each meets other tables.
CASES = [("BayesianNetworkLearner", seed) for seed in range(2 * len(N_ROWS))]
CASES += [(name, 100 + turn * len(USES) + place) for place, name in enumerate(USES) for turn in range(6)]


def test_every_public_estimator_is_tried():
    public = {name: getattr(bnsuper, name) for name in bnsuper.__all__}
    assert set(USES) == {name for name, it in public.items() if isinstance(it, type) and issubclass(it, BaseEstimator)}


@pytest.mark.parametrize("name, seed", CASES)
def test_any_table(name, seed):
    use, parameters = USES[name]
    model = getattr(bnsuper, name)(**parameters)
    use(model.set_params(random_state=0) if "random_state" in model.get_params() else model, *draw_table(seed))


@pytest.mark.parametrize("n_labels", [n for n in N_LABELS if n > 50])
@pytest.mark.parametrize("is_ordered", [False, True])
def test_many_labels_leave_the_other_edges_alone(n_labels, is_ordered):
    rng = np.random.default_rng(0)
    x, e = rng.normal(size=(2, 2000))
    city = pd.Categorical(rng.integers(n_labels, size=2000), ordered=is_ordered)
    model = BayesianNetworkLearner().fit(pd.DataFrame({"x": x, "y": x + e, "city": city}))
    assert list(map(set, model.edges_)) == [{"x", "y"}]


@pytest.mark.parametrize("n_parents", [31, 33, 127, 129, 159, 161])
@pytest.mark.parametrize("kind", ["measurements", "constants"])
def test_a_family_of_very_many_parents(n_parents, kind):
    rng = np.random.default_rng(0)
    values = rng.gamma(2, size=(900, n_parents))
    X = pd.DataFrame(values if kind == "measurements" else np.zeros(values.shape, int)).add_prefix("parent ")
    edges = [(parent, child) for parent in X for child in ("x", "group")]
    X["x"], X["group"] = np.exp(values[:, 0] / 4), np.where(values[:, 1] > 2, "high", "low")
    if kind == "measurements" and n_parents > 159:  # too many for a logistic model, and far too many for a table
        with pytest.raises(ValueError, match="cells"):
            BayesianNetwork.from_data(X, edges, local_models="auto")
        return
    network = BayesianNetwork.from_data(X, edges, local_models="auto")
    check_network(network, X)
    assert np.isfinite(network.log_prob(X[["group"]][:1])).all()


@pytest.mark.parametrize("n_columns", [16, 17, 63, 64, 65, 199, 200])
def test_a_wide_chain(n_columns):
    flips = np.random.default_rng(0).random((300, n_columns)) < 0.1
    X = pd.DataFrame(np.logical_xor.accumulate(flips, axis=1))
    for model in (bnsuper.COSPlus(), bnsuper.HillClimbing()):
        pairs = set(map(frozenset, model.fit(X).edges_))
        assert len(pairs & {frozenset((j, j + 1)) for j in range(n_columns - 1)}) > 0.9 * (n_columns - 1)
        assert np.isfinite(model.score(X.iloc[:N_NEW].mask(flips[:N_NEW])))
