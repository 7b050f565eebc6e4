import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from bnsuper import (
    BayesianNetworkImputer,
    BayesianNetworkLearner,
    BayesianNetworkRegressor,
    BootstrapConsensus,
    HiddenCauseLearner,
    HillClimbing,
    Knowledge,
    metrics,
)
from bnsuper.graph import is_d_separated
from bnsuper.learning import _cause_fit

from .tables import as_ratings, questionnaire, with_gaps

ANSWERS, TRAITS, ITEMS = questionnaire()
FOUND = {"hidden 1": ITEMS["a"], "hidden 2": ITEMS["b"]}


@pytest.mark.filterwarnings("ignore:These columns look like identifiers", "ignore:The graph learned by")
@parametrize_with_checks([HiddenCauseLearner()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def model():
    return HiddenCauseLearner().fit(ANSWERS)


@pytest.mark.parametrize(
    "table",
    [as_ratings(ANSWERS), as_ratings(ANSWERS, (-1, 0, 1)), ANSWERS > 0, np.exp(ANSWERS), with_gaps(ANSWERS, 0.15)],
    ids=["five ratings", "four ratings", "binary", "skewed", "gaps"],
)
def test_it_finds_the_traits(table):
    model = HiddenCauseLearner().fit(table)
    assert model.hidden_ == FOUND
    assert not model.adjacency_matrix_.any()


def test_the_score_is_the_likelihood_of_the_columns_less_the_charges(model):
    assert model.hidden_ == FOUND
    assert model.network_.hidden == list(FOUND)
    n_edges, for_parameter = len(model.edges_), np.log(600) / 2
    charges = (n_edges + 2 / 3) * (for_parameter + np.log(10)) + 20 * for_parameter
    plain = HiddenCauseLearner(local_models="plain").fit(ANSWERS)
    assert plain.network_score_ == pytest.approx(plain.score_samples(ANSWERS).sum() - charges, abs=1)
    loadings = ANSWERS.corrwith(scores := model.network_.predict(ANSWERS, "hidden 1"))
    assert abs(scores.corr(TRAITS["a"])) > 0.88 and loadings.max() > -loadings.min()
    fresh = model.network_.sample(2000, random_state=0)[list(ANSWERS)]
    assert model.score(fresh) > BayesianNetworkLearner().fit(ANSWERS).score(fresh)


def test_ratings_pay_what_they_pay_in_the_learner():
    ratings = as_ratings(ANSWERS[ITEMS["a"]])
    model, alone = HiddenCauseLearner().fit(ratings), BayesianNetworkLearner(max_parents=0).fit(ratings)
    n_slopes = model.network_.describe()["n_parameters"][:5].sum() - 20
    charges = n_slopes * np.log(600) / 2 + 5 * np.log(5) + (np.log(600) / 2 + np.log(5)) / 3
    gain = model.score_samples(ratings).sum() - alone.score_samples(ratings).sum()
    assert model.network_score_ - alone.network_score_ == pytest.approx(gain - charges, abs=2)


@pytest.mark.parametrize("seed", range(3))
def test_a_sharp_binary_child_leaves_no_curves_among_the_others(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(1000, 1)) + rng.normal(size=(1000, 5)) / 2)
    table[0] = table[0] > 0
    assert HiddenCauseLearner().fit(table).edges_ == [("hidden 1", column) for column in table]


def test_a_curve_is_no_cause():
    rng = np.random.default_rng(0)
    speed = rng.normal(size=600)
    table = pd.DataFrame({f"wear {k}": speed**2 + rng.normal(size=600) for k in range(5)}).assign(speed=speed)
    model, learner = HiddenCauseLearner().fit(table), BayesianNetworkLearner().fit(table)
    assert model.hidden_ == {}
    assert (model.edges_, model.network_score_) == (learner.edges_, learner.network_score_)


def test_direct_edges_and_labels_stay():
    rng = np.random.default_rng(1)
    site = rng.choice(["north", "south", "west"], 600)
    table = ANSWERS.assign(
        site=site, b4=ANSWERS["b4"] + 2 * (site == "west"), later=ANSWERS["a0"] + rng.normal(size=600)
    )
    table["plan"] = np.array(["some", "none", "all"])[np.digitize(table["later"] + rng.logistic(size=600), [-1, 1])]
    model = HiddenCauseLearner().fit(table)
    assert model.hidden_ == FOUND
    assert {edge for edge in model.edges_ if edge[0] in table} == {("site", "b4"), ("a0", "later"), ("later", "plan")}


def test_a_randomised_treatment_gets_no_cause_and_may_act_on_one():
    treated = np.random.default_rng(1).random(600) < 0.5
    table = ANSWERS.assign(treated=treated)
    table[ITEMS["a"]] += np.outer(treated, np.resize([1, 1, -1], 5))
    assert "treated" in HiddenCauseLearner().fit(table).hidden_["hidden 1"]
    model = HiddenCauseLearner(knowledge=Knowledge(unconfounded=["treated"], tiers=[["treated"], list(ANSWERS)])).fit(
        table
    )
    assert model.hidden_ == FOUND
    assert model.network_.parents["treated"] == ()
    assert not is_d_separated(model, "treated", "a0")
    marks = pd.DataFrame(False, table.index, table.columns).assign(treated=True)
    assert HiddenCauseLearner().fit(table, interventions=marks).hidden_ == FOUND


def test_knowledge_and_limits_hold():
    model = HiddenCauseLearner(knowledge=Knowledge(required=[("a0", "a1")])).fit(ANSWERS)
    assert ("a0", "a1") in model.edges_
    assert len(HiddenCauseLearner(1).fit(ANSWERS).hidden_) == 1
    assert HiddenCauseLearner(0).fit(ANSWERS).edges_ == BayesianNetworkLearner().fit(ANSWERS).edges_
    assert max(map(len, HiddenCauseLearner(max_parents=1).fit(ANSWERS).network_.parents.values())) == 1
    with pytest.warns(ConvergenceWarning, match="max_time"):
        HiddenCauseLearner(max_time=0).fit(ANSWERS)


def test_a_clock_that_would_not_last_fits_fewer_rows(monkeypatch):
    monkeypatch.setattr(_cause_fit, "_SECONDS_PER_CELL", np.inf)
    fit = _cause_fit.CauseFitter.fit

    def slowly(self, *arguments):
        found = fit(self, *arguments)
        arguments[-1].deadline = 0
        return found

    monkeypatch.setattr(_cause_fit.CauseFitter, "fit", slowly)
    with pytest.warns(ConvergenceWarning, match="fitted to 300 rows"):
        model = HiddenCauseLearner().fit(table := with_gaps(as_ratings(ANSWERS), 0.03))
    assert model.hidden_ == FOUND
    assert model.score(table) > BayesianNetworkLearner(max_parents=1).fit(table).score(table)


def test_weights_count_rows():
    counts = np.resize([1, 2, 0], 600)
    weighted = HiddenCauseLearner(local_models="plain").fit(ANSWERS, sample_weight=counts)
    repeated = HiddenCauseLearner(local_models="plain").fit(ANSWERS.loc[ANSWERS.index.repeat(counts)])
    assert weighted.hidden_ == repeated.hidden_
    np.testing.assert_allclose(weighted.score_samples(ANSWERS), repeated.score_samples(ANSWERS), atol=0.02)


@pytest.mark.filterwarnings("ignore:These columns look like identifiers")
def test_an_identifier_and_a_total_change_nothing():
    ratings = as_ratings(ANSWERS)
    model = HiddenCauseLearner().fit(ratings.assign(id=range(600), total=ratings[["a0", "a1", "a3", "a4"]].sum(axis=1)))
    assert model.hidden_ == FOUND
    assert model.network_.parents["total"] == ("a0", "a1", "a3", "a4")


@pytest.mark.filterwarnings("ignore:Rows repeat")
def test_few_different_rows():
    wide = pd.DataFrame(np.random.default_rng(0).random((15, 30)))
    assert HiddenCauseLearner().fit(pd.concat([wide] * 2)).hidden_ == {}


def test_names_avoid_the_columns():
    model = HiddenCauseLearner().fit(ANSWERS.rename(columns={"a0": "hidden 1"}))
    assert list(model.hidden_) == ["hidden 2", "hidden 3"]


def test_beside_other_estimators(model):
    assert make_pipeline(HillClimbing(), HiddenCauseLearner()).fit(ANSWERS)[-1].hidden_ == FOUND
    gappy = with_gaps(ANSWERS, 0.05)
    filled = BayesianNetworkImputer(HiddenCauseLearner()).fit(ANSWERS).transform(gappy)
    np.testing.assert_allclose(filled, model.network_.impute(gappy))
    for wrapper in (BayesianNetworkRegressor, BootstrapConsensus):
        with pytest.raises(ValueError, match="cannot be a HiddenCauseLearner"):
            wrapper(HiddenCauseLearner()).fit(ANSWERS, TRAITS["a"])


def test_check_fit_points_to_a_tangle(model):
    assert "Try HiddenCauseLearner" in " ".join(
        repr(metrics.check_fit(BayesianNetworkLearner().fit(ANSWERS), ANSWERS)).split()
    )
    assert "HiddenCauseLearner" not in repr(metrics.check_fit(model, ANSWERS))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_hidden": -1}, "max_hidden"),
        ({"criterion": "bge"}, "criterion"),
        ({"unit": "a0"}, "independent rows"),
        ({"knowledge": Knowledge(unconfounded=["typo"])}, "unknown variables: 'typo'"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(ValueError, match=message):
        HiddenCauseLearner(**settings).fit(ANSWERS)
