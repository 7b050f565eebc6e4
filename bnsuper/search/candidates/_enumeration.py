"""Enumerating the parent sets that beat all their subsets.

All variables advance together, one size at a time, so that the small sets of every variable are
known if time runs out. A set is scored only if each subset one smaller still has room to grow.
With a *margin*, a set is dropped only if each DAG that has it loses that much to some other DAG.
"""

import math
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..._graphs._dag import nonzero_pairs, to_adjacency
from ..._runtime._budget import Budget
from ..._runtime._jit import kernel
from ..._runtime._progress import Progress
from ..._runtime._records import by_reference
from ..._utils._limits import MAX_PARENT_SETS
from ..._utils._typing import Array
from ...scores._score import Batches, Families, Score, pad_parents
from .._space import Space
from ._candidates import Candidates, collect, left_align
from ._hubs import Forgone
from ._projection import project_levels

# A variable's own ceiling can cost a sort of the data. It pays once the variable has this many
# growing sets, and with more neighbours than this it says little.
_MIN_SETS_FOR_CEILING = 40
_MAX_NEIGHBOURS_FOR_CEILING = 64
_MIN_SETS_OF_HUB = 120
_WORK_WORTH_PROJECTING = 5e5
_OVERESTIMATE = 8  # by which a projection may err


class Shortfall(NamedTuple):
    """What is known of an enumeration that could not finish."""

    cause: str  # as in a `Result`
    bound: float  # on the score of any DAG
    max_parents: int  # with which it would finish
    n_projected: float = 0  # sets that it would have had to score


@by_reference
class _Level(NamedTuple):
    """The sets of one size that may still grow, sorted by child and then by members."""

    children: Array
    n_configurations: Array
    statistics: Array
    best: Array
    members: Array  # (set, size): the optional parents, rising
    subsets: Array  # (set, size): where the set without that member stands in the level before
    room: Array  # see Score.room_to_grow

    @property
    def families(self) -> Families:
        return Families(*self[:4])


@kernel
def _propose(
    level: _Level, extensions: Array, n_states: Array, first: int, starts: Array, toggles: Array, subsets: Array
) -> int:
    """List the extensions of sets from ``first`` on, while they fit, and return the next set.

    The sets that extend set ``i`` of the level before are ``extensions[i]`` to ``extensions[i + 1]``.
    """
    last = level.members.shape[1] - 1
    n_proposed = starts[0] = 0
    for this in range(first, len(level.room)):
        siblings_end = extensions[level.subsets[this, last] + 1]
        if n_proposed + siblings_end - this > len(toggles) or this - first + 1 >= len(starts):
            return this
        for sibling in range(this + 1, siblings_end):
            extra = level.members[sibling, last]
            viable = n_states[extra] < level.room[this] and n_states[level.members[this, last]] < level.room[sibling]
            for i in range(last):
                if not viable:
                    break
                low, end = extensions[level.subsets[this, i]], extensions[level.subsets[this, i] + 1]
                high = end
                while low < high:
                    middle = (low + high) // 2
                    if level.members[middle, last] < extra:
                        low = middle + 1
                    else:
                        high = middle
                viable = low < end and level.members[low, last] == extra
                viable = viable and n_states[level.members[this, i]] < level.room[low]
                subsets[n_proposed, i] = low
            if viable:
                toggles[n_proposed], subsets[n_proposed, last], subsets[n_proposed, last + 1] = extra, sibling, this
                n_proposed += 1
        starts[this - first + 1] = n_proposed
    return len(level.room)


