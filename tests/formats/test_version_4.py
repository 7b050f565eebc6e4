"""Flexible families: files of version 3 give the answers that release 0.3 gave, and version 4 has a fixture too."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bnsuper import BayesianNetwork

FOLDER = Path(__file__).parent


def assert_gives_the_stored_answers(network, name):
    answers = pd.read_csv(FOLDER / f"{name}.csv")
    rows = answers[list(network.variables)]
    assert network.log_prob(rows) == pytest.approx(answers["log_prob"].to_numpy(), rel=1e-9)
    for column in answers.filter(like="mean "):
        predicted = network.predict(rows[["a", "b", "group"]].fillna(0), column.removeprefix("mean "))
        assert np.asarray(predicted) == pytest.approx(answers[column].to_numpy(), rel=1e-9)


@pytest.mark.parametrize("name", ["network_v3_flexible", "network_v4"])
def test_a_stored_network_gives_the_same_answers_before_and_after_saving(name, tmp_path):
    network = BayesianNetwork.load(FOLDER / f"{name}.json")
    assert_gives_the_stored_answers(network, name)
    network.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text())["version"] == 4
    assert_gives_the_stored_answers(BayesianNetwork.load(tmp_path / "again.json"), name)


def test_the_fixtures_hold_every_part():
    old, new = (
        " ".join(BayesianNetwork.load(FOLDER / f"{name}.json").describe()["model"])
        for name in ("network_v3_flexible", "network_v4")
    )
    assert all(part in old and part in new for part in ("warp", "curves", "products", "spread", "shaped errors"))
    assert all(part in new for part in ("hurdle", "far values", "extreme-value errors", "softmax (products)"))


def test_a_product_without_levers_is_refused_in_version_3(tmp_path):
    document = json.loads((FOLDER / "network_v3_flexible.json").read_text())
    document["variables"][3]["model"]["inputs"][0]["levers"] = None
    (tmp_path / "a.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=r"'crossed' is damaged.*two inputs"):
        BayesianNetwork.load(tmp_path / "a.json")
