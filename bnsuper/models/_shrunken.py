"""Families in which each group of rows has a shrunken offset (Scutari, Marquis and Azzimonti, 2022).

    warp(child), or its logits = f1(parent 1) + f2(parent 2) + ... + offset of the group,   offset ~ N(0, spread²)

The groups are the units, or the states of a parent with many labels. A fitted family is a `Flexible` or a `Logistic`,
so all else treats it as it does those.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._utils._typing import Array
from ..stats._statistics import Statistics
from ..stats.offsets._columns import MOST_CURVE_TERMS, is_ranked, score_intervals, terms_of
from ..stats.offsets._fitting import Design, Fit, fit_measurement, fit_ranks, fit_states
from ..stats.offsets._groupings import many_labelled, may_take_offsets
from ..stats.offsets._products import group_sums
from ..stats.offsets._profile import ARE_LEVELS_RELATED, LOG_RATIO, N_USED, WAY, WORTH, Profiler, profile_family
from ..stats.smooth._bases import RAW, term_values
from ..stats.smooth._curves import FINEST_VARIANCE
from ._additive import Additive, fitted_curve, going_on
from ._curve import Curve
from ._flexible import Flexible, warp_of
from ._local import LocalModel, Offsets, count_parent_states
from ._logistic import Input, Logistic, as_input
from ._nearest_line import fit_nearest_line
from ._shape import Normal
from ._transformation import Transformation


class _Family:
    """The regression that a profiler has just chosen, laid out on the rows."""

    def __init__(
        self,
        statistics: Statistics,
        profiler: Profiler,
        child: int,
        parents: Sequence[int],
        groups: Array,
        n_groups: int,
    ) -> None:
        self.statistics, self.dataset, self.child, self.parents = statistics, statistics.dataset, child, list(parents)
        self.is_raw, self.ratio = profiler.status[WAY] == RAW, math.exp(profiler.found[LOG_RATIO])
        columns, firsts = profiler.used[1 : profiler.status[N_USED]], profiler.products.terms[:, 0]
        self.owners = firsts.searchsorted(columns, "right") - 1
        places = zip(self.owners, columns - firsts[self.owners])
        self.terms = np.array(
            [terms_of(self.dataset, statistics.bases, v, MOST_CURVE_TERMS)[k] for v, k in places], int
        )
        values = np.vstack([np.ones(len(groups)), term_values(statistics.bases.terms, self.owners, self.terms)])
        weights = self.dataset.own_weights(child)
        self.means = np.empty((n_groups, 0))
        if profiler.status[ARE_LEVELS_RELATED]:  # with the groups' means beside them, the slopes are those within
            sums = group_sums(values, weights, groups, n_groups)
            means = sums / sums[:, :1].clip(1e-300)
            varies = (values - means[groups].T) ** 2 @ weights > 1e-9 * (values**2 @ weights)
            self.means = ((means - values @ weights / weights.sum()) * (sums[:, :1] > 0))[:, varies]
        self.design = Design(np.vstack([values, self.means[groups].T]), weights, groups, n_groups)

    def _folded(self, fit: Fit) -> Fit:
        """Put what the groups' means explain into their offsets."""
        if not self.means.size:
            return fit
        slopes, of_means = np.split(fit.slopes, [1 + len(self.terms)])
        offsets = fit.offsets + self.means @ of_means
        return fit._replace(slopes=slopes, offsets=offsets, spread=max(fit.spread, float(offsets.std(axis=0).max())))

    def _curves(self, slopes: Array, is_logit: bool) -> list[Curve]:
        curves = []
        for parent in self.parents:
            is_own = self.owners == parent
            curve = fitted_curve(self.statistics, parent, self.terms[is_own], slopes[1:][is_own])
            if not self.statistics.bases.terms.is_label[parent]:
                is_line = is_own.sum() == 1
                curve = curve.straightened() if is_line else going_on(curve, is_logit)
            curves.append(curve)
        return curves

    def _fit_measurement(self) -> tuple[Fit, Curve]:
        measurements, column = self.statistics.measurements, self.dataset.column_of[self.child]
        margin, scales = measurements.margins[column], measurements.scales
        if self.is_raw:
            values, heights = measurements.standardised[column], (margin.knots - scales.mean[column])
            fit = fit_measurement(self.design, values, values, self.ratio, scales.floor[column])
            return fit, Curve(margin.knots[[0, -1]], heights[[0, -1]] / scales.deviation[column])
        low, high = score_intervals(margin, measurements.values[column])
        fit = fit_measurement(self.design, low, high, self.ratio, FINEST_VARIANCE)
        return fit, warp_of(margin, margin.scores.copy(), is_line=False)

    def flexible(self, place: int, n_labels: int) -> Flexible:
        (fit, warp), dataset = self._fit_measurement(), self.dataset
        fit = self._folded(fit)
        curves = self._curves(fit.slopes, is_logit=False)
        curves.insert(place, _of_groups(fit.offsets))
        warp = warp._replace(heights=warp.heights - fit.slopes[0])
        margin, deviation = self.statistics.measurements.margins[dataset.column_of[self.child]], fit.deviation
        body = Transformation(
            margin, warp, Additive(tuple(curves), ()), (None,) * len(curves), math.hypot(deviation, fit.doubt), Normal()
        )
        states = list(count_parent_states(dataset, self.parents))
        is_by_value = [parent in dataset.levels for parent in self.parents]
        nearest = fit_nearest_line(self.statistics, self.child, self.parents, (self.design.groups, self.ratio))
        *effects, of_groups = nearest.effects
        effects.insert(place, np.pad(of_groups, (0, n_labels - len(of_groups))) if n_labels else np.zeros(1))
        states.insert(place, n_labels)
        is_by_value.insert(place, False)
        n_parameters, offsets = len(self.terms) + len(warp.knots) + 1, Offsets(place, fit.spread, fit.doubt)
        nearest = nearest._replace(effects=effects)
        return Flexible(body, None, None, tuple(states), tuple(is_by_value), nearest, n_parameters, offsets)

    def logistic(self, place: int, n_labels: int) -> Logistic:
        dataset, n_states, ranks = self.dataset, int(self.dataset.n_states[self.child]), None
        codes = dataset.codes[self.child].astype(np.int64)
        if is_ranked(dataset, self.child):
            ranks = self.statistics.bases.places[self.child]
            fit = self._folded(fit_ranks(self.design, ranks[codes], n_states))
            slopes, offsets, intercepts = fit.slopes[:, None], fit.offsets[:, None], fit.cuts - fit.slopes[0]
            n_parameters = n_states + len(self.terms)
        else:
            fit = self._folded(fit_states(self.design, codes, n_states))
            slopes, offsets, intercepts = fit.slopes, fit.offsets, fit.slopes[0]
            n_parameters = (n_states - 1) * len(slopes) + 1
        inputs = [as_input(dataset, *pair) for pair in zip(self.parents, self._curves(slopes, is_logit=True))]
        points = np.arange(float(n_labels or 1))
        inputs.insert(place, Input(_of_groups(offsets), points, np.empty(0), False, not n_labels))
        share = 1 / (self.design.weights.sum() + 2)
        return Logistic(tuple(inputs), intercepts, ranks, float(share), n_parameters, (), Offsets(place, fit.spread, 0))

    def fitted(self, place: int, n_labels: int) -> Flexible | Logistic:
        """The groups are the input at ``place``: a parent with so many labels, or with 0 the number of a unit."""
        return (self.flexible if self.dataset.is_continuous[self.child] else self.logistic)(place, n_labels)


