"""Pruning the parent sets of a hub, nearly all of which beat their subsets, by what its parents forgo.

A variable without parents can be anyone's parent. So a DAG in which a hub has some parents is beaten by
taking them all away and offering the hub to each of them, if they are sure to gain more than the hub loses.
"""

import numpy as np

from ..._graphs._dag import nonzero_pairs
from ..._utils._typing import Array
from ...scores._score import Batches, Score
from .._space import Space
from ._candidates import Candidates

_MOST_CANDIDATES = 2000  # of a neighbour, each of which is scored with the hub


class Forgone:
    """For each hub and neighbour, the least that the neighbour gains from the hub, whatever its other parents."""

    def __init__(self, scorer: Score, space: Space) -> None:
        self._scorer, self._space, n = scorer, space, len(space.required)
        self._row_of = np.zeros(n, np.int64)  # row 0 is for those that are no hub
        self._gains, self._is_known = np.zeros((1, n + 1)), np.ones((1, n), np.bool_)

    def learn(self, hubs: Array, is_finished: Array, candidates: Candidates) -> None:
        """Take in new hubs, and the neighbours whose candidates are all known."""
        new = [hub for hub in hubs.tolist() if not self._row_of[hub] and not self._space.required[hub]]
        self._row_of[new] = len(self._gains) + np.arange(len(new))
        self._gains = np.vstack([self._gains, np.zeros((len(new), self._gains.shape[1]))])
        self._is_known = np.vstack([self._is_known, ~(self._space.allowed[new] & self._space.allowed[:, new].T)])
        is_due = ~self._is_known & is_finished & (np.diff(candidates.starts) <= _MOST_CANDIDATES)
        self._is_known |= is_finished
        hub_of = np.zeros(len(self._gains), np.int32)
        hub_of[self._row_of] = np.arange(len(self._row_of))
        rows, neighbours = nonzero_pairs(is_due)
        if not len(rows):
            return
        sizes = np.diff(candidates.starts)[neighbours]
        firsts = np.cumsum(sizes) - sizes
        which = np.arange(sizes.sum()) + np.repeat(candidates.starts[neighbours] - firsts, sizes)
        parents, offered, scores = candidates.parents[which], np.repeat(hub_of[rows], sizes), np.empty(len(which))
        batches = Batches(candidates.children[which], parents, np.arange(len(which) + 1), offered)
        self._scorer.score(batches, scores, self._scorer.new_statistics(len(which)))
        has_room = np.count_nonzero(parents >= 0, axis=1) < self._space.max_parents
        gains = np.where(has_room, scores - candidates.scores[which] - self._scorer.tolerance, 0.0)
        gains[(parents == offered[:, None]).any(axis=1)] = np.inf  # no parent of the hub has these
        self._gains[rows, neighbours] = np.maximum(np.minimum.reduceat(gains, firsts), 0)

    def total(self, children: Array, parents: Array) -> Array:
        return self._gains[self._row_of[children][:, None], parents].sum(axis=1)
