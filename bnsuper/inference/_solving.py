"""Summing and integrating the gaps out of rows of a mixed network.

Blocks become tables, which variable elimination then sums. A row that cannot be done so at once is replaced by
copies with some discrete gaps filled in, in every way or by sampling, and their answers are pooled.
"""

from typing import NamedTuple

import numpy as np

from .._utils._typing import Array
from ..models._network import Network
from ._blocks import Blocks, enumerate_scopes, find_blocks, owners
from ._families import FlatNetwork, add_known_families
from ._integration import MOST_POINTS, Cases, integrate_blocks, make_work
from ._proposal import Proposal
from ._scopes import eliminate_scopes

MOST_CASES = 2**14  # that are enumerated in a block with continuous gaps
MOST_SAMPLED_CASES = 2**8  # the same, where each case takes many points
BATCH_CELLS = 2**20
_N_COPIES, _N_CAREFUL_COPIES = 2**11, 2**13


class Answers(NamedTuple):
    """Each field but the last has an entry for each row."""

    log_weight: Array
    n_effective: Array  # infinite if exact
    moments: Array  # the target's mean and variance
    filled: Array  # no columns unless maximising
    pieces: Array  # their weights sum to 1 in each row


def pool(log_weights: Array, n_effective: Array, starts: Array) -> tuple[Array, Array, Array]:
    """Sum runs of estimates. Return the log of each sum, its effective sample, and each term's share of it."""
    run, starts = owners(starts), starts[:-1]
    peak = np.maximum.reduceat(log_weights, starts)
    shares = np.exp(log_weights - np.where(peak > -np.inf, peak, 0)[run])
    total = np.add.reduceat(shares, starts)
    shares /= np.maximum(total, 1)[run]
    with np.errstate(divide="ignore", over="ignore"):
        return peak + np.log(total), 1 / np.add.reduceat(shares**2 / n_effective, starts), shares


def _pool_copies(copies: Answers, starts: Array) -> Answers:
    log_weight, n_effective, shares = pool(copies.log_weight, copies.n_effective, starts)
    origin, (means, variances) = owners(starts), copies.moments.T
    base = means[np.lexsort((-shares, origin))[starts[:-1]]]  # so that an offset costs no digits
    mean = base + np.add.reduceat(shares * (means - base[origin]), starts[:-1])
    variance = np.add.reduceat(shares * (variances + (means - mean[origin]) ** 2), starts[:-1])
    pieces = copies.pieces[shares[copies.pieces[:, 0].astype(np.int64)] > 0]
    copy = pieces[:, 0].astype(np.int64)
    pieces[:, 0], pieces[:, 1] = origin[copy], pieces[:, 1] + np.log(shares[copy])
    return Answers(log_weight, n_effective, np.column_stack([mean, variance]), copies.filled[starts[:-1]], pieces)


