"""Filling gaps while absent columns and unseen labels are summed out."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from bnsuper import BayesianNetwork
from bnsuper.datasets import make_network


def network_for(engine, seed):
    network = make_network(8, 2, 3, n_continuous=0 if engine == "TableEngine" else 2, random_state=seed)
    if engine == "GeneralEngine":
        table = network.sample(400, random_state=0)
        table["skewed"] = np.exp(table[network.continuous[0]] / table[network.continuous[0]].std())
        edges = [*network.edges, (network.continuous[0], "skewed")]
        network = BayesianNetwork.from_data(table, edges, local_models="auto")
    assert type(network._core.engine).__name__ == engine
    return network


def summed_over(network, row, hidden):
    """Add up the probabilities of complete rows, which need no inference."""
    states = product(*(network.states[label] for label in hidden))
    return np.exp(network.log_prob(pd.DataFrame([row | dict(zip(hidden, own)) for own in states]))).sum()


@pytest.mark.parametrize("engine", ["TableEngine", "MixedEngine", "GeneralEngine"])
@pytest.mark.parametrize("seed", range(3))
def test_gaps_get_the_states_that_brute_force_finds(engine, seed):
    network, rng = network_for(engine, seed), np.random.default_rng(seed)
    discrete = [label for label in network.variables if label not in network.continuous]
    absent, present = np.split(rng.permutation(np.array(discrete, object)), [2])
    table = network.sample(12, random_state=0).astype(object).drop(columns=absent)
    table[present] = table[present].mask(rng.random((12, len(present))) < 0.4)
    table.loc[:3, present[0]] = "typo"
    for row, filled in zip(table.to_dict("records"), network.impute(table).to_dict("records")):
        gaps = [label for label in present if pd.isna(row[label])]
        hidden = [*absent, *(label for label in present if row[label] == "typo")]
        options = (row | dict(zip(gaps, states)) for states in product(range(3), repeat=len(gaps)))
        best = max(summed_over(network, option, hidden) for option in options)
        assert summed_over(network, filled, hidden) == pytest.approx(best, rel=1e-6, abs=0)


@pytest.mark.parametrize("continuous", [[], ["size"]])
def test_a_lone_gap_gets_its_more_probable_state(continuous):
    states = {"gap": ["a", "b"], "absent": list("wxyz")}
    measured = dict.fromkeys(continuous, (0, 1))
    below = {"gap": [0.6, 0.4], "absent": [[0.25] * 4, [1, 0, 0, 0]]}
    above = {"absent": [0.4, 0.2, 0.2, 0.2], "gap": [[0, 1], [1, 0], [1, 0], [1, 0]]}
    for parents, tables in (({"absent": ["gap"]}, below), ({"gap": ["absent"]}, above)):
        network = BayesianNetwork(states, parents, tables | measured, continuous=continuous)
        assert network.impute(pd.DataFrame({"gap": [None]}))["gap"].tolist() == ["a"]


def test_many_gaps_under_one_absent_cause_are_filled():
    signs = [f"sign {j}" for j in range(40)]
    network = BayesianNetwork(
        dict.fromkeys(["cause", *signs], (0, 1)),
        dict.fromkeys(signs, ("cause",)),
        {"cause": [0.5, 0.5]} | dict.fromkeys(signs, ((0.9, 0.1), (0.1, 0.9))),
    )
    table = pd.DataFrame(np.nan, range(2), signs).assign(**{signs[0]: [0, 1]})
    assert network.impute(table).sum(axis=1).tolist() == [0, 40]
