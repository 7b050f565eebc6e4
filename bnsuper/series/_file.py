"""A fitted time series as JSON: its network as `BayesianNetwork.save` writes it, and how to read a table."""

import json
import math
from typing import Any

from ..formats._json import DAMAGE, read_document, read_json, read_label, write_json, write_label
from ..models._local import read_count
from ..network._building import from_description
from ._calendar import SCALES, Calendar
from ._layout import lagged_names
from ._model import SeriesModel

_FORMAT, _VERSION = "bnsuper.TimeSeriesLearner", 1


def write_series(model: SeriesModel, instantaneous: bool) -> str:
    head = {
        "format": _FORMAT,
        "version": _VERSION,
        "columns": list(map(write_label, model.columns)),
        "time": write_label(model.time),
        "unit": write_label(model.unit),
        "fitted_steps": model.n_fitted,
        "instantaneous": bool(instantaneous),
        "step": model.calendar and {**model.calendar._asdict(), "first": write_label(model.first_time)},
    }
    return f'{json.dumps(head)[:-1]}, "network":\n{write_json(model.network.description())}}}\n'


def _read_model(document: dict[str, Any]) -> SeriesModel:
    columns, (time, unit) = (
        tuple(map(read_label, document["columns"])),
        map(read_label, map(document.__getitem__, ("time", "unit"))),
    )
    labels = tuple(label for label in columns if label is None or label not in (time, unit))
    network, calendar, first = from_description(read_json(json.dumps(document["network"]).encode())), None, None
    max_lag = len(network.labels) // len(labels) - 1
    if max_lag < 1 or network.labels != lagged_names(labels, max_lag) or any(network.dag[len(labels) :]):
        raise ValueError("its network is not one of its columns and their lags.")
    states = list(network.states.values())
    if states != states[: len(labels)] * (max_lag + 1):
        raise ValueError("the lags of a variable differ in their states.")
    if time is not None:
        step = document["step"]
        calendar, first = Calendar(step["scale"], float(step["step"])), read_label(step["first"])
        if calendar.scale not in SCALES or not 0 < calendar.step < math.inf:
            raise ValueError(f"{step!r} is no step of time.")
    return SeriesModel(
        network, labels, columns, time, unit, calendar, first, max(read_count(document, "fitted_steps"), 1)
    )


def read_series(content: bytes) -> tuple[SeriesModel, bool]:
    """Also return whether links within a step were allowed."""
    document = read_document(content, _FORMAT, _VERSION)
    try:
        return _read_model(document), bool(document["instantaneous"])
    except DAMAGE as error:
        raise ValueError(f"it is damaged ({type(error).__name__}: {error}).") from error
