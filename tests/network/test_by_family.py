import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest, norm

from bnsuper import BayesianNetwork
from bnsuper.datasets import load_asia

EDGES = [("dose", "level"), ("group", "level"), ("level", "ill"), ("grade", "ill")]


def trial(n, seed):
    rng = np.random.default_rng(seed)
    dose, group, grade = rng.uniform(-2, 2, n), rng.choice(["_a", "$b^$"], n), 10 * rng.integers(5, size=n)
    level = np.exp(0.5 * dose**2 + (group == "_a") + 0.3 * rng.normal(size=n))
    ill = np.where(rng.logistic(size=n) < np.log(level) + grade / 15 - 2.5, "yes", "no")
    return pd.DataFrame({"dose": dose, "group": group, "grade": grade, "level": level, "ill": ill})


@pytest.fixture(scope="module")
def network():
    return BayesianNetwork.from_data(trial(2000, 0), EDGES, continuous=["dose", "level"], local_models="auto")


@pytest.fixture
def pyplot():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    yield pyplot
    pyplot.close("all")


@pytest.mark.parametrize("local_models", ["auto", "plain"])
def test_the_terms_of_a_complete_row_add_up(local_models):
    network = BayesianNetwork.from_data(trial(500, 0), EDGES, continuous=["dose", "level"], local_models=local_models)
    rows = trial(50, 1).set_axis(range(100, 150)).iloc[:, ::-1]
    terms = network.log_prob(rows, by_variable=True)
    assert terms.index.equals(rows.index) and list(terms) == list(network.variables)
    assert terms.sum(axis=1).to_numpy() == pytest.approx(network.log_prob(rows))
    assert network.log_prob(rows[:0], by_variable=True).shape == network.residuals(rows[:0]).shape == (0, 5)


def test_the_odd_cell_stands_out(network):
    rows = trial(20, 1).assign(level=1e4)
    assert set(network.log_prob(rows, by_variable=True).drop(columns="ill").idxmin(axis=1)) == {"level"}
    assert (network.residuals(rows)["level"] > 5).all()


def test_a_family_with_a_gap_has_no_answer(network):
    rows = trial(3, 1).drop(columns="grade")
    rows.loc[0, "dose"], rows.loc[1, "level"] = np.nan, np.nan
    for answer in (network.log_prob(rows, by_variable=True), network.residuals(rows)):
        unknown = [list(answer.columns[row]) for row in answer.isna().to_numpy()]
        assert unknown == [["dose", "grade", "level", "ill"], ["grade", "level", "ill"], ["grade", "ill"]]


def test_unseen_labels_follow_handle_unknown():
    asia = load_asia()
    rows = asia.sample(2, random_state=0).astype(str).assign(smoke=["yes", "yse"])
    assert asia.log_prob(rows, handle_unknown="ignore", by_variable=True).isna().sum(axis=1).tolist() == [0, 3]
    rare = asia.log_prob(rows, by_variable=True, handle_unknown="rare")
    assert rare["smoke"].tolist() == pytest.approx([math.log(0.5), math.log(0.05)])
    assert rare.sum(axis=1).to_numpy() == pytest.approx(asia.log_prob(rows, handle_unknown="rare"))
    with pytest.raises(ValueError, match="yse"):
        asia.log_prob(rows, by_variable=True, handle_unknown="error")
    with pytest.raises(ValueError, match="by_variable"):
        asia.log_prob(rows, by_variable="no")


@pytest.mark.filterwarnings("ignore:.*grade")
def test_an_unseen_number_serves_the_children_that_read_it(network):
    rows = trial(1, 1).loc[[0, 0, 0]].assign(grade=[10, 15, 20], ill="yes")
    terms = network.log_prob(rows, handle_unknown="ignore", by_variable=True)
    assert terms["grade"].isna().tolist() == [False, True, False] and (np.diff(terms["ill"]) > 0).all()


def test_residuals_are_standard_normal_only_if_the_model_fits(network):
    rows, plain = trial(1000, 1), BayesianNetwork.from_data(trial(2000, 0), EDGES, continuous=["dose", "level"])
    assert kstest(network.residuals(rows)["level"], "norm").statistic < 0.06
    assert kstest(plain.residuals(rows)["level"], "norm").statistic > 0.1


def test_a_state_takes_the_middle_of_its_step():
    found = load_asia().residuals(pd.DataFrame({"smoke": "yes", "lung": ["yes", "no"]}))
    assert found["lung"].tolist() == pytest.approx(norm.ppf([0.05, 0.55]))


def test_a_panel_shows_the_median_and_the_rows(network, pyplot):
    figure = network.plot_family("level", trial(300, 1))
    figure.canvas.draw()  # a label with dollar signs would fail here as a formula
    dose, group = figure.axes
    assert [dose.get_xlabel(), group.get_xlabel(), dose.get_ylabel()] == ["dose", "group", "level"]
    assert {text.get_text() for text in group.get_xticklabels()} == {"_a", "$b^$"}
    x, median = dose.lines[0].get_data()
    assert np.std(np.log(median) - x**2 / 2) < 0.06
    dots = dose.collections[-1].get_offsets()
    assert len(dots) == 300 and np.std(np.log(dots[:, 1]) - dots[:, 0] ** 2 / 2) == pytest.approx(0.3, abs=0.05)


def test_a_discrete_variable_shows_its_probabilities(network, pyplot):
    for ax in network.plot_family("ill").axes:
        no, yes = (line.get_ydata() for line in ax.lines)
        assert no + yes == pytest.approx(1) and yes[-1] > yes[0] + 0.3
    assert load_asia().plot_family("lung").axes[0].lines[0].get_ydata() == pytest.approx([0.1, 0.01])


def test_a_variable_without_parents_shows_its_distribution(network, pyplot):
    assert np.median(network.plot_family("dose", trial(50, 1)).axes[0].lines[0].get_ydata()) == pytest.approx(
        0.25, 0.15
    )
    bars = network.plot_family("grade", trial(50, 1)).axes[0].patches
    assert [bar.get_height() for bar in bars] == pytest.approx([0.2] * 5, abs=0.03)


def test_a_refused_picture_leaves_no_figure(network, pyplot):
    rows = trial(5, 1)
    for variable, X, message in (
        ("lvl", None, "lvl"),
        ("ill", rows, "Leave out X"),
        ("level", rows[["level"]], "no row"),
    ):
        with pytest.raises(ValueError, match=message):
            network.plot_family(variable, X)
    assert not pyplot.get_fignums()
