"""The columns that the families with offsets are made of: the terms of parents, and the responses of children."""

import math
from collections.abc import Callable
from inspect import unwrap
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, xlogy

from ..._utils._typing import Array
from ...data._dataset import Dataset
from ...data._margins import NARROW, Margin, log_normal_mass
from ..smooth._bases import MOST_LABELS, RAW, SCORED, Bases
from ..smooth._curves import FINEST_VARIANCE, charge_for_cell

MOST_CURVE_TERMS = 6
_UNITS_PER_TERM = 15  # of a parent that is constant within units
_FINEST_RAW_VARIANCE = 1e-8  # a smaller one is lost when the groups' sums are taken from the total


def truncated_moments(low: Array, high: Array) -> tuple[Array, Array]:
    """Return the mean and the variance of a standard normal variable that lies between two ends."""
    low, high = low.clip(-1e3, 1e3), high.clip(-1e3, 1e3)
    means, variances, is_wide = (low + high) / 2, np.zeros(len(low)), high - low > NARROW
    low, high = low[is_wide], high[is_wide]
    log_mass = log_normal_mass(low, high) + math.log(math.tau) / 2
    at_low, at_high = np.exp(-(low**2) / 2 - log_mass), np.exp(-(high**2) / 2 - log_mass)
    means[is_wide] = (at_low - at_high).clip(low, high)
    variances[is_wide] = (1 + low * at_low - high * at_high - means[is_wide] ** 2).clip(0, 1)
    return means, variances


def score_intervals(margin: Margin, values: Array) -> tuple[Array, Array]:
    """Return the normal scores between which each value lies. They differ where it is rounded, or an atom."""
    low, high, _ = margin.interval(values)
    return margin.to_scores(low), margin.to_scores(high)


class Response(NamedTuple):
    """One way to read a child as the outcome of linear regressions."""

    n_columns: int
    columns: Callable[[slice], Array]  # (column, row), for some rows
    alone: float  # the child's score without parents or offsets
    unseen: float = 0.0  # a sum of squares that no regression can explain, since it lies inside intervals
    shares: Array | None = None  # of the states, if the columns mark them


def _latent(low: Array, high: Array, weights: Array, alone: float) -> Response:
    """One step of EM from the margin. So what a regression gains here, the child's own likelihood gains at least."""
    means, variances = truncated_moments(low, high)
    return Response(
        1, lambda rows: means[None, rows], alone, float(max(weights @ variances, FINEST_VARIANCE * weights.sum()))
    )


def _of_measurement(dataset: Dataset, child: int, penalty: float, is_abnormal: bool) -> dict[int, Response]:
    assert dataset.measurements is not None
    measurements, column, weights = dataset.measurements, dataset.column_of[child], dataset.own_weights(child)
    margin, standardised, total = measurements.margins[column], measurements.standardised[column], weights.sum()
    responses = {}
    if not margin.is_spiked:
        floor = max(measurements.scales.floor[column], _FINEST_RAW_VARIANCE)
        variance = weights @ (standardised - weights @ standardised / total) ** 2 / total + floor
        alone = -total / 2 * (1 + math.log(math.tau * variance)) - 2 * penalty
        responses[RAW] = Response(1, lambda rows: standardised[None, rows], alone, floor * total)
    if is_abnormal or margin.is_spiked:
        values = measurements.values[column]
        alone = weights @ margin.log_density(values) + total * math.log(measurements.scales.deviation[column])
        alone -= 3 * penalty + len(margin.atoms) * unwrap(charge_for_cell)(penalty)  # Python cannot call a subkernel
        responses[SCORED] = _latent(*score_intervals(margin, values), weights, alone)
    return responses


def is_ranked(dataset: Dataset, child: int) -> bool:
    return child in dataset.levels and dataset.n_states[child] > 2


def responses_of(dataset: Dataset, bases: Bases, child: int, penalty: float, is_abnormal: bool) -> dict[int, Response]:
    """A measurement is read as it is, or by its normal scores. A rating has scores too, and a label has marks."""
    weights, n_states = dataset.own_weights(child), int(dataset.n_states[child])
    if n_states < 2 or not weights.any():
        return {}
    if dataset.is_continuous[child]:
        return _of_measurement(dataset, child, penalty, is_abnormal)
    if n_states > MOST_LABELS:
        return {}
    ranks = bases.places[child][dataset.codes[child]]
    shares = np.bincount(ranks, weights, n_states) / weights.sum()
    alone = weights.sum() * xlogy(shares, shares).sum() - penalty * (n_states - 1)
    if is_ranked(dataset, child):
        cuts = ndtri(np.append(0, shares.cumsum()).clip(0, 1))
        return {SCORED: _latent(cuts[ranks], cuts[ranks + 1], weights, alone)}
    (seen,) = np.nonzero(shares)
    if len(seen) < 2:
        return {}
    return {RAW: Response(len(seen), lambda rows: ranks[rows] == seen[:, None], alone, 0.0, shares[seen])}


def terms_of(dataset: Dataset, bases: Bases, parent: int, most_curve_terms: int) -> Array:
    """Return a label's terms, or a number's line and then its bends."""
    terms, length = bases.terms, max(int(bases.terms.lengths[parent]), 0)
    if not terms.is_label[parent]:
        length = min(length, most_curve_terms)
        if dataset.units is not None and dataset.units.is_constant[parent]:
            length = min(length, max(dataset.units.n_units // _UNITS_PER_TERM, 1))
    return terms.sequences[parent, RAW, :length]
