import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bnsuper import (
    BayesianNetwork,
    BayesianNetworkLearner,
    BootstrapConsensus,
    HillClimbing,
    Knowledge,
    MMPCSuperstructure,
    PosteriorConsensus,
)
from bnsuper.causal import effect
from bnsuper.datasets import load_asia
from bnsuper.graph import cpdag

GRAPH = [("z", "t"), ("z", "y"), ("t", "y")]
ORDER = Knowledge(tiers=[["z"], ["t"], ["y"]])


def confounded(n=1000, seed=0, response=lambda t, z: 2 * t + 3 * z):
    z, t, y = np.random.default_rng(seed).normal(size=(3, n))
    t += 0.7 * z
    return pd.DataFrame({"z": z, "t": t, "y": y + response(t, z)})


def holds(result, truth, width=np.inf):
    return result.low <= truth <= result.high < result.low + width


def words(result):
    return " ".join(str(result).split())


def test_a_shift_and_two_values_follow_curves_and_interactions():
    table = confounded(4000, response=lambda t, z: np.sin(t) + t * z + z**2)
    shifted = effect(GRAPH, table, "t", "y", shift=0.5, interval=0.99)
    assert holds(shifted, (np.sin(table.t + 0.5) - np.sin(table.t)).mean(), 0.2)
    assert holds(effect(GRAPH, table, "t", "y", values=(-1, 1), interval=0.99), 2 * np.sin(1), 0.5)
    assert shifted.adjustment_set == ["z"] and shifted.is_settled and shifted.baseline == pytest.approx(table.y.mean())


@pytest.mark.parametrize("case", ["plain", "binary", "survey", "gaps"])
def test_intervals_cover_as_often_as_they_say(case):
    population = confounded(200_000, 999)
    truth = (expit(population.t + 0.5 - population.z) - expit(population.t - population.z)).mean()
    truth, n_held = truth if case == "binary" else 1.0, 0
    for seed in range(100):
        table, rng, options = confounded(400, seed), np.random.default_rng([1, seed]), {}
        if case == "binary":
            table["y"], options = rng.random(400) < expit(table.t - table.z), {"state": True}
        elif case == "survey":
            weights = rng.lognormal(sigma=0.7, size=400)
            options = {"sample_weight": weights / weights.mean()}
        elif case == "gaps":
            table = table.mask(rng.random(table.shape) < 0.1)
        n_held += holds(effect(GRAPH, table, "t", "y", shift=0.5, interval=0.8, **options), truth)
    assert 70 <= n_held <= 92


def test_a_discrete_effect_is_that_of_the_network():
    asia = load_asia()
    risks = [asia.query("dysp", do={"smoke": state})["yes"] for state in ("no", "yes")]
    result = effect(
        asia, asia.sample(20_000, random_state=0), "smoke", "dysp", values=("no", "yes"), state="yes", interval=0.99
    )
    assert holds(result, risks[1] - risks[0], 0.04) and result.baseline == pytest.approx(risks[0], abs=0.02)
    assert "percentage points" in words(result)


def test_groups_without_events_are_not_taken_as_certain():
    table = pd.DataFrame({"t": [0, 1] * 30 + [2] * 30, "y": [0] * 80 + [1] * 10})
    assert holds(effect([("t", "y")], table, "t", "y", values=(0, 1), state=1), 0.03)


def test_counts_may_be_shifted():
    table = confounded()
    table["t"] = table.t.round().clip(-2, 2).astype(int)
    table["y"] = 2 * table.t + table.z + np.random.default_rng(5).normal(size=1000)
    with pytest.warns(UserWarning, match="outside the data"):
        assert holds(effect(GRAPH, table, "t", "y", shift=2), 4)


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_whole_weights_act_as_repeated_rows(gaps):
    rng = np.random.default_rng(0)
    table, weights = confounded(500), rng.integers(0, 4, 500)
    table["z"] = table.z.mask(rng.random(500) < gaps * 4 * (table.y > 0))
    weighted = effect(GRAPH, table, "t", "y", shift=0.5, sample_weight=weights)
    repeated = effect(GRAPH, table.loc[table.index.repeat(weights)], "t", "y", shift=0.5)
    for name in ("estimate", "low", "high", "robustness"):
        assert getattr(weighted, name) == pytest.approx(getattr(repeated, name))


