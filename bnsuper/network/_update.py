"""Updating a network by new rows, with its own parameters as the prior.

Tables and linear regressions add the rows to their sums. Other families have no such sums, and are fitted again to
the new rows together with rows drawn from the network, which count as the prior.
"""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from .._utils._checks import check_number
from .._utils._typing import Array
from .._utils._warnings import listing
from ..data._columns import column_labels
from ..data._dataset import Dataset
from ..data._floats import with_floats
from ..data._measurements import Measurements
from ..inference._guarding import family_in
from ..models._guard import Guard
from ..models._network import Network
from ..models._shrunken import Shrunken
from ..parameters._choosing import as_searched
from ..parameters._expectation import Expectation
from ..parameters._prior import imagined_rows, implied_experience
from ..parameters._quadrature import Points
from ..parameters._updating import updated, with_reserve
from ..scores._criteria import bic_penalty
from ..stats._statistics import Statistics
from ._labelled import Labelled
from ._new_states import with_new_states
from ._rows import read_rows, weighted_rows
from ._scoring import unseen_labels

_MOST_STEPS, _SETTLED = 500, 1e-9  # of exact EM; the last is a change in a row's log-density
_DRAWN_STEPS, _STEPS_PER_REFIT, _MOST_REFITS = 30, 3, 4


def _as_prior(model: Network, prior_size: Any) -> tuple[Network, Array | None]:
    """Return it with the experience of so many rows in each plain family, and with drawn rows if it needs any."""
    if prior_size is None and model.n_samples is None:
        raise ValueError(
            "This network does not know how many rows it rests on, as one that was written by hand does not. Say with "
            "prior_size how many rows its parameters are worth."
        )
    size: Any = model.n_samples if prior_size is None else prior_size
    check_number("prior_size", size, 0, above_low=True)
    experience = {v: own.scaled(size / model.n_samples) for v, own in model.experience.items() if model.n_samples}
    lacking = [v for v in range(len(model.dag)) if v not in model.chosen and v not in experience]
    rows = imagined_rows(model, size) if lacking or model.chosen or model.guards else None
    if rows is not None:
        experience |= {v: own.scaled(size) for v, own in implied_experience(model, lacking, rows).items()}
        rows = np.array([model.snapped(variable, own) for variable, own in enumerate(rows)])
    experience = {v: with_reserve(model.parameters[v], own) for v, own in experience.items() if v not in model.chosen}
    return replace(model, n_samples=float(size), experience=experience), rows


def _with_sums(prior: Network, model: Network, points: Points, counts: Array, weights: Array) -> Network:
    """Update the plain families of ``prior``, and keep the others of ``model``."""
    parameters, experience, stacked = list(prior.parameters), {}, points.stacked()
    for child, own in prior.experience.items():
        is_hidden = not points.hidden.keys().isdisjoint((child, *prior.dag[child]))
        shares = ((points.shares if is_hidden else 1) * weights * counts[child]).ravel()
        family = family_in(prior, child, stacked, rows := np.flatnonzero(shares))
        parameters[child], experience[child] = updated(prior.local(child), own, *family, shares[rows])  # type: ignore[arg-type]
    return replace(model, parameters=parameters, experience=experience)


def _pooled(prior: Network, imagined: Array, values: Array, weights: Array, counts: Array) -> Dataset:
    """Join the drawn rows of the prior to complete copies of the new ones."""
    assert prior.n_samples is not None
    n_copies, continuous = values.shape[1] // len(weights), np.flatnonzero(prior.is_continuous).tolist()
    both = np.hstack([imagined, values])
    weights = np.append(
        np.full(imagined.shape[1], prior.n_samples / imagined.shape[1]), np.tile(weights / n_copies, n_copies)
    )
    is_set = None if counts.all() else np.pad(~np.tile(counts, n_copies), ((0, 0), (imagined.shape[1], 0)))
    # Two bins mark a measurement that varies, where no child needs others.
    cuts = tuple(prior.cuts[v] if len(prior.cuts[v]) else np.array([both[v].mean()]) for v in continuous)
    n_states = prior.n_states.copy()
    n_states[continuous] = [len(own) + 1 if np.ptp(both[v]) else 1 for v, own in zip(continuous, cuts)]
    measurements = Measurements(both[continuous]) if continuous else None
    no_codes = np.broadcast_to(np.int32(0), both.shape)
    like = Dataset(no_codes, n_states, 1, tuple(continuous), measurements, cuts, weights, is_set, prior.levels)
    return as_searched(prior.dag, with_floats(like, both))


