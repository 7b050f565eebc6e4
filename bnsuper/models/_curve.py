"""Broken lines: what one parent adds to a regression, or a measurement's own distribution."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from .._utils._typing import Array
from ..data._dataset import Dataset
from ..data._margins import Margin, locate
from ._local import read_array

_FEW_VALUES = 64


class Curve(NamedTuple):
    """A broken line. With two knots it is a line, and goes on; with more it stays level past them."""

    knots: Array
    heights: Array  # (knot, ...)

    def __call__(self, values: Array, goes_on: bool = False) -> Array:
        cells, fractions = locate(self.knots, values)
        reach = (-1e100, 1e100) if goes_on or len(self.knots) == 2 else (0, 1)
        fractions = fractions.clip(*reach).reshape(fractions.shape + (1,) * (self.heights.ndim - 1))
        return self.heights[cells] + fractions * np.diff(self.heights, axis=0)[cells]

    @classmethod
    def through(cls, knots: Array, heights: Array, is_line: bool) -> Self:
        """A constant has one knot, and gets a level line."""
        if len(knots) == 1:
            return cls(knots[0] + np.array([0, max(abs(knots[0]), 1)]), heights[[0, 0]])
        return cls(knots[[0, -1]], heights[[0, -1]]) if is_line else cls(knots, heights)

    def write(self) -> dict[str, Any]:
        return {"knots": self.knots.tolist(), "heights": self.heights.tolist()}

    @classmethod
    def read(cls, stored: Mapping[str, Any], *shape: int) -> Self:
        knots = read_array(stored, "knots", None)
        if len(knots) < 2 or (np.diff(knots) <= 0).any():
            raise ValueError("the knots of a curve must be two or more rising numbers.")
        return cls(knots, read_array(stored, "heights", len(knots), *shape))


def between_values(curve: Curve, dataset: Dataset, parent: int) -> Curve:
    """Join straight the heights at a measurement's values, if it takes only a few. No row shaped what lay between."""
    if (column := dataset.column_of[parent]) < 0 or len(curve.knots) == 2:
        return curve
    assert dataset.measurements is not None
    values = dataset.measurements.values[column]
    if len(np.unique(values[: 10 * _FEW_VALUES])) > _FEW_VALUES:  # saves sorting them all
        return curve
    distinct = np.unique(values)
    return Curve(distinct, curve(distinct)) if 2 < len(distinct) <= _FEW_VALUES else curve


def write_margin(margin: Margin) -> dict[str, Any]:
    """Keep what a fitted model needs."""
    atoms = margin.atoms[~np.isnan(margin.atoms)].tolist()
    rest = {"atoms": atoms, "step": margin.step, "least": margin.least, "whole": margin.is_whole}
    return Curve(margin.knots, margin.scores).write() | rest


def read_margin(stored: Mapping[str, Any]) -> Margin:
    (knots, scores), listed = Curve.read(stored), read_array(stored, "atoms", None)
    step, least = (float(read_array(stored, key)) for key in ("step", "least"))
    if (np.diff(scores) <= 0).any() or step < 0 or type(stored["whole"]) is not bool:
        raise ValueError("a margin must rise, its step cannot be negative, and whole must be true or false.")
    atoms, cells = np.full(len(knots) - 1, np.nan), locate(knots, listed)[0]
    if len(set(cells)) < len(cells) or (listed != listed.clip(knots[0], knots[-1])).any():
        raise ValueError("each atom of a margin must have a cell between two knots to itself.")
    atoms[cells] = listed
    return Margin(knots, scores, atoms, step, least=least, is_whole=stored["whole"])
