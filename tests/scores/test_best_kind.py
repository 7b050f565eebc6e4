"""Under local_models="auto" a family's score is one fixed number, and every proof and sum holds for it."""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from bnsuper import BayesianNetworkLearner, ConstrainedOptimalSearch, Knowledge, PosteriorConsensus
from bnsuper.data._design import read_design
from bnsuper.data._encoding import encode
from bnsuper.scores._best_kind import BestKind
from bnsuper.scores._criteria import Criterion
from bnsuper.scores._score import Batches, pad_parents
from bnsuper.search.exact._classes import pattern_of
from bnsuper.stats._statistics import Statistics
from tests import naive


def draw(seed, n_columns):
    """Return a table of measurements, labels, ranks and doses, and the arguments of its fit."""
    rng = np.random.default_rng(seed)
    n_rows, columns, signals = int(rng.choice([40, 150, 400])), {}, []
    types = ["ranks", *rng.choice(["number", "label", "ranks", "dose"][seed % 3 == 0 :], n_columns - 1)]
    for j, kind in enumerate(rng.permutation(types)):
        signal = rng.normal(size=n_rows) + sum(rng.choice([0, 0.5, -1.5]) * earlier for earlier in signals)
        if kind != "number":
            n_states = {"label": 2 + j % 2, "ranks": 4, "dose": 5}[kind]
            signal = pd.qcut(signal, n_states, labels=False)
        columns[j] = pd.Categorical(signal, ordered=kind == "ranks") if kind in ("label", "ranks") else signal
        signals.append((signal - signal.mean()) / signal.std())
    weights = [None, rng.integers(1, 3, n_rows), rng.uniform(0.2, 1.6, n_rows), None][seed % 4]
    is_set = (rng.random((n_rows, n_columns)) < 0.2) & (np.arange(n_columns) < 2) if seed % 4 == 3 else None
    return pd.DataFrame(columns), {"sample_weight": weights, "interventions": is_set}


def scorer_of(table, design, name, local_models="auto", edge_penalty="auto"):
    data = encode(table, "auto", "auto", read_design(table, **design))
    return Criterion(name, 1.0, edge_penalty, local_models).on(Statistics(data.without(data.is_identifier)))


def one_by_one(scorer):
    return cache(lambda child, parents: scorer.score_families(np.array([child]), pad_parents([parents]))[0][0])


def subsets(n, child):
    return [s for size in range(n) for s in combinations(sorted(set(range(n)) - {child}), size)]


