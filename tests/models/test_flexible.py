"""Each family is fitted to rows that call for one part of the model, and compared with slow, obvious answers."""

import json
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import cumulative_trapezoid
from scipy.special import ndtr

from bnsuper import BayesianNetwork

N = 2000
CHILDREN = {  # the part of the model that it needs, and how to draw it
    "skewed": ("warp", lambda a, b, e, rng: np.exp(a + e / 2)),
    "curved": ("curves", lambda a, b, e, rng: np.sin(2 * a) + b + e / 3),
    "tailed": ("shaped errors", lambda a, b, e, rng: a + rng.exponential(size=N)),
    "fanned": ("spread", lambda a, b, e, rng: b + np.exp(a / 2) * e),
    "crossed": ("products", lambda a, b, e, rng: a + b + a * b + e / 2),
    "counts": ("curves", lambda a, b, e, rng: rng.poisson(np.exp(1 + a)).astype(float)),
    "zeros": ("warp", lambda a, b, e, rng: np.expm1(np.maximum(a + e, 0))),
    "capped": ("warp", lambda a, b, e, rng: np.minimum(np.exp(a + e / 2), 2.5)),
}
PLACES = [(-0.8, 0.5), (0.1, -1.0), (1.2, 0.3)]


@cache
def fitted(name):
    rng = np.random.default_rng(0)
    a, b, e = rng.normal(size=(3, N))
    table = pd.DataFrame({"a": a, "b": b, "y": CHILDREN[name][1](a, b, e, rng)})
    return BayesianNetwork.from_data(table, [("a", "y"), ("b", "y")], continuous=list(table), local_models="auto")


def distribution(name, place):
    """Return rising points and the probability up to each, from the density alone."""
    local = fitted(name)._core.model.local(2)
    knots, reach = local.body.margin.knots, np.geomspace(1e-6, 1e3, 2000)
    inner = np.interp(np.arange(0, len(knots) - 1, 1 / 2000), np.arange(len(knots)), knots)
    points = np.concatenate([knots[0] - reach[::-1], inner, knots[-1] + reach])
    points = np.arange(-50.0, 5000) if name == "counts" else np.unique([*points, *(knots - 1e-10), *(knots + 1e-10)])
    density = np.exp(local.log_density(points, np.tile(np.array(place)[:, None], len(points))))
    return points, density.cumsum() if name == "counts" else cumulative_trapezoid(density, points, initial=0)


@pytest.mark.parametrize("name", CHILDREN)
def test_the_density_integrates_to_one(name):
    assert CHILDREN[name][0] in fitted(name).describe().loc["y", "model"]
    for place in PLACES:
        assert distribution(name, place)[1][-1] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("name", CHILDREN)
def test_draws_agree_with_the_density(name):
    for place in PLACES:
        points, below = distribution(name, place)
        drawn = np.sort(fitted(name).sample(20_000, do=dict(zip("ab", place)), random_state=0)["y"])
        # A spike is drawn as one value, and its density is spread over a narrow cell, so compare between values.
        distinct = np.unique(drawn)
        cuts = distinct if name == "counts" else (distinct[1:] + distinct[:-1]) / 2
        cuts = cuts[(cuts > 0.01) & (np.abs(cuts - 2.5) > 0.02)] if name in ("zeros", "capped") else cuts
        assert np.abs(drawn.searchsorted(cuts, "right") / len(drawn) - np.interp(cuts, points, below)).max() < 0.015


@pytest.mark.parametrize("name", ["skewed", "curved", "tailed", "fanned", "crossed"])
def test_residuals_undo_quantiles(name):
    local, levels = fitted(name)._core.model.local(2), np.linspace(0.02, 0.999, 50)
    inputs = np.random.default_rng(1).uniform(-1, 1, (2, 50))
    assert ndtr(local.residuals(local.quantile(levels, inputs), inputs)) == pytest.approx(levels, abs=1e-6)


