import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit, softmax
from scipy.stats import multivariate_normal

from bnsuper import BayesianNetwork, BayesianNetworkClassifier, BayesianNetworkLearner
from bnsuper.data._encoding import encode
from bnsuper.data._unit_column import read_units, with_units
from bnsuper.scores._criteria import Criterion
from bnsuper.scores._score import Batches, pad_parents
from bnsuper.stats._statistics import Statistics
from bnsuper.stats.offsets._fitting import Design, fit_ranks, fit_states
from bnsuper.stats.offsets._profile import profile_family

from .tables import levelled, pairs, visits


def dataset_of(table, unit="unit"):
    return with_units(encode(table.drop(columns=unit), continuous="auto"), read_units(table, unit), None).dataset


def slow_likelihood(y, design, units):
    """Generalised least squares with the whole matrix of covariances."""

    def loss(log_ratio):
        shape = np.identity(len(y)) + math.exp(log_ratio) * (units[:, None] == units)
        inverse = np.linalg.inv(shape)
        errors = y - design @ np.linalg.solve(design.T @ inverse @ design, design.T @ inverse @ y)
        return -multivariate_normal.logpdf(errors, cov=shape * (errors @ inverse @ errors) / len(y))

    return -minimize_scalar(loss, bounds=(-8, 8)).fun


@pytest.mark.parametrize("seed", range(4))
def test_the_score_of_a_measurement_is_the_likelihood_of_a_mixed_model(seed):
    table = levelled(np.random.default_rng(seed).integers(1, 8, 30), seed, 3)
    statistics, penalty = Statistics(dataset_of(table)), 50.0  # at which no curve pays
    profiler = statistics.new_profiler(penalty, by_unit=True)
    profiler.family[:2] = 0, 2
    y, design = statistics.measurements.standardised[1], np.column_stack([np.ones(len(table)), table[["x0", "x2"]]])
    expected = slow_likelihood(y, design, table["unit"].to_numpy()) - 5 * penalty
    assert profile_family(profiler, 1, 2, 0) == pytest.approx(expected, abs=1e-3)


def test_whole_weights_score_as_repeated_rows_do():
    table = levelled([5] * 30, n_columns=3)
    counts = np.random.default_rng(0).integers(1, 4, len(table))
    weighted, repeated = (
        dataset_of(table).with_weights(counts.astype(float)),
        dataset_of(table.loc[table.index.repeat(counts)]),
    )
    scores = [
        Criterion(local_models="auto").on(Statistics(own)).score_dag([(), (0, 2), ()]) for own in (weighted, repeated)
    ]
    assert scores[0] == pytest.approx(scores[1], rel=1e-3)


def test_a_searchs_kernels_and_its_exact_scores_agree():
    scorer = Criterion("bayes", local_models="auto").on(Statistics(dataset_of(visits(40, 6), "patient")))
    rng, children = np.random.default_rng(0), np.arange(7).repeat(5)
    parents = pad_parents(
        [sorted(rng.choice(np.delete(range(7), v), rng.integers(3), replace=False)) for v in children]
    )
    in_kernels = np.zeros(len(children))
    scorer.score(Batches.of_families(children, parents), in_kernels)
    np.testing.assert_allclose(in_kernels, scorer.score_families(children, parents)[0], atol=1e-6)


def test_rows_that_were_set_say_nothing_of_their_own_family():
    table = levelled([10] * 30, n_columns=2)
    is_set = np.zeros((2, len(table)), np.bool_)
    is_set[1, ::2] = True
    scores = []
    for shift in (1, -1):  # which leaves the column's scale as it is
        moved = table.assign(x1=np.where(is_set[1], table["x1"][::2].to_numpy()[::shift].repeat(2), table["x1"]))
        scores.append(
            Criterion(local_models="auto")
            .on(Statistics(replace(dataset_of(moved), is_set=is_set)))
            .score_dag([(), (0,)])
        )
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)


