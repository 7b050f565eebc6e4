import itertools
import pickle
from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import chisquare
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from bnsuper import Knowledge, MMPCSuperstructure, PosteriorConsensus
from bnsuper.datasets import load_asia, make_network
from bnsuper.learning import _posterior
from tests import naive

ASIA = load_asia().sample(1000, random_state=0)


def table(n, n_rows, seed, n_continuous=0, n_states=2):
    network = make_network(n, min(2.5, n - 1), n_states, n_continuous=n_continuous, random_state=seed)
    return network.sample(n_rows, random_state=seed).to_numpy(float)


def probabilities(model):
    matrix, place = np.zeros((model.n_features_in_,) * 2), model.network_.variables.index
    for source, target, strength, direction, _ in model.edge_strengths_.itertuples(index=False):
        matrix[place(source), place(target)] = strength * direction
        matrix[place(target), place(source)] = strength * (1 - direction)
    return matrix


def enumerated(score, legal):
    dags = [dag for dag in naive.all_dags(len(legal)) if all(parents in sets for parents, sets in zip(dag, legal))]
    weights, matrix = softmax([naive.dag_score(score, dag) for dag in dags]), np.zeros((len(legal),) * 2)
    for dag, weight in zip(dags, weights):
        for child, parents in enumerate(dag):
            for parent in parents:
                matrix[parent, child] += weight
    return matrix, dict(zip(dags, weights))


def counted(X, criterion):
    codes = np.column_stack([np.unique(column, return_inverse=True)[1] for column in X.T])
    return naive.scorer(codes.tolist(), (codes.max(axis=0) + 1).tolist(), criterion)


def all_sets(n, max_parents=None):
    return naive.parent_sets(n, set(itertools.permutations(range(n), 2)), max_parents)


