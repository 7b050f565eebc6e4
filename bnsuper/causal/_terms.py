"""The terms of a regression: curves and their products, in a form that grows with the rows.

The outcome has no say in the form. One chosen by its fit would make the standard errors too small wherever a slight
curve went unseen.
"""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import combinations, starmap
from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline

from .._utils._typing import Array
from ._table import Change, Column

_MOST_SMOOTH_KNOTS = 7  # of a dose. With more, a broken line is as near to a curve, and does not swing beside a step.
_PILE_SHARE, _PILE_LEAD = 0.1, 3  # of the rows, and over the next commonest value
_ROWS_PER_PRODUCT = 6  # of the rarest state that is compared
_ALL = slice(None)
MAIN, PRODUCT = range(2)  # the kinds of term; a product with a bend is of the next

Basis = Callable[[Array], Array]  # from a column's values to (row, term)


class Form(NamedTuple):
    """Numbers of knots. A curve with 2 is a line, and a product with 0 is left out."""

    dose: int = 2
    other: int = 2
    crossed_dose: int = 0  # this and the next are the factors in the products of a treatment with each other column
    crossed: int = 0
    paired: int = 0  # the factors in the products of the other columns
    cells: int = 0  # 1 if each combination of the other columns' states has a term


def _upgrades(n_rows: float) -> Iterator[Form]:
    """List the most useful first. A dose needs finer curves than the others, whose errors a propensity mends."""
    fine, finest = round(1.5 * n_rows**0.2), round(0.8 * n_rows ** (1 / 3))
    yield from (Form(3, 3), Form(crossed_dose=2, crossed=2), Form(5, 4), Form(crossed_dose=3, crossed=3))
    yield from (Form(paired=2), Form(7, 6), Form(cells=1), Form(dose=finest), Form(crossed_dose=4, crossed=4))
    yield from (Form(other=fine), Form(paired=3))


class _Column:
    """A column's distinct values, from which any of its bases can be made."""

    def __init__(self, column: Column, weights: Array) -> None:
        self.values, self.has_states, self._jumps = column.values, bool(column.states), column.jumps
        self.distinct, places = np.unique(column.values, return_inverse=True)
        self.shares = np.bincount(places, weights) / weights.sum()

    def width(self, n_knots: int) -> int:
        n_values = len(self.distinct)
        return 0 if not n_knots else (n_values if self.has_states else min(n_knots, n_values)) - 1

    def indicators(self, marked: Sequence[float] | None = None) -> Basis:
        others = np.delete(self.distinct, self.shares.argmax()) if marked is None else marked
        return lambda x: (x[:, None] == others).astype(float)

    def _pile(self) -> list[float]:
        """A value such as an income of 0 may stand apart from its neighbours."""
        second, first = np.sort(self.shares)[-2:]
        return [self.distinct[self.shares.argmax()]] * bool(first > max(_PILE_SHARE, _PILE_LEAD * second))

    def basis(self, n_knots: int, is_dose: bool = False) -> Basis:
        """Return a natural spline, which goes on straight beyond its outer knots. The first term is the line."""
        if self.has_states or len(self.distinct) < 2:
            return self.indicators()
        mean = self.shares @ self.distinct
        scale, tail = math.sqrt(self.shares @ (self.distinct - mean) ** 2), 0.25 / max(n_knots, 5)
        places = self.shares.cumsum().searchsorted(np.linspace(tail, 1 - tail, n_knots) - 1e-9)
        knots = (self.distinct[np.unique(places)] - mean) / scale
        knots = knots if len(knots) > 2 else np.array([-1.0, 1.0])
        is_broken = len(knots) == 2 or (is_dose and n_knots > _MOST_SMOOTH_KNOTS)
        heights = np.identity(len(knots))[:, 1:]
        spline = make_interp_spline(knots, heights, 1 if is_broken else 3, bc_type=None if is_broken else "natural")
        slopes, pile = spline(knots[[0, -1]], 1), self.indicators(self._pile() if n_knots > 3 else [])

        def terms(values: Array) -> Array:
            x = (values - mean) / scale
            beyond = x - (inside := x.clip(knots[0], knots[-1]))
            steps = values[:, None] > np.array(self._jumps if n_knots > 2 else ())
            return np.hstack([spline(inside) + beyond[:, None] * slopes[1 * (beyond > 0)], pile(values), steps])

        # Terms that are uncorrelated and of one size make a ridge mean the same for each.
        own, line = terms(self.distinct), (self.distinct - mean) / scale
        centre, along = self.shares @ own, self.shares * line @ own
        bends = own - centre - np.outer(line, along)
        variances, axes = np.linalg.eigh(bends.T * self.shares @ bends)
        whitening = axes[:, variances > 1e-10] / np.sqrt(variances[variances > 1e-10])

        def whitened(values: Array) -> Array:
            x = (values[:, None] - mean) / scale
            return np.hstack([x, (terms(values) - centre - x * along) @ whitening])

        return whitened

    def marks(self, block: Array) -> Array:
        """Mark the bends among the terms of one of its bases, which are all but the first."""
        return (np.arange(block.shape[1]) > 0) & (not self.has_states)


