import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2, norm

from bnsuper import ConstrainedOptimalSearch, HillClimbing, metrics
from bnsuper._runtime._budget import Budget
from bnsuper._runtime._progress import Progress
from bnsuper.data._encoding import encode
from bnsuper.independence._choice import choose_test
from bnsuper.scores._criteria import Criterion
from bnsuper.scores._score import Batches, pad_parents
from bnsuper.search._space import Space
from bnsuper.search.candidates import _enumeration
from bnsuper.stats._statistics import Statistics
from bnsuper.stats.gaussian import _strata
from tests import naive, reference
from tests.problems import dag_of, parent_limits, random_mixed_table, random_pairs, rngs

kinds = st.sampled_from([("bic", 1), ("aic", 1), ("bge", 1), ("bayes", 1), ("bic", 0.6), ("bayes", 0.6), ("aic", 0.4)])


def naive_scorer(X, is_continuous, criterion):
    return naive.bge_scorer(X) if criterion == "bge" else naive.mixed_scorer(X, is_continuous, criterion)


def scorer_of(X, is_continuous, criterion):
    return Criterion(criterion).on(Statistics(encode(X, continuous=is_continuous).dataset))


@reference.each_row("continuous_scores.csv")
def test_reference_scores(row):
    child, parents, X = row["child"], row["parents"].split(), reference.sample_of(row)
    for criterion in ["bic", "bge"][: 1 + bool(row["bge"])]:
        family = metrics.network_score([(parent, child) for parent in parents], X, criterion=criterion)
        others = metrics.network_score([], X.drop(columns=child), criterion=criterion)
        assert family - others == pytest.approx(float(row[criterion]), rel=1e-8)


@reference.each_row("fisher_z_tests.csv")
def test_reference_tests(row):
    result = metrics.independence_test(reference.sample_of(row), row["x"], row["y"], given=row["given"].split())
    assert result.statistic == pytest.approx(float(row["z"]), rel=1e-8)
    assert result.pvalue == pytest.approx(float(row["p_value"]), rel=1e-6, abs=0)


@settings(max_examples=150)
@given(rngs, kinds, st.booleans())
def test_every_toggle_scores_as_least_squares_does(rng, kind, is_cramped):
    X, is_continuous = random_mixed_table(rng, 6, kind[1])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_strata, "_LEAST_MEMORY", 1 if is_cramped else 2**16)
        scorer, score = scorer_of(X, is_continuous, kind[0]), naive_scorer(X, is_continuous, kind[0])
        for child in range(6):
            parents, scores = [v for v in range(6) if v != child and rng.random() < 0.4], np.empty(6)
            scorer.score(
                Batches(np.array([child]), pad_parents([parents]), np.array([0, 6]), np.arange(6, dtype=np.int32)),
                scores,
            )
            units = -len(X) * np.log(X[:, child].std()) if is_continuous[child] and kind[0] != "bge" else 0
            for toggle, result in enumerate(scores + units):
                expected = score(child, tuple(sorted(set(parents) ^ {toggle} - {child})))
                assert result == pytest.approx(expected, abs=1e-3) or (
                    result == -np.inf and expected < score(child, tuple(parents))
                )


@settings(max_examples=300)
@given(rngs, kinds, parent_limits)
def test_proofs_equal_brute_force(rng, kind, max_parents):
    n = int(rng.choice([2, 4, 5, 5]))
    (X, is_continuous), pairs = random_mixed_table(rng, n, kind[1]), random_pairs(rng, n)
    optimum = naive.best_by_sinks(
        naive_scorer(X, is_continuous, kind[0]), legal := naive.parent_sets(n, pairs, max_parents)
    )
    options = {"criterion": kind[0], "max_parents": max_parents, "continuous": is_continuous}
    for solver in ("auto", "dp", "ilp"):
        model = ConstrainedOptimalSearch(pairs, solver=solver, **options).fit(X)
        assert model.is_optimal_
        assert naive.is_acyclic(dag_of(model))
        assert all(map(set.__contains__, legal, dag_of(model)))
        assert model.network_score_ == pytest.approx(optimum, abs=1e-3)
    assert HillClimbing(pairs, **options).fit(X).network_score_ <= optimum + 1e-3