def _refitted(network: Labelled, model: Network, pooled: Dataset, noise: float, is_seen: Array) -> Network:
    """``noise`` is that of the pooled rows, against as many real ones. A family that no new row knows stays."""
    statistics, chosen = Statistics(pooled), dict(model.chosen)
    for child in (v for v in model.chosen if is_seen[v]):
        kind = type(chosen[child]) if chosen[child].offsets is None else Shrunken
        # Draws are less noisy than rows. At the full charge a family could lose terms at each update.
        for share in (1, math.sqrt(noise), noise):
            local = kind.fit(statistics, child, model.dag[child], share * bic_penalty(statistics))
            if local is None or local.n_parameters >= chosen[child].n_parameters:
                break
        if local is None:
            raise ValueError(
                f"The {chosen[child].name} model of {network.labels[child]!r} cannot be fitted to so few rows. Raise "
                "prior_size, or fit the network again with local_models='plain'."
            )
        chosen[child] = local
    guards = {v: Guard.fit(pooled, v) if is_seen[v] else own for v, own in model.guards.items()}
    return replace(model, chosen=chosen, guards=guards)


def _settled(prior: Network, model: Network, expectation: Expectation, weights: Array) -> tuple[Network, Points]:
    """Run EM on the plain families. Without unknown values, its first step is its last."""
    shares, before = np.tile(weights / expectation.n_copies, expectation.n_copies), np.inf
    for _ in range(_STEPS_PER_REFIT if model.chosen else _MOST_STEPS if expectation.is_exact else _DRAWN_STEPS):
        points = expectation.points(model)
        model = _with_sums(prior, model, points, expectation.counts, shares)
        if expectation.is_exact and (not expectation.hidden or np.abs(points.logs - before).max() < _SETTLED):
            break
        before = points.logs  # type: ignore[assignment]
    return model, points


def update(network: Labelled, X: Any, prior_size: Any, sample_weight: Any, interventions: Any) -> Labelled:
    if network.units is not None:
        raise ValueError(
            f"update cannot add to the offsets of the units in {network.units.column!r}. Fit again on all the rows."
        )
    table, columns = network.align(X)
    if set(column_labels(table)).isdisjoint(columns.values()):
        raise ValueError(f"X has no column for any variable of the network: {listing(network.labels)}.")
    table, weights, is_set = weighted_rows(network, table, columns, sample_weight, interventions)
    prior, imagined = _as_prior(network.model, prior_size)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # here a label that is new is no unknown
        network, rows = network.with_model(prior), read_rows(network, table, columns, warns=False)
    if not table.shape[0]:
        return network
    if rows.unseen.any():
        network, places = with_new_states(network, unseen_labels(network, table, columns, rows.unseen))
        prior, rows = network.model, read_rows(network, table, columns)
        for variable, own in places.items() if imagined is not None else ():
            imagined[variable] = own[imagined[variable].astype(np.int64)]  # type: ignore[index]
    expectation, model = Expectation(prior.dag, prior.n_states, prior.is_continuous, rows.values, is_set), prior
    counts, size = expectation.counts[:, : len(weights)], prior.n_samples or 0.0
    is_direct = expectation.is_exact and not expectation.hidden
    # Rows that are a small part of all move the families too little to change their own completions.
    n_refits = math.ceil(_MOST_REFITS * weights.sum() / (size + weights.sum()))
    for _ in range(1 if is_direct or not prior.chosen else n_refits):
        model, points = _settled(prior, model, expectation, weights)
        if imagined is not None and (prior.chosen or prior.guards):
            completed = expectation.completed(model, points)[:, : len(weights) if is_direct else None]
            pooled = _pooled(prior, imagined, completed, weights, counts)
            noise = (weights.sum() + size * min(size / imagined.shape[1], 1)) / (weights.sum() + size)
            model = _refitted(network, model, pooled, noise, np.asarray(counts.any(axis=1)))
    return network.with_model(replace(model, n_samples=float(size + weights.sum())))
