"""The functions of each variable from which curves are made.

A *term* is a broken line on its variable's knots. So a row is a cell and a fraction for each variable, however many
terms there are, and any sum of one variable's terms is a broken line again. The knots of a label are its states.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.special import ndtri

from ..._runtime._records import by_reference
from ..._utils._typing import Array
from ...data._dataset import Dataset
from ...data._margins import Margin, locate

MOST_LABELS = 64  # of a parent with an offset for each
CURVE_SHARE = 0.7  # of a parameter's charge, for each term of a curve after its first
RAW, SCORED = range(2)  # a parent's first term is its value, or its normal score
FIRST_SMOOTH = 3  # among a number's terms, after those two and its far values
_LEAST_SMOOTH, _MOST_SMOOTH, _ROWS_PER_TERM = 8, 14, 15  # between the two, smooth terms grow as the rows' fourth root
N_LEADING = 5  # terms of each parent that may multiply another's, or change the spread
_SAME_LINE = 0.997  # a correlation from which value and normal score are not worth a term each


class Detail(NamedTuple):
    """How much of an interaction a family may hold. Each product makes every later step of its fit dearer."""

    n_number_terms: int  # the leading terms of a number that may be factors
    n_label_terms: int
    most_products: int


FOR_SEARCH = Detail(2, 3, 4)  # enough to see that two parents interact
FOR_PREDICTION = Detail(N_LEADING, N_LEADING, 48)


@by_reference
class Terms(NamedTuple):
    """What kernels read."""

    cells: Array  # int16 (variable, row)
    fractions: Array  # (variable, row)
    heights: Array  # (term, knot), with one knot to spare
    sequences: Array  # (variable, RAW or SCORED, place): the terms, of which a parent takes the first few
    lengths: Array  # of those sequences; -1 if the variable cannot be a parent
    is_label: Array  # unordered, so that a parent takes all its terms
    leading: Array  # (variable, place): uncorrelated terms of variance 1, which span the first few
    n_leading: Array
    weights: Array  # (regime, row)
    regime_of: Array
    is_drawn: Array  # (variable, row of the first copy): whether EM's copies of the row differ in it


def term_values(terms: Terms, owners: Array, listed: Array, rows: slice = slice(None)) -> Array:
    """Return (term, row) for the ``listed`` terms, which belong to the variables in ``owners``."""
    cells, fractions, listed = terms.cells[owners, rows], terms.fractions[owners, rows], listed[:, None]
    return terms.heights[listed, cells] * (1 - fractions) + terms.heights[listed, cells + 1] * fractions


class Bases(NamedTuple):
    terms: Terms
    knots: list[Array]
    places: dict[int, Array]  # for each discrete variable, the knot of each state
    starts: list[int]  # of each variable's terms; the leading terms come after them all


@cache
def _smooth_functions() -> tuple[Array, Array]:
    """Return a grid, and on it the functions of a normal variable that bend least, after the line."""
    grid = np.linspace(-6, 6, 97)
    bends, weights = np.diff(np.identity(len(grid)), 2, axis=0), np.diag(np.exp(-(grid**2) / 2))
    vectors = eigh(weights, weights + 100 * bends.T @ bends)[1]
    return grid, vectors[:, ::-1][:, 2 : 2 + _MOST_SMOOTH].T


class Moments:
    """Means and covariances of one variable's broken lines, from the weight in each cell."""

    def __init__(self, cells: Array, fractions: Array, weights: Array, n_knots: int) -> None:
        mass, first, second = (np.bincount(cells, weights * fractions**power, n_knots) for power in range(3))
        self.total = max(mass.sum(), 1e-300)
        self.masses, self._shares = mass[:-1] / self.total, (mass - first + np.roll(first, 1)) / self.total
        beside = np.diag((first - second)[:-1], 1)
        self._products = (np.diag(mass - 2 * first + second + np.roll(second, 1)) + beside + beside.T) / self.total

    def centred(self, heights: Array) -> Array:
        return heights - (heights @ self._shares)[..., None]

    def standardised(self, heights: Array) -> Array:
        heights = self.centred(heights)
        variances = ((heights @ self._products) * heights).sum(axis=1, keepdims=True)
        return heights / np.sqrt(np.where(variances > 1e-20, variances, np.inf))

    def covariance(self, a: Array, b: Array) -> Array:
        """Of centred lines."""
        return a @ self._products @ b.T


