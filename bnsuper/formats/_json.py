"""Writing a network as JSON, and reading it back. doc/json_format.rst specifies every version."""

import datetime
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from .._utils._sizes import check_n_variables
from .._utils._typing import Array
from ..data._columns import plain
from ..data._dates import DAY, Dates, name_of_zone
from ..data._dtypes import ordered_dtype
from ..models._experience import Experience
from ..models._guard import Guard
from ..models._kinds import KINDS
from ..models._local import LocalModel, Signature, read_array, read_count
from ..models._unit_offsets import UnitOffsets
from ._description import Description
from ._migration import flexible_from_version_3

_FORMAT, _VERSION = "bnsuper.BayesianNetwork", 5
_DAMAGE = (TypeError, LookupError, ArithmeticError, RecursionError)  # what reading a wrong structure raises


class _Codec(NamedTuple):
    kind: type
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def _write_moment(moment: datetime.datetime) -> list[Any]:
    """An offset alone would lose the name of the zone."""
    return [moment.isoformat(), name_of_zone(moment.tzinfo)]


def _in_zone(moment: datetime.datetime, zone: str | None) -> Any:
    return moment if zone is None else moment.astimezone(ZoneInfo(zone))


_CODECS = {
    "tuple": _Codec(tuple, lambda x: [write_label(item) for item in x], lambda x: tuple(map(read_label, x))),
    "float": _Codec(float, repr, float),  # JSON has no infinity, and tools rewrite 1.0 as 1
    "bytes": _Codec(bytes, bytes.hex, bytes.fromhex),
    "decimal": _Codec(Decimal, str, Decimal),
    "date": _Codec(datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": _Codec(datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "datetime": _Codec(
        datetime.datetime, _write_moment, lambda x: _in_zone(datetime.datetime.fromisoformat(x[0]), x[1])
    ),
    "timedelta": _Codec(
        datetime.timedelta, lambda x: [x.days, x.seconds, x.microseconds], lambda x: datetime.timedelta(*x)
    ),
    "pandas.Timestamp": _Codec(
        pd.Timestamp, lambda x: [*_write_moment(x), x.unit], lambda x: _in_zone(pd.Timestamp(x[0]), x[1]).as_unit(x[2])
    ),
    "pandas.Timedelta": _Codec(
        pd.Timedelta, lambda x: [int(x.to_numpy().astype(np.int64)), x.unit], lambda x: pd.Timedelta(np.timedelta64(*x))
    ),
    "pandas.Period": _Codec(pd.Period, lambda x: [x.ordinal, x.freqstr], lambda x: pd.Period(ordinal=x[0], freq=x[1])),
    "pandas.Interval": _Codec(
        pd.Interval,
        lambda x: [write_label(x.left), write_label(x.right), x.closed],
        lambda x: pd.Interval(read_label(x[0]), read_label(x[1]), x[2]),
    ),
}
_NAMES = {codec.kind: name for name, codec in _CODECS.items()}
_NATIVE = (str, int, bool, type(None))


def write_label(label: Any) -> Any:
    label = plain(label)
    if type(label) in _NATIVE:
        return label
    if type(label) not in _NAMES:
        raise TypeError(
            f"The label {label!r} cannot be saved, because a file cannot keep its type, {type(label).__name__}. Use "
            "strings, numbers, tuples, dates or intervals."
        )
    name = _NAMES[type(label)]
    return {name: _CODECS[name].write(label)}


def read_label(stored: Any) -> Any:
    if type(stored) in _NATIVE:
        return stored
    if not isinstance(stored, dict) or len(stored) != 1 or not stored.keys() <= _CODECS.keys():
        raise ValueError(f"{stored!r} is not a label.")
    ((name, value),) = stored.items()
    return _CODECS[name].read(value)


def _write_variable(network: Description, i: int) -> dict[str, Any]:
    variable: dict[str, Any] = {"name": write_label(network.names[i])}
    if i in network.cuts:
        variable |= {"continuous": True, "cuts": network.cuts[i].tolist()}
    else:
        variable["states"] = list(map(write_label, network.states[i]))
    variable["parents"] = list(network.parents[i])
    if i in network.chosen:
        return variable | {"kind": network.chosen[i].kind, "model": network.chosen[i].write()}
    return variable | {"table": network.parameters[i].tolist()}


