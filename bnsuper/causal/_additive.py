"""Estimates around a hidden cause that take the treatment to add the same to every row's outcome.

mean = average over the rows of  outcome + (terms at the treatment that is set - terms at the row's own) · slopes
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._utils._typing import Array
from .._utils._warnings import listing, warn
from ..stats.gaussian._paths import PathModel, with_guesses
from ._identification import block_edges, lay_out
from ._influence import Linear
from ._intervals import Fieller, Spread
from ._means import AFTER, BEFORE, Means
from ._regression import ROWS_PER_TERM, regress
from ._table import Column
from ._terms import Basis, basis_of

_WEAK = 10  # the usual least F statistic of an instrument (Staiger and Stock, 1997)
_MOST_KNOTS, _ROWS_PER_KNOT, _N_STARTS = 7, 80, 5


class _Slopes(NamedTuple):
    """Arrays are (row, term), per unit of a row's weight, and 0 outside the rows that were fitted."""

    values: Array
    influences: Array
    pulls: Array


class _AdditiveMeans(Means):
    @cached_property
    def _slopes_in(self) -> dict[bytes, _Slopes]:
        return {}

    @cached_property
    def _treatment(self) -> Column:
        return self._columns[self.stages[0].treatments[0]]

    @cached_property
    def _basis(self) -> Basis:
        raise NotImplementedError

    def _fit_slopes(self, weights: Array) -> _Slopes:
        raise NotImplementedError

    def _change(self, side: int) -> Array:
        return self._basis(self.settings(0, side)[0]) - self._basis(self._treatment.values)

    def mean(self, sides: tuple[int, ...], inside: Array, event: Array) -> Linear:
        if (key := inside.tobytes()) not in self._slopes_in:
            self._slopes_in[key] = self._fit_slopes(self.weights * inside[self.sample.rows])
        slopes, asked, change = self._slopes_in[key], self.asked(inside, event), self._change(sides[0])
        means, amounts = self.outcome + change @ slopes.values, self.weights * asked @ change
        value = float(self.weights * asked @ means)
        return self.linear(value, asked * (means - value) + slopes.influences @ amounts, asked + slopes.pulls @ amounts)


def _projector(design: Array, weights: Array) -> Callable[[Array], Array]:
    """Return what gives the fitted values of weighted least squares."""
    inverse = np.linalg.pinv(design.T * weights @ design, 1e-11, hermitian=True)
    return lambda target: design @ (inverse @ (design.T * weights @ target))


class _Moments(NamedTuple):
    """The covariances of an instrument with the treatment and the outcome, and each row's part in their errors."""

    instrument: Array
    totals: Array
    influences: Array


class InstrumentMeans(_AdditiveMeans):
    """Two-stage least squares, with curves for the covariates."""

    @cached_property
    def _basis(self) -> Basis:
        column, label = self._treatment, self.question.table.labels[self.stages[0].treatments[0]]
        if not column.states or len(np.unique(column.values)) == 2:
            return lambda values: values[:, None]
        if (numbers := column.numbers()) is None:
            raise ValueError(
                f"Only an instrument identifies this effect, and it gives one slope, but {label!r} has the states "
                f"{listing(column.states)}. Merge them into two, or give them as numbers."
            )
        return lambda codes: numbers[codes.astype(np.int64), None]

    def _moments(self, weights: Array) -> _Moments:
        given = dict(zip(self.stages[0].given, self.covariates(0)))
        block = np.hstack([basis_of(own := given.pop(v), self.weights, 2)(own.values) for v in self.recipe.via])
        design = np.ones((len(weights), 1))
        if given:
            design = regress([*given.values()], self.outcome, *self.evidence, False, richness=0.5).terms.design
        columns = np.column_stack([self._basis(self._treatment.values), self.outcome, block])
        ends, block = np.hsplit(columns - _projector(design, weights)(columns), [2])
        fitted = _projector(block, weights)(ends)
        instrument = fitted[:, 0]
        if block.shape[1] > 1:  # each row's own treatment would leak into the best blend of many (Angrist et al., 1999)
            inverse = np.linalg.pinv(block.T * weights @ block, 1e-11, hermitian=True)
            instrument = instrument - self.sizes * (block @ inverse * block).sum(axis=1) * ends[:, 0]
        instrument, n_rows = instrument * (weights > 0), weights.sum()
        enlarged = np.sqrt(n_rows / max(n_rows - design.shape[1] - block.shape[1], 1))
        totals = weights * instrument @ ends
        if not abs(totals[0]) > 1e-12 * (
            weights @ np.square(columns[:, 0] - np.average(columns[:, 0], weights=weights))
        ):
            names = listing(self.question.table.labels[v] for v in self.recipe.via)
            raise ValueError(
                f"Only an instrument identifies this effect, but the treatment does not vary with {names}."
            )
        return _Moments(instrument, totals, enlarged * instrument[:, None] * (ends - fitted))

    def _fit_slopes(self, weights: Array) -> _Slopes:
        instrument, (of_treatment, of_outcome), influences = self._moments(weights)
        slope = of_outcome / of_treatment
        return _Slopes(
            np.array([slope]), influences @ [[-slope], [1]] / of_treatment, instrument[:, None] / of_treatment
        )

    def spread(self, inside: Array, event: Array) -> Spread:
        """The interval of Anderson and Rubin (1949) holds however weak the instrument, and may be unbounded."""
        _, totals, influences = self._moments(self.weights * inside[self.sample.rows])
        amount = self.weights * self.asked(inside, event) @ (self._change(AFTER) - self._change(BEFORE))[:, 0]
        factors = np.sign(totals[0]) * np.array([1, amount])
        spread_out = [self.sample.spread_out(self.sample.factors * own) for own in (influences * factors).T]
        variances = self.question.table.covariance(np.array(spread_out))[[0, 0, 1], [0, 1, 1]]
        before, after = (totals * factors).tolist()
        return Fieller(before, after, tuple(variances.tolist()), self.noise.freedom)

    def warn_of_doubts(self) -> None:
        _, totals, influences = self._moments(self.weights)
        if (strength := totals[0] ** 2 / max(self.weights * self.sizes @ influences[:, 0] ** 2, 1e-300)) < _WEAK:
            warn(
                f"{listing(self.question.table.labels[v] for v in self.recipe.via)} is a weak instrument, with an F "
                f"statistic of {strength:.1f}, so the estimate may be far off. Go by the interval, which allows for it."
            )


