import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from bnsuper import BayesianNetwork

FIXTURE = Path(__file__).with_name("network_v3.json")
FORMATS = ["bif", "xmlbif", "net", "xdsl"]


def evened(*probabilities):
    return 0.999 * np.array(probabilities) + 0.001 / len(probabilities)


def pain_at(dose):
    none, up_to_mild = expit(np.array([-1, 0.5]) - (1 - dose / 20))
    return evened(1 - up_to_mild, up_to_mild - none, none)


def load(variables, folder):
    document = {"format": "bnsuper.BayesianNetwork", "version": 3, "variables": variables}
    (folder / "a.json").write_text(json.dumps(document))
    return BayesianNetwork.load(folder / "a.json")


@pytest.fixture
def discrete(tmp_path):
    _, dose, _, _, pain = json.loads(FIXTURE.read_text())["variables"]
    return load([dose, pain | {"parents": [0]}], tmp_path)


def test_version_3_files_open_whole(tmp_path):
    network = pickle.loads(pickle.dumps(BayesianNetwork.load(FIXTURE)))
    assert network.describe()["model"].tolist() == ["linear", "table", "table", "softmax", "ordered logit"]
    assert network.describe()["n_parameters"].tolist() == [2, 4, 1, 5, 3]
    risk = expit(-0.5 + 1.5 - 0.5 + 0.75)
    assert network.query("ill", {"âge": 60, "dose": 20, "sex": "m"}).tolist() == pytest.approx(evened(1 - risk, risk))
    assert network.query("pain", do={"dose": 30}).tolist() == pytest.approx(pain_at(30))
    assert network.sample(5, random_state=0)["pain"].cat.categories.tolist() == ["none", "mild", "bad"]
    assert network.to_dot().count("->") == 4 and "ill <- âge, dose, sex" in repr(network)
    network.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == FIXTURE.read_text()


def test_a_fitted_network_comes_back_the_same(tmp_path):
    stored = BayesianNetwork.load(FIXTURE)
    table = stored.sample(2000, random_state=0).astype({"dose": int})
    network = BayesianNetwork.from_data(table, stored.edges, local_models="auto")
    network.save(tmp_path / "a.json")
    again = BayesianNetwork.load(tmp_path / "a.json")
    assert again.describe()["model"].tolist() == stored.describe()["model"].tolist()
    assert again.describe().equals(network.describe())
    assert again.log_prob(table).tolist() == network.log_prob(table).tolist()


def test_cpt_warns_only_of_an_approximation():
    network = BayesianNetwork.load(FIXTURE)
    assert network.cpt("pain").loc[40].tolist() == pytest.approx(pain_at(40))
    with pytest.warns(UserWarning, match="approximation of the model of 'ill'.*local_models='plain'"):
        table = network.cpt("ill")
    assert table.shape == (20, 2) and table.index[-1] == (pd.Interval(50, np.inf), 80, "m")
    assert table.iloc[-1, 1] == pytest.approx(evened(0, expit(-0.5 + 1.2 - 2 + 0.75))[1])


def test_pgmpy_gets_an_exact_table_without_a_warning(discrete):
    pytest.importorskip("pgmpy")
    assert discrete.to_pgmpy().get_cpds("pain").get_values()[:, 3] == pytest.approx(pain_at(40))


@pytest.mark.parametrize("kind", FORMATS)
def test_other_formats_take_only_exact_tables(kind, discrete, tmp_path):
    with pytest.raises(ValueError, match="no table gives the models of 'ill'\\."):
        getattr(BayesianNetwork.load(FIXTURE), f"to_{kind}")(tmp_path / "file")
    assert not (tmp_path / "file").exists()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Names unfit")
        getattr(discrete, f"to_{kind}")(tmp_path / "file")
    table = getattr(BayesianNetwork, f"from_{kind}")(tmp_path / "file").cpt("pain")
    assert table.to_numpy()[3] == pytest.approx(pain_at(40))


def test_a_model_is_not_held_to_the_limit_on_tables(tmp_path):
    _, dose, _, _, pain = json.loads(FIXTURE.read_text())["variables"]
    pain |= {"parents": list(range(30)), "model": pain["model"] | {"inputs": pain["model"]["inputs"] * 30}}
    network = load([*(dose | {"name": f"d{i}"} for i in range(30)), pain], tmp_path)
    assert network.query("pain", {f"d{i}": 20 for i in range(30)}).tolist() == pytest.approx(pain_at(20))
    for ask in (lambda: network.cpt("pain"), lambda: network.to_xmlbif(tmp_path / "file")):
        with pytest.raises(ValueError, match=r"ordered logit model of 'pain'.*limit"):
            ask()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"logistic"', '"oracle"', "'ill'.*kind, 'oracle', is unknown.*upgrade"),
        ('"logistic"', "[]", "'ill'.*is unknown"),
        ('"kind": "logistic", ', "", "'ill'.*lacks 'kind'"),
        ('"kind": "logistic"', '"table": []', "'ill' must have either a table or a model"),
        (', "table": [[0.5, 0.5]]', "", "'sex' must have either a table or a model"),
        ('"model": {', '"model": 1, "other": {', "'ill'.*must be an object"),
        ('"even_share": 0.001, ', "", "'ill'.*lacks 'even_share'"),
        ("[0.0, -0.5]", "[0.0, NaN]", "'ill'.*intercepts must be 2 finite"),
        ("[0.0, -0.5]", f"[0.0, {10**400}]", "'ill' is damaged"),
        ("[30.0, 50.0, 70.0]", "[30.0, 70.0, 50.0]", "'ill'.*rising"),
        ('"inputs": [', '"inputs": null, "other": [', "'ill' is damaged"),
        ('"parents": [0, 1, 2]', '"parents": [0, 1]', "'ill'.*an input for each"),
        ('"parents": [1]', '"parents": [2]', "'pain'.*points must be 2"),
        ("[2, 1, 0]", "[2, 1, 1]", "'pain'.*rank each state once"),
        ('"levels": [0.0, ', '"levels": [', "'dose'.*levels must be 5"),
        ('"levels"', '"other"', "'ill'.*reads 'dose' by value, which has no levels"),
        ('"version": 3', '"version": 2', "damaged.*table"),
    ],
    ids=lambda text: text[:20],
)
def test_damage_is_named(old, new, message, tmp_path):
    (tmp_path / "a.json").write_text(FIXTURE.read_text().replace(old, new, 1))
    with pytest.raises(ValueError, match=message):
        BayesianNetwork.load(tmp_path / "a.json")
