"""An additive predictor: f1(parent 1) + f2(parent 2) + ... + g(one parent) h(another) + ..."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._utils._typing import Array
from ..data._margins import along
from ..stats._statistics import Statistics
from ..stats.smooth._bases import RAW
from ..stats.smooth._features import N_FEATURES, NO_TERM, SEQUENCE, Features
from ._curve import Curve
from ._local import read_count
from ._packed import FIRST_FACTOR, SECOND_FACTOR, TERM, Packed

_FEW_VALUES = 64
# Of a parent's range. The last cell alone may be an atom's, or hold one row, and its slope would be no guide.
_OUTER_STRETCH = 0.1


class Product(NamedTuple):
    """Both factors stay level past their knots. The second has heights of the predictor's shape."""

    first: int  # the places of two parents
    second: int
    first_factor: Curve
    second_factor: Curve


@dataclass(frozen=True, eq=False)
class Additive:
    curves: tuple[Curve, ...]  # one for each parent
    products: tuple[Product, ...]
    bounds: tuple[float, float] | None = None  # on the sum, apart from what the curves add past their knots

    @cached_property
    def _packed(self) -> Packed:
        parts = [(curve, place, TERM) for place, curve in enumerate(self.curves)]
        for first, second, first_factor, second_factor in self.products:
            parts += [(first_factor, first, FIRST_FACTOR), (second_factor, second, SECOND_FACTOR)]
        return Packed.of(parts)

    def __call__(self, inputs: Array) -> Array:
        """Return (output, row). Only a softmax has more than one output."""
        return self._packed(inputs, self.bounds)


def write_products(products: Sequence[Product]) -> list[Any]:
    return [[{"input": a, **left.write()}, {"input": b, **right.write()}] for a, b, left, right in products]


def read_products(stored: Any, n_inputs: int, *shape: int) -> tuple[Product, ...]:
    if not isinstance(stored, list) or not all(isinstance(pair, list) and len(pair) == 2 for pair in stored):
        raise ValueError("its products must be a list of pairs.")
    products = tuple(
        Product(read_count(a, "input"), read_count(b, "input"), Curve.read(a), Curve.read(b, *shape)) for a, b in stored
    )
    if any(max(product[:2]) >= n_inputs for product in products):
        raise ValueError("each of its products must name two inputs.")
    return products


def _support(statistics: Statistics, parent: int) -> Array:
    """Return the knots of a parent's stored curves, which end at its outermost values.

    Where it takes only a few values, those are the knots, since no row shaped what lay between.
    """
    dataset, knots = statistics.dataset, statistics.bases.knots[parent]
    if not dataset.is_continuous[parent]:
        return knots
    values = statistics.measurements.values[dataset.column_of[parent]]
    if len(np.unique(values[: 10 * _FEW_VALUES])) <= _FEW_VALUES and len(distinct := np.unique(values)) <= _FEW_VALUES:
        return distinct
    return np.unique([values.min(), *knots[1:-1].clip(values.min(), values.max()), values.max()])


def fitted_curve(statistics: Statistics, parent: int, terms: Array, coefficients: Array) -> Curve:
    """Return the sum of some of a parent's terms, each times a coefficient or a row of them."""
    knots = statistics.bases.knots[parent]
    heights = statistics.bases.terms.heights[terms, : len(knots)].T @ coefficients
    if len(knots) == 1:
        return Curve(np.arange(2.0), heights[[0, 0]])
    support = _support(statistics, parent)
    if len(support) < 2:  # in these rows, though not in those that gave the knots
        return Curve(knots, heights)
    return Curve(support, along(knots, heights, support))


def going_on(curve: Curve, is_logit: bool) -> Curve:
    knots, heights, _ = curve
    if len(knots) == 2:
        return curve
    stretch = _OUTER_STRETCH * (knots[-1] - knots[0])
    inner = along(knots, heights, knots[[0, -1]] + [stretch, -stretch])
    slopes = np.array([inner[0] - heights[0], heights[-1] - inner[1]]) / stretch
    if is_logit:  # where a state is as good as certain, the rows do not show the slope, so none may turn back
        slopes *= np.array([-slopes[0], slopes[1]]) * (heights[[0, -1]] - heights.mean(axis=0)) > 0
    return Curve(knots, heights, slopes)


def fitted_additive(
    statistics: Statistics, features: Features, parents: Sequence[int], coefficients: Array, is_logit: bool
) -> Additive:
    """``coefficients`` are those of the features after the constant. Curves keep the order of ``parents``."""
    used = features.used[features.status[N_FEATURES] - len(coefficients) : features.status[N_FEATURES]]
    is_main, rising, curves = used[:, 3] == NO_TERM, sorted(parents), []
    for parent in parents:
        is_own = is_main & (used[:, 0] == rising.index(parent))
        curve = fitted_curve(statistics, parent, used[is_own, 1], coefficients[is_own])
        is_label = features.terms.is_label[parent]
        if not is_own.any() or (is_own.sum() == 1 and features.status[SEQUENCE] == RAW and not is_label):
            curve = curve.straightened()
        curves.append(curve if is_label else going_on(curve, is_logit))
    products = []
    for (first, first_term, second, second_term), coefficient in zip(used[~is_main], coefficients[~is_main]):
        left = fitted_curve(statistics, rising[first], np.array([first_term]), np.ones(1))
        right = fitted_curve(statistics, rising[second], np.array([second_term]), coefficient[None])
        products.append(Product(parents.index(rising[first]), parents.index(rising[second]), left, right))
    return Additive(tuple(curves), tuple(products))
