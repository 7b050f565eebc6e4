"""The engine for networks of tables and linear regressions."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.special import ndtri
from sklearn.exceptions import ConvergenceWarning

from .._utils._typing import Array
from .._utils._warnings import warn
from ..models._network import Network
from ._ancestors import Ancestry
from ._blocks import tied_to
from ._choosing import fill_tied_gaps
from ._conditioning import draw_ancestors
from ._engine import Engine
from ._families import flatten
from ._mixture import quantiles
from ._solving import BATCH_CELLS, Solver, pool

_FEWEST_EFFECTIVE = 30  # draws; an answer from fewer is too rough to give without a warning


def warn_if_rough(n_effective: Array) -> None:
    if n_rough := np.count_nonzero(n_effective < _FEWEST_EFFECTIVE):
        warn(
            f"The answers for {n_rough:,} of {len(n_effective):,} rows are rough: they had to be sampled, and the "
            f"effective sample was as small as {n_effective.min():.0f}.",
            ConvergenceWarning,
        )


def _for_rows(forced: Array | None, rows: Array | list[int]) -> Array | None:
    return forced if forced is None or forced.ndim == 1 else forced[:, rows]


class MixedEngine(Engine):
    def __init__(self, model: Network) -> None:
        self.model, self._families = model, flatten(model)
        self.has_zeros = bool(np.isinf(self._families.parameters).any())
        self._solver, self._ancestry = Solver(model, self._families), Ancestry.of(model.dag)

    def log_probabilities(self, values: Array, forced: Array | None = None) -> Array:
        answers = [self._solver.solve(*batch)[:2] for batch in self._batches(values, forced)]
        log_weights, n_effective = map(np.concatenate, zip(*answers))
        warn_if_rough(n_effective)
        return log_weights

    def posteriors(self, values: Array, target: int, forced: Array | None = None, is_careful: bool = False) -> Array:
        n_states, solver, answers = self.model.n_states[target], self._solver._replace(is_careful=is_careful), []
        for rows, active in self._batches(values, forced, target):
            copies = rows.repeat(n_states, axis=0)
            copies[:, target] = np.arange(len(copies)) % n_states
            joint = solver.solve(copies, active.repeat(n_states, axis=0))
            answers.append(pool(joint.log_weight, joint.n_effective, np.arange(len(rows) + 1) * n_states))
        log_weights, n_effective, shares = map(np.concatenate, zip(*answers))
        warn_if_rough(n_effective)
        is_impossible = self._is_impossible(values, forced, target, log_weights)
        return np.where(is_impossible[:, None], np.nan, shares.reshape(-1, n_states))

    def moments(self, values: Array, target: int, forced: Array | None = None) -> tuple[Array, Array]:
        solver = self._solver._replace(target=target)
        answers = [solver.solve(*batch)[:3] for batch in self._batches(values, forced, target)]
        log_weights, n_effective, moments = map(np.concatenate, zip(*answers))
        warn_if_rough(n_effective)
        moments[self._is_impossible(values, forced, target, log_weights)] = np.nan
        return moments[:, 0].copy(), np.sqrt(moments[:, 1])

    def summary(self, values: Array, target: int, forced: Array | None, levels: Sequence[float]) -> Array:
        ((rows, active),) = self._batches(values, forced, target)
        answers = self._solver._replace(target=target, is_careful=True).solve(rows, active)
        warn_if_rough(answers.n_effective)
        if self._is_impossible(values, forced, target, answers.log_weight)[0]:
            return np.full(2 + len(levels), np.nan)
        mean, std = answers.moments[0, 0], np.sqrt(answers.moments[0, 1])
        return np.array([mean, std, *quantiles(answers.pieces, levels, mean, std, answers.n_effective[0] < np.inf)])

    def quantiles(self, values: Array, target: int, levels: Sequence[float], forced: Array | None = None) -> Array:
        mean, std = self.moments(values, target, forced)
        answers, is_discrete = mean[:, None] + std[:, None] * ndtri(levels), ~self._families.is_continuous
        is_mixture = [active[:, is_discrete].any(axis=1) for _, active in self._batches(values, forced, target)]
        for row in np.flatnonzero(np.concatenate(is_mixture)).tolist():
            answers[row] = self.summary(values[:, [row]], target, _for_rows(forced, [row]), levels)[2:]
        return answers

    def complete(self, values: Array, wanted: Array, forced: Array | None = None) -> tuple[Array, Array]:
        solver, is_continuous, answers = self._solver._replace(maximise=True), self._families.is_continuous, []
        start = 0
        for rows, active in self._batches(values, forced, wanted=wanted):
            is_gap, own = active & np.isnan(rows), wanted[:, start : start + len(rows)]
            start += len(rows)
            fill_tied_gaps(self.model, rows.T, is_gap.T, own, active.T, self._log_weights)
            states = solver.solve(rows, active)
            filled, n_effective = states.filled, states.n_effective
            again = is_gap[:, is_continuous].any(axis=1) & is_gap[:, ~is_continuous].any(axis=1)
            means = solver.solve(np.where(is_continuous, rows[again], filled[again]), active[again])
            filled[again], n_effective[again] = means.filled, np.minimum(n_effective[again], means.n_effective)
            answers.append((filled, states.log_weight, n_effective, is_gap & ~is_continuous))
        filled, log_weights, n_effective, is_maximised = (np.concatenate(parts).T for parts in zip(*answers))
        warn_if_rough(n_effective)
        # A state that was maximised over, but will not be shown, must be summed out of the means.
        redone = wanted & is_continuous[:, None] & (is_maximised & ~wanted).any(axis=0)
        for target in np.flatnonzero(redone.any(axis=1)).tolist():
            own = np.flatnonzero(redone[target])
            shown = np.where(wanted[:, own] & is_maximised[:, own], filled[:, own], values[:, own])
            filled[target, own] = self.moments(shown, target, _for_rows(forced, own))[0]
        return filled, log_weights

    def draw_ancestors(
        self, known: Mapping[int, float], forced: Array, n_rows: int, rng: np.random.RandomState
    ) -> dict[int, Array] | None:
        is_possible = self.log_probabilities(self.as_row(known), forced)[0] > -np.inf
        return draw_ancestors(self, known, forced, n_rows, rng) if is_possible else None

    def _log_weights(self, values: Array, forced: Array | None) -> Array:
        return np.concatenate([self._solver.solve(*batch).log_weight for batch in self._batches(values, forced)])

    def _batches(
        self, values: Array, forced: Array | None = None, target: int = -1, wanted: Array | None = None
    ) -> Iterator[tuple[Array, Array]]:
        """Yield rows as (row, variable), with the families that bear on the answer."""
        families = self._families
        forced = np.zeros(len(values), np.bool_) if forced is None else forced
        is_constant = ~families.is_continuous & (families.n_states == 1)
        width = max(len(values), len(families.parents)) * (families.n_states[target] if target >= 0 else 1)
        step = max(BATCH_CELLS // width, 1)
        for start in range(0, max(values.shape[1], 1), step):
            rows = np.array(values[:, start : start + step].T, float, order="C")
            rows[:, is_constant] = 0
            active = ~np.isnan(rows)
            if wanted is not None:
                active |= wanted[:, start : start + step].T
            if target >= 0:
                rows[:, target], active[:, target] = np.nan, True
            if forced.ndim == 1:
                marks = self._ancestry.mark(active.T, forced)
            else:  # it leaves out whole groups, whose ancestors may belong to others
                marks = self._ancestry.mark(active.T) & ~forced[:, start : start + step]
            active = np.ascontiguousarray(marks.T)
            yield rows, tied_to(families, rows, active, target) if target >= 0 and len(rows) else active

    def _is_impossible(self, values: Array, forced: Array | None, target: int, log_weights: Array) -> Array:
        if not self.has_zeros:
            return log_weights == -np.inf
        values = values.copy()  # the impossible part may lie where the target does not look
        values[target] = np.nan
        return (log_weights == -np.inf) | (self._log_weights(values, forced) == -np.inf)