class Solver(NamedTuple):
    model: Network
    families: FlatNetwork
    target: int = -1  # a continuous variable whose moments are wanted
    maximise: bool = False  # over the discrete gaps, and fill the gaps in
    is_careful: bool = False  # sample more, and keep the target's pieces
    points_per_copy: int = 0  # if the rows are sampled copies of one, which need few points each, but different ones

    def solve(self, rows: Array, active: Array) -> Answers:
        """Multiply the ``active`` families. Both arguments have shape (row, variable)."""
        n_rows = len(rows)
        if n_rows > 1 and n_rows * max(rows.shape[1], len(self.families.parents)) > BATCH_CELLS:
            return self._in_parts(rows, active, np.array_split(np.arange(n_rows), min(n_rows, 8)))
        if not (active & np.isnan(rows)).any():
            return self._known_part(rows, active)
        blocks = find_blocks(self.families, rows, active)
        limit = np.where(blocks.n_binned > 1, MOST_SAMPLED_CASES, MOST_CASES)
        is_hard = (blocks.n_unknown > 0) & (blocks.n_cases > limit)
        if is_hard.any() and n_rows == 1:
            return self._by_sampling(rows[0], active, blocks.scope[is_hard[owners(blocks.scope_starts)]])
        if is_hard.any():
            hard = np.unique(blocks.row[is_hard])
            return self._in_parts(rows, active, [np.setdiff1d(np.arange(n_rows), hard), *hard[:, None]])
        asked = owners(blocks.family_starts)[blocks.family == self.target]
        if n_rows > 1 and blocks.n_cases.sum() + blocks.n_cases[asked].sum() * rows.shape[1] > 4 * BATCH_CELLS:
            return self._in_parts(rows, active, np.array_split(np.arange(n_rows), 2))
        if (blocks.n_cases[asked] > 1).any():
            copies, starts = enumerate_scopes(self.families, rows, blocks, asked)
            return _pool_copies(self.solve(copies, active[owners(starts)]), starts)
        return self._by_blocks(rows, active, blocks, asked)

    def _in_parts(self, rows: Array, active: Array, parts: list[Array]) -> Answers:
        answers = [self.solve(rows[part], active[part]) for part in parts]
        for part, answer in zip(parts, answers):
            answer.pieces[:, 0] = part[answer.pieces[:, 0].astype(np.int64)]
        *by_row, pieces = map(np.concatenate, zip(*answers))
        order = np.argsort(np.concatenate(parts), kind="stable")
        return Answers._make([*(field[order] for field in by_row), pieces])

    def _known_part(self, rows: Array, is_counted: Array) -> Answers:
        n_rows, log_weight = len(rows), np.zeros(len(rows))
        add_known_families(self.families, rows, is_counted, log_weight)
        filled = rows if self.maximise else np.empty((n_rows, 0))
        return Answers(log_weight, np.full(n_rows, np.inf), np.zeros((n_rows, 2)), filled, np.empty((0, 7)))

    def _by_blocks(self, rows: Array, active: Array, blocks: Blocks, asked: Array) -> Answers:
        families, rows, is_known = self.families, rows.copy(), active.copy()
        is_known[blocks.row[owners(blocks.family_starts)], blocks.family] = False
        answers = self._known_part(rows, is_known)
        starts = np.append(0, np.cumsum(blocks.n_cases.astype(np.int64)))
        # A careful question is about one row, whose copies share its points. Any other's points depend on it alone.
        most = max(MOST_POINTS >> max(len(rows).bit_length() - 5, 0), 64) if self.is_careful else MOST_POINTS
        most = self.points_per_copy or most
        most_points = np.where(blocks.n_binned > 1, np.where(blocks.n_cases > 16, min(most, 512), most), 1)
        fewest = most_points if self.is_careful else np.minimum(most_points, np.where(blocks.n_cases > 16, 64, 256))
        most_bins = families.n_states[families.is_continuous].max(initial=1)
        pieces = np.empty((most_points[asked].sum() * most_bins if self.is_careful else 0, 7))
        log_weights, n_effective = np.empty((2, starts[-1]))
        cases = Cases(
            starts,
            fewest,
            most_points,
            self.points_per_copy,
            log_weights,
            n_effective,
            answers.moments,
            pieces,
            np.zeros(1, int),
        )
        work, done = make_work(families, blocks), 0
        while done < len(blocks.row):
            done = integrate_blocks(families, blocks, work, cases, rows, self.target, self.maximise, done)
        is_closed = np.diff(blocks.scope_starts) == 0
        answers.log_weight[:] += np.bincount(blocks.row[is_closed], log_weights[starts[:-1][is_closed]], len(rows))
        if len(blocks.scope):
            answers.log_weight[:] += eliminate_scopes(
                families.n_states, blocks, starts, log_weights, rows, self.maximise
            )
        if blocks.n_binned.max() > 1:
            np.minimum.at(answers.n_effective, blocks.row, pool(log_weights, n_effective, starts)[1])
        pieces = pieces[: cases.n_pieces[0]]
        if len(pieces):
            runs = np.append(np.unique(pieces[:, 0], return_index=True)[1], len(pieces))
            pieces[:, 1] -= pool(pieces[:, 1], np.ones(len(pieces)), runs)[0][owners(runs)]
        return answers._replace(pieces=pieces)

    def _by_sampling(self, row: Array, active: Array, gaps: Array) -> Answers:
        proposal, plain = Proposal(self.model, row, gaps), Solver(self.model, self.families, points_per_copy=2)
        proposal.adapt(lambda copies: plain.solve(copies, active.repeat(len(copies), axis=0)).log_weight)
        n_copies = _N_CAREFUL_COPIES if self.is_careful else _N_COPIES
        copies, log_probabilities = proposal.draw(n_copies)
        solver = self._replace(points_per_copy=16 if self.maximise else 4)  # noise does not average out of a maximum
        answers = solver.solve(copies, active.repeat(n_copies, axis=0))
        weighed = answers._replace(
            log_weight=answers.log_weight - log_probabilities - np.log(n_copies), n_effective=np.ones(n_copies)
        )
        pooled = _pool_copies(weighed, np.array([0, n_copies]))
        return pooled._replace(filled=answers.filled[[answers.log_weight.argmax()]])