@pytest.mark.filterwarnings("ignore:The graph learned by", "ignore:These columns")
@pytest.mark.filterwarnings("ignore:The chains disagree")  # on the check of weights, with more columns than rows
@parametrize_with_checks([PosteriorConsensus(max_parents=1)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("criterion", "n", "n_rows"), [("bayes", 5, 60), ("bic", 4, 12), ("aic", 4, 12), ("k2", 3, 200), ("bdeu", 5, 5000)]
)
def test_sums_equal_enumeration(criterion, n, n_rows):
    X = table(n, n_rows, 3, n_states=3)
    model = PosteriorConsensus(criterion=criterion, continuous=[]).fit(X)
    assert model.is_exact_
    assert probabilities(model) == pytest.approx(enumerated(counted(X, criterion), all_sets(n))[0], abs=1e-9)


@pytest.mark.parametrize(("criterion", "n_continuous"), [("bge", 4), ("bic", 4), ("bayes", 2)])
def test_sums_equal_enumeration_with_measurements(criterion, n_continuous):
    X = table(4, 120, 5, n_continuous)
    model = PosteriorConsensus(criterion=criterion, local_models="plain").fit(X)
    score = naive.bge_scorer(X) if criterion == "bge" else naive.mixed_scorer(X, model.is_continuous_, criterion)
    assert model.is_continuous_.sum() == n_continuous
    assert probabilities(model) == pytest.approx(enumerated(score, all_sets(4))[0], abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("n_samples", "tolerance"), [("auto", 1e-9), (4000, 0.04)])
def test_constraints_bind(seed, n_samples, tolerance):
    X, pairs = table(4, 50, seed), [pair for i, pair in enumerate(itertools.combinations(range(4), 2)) if i != seed]
    required, forbidden = pairs[seed][::-1], pairs[seed - 1]
    knowledge = Knowledge([required], [forbidden])
    model = PosteriorConsensus(pairs, max_parents=2, knowledge=knowledge, n_samples=n_samples).fit(X)
    legal = naive.parent_sets(4, {*pairs, *(pair[::-1] for pair in pairs)} - {forbidden}, 2, [required])
    assert probabilities(model) == pytest.approx(enumerated(counted(X, "bayes"), legal)[0], abs=tolerance)
    assert probabilities(model)[required] == 1
    assert required in model.edges_
    assert model.is_exact_ == (n_samples == "auto")


def test_no_precision_is_lost_on_many_rows_and_columns():
    X = table(13, 50_000, 0, n_continuous=13)
    forward, backward = (probabilities(PosteriorConsensus(max_parents=3).fit(Y)) for Y in (X, X[:, ::-1]))
    assert forward == pytest.approx(backward[::-1, ::-1], abs=1e-6)


def test_exact_draws_follow_the_posterior():
    X = table(4, 40, 1)
    model = pickle.loads(pickle.dumps(PosteriorConsensus(criterion="k2").fit(X)))
    graphs, weights = model.sample_dags(8000), enumerated(counted(X, "k2"), all_sets(4))[1]
    counts = Counter(tuple(tuple(sorted(graph.pred[v])) for v in range(4)) for graph in graphs)
    seen, expected = np.array([(counts[dag], 8000 * weight) for dag, weight in weights.items()]).T
    is_rare = expected < 5
    assert chisquare(*(np.append(x[~is_rare], x[is_rare].sum()) for x in (seen, expected))).pvalue > 0.001
    first, again, other = ([list(g.edges) for g in model.sample_dags(20, random_state=seed)] for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(("n_rows", "n_continuous", "most_sets"), [(200, 12, 10**6), (5000, 0, 10**6), (5000, 12, 0)])
def test_chains_agree_with_the_sum(n_rows, n_continuous, most_sets, monkeypatch):
    X = table(12, n_rows, 2, n_continuous)
    exact = PosteriorConsensus(max_parents=3).fit(X)
    monkeypatch.setattr(_posterior, "_MOST_SETS", most_sets)
    sampled = PosteriorConsensus(max_parents=3, n_samples=4000).fit(X)
    assert probabilities(sampled) == pytest.approx(probabilities(exact), abs=0.05)
    graphs = sampled.sample_dags(4000)
    assert all(map(nx.is_directed_acyclic_graph, graphs[:200]))
    assert np.mean([graph.number_of_edges() for graph in graphs]) == pytest.approx(probabilities(sampled).sum())


@pytest.mark.filterwarnings("ignore:The chains disagree")
def test_threads_change_nothing():
    X = table(20, 300, 4)
    one, two = (PosteriorConsensus(n_samples=200, n_jobs=n_jobs).fit(X) for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(one.edge_strengths_, two.edge_strengths_, check_exact=True)


def test_short_chains_and_the_clock_warn():
    with pytest.warns(ConvergenceWarning, match="chains disagree"):
        PosteriorConsensus(n_samples=8).fit(ASIA)
    with pytest.warns(ConvergenceWarning, match="cut short"):
        model = PosteriorConsensus(max_time=0).fit(ASIA)
    assert not model.is_exact_
    assert model.edges_


def test_a_superstructure_arrives_down_a_pipeline():
    mmpc, model = pipeline = make_pipeline(MMPCSuperstructure(), PosteriorConsensus(threshold=1)).fit(ASIA)
    assert not probabilities(model)[~mmpc.superstructure_].any()
    assert len(model.edges_) == (model.edge_strengths_["strength"] == 1).sum() > 0
    assert pipeline.score(ASIA) == pytest.approx(model.network_.log_prob(ASIA).mean())


def test_gaps_are_refused():
    with pytest.raises(ValueError, match=r"'lung'.*BootstrapConsensus"):
        PosteriorConsensus().fit(ASIA.assign(lung=[None, *ASIA["lung"][1:]]))


@pytest.mark.parametrize(("name", "value"), [("n_samples", 0), ("n_samples", None), ("threshold", 0)])
def test_invalid_parameters_fail_at_fit(name, value):
    with pytest.raises(ValueError, match=name):
        PosteriorConsensus(**{name: value}).fit(ASIA)
