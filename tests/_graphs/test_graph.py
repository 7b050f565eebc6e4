import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy import sparse

from bnsuper._graphs._arguments import as_adjacency
from bnsuper._graphs._dag import to_adjacency
from bnsuper.graph import count_connected_subsets, cpdag
from tests import naive, reference
from tests.problems import random_dag, rngs


@reference.each_row("cpdag_edges.csv")
def test_reference_cpdags(row):
    matrix = cpdag(reference.network(row["network"])).to_numpy()
    assert (matrix & ~matrix.T).sum() == int(row["directed"])
    assert (matrix & matrix.T).sum() == 2 * int(row["undirected"])


@reference.each_row("connected_subsets.csv")
def test_reference_subsets(row):
    assert count_connected_subsets(reference.network(row["network"])) == int(row["connected_subsets"])


@given(rngs)
def test_cpdag_is_the_union_of_equivalent_dags(rng):
    dag = random_dag(rng, 6, 0.45)
    assert set(zip(*np.nonzero(cpdag(to_adjacency(dag))))) == naive.cpdag(dag)


@given(rngs)
def test_connected_subsets_match_enumeration(rng):
    dag = random_dag(rng, 8, rng.random())
    assert count_connected_subsets(to_adjacency(dag)) == naive.count_connected_subsets(8, naive.edges_of(dag))


def test_subsets_at_the_width_of_a_word():
    assert count_connected_subsets(nx.path_graph(64)) == 64 * 65 // 2
    assert count_connected_subsets(nx.complete_graph(64)) == 2**64 - 1
    with pytest.raises(ValueError, match="65 variables"):
        count_connected_subsets(nx.path_graph(65))


def test_every_form_of_a_graph_gives_one_matrix():
    matrix = np.array([[0, 1, 1], [0, 0, 0], [0, 1, 0]])
    labels, edges = list("abc"), [("a", "b"), ("a", "c"), ("c", "b")]
    frame = pd.DataFrame(matrix, labels, labels).loc[list("cab"), list("bca")]
    forms = [matrix, matrix.tolist(), sparse.csr_matrix(matrix), frame, edges, set(edges), nx.DiGraph(edges)]
    for form in forms:
        assert (as_adjacency(form, labels, "graph") == matrix).all()


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ([("a", "z")], "unknown variables: 'z'"),
        (("a", "b"), "list of pairs"),
        (np.zeros((2, 2)), "3 variables"),
        (np.array([[0, 1], [1, 2], [0, 2]]), "square"),
        (np.full((3, 3), np.nan), "NaN"),
        (pd.DataFrame({"from": ["a"], "to": ["b"]}), "same labels"),
        ("ab", "must be an adjacency matrix"),
    ],
)
def test_bad_graphs(graph, message):
    with pytest.raises(ValueError, match=message):
        as_adjacency(graph, list("abc"), "graph")
