"""Sampling several unknowns of many rows, as the normal scores of their levels in their own families.

The scores are independent and standard normal until the known children weigh them. Every row uses the same random
numbers, so its answer is repeatable and does not depend on the other rows.
"""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from .._utils._typing import Array
from ._groups import Columns, Group, Points

_MOST_ROUNDS, _KEPT_BY_ROUND = 12, 0.25  # the share of the trials that stays effective
_SHARES, _WIDENING = np.array([6, 1, 1]) / 8, 2.0  # of the fitted normal, a wider one, and the prior
_MOST_STAGES, _KEPT_BY_STAGE, _N_MOVES = 60, 0.5, 8


@lru_cache(maxsize=16)
def _stratified(n_unknown: int, n_points: int) -> Array:
    return ndtri(qmc.Sobol(n_unknown, seed=0).random(n_points).T.clip(1e-10))


def _normalised(log_weights: Array) -> tuple[Array, Array, Array]:
    """Return, along the last axis, the shares, the log of the mean weight, and the effective sample."""
    peak = log_weights.max(axis=-1, keepdims=True)
    shares = np.where(peak > -np.inf, np.exp(log_weights - peak), 1)
    total = shares.sum(axis=-1, keepdims=True)
    shares /= total
    return shares, (peak + np.log(total / shares.shape[-1]))[..., 0], 1 / np.square(shares).sum(axis=-1)


def _flattening(log_weights: Array, kept: float) -> Array:
    """Return for each row about the highest power, up to 1, of its weights that keeps a share of them effective."""
    wanted = kept * np.isfinite(log_weights).sum(axis=1)
    power, rows = np.ones(len(wanted)), np.flatnonzero(_normalised(log_weights)[2] < wanted)
    exponent = np.full(len(rows), -32.0)
    for step in 16 / 2.0 ** np.arange(7 if len(rows) else 0):
        exponent += step * (_normalised(np.exp(exponent + step)[:, None] * log_weights[rows])[2] >= wanted[rows])
    power[rows] = np.exp(exponent)
    return power


def _weigh(group: Group, given: Columns, rows: Array, scores: Array) -> tuple[dict[int, Array], Array]:
    """Take scores as (row, unknown, point). Return the filled columns, and log-likelihoods as (row, point)."""
    copies = rows.repeat(scores.shape[2])
    columns = group.at_scores(given, copies, scores.swapaxes(0, 1).reshape(len(group.unknown), -1))
    return columns, group.log_likelihood(columns, len(copies)).reshape(len(rows), -1)


def _log_normal(scores: Array) -> Array:
    return -np.square(scores).sum(axis=-2) / 2


def _beyond_noise(change: Array, noise: Array) -> Array:
    """Shrink each row's estimated change as James and Stein do, or many unknowns would fit their own noise."""
    size = np.square(change).sum(axis=(1, 2))
    return change * np.fmax(1 - noise / size, 0)[:, None, None]


def _fit_normals(group: Group, given: Columns, n_rows: int) -> tuple[Array, Array]:
    """Return a mean and a root of a covariance for each row, moved towards its posterior's in tempered steps."""
    n = len(group.unknown)
    mean, root = np.zeros((n_rows, n, 1)), np.tile(np.eye(n), (n_rows, 1, 1))
    trials, rows = _stratified(n, min(max(64 << (n - 1).bit_length(), 256), 2048)), np.arange(n_rows)
    for _ in range(_MOST_ROUNDS):
        scores = mean[rows] + root[rows] @ trials
        log_weights = _weigh(group, given, rows, scores)[1] + _log_normal(scores) - _log_normal(trials)
        power = _flattening(log_weights, _KEPT_BY_ROUND)
        shares, _, n_effective = _normalised(power[:, None] * log_weights)
        shift, noise = trials @ shares[:, :, None], 1 / n_effective - 1 / trials.shape[1]
        spread = ((trials - shift) * shares[:, None]) @ (trials - shift).swapaxes(1, 2)
        spread = (1 + 1e-3) * np.eye(n) + _beyond_noise(spread - np.eye(n), n * (n + 1) * noise)
        mean[rows] += root[rows] @ _beyond_noise(shift, n * noise)
        root[rows] = root[rows] @ np.linalg.cholesky(spread)
        if not len(rows := rows[power < 1]):
            break
    return mean, root


