"""The local_models parameter, the levels of ordinal columns on their way to a search, and the class as a sink."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

from bnsuper import (
    BayesianNetwork,
    BayesianNetworkClassifier,
    BayesianNetworkLearner,
    BayesianNetworkRegressor,
    BootstrapConsensus,
    COSPlus,
    HillClimbing,
    Knowledge,
    MMPCSuperstructure,
)
from bnsuper.datasets import load_asia
from bnsuper.metrics import edge_strengths, network_score

GRADES = pd.CategoricalDtype(["low", "middle", "high", "top"], ordered=True)


def model_of(estimator):
    return estimator.network_._core.model


def ordinal_table(n_rows=500):
    rng = np.random.default_rng(0)
    dose = rng.choice([0, 1, 2, 5, 10], n_rows)
    grade = np.digitize(dose / 2 + rng.logistic(size=n_rows), [0.5, 2, 4])
    return pd.DataFrame({"dose": dose, "grade": pd.Categorical.from_codes(grade, dtype=GRADES)})


def levels_of(estimator):
    core = estimator.network_._core
    return {core.labels[j]: dict(zip(core.states[core.labels[j]], listed)) for j, listed in core.model.levels.items()}


LEVELS = {"dose": {dose: dose for dose in (0, 1, 2, 5, 10)}, "grade": dict(zip(GRADES.categories, range(4)))}


def test_a_wrong_value_is_refused_everywhere():
    table = ordinal_table()
    for call in (
        lambda: COSPlus(local_models="logistic").fit(table),
        lambda: BayesianNetwork.from_data(table, [], local_models=None),
        lambda: network_score([], table, local_models="best"),
        lambda: edge_strengths([], table, local_models="best"),
    ):
        with pytest.raises(ValueError, match="local_models"):
            call()


@pytest.mark.parametrize("target", ["dose", "grade"])
def test_features_and_classes_keep_their_levels(target):
    X = ordinal_table()
    y = X.pop(target)
    bootstrap = BootstrapConsensus(HillClimbing(local_models="auto"), n_resamples=3)
    for estimator in (None, bootstrap, make_pipeline(MMPCSuperstructure(), HillClimbing(local_models="auto"))):
        classifier = BayesianNetworkClassifier(estimator).fit(X, y)
        assert levels_of(classifier) == LEVELS and not model_of(classifier).is_plain
        assert classifier.classes_.tolist() == sorted(LEVELS[target])


def test_the_regressor_and_a_converted_carrier_keep_levels():
    table = ordinal_table()
    assert levels_of(BayesianNetworkRegressor().fit(table, np.sin(np.arange(500)))) == LEVELS
    pytest.importorskip("polars")
    steps = make_pipeline(MMPCSuperstructure().set_output(transform="polars"), HillClimbing(local_models="auto"))
    assert levels_of(steps.fit(table)[-1]) == LEVELS


def test_a_resample_that_lacks_a_value_keeps_the_levels_of_the_others():
    seen = []

    class Watched(HillClimbing):
        def _learn(self, problem, *arguments):
            seen.append(problem.data.dataset.levels[0].tolist())
            super()._learn(problem, *arguments)

    table = ordinal_table()
    table = table[(table["dose"] < 10) | (table.index == table["dose"].idxmax())]
    BootstrapConsensus(Watched(local_models="auto"), n_resamples=10).fit(table)
    assert {tuple(levels) for levels in seen} == {(0, 1, 2, 5, 10), (0, 1, 2, 5)}


def test_edge_strengths_follow_the_estimators_local_models():
    table = ordinal_table()
    model = BayesianNetworkLearner().fit(table)
    for local_models in (None, "plain"):
        scored = {"criterion": "bayes", "local_models": local_models or "auto"}
        gain = network_score(model, table, **scored) - network_score([], table, **scored)
        strengths = edge_strengths(model, table, criterion="auto", local_models=local_models)
        assert strengths["strength"].item() == pytest.approx(gain)
    assert model.network_score_ > network_score(model, table, criterion="bayes") + 1


def test_on_unordered_labels_the_default_classifier_is_the_plain_one():
    X = load_asia().sample(1000, random_state=0)
    y = X.pop("bronc")
    default, plain = (BayesianNetworkClassifier(inner).fit(X, y) for inner in (None, COSPlus()))
    assert np.array_equal(default.predict_proba(X), plain.predict_proba(X))


@pytest.fixture(scope="module")
def cancer():
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    return X.iloc[:, :10], y.rename("benign")


def test_the_class_becomes_a_sink_where_that_predicts_better():
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    model = BayesianNetworkClassifier().fit(X[1::2], y[1::2])
    assert set(model.markov_blanket_) == set(model.network_.parents["target"])
    by_sink, by_joint = (
        log_loss(y[::2], network.predict_proba(X[::2], "target"))
        for network in (model.network_, model.estimator_.network_)
    )
    assert by_sink < by_joint


def test_the_default_classifier_beats_plain_models(cancer):
    X, y = cancer
    default, plain = (BayesianNetworkClassifier(inner).fit(X[::2], y[::2]) for inner in (None, COSPlus()))
    ours, theirs = (log_loss(y[1::2], model.predict_proba(X[1::2])) for model in (default, plain))
    assert ours < min(0.8 * theirs, 0.25)


def test_the_class_stays_a_parent_where_that_predicts_better():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    X = rng.normal(size=(200, 6)) * (1 + 2 * y[:, None])  # the classes differ in spread alone
    classifier = BayesianNetworkClassifier().fit(X, y)
    assert classifier.network_ is classifier.estimator_.network_
    assert classifier.network_.edges == [(6, j) for j in range(6)]


def test_the_sink_follows_knowledge_and_max_parents(cancer):
    X, y = cancer

    def fit(**parameters):
        return BayesianNetworkClassifier(COSPlus(local_models="auto", **parameters)).fit(X, y)

    first, *_ = fit().network_.parents["benign"]
    knowledge = Knowledge(required=[("mean symmetry", "benign")], forbidden=[(first, "benign")])
    classifier = fit(knowledge=knowledge, max_parents=4)
    parents = classifier.network_.parents
    assert classifier.network_ is not classifier.estimator_.network_
    assert "mean symmetry" in parents["benign"] and first not in parents["benign"]
    assert max(map(len, parents.values())) <= 4
    assert ("benign", first) in fit(knowledge=Knowledge(required=[("benign", first)])).network_.edges


def test_the_sink_takes_weights_as_repeats(cancer):
    X, y = cancer
    weights = np.arange(len(X)) % 3
    rows = X.index.repeat(weights)
    weighted = BayesianNetworkClassifier().fit(X, y, sample_weight=weights)
    repeated = BayesianNetworkClassifier().fit(X.loc[rows], y[rows])
    assert weighted.network_ is not weighted.estimator_.network_
    assert weighted.predict_proba(X) == pytest.approx(repeated.predict_proba(X), abs=1e-3)


def test_the_sink_takes_gaps():
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(1200, 4))
    truth = expit(1.5 * (X @ [1, 1, -1, -1]))
    y = rng.random(1200) < truth
    classifier = BayesianNetworkClassifier().fit(np.where(rng.random(X.shape) < 0.1, np.nan, X), y)
    assert classifier.network_.parents[4] == (0, 1, 2, 3)
    assert np.abs(classifier.predict_proba(X)[:, 1] - truth).mean() < 0.04


def parents_of_last(table):
    knowledge = Knowledge(tiers=[list(table.columns[:-1]), ["y"]])
    return set(BayesianNetworkLearner(knowledge=knowledge).fit(table).network_.parents["y"])


@pytest.mark.parametrize("seed", range(3))
def test_a_proxy_of_a_cause_gets_no_edge(seed):
    rng = np.random.default_rng(seed)
    age = rng.normal(size=5000)
    marker, y = age + 0.3 * rng.normal(size=5000), rng.random(5000) < expit(2 * age)
    assert parents_of_last(pd.DataFrame({"age": age, "marker": marker, "y": y})) == {"age"}


@pytest.mark.parametrize("seed", range(3))
def test_five_weak_causes_are_all_found(seed):
    rng = np.random.default_rng(seed)
    causes = pd.DataFrame(rng.normal(size=(1000, 5)), columns=list("abcde"))
    assert parents_of_last(causes.assign(y=rng.random(1000) < expit(0.6 * causes.sum(axis=1)))) == set("abcde")


@pytest.mark.parametrize("seed", range(3))
def test_the_regressor_predicts_between_doses(seed):
    rng = np.random.default_rng(seed)
    dose = rng.choice(np.arange(0, 100, 10), (500, 1))
    regressor = BayesianNetworkRegressor().fit(dose, 2 * dose[:, 0] + rng.normal(size=500))
    assert regressor.predict([[85]]) == pytest.approx([170], abs=2)


def test_a_sink_that_wins_is_fitted_to_a_table_with_gaps(cancer, monkeypatch):
    monkeypatch.setattr("bnsuper.learning._sink._Trial.best_sink", lambda trial, *_: trial.chosen_sink)
    X, y = cancer[0].iloc[:, 2:9].copy(), cancer[1]
    X.iloc[::20, 0] = np.nan
    classifier = BayesianNetworkClassifier().fit(X[::2], y[::2])
    assert classifier.network_ is not classifier.estimator_.network_
    assert log_loss(y[1::2], classifier.predict_proba(X[1::2])) < 0.25  # a tuned logistic regression has 0.23
