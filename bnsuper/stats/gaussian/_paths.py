"""Linear models with hidden variables, fitted to the covariances of the observed ones.

Each variable is a sum of its parents times their slopes, plus an independent normal error: w = B w + e. The observed
variables o come first, and the hidden ones h last, each with an error of variance 1. With A = I - B, and D the diagonal
of the errors' variances,

    h given o is normal, with covariance V = (Aₕ' D⁻¹ Aₕ)⁻¹ and mean -V Aₕ' D⁻¹ Aₒ o,
    -2 log p(o) = log det D - log det V + ê' D⁻¹ ê + a constant,

where ê are the errors with h at that mean. A term such as a parent's square is one more observed variable without
parents. That is exact as long as the parent comes before the term's child in some order of the variables.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from ..._utils._typing import Array

_LEAST_VARIANCE = 1e-4  # of an error, in standardised units; a child that copies its cause would drive it to 0
_DAMPING, _MOST_STRIDE = 1e-6, 1.0  # the damping keeps the steps finite along what the rows do not identify
_N_HALVINGS = 4
_NOISE = 0.3  # the share of a guessed variable that its children do not tell; without any, EM could not move it


class Pairs(NamedTuple):
    """Parameters. A slope is (child, parent), and the log of an error's variance is (child, n_variables + child)."""

    children: Array
    parents: Array


class PathModel:
    """It does not change once built. Matrices are [child, parent], and all figures are for one row."""

    def __init__(self, covariance: Array, is_edge: Array, slopes: Array, variances: Array) -> None:
        self.covariance, self.is_edge, self.slopes, self.variances = covariance, is_edge, slopes, variances
        self.n_observed = n = len(covariance)
        self._errors = np.identity(len(slopes)) - slopes  # from the variables to their errors
        self._scores = self._errors / variances[:, None]
        precision = self._scores[:, n:].T @ self._errors
        self.doubt = np.linalg.inv(precision[:, n:])  # the covariance of the hidden variables, given a row
        self.weights = -self.doubt @ precision[:, :n]  # from a row to their means
        self._at_means = np.empty(slopes.shape)  # the covariances, with those means in their place
        self._at_means[:n, :n], self._at_means[n:, :n] = covariance, self.weights @ covariance
        self._at_means[:, n:] = self._at_means[:, :n] @ self.weights.T
        squares = np.vdot(self._scores @ self._at_means, self._errors)
        self.log_likelihood = -float(np.log(variances).sum() - np.linalg.slogdet(self.doubt)[1] + squares) / 2

    @classmethod
    def regressed(cls, covariance: Array, is_edge: Array, completed: Array) -> "PathModel":
        """Take the slopes from ``completed``, a covariance matrix of all the variables. This is the M-step of EM."""
        size, n = len(is_edge), len(covariance)
        width = max(int(is_edge.sum(axis=1).max()), 1)
        parents = np.argsort(~is_edge, axis=1, kind="stable")[:, :width]
        rows = np.arange(size)[:, None]
        is_used = is_edge[rows, parents]
        among = completed[parents[:, :, None], parents[:, None]] * (is_used[:, :, None] & is_used[:, None])
        among += np.identity(width) * np.where(is_used, 1e-9, 1)[:, None]
        slopes = np.zeros((size, size))
        slopes[rows, parents] = np.linalg.solve(among, (completed[rows, parents] * is_used)[:, :, None])[:, :, 0]
        variances = np.maximum(completed.diagonal() - (slopes * completed).sum(axis=1), _LEAST_VARIANCE)
        scales = np.append(np.ones(n), np.sqrt(variances[n:]))
        return cls(covariance, is_edge, slopes * scales / scales[:, None], variances / scales**2)

    @property
    def n_hidden(self) -> int:
        return len(self.slopes) - self.n_observed

    @cached_property
    def completed(self) -> Array:
        """The expected covariances of all the variables, given the rows. This is the E-step of EM."""
        completed = self._at_means.copy()
        completed[self.n_observed :, self.n_observed :] += self.doubt
        return completed

    @cached_property
    def implied(self) -> Array:
        """The covariances that the model itself gives all the variables."""
        effects = np.linalg.inv(self._errors)
        return effects * self.variances @ effects.T

    @cached_property
    def free(self) -> Pairs:
        (children, parents), observed = np.nonzero(self.is_edge), np.arange(self.n_observed)
        return Pairs(np.append(children, observed), np.append(parents, len(self.slopes) + observed))

    @cached_property
    def _factors(self) -> Array:
        """A parameter's score is its child's error over its variance, times a row of this applied to the variables."""
        return np.vstack([np.identity(len(self.slopes)), self._errors / 2])

    @cached_property
    def gradients(self) -> Array:
        """Those of the log-likelihood, indexed by `Pairs`, for absent edges too."""
        size = len(self.slopes)
        return self._scores @ self.completed @ self._factors.T - np.eye(size, 2 * size, size) / 2

    def _blocks(self, covariance: Array) -> tuple[Array, Array, Array]:
        scores = self._scores @ covariance
        return scores @ self._scores.T, scores @ self._factors.T, self._factors @ covariance @ self._factors.T

    @cached_property
    def _seen_blocks(self) -> tuple[Array, Array, Array]:
        return self._blocks(self._at_means)

    def information(self, first: Pairs, second: Pairs, blocks: tuple[Array, Array, Array] | None = None) -> Array:
        """Return the covariances of the parameters' scores, were the rows normal (by Isserlis' theorem)."""
        of_scores, across, of_factors = blocks or self._seen_blocks
        products = (
            of_scores.take(second.children, 1)[first.children] * of_factors.take(second.parents, 1)[first.parents]
        )
        crossed = across.take(second.parents, 1)[first.children]
        return products + crossed * (crossed if first is second else across.take(first.parents, 1)[second.children]).T

    def own_information(self, pairs: Pairs) -> Array:
        """Return the diagonal of `information`."""
        of_scores, across, of_factors = self._seen_blocks
        return of_scores.diagonal()[pairs.children] * of_factors.diagonal()[pairs.parents] + across[pairs] ** 2

    def curvature(self) -> Array:
        """Return minus the Hessian: what completed rows would tell, less what the hidden variables take (Louis)."""
        (children, parents), size, blocks = self.free, len(self.slopes), self._blocks(self.completed)
        is_variance = parents >= size
        # A log-variance enters the Hessian once where its factor would count it half.
        twice = np.where(is_variance[:, None] | is_variance, 2.0, 1.0)
        whole = (children[:, None] == children) * twice * blocks[2][parents][:, parents] / self.variances[children]
        return whole - self.information(self.free, self.free, blocks) + self.information(self.free, self.free)

    def row_scores(self, rows: Array, direction: Array) -> Array:
        """Return the gradient of each centred row's log-likelihood along a direction, less a constant."""
        filled, along = np.hstack([rows, rows @ self.weights.T]), np.zeros(self.gradients.shape)
        along[self.free] = direction
        return ((filled @ self._scores.T @ along @ self._factors) * filled).sum(axis=1)

    def solve(self, right: Array) -> Array:
        """Divide by the information of the `free` parameters."""
        information = self.information(self.free, self.free)
        damping, n = _DAMPING * (1 + information.diagonal()), self.n_observed
        is_held = (self.variances[:n] <= _LEAST_VARIANCE) & (self.gradients[self.free][-n:] < 0)
        damping[-n:] += is_held / _DAMPING  # a variance on its floor stays there
        information.flat[:: len(information) + 1] += damping
        return dposv(information, right, overwrite_a=True)[1]

    def moved(self, step: Array) -> "PathModel":
        slopes, variances, n = self.slopes.copy(), self.variances.copy(), self.n_observed
        slopes[self.is_edge] += step[:-n]
        variances[:n] = np.maximum(variances[:n] * np.exp(step[-n:]), _LEAST_VARIANCE)
        return PathModel(self.covariance, self.is_edge, slopes, variances)

    def with_edges(self, is_edge: Array) -> "PathModel":
        return self.regressed(self.covariance, is_edge, self.completed)

    def fitted(self, tolerance: float, most_steps: int) -> "PathModel":
        """Take steps of Fisher scoring until one gains less than the tolerance. EM stands in for any that fails."""
        model = self
        for _ in range(most_steps if self.n_hidden else 0):
            gradient = model.gradients[model.free]
            step = model.solve(gradient)
            if step @ gradient < 2 * tolerance:
                break
            step[-model.n_observed :].clip(-_MOST_STRIDE, _MOST_STRIDE, out=step[-model.n_observed :])
            step *= min(1, _MOST_STRIDE / np.abs(step).max())
            for _ in range(_N_HALVINGS):
                if (better := model.moved(step)).log_likelihood > model.log_likelihood:
                    break
                step /= 3
            else:
                better = model.with_edges(model.is_edge)
            if not (gain := better.log_likelihood - model.log_likelihood) > 0:
                break
            model = better
            if gain < tolerance:
                break
        return model


