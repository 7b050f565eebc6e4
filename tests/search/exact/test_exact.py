import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from sklearn.exceptions import ConvergenceWarning

from bnsuper import ConstrainedOptimalSearch, COSPlus, HillClimbing
from bnsuper._runtime._budget import Budget
from bnsuper._runtime._progress import Progress
from bnsuper._runtime._random import Rng
from bnsuper.datasets import make_network
from bnsuper.scores._criteria import Criterion
from bnsuper.search._space import Space
from bnsuper.search.candidates import _enumeration
from bnsuper.search.exact._solver import solve
from tests import naive, reference
from tests.problems import (
    criteria,
    dag_of,
    may_repeat,
    parent_limits,
    random_pairs,
    random_table,
    rngs,
    states_of,
    statistics_of,
)


@reference.each_row("optima.csv")
def test_reference_optima(row):
    skeleton = None if row["superstructure"] == "all" else reference.network(row["network"])
    is_small = row["network"] in ("asia", "sachs", "child")
    for solver in ["auto", "ilp", "dp"] if is_small else ["auto"]:
        model = ConstrainedOptimalSearch(skeleton, solver=solver, max_parents=int(row["max_parents"]), max_time=None)
        model.fit(reference.sample_of(row))
        assert model.is_optimal_
        assert model.score_bound_ == model.network_score_ == pytest.approx(float(row["bic"]), abs=1e-3)


def check_solvers(X, pairs, optimum, legal, **options):
    greedy = HillClimbing(pairs, **options).fit(X).network_score_
    for solver in ("auto", "dp", "ilp", "order"):
        model = ConstrainedOptimalSearch(pairs, solver=solver, **options).fit(X)
        assert all(map(set.__contains__, legal, dag_of(model)))
        assert naive.is_acyclic(dag_of(model))
        assert model.is_optimal_ == (solver != "order")
        assert greedy - 1e-7 <= model.network_score_ <= optimum + 1e-6 <= model.score_bound_ + 2e-6
        assert solver == "order" or model.network_score_ == pytest.approx(optimum, abs=1e-6)


@settings(max_examples=120)
@may_repeat
@given(rngs, criteria, parent_limits)
def test_solvers_equal_enumeration_of_all_dags(rng, criterion, max_parents):
    n = int(rng.choice([1, 2, 3, 4, 5, 5, 5]))
    X, pairs = random_table(rng, n), random_pairs(rng, n)
    legal = naive.parent_sets(n, pairs, max_parents)
    optimum = naive.best_of_all_dags(naive.scorer(X.tolist(), states_of(X), criterion), legal)
    check_solvers(X, pairs, optimum, legal, criterion=criterion, max_parents=max_parents)


@settings(max_examples=20)
@may_repeat
@given(rngs, criteria)
def test_solvers_equal_the_plain_recursion_on_larger_problems(rng, criterion):
    X, pairs = random_table(rng, 9, 150), random_pairs(rng, 9)
    legal = naive.parent_sets(9, pairs, 4)
    optimum = naive.best_by_sinks(naive.scorer(X.tolist(), states_of(X), criterion), legal)
    check_solvers(X, pairs, optimum, legal, criterion=criterion, max_parents=4)


def low_level_problem(X, pairs, criterion, n_copies=1):
    n, n_states = X.shape[1], np.array(states_of(X))
    pairs = [(u, v) for u, v in pairs if min(n_states[[u, v]]) > 1]
    allowed = np.zeros((n, n), bool)
    allowed[[u for u, _ in pairs], [v for _, v in pairs]] = True
    scorer = Criterion(criterion).on(statistics_of(X, n_copies))
    score = naive.scorer(X.tolist(), n_states.tolist(), criterion, weight=1 / n_copies)
    return scorer, Space(allowed, [()] * n, n), score, naive.parent_sets(n, pairs, None)


@settings(max_examples=25)
@may_repeat
@given(rngs, criteria)
def test_pruning_keeps_exactly_the_sets_that_beat_their_subsets(rng, criterion):
    X = random_table(rng, 8, int(rng.choice([12, 60, 180])))
    pairs = list(itertools.permutations(range(8), 2))
    scorer, space, score, legal = low_level_problem(X, pairs, criterion, int(rng.choice([1, 3])))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_enumeration, "_MIN_SETS_FOR_CEILING", 1)
        candidates = _enumeration.enumerate_candidates(scorer, space, Budget(), Progress())
    kept = set(zip(candidates.children.tolist(), candidates.to_dag(np.arange(len(candidates.scores)))))
    for child, options in enumerate(legal):
        for parents in options:
            best_subset = max((score(child, subset) for subset in naive.subsets(parents)[:-1]), default=-np.inf)
            if abs(score(child, parents) - best_subset) > 1e-7:
                assert ((child, parents) in kept) == (score(child, parents) > best_subset)


class Fuse(Budget):
    """Runs out of time at the given look at any clock, however the budget has been shared."""

    def __init__(self, n_looks, patch):
        super().__init__()
        self.looks = itertools.count()
        patch.setattr(Budget, "out_of_time", lambda _: next(self.looks) >= n_looks)


