import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from bnsuper import (
    BayesianNetwork,
    BayesianNetworkClassifier,
    BayesianNetworkImputer,
    BayesianNetworkLearner,
    BayesianNetworkRegressor,
    BootstrapConsensus,
    Knowledge,
    MarkovBlanketSelector,
    MMPCSuperstructure,
    PosteriorConsensus,
    causal,
)
from bnsuper.metrics import check_fit, edge_strengths

from .tables import levelled, pairs, visits

TRUE = pairs([("x0", "x1")])
OF_VISITS = pairs([("age", "pain"), ("dose", "pain"), ("dose", "slept")])
FORMATS = Path(__file__).parents[1] / "formats"


def learner(unit="unit", **parameters):
    return BayesianNetworkLearner(unit=unit, **parameters)


@pytest.fixture(scope="module")
def split():
    table = visits(n_visits=16)
    return table[table.index % 4 > 0], table[table.index % 4 == 0]


@pytest.fixture(scope="module")
def model(split):
    return learner("patient").fit(split[0])


@pytest.mark.parametrize("sizes", [[25] * 60, [200] * 8, [3] * 400, list(range(1, 50))], ids=len)
def test_levels_bring_under_half_a_wrong_pair_on_average(sizes):
    assert sum(len(pairs(learner().fit(levelled(sizes, seed)).edges_) ^ TRUE) for seed in range(4)) < 2


@pytest.mark.parametrize("sizes", [[25] * 60, [3] * 400], ids=len)
def test_levels_that_are_related_are_no_edge(sizes):
    table = levelled(sizes, spread=0.5)
    table[["x0", "x2", "x3"]] += 2 * np.random.default_rng(1).normal(size=(len(sizes), 1))[table["unit"]]
    table["x1"] += 1.4 * np.random.default_rng(1).normal(size=len(sizes))[table["unit"]]
    assert pairs(learner().fit(table).edges_) == TRUE


def test_every_kind_of_column_takes_offsets(model):
    assert pairs(model.edges_) == OF_VISITS
    has_offsets = model.network_.describe()["model"].str.contains("offsets")
    assert has_offsets[has_offsets].index.tolist() == ["dose", "pain", "slept", "mood", "cost"]
    assert len(model.is_continuous_) == len(model.adjacency_matrix_) == model.n_features_in_ - 1


def test_without_levels_the_curves_are_those_of_the_ordinary_learner():
    table = levelled([10] * 60, spread=0).assign(x2=lambda own: own["x2"] / 3 + own["x3"] * own["x4"])
    with_unit, without = learner().fit(table), BayesianNetworkLearner().fit(table.drop(columns="unit"))
    assert pairs(with_unit.edges_) == pairs(without.edges_) == TRUE | pairs([("x3", "x2"), ("x4", "x2")])


def test_constants_of_the_units_count_once():
    rng, units = np.random.default_rng(0), np.arange(6000) // 30
    constants = rng.normal(size=(8, 200))
    constants[1] += 0.5 * constants[0]
    table = pd.DataFrame(constants.T[units]).add_prefix("x").assign(unit=units)
    table["y"] = 0.5 * table["x2"] + rng.normal(size=200)[units] + rng.normal(size=6000)
    assert pairs(learner().fit(table).edges_) == TRUE | pairs([("x2", "y")])


def test_a_known_unit_gets_its_offset_and_a_new_one_none(model, split):
    held, network = split[1], model.network_
    strangers = held.assign(patient="new")
    assert model.score(held) > model.score(strangers) + 1
    np.testing.assert_allclose(network.log_prob(strangers), network.log_prob(held.drop(columns="patient")))
    mixed = held.assign(patient=held["patient"].where(held.index % 8 == 0, "new"))
    expected = np.where(held.index % 8 == 0, model.score_samples(held), model.score_samples(strangers))
    np.testing.assert_allclose(model.score_samples(mixed), expected)
    assert (network.predict(held, "pain") - held["pain"]).std() < 1.2
    assert network.residuals(held)["pain"].std() == pytest.approx(1, abs=0.15)


def test_group_k_fold_scores_new_units():
    table = levelled([25] * 30)
    scores = cross_val_score(learner(), table, groups=table["unit"], cv=GroupKFold(3))
    assert scores.mean() == pytest.approx(-6 * np.log(2 * np.pi * np.e * 2) / 2, abs=0.6)