def basis_of(column: Column, weights: Array, n_knots: int) -> Basis:
    """Return a column's indicators, or its line and then its bends."""
    return _Column(column, weights).basis(n_knots)


def _products(a: Array, b: Array) -> Array:
    return (a[:, :, None] * b[:, None]).reshape(len(a), a.shape[1] * b.shape[1])


def _kinds(first: Array, second: Array) -> Array:
    """Take the marks of two factors' bends."""
    return PRODUCT + np.logical_or.outer(first, second).ravel()


def _cells(columns: Sequence[_Column], n_rows: int) -> Array:
    """Number the combinations of the states, if several columns have any."""
    discrete, cells = [column for column in columns if column.has_states], np.zeros(n_rows, np.int64)
    for column in discrete if len(discrete) > 1 else ():
        cells = np.unique(cells * (column.distinct[-1] + 1) + column.values, return_inverse=True)[1]
    return cells


class Terms:
    """The first columns are treatments, one for each of ``changes``, and may be given other values.

    ``apart`` are the places of the columns of numbers that get a term for each value. With ``has_groups``, the last
    column is a label by which the effect is asked for, so that its products with the treatments are always there.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        changes: Sequence[Change],
        weights: Array,
        most_terms: float,
        apart: Collection[int],
        has_groups: bool = False,
    ) -> None:
        self.columns, self.apart, self.n_treatments, self._has_groups = columns, apart, len(changes), has_groups
        self._all = [_Column(column, weights) for column in columns]
        self._treatments, self._others = self._all[: len(changes)], self._all[len(changes) :]
        # Of a treatment with states, only those that are compared need products.
        self.compared = [
            list(change.ends[: len(own.distinct) - 1]) if change.ends and (own.has_states or i in apart) else None
            for i, (change, own) in enumerate(zip(changes, self._treatments))
        ]
        cells = _cells(self._others, len(weights))
        form = self._choose_form(weights.sum(), most_terms, int(cells.max()), changes)

        by_cell = _Column(Column(cells * form.cells, (None,)), weights).indicators()(cells)
        self.fixed, fixed_kinds = self._fixed(form, by_cell)
        crossed = [
            (own.indicators() if is_apart else own.basis(n))(own.values) for own, n, is_apart in self._crossed(form)
        ]
        bends = [own.marks(block) & (not is_apart) for (own, _, is_apart), block in zip(self._crossed(form), crossed)]
        self._partners = np.hstack([*crossed, by_cell[:, : None if form.crossed else 0]])
        partner_bends = np.concatenate([*bends, np.zeros(self._partners.shape[1], np.bool_)])[: self._partners.shape[1]]

        self._mains = [self._main(i, form.dose) for i in range(len(changes))]
        self._factors = [
            own.basis(max(form.crossed_dose, 2)) if ends is None else own.indicators(ends)
            for own, ends in zip(self._treatments, self.compared)
        ]
        values = [column.values for column in self._treatments]
        self.own = np.hstack([self.fixed[:, :0], *(basis(x) for basis, x in zip(self._mains, values))])
        self.design = np.hstack([self.fixed, self.moving(values)])
        factors = zip(self._treatments, self._factors, self.compared)
        bends = [own.marks(basis(own.distinct[:1])) & (ends is None) for own, basis, ends in factors]
        products = [*starmap(_kinds, combinations(bends, 2)), *(_kinds(own, partner_bends) for own in bends)]
        self.kinds = np.concatenate([fixed_kinds, np.full(self.own.shape[1], MAIN), *products])

    def _fixed(self, form: Form, by_cell: Array) -> tuple[Array, Array]:
        """Return the terms in which the treatments have no part, and their kinds."""
        mains = [self._main(i, form.other)(self._all[i].values) for i in range(self.n_treatments, len(self._all))]
        factors = [own.basis(form.paired)(own.values) for own in self._others] if form.paired else []
        bends = [own.marks(block) for own, block in zip(self._others, factors)]
        kinds = [np.full(1 + sum(block.shape[1] for block in mains), MAIN), np.full(by_cell.shape[1], PRODUCT)]
        blocks = [np.ones((len(by_cell), 1)), *mains, by_cell, *starmap(_products, combinations(factors, 2))]
        return np.hstack(blocks), np.concatenate([*kinds, *starmap(_kinds, combinations(bends, 2))])

    def _main(self, place: int, n_knots: int) -> Basis:
        own = self._all[place]
        return own.indicators() if place in self.apart else own.basis(n_knots, place < self.n_treatments)

    def _crossed(self, form: Form) -> Iterator[tuple[_Column, int, bool]]:
        """Yield each column that multiplies the treatments, its knots, and whether each of its values has a term."""
        for place in range(self.n_treatments, len(self._all) if self.n_treatments else 0):
            if place in self.apart and form.crossed > 3:
                yield self._all[place], len(self._all[place].distinct), True
            elif form.crossed or (self._has_groups and place == len(self._all) - 1):
                yield self._all[place], max(form.crossed, 2), False

    def _choose_form(self, n_rows: float, most_terms: float, n_cells: int, changes: Sequence[Change]) -> Form:
        """A column that is apart counts as its curve would, so that it costs no other column a term."""
        rarest = min(
            (
                n_rows * own.shares[np.isin(own.distinct, change.ends or ())].min(initial=1)
                for own, change, ends in zip(self._treatments, changes, self.compared)
                if ends is not None
            ),
            default=math.inf,
        )

        def fits(form: Form) -> bool:
            n_partners = sum(own.width(n_knots) for own, n_knots, _ in self._crossed(form))
            n_partners += n_cells * form.cells * bool(form.crossed)
            factors = zip(self._treatments, self.compared)
            size = n_partners * sum(len(ends or ()) or own.width(max(form.crossed_dose, 2)) for own, ends in factors)
            size += sum(own.width(form.dose) for own in self._treatments) + n_cells * form.cells
            size += sum(own.width(form.other) for own in self._others)
            widths = np.array([own.width(form.paired) for own in self._others])
            size += (widths.sum() ** 2 - widths @ widths) // 2
            # On few rows a fine curve would mostly widen the interval, even where there is room for its terms.
            is_fine = max(min(form.dose, _MOST_SMOOTH_KNOTS), form.other) ** 2 > 1.5 * most_terms
            return size < most_terms and not is_fine and (not form.crossed or _ROWS_PER_PRODUCT * n_partners <= rarest)

        form = Form()
        for upgrade in _upgrades(n_rows):
            richer = Form(*map(max, form, upgrade))
            form = richer if fits(richer) else form
        return form

    def moving(self, values: Sequence[Array], rows: Array | slice = _ALL) -> Array:
        """Return the terms in which the treatments have a part, at these values of theirs in some rows."""
        factors = [basis(x) for basis, x in zip(self._factors, values)]
        blocks = [basis(x) for basis, x in zip(self._mains, values)]
        blocks += [_products(*pair) for pair in combinations(factors, 2)]
        return np.hstack([self.fixed[rows, :0], *blocks, *(_products(own, self._partners[rows]) for own in factors)])
