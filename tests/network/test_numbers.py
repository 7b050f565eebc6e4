"""Unseen numbers in a column that some families read by value."""

import itertools
import json
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri
from scipy.stats import norm

from bnsuper import BayesianNetwork
from bnsuper._graphs._separation import connected_to
from bnsuper.models._kinds import KINDS
from bnsuper.models._local import LocalModel, Plain, read_array
from tests.problems import random_dag

DOSES = [0, 10, 20, 30, 40]


@dataclass(frozen=True)
class Proportional(LocalModel):
    """A toy kind: a slope times the first parent's value, plus standard normal noise."""

    slope: float
    kind, n_parameters, by_value = "proportional", 1, (0,)

    def log_density(self, values, inputs):
        return norm.logpdf(values - self.slope * inputs[0])

    def quantile(self, levels, inputs):
        return self.slope * inputs[0] + ndtri(levels)

    def nearest_plain(self):
        return Plain(np.array([[self.slope * dose, 1] for dose in DOSES]), (np.empty(0),))

    @classmethod
    def read(cls, stored, signature):
        return cls(float(read_array(stored, "slope")))


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """ward -> dose -> y -> z, where only y reads the dose by value; and dose -> rash."""
    variables = [
        {"name": "ward", "states": ["a", "b"], "parents": [], "table": [[0.5, 0.5]]},
        {"name": "dose", "states": DOSES, "levels": DOSES, "parents": [0], "table": [[0.2] * 5, [0.1] * 4 + [0.6]]},
        {"name": "y", "continuous": True, "cuts": [], "parents": [1], "kind": "proportional", "model": {"slope": 2}},
        {"name": "z", "continuous": True, "cuts": [], "parents": [2], "table": [[0, 1, 1]]},
        {"name": "rash", "states": [False, True], "parents": [1], "table": [[0.9, 0.1]] * 4 + [[0.2, 0.8]]},
    ]
    path = tmp_path_factory.mktemp("numbers") / "network.json"
    path.write_text(json.dumps({"format": "bnsuper.BayesianNetwork", "version": 3, "variables": variables}))
    KINDS.append(Proportional)
    try:
        return BayesianNetwork.load(path)
    finally:
        KINDS.remove(Proportional)


def test_predictions_use_the_number_without_a_warning(network):
    rows = pd.DataFrame({"dose": [35, 10, None, 12.5, -100], "ward": "a", "rash": [True, True, None, False, None]})
    assert network.predict(rows, "y").tolist() == pytest.approx([70, 20, 40, 25, -200], abs=0.01)
    assert network.predict(pd.DataFrame({"dose": [35], "z": [72.0]}), "y").item() == pytest.approx(71, abs=0.01)


def test_a_label_that_is_no_number_is_summed_out(network):
    rows = pd.DataFrame({"dose": pd.Series(["high", 35], dtype=object), "ward": "a"})
    assert network.predict(rows, "y").tolist() == pytest.approx([40, 70], abs=0.01)


@pytest.mark.parametrize("n_samples", [None, 5000])
@pytest.mark.parametrize(("target", "expected"), [("rash", [0.9, 0.38]), ("ward", [1 / 3, 0.5])])
def test_a_family_that_needs_the_state_gets_a_warning(network, target, expected, n_samples):
    with pytest.warns(UserWarning, match=r"35 in column 'dose'.*summed out"):
        answer = network.predict_proba(pd.DataFrame({"dose": [0, 35]}), target, n_samples=n_samples)
    found = [answer.iloc[0, 0 if target == "rash" else 1], answer.iloc[1, 1]]
    assert found == pytest.approx(expected, abs=0.03 if n_samples else 1e-9)


def test_log_prob_uses_the_number_and_sums_out_its_own_probability(network):
    rows = pd.DataFrame({"dose": [35, 10], "y": [71.0, 20.0], "ward": "b"})
    expected = np.log(0.5) + norm.logpdf([1, 0]) + np.log([1, 0.1])
    with pytest.warns(UserWarning, match="35 in column 'dose'"):
        assert network.log_prob(rows, handle_unknown="ignore") == pytest.approx(expected)
    assert network.log_prob(rows, handle_unknown="rare") == pytest.approx(expected + np.log([0.01, 1]))
    with pytest.raises(ValueError, match="35 in column 'dose'"):
        network.log_prob(rows, handle_unknown="error")


def test_impute_keeps_the_number_and_fills_from_it(network):
    filled = network.impute(pd.DataFrame({"dose": [10, 35, 5, 35], "y": [np.nan, np.nan, 3, np.nan]}))
    assert filled.to_numpy() == pytest.approx(np.array([[10, 20], [35, 70], [5, 3], [35, 70]]))


@pytest.mark.parametrize("name", ["evidence", "do"])
def test_queries_take_the_number(network, name):
    assert network.query("y", **{name: {"dose": 35}})[["mean", "std"]].tolist() == pytest.approx([70, 1], abs=0.01)
    assert network.query("z", **{name: {"dose": 2.5}}, n_samples=4000)["mean"] == pytest.approx(5, abs=0.1)
    with pytest.raises(ValueError, match="35 is not a state of 'dose'"):
        network.query("dose", **{name: {"dose": 35}})


def test_an_imposed_number_cuts_the_edges_into_its_variable(network):
    assert network.query("ward", {"rash": True}, {"dose": 35}).tolist() == pytest.approx([0.5, 0.5])
    with pytest.raises(ValueError, match=r"35 is not a state of 'dose'.*only its states: 'rash'"):
        network.query("rash", do={"dose": 35})
    with pytest.raises(ValueError, match="both evidence and do"):
        network.query("y", {"dose": 10}, {"dose": 35})


def test_marginals_and_samples_show_the_number(network):
    evidence = {"dose": 35, "rash": {False: 1, True: 2}}
    with pytest.warns(UserWarning, match=r"evidence holds.*35 in column 'dose'"):
        marginals, rows = network.marginals(evidence=evidence), network.sample(500, evidence=evidence, random_state=0)
    assert list(marginals) == list(rows) == network.variables
    assert marginals["dose"].to_dict() == {35: 1} and set(rows["dose"]) == {35}
    assert [marginals["y"]["mean"], rows["y"].mean()] == pytest.approx([70, 70], abs=0.2)


@pytest.mark.parametrize("seed", range(5))
def test_connection_agrees_with_networkx(seed):
    dag = random_dag(np.random.default_rng(seed), 7, 0.35)
    graph = nx.DiGraph([(parent, child) for child, parents in enumerate(dag) for parent in parents])
    graph.add_nodes_from(range(7))
    for source, *given in itertools.permutations(range(7), 3):
        others = set(range(7)) - {source, *given}
        expected = {other for other in others if not nx.is_d_separator(graph, source, other, set(given))}
        assert connected_to(dag, [source], given) == expected | {source}
