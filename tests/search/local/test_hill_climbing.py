import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

from bnsuper import HillClimbing
from bnsuper.datasets import make_network
from tests import naive
from tests.problems import (
    criteria,
    dag_of,
    may_repeat,
    parent_limits,
    random_dag,
    random_pairs,
    random_table,
    rngs,
    states_of,
)


@settings(max_examples=200)
@may_repeat
@given(rngs, criteria, parent_limits, st.sampled_from([0, 4]), st.sampled_from([0, 2]), st.booleans())
def test_ends_at_a_true_local_optimum(rng, criterion, max_parents, tabu_size, n_restarts, is_random):
    X, pairs = random_table(rng, 7), random_pairs(rng, 7)
    start = naive.edges_of(random_dag(rng, 7, rng.choice([0, 0.7]))).intersection(pairs)
    options = {"init": start, "criterion": criterion, "max_parents": max_parents}
    model = HillClimbing(pairs, tabu_size=tabu_size, n_restarts=n_restarts, **options)
    dag = dag_of(model.set_params(tie_break="random" if is_random else "first").fit(X))
    score, legal = naive.scorer(X.tolist(), states_of(X), criterion), naive.parent_sets(7, pairs, max_parents)
    assert naive.is_acyclic(dag)
    assert all(map(set.__contains__, legal, dag))
    assert model.network_score_ == pytest.approx(naive.dag_score(score, dag), abs=1e-7)
    for other in naive.neighbouring_dags(dag, legal):
        assert naive.dag_score(score, other) <= model.network_score_ + 1e-6
    if not is_random:
        assert model.network_score_ >= HillClimbing(pairs, **options).fit(X).network_score_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@may_repeat
@given(rngs, criteria)
def test_every_step_is_the_best_move(rng, criterion):
    X, dag = random_table(rng, 6, 200), random_dag(rng, 6)
    start = naive.edges_of(dag)
    score, legal = naive.scorer(X.tolist(), states_of(X), criterion), naive.parent_sets(6, set(np.ndindex(6, 6)), None)
    dag = dag_of(HillClimbing(init=start, criterion=criterion, max_iter=0).fit(X))
    for n_steps in range(1, 9):
        best = max(naive.dag_score(score, other) for other in [dag, *naive.neighbouring_dags(dag, legal)])
        dag = dag_of(HillClimbing(init=start, criterion=criterion, max_iter=n_steps).fit(X))
        assert naive.dag_score(score, dag) == pytest.approx(best, abs=1e-6)


@pytest.fixture(scope="module")
def X():
    return make_network(30, 4, random_state=1).sample(3000, random_state=0)


def test_tabu_and_restarts_escape_local_optima(X):
    plain = HillClimbing().fit(X).network_score_
    assert HillClimbing(tabu_size=30).fit(X).network_score_ > plain
    assert HillClimbing(n_restarts=10).fit(X).network_score_ > plain


def test_tie_breaks():
    X = [[0, 0], [1, 1]] * 20
    assert HillClimbing().fit(X).edges_ == [(0, 1)]
    assert HillClimbing(tie_break=[(1, 0)]).fit(X).edges_ == [(1, 0)]
    drawn = {HillClimbing(tie_break="random", random_state=seed).fit(X).edges_[0] for seed in range(12)}
    assert drawn == {(0, 1), (1, 0)}


def test_a_start_with_too_many_parents_loses_the_least_valuable():
    rng = np.random.default_rng(0)
    causes = rng.integers(2, size=(4000, 3))
    X = np.column_stack([causes, rng.random(4000) < 0.05 + causes @ [0.1, 0.5, 0.3]])
    with pytest.warns(ConvergenceWarning, match="max_iter=0"):
        model = HillClimbing(init=[(0, 3), (1, 3), (2, 3)], max_parents=1, max_iter=0).fit(X)
    assert model.edges_ == [(1, 3)]


def test_threads_change_nothing():
    X = make_network(150, 3, random_state=0).sample(4000, random_state=0)
    models = [HillClimbing(tabu_size=3, n_jobs=n_jobs).fit(X) for n_jobs in (None, 2, 5, -1)]
    assert len({(tuple(model.edges_), model.n_iter_) for model in models}) == 1


def test_a_cyclic_start_is_named():
    with pytest.raises(ValueError, match=r"init must be acyclic.*1 -> 2 -> 0 -> 1"):
        HillClimbing(init=[(0, 1), (1, 2), (2, 0)]).fit([[0, 0, 0], [1, 1, 1]])
