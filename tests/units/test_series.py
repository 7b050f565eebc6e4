from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bnsuper import BayesianNetworkLearner, Knowledge, TimeSeriesLearner

from .tables import levelled

FORMATS = Path(__file__).parents[1] / "formats"


def links(model):
    return set(model.links_.itertuples(index=False, name=None))


def panel(n_units, n_steps, seed=0, spread=1.0):
    table = levelled([n_steps] * n_units, seed, 5, spread).drop(columns=["x0", "x1"])
    return table.assign(step=np.tile(range(n_steps), n_units))


def of_panel(**parameters):
    return TimeSeriesLearner(unit="unit", time="step", **parameters)


def shops(n_days=900, seed=0):
    """Sales follow the year, the weekday, the shop's own level, and the price of the day before."""
    rng, dates = np.random.default_rng(seed), pd.date_range("2020-01-01", periods=n_days)
    wave = 2 * np.sin(2 * np.pi * dates.day_of_year.to_numpy() / 365.25)
    price = rng.normal(size=(4, n_days + 1))
    expected = wave + 2.0 * (dates.day_of_week == 5) + 3 * np.arange(4)[:, None]
    columns = {
        "price": price[:, 1:],
        "sales": expected - price[:, :-1],
        "heat": wave + np.zeros((4, 1)),
        "mean": expected,
    }
    table = pd.DataFrame({name: own.ravel() for name, own in columns.items()})
    table[["sales", "heat"]] += rng.normal(size=(len(table), 2))
    return table.assign(shop=np.repeat(list("abcd"), n_days), date=np.tile(dates, 4))


@pytest.fixture(scope="module")
def of_shops():
    table = shops()
    past = table[table["date"] < "2022-03-01"].drop(columns="mean")
    return TimeSeriesLearner(time="date", unit="shop").fit(past), past, table[table["date"] >= "2022-03-01"]


@pytest.mark.parametrize("shape", [(20, 50), (200, 6)])
def test_levels_give_no_link(shape):
    assert not links(of_panel().fit(panel(*shape)))


def test_a_true_memory_shows_beside_levels():
    table = panel(100, 10)
    values = np.random.default_rng(1).normal(size=(100, 30))
    for step in range(1, 30):
        values[:, step] += 0.5 * values[:, step - 1]
    table["x2"] = (values[:, -10:] + 2 * np.random.default_rng(2).normal(size=(100, 1))).ravel()
    assert links(of_panel().fit(table)) == {("x2", "x2", 1)}


def test_labels_have_levels_too():
    table = panel(40, 40).assign(x2=lambda own: own["x2"] > 0, x3=lambda own: np.where(own["x3"] > 0, "up", "down"))
    assert not links(of_panel().fit(table))


def test_known_and_new_units_are_forecast_at_their_own_levels():
    table, new = panel(30, 40, spread=3), panel(10, 40, seed=1, spread=3).assign(unit=lambda own: own["unit"] + 100)
    model = of_panel().fit(table)
    for history, whole in ((table, table), (table[table["step"] > 37], table), (new, new)):
        forecast = model.forecast(history, 5).groupby("unit")["x2"].last()
        np.testing.assert_allclose(forecast, whole.groupby("unit")["x2"].mean(), atol=0.6)
    drawn = model.sample(30, n_units=100, random_state=0).groupby("unit")["x2"]
    assert drawn.mean().std() > 2 > drawn.std().mean()


def test_seasons_give_no_link_and_need_no_future(of_shops):
    model, past, later = of_shops
    assert links(model) == {("price", "sales", 1)}
    forecast = model.forecast(past, later["date"].nunique())
    assert forecast.columns.equals(past.columns)
    assert np.abs(forecast["sales"] - later["mean"].to_numpy()).mean() < 0.25
    assert model.score(later.drop(columns="mean")) == pytest.approx(-3 * np.log(2 * np.pi * np.e) / 2, abs=0.25)
    assert len(links(TimeSeriesLearner(time="date", unit="shop", seasons=[]).fit(past))) > 1


def test_a_sample_has_the_seasons(of_shops):
    drawn = of_shops[0].sample(700, n_units=2, random_state=0)
    by_day = drawn.groupby(drawn["date"].dt.day_of_week)["sales"].mean()
    assert by_day[5] - by_day.drop(5).mean() == pytest.approx(2, abs=0.4)


def test_hours_and_periods_in_steps():
    rng, steps = np.random.default_rng(0), np.arange(720)
    table = pd.DataFrame(2 * np.sin(2 * np.pi * steps / 24)[:, None] + rng.normal(size=(720, 2)), columns=["a", "b"])
    hours = pd.date_range("2024-05-01", periods=720, freq="h", tz="Europe/Paris")
    for times, seasons in ((hours, "auto"), (steps + 1000, [24])):
        model = TimeSeriesLearner(time="at", seasons=seasons).fit(timed := table.assign(at=times))
        assert not links(model)
        assert np.abs(model.forecast(timed, 24)["a"] - 2 * np.sin(2 * np.pi * steps[:24] / 24)).mean() < 0.3


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"seasons": "year"}, "seasons must be"),
        ({"seasons": [1]}, "seasons must be"),
        ({"seasons": [7], "time": None}, "name that in time"),
        ({"seasons": ["year"]}, "needs dates"),
        ({"estimator": BayesianNetworkLearner(unit="unit")}, "TimeSeriesLearner itself"),
    ],
)
def test_what_cannot_be_done_is_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        of_panel().set_params(**parameters).fit(panel(3, 20))


