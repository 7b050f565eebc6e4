"""A score or a kind of local model from outside the package works with every search."""

import _thread

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

from bnsuper import (
    BayesianNetwork,
    BayesianNetworkLearner,
    ConstrainedOptimalSearch,
    COSPlus,
    HillClimbing,
    OrderSearch,
    PosteriorConsensus,
)
from bnsuper._runtime._budget import Budget
from bnsuper._runtime._progress import Progress
from bnsuper._runtime._random import Rng
from bnsuper.metrics import network_score
from bnsuper.models._kinds import KINDS
from bnsuper.scores._score import NO_STATISTICS, Score
from bnsuper.search._space import Space
from bnsuper.search.exact._solver import SOLVERS, solve
from bnsuper.search.local._hill_climbing import plain_climb
from bnsuper.search.local._order_search import order_search
from tests import naive
from tests.problems import rngs
from tests.scores.toy import Folded


class ByFunction(Score):
    n_rows, tolerance = 1, 1e-9

    def __init__(self, n, function):
        self.n_states, self.most_parents, self.function = np.full(n, 2), n, function

    def score(self, batches, scores, statistics=NO_STATISTICS):
        for child, parents, start, end in zip(batches.children, batches.parents, batches.starts, batches.starts[1:]):
            for i in range(start, end):
                scores[i] = self.function(child, (set(parents.tolist()) ^ {int(batches.toggles[i])}) - {child, -1})


def free_space(n):
    return Space(~np.identity(n, bool), [()] * n, n)


@given(rngs)
def test_every_solver_maximises_a_positive_score(rng):
    values = rng.uniform(10, 1000, (4, 16))
    score = ByFunction(4, lambda child, parents: values[child, sum(2**parent for parent in parents)])
    optimum = max(naive.dag_score(score.function, dag) for dag in naive.all_dags(4))
    for solver in SOLVERS:
        result = solve(score, free_space(4), None, Budget(), Rng(), solver=solver, progress=Progress())
        assert naive.is_acyclic(result.dag)
        assert abs(naive.dag_score(score.function, result.dag) - optimum) < 1e-9
        assert result.is_optimal == (solver != "order")


def test_a_variable_may_gain_more_parents_than_a_table_could_have():
    score = ByFunction(40, lambda child, parents: len(parents) if child == 0 else -len(parents))
    assert plain_climb(score, free_space(40))[0] == tuple(range(1, 40))


def search_orders(score):
    return order_search(score, free_space(len(score.n_states)), None, Budget(), Rng()).dag


def test_the_search_over_orders_takes_a_score_in_python():
    gains = []
    for seed in range(10):
        values = np.random.default_rng(seed).uniform(10, 1000, (4, 16))
        score = ByFunction(4, lambda child, parents, values=values: values[child, sum(2**parent for parent in parents)])
        dag = search_orders(score)
        assert naive.is_acyclic(dag)
        gains.append(score.score_dag(dag) - score.score_dag(plain_climb(score, free_space(4))))
    assert min(gains) >= 0 and max(gains) > 100


def divide_by_zero():
    return 1 / 0


@pytest.mark.parametrize(
    "fail, failure", [(divide_by_zero, ZeroDivisionError), (_thread.interrupt_main, KeyboardInterrupt)]
)
def test_a_failure_in_python_comes_out_of_the_kernel(fail, failure):
    class Failing(ByFunction):
        def score(self, batches, scores, statistics=NO_STATISTICS):
            if "boxes" in vars(self):
                fail()
            super().score(batches, scores)

    with pytest.raises(failure):
        search_orders(Failing(4, lambda child, parents: len(parents)))


@pytest.fixture
def folded():
    """Add the toy kind, and return a table whose edges only it can see."""
    rng = np.random.default_rng(0)
    a, b, noise, *errors = rng.normal(size=(5, 300))
    c = 2 * np.abs(a) - 2 * np.abs(b) + 0.3 * errors[0]
    KINDS.append(Folded)
    yield pd.DataFrame({"a": a, "b": b, "c": 100 * c, "d": np.abs(c) + 0.3 * errors[1], "noise": noise})
    KINDS.remove(Folded)


@pytest.mark.parametrize(
    "search",
    [
        BayesianNetworkLearner(n_jobs=2),
        PosteriorConsensus(),
        COSPlus(local_models="auto"),
        ConstrainedOptimalSearch(superstructure=None, local_models="auto"),
        HillClimbing(local_models="auto"),
        OrderSearch(local_models="auto", edge_penalty=2),
    ],
    ids=lambda search: type(search).__name__,
)
def test_a_new_kind_works_under_every_search(folded, search):
    search.fit(folded)
    assert search.edges_ == [("a", "c"), ("b", "c"), ("c", "d")]
    assert {v: type(model) for v, model in search.network_._core.model.chosen.items()} == {2: Folded, 3: Folded}
    settings = {name: getattr(search, name) for name in ("criterion", "edge_penalty", "local_models")}
    assert search.network_score_ == pytest.approx(network_score(search, folded, **settings))


def test_the_generic_score_is_the_penalised_likelihood_in_the_users_units(folded):
    table, weights = folded[["a", "c"]], np.arange(300) % 3
    rows = table.loc[table.index.repeat(weights)]
    slope_and_intercept = np.polyfit(rows["a"].abs(), rows["c"], 1)
    variances = rows["a"].var(ddof=0), np.var(rows["c"] - np.polyval(slope_and_intercept, rows["a"].abs()))
    expected = -150 * np.log(2 * np.pi * np.e * np.array(variances)).sum() - 5 * np.log(300) / 2
    assert network_score([("a", "c")], table, local_models="auto", sample_weight=weights) == pytest.approx(expected)
    network = BayesianNetwork.from_data(table, [("a", "c")], local_models="auto", sample_weight=weights)
    assert network._core.model.chosen[1].coefficients == pytest.approx(slope_and_intercept[::-1])
    assert BayesianNetwork.from_data(table, [("a", "c")])._core.model.is_plain


def test_a_kind_that_fails_stops_the_search(folded, monkeypatch):
    monkeypatch.setattr(
        Folded, "fit", lambda _, child, parents, penalty: divide_by_zero() if len(parents) > 1 else None
    )
    with pytest.raises(ZeroDivisionError):
        OrderSearch(local_models="auto").fit(folded.assign(e=folded["a"] + folded["noise"] + folded["d"]))
