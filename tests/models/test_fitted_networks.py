"""Networks fitted under local_models="auto", from the table to the answers and the file."""

import copy
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from bnsuper import BayesianNetwork, BayesianNetworkLearner

EDGES = [("age", "size"), ("dose", "size"), ("size", "ill"), ("dose", "ill"), ("size", "pain"), ("dose", "grade")]


def graded(values, cuts):
    return pd.Categorical.from_codes(np.digitize(values, cuts), list("abcde")[: len(cuts) + 1], ordered=True)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    age, dose = rng.normal(size=1000), rng.choice([0, 1, 2, 3, 5], 1000)
    size = np.exp(np.tanh(2 * age) + dose / 5 + 0.3 * rng.normal(size=1000))
    ill = rng.random(1000) < expit(size - dose / 2 - 1)
    pain, grade = (graded(cause + rng.logistic(size=1000), [1, 2, 4]) for cause in (size, dose))
    return pd.DataFrame({"age": age, "dose": dose, "size": size, "ill": ill, "pain": pain, "grade": grade})


@pytest.fixture(scope="module")
def network(table):
    network = BayesianNetwork.from_data(table, EDGES, local_models="auto")
    models = network.describe()["model"]
    assert models["size"].startswith("flexible") and models["ill":].tolist() == ["softmax", *["ordered logit"] * 2]
    return network


@pytest.mark.parametrize("n_samples", [None, 100_000])
@pytest.mark.parametrize(
    "evidence, do",
    [({"ill": True}, {}), ({"ill": False, "pain": "d"}, {}), ({"grade": "a", "pain": "b"}, {"age": 0.5})],
    ids=["one child", "two children", "do"],
)
def test_answers_agree_with_rejection_sampling(network, evidence, do, n_samples):
    rows = network.sample(200_000, do=do, random_state=0)
    rows = rows[np.all([rows[variable] == value for variable, value in evidence.items()], axis=0)]
    answers = network.marginals(evidence=evidence, do=do, n_samples=n_samples)
    drawn = network.sample(10_000, evidence=evidence, do=do, random_state=1)
    for variable in set(network.variables) - {*evidence, *do}:
        if variable in ("age", "size"):
            expected = pytest.approx([rows[variable].mean(), rows[variable].std()], abs=0.06 * rows[variable].std())
            assert answers[variable][["mean", "std"]].tolist() == expected
            assert [drawn[variable].mean(), drawn[variable].std()] == expected
        else:
            expected = pytest.approx(rows[variable].value_counts(normalize=True).to_dict(), abs=0.02)
            assert answers[variable].to_dict() == expected
            assert drawn[variable].value_counts(normalize=True).to_dict() == expected


def awkward_tables():
    rng = np.random.default_rng(0)
    x, dose = rng.normal(size=200), rng.integers(6, size=200)
    noisy, rare = x + rng.logistic(size=200), np.where(x == x.max(), 9, x + rng.logistic(size=200) > 0)
    return {
        "separable": {"x": x, "y": x > 0},
        "separable ranks": {"x": x, "y": graded(x, [-1, 0, 1])},
        "separable by a dose": {"x": x, "dose": dose, "y": dose > 2},
        "separable far apart": {"x": x + 1e6 * np.sign(x), "y": x > 0},
        "rare state": {"x": x, "y": rare},
        "rare rank": {"x": x, "y": graded(rare, [0.5, 5])},
        "unused rank": {"x": x, "y": graded(noisy, [-1, 1, 99])},
        "constant label": {"x": x, "constant": "c", "y": noisy > 0},
        "constant number": {"x": x, "constant": 2.5, "y": noisy > 0},
        "constant but once": {"x": x, "constant": 0.5 + np.eye(200)[0], "y": graded(noisy, [-1, 1])},
    }


@pytest.mark.parametrize("name", awkward_tables())
def test_awkward_families_have_finite_parameters(name, tmp_path):
    table = pd.DataFrame(awkward_tables()[name])
    measured = [column for column in table if table[column].dtype == float]
    edges = [(parent, "y") for parent in table.columns[:-1]]
    given = BayesianNetwork.from_data(table, edges, local_models="auto", continuous=measured)
    assert given.describe().loc["y", "model"] in ("softmax", "ordered logit")
    shuffled = table.assign(y=table["y"].array[::-1])
    for network in (given, BayesianNetworkLearner(continuous=measured).fit(table).network_):
        network.save(tmp_path / "a.json")
        json.loads((tmp_path / "a.json").read_text(), parse_constant=pytest.fail)
        assert np.isfinite(network.log_prob(shuffled)).all()
    weights = np.asarray(given.predict_proba(table.drop(columns="y"), "y"))
    assert weights.min() > 1e-4 and weights.sum(axis=1) == pytest.approx(1)
    if name.startswith("separable"):
        assert (np.asarray(given.predict(table.drop(columns="y"), "y")) == table["y"]).mean() > 0.95


@pytest.mark.parametrize("kind", ["bif", "xmlbif", "net", "xdsl"])
def test_other_formats_refuse_a_fitted_family_by_name_unless_its_table_is_exact(table, kind, tmp_path):
    def write(*edge):
        network = BayesianNetwork.from_data(table[list(edge)], [edge], local_models="auto")
        assert network.describe().loc[edge[1], "model"] == "ordered logit"
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Names unfit")
            getattr(network, f"to_{kind}")(tmp_path / "file")
        return network

    with pytest.raises(ValueError, match="'pain'"):
        write("size", "pain")
    assert not (tmp_path / "file").exists()
    expected = np.asarray(write("dose", "grade").predict_proba(pd.DataFrame({"dose": [0, 1, 2, 3, 5]}), "grade"))
    assert getattr(BayesianNetwork, f"from_{kind}")(tmp_path / "file").cpt("grade").to_numpy() == pytest.approx(
        expected
    )


def places_in(node, path=()):
    """Yield the path to every value of a document, taking only the first entry of a list of numbers."""
    keys = list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else []
    for key in keys if not isinstance(node, list) or dict in map(type, node) else keys[:1]:
        yield (*path, key)
        yield from places_in(node[key], (*path, key))


def test_damage_anywhere_in_a_model_is_named(network, table, tmp_path):
    path = tmp_path / "a.json"
    network.save(path)
    assert BayesianNetwork.load(path).log_prob(table).tolist() == network.log_prob(table).tolist()
    whole = json.loads(path.read_text())
    for i in (2, 3, 4):
        for *steps, last in places_in(whole["variables"][i]["model"], ("variables", i, "model")):
            for damage in ("text", float("nan"), [[None]], {}, ...):
                node = document = copy.deepcopy(whole)
                for step in steps:
                    node = node[step]
                if damage is ... and last in ("slopes", "products"):  # which version 3 lacks
                    continue
                if damage is ...:
                    del node[last]
                else:
                    node[last] = damage
                path.write_text(json.dumps(document))
                with pytest.raises(ValueError, match=repr(network.variables[i])):
                    BayesianNetwork.load(path)
                    pytest.fail(f"{damage!r} was accepted at {(*steps, last)}")
