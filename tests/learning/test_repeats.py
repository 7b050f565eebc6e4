"""Repeated and unevenly weighted rows of noise give no edges, or else a warning."""

import itertools

import numpy as np
import pytest

from bnsuper import (
    BayesianNetworkLearner,
    BootstrapConsensus,
    ConstrainedOptimalSearch,
    HillClimbing,
    MarkovBlanketSelector,
    PosteriorConsensus,
)
from bnsuper.data._design import Design
from bnsuper.data._resampling import Resampler
from bnsuper.datasets import load_asia
from bnsuper.metrics import network_score


def noise(seed, n_states=3, n_columns=10):
    rng = np.random.default_rng(seed)
    X, weights = rng.integers(0, n_states, (1000, n_columns)), rng.exponential(size=1000)
    return X, weights / weights.mean()


def n_edges(X, sample_weight=None):
    return len(BayesianNetworkLearner(continuous=[]).fit(X, sample_weight=sample_weight).edges_)


@pytest.mark.parametrize(("n_states", "n_columns"), [(3, 8), (40, 4)])
def test_survey_weights_and_a_few_repeats_give_no_edges(n_states, n_columns):
    tables = [noise(seed, n_states, n_columns) for seed in range(3)]
    assert np.mean([n_edges(X, weights) for X, weights in tables]) <= 1
    assert np.mean([n_edges(np.vstack([X, X[:50]])) for X, _ in tables]) <= 1


def test_survey_weights_fool_neither_the_posterior_nor_the_selector():
    X, weights = noise(0, n_columns=8)
    assert len(PosteriorConsensus().fit(X, sample_weight=weights).edges_) <= 1
    assert MarkovBlanketSelector().fit(X[:, 1:], X[:, 0], sample_weight=weights).get_support().sum() <= 1


@pytest.mark.parametrize("is_continuous", [False, True])
def test_survey_weights_are_worth_their_effective_size(is_continuous):
    X = np.random.default_rng(0).normal(size=(400, 2)) if is_continuous else noise(0)[0][:400, :2]
    weights = np.tile([0.4, 1.2], 200)  # Kish's size is their sum
    at_size, inflated = (
        network_score([(0, 1)], X, criterion="bayes", sample_weight=factor * weights) for factor in (1, 1.25)
    )
    assert inflated == pytest.approx(at_size, abs=1e-3)
    assert network_score([(0, 1)], X, criterion="bayes", sample_weight=0.8 * weights) > 0.85 * at_size


@pytest.mark.parametrize(("n_states", "n_columns"), [(3, 8), (40, 3)])
def test_the_copies_of_em_give_no_edges(n_states, n_columns):
    X = noise(0, n_states, n_columns)[0]
    assert n_edges(np.where(np.random.default_rng(1).random(X.shape) < 0.2, np.nan, X)) <= 1


@pytest.mark.parametrize("as_weights", [False, True])
@pytest.mark.parametrize(
    ("counts", "finding"),
    [
        (np.full(1000, 2), r"2,000 rows, only 9\d\d are distinct"),
        (np.full(1000, 10), r"10,000 rows, only 9\d\d are distinct"),
        (np.r_[201, np.ones(999, int)], "201 are one and the same"),
        (np.r_[51, np.ones(999, int)], "51 are one and the same"),
    ],
)
def test_too_many_repeats_are_named(counts, finding, as_weights):
    X = noise(0)[0]
    with pytest.warns(UserWarning, match=f"Rows repeat.*{finding}"):
        n_edges(X, counts) if as_weights else n_edges(X.repeat(counts, axis=0))


@pytest.mark.parametrize(("n", "decimals"), [(300, 1), (300, 2), (1500, 2), (1500, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_a_rounded_measurement_repeats_by_chance(n, decimals, seed):
    x = np.random.default_rng(seed).normal(size=n).round(decimals) * 2
    assert len(BayesianNetworkLearner().fit(np.column_stack([x, x > 0])).edges_) == 1


@pytest.mark.parametrize("decimals", [4, 15])
def test_copies_of_a_fine_measurement_are_named(decimals):
    x = np.random.default_rng(0).normal(size=300).round(decimals).repeat(5)
    with pytest.warns(UserWarning, match="Rows repeat.*1,500 rows"):
        BayesianNetworkLearner().fit(np.column_stack([x, x > 0]))


def test_repeats_that_the_network_explains_get_no_warning():
    rng = np.random.default_rng(0)
    x, y = rng.integers(15, size=(2, 2000))
    design = np.array(list(itertools.product(range(4), repeat=3)) * 3)
    tables = [
        load_asia().sample(20_000, random_state=0),
        np.column_stack([x, y, (x + y) % 15]),
        np.where(rng.random((2000, 6)) < 0.01, rng.integers(15, size=(2000, 6)), x[:, None]),
        np.column_stack([design, design[:, 0] > design[:, 1]]),
        (rng.random((2000, 8)) < 0.01)[:, [0, *range(8)]],
    ]
    assert all(n_edges(table) for table in tables)


@pytest.mark.parametrize(
    "search",
    [
        BayesianNetworkLearner(max_parents=1),
        ConstrainedOptimalSearch([("smoke", "bronc")], criterion="bayes"),
        PosteriorConsensus([("smoke", "bronc"), ("lung", "either")], threshold=1),
    ],
    ids=lambda search: type(search).__name__,
)
def test_a_graph_that_was_held_back_does_not_blame_the_rows(search):
    assert search.fit(load_asia().sample(20_000, random_state=0)).edges_


@pytest.mark.parametrize(("search", "criterion"), [(BayesianNetworkLearner, "bayes"), (HillClimbing, "aic")])
@pytest.mark.parametrize("n_states", [15, 40])
def test_the_bootstrap_finds_no_edge_in_its_own_repeats(search, criterion, n_states):
    X = np.random.default_rng(0).integers(n_states, size=(500, 2))
    model = BootstrapConsensus(search(criterion=criterion, continuous=[]), n_resamples=30).fit(X)
    assert model.edge_strengths_["strength"].sum() < 0.3


def test_halves_repeat_no_row_and_follow_the_design():
    rows, weights, counts = np.arange(60)[:, None], np.linspace(0.5, 1.5, 60), np.arange(60) % 3 + 1

    def half(table, weights=None, groups=None):
        drawn, design = Resampler(table, Design(weights), groups, draws_halves=True).draw(0)
        return drawn[:, 0], design.weights

    drawn, kept = half(rows, weights)
    assert len(drawn) == len(set(drawn)) == 30 and np.array_equal(kept, weights[drawn])
    assert sorted(np.bincount(half(rows, groups=np.arange(60) // 3)[0] // 3, minlength=20)) == [0] * 10 + [3] * 10
    assert np.array_equal(half(rows, counts * 1.0)[0], half(rows.repeat(counts, axis=0))[0])
    np.testing.assert_allclose(half(rows, counts * 1e6)[1], counts * 5e5, rtol=0.01)
