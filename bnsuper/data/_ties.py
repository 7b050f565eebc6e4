"""What a measurement's values stand for: a point, or an interval if the column is rounded or the value is common."""

from typing import NamedTuple

import numpy as np

from .._utils._typing import Array

# Of the rows. A rarer value is not worth two knots of its own.
_LEAST_ATOM_SHARE, _LEAST_ATOM_ROWS = 0.02, 3
_SPIKE_HEIGHT = 3  # times its higher neighbour on the grid
_MOST_CELLS = 64  # of a margin, before atoms and gaps add theirs


class Ties(NamedTuple):
    """An entry for each distinct value, rising.

    An *atom* is so common that it gets a cell of the margin to itself. At either end it is a floor or a cap.
    """

    levels: Array
    counts: Array
    halves: Array  # of the interval that it stands for
    is_atom: Array
    is_spike: Array  # an atom that no rounding of a smooth distribution would make
    step: float  # of the grid that all values lie on, or 0

    def among(self, is_kept: Array) -> "Ties":
        """Each value keeps its interval, so that likelihoods with and without the others can be compared."""
        levels, counts, halves, is_atom, is_spike = (field[is_kept] for field in self[:-1])
        return Ties(levels, counts, halves, is_atom, is_spike, self.step)


def count_cells(n_rows: float) -> int:
    """A histogram's best number of cells grows as the cube root of its rows."""
    return int(np.clip(round(1.7 * n_rows ** (1 / 3)), 2, _MOST_CELLS))


def _grid_step(levels: Array) -> float:
    span, step = levels[-1] - levels[0], np.diff(levels).min()
    if span > 1e7 * step:
        return 0.0
    step = span / round(span / step)
    places = (levels - levels[0]) / step
    return float(step) if np.abs(places - places.round()).max() < 1e-3 else 0.0


def nearest_gaps(levels: Array) -> Array:
    gaps = np.diff(levels)
    return np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))


def find_ties(levels: Array, counts: Array) -> Ties:
    """Take the distinct values, rising, and their weights."""
    if len(levels) < 2:
        is_atom = np.ones(len(levels), np.bool_)
        return Ties(levels, counts, np.zeros(len(levels)), is_atom, ~is_atom, 0.0)
    step, total = _grid_step(levels), counts.sum()
    is_common = counts >= max(_LEAST_ATOM_SHARE * total, _LEAST_ATOM_ROWS)
    touches = np.diff(levels) < 1.5 * step
    beside = np.maximum(np.append(0, counts[:-1] * touches), np.append(counts[1:] * touches, 0))
    # A floor or a cap may hold few rows, so it has only to be far more common than the usual value.
    is_bound = np.isin(levels, levels[[0, -1]]) & (counts > _SPIKE_HEIGHT * (np.median(counts) + 2))
    if not step:
        is_atom = is_common | is_bound
        return Ties(levels, counts, np.where(is_atom, nearest_gaps(levels) / 2, 0), is_atom, is_atom, step)
    is_spike = (is_common | is_bound) & (counts > _SPIKE_HEIGHT * (beside + 2))
    is_atom = is_spike | (is_common & (counts * count_cells(total) > total))
    is_atom[0] |= levels[0] == 0  # as in a count, which has no negative values however rare its zeros
    return Ties(levels, counts, np.full(len(levels), step / 2), is_atom, is_spike, step)
