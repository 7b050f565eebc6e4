from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest

from bnsuper._graphs._dag import to_dag
from bnsuper._graphs._separation import is_adjustment
from bnsuper.graph import adjustment_set, is_d_separated


def random_slopes(seed, n):
    rng = np.random.default_rng(seed)
    slopes, order = np.triu(rng.uniform(0.5, 1.5, (n, n)) * (rng.random((n, n)) < 0.45), 1), rng.permutation(n)
    return slopes[np.ix_(order, order)]


def subsets(items):
    return [list(chosen) for size in range(len(items) + 1) for chosen in combinations(items, size)]


def is_blocked(graph, path, given):
    def blocks(a, b, c):
        is_collider = graph.has_edge(a, b) and graph.has_edge(c, b)
        return given.isdisjoint({b} | nx.descendants(graph, b)) if is_collider else b in given

    return any(map(blocks, path, path[1:], path[2:]))


@pytest.mark.parametrize("seed", range(6))
def test_d_separation_agrees_with_networkx_and_with_every_path(seed):
    graph = nx.DiGraph(random_slopes(seed, 6))
    for x, y in combinations(graph, 2):
        paths = list(nx.all_simple_paths(graph.to_undirected(), x, y))
        for given in map(set, subsets(set(graph) - {x, y})):
            expected = all(is_blocked(graph, path, given) for path in paths)
            assert is_d_separated(graph, x, y, given=given) == expected == nx.is_d_separator(graph, x, y, given)
    assert is_d_separated(graph, [0, 1], [2, 3], given=4) == nx.is_d_separator(graph, {0, 1}, {2, 3}, {4})


@pytest.mark.parametrize("seed", range(12))
def test_the_adjustment_set_is_the_most_precise_of_all_that_give_the_true_effect(seed):
    slopes = random_slopes(seed, 6)
    effects = np.linalg.inv(np.identity(6) - slopes)
    covariance = effects.T @ effects
    for x, y in permutations(range(6), 2):
        variances = {}
        for given in subsets(sorted(set(range(6)) - {x, y})):
            precision = np.linalg.inv(covariance[np.ix_([x, *given], [x, *given])])
            fitted = precision @ covariance[[x, *given], y]
            is_right = abs(fitted[0] - effects[x, y]) < 1e-9
            assert is_adjustment(to_dag(slopes != 0), x, y, given) == is_right
            if is_right:
                variances[tuple(given)] = (covariance[y, y] - fitted @ covariance[[x, *given], y]) * precision[0, 0]
        found = adjustment_set(slopes, x, y)
        assert not variances if found is None else tuple(found) in variances
        if abs(effects[x, y]) > 1e-9:
            assert variances[tuple(found)] == pytest.approx(min(variances.values()))


def test_a_tuple_may_be_a_label():
    assert is_d_separated([(("a", 1), "bc"), ("bc", "d")], ("a", 1), "d", given="bc")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda graph: is_d_separated(graph, "a", "z"), "y names unknown variables: 'z'"),
        (lambda graph: is_d_separated(graph, "a", "b", given=["a"]), "must not overlap"),
        (lambda graph: is_d_separated(graph, [], "b"), "at least one"),
        (lambda graph: adjustment_set(graph, "a", "a"), "different variables"),
        (lambda graph: adjustment_set(graph, ["a"], "b"), "label of one variable"),
        (lambda graph: adjustment_set([*graph, ("b", "a")], "a", "b"), "joined both ways"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call([("a", "b")])
