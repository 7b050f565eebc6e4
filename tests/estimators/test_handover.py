"""Weights and interventions pass through the imputer, the selector and the discretizer."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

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


def to_first(pipeline, **arguments):
    return {f"{pipeline.steps[0][0]}__{name}": value for name, value in arguments.items()}


def expected_score(columns):
    model = clone(CLASSIFIER).fit(X[columns], Y, WEIGHTS, interventions=MARKS[columns])
    return pytest.approx(model.estimator_.network_score_)


@pytest.mark.parametrize("convert", [pd.DataFrame, np.asarray, pl.from_pandas])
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
    inner = make_pipeline(IMPUTER, SELECTOR)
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


@pytest.mark.parametrize("step", [IMPUTER, SELECTOR, BINS])
def test_everyone_else_gets_a_plain_table_and_a_loss_is_named(step):
    assert type(clone(step).fit_transform(X, Y, WEIGHTS, interventions=MARKS)) is pd.DataFrame
    for later in ([LogisticRegression()], [FunctionTransformer(), CLASSIFIER]):
        pipeline = clone(make_pipeline(step, *later))
        name, first = pipeline.steps[-1][0], to_first(pipeline, sample_weight=WEIGHTS)
        with pytest.warns(UserWarning, match=f"fitted without it: '{name}'"):
            pipeline.fit(X, Y, **first)
        pipeline.fit(X, Y, **first, **{f"{name}__sample_weight": WEIGHTS})
        assert "a" in pipeline[-1].feature_names_in_


def test_a_column_transformer_gets_a_plain_table():
    columns = make_column_transformer((clone(SELECTOR), ["noise", "a", "b"]))
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(columns, clone(CLASSIFIER).set_fit_request(interventions=False))
        assert pipeline.fit(X, Y, interventions=MARKS)[-1].n_features_in_ == 2
