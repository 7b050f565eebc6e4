"""The methods for large parts, forced on problems small enough for brute force."""

import highspy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bnsuper import COSPlus, datasets
from bnsuper._runtime._budget import Budget
from bnsuper.scores._score import pad_parents
from bnsuper.search.candidates._candidates import Candidates, collect
from bnsuper.search.exact import _large_part, _pieces, _solver
from bnsuper.search.exact._centring import centred_prices
from bnsuper.search.exact._cuts import CutWriter
from bnsuper.search.exact._large_part import LargePart
from bnsuper.search.exact._order import Annealer
from bnsuper.search.exact._pieces import bypass_settled
from bnsuper.search.exact._plunging import PlungingTree
from bnsuper.search.exact._separation import make_support, round_to_order
from tests import naive
from tests.problems import rngs
from tests.search.exact.test_branch_and_cut import random_candidates


def with_required_edges(rng, n):
    order = rng.permutation(n).tolist()
    scores = {}
    for place, child in enumerate(order):
        required = {order[rng.integers(place)]} if place and rng.random() < 0.3 else set()
        scores[child, tuple(required)] = -1000.0
        for _ in range(rng.integers(1, 6)):
            extra = set(rng.choice(n, rng.integers(1, 3)).tolist()) - {child}
            scores.setdefault((child, tuple(sorted(required | extra))), -999.0 + rng.integers(10))  # many tie
    children, parent_sets = zip(*scores)
    candidates = collect(n, [(np.array(children), pad_parents(parent_sets), np.array(list(scores.values())))])
    legal = [{parents for owner, parents in scores if owner == child} for child in range(n)]
    return candidates, naive.best_by_sinks(lambda *family: scores[family], legal)


def random_dag(candidates, rng):
    order = rng.permutation(candidates.n_variables).tolist()
    return candidates.within(pad_parents([order[: order.index(v)] for v in range(len(order))]))


def check_to_the_end(candidates, optimum, solver, error):
    part = LargePart(candidates, candidates.starts[1:] - 1, solver, 0)
    while not part.is_finished:
        part.advance(Budget(work=20_000), 1, lambda: None)
        score = candidates.scores[part.choice].sum()
        assert naive.is_acyclic(candidates.to_dag(part.choice))
        assert score <= optimum + error <= score + part.gap + 2 * error


@settings(max_examples=40)
@given(rngs, st.sampled_from([1e-2, 1.0, 1e5, "required"]), st.sampled_from(["auto", "ilp"]), st.integers(0, 3))
def test_bounds_hold_at_every_pause_and_end_at_the_optimum(rng, scale, solver, width):
    if scale == "required":
        scale, (candidates, optimum) = 1, with_required_edges(rng, 10)
    else:
        candidates, optimum = random_candidates(rng, 9, 10, scale)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_pieces, "_MOST_STAND_INS", width)
        patch.setattr(_large_part, "_TURN", 5000)
        check_to_the_end(candidates, optimum, solver, 1e-5 * scale)


@settings(max_examples=5)
@given(rngs)
def test_a_faulty_lp_solver_cannot_cause_a_false_proof(rng):
    candidates, optimum = random_candidates(rng, 6, 4)
    get_solution = highspy.Highs.getSolution

    def faulty(self):
        solution = get_solution(self)
        solution.row_dual = np.array(solution.row_dual) + rng.normal(size=len(solution.row_dual))
        return solution

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(highspy.Highs, "getSolution", faulty)
        check_to_the_end(candidates, optimum, "ilp", 1e-5)


@settings(max_examples=20)
@given(rngs)
def test_a_plunging_tree_finds_the_optimum_unaided(rng):
    candidates, optimum = random_candidates(rng, 9, 10)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PlungingTree, "_heuristic_share", 0)
        search = Annealer(candidates, candidates.starts[1:] - 1, 0)
        tree = PlungingTree(search, 1e-7, 0)
        while not tree.run(Budget(work=10_000), lambda: None):
            assert optimum <= tree.bound + 1e-6
    assert search.best_score == pytest.approx(optimum, abs=1e-6)


@given(rngs)
def test_centring_keeps_the_bound_valid_and_no_higher(rng):
    candidates, _ = random_candidates(rng, 7, 5)
    writer = CutWriter(candidates)
    writer.write_clusters([(k, tuple(sorted(rng.choice(7, k + rng.integers(1, 4), False)))) for k in [1, 1, 2] * 4])
    cuts = writer.cuts()
    multipliers = 10 * rng.random(len(cuts.limits))
    before, after = (centred_prices(candidates, cuts, multipliers, Budget(work=work)) for work in (0, np.inf))
    assert after.bound <= before.bound + 1e-9
    for _ in range(30):
        choice = random_dag(candidates, rng)
        assert candidates.scores[choice].sum() <= after.bound - after.shortfall[choice].sum() + 1e-9


@given(rngs)
def test_bypassing_keeps_just_the_acyclic_choices(rng):
    candidates, _ = random_candidates(rng, 10, 3)
    keep, start = rng.random(len(candidates.scores)) < 0.2, random_dag(candidates, rng)
    smaller, origin = bypass_settled(candidates, keep, start)
    keep[start] = True
    for _ in range(30):
        choice = np.array([rng.choice(np.flatnonzero(keep & (candidates.children == v))) for v in range(10)])
        survives = np.isin(choice, origin).all() and naive.is_acyclic(smaller.to_dag(origin.searchsorted(choice)))
        assert survives == naive.is_acyclic(candidates.to_dag(choice))


@settings(max_examples=10)
@given(rngs)
def test_edges_and_rounding_on_a_wide_sparse_problem(rng):
    n = 300
    parents = rng.integers(-1, n, (2 * n, 1)).astype(np.int32)
    candidates = Candidates(2 * np.arange(n + 1), parents, np.zeros(2 * n))
    edges = [(parent, i // 2) for i, parent in enumerate(parents[:, 0].tolist()) if parent >= 0]
    assert list(zip(*candidates.edges)) == sorted(set(edges))
    left = list(range(n))
    for sink in round_to_order(make_support(candidates, np.arange(2 * n), np.full(2 * n, 0.5)))[::-1]:
        demand = np.bincount([parent for parent, _ in edges], minlength=n)
        assert sink == left.pop(demand[left].argmin())
        edges = [edge for edge in edges if edge[1] != sink]


@pytest.mark.parametrize("seed", range(3))
def test_a_fit_scores_the_same_either_way(seed, monkeypatch):
    table = datasets.make_network(80, 3, random_state=seed).sample(1000, random_state=seed)
    plain = COSPlus().fit(table)
    monkeypatch.setattr(_solver, "_LARGEST_PLAIN_PART", 1)
    large = COSPlus().fit(table)
    assert large.cos_.is_optimal_
    assert large.cos_.score_bound_ == pytest.approx(plain.cos_.score_bound_, abs=1e-5)
