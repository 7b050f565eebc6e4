import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bnsuper import BayesianNetwork, HillClimbing, Knowledge, TimeSeriesLearner
from bnsuper.datasets import load_asia, make_network
from bnsuper.metrics import check_fit
from bnsuper.metrics._association import Residuals, associations
from bnsuper.metrics._fit_check import holm

LINE = BayesianNetwork({}, {"y": ["x"]}, {"x": [0, 1], "y": [0, 1, 1]}, continuous=["x", "y"])


def fitted(table, edges, **options):
    return BayesianNetwork.from_data(table, edges, continuous=list(table.select_dtypes(float)), **options)


def normals(n_columns, n_rows=1500):
    return np.random.default_rng(0).standard_normal((n_columns, n_rows))


def test_holm_by_hand():
    np.testing.assert_allclose(holm(np.array([0.04, np.nan, 0.01, 0.03, 0.7])), [0.09, np.nan, 0.04, 0.09, 0.7])


def test_the_statistic_matches_a_loop_over_rows():
    rng = np.random.default_rng(0)
    values, block, given, weights = rng.normal(size=(2, 50)), *rng.normal(size=(2, 3, 50)), rng.uniform(1, 2, 50)
    covariances = np.eye(2)[..., None] * rng.uniform(1, 2, 50)
    rest = block - np.linalg.lstsq((given * weights**0.5).T, (block * weights**0.5).T)[0].T @ given
    sums, variance = 0, 0
    for r, f, c, w in zip(values.T, rest.T, covariances.T, weights):
        sums, variance = sums + w * np.kron(f, r), variance + w**2 * np.kron(np.outer(f, f), c + np.outer(r, r)) / 2
    found = associations(Residuals(values, covariances, weights, weights**2), [given[:1], block], given)
    np.testing.assert_allclose(found.T, [[0, 0], [sums @ np.linalg.solve(variance, sums), 6]])


@pytest.mark.parametrize("n_continuous", [0, 3, 6])
def test_true_networks_pass_with_gaps_and_survey_weights(n_continuous):
    n_passed = 0
    for seed in range(20):
        network, rng = make_network(6, 2, 3, n_continuous=n_continuous, random_state=seed), np.random.default_rng(seed)
        table, weights = network.sample(500, random_state=seed), rng.lognormal(0, 0.8, 500)
        table = table.mask(rng.random(table.shape) < 0.1)
        n_passed += check_fit(network, table, sample_weight=weights / weights.mean()).passed
    assert n_passed >= 18


@pytest.mark.parametrize("flaw", ["curve", "shape", "spread", "previous_row"])
def test_each_flaw_is_named(flaw):
    x, e = normals(2)
    errors = {
        "curve": e + 0.5 * x**2,
        "shape": np.exp(e),
        "spread": e * np.exp(0.3 * x),
        "previous_row": e + 0.6 * np.roll(e, 1),
    }
    table = pd.DataFrame({"x": x, "y": x + errors[flaw]})
    report = check_fit(fitted(table, [("x", "y")]), table)
    assert not report.passed
    assert report.variables["passed"].to_dict() == {"x": True, "y": False}
    assert report.variables.loc["y", "curve":"previous_row"].idxmin() == flaw
    assert ("TimeSeriesLearner" if flaw == "previous_row" else "local_models='auto'") in str(report)
    assert report.plot().axes[1].get_ylabel() == "residual of y"


@pytest.mark.parametrize("record", [np.exp, np.round, lambda y: y.clip(0)], ids=["skewed", "rounded", "spike"])
def test_a_flexible_model_of_a_curve_passes(record):
    x, e = normals(2)
    table = pd.DataFrame({"x": x, "y": record(2 * np.tanh(2 * x) + e)})
    assert check_fit(fitted(table, [("x", "y")], local_models="auto"), table).passed
    assert not check_fit(fitted(table, [("x", "y")]), table).passed


def test_a_missing_edge_that_cancels_over_the_strata_is_found():
    a, b, noise = normals(3) > [[0], [0], [1]]
    table = pd.DataFrame({"a": a, "b": b, "$c$": a ^ b ^ noise})
    report = check_fit(fitted(table, [("a", "$c$")]), table)
    failed = report.independences.query("not passed")
    assert failed[["variable", "other", "given"]].to_numpy().tolist() == [["$c$", "b", ("a",)]]
    assert str(report).startswith("The network does not fit: '$c$' depends on 'b' even given 'a'")
    assert "required=[('b', '$c$')]" in " ".join(str(report).split())
    assert report.plot().axes[1].get_xlabel() == "b"


