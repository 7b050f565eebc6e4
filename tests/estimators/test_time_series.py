import json
from functools import cache
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import norm
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from bnsuper import (
    BayesianNetwork,
    BayesianNetworkLearner,
    ConstrainedOptimalSearch,
    HillClimbing,
    Knowledge,
    MMPCSuperstructure,
    PosteriorConsensus,
    TimeSeriesLearner,
)

LINKS = {("a", "a", 1), ("a", "b", 2), ("b", "c", 0)}


def series(n=600, seed=0):
    a, b, c = np.random.default_rng(seed).normal(size=(3, n))
    for t in range(2, n):
        a[t] += 0.7 * a[t - 1]
        b[t] += a[t - 2]
    return pd.DataFrame({"a": a, "b": b, "c": b + c})


def links(model):
    return set(map(tuple, model.links_.to_numpy().tolist()))


@cache
def fitted():
    return TimeSeriesLearner(max_lag=2).fit(series(5000))


def panel(n_units=200, n_steps=10):
    rng, rows = np.random.default_rng(0), []
    ill, treated = rng.random((2, n_units)) < 0.5
    for step in range(n_steps):
        ill = rng.random(n_units) < 0.15 + 0.7 * ill - 0.5 * (ill & treated)
        test = np.where(rng.random(n_units) < 0.1 + 0.8 * ill, "positive", "negative")
        treated = rng.random(n_units) < 0.1 + 0.7 * (test == "positive")
        rows.append(pd.DataFrame({"who": range(n_units), "visit": step, "ill": ill, "test": test, "treated": treated}))
    return pd.concat(rows, ignore_index=True)


@pytest.mark.filterwarnings("ignore:These", "ignore:Rows repeat")
@parametrize_with_checks([TimeSeriesLearner(HillClimbing(continuous="auto"))])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "estimator",
    [
        None,
        HillClimbing(edge_penalty=3),
        PosteriorConsensus(),
        make_pipeline(MMPCSuperstructure(0.001), ConstrainedOptimalSearch()),
    ],
)
def test_any_search_finds_the_links(estimator):
    assert links(TimeSeriesLearner(estimator, max_lag=2).fit(series())) == LINKS


def test_a_discrete_panel_is_recovered_and_simulated():
    model = TimeSeriesLearner(time="visit", unit="who").fit(panel().sample(frac=1, random_state=0))
    true = {("ill", "ill", 1), ("treated", "ill", 1), ("ill", "test", 0), ("test", "treated", 0)}
    assert links(model) == true
    drawn = model.sample(10, n_units=300, random_state=0)
    assert list(drawn) == list(panel()) and drawn["ill"].dtype == bool
    assert links(TimeSeriesLearner(time="visit", unit="who").fit(drawn)) == true
    forecast, low, _ = model.forecast(panel(3), 2, future={"visit": [10], "who": [1], "ill": [True]}, interval=0.9)
    assert forecast[["who", "visit"]].to_numpy().tolist() == [[who, visit] for who in range(3) for visit in (10, 11)]
    assert forecast.loc[2, "test"] == "positive" and low["test"].isna().all()


def local_days(start, zone):
    """Each day at the same time, which is the first of two or the moment after one that the clocks skip."""
    return pd.date_range(start, periods=603).tz_localize(zone, ambiguous=[True] * 603, nonexistent="shift_forward")


def monthly(day):
    return pd.DatetimeIndex([pd.Timestamp(1970, 3, day) + pd.DateOffset(months=i) for i in range(603)])


