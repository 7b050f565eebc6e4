"""Updating a family that has no sufficient statistics. Its form stays, and the numbers in it move.

They maximise the log-likelihood of the new rows, plus what so many rows of the old family would have on average.
Draws stand for that average. Their own chance gradient is taken out, so that without new rows nothing would move.
"""

from typing import NamedTuple

import numpy as np

from .._utils._typing import Array
from ..models._local import LocalModel

_NUDGE, _RIDGE = 1e-4, 0.1  # the ridge keeps a step finite along what no row tells
_MOST_STEPS, _MOST_STRIDE, _N_LENGTHS, _TOLERANCE = 20, 2.0, 8, 1e-3
_LEAST_LOG = -1e4  # of a row that the family rules out


class Weighted(NamedTuple):
    values: Array
    inputs: Array
    weights: Array


def adjusted(local: LocalModel, drawn: Weighted, new: Weighted) -> LocalModel:
    """Take Newton's steps, with the scores' products as the curvature (Berndt, Hall, Hall and Hausman, 1974)."""
    values, inputs, weights = (np.concatenate(pair, axis=-1) for pair in zip(drawn, new))
    nudges, n_drawn = _NUDGE * np.identity(local.n_adjustments), len(drawn.values)

    def logs_at(step: Array) -> Array:
        with np.errstate(all="ignore"):  # far values overflow
            return np.fmax(local.adjusted(step).log_density(values, inputs), _LEAST_LOG)

    def scores_at(step: Array, logs: Array) -> Array:
        return (np.array([logs_at(step + nudge) for nudge in nudges]) - logs) / _NUDGE

    def tried(move: Array) -> tuple[float, Array, Array]:
        after = logs_at(step + move)
        return weights @ (after - logs) - (bias + _RIDGE * (step + move / 2)) @ move, move, after

    logs = logs_at(step := np.zeros(len(nudges)))
    bias = (scores := scores_at(step, logs))[:, :n_drawn] @ drawn.weights
    for _ in range(_MOST_STEPS):
        gradient = scores @ weights - bias - _RIDGE * step
        move = np.linalg.solve(scores * weights @ scores.T + _RIDGE * np.identity(len(step)), gradient)
        move *= _MOST_STRIDE / max(np.abs(move).max(), _MOST_STRIDE)
        # Rows that are far off make the curvature too large, so a step that gains is also tried at greater lengths.
        best = tried(move)
        factor = 2.0 if best[0] > 0 else 0.5
        for _ in range(_N_LENGTHS):
            other = tried(best[1] * factor)
            if best[0] > 0 and not other[0] > best[0]:
                break
            best = other
        if best[0] > 0:
            step, logs = step + best[1], best[2]
        if not best[0] > _TOLERANCE:
            break
        scores = scores_at(step, logs)
    return local.adjusted(step)