@pytest.mark.filterwarnings("ignore:Rows repeat")
@pytest.mark.parametrize("seed", range(12))
def test_proofs_equal_brute_force(seed):
    (table, design), name = draw(seed, 6), ("bic", "bayes", "aic")[seed // 4]
    scorer, knowledge = scorer_of(table, design, name), Knowledge(required=[(0, 1)] * (seed % 2))
    legal = [[s for s in subsets(6, v) if v != 1 or 0 in s or not knowledge.required] for v in range(6)]
    optimum = naive.best_by_sinks(one_by_one(scorer), legal) + scorer.offset
    shared = {"criterion": name, "local_models": "auto", "continuous": "auto", "knowledge": knowledge}
    searches = [ConstrainedOptimalSearch(None, solver=solver, **shared) for solver in ("auto", "dp", "ilp")]
    for search in (*searches, BayesianNetworkLearner(**shared)):
        search.fit(table, **design)
        assert search.is_optimal_ and search.network_score_ == pytest.approx(optimum, abs=1e-4)
    heuristic = ConstrainedOptimalSearch(None, solver="order", **shared).fit(table, **design)
    assert heuristic.network_score_ - 1e-4 <= optimum <= heuristic.score_bound_ + 1e-4


@pytest.mark.filterwarnings("ignore:Rows repeat")
@pytest.mark.parametrize("seed", range(6))
def test_the_exact_posterior_and_the_best_networks_equal_enumeration(seed):
    (table, design), name = draw(seed, 4), ("bic", "bayes")[seed % 2]
    scorer, dags = scorer_of(table, design, name), list(naive.all_dags(4))
    score = one_by_one(scorer)
    scores, expected = np.array([sum(map(score, range(4), map(tuple, dag))) for dag in dags]), np.zeros((4, 4))
    for dag, probability in zip(dags, softmax(scores)):
        for child, parents in enumerate(dag):
            expected[list(parents), child] += probability
    posterior = PosteriorConsensus(criterion=name).fit(table, **design)
    assert posterior.is_exact_
    assert posterior._posterior.edge_probabilities() == pytest.approx(expected, abs=1e-6)
    if design["interventions"] is None:
        best = {}
        for i in np.argsort(-scores):
            best.setdefault(pattern_of(dags[i], [0] * 4), scores[i] + scorer.offset)
        search = ConstrainedOptimalSearch(None, n_best=5, criterion=name, local_models="auto", continuous="auto")
        assert search.fit(table, **design).best_scores_ == pytest.approx(list(best.values())[:5], abs=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_toggles_are_exact_with_statistics_and_otherwise_the_own_family_is(seed):
    table, design = draw(seed, 5)
    scorer = scorer_of(table, design, ("bic", "bayes")[seed % 2], edge_penalty=0.7)
    score, toggles = one_by_one(scorer), np.arange(5, dtype=np.int32)
    n_gains = n_seen = 0
    for child in range(5):
        for parents in subsets(5, child):
            batch = Batches(np.array([child]), pad_parents([parents]), np.array([0, 5]), toggles)
            quick, exact = np.empty((2, 5))
            scorer.score(batch, quick)
            scorer.score_without_skipping(batch, exact)
            expected = np.array([score(child, tuple(sorted(({*parents} ^ {v}) - {child}))) for v in range(5)])
            assert exact == pytest.approx(expected, abs=1e-5)
            assert quick[child] == pytest.approx(expected[child], abs=1e-5)
            gains = expected > expected[child] + 1
            n_gains, n_seen = n_gains + gains.sum(), n_seen + (quick[gains] > quick[child]).sum()
    assert n_seen >= 0.95 * n_gains > 0


def test_a_discrete_child_never_sees_a_measurement_through_bins_alone():
    rng = np.random.default_rng(0)
    x, other = rng.normal(size=(2, 2000))
    table = pd.DataFrame({0: x, 1: other, 2: (x > np.median(x)) ^ (other > np.median(other))})  # bins fit it exactly
    auto, plain = (one_by_one(scorer_of(table, {}, "bic", local_models)) for local_models in ("auto", "plain"))
    assert auto(2, (0, 1)) < plain(2, (0, 1))  # so the table was not offered
    assert scorer_of(table, {}, "bic").choose_kinds([(), (), (0, 1)])[2].kind == "logistic"
    for_misfit = 0.15 * (np.sqrt(2000) - np.sqrt(1000))  # of each edge, as the manual states
    assert (auto(2, ()), auto(0, (1,))) == pytest.approx((plain(2, ()), plain(0, (1,)) - for_misfit))
    assert auto(0, (1, 2)) >= plain(0, (1, 2)) - 2 * for_misfit - 1e-6


def test_unordered_labels_and_the_criteria_of_one_kind_keep_the_plain_score():
    table, _ = draw(0, 4)
    assert isinstance(scorer_of(table, {}, "bic"), BestKind)
    for given, name in ((table.astype(str), "bayes"), (table, "bdeu"), (table, "k2")):
        assert type(scorer_of(given, {}, name)) is type(scorer_of(given, {}, name, "plain"))


@pytest.mark.filterwarnings("ignore:The chains disagree")  # as eight samples do
def test_a_family_that_is_no_table_may_pass_the_limit_on_cells():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 15)))
    table[15] = table.sum(axis=1) + rng.logistic(size=600) > 0
    knowledge = Knowledge(required=[(j, 15) for j in range(15)])
    for search in (BayesianNetworkLearner(knowledge=knowledge), PosteriorConsensus(knowledge=knowledge, n_samples=8)):
        assert len(search.fit(table).network_.parents[15]) == 15
    with pytest.raises(ValueError, match="cells"):
        BayesianNetworkLearner(knowledge=knowledge, local_models="plain").fit(table)


def test_bayes_gives_a_root_no_advantage_over_an_ordered_logit():
    values = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], 1000)
    table = pd.DataFrame(values).apply(pd.qcut, q=5, labels=range(5))
    bayes, bic = (one_by_one(scorer_of(table, {}, name, edge_penalty=0)) for name in ("bayes", "bic"))
    assert bayes(0, ()) > bic(0, ()) + 5
    assert bayes(0, (1,)) - bayes(0, ()) == pytest.approx(bic(0, (1,)) - bic(0, ()), abs=1e-4)
