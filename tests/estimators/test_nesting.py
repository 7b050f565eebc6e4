import joblib
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder

from bnsuper import (
    BayesianNetwork,
    BayesianNetworkClassifier,
    BayesianNetworkRegressor,
    BootstrapConsensus,
    COSPlus,
    Discretizer,
    HillClimbing,
    Knowledge,
    MMPCSuperstructure,
)
from bnsuper.datasets import load_asia
from bnsuper.metrics import network_score, structural_hamming_distance, superstructure_errors

ASIA = load_asia().sample(1000, random_state=0)
X = pd.DataFrame(np.random.default_rng(0).integers(3, size=(90, 3)), columns=list("abc"))
TOLD = {"categories": {"a": [2, 1, 0, 9]}, "continuous": ["c"], "knowledge": Knowledge([("a", "b")])}
SEEN = []


class Spy(HillClimbing):
    def _learn(self, *arguments):
        super()._learn(*arguments)
        SEEN.append((self.categories_[0].tolist(), self.is_continuous_[:3].tolist(), self.adjacency_matrix_[0, 1]))


def seen_in(estimator, *data):
    SEEN.clear()
    estimator.fit(*data)
    assert all(entry == SEEN[0] for entry in SEEN)
    return SEEN[0]


@pytest.mark.parametrize(
    "inner",
    [
        Spy(),
        Spy(categories={"b": [0, 1, 2]}),
        HillClimbing(init=Spy()),
        make_pipeline(MMPCSuperstructure(), Spy()),
        make_pipeline(FunctionTransformer(np.asarray), Spy()),
        GridSearchCV(Spy(), {"knowledge": [None, Knowledge(forbidden=[("b", "c")])]}, cv=2),
        GridSearchCV(make_pipeline(HillClimbing()), {"hillclimbing": [Spy()]}, cv=2),
        BootstrapConsensus(Spy(), n_resamples=2),
    ],
)
def test_nested_estimators_inherit(inner):
    assert seen_in(HillClimbing(init=inner, **TOLD), X) == ([2, 1, 0, 9], [False, False, True], True)
    assert seen_in(HillClimbing(init=inner), X) == ([0, 1, 2], [False] * 3, False)


@pytest.mark.filterwarnings("ignore:.*ignores the super-structure")
@pytest.mark.parametrize(
    "last",
    [
        Spy(categories={"b": [0, 1, 2]}),
        BootstrapConsensus(Spy(), n_resamples=2),
        BayesianNetworkClassifier(Spy()),
        BayesianNetworkRegressor(BootstrapConsensus(Spy(), n_resamples=2)),
    ],
)
def test_later_steps_inherit(last):
    pipeline = make_pipeline(MMPCSuperstructure(**TOLD), last)
    assert seen_in(pipeline, X, np.arange(90) % 2) == ([2, 1, 0, 9], [False, False, True], True)


def test_own_values_and_preprocessing_come_first():
    inner = Spy(categories={"a": [0, 1, 2, 7]}, continuous=[])
    assert seen_in(HillClimbing(init=inner, **TOLD), X) == ([0, 1, 2, 7], [False] * 3, True)
    inner = make_pipeline(Discretizer(), Spy())
    assert seen_in(HillClimbing(init=inner, **TOLD), X) == ([2, 1, 0, 9], [False] * 3, True)
    outer = HillClimbing(init=make_pipeline(OrdinalEncoder(), Spy()), categories={"a": [5, 6, 7]})
    assert seen_in(outer, X + 5)[0] == [0, 1, 2]


@pytest.mark.parametrize("wrapper", [BootstrapConsensus, BayesianNetworkClassifier, BayesianNetworkRegressor])
def test_a_conflict_is_named(wrapper):
    with pytest.raises(ValueError, match="disagree on 'b', 'c'"):
        wrapper(HillClimbing(continuous=["b"]), continuous=["c"]).fit(X, X["a"])


@pytest.mark.parametrize("of_class", [[], [[1, 0]]])
def test_the_classifier_reads_a_list_of_categories(of_class):
    states = [[1.0, 0.5, 0.0, 4.5]] * 3 + of_class
    model = BayesianNetworkClassifier(HillClimbing(categories=states)).fit(X / 2, np.arange(90) % 2)
    assert model.network_.states["b"] == (1, 0.5, 0, 4.5)
    assert model.network_.states["class"] == ((1, 0) if of_class else (0, 1))


def test_resamples_keep_the_kinds_of_the_whole_table():
    table = X.assign(c=[*range(21), *[0] * 69])
    model = BootstrapConsensus(GridSearchCV(Spy(continuous="auto"), {}, cv=[(range(90), range(90))]), n_resamples=3)
    assert seen_in(model, table)[1] == [False, False, True]


def test_an_outer_search_obeys_what_a_nested_one_cannot():
    knowledge, empty = Knowledge([("smoke", "lung")]), HillClimbing(max_parents=0)
    for inner in (empty, make_pipeline(MMPCSuperstructure(), empty)):
        for name in ("init", "superstructure", "tie_break"):
            assert ("smoke", "lung") in HillClimbing(**{name: inner}, knowledge=knowledge).fit(ASIA).edges_
    with pytest.raises(ValueError, match="max_parents is 0"):
        HillClimbing(init=HillClimbing(max_parents=0, knowledge=knowledge)).fit(ASIA)


def test_an_undirected_graph_is_never_a_dag():
    mmpc = MMPCSuperstructure().fit(ASIA)
    estimators = [mmpc, FrozenEstimator(mmpc), make_pipeline(mmpc)]
    for graph in [*estimators, mmpc.superstructure_, nx.Graph(mmpc.edges_)]:
        for use in (
            lambda graph: HillClimbing(init=graph).fit(ASIA),
            lambda graph: HillClimbing(tie_break=graph).fit(ASIA),
            lambda graph: BayesianNetwork.from_data(ASIA, graph),
            lambda graph: network_score(graph, ASIA),
        ):
            with pytest.raises(ValueError, match="undirected"):
                use(graph)
        assert (HillClimbing(graph).fit(ASIA).superstructure_ == mmpc.superstructure_).all()
    for graph in estimators:
        with pytest.raises(ValueError, match="undirected"):
            structural_hamming_distance(load_asia(), graph)
        assert superstructure_errors(mmpc.edges_, graph) == (0, 0)


@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading", "sequential"])
def test_every_joblib_backend(backend):
    models = [MMPCSuperstructure(), HillClimbing(), COSPlus(), BootstrapConsensus(HillClimbing(), n_resamples=3)]
    expected = [model.fit(ASIA).edges_ for model in models]
    for n_jobs in (None, 2):
        with joblib.parallel_config(backend=backend):
            assert [model.set_params(n_jobs=n_jobs).fit(ASIA).edges_ for model in models] == expected


def test_an_inner_auto_yields_to_a_predictors_list():
    table = pd.DataFrame({"count": np.arange(40) % 5, "other": np.arange(40) % 2})
    model = BayesianNetworkRegressor(HillClimbing(continuous="auto"), continuous=["count"])
    assert model.fit(table, np.sin(np.arange(40))).network_.continuous == ["count", "target"]
