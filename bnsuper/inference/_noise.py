"""A value's *noise*: its place in its own distribution, which it keeps when its parents change."""

import numpy as np
from scipy.special import ndtr, ndtri

from .._utils._typing import Array
from ..models._network import Network

_LEAST_PROBABILITY = 1e-300


def _order_of_states(model: Network, variable: int) -> Array:
    return model.levels[variable].argsort() if variable in model.levels else np.arange(model.n_states[variable])


def noise_of(model: Network, variable: int, values: Array, inputs: Array, levels: Array) -> Array:
    """Return normal scores. A state or a rounded number has a stretch of them, in which ``levels`` pick one."""
    local = model.local(variable)
    if model.is_continuous[variable]:
        scores, steps = local.residuals(values, inputs), local.steps(values, inputs)
        sign = np.where(scores > 0, -1, 1)  # work in the lower tail, where small probabilities keep their digits
        within = ndtr(sign * scores) + sign * (levels - 0.5) * steps
        return np.where((steps > 0) & (within > 0), sign * ndtri(within.clip(_LEAST_PROBABILITY)), scores)
    order, rows = _order_of_states(model, variable), np.arange(len(values))
    weights, places = local.probabilities(inputs)[:, order], order.argsort()[values.astype(np.int64)]
    return ndtri((weights.cumsum(axis=1)[rows, places] - (1 - levels) * weights[rows, places]).clip(1e-15, 1 - 1e-15))


def from_noise(model: Network, variable: int, scores: Array, inputs: Array) -> Array:
    """Undo `noise_of`, perhaps with other inputs."""
    local = model.local(variable)
    if model.is_continuous[variable]:
        return local.at_scores(scores, inputs)
    order = _order_of_states(model, variable)
    below = local.probabilities(inputs)[:, order[:-1]].cumsum(axis=1)
    return order[(below <= ndtr(scores)[:, None]).sum(axis=1)].astype(float)


def rerun_race(codes: Array, old: Array, new: Array, waits: Array) -> Array:
    """Return the states that would have occurred under other probabilities (Oberst and Sontag, 2019).

    Each state waits a random time, divided by its probability, and the first to arrive occurs. That needs no order of
    the states. ``waits`` are standard exponential, as (row, state), and are first made to agree with ``codes``.
    """
    rows, winners = np.arange(len(codes)), codes.astype(np.int64)
    own = waits + waits[rows, winners, None] * old
    own[rows, winners] = waits[rows, winners] * old[rows, winners]
    return (own / np.maximum(new, _LEAST_PROBABILITY) + (new == 0) * 1e300).argmin(axis=1).astype(float)
