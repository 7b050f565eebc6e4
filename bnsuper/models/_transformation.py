"""A transformation model (Hothorn, Kneib and Bühlmann, 2014), which is the body of a flexible family.

    warp(child) = predictor(parents) + spread(parents) · error
    log spread  = log deviation + s1(parent 1) + s2(parent 2) + ...

The warp rises. A rounded value, or an atom, stands for an interval, and a floor or a cap for all beyond it too (Tobin,
1958). Its density is F(upper error) - F(lower error) over the interval's width, where F is the errors' distribution.
"""

from typing import NamedTuple, Protocol

import numpy as np

from .._utils._typing import Array
from ..data._margins import NARROW, Margin, along, locate, log_normal_mass
from ._additive import Additive
from ._curve import Curve
from ._local import NODE_SCORES, NODE_SHARES
from ._shape import Extreme, Normal, Shaped


class Distribution(Protocol):
    """What a flexible family asks of its parts. The arguments are as in `LocalModel`."""

    def log_density(self, values: Array, inputs: Array) -> Array: ...

    def end_scores(self, values: Array, inputs: Array) -> tuple[Array, Array]:
        """Return the normal scores of the levels at which each value's interval begins and ends."""

    def at_scores(self, scores: Array, inputs: Array) -> Array: ...

    def nodes(self, inputs: Array) -> tuple[Array, Array]: ...


class Transformation(NamedTuple):
    margin: Margin
    warp: Curve  # it goes on past its knots
    predictor: Additive
    spreads: tuple[Curve | None, ...]  # by parent; they stay level past their knots
    deviation: float
    errors: Normal | Extreme | Shaped
    spread_bounds: tuple[float, float] | None = None  # on the sum of ``spreads``

    def _centre_and_spread(self, inputs: Array) -> tuple[Array, Array]:
        logs = (curve.within(values) for curve, values in zip(self.spreads, inputs) if curve is not None)
        total = sum(logs, np.zeros(inputs.shape[1]))
        return self.predictor(inputs), self.deviation * np.exp(total.clip(*self.spread_bounds or (-np.inf, np.inf)))

    def _errors_of(self, values: Array, inputs: Array) -> tuple[Array, Array, Array, Array]:
        """Return the errors at the ends of each value's interval, its width, and their slope against the value."""
        (centre, spread), (*ends, widths) = self._centre_and_spread(inputs), self.margin.interval(values)
        knots, heights, _ = self.warp
        low, high = ((along(knots, heights, end) - centre) / spread for end in ends)
        return low, high, widths, (np.diff(heights) / np.diff(knots))[locate(knots, values)[0]] / spread

    def log_density(self, values: Array, inputs: Array) -> Array:
        low, high, widths, slopes = self._errors_of(values, inputs)
        logs, is_wide = self.errors.log_density((low + high) / 2) + np.log(slopes), high - low > NARROW
        low, high = self.errors.to_scores(low[is_wide]), self.errors.to_scores(high[is_wide])
        logs[is_wide] = log_normal_mass(low, high) - np.log(widths[is_wide])
        return logs + self.margin.log_beyond(values)

    def end_scores(self, values: Array, inputs: Array) -> tuple[Array, Array]:
        low, high = map(self.errors.to_scores, self._errors_of(values, inputs)[:2])
        return low, high

    def _unwarped(self, warped: Array) -> Array:
        return self.margin.snap(along(self.warp.heights, self.warp.knots, warped))

    def at_scores(self, scores: Array, inputs: Array) -> Array:
        centre, spread = self._centre_and_spread(inputs)
        return self._unwarped(centre + spread * self.errors.at_scores(scores))

    def nodes(self, inputs: Array) -> tuple[Array, Array]:
        centre, spread = self._centre_and_spread(inputs)
        values = self._unwarped(centre[:, None] + spread[:, None] * self.errors.at_scores(NODE_SCORES))
        return values, np.broadcast_to(NODE_SHARES, values.shape)
