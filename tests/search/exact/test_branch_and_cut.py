"""Random scores, unlike real ones, give LPs that need Gomory cuts and branching even on few variables."""

import highspy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bnsuper._runtime._budget import Budget
from bnsuper.scores._score import pad_parents
from bnsuper.search.candidates._candidates import collect
from bnsuper.search.exact import _branch_and_cut
from bnsuper.search.exact._branch_and_cut import BranchAndCut
from bnsuper.search.exact._order import Annealer
from bnsuper.search.exact._relaxation import Relaxation
from tests import naive
from tests.problems import rngs


def random_candidates(rng, n, n_sets, scale=1.0):
    scores = {(child, ()): -1000 * scale for child in range(n)}
    for child in range(n):
        for _ in range(n_sets):
            parents = tuple(sorted(rng.choice(np.delete(np.arange(n), child), rng.integers(2, 4), False).tolist()))
            scores[child, parents] = scale * (-1000 + 10 * len(parents) + 10 * rng.random())
    children, parent_sets = zip(*scores)
    candidates = collect(n, [(np.array(children), pad_parents(parent_sets), np.array(list(scores.values())))])
    legal = [{parents for owner, parents in scores if owner == child} for child in range(n)]
    return candidates, naive.best_by_sinks(lambda *family: scores[family], legal)


def start(candidates, scale=1.0):
    search = Annealer(candidates, candidates.starts[1:] - 1, 0)
    return search, BranchAndCut(search, 1e-7 * scale, 0)


@given(rngs, st.sampled_from([1e-3, 1.0, 1e5]), st.booleans(), st.booleans())
def test_bounds_hold_at_every_pause_and_end_at_the_optimum(rng, scale, with_gomory, is_crowded):
    candidates, optimum = random_candidates(rng, 10, 12, scale)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BranchAndCut, "_heuristic_share", 0)  # or it would find the optimum for the tree
        if not with_gomory:
            patch.setattr(_branch_and_cut, "gomory_cuts", lambda *_: [])
        if is_crowded:
            patch.setattr(_branch_and_cut, "_MOST_TREE_BYTES", 1000)
        search, tree = start(candidates, scale)
        while not tree.run(Budget(work=20_000), lambda: None):
            assert search.best_score <= optimum + 1e-6 * scale <= tree.bound + 2e-6 * scale
    assert search.best_score == pytest.approx(optimum, abs=1e-6 * scale)
    assert naive.is_acyclic(candidates.to_dag(search.best))


@settings(max_examples=30)
@given(rngs)
def test_no_cut_excludes_a_dag(rng):
    candidates, _ = random_candidates(rng, 9, 12)
    predecessors = [
        [order[: order.index(v)] for v in range(9)] for order in (rng.permutation(9).tolist() for _ in range(200))
    ]
    dags = np.zeros((200, len(candidates.scores) + 9))
    for dag, limits in zip(dags, predecessors):
        dag[candidates.within(pad_parents(limits))] = 1
    add_cuts, n_checked = Relaxation.add_cuts, []

    def checking(self, cuts):
        for start, end, limit in zip(cuts.starts, cuts.starts[1:], cuts.limits):
            assert (dags[:, cuts.columns[start:end]] @ cuts.values[start:end]).max() <= limit
            n_checked.append(1)
        add_cuts(self, cuts)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Relaxation, "add_cuts", checking)
        patch.setattr(_branch_and_cut, "_SHRINK_BELOW", 0)
        start(candidates)[1].run(Budget(), lambda: None)
    assert n_checked


@settings(max_examples=15)
@given(rngs, st.sampled_from(["noisy", "failed"]))
def test_a_faulty_lp_solver_cannot_cause_a_false_proof(rng, fault):
    candidates, optimum = random_candidates(rng, 6, 4)
    get_solution = highspy.Highs.getSolution

    def faulty(self):
        solution = get_solution(self)
        solution.row_dual = np.array(solution.row_dual) + rng.normal(size=len(solution.row_dual))
        if fault == "failed":
            solution.value_valid = solution.dual_valid = False
        return solution

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(highspy.Highs, "getSolution", faulty)
        patch.setattr(BranchAndCut, "_heuristic_share", 0)
        search, tree = start(candidates)
        assert tree.run(Budget(), lambda: None)
    assert search.best_score == pytest.approx(optimum, abs=1e-6)
