import math

import numpy as np
import pandas as pd
import pytest

from bnsuper import BayesianNetworkImputer, BayesianNetworkLearner, BootstrapConsensus, HillClimbing, Knowledge
from bnsuper.datasets import load_asia
from bnsuper.metrics import (
    compare_graphs,
    edge_strengths,
    independence_test,
    network_score,
    structural_hamming_distance,
)

from .. import naive
from ..problems import random_dag

ASIA = load_asia()
EDGES = [("a", "c"), ("b", "c"), ("c", "d"), ("a", "e")]


def table(discrete=""):
    a, b, c, d, e = np.random.default_rng(0).normal(size=(5, 400))
    X = pd.DataFrame({"a": a, "b": b, "c": a + b + c, "d": (a + b + c) / 4 + d, "e": e})
    return X.assign(**{name: (X[name] > 0).astype(int) for name in discrete})


@pytest.mark.parametrize(
    ("discrete", "criterion"),
    [("abcde", name) for name in ("bic", "aic", "bdeu", "k2", "bayes")]
    + [("", "bic"), ("", "bge"), ("", "bayes"), ("ad", "bic"), ("ce", "bayes")],
)
def test_strengths_are_differences_of_scores_with_the_usual_test(discrete, criterion):
    X, options = table(discrete), {"criterion": criterion, "equivalent_sample_size": 3}
    frame = edge_strengths(EDGES, X, **options)
    assert frame["strength"].is_monotonic_decreasing
    assert len(frame) == len(EDGES)
    for u, v, strength, _, pvalue, compelled, n_rows in frame.itertuples(index=False):
        rest = [edge for edge in EDGES if edge != (u, v)]
        assert strength == pytest.approx(network_score(EDGES, X, **options) - network_score(rest, X, **options))
        expected = independence_test(X, v, u, given=[a for a, b in rest if b == v]).pvalue
        assert pvalue == pytest.approx(expected, rel=1e-5, abs=0)
        assert (compelled, n_rows) == (v != "e", 400)


def test_information_follows_g2_and_the_correlation():
    X = table("abcde")
    information = edge_strengths(EDGES, X).set_index(["source", "target"])["mutual_information"]
    assert information["a", "c"] == pytest.approx(independence_test(X, "a", "c", given=["b"]).statistic / 800)
    information = edge_strengths([("c", "d")], table())["mutual_information"][0]
    assert information == pytest.approx(-math.log(1 - table().corr()["c"]["d"] ** 2) / 2)


@pytest.mark.parametrize("discrete", ["", "ab", "abcde"])
def test_each_family_uses_the_rows_that_know_it(discrete):
    X = table(discrete).astype(float)
    X.loc[:49, "b"] = X.loc[200:, "e"] = X.loc[:199, "d"] = np.nan
    frame = edge_strengths([*EDGES, ("d", "e")], X, edge_penalty=2).set_index(["target", "source"])
    whole = edge_strengths(EDGES[:2], X.loc[50:, ["a", "b", "c"]], edge_penalty=2).set_index(["target", "source"])
    pd.testing.assert_frame_equal(frame.loc[whole.index], whole)
    assert frame["n_rows"].groupby("target").max().to_dict() == {"c": 350, "d": 200, "e": 0}
    assert frame["strength"].isna().tolist() == [False] * 3 + [True] * 2
    assert edge_strengths([("a", "b")], X.assign(a=np.nan))["n_rows"].tolist() == [0]


def test_an_estimator_brings_its_kinds_and_its_knowledge():
    X = (table()[["c", "d"]] * 2).round()
    model = HillClimbing(continuous=["c", "d"], knowledge=Knowledge(tiers=[["d"], ["c"]])).fit(X)
    own, bare = edge_strengths(model, X[["d", "c"]]), edge_strengths(model.edges_, X, continuous=["c", "d"])
    assert own["strength"][0] == pytest.approx(bare["strength"][0])
    assert (own["compelled"].tolist(), bare["compelled"].tolist()) == ([True], [False])
    with pytest.raises(ValueError, match="none of the states"):
        edge_strengths(HillClimbing().fit(table("abcde")), table())
    assert edge_strengths([], X, continuous=[]).shape == (0, 7)


