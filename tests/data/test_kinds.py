"""Which columns are continuous, and what rude ones do to a graph."""

import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

from bnsuper import BootstrapConsensus, ConstrainedOptimalSearch, COSPlus, HillClimbing, Knowledge, MMPCSuperstructure
from bnsuper.metrics import g2_test, network_score
from tests.problems import random_mixed_table, rngs

LEARNERS = [MMPCSuperstructure, ConstrainedOptimalSearch, HillClimbing, COSPlus]


def clinic(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    age, sex = rng.integers(20, 80, n), rng.choice(["f", "m"], n)
    weight = (60 + 15 * (sex == "m") + rng.normal(0, 8, n)).round(1)
    pressure = (90 + 0.4 * age + 0.3 * weight + rng.normal(0, 6, n)).round(2)
    is_ill = rng.random(n) < np.where(pressure > np.median(pressure), 0.7, 0.1)
    return pd.DataFrame({"age": age, "sex": sex, "weight": weight, "pressure": pressure, "ill": is_ill})


X, HELD_OUT = clinic(), clinic(seed=1)
PAIRS = {
    frozenset(pair) for pair in [("sex", "weight"), ("age", "pressure"), ("weight", "pressure"), ("pressure", "ill")]
}


def pairs_of(model):
    return set(map(frozenset, model.edges_))


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("share_missing", [0, 0.1])
def test_a_mixed_table_is_learned_as_it_comes(learner, share_missing):
    model = learner().fit(X.mask(np.random.default_rng(0).random(X.shape) < share_missing))
    assert model.is_continuous_.tolist() == [True, False, True, True, False]
    assert pairs_of(model) >= PAIRS
    assert len(model.edges_) <= 5 + (learner is HillClimbing)
    assert np.isfinite(model.score(HELD_OUT))


def test_a_discrete_variable_gets_a_continuous_parent():
    model = COSPlus(max_rounds=2).fit(X)
    assert model.network_.parents["ill"] == ("pressure",)
    assert network_score(model, X) == pytest.approx(model.network_score_)
    assert ("age", "sex") in COSPlus(knowledge=Knowledge([("age", "sex")])).fit(X).edges_


@pytest.mark.parametrize(
    "twin",
    [
        X.astype({"weight": "float32", "age": "uint8"}),
        X.convert_dtypes(),
        X.convert_dtypes(dtype_backend="pyarrow"),
        X.assign(weight=[Decimal(str(x)) for x in X["weight"]]),
        X.astype(object),
        X.to_numpy(),
        pl.from_pandas(X),
        pl.from_pandas(X).cast({"weight": pl.Decimal(10, 3)}),
        pa.Table.from_pandas(X),
    ],
    ids=lambda table: type(table).__name__,
)
def test_twins(twin):
    model, expected = COSPlus().fit(twin), COSPlus().fit(X)
    assert (model.adjacency_matrix_ == expected.adjacency_matrix_).all()
    assert model.score(twin) == pytest.approx(expected.score(X), rel=1e-6)


def test_the_forms_of_continuous():
    mask = [False, False, True, True, False]
    for form in (["weight", "pressure"], [2, 3], mask, np.array(mask), pd.Series(mask, X.columns)[::-1]):
        assert HillClimbing(continuous=form).fit(X).is_continuous_.tolist() == mask
    whole = X[["age", "sex", "ill"]]
    assert HillClimbing(continuous="auto").fit(whole).is_continuous_.tolist() == [True, False, False]
    assert not HillClimbing(continuous=[]).fit(whole).is_continuous_.any()
    assert COSPlus().fit(whole).network_.continuous == ["age"]
    piped = make_pipeline(MMPCSuperstructure(continuous="auto"), HillClimbing()).fit(whole)
    assert piped[-1].network_.continuous == ["age"]
    assert BootstrapConsensus(n_resamples=3, continuous="auto").fit(whole).network_.continuous == ["age"]


@pytest.mark.parametrize("learner", LEARNERS)
def test_whole_ages_are_measurements_and_get_their_edges(learner):
    table = X[["age", "sex"]].assign(pressure=X["pressure"].round().astype(int))
    model = learner().fit(table)
    assert model.is_continuous_.tolist() == [True, False, True]
    assert frozenset(["age", "pressure"]) in pairs_of(model)


@pytest.mark.parametrize(
    ("values", "is_measured"),
    [
        (range(30), False),
        (range(1, 31), False),
        (range(-1, 30), False),
        (np.arange(30.0), False),
        (np.delete(range(42), [15]), False),
        (np.delete(range(42), [0, 15, 40]), False),
        (range(18, 38), False),
        (range(18, 39), True),
        (range(2, 40), True),
        (range(-5, 30), True),
        (range(0, 150, 5), True),
        (np.delete(range(100), [0, 71, 83, 93]), True),
        (pd.to_timedelta(range(30), unit="s"), True),
    ],
)
def test_whole_numbers_are_measurements_unless_they_are_codes(values, is_measured):
    table = pd.DataFrame({"x": np.tile(values, 5)})
    assert HillClimbing().fit(table).is_continuous_.tolist() == [is_measured]
    assert not HillClimbing().fit(table.astype("category")).is_continuous_.any()


def test_a_fold_that_lacks_a_code_keeps_the_column_as_labels():
    rng = np.random.default_rng(0)
    codes = np.append(rng.choice(np.delete(range(30), [7, 22]), 1498), [7, 22])
    table = pd.DataFrame({"country": codes, "ill": (codes % 2) ^ (rng.random(1500) < 0.1)})
    folds = cross_validate(COSPlus(), table, cv=3, return_estimator=True)["estimator"]
    assert all(model.edges_ and not model.is_continuous_.any() for model in folds)


@pytest.mark.parametrize(
    ("model", "table", "message"),
    [
        (COSPlus(criterion="bdeu"), X, "needs discrete.*'age', 'weight', 'pressure'.*'bic'"),
        (COSPlus(criterion="bge"), X, "needs continuous.*'sex', 'ill'.*'bic'"),
        (COSPlus(continuous=["sex"]), X, "'sex' is continuous, but holds '[fm]'"),
        (COSPlus(continuous=["height"]), X, "lacks: 'height'"),
        (COSPlus(continuous="age"), X, "continuous must be"),
        (COSPlus(continuous=[True]), X, "5 long"),
        (COSPlus(continuous=["ill"], categories={"ill": [False, True]}), X, "both.*'ill'"),
        (COSPlus(), X.assign(weight=[*X["weight"][1:], "?"]), "'weight' holds fractional numbers, and also '\\?'"),
        (COSPlus(), X.assign(weight=[*X["weight"][1:], np.inf]), "'weight' contains infinity"),
        (COSPlus(), X.assign(weight=X["weight"] * 1e200), "1e140: 'weight'"),
    ],
)
def test_errors_name_the_column(model, table, message):
    with pytest.raises(ValueError, match=message):
        model.fit(table)


def test_numbers_read_as_text_get_a_warning_and_g2_refuses_measurements():
    with pytest.warns(UserWarning, match="numbers as text.*'age'"):
        COSPlus().fit(X.astype({"age": str}))
    with pytest.raises(ValueError, match="independence_test"):
        g2_test(X, "sex", "weight")


def rude(table, seed):
    rng, n = np.random.default_rng(seed), len(table)
    return {
        "sum": (table["age"] + table["weight"], {"age", "weight"}),
        "mostly zero": (rng.exponential(5000, n) * (rng.random(n) < 0.05), set()),
        "constant in a group": (np.where(table["ill"], rng.normal(5, 1, n), 0), {"ill"}),
        "label that occurs once": (
            ["rare", *np.where(table["weight"][1:] + rng.normal(0, 5, n - 1) > 67, "a", "b")],
            {"weight"},
        ),
    }


@pytest.mark.parametrize("name", rude(X, 0))
def test_rude_columns(name):
    column, neighbours = rude(X, 1)[name]
    model = COSPlus().fit(X.assign(rude=column))
    found = {end for pair in pairs_of(model) if "rude" in pair for end in pair} - {"rude"}
    assert found >= neighbours and (neighbours or not found)
    assert model.score(HELD_OUT.assign(rude=rude(HELD_OUT, 2)[name][0])) > -30


def test_a_row_number_stays_an_identifier():
    with pytest.warns(UserWarning, match="identifiers.*'row'"):
        model = COSPlus().fit(X.assign(row=X.index + 1001).sample(frac=0.5, random_state=0))
    assert pairs_of(model) == PAIRS


def test_more_columns_than_rows():
    table = np.random.default_rng(0).normal(size=(24, 60))
    model = COSPlus().fit(table[:12])
    assert model.adjacency_matrix_.sum(axis=0).max() <= 2
    assert np.isfinite(model.score(table[12:]))


@settings(max_examples=40)
@given(rngs, st.sampled_from([0.6, 1]), st.sampled_from([HillClimbing, COSPlus]))
def test_rescaling_never_changes_the_graph(rng, share_continuous, learner):
    table, is_continuous = random_mixed_table(rng, 7, share_continuous, 300)
    rescaled = table * np.where(is_continuous, rng.choice([1e-9, 3.7, 1e12], 7), 1)
    rescaled += 1e6 * rescaled.std(axis=0) * is_continuous * rng.integers(2, size=7)
    assert learner(continuous=is_continuous).fit(rescaled).edges_ == learner(continuous=is_continuous).fit(table).edges_


def test_a_discrete_fit_compiles_no_gaussian_kernel():
    program = """
import numpy, bnsuper
from bnsuper.scores import _compiled
kinds, make = set(), _compiled.CompiledScore.boxes.func
_compiled.CompiledScore.boxes.func = lambda self: kinds.add(type(self).__name__) or make(self)
X = numpy.random.default_rng(0).integers(3, size=(500, 8)).cumsum(axis=1) % 5
bnsuper.COSPlus().fit(X).score(X)
assert kinds == {"PenalisedLikelihood"} and not bnsuper.stats.gaussian._cholesky.regress.signatures
"""
    subprocess.run([sys.executable, "-c", program], check=True)
