"""A table as the search for hidden causes sees it: numbers that are related along straight lines.

A measurement that is not normal, a rating and a binary column count by their normal scores. A label counts by its
indicators, and only as a parent. A curve that the learner found enters as a term of its own, lest a cause stand in.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from .._utils._typing import Array
from ..data._dataset import Dataset
from ..data._kinds import as_float, is_quantity
from ..models._network import Network
from ..stats.smooth._normality import standardised
from ._problem import Problem

_HINGES = np.array([-1.4, -0.7, 0, 0.7, 1.4])  # in normal scores
_MOST_INDICATORS, _MOST_CROSSED = 12, 6  # of a label's commonest states, and of a child's parents
_N_SWEEPS = 15
_EXACT = 1e-3  # the share of a sum's variance that its rounding may leave


class LinearView(NamedTuple):
    values: Array  # (term, row), standardised. The numeric columns come first, then indicators, then curves
    weights: Array
    variables: Array  # behind each term: a column, a label, or the child of a curve
    n_numeric: int
    curves: dict[int, list[int]]  # for each term that is a curve, the terms that it is a function of
    derived: dict[int, list[int]]  # the columns that are sums of others, which have no term, and those others

    def straightened(self) -> "LinearView":
        n_terms = len(self.values) - len(self.curves)
        return self._replace(values=self.values[:n_terms], variables=self.variables[:n_terms], curves={})

    def covariance(self, rows: Array) -> Array:
        weights = self.weights * rows / (self.weights @ rows)
        centred = self.values - (self.values @ weights)[:, None]
        return centred * weights @ centred.T


def _normal_scores(values: Array, shares: Array) -> Array:
    """Give each value the mean of the stretch of a standard normal that it stands for."""
    places = np.unique(values, return_inverse=True)[1]
    sizes = np.bincount(places, shares)
    heights = np.pad(np.exp(-(ndtri(sizes.cumsum()[:-1].clip(1e-15, 1 - 1e-15)) ** 2) / 2), 1)
    return (-np.diff(heights) / sizes.clip(1e-15))[places]


def state_numbers(problem: Problem, variable: int) -> Array | None:
    """Return the number of each state of a rating or a binary column, or None for other labels."""
    states, dataset = problem.data.states[variable], problem.data.dataset
    if variable in dataset.levels:
        return dataset.levels[variable]
    if len(states) == 2:
        return np.arange(2.0)
    return np.array(list(map(as_float, states))) if all(map(is_quantity, states)) else None


def _curve(child: Array, lines: Array, bent: dict[int, Array], shares: Array, least: float) -> tuple[Array, list[int]]:
    """Add bends and products of some parents to a regression while each gains ``least``. Return their sum."""
    terms: list[tuple[tuple[int, ...], Array]]
    terms = [((u,), np.maximum(own - hinge, 0)) for u, own in bent.items() for hinge in _HINGES]
    terms += [((u,), own**2) for u, own in bent.items()]
    terms += [((u, w), bent[u] * bent[w]) for u, w in combinations(list(bent)[:_MOST_CROSSED], 2)]
    roots = np.sqrt(shares)
    block, lines = standardised(np.array([child, *(own for _, own in terms)]), shares) * roots, lines * roots
    block -= np.linalg.lstsq(lines @ lines.T, lines @ block.T, rcond=1e-10)[0].T @ lines
    before, used = block[0].copy(), set[int]()
    while True:
        norms = np.square(block).sum(axis=1)
        explained = np.where(norms[1:] > 1e-8, (block[1:] @ block[0]) ** 2 / norms[1:].clip(1e-8), 0)
        best = int(explained.argmax())
        if norms[0] < 1e-8 or explained[best] <= norms[0] * -np.expm1(-2 * least):
            return (before - block[0]) / roots, sorted(used)
        used.update(terms[best][0])
        block -= np.outer(block @ block[1 + best] / norms[1 + best], block[1 + best])


def _curves(
    model: Network, numeric: list[int], values: Array, shares: Array, least: float
) -> Iterator[tuple[int, Array, list[int]]]:
    place = {variable: i for i, variable in enumerate(numeric)}
    for child in (v for v in numeric if v in model.chosen and model.is_continuous[v]):
        parents = [place[u] for u in model.dag[child] if u in place]
        if bent := {i: values[i] for i in parents if model.is_continuous[numeric[i]]}:
            curve, used = _curve(values[place[child]], values[parents], bent, shares, least)
            if used:
                yield child, curve, used


def _redrawn(values: Array, is_gap: Array, shares: Array, n_samples: float) -> Array:
    """Draw the gaps from a normal in which everything is related. The learner's draws would favour its own graph."""
    rng = np.random.default_rng(0)
    for _ in range(_N_SWEEPS if is_gap.any() else 0):
        values = standardised(values, shares)
        precision = np.linalg.inv(values * shares @ values.T + np.identity(len(values)) / n_samples)
        for i in np.flatnonzero(is_gap.any(axis=1)).tolist():
            noise = rng.normal(size=np.count_nonzero(is_gap[i])) * np.sqrt(precision[i, i])
            values[i, is_gap[i]] += (noise - precision[i] @ values[:, is_gap[i]]) / precision[i, i]
    return standardised(values, shares)