def _curve_terms(margin: Margin, moments: Moments, most: int) -> tuple[Array, list[list[int]]]:
    """Return the heights of the value, the score, any far values and the smooth terms, and their two sequences."""
    knots, scores, (grid, smooth) = margin.knots, margin.scores, _smooth_functions()
    smooth = smooth[: max(round(1.4 * moments.total**0.25), _LEAST_SMOOTH)]
    is_far = margin.is_far(knots)
    middle = np.interp(0, scores, knots)
    value = (knots - middle) / np.abs(knots - middle).max()
    value /= np.sqrt(moments.covariance(value, value)) or 1
    heights = moments.standardised(
        np.array([value, scores, scores * is_far, *(np.interp(scores, grid, function) for function in smooth)])
    )
    differ, far = bool(moments.covariance(heights[RAW], heights[SCORED]) < _SAME_LINE), [2] * bool(is_far.any())
    rest, most = list(range(FIRST_SMOOTH, len(heights))), min(most, max(int(moments.total // _ROWS_PER_TERM), 1))
    return heights, [[RAW, *[SCORED] * differ, *far, *rest][:most], [SCORED, *far, *[RAW] * differ, *rest][:most]]


def _label_terms(counts: Array) -> tuple[Array, list[list[int]]]:
    """The commonest state has no offset of its own, nor has one that never occurs."""
    states = [state for state in np.flatnonzero(counts) if state != counts.argmax()]
    return np.identity(len(counts))[states], [list(range(len(states)))] * 2


def _leading_terms(heights: Array, moments: Moments) -> Array:
    """Orthonormalise some terms in turn, and leave out those that add nothing."""
    kept = heights[:0]
    for line in moments.standardised(heights):
        line = line - moments.covariance(line, kept) @ kept
        if moments.covariance(line, line) > 1e-3:
            kept = np.vstack([kept, moments.standardised(line[None])])
    return kept


def stack(blocks: list[Array]) -> Array:
    """Put rows of heights one below another, with a row and a knot to spare."""
    table = np.zeros((sum(map(len, blocks)) + 1, max(heights.shape[1] for heights in blocks) + 1))
    for first, heights in zip(np.cumsum([0, *map(len, blocks)]), blocks):
        table[first : first + len(heights), : heights.shape[1]] = heights
    return table


def make_bases(dataset: Dataset) -> Bases:
    """The dataset must be complete."""
    (n_variables, n_rows), regime_of = dataset.codes.shape, dataset.regime_of
    everyone = np.full(n_rows, 1.0) if dataset.weights is None else dataset.weights
    weights = np.vstack([everyone, everyone * ~dataset.regimes]) / dataset.n_copies
    cells, fractions = np.zeros((n_variables, n_rows), np.int16), np.zeros((n_variables, n_rows))
    sequences, lengths = np.zeros((n_variables, 2, MOST_LABELS), np.int32), np.zeros(n_variables, np.int64)
    is_label = ~dataset.is_continuous & ~np.isin(np.arange(n_variables), list(dataset.levels))
    bases, blocks, leading = Bases(None, [], {}, [0]), [], []  # type: ignore[arg-type]
    for v, n_states in enumerate(dataset.n_states.tolist()):
        # A constant has one knot, and so has a label with too many states, lest a kernel's scratch be too small.
        knots, margin, is_too_fine = np.zeros(1), None, is_label[v] and n_states > MOST_LABELS
        if n_states > 1 and dataset.is_continuous[v]:
            assert dataset.measurements is not None
            knots = (margin := dataset.measurements.margins[dataset.column_of[v]]).knots
            cells[v], fractions[v] = locate(knots, dataset.measurements.values[dataset.column_of[v]])
        elif n_states > 1 and not is_too_fine:
            levels = dataset.levels.get(v, np.arange(float(n_states)))
            knots, bases.places[v] = np.sort(levels), levels.argsort().argsort()
            cells[v] = bases.places[v][dataset.codes[v].clip(0, n_states - 1)]
            if not is_label[v]:
                counts = np.bincount(cells[v], weights[0], n_states)
                scores = ndtri((np.cumsum(counts + 0.1) - (counts + 0.1) / 2) / (counts + 0.1).sum())
                knots, scores, cells[v], fractions[v] = _thinned(knots, scores, cells[v])
                margin = Margin(knots, scores, scores[1:])
        moments = Moments(cells[v], fractions[v], weights[0], len(knots))
        if margin is None:
            counts = np.bincount(cells[v], weights[0], len(knots))
            heights, lists = _label_terms(counts)
            first_few = np.argsort(-(heights @ counts), kind="stable")[:N_LEADING]
        else:
            heights, lists = _curve_terms(margin, moments, len(knots) - 1)
            first_few = np.array([SCORED, *range(FIRST_SMOOTH, len(heights))][: min(N_LEADING, len(lists[0]))])
        lengths[v] = -1 if is_too_fine else len(lists[0])
        sequences[v, :, : len(lists[0])] = np.array(lists, int) + bases.starts[-1]
        blocks.append(heights)
        leading.append(_leading_terms(heights[first_few], moments))
        bases.knots.append(knots)
        bases.starts.append(bases.starts[-1] + len(heights))
    n_leading = np.array(list(map(len, leading)), np.int64)
    places = bases.starts[-1] + (np.cumsum(n_leading) - n_leading)[:, None] + np.arange(N_LEADING)
    table = stack(blocks + leading)
    rows = weights, regime_of, _differ_among_copies(dataset)
    terms = Terms(cells, fractions, table, sequences, lengths, is_label, places, n_leading, *rows)
    return bases._replace(terms=terms)


def _differ_among_copies(dataset: Dataset) -> Array:
    differs = np.zeros((len(dataset.n_states), dataset.n_rows), np.bool_)
    for v, column in enumerate(dataset.column_of.tolist() if dataset.n_copies > 1 else ()):
        values = dataset.measurements.values[column] if dataset.measurements and column >= 0 else dataset.codes[v]
        copies = values.reshape(dataset.n_copies, -1)
        differs[v] = (copies != copies[0]).any(axis=0)
    return differs


def _thinned(knots: Array, scores: Array, cells: Array) -> tuple[Array, Array, Array, Array]:
    """Keep every state of an ordinal variable as a knot, unless it has very many. Also locate the rows."""
    if len(knots) <= MOST_LABELS:
        return knots, scores, cells, np.zeros(len(cells))
    kept = np.unique([0, *scores.searchsorted(np.linspace(scores[0], scores[-1], MOST_LABELS)[1:-1]), len(knots) - 1])
    return knots[kept], scores[kept], *locate(knots[kept], knots[cells])
