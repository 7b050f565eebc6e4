"""A measurement as it is: a transformation model, with any far values left to the margin, and any pile to a hurdle.

    warp(child) = f1(parent 1) + f2(parent 2) + ... + products + spread(parents) · error

`_transformation.py` and `_mixtures.py` have the density of each part.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import ndtr, ndtri

from .._utils._typing import Array
from ..data._margins import Margin
from ..data._piles import Pile
from ..stats._statistics import Statistics
from ..stats.smooth._bases import RAW
from ..stats.smooth._curves import START, TARGET
from ..stats.smooth._features import N_FEATURES, N_PATTERNS
from ..stats.smooth._flexible import KEEP, SCALE, Shaper, fit_flexible, with_gates
from ..stats.smooth._intervals import IS_EXTREME, N_RAMPS
from ..stats.smooth._logistic import REFERENCE
from ..stats.smooth._shape import LOGS, SHAPE_KNOTS
from ..stats.smooth._targets import NO_TARGET, closed_knots
from ._additive import Additive, fitted_additive, fitted_curve, read_products, write_products
from ._adjustments import adjusted, count_adjustments, with_more_labels, with_new_labels, with_room
from ._curve import Curve, read_margin, write_margin
from ._local import (
    LocalModel,
    NewStates,
    Offsets,
    Plain,
    Signature,
    count_parent_states,
    read_array,
    read_count,
    write_offsets,
)
from ._mixtures import Hurdle, WithFarValues
from ._nearest_line import NearestLine, fit_nearest_line
from ._shape import Extreme, Normal, Shaped
from ._transformation import Distribution, Transformation

_SLACK = 0.15  # of the range of a sum over the rows, which it may pass on either side


def _bounds(sums: Array) -> tuple[float, float]:
    """The curves of parents that move together can be steep and cancel, and do not in a combination that no row had."""
    slack = _SLACK * np.ptp(sums)
    return float(sums.min() - slack), float(sums.max() + slack)


def _read_bounds(stored: Mapping[str, Any], key: str) -> tuple[float, float] | None:
    if stored[key] is None:
        return None
    low, high = sorted(read_array(stored, key, 2).tolist())
    return low, high


def warp_of(margin: Margin, heights: Array, is_line: bool) -> Curve:
    """Past a floor or a cap it keeps its mean slope. That of the pile's own cell would defeat evidence there."""
    knots, (first, last) = margin.knots, closed_knots(margin)
    if is_line:
        return Curve(knots[[first, last]], heights[[first, last]])
    if first < last:
        slope = (heights[last] - heights[first]) / (knots[last] - knots[first])
        # A cell may be too narrow for that slope to show in the digits of its heights.
        rises = np.maximum(
            slope * np.abs(knots[[0, -1]] - knots[[first, last]]), 1e-9 * np.array([first, last < len(knots) - 1])
        )
        heights[[0, -1]] = heights[[first, last]] + rises * [-1, 1]
    return Curve(knots, heights)


def _fitted_body(statistics: Statistics, shaper: Shaper, parents: Sequence[int]) -> Transformation:
    features, n_ramps = shaper.intervals.features, shaper.intervals.status[N_RAMPS]
    beta = shaper.intervals.vectors[0, : features.status[N_FEATURES]]
    margin = (target := statistics.targets.listed[shaper.grower.status[TARGET]]).margin
    heights = beta[:n_ramps] @ shaper.ramps[:n_ramps, : len(margin.knots)] + beta[n_ramps]
    spreads = []
    for parent in parents:
        slopes = shaper.spreads[sorted(parents).index(parent)]
        terms = features.terms.leading[parent, slopes != 0]
        spreads.append(fitted_curve(statistics, parent, terms, slopes[slopes != 0]) if slopes.any() else None)
    predictor, n_rows = (
        fitted_additive(statistics, features, parents, -beta[n_ramps + 1 :], is_logit=False),
        features.status[N_PATTERNS],
    )
    if len(parents) > 1 and (predictor.products or any(curve.slopes is not None for curve in predictor.curves)):
        centres = -beta[n_ramps + 1 :] @ features.rows.features[n_ramps + 1 : len(beta), :n_rows]
        predictor = replace(predictor, bounds=_bounds(centres))
    is_sum = sum(curve is not None for curve in spreads) > 1
    scale, unshaped = float(shaper.found[SCALE]), Extreme() if shaper.intervals.status[IS_EXTREME] else Normal()
    return Transformation(
        margin,
        warp_of(margin, heights, shaper.grower.status[START] == RAW and not target.is_logged),
        predictor,
        tuple(spreads),
        scale or 1.0,
        Shaped(Curve(SHAPE_KNOTS, shaper.shape[LOGS].copy())) if scale else unshaped,
        _bounds(-np.log(shaper.intervals.precisions[:n_rows])) if is_sum else None,
    )


