"""What the E-steps of all kinds of data share: how many copies and steps to take, and the order of states."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from .._utils._typing import Array
from ..data._dataset import Dataset

# With m copies, a column that lacks a share s of its values gets s / m of its sampling variance in
# extra noise. The copies keep that near a share, where memory allows.
_NOISE, _MOST_COPIES = 0.02, 16
_NOISE_IF_FITTED = 0.1  # where each copy of a row costs as much again in every step of every fit
SMALL_TABLE_ROWS = 4000  # a smaller table is copied up to this size, which costs next to nothing
_MOST_DISCRETE_CELLS, _MOST_MIXED_CELLS = 2**26, 2**24  # of all the copies
PRIOR_WEIGHT = 1.0  # of the tables that the draws come from

Guesses: TypeAlias = Mapping[int, Array]  # of some variables, a value or a code for each row, as floats


def count_copies(dataset: Dataset, fits_families: bool) -> int:
    """Return how many completions of each row EM draws."""
    n_missing = np.count_nonzero(dataset.codes < 0, axis=1)
    if dataset.measurements is not None:
        n_missing[dataset.is_continuous] = np.count_nonzero(np.isnan(dataset.measurements.values), axis=1)
    largest_share = n_missing[dataset.n_states > 1].max(initial=0) / dataset.n_rows
    wanted = min(math.ceil(largest_share / (_NOISE_IF_FITTED if fits_families else _NOISE)), _MOST_COPIES)
    most_cells = _MOST_MIXED_CELLS if dataset.continuous else _MOST_DISCRETE_CELLS
    return max(min(max(wanted, SMALL_TABLE_ROWS // dataset.n_rows), most_cells // dataset.codes.size), 1)


def by_first_row(column: Array, n_states: int) -> Array:
    first_row = np.full(n_states + 1, len(column))
    np.minimum.at(first_row, column, np.arange(len(column)))
    return np.argsort(first_row[:-1], kind="stable")


def tiled(weights: Array | None, n_copies: int) -> Array | None:
    return None if weights is None else np.tile(weights, n_copies)


def count_steps(kept: float, left_of_start: float) -> int:
    """Return the steps of EM after which a share of the first error is left, if each keeps the share ``kept``."""
    return math.ceil(math.log(left_of_start) / math.log(np.clip(kept, 0.01, 0.99)))


def in_codes_of(original: Dataset, copies: Dataset, states: Mapping[int, Array], kept: Array | None) -> Dataset:
    """Undo the renumbering of some ``states``, and give any ``kept`` columns the codes that ``original`` has."""
    codes = copies.codes.astype(original.codes.dtype)
    for variable, own in states.items():
        codes[variable] = own[codes[variable]]
    if kept is not None:
        codes[kept] = np.tile(original.codes[kept], copies.n_copies)
    return replace(copies, codes=codes, n_states=original.n_states, levels=original.levels)
