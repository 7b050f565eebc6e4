"""A flexible family's score is the log-likelihood of the model that is stored, less a charge."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from scipy.special import erfcx, xlogy

from bnsuper import BayesianNetworkLearner
from bnsuper._runtime import _vector
from bnsuper.data._design import Design
from bnsuper.data._encoding import encode
from bnsuper.models._flexible import Flexible
from bnsuper.scores._flexible import FlexibleScore
from bnsuper.scores._score import pad_parents
from bnsuper.stats._statistics import Statistics
from bnsuper.stats.smooth._bases import FOR_PREDICTION, FOR_SEARCH
from bnsuper.stats.smooth._flexible import CHARGE, KEEP, fit_flexible, with_gates
from bnsuper.stats.smooth._sketch import TIE
from tests import naive
from tests.outcomes import OUTCOMES, draw_outcome
from tests.problems import rngs
from tests.tables import COLUMNS, MEASUREMENTS

Y = 3  # the place of the child


def statistics_of(table, weights=None, is_set=None):
    return Statistics(
        encode(table, continuous=["y", *table.select_dtypes(float)], design=Design(weights, is_set)).dataset
    )


def score_of(statistics, parents, penalty):
    """In the column's own units."""
    score = FlexibleScore(statistics, penalty).score_families(np.array([Y]), pad_parents([parents]))[0][0]
    return score - statistics.dataset.own_weights(Y).sum() * np.log(statistics.measurements.scales.deviation[-1])


def charge_of(statistics, parents, penalty):
    shaper, found = with_gates(statistics.new_shaper(penalty)), []
    shaper.grower.family[: len(parents)] = sorted(parents)
    for has_hurdle in np.flatnonzero(shaper.targets_of[Y, :, 0] >= 0).tolist():
        score = fit_flexible(shaper, Y, len(parents), 2 * KEEP + has_hurdle)
        found.append((score, shaper.found[CHARGE] + has_hurdle * shaper.gate.charge[0]))
    return max(found)[1]


def assert_is_the_stored_likelihood(statistics, parents, penalty):
    model, dataset = Flexible.fit(statistics, Y, parents, penalty), statistics.dataset
    rows, weights = dataset.as_floats(), dataset.own_weights(Y)
    for place in model.by_value:
        rows[parents[place]] = dataset.levels[parents[place]][dataset.codes[parents[place]]]
    values, inputs, weights = rows[Y, weights > 0], rows[parents][:, weights > 0], weights[weights > 0]
    logs, stored = model.log_density(values, inputs), model.write()
    assert score_of(statistics, parents, penalty) + charge_of(statistics, parents, penalty) == pytest.approx(
        weights @ logs, abs=0.01
    )
    some = np.append(np.arange(min(len(values), 30)), [values.argmin(), values.argmax()])
    slow = [naive.flexible_density(stored, values[i], inputs[:, i]) for i in some]
    assert logs[some] == pytest.approx(np.log(slow), abs=1e-3)


def test_mills_ratio_agrees_with_scipy():
    for x in [0, *np.geomspace(1e-3, 1e6, 200)]:
        assert _vector.mills.py_func(x) == pytest.approx(np.sqrt(np.pi / 2) * erfcx(x / np.sqrt(2)), rel=1e-9)


@pytest.mark.parametrize("name", OUTCOMES)
@pytest.mark.parametrize("parents", [[], [2, 0, 1]], ids=["root", "parents"])
def test_the_score_of_an_ordinary_outcome_is_the_stored_likelihood(name, parents):
    assert_is_the_stored_likelihood(statistics_of(draw_outcome(name, 0)), parents, 4.0)


