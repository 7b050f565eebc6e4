"""A fitted time series as JSON: its network as `BayesianNetwork.save` writes it, and how to read a table."""

import json
import math
from typing import Any

from ..formats._json import read_document, read_json, read_label, reporting_damage, write_json, write_label
from ..models._local import read_array, read_count
from ..network._building import from_description
from ._calendar import SCALES, Calendar
from ._inputs import Inputs
from ._layout import lagged_names
from ._levels import Level
from ._model import SeriesModel
from ._seasons import Season

_FORMAT, _VERSION = "bnsuper.TimeSeriesLearner", 2


def _write_level(level: Level) -> dict[str, Any]:
    return level._asdict() | {
        "known": [[write_label(unit), *totals] for unit, totals in level.known.items()],
        "seasonal": [season._asdict() | {"slopes": slopes} for season, slopes in level.seasonal],
    }


def write_series(model: SeriesModel, instantaneous: bool) -> str:
    head = {
        "format": _FORMAT,
        "version": _VERSION if model.inputs.count else 1,  # the oldest that can hold it
        "columns": list(map(write_label, model.columns)),
        "time": write_label(model.time),
        "unit": write_label(model.unit),
        "fitted_steps": model.n_fitted,
        "instantaneous": bool(instantaneous),
        "step": model.calendar and {**model.calendar._asdict(), "first": write_label(model.first_time)},
        "strengths": list(model.strengths),
    }
    if model.inputs.count:
        head["seasons"] = [season._asdict() for season in model.inputs.seasons]
        head["levels"] = list(map(_write_level, model.inputs.levels))
    return f'{json.dumps(head)[:-1]}, "network":\n{write_json(model.network.description())}}}\n'


def _read_season(stored: dict[str, Any]) -> Season:
    period = "year" if stored["period"] == "year" else float(read_array(stored, "period"))
    season = Season(stored["shape"], period, read_count(stored, "harmonic"))
    if season.shape not in ("sin", "cos", "weekday", "hour", "trend") or (period != "year" and float(period) < 2):
        raise ValueError(f"{stored!r} is no season.")
    return season


def _read_level(stored: dict[str, Any]) -> Level:
    mean, prior_steps = (float(read_array(stored, key)) for key in ("mean", "prior_steps"))
    if prior_steps <= 0:
        raise ValueError("the prior_steps of a level must be positive.")
    known = {read_label(unit): (float(total), float(count)) for unit, total, count in stored["known"]}
    seasons = [(_read_season(own), own) for own in stored["seasonal"]]
    seasonal = tuple((season, tuple(read_array(own, "slopes", len(season.states) or 1))) for season, own in seasons)
    scale = tuple(read_array(stored, "scale", None))
    return Level(read_count(stored, "variable"), scale, mean, prior_steps, known, seasonal)


def _read_model(document: dict[str, Any]) -> SeriesModel:
    columns, (time, unit) = (
        tuple(map(read_label, document["columns"])),
        map(read_label, map(document.__getitem__, ("time", "unit"))),
    )
    labels = tuple(label for label in columns if label is None or label not in (time, unit))
    network, calendar, first = from_description(read_json(json.dumps(document["network"]).encode())), None, None
    inputs = Inputs()
    if document["version"] > 1:
        inputs = Inputs(tuple(map(_read_season, document["seasons"])), tuple(map(_read_level, document["levels"])))
    n_variables = len(labels) + inputs.count
    max_lag = len(network.labels) // n_variables - 1
    names = lagged_names((*labels, *network.labels[len(labels) : n_variables]), max_lag)
    if max_lag < 1 or network.labels != names or any(network.dag[len(labels) :]):
        raise ValueError("its network is not one of its columns and their lags.")
    states = list(network.states.values())
    if states != states[:n_variables] * (max_lag + 1):
        raise ValueError("the lags of a variable differ in their states.")
    if (inputs.seasons and time is None) or any(len(own.scale) != len(states[own.variable]) for own in inputs.levels):
        raise ValueError("its seasons need times, and each level a number for each state of its variable.")
    if time is not None:
        step = document["step"]
        calendar, first = Calendar(step["scale"], float(step["step"])), read_label(step["first"])
        if calendar.scale not in SCALES or not 0 < calendar.step < math.inf:
            raise ValueError(f"{step!r} is no step of time.")
    strengths, n_fitted = tuple(map(float, document.get("strengths", []))), max(read_count(document, "fitted_steps"), 1)
    model = SeriesModel(network, labels, columns, time, unit, calendar, first, n_fitted, inputs, strengths)
    if len(strengths) not in (0, len(model.links)):
        raise ValueError("it needs a strength for each link.")
    return model


def read_series(content: bytes) -> tuple[SeriesModel, bool]:
    """Also return whether links within a step were allowed."""
    document = read_document(content, _FORMAT, _VERSION)
    with reporting_damage():
        return _read_model(document), bool(document["instantaneous"])
