"""The questions that follow an effect: for whom, by which path, and of several treatments."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from bnsuper import BayesianNetworkLearner, HillClimbing, Knowledge, PosteriorConsensus
from bnsuper.causal import effect
from tests.causal.test_effect import GRAPH, ORDER, confounded, holds, words

CHAIN = [*GRAPH, ("t", "m"), ("z", "m"), ("m", "y")]


def treated(n=4000, seed=0, response=lambda t, z, e: z + 2 * t * np.maximum(z, 0) + e):
    rng = np.random.default_rng(seed)
    z, e = rng.normal(size=(2, n))
    t = (rng.random(n) < expit(z)).astype(int)
    return pd.DataFrame({"z": z, "t": t, "y": response(t, z, e)})


def ask(table, graph=GRAPH, **options):
    return effect(graph, table, "t", "y", **{"values": (0, 1), "interval": 0.99} | options)


def test_an_effect_that_bends_with_its_confounder():
    assert holds(ask(treated(20_000)), 0.798, 0.12)
    results = [ask(treated(5000, seed, lambda t, z, e: np.exp(z + 0.5 * t + 0.3 * e))) for seed in range(12)]
    truth = np.exp(0.545) * np.expm1(0.5)
    assert np.mean([result.estimate for result in results]) == pytest.approx(truth, abs=0.04)
    assert sum(holds(result, truth) and holds(result.ratio, np.exp(0.5)) for result in results) >= 11


def test_the_propensity_mends_what_no_curve_follows():
    table = treated(20_000, response=lambda t, z, e: t + 5 * (z > 0.3) + np.sin(9 * z) + e)
    assert holds(ask(table), 1, 0.15)


def test_a_step_in_a_dose():
    table = confounded(20_000, response=lambda t, z: 2 * (t > 0) + z)
    assert holds(ask(table, values=(-0.1, 0.1)), 2, 0.4)


def test_among_the_treated_and_among_other_rows():
    table = treated()
    gains = 2 * table.z.clip(0)
    for among in (table.t == 1, table.t == 0, table.z > 1, (table.t == 1) & (table.z < 0.5)):
        result = ask(table, among=among)
        assert holds(result, gains[among].mean(), 0.8) and f"the {among.sum():,} chosen rows" in words(result)
    on_treated = ask(table, among=table.t == 1)
    assert on_treated.baseline + on_treated.estimate == pytest.approx(table.y[table.t == 1].mean())


def test_among_and_by_follow_a_column_that_the_graph_lacks():
    table = treated(response=lambda t, z, e: z + e).assign(town=["a", "b", None, "c"] * 1000)
    table["y"] += table.t * (table.town == "a")
    result = ask(table, by="town")
    assert list(result.groups.index) == ["a", "b", "c"] and result.groups_pvalue < 1e-6
    assert all(holds(group, truth, 0.8) for (_, group), truth in zip(result.groups.iterrows(), (1, 0, 0)))
    assert holds(ask(table, among=table.town == "a"), 1, 0.8) and "differs by town" in words(result)


def test_by_quarters_of_a_measurement_and_of_a_dose():
    table = confounded(4000, response=lambda t, z: t * z)
    groups = effect(GRAPH, table, "t", "y", shift=0.3, by="z", interval=0.99).groups
    for quarter, group in groups.iterrows():
        assert holds(group, 0.3 * table.z[table.z.between(quarter.left, quarter.right)].mean(), 0.15)
    assert len(groups) == 4


def test_equal_groups_seldom_differ():
    tables = (treated(300, seed, lambda t, z, e: t + z + e * (1 + t)) for seed in range(60))
    pvalues = np.array([ask(table, by="z").groups_pvalue for table in tables])
    assert (pvalues < 0.05).sum() <= 6 and 0.35 < pvalues.mean() < 0.7


def test_a_group_without_the_treated_has_no_estimate():
    table = treated().assign(site=["a", "b"] * 2000)
    table.loc[table.index[table.t == 0][:50], "site"] = "c"
    result = ask(table, by="site")
    assert result.groups["estimate"].isna().tolist() == [False, False, True] and "too few rows" in words(result)


def mediated(n=5000):
    table, (a, b) = treated(n), np.random.default_rng(1).normal(size=(2, n))
    table["m"] = table.t + table.z + a
    return table.assign(y=0.5 * table.t + table.m + table.t * table.m + table.z + b)


def test_direct_and_indirect_effects():
    result = ask(mediated(), CHAIN, through="m")
    assert holds(result.direct, 0.5, 0.45) and holds(result.indirect, 2, 0.45)
    assert result.direct.estimate + result.indirect.estimate == pytest.approx(result.estimate)
    assert result.estimate == ask(mediated(), CHAIN).estimate and "Through m: +" in words(result)
    assert "any two of t, m and y" in words(result.indirect)
    only_through = ask(mediated(), [edge for edge in CHAIN if edge != ("t", "y")], through=["m"])
    assert (only_through.direct.high, only_through.indirect.estimate) == (0, only_through.estimate)


def test_a_search_estimates_a_path_that_it_did_not_find():
    table = treated(1000, response=lambda t, z, e: t + z + e).assign(m=np.random.default_rng(1).normal(size=1000))
    model = HillClimbing(knowledge=Knowledge(tiers=[["z"], ["t"], ["m"], ["y"]])).fit(table)
    indirect = ask(table, model, through="m", n_resamples=2).indirect
    assert indirect.low < 0 < indirect.high < 0.15


def test_treatments_that_act_on_each_others_confounders():
    rng = np.random.default_rng(0)
    a, (u, e) = rng.integers(2, size=6000), rng.normal(size=(2, 6000))
    b = (rng.random(6000) < expit(a + u - 0.5)).astype(int)
    table = pd.DataFrame({"a": a, "l": a + u, "b": b, "y": a + 2 * (a + u) + b * (1 + a + u) + e})
    graph = [("a", "l"), ("l", "b"), ("a", "y"), ("l", "y"), ("b", "y")]
    both = effect(graph, table, ["a", "b"], "y", values=({"a": 0, "b": 0}, {"b": 1, "a": 1}), interval=0.99)
    assert holds(both, 5, 0.5) and "a from 0 to 1 and b from 0 to 1" in words(both)
    assert holds(
        effect(graph, table, ["b", "a"], "y", values=({"a": 0, "b": 1}, {"a": 1, "b": 1}), interval=0.99), 4, 0.6
    )
    assert len(both.plot().axes) == 4


def test_a_ratio_of_risks_and_one_that_has_no_bound():
    risks = treated(response=lambda t, z, e: (e < np.where(t, -0.8416, -1.2816)).astype(int))
    assert holds(ask(risks).ratio, 2, 1.2) and ask(risks).estimate == ask(risks, state=1).estimate
    assert ask(treated(response=lambda t, z, e: t + e)).ratio[1:] == (-np.inf, np.inf)
    assert holds(ask(treated(response=lambda t, z, e: 3 * t - 2 + e)).ratio, -0.5, 0.2)


def test_the_mean_of_a_rating():
    table = treated(response=lambda t, z, e: (3 + t + e).round().clip(1, 5).astype(int))
    assert holds(ask(table), 0.93, 0.25) and "the mean of y" in words(ask(table))


def test_whole_weights_act_as_repeated_rows_and_gaps_are_taken():
    rng = np.random.default_rng(0)
    table, weights = mediated(600), rng.integers(0, 4, 600)
    table = table.mask(rng.random(table.shape) < 0.05)
    weighted, repeated = (
        ask(rows, CHAIN, through="m", by="z", among=rows.t == 1, sample_weight=own)
        for rows, own in ((table, weights), (table.loc[table.index.repeat(weights)], None))
    )
    pd.testing.assert_frame_equal(weighted.indirect.groups, repeated.indirect.groups, atol=1e-4)
    assert (weighted.direct.low, *weighted.ratio) == pytest.approx((repeated.direct.low, *repeated.ratio), abs=1e-4)
    assert not weighted.overlap[weights == 0].any()


def test_the_rows_that_overlap_can_be_asked_about():
    table = treated()
    table["t"] *= table.z > -0.5
    with pytest.warns(UserWarning, match=r"rows can be compared, all with 'z' from -0\.\d+ to .* among=result.overlap"):
        overlap = ask(table).overlap
    assert not overlap[table.z < -0.8].any() and overlap[table.z.between(0, 1)].all()
    assert holds(ask(table.assign(y=table.z + table.t + confounded(4000).z[::-1].to_numpy()), among=overlap), 1, 0.3)


def test_a_direction_that_rests_on_shapes_is_open():
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    table = pd.DataFrame({"x": x, "y": x**2 + x + noise / 2})
    model = BayesianNetworkLearner().fit(table)
    result = effect(model, table, "y", "x", shift=0.5, n_resamples=2)
    assert "not settled" in model.network_.to_dot(cpdag=True) and not result.is_settled and result.low < result.high


def test_an_arrow_that_the_posterior_doubts_is_open_and_no_interval_is_a_point():
    n_doubted = 0
    for seed in range(12):
        a, b, noise = np.random.default_rng(seed).normal(size=(3, 200))
        table = pd.DataFrame({"a": a, "b": b, "c": 0.5 * a + 0.3 * b + noise})
        model = BayesianNetworkLearner().fit(table)
        result = effect(model, table, "c", "a", shift=0.5, n_resamples=1)
        assert result.low < result.high
        if np.mean([dag.has_edge("c", "a") for dag in PosteriorConsensus().fit(table).sample_dags(300)]) > 0.2:
            n_doubted += ("a", "c") in model.edges_ and ("b", "c") in model.edges_
            assert not result.is_settled
    assert n_doubted


def test_a_firm_arrow_is_settled_and_knowledge_rules_an_effect_out():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 2000))
    table = pd.DataFrame({"a": a, "b": b, "c": a + b + noise})
    result = effect(BayesianNetworkLearner().fit(table), table, "c", "a", shift=0.5, n_resamples=2)
    assert result.is_settled and -0.05 < result.low < result.estimate == 0 < result.high
    ruled_out = effect(HillClimbing(knowledge=ORDER).fit(confounded()), confounded(), "y", "z", shift=1, n_resamples=1)
    assert "your knowledge rules out" in words(ruled_out) and "interval" not in words(ruled_out)


def test_by_settles_an_open_edge_to_its_column():
    table = confounded(response=lambda t, z: t)
    for columns in (["z", "t", "y"], ["y", "t", "z"]):
        model = HillClimbing().fit(table[columns])
        assert holds(effect(model, table, "t", "y", shift=0.5, by="z", n_resamples=1), 0.5)


def test_results_show_themselves_and_keep_text_as_text():
    table = mediated(1000).rename(columns={"z": "<b>$z$"})
    graph = [tuple("<b>$z$" if end == "z" else end for end in edge) for edge in CHAIN]
    result = pickle.loads(pickle.dumps(ask(table, graph, through="m", by="<b>$z$")))
    page = result._repr_html_()
    assert "<table" in page and "&lt;b&gt;$z$" in page and "<b>" not in page and "through m" in page
    assert [ax.get_title() for ax in result.plot().axes] == ["Overlap", "Balance", "By <b>$z$"]
    (ax,) = effect(GRAPH, confounded(4000), "t", "y", shift=0.5).plot().axes
    doses, means = ax.lines[0].get_data()
    assert means == pytest.approx(2 * doses, abs=0.45)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"among": lambda X: X.y > 0}, "chooses the rows by 'y'"),
        ({"among": lambda X: (X.m > 1) & (X.t == 1)}, "chooses the rows by 'm'"),
        ({"among": lambda X: X.z > 99}, "False for every row"),
        ({"among": lambda X: X.z}, "True or False"),
        ({"among": lambda X: (X.z > 0)[:5]}, "each of the 500 rows"),
        ({"among": lambda X: (X.z > 0)[::-1]}, "another order"),
        ({"by": "m"}, "lets it change 'm'"),
        ({"by": "y"}, "lets it change 'y'"),
        ({"by": "w"}, "by names unknown"),
        ({"by": ["z"]}, "one column"),
        ({"through": "z"}, "through 'z' to 'y'"),
        ({"through": "y"}, "between the treatment and the outcome"),
        ({"through": "l", "graph": [*CHAIN, ("m", "l"), ("l", "y")]}, "'m' is changed by the treatment"),
        ({"treatment": ["t", "m"]}, "two dicts"),
        ({"treatment": ["t", "m"], "values": None, "shift": 1}, "not shift"),
        ({"treatment": ["t", "m"], "through": "l"}, "one treatment"),
        ({"treatment": ["t", "t"]}, "different labels"),
    ],
)
def test_what_is_not_identified_is_refused_by_name(options, message):
    table = mediated(500).assign(l=lambda X: X.m + X.z[::-1].to_numpy())
    options = {"graph": CHAIN, "treatment": "t", "values": (0, 1)} | options
    options |= {"among": options["among"](table)} if "among" in options else {}
    with pytest.raises(ValueError, match=message):
        effect(options.pop("graph"), table, outcome="y", **options)
