"""A network of lags as a process: stepping it forward, and following it through unknown values.

A *window* is an array of (step, variable, case), with NaN for the unknown. A case with unknown values is followed by
many copies, its *particles*, which lie side by side on the last axis.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp, softmax

from .._graphs._dag import topological_order
from .._utils._typing import Array
from ..inference._guarding import family_in, family_log_densities
from ..models._fit_error import LEAST_TAIL, widened
from ..models._network import Network

_MOST_CELLS = 2**23  # of particles at one time
_EARLIER_STEPS = 3  # before the lags, which say most of what is unknown in them
_SCORING_PARTICLES = 100
_QUARTILES, _REACH = (0.25, 0.5, 0.75), 4  # in ranges between the quartiles; that is over five deviations of a normal


class Process:
    def __init__(self, model: Network, n_variables: int, n_inputs: int = 0) -> None:
        """The last ``n_inputs`` of the variables are known in advance, and are not scored."""
        self.n_own = n_variables - n_inputs
        self.model, self.n_variables, self.max_lag = model, n_variables, len(model.dag) // n_variables - 1
        self.order = [v for v in topological_order(model.dag) if v < n_variables]
        self._locals = [model.local(v) for v in range(2 * n_variables)]

    def quantile(self, variable: int, levels: Array, lags: Array, cases: Array) -> Array:
        """``lags`` is a table of lags, as (column, case). A variable from ``n_variables`` on has no parents."""
        with np.errstate(all="ignore"):
            values = self._locals[variable].quantile(levels, family_in(self.model, variable, lags, cases)[1])
        return self.model.snapped(variable, values)

    def advance(self, lags: Array, levels: Array) -> Array:
        """Draw the unknown values of the present step in place, and return the known ones' log-density."""
        logs = np.zeros(lags.shape[1])
        for v in self.order:
            is_unknown = np.isnan(lags[v])
            if v < self.n_own and len(cases := np.flatnonzero(~is_unknown)):
                logs[cases] += family_log_densities(self.model, v, lags, cases)
            if len(cases := np.flatnonzero(is_unknown)):
                lags[v, cases] = self.quantile(v, levels[v, cases], lags, cases)
        return logs

    def shifted(self, lags: Array, present: Array) -> Array:
        return np.vstack([present, lags[: -self.n_variables]])

    def random_levels(self, n_cases: int, rng: np.random.Generator) -> Array:
        return rng.uniform(LEAST_TAIL, 1 - LEAST_TAIL, (self.n_variables, n_cases))

    def even_levels(self, n_particles: int, n_fitted: int) -> Array:
        """Return (variable, particle). Spread evenly over each distribution, particles give a far more precise mean."""
        grid = np.tile((np.arange(n_particles) + 0.5) / n_particles, (self.n_variables, 1))
        for v in np.flatnonzero(self.model.is_continuous[: self.n_variables]):
            grid[v] = widened(grid[v], self._locals[v].n_parameters, n_fitted)
        return grid

    def follow(self, window: Array, n_particles: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return particles of the table of lags at the last step, and the log-density of that step given the others."""
        n_cases, p = window.shape[2], self.n_variables
        lags = np.full((p * (self.max_lag + 1), n_cases * n_particles), np.nan)
        for step, known in enumerate(window):
            lags, levels = self.shifted(lags, known.repeat(n_particles, axis=1)), self.random_levels(lags.shape[1], rng)
            if step < self.max_lag:  # with no past to go by
                for v in range(p):
                    if len(cases := np.flatnonzero(np.isnan(lags[v]))):
                        lags[v, cases] = self.quantile(p + v, levels[v, cases], lags, cases)
                continue
            logs = np.fmax(self.advance(lags, levels), -1e300).reshape(n_cases, n_particles)
            ends = (softmax(logs, axis=1).cumsum(axis=1) * n_particles + 0.5).astype(np.int64)
            lags = lags.repeat(np.diff(ends, axis=1, prepend=0).ravel(), axis=1)
        return lags, logsumexp(logs, axis=1) - np.log(n_particles)

    def windows(self, values: Array, depth: Array, rows: Array, n_particles: int) -> Iterator[tuple[slice, Array]]:
        """Yield shares of ``rows``, and the window that ends in each. All before a row's run is unknown."""
        back = np.arange(2 * self.max_lag + _EARLIER_STEPS)[::-1, None]
        size = max(_MOST_CELLS // (len(self.model.dag) * n_particles), 1)
        for share in (slice(first, first + size) for first in range(0, len(rows), size)):
            window = values[:, np.maximum(rows[share] - back, 0)]
            yield share, np.where(back <= depth[rows[share]], window, np.nan).transpose(1, 0, 2)

    def log_densities(self, values: Array, depth: Array, rows: Array, lags: Array) -> Array:
        """Score some rows given their past. ``lags`` is their table of lags, which may cross the start of a run."""
        needed = sorted({*range(self.n_variables), *(u for parents in self.model.dag for u in parents)})
        is_whole = (depth[rows] >= max(needed) // self.n_variables) & ~np.isnan(lags[needed]).any(axis=0)
        logs, whole, rng = np.zeros(len(rows)), np.flatnonzero(is_whole), np.random.default_rng(0)
        for v in range(self.n_own if len(whole) else 0):
            logs[whole] += family_log_densities(self.model, v, lags, whole)
        others = np.flatnonzero(~is_whole)
        for share, window in self.windows(values, depth, rows[others], _SCORING_PARTICLES):
            logs[others[share]] = self.follow(window, _SCORING_PARTICLES, rng)[1]
        return logs

    def simulate(
        self, lags: Array, planned: Array, rng: np.random.Generator, grid: Array | None = None
    ) -> Iterator[Array]:
        """Yield each further step as (variable, case, particle). Values in the window ``planned`` are set.

        Without a ``grid`` of `even_levels`, a case has one particle.
        """
        n_cases = planned.shape[2]
        for known in planned:
            lags = self.shifted(lags, known.repeat(lags.shape[1] // n_cases, axis=1))
            levels = self.random_levels(n_cases, rng) if grid is None else np.tile(rng.permuted(grid, axis=1), n_cases)
            drawn = lags[: self.n_variables].copy()
            for v in self.order:
                if len(cases := np.flatnonzero(np.isnan(drawn[v]))):
                    drawn[v, cases] = self.quantile(v, levels[v, cases], lags, cases)
                    lags[v, cases] = self._held(v, drawn[v].reshape(n_cases, -1)).ravel()[cases]
            yield drawn.reshape(self.n_variables, n_cases, -1)

    def _held(self, variable: int, draws: Array) -> Array:
        """Take (case, particle), and return what the draws pass on.

        Curves go on past the rows, where a few wild draws could feed on themselves and swamp the mean. So a draw acts
        as if it were within the values seen, or near the other particles, which a plan or a drift may take anywhere.
        """
        if variable not in self.model.chosen or variable not in self.model.guards:
            return draws
        knots, (low, middle, high) = self.model.guards[variable].margin.knots, np.quantile(draws, _QUARTILES, axis=1)
        if draws.shape[1] == 1:
            return draws.clip(knots[0], knots[-1])
        reach = _REACH * (high - low)
        return draws.clip(np.minimum(middle - reach, knots[0])[:, None], np.maximum(middle + reach, knots[-1])[:, None])