def test_the_unit_may_be_given_in_any_way():
    table = levelled([10] * 30, n_columns=3)
    expected, first = learner().fit(table).score_samples(table), table[["unit", "x0", "x1", "x2"]]
    for X, unit in [(table.set_index("unit"), "unit"), (pl.from_pandas(first), "unit"), (first.to_numpy(), 0)]:
        fitted = learner(unit).fit(X)
        np.testing.assert_allclose(fitted.score_samples(X), expected)
        np.testing.assert_allclose(fitted.network_.log_prob(X), expected)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"unit": "nurse"}, "no column"),
        ({"unit": ["unit"]}, "one column"),
        ({"unit": "gappy"}, "missing value in row 3"),
        ({"local_models": "plain"}, "local_models='auto'"),
        ({"criterion": "bge"}, "criterion='bayes'"),
    ],
)
def test_what_cannot_be_done_is_named(parameters, message):
    table = levelled([10] * 10).assign(gappy=lambda own: own["unit"].where(own.index != 3))
    with pytest.raises(ValueError, match=message):
        learner(**parameters).fit(table if parameters.get("unit") == "gappy" else table.drop(columns="gappy"))


def test_gaps_weights_and_weightless_units(split):
    rng, table = np.random.default_rng(0), split[0]
    gappy = table.mask(rng.random(table.shape) < 0.1).assign(patient=table["patient"])
    weights = rng.uniform(0.7, 1.3, len(table)) * (table["patient"] != "p0")
    fitted = learner("patient").fit(gappy, sample_weight=weights)
    assert pairs(fitted.edges_) == OF_VISITS
    assert fitted.score(split[1]) > fitted.score(split[1].assign(patient="p0")) + 1


def test_a_sample_has_units_like_the_tables(model, split):
    drawn = model.network_.sample(6000, random_state=0)
    units = drawn.groupby("patient")
    assert set(units.size()[:-1]) == {12}
    assert units["age"].nunique().max() == units["sex"].nunique().max() == 1
    assert units["dose"].std().mean() == pytest.approx(1, abs=0.1)
    assert units["dose"].mean().std() == pytest.approx(split[0].groupby("patient")["dose"].mean().std(), abs=0.15)
    assert (model.network_.sample(30, do={"dose": 1.0})["dose"] == 1).all()
    assert model.network_.sample(30, evidence={"slept": True})["patient"].is_unique
    assert model.network_.sample(0).shape == (0, 8)


def test_the_offsets_are_saved(model, split, tmp_path):
    model.network_.save(tmp_path / "network.json")
    for copy in (BayesianNetwork.load(tmp_path / "network.json"), pickle.loads(pickle.dumps(model.network_))):
        np.testing.assert_allclose(copy.log_prob(split[1]), model.network_.log_prob(split[1]))
        pd.testing.assert_frame_equal(copy.sample(40, random_state=0), model.network_.sample(40, random_state=0))


def test_a_file_of_version_5_keeps_its_probabilities():
    rows = pd.read_csv(FORMATS / "network_v5.csv")
    network, expected = BayesianNetwork.load(FORMATS / "network_v5.json"), rows.pop("log_prob")
    np.testing.assert_allclose(network.log_prob(rows), expected, rtol=1e-9)


def test_a_counterfactual_uses_the_slope_within_units():
    rng, units = np.random.default_rng(0), np.arange(2000) // 50
    level = rng.normal(size=40)[units]
    x = 2 * level + rng.normal(size=2000)
    table = pd.DataFrame({"unit": units, "x": x, "y": 6 * level - x + rng.normal(size=2000)})
    fitted = learner(knowledge=Knowledge(tiers=[["x"], ["y"]])).fit(table)
    rows = table[table["x"].abs() < 2][:20]
    moved = fitted.network_.counterfactual(rows, {"x": rows["x"] + 1})
    np.testing.assert_allclose(moved["y"] - rows["y"], -1, atol=0.15)
    assert moved["unit"].equals(rows["unit"])
    effect = causal.effect(fitted.network_, table, "x", "y", shift=0.3)
    assert effect.low < -0.3 < effect.high < -0.2


def test_the_predictors_follow_the_units(split):
    (table, held), search = split, learner("patient")
    features = table.columns.drop("pain")
    regressor = BayesianNetworkRegressor(search).fit(table[features], table["pain"])
    assert (
        regressor.score(held[features], held["pain"])
        > 0.85
        > regressor.score(held[features].assign(patient="?"), held["pain"])
    )
    selector = MarkovBlanketSelector(search).fit(table[features], table["pain"])
    assert selector.get_feature_names_out().tolist() == ["age", "dose"]
    features = table.columns.drop("slept")
    classifier = BayesianNetworkClassifier(search).fit(table[features], table["slept"])
    known, new = (classifier.score(X, held["slept"]) for X in (held[features], held[features].assign(patient="?")))
    assert known > new + 0.05


def test_the_imputer_fills_from_the_unit(split):
    table, held = split
    gappy = held.assign(age=held["age"].where(held.index % 16 > 0), pain=np.nan)
    filled = BayesianNetworkImputer(learner("patient")).fit(table).transform(gappy)
    pd.testing.assert_frame_equal(filled.drop(columns="pain"), held.drop(columns="pain"))
    assert (filled["pain"] - held["pain"]).std() < 1.2


