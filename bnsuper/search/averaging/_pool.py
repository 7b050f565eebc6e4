"""The parent sets that a sum or a chain runs over. A set is a mask of its child's *options*."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..._runtime._budget import Budget
from ..._utils._typing import Array, Dag
from ...scores._score import Batches, Score, pad_parents
from .._space import Space

MOST_OPTIONS = 62
_FAR_MARGIN = 3.0


class Pool(NamedTuple):
    """Each variable's parent sets, the best first. A weight is ``mantissa * exp(exponent)``, which cannot overflow."""

    options: Array  # int32 (variable, bit), padded with -1
    starts: Array
    masks: Array
    scores: Array  # less the variable's best
    mantissas: Array
    exponents: Array

    def heated(self, power: float) -> "Pool":
        return Pool(self.options, self.starts, self.masks, *_weights(self.scores * power))


def _weights(scores: Array) -> tuple[Array, Array, Array]:
    exponents = np.floor(scores)
    return scores, np.exp(scores - exponents), exponents.astype(np.int64)


def unpack(masks: Array, n_bits: int) -> Array:
    octets = masks.astype("<i8").view(np.uint8).reshape(-1, 8)
    return (
        np.unpackbits(octets, axis=1, count=n_bits, bitorder="little").view(np.bool_) if n_bits else octets[:, :0] > 0
    )


def to_dags(options: Array, masks: Array) -> list[Dag]:
    """Read rows of masks, with one for each variable."""
    columns = []
    for choices, column in zip(options, masks.T):
        distinct, places = np.unique(column, return_inverse=True)
        families = [tuple(sorted(choices[row].tolist())) for row in unpack(distinct, len(choices))]
        columns.append([families[place] for place in places.tolist()])
    return [list(dag) for dag in zip(*columns)]