def test_gaps_that_depend_on_the_outcome_do_not_bias_it():
    table = confounded(20_000, response=lambda t, z: t + z / 2)
    table["t"] = table.t.mask(np.random.default_rng(1).random(20_000) < 0.85 * expit(3 * table.y))
    result = effect(GRAPH, table, "t", "y", shift=0.5, interval=0.99)
    assert holds(result, 0.5, 0.05) and f"{table.t.count():,} of 20,000 rows" in words(result)
    assert not holds(effect(GRAPH, table.dropna(), "t", "y", shift=0.5, interval=0.99), 0.5)


def test_rows_whose_outcome_was_set_are_left_out():
    table = confounded()
    marks = pd.DataFrame({"y": table.index < 500})
    table.loc[:499, "y"] = 0.0
    assert holds(effect(GRAPH, table, "t", "y", shift=0.5, interventions=marks, interval=0.99), 1, 0.4)


def test_the_units_do_not_matter():
    table = confounded()
    plain, scaled = effect(GRAPH, table, "t", "y", shift=0.5), effect(GRAPH, table * 1e6 + 1e12, "t", "y", shift=5e5)
    assert [scaled.low, scaled.high] == pytest.approx([plain.low * 1e6, plain.high * 1e6])


def test_a_hidden_cause_of_the_stated_strength_explains_the_effect():
    hidden, t, y = np.random.default_rng(0).normal(size=(3, 20_000))
    table = pd.DataFrame({"t": 0.3**0.5 * hidden + 0.7**0.5 * t, "y": 0.3**0.5 * hidden + 0.7**0.5 * y})
    assert effect([("t", "y")], table, "t", "y", shift=0.1).robustness == pytest.approx(0.3, abs=0.04)


def test_a_given_graph_without_a_path_gives_zero_but_a_search_keeps_its_doubt():
    table = confounded(response=lambda t, z: 0.04 * t + z)
    model = HillClimbing(knowledge=ORDER).fit(table)
    fixed = effect(model.network_, table, "t", "y", shift=1)
    assert (fixed.estimate, fixed.low, fixed.high) == (0, 0, 0) and "no path" in words(fixed)
    assert holds(effect(model, table, "t", "y", shift=1, n_resamples=3), 0.04, 0.2)
    assert effect(model, table, "y", "z", shift=1, n_resamples=3).high == 0


@pytest.mark.parametrize("is_learned", [False, True])
def test_an_open_direction_is_named_with_the_effect_under_each(is_learned):
    table = confounded()[["z", "t"]]
    model = HillClimbing().fit(table) if is_learned else cpdag([("z", "t")])
    result = effect(model, table, "z", "t", shift=0.5, n_resamples=3)
    assert not result.is_settled and [set(edge) for edge in result.open_edges] == [{"z", "t"}]
    ways = {directions[0]: size for directions, size in result.alternatives[["directions", "estimate"]].to_numpy()}
    assert ways == {("z", "t"): pytest.approx(0.35, abs=0.05), ("t", "z"): 0}
    assert holds(result, 0) and holds(result, 0.35)
    assert all(text in words(result) for text in ("not settled", "If z → t: +0.3", "If t → z: 0"))


def test_an_open_direction_that_does_not_matter_is_settled():
    table = confounded(response=lambda t, z: t)
    model = HillClimbing(knowledge=Knowledge(tiers=[["z", "t"], ["y"]])).fit(table)
    assert effect(model, table, "t", "y", shift=0.5, n_resamples=3).is_settled


@pytest.mark.parametrize(
    "model",
    [
        HillClimbing(knowledge=ORDER),
        PosteriorConsensus(knowledge=ORDER),
        BootstrapConsensus(HillClimbing(knowledge=ORDER), n_resamples=3),
        make_pipeline(MMPCSuperstructure(knowledge=ORDER), HillClimbing()),
        make_pipeline(StandardScaler().set_output(transform="pandas"), HillClimbing(knowledge=ORDER)),
    ],
    ids=["search", "posterior", "bootstrap", "two steps", "scaled"],
)
def test_a_fitted_model_brings_its_knowledge(model):
    table = confounded()
    before = pickle.dumps(model.fit(table))
    result = effect(model, table[["y", "t", "z"]].assign(other=1), "t", "y", shift=0.5, n_resamples=4)
    assert result.is_settled and result.estimate == pytest.approx(effect(GRAPH, table, "t", "y", shift=0.5).estimate)
    assert "choice of graph" in words(result) and pickle.dumps(model) == before


