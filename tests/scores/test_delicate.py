"""Proofs on tables that are nearly collinear, tiny or mostly set by intervention, and on exact sums."""

from functools import cache

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

from bnsuper import BayesianNetworkLearner, ConstrainedOptimalSearch, COSPlus, HillClimbing, Knowledge
from bnsuper.data._design import read_design
from bnsuper.data._encoding import encode
from bnsuper.metrics import network_score
from bnsuper.scores._criteria import Criterion
from bnsuper.scores._gaussian import GaussianLikelihood
from bnsuper.scores._score import Batches, pad_parents
from bnsuper.search._space import Result
from bnsuper.search.candidates import _enumeration
from bnsuper.search.exact import _solver
from bnsuper.stats._statistics import Statistics
from tests import naive
from tests.problems import rngs

FOUR_ROWS = np.array([(0.1, 0.2), (1.1, 1.25), (2.3, 2.3), (3.2, 3.4)])
flavours = st.sampled_from(["collinear", "collinear", "tiny", "intervened"])


def delicate_problem(rng, flavour, n=6):
    """Return a table, its continuous columns, and its interventions."""
    n_rows = int(rng.integers(3, 16)) if flavour == "tiny" else 200
    X, is_set = rng.normal(size=(n_rows, n)), None
    if flavour == "collinear":
        step = 10 ** rng.uniform(-5.5, -3)
        X[:, 2] = X[:, 0] + step * X[:, 1] + rng.choice([0, 1e-6, 5e-6, 2e-5]) * X[:, 2]
        X[:, 4] = (X[:, 2] - X[:, 0]) / step + X[:, 3] + rng.choice([1e-3, 0.1]) * X[:, 4]
    else:
        X[:, 1:] += X[:, :-1] * rng.choice([0, 1, 30], n - 1)
    is_continuous = np.arange(n) < n - rng.integers(2)
    X[:, ~is_continuous] = (np.arange(n_rows) % 2)[:, None]
    if flavour == "intervened":
        is_set = np.arange(n_rows)[:, None] >= rng.choice([0, 4, 5, 9, 12, n_rows], n)
    order = rng.permutation(n)
    return X[:, order], is_continuous[order], None if is_set is None else is_set[:, order]


def scorer_of(X, is_continuous, is_set, criterion="bic"):
    return Criterion(criterion).on(Statistics(encode(X, "auto", is_continuous, read_design(X, None, is_set)).dataset))


@pytest.mark.filterwarnings("ignore:These columns")
@settings(max_examples=120)
@given(rngs, flavours, st.sampled_from(["bic", "aic"]), st.booleans())
def test_no_dag_at_all_beats_a_proof(rng, flavour, criterion, has_required):
    X, is_continuous, is_set = delicate_problem(rng, flavour)
    scorer, required = scorer_of(X, is_continuous, is_set, criterion), [(0, 5), (3, 5)] * has_required
    score = cache(lambda child, parents: scorer.score_families(np.array([child]), pad_parents([parents]))[0][0])
    legal = [set(naive.subsets([u for u in range(6) if u != v])) for v in range(6)]
    legal[5] = {parents for parents in legal[5] if all(u in parents for u, _ in required)}
    options = {"criterion": criterion, "continuous": is_continuous}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_enumeration, "_MIN_SETS_FOR_CEILING", 1)
        model = ConstrainedOptimalSearch(None, knowledge=Knowledge(required=required), **options)
        model.fit(X, interventions=is_set)
    assert model.is_optimal_
    assert model.network_score_ == pytest.approx(naive.best_by_sinks(score, legal) + scorer.offset, abs=1e-3)
    assert model.network_score_ == pytest.approx(network_score(model, X, interventions=is_set, **options))


@settings(max_examples=100)
@example(np.random.default_rng(400), "collinear")  # a subset has far steeper slopes than all the parents
@given(rngs, flavours)
def test_a_ceiling_covers_every_subset_and_no_score_depends_on_the_order(rng, flavour):
    X, is_continuous, is_set = delicate_problem(rng, flavour)
    scorer = scorer_of(X, is_continuous, is_set)
    for child in np.flatnonzero(is_continuous):
        others = [v for v in range(6) if v != child]
        sets = naive.subsets(others)
        scores, sizes = scorer.score_families(np.full(len(sets), child), pad_parents(sets))
        ceiling = scorer.ceilings(np.array([child]), pad_parents([others]))[0]
        assert (scores + scorer.penalty * sizes).max() <= ceiling + 1e-6
        parents, toggled = rng.permutation(others)[:3].tolist(), np.empty(6)
        batch = np.array([child]), pad_parents([parents]), np.array([0, 6]), np.arange(6, dtype=np.int32)
        scorer.score(Batches(*batch), toggled)
        for toggle in np.flatnonzero(toggled > -np.inf):
            family = tuple(sorted(set(parents) ^ {toggle} - {child}))
            assert toggled[toggle] == pytest.approx(scores[sets.index(family)], abs=1e-3)


