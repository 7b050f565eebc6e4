"""A probability table, in which a continuous parent counts by its bin."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from .._utils._limits import MAX_TABLE_CELLS
from .._utils._typing import Array
from ..data._dataset import Dataset
from ..stats._statistics import Statistics
from ._local import LocalModel, Plain


def count_family(dataset: Dataset, child: int, parents: Sequence[int]) -> Array:
    """Return the weight of the rows in each cell of a family's table."""
    weights, cell, shape = dataset.own_weights(child), np.zeros(dataset.codes.shape[1], np.int64), []
    for member in (*parents, child):
        shape.append(int(dataset.n_states[member]))
        if shape[-1] > 1:  # a constant is known even where it is missing
            cell, weights = cell * shape[-1] + dataset.codes[member].clip(0), weights * (dataset.codes[member] >= 0)
    return np.bincount(cell, weights, math.prod(shape)).reshape(-1, shape[-1])


def frequencies(counts: Array) -> Array:
    """A row without counts is uniform."""
    counts = counts + ~counts.any(axis=1, keepdims=True)
    return counts / counts.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Table(LocalModel):
    parameters: Array  # a row for each configuration of the parents, the last varying fastest
    sizes: tuple[int, ...]  # each parent's states or bins
    cuts: tuple[Array, ...]

    kind = "table"
    is_plain = True

    @classmethod
    def children(cls, statistics: Statistics) -> Array:
        return ~statistics.dataset.is_continuous

    @classmethod
    def fit(cls, statistics: Statistics, child: int, parents: Sequence[int], penalty: float) -> Self | None:
        dataset = statistics.dataset
        sizes = tuple(dataset.n_states[list(parents)].tolist())
        if math.prod(sizes) * int(dataset.n_states[child]) > MAX_TABLE_CELLS:
            return None
        cuts = tuple(dataset.cuts[column] if column >= 0 else np.empty(0) for column in dataset.column_of[[*parents]])
        return cls(frequencies(count_family(dataset, child, parents)), sizes, cuts)

    @property
    def n_parameters(self) -> int:  # type: ignore[override]
        return self.parameters.size - len(self.parameters)

    def rows_of(self, inputs: Array) -> Array:
        """Return the row of the table that each column of ``inputs`` selects."""
        rows = np.zeros(inputs.shape[1], np.int64)
        for values, size, cuts in zip(inputs, self.sizes, self.cuts):
            if size > 1:
                rows = rows * size + (cuts.searchsorted(values) if len(cuts) else values.astype(np.int64))
        return rows

    @cached_property
    def _cumulative(self) -> Array:
        sums = self.parameters.cumsum(axis=1)
        return sums / sums[:, -1:]

    @cached_property
    def _ladder(self) -> Array:
        """The rows of `_cumulative` one above another, so that one search serves them all."""
        return (self._cumulative + np.arange(len(self.parameters))[:, None]).ravel()

    def probabilities(self, inputs: Array) -> Array:
        return self.parameters[self.rows_of(inputs)]

    def log_density(self, values: Array, inputs: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.parameters[self.rows_of(inputs), values.astype(np.int64)])

    def quantile(self, levels: Array, inputs: Array) -> Array:
        rows = self.rows_of(inputs)
        cells = self._ladder.searchsorted(np.minimum(rows + levels, np.nextafter(rows + 1.0, 0)), "right")
        return (cells - rows * self.parameters.shape[1]).astype(float)

    def residuals(self, values: Array, inputs: Array) -> Array:
        cells = self.rows_of(inputs), values.astype(np.int64)
        return ndtri(self._cumulative[cells] - self.parameters[cells] / 2)

    def nearest_plain(self) -> Plain:
        return Plain(self.parameters, self.cuts)
