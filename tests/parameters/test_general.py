"""EM under local_models="auto"."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from bnsuper import BayesianNetwork, BayesianNetworkLearner, HillClimbing, Knowledge
from bnsuper.data._encoding import encode
from bnsuper.inference._slices import slice_step
from bnsuper.parameters._completions import complete
from bnsuper.parameters._general_completions import GeneralCompletions
from bnsuper.scores._criteria import Criterion

from ..inference.test_general import NORMAL, Coin, Counts, Curved, forward, network_of

AUTO = Criterion(local_models="auto")


@pytest.mark.parametrize("std", [1.0, 1e-3])
def test_a_step_moves_and_keeps_the_joint_distribution(std):
    model = network_of(((), NORMAL), ((0,), Counts()), ((0, 1), Coin()), ((0, 1), Curved(lambda x: x[0] - x[1], std)))
    before, rng = forward(model, 100_000), np.random.RandomState(1)
    after = before.copy()
    for variable, children in [(0, [1, 2, 3]), (1, [2, 3]), (2, [])] * 2:
        after[variable] = slice_step(model, variable, dict(enumerate(after)), dict.fromkeys(children, True), rng)
    assert (after[0] != before[0]).mean() > 0.99
    assert (after[1] % 1 == 0).all()
    old, new = (
        np.array([x[0], x[1] == 0, x[2], x[0] * x[2], ((x[3] - x[0] + x[1]) / std) ** 2]) for x in (before, after)
    )
    assert new.mean(axis=1) == pytest.approx(old.mean(axis=1), abs=0.015)


def risks(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.normal(size=n_rows)
    return rng, pd.DataFrame({"age": age, "y": np.where(rng.random(n_rows) < expit(2 * age), "yes", "no")})


def curve(network):
    return [network.query("y", do={"age": age})["yes"] for age in (-1.0, 0.0, 0.5)]


@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_slope_is_recovered_where_dropping_rows_is_biased(is_weighted):
    rng, table = risks(4000)
    table.loc[(table["y"] == "yes") & (rng.random(4000) < 0.6), "age"] = np.nan
    weights = None
    if is_weighted:  # rows that say the opposite, and next to nothing
        table = pd.concat([table, table.assign(age=-table["age"])], ignore_index=True)
        weights = np.repeat([1, 1e-3], 4000)
    network = BayesianNetwork.from_data(table, [("age", "y")], local_models="auto", sample_weight=weights)
    assert curve(network) == pytest.approx(expit([-2, 0, 1]), abs=0.04)


@pytest.mark.parametrize("variable", ["age", "y"])
def test_a_family_says_nothing_where_it_was_set(variable):
    rng, table = risks(6000)
    is_set = pd.DataFrame(False, table.index, table.columns)
    is_set.loc[:2999, variable] = True
    if variable == "y":
        table.loc[:2999, "y"] = "yes"
    else:
        table.loc[:2999, "age"] = age = rng.normal(1, 0.5, 3000)
        table.loc[:2999, "y"] = np.where(rng.random(3000) < expit(2 * age), "yes", "no")
    table = table.mask(rng.random(table.shape) < 0.3)
    network = BayesianNetwork.from_data(table, [("age", "y")], local_models="auto", interventions=is_set)
    assert curve(network) == pytest.approx(expit([-2, 0, 1]), abs=0.04)
    assert network.query("age")[["mean", "std"]].tolist() == pytest.approx([0, 1], abs=0.06)


def test_levels_stay_with_their_states():
    rng = np.random.default_rng(0)
    dose = rng.choice([0, 1, 2, 5, 9, 10], 3000)
    table = pd.DataFrame({"dose": dose, "y": rng.random(3000) < expit(0.5 * dose - 2), "same": "a"})
    data = encode(table.mask(rng.random(table.shape) < 0.2), "auto", [])
    for criterion in Criterion(), AUTO:
        completions = complete(data.dataset, data.labels, 0, criterion)
        assert isinstance(completions, GeneralCompletions) == (criterion == AUTO)
        completions.settle([(), (0,), ()])
        copies = completions.completed(data.dataset, np.zeros(3, bool))
        doses = copies.levels[0][copies.codes[0]].reshape(-1, 3000)
        assert (doses == dose)[:, data.dataset.codes[0] >= 0].all()
        assert np.corrcoef(doses.ravel(), copies.codes[1])[0, 1] == pytest.approx(
            np.corrcoef(dose, table["y"])[0, 1], abs=0.03
        )


def test_unordered_labels_keep_the_plain_completions():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.choice(list("abc"), (200, 3)), columns=list("xyz")).mask(rng.random((200, 3)) < 0.2)
    plain, auto = (BayesianNetwork.from_data(table, [("x", "y")], local_models=kind) for kind in ("plain", "auto"))
    assert plain.cpt("y").equals(auto.cpt("y"))


@pytest.mark.parametrize("search", [BayesianNetworkLearner, HillClimbing])
@pytest.mark.parametrize(("n_causes", "n_rows", "share"), [(5, 1500, 0.2), (14, 4000, 0.03)])
def test_structural_em_finds_more_causes_than_a_table_could_hold(search, n_causes, n_rows, share):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n_rows, n_causes + 2))).add_prefix("x")
    causes = list(table.columns[:n_causes])
    table["y"] = np.where(rng.random(n_rows) < expit(0.8 * table[causes].sum(axis=1)), "yes", "no")
    table = table.mask(rng.random(table.shape) < share)
    model = search(
        local_models="auto", knowledge=Knowledge(tiers=[list(table.columns[:-1]), ["y"]]), random_state=0
    ).fit(table)
    assert set(causes) <= set(model.network_.parents["y"])
    assert len(model.edges_) <= n_causes + 3
    for network in model.network_, BayesianNetwork.from_data(table, model.edges_, local_models="auto"):
        assert network.query("y", do=dict.fromkeys(causes, 1 / n_causes))["yes"] == pytest.approx(expit(0.8), abs=0.04)