@pytest.mark.parametrize("search", [HillClimbing, PosteriorConsensus])
def test_the_interval_allows_for_a_confounder_that_the_search_dropped(search):
    errors = []
    for seed in range(20):
        table = confounded(seed=seed, response=lambda t, z: t + 0.09 * z)
        if ("z", "y") not in (model := search(knowledge=ORDER).fit(table)).edges_:
            fixed, drawn = (effect(each, table, "t", "y", shift=0.5, n_resamples=2) for each in (model.network_, model))
            assert (fixed.adjustment_set, drawn.adjustment_set) == ([], ["z"]) and drawn.low < fixed.low
            errors.append([fixed.estimate - 0.5, drawn.estimate - 0.5])
    of_fixed, of_drawn = np.mean(errors, axis=0)
    assert len(errors) > 5 and abs(of_drawn) < of_fixed / 2


def test_an_array_is_named_by_position():
    table = confounded()
    result = effect(
        BayesianNetwork.from_data(table.to_numpy(), [(0, 1), (0, 2), (1, 2)]), table.to_numpy(), 1, 2, shift=1
    )
    assert result.adjustment_set == [0] and holds(result, 2)


def test_warnings_of_extrapolation():
    table = confounded()
    with pytest.warns(UserWarning, match="values goes outside the data"):
        effect(GRAPH, table, "t", "y", values=(0, 9))
    with pytest.warns(UserWarning, match=r"takes \d+% of the rows outside"):
        effect(GRAPH, table, "t", "y", shift=-4)
    with pytest.warns(UserWarning, match="no overlap"):
        effect(GRAPH, table.assign(t=table.z > 0), "t", "y", values=(False, True))
    with pytest.warns(UserWarning, match="no overlap"):
        effect(GRAPH, table.assign(t=table.z + table.t / 20), "t", "y", values=(-1, 1))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"shift": None}, "either values"),
        ({"values": (0, 1)}, "either values"),
        ({"shift": np.nan}, "shift must be a finite number"),
        ({"shift": "5"}, "shift must be a finite number"),
        ({"shift": None, "values": 1}, "a pair"),
        ({"shift": None, "values": (1, 1)}, "two different"),
        ({"shift": None, "values": ("a", "b")}, "two finite numbers"),
        ({"treatment": "group"}, "shift needs a treatment that is a quantity"),
        ({"treatment": "group", "shift": None, "values": ("a", "c")}, "a state that 'group' has"),
        ({"treatment": "constant"}, "does not vary"),
        ({"treatment": "T"}, "treatment names unknown"),
        ({"treatment": "y"}, "different variables"),
        ({"state": 1}, "is continuous"),
        ({"outcome": "group"}, "say with state="),
        ({"outcome": "group", "state": "c"}, "a state that 'group' has"),
        ({"interval": 95}, "interval must be"),
        ({"interval": 1}, "interval must be"),
        ({"n_resamples": 0}, "n_resamples must be"),
        ({"sample_weight": [1, 2]}, "sample_weight has shape"),
        ({"model": HillClimbing()}, "Fit it first"),
        ({"model": MMPCSuperstructure()}, "fitted search"),
        ({"model": [("t", "y"), ("y", "z"), ("z", "t")]}, "acyclic"),
        ({"model": [("t", "w")], "outcome": "w"}, "X lacks"),
        ({"X": confounded(6), "model": GRAPH}, "too few"),
        ({"X": confounded().assign(z=np.nan), "model": GRAPH}, "too few"),
    ],
)
def test_bad_arguments(changes, message):
    table = confounded().assign(group=["a", "b"] * 500, constant=1.5)
    with pytest.raises(ValueError, match=message):
        effect(**{"model": GRAPH, "X": table, "treatment": "t", "outcome": "y", "shift": 1} | changes)


def test_a_pipeline_that_drops_the_names_is_refused():
    table = confounded()
    with pytest.raises(ValueError, match="set_output"):
        effect(make_pipeline(StandardScaler(), HillClimbing()).fit(table), table, "t", "y", shift=1)


def drugs(n_drugs, n=2000, first=1):
    rng = np.random.default_rng(0)
    drug = rng.integers(first, first + n_drugs, n)
    return pd.DataFrame({"t": drug, "y": 5.0 * (drug == first + 3) + rng.normal(size=n)})