def _fitted_hurdle(
    statistics: Statistics, shaper: Shaper, parents: Sequence[int], rest: Distribution, pile: Pile
) -> Hurdle:
    # The logit is that of the rarer state.
    gate, sign = shaper.gate, -1 if shaper.gate.status[REFERENCE] else 1
    beta = sign * gate.vectors[0, : gate.features.status[N_FEATURES]]
    return Hurdle(
        rest, pile, float(beta[0]), fitted_additive(statistics, gate.features, parents, beta[1:], is_logit=True)
    )


def _with_far_values(body: Transformation, outer: Margin | None) -> Distribution:
    return body if outer is None else WithFarValues(body, outer)


def _write_errors(errors: Normal | Extreme | Shaped) -> Any:
    return errors.logs.write() if isinstance(errors, Shaped) else "extreme" if isinstance(errors, Extreme) else None


def _read_errors(stored: Any) -> Normal | Extreme | Shaped:
    if stored is None or stored == "extreme":
        return Normal() if stored is None else Extreme()
    errors = Shaped(Curve.read(stored))
    if not (errors.logs.heights.max() < 100 and abs(errors.total - 1) < 1e-6):
        raise ValueError("the density of its errors must integrate to 1.")
    return errors


def _read_body(stored: Mapping[str, Any]) -> Transformation:
    warp, deviation, inputs = Curve.read(stored["warp"]), float(read_array(stored, "deviation")), stored["inputs"]
    if (np.diff(warp.heights) <= 0).any() or deviation <= 0:
        raise ValueError("its warp must rise, and its deviation must be positive.")
    errors = _read_errors(stored["errors"])
    predictor = Additive(tuple(map(Curve.read, inputs)), read_products(stored["products"], len(inputs)))
    predictor, spread_bounds = (
        replace(predictor, bounds=_read_bounds(stored, "bounds")),
        _read_bounds(stored, "spread_bounds"),
    )
    spreads = tuple(None if parent["spread"] is None else Curve.read(parent["spread"]) for parent in inputs)
    return Transformation(read_margin(stored["margin"]), warp, predictor, spreads, deviation, errors, spread_bounds)


def _write_far(margin: Margin) -> dict[str, Any]:
    low, high = (fence if np.isfinite(fence) else None for fence in margin.fences)
    return {"margin": write_margin(margin), "below": low, "above": high}


def _read_far(stored: Mapping[str, Any]) -> Margin:
    low, high = (
        absent if stored[key] is None else float(read_array(stored, key))
        for key, absent in (("below", -np.inf), ("above", np.inf))
    )
    margin = read_margin(stored["margin"])._replace(fences=(low, high))
    if not sum(margin.far_shares) < 1 - 1e-9:
        raise ValueError("its far values must leave some probability between the fences.")
    return margin


def _write_hurdle(hurdle: Hurdle) -> dict[str, Any]:
    curves, products = hurdle.gate.curves, hurdle.gate.products
    gate = {"inputs": [curve.write() for curve in curves], "products": write_products(products)}
    return hurdle.pile._asdict() | {"intercept": hurdle.intercept} | gate


def _read_hurdle(stored: Mapping[str, Any], rest: Distribution, n_inputs: int) -> Hurdle:
    value, width, side, hole, intercept = (float(read_array(stored, key)) for key in (*Pile._fields, "intercept"))
    if width <= 0 or hole < 0 or side not in (-1, 0, 1) or len(stored["inputs"]) != n_inputs:
        raise ValueError("its hurdle needs a positive width, a side of -1, 0 or 1, and an input for each parent.")
    gate = Additive(tuple(map(Curve.read, stored["inputs"])), read_products(stored["products"], n_inputs))
    return Hurdle(rest, Pile(value, width, int(side), hole), intercept, gate)


