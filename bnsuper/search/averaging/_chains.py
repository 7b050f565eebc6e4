"""Gibbs sampling of DAGs, a block of variables at a time (after Goudie and Mukherjee, 2016)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._graphs._dag import to_adjacency
from ..._runtime._budget import Budget
from ..._runtime._parallel import Team
from ..._runtime._progress import Progress
from ..._runtime._random import Rng
from ..._utils._typing import Array, Dag
from ...scores._score import pad_parents
from ._blocks import advance, make_tables
from ._pool import MOST_OPTIONS, ParentSets, Pool, gather, to_dags, unpack

N_CHAINS = 4
_MARGIN = 10.0  # a set that loses this much to a subset is too rare to show in a sample
_SCAN_MARGIN = 14.0
_SIZES = (6, 8, 6, 9, 6, 8, 6, 10, 6, 8, 6, 9, 6, 8, 6, 11)  # small blocks are cheap, and large ones cross valleys
_VARIABLES_PER_BLOCK = 8  # sets the blocks between two kept DAGs
_COOLING = (0.1, 0.15, 0.2, 0.3, 0.4, 0.55, 0.75)
_N_PILOTS = 3
_MOST_VISITED = 30  # parent sets of one variable that a pilot run widens
_N_PARTNERS = 64


class SampledPosterior(NamedTuple):
    options: Array
    states: Array  # (chain, draw, variable)

    @classmethod
    def of_one(cls, dag: Dag) -> "SampledPosterior":
        """Stand for chains that had no time to leave their start."""
        kept = [parents[:MOST_OPTIONS] for parents in dag]
        return cls(pad_parents(kept), np.tile([2 ** len(parents) - 1 for parents in kept], (N_CHAINS, 1, 1)))

    def by_chain(self) -> Array:
        """Return each chain's frequency of each edge, as (chain, child, option)."""
        width = self.options.shape[1]
        return np.array([[unpack(masks, width).mean(axis=0) for masks in chain.T] for chain in self.states])

    def _as_matrix(self, frequencies: Array) -> Array:
        matrix, (children, slots) = np.zeros((len(self.options),) * 2), np.nonzero(self.options >= 0)
        matrix[self.options[children, slots], children] = frequencies[children, slots]
        return matrix

    def edge_probabilities(self) -> Array:
        return self._as_matrix(self.by_chain().mean(axis=0))

    def standard_errors(self) -> Array:
        """Return that of each edge or of its adjacency, whichever is larger, from the spread of the chains."""
        edges = np.array([self._as_matrix(chain) for chain in self.by_chain()])
        spread = np.maximum(edges.std(axis=0, ddof=1), (edges + edges.transpose(0, 2, 1)).std(axis=0, ddof=1))
        return spread / math.sqrt(len(edges))

    def sample(self, n_dags: int, seed: int) -> list[Dag]:
        states = self.states.reshape(-1, len(self.options))
        return to_dags(self.options, states[np.resize(np.random.RandomState(seed).permutation(len(states)), n_dags)])


class _Chains:
    def __init__(self, start: Array, team: Team, budget: Budget, rng: Rng) -> None:
        self.team, self.budget, self.rng = team, budget, rng
        self.states, self.scores = np.tile(start, (N_CHAINS, 1)), np.zeros((N_CHAINS, len(start)))
        self.streams = [np.array([seed, 0]) for seed in rng.stream.randint(2**31 - 1, size=N_CHAINS).tolist()]

    def pair_up(self, edges: Array) -> None:
        """Draw the partners along which blocks grow: mostly likely neighbours, and sometimes anyone."""
        weights = np.sqrt(edges + edges.T) + 0.1 / len(edges)
        bounds = weights.cumsum(axis=1) / weights.sum(axis=1, keepdims=True)
        points = (np.arange(_N_PARTNERS) + 0.5) / _N_PARTNERS
        self.partners = np.array([row.searchsorted(points) for row in bounds])

    def run(self, pool: Pool, n_draws: int, progress: Progress, first: int = 0) -> tuple[Array, Array]:
        """Return the states and scores of the chains from ``first`` on. Once time is up, there is just one of each."""
        n = self.states.shape[1]
        n_blocks, sizes = max(-(-n // _VARIABLES_PER_BLOCK), min(n // 3 + 1, 4)), np.minimum(_SIZES, n)
        tables = [make_tables(pool, int(sizes.max()), _SCAN_MARGIN) for _ in range(N_CHAINS)]
        states, scores = np.zeros((N_CHAINS, n_draws, n), np.int64), np.zeros((N_CHAINS, n_draws))

        def run_stretch(_: int, chain: int) -> None:
            block, own = np.zeros(sizes.max(), np.int64), (self.states[chain], self.scores[chain], self.streams[chain])
            for i in stretch:
                turn = sizes.take(np.arange(i * n_blocks, (i + 1) * n_blocks), mode="wrap")
                advance(pool, tables[chain], self.partners, turn, block, *own)
                states[chain, i], scores[chain, i] = self.states[chain], self.scores[chain].sum()

        states[:, 0], n_done = self.states, 0
        while n_done < n_draws and not self.budget.out_of_time():
            stretch = range(n_done, min(n_done + max(200 // n_blocks, 1), n_draws))
            self.team.run(run_stretch, range(first, N_CHAINS))
            progress.advance(N_CHAINS * len(stretch))
            n_done = stretch.stop
        if n_done < n_draws:
            self.budget.note_cut("Sampling")
        return states[first:, : max(n_done, 1)], scores[first:, : max(n_done, 1)]

    def rescue(self, scores: Array) -> None:
        """Move each chain that is stuck far below the best one to where that one is."""
        late = scores[:, scores.shape[1] // 2 :]
        means = late.mean(axis=1)
        best = means.argmax()
        is_stuck = means < means[best] - max(late[best].std(), 3.0)
        self.states[is_stuck], self.scores[is_stuck] = self.states[best], self.scores[best]


def sample_posterior(
    each: Sequence[ParentSets],
    start: Dag,
    n_samples: int,
    is_whole: bool,
    budget: Budget,
    rng: Rng,
    progress: Progress,
) -> SampledPosterior:
    """Run the chains. Unless the parent sets are whole, pilot runs add those around the ones that they visit."""
    masks = np.array([sets.mask_of(parents) for sets, parents in zip(each, start)])
    chains, pool, n_draws = (
        _Chains(masks, each[0].scorer.team, budget, rng),
        gather(each, _MARGIN),
        -(-n_samples // N_CHAINS),
    )
    chains.pair_up(to_adjacency(start).astype(float))
    for power in _COOLING:  # gives all chains but the first a start of their own
        chains.run(pool.heated(power), max(n_draws // 80, 2), Progress(), first=1)
    for _ in range(_N_PILOTS):
        states, scores = chains.run(pool, max(n_draws // 12, 10), Progress())
        if budget.out_of_time():
            break
        chains.rescue(scores)
        chains.pair_up(SampledPosterior(pool.options, states).edge_probabilities())
        if not is_whole:
            for sets in each:
                visited, counts = np.unique(states[:, :, sets.child], return_counts=True)
                if not budget.out_of_time():
                    sets.add_around(visited[np.argsort(-counts, kind="stable")[:_MOST_VISITED]], budget)
            pool = pool if budget.out_of_time() else gather(each, _MARGIN)
    return SampledPosterior(pool.options, chains.run(pool, n_draws, progress)[0])
