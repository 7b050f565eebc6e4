"""Long and wide tables, and a clock that runs by the rows that are read."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

from bnsuper import (
    BayesianNetworkClassifier,
    BayesianNetworkLearner,
    COSPlus,
    Knowledge,
    OrderSearch,
    PosteriorConsensus,
)
from bnsuper._runtime import _budget
from bnsuper.data._encoding import encode
from bnsuper.learning import _plan
from bnsuper.learning._likely_pairs import likely_pairs
from bnsuper.metrics import network_score
from bnsuper.scores import _compiled
from bnsuper.stats import _statistics


def chain(n_rows, n_columns=6):
    rng = np.random.default_rng(0)
    columns = {"label": rng.choice(["a", "b", "c"], n_rows)}
    columns["x0"] = 2.0 * (columns["label"] == "a") + rng.normal(size=n_rows)
    for j in range(1, n_columns - 1):
        columns[f"x{j}"] = 0.7 * columns[f"x{j - 1}"] + rng.normal(size=n_rows)
    return pd.DataFrame(columns)


def pairs(edges):
    return set(map(frozenset, edges))


X = chain(6000)
TRUTH = pairs(zip(X.columns, X.columns[1:]))
GAPPY = X.mask(np.random.default_rng(1).random(X.shape) < 0.02)
SEARCHES = [BayesianNetworkLearner, OrderSearch, PosteriorConsensus]


@pytest.fixture(autouse=True)
def small_subsamples(monkeypatch):
    monkeypatch.setattr(_plan, "_FEWEST_IF_FITTED", 300)


@pytest.fixture
def clock(monkeypatch):
    """Each family that Python has scored takes a microsecond a row."""
    seconds, score_toggles = [0.0], _compiled.score_toggles

    def score_slowly(box, batches, batch, first, last, scores, statistics):
        seconds[0] += 1e-6 * (last - first) * n_rows[0]
        score_toggles(box, batches, batch, first, last, scores, statistics)

    def make_bases(dataset, make=_statistics.make_bases):
        n_rows[0] = dataset.codes.shape[1]
        seconds[0] += 2e-5 * n_rows[0]
        return make(dataset)

    n_rows = [0]
    monkeypatch.setattr(_compiled, "score_toggles", score_slowly)
    monkeypatch.setattr(_statistics, "make_bases", make_bases)
    monkeypatch.setattr(_budget, "now", lambda: seconds[0])
    return seconds


@pytest.mark.parametrize(("search", "table"), [*((search, X) for search in SEARCHES), (BayesianNetworkLearner, GAPPY)])
def test_a_fit_cut_anywhere_keeps_to_its_time_and_says_so(search, table, clock):
    knowledge, messages = Knowledge([("x1", "x2")]), []
    for max_time in (0, 0.2, 0.6, 1.5, 4):
        model, start = search(max_time=max_time, local_models="auto", knowledge=knowledge), clock[0]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model.fit(table)
        assert clock[0] - start <= 1.2 * max_time + 1
        assert caught or clock[0] - start <= max_time
        assert ("x1", "x2") in model.edges_
        assert np.isfinite(model.score(X[:50]))
        messages += [str(warning.message) for warning in caught]
    assert "rests on 300 of the 6,000 rows" in messages[0]


def test_the_score_of_a_subsample_is_scaled_up_and_proves_nothing(clock):
    with pytest.warns(ConvergenceWarning, match="scaled up"):
        model = BayesianNetworkLearner(max_time=0).fit(X)
    assert model.network_score_ == pytest.approx(BayesianNetworkLearner(max_time=None).fit(X).network_score_, rel=0.05)
    assert (model.is_optimal_, model.score_bound_) == (False, np.inf)


@pytest.mark.parametrize("search", SEARCHES)
def test_with_time_enough_all_rows_count(search):
    faint = X.assign(faint=0.08 * X["x4"] + np.random.default_rng(2).normal(size=len(X)))
    model = search(local_models="auto", criterion="bic").fit(faint)
    assert pairs(model.edges_) == TRUTH | {frozenset(["x4", "faint"])}
    assert model.network_score_ == pytest.approx(network_score(model, faint, criterion="bic", local_models="auto"))


def test_what_a_subsample_misses_does_no_harm():
    table = X.assign(rare=["no"] * 5999 + ["yes"], spike=[0.0] * 5998 + [1.5, 2.5], sparse=X["x0"][-3:] ** 3)
    is_set = pd.DataFrame(False, table.index, table.columns).assign(x1=table.index == 17)
    weights = np.random.default_rng(3).integers(1, 3, len(table))
    model = OrderSearch(local_models="auto", continuous=[*X.columns[1:], "spike", "sparse"])
    assert pairs(model.fit(table, sample_weight=weights, interventions=is_set).edges_) >= TRUTH


def test_a_start_with_too_many_parents_is_cut_down_even_with_no_time(monkeypatch):
    monkeypatch.setattr(_budget, "now", iter(range(10**6)).__next__)
    init, knowledge = [(f"x{j}", "x4") for j in range(4)], Knowledge([("x3", "x4")])
    with pytest.warns(ConvergenceWarning):
        model = OrderSearch(init=init, max_parents=2, max_time=0, knowledge=knowledge).fit(X)
    assert model.network_.parents["x4"] == ("x0", "x3")


def test_the_classifier_tries_no_sink_once_its_time_is_up(clock):
    with pytest.warns(ConvergenceWarning) as caught:
        BayesianNetworkClassifier(COSPlus(local_models="auto", max_time=0), continuous="auto").fit(
            X.drop(columns="label"), X["label"]
        )
    assert str(caught[-1].message).startswith("Trying the target as a sink was cut short")


def test_the_likely_pairs_of_a_wide_table_hold_its_edges():
    found = likely_pairs(encode(chain(500, 30), continuous="auto").dataset, ~np.identity(30, bool))
    assert found.diagonal(1).all()
    assert found.mean() < 0.3