def test_the_posterior_and_the_bootstrap_follow_the_units():
    table = levelled([25] * 40, n_columns=5)
    for estimator in (PosteriorConsensus(unit="unit"), BootstrapConsensus(learner(), n_resamples=10)):
        strengths = estimator.fit(table).edge_strengths_
        assert pairs(strengths.loc[strengths["strength"] > 0.3, ["source", "target"]].to_numpy()) == TRUE
        assert estimator.score(table) > estimator.score(table.assign(unit=-1)) + 1


def test_a_graph_that_ignored_the_units_is_not_used():
    table = levelled([25] * 40, n_columns=4)
    with pytest.warns(UserWarning, match="took the rows of a unit for independent"):
        pipeline = make_pipeline(MMPCSuperstructure(), learner()).fit(table)
    assert pairs(pipeline[-1].edges_) == TRUE
    with pytest.raises(ValueError, match="this model has units"):
        edge_strengths(pipeline[-1], table)


def test_the_check_passes_a_right_model_and_finds_a_missing_edge():
    for sizes in ([25] * 60, [3] * 400):
        table = levelled(sizes, n_columns=4)
        fitted = learner().fit(table)
        assert check_fit(fitted, table).passed
        assert check_fit(fitted, levelled(sizes, seed=1, n_columns=4)).passed
    report = check_fit(learner(max_parents=0).fit(table), table).independences
    assert pairs(report.loc[~report["passed"], ["variable", "other"]].to_numpy()) == TRUE


def test_the_interval_of_a_treatment_of_whole_units_is_that_of_their_means():
    rng, units = np.random.default_rng(0), np.arange(1200) // 30
    table = pd.DataFrame({"unit": units, "t": units % 2 == 0})
    table["y"] = table["t"] + rng.normal(size=40)[units] + rng.normal(size=1200)
    fitted = learner(knowledge=Knowledge(required=[("t", "y")])).fit(table)
    means = table.groupby("unit").mean().groupby("t")["y"]
    for given in (fitted.network_, fitted):
        effect = causal.effect(given, table, "t", "y", values=(False, True), n_resamples=3)
        assert effect.high - effect.low == pytest.approx(2 * 2.02 * np.sqrt((means.var() / 20).sum()), rel=0.03)
    assert "the units in unit are independent" in " ".join(str(effect).split())


def test_a_unit_that_is_not_named_is_no_silent_tangle():
    table = levelled([25] * 60)
    assert pairs(BayesianNetworkLearner().fit(table.astype({"unit": "category"})).edges_, without="unit") == TRUE
    with pytest.warns(UserWarning, match="seem to tell units apart.*'unit'"):
        BayesianNetworkLearner().fit(table)


def test_whole_numbers_with_curves_and_steps_are_no_units():
    rng = np.random.default_rng(0)
    age = rng.integers(18, 90, 20_000)
    shapes = [np.sin(age / 5), age >= 65, (age >= 21) + (age >= 65) * 2.0, np.exp(age / 20) / 20]
    table = pd.DataFrame(np.transpose(shapes) + rng.normal(size=(20_000, 4)) / 3).add_prefix("x").assign(age=age)
    assert {"age"} <= set().union(*BayesianNetworkLearner(local_models="plain").fit(table).edges_)  # with no warning


def test_gaps_do_not_pull_a_unit_towards_the_others():
    table = levelled([15] * 40, n_columns=3, spread=20)
    is_gap = np.random.default_rng(0).random(len(table)) < 0.2
    gappy = table.assign(x1=table["x1"].mask(is_gap))
    imputer = BayesianNetworkImputer(learner()).fit(gappy)
    assert pairs(imputer.network_.edges) == TRUE
    assert (imputer.transform(gappy)["x1"] - table["x1"])[is_gap].std() < 1.25


def test_a_constant_of_the_units_is_not_bent_through_their_levels():
    rng, units, n_held = np.random.default_rng(0), np.arange(800) // 20, 0
    knowledge = Knowledge(required=[("z", "t"), ("z", "y"), ("t", "y")])
    for _ in range(10):
        z, level, doubt = rng.normal(size=(3, 40))[:, units]
        table = pd.DataFrame({"unit": units, "z": z, "t": z / 3 + doubt > 0})
        table["y"] = table["t"] + z + level + rng.normal(size=800)
        effect = causal.effect(learner(knowledge=knowledge).fit(table).network_, table, "t", "y", values=(False, True))
        n_held += effect.low < 1 < effect.high < effect.low + 2.5
    assert n_held >= 8


def test_units_of_another_type_get_a_warning():
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(20), 10)
    table = pd.DataFrame(rng.normal(size=(20, 2))[unit] + rng.normal(size=(200, 2)), columns=["a", "b"]).assign(
        unit=unit
    )
    model = BayesianNetworkLearner(unit="unit").fit(table)
    with pytest.warns(UserWarning, match="so all count as new"):
        model.score(table.astype({"unit": str}))