TIMES = {
    "days up to a skipped midnight": local_days(pd.Timestamp("2024-04-24") - pd.Timedelta(days=599), "Africa/Cairo"),
    "days that end on one": local_days(pd.Timestamp("2024-04-26") - pd.Timedelta(days=599), "Africa/Cairo"),
    "days up to a double midnight": local_days(pd.Timestamp("2023-11-03") - pd.Timedelta(days=599), "America/Havana"),
    "nights at half past two": local_days("2023-01-01 02:30", "Europe/Paris"),
    "every 24 hours": pd.date_range("2023-01-01", periods=603, freq="24h", tz="Europe/Paris"),
    "business month ends": pd.date_range("1970-01-01", periods=603, freq="BME"),
    "business month starts": pd.date_range("1970-01-01", periods=603, freq="BMS"),
    "business quarter ends": pd.date_range("1870-01-01", periods=603, freq="BQE"),
    "30ths up to a February": monthly(30),
    "29ths up to a February": monthly(29),
    "28ths": monthly(28),
    "periods of 15 minutes": pd.period_range("2020-01-01", periods=603, freq="15min"),
    "periods of 2 months": pd.period_range("1970-01", periods=603, freq="2M"),
    "every third period": pd.period_range("1970-01", periods=1809, freq="2D")[::3],
    "durations of 0.7 s": pd.to_timedelta(np.arange(603) * 700, unit="ms"),
    "numbers": np.arange(603) * 0.1,
    "days over a change of the clocks": pd.date_range("2023-01-01", periods=603, tz="Europe/Paris"),
    "hours": pd.date_range("2023-03-20", periods=603, freq="h", tz="Europe/Paris"),
    "weeks": pd.date_range("2020-01-01", periods=603, freq="W"),
    "weekdays": pd.bdate_range("2020-01-01", periods=603),
    "months": pd.date_range("1970-01-01", periods=603, freq="MS"),
    "quarter ends": pd.date_range("1870-01-01", periods=603, freq="QE"),
    "periods": pd.period_range("1970-01", periods=603, freq="M"),
    "durations": pd.to_timedelta(np.arange(603) * 250, unit="ms"),
}


@pytest.mark.parametrize("name", TIMES)
def test_times_in_any_order_are_read_and_continued(name, tmp_path):
    times, table = TIMES[name], series()
    shuffled = table.assign(when=times[:600]).sample(frac=1, random_state=0)
    TimeSeriesLearner(max_lag=2, time="when").fit(shuffled).save(tmp_path / "model.json")
    model, plain = TimeSeriesLearner.load(tmp_path / "model.json"), TimeSeriesLearner(max_lag=2).fit(table)
    forecast = model.forecast(shuffled, 3)
    assert forecast["when"].tolist() == (pytest.approx(times[600:]) if name == "numbers" else times[600:].tolist())
    pd.testing.assert_frame_equal(forecast.drop(columns="when"), plain.forecast(table, 3))
    assert model.score(shuffled) == plain.score(table) and links(model) == LINKS
    assert model.sample(2)["when"].tolist() == times[:2].tolist()
    planned = model.forecast(shuffled, 3, future={"when": times[:600:-1], "a": [7.0, 5.0]})
    assert planned["a"].tolist()[1:] == [5, 7]


@pytest.mark.parametrize("dtype", ["int8", "Int8", "int8[pyarrow]", "float16"])
def test_narrow_times_do_not_wrap_round(dtype):
    table = series(256).assign(when=pd.Series(range(-128, 128)).astype(dtype))
    model = TimeSeriesLearner(max_lag=2, time="when").fit(table)
    assert model.score(table) == TimeSeriesLearner(max_lag=2).fit(series(256)).score(series(256))
    assert model.forecast(table, 2)["when"].tolist() == [128, 129]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_fractional_times_in_future_match_up_to_rounding(dtype):
    times = (np.arange(140) / 10).astype(dtype)
    table = series(120).assign(when=times[:120])
    model = TimeSeriesLearner(time="when").fit(table)
    assert model.forecast(table, 20, future={"when": times[120:], "a": range(20)})["a"].tolist() == list(range(20))
    for when, message in (([12.05], "not for the 2 step"), (["2020-01-01"], "in future"), ([12, 12 + 1e-9], "same")):
        with pytest.raises(ValueError, match=message):
            model.forecast(table, 2, future={"when": when, "a": 1.0})


@pytest.mark.parametrize(
    "name", ["days over a change of the clocks", "days up to a skipped midnight", "every 24 hours", "hours"]
)
def test_text_with_two_offsets_is_read_like_the_times_it_was_written_from(name, tmp_path):
    times = TIMES[name]
    written = pd.read_csv(StringIO(series(603).assign(when=times).to_csv(index=False)))
    table, future = written[:600].sample(frac=1, random_state=0), written[600:][["when", "a"]]
    TimeSeriesLearner(max_lag=2, time="when").fit(table).save(tmp_path / "model.json")
    model = TimeSeriesLearner.load(tmp_path / "model.json")
    assert model.score(table) == pytest.approx(
        TimeSeriesLearner(max_lag=2).fit(series(603)[:600]).score(series(603)[:600])
    )
    forecast = model.forecast(table, 3, future=future)
    assert forecast["a"].tolist() == future["a"].tolist()
    assert forecast["when"].dt.date.tolist() == times[600:].date.tolist() and forecast["when"][0] == times[600]


