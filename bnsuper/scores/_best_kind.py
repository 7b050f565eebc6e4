"""Giving each family the score of the kind of local model that suits it best.

The plain kind, a table or linear regressions, comes first and wins ties. It is not offered to a discrete child of a
measurement if a further kind can hold that family, since bins leave most of a measurement behind.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from .._graphs._separation import without_edges
from .._runtime._ahead import expect, is_compiling
from .._runtime._budget import Budget
from .._runtime._jit import subkernel
from .._runtime._records import by_reference
from .._utils._typing import Array, Dag
from ..models._local import LocalModel
from ..stats._statistics import Statistics
from ._boxes import holding, score_batch, score_boxed
from ._compiled import CompiledScore
from ._score import NO_STATISTICS, Batches, Families, Score, pad_parents
from ._toggles import list_toggled


class Offer(NamedTuple):
    """A further kind, the children for which it is tried, and its score, which charges nothing for an edge.

    The score gives -inf to a family that the kind cannot hold. Its bounds must hold for the supersets of that too.
    """

    kind: type[LocalModel]
    children: Array
    score: Score


@by_reference
class _State(NamedTuple):
    boxes: Array  # (kind, word)
    is_tried: Array  # (kind, child)
    is_continuous: Array
    shuns_plain: Array
    allowances: Array
    latest: Array  # scratch, as are the next three
    offered: Array
    places: Array
    family: Array
    rounder: float


@subkernel
def _score_further_kinds(state: _State, child: int, parents: Array, toggles: Array, scores: Array) -> None:
    latest = state.latest[: len(toggles)]
    for i in range(len(toggles)):
        scores[i] = -np.inf
    for kind in range(1, len(state.boxes)):
        if state.is_tried[kind, child]:
            score_boxed(state.boxes[kind], child, parents, toggles, latest, latest[:0])
            for i in range(len(toggles)):
                scores[i] = max(scores[i], latest[i] + state.allowances[child] + state.rounder - state.rounder)


@subkernel
def _add_plain_kind(state: _State, child: int, parents: Array, toggles: Array, scores: Array) -> None:
    """Score it only where it is offered, which saves counting the largest tables."""
    n_offered = 0
    for i, toggle in enumerate(toggles):
        size, _ = list_toggled(state.family, child, parents, np.int64(toggle))
        is_unfit = state.shuns_plain[child]
        for parent in state.family[:size]:
            is_unfit |= state.is_continuous[parent] and not state.is_continuous[child]
        state.offered[n_offered], state.places[n_offered] = toggle, i
        n_offered += not is_unfit or scores[i] == -np.inf
    plain = state.latest[:n_offered]
    if n_offered:
        score_boxed(state.boxes[0], child, parents, state.offered[:n_offered], plain, plain[:0])
    for i in range(n_offered):
        scores[state.places[i]] = max(scores[state.places[i]], plain[i])


@score_batch.register(_State)
def _score_batch(state: Any, child: int, parents: Array, toggles: Array, scores: Array, statistics: Array) -> None:
    for first in range(0, len(toggles), len(state.latest)):
        end = first + len(state.latest)
        _score_further_kinds(state, child, parents, toggles[first:end], scores[first:end])
        _add_plain_kind(state, child, parents, toggles[first:end], scores[first:end])


class BestKind(CompiledScore):
    """Statistics and ceilings have a last axis, with an entry for each kind. Each kind bounds its own scores."""

    is_continuous: Array
    fits_families = True

    def __init__(self, plain: CompiledScore, offers: Sequence[Offer], statistics: Statistics, penalty: float) -> None:
        super().__init__(plain.n_states, plain.n_rows, plain.team.size)
        self.plain, self.offers, self.statistics, self.penalty = plain, offers, statistics, penalty
        self._parts: list[Score] = [plain, *(offer.score for offer in offers)]
        self._is_tried = np.array([np.ones(len(self.n_states), np.bool_), *(offer.children for offer in offers)])
        self._has_choice = np.asarray(self._is_tried[1:].any(axis=0))
        self._shuns_plain = np.any([offer.kind.replaces_plain(statistics) for offer in offers], axis=0)
        self.is_continuous, self.offset, self.rounder = statistics.dataset.is_continuous, plain.offset, plain.rounder
        self.tolerance = max(part.tolerance for part in self._parts)
        self.most_parents = max(part.most_parents for part in self._parts)
        self.has_estimates = any(part.has_estimates for part in self._parts)
        self.most_to_swap = min(part.most_to_swap for part in self._parts)
        self.families_per_call = min(part.families_per_call for part in self._parts)

    @cached_property
    def _allowances(self) -> Array:
        """What is added to the further kinds of a discrete child, so that all pay alike for its own frequencies.

        A criterion that charges a table less than BIC does would otherwise favour roots, and turn edges to make more.
        """
        dataset, allowances = self.statistics.dataset, np.zeros(len(self.n_states))
        if len(children := np.flatnonzero(self._has_choice & ~self.is_continuous)):
            allowances[children] = self.plain.score_families(children, pad_parents([()] * len(children)))[0]
        for child in children.tolist():
            counts = np.bincount(dataset.codes[child], dataset.own_weights(child))
            likelihood = xlogy(counts, counts / (counts.sum() or 1)).sum()
            allowances[child] -= likelihood - self.penalty * (self.n_states[child] - 1)
        return allowances + self.rounder - self.rounder

    def make_state(self) -> _State:
        return self.state_for(0)

    def state_for(self, member: int) -> _State:
        if is_compiling():
            expect(*(job for part in self._parts[:0:-1] if isinstance(part, CompiledScore) for job in part.jobs()))
        boxes, p = [part.new_box(member) for part in self._parts], len(self.n_states)
        scratch = np.empty(p), np.empty(p, np.int32), np.empty(p, np.int64), np.empty(p, np.int64)
        marks = self._is_tried, self.is_continuous, self._shuns_plain, self._allowances
        return _State(holding(np.array(boxes), boxes), *marks, *scratch, self.rounder)

    def raise_failure(self) -> None:
        for part in self._parts:
            part.raise_failure()

    def limit_cells(self, most_cells: int) -> None:
        super().limit_cells(most_cells)
        self.plain.limit_cells(most_cells)

    def _each_kind(self, children: Array) -> Iterator[tuple[int, Score, Array]]:
        """Yield each kind's number and score, and the places of the children for which it is tried."""
        for kind, part in enumerate(self._parts):
            if len(places := np.flatnonzero(self._is_tried[kind, children])):
                yield kind, part, places

    def new_statistics(self, n_families: int) -> Array:
        return np.zeros((n_families, len(self._parts)))

    def batch_scorer(self, batches: Batches, scores: Array) -> Callable[[int], None]:
        score_unchecked = super().batch_scorer(batches, scores)

        def score_checked(batch: int) -> None:
            score_unchecked(batch)
            self.raise_failure()

        return score_checked

    def score_in_time(self, batches: Batches, scores: Array, statistics: Array, budget: Budget | None) -> bool:
        if not len(statistics):
            is_whole = super().score_in_time(batches, scores, NO_STATISTICS, budget)
            self.raise_failure()
            return is_whole
        if (by_kind := self._score_kinds(batches, statistics, budget)) is None:
            return False
        n_edges = np.count_nonzero(batches.families()[1] >= 0, axis=1) if self.edge_penalty else 0
        scores[:] = by_kind.max(axis=1) - self.edge_penalty * n_edges
        self.n_scored += len(scores)
        return True

    def _score_kinds(self, batches: Batches, statistics: Array, budget: Budget | None) -> Array | None:
        """Return each family's exact score under each kind, with -inf where that is not offered."""
        by_kind = np.full(statistics.shape, -np.inf)
        for kind, part in enumerate(self._parts):
            some, places = batches.select(self._is_tried[kind, batches.children])
            scores, noted = np.zeros((2, len(places)))
            if len(places) and not part.score_in_time(some, scores, noted, budget):
                return None
            if kind:  # what one kind skips may still be the best of them
                part.score_skipped(some, scores, noted)
                scores += self._allowances[np.repeat(some.children, np.diff(some.starts))]
            by_kind[places, kind], statistics[places, kind] = scores, noted
        some, places = batches.select(self._has_choice[batches.children])
        children, parents = some.families()
        is_binned = ((parents >= 0) & self.is_continuous[parents]).any(axis=1) & ~self.is_continuous[children]
        is_too_large, is_skipped = ~self.plain.is_legal(children, parents), by_kind[places, 0] == -np.inf
        is_unfit = is_binned | is_too_large | self._shuns_plain[children]
        is_withheld = is_unfit & (by_kind[places, 1:].max(axis=1) > -np.inf)
        is_due = is_skipped & ~is_withheld & ~is_too_large
        by_kind[places[is_due], 0] = self.plain.score_families(children[is_due], parents[is_due])[0]
        by_kind[places[is_withheld], 0], statistics[places[is_skipped | is_too_large], 0] = -np.inf, np.nan
        by_kind[:, 1:] = by_kind[:, 1:] + self.rounder - self.rounder
        return by_kind

    def choose_kinds(self, dag: Dag) -> dict[int, type[LocalModel]]:
        """Return the kind of each family that is not plain."""
        children = np.flatnonzero(self._has_choice)
        batches = Batches.of_families(children, pad_parents([dag[child] for child in children]))
        by_kind = self._score_kinds(batches, self.new_statistics(len(children)), None)
        assert by_kind is not None
        chosen = zip(children.tolist(), by_kind.argmax(axis=1).tolist())
        return {child: self.offers[kind - 1].kind for child, kind in chosen if kind}

    def plain_families(self, dag: Dag) -> Dag:
        return without_edges(dag, into=self.choose_kinds(dag))

    def is_legal(self, children: Array, parents: Array) -> Array:
        is_legal = np.zeros(len(children), np.bool_)
        for _, part, places in self._each_kind(children):
            is_legal[places] |= part.is_legal(children[places], parents[places])
        return is_legal

    def score_skipped(self, batches: Batches, scores: Array, statistics: Array) -> None:
        some, places = batches.select(~self._has_choice[batches.children])  # the others skip nothing
        own, noted = scores[places], statistics[places]
        super().score_skipped(some, own, noted)
        scores[places], statistics[places] = own, noted

    def is_dead_end(self, children: Array, scores: Array) -> Array:
        return (scores == -np.inf) & ~self._has_choice[children]

    def sketch(self) -> "BestKind":
        offers = [offer._replace(score=offer.score.sketch()) for offer in self.offers]
        sketch = BestKind(self.plain, offers, self.statistics, self.penalty)
        sketch.edge_penalty, sketch.most_cells = self.edge_penalty, self.most_cells
        return sketch

    def work(self, n_parents: int) -> float:
        estimating = sum(float(offer.children.mean()) * offer.score.work(n_parents) for offer in self.offers)
        return self.plain.work(n_parents) + estimating

    def fitting_work(self, children: Array, n_parents: int) -> Array:
        works = [offer.score.fitting_work(children, n_parents) * offer.children[children] for offer in self.offers]
        return np.sum(works, axis=0)

    def ceilings(self, children: Array, parents: Array | None = None) -> Array:
        ceilings = np.full((len(children), len(self._parts)), -np.inf)
        for kind, part, places in self._each_kind(children):
            ceilings[places, kind] = part.ceilings(children[places], None if parents is None else parents[places])
        return ceilings

    def _as_seen(self, families: Families) -> Iterator[tuple[int, Score, Array, Families]]:
        """Yield what `_each_kind` does and those families, but for those in which the plain kind has no future."""
        for kind, part, places in self._each_kind(families.children):
            places = places[~np.isnan(families.statistics[places, kind])]
            own = Families(*(field[places] for field in families))
            yield kind, part, places, own._replace(statistics=own.statistics[:, kind])

    def superset_bounds(self, families: Families, ceilings: Array) -> Array:
        bounds = np.full(len(families.children), -np.inf)
        for kind, part, places, own in self._as_seen(families):
            bounds[places] = np.maximum(
                bounds[places],
                part.superset_bounds(own, ceilings[places, kind]) + bool(kind) * self._allowances[own.children],
            )
        return bounds

    def room_to_grow(
        self, families: Families, ceilings: Array, members: Array, statistics_without: Array, margin: float
    ) -> Array:
        room = np.zeros(len(families.children))
        for kind, part, places, own in self._as_seen(families):
            without = statistics_without[places, :, kind]
            if not kind:  # that a table loses to a smaller one says nothing where the smaller may not be offered
                without[np.isnan(without)] = np.inf
                without[self._has_choice[own.children] & self.is_continuous.any()] = np.inf
            else:
                own = own._replace(best=own.best - self._allowances[own.children])
            own_room = part.room_to_grow(own, ceilings[places, kind], members[places], without, margin)
            room[places] = np.maximum(room[places], own_room)
        return room
