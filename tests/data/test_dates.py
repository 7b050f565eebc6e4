"""Dates are measurements, and come back as dates."""

import json
import pickle
from datetime import date, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from bnsuper import (
    BayesianNetwork,
    BayesianNetworkClassifier,
    BayesianNetworkImputer,
    BayesianNetworkLearner,
    BayesianNetworkRegressor,
    COSPlus,
    Discretizer,
    MarkovBlanketSelector,
    TimeSeriesLearner,
)
from bnsuper.causal import effect

RNG = np.random.default_rng(0)
STEPS = RNG.normal(200, 40, 300).round().astype(int)
PRICES = STEPS + RNG.normal(0, 0.05, 300)
DAYS = pd.date_range("2024-01-01", periods=400)
CALENDARS = {
    **{unit: DAYS.as_unit(unit) for unit in ("s", "ms", "us", "ns")},
    "quarter hours": pd.date_range("2024-01-01", periods=400, freq="15min"),
    "milliseconds": pd.date_range("2024-01-01", periods=400, freq="ms"),
    "days in Berlin": DAYS.tz_localize("Europe/Berlin"),
    "a day without midnight": DAYS.tz_localize("Africa/Cairo", nonexistent="shift_forward"),
    "a repeated hour": pd.date_range("2024-10-19", periods=400, freq="h", tz="Europe/Berlin"),
    "mornings": (DAYS + pd.Timedelta(hours=9)).tz_localize("Europe/Berlin"),
    "an offset": DAYS.tz_localize(timezone(timedelta(hours=5.5))),
    "UTC": DAYS.tz_localize("UTC"),
    "objects": pd.Index(DAYS.date),
    "early objects": pd.Index([date(1500, 1, 1) + timedelta(n) for n in range(400)]),
    "months": pd.period_range("1990-01", periods=400, freq="M"),
    "quarter-hour periods": pd.period_range("2024-01-01", periods=400, freq="15min"),
}
TABLE = pd.DataFrame({"when": DAYS[STEPS], "price": PRICES})
EDGES = [("when", "price")]


@pytest.mark.parametrize("name", CALENDARS)
def test_dates_come_back_as_they_came(name, tmp_path):
    calendar = CALENDARS[name]
    table = TABLE.assign(when=calendar[STEPS])
    fitted = BayesianNetwork.from_data(table, EDGES)
    fitted.save(tmp_path / "network.json")
    assert json.loads((tmp_path / "network.json").read_text())["version"] == 2
    for network in (fitted, BayesianNetwork.load(tmp_path / "network.json"), pickle.loads(pickle.dumps(fitted))):
        assert network.continuous == ["when", "price"]
        assert network.log_prob(table) == pytest.approx(fitted.log_prob(table))
        drawn = network.sample(200, random_state=0)["when"]
        assert drawn.dtype == table["when"].dtype and set(drawn) <= set(calendar) and drawn.nunique() > 50
        assert network.predict(table, "when").equals(table["when"])
        assert network.impute(table.assign(when=table["when"].mask(table.index < 9))).equals(table)
        assert network.query("price", {"when": calendar[180]})["mean"] == pytest.approx(180, abs=0.1)
        assert set(network.sample(3, do={"when": calendar[180]})["when"]) == {calendar[180]}
        summary = network.query("when", {"price": 180})
        assert summary["mean"] == summary["50%"] == calendar[180] and isinstance(summary["std"], pd.Timedelta)


@pytest.mark.parametrize("learner", [BayesianNetworkLearner, COSPlus])
def test_over_20_dates_are_measured_and_fewer_are_states(learner):
    table = TABLE.assign(price=STEPS > 200)
    network = learner().fit(table).network_
    assert network.continuous == ["when"] and len(network.edges) == 1
    drawn = network.sample(500, random_state=0)["when"]
    assert drawn.equals(drawn.dt.normalize())
    assert not learner().fit(table.assign(when=DAYS[STEPS % 20])).is_continuous_.any()
    assert not learner().fit(table.astype({"when": "category"})).is_continuous_.any()


@pytest.mark.parametrize("kind", [pa.date32(), pa.date64(), pa.timestamp("ms"), pa.timestamp("ns", "Asia/Tokyo")])
@pytest.mark.parametrize("convert", [lambda t: t, pl.from_arrow, lambda t: t.to_pandas(types_mapper=pd.ArrowDtype)])
def test_the_imputer_keeps_the_dates_of_any_library(kind, convert):
    def table(n_gaps):
        return convert(pa.table({"when": pa.array(DAYS[STEPS], mask=np.arange(300) < n_gaps).cast(kind), "p": PRICES}))

    imputer = BayesianNetworkImputer(COSPlus()).fit(table(0))
    assert imputer.transform(table(9)).equals(table(0)) and imputer.transform(table(300)).equals(table(0))


def test_gaps_take_the_type_of_their_own_column():
    network, objects = BayesianNetwork.from_data(TABLE, EDGES), TABLE.assign(when=TABLE["when"].dt.date)
    assert network.impute(objects.assign(when=objects["when"].mask(objects.index < 9))).equals(objects)
    for gap in (None, np.nan, pd.NaT):
        assert network.impute(TABLE.assign(when=gap))["when"].tolist() == TABLE["when"].tolist()