def _write_dates(dates: Dates) -> dict[str, Any]:
    zone: str | float | None = name_of_zone(dates.zone)
    if zone is None and dates.zone is not None:
        zone = pd.Timestamp("2000", tz=dates.zone).utcoffset().total_seconds()
    return dates._asdict() | {"zone": zone}


def _read_dates(stored: Any, is_continuous: bool) -> Dates:
    if not is_continuous or not isinstance(stored, dict):
        raise ValueError("its dates must be an object, and the variable continuous.")
    kind, unit, step, phase, zone, frequency = (stored[key] for key in Dates._fields)
    if kind not in ("timestamp", "date", "period") or unit not in ("s", "ms", "us", "ns"):
        raise ValueError("its dates have an unknown kind or unit.")
    if type(step) is not int or type(phase) is not int or not 0 <= phase < step or DAY % step:
        raise ValueError("its dates need a step of microseconds that divides a day, and a phase below it.")
    if kind == "period":
        pd.PeriodDtype(str(frequency))  # which refuses an unknown one
    if zone is not None:
        zone = ZoneInfo(zone) if isinstance(zone, str) else datetime.timezone(datetime.timedelta(seconds=zone))
    return Dates(kind, unit, step, phase, zone, frequency)


def _write_optional(network: Description, i: int) -> dict[str, Any]:
    """Return the keys that a reader may ignore, and still have every local model."""
    optional: dict[str, Any] = {}
    for key, edges in (("settled_parents", network.settled), ("shaped_parents", network.shaped)):
        if parents := [parent for parent in network.parents[i] if (parent, i) in edges]:
            optional[key] = parents
    if i in network.tiers:
        optional["tier"] = network.tiers[i]
    if i in network.hidden:
        optional["hidden"] = True
    if i in network.experience:
        optional["experience"] = network.experience[i].write()
    if i in network.guards:
        optional["guard"] = network.guards[i].write()
    if isinstance(dtype := network.dtypes.get(i), pd.CategoricalDtype):
        optional["ordered_categories"] = list(map(write_label, dtype.categories))
    elif isinstance(dtype, Dates):
        optional["dates"] = _write_dates(dtype)
    elif dtype is not None:
        optional["dtype"] = dtype.name
    return optional


def _read_settled(variable: dict[str, Any], key: str, label: Any) -> list[int]:
    settled = variable.get(key, [])
    if not isinstance(settled, list) or not all(type(i) is int and i in variable["parents"] for i in settled):
        raise ValueError(f"the {key} of {label!r} must be a list of some of its parents.")
    return settled


@contextmanager
def _naming_damage(label: Any) -> Iterator[None]:
    try:
        yield
    except (ValueError, *_DAMAGE) as error:
        reason = f"it lacks {error}." if isinstance(error, KeyError) else error
        raise ValueError(f"the entry of {label!r} is damaged: {reason}") from error


def _read_guard(stored: Any, is_continuous: bool) -> Guard:
    if not is_continuous or not isinstance(stored, dict):
        raise ValueError("a guard must be an object, and its variable continuous.")
    return Guard.read(stored)


def _read_dtype(variable: dict[str, Any], label: Any, states: tuple[Any, ...]) -> Any:
    if "ordered_categories" in variable:
        stored = variable["ordered_categories"]
        categories = list(map(read_label, stored)) if isinstance(stored, list) else []
        if not states or not set(states) <= set(categories) or len(set(categories) - {None}) < len(categories):
            raise ValueError(f"the ordered_categories of {label!r} must be distinct, and include its states.")
        return ordered_dtype(categories)
    if "dtype" not in variable:
        return None
    if variable["dtype"] not in ("bool", "boolean") or set(map(type, states)) != {bool}:
        raise ValueError(f'the dtype of {label!r} must be "bool" or "boolean", and its states true or false.')
    return pd.api.types.pandas_dtype(variable["dtype"])


def _write_units(units: UnitOffsets) -> dict[str, Any]:
    return {
        "column": write_label(units.column),
        "labels": list(map(write_label, units.labels)),
        "sizes": units.sizes.tolist(),
        "constant": sorted(units.constant),
        "families": [{"variable": v, "kind": own.kind, "model": own.write()} for v, own in units.families.items()],
    }