def _derived(problem: Problem, numbers: dict[int, Array]) -> dict[int, list[int]]:
    """Find totals, such as a scale's score. Of columns that fix each other, it is the one with the most values."""
    variables, derived = list(numbers), dict[int, list[int]]()
    values = np.reshape(list(numbers.values()), (len(variables), problem.data.dataset.n_rows))
    values = values[:, ~np.isnan(values).any(axis=0)]
    if len(variables) < 2 or values.shape[1] < 3 * len(variables):
        return derived
    values = standardised(values, np.full(values.shape[1], 1 / values.shape[1]))
    covariance, allowed = values @ values.T / values.shape[1], problem.space(None, None).allowed
    left = np.flatnonzero(covariance.diagonal() > 0.5)
    while len(left) > 1:
        precision = np.linalg.inv(covariance[np.ix_(left, left)] + _EXACT**2 * np.identity(len(left)))
        if len(tied := left[precision.diagonal() * _EXACT > 1]) == 0:
            break
        total = max(tied.tolist(), key=lambda i: (len(np.unique(values[i])), i))
        slopes = np.abs(precision[left.tolist().index(total)])
        parts = [variables[i] for i in left[slopes > slopes[left == total] * np.sqrt(_EXACT)] if i != total]
        if allowed[parts, variables[total]].all():
            derived[variables[total]] = parts
        left = left[left != total]
    return derived


def linear_view(problem: Problem, completed: Dataset, model: Network, charge: float) -> LinearView:
    """``completed`` and ``model`` are the learner's. ``charge`` is that of an edge."""
    searched, known = problem.statistics.dataset, completed.as_floats()
    weights = np.ones(known.shape[1]) if completed.weights is None else completed.weights
    shares, numbers, labels, raw = weights / weights.sum(), {}, [], dict(enumerate(searched.as_floats()))
    for variable in np.flatnonzero(searched.n_states > 1).tolist():
        if searched.is_continuous[variable]:
            is_shaped = variable in model.chosen
            numbers[variable] = _normal_scores(known[variable], shares) if is_shaped else known[variable]
        elif (levels := state_numbers(problem, variable)) is not None:
            numbers[variable] = _normal_scores(levels[known[variable].astype(np.int64)], shares)
            raw[variable] = np.append(levels, np.nan)[searched.codes[variable]]
        else:
            labels.append(variable)
    derived = _derived(problem, {variable: raw[variable] for variable in numbers})
    numeric = [variable for variable, own in numbers.items() if np.ptp(own) > 0 and variable not in derived]
    values = standardised(np.reshape([numbers[v] for v in numeric], (len(numeric), len(shares))), shares)
    terms, behind, curves = list(values), list(numeric), {}
    for label in (u for u in labels if any(u in model.dag[v] for v in numeric)):
        sizes = np.bincount(known[label].astype(np.int64), shares)
        states = np.argsort(-sizes, kind="stable")[1 : min(np.count_nonzero(sizes), 1 + _MOST_INDICATORS)]
        terms, behind = terms + [known[label] == state for state in states], behind + [label] * len(states)
    for child, curve, used in _curves(model, numeric, values, shares, charge / searched.n_samples):
        curves[len(terms)] = used
        terms, behind = [*terms, curve], [*behind, child]
    values = np.array(terms, float).reshape(len(terms), len(shares))
    is_gap = np.zeros(values.shape, np.bool_)
    is_gap[: len(numeric)] = np.tile(np.isnan(searched.as_floats()[numeric]), completed.n_copies)
    is_gap[[i for term, used in curves.items() for i in (*used, numeric.index(behind[term]))]] = False
    return LinearView(
        _redrawn(values, is_gap, shares, searched.n_samples),
        shares,
        np.array(behind, int),
        len(numeric),
        curves,
        derived,
    )