def test_evidence_may_be_any_kind_of_date_but_no_number():
    network = BayesianNetwork.from_data(TABLE, EDGES)
    zoned = BayesianNetwork.from_data(TABLE.assign(when=TABLE["when"].dt.tz_localize("Asia/Tokyo")), EDGES)
    for value in ("2024-06-29", date(2024, 6, 29), np.datetime64("2024-06-29"), pd.Period("2024-06-29")):
        for asked in (network, zoned):
            assert asked.query("price", {"when": value})["mean"] == pytest.approx(180, abs=0.02)
    for value in (2024, "soon", "", pd.Timestamp("2024", tz="UTC")):
        with pytest.raises(ValueError, match="'when' holds dates without a time zone"):
            network.query("price", {"when": value})
    with pytest.raises(ValueError, match="must give it a number"):
        network.query("when", {"price": DAYS[0]})
    for asked, table in ((network, TABLE.assign(when=1)), (network, TABLE.assign(price=DAYS[0])), (zoned, TABLE)):
        with pytest.raises(ValueError, match="but the network expects"):
            asked.log_prob(table)


@pytest.mark.parametrize("name", ["s", "days in Berlin", "objects", "months"])
def test_predictors_take_dates_as_features_and_as_targets(name):
    when, prices = pd.Series(CALENDARS[name][STEPS], name="when"), TABLE[["price"]]
    regressor = BayesianNetworkRegressor(COSPlus()).fit(prices, when)
    predicted, spread = regressor.predict(prices, return_std=True)
    assert pd.Series(predicted).tolist() == when.tolist() and spread.dtype.kind == "m"
    low, high = regressor.predict(prices, quantiles=[0.1, 0.9]).T
    assert (low <= predicted).all() and (predicted <= high).all() and regressor.score(prices, when) == 1
    assert MarkovBlanketSelector(COSPlus()).fit(prices, when).markov_blanket_ == ["price"]
    classifier = BayesianNetworkClassifier().fit(when.to_frame(), STEPS > 200)
    assert classifier.score(when.to_frame(), STEPS > 200) > 0.95
    assert classifier.network_.sample(2)["when"].dtype == when.dtype


def test_a_network_of_binned_dates_takes_raw_ones():
    binned = Discretizer().fit_transform(TABLE)
    network = BayesianNetwork.from_data(binned, EDGES)
    assert network.log_prob(TABLE) == pytest.approx(network.log_prob(binned))
    assert network.query("price", {"when": DAYS[0]}).argmax() == 0


def test_draws_stay_within_the_range_of_the_type():
    table = TABLE.assign(when=[date.max if step > 200 else DAYS[step].date() for step in STEPS])
    assert BayesianNetwork.from_data(table, []).sample(200, random_state=0)["when"].max() == date.max


def test_a_family_is_drawn_against_dates():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    figure = BayesianNetwork.from_data(TABLE, EDGES).plot_family("price", TABLE)
    assert figure.axes[0].xaxis.get_major_formatter()(DAYS[0].timestamp()) == "2024-01-01"
    pyplot.close(figure)


@pytest.mark.parametrize(
    "damage", [{"kind": "week"}, {"unit": 1}, {"step": 7}, {"zone": "Nowhere"}, {"zone": []}, {"kind": "period"}]
)
def test_damaged_dates_are_refused(damage, tmp_path):
    BayesianNetwork.from_data(TABLE, EDGES).save(path := tmp_path / "network.json")
    document = json.loads(path.read_text())
    document["variables"][0]["dates"] |= damage
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="'when' is damaged"):
        BayesianNetwork.load(path)


def test_a_time_series_forecasts_dates():
    model = TimeSeriesLearner(estimator=COSPlus()).fit(TABLE)
    for rows in (model.forecast(TABLE, 3), model.sample(3, random_state=0)):
        assert rows["when"].dtype == TABLE["when"].dtype and rows["when"].isin(DAYS).all()


def test_an_effect_shifts_dates_by_a_duration_and_speaks_of_dates():
    found = effect([("when", "price")], TABLE, "when", "price", shift=pd.Timedelta(days=10))
    assert found.estimate == pytest.approx(10, abs=0.1) and "Raising when by 10 days" in str(found)
    with pytest.raises(ValueError, match="a Timedelta, since 'when' holds dates"):
        effect([("when", "price")], TABLE, "when", "price", shift=10)
    with pytest.warns(UserWarning, match=f"runs from {TABLE['when'].min()} to {TABLE['when'].max()}"):
        effect([("when", "price")], TABLE, "when", "price", shift=timedelta(days=200))
    account = " ".join(str(effect([("price", "when")], TABLE, "price", "when", values=(190, 200))).split())
    assert f"seconds, from {DAYS[190]} to {DAYS[200]}" in account


def test_an_effect_compares_two_dates():
    found = effect(BayesianNetwork.from_data(TABLE, EDGES), TABLE, "when", "price", values=(DAYS[190], DAYS[200]))
    assert found.estimate == pytest.approx(10, abs=0.1)