@pytest.mark.parametrize("seed", range(3))
def test_a_walk_is_forecast_from_its_end_with_a_widening_interval(seed):
    walk = pd.DataFrame({"x": 100 + np.random.default_rng(seed).normal(size=400).cumsum()})
    centre, low, high = TimeSeriesLearner().fit(walk).forecast(walk, 100, interval=0.9)
    assert centre["x"].iloc[-1] == pytest.approx(walk["x"].iloc[-1] + 100 * walk["x"].diff().mean(), abs=1)
    np.testing.assert_allclose((high - low)["x"][[0, 24, 99]], 3.29 * np.array([1, 5, 10]), rtol=0.15)


def test_noise_about_a_trend_is_forecast_along_the_line():
    rng, steps = np.random.default_rng(0), np.arange(300)
    table = pd.DataFrame({"a": steps / 20, "b": -steps / 10}) + rng.normal(size=(300, 2))
    model = TimeSeriesLearner(time="step").fit(table := table.assign(step=steps))
    assert not links(model)
    np.testing.assert_allclose(model.forecast(table, 100).iloc[-1], [399 / 20, -39.9, 399], atol=0.8)


def test_constants_and_far_levels_of_units_do_not_drift():
    table = panel(20, 30, spread=50).assign(size=lambda own: own["unit"] * 1.5)
    centre, low, high = of_panel().fit(table).forecast(table, 50, interval=0.9)
    np.testing.assert_allclose(centre["size"], centre["unit"] * 1.5, atol=0.01)
    assert (high - low)["x2"].max() < 5


def test_links_have_signs_and_strengths():
    rain, sun, noise = np.random.default_rng(0).normal(size=(3, 500))
    days = pd.DataFrame({"rain": rain, "sun": sun, "river": np.roll(rain, 2) / 3 - np.roll(sun, 1) + noise})
    model = TimeSeriesLearner(max_lag=2).fit(days)
    strengths = model.link_strengths_
    assert strengths.drop(columns="strength")[:2].to_numpy().tolist() == [
        ["sun", "river", 1, -1],
        ["rain", "river", 2, 1],
    ]
    assert strengths["strength"][0] == pytest.approx(250 * np.log(2), rel=0.2)
    assert model.links_.columns.tolist() == ["source", "target", "lag"]


def test_an_open_direction_has_no_arrowhead_and_a_forecast_that_rests_on_it_says_so():
    price, noise = np.random.default_rng(0).normal(size=(2, 300))
    table = pd.DataFrame({"price": price, "sales": noise - price})
    model, settled = (
        TimeSeriesLearner(knowledge=own).fit(table) for own in (None, Knowledge(tiers=[["price"], ["sales"]]))
    )
    for unrolled in (False, True):
        assert "dir=none" in str(model.plot(unrolled=unrolled))
        assert "dir=none" not in str(settled.plot(unrolled=unrolled))
    with pytest.warns(UserWarning, match="direction the data leave open"):
        model.forecast(table, 1, future={"price": [2.0]})
    assert settled.forecast(table, 1, future={"price": [2.0]})["sales"][0] == pytest.approx(-2, abs=0.3)


def test_seasons_and_levels_are_saved(of_shops, tmp_path):
    model, past, _ = of_shops
    model.save(tmp_path / "model.json")
    loaded, recent = TimeSeriesLearner.load(tmp_path / "model.json"), past[past["date"] > "2022-02-20"]
    pd.testing.assert_frame_equal(loaded.forecast(recent, 9), model.forecast(recent, 9))
    pd.testing.assert_frame_equal(loaded.link_strengths_, model.link_strengths_)


def test_a_file_of_version_2_keeps_its_probabilities():
    model = TimeSeriesLearner.load(FORMATS / "series_v2.json")
    assert model.score(shops(20, seed=3).drop(columns="mean")) == pytest.approx(-4.246228542581835, rel=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_wild_draws_do_not_feed_on_themselves(seed):
    rng, logs = np.random.default_rng(seed), np.zeros((400, 6))
    for step in range(1, 400):
        logs[step] = 0.8 * logs[step - 1].mean() + 0.4 * rng.normal() + 0.5 * rng.normal(size=6)
    counts = pd.DataFrame(rng.poisson(20 * np.exp(logs)))
    forecast = TimeSeriesLearner().fit(counts).forecast(counts, 100)
    np.testing.assert_allclose(forecast[50:].mean(), counts.mean(), rtol=0.3)


def test_a_trend_that_sags_at_its_end_is_not_turned_back():
    rng, steps = np.random.default_rng(0), np.arange(240)
    table = pd.DataFrame({"step": steps, "x": steps - (steps - 215).clip(0) * 1.3 + 4 * rng.normal(size=240)})
    centre, low, high = (
        own["x"] for own in TimeSeriesLearner(time="step").fit(table).forecast(table, 50, interval=0.9)
    )
    assert centre[49] > centre[0] + 20
    assert (high - low)[49] > 3 * (high - low)[0]
