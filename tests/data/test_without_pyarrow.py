"""polars does not install pyarrow, and its own conversions to and from pandas need it."""

import subprocess
import sys
from datetime import date, time
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
from polars.testing import assert_frame_equal

from bnsuper.data._columns import to_pandas, to_polars

MOMENTS = pd.to_datetime(["2020-01-01", None, "2021-07-01"])
FRAME = pd.DataFrame(
    {
        "categories": pd.Categorical(["b", None, "a"], ["b", "unused", "a"]),
        "categories of numbers": pd.Categorical([3, None, 1]),
        "text": ["a", None, "b"],
        "integers": np.array([1, 2, 3], np.uint8),
        "nullable integers": pd.array([1, None, 2], "Int8"),
        "booleans": [True, False, True],
        "nullable booleans": pd.array([True, None, False]),
        "objects": pd.Series([True, np.nan, False], [5, 3, 4], dtype=object),
        "floats": np.array([1.5, np.nan, 2], np.float32),
        "seconds": MOMENTS.as_unit("s"),
        "zoned": MOMENTS.tz_localize("Europe/Paris"),
        "offset": MOMENTS.tz_localize("+01:00"),
        "mixed numbers": pd.Series([1, None, 2.5], [5, 3, 4], dtype=object),
        "no text": pd.array([None] * 3, "string"),
        "durations": pd.to_timedelta([1, None, 2], unit="s"),
        "dates": [date(2020, 1, 1), None, date(2020, 1, 2)],
        "times": [time(1), None, time(2)],
        "Arrow": pd.array([1, None, 2], "int16[pyarrow]"),
    },
    index=[5, 3, 4],
)

PROGRAM = """
import sys

sys.modules["pyarrow"] = None
from datetime import date, timedelta

import numpy as np
import polars as pl
from sklearn.pipeline import make_pipeline

import bnsuper

x, e = np.random.default_rng(0).normal(size=(2, 200))
sign = pl.Series([None, *np.where(x > 0, "up", "down")[1:].tolist()])
table = pl.DataFrame({"x": x, "y": x + e, "text": sign, "level": sign.reverse().cast(pl.Enum(["down", "up"]))})
for given, output in ((table, "default"), (table, "pandas"), (bnsuper.data._columns.to_pandas(table), "polars")):
    search = bnsuper.HillClimbing(continuous="auto")
    steps = bnsuper.BayesianNetworkImputer(search), bnsuper.Discretizer(), bnsuper.MMPCSuperstructure(), search
    pipeline = make_pipeline(*steps).set_output(transform=output)
    assert np.isfinite(pipeline.fit(given, bayesiannetworkimputer__sample_weight=1 + (e > 0)).score(given))
days = table.with_columns(day=pl.Series([date(2020, 1, 1) + timedelta(i) for i in range(200)]))
model = bnsuper.TimeSeriesLearner(search, time="day").fit(days)
future = pl.DataFrame({"day": [date(2020, 7, 19)], "text": ["down"]})
assert model.forecast(days, future=future)["text"][0] == "down"
"""


def test_conversions_agree_with_those_through_pyarrow():
    frame = pl.from_pandas(FRAME)
    assert_frame_equal(to_polars(FRAME), frame)
    frame = frame.with_columns(
        enum=pl.Series(["a", None, "b"], dtype=pl.Enum(["b", "unused", "a"])),
        decimals=pl.Series([Decimal("1.5"), None, Decimal("2.25")]),
        nothing=None,
    )
    pd.testing.assert_frame_equal(to_pandas(frame), frame.to_pandas())


def test_pipelines_and_time_series_need_no_pyarrow():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