class FittedCauseMeans(_AdditiveMeans):
    """A linear model of the hidden causes and their children. One with k states counts as k - 1 measurements.

    Its errors need not be normal, since the estimate rests on covariances alone, and its own error on the rows.
    """

    @property
    def _n_knots(self) -> int:
        return int(np.clip(self.weights.sum() // _ROWS_PER_KNOT, 2, _MOST_KNOTS))

    @cached_property
    def _basis(self) -> Basis:
        return basis_of(self._treatment, self.weights, self._n_knots)

    def _blocks(self) -> tuple[dict[int, Array], list[tuple[int, tuple[int, ...]]]]:
        """Return the terms of each observed variable, and the families. The treatment's bends count as variable -1."""
        families, (treatment,), outcome = dict(self.recipe.families), self.stages[0].treatments, self.question.outcome
        is_one_sided = all(width == 1 for _, width in self.recipe.factors)
        blocks = {outcome: self.outcome[:, None]}
        for variable in self.stages[0].given:
            column = self._columns[variable]
            if variable in families and is_one_sided and column.states and column.levels is not None:
                column = column.as_numbers()
            blocks[variable] = basis_of(column, self.weights, 2 if variable in families else self._n_knots)(
                column.values
            )
        own = self._basis(self._treatment.values)
        blocks[treatment], blocks[-1] = np.hsplit(own, [own.shape[1] if self._treatment.states else 1])
        # The causes may bend with the treatment too, and would otherwise pass their bends on to the outcome.
        for child in (treatment, outcome, *dict(self.recipe.factors)):
            families[child] = (*families.get(child, ()), -1)
        return blocks, list(families.items())

    def _fit_slopes(self, weights: Array) -> _Slopes:
        (blocks, families), shares, rng = self._blocks(), weights / weights.sum(), np.random.default_rng(0)
        places = lay_out({v: own.shape[1] for v, own in blocks.items()} | dict(self.recipe.factors))
        rows, is_edge = np.hstack(list(blocks.values())), block_edges(families, places)
        if weights.sum() < ROWS_PER_TERM * len(is_edge) / 4:
            raise ValueError(f"{weights.sum():,.6g} rows are too few to fit a hidden cause to {rows.shape[1]} terms.")
        rows = rows - shares @ rows
        scales, n = np.sqrt(shares @ rows**2).clip(1e-150), rows.shape[1]
        rows /= scales
        covariance = rows.T * shares @ rows

        def fitted(start: int) -> PathModel:
            is_child = is_edge[:n, n:].T
            blends = (is_child * rng.normal(size=is_child.shape)) @ covariance * is_child @ covariance * is_child
            blends += 1e-3 * rng.normal(size=blends.shape)
            return PathModel.regressed(covariance, is_edge, with_guesses(covariance, blends)).fitted(1e-10, 200)

        model = max(map(fitted, range(_N_STARTS)), key=lambda own: round(own.log_likelihood, 8))
        terms, (outcome,) = [*places[self.stages[0].treatments[0]], *places[-1]], places[self.question.outcome]
        is_asked = (model.free.children[:, None] == outcome) & (model.free.parents[:, None] == terms)
        directions = np.linalg.lstsq(model.curvature(), is_asked.astype(float), rcond=1e-7)[0]
        influences = np.column_stack([model.row_scores(rows, direction) for direction in directions.T])
        units, is_used = scales[outcome] / scales[terms], (weights > 0)[:, None] / weights.sum()
        pulls = rows[:, terms] @ np.linalg.pinv(covariance[np.ix_(terms, terms)]) / scales[terms]
        return _Slopes(
            model.slopes[outcome, terms] * units, (influences - shares @ influences) * units * is_used, pulls * is_used
        )
