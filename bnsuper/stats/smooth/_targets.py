"""The ways in which each measurement may be described as a child.

A *target* is the part of a child's rows that a regression describes, with their margin. The first has all the rows.
Others leave the far values to the margin, or leave a pile to a hurdle, which a logistic *gate* then predicts.

A target's *lines* are its value, and ramps whose sum is its normal score. For the covariances by which curves are
chosen, each tied row is spread evenly over its interval. The score itself uses that interval's probability.

A discrete child, and a gate, is a target too, though only for the sketch. Its lines mark its states, or rank them.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, xlogy

from ..._runtime._records import by_reference
from ..._utils._typing import Array
from ...data._dataset import Dataset
from ...data._margins import Margin, has_clusters, locate, make_margin, with_scores
from ...data._piles import Pile, split_pile
from ...data._ties import Ties
from ._bases import MOST_LABELS, RAW, SCORED, Bases, Moments, Terms, stack
from ._logistic import GATE, ORDERED, SOFTMAX, logistic_children

_RAMP_ENDS = np.array([-1.5, -0.7, 0.0, 0.7, 1.5])
MOST_WARPS = len(_RAMP_ENDS) + 2
_ROWS_PER_RAMP_END = 40
_SAME_LINE = 0.994  # a squared correlation from which a fit to the value makes one to the score needless
LEAST_ROWS_FOR_EXTRAS = 50  # such as products, a spread, or a shape
ALWAYS_RAW = 2  # a further bit of the starts: fit to the value, however poor its estimate
NO_TARGET = -1
REGRESSION = GATE + 1


@by_reference
class Lines(NamedTuple):
    """Of p variables, each is as a parent the *source* of its own number. Target t is source p + t."""

    cells: Array
    fractions: Array
    row_of: Array  # by source, its row in those two
    heights: Array
    starts: Array  # by source, of its rows in ``heights``
    n_knots: Array
    weights: Array  # (regime, row)
    owner_of: Array  # by source, its variable
    is_drawn: Array  # as in `Terms`


@by_reference
class Summaries(NamedTuple):
    """Each array has an entry for each target. The last axis of a pair is the start: RAW or SCORED."""

    links: Array  # SOFTMAX or ORDERED for a discrete child, and otherwise REGRESSION
    state_shares: Array  # (target, state)
    regime_of: Array
    n_rows: Array
    starts: Array  # a mask of the starts that it may have
    n_cells: Array  # (target, start): those whose shares the model learns from a margin
    moments: Array  # (target, line, line)
    tie_variances: Array  # (target, start): the part of those that lies within the rows' intervals
    end_variances: Array  # the same, of a floor and a cap alone
    ramp_shares: Array  # (target, line), of the rows
    closed_rows: Array  # (target, line): the weight of the rows in which it rises, but for a floor or a cap
    rough_constants: Array  # (target, start): the part of the log-likelihood that no fit changes, if ties are spread
    constants: Array  # the same, where an atom at an end has all the probability beyond it
    spans: Array  # (target, cell): the share of the cell that one value stands for
    open_ends: Array  # (target, 2): whether there is an atom at the low end, and at the high


class Target(NamedTuple):
    margin: Margin
    outer: Margin | None  # which describes the far values, if they are left to it
    pile: Pile | None
    is_clustered: bool  # it has groups that lie far apart, and a pile, which rules out a plain regression for each

    @property
    def is_logged(self) -> bool:
        """Whether a fit to the value is one to its log, as suits groups of very different sizes."""
        return self.is_clustered and self.pile is not None and self.margin.knots[closed_knots(self.margin)[0]] > 0


class Targets(NamedTuple):
    lines: Lines
    summaries: Summaries
    listed: list[Target]  # those of measurements, which come first
    of_child: Array  # (variable, whether it has a hurdle, whether far values are left out)
    of_link: Array  # (variable, SOFTMAX, ORDERED or GATE)
    gate_terms: Terms  # in which variable p + v says whether v is in its pile


def _ramps(scores: Array, total: float) -> Array:
    """Return lines that each rise with the score over one stretch of cells, and are level elsewhere."""
    choices = _RAMP_ENDS[[2]], _RAMP_ENDS[[1, 3]], _RAMP_ENDS[[1, 2, 3]], _RAMP_ENDS
    wanted = choices[int(min(max(total // _ROWS_PER_RAMP_END, 1), 4)) - 1]
    ends = np.unique([0, *np.abs(scores[:, None] - wanted).argmin(axis=0), len(scores) - 1])
    return scores.clip(scores[ends[:-1], None], scores[ends[1:], None])


def closed_knots(margin: Margin) -> tuple[int, int]:
    """Return the first and the last knot that is not the far side of a floor or a cap."""
    has_floor, has_cap = ~np.isnan(margin.atoms[[0, -1]])
    return int(has_floor), len(margin.knots) - 1 - int(has_cap)


def _value_line(target: Target, moments: Moments) -> Array:
    """A floor or a cap is as wide as its scores suggest, since it stands for all beyond it."""
    knots, scores, (first, last) = target.margin.knots, target.margin.scores, closed_knots(target.margin)
    line = np.log(knots.clip(knots[first])) if target.is_logged else (knots - knots[0]) / np.ptp(knots)
    if first >= last:
        return scores
    slope = (line[last] - line[first]) / (scores[last] - scores[first])
    line[0], line[-1] = line[[first, last]] + slope * (scores[[0, -1]] - scores[[first, last]])
    return moments.standardised(line[None])[0]


class _Draft(NamedTuple):
    target: Target
    values: Array
    weights: Array  # 0 in the rows that it leaves out
    ties: Ties
    left_out: float  # the log-likelihood of those rows, but for the gate's part


def _drafts(ties: Ties, values: Array, weights: Array, pile: Pile | None, left_out: float) -> Iterator[_Draft]:
    """Yield the target with all these values, and any without the far ones."""
    margin = with_scores(make_margin(ties), values, weights)  # EM's completions count too
    has_pile = margin.is_spiked or pile is not None
    yield _Draft(Target(margin, None, pile, has_pile and has_clusters(ties)), values, weights, ties, left_out)
    near = ties.among(~margin.is_far(ties.levels))
    if 1 < len(near.levels) < len(ties.levels):
        is_far = margin.is_far(values) & (weights > 0)
        kept = weights * ~is_far
        left_out += weights[is_far] @ margin.log_density(values[is_far])
        left_out += kept.sum() * math.log1p(-sum(margin.far_shares))
        target = Target(with_scores(make_margin(near), values, kept), margin, pile, has_pile and has_clusters(near))
        yield _Draft(target, values, kept, near, left_out)


def _drafts_of(dataset: Dataset, child: int, weights: Array) -> Iterator[_Draft]:
    measurements, column = dataset.measurements, dataset.column_of[child]
    assert measurements is not None
    values = measurements.values[column]
    ties = measurements.ties(column, None if dataset.is_set is None else ~dataset.is_set[child])
    if len(ties.levels) < 2:
        return
    yield from _drafts(ties, values, weights, None, 0.0)
    if (split := split_pile(ties)) is not None:
        pile, rest = split
        is_piled = pile.holds(values)
        in_pile = -(weights @ is_piled) * math.log(pile.width)
        yield from _drafts(rest, pile.close_up(values), weights * ~is_piled, pile, in_pile)


def _summarise(draft: _Draft, place: tuple[Array, Array], into: Summaries, t: int) -> Array:
    """Fill in a target's summaries, and return its lines."""
    margin, outer, pile, is_clustered = draft.target
    moments, (first, last) = Moments(*place, draft.weights, len(margin.knots)), closed_knots(margin)
    lines = moments.centred(np.vstack([_value_line(draft.target, moments), _ramps(margin.scores, moments.total)]))
    rises, n, widths = np.diff(lines), len(lines), np.diff(margin.knots)
    into.spans[t, : len(widths)] = spans = margin.widths / widths
    into.n_rows[t], into.open_ends[t] = moments.total, (first > 0, last < len(widths))
    at_ends = moments.masses[[0, -1]] * into.open_ends[t]
    within = (rises * moments.masses * spans**2 / 12) @ rises.T
    into.moments[t, :n, :n] = covariance = moments.covariance(lines, lines) + within
    into.tie_variances[t] = within[0, 0], within[1:, 1:].sum()
    into.end_variances[t] = np.array([rises[0], rises[1:].sum(axis=0)])[:, [0, -1]] ** 2 @ at_ends / 12
    into.ramp_shares[t, 1:n] = (rises[1:] > 0) @ moments.masses

    counts, log_rises = moments.total * moments.masses, np.log([rises[0], np.diff(margin.scores)])
    into.closed_rows[t, :n] = (rises[:, first:last] > 0) @ counts[first:last]
    rest = draft.left_out - counts @ np.log(widths)
    into.rough_constants[t] = rest + log_rises @ counts
    into.constants[t] = rest + log_rises[:, first:last] @ counts[first:last]
    n_far = 0 if outer is None else np.count_nonzero(outer.is_far(outer.knots))
    into.n_cells[t] = n_far, n_far + len(widths)
    is_bent = covariance[0, 1:].sum() ** 2 < _SAME_LINE * covariance[0, 0] * covariance[1:, 1:].sum()
    may_be_raw = first < last and not draft.ties.is_spike[1:-1].any()  # a straight warp has no room for one
    if margin.is_spiked or pile is not None:
        # Beside a pile, a few skewed values would be a poor fit, which any parent with one far value could mend.
        may_be_raw &= bool(counts[first:last].sum() >= LEAST_ROWS_FOR_EXTRAS)
    into.starts[t] = may_be_raw << RAW | (is_bent or margin.is_spiked or not may_be_raw) << SCORED
    into.starts[t] |= is_clustered << ALWAYS_RAW  # such groups fit their normal scores badly
    return lines


