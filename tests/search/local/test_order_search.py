import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from bnsuper import ConstrainedOptimalSearch, HillClimbing, Knowledge, MMPCSuperstructure, OrderSearch
from bnsuper.datasets import make_network
from bnsuper.search.local import _walker
from tests import naive
from tests.problems import (
    criteria,
    dag_of,
    may_repeat,
    parent_limits,
    random_dag,
    random_mixed_table,
    random_pairs,
    random_table,
    rngs,
    states_of,
)

X = make_network(30, 4, random_state=1).sample(3000, random_state=0)


@parametrize_with_checks([OrderSearch(n_restarts=1)])
@pytest.mark.filterwarnings("ignore:These columns look like identifiers", "ignore:The graph learned by")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@settings(max_examples=100)
@may_repeat
@given(rngs, criteria, parent_limits, st.sampled_from([0, 2, "auto"]))
def test_it_ends_at_a_legal_local_optimum_no_lower_than_hill_climbing(rng, criterion, max_parents, n_restarts):
    X, pairs = random_table(rng, 7), random_pairs(rng, 7)
    varies = [n > 1 for n in states_of(X)]
    required = [(u, v) for u, v in naive.edges_of(random_dag(rng, 7, 0.1)) if varies[u] and varies[v]][
        : max_parents != 0
    ]
    forbidden = [pair for pair in pairs if rng.random() < 0.15 and pair not in required]
    options = {"criterion": criterion, "max_parents": max_parents, "knowledge": Knowledge(required, forbidden)}
    model = OrderSearch(pairs, n_restarts=n_restarts, **options).fit(X)
    score = naive.scorer(X.tolist(), states_of(X), criterion)
    legal, dag = naive.parent_sets(7, {*pairs, *required}.difference(forbidden), max_parents, required), dag_of(model)
    assert naive.is_acyclic(dag)
    assert all(map(set.__contains__, legal, dag))
    assert model.network_score_ == pytest.approx(naive.dag_score(score, dag), abs=1e-7)
    assert all(
        naive.dag_score(score, other) <= model.network_score_ + 1e-6 for other in naive.neighbouring_dags(dag, legal)
    )
    assert model.network_score_ >= HillClimbing(pairs, **options).fit(X).network_score_ - 1e-7


@pytest.mark.parametrize(("criterion", "share_continuous"), [("bic", 1), ("bge", 1), ("bic", 0.5)])
def test_it_nearly_always_finds_the_optimum_of_a_small_table(criterion, share_continuous):
    shortfalls = []
    for seed in range(20):
        X, is_continuous = random_mixed_table(np.random.default_rng(seed), 7, share_continuous, 300)
        options = {"criterion": criterion, "continuous": is_continuous}
        optimum = ConstrainedOptimalSearch(None, **options).fit(X).network_score_
        shortfalls.append(optimum - OrderSearch(n_restarts=10, **options).fit(X).network_score_)
    assert min(shortfalls) > -1e-4
    assert np.count_nonzero(np.array(shortfalls) < 1e-3) >= 16


def test_it_beats_hill_climbing_and_threads_change_nothing():
    wide = make_network(120, 3, random_state=0).sample(1000, random_state=0)
    models = [OrderSearch(n_restarts=2, n_jobs=n_jobs).fit(wide) for n_jobs in (None, 2, 5)]
    assert models[0].edges_ == models[1].edges_ == models[2].edges_
    assert models[0].network_score_ > HillClimbing(tabu_size=20, n_restarts=5).fit(wide).network_score_


def test_a_small_memo_still_gives_a_valid_result(monkeypatch):
    monkeypatch.setattr(_walker, "_MEMO_CELLS", 1)
    model = OrderSearch(n_restarts=3).fit(X)
    assert model.network_score_ > HillClimbing().fit(X).network_score_


def test_it_takes_what_arrives_in_a_pipeline():
    inside = make_pipeline(MMPCSuperstructure(), OrderSearch()).fit(X)
    assert not (inside[1].adjacency_matrix_ & ~inside[0].superstructure_).any()
    after = make_pipeline(ConstrainedOptimalSearch(), OrderSearch(n_restarts=0)).fit(X)
    assert after[1].network_score_ >= after[0].network_score_


def test_gaps():
    holed = X.iloc[:, :10].mask(np.random.default_rng(0).random((3000, 10)) < 0.1)
    assert OrderSearch().fit(holed).score(X.iloc[:, :10]) >= HillClimbing().fit(holed).score(X.iloc[:, :10]) - 0.01
