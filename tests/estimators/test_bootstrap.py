import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer
from sklearn.utils.estimator_checks import parametrize_with_checks

from bnsuper import BootstrapConsensus, COSPlus, HillClimbing, Knowledge, MMPCSuperstructure
from bnsuper._graphs._consensus import orient
from bnsuper.data._resampling import Resampler
from bnsuper.datasets import load_asia, make_network
from bnsuper.learning import _consensus
from tests import naive
from tests.problems import dag_of, random_dag, random_pairs, rngs

X = make_network(10, 3, random_state=0).sample(400, random_state=0).astype(int)


@parametrize_with_checks([BootstrapConsensus(n_resamples=3)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_strengths_equal_a_count_over_cpdags(monkeypatch):
    resamples, draw = [], Resampler.draw
    monkeypatch.setattr(Resampler, "draw", lambda *a: resamples.append(draw(*a)) or resamples[-1])
    model = BootstrapConsensus(HillClimbing(), n_resamples=8, threshold=0.25).fit(X.to_numpy()[:, :7])
    cpdags = [naive.cpdag(dag_of(HillClimbing().fit(table))) for table, _ in resamples]
    assert len(model.edge_strengths_) == len({frozenset(edge) for cpdag in cpdags for edge in cpdag})
    for u, v, strength, direction, standing in model.edge_strengths_.itertuples(index=False):
        assert standing == ("forward" if (u, v) in model.edges_ else "reversed" if (v, u) in model.edges_ else "absent")
        votes = [((u, v) in g) / (((u, v) in g) + ((v, u) in g)) for g in cpdags if {(u, v), (v, u)} & g]
        assert (strength, direction) == pytest.approx((len(votes) / 8, np.mean(votes)))
        assert direction >= 0.5
        assert bool({(u, v), (v, u)} & set(model.edges_)) == (strength >= 0.25)
    assert naive.is_acyclic(dag_of(model))


@given(rngs)
def test_unanimous_votes_give_an_equivalent_dag(rng):
    cpdag = naive.cpdag(random_dag(rng, 6, 0.35))
    directed = [(u, v) for u, v in cpdag if (v, u) not in cpdag]
    assert naive.cpdag(orient(6, directed, cpdag.difference(directed))) == cpdag


@given(rngs)
def test_conflicting_votes_give_a_dag_with_every_pair(rng):
    edges = [(u, v) if rng.random() < 0.5 else (v, u) for u, v in random_pairs(rng, 7) if u < v]
    dag = orient(7, edges[::2], edges[1::2])
    assert naive.is_acyclic(dag)
    assert set(map(frozenset, naive.edges_of(dag))) == set(map(frozenset, edges))
    assert naive.edges_of(dag) >= set(edges[:3:2])


def test_the_seed_alone_decides():
    expected = BootstrapConsensus(n_resamples=6, random_state=1).fit(X).edge_strengths_
    for table, n_jobs in [(X, 2), (pl.from_pandas(X), None), (pa.table(X), None)]:
        assert (
            BootstrapConsensus(n_resamples=6, random_state=1, n_jobs=n_jobs).fit(table).edge_strengths_.equals(expected)
        )
    assert not BootstrapConsensus(n_resamples=6, random_state=2).fit(X).edge_strengths_.equals(expected)


def test_a_pipeline_with_preprocessing():
    iris = load_iris(as_frame=True).data
    bins = KBinsDiscretizer(3, encode="ordinal", strategy="uniform").set_output(transform="pandas")
    model = BootstrapConsensus(make_pipeline(bins, MMPCSuperstructure(), HillClimbing()), n_resamples=5).fit(iris)
    assert {"petal length (cm)", "petal width (cm)"} in map(set, model.edges_)
    assert model.score(iris) == pytest.approx(model.network_.log_prob(bins.fit_transform(iris)).mean())


def test_knowledge_binds_the_consensus():
    knowledge = Knowledge([("x9", "x1")], tiers=[[column] for column in X.columns[::-1]])
    model = BootstrapConsensus(COSPlus(knowledge=knowledge), n_resamples=8, threshold=0.1).fit(X)
    assert ("x9", "x1") in model.edges_
    assert all(parent > child for parent, child in model.edges_)
    assert (model.edge_strengths_["direction"] == 1).all()


def test_a_table_past_the_limit_loses_its_weakest_parents(monkeypatch):
    monkeypatch.setattr(_consensus, "MAX_TABLE_CELLS", 4)
    with pytest.warns(UserWarning, match="leaves out"):
        assert max(map(len, dag_of(BootstrapConsensus(n_resamples=5).fit(X)))) == 1


@pytest.mark.parametrize(
    ("name", "value"), [("estimator", MMPCSuperstructure()), ("estimator", "cos"), ("n_resamples", 0), ("threshold", 0)]
)
def test_invalid_parameters(name, value):
    with pytest.raises(ValueError, match=name):
        BootstrapConsensus(**{name: value}).fit(X)


def test_the_default_estimator_can_be_tuned():
    model = BootstrapConsensus(n_resamples=2).set_params(estimator__max_parents=0)
    assert model.fit(load_asia().sample(500, random_state=0)).edges_ == []
