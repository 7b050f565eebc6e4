import numpy as np
import pandas as pd
import pytest
from scipy.stats import truncnorm

from bnsuper import BayesianNetwork
from bnsuper.datasets import load_asia
from bnsuper.metrics import check_fit, compare_graphs

MIXED = BayesianNetwork(
    states={"age": (), "ill": ["no", "yes"], "pulse": ()},
    parents={"ill": ["age"], "pulse": ["age"]},
    tables={"age": [50, 10], "ill": [[0.9, 0.1], [0.6, 0.4]], "pulse": [60, 0.5, 5]},
    continuous=["age", "pulse"],
    cuts={"age": [50]},
)


@pytest.mark.parametrize("within", [(40, 70), slice(40, 70), pd.Interval(40, 70), (40, None), (40, np.inf)])
def test_a_range_in_a_plain_network_is_exact(within):
    age = truncnorm(-1, np.inf if within in ((40, None), (40, np.inf)) else 2, 50, 10)
    assert MIXED.query("pulse", {"age": within})["mean"] == pytest.approx(60 + age.mean() / 2)
    assert MIXED.query("age", {"age": within})["25%"] == pytest.approx(age.ppf(0.25))
    assert MIXED.marginals(evidence={"age": within})["ill"]["yes"] == pytest.approx(0.1 + 0.3 * age.sf(50))
    assert MIXED.sample(200, evidence={"age": within}, random_state=0)["age"].between(*age.support()).all()


@pytest.mark.parametrize("ends", [(60, 90), (61, 62), (70, 70)])
@pytest.mark.parametrize("is_skewed", [False, True])
def test_a_range_of_whole_numbers_holds_both_its_ends(ends, is_skewed):
    a, b = np.random.default_rng(0).normal(size=(2, 3000))
    age = (np.exp(4 + a / 3) if is_skewed else 55 + 12 * a).round()
    table = pd.DataFrame({"age": age, "cost": np.exp(age / 50 + b / 4)})
    network = BayesianNetwork.from_data(table, [("age", "cost")], local_models="auto")
    drawn = network.sample(200_000, random_state=0).query(f"{ends[0]} <= age <= {ends[1]}")
    assert network.query("cost", {"age": ends})["mean"] == pytest.approx(drawn.cost.mean(), rel=0.015)
    assert network.query("age", {"age": ends})["mean"] == pytest.approx(drawn.age.mean(), abs=0.1)
    assert network.sample(300, evidence={"age": ends}, random_state=0).age.agg(["min"]).item() == ends[0]


def test_a_range_of_states():
    table = pd.DataFrame({"stars": [1, 2, 3, 4, 5] * 20, "bin": pd.cut(np.arange(100), [-1, 20, 60, 100])})
    network = BayesianNetwork.from_data(table, [])
    assert (network.query("stars", {"stars": slice(2, 4)}) > 0).tolist() == [False, True, True, True, False]
    assert (network.query("bin", {"bin": slice(20, None)}) > 0).tolist() == [False, True, True]
    with pytest.raises(ValueError, match="whole bins"):
        network.query("stars", {"bin": slice(30, None)})


def test_bad_ranges():
    with pytest.raises(ValueError, match="lower to a higher"):
        MIXED.query("ill", {"age": (70, 40)})
    with pytest.raises(ValueError, match="so do must give it a number"):
        MIXED.query("ill", do={"age": (40, 70)})
    with pytest.raises(ValueError, match="has labels"):
        MIXED.query("age", {"ill": slice(0, 1)})


def test_an_edge_has_a_sign_only_if_it_goes_one_way():
    x, switch, *noise = np.random.default_rng(0).normal(size=(8, 2000))
    children = {
        "up": np.exp(x + noise[0] / 2),
        "down": noise[1] - x,
        "bent": x**2 + noise[2],
        "flips": x * switch + noise[3],
    }
    children |= {"yes": np.where(x + noise[4] > 0, "yes", "no"), "colour": np.where(x + noise[5] > 0, "red", "blue")}
    table = pd.DataFrame({"x": x, "switch": switch} | children)
    network = BayesianNetwork.from_data(
        table, [*(("x", c) for c in children), ("switch", "flips")], local_models="auto"
    )
    lines = [line for line in network.to_dot(signs=True).splitlines() if "n0 ->" in line]
    assert [('" +"' in line) - ("&#8722;" in line) for line in lines] == [1, -1, 0, 0, 1, 0]
    assert load_asia().to_dot(signs=True).count('" +"') == 8  # though "yes" is each variable's first state


def test_weak_edges_can_be_hidden():
    strengths = {("smoke", "lung"): 0.9, ("asia", "tub"): 0.2}
    dot = load_asia().to_dot(strengths=strengths, min_strength=0.5)
    assert dot.count("->") == 1 and "7 of the edges, which are weaker than 0.5" in dot
    with pytest.raises(ValueError, match="min_strength needs strengths"):
        load_asia().subnetwork(["smoke"]).to_dot(min_strength=1)


def test_reports_show_as_tables():
    page = compare_graphs([("<a>", "b")], [("<a>", "c")])._repr_html_()
    assert "&lt;a&gt; → c" in page and "<a>" not in page and "precision" in page
    table = load_asia().sample(2000, random_state=0).rename(columns={"smoke": "<smoke>"})
    page = check_fit(BayesianNetwork.from_data(table, []), table)._repr_html_()
    assert "<table" in page and "&lt;smoke&gt;" in page and "<smoke>" not in page and "does not fit" in page