@dataclass(frozen=True, eq=False)
class Flexible(LocalModel):
    body: Transformation
    outer: Margin | None  # which describes the values beyond its fences
    hurdle: Hurdle | None
    parent_states: tuple[int, ...]
    is_by_value: tuple[bool, ...]
    nearest: NearestLine
    n_parameters: int
    offsets: Offsets | None = None

    kind = "flexible"

    @classmethod
    def children(cls, statistics: Statistics) -> Array:
        return statistics.is_abnormal

    @classmethod
    def replaces_plain(cls, statistics: Statistics) -> Array:
        """A regression cannot draw a spike, and would be rewarded without limit for predicting one."""
        targets = statistics.targets
        return np.array([t != NO_TARGET and targets.listed[t].margin.is_spiked for t in targets.of_child[:, 0, 0]])

    @classmethod
    def fit(cls, statistics: Statistics, child: int, parents: Sequence[int], penalty: float) -> Self | None:
        dataset, shaper, parents = statistics.dataset, with_gates(statistics.new_shaper(penalty)), list(parents)
        shaper.grower.family[: len(parents)] = sorted(parents)
        ways = [2 * KEEP + has_hurdle for has_hurdle in (0, 1) if shaper.targets_of[child, has_hurdle, 0] != NO_TARGET]
        scores = [fit_flexible(shaper, int(child), len(parents), way) for way in ways]
        if max(scores, default=-np.inf) == -np.inf:
            return None
        if scores[0] > scores[-1]:
            fit_flexible(shaper, int(child), len(parents), ways[0])
        _, outer, pile, _ = statistics.targets.listed[shaper.grower.status[TARGET]]
        body, hurdle = _fitted_body(statistics, shaper, parents), None
        n_parameters = shaper.intervals.features.status[N_FEATURES] - shaper.intervals.status[N_RAMPS] - 1
        n_parameters += len(body.warp.knots) + np.count_nonzero(shaper.spreads[: len(parents)])
        n_parameters += (len(SHAPE_KNOTS) - 5) * isinstance(body.errors, Shaped) + (outer is not None)
        if pile is not None:
            hurdle = _fitted_hurdle(statistics, shaper, parents, _with_far_values(body, outer), pile)
            n_parameters += shaper.gate.features.status[N_FEATURES]
        states = count_parent_states(dataset, parents)
        is_by_value = tuple(parent in dataset.levels for parent in parents)
        nearest = fit_nearest_line(statistics, child, parents)
        return cls(body, outer, hurdle, states, is_by_value, nearest, int(n_parameters))

    @cached_property
    def _whole(self) -> Distribution:
        return _with_far_values(self.body, self.outer) if self.hurdle is None else self.hurdle

    @property
    def name(self) -> str:
        body, predictors = self.body, [self.body.predictor, *([self.hurdle.gate] if self.hurdle else [])]
        is_numeric = [flag or not size for flag, size in zip(self.is_by_value, self.parent_states)]
        curves = [curve for own in predictors for curve, flag in zip(own.curves, is_numeric) if flag]
        parts = {
            "warp": len(body.warp.knots) > 2,
            "curves": any(len(curve.knots) > 2 for curve in curves),
            "products": any(predictor.products for predictor in predictors),
            "spread": any(curve is not None for curve in body.spreads),
            "shaped errors": isinstance(body.errors, Shaped),
            "extreme-value errors": isinstance(body.errors, Extreme),
            "hurdle": self.hurdle is not None,
            "far values": self.outer is not None,
            "offsets": self.offsets is not None,
        }
        return f"flexible ({', '.join(filter(parts.__getitem__, parts)) or 'additive'})"

    @property
    def file_version(self) -> int:
        return 4

    @property
    def by_value(self) -> tuple[int, ...]:
        return tuple(place for place, flag in enumerate(self.is_by_value) if flag)

    def log_density(self, values: Array, inputs: Array) -> Array:
        return self._whole.weigh(values, inputs)[0]

    def weigh(self, values: Array, inputs: Array) -> tuple[Array, Array]:
        return self._whole.weigh(values, inputs)

    def at_scores(self, scores: Array, inputs: Array) -> Array:
        return self._whole.at_scores(scores, inputs)

    def quantile(self, levels: Array, inputs: Array) -> Array:
        return self.at_scores(ndtri(levels).clip(-38, 38), inputs)

    def nodes(self, inputs: Array) -> tuple[Array, Array]:
        return self._whole.nodes(inputs)

    def residuals(self, values: Array, inputs: Array) -> Array:
        low, high = self._whole.end_scores(values, inputs)
        sign = np.where(low + high > 0, -1, 1)
        middle = sign * ndtri((ndtr(sign * low) + ndtr(sign * high)) / 2)
        return np.where(np.isfinite(middle), middle, np.where(sign > 0, high, low))

    def steps(self, values: Array, inputs: Array) -> Array:
        low, high = self._whole.end_scores(values, inputs)
        return ndtr(high) - ndtr(low)

    @property
    def _is_label(self) -> list[bool]:
        return [bool(size) and not flag for size, flag in zip(self.parent_states, self.is_by_value)]

    def _with_parts(self, body: Transformation, intercept: float, gate: Additive | None, **changes: Any) -> Self:
        if self.hurdle is None or gate is None:
            return replace(self, body=body, **changes)
        hurdle = Hurdle(_with_far_values(body, self.outer), self.hurdle.pile, intercept, gate)
        return replace(self, body=body, hurdle=hurdle, **changes)

    @property
    def n_adjustments(self) -> int:
        """A level and a spread, any hurdle's intercept, and those of the curves."""
        for_gate = 0 if self.hurdle is None else 1 + count_adjustments(self.hurdle.gate, self._is_label)
        return 2 + count_adjustments(self.body.predictor, self._is_label) + for_gate

    def adjusted(self, step: Array) -> Self:
        body, is_label, intercept, gate = self.body, self._is_label, 0.0, None
        (level, spread), own, rest = np.split(step, [2, 2 + count_adjustments(body.predictor, is_label)])
        warp = body.warp._replace(heights=body.warp.heights - level * body.deviation)
        predictor = adjusted(body.predictor, is_label, own * body.deviation)
        if self.hurdle is not None:
            intercept, gate = float(self.hurdle.intercept + rest[0]), adjusted(self.hurdle.gate, is_label, rest[1:])
        body = replace(body, warp=warp, predictor=predictor, deviation=float(body.deviation * np.exp(spread)))
        return self._with_parts(body, intercept, gate)

    def widened(self, own: NewStates | None, of_parents: Mapping[int, NewStates], rarity: float) -> Self:
        is_label, hurdle = self._is_label, self.hurdle
        spreads, effects, sizes = list(self.body.spreads), list(self.nearest.effects), list(self.parent_states)
        for place, new in of_parents.items():
            effects[place], sizes[place] = with_room(effects[place], new.places, new.size), new.size
            if is_label[place] and (spread := spreads[place]) is not None:
                spreads[place] = with_more_labels(spread, new)
        predictor = with_new_labels(self.body.predictor, is_label, of_parents)
        return self._with_parts(
            replace(self.body, predictor=predictor, spreads=tuple(spreads)),
            0.0 if hurdle is None else hurdle.intercept,
            hurdle and with_new_labels(hurdle.gate, is_label, of_parents),
            parent_states=tuple(sizes),
            nearest=self.nearest._replace(effects=effects),
        )

    def nearest_plain(self) -> Plain:
        return self.nearest.as_plain(self.parent_states)

    def write(self) -> dict[str, Any]:
        body = self.body
        inputs = [
            {**curve.write(), "spread": spread and spread.write(), "by_value": flag, "nearest": line.tolist()}
            for curve, spread, flag, line in zip(
                body.predictor.curves, body.spreads, self.is_by_value, self.nearest.effects
            )
        ]
        return {
            "margin": write_margin(body.margin),
            "warp": body.warp.write(),
            "inputs": inputs,
            "products": write_products(body.predictor.products),
            "bounds": body.predictor.bounds and list(body.predictor.bounds),
            "spread_bounds": body.spread_bounds and list(body.spread_bounds),
            "deviation": body.deviation,
            "errors": _write_errors(body.errors),
            "far": self.outer and _write_far(self.outer),
            "hurdle": self.hurdle and _write_hurdle(self.hurdle),
            "nearest": [self.nearest.intercept, self.nearest.deviation],
            "n_parameters": self.n_parameters,
        } | write_offsets(self.offsets)

    @classmethod
    def read(cls, stored: Mapping[str, Any], signature: Signature) -> Self:
        inputs, states = stored["inputs"], signature.parent_states
        if signature.n_states or len(inputs) != len(states):
            raise ValueError("a flexible model needs a continuous variable, and an input for each parent.")
        is_by_value = tuple(parent["by_value"] for parent in inputs)
        if any(type(flag) is not bool or (flag and not size) for flag, size in zip(is_by_value, states)):
            raise ValueError("by_value must be false, or true for a discrete parent.")
        effects = [read_array(parent, "nearest", size or 1) for parent, size in zip(inputs, states)]
        nearest = NearestLine(effects, *read_array(stored, "nearest", 2).tolist())
        if nearest.deviation <= 0:
            raise ValueError("the deviation of its nearest regression must be positive.")
        body, outer, hurdle = _read_body(stored), None if stored["far"] is None else _read_far(stored["far"]), None
        if stored["hurdle"] is not None:
            hurdle = _read_hurdle(stored["hurdle"], _with_far_values(body, outer), len(states))
        n_parameters, offsets = read_count(stored, "n_parameters"), Offsets.read(stored, len(states))
        return cls(body, outer, hurdle, states, is_by_value, nearest, n_parameters, offsets)