def test_holidays_may_move_business_month_ends_but_weeks_stay_weeks():
    def following(times):
        table = series(len(times)).assign(when=times)
        return str(
            TimeSeriesLearner(HillClimbing(continuous=["a", "b", "c"]), time="when")
            .fit(table)
            .forecast(table)["when"][0]
            .date()
        )

    trading = pd.date_range("2020-01-01", "2024-03-31", freq="BME")
    holidays = pd.to_datetime(["2021-05-31", "2024-03-29"])
    assert following(trading.where(~trading.isin(holidays), trading - pd.offsets.BDay())) == "2024-04-30"
    assert following(pd.date_range("2023-03-31", periods=8, freq="91D")) == "2025-03-28"


def test_text_dates_an_index_and_polars_give_the_same():
    table = series().assign(when=pd.date_range("2020-01-01", periods=600))
    forms = table.assign(when=table["when"].astype(str)), table.set_index("when"), pl.from_pandas(table)
    expected = TimeSeriesLearner(time="when").fit(table).score(table)
    assert [TimeSeriesLearner(time="when").fit(form).score(form) for form in forms] == [expected] * 3


@pytest.mark.parametrize(
    "times, message",
    [
        ([*range(599), 7], "more than once: '7'.*name that column in unit"),
        ([*range(599), 599.5], "irregular.*step is 1.*'599.5'.*resample"),
        (np.random.default_rng(0).integers(1, 60, 600).cumsum(), "irregular"),
        ([*range(599), None], "missing value in row 599"),
        (["03/04/2020"] * 600, "to_datetime"),
    ],
)
def test_bad_times_are_named(times, message):
    with pytest.raises(ValueError, match=message):
        TimeSeriesLearner(time="when").fit(series().assign(when=times))


