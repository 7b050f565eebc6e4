from contextlib import suppress
from itertools import chain, combinations

import numpy as np
import pandas as pd
import pytest

from bnsuper import BayesianNetwork, HiddenCauseLearner, Knowledge, causal
from bnsuper._graphs._separation import is_adjustment
from bnsuper.causal._identification import Identifier, OpenPath
from bnsuper.graph import adjustment_set

FRONT_DOOR = [("z", "x"), ("x", "m"), ("m", "y"), ("z", "y")]
CONFOUNDED = [("z", "x"), ("x", "y"), ("z", "y")]


def linear(edges, n_rows=4000, seed=0, hidden="z"):
    """Every slope is 1. The edges must list the parents first."""
    rng, columns = np.random.default_rng(seed), {}
    for name in dict.fromkeys(chain.from_iterable(edges)):
        columns[name] = rng.normal(size=n_rows)
    for parent, child in edges:
        columns[child] = columns[child] + columns[parent]
    return pd.DataFrame(columns).drop(columns=list(hidden))


def holds(result, true, most_width=0.5):
    return result.low < true < result.high and result.high - result.low < most_width


def test_the_two_effects_of_a_front_door():
    table = linear(FRONT_DOOR)
    second, whole = (causal.effect(FRONT_DOOR, table, treatment, "y", shift=0.5) for treatment in "mx")
    assert (second.method, second.adjustment_set, whole.method, whole.adjustment_set) == (
        "adjustment",
        ["x"],
        "front door",
        [],
    )
    assert holds(second, 0.5, 0.1) and holds(whole, 0.5, 0.1)
    assert "front door through m" in " ".join(repr(whole).split())
    paths = causal.effect(FRONT_DOOR, table, "x", "y", shift=0.5, through="m")
    assert (paths.direct.estimate, paths.indirect.estimate) == (0, whole.estimate)


def test_the_front_door_of_states_is_pearls_formula():
    rng = np.random.default_rng(0)
    z = rng.random(5000) < 0.4
    x = rng.random(5000) < 0.2 + 0.6 * z
    m = rng.random(5000) < 0.2 + 0.6 * x
    table = pd.DataFrame({"x": x, "m": m, "y": rng.random(5000) < 0.1 + 0.2 * m + 0.2 * z + 0.4 * m * z}).astype(int)
    risks, of_m = table.groupby(["x", "m"])["y"].mean().unstack(), table.groupby("x")["m"].mean()
    by_m = table["x"].value_counts(normalize=True) @ risks
    ask = {"values": (0, 1)}
    assert causal.effect(FRONT_DOOR, table, "x", "y", **ask).estimate == pytest.approx(
        of_m.diff()[1] * by_m.diff()[1], abs=1e-3
    )
    treated = causal.effect(FRONT_DOOR, table, "x", "y", among=x, **ask)
    assert treated.estimate == pytest.approx(of_m.diff()[1] * risks.loc[1].diff()[1], abs=1e-3)


def test_an_instrument_gives_the_wald_ratio():
    graph = [("w", "x"), *CONFOUNDED]
    table = linear(graph)
    result = causal.effect(graph, table, "x", "y", values=(0, 2))
    assert result.method == "instrument"
    assert result.estimate == pytest.approx(2 * table.cov()["w"]["y"] / table.cov()["w"]["x"])
    assert np.isnan(result.robustness)


@pytest.mark.parametrize(
    "graph",
    [FRONT_DOOR, [("w", "x"), *CONFOUNDED], [*CONFOUNDED, ("z", "a"), ("z", "b")]],
    ids=["door", "instrument", "fit"],
)
def test_intervals_cover(graph):
    results = [causal.effect(graph, linear(graph, 400, seed), "x", "y", shift=0.3) for seed in range(60)]
    assert np.mean([holds(result, 0.3) for result in results]) >= 0.87
    assert np.mean([result.estimate for result in results]) == pytest.approx(0.3, abs=0.02)


def test_a_weak_instrument_gives_no_bounds():
    table = linear(CONFOUNDED, 500).assign(w=np.random.default_rng(1).normal(size=500))
    with pytest.warns(UserWarning, match="weak instrument"):
        result = causal.effect([("w", "x"), *CONFOUNDED], table, "x", "y", shift=0.1)
    assert (result.low, result.high) == (-np.inf, np.inf)


def test_an_instrument_that_needs_a_covariate_and_groups():
    graph = [("c", "w"), ("w", "x"), ("c", "y"), *CONFOUNDED]
    table = linear(graph).assign(group=np.arange(4000) % 2)
    table["y"] += table["c"] ** 2 + table["group"] * table["x"]
    result = causal.effect(graph, table, "x", "y", shift=0.5, by="group")
    assert result.adjustment_set == ["c", "group"]
    np.testing.assert_allclose(result.groups["estimate"], [0.5, 1], atol=0.07)


def test_a_fitted_cause_needs_two_other_children():
    graph = [*CONFOUNDED, ("z", "a"), ("z", "b")]
    table = linear(graph)
    result = causal.effect(graph, table, "x", "y", shift=0.5)
    assert result.method == "hidden variable"
    assert holds(result, 0.5, 0.15)
    network = BayesianNetwork.from_data(table, graph, hidden={"z": ()})
    assert causal.effect(network, table, "x", "y", shift=0.5).estimate == pytest.approx(result.estimate)
    with pytest.raises(ValueError, match="the path x ← z → y stays open, since X lacks 'z'"):
        causal.effect(graph[:-1], table, "x", "y", shift=0.5)


