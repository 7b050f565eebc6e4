"""The effect under one adjustment set: the outcome's regression, averaged over the rows before and after the change."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from .._utils._typing import Array
from .._utils._warnings import listing, warn
from ..data._kinds import looks_like_codes
from ._regression import ROWS_PER_TERM, Regression, misses_values, regress
from ._robustness import robustness_value
from ._table import Change, Column, Table

_UNSEEN_EVENTS = 3.0  # the variance is at least that of so many events, as in the rule of three
_LEAST_SPARE_ROWS = 5  # beyond one for each term
_MOST_PREDICTORS_OF_GAPS, _LEAST_SIGN_OF_GAPS, _LEAST_CHANCE_OF_NO_GAP = 6, 2.0, 0.02
_ROWS_PER_GROUP = 20  # on average, for the means of groups to be about normal
_MOST_SHARE_OUTSIDE, _MOST_SHARE_UNMATCHED, _LEAST_CHANCE = 0.1, 0.15, 0.01


class Estimate(NamedTuple):
    value: float
    error: float  # standard
    freedom: float
    before: float  # the outcome's mean without the change
    n_rows: int


class Adjuster:
    def __init__(
        self, table: Table, pair: tuple[int, int], change: Change, outcome: Array, on_paths: Collection[int]
    ) -> None:
        """``on_paths`` are the variables that carry the effect. A row in which one was set does not show it."""
        self.table, self.pair, self.change, self.outcome = table, pair, change, outcome
        self.is_binary = bool(table.column(pair[1]).states)
        self.is_natural: Array = np.ones(len(outcome), np.bool_)
        if table.is_set is not None:
            self.is_natural &= ~table.is_set[[pair[1], *on_paths]].any(axis=0)
        self._found: dict[tuple[int, ...] | None, Estimate] = {}

    def estimate(self, given: tuple[int, ...] | None) -> Estimate:
        """None stands for a graph in which the treatment has no effect."""
        if given not in self._found:
            self._found[given] = self._no_effect() if given is None else self._adjusted(given)
        return self._found[given]

    def _no_effect(self) -> Estimate:
        rows, _, chances = self._complete_rows(())
        mean = np.average(self.outcome[rows], weights=self.table.weights[rows] / chances)
        return Estimate(0.0, 0.0, np.inf, float(mean), len(rows))

    def _complete_rows(self, given: tuple[int, ...]) -> tuple[Array, list[Column], Array]:
        """Return the rows without a gap that matters, their treatment and covariates, and each one's chance of that."""
        columns = [self.change.treatment, *(self.table.column(v).as_regressor() for v in given)]
        is_complete = self.is_natural & ~np.isnan([self.outcome, *(column.values for column in columns)]).any(axis=0)
        rows = np.flatnonzero(is_complete)
        columns = [column.of_rows(rows) for column in columns]
        n_terms = 1 + sum(len(np.unique(column.values)) - 1 if column.states else 1 for column in columns)
        names = listing(self.table.labels[v] for v in (*self.pair, *given))
        if self.table.weights[rows].sum() < n_terms + _LEAST_SPARE_ROWS:
            raise ValueError(
                f"The rows in which {names} are all known count as {self.table.weights[rows].sum():,.6g}, which is too "
                f"few to estimate {n_terms:,} terms. Drop a column with many gaps or states, or find more rows."
            )
        own = columns[0].values
        if own.min() == own.max() or (columns[0].states and not self.change.is_among(own)):
            raise ValueError(f"The rows in which {names} are all known lack the treatment's values to be compared.")
        return rows, columns, np.ones(len(rows)) if is_complete.all() else self._chances(is_complete)[rows]

    def _chances(self, is_complete: Array) -> Array:
        """Predict which rows are complete from the columns without gaps, so that those rows can stand for all."""
        weights, signs = self.table.weights, []
        share = np.average(is_complete, weights=weights)
        for variable in range(len(self.table.labels)):
            column = self.table.column(variable).as_regressor()
            if not np.isnan(column.values).any():
                signs.append((_dependence(column, is_complete - share, weights), variable, column))
        best = [column for sign, _, column in sorted(signs, reverse=True) if sign > _LEAST_SIGN_OF_GAPS]
        if not best:
            return np.full(len(weights), share)
        fit = regress(best[:_MOST_PREDICTORS_OF_GAPS], is_complete.astype(float), weights, True, self.table.is_survey)
        return np.maximum(fit.fitted, _LEAST_CHANCE_OF_NO_GAP * share)

    def _fit(self, given: tuple[int, ...]) -> tuple[Regression, Array, Array]:
        """Return the outcome's regression, its rows, and the factors by which those stand for the rows with gaps."""
        rows, columns, chances = self._complete_rows(given)
        counts, outcome = self.table.weights[rows], self.outcome[rows]
        factors = 1 / chances / np.average(1 / chances, weights=counts)
        fit = regress(columns, outcome, counts * factors, self.is_binary, self.table.is_survey, self.change)
        return fit, rows, factors

    def robustness(self, given: tuple[int, ...] | None) -> float:
        if given is None:
            return 0.0
        fit, rows, factors = self._fit(given)
        weights = self.table.weights[rows] * factors
        return robustness_value(fit.terms, self.change, self.outcome[rows], weights, self._size(weights, factors))

    def _size(self, weights: Array, factors: Array) -> float:
        """Return Kish's effective number of rows."""
        total = float(weights.sum())
        return min(total, total**2 / float(weights @ (weights if self.table.is_survey else factors)))

    def _adjusted(self, given: tuple[int, ...]) -> Estimate:
        fit, rows, factors = self._fit(given)
        counts, outcome, treatment = self.table.weights[rows], self.outcome[rows], fit.terms.columns[0]
        weights, total = counts * factors, counts.sum()
        means, gradients = [], []
        for setting in self.change.settings(treatment.values):
            design = fit.terms.at(setting)[0]
            mean, slopes = fit.predict(design)
            means.append(mean)
            gradients.append(weights * slopes @ design / total)
        gradient, differences = gradients[1] - gradients[0], means[1] - means[0]
        value = float(weights @ differences / total)
        # A row bears on the estimate through the coefficients, and as one of the rows averaged over. Its residual
        # is enlarged by its leverage, so that the error holds in small groups too.
        solved = fit.design @ fit.inverse
        units = weights if self.table.is_survey else factors
        leverage = np.minimum((solved * fit.design).sum(axis=1) * fit.slopes * units, 0.9)
        pull = solved @ gradient  # of each row's outcome on the estimate
        influence = pull * (outcome - fit.fitted) / (1 - leverage) + (differences - value) / total
        variance = max(float(weights * each @ influence**2) for each in (units, factors))
        if self.is_binary:  # a group without events has no residuals, yet its risk is not known to be 0
            unseen = _UNSEEN_EVENTS * (weights @ pull**4) / max(weights @ pull**2, 1e-300)
            variance = max(variance, float(gradient @ fit.inverse @ gradient), float(unseen))
        freedom = max(self._size(weights, factors) - float(counts @ (leverage * factors / units)), 1.0)
        ends = self.change.ends if treatment.states or 0 in fit.terms.apart else None
        if ends and not self.is_binary and min(counts[treatment.values == end].sum() for end in ends) < ROWS_PER_TERM:
            # The few residuals of a rare state, or the 0 of a single row, do not show its noise. All the rows do.
            pooled = weights @ (outcome - fit.fitted) ** 2 / (weights @ (1 - leverage))
            variance = max(variance, float(pooled * (weights * units) @ pull**2))
        return Estimate(value, variance**0.5, freedom, float(weights @ means[0] / total), len(rows))

    def warn_of_extrapolation(self, given: tuple[int, ...]) -> None:
        rows, (treatment, *others), _ = self._complete_rows(given)
        own, weights, label = treatment.values, self.table.weights[rows], self.table.labels[self.pair[0]]
        settings = self.change.settings(own)
        share = max(np.average((x < own.min()) | (x > own.max()), weights=weights) for x in settings)
        if share > _MOST_SHARE_OUTSIDE:
            what = f"The shift takes {share:.0%} of the rows" if self.change.ends is None else "values goes"
            warn(
                f"{what} outside the data, where {label!r} runs from {treatment.shown(own.min())} to "
                f"{treatment.shown(own.max())}. The effect there is an extrapolation, which the interval does not "
                "allow for. Ask about a smaller change."
            )
        elif others and (share := self._unmatched(treatment, others, weights)) > _MOST_SHARE_UNMATCHED:
            warn(
                f"There is little or no overlap: for {share:.0%} of the rows, hardly any row with similar "
                f"{listing(self.table.labels[v] for v in given)} has the value of {label!r} that is asked about. Their "
                "effect is an extrapolation, which the interval does not allow for. Ask about a smaller change, or "
                "keep only the kinds of row in which both values occur."
            )

    def warn_of_misfit(self, given: tuple[int, ...]) -> None:
        """A shift, or a value that no row has, needs a curve, though the numbers may be codes."""
        if not self.change.treatment.is_coded:
            return
        fit, rows, factors = self._fit(given)
        weights, label = self.table.weights[rows] * factors, self.table.labels[self.pair[0]]
        units = weights if self.table.is_survey else np.ones(len(rows))
        # A curve can pass through each of a few codes, so its fit says nothing of one that is absent.
        codes = np.unique(fit.terms.columns[0].values).tolist()
        inside = [end for end in self.change.ends or () if codes[0] < end < codes[-1]]
        if (absent := [int(end) for end in inside if end % 1 == 0 and end not in codes]) and looks_like_codes(codes):
            warn(
                f"None of the rows used has {label!r} at {listing(absent)}, so the outcome there is read off a curve "
                "through the other values. If these are codes, and not doses, that means nothing."
            )
        elif 0 not in fit.terms.apart and misses_values(fit, 0, self.outcome[rows], weights, units):
            warn(
                f"This change needs a curve through the values of {label!r}, but the outcome follows none, so the "
                "estimate and its interval may be far off. If the values are codes, compare two that occur in X with "
                "values=(before, after)."
            )

    def _unmatched(self, treatment: Column, others: list[Column], weights: Array) -> float:
        """Return the share of rows whose covariates all but rule out one of the settings."""
        own, is_survey = treatment.values, self.table.is_survey
        settings = self.change.settings(own)
        if treatment.states or (treatment.is_coded and self.change.is_among(own)):
            chances = [regress(others, (own == x).astype(float), weights, True, is_survey).fitted for x in settings]
            is_odd = [each < min(_LEAST_CHANCE, np.average(each, weights=weights) / 10) for each in chances]
        else:
            expected = regress(others, own, weights, False, is_survey).fitted
            low, high = (own - expected).min(), (own - expected).max()
            is_odd = [(x - expected < low) | (x - expected > high) for x in settings]
        return float(np.average(is_odd[0] | is_odd[1], weights=weights))


def _dependence(column: Column, deviations: Array, weights: Array) -> float:
    """Return about how many standard errors the deviations' means, by state or by quarter, lie from chance."""
    values = column.values
    is_by_state = column.states or (column.is_coded and len(np.unique(values)) <= weights.sum() / _ROWS_PER_GROUP)
    if not is_by_state:
        order = np.argsort(values)
        cuts = values[order[np.cumsum(weights[order]).searchsorted(weights.sum() * np.array([0.25, 0.5, 0.75]))]]
        values = cuts.searchsorted(values)
    groups = np.unique(values, return_inverse=True)[1]
    sums, sizes = np.bincount(groups, weights * deviations), np.bincount(groups, weights)
    if not 1 < len(sizes) <= weights.sum() / _ROWS_PER_GROUP:
        return 0.0
    statistic = (sums**2 / sizes).sum() / np.average(deviations**2, weights=weights)
    return float((statistic - len(sizes) + 1) / np.sqrt(2 * (len(sizes) - 1)))