@pytest.mark.parametrize(("n_drugs", "first"), [(4, 1), (8, 1), (20, 101), (40, 0)])
def test_no_curve_is_drawn_through_the_codes_of_a_treatment(n_drugs, first):
    table = drugs(n_drugs, first=first)
    for other in (first + 2, first + 3):
        coded = effect([("t", "y")], table, "t", "y", values=(first, other))
        named = effect([("t", "y")], table.astype({"t": "category"}), "t", "y", values=(first, other))
        for name in ("estimate", "low", "high", "robustness"):
            assert getattr(coded, name) == pytest.approx(getattr(named, name), abs=1e-5)
    assert holds(coded, 5, 1)


@pytest.mark.parametrize(("n_clinics", "n"), [(12, 100), (12, 2000), (60, 2000)])
def test_no_curve_is_drawn_through_the_codes_of_a_confounder(n_clinics, n):
    rng = np.random.default_rng(0)
    clinic, (t, y) = rng.integers(1, n_clinics + 1, n), rng.normal(size=(2, n))
    t += clinic % 2
    table = pd.DataFrame({"z": clinic, "t": t, "y": y + t + 6 * (clinic % 2)})
    assert holds(effect(GRAPH, table, "t", "y", shift=0.5, interval=0.99), 0.5, 4 / n**0.5)


@pytest.mark.parametrize("seed", range(3))
def test_one_drug_among_many_codes_is_not_smoothed_away(seed):
    rng = np.random.default_rng(seed)
    drug = rng.integers(1, 41, 800)
    table = pd.DataFrame({"t": drug, "y": 2 * (drug == 4) + rng.normal(size=800)})
    means = table.groupby("t")["y"].mean()
    assert effect([("t", "y")], table, "t", "y", values=(1, 4)).estimate == pytest.approx(means[4] - means[1], abs=1e-4)


def test_a_code_that_no_row_has_gets_a_warning():
    rng = np.random.default_rng(0)
    drug = rng.choice([1, 2, 3, 4, 6, 7, 8], 800)
    table = pd.DataFrame({"t": drug, "y": 5 * (drug == 4) + rng.normal(size=800)})
    with pytest.warns(UserWarning, match="None of the rows used has 't' at 5"):
        effect([("t", "y")], table, "t", "y", values=(1, 5))


def test_a_shift_of_codes_that_no_curve_fits_gets_a_warning():
    with pytest.warns(UserWarning, match="needs a curve through the values of 't'"):
        effect([("t", "y")], drugs(18, first=1), "t", "y", shift=1)


def test_a_drug_may_act_differently_on_those_who_get_it():
    rng = np.random.default_rng(0)
    z, y = rng.normal(size=(2, 3000))
    drug = np.where(rng.random(3000) < 0.3 * expit(z), 4, rng.integers(1, 9, 3000))
    table = pd.DataFrame({"z": z, "t": drug, "y": y + z + (drug == 4) * (1 + 3 * z)})
    assert holds(effect(GRAPH, table, "t", "y", values=(1, 4)), 1 + 3 * z.mean(), 0.5)


@pytest.mark.parametrize("n_levels", [5, 8, 15])
def test_a_dose_with_few_levels_is_still_a_quantity(n_levels):
    rng = np.random.default_rng(0)
    z, y = rng.normal(size=(2, 2000))
    dose = 10 * (n_levels * expit(z / 2 + rng.logistic(size=2000))).astype(int)
    table = pd.DataFrame({"z": z, "t": dose, "y": y + dose / 10 * (1 + z / 4) + z**2})
    slope = 1 + z.mean() / 4
    assert holds(effect(GRAPH, table, "t", "y", values=(10, 40), interval=0.99), 3 * slope, 0.8)
    if n_levels > 10:  # with fewer, any shift takes a tenth of the rows outside the data
        assert holds(effect(GRAPH, table, "t", "y", shift=-2, interval=0.99), -0.2 * slope, 0.1)
    if n_levels > 6:
        assert holds(effect(GRAPH, table, "t", "y", values=(15, 35), interval=0.99), 2 * slope, 0.6)


def test_a_state_of_one_row_is_not_taken_as_certain():
    table = drugs(8)
    table.loc[0, "t"] = 9
    result = effect([("t", "y")], table, "t", "y", values=(1, 9))
    assert result.high - result.low == pytest.approx(2 * 1.96, rel=0.05)