def _summarise_states(cells: Array, n_states: int, weights: Array, link: int, into: Summaries, t: int) -> Array:
    """Do as `_summarise` does, for a discrete child or a gate."""
    counts = np.bincount(cells, weights, n_states)
    into.links[t], into.n_rows[t] = ORDERED if link == ORDERED else SOFTMAX, max(counts.sum(), 1e-300)
    into.state_shares[t, :n_states] = shares = counts / into.n_rows[t]
    into.rough_constants[t] = xlogy(counts, shares).sum()
    if link != ORDERED:
        return np.identity(n_states)
    scores = ndtri((shares.cumsum() - shares / 2).clip(1e-9, 1 - 1e-9))
    return scores[None] / (np.sqrt(shares @ (scores - shares @ scores) ** 2) or 1)


def _empty_summaries(n: int, most_cells: int) -> Summaries:
    return Summaries(
        links=np.full(n, REGRESSION),
        state_shares=np.zeros((n, MOST_LABELS)),
        regime_of=np.zeros(n, np.int64),
        n_rows=np.zeros(n),
        starts=np.zeros(n, np.int64),
        n_cells=np.zeros((n, 2)),
        moments=np.zeros((n, MOST_WARPS, MOST_WARPS)),
        tie_variances=np.zeros((n, 2)),
        end_variances=np.zeros((n, 2)),
        ramp_shares=np.zeros((n, MOST_WARPS)),
        closed_rows=np.zeros((n, MOST_WARPS)),
        rough_constants=np.zeros((n, 2)),
        constants=np.zeros((n, 2)),
        spans=np.zeros((n, most_cells)),
        open_ends=np.zeros((n, 2), np.bool_),
    )