def test_strengths_are_drawn_and_printed():
    frame = edge_strengths(ASIA, ASIA.sample(300, random_state=0))
    frame["strength"] = [1234.4, 50, 3, 2, 1, 0.5, -2.5, np.nan]
    dot = str(ASIA.plot(strengths=frame, show_strengths=True))
    assert 'penwidth=3.00, label=" 1234"' in dot
    assert 'penwidth=0.30, label=" -2.5"' in dot
    assert dot.count('label=" ') == 7
    assert 'label=" ' not in ASIA.to_dot(strengths=frame)
    assert 'label=" 0.25"' in ASIA.to_dot(strengths={("tub", "asia"): 0.25}, show_strengths=True)
    with pytest.raises(ValueError, match="needs strengths"):
        ASIA.to_dot(show_strengths=True)


@pytest.mark.parametrize("seed", range(20))
def test_comparison_equals_one_of_sets(seed):
    rng = np.random.default_rng(seed)
    dags = random_dag(rng, 5), random_dag(rng, 5)
    (true, learned), (a, b) = map(naive.edges_of, dags), map(naive.cpdag, dags)
    result = compare_graphs(true, learned)
    assert set(result.missing) == {edge for edge in true if not {edge, edge[::-1]} & b}
    assert set(result.extra) == {edge for edge in learned if not {edge, edge[::-1]} & a}
    assert set(result.right) == {edge for edge in learned if {edge, edge[::-1]} & a == {edge, edge[::-1]} & b}
    assert sorted(result.right + result.extra + result.turned) == sorted(learned)
    assert len(result.missing + result.extra + result.turned) == structural_hamming_distance(true, learned)
    pairs = [set(map(frozenset, edges)) for edges in (b, a)]
    arrows = [{edge for edge in edges if edge[::-1] not in edges} for edges in (b, a)]
    shares = [len(x & y) / len(own) if own else math.nan for x, y in (pairs, arrows) for own in (x, y)]
    assert result[4:] == pytest.approx(shares, nan_ok=True)


def test_an_undirected_pair_is_listed_once():
    assert compare_graphs([("a", "b")], [("a", "b"), ("b", "a")]).right == [("a", "b")]


def test_a_model_is_weighed_by_its_own_criterion():
    X, own = ASIA.sample(500, random_state=0), {"criterion": "bdeu", "equivalent_sample_size": 20, "edge_penalty": 0.5}
    model = HillClimbing(**own).fit(X)
    plain = edge_strengths(model, X, criterion="bic")
    assert plain.equals(edge_strengths(model.network_, X)) and plain["strength"].min() < 0
    found = edge_strengths(model, X)
    assert found.equals(edge_strengths(model, X, **own)) and found["strength"].min() > 0
    assert found.equals(edge_strengths(model, X, criterion="auto"))
    dearer = edge_strengths(model, X, edge_penalty=1.5)
    np.testing.assert_allclose(dearer["strength"], found["strength"] - 1)
    for wrapper in (BootstrapConsensus(model, n_resamples=2).fit(X), BayesianNetworkImputer(model).fit(X)):
        graph = wrapper if hasattr(wrapper, "edges_") else wrapper.estimator_
        assert edge_strengths(graph, X).equals(edge_strengths(graph, X, **own))
    with pytest.raises(ValueError, match="needs a fitted estimator"):
        edge_strengths(model.network_, X, criterion="auto")


def test_a_curved_edge_is_weighed_as_a_curve():
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    X = pd.DataFrame({"x": x, "y": 100 * (x**2 + noise)})
    model = BayesianNetworkLearner(knowledge=Knowledge(tiers=[["x"], ["y"]])).fit(X)
    for graph in (model, model.network_):
        edge = edge_strengths(graph, X).iloc[0]
        assert edge["strength"] > 300 and edge["mutual_information"] == pytest.approx(0.45, abs=0.07)
    assert edge_strengths(model, X, criterion="bic")["strength"].item() < 10
