import sys
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from bnsuper import (
    BayesianNetwork,
    BayesianNetworkLearner,
    ConstrainedOptimalSearch,
    COSPlus,
    HillClimbing,
    Knowledge,
    MMPCSuperstructure,
    OrderSearch,
)
from bnsuper._runtime import _progress
from bnsuper.datasets import load_asia, make_network
from bnsuper.learning import _em, _plan
from bnsuper.metrics import network_score, structural_hamming_distance
from tests import naive
from tests.problems import criteria, dag_of, may_repeat, parent_limits, random_table, rngs, states_of

TRUTH = make_network(25, 3, random_state=0)
X = TRUTH.sample(2000, random_state=0)


@pytest.mark.filterwarnings("ignore:These columns look like identifiers", "ignore:The graph learned by")
@parametrize_with_checks([BayesianNetworkLearner()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@settings(max_examples=40)
@may_repeat
@given(rngs, criteria, parent_limits)
def test_its_proof_holds_and_it_is_no_worse_than_the_other_searches(rng, criterion, max_parents):
    table, options = random_table(rng, 8, 150), {"criterion": criterion, "max_parents": max_parents}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_plan, "_MOST_FOR_ALL_PAIRS", 0)
        model = BayesianNetworkLearner(**options).fit(table)
    legal = naive.parent_sets(8, set(zip(*np.nonzero(model.superstructure_))), max_parents)
    optimum = naive.best_by_sinks(naive.scorer(table.tolist(), states_of(table), criterion), legal)
    assert model.is_optimal_
    assert all(map(set.__contains__, legal, dag_of(model)))
    assert model.score_bound_ == model.network_score_ == pytest.approx(optimum, abs=1e-6)
    assert all(
        model.network_score_ >= other(**options).fit(table).network_score_ - 1e-7
        for other in (HillClimbing, OrderSearch)
    )


@may_repeat
@given(rngs, criteria, st.sampled_from([0, 0.7, 30]))
def test_edge_penalties_are_maximised_exactly(rng, criterion, edge_penalty):
    table = random_table(rng, 6)
    plain = naive.scorer(table.tolist(), states_of(table), criterion)
    charge = edge_penalty - np.log(6) * (criterion == "bayes")
    optimum = naive.best_by_sinks(
        lambda v, parents: plain(v, parents) - charge * len(parents),
        naive.parent_sets(6, set(np.ndindex(6, 6)) - {(v, v) for v in range(6)}, None),
    )
    model = ConstrainedOptimalSearch(None, criterion=criterion, edge_penalty=edge_penalty).fit(table)
    assert model.network_score_ == pytest.approx(optimum, abs=1e-6)
    assert network_score(model, table, criterion=criterion, edge_penalty=edge_penalty) == model.network_score_


@given(rngs)
def test_tables_are_posterior_means_over_the_concentrations(rng):
    table = random_table(rng, 2, 30, most_states=4)
    q, r = states_of(table)
    cells, margins = naive.counts(table.tolist(), [0, 1]), naive.counts(table.tolist(), [0])
    weights, c = softmax(naive.bayes_evidence(cells, margins, r)), np.array(naive.CONCENTRATIONS)
    expected = [[weights @ ((cells[j, k] + c / r) / (margins[j,] + c)) for k in range(r)] for j in range(q)]
    given_graph = BayesianNetwork.from_data(table, [(0, 1)], smoothing="bayes")
    learned = BayesianNetworkLearner(knowledge=Knowledge([(0, 1)])).fit(table).network_
    for network in (given_graph, learned):
        np.testing.assert_allclose(network.cpt(1), expected, rtol=1e-7)


def test_it_gets_nearer_the_truth_than_cos_plus():
    asia = load_asia()
    tables = [asia.sample(5000, random_state=seed) for seed in range(5)]
    ours, theirs = (
        [structural_hamming_distance(asia, kind().fit(t)) for t in tables] for kind in (BayesianNetworkLearner, COSPlus)
    )
    assert np.median(ours) <= 1 < min(theirs)


def test_noise_gets_next_to_no_edges():
    rng = np.random.default_rng(0)
    for noise in (rng.integers(2, size=(2000, 60)), rng.integers(3, size=(2000, 60)), rng.normal(size=(2000, 60))):
        assert len(BayesianNetworkLearner().fit(noise).edges_) <= 2


def test_an_open_proof_is_reported_without_a_warning(monkeypatch):
    proven = BayesianNetworkLearner(n_jobs=2).fit(X)
    assert proven.edges_ == BayesianNetworkLearner().fit(X).edges_
    monkeypatch.setattr(_plan, "_PROOF_WORK", 100)
    monkeypatch.setattr(_plan, "_PROOF_WORK_PER_VARIABLE", 0)
    model = BayesianNetworkLearner().fit(X)
    assert proven.is_optimal_ and not model.is_optimal_
    assert model.score_bound_ > model.network_score_
    with pytest.warns(ConvergenceWarning, match="search over orders was cut short"):
        BayesianNetworkLearner(max_time=0).fit(X)


def test_pipelines_knowledge_and_grid_search():
    knowledge = Knowledge([("x0", "x1")], tiers=[["x5"], list(X.columns.drop("x5"))])
    for first in (MMPCSuperstructure(knowledge=knowledge), HillClimbing(knowledge=knowledge)):
        model = make_pipeline(first, BayesianNetworkLearner()).fit(X)[-1]
        assert ("x0", "x1") in model.edges_ and not model.network_.parents["x5"]
    assert model.superstructure_[model.adjacency_matrix_].all()
    folds = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(BayesianNetworkLearner(), {"max_parents": [0, 2]}, cv=folds).fit(
        load_wine(as_frame=True).frame
    )
    assert search.best_params_ == {"max_parents": 2}


def test_gaps_cost_few_edges(monkeypatch):
    holed = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    whole, gappy = (structural_hamming_distance(TRUTH, BayesianNetworkLearner().fit(table)) for table in (X, holed))
    assert gappy <= whole + 5
    monkeypatch.setattr(_em, "_MOST_STEPS", 1)
    for model in (BayesianNetworkLearner(), HillClimbing()):
        with pytest.warns(ConvergenceWarning, match="EM had not settled after 1 steps"):
            model.fit(holed)


@pytest.mark.parametrize("is_watched", [True, False])
def test_a_long_fit_shows_that_it_is_alive(is_watched, monkeypatch):
    written, has_beaten = [], threading.Event()
    monkeypatch.setattr(_progress, "is_watched", lambda: is_watched)
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(_progress.threading, "main_thread", threading.current_thread)
    monkeypatch.setattr(sys.stderr, "write", lambda text: written.append(text) or has_beaten.set())
    with _progress.heartbeat("Learner", True):
        has_beaten.wait(30 if is_watched else 0.05)
    assert "".join(written).startswith("\rLearner: starting, ") == is_watched


def test_its_default_follows_the_kinds_that_an_earlier_step_was_given():
    wine = load_wine(as_frame=True).frame[["alcohol", "magnesium", "target"]]
    model = make_pipeline(MMPCSuperstructure(continuous=["alcohol", "target"]), BayesianNetworkLearner()).fit(
        wine[:100]
    )
    assert model[-1].network_.continuous == ["alcohol", "target"]