def sampled_points(group: Group, given: Columns, n_rows: int, n_points: int) -> Points:
    """Importance sampling. A part of the points comes from the prior, so that no weight is unbounded."""
    n, rows = len(group.unknown), np.arange(n_rows)
    scores, log_ratios = np.tile(_stratified(n, n_points), (n_rows, 1, 1)), np.zeros((n_rows, n_points))
    if group.known:
        mean, root = _fit_normals(group, given, n_rows)
        fitted, wide = (n_points * _SHARES.cumsum()[:2]).astype(int)
        scores[:, :, fitted:wide] *= _WIDENING
        scores[:, :, :wide] = mean + root @ scores[:, :, :wide]
        near, log_volume = _log_normal(np.linalg.inv(root) @ (scores - mean)), np.linalg.slogdet(root)[1][:, None]
        prior, logs = _log_normal(scores), np.log(_SHARES / [1, _WIDENING**n, 1])
        adapted = np.logaddexp(logs[0] + near, logs[1] + near / _WIDENING**2) - log_volume
        log_ratios = -np.logaddexp(adapted - prior, logs[2])
    columns, log_weights = _weigh(group, given, rows, scores)
    log_weights += log_ratios - np.log(n_points)
    values = {variable: columns[variable] for variable in group.unknown}
    return Points(rows.repeat(n_points), values, log_weights.ravel(), _normalised(log_weights)[2])


def _resample(shares: Array, n_draws: int, rng: np.random.RandomState) -> Array:
    """Pick each position about as often as its share says, in a random order."""
    sums = shares.cumsum()
    return sums.searchsorted((rng.permutation(n_draws) + rng.random_sample()) / n_draws * sums[-1], "right")


def annealed_points(group: Group, given: Columns, row: int, n_points: int) -> Points:
    """Sequential Monte Carlo for one row whose posterior no normal resembles: the evidence is brought in by stages."""
    rng, rows, scores = np.random.RandomState(0), np.array([row]), _stratified(len(group.unknown), n_points)
    logs, power, log_total, variance, stride = _weigh(group, given, rows, scores[None])[1][0], 0.0, 0.0, 0.0, 0.5
    for stage in range(1, _MOST_STAGES + 1):
        part = 1.0 if stage == _MOST_STAGES else float(_flattening((1 - power) * logs[None], _KEPT_BY_STAGE)[0])
        shares, log_mean, n_effective = _normalised(part * (1 - power) * logs)
        power, log_total, picked = (
            power + part * (1 - power),
            log_total + float(log_mean),
            _resample(shares, n_points, rng),
        )
        scores, logs, has_moved = scores[:, picked], logs[picked], np.zeros(n_points, np.bool_)
        for move in range(_N_MOVES):
            # The difference of two points has the posterior's own scales. Every other move changes few unknowns.
            steps = scores[:, rng.permutation(n_points)] - scores[:, rng.permutation(n_points)]
            steps += 1e-3 * stride * rng.standard_normal(scores.shape)
            if move % 2:
                steps *= rng.random_sample(scores.shape) * len(scores) < 1.5
            tried = scores + stride * np.exp(rng.standard_normal(n_points)) * steps
            tried_logs = _weigh(group, given, rows, tried[None])[1][0]
            gain = power * (tried_logs - logs) + _log_normal(tried) - _log_normal(scores)
            accepted = gain > -rng.standard_exponential(n_points)
            scores, logs = np.where(accepted, tried, scores), np.where(accepted, tried_logs, logs)
            has_moved |= accepted & steps.any(axis=0)
            stride *= 1 if move % 2 else np.exp(2 * (accepted.mean() - 0.3))
        variance += 1 / max(n_effective * has_moved.mean(), 1)
        if part == 1:
            break
    columns = _weigh(group, given, rows, scores[None])[0]
    values = {variable: columns[variable] for variable in group.unknown}
    log_weights = np.full(n_points, log_total - np.log(n_points))
    return Points(np.zeros(n_points, np.int64), values, log_weights, np.array([max(1 / variance, 1)]))
