"""Weights and interventions, through the public API."""

from functools import cache, partial
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bnsuper import (
    BayesianNetwork,
    BayesianNetworkClassifier,
    BayesianNetworkLearner,
    BayesianNetworkRegressor,
    BootstrapConsensus,
    ConstrainedOptimalSearch,
    COSPlus,
    Discretizer,
    HillClimbing,
    MMPCSuperstructure,
    OrderSearch,
    PosteriorConsensus,
)
from bnsuper.data._design import Design
from bnsuper.data._resampling import Resampler
from bnsuper.datasets import load_asia
from bnsuper.metrics import edge_strengths, g2_test, independence_test, network_score

from .. import naive

ASIA = load_asia().sample(400, random_state=0)
COUNTS = np.random.default_rng(0).integers(0, 5, 400)
CHAIN = [("a", "b"), ("b", "c")]
SEARCHES = [HillClimbing(), OrderSearch(criterion="bic"), COSPlus(), ConstrainedOptimalSearch()]
SEARCHES += [BayesianNetworkLearner("bic"), PosteriorConsensus(criterion="bic")]
EXACT = ConstrainedOptimalSearch(None)


def repeated(table, counts=COUNTS):
    return table.iloc[np.repeat(np.arange(len(table)), counts)]


def chain(is_discrete, n=400):
    """Draw a → b → c, with b set in every other row. The columns come in the order that misleads ties."""
    rng, is_set = np.random.default_rng(1), np.arange(n) % 2 == 0
    first = partial(rng.integers, 0, 2, n) if is_discrete else partial(rng.normal, size=n)

    def after(cause):
        return cause ^ (rng.random(n) < 0.1) if is_discrete else cause + rng.normal(size=n) / 2

    a = first()
    b = np.where(is_set, first(), after(a))
    return pd.DataFrame({"c": after(b), "b": b, "a": a}), pd.DataFrame({"b": is_set})


def n_undirected(network):
    return network.to_dot(cpdag=True).count("dir=none")


@pytest.mark.parametrize("search", [*SEARCHES, MMPCSuperstructure(), BootstrapConsensus(HillClimbing(), n_resamples=4)])
def test_whole_weights_are_repeated_rows(search):
    weighted, plain = clone(search).fit(ASIA, sample_weight=COUNTS), clone(search).fit(repeated(ASIA))
    assert weighted.edges_ == plain.edges_
    assert weighted.score(ASIA, sample_weight=COUNTS) == pytest.approx(plain.score(repeated(ASIA)))
    if hasattr(plain, "edge_strengths_"):
        pd.testing.assert_frame_equal(weighted.edge_strengths_, plain.edge_strengths_)


def test_predictors_and_bins_count_weights():
    gaps = ASIA.mask(np.random.default_rng(0).random(ASIA.shape) < 0.05).assign(lung=ASIA["lung"])
    for model, table, target, method in [
        (BayesianNetworkClassifier(HillClimbing()), gaps, "lung", "predict_proba"),
        (BayesianNetworkRegressor(EXACT), chain(False)[0], "a", "predict"),
    ]:
        X, y = table.drop(columns=target), table[target]
        weighted, plain = clone(model).fit(X, y, COUNTS), clone(model).fit(repeated(X), repeated(y))
        np.testing.assert_allclose(getattr(weighted, method)(X), getattr(plain, method)(X), atol=1e-9)
    X = chain(False)[0].assign(label=ASIA["smoke"])
    for strategy in ("quantile", "uniform", "hartemink"):
        bins = Discretizer(strategy=strategy)
        assert clone(bins).fit_transform(X, sample_weight=COUNTS).equals(bins.fit(repeated(X)).transform(X))


@pytest.mark.parametrize("is_discrete", [True, False])
def test_metrics_and_tables_count_weights(is_discrete):
    X = chain(is_discrete)[0]
    for measure in [
        partial(network_score, CHAIN),
        lambda X, **weights: edge_strengths(CHAIN, X, **weights).iloc[:, 2:].to_numpy(float),
        partial(g2_test if is_discrete else independence_test, x="a", y="c", given=["b"]),
        partial(lambda X, **weights: BayesianNetwork.from_data(X, CHAIN, **weights).cpt("c")),
    ]:
        np.testing.assert_allclose(measure(X, sample_weight=COUNTS), measure(repeated(X)))


