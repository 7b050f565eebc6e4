from pathlib import Path

import pandas as pd
import pytest
from scipy.stats import norm

from bnsuper import BayesianNetwork

FIXTURE = Path(__file__).with_name("network_v2.json")


def test_version_2_files_open_whole(tmp_path):
    network = BayesianNetwork.load(FIXTURE)
    assert network.continuous == ["âge", ("pulse", 1), 7]
    assert network.parents["pulse", 1] == (7, "ill", "âge")
    assert network.cpt(("pulse", 1)).loc["yes"].to_dict() == {"intercept": 70, 7: 0, "âge": 1 / 3, "std": 8}
    assert network.cpt("ill").index[1] == pd.Interval(40, 60.5)
    assert network.query("ill", {"âge": 60.5}).tolist() == pytest.approx([0.75, 0.25])
    assert network.log_prob(pd.DataFrame({"âge": [45]}))[0] == pytest.approx(norm.logpdf(45, 50, 10))
    network.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == FIXTURE.read_text()


def test_a_discrete_network_is_still_version_1(tmp_path):
    old = FIXTURE.with_name("network_v1.json")
    BayesianNetwork.load(old).save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == old.read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[40.0, 60.5]", "[60.5, 40.0]", "cuts of 'âge'.*rising"),
        ("[40.0, 60.5]", "[40.0, NaN]", "cuts of 'âge'.*finite"),
        ("[40.0, 60.5]", '[40.0, "60.5"]', "cuts of 'âge' must be numbers"),
        ("[40.0, 60.5]", "[40.0]", r"'ill' must have shape \(2, 2\)"),
        ("[40.0, 60.5]", "40", "must be lists"),
        ('"cuts": [40.0, 60.5], ', "", "damaged.*cuts"),
        ("[[50.0, 10.0]]", "[[50.0, 0]]", "'âge'.*positive standard deviation"),
        ("[[50.0, 10.0]]", "[[Infinity, 1]]", "'âge' must be finite"),
        ("[[50.0, 10.0]]", "[[50.0, 1, 1]]", "'âge' must have shape.*intercept"),
        ("0.1, 5.0]", "0.1]", "differ in length"),
        ('"continuous": true', '"continuous": "yes"', "either states or"),
        ('"continuous": true', '"continuous": true, "states": [1]', "either states or"),
        ('"version": 2', '"version": 1', "damaged.*states"),
    ],
)
def test_damage_is_named(old, new, message, tmp_path):
    (tmp_path / "a.json").write_text(FIXTURE.read_text().replace(old, new, 1))
    with pytest.raises(ValueError, match=message):
        BayesianNetwork.load(tmp_path / "a.json")


def test_bif_refuses_continuous_variables_by_name(tmp_path):
    with pytest.raises(ValueError, match="BIF cannot hold continuous variables: 'âge'"):
        BayesianNetwork.load(FIXTURE).to_bif(tmp_path / "a.bif")
    assert not list(tmp_path.iterdir())