def _of_groups(offsets: Array) -> Curve:
    n_groups = max(len(offsets), 2)  # as every curve needs
    heights = np.zeros((n_groups, *offsets.shape[1:]))
    heights[: len(offsets)] = offsets
    return Curve(np.arange(float(n_groups)), heights)


class Shrunken(LocalModel):
    """The kind that is offered where a parent has many labels."""

    @classmethod
    def children(cls, statistics: Statistics) -> Array:
        return may_take_offsets(statistics.dataset) & bool(many_labelled(statistics.dataset))

    @classmethod
    def fit(cls, statistics: Statistics, child: int, parents: Sequence[int], penalty: float) -> Any:
        if (groupings := statistics.groupings(penalty)) is None:
            return None
        places = [place for place, parent in enumerate(parents) if groupings.number_of[parent] >= 0]
        if len(places) != 1:
            return None
        others, grouper = [*parents[: places[0]], *parents[places[0] + 1 :]], parents[places[0]]
        profiler, number = statistics.new_profiler(penalty), int(groupings.number_of[grouper])
        profiler.family[: len(others)] = sorted(others)
        if profile_family(profiler, int(child), len(others), number) == -np.inf:
            return None
        n_labels = int(statistics.dataset.n_states[grouper])
        return _Family(statistics, profiler, child, others, groupings.codes[number], n_labels).fitted(
            places[0], n_labels
        )


def fit_with_units(statistics: Statistics, child: int, parents: Sequence[int], penalty: float) -> LocalModel | None:
    """Return a model whose last input is the number of the unit, or None if offsets do not pay."""
    groupings, profiler = statistics.groupings(penalty, by_unit=True), statistics.new_profiler(penalty, by_unit=True)
    assert groupings is not None
    profiler.family[: len(parents)] = sorted(parents)
    if profile_family(profiler, int(child), len(parents), 0) == -np.inf or profiler.found[WORTH] <= 0:
        return None
    assert statistics.dataset.units is not None
    return _Family(statistics, profiler, child, parents, groupings.codes[0], statistics.dataset.units.n_units).fitted(
        len(parents), 0
    )


def offsets_in(local: LocalModel) -> Array:
    """Return those of a fitted family, as (group, ...)."""
    assert isinstance(local, Flexible | Logistic)
    assert local.offsets is not None
    curves = local.body.predictor.curves if isinstance(local, Flexible) else [own.curve for own in local.inputs]
    return curves[local.offsets.input].heights


def with_true_offsets(local: LocalModel, heights: Array) -> LocalModel:
    """Return the family for other groups, whose offsets are known without error."""
    assert isinstance(local, Flexible | Logistic)
    assert local.offsets is not None
    place, curve, offsets = local.offsets.input, _of_groups(heights), local.offsets._replace(doubt=0.0)
    if isinstance(local, Logistic):
        inputs = (own._replace(curve=curve) if k == place else own for k, own in enumerate(local.inputs))
        return replace(local, inputs=tuple(inputs), offsets=offsets)
    curves = tuple(curve if k == place else own for k, own in enumerate(local.body.predictor.curves))
    deviation = math.sqrt(max(local.body.deviation**2 - local.offsets.doubt**2, 1e-6 * local.body.deviation**2))
    return replace(
        local, body=replace(local.body, predictor=Additive(curves, ()), deviation=deviation), offsets=offsets
    )


def draw_offsets(local: LocalModel, n_groups: int, rng: np.random.RandomState) -> Array:
    """Draw those of new groups. The first of two states has no logit, and so no offset."""
    assert local.offsets is not None
    known = offsets_in(local)
    return rng.normal(0, local.offsets.spread, (n_groups, *known.shape[1:])) * known.any(axis=0)