def write_json(network: Description) -> str:
    variables = [_write_variable(network, i) | _write_optional(network, i) for i in range(len(network.names))]
    for child, local in (*network.chosen.items(), *(network.units.families.items() if network.units else ())):
        for parent in (network.parents[child][place] for place in local.by_value):
            variables[parent]["levels"] = network.levels[parent].tolist()
    lines, units = ",\n".join(map(json.dumps, variables)), ""
    # The oldest version that can hold it, so that older releases read what they can.
    version = max((local.file_version for local in network.chosen.values()), default=2 if network.cuts else 1)
    if network.units is not None:
        version, units = 5, f', "units":\n{json.dumps(_write_units(network.units))}'
    size = "" if network.n_samples is None else f', "n_samples": {float(network.n_samples)!r}'
    return f'{{"format": "{_FORMAT}", "version": {version}, "variables": [\n{lines}\n]{size}{units}}}\n'


def _read_variables(variables: list[Any], version: int) -> Description:
    check_n_variables(len(variables))
    labels = [read_label(variable["name"]) for variable in variables]
    if len(set(labels)) < len(labels):
        raise ValueError("two variables have the same name.")
    cuts: dict[int, Any] = {}
    dtypes: dict[int, Any] = {}
    settled: set[tuple[int, int]] = set()
    shaped: set[tuple[int, int]] = set()
    guards: dict[int, Guard] = {}
    tiers: dict[int, int] = {}
    experience: dict[int, Experience] = {}
    network = Description(labels, [], [], [], cuts, dtypes=dtypes, guards=guards, tiers=tiers, experience=experience)
    for position, (label, variable) in enumerate(zip(labels, variables)):
        is_continuous = version > 1 and variable.get("continuous", False)
        if type(is_continuous) is not bool or (is_continuous and "states" in variable):
            raise ValueError(f'{label!r} must have either states or "continuous": true.')
        own = "cuts" if is_continuous else "states"
        if version > 2 and ("table" in variable) == ("model" in variable):
            raise ValueError(f"{label!r} must have either a table or a model.")
        table = variable["table"] if version < 3 else variable.get("table", [])
        if not all(isinstance(listed, list) for listed in (variable[own], variable["parents"], table)):
            raise ValueError(f"the {own}, parents and table of {label!r} must be lists.")
        if not all(type(i) is int and 0 <= i < len(labels) for i in variable["parents"]):
            raise ValueError(f"the parents of {label!r} must be positions of variables.")
        if not all(type(cell) in (int, float) for row in table for cell in row):
            raise ValueError(f"the table of {label!r} must hold numbers.")
        if len(set(map(len, table))) > 1:
            raise ValueError(f"the rows of the table of {label!r} differ in length.")
        if is_continuous:
            if not all(type(cut) in (int, float) for cut in variable["cuts"]):
                raise ValueError(f"the cuts of {label!r} must be numbers.")
            cuts[position] = np.array(variable["cuts"], float)
        network.states.append(() if is_continuous else tuple(map(read_label, variable["states"])))
        network.parents.append(tuple(variable["parents"]))
        network.parameters.append(np.array(table, float))
        for key, edges in (("settled_parents", settled), ("shaped_parents", shaped)):
            edges.update((parent, position) for parent in _read_settled(variable, key, label))
        if "tier" in variable:
            with _naming_damage(label):
                tiers[position] = read_count(variable, "tier")
        if type(variable.get("hidden", False)) is not bool:
            raise ValueError(f'"hidden" must be true or false for {label!r}.')
        if "experience" in variable:
            with _naming_damage(label):
                shape = network.parameters[-1].shape
                experience[position] = Experience.read(variable["experience"], shape, is_continuous)
        if "guard" in variable:
            with _naming_damage(label):
                guards[position] = _read_guard(variable["guard"], is_continuous)
        if (dtype := _read_dtype(variable, label, network.states[-1])) is not None:
            dtypes[position] = dtype
        if "dates" in variable:
            with _naming_damage(label):
                dtypes[position] = _read_dates(variable["dates"], is_continuous)
    hidden = frozenset(position for position, variable in enumerate(variables) if variable.get("hidden"))
    network = network._replace(settled=frozenset(settled), shaped=frozenset(shaped), hidden=hidden)
    return _with_models(network, variables, version) if version > 2 else network


