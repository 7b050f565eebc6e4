"""A measurement as it is: warp(child) = a curve of each parent + products + spread(parents) * error."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from .._utils._limits import MAX_TABLE_CELLS
from .._utils._typing import Array
from ..data._margins import Margin, locate
from ..stats._bases import RAW, SCORED
from ..stats._curves import N_TERMS
from ..stats._errors import N_PRODUCTS, SCALE, SHAPE_KNOTS
from ..stats._flexible import DEVIATION, MEAN, fit_flexible, make_shaper
from ..stats._statistics import Statistics
from ._curve import Curve, between_values, read_margin, write_margin
from ._local import LocalModel, Plain, Signature, read_array, read_count
from ._shape import Normal, Shaped

_NARROW = 1e-3  # an interval of errors over which the density is as good as level
# An atom at an end has all the probability beyond it. A trace stays there, so that such evidence is not impossible.
_LOG_SHARE_BEYOND = math.log(1e-4)


class Effect(NamedTuple):
    """What one parent does."""

    curve: Curve
    levers: Curve | None  # its part in the log-spread, and its factor in products
    is_by_value: bool
    nearest: Array  # its slope in the nearest linear regression, or an offset for each state


class Product(NamedTuple):
    first: int  # the places of two parents
    second: int
    coefficient: float


def _nearest_line(statistics: Statistics, child: int, parents: Sequence[int]) -> tuple[list[Array], float, float]:
    """Return each parent's slope or offsets, the intercept and the deviation, by least squares."""
    dataset, scales, values = statistics.dataset, statistics.measurements.scales, statistics.measurements.standardised
    own, weights, columns = dataset.column_of[child], dataset.own_weights(child), dataset.column_of[list(parents)]
    blocks = [np.ones((1, len(weights)))]
    for parent, column in zip(parents, columns):
        if column >= 0:
            blocks.append(np.nan_to_num(values[column, None]))
        elif parent in dataset.levels:
            blocks.append(dataset.levels[parent][dataset.codes[parent, None]] / np.ptp(dataset.levels[parent]))
        else:
            blocks.append(dataset.codes[parent] == np.arange(dataset.n_states[parent])[:, None])
    design = np.vstack(blocks)
    solution = np.linalg.lstsq((design * weights) @ design.T, (design * weights) @ values[own], rcond=1e-12)[0]
    variance = max(np.average((values[own] - solution @ design) ** 2, weights=weights), scales.floor[own])
    (intercept,), *parts = np.split(solution * scales.deviation[own], np.cumsum(list(map(len, blocks)))[:-1])
    for place, (parent, column) in enumerate(zip(parents, columns)):
        if column >= 0:
            parts[place] /= scales.deviation[column]
            intercept -= parts[place][0] * scales.mean[column]
        elif parent in dataset.levels:
            parts[place] = parts[place] * dataset.levels[parent] / np.ptp(dataset.levels[parent])
    return parts, float(intercept + scales.mean[own]), float(math.sqrt(variance) * scales.deviation[own])


