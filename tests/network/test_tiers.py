import pickle
from itertools import pairwise

import pytest

from bnsuper import BayesianNetwork, BayesianNetworkLearner, BootstrapConsensus, HillClimbing, Knowledge
from bnsuper.datasets import load_asia, make_network

TIERS = [["asia", "smoke"], ["tub", "lung", "either"], ["xray", "dysp"]]


def assert_in_bands(dot, tiers):
    graph = pytest.importorskip("pygraphviz").AGraph(string=dot)
    graph.layout("dot")
    heights = {node.attr["label"]: float(node.attr["pos"].split(",")[1]) for node in graph.nodes()}
    for upper, lower in pairwise(tiers):
        assert min(map(heights.get, upper)) > max(map(heights.get, lower))


@pytest.mark.parametrize("seed", range(6))
def test_each_tier_lies_above_the_next_whatever_the_edges(seed):
    network, other = make_network(12, 3, random_state=seed), make_network(12, 2, random_state=seed + 10)
    tiers = [network.variables[start : start + 3] for start in (0, 3, 6)]
    assert_in_bands(network.to_dot(tiers=tiers, reference=other if seed % 2 else None), tiers)


@pytest.mark.parametrize(
    "make", [BayesianNetworkLearner, HillClimbing, lambda **k: BootstrapConsensus(HillClimbing(**k), n_resamples=5)]
)
def test_a_network_remembers_the_tiers_of_its_fit(make, tmp_path):
    network = make(knowledge=Knowledge(tiers=TIERS)).fit(load_asia().sample(300, random_state=0)).network_
    network.save(tmp_path / "asia.json")
    for copy in network, pickle.loads(pickle.dumps(network)), BayesianNetwork.load(tmp_path / "asia.json"):
        assert str(copy.to_dot(tiers=True)) == network.to_dot(tiers=TIERS) != network.to_dot()


def test_a_subnetwork_skips_the_tiers_that_it_lacks():
    dot = load_asia().subnetwork(["smoke", "xray"]).to_dot(tiers=TIERS)
    assert dot.count("subgraph") == 2
    assert_in_bands(dot, [["smoke"], ["xray"]])


@pytest.mark.parametrize(
    ("tiers", "message"),
    [
        (True, "learned with Knowledge"),
        (["asia", "tub"], "Each tier must be a list"),
        ([["asia"], ["asia"]], "more than one tier"),
        ([["Asia"]], "unknown variables"),
    ],
)
def test_bad_tiers(tiers, message):
    with pytest.raises(ValueError, match=message):
        load_asia().to_dot(tiers=tiers)