class _Enumeration:
    def __init__(self, scorer: Score, space: Space, margin: float) -> None:
        self.scorer, self.space, self.margin = scorer, space, margin
        n_variables = len(space.required)
        self.required = pad_parents(space.required, width=0)
        self.n_free = space.max_parents - np.count_nonzero(self.required >= 0, axis=1)
        optional = space.allowed & ~to_adjacency(space.required) if self.required.size else space.allowed
        self.optional = np.ascontiguousarray(optional.T)
        self.ceilings = scorer.ceilings(np.arange(n_variables))
        self.has_ceiling = np.zeros(n_variables, np.bool_)
        self.chunk_size = max(2 * scorer.families_per_call, n_variables)
        self.kept: list[tuple[Array, Array, Array]] = []
        self.n_kept = 0
        self.forgone = Forgone(scorer, space)

    def parents(self, children: Array, members: Array) -> Array:
        return left_align(np.hstack([members, self.required[children]])) if self.required.size else members

    def roots(self) -> _Level:
        children = np.arange(len(self.required))
        scores, statistics = self.scorer.score_families(children, self.required)
        self.kept.append((children, self.required, scores))
        sizes = np.where(self.required >= 0, self.scorer.n_states[self.required], 1).prod(axis=1, dtype=float)
        families, nothing = Families(children, sizes, statistics, scores), np.empty((len(children), 0), np.int32)
        room = self.scorer.room_to_grow(families, self.ceilings, nothing, statistics[nothing], self.margin)
        return _Level(*families, nothing, nothing, np.where(self.n_free > 0, room, 0.0))

    def find_ceilings(self, variables: Array) -> None:
        variables = variables[~self.has_ceiling[variables]]
        self.has_ceiling[variables] = True
        variables = variables[self.space.allowed[:, variables].sum(axis=0) <= _MAX_NEIGHBOURS_FOR_CEILING]
        if len(variables):
            neighbours = pad_parents([np.flatnonzero(self.space.allowed[:, v]).tolist() for v in variables])
            self.ceilings[variables] = self.scorer.ceilings(variables, neighbours)

    def proposals(self, level: _Level, n_before: int) -> Iterator[tuple[slice, Array, Array, Array]]:
        """Yield chunks of extensions: the sets extended, then each one's start, toggles and subsets."""
        n_sets, size = level.members.shape
        n_states = self.scorer.n_states
        if size == 0:
            step = max(self.chunk_size // max(int(np.count_nonzero(self.optional, axis=1).max()), 1), 1)
            for first in range(0, n_sets, step):
                sets = slice(first, min(first + step, n_sets))
                rows, extras = nonzero_pairs(self.optional[sets])
                fits = n_states[extras] < level.room[sets][rows]
                rows, extras = rows[fits], extras[fits].astype(np.int32)
                starts = rows.searchsorted(np.arange(sets.stop - first + 1))
                yield sets, starts, extras, (rows + first).astype(np.int32)[:, None]
            return
        extensions = level.subsets[:, -1].searchsorted(np.arange(n_before + 1))
        most = max(self.chunk_size // _slowdown(self.scorer, size), len(n_states))
        starts, toggles = np.empty(most + 1, np.int64), np.empty(most, np.int32)
        subsets = np.empty((most, size + 1), np.int32)
        first, level = 0, level._replace(statistics=level.best)  # unread, and their shape would compile anew
        while first < n_sets:
            end = _propose(level, extensions, n_states, first, starts, toggles, subsets)
            n_proposed = starts[end - first]
            yield slice(first, end), starts[: end - first + 1], toggles[:n_proposed], subsets[:n_proposed]
            first = end

    def extend(
        self, level: _Level, sets: slice, budget: Budget, starts: Array, toggles: Array, subsets: Array
    ) -> _Level | None:
        """Score a chunk of extensions, keep the candidates, and return the sets that may still grow.

        If the time runs out, the whole chunk is dropped.
        """
        scorer = self.scorer
        scores, statistics = np.empty(len(toggles)), scorer.new_statistics(len(toggles))
        parents = self.parents(level.children[sets], level.members[sets])
        batches = Batches(level.children[sets], parents, starts, toggles)
        if not scorer.score_in_time(batches, scores, statistics, budget):
            return None
        if self.margin:
            scorer.score_skipped(batches, scores, statistics)
        best_subset = reduce(np.maximum, (level.best[column] for column in subsets.T))
        wins = scores > best_subset - self.margin
        if subsets.shape[1] >= self.n_free.max():  # none can grow, and so the losers need no further thought
            toggles, subsets, scores, statistics, best_subset, wins = (
                column[wins] for column in (toggles, subsets, scores, statistics, best_subset, wins)
            )
        bases = subsets[:, -1]
        children, members = level.children[bases], np.hstack([level.members[bases], toggles[:, None]])
        self.kept.append((children[wins], self.parents(children[wins], members[wins]), scores[wins]))
        self.n_kept += len(self.kept[-1][0])

        sizes = level.n_configurations[bases] * scorer.n_states[toggles]
        families = Families(children, sizes, statistics, np.maximum(scores, best_subset))
        to_beat = families._replace(best=families.best + scorer.edge_penalty * (members.shape[1] + 1))
        room = scorer.room_to_grow(to_beat, self.ceilings[children], members, level.statistics[subsets], self.margin)
        grows = (room > 2) & ~scorer.is_dead_end(children, scores) & (self.n_free[children] > members.shape[1])
        return _Level(*(column[grows] for column in (*families, members, subsets, room)))

    def prune_hubs(self, level: _Level, n_sets: Array) -> None:
        """Stop growing the sets whose members forgo more than any superset could gain."""
        hubs = np.flatnonzero(n_sets >= _MIN_SETS_OF_HUB)
        if len(hubs) and not n_sets.all():
            self.find_ceilings(hubs)
            self.forgone.learn(hubs, n_sets == 0, collect(len(n_sets), self.kept))
            gains = (
                self.scorer.superset_bounds(level.families, self.ceilings[level.children])
                - self.kept[0][2][level.children]
            )
            level.room[gains + self.margin < self.forgone.total(level.children, level.members)] = 0

    def candidates(self) -> Candidates:
        """Return the candidates of a whole enumeration."""
        candidates = collect(len(self.required), self.kept)
        hubs = np.flatnonzero(np.diff(candidates.starts) >= _MIN_SETS_OF_HUB)
        if not len(hubs):
            return candidates
        self.forgone.learn(hubs, np.ones(len(self.required), np.bool_), candidates)
        gains = candidates.scores - self.kept[0][2][candidates.children]
        is_kept = gains + self.margin >= self.forgone.total(candidates.children, candidates.parents)
        return candidates.select(np.flatnonzero(is_kept))

    def bound(self, *unfinished: _Level) -> float:
        """Sum each variable's best family, or the most that one not yet scored could reach."""
        bounds = np.full(len(self.required), -np.inf)
        for level in unfinished:
            children = level.children
            bound = self.scorer.superset_bounds(level.families, self.ceilings[children])
            np.maximum.at(bounds, children, np.where(level.room > 2, bound, -np.inf))
        bounds[~self.optional.any(axis=1)] = -np.inf
        for children, _, scores in self.kept:
            np.maximum.at(bounds, children, scores)
        return math.fsum(bounds)

    def give_up_if_hopeless(self, level: _Level, crowded: Array, budget: Budget, patience: float) -> Shortfall | None:
        size, (growing,) = level.members.shape[1], np.nonzero(level.room > 2)
        most_next = np.count_nonzero(self.optional, axis=1)[level.children[growing]].sum() / (size + 1)
        owners = level.children[growing]
        least_work = min(_WORK_WORTH_PROJECTING, budget.work_left / 4)
        if size < 2 or scoring_work(self.scorer, owners, most_next, size) < least_work:
            return None
        for first in range(0, len(crowded), 32):
            if not budget.out_of_time():
                self.find_ceilings(first + np.flatnonzero(crowded[first : first + 32]))
        families = Families(*(column[growing] for column in level.families))
        parents = self.parents(families.children, level.members[growing])
        affordable, work, n_held, n_feasible = (
            min(1e6 * patience * budget.seconds_left, budget.work_left),
            0.0,
            0.0,
            size,
        )
        levels = project_levels(
            self.scorer, families, parents, self.optional, self.ceilings, self.space.max_parents, self.margin
        )
        for n_parents, count in enumerate(levels, size):
            work += scoring_work(self.scorer, owners, count, n_parents)
            # The sets of the last size need no room, since they do not grow.
            n_feasible, n_held = n_feasible + (work < affordable and n_held < MAX_PARENT_SETS), n_held + count
            if count > _OVERESTIMATE * MAX_PARENT_SETS or work > min(
                _OVERESTIMATE * 1e6 * patience * budget.seconds_left, 2 * budget.work_left
            ):
                cause = "work" if budget.work_left < min(work, 1e6 * budget.seconds_left) else "size"
                return Shortfall("time" if budget.out_of_time() else cause, self.bound(level), n_feasible, n_held)
        return None


def _slowdown(scorer: Score, n_parents: int) -> int:
    """Large families come in short batches, each of which must sort the rows."""
    return min(2 ** max(n_parents - 6, 0), 16) if scorer.n_rows > 1000 else 1


def scoring_work(scorer: Score, children: Array, n_families: float, n_parents: int) -> float:
    """``children`` are those of the sets that are extended."""
    fitting = float(scorer.fitting_work(children, n_parents + 1).sum()) / max(len(children), 1)
    return n_families * (0.2 + scorer.n_rows * 1e-4 * (1 + n_parents) * _slowdown(scorer, n_parents) + fitting)


def enumerate_candidates(
    scorer: Score, space: Space, budget: Budget, progress: Progress, margin: float = 0.0, patience: float = 1.0
) -> Candidates | Shortfall:
    if space.allowed.mean() > 0.5:  # most sets are then met once for each of their members
        scorer = scorer.for_all_subsets(space.max_parents)
    enumeration = _Enumeration(scorer, space, margin)
    n_variables = len(space.required)
    level, n_before = enumeration.roots(), 0
    while len(level.room):
        n_sets = np.bincount(level.children, minlength=n_variables)
        crowded = n_sets >= _MIN_SETS_FOR_CEILING
        enumeration.prune_hubs(level, n_sets)
        if hopeless := enumeration.give_up_if_hopeless(level, crowded, budget, patience):
            return hopeless
        grown: list[_Level] = []
        n_held = len(level.room)
        for sets, *proposal in enumeration.proposals(level, n_before):
            extended = None
            if not budget.exhausted() and n_held + enumeration.n_kept <= MAX_PARENT_SETS:
                children = np.unique(level.children[sets])
                enumeration.find_ceilings(children[crowded[children]])
                extended = enumeration.extend(level, sets, budget, *proposal)
            if extended is None:
                # Every set not scored is a strict superset of one not yet extended, or of one just grown.
                rest = _Level(*(column[sets.start :] for column in level))
                return Shortfall(
                    budget.cause_of_end() or "memory", enumeration.bound(rest, *grown), level.members.shape[1]
                )
            grown.append(extended)
            n_held += len(grown[-1].room)
            scored = np.repeat(level.children[sets], np.diff(proposal[0]))
            budget.spend(scoring_work(scorer, scored, len(scored), level.members.shape[1]))
            progress.advance(len(scored))
        level, n_before = _Level(*map(np.concatenate, zip(*grown))), len(level.room)
    return enumeration.candidates()
