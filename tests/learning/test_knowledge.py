import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from bnsuper import ConstrainedOptimalSearch, COSPlus, HillClimbing, Knowledge, MMPCSuperstructure
from bnsuper.datasets import load_asia
from tests import naive
from tests.problems import criteria, dag_of, may_repeat, random_dag, random_pairs, random_table, rngs, states_of

X = load_asia().sample(3000, random_state=0)
LEARNERS = [MMPCSuperstructure, ConstrainedOptimalSearch, HillClimbing, COSPlus]


def random_knowledge(rng, n):
    """Return knowledge without a contradiction, its required edges, and all the edges that it allows."""
    tier_of = {v: rng.integers(3) for v in range(n) if rng.random() < 0.4}
    pairs = list(itertools.permutations(range(n), 2))
    forbidden = [pair for pair in pairs if rng.random() < 0.15]
    allowed = {(u, v) for u, v in pairs if (u, v) not in forbidden and tier_of.get(u, 0) <= tier_of.get(v, 2)}
    required = naive.edges_of(random_dag(rng, n, 0.25)) & allowed
    tiers = [[v for v in tier_of if tier_of[v] == tier] for tier in range(3)]
    return Knowledge(required, forbidden, tiers), required, allowed


def least_parents(required):
    return max(np.bincount([0, *(v + 1 for _, v in required)])[1:], default=0)


@may_repeat
@given(rngs, criteria)
def test_the_exact_search_is_optimal_among_the_dags_that_obey(rng, criterion):
    n = int(rng.choice([3, 5, 5, 8]))
    table, pairs = random_table(rng, n), random_pairs(rng, n)
    knowledge, required, allowed = random_knowledge(rng, n)
    max_parents = int(least_parents(required) + rng.integers(3))
    legal = naive.parent_sets(n, allowed.intersection(pairs) | required, max_parents, required)
    score = naive.scorer(table.tolist(), states_of(table), criterion)
    optimum = naive.best_of_all_dags(score, legal) if n <= 5 else naive.best_by_sinks(score, legal)
    for solver in ("auto", "dp", "ilp", "order"):
        options = {"solver": solver, "criterion": criterion, "max_parents": max_parents, "knowledge": knowledge}
        model = ConstrainedOptimalSearch(pairs, **options).fit(table)
        assert all(map(set.__contains__, legal, dag_of(model)))
        assert naive.is_acyclic(dag_of(model))
        assert model.network_score_ == pytest.approx(naive.dag_score(score, dag_of(model)), abs=1e-6)
        assert solver == "order" or model.network_score_ == pytest.approx(optimum, abs=1e-6)
        assert (model.superstructure_ >= model.adjacency_matrix_).all()


@may_repeat
@given(rngs, criteria)
def test_knowledge_binds_every_search_and_later_step(rng, criterion):
    table = random_table(rng, 7)
    knowledge, required, allowed = random_knowledge(rng, 7)
    options = {"criterion": criterion, "max_parents": int(least_parents(required) + rng.integers(3))}
    legal = naive.parent_sets(7, allowed, options["max_parents"], required)
    start = naive.edges_of(random_dag(rng, 7, 0.6))
    climber = HillClimbing(init=start, tabu_size=3, n_restarts=3, knowledge=knowledge, **options)
    first = MMPCSuperstructure(max_degree=1, knowledge=knowledge)
    for steps in (
        [climber],
        [COSPlus(max_rounds=3, tabu_size=2, knowledge=knowledge, **options)],
        [first, ConstrainedOptimalSearch(**options), HillClimbing(**options)],
        [HillClimbing(), COSPlus(knowledge=knowledge, **options)],
        [HillClimbing(first, **options)],
    ):
        dag = dag_of(make_pipeline(*steps).fit(table)[-1])
        assert all(map(set.__contains__, legal, dag))
        assert naive.is_acyclic(dag)
    score = naive.scorer(table.tolist(), states_of(table), criterion)
    neighbours = naive.neighbouring_dags(dag_of(climber), legal)
    assert all(naive.dag_score(score, other) <= climber.network_score_ + 1e-6 for other in neighbours)


@pytest.mark.parametrize("learner", LEARNERS[1:])
def test_forbidding_one_direction_leaves_the_other(learner):
    for edge in [("smoke", "bronc"), ("bronc", "smoke")]:
        model = learner(knowledge=Knowledge(forbidden=[edge]))
        assert pickle.loads(pickle.dumps(clone(model))).knowledge == model.knowledge
        assert model.fit(X[["smoke", "bronc"]]).edges_ == [edge[::-1]]


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
def test_the_knowledge_of_all_steps_binds_with_missing_values_too(output):
    table = X.astype(object).mask(np.random.default_rng(0).random(X.shape) < 0.05)
    first, second = Knowledge([("asia", "smoke")]), Knowledge([("asia", "xray")])
    pipeline = make_pipeline(
        MMPCSuperstructure(knowledge=first), ConstrainedOptimalSearch(knowledge=second), HillClimbing()
    )
    assert {("asia", "smoke"), ("asia", "xray")} <= set(pipeline.set_output(transform=output).fit(table)[-1].edges_)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(
    ("knowledge", "message"),
    [
        (Knowledge([("tub", "lung"), ("lung", "xray"), ("xray", "tub")]), "cycle.*'lung' -> 'xray'"),
        (Knowledge([("tub", "tub")]), "cycle 'tub' -> 'tub'"),
        (Knowledge([("tub", "lung")], [("tub", "lung")]), r"forbids.*\('tub', 'lung'\)"),
        (Knowledge([("tub", "lung")], tiers=[["lung"], ["tub"]]), r"tiers.*\('tub', 'lung'\)"),
        (Knowledge(tiers=[["lung"], ["lung"]]), "'lung' in more than one tier"),
        (Knowledge(forbidden=[("tub", "lungs")]), "unknown variables: 'lungs'"),
        (Knowledge(tiers=[["lungs"]]), "unknown variables: 'lungs'"),
    ],
)
def test_contradictions_are_named(learner, knowledge, message):
    with pytest.raises(ValueError, match=message):
        learner(knowledge=knowledge).fit(X)


def test_too_many_required_parents_are_named():
    first = MMPCSuperstructure(knowledge=Knowledge([("tub", "xray"), ("lung", "xray")]))
    with pytest.raises(ValueError, match=r"max_parents is 1: \('tub', 'xray'\), \('lung', 'xray'\)"):
        make_pipeline(first, HillClimbing(max_parents=1)).fit(X)


@pytest.mark.parametrize("arguments", [{"required": ("ab", "cd")}, {"forbidden": None}, {"tiers": ["a", "b"]}])
def test_malformed_knowledge(arguments):
    with pytest.raises(ValueError, match="must be a list"):
        Knowledge(**arguments)