class _Sources:
    """Gathers the `Lines`: those of the variables as parents, and then those of each target."""

    def __init__(self, bases: Bases) -> None:
        terms, self.bases = bases.terms, bases
        self.cells, self.fractions, self.weights = [terms.cells], [terms.fractions], [terms.weights]
        self.row_of, self.owner_of = list(range(len(terms.cells))), list(range(len(terms.cells)))
        self.blocks: list[Array] = []

    def add(self, child: int, lines: Array, place: tuple[Array, Array] | None) -> None:
        """``place`` is None if the child's rows lie as they do when it is a parent."""
        self.owner_of.append(child)
        self.blocks.append(lines)
        self.row_of.append(child if place is None else sum(map(len, self.cells)))
        if place is not None:
            self.cells.append(place[0][None])
            self.fractions.append(place[1][None])

    def new_regime(self, weights: Array) -> int:
        self.weights.append(weights[None])
        return sum(map(len, self.weights)) - 1

    def lines(self) -> Lines:
        terms, knots, _, starts = self.bases
        return Lines(
            np.vstack(self.cells),
            np.vstack(self.fractions) if len(self.fractions) > 1 else terms.fractions,  # large, so not copied in vain
            np.array(self.row_of, np.int64),
            stack([terms.heights[: starts[-1], :-1], *self.blocks]),
            np.array([*starts, *(starts[-1] + np.cumsum(list(map(len, self.blocks))))], np.int64),
            np.array([*map(len, knots), *(heights.shape[1] for heights in self.blocks)], np.int64),
            np.vstack(self.weights),
            np.array(self.owner_of, np.int64),
            terms.is_drawn,
        )


