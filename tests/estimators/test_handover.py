"""Weights and interventions pass through the imputer, the selector and the discretizer."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from bnsuper import (
    BayesianNetworkClassifier,
    BayesianNetworkImputer,
    Discretizer,
    HillClimbing,
    MarkovBlanketSelector,
    MMPCSuperstructure,
)

RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=600)
X = pd.DataFrame({"noise": RNG.integers(2, size=600)} | {name: Y ^ (RNG.random(600) < 0.2) for name in "ab"})
WEIGHTS = RNG.integers(1, 3, 600)
MARKS = pd.DataFrame(RNG.random((600, 3)) < 0.1, columns=X.columns)
IMPUTER, SELECTOR, BINS = BayesianNetworkImputer(HillClimbing()), MarkovBlanketSelector(HillClimbing()), Discretizer()
CLASSIFIER = BayesianNetworkClassifier(HillClimbing())
CHAINS = [[IMPUTER], [SELECTOR], [BINS], [SELECTOR, BINS, IMPUTER], [BINS, IMPUTER, SELECTOR, "passthrough"]]
KINDS = [pd.DataFrame, np.asarray, pl.from_pandas, pa.Table.from_pandas]


class OwnDiscretizer(Discretizer):
    def fit_transform(self, X, y=None, sample_weight=None, *, interventions=None):
        return super().fit_transform(X, y, sample_weight, interventions=interventions)


def to_first(pipeline, **arguments):
    return {f"{pipeline.steps[0][0]}__{name}": value for name, value in arguments.items()}


def expected_score(columns):
    model = clone(CLASSIFIER).fit(X[columns], Y, WEIGHTS, interventions=MARKS[columns])
    return pytest.approx(model.estimator_.network_score_)


@pytest.mark.parametrize("convert", KINDS)
@pytest.mark.parametrize("is_routed", [True, False])
@pytest.mark.parametrize("steps", CHAINS)
def test_the_last_step_learns_as_if_it_were_given_both(steps, is_routed, convert):
    pipeline, both = (
        clone(make_pipeline(*steps, CLASSIFIER)),
        {"sample_weight": WEIGHTS, "interventions": convert(MARKS)},
    )
    with config_context(enable_metadata_routing=is_routed):
        pipeline.fit(convert(X), Y, **(both if is_routed else to_first(pipeline, **both)))
    assert pipeline[-1].estimator_.network_score_ == expected_score(["a", "b"] if SELECTOR in steps else X.columns)
    assert pipeline.score(convert(X), Y) > 0.7


def test_nested_and_cached_pipelines(tmp_path):
    inner = clone(make_pipeline(IMPUTER, SELECTOR))
    both = to_first(inner, sample_weight=WEIGHTS, interventions=MARKS)
    pipeline = make_pipeline(inner, make_pipeline(CLASSIFIER), memory=str(tmp_path)).set_output(transform="pandas")
    for _ in range(2):
        fitted = clone(pipeline).fit(X, Y, **to_first(pipeline, **both))
        assert fitted[-1][-1].estimator_.network_score_ == expected_score(["a", "b"])


@pytest.mark.parametrize("marked", [["noise"], ["noise", "a"]])
def test_routed_marks_of_dropped_columns_reach_neither_fit_nor_score(marked):
    searches = make_pipeline(MMPCSuperstructure(), HillClimbing())
    pipeline, kept = clone(make_pipeline(SELECTOR, *searches)), {"interventions": MARKS[["a"]]} if "a" in marked else {}
    with config_context(enable_metadata_routing=True):
        score = pipeline.fit(X, Y, interventions=MARKS[marked]).score(X, interventions=MARKS[marked])
        assert score == pytest.approx(searches.fit(X[["a", "b"]], **kept).score(X[["a", "b"]], **kept))
        with pytest.raises(ValueError, match="X lacks: 'typo'"):
            pipeline.score(X, interventions=MARKS.rename(columns={"a": "typo"}))


def test_a_step_that_declines_routed_weights_gets_none():
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(clone(IMPUTER), HillClimbing().set_fit_request(sample_weight=False))
        assert pipeline.fit(X, sample_weight=WEIGHTS)[-1].network_score_ == HillClimbing().fit(X).network_score_


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
@pytest.mark.parametrize("convert", KINDS)
def test_a_subclass_hands_them_on_in_any_output(convert, output):
    pipeline = make_pipeline(OwnDiscretizer(), clone(CLASSIFIER)).set_output(transform=output)
    pipeline.fit(convert(X), Y, **to_first(pipeline, sample_weight=WEIGHTS, interventions=MARKS.to_numpy()))
    assert pipeline[-1].estimator_.network_score_ == expected_score(X.columns)


@pytest.mark.parametrize("convert", [*KINDS, lambda table: table.to_numpy(object)])
def test_a_cache_serves_any_later_step_and_tells_weights_apart(convert, tmp_path):
    def fit(last, weights):
        pipeline = clone(make_pipeline(BINS, IMPUTER, last, memory=str(tmp_path)))
        return pipeline.fit(convert(X), Y, discretizer__sample_weight=weights)[-1]

    # The bins are the same under all these weights, so only the handover tells the imputer's inputs apart.
    for weights in (WEIGHTS, 3 - WEIGHTS, None, WEIGHTS):
        assert fit(LogisticRegression(), weights).coef_ == pytest.approx(LogisticRegression().fit(X, Y).coef_)
        expected = HillClimbing().fit(X, sample_weight=weights).network_score_
        assert fit(HillClimbing(), weights).network_score_ == pytest.approx(expected)


@pytest.mark.parametrize("convert", KINDS)
@pytest.mark.parametrize("step", [IMPUTER, SELECTOR, BINS])
def test_everyone_else_gets_an_ordinary_table(step, convert):
    step, given = clone(step), convert(X)
    table = step.fit_transform(given, Y, WEIGHTS, interventions=convert(MARKS))
    assert type(table) is type(given)
    scaled = StandardScaler().fit_transform(table)
    np.testing.assert_array_equal(scaled, StandardScaler().fit_transform(step.transform(given)))
    unweighted = HillClimbing().fit(step.transform(given)).network_score_
    assert HillClimbing().fit(Discretizer().fit(table).transform(table)).network_score_ == unweighted
    assert HillClimbing().fit(table).network_score_ != unweighted


def reverse_in_place(table):
    if isinstance(table, np.ndarray):
        table[:] = table[::-1].copy()
    elif isinstance(table, pd.DataFrame):
        table.iloc[:] = table.to_numpy()[::-1].copy()
    elif isinstance(table, pl.DataFrame):
        for j, column in enumerate(table.get_columns()):
            table.replace_column(j, column.reverse())
    else:
        return table[::-1]
    return table


@pytest.mark.parametrize("change", [reverse_in_place, lambda table: table[::-1], lambda table: table[:300]])
@pytest.mark.parametrize("convert", KINDS)
@pytest.mark.parametrize("cells", [X, X.replace({0: "no", 1: "yes"}).astype(str)], ids=["numbers", "text"])
def test_weights_stay_behind_when_the_rows_change(cells, convert, change):
    pipeline = make_pipeline(Discretizer(), FunctionTransformer(change), HillClimbing())
    pipeline.fit(convert(cells), discretizer__sample_weight=WEIGHTS)
    assert (
        pipeline[-1].network_score_
        == HillClimbing().fit(change(Discretizer().fit_transform(convert(cells)))).network_score_
    )


def test_a_step_s_own_weights_come_first_even_if_they_are_all_one():
    table = Discretizer().fit_transform(X, sample_weight=WEIGHTS)
    imputer = clone(IMPUTER).fit(table, sample_weight=np.ones(600))
    assert imputer.estimator_.network_score_ == HillClimbing().fit(X).network_score_


def test_a_column_transformer_gets_a_plain_table():
    columns = make_column_transformer((clone(SELECTOR), ["noise", "a", "b"]))
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(columns, clone(CLASSIFIER).set_fit_request(interventions=False))
        assert pipeline.fit(X, Y, interventions=MARKS)[-1].n_features_in_ == 2