class ParentSets:
    """The scored parent sets of one variable. Its options hold its required parents."""

    def __init__(self, scorer: Score, space: Space, child: int, options: Array) -> None:
        self.scorer, self.child, self.options, self.max_parents = scorer, child, options, space.max_parents
        self.bits, self.required = 1 << np.arange(len(options)), self.mask_of(space.required[child])
        self.masks, self.scores = np.array([self.required]), self._score(np.array([self.required]))
        self.extended = np.empty(0, np.int64)  # the sets that `add_around` has given every further parent

    def mask_of(self, parents: Iterable[int]) -> int:
        return int((1 << np.flatnonzero(np.isin(self.options, list(parents)))).sum())

    def _parents(self, masks: Array) -> Array:
        members = unpack(masks, len(self.options))
        sizes = members.sum(axis=1)
        parents = np.full((len(masks), max(sizes.max(initial=0), 1)), -1, np.int32)
        parents[np.arange(parents.shape[1]) < sizes[:, None]] = self.options[members.nonzero()[1]]
        return parents

    def _score(self, masks: Array) -> Array:
        return self.scorer.score_families(np.full(len(masks), self.child), self._parents(masks))[0]

    def extend(self, cores: Array, among: int = -1, budget: Budget | None = None) -> tuple[Array, Array]:
        """Score each core with each further parent that a mask has. Return the new legal sets and their scores.

        If the time runs out, there are none.
        """
        cores = cores[unpack(cores, len(self.bits)).sum(axis=1) < self.max_parents]
        rows, slots = unpack(among & ~cores, len(self.bits)).nonzero()
        masks, firsts = np.unique(cores[rows] | self.bits[slots], return_index=True)
        firsts = np.sort(firsts[~np.isin(masks, self.masks)])
        rows, slots = rows[firsts], slots[firsts]
        masks, scores, (used, starts) = cores[rows] | self.bits[slots], np.empty(len(rows)), np.unique(rows, True)
        children, toggles = np.full(len(used), self.child), self.options[slots].astype(np.int32)
        batches = Batches(children, self._parents(cores[used]), np.append(starts, len(rows)), toggles)
        if not self.scorer.score_in_time(batches, scores, self.scorer.new_statistics(len(scores)), budget):
            return masks[:0], scores[:0]
        # A score may skip an addition that merely loses to a subset, but that still has weight.
        skipped = np.flatnonzero(scores == -np.inf)
        skipped = skipped[self._fits_a_table(masks[skipped])]
        scores[skipped] = self._score(masks[skipped])
        self._add(masks, scores)
        return masks[scores > -np.inf], scores[scores > -np.inf]

    def _fits_a_table(self, masks: Array) -> Array:
        n_states, is_continuous = self.scorer.n_states, self.scorer.is_continuous
        if is_continuous is not None and is_continuous[self.child]:  # a regression is skipped only if hopeless
            return np.zeros(len(masks), np.bool_)
        sizes = np.where(unpack(masks, len(self.bits)), n_states[self.options], 1.0).prod(axis=1)
        return sizes * n_states[self.child] <= self.scorer.most_cells

    def _add(self, masks: Array, scores: Array) -> None:
        self.masks, firsts = np.unique(np.append(self.masks, masks), return_index=True)
        self.scores = np.append(self.scores, scores)[firsts]

    def add_all(self, budget: Budget) -> bool:
        """Score every legal set, and say whether there was time."""
        level = self.masks
        while len(level):
            level = self.extend(level, budget=budget)[0]
            if budget.out_of_time():
                return False
        return True

    def add_subsets(self, among: int, margin: float, budget: Budget | None = None) -> None:
        """Score the sets within a mask that are reached by no step that loses ``margin``, each with one outsider."""
        level = np.array([self.required])
        while len(level):
            level = self.extend(level, among, budget)[0]
            level = level[self.losses()[self.masks.searchsorted(level)] < margin]
        self.extend(self.masks[self.losses() < _FAR_MARGIN], budget=budget)
        # Most sets only add a useless parent to an improbable one. They come back if a chain gets near.
        is_kept = (self.losses() < _FAR_MARGIN) | (self.masks & ~(among | self.required) == 0)
        self.masks, self.scores = self.masks[is_kept], self.scores[is_kept]

    def add_around(self, masks: Array, budget: Budget | None = None) -> None:
        """Score some legal sets, each with a parent added, dropped or swapped."""
        cores = np.union1d(masks, (masks[:, None] & ~self.bits) | self.required)
        new = np.setdiff1d(cores, self.masks)
        self._add(new, self._score(new))
        self.extend(np.setdiff1d(cores, self.extended), budget=budget)
        self.extended = np.union1d(self.extended, cores)

    def losses(self) -> Array:
        """Return how far each set scores below the best of its known subsets."""
        members, best = unpack(self.masks, len(self.bits)), self.scores.copy()
        rows, slots = members.nonzero()
        smaller = self.masks[rows] ^ self.bits[slots]
        places = self.masks.searchsorted(smaller)
        is_known = self.masks[places] == smaller
        rows, places = rows[is_known], places[is_known]
        sizes = members.sum(axis=1)[rows]
        for size in range(1, sizes.max(initial=0) + 1):
            np.maximum.at(best, rows[sizes == size], best[places[sizes == size]])
        return np.subtract(best, self.scores, out=np.full(len(best), np.inf), where=self.scores > -np.inf)


def work_of_all(scorer: Score, space: Space) -> tuple[float, float]:
    """Return the number of parent sets in a space, at most, and the microseconds that scoring them takes."""
    n_sets = work = 0.0
    for n_options, required in zip(space.allowed.sum(axis=0).tolist(), space.required):
        if n_options > MOST_OPTIONS:
            return math.inf, math.inf
        for size in range(len(required), min(space.max_parents, n_options) + 1):
            count = math.comb(n_options - len(required), size - len(required))
            n_sets, work = n_sets + count, work + count * scorer.exact_work(size)
    return n_sets, work


def gather(each: Sequence[ParentSets], margin: float) -> Pool:
    """Leave out the sets that lose ``margin`` to a subset.

    The subset can stand in for the set in any DAG, so each one left out had a probability below exp(-margin).
    """
    masks, scores = [], []
    for sets in each:
        kept = np.flatnonzero(sets.losses() < margin)
        kept = kept[np.argsort(-sets.scores[kept], kind="stable")]
        masks.append(sets.masks[kept])
        scores.append(sets.scores[kept] - sets.scores[kept[0]])
    options, starts = pad_parents([sets.options.tolist() for sets in each]), np.cumsum([0, *map(len, masks)])
    return Pool(options, starts, np.concatenate(masks), *_weights(np.concatenate(scores)))