@pytest.mark.parametrize(
    "arguments",
    [
        {"sample_weight": -COUNTS},
        {"sample_weight": np.where(COUNTS, 1, np.inf)},
        {"sample_weight": np.where(COUNTS, 1, np.nan)},
        {"sample_weight": 0 * COUNTS},
        {"sample_weight": COUNTS[1:]},
        {"sample_weight": pd.Series(COUNTS)[::-1]},
        {"interventions": np.ones((400, 3), bool)},
        {"interventions": np.full((400, 8), 2)},
        {"interventions": pd.DataFrame({"smoek": COUNTS > 2})},
    ],
)
def test_bad_arguments_are_named(arguments):
    for call in [
        HillClimbing().fit,
        HillClimbing().fit(ASIA).score,
        BootstrapConsensus().fit,
        partial(BayesianNetworkClassifier().fit, y=COUNTS),
        partial(BayesianNetwork.from_data, graph=[]),
        partial(network_score, []),
    ]:
        with pytest.raises(ValueError, match=next(iter(arguments))):
            call(ASIA, **arguments)


def test_inflated_weights_get_one_warning():
    for call in [
        COSPlus().fit,
        partial(g2_test, x="tub", y="lung"),
        BootstrapConsensus(HillClimbing(), n_resamples=2).fit,
    ]:
        with pytest.warns(UserWarning, match="inflates the sample size") as caught:
            call(ASIA, sample_weight=(COUNTS + 1) * 100_000.5)
        assert len(caught) == 1


@pytest.mark.parametrize("is_discrete", [True, False])
def test_setting_its_middle_orients_a_chain(is_discrete):
    X, marks = chain(is_discrete)
    assert n_undirected(clone(EXACT).fit(X[~marks["b"]]).network_) == 2
    for search in [*SEARCHES, BootstrapConsensus(EXACT, n_resamples=5)]:
        model = clone(search).fit(X, interventions=marks)
        assert sorted(model.edges_) == CHAIN
        assert n_undirected(model.network_) == 0
        if hasattr(model, "edge_strengths_"):
            assert (model.edge_strengths_["direction"][:2] > 0.99).all()
    assert n_undirected(BayesianNetwork.from_data(X, CHAIN, interventions=marks)) == 0
    score, strengths = partial(network_score, X=X, interventions=marks), edge_strengths(CHAIN, X, interventions=marks)
    assert score(CHAIN) == pytest.approx(clone(EXACT).fit(X, interventions=marks).network_score_)
    strengths = strengths.sort_values("source")
    np.testing.assert_allclose(strengths["strength"], [score(CHAIN) - score([edge]) for edge in CHAIN[::-1]])
    assert strengths["compelled"].all()
    assert strengths["n_rows"].tolist() == [200, 400]


@pytest.mark.parametrize("is_discrete", [True, False])
def test_scores_leave_out_a_set_value(is_discrete):
    X, marks = chain(is_discrete)
    model = clone(EXACT).fit(X, interventions=marks)
    own = model.network_.log_prob(X[["a", "b"]]) - model.network_.log_prob(X[["a"]])
    expected = model.score_samples(X) - own * marks["b"]
    np.testing.assert_allclose(model.score_samples(X, interventions=marks), expected)
    assert model.score(X, sample_weight=COUNTS, interventions=marks) == pytest.approx(expected @ COUNTS / COUNTS.sum())
    unknown = X.assign(b=np.nan)
    np.testing.assert_allclose(model.score_samples(unknown, interventions=marks), model.score_samples(unknown))


@pytest.mark.parametrize("is_discrete", [True, False])
def test_interventions_split_the_listed_classes(is_discrete):
    X, marks = chain(is_discrete, 40)
    X = X.assign(d=np.roll(X["a"], 1)).to_numpy()
    is_set = np.outer(marks["b"], [False, True, False, False])
    score = partial(network_score, X=X, interventions=is_set)
    empty, best = score([]), {}
    gain = cache(lambda child, parents: score([(u, child) for u in parents]) - empty)
    for dag in naive.all_dags(4):
        marked = {edge if 1 in edge else frozenset(edge) for edge in naive.edges_of(dag)}
        pairs = set(map(frozenset, marked))
        marked |= {
            (*ends, v) for v, parents in enumerate(dag) for ends in combinations(parents, 2) if {*ends} not in pairs
        }
        best[frozenset(marked)] = empty + naive.dag_score(gain, dag)
    model = ConstrainedOptimalSearch(None, n_best=25).fit(X, interventions=is_set)
    assert model.is_optimal_
    assert model.best_scores_ == pytest.approx(sorted(best.values())[::-1][:25], rel=1e-9)