@settings(max_examples=80)
@given(rngs)
def test_the_score_of_any_family_is_the_stored_likelihood(rng):
    n = int(rng.choice([60, 300, 1500]))
    a, b, e = rng.normal(size=(3, n))
    signal = (a + rng.choice([0, 1]) * a * b + b + e * np.exp(rng.choice([0, 0.5]) * a)) / 2
    kinds = {**MEASUREMENTS, "count": COLUMNS["count"]}
    first, child = (kinds[kind](own, rng) for kind, own in zip(rng.choice(list(kinds), 2), (a, signal.clip(-4, 4))))
    label, dose = np.array(list("pqrst"))[np.digitize(b, [-1, 0, 0.5, 2])], np.digitize(a + e, [-2, -1, 0, 1, 2]) ** 2
    table = pd.DataFrame({"a": first, "label": label, "dose": dose, "y": child})
    weights = [None, rng.integers(1, 4, n).astype(float), rng.gamma(4, 1 / 4, n)][rng.integers(3)]
    statistics = statistics_of(table, weights, (rng.random((4, n)) < 0.2) if rng.random() < 0.3 else None)
    parents = [int(v) for v in rng.permutation(3) if rng.random() < 0.7]
    if statistics.is_abnormal[Y] and (n > 60 or len(parents) < 3):  # the label may leave few rows no room
        statistics = statistics.in_detail([FOR_SEARCH, FOR_PREDICTION][rng.integers(2)])
        assert_is_the_stored_likelihood(statistics, parents, float(rng.choice([1, 3])))


@given(rngs)
def test_a_censored_regression_equals_a_general_optimiser(rng):
    table, weights = draw_outcome("30% at a floor", rng.integers(2**30), 400), rng.integers(1, 4, 400).astype(float)
    y, penalty = table["y"].to_numpy(), 1e3  # which no further term repays
    width = np.diff(np.unique(y))[0]
    edge, design = y.min() + width / 2, np.c_[np.ones(400), table[["a", "b"]]]
    best = naive.best_tobit(np.maximum(y, edge), design, weights, edge) - weights[y < edge].sum() * np.log(width)
    assert score_of(statistics_of(table, weights), [0, 1], penalty) == pytest.approx(best - 4 * penalty - TIE, abs=0.15)


def test_a_hurdle_equals_a_logit_and_a_regression_with_one_parent_each():
    rng = np.random.default_rng(0)
    a, b, e, noise = rng.normal(size=(4, 2000))
    is_piled, ones = rng.logistic(size=2000) < 2 * a, np.ones(2000)
    y = np.where(is_piled, 40, 40 + 10 * (b + e))
    width, penalty = np.abs(y[~is_piled] - 40).min(), 10.0
    gate = naive.best_logit(is_piled, np.c_[ones, a], ones) - is_piled.sum() * np.log(width)
    rest = naive.best_tobit((y - 40) / 10, np.c_[ones, b], 1.0 * ~is_piled, -np.inf) - (~is_piled).sum() * np.log(10)
    statistics = statistics_of(pd.DataFrame({"a": a, "b": b, "noise": noise, "y": y}))
    assert score_of(statistics, [0, 1], penalty) == pytest.approx(gate + rest - 5 * penalty - TIE, abs=0.15)


@given(rngs)
def test_a_root_of_whole_numbers_never_beats_its_own_frequencies(rng):
    n = int(rng.choice([30, 300, 3000]))
    y = rng.poisson(rng.choice([0.1, 1, 30]) * rng.gamma(rng.choice([0.3, 1, 50]), size=n))
    y = np.where(rng.random(n) < rng.choice([0, 0.4]), rng.choice([0, 40]), y)
    counts = np.unique(y, return_counts=True)[1]
    if len(counts) > 1 and np.diff(np.unique(y)).min() == 1:
        assert BayesianNetworkLearner(continuous=[0]).fit(y[:, None]).network_score_ < xlogy(counts, counts / n).sum()


@pytest.mark.parametrize("name", OUTCOMES)
@pytest.mark.parametrize("seed", range(2))
def test_a_further_parent_does_not_lower_the_likelihood(name, seed):
    """The charge is one that no optional part repays, so that the smaller model lies within the larger."""
    statistics, penalty = statistics_of(draw_outcome(name, seed, 1000)), 1e3
    scores = [score_of(statistics, [0, 1, 2][:k], penalty) + k * penalty for k in range(4)]
    assert np.diff(scores).min() > -0.1