def with_guesses(completed: Array, blends: Array) -> Array:
    """Add variables to a covariance matrix, each a noisy blend of the others."""
    blends = blends * np.sqrt((1 - _NOISE) / ((blends @ completed) * blends).sum(axis=1, keepdims=True).clip(1e-12))
    across = blends @ completed
    return np.block([[completed, across.T], [across, across @ blends.T + _NOISE * np.identity(len(blends))]])


def unidentified(is_edge: Array, n_observed: int) -> Array:
    """Return, as columns, the directions in which the `free` parameters can move and leave the covariances alone.

    Slopes drawn at random stand for all but a few special ones.
    """
    rng, size = np.random.default_rng(0), len(is_edge)
    slopes = is_edge * rng.uniform(0.5, 1, (size, size)) * rng.choice([-1, 1], (size, size))
    slopes /= np.sqrt(np.maximum(is_edge.sum(axis=1, keepdims=True), 1))
    implied = PathModel(np.identity(n_observed), is_edge, slopes, np.ones(size)).implied
    model = PathModel(implied[:n_observed, :n_observed], is_edge, slopes, np.ones(size))
    values, directions = np.linalg.eigh(model.information(model.free, model.free))
    return directions[:, values < 1e-11 * values[-1]]


def varimax(loadings: Array) -> Array:
    """Return the rotation under which each row of (child, factor) loads on few factors (Kaiser, 1958)."""
    rotation = np.identity(loadings.shape[1])
    for _ in range(200):
        turned = loadings @ rotation
        left, _, right = np.linalg.svd(loadings.T @ (turned**3 - turned * np.square(turned).mean(axis=0)))
        rotation, before = left @ right, rotation
        if np.abs(rotation - before).max() < 1e-7:
            break
    return rotation
