"""A score or a kind of local model from outside the package works with every search."""

import _thread

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy.special import softmax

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
from bnsuper.scores._criteria import CRITERIA
from bnsuper.scores._score import NO_STATISTICS, Score
from bnsuper.search._space import Space
from bnsuper.search.exact._solver import SOLVERS, solve
from bnsuper.search.local._hill_climbing import plain_climb
from bnsuper.search.local._order_search import order_search
from tests import naive
from tests.problems import rngs
from tests.scores.toy import Folded


class ByFunction(Score):
    n_rows, tolerance, rounder = 1, 1e-9, 0.0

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


@pytest.fixture
def by_function(monkeypatch):
    """Add a criterion named "toy", and return a table for it, and every DAG with its score."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4, 16))

    def function(child, parents):
        return values[child, sum(2**parent for parent in parents)]

    monkeypatch.setitem(CRITERIA, "toy", lambda *_: ByFunction(4, function))
    dags = list(naive.all_dags(4))
    return rng.integers(2, size=(50, 4)), dags, np.array([naive.dag_score(function, dag) for dag in dags])


@pytest.mark.parametrize(
    "search",
    [
        BayesianNetworkLearner(criterion="toy", n_jobs=2),
        COSPlus(criterion="toy", alpha=1),
        ConstrainedOptimalSearch(None, criterion="toy"),
        HillClimbing(criterion="toy", tabu_size=5, n_restarts=30, random_state=0),
        OrderSearch(criterion="toy"),
    ],
    ids=lambda search: type(search).__name__,
)
def test_every_estimator_maximises_a_criterion_in_python(by_function, search):
    table, dags, scores = by_function
    search.fit(table)
    assert search.network_score_ == pytest.approx(scores.max())
    assert [search.network_.parents[v] for v in range(4)] == list(map(tuple, dags[scores.argmax()]))


@pytest.mark.parametrize("n_samples, tolerance", [("auto", 1e-6), (4000, 0.04)])
def test_the_posterior_takes_a_criterion_in_python(by_function, n_samples, tolerance):
    (table, dags, scores), expected = by_function, np.zeros((4, 4))
    for dag, probability in zip(dags, softmax(scores)):
        for child, parents in enumerate(dag):
            expected[list(parents), child] += probability
    posterior = PosteriorConsensus(None, criterion="toy", n_samples=n_samples, random_state=0).fit(table)
    assert posterior._posterior.edge_probabilities() == pytest.approx(expected, abs=tolerance)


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
    """List the toy kind alone, since curves would rival it, and return a table whose edges no line can see."""
    rng = np.random.default_rng(0)
    a, b, noise, *errors = rng.normal(size=(5, 300))
    c = 2 * np.abs(a) - 2 * np.abs(b) + 0.3 * errors[0]
    kinds, KINDS[:] = KINDS.copy(), [Folded]
    yield pd.DataFrame({"a": a, "b": b, "c": 100 * c, "d": np.abs(c) + 0.3 * errors[1], "noise": noise})
    KINDS[:] = kinds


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


def test_a_new_kind_is_saved_described_sampled_and_asked(folded, tmp_path):
    fitted = BayesianNetwork.from_data(folded, [("a", "c"), ("b", "c"), ("c", "d")], local_models="auto")
    fitted.save(tmp_path / "a.json")
    network = BayesianNetwork.load(tmp_path / "a.json")
    assert network.describe().loc["c", ["model", "n_parameters"]].tolist() == ["folded", 4]
    assert network.log_prob(folded).tolist() == fitted.log_prob(folded).tolist()
    assert network.query("c", {"a": -1.0, "b": 0.0})["mean"] == pytest.approx(200, abs=10)
    assert network.sample(2000, do={"a": -1.0, "b": 0.0}, random_state=0)["c"].std() == pytest.approx(30, abs=4)
    either_side = network.query("a", {"b": 0.0, "c": 300.0})
    assert [either_side["mean"], either_side["std"]] == pytest.approx([0, 1.5], abs=0.3)


def test_a_new_kind_is_fitted_through_gaps(folded):
    gapped = folded[["a", "b", "c"]].mask(np.random.default_rng(1).random((300, 3)) < 0.1)
    network = BayesianNetwork.from_data(gapped, [("a", "c"), ("b", "c")], local_models="auto")
    assert network._core.model.chosen[2].coefficients == pytest.approx([0, 200, -200], abs=10)


def test_a_kind_that_fails_stops_the_search(folded, monkeypatch):
    monkeypatch.setattr(
        Folded, "fit", lambda _, child, parents, penalty: divide_by_zero() if len(parents) > 1 else None
    )
    with pytest.raises(ZeroDivisionError):
        OrderSearch(local_models="auto").fit(folded.assign(e=folded["a"] + folded["noise"] + folded["d"]))
