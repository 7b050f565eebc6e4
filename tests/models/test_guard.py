import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import trapezoid

from bnsuper import BayesianNetwork, BayesianNetworkLearner

N = 300
SUM = [("a", "total"), ("b", "total"), ("total", "echo")]


def sums(seed=0, n=N):
    a, b, noise = np.random.default_rng(seed).normal(size=(3, n))
    return pd.DataFrame({"a": a, "b": b, "total": a + b, "echo": a + b + noise})


def fit(table, edges, local_models="auto", **options):
    numbers = list(table.select_dtypes("number"))
    return BayesianNetwork.from_data(table, edges, local_models=local_models, continuous=numbers, **options)


def loss_by_column(table, edges, rows):
    ours = fit(table, edges).log_prob(rows)
    assert np.isfinite(ours).all()
    alone = np.maximum(*(fit(table, [], kind).log_prob(rows) for kind in ("plain", "auto")))
    return ((alone - ours) / rows.notna().sum(axis=1)).max()


def test_a_broken_sum_costs_about_the_log_of_the_rows():
    table, rows = sums(), sums(1, 50)
    rows["total"] += 0.5
    network = fit(table, SUM)
    assert set(network.describe()["model"]) == {"linear"}
    assert fit(table, SUM, "plain").log_prob(rows).max() < -1e6
    assert 4 * loss_by_column(table, SUM, rows) < math.log(N) + 5


@pytest.mark.parametrize("shape", [lambda x: x, np.exp], ids=["linear", "flexible"])
def test_gaps_do_not_lift_the_guard(shape):
    table = shape(sums().assign(copy=lambda t: t["total"]))
    table["sign"] = np.where(table["a"] > shape(0), "up", "down")
    edges = [("a", "sign"), ("a", "total"), ("a", "b"), ("total", "copy"), ("total", "echo")]
    table["total"] = table["copy"] = table["b"] = table["a"]
    rows = table[:20].assign(a=np.nan, total=table["total"][:20] + 0.7)
    assert loss_by_column(table, edges, rows) < math.log(N) + 5


def test_rows_with_gaps_score_as_before_where_the_model_holds():
    table = sums(n=2000).drop(columns="total").assign(group=lambda t: np.where(t["a"] > 0, "x", "y"))
    table["group"] = np.random.default_rng(1).permutation(table["group"])
    edges, rows = [("a", "echo"), ("b", "echo"), ("group", "b")], table[:200]
    rows = rows.mask(np.random.default_rng(2).random(rows.shape) < 0.3)
    assert fit(table, edges).log_prob(rows) == pytest.approx(fit(table, edges, "plain").log_prob(rows), abs=0.05)


def test_one_of_ten_people_has_another_height():
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {"person": list("abcdefghij"), "age": rng.uniform(20, 70, 10), "height": rng.normal(170, 9, 10)}
    )
    table, rows = people.loc[people.index.repeat(30)], people.assign(height=people["height"] + 3.3)
    learned = BayesianNetworkLearner(continuous=["age", "height"]).fit(table)
    assert len(learned.edges_) >= 2
    assert loss_by_column(table, learned.edges_, rows) < math.log(N) + 5
    assert learned.score(rows) > -3 * (math.log(N) + 10)


@pytest.mark.parametrize("shape", [lambda x: x, np.exp, lambda x: 0 * x + 1e100])
def test_any_finite_row_has_a_finite_score(shape):
    rows = pd.DataFrame([[1e300, -1e300, 0, 1e-300], [np.nan, 1e150, -1e150, 1e150]], columns=sums().columns)
    assert np.isfinite(fit(shape(sums()), SUM).log_prob(rows)).all()


def test_a_guarded_density_integrates_to_one():
    grid = np.sinh(np.linspace(-12, 12, 100_001))
    density = np.exp(fit(sums(n=12)[["a"]], []).log_prob(pd.DataFrame({"a": grid})))
    assert trapezoid(density, grid) == pytest.approx(1, abs=1e-4)


def test_a_weight_counts_as_repeated_rows():
    table, weights, rows = sums(), np.arange(N) % 3 + 1, sums(1, 20).assign(total=9.0)
    repeated = fit(table.loc[table.index.repeat(weights)], SUM)
    assert fit(table, SUM, sample_weight=weights).log_prob(rows) == pytest.approx(repeated.log_prob(rows))


def test_a_value_that_was_set_is_not_scored():
    table = sums()
    model, is_set = BayesianNetworkLearner().fit(table[["a"]].assign(b=table["b"])), np.array([[False, True]])
    alone = model.network_.log_prob(pd.DataFrame({"a": [0.5]}))[0]
    assert model.score(pd.DataFrame({"a": [0.5], "b": [1e6]}), interventions=is_set) == pytest.approx(alone)


def test_draws_of_linear_families_respect_their_columns():
    rng = np.random.default_rng(0)
    count, wide = rng.normal(size=(2, 400))
    table = pd.DataFrame({"count": (50 + 9 * count).round(), "length": wide - wide.min() + 0.01})
    table["change"] = np.where(rng.random(400) < 0.08, 0, count + rng.normal(size=400))
    network = fit(table[:14], [("count", "change")])  # too few rows for any other model
    assert (network.sample(5000, random_state=0)["length"] > 0).all()
    network = fit(table, [("count", "change")])
    for given in ({}, {"evidence": {"change": 0.123}}):
        drawn = network.sample(20_000, random_state=0, **given)
        assert (drawn["count"] % 1 == 0).all() and (drawn["length"] > 0).all()
    assert (drawn["change"] == 0.123).all()
    share = (network.sample(20_000, random_state=0)["change"] == 0).mean()
    assert share == pytest.approx((table["change"] == 0).mean(), abs=0.015)
    assert network.describe().loc["count", "model"] == "linear"
    assert (network.sample(5, do={"count": 50.5})["count"] == 50.5).all()
    assert (fit(table, [], "plain").sample(100, random_state=0)["count"] % 1 != 0).all()


def test_guards_are_saved_in_the_old_version(tmp_path):
    network, rows = fit(sums().round(2), SUM), sums(1, 20).assign(total=5.0)
    network.save(tmp_path / "a.json")
    again = BayesianNetwork.load(tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_text())["version"] == 2
    assert again.log_prob(rows).tolist() == network.log_prob(rows).tolist()
    assert again.sample(50, random_state=0).equals(network.sample(50, random_state=0))
    fit(sums(), SUM, "plain").save(tmp_path / "a.json")
    assert "guard" not in (tmp_path / "a.json").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"guard": {', '"guard": 1, "other": {', "must be an object"),
        ('"share": ', '"share": 1, "other": ', "share between 0 and 1"),
        ('"deviation": ', '"deviation": -', "positive deviation"),
        ('"mean"', '"other"', "lacks 'mean'"),
        ('"spiked": false', '"spiked": 0', "true or false"),
        ('"heights": [-', '"heights": [', "margin must rise"),
    ],
)
def test_a_damaged_guard_is_named(old, new, message, tmp_path):
    fit(sums(), SUM).save(path := tmp_path / "a.json")
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(ValueError, match=f"'a' is damaged.*{message}"):
        BayesianNetwork.load(path)
