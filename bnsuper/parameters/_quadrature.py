"""Integrating out the variables that no row knows, in many rows at once.

Each combination of the hidden states is a *case*. Within a case, the hidden measurements get the normal distribution
that has the peak and the curvature of their posterior (Laplace's approximation). Points are laid out on it, and
weighed by the true density. Where all their families are linear, that gives exact means, covariances and likelihoods.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from .._graphs._dag import topological_order
from .._utils._typing import Array
from ..inference._weighting import inputs_of
from ..models._network import Network

MOST_CELLS = 2**25  # of all the points together
_N_NODES, _N_NEWTON_STEPS = 32, 4  # where the posterior is not normal
# There, in deviations of each variable given its parents: the longest step, and the least curvature, of a posterior
# that is flat or has two peaks.
_MOST_STRIDE, _LEAST_CURVATURE = 2.0, 0.5


class Points(NamedTuple):
    """Completions of some rows. The known variables are stored once."""

    values: Array  # (variable, row)
    hidden: dict[int, Array]  # (point, row)
    shares: Array  # (point, row); they sum to 1 in each row
    logs: Array  # the log-density of each row

    def stacked(self) -> Array:
        """Return (variable, point and row), with a copy of the rows for each point."""
        values = np.tile(self.values, len(self.shares))
        for variable, own in self.hidden.items():
            values[variable] = own.ravel()
        return values

    def drawn(self, n_draws: int, rng: np.random.RandomState) -> Array:
        """Return so many copies of the rows, each with one point that is picked by its share."""
        values, ladder, rows = np.tile(self.values, n_draws), self.shares.cumsum(axis=0), np.arange(len(self.logs))
        levels = (np.arange(n_draws)[:, None] / n_draws + rng.random_sample(len(rows))) % 1
        picked = np.array([np.count_nonzero(ladder[:-1] <= level, axis=0) for level in levels])
        for variable, own in self.hidden.items():
            values[variable] = own[picked, rows].ravel()
        return values


def _whitened(nodes: Array) -> Array:
    """Give (dimension, node) and their mirror images a covariance of exactly 1."""
    return np.linalg.solve(np.linalg.cholesky(nodes @ nodes.T / nodes.shape[1]), nodes)


def _nodes(n_dimensions: int, n_rows: int, n_variables: int, is_normal: bool) -> Array:
    """Return (dimension, node, row) of a standard normal. On a long table each row has few, and its own."""
    n_pairs = n_dimensions if is_normal else max(_N_NODES // 2, 2 << n_dimensions.bit_length())
    if (affordable := max(MOST_CELLS // (2 * n_rows * n_variables), 1 if is_normal else 4)) < n_pairs:
        half = np.random.default_rng(0).normal(size=(n_dimensions, affordable * n_rows))
        half = _whitened(half).reshape(n_dimensions, affordable, n_rows)
    elif is_normal:
        half = math.sqrt(n_pairs) * np.identity(n_pairs)[:, :, None]
    else:
        levels = qmc.Sobol(n_dimensions, seed=0).random(n_pairs).T.argsort(axis=1).argsort(axis=1)
        signs = np.random.default_rng(0).choice([-1, 1], (n_dimensions, 1, n_rows))  # so that the rows' errors cancel
        half = _whitened(ndtri((levels + 0.25) / n_pairs))[:, :, None] * signs
    return np.concatenate([half, -half], axis=1)


class _Case:
    """Rows whose only unknowns that matter are some hidden measurements."""

    def __init__(self, model: Network, columns: dict[int, Array], counts: Array, measured: list[int]) -> None:
        self._model, self._columns, self._counts, self._measured = model, columns, counts, measured
        self._n_rows = counts.shape[1]

    def log_density(self, child: int, points: dict[int, Array]) -> Array:
        """Return that of one family, as (point, row). ``points`` replace some of the columns."""
        model, family = self._model, (child, *self._model.dag[child])
        shape = np.broadcast_shapes((1, self._n_rows), *(points[v].shape for v in family if v in points))
        columns = {v: np.broadcast_to(points.get(v, self._columns[v]), shape).ravel() for v in family}
        with np.errstate(all="ignore"):  # far values overflow
            logs = model.local(child).log_density(columns[child], inputs_of(model, child, columns, math.prod(shape)))
        return np.where(self._counts[child], np.fmax(logs.reshape(shape), -1e100), 0)

    def _derivatives(self, families: Sequence[int], centre: Array, steps: Array) -> tuple[Array, Array]:
        """Return the gradient and the curvature, in steps, by differences. Those of a normal density are exact."""
        n = len(self._measured)
        gradient, curvature = np.zeros((n, self._n_rows)), np.zeros((n, n, self._n_rows))
        for child in families:
            own = [i for i, v in enumerate(self._measured) if v == child or v in self._model.dag[child]]
            axes, pairs = np.identity(len(own)), list(combinations(range(len(own)), 2))
            moves = np.vstack([0 * axes[0], axes, -axes, *(axes[a] + axes[b] for a, b in pairs)])
            points = {self._measured[i]: centre[i] + np.outer(move, steps[i]) for i, move in zip(own, moves.T)}
            logs = self.log_density(child, points)
            up, down, across = np.split(logs[1:] - logs[0], [len(own), 2 * len(own)])
            gradient[own] += (up - down) / 2
            curvature[own, own] -= up + down
            for (a, b), both in zip(pairs, across):
                curvature[[own[a], own[b]], [own[b], own[a]]] -= both - up[a] - up[b]
        return gradient.T[:, :, None], curvature.transpose(2, 0, 1)

    def laplace(self, families: Sequence[int], is_normal: bool) -> tuple[Array, Array]:
        """Return the peaks as (dimension, row), and roots of the covariances as (row, dimension, dimension)."""
        model, columns, steps = self._model, dict(self._columns), []
        for variable in self._measured:
            inputs = inputs_of(model, variable, columns, self._n_rows)
            columns[variable], deviation = model.local(variable).moments(inputs)
            steps.append(deviation)
        centre, scale = np.array([columns[variable] for variable in self._measured]), np.array(steps)
        fraction = 1 if is_normal else 0.5
        for _ in range(1 if is_normal else _N_NEWTON_STEPS):
            gradient, curvature = self._derivatives(families, centre, fraction * scale)
            if is_normal:
                roots = np.linalg.inv(np.linalg.cholesky(curvature)).swapaxes(1, 2)
            else:
                values, axes = np.linalg.eigh(curvature / fraction**2)
                roots = axes / np.sqrt(np.maximum(values, _LEAST_CURVATURE))[:, None]
            step = (roots @ (roots.swapaxes(1, 2) @ gradient))[:, :, 0].T / fraction
            centre = centre + scale * (step if is_normal else step.clip(-_MOST_STRIDE, _MOST_STRIDE))
        return centre, scale.T[:, :, None] * roots


def has_normal_posterior(model: Network, hidden: Sequence[int]) -> bool:
    """Tell whether each family that holds a hidden measurement is a linear regression."""
    measured = {variable for variable in hidden if model.is_continuous[variable]}
    touched = (v for v, parents in enumerate(model.dag) if not measured.isdisjoint((v, *parents)))
    return all(model.is_continuous[v] and v not in model.chosen for v in touched)


def _cases(
    model: Network, values: Array, counts: Array, hidden: Sequence[int], nodes: Array | None
) -> Iterator[tuple[dict[int, Array], Array]]:
    """Yield for each case its points, and the log of the density that each stands for."""
    measured = [v for v in topological_order(model.dag) if v in hidden and model.is_continuous[v]]
    labels, n_rows = [v for v in hidden if v not in measured], values.shape[1]
    touched = [v for v, parents in enumerate(model.dag) if not {*measured}.isdisjoint((v, *parents))]
    known, is_normal = dict(enumerate(np.nan_to_num(values))), has_normal_posterior(model, hidden)
    n_cases = math.prod(model.n_states[labels].tolist())
    if nodes is None:
        nodes = _nodes(len(measured), n_rows, n_cases * len(values), is_normal) if measured else np.zeros((0, 1, 1))
    for states in product(*map(range, model.n_states[labels].tolist())):
        points = {v: np.full((1, n_rows), float(state)) for v, state in zip(labels, states)}
        case = _Case(model, known | {v: own[0] for v, own in points.items()}, counts, measured)
        logs = (np.square(nodes) + math.log(math.tau)).sum(axis=0) / 2 - math.log(nodes.shape[1])
        if measured:
            centre, roots = case.laplace(touched, is_normal)
            moved = roots @ np.broadcast_to(nodes, (*nodes.shape[:2], n_rows)).transpose(2, 0, 1)
            points |= dict(zip(measured, centre[:, None] + moved.transpose(1, 2, 0)))
            logs = logs + np.linalg.slogdet(roots)[1]
        logs = sum((case.log_density(child, points) for child in range(len(values))), logs)
        yield {v: np.broadcast_to(own, logs.shape) for v, own in points.items()}, logs


def integrate(
    model: Network, values: Array, counts: Array, hidden: Sequence[int], nodes: Array | None = None
) -> Points:
    """``counts`` marks, as (variable, row), the families that count. They hold no unknown but the ``hidden``.

    ``nodes`` are the caller's own values of a standard normal, as (hidden measurement, node, row).
    """
    counts = counts.copy()
    counts[list(hidden)] = True
    points, logs = zip(*_cases(model, values, counts, hidden, nodes))
    peaks = (stacked := np.vstack(logs)).max(axis=0)
    shares = np.exp(stacked - peaks)
    totals = shares.sum(axis=0)
    by_variable = {variable: np.vstack([own[variable] for own in points]) for variable in hidden}
    return Points(values, by_variable, shares / totals, peaks + np.log(totals))
