"""A measurement's own distribution, as a broken line from its values to their normal scores."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from .._utils._typing import Array

_MOST_CELLS = 64  # before atoms and fences add theirs
_KNOT_SPREAD = 1.5  # knots lie further out than quantiles would, where a line misses most
_LEAST_ATOM_SHARE, _LEAST_ATOM_ROWS = 0.02, 3
_SPIKE_HEIGHT = 3  # times its higher neighbour on the grid
_FENCE, _MOST_FAR_SHARE = 3.4, 0.025  # in interquartile ranges from the median: 4.6 deviations of a normal column
_CELL_PRIOR = 0.05  # rows, so that the line rises across an empty cell too


class Margin(NamedTuple):
    """A *cell* lies between two knots. An *atom* is a value so common that it has a cell to itself."""

    knots: Array
    scores: Array
    atoms: Array  # for each cell its atom, or NaN
    step: float = 0.0  # of the grid that all values lie on, if there is one
    is_spiked: bool = False  # an atom stands out, as no rounding of a smooth distribution would make it
    fences: tuple[float, float] = (-np.inf, np.inf)  # beyond which lie a few values that may be gross errors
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

    def snap(self, values: Array) -> Array:
        """Move drawn values, keeping their order, to ones that the column could hold."""
        atoms, least = self.atoms[locate(self.knots, values)[0]], self.least
        if least >= 0:
            below = least * np.exp(np.maximum(np.minimum(values - least, 0) / (least or 1), -30))
            values = np.where(values < least, below, values)
        if self.step:
            places = np.round((values - least) / self.step)
            values = least + self.step * (
                places if least < 0 else np.maximum(places, -(least * (1 - 1e-9) // self.step))
            )
        return np.where(np.isnan(atoms), values.round() if self.is_whole else values, atoms)


def locate(knots: Array, values: Array) -> tuple[Array, Array]:
    """Return each value's cell, and how far across it the value lies. The outer cells go on for ever."""
    cells = knots[1:-1].searchsorted(values, "right")
    return cells, (values - knots[cells]) / np.diff(knots)[cells]


def _grid_step(levels: Array) -> float:
    span, step = levels[-1] - levels[0], np.diff(levels).min()
    if span > 1e7 * step:
        return 0.0
    step = span / round(span / step)
    places = (levels - levels[0]) / step
    return float(step) if np.abs(places - places.round()).max() < 1e-3 else 0.0


def _find_atoms(levels: Array, counts: Array, step: float, n_cells: int) -> tuple[Array, bool]:
    is_common = counts >= max(_LEAST_ATOM_SHARE * counts.sum(), _LEAST_ATOM_ROWS)
    if not step:
        return is_common, bool(is_common.any())
    touches = np.diff(levels) < 1.5 * step
    beside = np.maximum(np.append(0, counts[:-1] * touches), np.append(counts[1:] * touches, 0))
    is_spike = is_common & (counts > _SPIKE_HEIGHT * (beside + 2))
    return is_spike | (is_common & (counts * n_cells > counts.sum())), bool(is_spike.any())


def _fence_knots(levels: Array, shares: Array) -> Array:
    """Return, for the low and then the high end, two knots in the gap before any far values, or infinities."""
    low, middle, high = levels[shares.searchsorted([0.25 - 1e-9, 0.5 - 1e-9, 0.75 - 1e-9])]
    lasts = levels.searchsorted(middle + np.array([-_FENCE, _FENCE]) * (high - low)) - 1
    knots = np.array([[-np.inf] * 2, [np.inf] * 2])
    for side, last in enumerate(lasts.tolist()):
        if high > low and 0 <= last < len(levels) - 1 and abs(side - shares[last]) <= _MOST_FAR_SHARE:
            knots[side] = levels[last] + np.array([0.4, 0.6]) * (levels[last + 1] - levels[last])
    return knots


def _mirrored(inner: float) -> float:
    """Place the lowest knot so that its cell's middle is the mean of all scores below ``inner``."""
    return -2 * np.exp(-(inner**2) / 2) / np.sqrt(2 * np.pi) / ndtr(inner) - inner


def make_margin(levels: Array, counts: Array) -> Margin:
    """Take the distinct values, rising, and their weights. Rescaling or shifting them does the same to the knots."""
    if len(levels) < 2:
        return Margin(
            np.array([-0.5, 0.5]) * max(1, 1e-9 * abs(levels.sum())) + levels.sum(),
            np.array([-1.0, 1.0]),
            levels[:1].copy() if len(levels) else np.zeros(1),
        )
    below, total, gaps = np.cumsum(counts), counts.sum(), np.diff(levels)
    n_cells, step = int(np.clip(round(1.7 * total ** (1 / 3)), 2, _MOST_CELLS)), _grid_step(levels)
    is_atom, is_spiked = _find_atoms(levels, counts, step, n_cells)
    nearest = np.full(len(levels), step) if step else np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    halves = np.where(is_atom, nearest, step) / 2

    wanted = ndtr(_KNOT_SPREAD * ndtri(np.arange(1, n_cells) / n_cells)) * total
    places = np.interp(wanted, below[:-1], np.arange(len(gaps))) if len(gaps) > 1 else np.zeros(1)
    cuts = np.unique((places + 1e-6).round().astype(int))
    cuts = cuts[~is_atom[cuts] & ~is_atom[cuts + 1]]
    fences = _fence_knots(levels, below / total)
    edges = [(levels - halves)[is_atom], (levels + halves)[is_atom], levels[[0, -1]] + halves[[0, -1]] * [-1, 1]]
    knots = np.unique(np.concatenate([levels[cuts] + gaps[cuts] / 2, *edges, fences[np.isfinite(fences)]]))
    # The edges of neighbouring atoms coincide but for rounding. One atom's own edges stay, however wide the next gap.
    grain = nearest[np.maximum(levels.searchsorted(knots[1:]) - 1, 0)]
    knots = knots[np.append(True, np.diff(knots) > 1e-3 * grain)]

    cells = locate(knots, levels)[0]
    masses = np.cumsum([0.5, *(np.bincount(cells, counts, len(knots) - 1) + _CELL_PRIOR)])
    scores, atoms = ndtri(masses / (masses[-1] + 0.5)), np.full(len(knots) - 1, np.nan)
    atoms[cells[is_atom]] = levels[is_atom]
    if is_atom[0]:
        scores[0] = _mirrored(scores[1])
    if is_atom[-1]:
        scores[-1] = -_mirrored(-scores[-2])
    low, high = fences.mean(axis=1).tolist()
    return Margin(knots, scores, atoms, step, is_spiked, (low, high), float(levels[0]), not (levels % 1).any())