def test_they_travel_down_pipelines_and_into_nested_estimators():
    X, marks = chain(False)
    both = {"sample_weight": COUNTS, "interventions": marks}
    expected, pipeline = clone(EXACT).fit(X, **both), make_pipeline(MMPCSuperstructure(), ConstrainedOptimalSearch())
    fitted = [clone(pipeline).fit(X, **{f"mmpcsuperstructure__{name}": value for name, value in both.items()})[-1]]
    with config_context(enable_metadata_routing=True):
        fitted.append(clone(pipeline).fit(X, **both)[-1])
    fitted += [HillClimbing(init=inner, max_iter=None).fit(X, **both) for inner in (EXACT, pipeline)]
    assert [model.network_score_ for model in fitted] == pytest.approx([expected.network_score_] * 4)
    scaled = make_pipeline(
        StandardScaler().set_output(transform="pandas"), GridSearchCV(EXACT, {"max_parents": [0, 2]})
    )
    model = BootstrapConsensus(scaled, n_resamples=3, threshold=1).fit(X, **both)
    assert sorted(model.edges_) == sorted(expected.edges_)
    np.testing.assert_allclose(model._preprocessing[0].mean_, repeated(X).mean())
    model = BayesianNetworkRegressor(pipeline).fit(X[["b", "a"]], X["c"], **both)
    assert model.estimator_[-1].network_score_ == pytest.approx(expected.network_score_)
    with pytest.warns(UserWarning, match="MMPCSuperstructure learned its graph without the sample_weight"):
        late = pipeline.fit(X, **{f"constrainedoptimalsearch__{name}": value for name, value in both.items()})
    assert late[-1].network_score_ == pytest.approx(expected.network_score_)


def test_a_mask_follows_moved_columns_by_label_or_is_refused():
    X, marks = chain(False)
    mover = make_column_transformer((StandardScaler(), ["b"]), remainder="passthrough", verbose_feature_names_out=False)
    model = BootstrapConsensus(make_pipeline(mover, EXACT), n_resamples=2, threshold=1)
    with pytest.raises(ValueError, match="interventions cannot follow the columns through ColumnTransformer"):
        model.fit(X, interventions=marks)
    mover.set_output(transform="pandas")
    assert sorted(model.fit(X, interventions=marks).edges_) == CHAIN
    in_place = BootstrapConsensus(make_pipeline(StandardScaler(), EXACT), n_resamples=2, threshold=1)
    assert in_place.fit(X, interventions=marks).edges_ == [(1, 0), (2, 1)]


@pytest.mark.parametrize("is_routed", [True, False])
def test_cross_validation_splits_them_with_the_rows(is_routed):
    (X, marks), folds = chain(True), KFold(2, shuffle=True, random_state=0)
    both, expected = {"sample_weight": COUNTS, "interventions": marks}, []
    for train, test in folds.split(X):
        model = clone(EXACT).fit(X.iloc[train], sample_weight=COUNTS[train], interventions=marks.iloc[train])
        held_out = {"sample_weight": COUNTS[test], "interventions": marks.iloc[test]} if is_routed else {}
        expected.append((model.network_score_, model.score(X.iloc[test], **held_out)))
    with config_context(enable_metadata_routing=is_routed):
        found = cross_validate(EXACT, X, cv=folds, params=both, return_estimator=True)
        grid = GridSearchCV(EXACT, {"max_parents": [0, 2]}, cv=folds).fit(X, **both)
    np.testing.assert_allclose([*zip([e.network_score_ for e in found["estimator"]], found["test_score"])], expected)
    assert grid.best_estimator_.network_score_ == clone(EXACT).fit(X, **both).network_score_
    assert not is_routed or grid.best_score_ == pytest.approx(found["test_score"].mean())


def test_resamples_keep_groups_whole_and_follow_weights():
    rows, weights = np.arange(60)[:, None], np.linspace(0.5, 1.5, 60)
    design = Design(weights, rows.T % 2 == 0)
    drawn, kept = Resampler(rows, design, np.arange(60) // 3).draw(0)
    times = np.bincount(drawn[:, 0], minlength=60).reshape(20, 3)
    assert (times == times[:, :1]).all() and times.sum() == 60 and times.max() > 1
    assert np.array_equal(kept.weights, weights[drawn[:, 0]]) and np.array_equal(kept.is_set, drawn.T % 2 == 0)
    drawn, kept = Resampler(rows, design._replace(weights=weights * 1e6)).draw(0)
    np.testing.assert_allclose(kept.weights, weights * 1e6, rtol=0.01)


def test_copies_in_one_group_add_no_variety():
    model, groups = BootstrapConsensus(HillClimbing(), n_resamples=4), np.arange(400)
    weighted = clone(model).fit(ASIA, sample_weight=COUNTS, groups=groups).edge_strengths_
    assert weighted.equals(clone(model).fit(repeated(ASIA), groups=groups.repeat(COUNTS)).edge_strengths_)
    assert (model.fit(ASIA, groups=["all"] * 400).edge_strengths_["strength"] == 1).all()
    for bad in (groups[1:], [None] * 400):
        with pytest.raises(ValueError, match="groups"):
            model.fit(ASIA, groups=bad)
