"""Weights and interventions, below the estimators."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bnsuper._runtime._budget import Budget
from bnsuper._runtime._progress import Progress
from bnsuper._runtime._random import Rng
from bnsuper.data._design import Design
from bnsuper.data._encoding import encode
from bnsuper.independence._choice import choose_test
from bnsuper.parameters._completions import fit_with_gaps
from bnsuper.scores._criteria import Criterion
from bnsuper.scores._score import pad_parents
from bnsuper.search._space import Space
from bnsuper.search.candidates import _enumeration
from bnsuper.search.exact._solver import solve
from bnsuper.stats._statistics import Statistics
from tests import naive
from tests.problems import criteria, random_dag, random_mixed_table, random_table, rngs, states_of

kinds = st.sampled_from(
    [(name, 0) for name in ("bic", "k2", "bayes")] + [("bic", 1), ("bge", 1), ("bic", 0.5), ("bayes", 0.5)]
)
FAMILIES = [(v, parents) for v in range(5) for parents in naive.subsets([u for u in range(5) if u != v])]


def table_of(rng, share_continuous):
    return random_mixed_table(rng, 5, share_continuous, 80) if share_continuous else (random_table(rng, 5, 80), [])


def all_scores(criterion, dataset):
    children, parent_sets = zip(*FAMILIES)
    scorer = Criterion(criterion).on(Statistics(dataset))
    return scorer.score_families(np.array(children), pad_parents(parent_sets))[0], scorer


def parameters_of(model):
    return np.concatenate([np.ravel(p) for p in model.parameters]) if hasattr(model, "parameters") else model.tables


@given(rngs, kinds)
def test_whole_weights_equal_repeated_rows(rng, kind):
    (X, continuous), weights = table_of(rng, kind[1]), rng.integers(rng.choice([3, 30]), size=80)
    weighted = encode(X, continuous=continuous, design=Design(weights.astype(float))).dataset
    repeated = encode(X.repeat(weights, axis=0), continuous=continuous).dataset
    (ours, scorer), (theirs, other) = all_scores(kind[0], weighted), all_scores(kind[0], repeated)
    assert (*ours, scorer.offset) == pytest.approx((*theirs, other.offset), abs=1e-2 if kind[1] else 1e-7)
    for given_variables in ([], [2], [2, 3]):
        results = (choose_test(Statistics(data)).run(0, 1, given_variables) for data in (weighted, repeated))
        assert next(results) == pytest.approx(next(results), rel=1e-3, abs=1e-3, nan_ok=True)
    dag = random_dag(rng, 5)
    ours, theirs = (parameters_of(fit_with_gaps(dag, data, range(5), "bayes")) for data in (weighted, repeated))
    assert ours == pytest.approx(theirs, rel=1e-4, abs=1e-6 * np.abs(theirs).max())


@given(rngs, criteria)
def test_fractional_weights_and_interventions_score_as_naive_counts_do(rng, criterion):
    X, weights, is_set = (
        random_table(rng, 5, 60),
        rng.uniform(0.05, 2, 60),
        rng.random((5, 60)) < rng.choice([0, 0.3, 1], (5, 1)),
    )
    dataset = encode(X, continuous=[], design=Design(weights, is_set if is_set.any() else None)).dataset
    for (child, parents), score in zip(FAMILIES, all_scores(criterion, dataset)[0]):
        expected = naive.local_score(
            X.tolist(), states_of(X), child, parents, criterion, weight=weights, is_set=is_set[child]
        )
        assert score == pytest.approx(expected, abs=1e-4)


@given(rngs, st.sampled_from([1, 0.5]))
def test_a_set_value_leaves_its_own_regression(rng, share_continuous):
    (X, continuous), is_set = table_of(rng, share_continuous), rng.random((5, 80)) < 0.3
    X[:, continuous] += rng.normal(size=(80, continuous.sum())) * X[:, continuous].std(axis=0)
    scores, _ = all_scores("aic", encode(X, continuous=continuous, design=Design(None, is_set)).dataset)
    for (child, parents), score in zip(FAMILIES, scores):
        if continuous[child]:
            own, members = (
                X[~is_set[child]].T,
                [[v for v in parents if continuous[v] == kind] for kind in (True, False)],
            )
            likelihood = naive.regression_likelihood(own[child], *(list(own[some]) for some in members))[0]
            penalty = (len(members[0]) + 2) * math.prod(int(X[:, v].max()) + 1 for v in members[1])
            assert score - own.shape[1] * np.log(X[:, child].std()) == pytest.approx(likelihood - penalty, abs=1e-5)


@settings(max_examples=100)
@given(rngs, kinds, st.booleans())
def test_proofs_hold_under_weights_and_interventions(rng, kind, is_weighted):
    (X, continuous), is_set = (
        table_of(rng, kind[1]),
        rng.random((5, 80)) < rng.choice([0, 0.3, 1], (5, 1), p=[0.5, 0.4, 0.1]),
    )
    design = Design(rng.uniform(0.05, 2, 80) if is_weighted else None, is_set if is_set.any() else None)
    scores, scorer = all_scores(kind[0], encode(X, continuous=continuous, design=design).dataset)
    varies, score = scorer.n_states > 1, dict(zip(FAMILIES, scores))
    pairs = [(u, v) for u, v in itertools.permutations(range(5), 2) if varies[u] and varies[v]]
    space = Space(np.outer(varies, varies) & ~np.identity(5, bool), [()] * 5, 5)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_enumeration, "_MIN_SETS_FOR_CEILING", 1)
        result = solve(scorer, space, None, Budget(), Rng(), solver="auto", progress=Progress())
    optimum = naive.best_by_sinks(lambda *family: score[family], naive.parent_sets(5, pairs, None))
    assert result.is_optimal
    assert scorer.score_dag(result.dag) == pytest.approx(optimum, abs=1e-4)


@pytest.mark.parametrize("is_continuous", [False, True])
def test_em_learns_a_mechanism_from_the_rows_in_which_it_ran(is_continuous):
    rng, n = np.random.default_rng(0), 4000
    cause, is_set = rng.normal(size=n) if is_continuous else rng.integers(2, size=n), np.arange(n) % 2 == 0
    natural, imposed = (
        (cause + rng.normal(size=n), rng.normal(5, 1, n)) if is_continuous else (cause ^ (rng.random(n) < 0.1), 1)
    )
    X = np.column_stack([np.where(rng.random(n) < 0.3, np.nan, cause), np.where(is_set, imposed, natural)])
    dataset = encode(X, design=Design(rng.uniform(0.5, 1.5, n), np.array([np.zeros(n, bool), is_set]))).dataset
    fitted, pooled = (
        parameters_of(fit_with_gaps([(), (0,)], data, range(2), 1.0))
        for data in (dataset, replace(dataset, is_set=None))
    )
    expected = [0, 1, 0, 1, 1] if is_continuous else [0.5, 0.5, 0.9, 0.1, 0.1, 0.9]
    assert fitted == pytest.approx(expected, abs=0.07)
    assert pooled != pytest.approx(expected, abs=0.07)