def test_draws_respect_their_columns():
    counts, zeros, capped = (fitted(name).sample(20_000, random_state=0)["y"] for name in ("counts", "zeros", "capped"))
    assert (counts % 1 == 0).all() and counts.min() == zeros.min() == 0 and capped.min() > 0 and capped.max() == 2.5
    assert [(zeros == 0).mean(), (capped == 2.5).mean()] == pytest.approx([0.5, 0.206], abs=0.03)


def test_a_spike_far_from_all_other_values_keeps_its_share():
    losses = np.append(np.zeros(1900), np.arange(1500.0, 1600))
    network = BayesianNetwork.from_data(pd.DataFrame({"y": losses}), [], continuous=["y"], local_models="auto")
    assert (network.sample(20_000, random_state=0)["y"] == 0).mean() == pytest.approx(0.95, abs=0.025)
    assert np.exp(network.log_prob([[0.0]])) == pytest.approx([0.95], abs=0.025)


def test_a_value_beyond_a_spike_is_rare_but_possible():
    network = fitted("zeros")
    below, above = network.log_prob(pd.DataFrame({"a": 0.0, "b": 0.0, "y": [-0.1, 0.1]}))
    assert below < above - 7 and network.query("a", {"y": -0.1})["mean"] < 0


@cache
def chain():
    """A confounder, a curved treatment, a skewed outcome, a count and a label."""
    rng = np.random.default_rng(0)
    group, (e, f) = rng.choice(["p", "q"], N), rng.normal(size=(2, N))
    age = rng.exponential(size=N) + (group == "q")
    dose = 2 * np.tanh(age - 1) + e / 2
    level = np.exp(dose / 2 - age / 4 + f / 3)
    table = pd.DataFrame({"group": group, "age": age, "dose": dose, "level": level, "visits": rng.poisson(4 * level)})
    table["ill"] = np.where(rng.logistic(size=N) < 2 * np.log(level), "yes", "no")
    edges = [("group", "age"), ("age", "dose"), ("age", "level"), ("dose", "level"), ("level", "visits")]
    numbers = ["age", "dose", "level", "visits"]
    return BayesianNetwork.from_data(table, [*edges, ("level", "ill")], continuous=numbers, local_models="auto")


@pytest.mark.parametrize(
    ("evidence", "do"),
    [
        ({}, {}),
        ({}, {"dose": 1.0}),
        ({"dose": 1.0}, {}),
        ({"visits": 6, "ill": "no"}, {}),
        ({"visits": 2}, {"dose": -0.5}),
        ({"level": 1.2, "dose": 1.0, "group": "q"}, {}),
    ],
    ids=str,
)
def test_answers_agree_with_rejection_sampling(evidence, do):
    network = chain()
    assert network.describe()["model"].str.startswith("flexible").sum() == 4
    rows = network.sample(1_000_000 if len(evidence) > 2 else 100_000, do=do, random_state=1)
    for label, value in evidence.items():
        rows = rows[rows[label] == value if isinstance(value, str) else (rows[label] - value).abs() < 0.04]
    drawn, error = network.sample(2000, evidence=evidence, do=do, random_state=0), 0.02 + 4 / np.sqrt(len(rows))
    for label in {"age", "level"} - set(evidence):
        answer, column = network.query(label, evidence, do=do), rows[label]
        assert answer["mean"] == pytest.approx(column.mean(), abs=error * column.std())
        assert answer["std"] == pytest.approx(column.std(), rel=2 * error)
        for level in (25, 50, 75):
            assert (column < answer[f"{level}%"]).mean() == pytest.approx(level / 100, abs=error / 2)
        assert drawn[label].mean() == pytest.approx(column.mean(), abs=(error + 0.08) * column.std())
    for label in {"group", "ill"} - set(evidence):
        shares = rows[label].value_counts(normalize=True).to_dict()
        assert network.query(label, evidence, do=do).to_dict() == pytest.approx(shares, abs=error / 2)


