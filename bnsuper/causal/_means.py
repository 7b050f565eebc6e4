"""The outcome's mean under a change, by a recipe's regressions and their weighted residuals.

    mean = average of the first stage's predictions + Σ over the stages of Σ weight · residual

For a treatment with states, a weight is the inverse of the row's chance of its state, its *propensity*. The estimate is
then right if either the regressions or the propensities are (Robins, Rotnitzky and Zhao, 1994). The
outcome chooses neither the weights nor, but for a clear misfit, the forms. So the estimate is a weighted sum of the
outcomes, and needs no cross-fitting.
Each residual is enlarged by its leverage, to the size of the noise that it stands for.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._utils._typing import Array
from .._utils._warnings import listing
from ..data._units import shared_values
from ._influence import Linear, Noise
from ._intervals import Spread
from ._question import Question
from ._recipes import Recipe
from ._regression import Regression, chance_of, regress
from ._sample import Sample, complete_rows
from ._table import Column
from ._units import as_units, unit_leverages, unit_means

BEFORE, AFTER = range(2)
_LEAST_SPARE_ROWS = 5  # beyond one for each term


class _Fit(NamedTuple):
    regression: Regression
    leverages: Array
    lost: Array  # the share of each error's variance that its residual lacks


def _tamed(ratios: Array, weights: Array, n_asked: float) -> Array:
    """Scale to a weighted sum of 1, and let no observation carry over ln n / 5√n of it (Gruber et al., 2022)."""
    n = max(min(n_asked, float(weights @ (ratios > 0))), 3)
    capped = np.minimum(ratios / (weights @ ratios), math.log(n) / (5 * math.sqrt(n)))
    return capped / (weights @ capped)


class Means:
    """``groups`` numbers the rows by what is known of them before the treatment, and enters every regression."""

    def __init__(self, question: Question, recipe: Recipe, groups: Array | None = None) -> None:
        self.question, self.recipe, self.stages, table = question, recipe, recipe.stages, question.table
        self._columns = {v: table.column(v).as_regressor() for v in recipe.given}
        self._columns |= {v: change.treatment for v, change in question.changes.items()}
        is_natural = np.ones(len(table.weights), np.bool_)
        if table.is_set is not None:
            is_natural &= ~table.is_set[[question.outcome, *recipe.carriers]].any(axis=0)
        known = [question.target, *(column.values for column in self._columns.values())]
        self.sample: Sample = complete_rows(table, known, is_natural)
        rows = self.sample.rows
        self._columns = {variable: column.of_rows(rows) for variable, column in self._columns.items()}
        self._groups = [Column(groups[rows], (None,))] if groups is not None and np.ptp(groups) else []
        self.weights, self.sizes, self.outcome = self.sample.weights, self.sample.sizes, question.target[rows]
        self._units = None if table.units is None else table.units.of_rows(rows).codes
        # The weights and sizes by which forms are chosen. A treatment of whole units has only their number behind it.
        self.evidence = self.weights, self.sizes
        if self._units is not None and all(
            shared_values(self._columns[v].values, self._units) is not None for v in question.changes
        ):
            self.evidence = as_units(self.weights, self._units)
        self._fits: dict[tuple[int, ...], _Fit] = {}
        self._chances: dict[tuple[int, bytes], Array] = {}
        self._predictions: dict[tuple[int, ...], tuple[Array, Array, Array]] = {}
        self._check_rows()

    def _check_rows(self) -> None:
        question, columns, n_rows = self.question, self._columns, self.weights.sum()
        n_terms = 1 + sum(len(np.unique(own.values)) - 1 if own.states else 1 for own in columns.values())
        names = listing(
            question.table.labels[v] for v in dict.fromkeys([*question.changes, question.outcome, *columns])
        )
        if n_rows < max(n_terms, 1) + _LEAST_SPARE_ROWS:
            raise ValueError(
                f"The rows in which {names} are all known count as {n_rows:,.6g}, which is too few to estimate "
                f"{n_terms:,} terms. Drop a column with many gaps or states, or find more rows."
            )
        for variable, change in question.changes.items():
            own = columns[variable].values
            if own.min() == own.max() or (columns[variable].states and not change.is_among(own)):
                raise ValueError(f"The rows in which {names} are all known lack the treatment's values to be compared.")
        if not question.among[self.sample.rows].any():
            raise ValueError(f"among has no row in which {names} are all known.")

    def covariates(self, k: int) -> list[Column]:
        return [*(self._columns[variable] for variable in self.stages[k].given), *self._groups]

    def settings(self, k: int, side: int) -> list[Array]:
        """Return the values that stage k gives its treatments."""
        return [self.question.changes[v].settings(self._columns[v].values)[side] for v in self.stages[k].treatments]

    def _fit(self, later: tuple[int, ...]) -> _Fit:
        """Return the regression of the stage after which these sides are taken."""
        if later not in self._fits:
            k = len(self.stages) - len(later) - 1
            treatments = [self._columns[variable] for variable in self.stages[k].treatments]
            given, units = [self._columns[variable] for variable in self.stages[k].given], self._units
            levels = [] if units is None else unit_means(treatments, given, units, self.weights)
            columns = [*treatments, *given, *levels, *self._groups]
            target = self._predict(later)[0] if later else self.outcome
            changes = [self.question.changes[variable] for variable in self.stages[k].treatments]
            fit = regress(columns, target, *self.evidence, self.question.is_binary, changes, bool(self._groups))
            fit.inverse *= self.evidence[0].sum() / self.weights.sum()
            leverages = lost = fit.leverages(self.sizes)
            if units is not None:
                lost = np.maximum(lost, unit_leverages(fit, units, self.weights, is_within=bool(levels)))
            self._fits[later] = _Fit(fit, leverages, lost)
        return self._fits[later]

    @property
    def regression(self) -> Regression:
        """That of the outcome itself."""
        return self._fit(()).regression

    def _predict(self, sides: tuple[int, ...]) -> tuple[Array, Array, Array]:
        """Return the means of the stage that takes the first side, their slopes, and its moving terms."""
        if sides not in self._predictions:
            regression = self._fit(sides[1:]).regression
            moving = regression.terms.moving(self.settings(len(self.stages) - len(sides), sides[0]))
            self._predictions[sides] = *regression.predict(moving), moving
        return self._predictions[sides]

    def matches(self, k: int, side: int) -> Array:
        """Mark the rows that have the very values that stage k sets."""
        own = [self._columns[variable].values for variable in self.stages[k].treatments]
        return np.logical_and.reduce(np.equal(own, self.settings(k, side)))

    def chance(self, k: int, event: Array) -> Array:
        """Predict an event from what stage k holds equal."""
        if (k, (~event).tobytes()) in self._chances:
            return 1 - self._chances[k, (~event).tobytes()]
        if (key := (k, event.tobytes())) not in self._chances:
            self._chances[key] = chance_of(event, self.covariates(k), *self.evidence)
        return self._chances[key]

    def ratios(self, sides: Sequence[int], inside: Array, event: Array) -> list[Array]:
        """Return, for each stage, weights that make the rows with its values resemble those that are asked about.

        A dose gets none. Its regression makes the best such weights that its own terms can.
        """
        found, factors, n_asked = [], inside.astype(float), float(self.weights @ (inside & event))
        for k, side in enumerate(sides):
            matches = self.matches(k, side)
            has_states = None not in self._fit(tuple(sides[k + 1 :])).regression.terms.compared
            if not has_states or not (factors * matches).any():
                break
            if (event & ~matches).any():
                factors, event = factors * self.chance(k, event) / np.maximum(self.chance(k, matches), 1e-9), matches
            found.append(_tamed(factors * event, self.weights, n_asked))
        return found + [np.zeros(len(inside))] * (len(sides) - len(found))

    @cached_property
    def noise(self) -> Noise:
        table, is_used = self.question.table, self.sample.spread_out(np.ones(len(self.weights), np.bool_))
        if not self.stages:
            return Noise(table, is_used, np.zeros(len(is_used)), False, self.sample.n_effective - 1)
        fit, leverages, _ = self._fit(())
        spare = self.weights @ (1 - leverages)
        variances = fit.slopes if fit.is_binary else np.full(len(leverages), self.weights @ fit.residuals**2 / spare)
        freedom = max(self.sample.n_effective - float(self.weights @ (leverages / self.sizes)), 1.0)
        return Noise(table, is_used, self.sample.spread_out(variances), fit.is_binary, freedom)

    def asked(self, inside: Array, event: Array) -> Array:
        """Return each row's share in an average over those in both masks, per unit of its weight."""
        is_asked = (inside & event)[self.sample.rows]
        return is_asked / (self.weights @ is_asked)

    def linear(self, value: float, influence: Array, pull: Array) -> Linear:
        influence, pull = (self.sample.spread_out(self.sample.factors * each) for each in (influence, pull))
        return Linear(value, influence, pull, self.noise)

    def mean(self, sides: tuple[int, ...], inside: Array, event: Array) -> Linear:
        """Average over the rows that are in both masks. ``inside`` follows from ``groups``, and ``event`` need not."""
        weights, pull = self.weights, self.asked(inside, event)
        inside, event = inside[self.sample.rows], event[self.sample.rows]
        first = self._predict(sides)[0] if sides else self.outcome
        value = float(weights * pull @ first)
        influence = pull * (first - value)
        for k, ratios in enumerate(self.ratios(sides, inside, event)):
            (fit, _, lost), (_, slopes, moving) = self._fit(sides[k + 1 :]), self._predict(sides[k:])
            asked, seen = weights * pull * slopes, weights * ratios * fit.slopes
            # The regression makes up for whatever imbalance the ratios leave in its terms.
            imbalance = np.concatenate([asked @ fit.terms.fixed, asked @ moving]) - seen @ fit.terms.design
            pull = ratios + fit.terms.design @ (fit.inverse @ imbalance)
            value += float(weights * ratios @ fit.residuals)
            influence += pull * fit.residuals / np.sqrt(1 - lost)
        return self.linear(value, influence, pull)

    def spread(self, inside: Array, event: Array) -> Spread | None:
        """Return where the effect may lie, if the errors of its two means do not tell."""
        return None

    def warn_of_doubts(self) -> None:
        """Say what is amiss with a method's own premises."""
