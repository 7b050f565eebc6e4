"""Resamples of a table, with its weights and interventions."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils._typing import Array
from ._columns import select_rows
from ._dataset import Dataset
from ._design import Design, are_survey_weights, check_index

_MOST_REPEATED_CELLS = 2**24


def read_groups(table: Any, groups: Any) -> Array:
    """Return a number for each row's group."""
    labels = np.fromiter(groups, object) if isinstance(groups, list | tuple) else np.asarray(groups)
    if labels.shape != (table.shape[0],):
        raise ValueError(f"groups has shape {labels.shape}, but X has {table.shape[0]:,} rows.")
    check_index(table, groups, "groups")
    numbers = pd.factorize(labels)[0]
    if (numbers < 0).any():
        raise ValueError(f"groups has a missing value at position {numbers.argmin()}. Give that row a group.")
    return numbers


def _half_of(n: int, random: np.random.RandomState) -> Array:
    return np.sort(random.permutation(n)[: max((n + 1) // 2, 2)])


class Resampler(NamedTuple):
    """Whole weights give the very resamples that repeated rows would, unless those would fill memory."""

    table: Any
    design: Design  # with no weight of 0
    groups: Array | None = None
    draws_halves: bool = False  # without replacement; they vary as much as whole resamples with it, and repeat no row

    def draw(self, seed: int) -> tuple[Any, Design]:
        rows, weights = self._half(seed) if self.draws_halves else self._with_replacement(seed)
        return select_rows(self.table, rows), self.design._replace(weights=weights).of_rows(rows)

    def _half(self, seed: int) -> tuple[Array, Array | None]:
        random, weights, (n_rows, n_columns) = np.random.RandomState(seed), self.design.weights, self.table.shape
        if self.groups is not None:
            numbers, distinct = pd.factorize(self.groups)
            return np.flatnonzero(np.isin(numbers, _half_of(len(distinct), random))), weights
        if weights is None or are_survey_weights(weights):
            return _half_of(n_rows, random), weights
        counts = np.rint(weights).astype(np.int64)
        if (total := int(counts.sum())) * n_columns <= _MOST_REPEATED_CELLS:
            return np.cumsum(counts).searchsorted(_half_of(total, random), "right"), None
        counts = np.random.default_rng(seed).binomial(counts, 0.5)
        return np.flatnonzero(counts), counts.astype(float)

    def _with_replacement(self, seed: int) -> tuple[Array, Array | None]:
        random, weights, (n_rows, n_columns) = np.random.RandomState(seed), self.design.weights, self.table.shape
        if self.groups is not None:
            numbers, distinct = pd.factorize(self.groups)
            times = np.bincount(random.randint(len(distinct), size=len(distinct)), minlength=len(distinct))
            rows = np.repeat(np.arange(n_rows), times[numbers])
        elif weights is None:
            rows = random.randint(n_rows, size=n_rows)
        elif self.design.is_whole and (total := int(weights.sum())) * n_columns <= _MOST_REPEATED_CELLS:
            rows, weights = np.cumsum(weights).searchsorted(random.randint(total, size=total), "right"), None
        else:
            counts = np.random.default_rng(seed).multinomial(max(round(weights.sum()), 1), weights / weights.sum())
            rows, weights = np.flatnonzero(counts), counts.astype(float)
        return rows, weights


def half_of_rows(dataset: Dataset, seed: int) -> Dataset:
    """Draw a half, which varies about the whole as much as the whole does about the truth."""
    rows, design = Resampler(np.arange(dataset.n_rows)[:, None], Design(dataset.weights), draws_halves=True).draw(seed)
    return replace(dataset, weights=None).of_rows(rows[:, 0]).with_weights(design.weights)
