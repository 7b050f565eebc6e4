"""The protocol through which the searches score families."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from .._runtime._budget import Budget
from .._runtime._parallel import Team
from .._utils._limits import MAX_TABLE_CELLS
from .._utils._typing import Array, Dag

NO_STATISTICS = np.empty(0)


class Batches(NamedTuple):
    """Families to score. A batch is one family with each of its ``toggles`` applied in turn.

    Toggling a parent removes it, toggling the child changes nothing, and any other variable is added.
    """

    children: Array
    parents: Array  # int32 (batch, slot), padded with -1
    starts: Array  # batch b owns toggles[starts[b] : starts[b + 1]]
    toggles: Array  # int32


class Families(NamedTuple):
    """What the bounds on supersets need to know of scored families."""

    children: Array
    n_configurations: Array  # of the parents
    statistics: Array  # whatever the score noted of each
    best: Array  # the best score of the parents or any subset


class Score(Protocol):
    """A decomposable criterion on complete data. Higher is better, and values may have any sign.

    A subclass gives the attributes and `score`. Bounds only speed up the exact search, and by default there are none.
    """

    n_states: Array
    n_rows: int  # that scoring a family reads, which sets its cost
    tolerance: float  # differences below this are rounding, not evidence
    most_parents: int  # that one variable can gain
    team: Team
    boxes: list[Array]  # for kernels, one for each thread of the team; only the search over orders needs them
    edge_penalty: float = 0.0  # taken off for each parent; the bounds leave it out
    offset: float = 0.0  # what every DAG scores beyond the sum of its families
    is_continuous: Array | None = None  # per variable, if any is
    keeps_its_ties: bool = (
        False  # which of its tied optima comes out is a released result, so no new pruning may touch it
    )
    most_to_swap: int = 3  # parents; in a larger family, one is cheap enough to be added before another goes
    most_cells: int = MAX_TABLE_CELLS
    families_per_call: int = 10_000  # at most; never from a clock, since searches count their work in such chunks

    def score(self, batches: Batches, scores: Array, statistics: Array = NO_STATISTICS) -> None:
        """Score every toggle. An addition may get -inf if it and all its supersets are illegal or lose to subsets."""

    def score_in_time(self, batches: Batches, scores: Array, statistics: Array, budget: Budget | None) -> bool:
        """Do as `score` does, or return False if the time ran out first, which leaves the arrays meaningless."""
        self.score(batches, scores, statistics)
        return True

    def is_legal(self, children: Array, parents: Array) -> Array:
        """Tell which families a search may reach by adding a parent."""
        sizes = np.where(parents >= 0, self.n_states[parents], 1).prod(axis=1, dtype=float)
        return sizes * self.n_states[children] <= self.most_cells

    def score_without_skipping(self, batches: Batches, scores: Array, statistics: Array = NO_STATISTICS) -> None:
        """Do as `score` does, but give -inf only to additions that are illegal."""
        self.score(batches, scores, statistics)
        self.score_skipped(batches, scores, statistics)

    def score_skipped(self, batches: Batches, scores: Array, statistics: Array) -> None:
        """Score the legal additions to which `score` gave -inf."""
        skipped = np.flatnonzero(scores == -np.inf)
        if not len(skipped):
            return
        owners = batches.starts.searchsorted(skipped, side="right") - 1
        children = batches.children[owners]
        parents = np.hstack([batches.toggles[skipped, None], batches.parents[owners]])
        is_legal = self.is_legal(children, parents)
        scores[skipped[is_legal]], noted = self.score_families(children[is_legal], parents[is_legal])
        if len(statistics):
            statistics[skipped[is_legal]] = noted

    def batch_scorer(self, batches: Batches, scores: Array) -> Callable[[int], None]:
        """Return a function that scores one batch, as its parents then stand, into its stretch of ``scores``."""

        def score_batch(batch: int) -> None:
            one, starts = slice(batch, batch + 1), batches.starts[batch : batch + 2]
            toggles = batches.toggles[starts[0] : starts[1]]
            self.score(
                Batches(batches.children[one], batches.parents[one], starts - starts[0], toggles), scores[starts[0] :]
            )

        return score_batch

    def work(self, n_parents: int) -> float:
        """Estimate the microseconds that one family of a batch takes."""
        return 0.1 + self.n_rows * 4e-6 * min(2**n_parents * float(self.n_states.mean()) ** 2 / 4, 200)

    def limit_cells(self, most_cells: int) -> None:
        """From now on, refuse any addition that takes a table past this size."""
        self.most_cells = most_cells

    def score_families(self, children: Array, parents: Array) -> tuple[Array, Array]:
        """Return the score and the statistic of each child with its row of ``parents``."""
        scores, statistics = np.zeros((2, len(children)))
        self.score(
            Batches(children, parents, np.arange(len(children) + 1), children.astype(np.int32)), scores, statistics
        )
        return scores, statistics

    def score_dag(self, dag: Dag) -> float:
        return math.fsum(self.score_families(np.arange(len(dag)), pad_parents(dag))[0].tolist())

    def ceilings(self, children: Array, parents: Array | None = None) -> Array:
        """Bound what each child gains before any penalty, from a subset of its row of ``parents``, or from any."""
        return np.full(len(children), np.inf)

    def superset_bounds(self, families: Families, ceilings: Array) -> Array:
        """Bound the score of every strict superset of each family's parents."""
        return ceilings

    def room_to_grow(
        self, families: Families, ceilings: Array, members: Array, statistics_without: Array, margin: float
    ) -> Array:
        """Return a number of states that any parents added to a family must, together, stay below.

        Otherwise the larger set loses to a subset by ``margin`` or more. ``members`` lists the optional
        parents, and ``statistics_without`` the statistic of the family without each.
        """
        return np.where(self.superset_bounds(families, ceilings) > families.best - margin, np.inf, 0.0)


def pad_parents(parent_sets: Sequence[Sequence[int]], width: int = 1) -> Array:
    """Lay parent sets out as the rows of an array at least ``width`` wide, padded with -1."""
    sizes = np.array([len(parents) for parents in parent_sets], np.int64)
    padded = np.full((len(sizes), max(width, sizes.max(initial=0))), -1, np.int32)
    padded[np.arange(padded.shape[1]) < sizes[:, None]] = [v for parents in parent_sets for v in parents]
    return padded
