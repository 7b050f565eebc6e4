"""Changing a fitted additive predictor without changing its form, as an update does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import starmap

import numpy as np

from .._utils._typing import Array
from ..data._margins import along
from ._additive import Additive, Product
from ._curve import Curve
from ._local import NewStates

_MOST_LABELS = 32  # that each move by themselves; more of them only stretch together


def _ways(curve: Curve, is_label: bool) -> Iterator[tuple[Array, Array]]:
    """Yield changes of the heights and of the outer slopes: a label's offsets, or else a tilt and a stretch."""
    n_knots, level = len(curve.knots), np.zeros_like(curve.heights[:2])
    column = (slice(None), *[None] * (curve.heights.ndim - 1))
    if is_label and n_knots <= _MOST_LABELS:
        yield from ((own[column] + level[0], level) for own in np.identity(n_knots))
        return
    if not is_label:
        span = np.ptp(curve.knots)
        yield ((curve.knots - np.median(curve.knots)) / span)[column] + level[0], level + 1 / span
    if n_knots > 2:
        yield curve.heights - np.median(curve.heights, axis=0), curve.outer_slopes


def count_adjustments(predictor: Additive, is_label: Sequence[bool]) -> int:
    return sum(own[0].size for curve, flag in zip(predictor.curves, is_label) for own, _ in _ways(curve, flag))


def adjusted(predictor: Additive, is_label: Sequence[bool], step: Array) -> Additive:
    """``step`` has a number for each way in which each curve can change, and for each output."""
    curves, used, slack = [], 0, 0.0
    for curve, flag in zip(predictor.curves, is_label):
        heights, slopes = curve.heights, curve.slopes
        for of_heights, of_slopes in _ways(curve, flag):
            factors, used = step[used : used + of_heights[0].size].reshape(heights.shape[1:]), used + of_heights[0].size
            heights, slopes = heights + factors * of_heights, None if slopes is None else slopes + factors * of_slopes
        curves.append(Curve(curve.knots, heights, slopes))
        slack += float(np.abs(heights - curve.heights).max())
    bounds = predictor.bounds and (predictor.bounds[0] - slack, predictor.bounds[1] + slack)
    return replace(predictor, curves=tuple(curves), bounds=bounds)


def with_room(values: Array, places: Array, size: int, axis: int = 0) -> Array:
    """Move the entries along an axis to new places. The places between get their mean."""
    wider = np.repeat(values.mean(axis=axis, keepdims=True), size, axis=axis)
    np.moveaxis(wider, axis, 0)[places] = np.moveaxis(values, axis, 0)
    return wider


def with_more_labels(curve: Curve, new: NewStates) -> Curve:
    heights = along(curve.knots, curve.heights, np.arange(float(len(new.places))))
    return Curve(np.arange(float(new.size)), with_room(heights, new.places, new.size))


def with_new_labels(predictor: Additive, is_label: Sequence[bool], of_parents: Mapping[int, NewStates]) -> Additive:
    """A new label acts as the others do on average. A new number needs nothing, since its curve goes on."""

    def wider(place: int, curve: Curve) -> Curve:
        return with_more_labels(curve, of_parents[place]) if place in of_parents and is_label[place] else curve

    products = (Product(a, b, wider(a, first), wider(b, second)) for a, b, first, second in predictor.products)
    return replace(predictor, curves=tuple(starmap(wider, enumerate(predictor.curves))), products=tuple(products))