def classical_robustness(y, treatment, *others):
    design = np.column_stack([treatment, np.ones(len(y)), *others]).astype(float)
    coefficients, (squares,), *_ = np.linalg.lstsq(design, y, rcond=None)
    f2 = coefficients[0] ** 2 / squares / np.linalg.inv(design.T @ design)[0, 0]  # t² over the degrees of freedom
    return ((f2**2 + 4 * f2) ** 0.5 - f2) / 2


@pytest.mark.parametrize("n_levels", [None, 3, 9])
def test_the_robustness_of_a_line_is_the_same_for_any_contrast(n_levels):
    rng = np.random.default_rng(0)
    t = rng.normal(size=2000) if n_levels is None else rng.integers(n_levels, size=2000)
    table = pd.DataFrame({"t": t, "y": 0.5 * t + rng.normal(size=2000)})
    changes = [{"values": (0, 1)}, {"values": (2, 0)}]
    for change in changes + [{"values": (0, 0.1)}, {"shift": 0.3}] * (n_levels is None):
        found = effect([("t", "y")], table, "t", "y", **change).robustness
        assert found == pytest.approx(classical_robustness(table.y, t))


def test_robustness_is_that_of_the_classical_t_statistic():
    rng = np.random.default_rng(0)
    is_treated, noise = rng.random(2000) < 0.03, rng.normal(size=2000)
    table = pd.DataFrame({"t": is_treated, "y": np.where(is_treated, 1 + 0.3 * noise, noise)})
    found = effect([("t", "y")], table, "t", "y", values=(False, True)).robustness
    assert found == pytest.approx(classical_robustness(table.y, is_treated))
    table = confounded(response=lambda t, z: t / 2 + 3 * z)
    found = effect(GRAPH, table, "t", "y", shift=0.5).robustness
    assert found == pytest.approx(classical_robustness(table.y, table.t, table.z), abs=0.003)
    table = drugs(8)
    for drug in (2, 4):
        rest = [table.t == other for other in range(2, 9) if other != drug]
        found = effect([("t", "y")], table, "t", "y", values=(1, drug)).robustness
        assert found == pytest.approx(classical_robustness(table.y, table.t == drug, *rest))


def test_the_robustness_of_a_curve_is_not_that_of_its_flat_line():
    t, y = np.random.default_rng(0).normal(size=(2, 2000))
    table = pd.DataFrame({"t": t, "y": y + t**2 / 2})
    found = effect([("t", "y")], table, "t", "y", values=(0, 2)).robustness
    assert found == pytest.approx(classical_robustness(table.y, t**2), abs=0.01)


def test_doses_that_never_repeat_keep_their_line():
    table = pd.DataFrame({"t": np.arange(16), "y": np.arange(16) + np.random.default_rng(0).normal(size=16) / 4})
    assert holds(effect([("t", "y")], table, "t", "y", values=(2, 12), interval=0.99), 10, 1)


@pytest.mark.parametrize("is_binary", [False, True])
def test_whole_ages_keep_their_curve_though_many_have_no_event(is_binary):
    rng = np.random.default_rng(0)
    age = rng.integers(20, 80, 3000)
    is_ill = rng.random(3000) < expit(age / 40 - 5)
    table = pd.DataFrame({"t": age, "y": is_ill if is_binary else is_ill * rng.lognormal(size=3000)})
    on_grid, between = (
        effect([("t", "y")], table, "t", "y", values=(30, end), state=is_binary or None) for end in (60, 60 + 1e-9)
    )
    assert [on_grid.low, on_grid.high] == pytest.approx([between.low, between.high])


def test_what_knowledge_puts_after_the_treatment_is_never_held_equal():
    x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    z += (0.11 - np.polyfit(x, z, 1)[0]) * x  # an edge too weak for the search
    table = pd.DataFrame({"x": x, "z": z, "y": 5 * z + noise})
    model = BayesianNetworkLearner(knowledge=Knowledge(tiers=[["x"], ["z"], ["y"]])).fit(table)
    result = effect(model, table, "x", "y", shift=0.5)
    assert model.edges_ == [("z", "y")]
    assert result.adjustment_set == []
    assert result.low < 0.5 * 0.55 < result.high
