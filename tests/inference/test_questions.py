"""Joint queries, uncertain evidence, marginals and conditional draws, against enumeration."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

from bnsuper import BayesianNetwork
from bnsuper.datasets import load_asia
from bnsuper.inference import _eliminator, _sweep
from tests import naive
from tests.inference import naive_mixed
from tests.problems import random_network

ASIA = load_asia()


def random_question(seed, n=6):
    """Return a network, the arguments of a question, and the joint table given them, not normalised."""
    rng = np.random.default_rng(seed)
    network, n_states, dag, tables = random_network(rng, n)
    evidence, do, likelihoods = {}, {}, [np.ones(k) for k in n_states]
    for v, kind in enumerate(rng.integers(8, size=n)):
        state, states = int(rng.integers(n_states[v])), np.arange(n_states[v])
        if kind < 2:
            (evidence, do)[kind][v], likelihoods[v] = state, states == state
        elif kind == 2:
            evidence[v], likelihoods[v] = {0, state}, np.isin(states, [0, state])
        elif kind == 3:
            likelihoods[v] = 5 * rng.random(n_states[v])
            evidence[v] = pd.Series(likelihoods[v])[::-1]
    table = np.zeros(n_states)
    for full, p in naive.joint(n_states, dag, tables, do).items():
        table[full] = p * np.prod([likelihoods[v][state] for v, state in enumerate(full)])
    return network, {"evidence": evidence, "do": do}, table


def margin(table, *axes):
    return np.einsum(table, range(table.ndim), axes).ravel() / table.sum()


@pytest.mark.parametrize("few_cells", [_sweep._FEW_CELLS, 0])
def test_exact_answers_equal_enumeration(few_cells, monkeypatch):
    monkeypatch.setattr(_sweep, "_FEW_CELLS", few_cells)
    for seed in range(50):
        network, given, table = random_question(seed)
        if not table.any():
            for ask, *first in [network.marginals], [network.sample, 3], [network.query, [0, 1]], [network.query, 0]:
                with pytest.raises(ValueError, match="impossible"):
                    ask(*first, **given)
            continue
        assert network.query([4, 0, 2], **given).to_numpy() == pytest.approx(margin(table, 4, 0, 2))
        marginals = network.marginals(**given)
        assert list(marginals) == network.variables
        for v, answer in marginals.items():
            assert answer.to_numpy() == pytest.approx(margin(table, v))
        pd.testing.assert_series_equal(marginals[seed % 6], network.query(seed % 6, **given))


def test_draws_and_estimates_follow_enumeration():
    for seed in range(15):
        network, given, table = random_question(seed)
        if table.sum() < 0.05:
            continue
        counts = np.zeros(table.shape)
        np.add.at(counts, tuple(network.sample(20_000, **given, random_state=0).to_numpy(int).T), 1)
        assert not counts[table == 0].any()
        assert counts / 20_000 == pytest.approx(table / table.sum(), abs=0.015)
        assert network.query([3, 1], **given, n_samples=40_000).to_numpy() == pytest.approx(
            margin(table, 3, 1), abs=0.04
        )
        for v, answer in network.marginals(**given, n_samples=40_000).items():
            assert answer.to_numpy() == pytest.approx(margin(table, v), abs=0.04)


@pytest.mark.parametrize("seed", [0, 1])
def test_mixed_answers_follow_quadrature(seed):
    plain = naive_mixed.random_network(np.random.RandomState(seed), [3, 0, 0, 2, 0, 2], density=0.7)
    network, evidence = plain.network(), {0: {0: 1, 1: 0.3, 2: 0}, 4: 1.5, 5: 1}
    grid, mass = naive_mixed.quadrature(plain, np.array([np.nan] * 4 + [1.5, 1]), n_nodes=8)
    mass *= np.array([1, 0.3, 0])[grid[0].astype(int)]
    mass /= mass.sum()
    joint = np.bincount((2 * grid[0] + grid[3]).astype(int), mass)
    assert network.query([0, 3], evidence).to_numpy() == pytest.approx(joint, abs=0.005)
    drawn = network.sample(2500, evidence=evidence, random_state=0).to_numpy(float).T
    assert drawn.mean(axis=1) == pytest.approx(grid @ mass, abs=0.1)
    assert np.cov(drawn) == pytest.approx(np.cov(grid, aweights=mass, ddof=0), abs=0.1, rel=0.1)
    exact, rough = network.marginals(evidence=evidence), network.marginals(evidence=evidence, n_samples=100_000)
    assert exact[1]["mean"] == pytest.approx(grid[1] @ mass, abs=0.01)
    for v in range(6):
        pd.testing.assert_series_equal(exact[v], rough[v], atol=0.1)


def test_a_draw_reaches_a_far_bin_and_obeys_an_intervention():
    network = BayesianNetwork(
        {"x": (), "alarm": [False, True], "y": ()},
        {"alarm": ["x"], "y": ["x"]},
        {"x": [0, 1], "alarm": [[1, 0], [0, 1]], "y": [0, 2, 1]},
        continuous=["x", "y"],
        cuts={"x": [10]},
    )
    far = network.sample(2000, evidence={"alarm": True}, random_state=0)
    assert far["x"].min() > 10
    assert far[["x", "y"]].mean().tolist() == pytest.approx([10.098, 20.196], abs=0.07)
    assert network.sample(2000, do={"y": 9}, random_state=0)["x"].mean() == pytest.approx(0, abs=0.1)
    assert network.sample(0, evidence={"y": 1}).shape == (0, 3)
    with pytest.raises(ValueError, match="continuous: 'x'"):
        network.query(["alarm", "x"])
    with pytest.raises(ValueError, match="one number"):
        network.query("alarm", {"x": [1, 2]})


def test_tuples_and_intervals_stay_single_labels():
    pairs, bins = [(0, 1), (1, 0), (1, 1)], list(pd.interval_range(0, 3))
    tables = {("a", "b"): [0.2, 0.3, 0.5], "a": np.eye(3)}
    network = BayesianNetwork({("a", "b"): pairs, "a": bins}, {"a": [("a", "b")]}, tables)
    assert network.query("a", {("a", "b"): (1, 0)}).tolist() == [0, 1, 0]
    assert network.query("a", {("a", "b"): pairs[:2]}).tolist() == pytest.approx([0.4, 0.6, 0])
    assert network.query(("a", "b"), {"a": {bins[0], 1.5}}).tolist() == pytest.approx([0.4, 0.6, 0])
    joint = network.query([("a", "b"), "a"], {("a", "b"): dict(zip(pairs, [3, 2, 0]))})
    assert joint.index.names == [("a", "b"), "a"]
    assert joint.to_dict()[(1, 0), bins[1]] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": []}, "different labels"),
        ({"target": ["tub", "tub"]}, "different labels"),
        ({"evidence": {"xray": set()}}, "rules out every state"),
        ({"evidence": {"xray": ("yes", "no")}}, "set or a list"),
        ({"evidence": {"xray": [0.2, 0.8]}}, "not a state"),
        ({"evidence": {"xray": {"yes": 1}}}, "each of its states"),
        ({"evidence": {"xray": {"yes": 1, "no": -1}}}, "Each likelihood"),
        ({"evidence": {"xray": ["yes", "no"]}, "do": {"xray": "no"}}, "both"),
        ({"do": {"xray": ["yes", "no"]}}, "one state"),
        ({"n_samples": 0}, "n_samples"),
        ({"evidence": {"tub": "yes", "either": "no"}, "n_samples": 200}, "None of 200"),
    ],
)
def test_a_bad_question_is_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        ASIA.query(**{"target": "lung"} | arguments)


def test_sampling_is_the_named_way_past_the_limit(monkeypatch):
    evidence, exact = {"dysp": "yes"}, ASIA.query("lung", {"dysp": "yes"})
    for module in _eliminator, _sweep:
        monkeypatch.setattr(module, "MAX_INFERENCE_CELLS", 8)
    for ask in (
        lambda **options: ASIA.query("lung", evidence, **options),
        lambda **options: ASIA.marginals(evidence=evidence, **options)["lung"],
        lambda **options: ASIA.predict_proba(pd.DataFrame([evidence]), "lung", **options).loc[0],
    ):
        with pytest.raises(ValueError, match="n_samples="):
            ask()
        answer = ask(n_samples=20_000).tolist()
        assert answer == pytest.approx(exact.tolist(), abs=0.01)
        assert ask(n_samples=20_000).tolist() == answer != ask(n_samples=20_000, random_state=1).tolist()
        with pytest.warns(ConvergenceWarning, match="effective sample"):
            ask(n_samples=110)


def test_marginals_and_draws_survive_evidence_that_would_underflow():
    children = range(2, 402)
    tables = {0: [0.5, 0.5], 1: [[0.9, 0.1], [0.3, 0.7]]} | {v: [[0.001, 0.999], [0.999, 0.001]] for v in children}
    network = BayesianNetwork(dict.fromkeys(tables, (0, 1)), {1: [0]} | dict.fromkeys(children, (1,)), tables)
    given = {"evidence": {v: int(v > 201) for v in children}, "do": {0: 1}}
    assert network.marginals(**given)[1].tolist() == pytest.approx([0.3, 0.7])
    assert network.sample(2000, **given, random_state=0)[[0, 1]].to_numpy(int).mean(axis=0) == pytest.approx(
        [1, 0.7], abs=0.04
    )


def test_marginals_equal_queries_where_buckets_span_many_blocks():
    rng, n_states = np.random.default_rng(0), [600, *[3] * 12]
    dag = [[], [0], *(rng.permutation(np.arange(1, v))[:5].tolist() for v in range(2, 13))]
    tables = [rng.dirichlet(np.ones(k), [n_states[p] for p in parents]) for k, parents in zip(n_states, dag)]
    network = BayesianNetwork(dict(enumerate(map(range, n_states))), dict(enumerate(dag)), dict(enumerate(tables)))
    for v, answer in network.marginals(evidence={12: 1}).items():
        pd.testing.assert_series_equal(answer, network.query(v, {12: 1}), rtol=1e-10)


def test_no_smoothing_gives_plain_frequencies():
    table = pd.DataFrame({"x": pd.Categorical(list("aaab"), list("abc")), "y": [0, 1, 1, 1]})
    network = BayesianNetwork.from_data(table, [("x", "y")], smoothing=None, categories={"x": list("abc")})
    assert network.query(["x", "y"]).tolist() == pytest.approx([0.25, 0.5, 0, 0.25, 0, 0])
    assert network.cpt("y").loc["c"].tolist() == [0.5, 0.5]
