"""The distributions of a regression's errors, in units of its spread."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import exprel, log_ndtr, ndtr, ndtri, ndtri_exp

from .._utils._typing import Array
from ._curve import Curve

_MOST_LOG = 200.0  # of a hazard, lest it overflow


class Normal:
    def log_density(self, errors: Array) -> Array:
        return -(errors**2 + math.log(math.tau)) / 2

    def to_scores(self, errors: Array) -> Array:
        return errors

    def at_scores(self, scores: Array) -> Array:
        return scores


class Extreme:
    """F(e) = 1 - exp(-exp(e)), the distribution of the log of an exponential time."""

    def log_density(self, errors: Array) -> Array:
        return errors - np.exp(np.minimum(errors, _MOST_LOG))

    def to_scores(self, errors: Array) -> Array:
        hazards = np.exp(errors.clip(-_MOST_LOG, _MOST_LOG))
        return np.where(errors > 0, -ndtri_exp(-hazards), ndtri(-np.expm1(-np.minimum(hazards, 1))))

    def at_scores(self, scores: Array) -> Array:
        return np.log(np.maximum(-log_ndtr(-scores), 1e-300))


def _mass_below(curve: Curve, errors: Array) -> Array:
    knots, logs, _ = curve
    masses = np.append(0, np.cumsum(np.diff(knots) * np.exp(logs[:-1]) * exprel(np.diff(logs))))
    errors = errors.clip(knots[0], knots[-1])
    cells = knots[1:-1].searchsorted(errors, "right")
    past = errors - knots[cells]
    return masses[cells] + past * np.exp(logs[cells]) * exprel(past * (np.diff(logs) / np.diff(knots))[cells])


def _lower_quantile(curve: Curve, masses: Array) -> Array:
    knots, logs, _ = curve
    at_knots = _mass_below(curve, knots)
    cells = at_knots[1:-1].searchsorted(masses, "right")
    slopes, level = (np.diff(logs) / np.diff(knots))[cells], (masses - at_knots[cells]) / np.exp(logs[cells])
    slopes = np.where(np.abs(slopes) < 1e-12, 1e-12, slopes)
    return np.minimum(knots[cells] + np.log1p(np.maximum(level * slopes, 1e-16 - 1)) / slopes, knots[cells + 1])


@dataclass(frozen=True, eq=False)
class Shaped:
    """Each tail is worked from its own end, where small probabilities keep their digits."""

    logs: Curve  # of the density, which ends at the outer knots

    @cached_property
    def _mirrored(self) -> Curve:
        return Curve(-self.logs.knots[::-1], self.logs.heights[::-1])

    def log_density(self, errors: Array) -> Array:
        """Past the outer knots, where nothing is drawn, it falls off so as to stay finite."""
        return self.logs.within(errors) - np.abs(errors - errors.clip(*self.logs.knots[[0, -1]]))

    def to_scores(self, errors: Array) -> Array:
        is_upper, scores = errors > 0, np.empty(errors.shape)
        for sign, curve, own in ((1, self.logs, ~is_upper), (-1, self._mirrored, is_upper)):
            scores[own] = sign * ndtri(_mass_below(curve, sign * errors[own]).clip(1e-300, 1 - 1e-16))
        return scores

    def at_scores(self, scores: Array) -> Array:
        is_upper, errors = scores > 0, np.empty(scores.shape)
        for sign, curve, own in ((1, self.logs, ~is_upper), (-1, self._mirrored, is_upper)):
            errors[own] = sign * _lower_quantile(curve, ndtr(sign * scores[own]))
        return errors

    @property
    def total(self) -> float:
        return float(_mass_below(self.logs, self.logs.knots[-1:])[0])
