"""What a network keeps of its fit beyond the distribution: settled edges and dtypes."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

from bnsuper import BayesianNetwork, BayesianNetworkClassifier, BootstrapConsensus, HillClimbing, Knowledge
from bnsuper.datasets import load_asia

ASIA = load_asia()
CODES = np.random.default_rng(0).integers(2, size=(200, 6))
TYPED = pd.DataFrame(
    {
        "size": pd.Categorical.from_codes(2 * CODES[:, 0], ["small", "never", "large"], ordered=True),
        "flag": CODES[:, 1] > 0,
        "gappy": pd.array([None, *(CODES[1:, 2] > 0)], "boolean"),
        "grade": pd.Categorical.from_codes(CODES[:, 3], [2.0, 1.0], ordered=True),
        "bins": pd.cut(CODES[:, 4], [-1, 0.5, 2]),
        "plain": pd.Categorical.from_codes(CODES[:, 5], ["z", "a"]),
    }
)


def copies(network, folder):
    network.save(folder / "network.json")
    return [network, pickle.loads(pickle.dumps(network)), BayesianNetwork.load(folder / "network.json")]


def learners(**options):
    return [HillClimbing(**options), BootstrapConsensus(HillClimbing(**options), n_resamples=3)]


@pytest.mark.parametrize("is_mixed", [False, True])
def test_samples_have_the_dtypes_of_the_table(is_mixed, tmp_path):
    table = TYPED.assign(x=np.random.default_rng(0).normal(size=200)) if is_mixed else TYPED
    for fitted in [BayesianNetwork.from_data(table, []), *(learner.fit(table).network_ for learner in learners())]:
        for network in copies(fitted, tmp_path):
            sample = network.sample(100, random_state=0)
            assert repr(sample.dtypes.tolist()) == repr(table.dtypes.tolist())
            assert set(sample["size"]) == {"small", "large"}
            assert sample.equals(fitted.sample(100, random_state=0))
    assert json.loads((tmp_path / "network.json").read_text())["version"] == 1 + is_mixed


@pytest.mark.parametrize("target", ["size", "flag"])
def test_a_classifier_keeps_the_dtypes_too(target):
    network = BayesianNetworkClassifier(HillClimbing()).fit(TYPED.drop(columns=target), TYPED[target]).network_
    assert network.sample(5).dtypes.to_dict() == TYPED.dtypes.to_dict()


def test_dtypes_of_other_tables():
    table = TYPED[["size", "flag"]]
    in_polars = pl.DataFrame(table.to_dict("list"), {"size": pl.Enum(["small", "never", "large"]), "flag": pl.Boolean})
    for other in (in_polars,):
        sample = BayesianNetwork.from_data(other, []).sample(50, random_state=0)
        assert (sample["size"].min(), sample["size"].max(), sample["flag"].dtype) == ("small", "large", bool)
    sample = BayesianNetwork.from_data(pd.DataFrame({"n": [0, 1], "text": ["a", "b"]}), []).sample(5)
    assert [dtype.ordered for dtype in sample.dtypes] == [False, False]


def test_declared_states_keep_their_meaning():
    categories = {"size": ["large", "small", "huge"], "flag": [True, False]}
    table = TYPED[["size", "flag"]].query("flag and size == 'small'")
    network = BayesianNetwork.from_data(table, [], categories=categories, equivalent_sample_size=1e-9)
    assert network.sample(1, random_state=0).iloc[0].tolist() == ["small", True]


@pytest.mark.parametrize("is_mixed", [False, True])
@pytest.mark.parametrize(
    ("knowledge", "n_undirected"),
    [
        (None, 2),
        (Knowledge(tiers=[["a"], ["b"]]), 0),
        (Knowledge(required=[("a", "b")]), 0),
        (Knowledge(forbidden=[("b", "a")]), 0),
    ],
)
def test_the_cpdag_shows_what_knowledge_settles(knowledge, n_undirected, is_mixed, tmp_path):
    rng = np.random.default_rng(0)
    chain = rng.normal(size=(1000, 3)).cumsum(axis=1) if is_mixed else (rng.random((1000, 3)) < 0.2).cumsum(axis=1) % 2
    for learner in learners(knowledge=knowledge):
        for network in copies(learner.fit(pd.DataFrame(chain, columns=list("abc"))).network_, tmp_path):
            assert len(network.edges) == 2
            assert network.to_dot(cpdag=True).count("dir=none") == n_undirected
            assert "reference" not in network.to_dot(cpdag=True, reference=network.edges)


@pytest.mark.parametrize(
    ("reference", "cpdag", "expected"),
    [
        ([("tub", "either")], False, []),
        ([("either", "tub")], False, ["other direction in the reference"]),
        ([("tub", "either")], True, ["undirected in the CPDAG of the reference"]),
        ([("tub", "either"), ("either", "tub")], False, ["undirected in the reference"]),
        ([("lung", "smoke"), ("bronc", "smoke")], True, ["directed in the CPDAG of the reference"]),
        ([("xray", "either"), ("dysp", "either")], True, ["other direction in the reference"]),
    ],
)
def test_legends_are_true(reference, cpdag, expected):
    legend = re.findall(r"&#8212; ([^<]*)", ASIA.to_dot(cpdag=cpdag, reference=reference))
    assert legend == ["not in the reference", *expected]


@pytest.mark.parametrize(
    "damage", [{"settled_parents": [1]}, {"dtype": "bool"}, {"dtype": []}, {"ordered_categories": ["yes"]}]
)
def test_optional_keys_are_absent_unless_needed_and_are_checked(damage, tmp_path):
    ASIA.save(path := tmp_path / "asia.json")
    document = json.loads(path.read_text())
    assert {tuple(variable) for variable in document["variables"]} == {("name", "states", "parents", "table")}
    document["variables"][0] |= damage
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=f"the {next(iter(damage))} of 'asia'"):
        BayesianNetwork.load(path)


def test_bins_show_no_noise_digits():
    tables, cuts = {"x": [0, 1], "y": [[1]] * 4}, {"x": [1 / 3, 12.364999999999998, 1.7e12 + 0.5]}
    network = BayesianNetwork({"y": ["a"]}, {"y": ["x"]}, tables, continuous=["x"], cuts=cuts)
    assert network.cpt("y").index.right.tolist() == [1 / 3, 12.365, 1.7e12 + 0.5, np.inf]