@pytest.mark.parametrize("cut", [{"unit": "key"}, {"time": "key"}])
def test_no_lag_crosses_units_or_a_missing_step(cut):
    rows, (a, b) = np.arange(600), np.random.default_rng(0).normal(size=(2, 600))
    b[2::2] += 5 * a[1:-1:2]  # only across the cuts
    table = pd.DataFrame({"a": a, "b": b, "key": rows // 2 if "unit" in cut else rows + rows // 2})
    assert links(TimeSeriesLearner(HillClimbing()).fit(table[["a", "b"]])) >= {("a", "b", 1)}
    assert not links(TimeSeriesLearner(HillClimbing(edge_penalty=3), **cut).fit(table))


def test_knowledge_speaks_of_the_tables_own_columns():
    def learn(instantaneous=True, **knowledge):
        return links(
            TimeSeriesLearner(max_lag=2, instantaneous=instantaneous, knowledge=Knowledge(**knowledge)).fit(series())
        )

    assert all(lag for _, _, lag in learn(False))
    assert {source for source, target, _ in learn(tiers=[["b"], ["a", "c"]]) if target == "b"} <= {"b"}
    assert not [link for link in learn(forbidden=[("a", "b")]) if link[:2] == ("a", "b")]
    assert {("a", "b", 1), ("a", "b", 2)} & learn(forbidden=[("a", "b", 2)]) == {("a", "b", 1)}
    assert learn(required=[("a", "b"), ("c", "a", 2)]) == LINKS | {("c", "a", 2)}
    assert learn(required=[("c", "a")]) == LINKS | {("c", "a", 1)}
    with pytest.raises(ValueError, match="ruled out by max_lag=2"):
        learn(required=[("a", "b", 3)])


def test_forecasts_are_those_of_the_process():
    history = pd.DataFrame({"a": [-1.0, 2.0], "b": 0.0, "c": 0.0})
    forecast, low, high = fitted().forecast(history, 3, interval=0.9)
    assert forecast["a"].tolist() == pytest.approx([1.4, 0.98, 0.69], abs=0.1)
    assert forecast["c"].tolist() == pytest.approx([-1, 2, 1.4], abs=0.12)
    assert (high - low)["c"].tolist() == pytest.approx(2 * norm.ppf(0.95) * np.sqrt([2, 2, 3]), rel=0.07)
    planned = fitted().forecast(history, 3, future={"a": [-3.0]})
    assert (planned["a"][0], planned["b"][2]) == (-3, pytest.approx(-3, abs=0.15))
    with pytest.raises(ValueError, match="not for the 1 step"):
        fitted().forecast(history, 1, future={"a": [1.0, 2.0]})


def test_a_gap_in_the_history_is_inferred_from_both_sides():
    history = pd.DataFrame({"a": [0, 0, 0, 0, np.nan, 3], "b": 0.0, "c": 0.0})
    assert fitted().forecast(history, n_samples=20_000)["b"][0] == pytest.approx(0.7 * 3 / 1.49, abs=0.12)


def test_the_score_is_the_likelihood_of_each_step_and_chooses_the_lag():
    table = series(3000, 1)
    errors = pd.concat(
        [table["a"] - 0.7 * table["a"].shift(), table["b"] - table["a"].shift(2), table["c"] - table["b"]], axis=1
    )
    assert fitted().score(table) == pytest.approx(norm.logpdf(errors[2:]).sum(axis=1).mean(), abs=0.01)
    hidden = table.assign(b=np.nan)
    expected = norm.logpdf(errors[2:].iloc[:, 0]) + norm.logpdf(errors[2:].iloc[:, 1:].sum(axis=1), scale=2**0.5)
    assert fitted().score(hidden) == pytest.approx(expected.mean(), abs=0.03)
    assert GridSearchCV(TimeSeriesLearner(), {"max_lag": [1, 2]}, cv=TimeSeriesSplit(3)).fit(series()).best_index_ == 1


def test_gaps_leave_the_links_and_slopes_alone():
    table = series(2000).assign(noise=np.random.default_rng(1).choice(["x", "y"], 2000))
    model = TimeSeriesLearner(max_lag=2).fit(table.mask(np.random.default_rng(2).random(table.shape) < 0.15))
    assert links(model) == LINKS
    assert model.network_.cpt("b").to_numpy().ravel() == pytest.approx([0, 1, 1], abs=0.08)


def test_drift_makes_few_links_and_the_other_searches_name_it():
    walks = np.random.default_rng(0).normal(size=(500, 8)).cumsum(axis=0)
    assert len(TimeSeriesLearner().fit(walks).links_.query("source != target")) <= 1
    for estimator in (BayesianNetworkLearner(local_models="plain"), PosteriorConsensus(local_models="plain")):
        with pytest.warns(UserWarning, match="looks like a time series"):
            estimator.fit(walks)


@pytest.mark.parametrize("noise", [1, 0.1, 0.01, 0.001])
@pytest.mark.parametrize("n_rows", [150, 3000])
def test_a_sorted_table_is_no_time_series(noise, n_rows, recwarn):
    key, *errors = np.random.default_rng(0).normal(size=(5, n_rows))
    key = np.sort(key)
    table = np.column_stack([key, *(np.array([key, -key, key**2, np.sin(2 * key)]) + noise * np.array(errors))])
    BayesianNetworkLearner(local_models="plain").fit(table)
    assert not [warning for warning in recwarn if "time series" in str(warning.message)]


@pytest.mark.parametrize("unrolled", [False, True])
def test_pictures_keep_names_as_text(unrolled):
    model = TimeSeriesLearner(max_lag=2).fit(series().rename(columns={"a": '<a> & "a"'}))
    svg = model.plot(unrolled=unrolled)._repr_svg_()
    assert "&lt;a&gt; &amp; &quot;a&quot;" in svg and ("c[t" in svg) == unrolled


def test_a_stored_model_opens_and_a_damaged_one_is_refused(tmp_path):
    stored = Path(__file__).parents[1] / "formats" / "series_v1.json"
    model = TimeSeriesLearner.load(stored)
    assert links(model) == LINKS
    assert model.forecast(series().assign(day=range(600)), 1)["day"].tolist() == [600]
    with pytest.raises(ValueError, match=r"Use bnsuper\.TimeSeriesLearner\.load"):
        BayesianNetwork.load(stored)
    document = json.loads(stored.read_text())
    for key in set(document) - {"instantaneous", "unit"}:
        (tmp_path / "model.json").write_text(json.dumps(document | {key: ["x"]}))
        with pytest.raises(ValueError, match="Cannot load"):
            TimeSeriesLearner.load(tmp_path / "model.json")
