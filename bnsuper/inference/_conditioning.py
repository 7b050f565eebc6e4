"""Drawing the unknown ancestors of the evidence in a mixed network.

The discrete ones come first, one by one from their posteriors. Given those, the continuous ones are jointly normal, but
for the tables of discrete children, which tilt the bins of their *binned* parents.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtri_exp
from sklearn.exceptions import ConvergenceWarning

from .._utils._typing import Array
from .._utils._warnings import warn
from ..models._network import Network
from ._engine import Engine
from ._proposal import pick
from ._weighting import ancestors_of, stratum_of

_N_CANDIDATES, _FEWEST_EFFECTIVE = 256, 10  # for each row, where it cannot be drawn exactly
_CHUNK_CELLS = 2**22


def draw_ancestors(
    engine: Engine, known: Mapping[int, float], forced: Array, n_rows: int, rng: np.random.RandomState
) -> dict[int, Array]:
    """The evidence must be possible."""
    model, values = engine.model, {variable: np.full(n_rows, value, float) for variable, value in known.items()}
    families = ancestors_of(model, known, forced)
    unknown = [variable for variable in families if variable not in known]
    if not n_rows:
        return {variable: np.empty(0) for variable in unknown}
    cases, case = engine.as_row(known), np.zeros(n_rows, np.int64)
    for variable in (variable for variable in unknown if not model.is_continuous[variable]):
        weights = engine.posteriors(cases, variable, forced, is_careful=cases.shape[1] == 1)
        values[variable] = pick(weights[case], rng.random_sample(n_rows))
        distinct, case = np.unique(case * weights.shape[1] + values[variable], return_inverse=True)
        cases = cases[:, distinct // weights.shape[1]]
        cases[variable] = distinct % weights.shape[1]
    if gaps := [variable for variable in unknown if model.is_continuous[variable]]:
        values |= _draw_continuous(model, values, families, gaps, n_rows, rng)
    return values


def _draw_continuous(
    model: Network,
    values: Mapping[int, Array],
    families: list[int],
    gaps: list[int],
    n_rows: int,
    rng: np.random.RandomState,
) -> dict[int, Array]:
    children = [child for child in families if not model.is_continuous[child]]
    binned = {parent for child in children for parent in model.dag[child]} & set(gaps)
    gaps = sorted(gaps, key=binned.__contains__)  # they are drawn from the last to the first
    # A child's table counts when the last of its unknown parents is drawn.
    tilts: dict[int, list[int]] = {gap: [] for gap in binned}
    for child in children:
        if parents := binned.intersection(model.dag[child]):
            tilts[min(parents, key=gaps.index)].append(child)
    regressions = [variable for variable in families if model.is_continuous[variable]]
    n_candidates = _N_CANDIDATES if len(binned) > 1 else 1
    width = (len(gaps) + model.n_states[gaps].max()) * (len(regressions) + 4 * n_candidates)
    step, drawn, n_effective = max(_CHUNK_CELLS // width, 1), np.empty((len(gaps), n_rows)), np.empty(n_rows)
    for rows in (np.arange(start, min(start + step, n_rows)) for start in range(0, n_rows, step)):
        given = {variable: column[rows] for variable, column in values.items()}
        triangle: Any = np.linalg.qr(_equations(model, given, regressions, gaps, len(rows)), mode="r")
        candidates, log_weights = _candidates(model, given, gaps, tilts, triangle, n_candidates, rng)
        if (log_weights.max(axis=0) == -np.inf).any():
            raise ValueError("The evidence is too improbable to draw rows that agree with it.")
        weights = np.exp(log_weights - logsumexp(log_weights, axis=0)).T
        drawn[:, rows] = candidates[:, pick(weights, rng.random_sample(len(rows))), np.arange(len(rows))]
        n_effective[rows] = 1 / (weights**2).sum(axis=1)
    if n_candidates > 1 and n_effective.mean() < _FEWEST_EFFECTIVE:
        warn(
            f"The draws are rough: each was chosen from an effective sample of about {n_effective.mean():.0f}.",
            ConvergenceWarning,
        )
    return dict(zip(gaps, drawn))


def _equations(
    model: Network, given: Mapping[int, Array], regressions: list[int], gaps: list[int], n_rows: int
) -> Array:
    """Return each standardised residual as (row, regression, term): a coefficient for each gap, then a constant."""
    equations, place = np.zeros((n_rows, len(regressions), len(gaps) + 1)), {gap: k for k, gap in enumerate(gaps)}
    for k, child in enumerate(regressions):
        intercept, *slopes, std = model.parameters[child][stratum_of(model, child, given)].T
        regressors = [parent for parent in model.dag[child] if model.is_continuous[parent]]
        equations[:, k, -1] = intercept / std
        for variable, slope in zip([child, *regressors], [-1, *slopes]):
            equations[:, k, place.get(variable, -1)] += slope / std * given.get(variable, 1)
    return equations


def _candidates(
    model: Network,
    given: Mapping[int, Array],
    gaps: list[int],
    tilts: Mapping[int, list[int]],
    triangle: Array,
    n_candidates: int,
    rng: np.random.RandomState,
) -> tuple[Array, Array]:
    """Return draws as (gap, candidate, row) and their log-weights, which are equal unless binned gaps are tied."""
    values: dict[int, Any] = dict(given)
    drawn = np.ones((len(gaps) + 1, n_candidates, len(triangle)))
    log_weights = np.zeros(drawn.shape[1:])
    for k, gap in reversed(list(enumerate(gaps))):
        mean = -np.einsum("rj,jcr->cr", triangle[:, k, k + 1 :], drawn[k + 1 :]) / triangle[:, k, k]
        std = 1 / np.abs(triangle[:, k, k])
        if gap not in tilts:
            drawn[k] = mean + std * rng.standard_normal(mean.shape)
            continue
        bounds = np.array([-np.inf, *model.cuts[gap], np.inf])
        low, high = ((ends[:, None, None] - mean) / std for ends in (bounds[:-1], bounds[1:]))
        sign = np.where(low > 0, -1, 1)  # mirrored into the lower tail, where probabilities keep their digits
        low, high = log_ndtr(np.sort([sign * low, sign * high], axis=0))
        with np.errstate(divide="ignore"):
            logs = high + np.log(-np.expm1(low - high))
            for state, child in np.ndindex(len(logs), len(tilts[gap])):
                values[gap], child = bounds[state + 1], tilts[gap][child]
                logs[state] += np.log(
                    model.parameters[child][stratum_of(model, child, values), given[child].astype(int)]
                )
        log_weights += logsumexp(logs, axis=0)
        chosen = (logs + rng.gumbel(size=logs.shape)).argmax(axis=0)
        low, high, sign = (np.take_along_axis(part, chosen[None], axis=0)[0] for part in (low, high, sign))
        share = rng.uniform(1e-16, 1 - 1e-16, mean.shape)
        value = mean + std * sign * ndtri_exp(np.logaddexp(low + np.log1p(-share), high + np.log(share)))
        values[gap] = drawn[k] = value.clip(np.nextafter(bounds[chosen], np.inf), bounds[chosen + 1])
    return drawn[:-1], log_weights