@pytest.mark.parametrize("n_states", [2, 3])
def test_logits_recover_their_slope_and_spread(n_states):
    rng, groups = np.random.default_rng(0), np.arange(6000) // 30
    x, logits = rng.normal(size=6000), rng.normal(size=(200, n_states))[groups] * [n_states > 2, *[1] * (n_states - 1)]
    logits[:, 1] += x
    codes = (softmax(logits, axis=1).cumsum(axis=1) < rng.random((6000, 1))).sum(axis=1)
    fit = fit_states(Design(np.array([np.ones(6000), x]), np.ones(6000), groups, 200), codes, n_states)
    assert fit.slopes[1, 1] - fit.slopes[1, 0] == pytest.approx(1, abs=0.12)
    assert fit.spread == pytest.approx(1, abs=0.2)


def test_an_ordered_logit_recovers_its_cuts():
    rng, groups = np.random.default_rng(0), np.arange(6000) // 30
    x, offsets = rng.normal(size=6000), rng.normal(size=200)
    ranks = np.digitize(x + (offsets - offsets.mean())[groups] + rng.logistic(size=6000), [-2, 0, 1])
    fit = fit_ranks(Design(np.array([np.ones(6000), x]), np.ones(6000), groups, 200), ranks, 4)
    np.testing.assert_allclose([*(fit.cuts - fit.slopes[0]), fit.slopes[1], fit.spread], [-2, 0, 1, 1, 1], atol=0.15)


def cities(n, seed=0):
    """The city acts on all three, and the price on the sale."""
    rng, levels = np.random.default_rng(seed), np.random.default_rng(1).normal(size=(2, 300))
    city = rng.integers(300, size=n)
    price, rent = levels[0, city] + rng.normal(size=n), np.exp(levels[0, city] + rng.normal(size=n))
    sold = rng.random(n) < expit(2 * levels[0, city] + levels[1, city] - price)
    return pd.DataFrame({"city": [f"c{k}" for k in city], "price": price, "rent": rent, "sold": sold})


@pytest.fixture(scope="module")
def of_cities():
    return BayesianNetworkLearner().fit(cities(4000))


def test_300_cities_confound_nothing_and_cost_one_parameter(of_cities):
    network = of_cities.network_
    assert pairs(network.edges) == pairs([("city", "price"), ("city", "rent"), ("city", "sold"), ("price", "sold")])
    assert network.describe().loc["sold", ["model", "n_parameters"]].tolist() == ["softmax (offsets)", 3]
    cheap, dear = (network.query("sold", do={"price": price}).loc[True] for price in (-1, 1))
    assert cheap - dear > 0.2


def test_a_new_city_is_like_any_city(of_cities):
    rows = cities(300, seed=5)
    unknown, new = (of_cities.score_samples(rows.assign(city=city)) for city in (None, "Atlantis"))
    np.testing.assert_allclose(new, unknown + math.log(0.1 / 300), atol=1e-6)


def test_the_offsets_of_labels_are_saved(of_cities, tmp_path):
    of_cities.network_.save(tmp_path / "network.json")
    loaded, rows = BayesianNetwork.load(tmp_path / "network.json"), cities(50, seed=5)
    rows.loc[:5, "city"] = "Atlantis"
    np.testing.assert_allclose(loaded.log_prob(rows), of_cities.network_.log_prob(rows))


def test_cities_help_to_classify_new_rows():
    table, new = cities(4000), cities(2000, seed=5)
    scores = [
        BayesianNetworkClassifier(BayesianNetworkLearner()).fit(table[own], table["sold"]).score(new[own], new["sold"])
        for own in (["city", "price"], ["price"])
    ]
    assert scores[0] > scores[1] + 0.15


@pytest.mark.parametrize("seed", range(3))
def test_many_labels_that_act_on_nothing_get_no_edge(seed):
    rng = np.random.default_rng(seed)
    table = cities(3000, seed).assign(rare=rng.random(3000) < 0.005, count=rng.poisson(0.3, 3000))
    table["city"] = rng.permutation(table["city"].to_numpy())
    assert not [edge for edge in BayesianNetworkLearner().fit(table).edges_ if "city" in edge]
