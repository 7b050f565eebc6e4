import numpy as np
import pandas as pd
import pytest

from bnsuper.data._encoding import encode

SIZES = ["small", "medium", "large"]


def levels_of(column, **options):
    levels = encode(pd.DataFrame({"x": column}), **{"continuous": [], **options}).dataset.levels
    return levels[0].tolist() if levels else None


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([40, 0, 10, None, 20, 90], [0, 10, 20, 40, 90]),
        ([0.5, 1, 2, 4, 8], [0.5, 1, 2, 4, 8]),
        (pd.to_timedelta([1, 2, 3, 4, 6], "min"), [60, 120, 180, 240, 360]),
        (pd.Categorical(SIZES[::-1], SIZES, ordered=True), [0, 1, 2]),
        (pd.Categorical([1, 10, 100], ordered=True), [0, 1, 2]),
        ([0, 10, 20, 40], None),
        (pd.Categorical(SIZES[:2], SIZES, ordered=True), None),
        (pd.Categorical(range(6)), None),
        (list("abcdef"), None),
        ([1, 2, 3, 4, 5, "many"], None),
        (np.arange(200) * 7, None),
        ([2**60 + i for i in range(5)], None),
    ],
)
def test_which_columns_have_levels(column, expected):
    assert levels_of(column) == expected


def test_levels_follow_declared_states():
    assert levels_of([1, 2, 3], categories={"x": [9, 3, 2, 1, 0]}) == [9, 3, 2, 1, 0]
    ordered = pd.Categorical(SIZES, SIZES, ordered=True)
    assert levels_of(ordered, categories={"x": sorted(SIZES)}) == [2, 1, 0]


def test_a_column_set_aside_has_none():
    data = encode(pd.DataFrame({"x": range(6), "y": range(6), "z": np.arange(6) / 7}), continuous=["z"])
    assert list(data.without(np.array([True, False, False])).levels) == [1]