@pytest.mark.parametrize("name", [*CHILDREN, "chain"])
def test_a_saved_network_comes_back_the_same(name, tmp_path):
    network = chain() if name == "chain" else fitted(name)
    network.save(tmp_path / "a.json")
    again, rows = (
        pickle.loads(pickle.dumps(BayesianNetwork.load(tmp_path / "a.json"))),
        network.sample(99, random_state=0),
    )
    again.save(tmp_path / "b.json")
    assert (tmp_path / "b.json").read_text() == (tmp_path / "a.json").read_text()
    assert again.describe().equals(network.describe()) and again.sample(99, random_state=0).equals(rows)
    assert again.log_prob(rows).tolist() == network.log_prob(rows).tolist()


def leaves(stored, path=()):
    """Yield the path of every key, and of the first entry of every list."""
    for key in stored if isinstance(stored, dict) else range(bool(stored)) if isinstance(stored, list) else ():
        yield (*path, key)
        yield from leaves(stored[key], (*path, key))


def damaged(name, folder):
    """Return a family's stored model, and a function that loads the network with one value of it changed."""
    fitted(name).save(path := folder / "a.json")
    text = path.read_text()

    def load(keys, change):
        holder = (document := json.loads(text))["variables"][2]["model"]
        for key in keys[:-1]:
            holder = holder[key]
        holder[keys[-1]] = change(holder[keys[-1]])
        path.write_text(json.dumps(document))
        return BayesianNetwork.load(path)

    return json.loads(text)["variables"][2]["model"], load


@pytest.mark.parametrize("name", ["tailed", "crossed", "zeros"])
def test_a_value_of_the_wrong_type_is_refused_anywhere(name, tmp_path):
    model, load = damaged(name, tmp_path)
    for keys in leaves(model):
        for wrong in ("1", float("nan"), {}, [[[]]], 10**400):
            with pytest.raises(ValueError, match="'y' is damaged"):
                load(keys, lambda _, wrong=wrong: wrong)


@pytest.mark.parametrize(
    ("name", "keys", "change", "message"),
    [
        ("skewed", ["warp", "heights"], lambda x: x[::-1], "warp must rise"),
        ("skewed", ["warp", "knots"], lambda x: x[::-1], "rising"),
        ("skewed", ["warp", "heights"], lambda x: x[1:], "heights must be"),
        ("skewed", ["deviation"], lambda x: 0, "positive"),
        ("skewed", ["inputs"], lambda x: x[1:], "an input for each parent"),
        ("skewed", ["inputs", 0, "by_value"], lambda x: True, "discrete parent"),
        ("tailed", ["errors", "heights"], lambda x: [h + 1 for h in x], "integrate to 1"),
        ("tailed", ["errors", "heights"], lambda x: [1e300] * len(x), "integrate to 1"),
        ("crossed", ["products", 0, 0, "input"], lambda x: 2, "two inputs"),
        ("crossed", ["products", 0], lambda x: x[:1], "pairs"),
        ("counts", ["margin", "step"], lambda x: -1, "negative"),
        ("zeros", ["margin", "atoms"], lambda x: [1e9], "atom"),
        ("zeros", ["margin", "atoms"], lambda x: x * 2, "atom"),
        ("zeros", ["n_parameters"], lambda x: -1.5, "n_parameters"),
    ],
)
def test_an_impossible_model_is_refused(name, keys, change, message, tmp_path):
    with pytest.raises(ValueError, match=f"'y' is damaged.*{message}"):
        damaged(name, tmp_path)[1](keys, change)


def test_a_curve_has_no_teeth_between_the_few_values_of_a_parent():
    rng = np.random.default_rng(0)
    dose = rng.choice(np.geomspace(1, 300, 12), 1000)
    table = pd.DataFrame({"dose": dose, "y": np.log(dose) - dose / 100 + rng.normal(size=1000) / 20})
    network = BayesianNetwork.from_data(table, [("dose", "y")], continuous=list(table), local_models="auto")
    between = np.geomspace(1, 300, 200)
    predicted = network.predict(pd.DataFrame({"dose": between}), "y")
    assert np.abs(predicted - (np.log(between) - between / 100)).max() < 0.08
