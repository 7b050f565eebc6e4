"""Score tests of whether residuals, whose mean should be zero, vary with some features of the rows.

They assume nothing of how a variable depends on its parents. The tests of the searches do, for they take lines or bins,
and so would reject a true network that is curved.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._utils._typing import Array

_LEAST_VARIANCE = 1e-9  # for each row; a direction with less is rounding error
_BATCH_CELLS = 2**21


class Residuals(NamedTuple):
    """Arrays are (component, row), or (row,)."""

    values: Array
    covariances: Array  # (component, component, row), as the model expects them
    weights: Array
    variance_weights: Array  # the weights themselves if they count rows, and their squares if a survey gave them

    def take(self, rows: Array) -> "Residuals":
        return Residuals(*(array[..., rows] for array in self))

    @property
    def size(self) -> float:
        """The number of independent rows that these are worth."""
        return float(self.weights.sum() ** 2 / self.variance_weights.sum())


def _span(features: Array, weights: Array) -> Array:
    """Return an orthonormal basis of some (feature, row)."""
    sizes, axes = np.linalg.eigh((features * weights) @ features.T)
    kept = sizes > _LEAST_VARIANCE * weights.sum()
    return (axes[:, kept] / np.sqrt(sizes[kept])).T @ features


def _chi_squares(residuals: Residuals, features: Array, products: Array) -> Array:
    """``features`` is (block, feature, row), and ``products`` holds each row's share of the variance."""
    (n_blocks, width, n_rows), n_components = features.shape, len(residuals.values)
    sums = (features @ (residuals.values * residuals.weights).T).reshape(n_blocks, -1)
    squares = (features[:, :, None] * features[:, None]).reshape(-1, n_rows) @ products.reshape(-1, n_rows).T
    variances = squares.reshape(n_blocks, width, width, n_components, n_components).swapaxes(2, 3)
    sizes, axes = np.linalg.eigh(variances.reshape(n_blocks, width * n_components, -1))
    kept = sizes > _LEAST_VARIANCE * residuals.variance_weights.sum()
    terms = np.einsum("bi,bij->bj", sums, axes) ** 2 / np.where(kept, sizes, np.inf)
    return np.array([terms.sum(axis=1), kept.sum(axis=1)])


def associations(residuals: Residuals, blocks: Sequence[Array], given: Array | None = None) -> Array:
    """Return a row of chi-squared statistics and one of their degrees of freedom, with a column for each block.

    Each block is (feature, row). Only the part of it that the features ``given`` do not explain counts.
    """
    found, (values, covariances, weights, variance_weights) = np.zeros((2, len(blocks))), residuals
    basis = None if given is None else _span(given, weights)
    # The expected variance alone overrates a rare event that happened, and the observed one alone a rare event that
    # did not. With their mean the statistic stays near the likelihood ratio, or below it.
    products = (covariances + values[:, None] * values) * (variance_weights / 2)
    widths = np.array(list(map(len, blocks)))
    for width in set(widths.tolist()) - {0}:
        alike, step = np.flatnonzero(widths == width), max(_BATCH_CELLS // (width**2 * len(weights)), 1)
        for batch in np.split(alike, range(step, len(alike), step)):
            features = np.vstack([blocks[i] for i in batch])
            if basis is not None:
                features -= (features @ (basis * weights).T) @ basis
            found[:, batch] = _chi_squares(residuals, features.reshape(len(batch), width, -1), products)
    return found