@settings(max_examples=12)
@may_repeat
@given(rngs, criteria)
def test_a_search_cut_short_anywhere_brackets_the_optimum(rng, criterion):
    X = random_table(rng, 7, 200)
    scorer, space, score, legal = low_level_problem(X, list(itertools.permutations(range(7), 2)), criterion)
    scorer.families_per_call = 20
    optimum = naive.best_by_sinks(score, legal)
    greedy = HillClimbing(criterion=criterion).fit(X).network_score_
    for solver in ("ilp", "dp", "order"):
        with pytest.MonkeyPatch.context() as patch:
            whole = Fuse(np.inf, patch)
            solve(scorer, space, None, whole, Rng(), solver=solver, progress=Progress())
            n_looks = next(whole.looks)
            stops = np.unique(np.linspace(0, n_looks, 25).astype(int))
            solutions = [
                solve(scorer, space, None, Fuse(stop, patch), Rng(), solver=solver, progress=Progress())
                for stop in stops
            ]
        for work in (1, 100, 1000, 5000):
            solutions.append(solve(scorer, space, None, Budget(work=work), Rng(), solver=solver, progress=Progress()))
        assert not solutions[0].is_optimal
        for dag, gap, is_optimal, *_ in solutions:
            found = naive.dag_score(score, dag)
            assert naive.is_acyclic(dag)
            assert greedy - 1e-6 <= found <= optimum + 1e-6 <= found + gap + 2e-6
            assert not is_optimal or gap == 0


@pytest.mark.parametrize("criterion", ["bic", "bdeu"])
def test_proofs_hold_at_a_million_rows(criterion):
    X = make_network(11, 4, random_state=3).sample(1_000_000, random_state=0)
    X["copy"] = X["x0"]
    ilp, dp = (
        ConstrainedOptimalSearch(None, solver=solver, criterion=criterion, max_parents=3, max_time=None).fit(X)
        for solver in ("ilp", "dp")
    )
    assert ilp.is_optimal_
    assert ilp.network_score_ == pytest.approx(dp.network_score_, abs=1e-3)


@pytest.fixture(scope="module")
def X():
    return make_network(40, 4, random_state=0).sample(2000, random_state=0)


def test_running_out_of_time_warns_and_keeps_the_contract(X):
    with pytest.warns(ConvergenceWarning, match=r"exact search was cut short after \d.*max_time=0.*lower max_parents"):
        model = ConstrainedOptimalSearch(None, max_time=0).fit(X)
    assert not model.is_optimal_
    assert HillClimbing().fit(X).network_score_ <= model.network_score_ < model.score_bound_ <= 0


def test_running_out_of_memory_warns(X, monkeypatch):
    monkeypatch.setattr(_enumeration, "MAX_PARENT_SETS", 500)
    with pytest.warns(ConvergenceWarning, match="memory limit|stopped early"):
        model = ConstrainedOptimalSearch(None, max_parents=3).fit(X.iloc[:, :20])
    assert not model.is_optimal_


@pytest.mark.parametrize(
    ("graph", "message"), [(nx.complete_graph(40), "GiB"), (nx.path_graph(65), "more than the 64")]
)
def test_a_dynamic_program_that_will_not_fit_is_refused(graph, message):
    X = np.random.default_rng(0).integers(2, size=(50, len(graph)))
    with pytest.raises(ValueError, match=f"{message}.*solver='auto'"):
        ConstrainedOptimalSearch(graph, solver="dp").fit(X)


def test_the_dynamic_program_uses_all_64_bits():
    X = np.cumsum(np.random.default_rng(0).random((500, 64)) < 0.2, axis=1) % 2
    dp, ilp = (ConstrainedOptimalSearch(nx.path_graph(64), solver=solver).fit(X) for solver in ("dp", "ilp"))
    assert len(dp.edges_) == 63
    assert dp.network_score_ == pytest.approx(ilp.network_score_)


@may_repeat
@given(rngs, criteria)
def test_cos_plus_is_no_worse_than_cos_and_rounds_no_worse_than_one(rng, criterion):
    X = random_table(rng, 8)
    one, several = (COSPlus(criterion=criterion, max_rounds=rounds).fit(X) for rounds in (1, 4))
    assert one.cos_.network_score_ <= one.network_score_ <= several.network_score_ + 1e-7
    assert one.n_rounds_ == 1 < several.n_rounds_ <= 4
    assert (several.superstructure_ >= one.superstructure_).all()
    assert (several.cos_.superstructure_ >= several.cos_.adjacency_matrix_).all()


def test_widening_improves_and_repeats(X):
    first, second = (COSPlus(1e-8, max_rounds=3, n_jobs=n_jobs).fit(X) for n_jobs in (1, 2))
    assert first.edges_ == second.edges_
    assert first.network_score_ > COSPlus(1e-8).fit(X).network_score_


def test_verbose_shows_the_gap(X, capsys):
    COSPlus().fit(X)
    assert capsys.readouterr().err == ""
    COSPlus(verbose=1).fit(X)
    shown = capsys.readouterr().err
    assert all(word in shown for word in ("MMPC", "incumbent=", "bound=", "gap=0.00", "Hill climbing"))


def test_widening_goes_on_where_the_dynamic_program_would_refuse(X):
    assert COSPlus(max_degree=1, solver="dp", max_rounds=2).fit(X).n_rounds_ == 2


def test_the_table_of_the_dynamic_program_grows_as_it_fills(X, monkeypatch):
    expected = ConstrainedOptimalSearch(None, solver="ilp", max_parents=2).fit(X.iloc[:, :12]).network_score_
    for name, value in {"_LEAST_SLOTS": 4, "_SLOTS_PER_CALL": 100, "_WORK_PER_CALL": 5}.items():
        monkeypatch.setattr(f"bnsuper.search.exact._dp.{name}", value)
    model = ConstrainedOptimalSearch(None, solver="dp", max_parents=2).fit(X.iloc[:, :12])
    assert model.network_score_ == pytest.approx(expected)
