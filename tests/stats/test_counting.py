import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2

from bnsuper.independence._chi_squared import log_p_value
from bnsuper.independence._g2 import G2
from bnsuper.independence._test import _run
from bnsuper.scores._criteria import Criterion
from bnsuper.scores._score import Batches, pad_parents
from tests import naive
from tests.problems import criteria, freedoms, random_table, rngs, states_of, statistics_of

PATHS = {
    "by cost": {},
    "bit rows": {"max_popcounts": 20_000},
    "row pass": {"max_popcounts": 0, "max_dense_cells": 100_000},
    "compacted": {"max_popcounts": 0, "max_dense_cells": 150},
    "sparse": {"max_popcounts": 0, "max_dense_cells": 0},
}


def each_path(X, n_copies=1):
    paths = [statistics_of(X, n_copies) for _ in PATHS]
    for statistics, forced in zip(paths, PATHS.values()):
        statistics.indexed = statistics.indexed._replace(**forced)
    return paths


@given(rngs, criteria, st.sampled_from([1, 4]))
def test_every_path_scores_as_naive_counts_do(rng, criterion, n_copies):
    X = random_table(rng, 6, n_copies * int(rng.choice([1, 16, 63, 128, 300])), most_states=rng.choice([2, 6]))
    child, *parents = rng.permutation(6)[: rng.integers(1, 6)].tolist()
    batch = Batches(np.array([child]), pad_parents([parents]), np.array([0, 6]), np.arange(6, dtype=np.int32))
    results = np.empty((len(PATHS), 6))
    for statistics, scores in zip(each_path(X, n_copies), results):
        Criterion(criterion, 2.5).on(statistics).score(batch, scores)
    assert (results == results[0]).all()
    score = naive.scorer(X.tolist(), states_of(X), criterion, 2.5, 1 / n_copies)
    for toggle, result in enumerate(results[0]):
        expected = score(child, tuple(set(parents) ^ {toggle} - {child}))
        if result == -np.inf:  # skipped as hopeless
            assert expected < score(child, tuple(parents))
        else:
            assert result == pytest.approx(expected, rel=1e-10, abs=1e-7)


@given(rngs, st.integers(0, 5))
def test_remembered_sums_change_no_score(rng, max_parents):
    scorer = Criterion().on(statistics_of(random_table(rng, 6, most_states=4)))
    remembering, toggles = scorer.for_all_subsets(max_parents), np.arange(6, dtype=np.int32)
    for _ in range(30):
        child, *parents = rng.permutation(6)[: rng.integers(1, 6)].tolist()
        batch, (plain, remembered) = (
            Batches(np.array([child]), pad_parents([parents]), np.array([0, 6]), toggles),
            np.empty((2, 6)),
        )
        scorer.score(batch, plain)
        remembering.score(batch, remembered)
        assert (plain == remembered).all()


@given(rngs, st.sampled_from([0, 0.1, 0.9]), freedoms)
def test_every_path_tests_as_naive_counts_do(rng, missing_share, kind):
    X = random_table(rng, 5, most_states=rng.choice([2, 7]))
    X[rng.random(X.shape) < missing_share * (rng.random(5) < 0.6)] = -1
    x, y, *conditions = rng.permutation(5)[: rng.integers(2, 6)].tolist()
    expected, freedom, _ = naive.g2(X.tolist(), x, y, conditions, kind)
    for statistics in each_path(X):
        assert G2(statistics, 0, kind).run(x, y, conditions)[:2] == (pytest.approx(expected, abs=1e-7), freedom)


@given(rngs)
def test_columns_with_too_many_states_for_bit_rows(rng):
    X = random_table(rng, 3, 900, most_states=400)
    expected, freedom, _ = naive.g2(X.tolist(), 0, 1, [2], "adjusted")
    assert G2(statistics_of(X), 0, "adjusted").run(0, 1, [2])[:2] == (pytest.approx(expected, abs=1e-6), freedom)


@given(rngs, criteria)
def test_scores_do_not_depend_on_the_order_of_rows_or_states(rng, criterion):
    X = random_table(rng, 4, most_states=5)
    shuffled = np.column_stack([rng.permutation(n)[x] for n, x in zip(states_of(X), rng.permutation(X).T)])
    scorers = [Criterion(criterion).on(statistics_of(table)) for table in (X, shuffled)]
    assert len({scorer.score_dag([(), (0,), (0, 1), (1, 2)]) for scorer in scorers}) == 1


@given(rngs, criteria)
def test_score_without_parents(rng, criterion):
    X = random_table(rng, 1, most_states=9)
    result = Criterion(criterion, 3).score_alone(statistics_of(X).dataset, np.array([True]))
    assert result == pytest.approx(naive.local_score(X.tolist(), states_of(X), 0, (), criterion, 3))


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 7, 30, 79, 80, 81, 1001, 50_000])
def test_p_values(freedom):
    log_p = log_p_value.py_func
    for statistic in [*np.geomspace(1e-6, 1200, 60), freedom - 1e-3, freedom, 1.1 * freedom, 79.9, 80.1]:
        assert log_p(statistic, freedom) == pytest.approx(chi2.logsf(statistic, freedom), rel=1e-8, abs=1e-9)
    assert -math.inf < log_p(2e6, freedom) < log_p(1e6, freedom) < -1e5


@given(rngs, st.sampled_from([0, 0.2]), freedoms)
def test_lanes_count_a_batch_as_single_tests_do(rng, missing_share, kind):
    X = random_table(rng, 90, int(rng.choice([700, 1501])), most_states=rng.choice([3, 7]))
    X[:, -1] = rng.integers(70, size=len(X))  # too many states for a panel
    X[rng.random(X.shape) < missing_share * (rng.random(90) < 0.5)] = -1
    test = G2(statistics_of(X), 0, kind)
    state, results = test.make_state(), np.empty((80, 3))
    for _ in range(3):
        target, *rest = rng.permutation(90).tolist()
        conditions = np.array(rest[80 : 80 + rng.integers(4)], np.int64)
        for n_others in (80, *[20] * 8):  # a scattered few make it give out the lanes anew
            others = np.array(rest[:n_others])
            _run(state, target, conditions, others, results)
            for i in rng.integers(n_others, size=2):
                statistic, freedom, log_p = test.run(target, others[i], conditions)
                assert results[i].tolist() == [log_p, statistic, freedom]


def test_a_wide_batch_with_many_cells_takes_the_lanes():
    test = G2(statistics_of(np.random.default_rng(0).integers(3, size=(3000, 40))), 0, "adjusted")
    _run(state := test.make_state(), 0, np.array([1, 2]), np.arange(3, 40), np.empty((37, 3)))
    assert (state.lanes.first[3:] >= 0).all()