def test_a_fitted_cause_of_three_states():
    rng = np.random.default_rng(0)
    z = rng.integers(3, size=4000)
    means = {"a": [0, 2, 0], "b": [0, 0, 2], "c": [0, 2, 1], "d": [2, 0, 1], "e": [0, 2, -2]}
    table = pd.DataFrame({name: np.take(own, z) + rng.normal(size=4000) for name, own in means.items()})
    table["x"] = 1 * (rng.random(4000) < np.take([0.2, 0.8, 0.5], z))
    table["y"] = table["x"] + np.take([0, 3, -2], z) + rng.normal(size=4000)
    network = BayesianNetwork.from_data(table, [("x", "y"), *(("z", name) for name in table)], hidden={"z": 3})
    assert holds(causal.effect(network, table, "x", "y", values=(0, 1)), 1)


def test_a_learned_cause():
    graph = [*CONFOUNDED, *(("z", name) for name in "abcd")]
    table = linear(graph, 1000)
    model = HiddenCauseLearner(knowledge=Knowledge(tiers=[["x"], ["y"]])).fit(table)
    result = causal.effect(model, table, "x", "y", shift=0.5, n_resamples=3)
    assert result.method == "hidden variable"
    assert holds(result, 0.5)


def test_a_randomised_treatment_needs_nothing():
    table = linear(CONFOUNDED[1:])
    result = causal.effect(CONFOUNDED, table, "x", "y", shift=0.5, interventions=np.tile([True, False], (4000, 1)))
    assert result.method == "adjustment"
    assert holds(result, 0.5)


def test_several_treatments_and_paths_adjust_by_what_is_observed():
    graph = [("z", "c"), ("c", "x"), ("x", "m"), ("m", "y"), ("x", "y"), ("z", "y")]
    table = linear(graph)
    both = causal.effect(graph, table, ["x", "m"], "y", values=({"x": 0, "m": 0}, {"x": 1, "m": 1}))
    paths = causal.effect(graph, table, "x", "y", shift=0.5, through="m")
    assert holds(both, 2, most_width=1) and holds(paths.direct, 0.5) and holds(paths.indirect, 0.5)
    with pytest.raises(ValueError, match="the path m ← u → y stays open"):
        causal.effect([*graph, ("u", "m"), ("u", "y")], table, "x", "y", shift=0.5, through="m")


def test_grouping_by_a_collider_of_hidden_causes_is_refused():
    graph = [("z", "x"), ("z", "c"), ("u", "c"), ("x", "y"), ("u", "y")]
    table = linear(graph, hidden="zu")
    assert holds(causal.effect(graph, table, "x", "y", shift=0.5), 0.5)
    with pytest.raises(ValueError, match="x ← z → c ← u → y"):
        causal.effect(graph, table, "x", "y", shift=0.5, by="c")


def test_a_misspelt_or_asked_variable_is_not_hidden():
    table = linear(CONFOUNDED, 100, hidden="")
    with pytest.raises(ValueError, match=r"X lacks 'z' of the graph.*but has 'Z '"):
        causal.effect(CONFOUNDED, table.rename(columns={"z": "Z "}), "x", "y", shift=1)
    with pytest.raises(ValueError, match="the question is about them: 'z'"):
        causal.effect(CONFOUNDED, table[["x", "y"]], "z", "y", shift=1)


def random_dag(rng, n):
    order = rng.permutation(n)
    return np.triu(rng.random((n, n)) < 0.45, 1)[np.ix_(order, order)]


def test_adjustment_sets_against_all_subsets():
    rng, n_found = np.random.default_rng(0), 0
    for _ in range(300):
        matrix = random_dag(rng, 7)
        dag = [tuple(np.flatnonzero(column).tolist()) for column in matrix.T]
        exists = any(is_adjustment(dag, 0, 1, own) for k in range(4) for own in combinations([2, 3, 4], k))
        if (found := adjustment_set(matrix, 0, 1, hidden=[5, 6])) is not None:
            assert is_adjustment(dag, 0, 1, found) and not {5, 6} & {*found}
            n_found += 1
        assert (found is not None) == exists or not np.linalg.matrix_power(matrix + np.identity(7), 7)[0, 1]
    assert 50 < n_found < 280


def test_each_front_door_and_instrument_is_right_in_a_linear_population():
    rng, seen = np.random.default_rng(0), []
    for _ in range(1500):
        matrix = random_dag(rng, 7)
        effects = np.linalg.inv(np.identity(7) - (matrix * rng.uniform(0.5, 1, (7, 7))).T)
        if effects[1, 0] < 1e-9:
            continue
        covariance, dag = effects @ effects.T, [tuple(np.flatnonzero(column).tolist()) for column in matrix.T]

        def slopes(child, parents, covariance=covariance):
            return np.linalg.solve(covariance[np.ix_(parents, parents)], covariance[parents, child])

        identifier = Identifier(dag, 5, 1, (), {})
        with suppress(OpenPath):
            assert slopes(1, [0, *identifier.by_adjustment([0], ()).given])[0] == pytest.approx(effects[1, 0])
        if (recipe := identifier.by_front_door(0)) is not None:
            steps = [slopes(m, [0, *recipe.adjusted])[0] for m in recipe.via]
            assert steps @ slopes(1, [*recipe.via, 0, *recipe.adjusted])[: len(steps)] == pytest.approx(effects[1, 0])
            seen.append(recipe.method)
        if (recipe := identifier.by_instrument(0)) is not None:
            given = [*recipe.via, *recipe.adjusted]
            assert slopes(1, given)[0] / slopes(0, given)[0] == pytest.approx(effects[1, 0])
            seen.append(recipe.method)
    assert min(seen.count("front door"), seen.count("instrument")) > 20
