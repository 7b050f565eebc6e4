from collections import Counter

import networkx as nx
import pandas as pd
from hypothesis import given

from bnsuper import BayesianNetwork, BootstrapConsensus
from bnsuper.learning._consensus import Votes, consensus
from bnsuper.learning._knowledge import resolve
from tests import naive
from tests.problems import random_dag, rngs
from tests.reference import SHARED, needs_shared


def check_clear_votes(frame, edges):
    for source, target in frame.query("direction >= 2 / 3 and in_network == 'reversed'")[["source", "target"]].values:
        others = nx.DiGraph(edges)
        others.remove_edge(target, source)
        assert nx.has_path(others, target, source)


@given(rngs)
def test_two_thirds_are_followed_unless_that_closes_a_cycle(rng):
    votes, labels = Votes(7, Counter(), Counter()), list(range(5))
    for dag in (random_dag(rng, 5, 0.5) for _ in range(7)):
        cpdag = naive.cpdag(dag)
        votes.edges.update(naive.edges_of(dag))
        votes.compelled.update((u, v) for u, v in cpdag if (v, u) not in cpdag)
    network = BayesianNetwork(dict.fromkeys(labels, "ab"), {}, dict.fromkeys(labels, (0.5, 0.5)))
    dag, frame = consensus(votes, network._core, resolve([], labels, None), 0.3)
    check_clear_votes(frame, naive.edges_of(dag))


@needs_shared
def test_the_consensus_on_sachs_follows_its_own_directions():
    model = BootstrapConsensus().fit(pd.read_csv(SHARED / "data" / "sachs.2005.discrete.txt", sep="\t"))
    assert ("erk", "raf") in model.edges_
    check_clear_votes(model.edge_strengths_, model.edges_)
