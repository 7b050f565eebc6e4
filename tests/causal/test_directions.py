from itertools import permutations, product

import networkx as nx
import numpy as np
import pytest

from bnsuper._graphs._dag import edge_list, to_adjacency, to_dag
from bnsuper._graphs._meek import to_cpdag_given
from bnsuper.causal._directions import possible_dags


def colliders(edges):
    return {(a, b, c) for a, b in edges for c, d in edges if b == d and a < c and not {(a, c), (c, a)} & {*edges}}


def effect_in(edges, covariance, x, y):
    parents = [u for u, v in edges if v == x]
    if y in parents:
        return 0.0
    return round(np.linalg.solve(covariance[np.ix_([x, *parents], [x, *parents])], covariance[[x, *parents], y])[0], 7)


@pytest.mark.parametrize("seed", range(25))
def test_the_possible_dags_give_the_effects_of_all_equivalent_dags(seed):
    rng = np.random.default_rng(seed)
    slopes = np.triu(rng.uniform(0.5, 1.5, (5, 5)) * (rng.random((5, 5)) < 0.7), 1)
    effects, edges, dag = np.linalg.inv(np.identity(5) - slopes), edge_list(slopes), to_dag(slopes)
    covariance, known = effects.T @ effects, {edge for edge in edges if rng.random() < 0.15}
    equivalent = [
        turned
        for turned in map(set, product(*[[(u, v), (v, u)] for u, v in edges]))
        if known <= turned
        and colliders(turned) == colliders(edges)
        and nx.is_directed_acyclic_graph(nx.DiGraph(turned))
    ]
    for x, y in permutations(range(5), 2):
        found = [set(edge_list(to_adjacency(each))) for each in possible_dags(to_cpdag_given(dag, known), dag, [x], y)]
        assert found[0] == set(edges) and all(each in equivalent for each in found)
        assert {effect_in(e, covariance, x, y) for e in found} == {effect_in(e, covariance, x, y) for e in equivalent}


def test_too_many_ways_are_refused():
    with pytest.raises(ValueError, match="over 256 ways"):
        possible_dags(~np.identity(11, bool), [tuple(range(v)) for v in range(11)], [0], 1)
