"""Scoring rows by a network whose measurements have guards, of which the engines know nothing.

A family that is known in full is mixed with its guard exactly. The measurements with an unknown parent are mixed as
one: either all follow their models, or all fall back. That loses a little probability, and keeps the engines exact.
"""

import math

import numpy as np

from .._utils._typing import Array
from ..models._network import Network
from ._engine import Engine


def known_families(model: Network, is_known: Array) -> Array:
    """Mark, as (variable, row), the known values whose parents are known too. A constant always is."""
    is_known_parent = is_known | (~model.is_continuous & (model.n_states == 1))[:, None]
    return is_known & np.array([is_known_parent[list(parents)].all(axis=0) for parents in model.dag])


def family_in(model: Network, variable: int, values: Array, rows: Array) -> tuple[Array, Array]:
    """Return the values and the inputs of a family, in some of the rows that `known_families` marks."""
    members = np.array([variable, *model.dag[variable]])
    family = np.nan_to_num(values[np.ix_(members, rows)].astype(float, copy=False))
    return family[0], model.as_inputs(variable, family[1:])


def family_log_densities(model: Network, variable: int, values: Array, rows: Array) -> Array:
    own, inputs = family_in(model, variable, values, rows)
    with np.errstate(all="ignore"):  # far values overflow
        logs = model.local(variable).log_density(own, inputs)
    return model.guards[variable].mix(logs, own) if variable in model.guards else logs


def guarded_log_probabilities(engine: Engine, values: Array, forced: Array | None) -> Array:
    """``forced`` marks, as (variable, row), the known values whose own probabilities are left out."""
    model, is_known = engine.model, ~np.isnan(values)
    forced = np.zeros_like(is_known) if forced is None else forced
    is_guarded = is_known & ~forced & np.isin(np.arange(len(values)), list(model.guards))[:, None]
    is_whole = is_guarded & known_families(model, is_known)
    is_partial, (totals, kept, fallen) = is_guarded & ~is_whole, np.zeros((3, values.shape[1]))
    for variable, guard in model.guards.items():
        rows = np.flatnonzero(is_whole[variable])
        totals[rows] += family_log_densities(model, variable, values, rows)
        if len(rows := np.flatnonzero(is_partial[variable])):
            kept[rows] += math.log1p(-guard.share)
            fallen[rows] += guard.log_fallback(values[variable, rows])

    def add_others(logs: Array, rows: Array, left_out: Array) -> None:
        if len(rows := rows[(is_known & ~left_out)[:, rows].any(axis=0)]):
            logs[rows] += engine.log_probabilities(values[:, rows], left_out[:, rows])

    rows = np.flatnonzero(is_partial.any(axis=0))
    add_others(kept, np.arange(len(kept)), forced | is_whole)
    add_others(fallen, rows, forced | is_guarded)
    kept[rows] = np.logaddexp(np.fmax(kept[rows], -np.inf), fallen[rows])
    return totals + kept
