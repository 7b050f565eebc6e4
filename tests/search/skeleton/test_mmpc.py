import pickle
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bnsuper import HillClimbing, MMPCSuperstructure
from bnsuper.datasets import make_network
from bnsuper.metrics import g2_test
from bnsuper.search.skeleton import _mmpc
from tests import naive
from tests.problems import freedoms, random_table, rngs, states_of


@settings(max_examples=150)
@given(
    rngs,
    st.sampled_from([0.001, 0.05, 0.4, 0.95]),
    st.sampled_from([0, 1, 2, 3, None]),
    st.sampled_from([0, 1, 5]),
    freedoms,
    st.sampled_from(["and", "or"]),
)
def test_equals_a_literal_method_2(rng, alpha, max_size, min_samples, kind, symmetry):
    X = random_table(rng, rng.integers(2, 9))
    holes = (rng.random(X.shape) < rng.choice([0, 0.1])) & (np.arange(len(X)) > 0)[:, None]
    model = MMPCSuperstructure(
        alpha,
        max_conditioning_size=max_size,
        min_samples_per_cell=min_samples,
        degrees_of_freedom=kind,
        symmetry=symmetry,
        categories=[list(range(n)) for n in states_of(X)],
    ).fit(np.where(holes, np.nan, X))
    expected = naive.mmpc(np.where(holes, -1, X).tolist(), states_of(X), alpha, max_size, min_samples, kind, symmetry)
    assert set(model.edges_) == expected


@given(rngs)
def test_variables_64_apart_do_not_confuse_the_witnesses(rng):
    X = random_table(rng, 8, 600)
    wide, columns = np.zeros((600, 200), int), [0, 1, 64, 65, 128, 129, 192, 193]
    wide[:, columns] = X
    narrow = MMPCSuperstructure(0.3, symmetry="or").fit(X).edges_
    assert MMPCSuperstructure(0.3, symmetry="or").fit(wide).edges_ == [(columns[u], columns[v]) for u, v in narrow]


@given(rngs, st.sampled_from([0.05, 0.6]), st.integers(1, 4), st.integers(2, 4))
def test_sharing_a_hub_among_threads_changes_nothing(rng, alpha, hub_size, n_shares):
    X = random_table(rng, rng.integers(4, 13))
    alone = MMPCSuperstructure(alpha, symmetry="or").fit(X)
    with (
        patch.multiple(_mmpc, _HUB_SIZE=hub_size, _SMALLEST_SHARE=1),
        patch.object(_mmpc.Spares, "count_per_task", return_value=n_shares),
    ):
        shared = MMPCSuperstructure(alpha, symmetry="or", n_jobs=3).fit(X)
    assert (shared.edges_, shared.n_tests_) == (alone.edges_, alone.n_tests_)
    np.testing.assert_array_equal(shared.pvalues_, alone.pvalues_)


@pytest.mark.parametrize("continuous", [range(8), range(1, 8)], ids=["measurements", "mixed"])
def test_so_does_sharing_a_hub_of_measurements(continuous):
    values = np.random.default_rng(0).normal(size=(300, 8))
    values[:, 0], values[:, 1] = values[:, 0] > 0, values.sum(axis=1)
    alone = MMPCSuperstructure(continuous=list(continuous)).fit(values)
    with (
        patch.multiple(_mmpc, _HUB_SIZE=2, _SMALLEST_SHARE=1),
        patch.object(_mmpc.Spares, "count_per_task", return_value=2),
    ):
        shared = MMPCSuperstructure(continuous=list(continuous), n_jobs=2).fit(values)
    np.testing.assert_array_equal(shared.pvalues_, alone.pvalues_)


@pytest.fixture(scope="module")
def X():
    return make_network(25, 4, random_state=0).sample(2000, random_state=0)


def test_pvalues(X):
    model = MMPCSuperstructure().fit(X)
    assert ((model.pvalues_ <= 0.05) == model.superstructure_).all()
    marginal = MMPCSuperstructure(max_conditioning_size=0).fit(X)
    assert marginal.pvalues_[3, 7] == g2_test(X, "x3", "x7").pvalue
    assert marginal.n_tests_ == 25 * 24 < model.n_tests_


def test_max_degree_withdraws_the_weakest_edges():
    rng = np.random.default_rng(0)
    hub = rng.integers(2, size=3000)
    X = np.column_stack([hub, *(hub ^ (rng.random(3000) < noise) for noise in (0.4, 0.1, 0.3, 0.2))])
    assert MMPCSuperstructure(0.001).fit(X).edges_ == [(0, 1), (0, 2), (0, 3), (0, 4)]
    assert MMPCSuperstructure(0.001, max_degree=2).fit(X).edges_ == [(0, 2), (0, 4)]


def test_score_is_that_of_hill_climbing_inside(X):
    model = MMPCSuperstructure().fit(X[:1500])
    assert model.score(X[1500:]) == HillClimbing(model.superstructure_).fit(X[:1500]).score(X[1500:])


def test_a_pickle_scores_alike_and_holds_no_training_rows():
    table = make_network(8, 2, random_state=0).sample(50_000, random_state=0)
    model = MMPCSuperstructure().fit(table)
    expected, held_out = MMPCSuperstructure().fit(table).score(table[:99]), table[:99].copy()
    table.iloc[:] = 0
    stored = pickle.dumps(model)
    assert len(stored) < len(table) // 4
    assert pickle.loads(stored).score(held_out) == model.score(held_out) == expected
