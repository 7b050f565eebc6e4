"""One table gives one result in pandas, polars and Arrow."""

import datetime as dt
from decimal import Decimal

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.pipeline import make_pipeline

from bnsuper import BayesianNetwork, BayesianNetworkClassifier, Discretizer, HillClimbing, MMPCSuperstructure

TIMES = pd.to_datetime([1_700_000_000 * 10**9 + i for i in range(3)])
LEVELS = {
    "int8": pd.array([3, 1, 2], "Int8"),
    "uint64": pd.array([2**63 + 1, 2**63 + 2, 0], "UInt64"),
    "whole floats": np.array([3, 1, 2], np.float32),
    "fractions": np.array([0.5, 1.25, 7]),
    "decimal": np.array([Decimal("0.10"), Decimal("2.50"), Decimal("1.00")]),
    "boolean": pd.array([True, False, True], "boolean"),
    "text": np.array(["b", "", "a"], object),
    "date": np.array([dt.date(2020, 1, day) for day in (3, 1, 2)]),
    "time": np.array([dt.time(hour) for hour in (3, 1, 2)]),
    "nanoseconds": TIMES.array,
    "zoned": TIMES.tz_localize("Asia/Tokyo").array,
    "duration": pd.to_timedelta([3, 1, 2]).array,
    "categories of text": pd.Categorical(["b", "c", "a"]),
    "categories of numbers": pd.Categorical([3, 1, 2]),
    "categories of fractions": pd.Categorical([0.5, 1.5, 2.5]),
    "categories of booleans": pd.Categorical([True, False, True]),
    "ordered": pd.Categorical(["low", "mid", "high"], ["low", "unused", "mid", "high"], ordered=True),
    "intervals": pd.cut([0.5, 1.5, 2.5], [0, 1, 2, 3]),
}
NOT_IN_POLARS = {"categories of fractions", "intervals"}


def tables(kind, has_nulls):
    rng = np.random.default_rng(len(kind))
    codes = rng.integers(3, size=60)
    other = np.where(rng.random(60) < 0.9, codes, 0)
    if has_nulls:
        codes[::7] = -1
    table = pd.DataFrame({"c": pd.api.extensions.take(LEVELS[kind], codes, allow_fill=True), "d": other})
    arrow = pa.Table.from_pandas(table)
    others = [arrow, pa.concat_tables([arrow[:20], arrow[20:]]), arrow.to_pandas(types_mapper=pd.ArrowDtype)]
    if kind not in NOT_IN_POLARS:
        polars = pl.from_arrow(arrow)
        order = pl.Enum(list(LEVELS["ordered"].categories))
        others.append(polars.cast({"c": pl.String}).cast({"c": order}) if kind == "ordered" else polars)
    return table, others


@pytest.mark.parametrize("has_nulls", [False, True])
@pytest.mark.parametrize("kind", LEVELS)
def test_one_table_gives_one_result(kind, has_nulls):
    table, others = tables(kind, has_nulls)
    network, y = BayesianNetwork.from_data(table, [("d", "c")]), table["d"] > 0
    classifier = BayesianNetworkClassifier(HillClimbing()).fit(table[["c"]], y)
    filled, bins = network.log_prob(network.impute(table)), Discretizer().fit(table).bin_edges_
    for other in others:
        alike, feature = BayesianNetwork.from_data(other, [("d", "c")]), nw.from_native(other).select("c").to_native()
        assert alike.states == network.states
        np.testing.assert_allclose(alike.log_prob(table), network.log_prob(table))
        np.testing.assert_allclose(network.log_prob(other), network.log_prob(table))
        np.testing.assert_allclose(classifier.predict_proba(feature), classifier.predict_proba(table[["c"]]))
        imputed = network.impute(other)
        assert nw.from_native(imputed)["c"].null_count() == 0
        assert nw.from_native(imputed).schema == nw.from_native(other).schema
        np.testing.assert_allclose(network.log_prob(imputed), filled)
        discretizer = Discretizer().fit(other)
        np.testing.assert_array_equal(discretizer.bin_edges_[0], bins[0])
        assert discretizer.transform(other).shape == table.shape


def test_chunks_may_have_dictionaries_of_their_own():
    chunks = [pa.array(part).dictionary_encode(null_encoding="encode") for part in ([2, 1, None], [1, 5, 5])]
    table = pa.table({"c": pa.chunked_array(chunks)})
    network = BayesianNetwork.from_data(pd.DataFrame({"c": [1, 2, 5, 7, 7]}), [])
    assert network.impute(table)["c"].to_pylist() == [2, 1, 7, 1, 5, 5]


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_set_output_keeps_labels_and_states(convert, output):
    table = convert(tables("categories of text", False)[0])
    pipeline = make_pipeline(Discretizer(), MMPCSuperstructure(), HillClimbing()).set_output(transform=output)
    for fitted in (pipeline.fit(table), pipeline[1:].fit(table)):
        assert {v: set(states) for v, states in fitted[-1].network_.states.items()} == {"c": {*"abc"}, "d": {0, 1, 2}}
        assert fitted[0].feature_names_in_.tolist() == ["c", "d"]
        assert fitted.score(table) == pytest.approx(HillClimbing().fit(table).score(table))


@pytest.mark.parametrize("kind", ["intervals", "date", "zoned", "duration", "decimal", "categories of fractions"])
def test_any_label_can_be_a_class(kind):
    X = pd.DataFrame({"x": [0, 1, 2] * 20})
    y = pd.Series(LEVELS[kind].take(X["x"].to_numpy()))
    for target in (y, pa.array(y)):
        model = BayesianNetworkClassifier(HillClimbing()).fit(X, target)
        assert model.score(X, target) == 1
        assert model.score((X + 1) % 3, target) == 0
    assert list(BayesianNetworkClassifier(HillClimbing()).fit(X, y).predict(X)) == list(y)
