"""Durations, decimals and wide integers."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from bnsuper import BayesianNetwork, BayesianNetworkClassifier, BayesianNetworkImputer, Discretizer, HillClimbing

RNG = np.random.default_rng(0)
X = RNG.normal(size=200)
SECONDS = np.rint(1000 + 100 * X + RNG.normal(0, 20, 200))
NUMBERS = pd.DataFrame({"x": X, "y": np.where(np.arange(200) < 3, np.nan, SECONDS)})
LIBRARIES = {
    "pandas": lambda table: table.to_pandas(),
    "pandas on Arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "Arrow": lambda table: table,
}


def stored_as(arrow_type):
    convert = Decimal if pa.types.is_decimal(arrow_type) else lambda y: pd.Timedelta(seconds=y)
    return pa.table({"x": X, "y": pa.array([None if y != y else convert(y) for y in NUMBERS["y"]], arrow_type)})


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("arrow_type", [pa.duration("ms"), pa.duration("ns"), pa.decimal128(9, 3)], ids=str)
def test_they_are_measured_and_imputed_in_their_own_type(arrow_type, library):
    table, imputer = LIBRARIES[library](stored_as(arrow_type)), BayesianNetworkImputer(HillClimbing())
    expected = imputer.fit_transform(NUMBERS)["y"].tolist()
    imputer.fit(table)
    assert imputer.is_continuous_.all()
    for rows in (table, table[:2]) if library != "pandas" else (table,):
        filled = imputer.transform(rows)["y"]
        assert getattr(filled, "dtype", None) == getattr(rows["y"], "dtype", None)
        assert getattr(filled, "type", None) == getattr(rows["y"], "type", None)
        cells = filled.to_pylist() if library == "Arrow" else filled.to_list()
        numbers = [float(cell) if type(cell) is Decimal else cell.total_seconds() for cell in cells]
        assert numbers == pytest.approx(expected[: len(cells)], abs=1e-3)
        assert float not in map(type, cells)


def test_durations_are_seconds_everywhere():
    table, span = stored_as(pa.duration("s")).to_pandas()[3:], pd.Timedelta(seconds=1100)
    network = BayesianNetwork.from_data(table, [("y", "x")], continuous=["x", "y"])
    np.testing.assert_allclose(network.log_prob(table), network.log_prob(NUMBERS[3:]))
    assert network.query("x", do={"y": span}).equals(network.query("x", do={"y": 1100}))
    binned = Discretizer().fit_transform(table)
    assert binned.equals(Discretizer().fit_transform(NUMBERS[3:]))
    network = BayesianNetwork.from_data(binned, [("y", "x")])
    np.testing.assert_allclose(network.log_prob(table), network.log_prob(binned))
    dated = table.assign(y=table["y"] + pd.Timestamp("1970"))
    network = BayesianNetwork.from_data(dated, [("y", "x")], continuous=["x", "y"])
    expected = BayesianNetwork.from_data(table, [("y", "x")], continuous=["x", "y"]).log_prob(table)
    np.testing.assert_allclose(network.log_prob(dated), expected)


def test_wide_integers_are_read_like_any_others():
    signs = (X > 0).astype(int)
    table = pl.DataFrame({"y": SECONDS.astype(int), "sign": signs, "holed": [None, *signs[1:].tolist()]})
    wide, imputer = table.cast(pl.Int128), BayesianNetworkImputer(HillClimbing())
    filled = imputer.fit_transform(wide)
    assert filled.schema == wide.schema and filled.rows() == imputer.fit_transform(table).rows()
    assert imputer.set_output(transform="pandas").transform(wide).equals(imputer.transform(table))
    model = BayesianNetworkClassifier(HillClimbing(), continuous=["y"])
    model.fit(wide[:, :1], wide["sign"], pl.Series(signs + 1).cast(pl.Int128))
    found = model.predict_proba(wide[:, :1])
    np.testing.assert_allclose(found, model.fit(table[:, :1], signs, signs + 1).predict_proba(table[:, :1]))
    huge = pl.DataFrame({"a": pl.Series([2**100, 2**100 + 1] * 5, dtype=pl.Int128)})
    assert BayesianNetwork.from_data(huge, []).states["a"] == (2**100, 2**100 + 1)