@given(rngs, kinds)
def test_pruning_loses_no_set_that_beats_its_subsets(rng, kind):
    X, is_continuous = random_mixed_table(rng, 7, kind[1], 80)
    scorer, space = scorer_of(X, is_continuous, kind[0]), Space(~np.identity(7, bool), [()] * 7, 7)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_enumeration, "_MIN_SETS_FOR_CEILING", 1)
        patch.setattr(_enumeration, "_MIN_SETS_OF_HUB", np.inf)
        candidates = _enumeration.enumerate_candidates(scorer, space, Budget(), Progress())
    kept = set(zip(candidates.children.tolist(), candidates.to_dag(np.arange(len(candidates.scores)))))
    for child in range(7):
        sets = naive.subsets([v for v in range(7) if v != child])
        scores = dict(zip(sets, scorer.score_families(np.full(len(sets), child), pad_parents(sets))[0]))
        for parents in sets[1:]:
            if scores[parents] > max(scores[subset] for subset in naive.subsets(parents)[:-1]) + 1e-3:
                assert (child, parents) in kept


@given(rngs, kinds, parent_limits)
def test_pruning_hubs_keeps_the_optimum(rng, kind, max_parents):
    X, is_continuous = random_mixed_table(rng, 9, kind[1], 80)
    X[:, is_continuous] += X[:, :1] / X[:, 0].std() * X[:, is_continuous].std(axis=0)
    pairs = [(0, v) for v in range(1, 9)] + random_pairs(rng, 9)[:5]
    model = ConstrainedOptimalSearch(pairs, criterion=kind[0], max_parents=max_parents, continuous=is_continuous)
    scores = []
    for least in (1, np.inf):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(_enumeration, "_MIN_SETS_OF_HUB", least)
            scores.append(model.fit(X).network_score_)
    assert scores[0] == pytest.approx(scores[1], abs=1e-5)


@given(rngs, st.sampled_from([0.5, 1]), st.sampled_from([0, 0.1]))
def test_tests_use_the_rows_that_know_their_variables(rng, share_continuous, share_missing):
    X, is_continuous = random_mixed_table(rng, 5, share_continuous, 300)
    X[:, is_continuous] += rng.normal(size=(300, is_continuous.sum())) * X[:, is_continuous].std(axis=0)
    holed = np.where(rng.random(X.shape) < share_missing, np.nan, X)
    test = choose_test(Statistics(encode(holed, continuous=is_continuous).dataset), 0)
    for x, y in itertools.islice(itertools.product(np.flatnonzero(is_continuous).tolist(), range(5)), 8):
        if x == y:
            continue
        conditions = [v for v in range(5) if v not in (x, y) and rng.random() < 0.4]
        known = holed[~np.isnan(holed[:, [x, y, *conditions]]).any(axis=1)].T
        within, without = (
            naive.regression_likelihood(
                known[x], *([known[v] for v in parents if is_continuous[v] == kind] for kind in (True, False))
            )[0]
            for parents in ([*conditions, y], conditions)
        )
        statistic, freedom, log_p = test.run(x, y, conditions)
        if is_continuous[[y, *conditions]].all():
            n = known.shape[1]
            z = np.arctanh(np.sqrt(1 - np.exp(2 * (without - within) / n))) * np.sqrt(n - len(conditions) - 3)
            assert (abs(statistic), log_p) == pytest.approx((z, np.log(2) + norm.logsf(z)), abs=1e-4)
        else:
            assert statistic == pytest.approx(max(2 * (within - without), 0), abs=1e-4)
            assert log_p == pytest.approx(chi2.logsf(statistic, freedom), abs=1e-6)


def test_the_likelihood_ratio_counts_each_stratum():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(900, 2)), rng.integers(3, size=900), rng.integers(2, size=900)])
    assert metrics.independence_test(X, 0, 1, given=[2]).df == 3
    assert metrics.independence_test(X, 2, 0, given=[1, 3]).df == (6 - 2) * 3
