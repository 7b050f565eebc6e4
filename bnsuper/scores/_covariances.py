"""Scoring a covariance matrix that comes without rows."""

import numpy as np

from .._utils._typing import Array
from ..data._dataset import Dataset
from ..data._floats import normal_sample
from ..data._measurements import Measurements
from ..stats._statistics import Statistics
from ._gaussian import GaussianLikelihood


def score_of_covariances(covariance: Array, n_samples: float, charge: float) -> GaussianLikelihood:
    """Return the likelihood of a few weighted points that have these covariances, less a charge for each edge."""
    size, (values, axes) = len(covariance), np.linalg.eigh(covariance)
    half, weights = axes * np.sqrt(size * values.clip(0)), np.full(2 * size, n_samples / (2 * size))
    unit_scales = Measurements(np.tile(normal_sample(16), (size, 1)))
    measurements = Measurements(np.hstack([half, -half]), unit_scales, weights)
    no_codes, no_cuts = np.broadcast_to(np.int16(0), (size, 2 * size)), (np.empty(0),) * size
    dataset = Dataset(no_codes, np.full(size, 2), 1, tuple(range(size)), measurements, no_cuts, weights)
    return GaussianLikelihood(Statistics(dataset), charge)