def _add_measurement(dataset: Dataset, child: int, draft: _Draft, sources: _Sources, into: Summaries, t: int) -> None:
    terms, (margin, outer, pile, _), place = sources.bases.terms, draft.target, None
    if outer is not None or pile is not None or terms.regime_of[child]:
        cells, fractions = locate(margin.knots, draft.values)
        place = cells.astype(np.int16), np.where(draft.weights > 0, fractions, 0)
        into.regime_of[t] = sources.new_regime(draft.weights)
    assert dataset.measurements is not None
    # Scores are in standardised units.
    log_unit = math.log(dataset.measurements.scales.deviation[dataset.column_of[child]])
    draft = draft._replace(left_out=draft.left_out + terms.weights[terms.regime_of[child]].sum() * log_unit)
    sources.add(child, _summarise(draft, place or (terms.cells[child], terms.fractions[child]), into, t), place)


def make_targets(dataset: Dataset, bases: Bases, is_flexible: Array) -> Targets:
    terms, p, sources = bases.terms, len(dataset.n_states), _Sources(bases)
    own_weights = [terms.weights[regime] for regime in terms.regime_of]
    flexible: list[int] = np.flatnonzero(is_flexible).tolist()
    drafts = [(v, draft) for v in flexible for draft in _drafts_of(dataset, v, own_weights[v])]
    piles = {v: draft.target.pile for v, draft in drafts if draft.target.pile is not None}
    labels = np.flatnonzero(logistic_children(dataset)).tolist()
    links = [(v, SOFTMAX) for v in labels] + [(v, ORDERED) for v in labels if v in dataset.levels]
    links += [(v, GATE) for v in piles]
    most_cells = max((len(draft.target.margin.knots) for _, draft in drafts), default=1)
    summaries, is_piled = _empty_summaries(len(drafts) + len(links), most_cells), np.zeros_like(terms.cells)
    of_child, of_link = np.full((p, 2, 2), NO_TARGET), np.full((p, 3), NO_TARGET)
    for t, (child, draft) in enumerate(drafts):
        of_child[child, int(draft.target.pile is not None), int(draft.target.outer is not None)] = t
        _add_measurement(dataset, child, draft, sources, summaries, t)
    for t, (child, link) in enumerate(links, len(drafts)):
        of_link[child, link], summaries.regime_of[t] = t, terms.regime_of[child]
        cells, n_states, place = terms.cells[child], dataset.n_states[child], None
        if link == GATE and dataset.measurements is not None:
            is_piled[child] = piles[child].holds(dataset.measurements.values[dataset.column_of[child]])
            cells, n_states, place = is_piled[child], 2, (is_piled[child], np.zeros(is_piled.shape[1]))
        sources.add(child, _summarise_states(cells, n_states, own_weights[child], link, summaries, t), place)
    gate_terms = terms._replace(
        cells=np.vstack([terms.cells, is_piled]),
        regime_of=np.tile(terms.regime_of, 2),
        is_drawn=np.tile(terms.is_drawn, (2, 1)),
    )
    return Targets(sources.lines(), summaries, [draft.target for _, draft in drafts], of_child, of_link, gate_terms)
