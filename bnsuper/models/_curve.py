"""Broken lines: what one parent adds to a regression, or a measurement's own distribution."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from .._utils._typing import Array
from ..data._margins import Margin, locate
from ._local import read_array


class Curve(NamedTuple):
    """A broken line. With two knots it is a line, and goes on. With more, it goes on along its ``slopes``, if any."""

    knots: Array
    heights: Array  # (knot, ...)
    slopes: Array | None = None  # (2, ...): before the first knot, and after the last

    @property
    def outer_slopes(self) -> Array:
        if len(self.knots) == 2:
            return np.diff(self.heights, axis=0)[[0, 0]] / np.diff(self.knots)
        return np.zeros_like(self.heights[:2]) if self.slopes is None else self.slopes

    def straightened(self) -> "Curve":
        """Return the line through its two ends."""
        return Curve(self.knots[[0, -1]], self.heights[[0, -1]])

    def write(self) -> dict[str, Any]:
        slopes = {} if self.slopes is None else {"slopes": self.slopes.tolist()}
        return {"knots": self.knots.tolist(), "heights": self.heights.tolist()} | slopes

    @classmethod
    def read(cls, stored: Mapping[str, Any], *shape: int) -> Self:
        knots = read_array(stored, "knots", None)
        if len(knots) < 2 or (np.diff(knots) <= 0).any():
            raise ValueError("the knots of a curve must be two or more rising numbers.")
        slopes = read_array(stored, "slopes", 2, *shape) if "slopes" in stored else None
        return cls(knots, read_array(stored, "heights", len(knots), *shape), slopes)


def write_margin(margin: Margin) -> dict[str, Any]:
    """Keep what a fitted model needs."""
    atoms = margin.atoms[~np.isnan(margin.atoms)].tolist()
    rest = {"atoms": atoms, "step": margin.step, "least": margin.least, "whole": margin.is_whole}
    return Curve(margin.knots, margin.scores).write() | rest


def read_margin(stored: Mapping[str, Any]) -> Margin:
    (knots, scores, _), listed = Curve.read(stored), read_array(stored, "atoms", None)
    step, least = (float(read_array(stored, key)) for key in ("step", "least"))
    if (np.diff(scores) <= 0).any() or step < 0 or type(stored["whole"]) is not bool:
        raise ValueError("a margin must rise, its step cannot be negative, and whole must be true or false.")
    atoms, cells = np.full(len(knots) - 1, np.nan), locate(knots, listed)[0]
    if len(set(cells)) < len(cells) or (listed != listed.clip(knots[0], knots[-1])).any():
        raise ValueError("each atom of a margin must have a cell between two knots to itself.")
    atoms[cells] = listed
    return Margin(knots, scores, atoms, step, least=least, is_whole=stored["whole"])
