"""Updating a network by new rows, with its own parameters as the prior.

Tables and linear regressions add the rows to their sums. Other families have no such sums, and are adjusted.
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
from ..data._floats import normal_sample
from ..inference._guarding import family_in
from ..models._flexible import Flexible
from ..models._local import LocalModel
from ..models._network import Network
from ..parameters._adjusting import Weighted, adjusted
from ..parameters._expectation import Expectation
from ..parameters._prior import imagined_rows, implied_experience
from ..parameters._quadrature import Points
from ..parameters._updating import updated, with_reserve
from ._labelled import Labelled
from ._new_states import with_new_states
from ._rows import read_rows, weighted_rows
from ._scoring import unseen_labels

_MOST_STEPS, _SETTLED = 500, 1e-9  # of exact EM; the last is a change in a row's log-density
_DRAWN_STEPS, _STEPS_PER_ROUND, _MOST_ROUNDS = 30, 3, 6  # a round also adjusts the families that are not plain
_N_DRAWN, _N_FOR_SUMS = 4000, 50_000  # rows that stand for the prior of such a family, and of a plain one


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
    rows = imagined_rows(model, _N_FOR_SUMS if lacking else _N_DRAWN) if lacking or model.chosen else None
    if rows is not None:
        experience |= {v: own.scaled(size) for v, own in implied_experience(model, lacking, rows).items()}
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


def _adjusted(prior: Network, child: int, imagined: Array, new: Weighted) -> LocalModel:
    assert prior.n_samples is not None
    rows, local = np.arange(min(imagined.shape[1], _N_DRAWN)), prior.chosen[child]
    values, inputs = family_in(prior, child, imagined, rows)
    found = adjusted(local, Weighted(values, inputs, np.full(len(rows), prior.n_samples / len(rows))), new)
    if not isinstance(found, Flexible):
        return found
    before, after = (own.at_scores(normal_sample(len(rows)), inputs) for own in (local, found))
    parents = imagined[np.ix_(np.array(prior.dag[child], np.int64), rows)]
    return replace(found, nearest=found.nearest.moved(found.parent_states, parents, before, after))


def _with_adjusted(prior: Network, model: Network, imagined: Array, completed: Array, weights: Array) -> Network:
    """``weights`` are those of each row in each family. A family that no new row knows stays as it is."""
    n_copies, chosen = completed.shape[1] // weights.shape[1], dict(prior.chosen)
    for child in prior.chosen:
        if len(rows := np.flatnonzero(shares := np.tile(weights[child] / n_copies, n_copies))):
            chosen[child] = _adjusted(
                prior, child, imagined, Weighted(*family_in(prior, child, completed, rows), shares[rows])
            )
    return replace(model, chosen=chosen)


def _settled(prior: Network, model: Network, expectation: Expectation, weights: Array) -> tuple[Network, Points]:
    """Run EM on the plain families. Without unknown values, its first step is its last."""
    shares, before = np.tile(weights / expectation.n_copies, expectation.n_copies), np.inf
    for _ in range(_STEPS_PER_ROUND if model.chosen else _MOST_STEPS if expectation.is_exact else _DRAWN_STEPS):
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
    if fixed := [v for v, local in network.model.chosen.items() if not local.n_adjustments]:
        raise ValueError(
            f"update cannot change the {network.model.chosen[fixed[0]].name} model of {network.labels[fixed[0]]!r}."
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
    n_rounds = math.ceil(_MOST_ROUNDS * weights.sum() / (size + weights.sum()))
    for _ in range(1 if is_direct or not prior.chosen else n_rounds):
        model, points = _settled(prior, model, expectation, weights)
        if imagined is not None and prior.chosen:
            completed = expectation.completed(model, points)[:, : len(weights) if is_direct else None]
            model = _with_adjusted(prior, model, imagined, completed, counts * weights)
    return network.with_model(replace(model, n_samples=float(size + weights.sum())))