def test_wrong_parameters_and_impossible_rows_fail():
    table = LINE.sample(500, random_state=0)
    assert check_fit(LINE, table).passed
    assert "'y' is off on average" in str(check_fit(LINE, table.assign(y=table["y"] + 0.5)))
    table = load_asia().sample(500, random_state=0)
    table.loc[0, ["lung", "either"]] = "yes", "no"
    assert check_fit(load_asia(), table).variables.loc["either", "curve"] == 0


def test_counts_are_repeated_rows():
    table = load_asia().sample(2000, random_state=0)
    network, counts = fitted(table, load_asia().edges[1:-1]), table.value_counts().reset_index(name="n")
    whole, counted = check_fit(network, table), check_fit(network, counts[list(table)], sample_weight=counts["n"])
    sizes = [report.independences.set_index(["variable", "other"])["size"].sort_index() for report in (whole, counted)]
    pd.testing.assert_series_equal(*sizes, atol=1e-6)
    assert counted.variables["previous_row"].isna().all()
    assert (counted.variables["n_rows"] == 2000).all()


def test_values_that_were_set_do_not_count():
    table = LINE.sample(600, random_state=0)
    is_set = pd.DataFrame({"y": table.index % 2 == 0})
    table.loc[is_set["y"], "y"] = 3.0
    assert not check_fit(LINE, table).passed
    report = check_fit(LINE, table[["y", "x"]], interventions=is_set)
    assert report.passed
    assert report.variables["n_rows"].tolist() == [600, 300]


def test_a_pipeline_is_checked_on_what_its_last_step_sees():
    table = LINE.sample(500, random_state=0) * 10 + 50
    assert check_fit(make_pipeline(StandardScaler(), HillClimbing(continuous="auto")).fit(table), table).passed


def test_what_cannot_be_checked_is_said():
    table = LINE.sample(100, random_state=0)
    with pytest.raises(ValueError, match="lacks 'y'"):
        check_fit(LINE, table[["x"]])
    with pytest.raises(ValueError, match="from_data"):
        check_fit([("x", "y")], table)
    with pytest.raises(ValueError, match="fewer for every variable"):
        check_fit(LINE, table[:5])
    with pytest.raises(ValueError, match="alpha"):
        check_fit(LINE, table, alpha=0)
    with pytest.warns(UserWarning, match="leaves out 'y'"):
        assert check_fit(LINE, table.assign(y=np.nan)).variables.loc["y", "curve":"previous_row"].isna().all()
    with pytest.warns(UserWarning, match="lacks, in 'xray'"):
        asia = load_asia().sample(100, random_state=0).astype(str)
        check_fit(load_asia(), asia.assign(xray=["maybe", *asia["xray"][1:]]))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_constants_and_exact_functions_pass():
    table = LINE.sample(200, random_state=0).assign(number=1.5, label="a", double=lambda rows: 2 * rows["x"])
    assert check_fit(fitted(table, [("x", "y"), ("label", "y"), ("x", "double")]), table).passed


def test_the_manuals_recipe_traces_a_shock_whatever_the_units():
    rng, units = np.random.default_rng(0), np.array([1, 1000, 0.001, 30])

    def draw(errors):
        return pd.DataFrame(errors.cumsum(axis=1) * units)  # a chain, which passes a shock on in full

    table, culprits = draw(rng.standard_normal((1000, 4))), rng.integers(4, size=500)
    new = draw(rng.standard_normal((500, 4)) + 4 * np.eye(4)[culprits])
    network = fitted(table, [(0, 1), (1, 2), (2, 3)])
    usual = network.log_prob(table, by_variable=True).median()
    surprise = usual - network.log_prob(new, by_variable=True)
    assert (surprise.idxmax(axis=1) == culprits).mean() > 0.95
    assert (network.log_prob(new, by_variable=True).idxmin(axis=1) == culprits).mean() < 0.85


def test_a_suggested_edge_follows_the_tiers():
    table = LINE.sample(500, random_state=0)
    knowledge = Knowledge(forbidden=[("y", "x")], tiers=[["y"], ["x"]])
    report = check_fit(HillClimbing(knowledge=knowledge, continuous="auto").fit(table), table)
    assert report.independences[["other", "variable", "passed"]].to_numpy().tolist() == [["y", "x", False]]


def test_auto_is_not_suggested_where_it_was_used():
    table = LINE.sample(500, random_state=0)
    report = check_fit(fitted(table, LINE.edges, local_models="auto"), table.assign(y=table["y"] + 1))
    assert "If these rows are new" in " ".join(str(report).split())


def test_a_time_series_is_refused_by_name():
    table = load_asia().sample(100, random_state=0)[["smoke", "bronc"]]
    model = TimeSeriesLearner(HillClimbing()).fit(table)
    with pytest.raises(ValueError, match="cannot judge a TimeSeriesLearner"):
        check_fit(model, table)
