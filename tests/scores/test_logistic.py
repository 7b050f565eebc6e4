from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from bnsuper._runtime import _vector
from bnsuper.data._design import Design
from bnsuper.data._encoding import encode
from bnsuper.models._logistic import Logistic
from bnsuper.scores._logistic import LogisticScore
from bnsuper.scores._score import Batches, pad_parents
from bnsuper.stats._statistics import Statistics
from bnsuper.stats.smooth._features import FOR_CHOOSING_PRODUCT
from tests import naive
from tests.problems import rngs

NO_CURVES = 1e3  # a charge that no bend repays


def table_of(rng, n=300):
    table = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    table["label"] = rng.choice(list("xyz"), n)
    logits = table[["a", "b"]].to_numpy() @ rng.normal(size=(2, 3)) + (table[["label"]] == "x").to_numpy() * [1, 0, 0]
    table["kind"] = np.array(list("pqr"))[(logits + rng.gumbel(size=(n, 3))).argmax(axis=1)]
    table["grade"] = np.digitize(table["a"] - table["b"] + rng.logistic(size=n), [-1.5, -0.5, 0.5, 1.5])
    return table


def statistics_of(table, weights=None, is_set=None):
    dataset = encode(table, continuous="auto", design=Design(weights, is_set)).dataset
    return Statistics(replace(dataset, levels={5: np.arange(5.0)} if table.shape[1] > 5 else {}))


def rows_of(statistics):
    rows = statistics.dataset.codes.astype(float)
    rows[list(statistics.dataset.continuous)] = statistics.measurements.values
    return rows


def test_the_vector_functions_agree_with_numpy():
    for x in np.linspace(-290, 290, 1001):
        assert _vector.exp.py_func(x) == pytest.approx(np.exp(x), rel=1e-11)
        assert _vector.log.py_func(np.exp(x)) == pytest.approx(x, abs=1e-11)


@given(rngs)
def test_scores_equal_a_general_optimiser_on_the_childs_own_weighted_rows(rng):
    table, weights, is_set = table_of(rng), rng.integers(1, 4, 300).astype(float), rng.random((6, 300)) < 0.1
    statistics = statistics_of(table, weights, is_set)
    design = np.c_[table[["a", "b"]], table["label"] == "x", table["label"] == "y"].astype(float)
    kinds, grades, each = statistics.dataset.codes[4], statistics.dataset.codes[5], np.arange(300)

    def softmax_loss(beta):
        logits = np.c_[design @ beta[2:].reshape(4, 2) + beta[:2], np.zeros(300)]
        return -(weights * ~is_set[4]) @ log_softmax(logits, axis=1)[each, kinds]

    def ordered_loss(beta):
        below = expit(np.cumsum([beta[0], *np.exp(beta[1:4])]) - (design @ beta[4:])[:, None])
        return -(weights * ~is_set[5]) @ np.log(np.diff(below, prepend=0, append=1)[each, grades])

    scores = LogisticScore(statistics, NO_CURVES).score_families(np.array([4, 5]), pad_parents([[3, 0, 1]] * 2))[0]
    for score, loss, n_parameters in zip(scores, (softmax_loss, ordered_loss), (10, 8)):
        best = -minimize(loss, np.zeros(n_parameters)).fun
        assert best - 0.3 < score + NO_CURVES * n_parameters <= best + 1e-4  # the ridge costs a little


@given(rngs)
def test_the_fitted_model_has_the_likelihood_that_was_scored(rng):
    statistics = statistics_of(table_of(rng))
    child = int(rng.integers(3, 6))
    parents = [0, *(int(v) for v in rng.permutation(6) if v not in (0, child) and rng.random() < 0.5)][::-1]
    model, rows = replace(Logistic.fit(statistics, child, parents, 0.0), even_share=0), rows_of(statistics)
    score = LogisticScore(statistics, 0.0).score_families(np.array([child]), pad_parents([parents]))[0][0]
    charge = FOR_CHOOSING_PRODUCT * len(model.products)
    assert model.log_density(rows[child], rows[parents]).sum() == pytest.approx(score + charge, abs=1e-5)
    slow = [naive.logistic_probabilities(model.write(), inputs) for inputs in rows[parents].T[:20]]
    assert model.probabilities(rows[parents][:, :20]) == pytest.approx(np.array(slow))


@given(rngs)
def test_estimates_do_not_depend_on_what_was_fitted_before_and_miss_no_clear_gain(rng):
    score, child = LogisticScore(statistics_of(table_of(rng)), 3.0), int(rng.integers(4, 6))
    batches = Batches(np.array([child]), pad_parents([[0]]), np.array([0, 6]), np.arange(6, dtype=np.int32))
    quick, exact, again = np.empty((3, 6))
    score.score(batches, quick)
    score.score(batches, exact, np.empty(6))
    score.score(batches, again)
    assert np.array_equal(quick, again) and quick[child] == exact[child]
    assert (quick[exact > exact[child] + 5] > exact[child]).all()


@given(rngs)
def test_the_copies_of_em_are_fitted_as_weighted_rows_are(rng):
    whole = table_of(rng)
    copies = pd.concat([whole.assign(b=whole["b"].where(rng.random(300) < 0.8, rng.normal(size=300))) for _ in "123"])
    weighted = statistics_of(copies, np.full(900, 1 / 3))
    copied = Statistics(replace(statistics_of(copies).dataset, n_copies=3))
    families = np.array([4, 4, 5]), pad_parents([[0, 3], [0, 1], [0, 1]])
    ours, expected = (LogisticScore(each, NO_CURVES).score_families(*families)[0] for each in (copied, weighted))
    assert ours == pytest.approx(expected, abs=0.01)


def test_a_parent_bends_only_where_that_pays():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(20_000, 2)), columns=["straight", "bent"])
    table["y"] = rng.random(20_000) < expit(table["straight"] + table["bent"] ** 2 - 1)
    model = Logistic.fit(statistics_of(table), 2, [0, 1], 4.0)
    assert len(model.inputs[0].curve.knots) == 2
    bent = np.array([-1.5, 0, 1.5])
    assert model.probabilities(np.array([0 * bent, bent]))[:, 1] == pytest.approx(expit(bent**2 - 1), abs=0.06)


def test_separable_classes_a_rare_state_and_a_constant_parent_give_finite_parameters():
    x = np.random.default_rng(0).normal(size=200)
    table = pd.DataFrame({"x": x, "constant": "c", "y": np.where(x == x.max(), "rare", np.where(x > 0, "a", "b"))})
    model = Logistic.fit(statistics_of(table), 2, [0, 1], 2.6)
    weights = model.probabilities(np.array([[-1, 1, 1e300], [0, 0, 0]]))
    assert weights[:2, :2] == pytest.approx(np.array([[0, 1], [1, 0]]), abs=0.03)
    assert weights.min() > 1 / 1000