@dataclass(frozen=True, eq=False)
class Flexible(LocalModel):
    """A value that stands for an interval has, as its density, that interval's probability over its width."""

    margin: Margin
    warp: Curve  # it goes on past its knots
    effects: tuple[Effect, ...]
    products: tuple[Product, ...]
    deviation: float
    errors: Normal | Shaped
    parent_states: tuple[int, ...]
    nearest: tuple[float, float]  # the intercept and deviation of the nearest linear regression
    n_parameters: int

    kind = "flexible"

    @classmethod
    def children(cls, statistics: Statistics) -> Array:
        return statistics.is_abnormal

    @classmethod
    def replaces_plain(cls, statistics: Statistics) -> Array:
        """A regression cannot draw a spike, and would be rewarded without limit for predicting one."""
        return statistics.is_abnormal & (statistics.targets.children.starts == 1 << SCORED)

    @classmethod
    def fit(cls, statistics: Statistics, child: int, parents: Sequence[int], penalty: float) -> Self | None:
        dataset, bases, targets, rising = statistics.dataset, statistics.bases, statistics.targets, sorted(parents)
        shaper, starts = make_shaper(bases, targets, penalty), targets.children.starts[child]
        shaper.grower.family[: len(parents)] = rising
        scores = {
            start: fit_flexible(shaper, int(child), len(parents), start)
            for start in (SCORED, RAW)
            if starts >> start & 1
        }
        if max(scores.values(), default=-np.inf) == -np.inf:
            return None
        if (start := max(scores, key=scores.__getitem__)) == SCORED:
            fit_flexible(shaper, int(child), len(parents), start)
        tools, margin, slots = shaper.tools, targets.margins[child], [rising.index(parent) for parent in parents]
        rows = tools.products[: int(tools.found[N_PRODUCTS])]
        products = tuple(Product(slots.index(int(a)), slots.index(int(b)), c) for a, b, _, c in rows.tolist())
        (lines, *nearest), effects = _nearest_line(statistics, child, parents), []
        for slot, parent, line in zip(slots, parents, lines):
            knots, heights, levers = bases.knots[parent], targets.lever_heights[parent], None
            if tools.spreads[slot].any() or slot in rows[:, :2]:
                levers = Curve(knots, np.column_stack([tools.spreads[slot, : len(heights)] @ heights, heights[0]]))
                levers = between_values(levers, dataset, parent)
            is_line = start == RAW and shaper.grower.widths[slot] < 2 and not bases.terms.is_label[parent]
            curve = between_values(Curve.through(knots, -shaper.curves[slot, : len(knots)], is_line), dataset, parent)
            effects.append(Effect(curve, levers, parent in dataset.levels, line))
        heights = shaper.curves[len(parents), : len(margin.knots)] - shaper.found[MEAN] + rows[:, 2] @ rows[:, 3]
        warp, scale = Curve.through(margin.knots, heights, start == RAW), tools.found[SCALE]
        n_parameters = shaper.grower.status[N_TERMS] + len(warp.knots) + len(products)
        n_parameters += np.count_nonzero(tools.spreads[: len(parents)]) + (len(SHAPE_KNOTS) - 3) * bool(scale)
        return cls(
            margin,
            warp,
            tuple(effects),
            products,
            float(scale or shaper.found[DEVIATION]),
            Shaped(Curve(SHAPE_KNOTS, tools.shape[0].copy())) if scale else Normal(),
            tuple(np.where(dataset.is_continuous, 0, dataset.n_states)[list(parents)].tolist()),
            (nearest[0], nearest[1]),
            int(n_parameters),
        )

    @property
    def name(self) -> str:
        is_numeric = [effect.is_by_value or not size for effect, size in zip(self.effects, self.parent_states)]
        parts = {
            "warp": len(self.warp.knots) > 2,
            "curves": any(flag and len(effect.curve.knots) > 2 for flag, effect in zip(is_numeric, self.effects)),
            "products": bool(self.products),
            "spread": any(effect.levers is not None and effect.levers.heights[:, 0].any() for effect in self.effects),
            "shaped errors": isinstance(self.errors, Shaped),
        }
        return f"flexible ({', '.join(filter(parts.__getitem__, parts)) or 'additive'})"

    @property
    def by_value(self) -> tuple[int, ...]:
        return tuple(place for place, effect in enumerate(self.effects) if effect.is_by_value)

    def centre_and_spread(self, inputs: Array) -> tuple[Array, Array]:
        """Of the warped child."""
        (centre, log_spread), factors = np.zeros((2, inputs.shape[1])), {}
        for place, (effect, values) in enumerate(zip(self.effects, inputs)):
            centre += effect.curve(values)
            if effect.levers is not None:
                part, factors[place] = effect.levers(values.clip(*effect.levers.knots[[0, -1]])).T
                log_spread += part
        for first, second, coefficient in self.products:
            centre += coefficient * factors[first] * factors[second]
        return centre, self.deviation * np.exp(log_spread)

    def _errors_of(self, values: Array, inputs: Array) -> tuple[Array, Array, Array, Array]:
        """Return the errors at the ends of each value's interval, its width, and their slope against the value."""
        (centre, spread), (*ends, widths) = self.centre_and_spread(inputs), self.margin.interval(values)
        low, high = ((self.warp(end, goes_on=True) - centre) / spread for end in ends)
        slopes = (np.diff(self.warp.heights) / np.diff(self.warp.knots))[locate(self.warp.knots, values)[0]] / spread
        return low, high, widths, slopes

    def log_density(self, values: Array, inputs: Array) -> Array:
        low, high, widths, slopes = self._errors_of(values, inputs)
        logs, is_wide = self.errors.log_density((low + high) / 2) + np.log(slopes), high - low > _NARROW
        low, high = self.errors.to_scores(low[is_wide]), self.errors.to_scores(high[is_wide])
        far, near = log_ndtr(np.where(low + high > 0, [-high, -low], [low, high]))
        logs[is_wide] = near + np.log(np.maximum(-np.expm1(far - near), 1e-300)) - np.log(widths[is_wide])
        first, last = np.where(np.isnan(self.margin.atoms[[0, -1]]), [-np.inf, np.inf], self.margin.knots[[0, -1]])
        return logs + _LOG_SHARE_BEYOND * ((values < first) | (values > last))

    def at_scores(self, scores: Array, inputs: Array) -> Array:
        centre, spread = self.centre_and_spread(inputs)
        warped = centre + spread * self.errors.at_scores(scores)
        return self.margin.snap(Curve(self.warp.heights, self.warp.knots)(warped, goes_on=True))

    def quantile(self, levels: Array, inputs: Array) -> Array:
        return self.at_scores(ndtri(levels).clip(-38, 38), inputs)

    def residuals(self, values: Array, inputs: Array) -> Array:
        low, high = map(self.errors.to_scores, self._errors_of(values, inputs)[:2])
        sign = np.where(low + high > 0, -1, 1)
        middle = sign * ndtri((ndtr(sign * low) + ndtr(sign * high)) / 2)
        return np.where(np.isfinite(middle), middle, np.where(sign > 0, high, low))

    def steps(self, values: Array, inputs: Array) -> Array:
        low, high = map(self.errors.to_scores, self._errors_of(values, inputs)[:2])
        return ndtr(high) - ndtr(low)

    def nearest_plain(self) -> Plain:
        slopes = [effect.nearest[0] for effect, size in zip(self.effects, self.parent_states) if not size]
        if (n_cells := math.prod(filter(None, self.parent_states)) * (len(slopes) + 2)) > MAX_TABLE_CELLS:
            raise ValueError(f"As regressions it would have {n_cells:,} cells, and the limit is {MAX_TABLE_CELLS:,}.")
        intercepts = np.array(self.nearest[:1])
        for effect, size in zip(self.effects, self.parent_states):
            intercepts = np.add.outer(intercepts, effect.nearest).ravel() if size else intercepts
        rest = np.tile([*slopes, self.nearest[1]], (len(intercepts), 1))
        return Plain(np.column_stack([intercepts, rest]), (np.empty(0),) * len(self.effects))

    def write(self) -> dict[str, Any]:
        inputs = [
            {**curve.write(), "levers": levers and levers.write(), "by_value": flag, "nearest": nearest.tolist()}
            for curve, levers, flag, nearest in self.effects
        ]
        return {
            "margin": write_margin(self.margin),
            "warp": self.warp.write(),
            "inputs": inputs,
            "products": list(map(list, self.products)),
            "deviation": self.deviation,
            "errors": self.errors.logs.write() if isinstance(self.errors, Shaped) else None,
            "nearest": list(self.nearest),
            "n_parameters": self.n_parameters,
        }

    @classmethod
    def read(cls, stored: Mapping[str, Any], signature: Signature) -> Self:
        if signature.n_states or len(stored["inputs"]) != len(signature.parent_states):
            raise ValueError("a flexible model needs a continuous variable, and an input for each parent.")
        effects = []
        for parent, size in zip(stored["inputs"], signature.parent_states):
            if type(parent["by_value"]) is not bool or (parent["by_value"] and not size):
                raise ValueError("by_value must be false, or true for a discrete parent.")
            levers = None if parent["levers"] is None else Curve.read(parent["levers"], 2)
            effects.append(
                Effect(Curve.read(parent), levers, parent["by_value"], read_array(parent, "nearest", size or 1))
            )
        rows = read_array(stored, "products", None, 3).tolist() if stored["products"] != [] else []
        if not {place for row in rows for place in row[:2]} <= {i for i, effect in enumerate(effects) if effect.levers}:
            raise ValueError("each of its products must name two inputs that have levers.")
        warp, deviation = Curve.read(stored["warp"]), float(read_array(stored, "deviation"))
        intercept, spread = read_array(stored, "nearest", 2).tolist()
        if (np.diff(warp.heights) <= 0).any() or min(deviation, spread) <= 0:
            raise ValueError("its warp must rise, and its deviations must be positive.")
        errors = Normal() if stored["errors"] is None else Shaped(Curve.read(stored["errors"]))
        if isinstance(errors, Shaped) and not (errors.logs.heights.max() < 100 and abs(errors.total - 1) < 1e-6):
            raise ValueError("the density of its errors must integrate to 1.")
        products = tuple(Product(int(a), int(b), c) for a, b, c in rows)
        margin, n_parameters = read_margin(stored["margin"]), read_count(stored, "n_parameters")
        states = signature.parent_states
        return cls(margin, warp, tuple(effects), products, deviation, errors, states, (intercept, spread), n_parameters)
