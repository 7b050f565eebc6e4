"""A transformation model (Hothorn, Kneib and Bühlmann, 2014), which is the body of a flexible family.

    warp(child) = predictor(parents) + spread(parents) · error
    log spread  = log deviation + s1(parent 1) + s2(parent 2) + ...

The warp rises. A rounded value, or an atom, stands for an interval, and a floor or a cap for all beyond it too (Tobin,
1958). Its density is F(upper error) - F(lower error) over the interval's width, where F is the errors' distribution.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from .._runtime._jit import kernel, subkernel
from .._runtime._vector import exp
from .._utils._typing import Array
from ..data._margins import LOG_SHARE_BEYOND, NARROW, Margin
from ._additive import Additive
from ._curve import Curve
from ._local import NODE_SCORES, NODE_SHARES
from ._packed import FARTHEST, LEVEL_TERM, TERM, Packed, as_floats, cell_of
from ._shape import Extreme, Normal, Shaped, log_density_at, log_mass_between


class Distribution(Protocol):
    """What a flexible family asks of its parts. The arguments are as in `LocalModel`."""

    def weigh(self, values: Array, inputs: Array) -> tuple[Array, Array]: ...

    def end_scores(self, values: Array, inputs: Array) -> tuple[Array, Array]:
        """Return the normal scores of the levels at which each value's interval begins and ends."""

    def at_scores(self, scores: Array, inputs: Array) -> Array: ...

    def nodes(self, inputs: Array) -> tuple[Array, Array]: ...


@subkernel
def _warped(warp: Array, value: float) -> tuple[float, float]:
    """Return the warp at a value, and its slope there."""
    k = cell_of(warp[0], value)
    run, rise = warp[0, k + 1] - warp[0, k], warp[1, k + 1] - warp[1, k]
    return warp[1, k] + min(max((value - warp[0, k]) / run, -FARTHEST), FARTHEST) * rise, rise / run


@subkernel
def _interval(cells: Array, step: float, value: float) -> tuple[float, float, float, float]:
    """Do as `Margin.interval` and `Margin.log_beyond` do. ``cells`` holds the margin's knots and its atoms."""
    knots, k = cells[0], cell_of(cells[0], value)
    if math.isnan(cells[1, k]):
        return value - step / 2, value + step / 2, step, 0.0
    if not knots[0] <= value <= knots[-1]:
        return value - step / 2, value + step / 2, step, LOG_SHARE_BEYOND
    return knots[k] if k else -np.inf, knots[k + 1] if k + 2 < len(knots) else np.inf, knots[k + 1] - knots[k], 0.0


@kernel
def _weigh(
    cells: Array,
    step: float,
    warp: Array,
    kind: int,
    shape: Array,
    values: Array,
    centres: Array,
    log_spreads: Array,
    out: Array,
) -> None:
    """Fill ``out`` with each row's log-density, and the errors at the two ends of its interval."""
    last, low, high, log_slope, log_width = np.nan, np.nan, np.nan, np.nan, np.nan
    for i, value in enumerate(values):
        if value != last:  # inference repeats one value with many inputs
            below, above, width, log_share = _interval(cells, step, value)
            middle, slope = _warped(warp, value)
            low, high = (_warped(warp, below)[0], _warped(warp, above)[0]) if width else (middle, middle)
            last, log_slope = value, math.log(slope) + log_share
            log_width = math.log(width) - log_share if width else 0.0
        precision = exp(-log_spreads[i])
        out[1, i], out[2, i] = (low - centres[i]) * precision, (high - centres[i]) * precision
        if out[2, i] - out[1, i] > NARROW:
            out[0, i] = log_mass_between(kind, shape, out[1, i], out[2, i]) - log_width
        else:
            out[0, i] = log_density_at(kind, shape, (out[1, i] + out[2, i]) / 2) + log_slope - log_spreads[i]


@dataclass(frozen=True, eq=False)
class Transformation:
    margin: Margin
    warp: Curve  # it goes on past its knots
    predictor: Additive
    spreads: tuple[Curve | None, ...]  # by parent; they stay level past their knots
    deviation: float
    errors: Normal | Extreme | Shaped
    spread_bounds: tuple[float, float] | None = None  # on the sum of ``spreads``

    @cached_property
    def _spreads(self) -> Packed:
        return Packed.of([(curve, place, LEVEL_TERM) for place, curve in enumerate(self.spreads) if curve is not None])

    @cached_property
    def _inverse_warp(self) -> Packed:
        knots, heights, _ = self.warp
        return Packed.of([(Curve(heights, knots, (np.diff(knots) / np.diff(heights))[[0, -1]]), 0, TERM)])

    @cached_property
    def _for_kernel(self) -> tuple[Array, float, Array, int, Array]:
        cells = np.array([self.margin.knots, np.append(self.margin.atoms, np.nan)])
        return cells, float(self.margin.step), np.array(self.warp[:2], float), self.errors.kind, self.errors.table

    def _centre_and_log_spread(self, inputs: Array) -> tuple[Array, Array]:
        return self.predictor(inputs)[0], self._spreads(inputs, self.spread_bounds)[0] + math.log(self.deviation)

    def _centre_and_spread(self, inputs: Array) -> tuple[Array, Array]:
        centre, log_spread = self._centre_and_log_spread(inputs)
        return centre, np.exp(log_spread)

    def _weighed(self, values: Array, inputs: Array) -> Array:
        _weigh(
            *self._for_kernel,
            as_floats(values),
            *self._centre_and_log_spread(inputs),
            out := np.empty((3, len(values))),
        )
        return out

    def weigh(self, values: Array, inputs: Array) -> tuple[Array, Array]:
        logs, low, high = self._weighed(values, inputs)
        return logs, np.minimum(np.maximum(low, 0), high)  # the error in the interval that is nearest to 0

    def end_scores(self, values: Array, inputs: Array) -> tuple[Array, Array]:
        low, high = map(self.errors.to_scores, self._weighed(values, inputs)[1:])
        return low, high

    def _unwarped(self, warped: Array) -> Array:
        return self.margin.snap(self._inverse_warp(warped.reshape(1, -1)).reshape(warped.shape))

    def at_scores(self, scores: Array, inputs: Array) -> Array:
        centre, spread = self._centre_and_spread(inputs)
        return self._unwarped(centre + spread * self.errors.at_scores(scores))

    def nodes(self, inputs: Array) -> tuple[Array, Array]:
        centre, spread = self._centre_and_spread(inputs)
        values = self._unwarped(centre[:, None] + spread[:, None] * self.errors.at_scores(NODE_SCORES))
        return values, np.broadcast_to(NODE_SHARES, values.shape)
