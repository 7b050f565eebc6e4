"""A table as users save it gives the same graph as its clean twin, or a message that names the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from bnsuper import ConstrainedOptimalSearch, COSPlus, HillClimbing, Knowledge, MMPCSuperstructure
from bnsuper.datasets import make_network

LEARNERS = [MMPCSuperstructure, ConstrainedOptimalSearch, HillClimbing, COSPlus]
X = make_network(6, 2.5, 3, random_state=0).sample(800, random_state=0).astype(int)
HOLES = np.random.default_rng(0).random(X.shape) < 0.05
HOLED = X.mask(HOLES)
TEXT, DAY = X.map(["?", "NA", "None"].__getitem__), pd.Timestamp("2020-01-01")
DATES = X.apply(lambda column: DAY + pd.to_timedelta(column, unit="D"))

TWINS = {
    "array": X.to_numpy(),
    "fortran uint8": np.asfortranarray(X, np.uint8),
    "lists": X.to_numpy().tolist(),
    "text array": TEXT.to_numpy(str),
    "integer labels": X.set_axis([9, 3, 1, 0, 7, 5], axis=1),
    "tuple labels": X.set_axis(pd.MultiIndex.from_product([["a", "b"], [1, 2, 3]]), axis=1),
    "non-ASCII labels": X.set_axis(list("é漢字ßñ🙂"), axis=1),
    "from one": X + 1,
    "negative with gaps": X * 1000 - 1500,
    "huge": X * 2**61,
    "centred": X.to_numpy() - 0.5,
    "floats": X.astype("float32"),
    "text": TEXT,
    "nullable": X.astype("Int8"),
    "arrow dtypes": TEXT.convert_dtypes(dtype_backend="pyarrow"),
    "sparse dtype": X.astype(pd.SparseDtype(int, 0)),
    "intervals": X.apply(pd.cut, bins=[-1, 0.5, 1.5, 9]),
    "dates": DATES,
    "zoned dates": DATES.apply(lambda column: column.dt.tz_localize("UTC")),
    "mixed types": X.map([0, "a", (1, 2)].__getitem__),
    "repeated index": X.set_axis(["a"] * len(X)),
    "unused levels": X.astype(pd.CategoricalDtype([7, 2, 1, 5, 0])),
    "polars": pl.from_pandas(X),
    "polars categorical": pl.from_pandas(TEXT).cast(pl.Categorical),
    "polars enum": pl.from_pandas(TEXT).cast(pl.Enum(["None", "unused", "?", "NA"])),
    "arrow": pa.Table.from_pandas(TEXT.astype("category")),
}
HOLED_TWINS = {
    "None": np.where(HOLES, None, X.to_numpy()),
    "masked": np.ma.masked_array(X, HOLES),
    "NaN among text": np.where(HOLES, np.nan, TEXT.to_numpy(object)).tolist(),
    "NA": HOLED.astype("Int64"),
    "NA among text": TEXT.astype("string").mask(HOLES),
    "NaT": DATES.mask(HOLES),
    "arrow dtypes": HOLED.astype("int64[pyarrow]"),
    "arrow floats": HOLED.astype("float64[pyarrow]"),
    "categorical": HOLED.astype("category"),
    "other order of levels": HOLED.astype(pd.CategoricalDtype([2, 0, 1])),
    "polars null": pl.from_pandas(HOLED.astype("Int64")),
    "polars NaN": pl.from_pandas(HOLED, nan_to_null=False),
    "polars text": pl.from_pandas(TEXT.mask(HOLES)),
    "polars dates": pl.from_pandas(DATES.mask(HOLES)).cast(pl.Date),
    "arrow": pa.Table.from_pandas(HOLED.astype("Int64")),
}


@pytest.mark.parametrize(
    ("clean", "table"),
    [pytest.param(X, table, id=name) for name, table in TWINS.items()]
    + [pytest.param(HOLED, table, id=f"missing: {name}") for name, table in HOLED_TWINS.items()],
)
def test_twins(clean, table):
    expected, model = COSPlus().fit(clean), COSPlus().fit(table)
    assert expected.edges_
    assert (model.adjacency_matrix_ == expected.adjacency_matrix_).all()
    assert model.score_samples(table) == pytest.approx(expected.score_samples(clean))
    assert [len(states) for states in model.categories_] == [3] * 6


def test_booleans():
    model = COSPlus().fit(X > 0)
    assert model.edges_ == COSPlus().fit(X.clip(0, 1)).edges_
    assert model.score((X > 0).astype("boolean").mask(HOLES)) == model.score(HOLED.clip(0, 1))


def test_states_are_matched_by_label_at_score_time():
    model = COSPlus().fit(X.astype("category"))
    for table in (X.astype(pd.CategoricalDtype([2, 9, 0, 1])), X.astype(float), pl.from_pandas(X)):
        assert model.score(table) == model.score(X)
    with pytest.warns(UserWarning, match="No value of column 'x0'.*type and spelling"):
        model.score(X.astype({"x0": str}))


@pytest.mark.parametrize("name", ["floats", "integer labels", "tuple labels"])
def test_reordered_or_absent_columns_are_refused(name):
    table = TWINS[name]
    model = COSPlus().fit(table)
    for other in (table.iloc[:, ::-1], table.iloc[:, 1:]):
        with pytest.raises(ValueError, match="feature"):
            model.score(other)


def test_explicit_categories():
    for categories in ([[2, 1, 0, 3]] * 6, {"x0": [2, 1, 0, 3]}):
        model = COSPlus(categories=categories).fit(X)
        assert model.network_.states["x0"] == (2, 1, 0, 3)
        assert -np.inf < model.score(X.assign(x0=3)) < model.score(X)
    with pytest.raises(ValueError, match=r"'x0' holds values that its categories lack: 2"):
        COSPlus(categories={"x0": [0, 1]}).fit(X)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (X.set_axis(list("abcdea"), axis=1), "Duplicate column labels: 'a'"),
        (X.assign(x1=X["x1"].replace(0, np.inf)), "'x1' contains infinity"),
        (X.assign(x1=["1", *X["x1"][1:]]), "'x1' holds both 1 and '1'"),
        (X.assign(x1=[[1]] * len(X)), "'x1' holds values that cannot be states"),
        (X[:0], "0 sample"),
        (X[[]], "0 feature"),
        (X["x0"], "2D table"),
        ([[0, 1], [0]], "equal length"),
        (sparse.csr_array(X.to_numpy()), "toarray"),
        (pl.from_pandas(X).lazy(), "collect"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_tables_get_a_clear_error(table, message):
    with pytest.raises((ValueError, TypeError), match=message):
        COSPlus().fit(table)


def test_stray_spaces_get_a_warning():
    with pytest.warns(UserWarning, match="'x0' holds both ' NA' and 'NA'"):
        COSPlus().fit(TEXT.assign(x0=[" NA", *TEXT["x0"][1:]]))


@pytest.mark.parametrize("learner", LEARNERS)
def test_degenerate_shapes(learner):
    for table in (X[:1], X[["x0"]], HOLED[["x0"]], X * 0):
        model = learner().fit(table)
        assert model.edges_ == []
        assert -np.inf < model.score(table) <= 0
        assert learner is MMPCSuperstructure or model.network_.variables == list(table)
    wide = np.random.default_rng(0).integers(2, size=(12, 14))
    assert np.isfinite(learner().fit(wide).score(wide))
    assert {"x0", "copy"} in map(set, learner().fit(X[["x0", "x1"]].assign(copy=X["x0"])).edges_)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("clean", [X, HOLED], ids=["complete", "incomplete"])
@pytest.mark.parametrize(
    ("column", "message"), [(np.nan, "no known value.*'extra'"), ([f"id{i}" for i in X.index], "identifiers.*'extra'")]
)
def test_empty_and_identifier_columns_are_isolated_with_a_warning(learner, clean, column, message):
    with pytest.warns(UserWarning, match=message):
        model = learner().fit(clean.assign(extra=column))
        leading = learner().fit(clean.assign(extra=column)[["extra", *clean]])
    assert model.edges_ == leading.edges_ == learner().fit(clean).edges_
    assert np.isfinite(model.score(clean.assign(extra=column)))


def test_a_required_edge_keeps_an_identifier():
    model = COSPlus(knowledge=Knowledge([("id", "x0")])).fit(X.assign(id=X.index))
    assert ("id", "x0") in model.edges_


@pytest.mark.parametrize("constant", [np.nan, np.where(X["x0"] == 0, np.nan, 1)], ids=["empty", "with gaps"])
def test_a_constant_parent_costs_no_row(constant):
    model = COSPlus(knowledge=Knowledge([("constant", "x0")])).fit(X[["x0"]].assign(constant=constant))
    shares = X["x0"].value_counts(normalize=True).sort_index()
    assert model.network_.query("x0").tolist() == pytest.approx(shares.tolist(), abs=1e-3)


def test_no_proof_is_claimed_for_the_edges_of_an_identifier():
    table = pd.DataFrame({"id": np.arange(100) % 60, "a": np.arange(100) % 2, "b": np.arange(100) % 4})
    with pytest.warns(UserWarning, match="identifiers"):
        model = ConstrainedOptimalSearch([("id", "a"), ("a", "b")], criterion="bdeu").fit(table)
    assert np.argwhere(model.superstructure_).tolist() == [[1, 2], [2, 1]]