def _read_model(variable: dict[str, Any], signature: Signature, version: int) -> LocalModel:
    kinds = {kind.kind: kind for kind in KINDS}
    if not isinstance(variable["kind"], str) or variable["kind"] not in kinds:
        raise ValueError(f"its kind, {variable['kind']!r}, is unknown. If a newer release wrote it, upgrade bnsuper.")
    if not isinstance(variable["model"], dict):
        raise ValueError("its model must be an object.")
    is_outdated = version == 3 and variable["kind"] == "flexible"
    stored = flexible_from_version_3(variable["model"]) if is_outdated else variable["model"]
    return kinds[variable["kind"]].read(stored, signature)


def _count_states(network: Description) -> list[int]:
    return [0 if i in network.cuts else max(len(states), 1) for i, states in enumerate(network.states)]


def _read_units(stored: dict[str, Any], network: Description) -> UnitOffsets:
    column, labels = read_label(stored["column"]), tuple(map(read_label, stored["labels"]))
    sizes, n_states, families = read_array(stored, "sizes", len(labels)), _count_states(network), {}
    if column in network.names or not 0 < len(set(labels)) == len(labels) or (sizes < 1).any():
        raise ValueError("its units need a column that is no variable, distinct labels, and a row each.")
    for family in stored["families"]:
        with _naming_damage(network.names[child := read_count(family, "variable")]):
            parents = network.parents[child]
            local = _read_model(family, Signature(n_states[child], (*(n_states[p] for p in parents), 0)), 5)
            if local.offsets is None or local.offsets.input != len(parents):
                raise ValueError("its model for the known units must have offsets as its last input.")
            if any(parents[place] not in network.levels for place in local.by_value):
                raise ValueError("its model for the known units reads a parent by value that has no levels.")
            families[child] = local
    constant = frozenset(range(len(n_states))).intersection(stored["constant"])
    return UnitOffsets(column, labels, sizes.astype(np.int64), constant, families)


def _with_models(network: Description, variables: list[Any], version: int) -> Description:
    n_states = _count_states(network)
    chosen: dict[int, LocalModel] = {}
    levels: dict[int, Array] = {}
    for i, (label, parents, variable) in enumerate(zip(network.names, network.parents, variables)):
        with _naming_damage(label):
            if "levels" in variable and n_states[i]:
                levels[i] = read_array(variable, "levels", n_states[i])
            if "model" in variable:
                chosen[i] = _read_model(variable, Signature(n_states[i], tuple(n_states[p] for p in parents)), version)
                by_value = (parents[place] for place in chosen[i].by_value)
                if bare := [p for p in by_value if "levels" not in variables[p] or not n_states[p]]:
                    raise ValueError(f"its model reads {network.names[bare[0]]!r} by value, which has no levels.")
    return network._replace(chosen=chosen, levels=levels)


def read_document(content: bytes, kind: str, newest: int) -> dict[str, Any]:
    """Parse a file, and check its format and version."""
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"it is truncated, or is not JSON ({error}). For other formats, use from_bif or its like."
        ) from error
    if not isinstance(document, dict) or document.get("format") != kind:
        found = str(document.get("format")) if isinstance(document, dict) else ""
        advice = f" Use {found}.load." if found.startswith("bnsuper.") else ""
        raise ValueError(f"it was not written by {kind.removeprefix('bnsuper.')}.save.{advice}")
    version = document.get("version")
    if type(version) is int and version > newest:
        raise ValueError(f"its format version, {version}, is newer than this release reads. Upgrade bnsuper.")
    if type(version) is not int or version < 1:
        raise ValueError(f"{version!r} is not a format version.")
    return document


@contextmanager
def reporting_damage() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise ValueError(f"it is damaged ({type(error).__name__}: {error}).") from error


def read_json(content: bytes) -> Description:
    document = read_document(content, _FORMAT, _VERSION)
    with reporting_damage():
        network = _read_variables(document["variables"], document["version"])
        if "n_samples" in document:
            if (n_samples := float(read_array(document, "n_samples"))) <= 0:
                raise ValueError("its n_samples must be positive.")
            network = network._replace(n_samples=n_samples)
        has_units = document["version"] > 4 and "units" in document
        return network._replace(units=_read_units(document["units"], network)) if has_units else network
