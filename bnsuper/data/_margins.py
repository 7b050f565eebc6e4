"""A measurement's own distribution, as a broken line from its values to their normal scores."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from .._utils._typing import Array
from ._ties import Ties, count_cells

_KNOT_SPREAD = 1.5  # knots lie further out than quantiles would, where a line misses most
_CELL_PRIOR = 0.05  # rows, so that the line rises across an empty cell too
# Among evenly scattered values, 4 gaps in a million are so many times the mean of so many neighbouring gaps.
_EMPTY_GAP, _N_NEIGHBOURS = 30, 8
_MOST_GAPS = 8  # each adds two knots
_MOST_FAR_SHARE = 0.025  # more values than this beyond a gap are a cluster, which the parents should explain
NARROW = 1e-3  # an interval of errors over which the density is as good as level
# An atom at an end has all the probability beyond it. A trace stays there, so that such evidence is not impossible.
LOG_SHARE_BEYOND = math.log(1e-4)


class Margin(NamedTuple):
    """A *cell* lies between two knots. An *atom* is a value so common that it has a cell to itself."""

    knots: Array
    scores: Array
    atoms: Array  # for each cell its atom, or NaN
    step: float = 0.0  # of the grid that all values lie on, if there is one
    is_spiked: bool = False  # an atom stands out, as no rounding of a smooth distribution would make it
    fences: tuple[float, float] = (-np.inf, np.inf)  # in gaps, beyond which lie a few far values
    least: float = 0.0  # of the values, and so a point of the grid
    is_whole: bool = False

    @property
    def widths(self) -> Array:
        """For each cell, the width of the interval that a value in it stands for."""
        return np.where(np.isnan(self.atoms), self.step, np.diff(self.knots))

    def interval(self, values: Array) -> tuple[Array, Array, Array]:
        """Return the ends and the width of what each value stands for. An atom at either end owns all beyond it."""
        cells = locate(self.knots, values)[0]
        is_atom = ~np.isnan(self.atoms[cells]) & (values >= self.knots[0]) & (values <= self.knots[-1])
        edges = np.concatenate([[-np.inf], self.knots[1:-1], [np.inf]])
        low, high = np.where(
            is_atom, [edges[cells], edges[cells + 1]], [values - self.step / 2, values + self.step / 2]
        )
        return low, high, np.where(is_atom, self.widths[cells], self.step)

    @property
    def far_shares(self) -> tuple[float, float]:
        """The probability beyond each fence."""
        low, high = self.to_scores(np.array(self.fences))
        return float(ndtr(low)), float(ndtr(-high))

    def is_far(self, values: Array) -> Array:
        return (values < self.fences[0]) | (values > self.fences[1])

    def log_beyond(self, values: Array) -> Array:
        """Return the log of the factor that cuts the density past a floor or a cap."""
        first, last = np.where(np.isnan(self.atoms[[0, -1]]), [-np.inf, np.inf], self.knots[[0, -1]])
        return LOG_SHARE_BEYOND * ((values < first) | (values > last))

    def to_scores(self, values: Array) -> Array:
        return along(self.knots, self.scores, values)

    def at_scores(self, scores: Array) -> Array:
        return self.snap(along(self.scores, self.knots, scores))

    def log_density(self, values: Array) -> Array:
        """A value that stands for an interval has that interval's probability over its width."""
        *ends, widths = self.interval(values)
        low, high = map(self.to_scores, ends)
        slopes = (np.diff(self.scores) / np.diff(self.knots))[locate(self.knots, values)[0]]
        logs, is_wide = np.log(slopes) - (((low + high) / 2) ** 2 + math.log(math.tau)) / 2, high - low > NARROW
        logs[is_wide] = log_normal_mass(low[is_wide], high[is_wide]) - np.log(widths[is_wide])
        return logs + self.log_beyond(values)

    def snap(self, values: Array) -> Array:
        """Move drawn values, keeping their order, to ones that the column could hold."""
        drawn, least = values, self.least
        if least >= 0 and (values < least).any():
            below = least * np.exp(np.maximum(np.minimum(values - least, 0) / (least or 1), -30))
            values = np.where(values < least, below, values)
        if self.step:
            places = np.round((values - least) / self.step)
            values = least + self.step * (
                places if least < 0 else np.maximum(places, -(least * (1 - 1e-9) // self.step))
            )
            values = _in_decimals(values, self.step, least)
        values = values.round() if self.is_whole else values
        if np.isnan(self.atoms).all():
            return values
        atoms = self.atoms[self.knots[1:-1].searchsorted(drawn, "right")]
        return np.where(np.isnan(atoms), values, atoms)


def _in_decimals(values: Array, step: float, least: float) -> Array:
    """On a grid of decimals, give 0.3 as it was typed, and not three times 0.1."""
    for digits in range(10):
        if abs(step - round(step, digits)) < 1e-9 * step and least == round(least, digits):
            return values.round(digits)
    return values


def locate(knots: Array, values: Array) -> tuple[Array, Array]:
    """Return each value's cell, and how far across it the value lies. The outer cells go on for ever."""
    cells = knots[1:-1].searchsorted(values, "right")
    return cells, (values - knots[cells]) / np.diff(knots)[cells]


def along(knots: Array, heights: Array, values: Array) -> Array:
    """Read a broken line, which goes on past its knots. Infinite values give huge heights."""
    cells, fractions = locate(knots, values)
    fractions = fractions.clip(-1e100, 1e100).reshape(fractions.shape + (1,) * (heights.ndim - 1))
    return heights[cells] + fractions * np.diff(heights, axis=0)[cells]


def log_normal_mass(low: Array, high: Array) -> Array:
    """Work in the lower tail, where small probabilities keep their digits."""
    far, near = log_ndtr(np.where(low + high > 0, [-high, -low], [low, high]))
    return near + np.log(np.maximum(-np.expm1(far - near), 1e-300))


def _empty_gaps(ties: Ties) -> tuple[Array, Array]:
    """Find the gaps that are far wider than those beside them. Return the value before each, and two knots in it."""
    levels, halves, before = ties.levels, ties.halves, np.arange(len(ties.levels) - 1)
    room = np.diff(levels) - halves[:-1] - halves[1:]
    # An atom has a knot at its edge anyway, and is no guide to the spacing of other values.
    others = np.flatnonzero(~ties.is_atom)
    if len(others) < 2:
        return before[:0], np.empty((0, 2))
    spacings = np.full((2, len(levels)), np.inf)
    for side, shift in enumerate((-_N_NEIGHBOURS, _N_NEIGHBOURS)):
        places = np.arange(len(others))
        reached = (places + shift).clip(0, len(others) - 1)
        distances = np.abs(levels[others[reached]] - levels[others])
        has_any = reached != places
        spacings[side, others[has_any]] = distances[has_any] / np.abs(reached - places)[has_any]
    sides = np.array([spacings[0, :-1], spacings[1, 1:]])
    ratios = room / sides.min(axis=0)
    (gaps,) = np.nonzero(ratios > _EMPTY_GAP)
    gaps = np.sort(gaps[np.argsort(-ratios[gaps], kind="stable")[:_MOST_GAPS]])
    pads = np.minimum(np.where(np.isinf(sides), sides.min(axis=0), sides)[:, gaps], room[gaps] / 4)
    pads *= [~ties.is_atom[gaps], ~ties.is_atom[gaps + 1]]
    return gaps, np.column_stack([(levels + halves)[gaps] + pads[0], (levels - halves)[gaps + 1] - pads[1]])


def _fences(ties: Ties, gaps: Array) -> tuple[float, float]:
    """A fence stands in the innermost gap that is wider than its distance from the median, and has few rows beyond."""
    levels, counts = ties.levels, ties.counts.astype(float)
    if (piles := counts * ties.is_spike).max() > _MOST_FAR_SHARE * counts.sum():  # one may be most of the rows
        counts[piles.argmax()] = 0
    shares = np.cumsum(counts) / counts.sum()
    median, lower, upper = levels[shares.searchsorted(0.5 - 1e-9)], levels[gaps], levels[gaps + 1]
    is_low = (shares[gaps] > 0) & (shares[gaps] <= _MOST_FAR_SHARE) & (upper - lower > median - upper)
    is_high = (shares[gaps] < 1) & (1 - shares[gaps] <= _MOST_FAR_SHARE) & (upper - lower > lower - median)
    middles = lower / 2 + upper / 2
    return float(middles[is_low].max(initial=-np.inf)), float(middles[is_high].min(initial=np.inf))


def has_clusters(ties: Ties) -> bool:
    """Tell whether an empty gap has more than a few far values on each side."""
    shares = (np.cumsum(ties.counts) / ties.counts.sum())[_empty_gaps(ties)[0]]
    return bool((np.minimum(shares, 1 - shares) > _MOST_FAR_SHARE).any())


def _cuts(ties: Ties) -> Array:
    """Return the values after which to cut, so that the rows that are in no atom fill the cells."""
    (others,) = np.nonzero(~ties.is_atom)
    if len(others) < 2:
        return others[:0]
    below = np.cumsum(ties.counts[others])
    n_cells = count_cells(below[-1])
    wanted = ndtr(_KNOT_SPREAD * ndtri(np.arange(1, n_cells) / n_cells)) * below[-1]
    places = np.interp(wanted, below[:-1], np.arange(len(others) - 1))
    cuts = others[np.unique((places + 1e-6).round().astype(int))]
    return cuts[~ties.is_atom[cuts + 1]]


def _mirrored(inner: float) -> float:
    """Place the lowest knot so that its cell's middle is the mean of all scores below ``inner``."""
    return -2 * np.exp(-(inner**2) / 2) / np.sqrt(2 * np.pi) / ndtr(inner) - inner


def with_scores(margin: Margin, values: Array, weights: Array) -> Margin:
    """Give each cell its share of some rows."""
    is_bounded, n_cells = ~np.isnan(margin.atoms[[0, -1]]), len(margin.atoms)
    if n_cells < 2 and is_bounded.all():  # a constant
        return margin
    # Half a row lies beyond each end. An atom there has all that, and far values would gain much weight by it.
    first, last = np.where(np.isfinite(margin.fences), _CELL_PRIOR, 0.5) * ~is_bounded
    masses = np.cumsum([first, *(np.bincount(locate(margin.knots, values)[0], weights, n_cells) + _CELL_PRIOR)])
    scores = ndtri(masses / (masses[-1] + last))
    if is_bounded[0]:
        scores[0] = _mirrored(scores[1])
    if is_bounded[1]:
        scores[-1] = -_mirrored(-scores[-2])
    return margin._replace(scores=scores)


def make_margin(ties: Ties) -> Margin:
    """Rescaling the values does the same to the knots."""
    levels, counts, halves, is_atom, is_spike, step = ties
    if len(levels) < 2:
        return Margin(
            np.array([-0.5, 0.5]) * max(1, 1e-9 * abs(levels.sum())) + levels.sum(),
            np.array([-1.0, 1.0]),
            levels[:1].copy() if len(levels) else np.zeros(1),
        )
    gaps, gap_knots = _empty_gaps(ties)
    cuts, lows, highs = np.setdiff1d(_cuts(ties), gaps), levels - halves, levels + halves
    between = levels[cuts] + np.diff(levels)[cuts] / 2
    knots = np.unique(np.concatenate([between, gap_knots.ravel(), lows[is_atom], highs[is_atom], lows[:1], highs[-1:]]))
    # The edges of neighbouring atoms coincide but for rounding. One atom's own edges stay, however wide the next gap.
    grain = 2 * halves[np.maximum(levels.searchsorted(knots[1:]) - 1, 0)]
    knots = knots[np.append(True, np.diff(knots) > 1e-3 * grain)]

    atoms = np.full(len(knots) - 1, np.nan)
    atoms[locate(knots, levels[is_atom])[0]] = levels[is_atom]
    fences, is_whole = _fences(ties, gaps), not (levels % 1).any()
    margin = Margin(knots, knots, atoms, step, bool(is_spike.any()), fences, float(levels[0]), is_whole)
    return with_scores(margin, levels, counts)
