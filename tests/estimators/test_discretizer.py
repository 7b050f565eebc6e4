import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from bnsuper import BayesianNetwork, Discretizer, HillClimbing

rng = np.random.default_rng(0)
x = rng.normal(size=400)
TABLE = pd.DataFrame({"x": x, "square": x**2, "high": np.where(x > np.quantile(x, 0.8), "yes", "no")})
TABLE = TABLE.assign(square=TABLE["square"].mask(rng.random(400) < 0.1), few=rng.integers(3, size=400))[::-1]
STRATEGIES = ["quantile", "uniform", "hartemink"]


@parametrize_with_checks([Discretizer(), Discretizer(strategy="hartemink", continuous=[0])])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_only_measurements_change(strategy):
    model = Discretizer(strategy=strategy).fit(TABLE)
    assert [len(edges) for edges in model.bin_edges_] == [5, 5, 0, 0]
    new = TABLE.assign(x=TABLE["x"] * 100)
    expected = new.assign(
        **{v: pd.cut(new[v], model.bin_edges_[j], precision=17) for j, v in enumerate(["x", "square"])}
    )
    pd.testing.assert_frame_equal(model.transform(new), expected)
    assert model.transform(new).isna().equals(new.isna())


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_ties_leave_fewer_bins(strategy):
    table = pd.DataFrame({"same": 1.5, "void": np.nan, "two": [0.5, 0.5, 0.5, 1.5]})
    model = Discretizer(2, strategy=strategy, continuous=list(table)).fit(table)
    assert [edges[1:-1].tolist() for edges in model.bin_edges_] == [[], [], [1]]


def test_the_strategies():
    assert Discretizer().fit_transform(TABLE)["x"].value_counts().tolist() == [100] * 4
    assert np.diff(Discretizer(strategy="uniform").fit(TABLE).bin_edges_[0][1:-1]) == pytest.approx(np.ptp(x) / 4)
    binned = Discretizer(2, strategy="hartemink").fit_transform(TABLE[["x", "high"]])
    assert ((binned["x"].cat.codes == 1) == (binned["high"] == "yes")).all()


def test_hartemink_merges_as_the_definition_does():
    values = np.random.default_rng(1).normal(size=(300, 2)) @ [[1, 1], [0, 1]]
    cuts = [edges[1:-1] for edges in Discretizer(20).fit(values).bin_edges_]
    for j in [0, 1] * 4:
        other, options = (
            cuts[1 - j].searchsorted(values[:, 1 - j]),
            [np.delete(cuts[j], i) for i in range(len(cuts[j]))],
        )
        cuts[j] = max(options, key=lambda option: mutual_info_score(option.searchsorted(values[:, j]), other))
    # Asked for fewer bins, the method goes on from there.
    for edges, own in zip(Discretizer(10, strategy="hartemink").fit(values).bin_edges_, cuts):
        assert len(edges) == 11
        assert set(edges[1:-1]) < set(own)


def test_kinds_of_table():
    expected = Discretizer().fit_transform(TABLE).reset_index(drop=True)
    texts = [None if pd.isna(cell) else str(cell) for cell in expected["square"]]
    polars, arrow = pl.from_pandas(TABLE), pa.Table.from_pandas(TABLE, preserve_index=False)
    assert Discretizer().fit_transform(arrow)["square"].to_pylist() == texts
    for table in (polars, arrow, TABLE):
        for binned in (
            Discretizer().fit_transform(polars),
            Discretizer().set_output(transform="polars").fit_transform(table),
        ):
            assert binned["square"].to_list() == texts
            assert binned["square"].dtype == pl.Enum(map(str, expected["square"].cat.categories))
        binned = Discretizer().set_output(transform="pandas").fit_transform(table)
        pd.testing.assert_frame_equal(binned.reset_index(drop=True), expected)
    array = Discretizer().fit_transform(TABLE.to_numpy())
    np.testing.assert_array_equal(array[:, 1].astype(float), expected["square"].cat.codes.replace(-1, np.nan))
    assert array[:, 2].tolist() == TABLE["high"].tolist()


def test_before_a_search(tmp_path):
    pipeline = make_pipeline(Discretizer(), HillClimbing())
    best = GridSearchCV(pipeline, {"hillclimbing__max_parents": [0, 1]}, cv=2).fit(TABLE).best_estimator_
    assert {frozenset(edge) for edge in best[-1].edges_} == {frozenset(["x", "square"]), frozenset(["x", "high"])}
    best[-1].network_.save(tmp_path / "binned.json")
    network = BayesianNetwork.load(tmp_path / "binned.json")
    assert network.predict_proba(TABLE, "high").equals(network.predict_proba(best[0].transform(TABLE), "high"))


def test_refusals():
    for parameters in ({"n_bins": 1}, {"n_bins": 10**9}, {"strategy": "kmeans"}, {"continuous": ["z"]}):
        with pytest.raises(ValueError, match=next(iter(parameters))):
            Discretizer(**parameters).fit(TABLE)
    with pytest.raises(ValueError, match="'x' contains infinity"):
        Discretizer().fit(TABLE).transform(TABLE.assign(x=np.inf))
    with pytest.raises(ValueError, match="limit is 8,000"):
        Discretizer(strategy="hartemink").fit(np.random.default_rng(0).random((40, 401)))
