import math
from functools import cache
from itertools import combinations, permutations

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from bnsuper import ConstrainedOptimalSearch, Knowledge
from bnsuper._runtime._budget import Budget
from bnsuper.datasets import load_asia
from bnsuper.learning import _best_networks
from bnsuper.metrics import network_score
from bnsuper.search.candidates import _enumeration
from bnsuper.search.exact import _best_classes

from ... import naive
from ...problems import random_mixed_table, random_table, states_of

ASIA = load_asia().sample(1000, random_state=0)
CASES = [(0, name) for name in ("bic", "aic", "bdeu", "k2", "bayes")]
CASES += [(1, "bic"), (1, "bge"), (1, "bayes"), (0.5, "bic"), (0.5, "bayes")]


@cache
def class_of(dag):
    pairs = {frozenset(edge) for edge in naive.edges_of(dag)}
    colliders = {
        (*ends, v) for v, parents in enumerate(dag) for ends in combinations(parents, 2) if {*ends} not in pairs
    }
    return frozenset(pairs | colliders)


def dag_of(network):
    return tuple(tuple(sorted(u for u, w in network.edges if w == v)) for v in network.variables)


def check_against_all_dags(seed, share_continuous, criterion):
    rng = np.random.default_rng([seed, CASES.index((share_continuous, criterion))])
    n = 5 if seed % 3 == 0 else int(rng.integers(2, 5))
    if share_continuous:
        X, is_continuous = random_mixed_table(rng, n, share_continuous)
    else:
        X, is_continuous = random_table(rng, n, most_states=5), np.zeros(n, bool)
    varies = [v for v in range(n) if len(set(X[:, v])) > 1]
    pairs = [pair for pair in combinations(varies, 2) if rng.random() < 0.9]
    allowed, required, forbidden = {edge for pair in pairs for edge in permutations(pair)}, [], []
    if seed % 2 and pairs:
        required = [pairs[0]] * int(rng.integers(2))
        forbidden = [edge for edge in sorted(allowed) if rng.random() < 0.2 and edge not in required]
    k, most = int(rng.choice([2, 5, 12, 30])), [None, None, 1, 2][rng.integers(4)]
    options = {"criterion": criterion, "continuous": is_continuous, "edge_penalty": float(rng.choice([0, 0, 2]))}
    knowledge = Knowledge(required=required, forbidden=forbidden)
    model = ConstrainedOptimalSearch(pairs, n_best=k, max_parents=most, knowledge=knowledge, **options).fit(X)

    @cache
    def gain(child, parents):
        return network_score([(u, child) for u in parents], X, **options) - empty

    empty, best = network_score([], X, **options), {}
    legal = naive.parent_sets(n, allowed.difference(forbidden), most, required)
    for dag in naive.all_dags(n):
        if all(map(set.__contains__, legal, dag)):
            best[class_of(dag)] = max(best.get(class_of(dag), -math.inf), empty + naive.dag_score(gain, dag))
    dags = [dag_of(network) for network in model.best_networks_]
    assert model.is_optimal_
    assert model.best_scores_ == pytest.approx(sorted(best.values())[::-1][:k], rel=1e-9)
    assert model.best_scores_ == pytest.approx([empty + naive.dag_score(gain, dag) for dag in dags], rel=1e-9)
    assert len(set(map(class_of, dags))) == len(dags)
    assert all(all(map(set.__contains__, legal, dag)) for dag in dags)


@pytest.mark.parametrize(("share_continuous", "criterion"), CASES)
@pytest.mark.parametrize("seed", range(4))
def test_the_list_equals_that_of_all_dags(seed, share_continuous, criterion, monkeypatch):
    monkeypatch.setattr(_enumeration, "_MIN_SETS_OF_HUB", 2)
    monkeypatch.setattr(_enumeration, "_MIN_SETS_FOR_CEILING", 1)
    check_against_all_dags(seed, share_continuous, criterion)


def test_parents_that_cannot_pay_for_themselves_are_listed():
    X = np.random.default_rng(0).permuted(np.tile(np.arange(24)[:, None] % 8, 3), axis=0)
    score = naive.scorer(X.tolist(), states_of(X), "bic")
    expected = {class_of(dag): naive.dag_score(score, dag) for dag in naive.all_dags(3)}
    for k in (6, 50):
        model = ConstrainedOptimalSearch(None, n_best=k).fit(X)
        assert model.best_scores_ == pytest.approx(sorted(expected.values())[::-1][:k], rel=1e-9)


def test_a_class_of_many_tied_dags_is_listed_once():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.integers(2, size=(500, 14)), 2, axis=1) ^ (rng.random((500, 28)) < 0.1)
    pairs = [(v, v + 1) for v in range(0, 28, 2)]
    model = ConstrainedOptimalSearch(pairs, n_best=8).fit(X)
    assert model.is_optimal_
    assert [len(network.edges) for network in model.best_networks_] == [14] + [13] * 7


def test_the_first_is_the_plain_result():
    plain, listed = (ConstrainedOptimalSearch(n_best=k).fit(ASIA) for k in (1, 4))
    assert plain.best_networks_ == [plain.network_]
    assert listed.best_networks_[0] is listed.network_
    assert (listed.edges_, listed.best_scores_[0]) == (plain.edges_, *plain.best_scores_)
    with pytest.raises(ValueError, match="n_best"):
        ConstrainedOptimalSearch(n_best=0).fit(ASIA)


def test_lists_without_a_proof_say_so(monkeypatch):
    unproven = ConstrainedOptimalSearch(None, n_best=4, solver="order").fit(ASIA)

    def without_time(scorer, space, best, n_best, budget, *rest):
        return _best_classes.list_best_classes(scorer, space, best, n_best, Budget(0), *rest)

    monkeypatch.setattr(_best_networks, "list_best_classes", without_time)
    with pytest.warns(ConvergenceWarning, match="rest of the list is not"):
        cut_short = ConstrainedOptimalSearch(None, n_best=4).fit(ASIA)
    for model in (unproven, cut_short):
        assert not model.is_optimal_
        assert len(model.best_networks_) == 4
        assert model.best_scores_ == pytest.approx([network_score(network, ASIA) for network in model.best_networks_])


def test_gaps_are_ranked_on_the_completions():
    model = ConstrainedOptimalSearch(n_best=3).fit(ASIA.mask(np.random.default_rng(0).random(ASIA.shape) < 0.05))
    assert len({frozenset(network.edges) for network in model.best_networks_}) == 3
    assert model.best_scores_[0] == model.network_score_ > model.best_scores_[2]
