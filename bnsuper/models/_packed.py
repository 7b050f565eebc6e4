"""Reading sums of curves in a kernel.

Inference tries many values of one parent with the others unchanged. So a curve is read anew only where its input
differs from the one before, and a row's other parents cost next to nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._runtime._jit import inlined, kernel, subkernel
from .._utils._typing import Array
from ._curve import Curve

# What a curve is to the sum. The two factors of a product follow one another.
TERM, LEVEL_TERM, FIRST_FACTOR, SECOND_FACTOR = range(4)
FARTHEST = 1e100  # that a line is followed past its knots, so that all stays finite


def as_floats(values: Array) -> Array:
    """Return the one kind of array for which the kernels are compiled."""
    values = np.ascontiguousarray(values, float)
    return values if values.flags.writeable else values.copy()


@inlined
def cell_of(knots: Array, value: float) -> int:
    """Do as `locate` does, by halving without a branch."""
    cell, n_left = 0, len(knots) - 1
    while n_left > 1:
        half = n_left // 2
        cell += half * (knots[np.uint64(cell + half)] <= value)
        n_left -= half
    return cell


@subkernel
def _add_curve(knots: Array, heights: Array, slopes: Array, role: int, values: Array, sums: Array, output: int) -> None:
    within, beyond, factors = sums[0, output], sums[1, output], sums[2, 0]
    last, height, extra = np.nan, np.nan, 0.0
    for i in range(len(values)):
        if values[i] != last:
            last = values[i]
            inside = knots[0] if last < knots[0] else knots[-1] if last > knots[-1] else last
            k = np.uint64(cell_of(knots, inside))
            after = np.uint64(k + np.uint64(1))
            height = heights[k] + (inside - knots[k]) / (knots[after] - knots[k]) * (heights[after] - heights[k])
            if last != inside:
                extra = min(max(last - inside, -FARTHEST), FARTHEST) * slopes[np.int64(last > inside)]
        if role == FIRST_FACTOR:
            factors[i] = height
        else:
            within[i] += height * factors[i] if role == SECOND_FACTOR else height
            if not knots[0] <= last <= knots[len(knots) - 1]:
                beyond[i] += extra


@kernel
def _add_curves(
    layout: Array, knots: Array, heights: Array, slopes: Array, inputs: Array, low: float, high: float, sums: Array
) -> None:
    """Leave the answer in ``sums[0]``. The other two hold what lies past the knots, and the last first factor."""
    for output in range(len(heights)):
        within, beyond = sums[0, output], sums[1, output]
        for i in range(len(within)):
            within[i] = beyond[i] = 0.0
        for curve in range(len(layout)):
            first, end, values, role = layout[curve, 0], layout[curve, 1], inputs[layout[curve, 2]], layout[curve, 3]
            _add_curve(knots[first:end], heights[output, first:end], slopes[curve, output], role, values, sums, output)
        for i in range(len(within)):
            within[i] = (low if within[i] < low else high if within[i] > high else within[i]) + beyond[i]


class Packed(NamedTuple):
    layout: Array  # (curve, 4): its first knot, its end, its input and its role
    knots: Array
    heights: Array  # (output, knot)
    slopes: Array  # (curve, output, side)

    @classmethod
    def of(cls, parts: Sequence[tuple[Curve, int, int]]) -> "Packed":
        """Take each curve with its input and its role. The first has all the outputs."""
        n_outputs, ends = parts[0][0].heights[0].size if parts else 1, np.cumsum([0, *(len(p[0].knots) for p in parts)])
        layout = np.array([(*ends[k : k + 2], *part[1:]) for k, part in enumerate(parts)], np.int64).reshape(-1, 4)
        knots, heights, slopes = (
            np.empty(ends[-1]),
            np.empty((n_outputs, ends[-1])),
            np.zeros((len(parts), n_outputs, 2)),
        )
        for k, (curve, _, role) in enumerate(parts):
            knots[ends[k] : ends[k + 1]], heights[:, ends[k] : ends[k + 1]] = curve.knots, curve.heights.T
            if role == TERM:
                slopes[k] = curve.outer_slopes.T
        return cls(layout, knots, heights, slopes)

    def __call__(self, inputs: Array, bounds: tuple[float, float] | None = None) -> Array:
        """Return (output, row). The bounds hold for the sum, apart from what the curves add past their knots."""
        sums, (low, high) = np.empty((3, len(self.heights), inputs.shape[1])), bounds or (-np.inf, np.inf)
        _add_curves(*self, as_floats(inputs), low, high, sums)
        return sums[0]