def test_an_exact_copy_among_the_parents_leaves_the_ceiling_tight():
    X = np.random.default_rng(0).normal(size=(500, 4))
    X[:, 2] = 3 * X[:, 0]
    scorer = scorer_of(X, np.ones(4, bool), None)
    with_copy, without = scorer.ceilings(np.array([3, 3]), pad_parents([[0, 1, 2], [0, 1]]))
    assert with_copy == pytest.approx(without, abs=0.01)


def test_a_parent_that_only_a_subset_keeps_is_found():
    rng = np.random.default_rng(0)
    X, (z, w) = rng.normal(size=(1000, 12)), rng.normal(size=(2, 1000))
    X[:, 2] = X[:, 0] + 1e-4 * X[:, 1] + 5e-6 * z
    X[:, 11] = (X[:, 2] - X[:, 0]) / 1e-4 + X[:, 3] + 0.01 * X[:, 4] + 1e-3 * w
    model = ConstrainedOptimalSearch(None, knowledge=Knowledge(tiers=[list(range(11)), [11]])).fit(X)
    assert model.is_optimal_
    assert {0, 2, 3, 4} <= set(model.network_.parents[11])
    assert model.network_score_ > 2000


def test_the_cap_on_parents_binds_network_score_too():
    model = ConstrainedOptimalSearch(None).fit(FOUR_ROWS)
    with pytest.warns(UserWarning, match="for every 5 of their own rows: 1"):
        joined = network_score([(0, 1)], FOUR_ROWS)
    assert model.is_optimal_
    assert joined == pytest.approx(model.score_bound_ - np.log(4) / 2)
    assert HillClimbing(init=[(0, 1)]).fit(FOUR_ROWS).edges_ == []


@pytest.mark.parametrize("seed", range(3))
def test_the_cap_counts_the_childs_own_rows(seed):
    X, is_set = np.random.default_rng(seed).normal(size=(1000, 5)), np.zeros((1000, 5), bool)
    is_set[4:, 0] = True
    assert BayesianNetworkLearner().fit(X, interventions=is_set).edges_ == []


@pytest.mark.parametrize("n_columns", [3, 4, 14])
@pytest.mark.parametrize(("scale", "decimals"), [(1, 15), (1, 2), (40, 2), (1e3, 15)])
def test_a_total_is_the_child_of_its_parts(n_columns, scale, decimals):
    X = (np.random.default_rng(0).normal(size=(500, n_columns)) * np.r_[1, scale, np.ones(n_columns - 2)]).round(
        decimals
    )
    X[:, 0] = X[:, 1] + X[:, 2]
    if n_columns == 4:
        X[:, 3] = X[:, 3] > 0
    edges = BayesianNetworkLearner().fit(X).edges_
    assert {edge for edge in edges if max(edge) < 3} == {(1, 0), (2, 0)}


@pytest.fixture
def chain():
    return np.random.default_rng(0).normal(size=(300, 4)).cumsum(axis=1)


def assert_claims_nothing(model):
    assert model.edges_
    assert not model.is_optimal_
    assert model.score_bound_ == np.inf


@pytest.mark.parametrize("model", [ConstrainedOptimalSearch(None), COSPlus(max_rounds=2), BayesianNetworkLearner()])
def test_a_bound_below_the_dag_in_hand_is_withdrawn(model, chain, monkeypatch):
    monkeypatch.setattr(GaussianLikelihood, "ceilings", lambda self, children, parents=None: children * 0 - 1e9)
    with pytest.warns(ConvergenceWarning, match="withdrawn"):
        assert_claims_nothing(model.fit(chain))


def test_so_is_the_bound_of_an_unfinished_enumeration(chain, monkeypatch):
    monkeypatch.setattr(_solver, "enumerate_candidates", lambda *_, **__: _enumeration.Shortfall("memory", -1e9, 1))
    with pytest.warns(ConvergenceWarning, match="withdrawn"):
        assert_claims_nothing(ConstrainedOptimalSearch(None).fit(chain))


@pytest.mark.parametrize("model", [ConstrainedOptimalSearch(None, n_best=3), COSPlus()])
def test_a_later_stage_withdraws_a_proof_that_it_beats(model, chain, monkeypatch):
    monkeypatch.setattr("bnsuper.learning._stages.solve", lambda *_, **__: Result([()] * 4, 0.0, True))
    with pytest.warns(ConvergenceWarning, match="withdrawn"):
        assert_claims_nothing(model.fit(chain))
