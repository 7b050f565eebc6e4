from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from bnsuper import HillClimbing
from bnsuper.data._intervals import interval_codes
from bnsuper.data._new_rows import encode_as

STATES = (pd.Interval(0, 18), pd.Interval(18, 65))


@pytest.mark.parametrize("right", [True, False])
def test_numbers_fall_where_pandas_puts_them(right):
    numbers = np.array([-1, 0, 0.5, 18, 40, 65, 70, np.nan])
    binned = pd.cut(numbers, [0, 18, 65], right=right)
    assert interval_codes(tuple(binned.categories), numbers).tolist() == binned.codes.tolist()


def test_other_states_are_not_intervals_of_numbers():
    for states in [(), (1, 2), (*STATES, "other"), tuple(pd.interval_range(pd.Timestamp("2020"), periods=2))]:
        assert interval_codes(states, np.ones(1)) is None


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"age": [3.5, 40, None, 99.5]}),
        pd.DataFrame({"age": pd.array([3, 40, None, 99], "Int64")}),
        pd.DataFrame({"age": [STATES[0], Decimal("40.5"), None, 99.5]}),
        pd.DataFrame({"age": pd.Categorical([3, 40, None, 99])}),
        pl.DataFrame({"age": [3, 40, None, 99]}),
    ],
)
def test_new_rows_may_hold_numbers(table):
    with pytest.warns(UserWarning, match=r"99(\.\d)? in column 'age'"):
        codes, unseen = encode_as(table, {"age": STATES})
    assert codes.tolist() == [[0, 1, -1, -1]]
    assert unseen.tolist() == [[False, False, False, True]]


def test_raw_rows_score_as_binned_ones_do():
    raw = pd.DataFrame({"age": np.linspace(1, 60, 200)}).assign(adult=lambda table: table["age"] > 18)
    binned = raw.assign(age=pd.cut(raw["age"], [0, 18, 65]))
    model = HillClimbing().fit(binned)
    assert model.score_samples(raw).tolist() == model.score_samples(binned).tolist()
