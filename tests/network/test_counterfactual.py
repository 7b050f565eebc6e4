import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings

from bnsuper import BayesianNetwork
from bnsuper.datasets import load_asia
from bnsuper.inference._noise import rerun_race
from tests.problems import rngs


@settings(max_examples=10)
@given(rngs)
def test_a_linear_network_gives_the_closed_form_with_gaps_too(rng):
    slopes = np.triu(rng.normal(size=(5, 5)), 1)
    parents, tables = ({v: own(v) for v in range(5)} for own in (range, lambda v: [v, *slopes[:v, v], 1]))
    network = BayesianNetwork({}, parents, tables, continuous=range(5))
    rows, doses = network.sample(6, random_state=0), rng.normal(size=6)
    gappy = rows.mask(rng.random(rows.shape) < 0.2)
    means, reach = network.impute(gappy), np.linalg.inv(np.identity(5) - slopes)[1]
    for seen, known in ((rows, rows), (gappy, means)):
        expected = known + np.outer(doses - known[1], reach)
        expected[0] = seen[0]
        pd.testing.assert_frame_equal(network.counterfactual(seen, {1: doses}), expected, atol=1e-8)


@pytest.fixture(scope="module")
def clinic():
    rng = np.random.default_rng(0)
    age, (a, b, c) = rng.integers(20, 80, 3000), rng.normal(size=(3, 3000))
    table = pd.DataFrame({"age": age, "drug": rng.choice(["old", "new"], 3000), "cost": np.exp(age / 40 + a / 3)})
    table["visits"] = (age / 10 + 3 * b).clip(0).round().astype(int)
    table["ill"] = age / 20 - (table.drug == "new") + c > 2
    edges = [("age", "cost"), ("age", "visits"), ("age", "ill"), ("drug", "ill")]
    return BayesianNetwork.from_data(table, edges, local_models="auto", continuous=["age", "cost", "visits"]), table


def test_changing_nothing_returns_the_rows(clinic):
    network, table = clinic
    rows = table[:40].assign(note="x").set_axis(range(40, 0, -1))
    rows = rows.assign(cost=rows.cost.mask(rows.age > 60), drug=rows.drug.mask(rows.age < 30))
    for do in ({}, {"age": rows.age}, {"drug": rows.drug, "age": rows.age.to_numpy()}):
        pd.testing.assert_frame_equal(network.counterfactual(rows, do), rows)


def test_each_row_keeps_its_place(clinic):
    network, table = clinic
    rows = table[table.age.between(30, 60)][:200]
    older = network.counterfactual(rows, {"age": rows.age + 10})
    assert (older.cost / rows.cost).median() == pytest.approx(np.exp(0.25), abs=0.02)
    assert np.log(older.cost / rows.cost).std() < 0.04
    assert (older.visits - rows.visits)[rows.visits > 0].mean() == pytest.approx(1, abs=0.2)
    assert (older.ill >= rows.ill).all() and older.ill.dtype == bool and older.drug.equals(rows.drug)
    alone = network.counterfactual(pl.from_pandas(rows[5:6]), {"age": rows.age.iloc[5] + 10})
    assert alone.iloc[0].tolist() == older.iloc[5].tolist()


def test_labels_and_an_absent_column():
    asia, row = load_asia(), pd.DataFrame({"smoke": ["yes"], "lung": ["yes"], "tub": ["no"], "either": ["yes"]})
    changed = asia.counterfactual(row, {"smoke": "no"})
    assert changed.iloc[0][["smoke", "lung", "either", "xray"]].tolist() == ["no"] * 4
    with pytest.raises(ValueError, match="position 0 is impossible"):
        asia.counterfactual(row.assign(either="no"), {"smoke": "no"})


def test_the_race_agrees_with_forward_simulation():
    rng = np.random.default_rng(0)
    old, new = (np.tile(p, (100_000, 1)) for p in ([0.5, 0.3, 0.2], [0.1, 0.3, 0.6]))
    waits, fresh = rng.exponential(size=(2, 100_000, 3))
    was, would = (waits / old).argmin(axis=1), (waits / new).argmin(axis=1)
    joints = [pd.crosstab(was, own, normalize=True).to_numpy() for own in (would, rerun_race(was, old, new, fresh))]
    assert joints[0] == pytest.approx(joints[1], abs=0.006)


@pytest.mark.parametrize(
    ("do", "message"),
    [
        ({"smoke": "maybe"}, "not its states: 'maybe'"),
        ({"smoke": None}, "a value"),
        ({"smoke": ["no"]}, "1 values, but X has 3 rows"),
        ({"smok": "no"}, "unknown variables"),
        (["smoke"], "a dict"),
    ],
)
def test_bad_arguments(do, message):
    with pytest.raises(ValueError, match=message):
        load_asia().counterfactual(load_asia().sample(3, random_state=0), do)
