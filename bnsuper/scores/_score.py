"""The protocol through which the searches score families."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from .._runtime._budget import Budget
from .._runtime._parallel import Team
from .._runtime._records import by_reference
from .._utils._limits import MAX_TABLE_CELLS
from .._utils._typing import Array, Dag
from ._callback import box_function

NO_STATISTICS = np.empty(0)


@by_reference
class Batches(NamedTuple):
    """Families to score. A batch is one family with each of its ``toggles`` applied in turn.

    Toggling a parent removes it, toggling the child changes nothing, and any other variable is added.
    """

    children: Array
    parents: Array  # int32 (batch, slot), padded with -1
    starts: Array  # batch b owns toggles[starts[b] : starts[b + 1]]
    toggles: Array  # int32

    @classmethod
    def of_families(cls, children: Array, parents: Array) -> "Batches":
        return cls(children, parents, np.arange(len(children) + 1), children.astype(np.int32))

    def select(self, is_kept: Array) -> tuple["Batches", Array]:
        """Return some of the batches, and the places of their toggles."""
        sizes = np.diff(self.starts)
        places, starts = np.flatnonzero(np.repeat(is_kept, sizes)), np.append(0, np.cumsum(sizes[is_kept]))
        return Batches(self.children[is_kept], self.parents[is_kept], starts, self.toggles[places]), places

    def families(self) -> tuple[Array, Array]:
        """Return the child and the rising, padded parents that each toggle makes."""
        owners = np.repeat(np.arange(len(self.children)), np.diff(self.starts))
        children, parents, toggles = self.children[owners], self.parents[owners], self.toggles[:, None]
        is_added = (parents != toggles).all(axis=1, keepdims=True) & (toggles != children[:, None])
        parents = np.hstack([np.where(parents == toggles, -1, parents), np.where(is_added, toggles, -1)])
        return children, np.sort(parents.astype(np.uint32), axis=1).view(np.int32)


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
    team: Team = Team(1)
    edge_penalty: float = 0.0  # taken off for each parent; the bounds leave it out
    offset: float = 0.0  # what every DAG scores beyond the sum of its families
    is_continuous: Array | None = None  # per variable, if any is
    fits_families: bool = False  # to the rows, by kinds that are not plain, at many times the cost of counts and sums
    has_estimates: bool = False  # as `score` explains
    most_to_swap: int = 3  # parents; in a larger family, one is cheap enough to be added before another goes
    most_cells: int = MAX_TABLE_CELLS
    families_per_call: int = 10_000  # at most; never from a clock, since searches count their work in such chunks

    def score(self, batches: Batches, scores: Array, statistics: Array = NO_STATISTICS) -> None:
        """Score every toggle. An addition may get -inf if it and all its supersets are illegal or lose to subsets.

        With ``statistics``, which come from `new_statistics`, every other value is exact. Without, a score that
        `has_estimates` is exact only for the toggle of the child, and its other values err on the high side.
        """

    def new_statistics(self, n_families: int) -> Array:
        return np.zeros(n_families)

    @cached_property
    def boxes(self) -> list[Array]:
        """For kernels, one for each thread of the team. Whoever runs them then calls `raise_failure`."""
        return [self.new_box(member) for member in range(self.team.size)]

    def new_box(self, member: int) -> Array:
        """Only that member of a team may run the box."""

        def score(child: int, parents: Array, toggles: Array, scores: Array) -> None:
            family = pad_parents([parents.tolist()])
            self.score(Batches(np.array([child]), family, np.array([0, len(toggles)]), toggles), scores)

        return box_function(score, len(self.n_states), self._failures)

    @cached_property
    def _failures(self) -> list[BaseException]:
        return []

    def raise_failure(self) -> None:
        """Raise what Python code raised while a kernel was calling it, Ctrl-C included."""
        if self._failures:
            raise self._failures[0]

    def score_in_time(self, batches: Batches, scores: Array, statistics: Array, budget: Budget | None) -> bool:
        """Do as `score` does, or return False if the time ran out first, which leaves the arrays meaningless."""
        self.score(batches, scores, statistics)
        return True

    def is_legal(self, children: Array, parents: Array) -> Array:
        """Tell which families a search may reach by adding a parent."""
        sizes = np.where(parents >= 0, self.n_states[parents], 1).prod(axis=1, dtype=float)
        return sizes * self.n_states[children] <= self.most_cells

    def is_dead_end(self, children: Array, scores: Array) -> Array:
        """Tell by their exact scores which additions have no superset worth scoring."""
        return scores == -np.inf

    def plain_families(self, dag: Dag) -> Dag:
        """Keep only the parents of tables and linear regressions, which the limits on cells bind."""
        return dag

    def score_without_skipping(self, batches: Batches, scores: Array) -> None:
        """Give every toggle its exact score, and -inf only to additions that are illegal."""
        statistics = self.new_statistics(len(scores))
        self.score(batches, scores, statistics)
        self.score_skipped(batches, scores, statistics)

    def score_skipped(self, batches: Batches, scores: Array, statistics: Array) -> None:
        """Score the legal families to which `score` gave -inf."""
        skipped = np.flatnonzero(scores == -np.inf)
        if not len(skipped):
            return
        owners = batches.starts.searchsorted(skipped, side="right") - 1
        starts, toggles = np.arange(len(skipped) + 1), batches.toggles[skipped]
        children, parents = Batches(batches.children[owners], batches.parents[owners], starts, toggles).families()
        is_legal = self.is_legal(children, parents)
        scores[skipped[is_legal]], noted = self.score_families(children[is_legal], parents[is_legal])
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

    def exact_work(self, n_parents: int) -> float:
        """Do as `work` does, for a call with statistics."""
        return self.work(n_parents) + float(self.fitting_work(np.arange(len(self.n_states)), n_parents).mean())

    def fitting_work(self, children: Array, n_parents: int) -> Array:
        """Estimate the microseconds that an exact score of each child spends on kinds that are not plain."""
        return np.zeros(len(children))

    def sketch(self) -> "Score":
        """Return a score that is near this one and far cheaper, if there is one, or else this one."""
        return self

    def for_all_subsets(self, max_parents: int) -> "Score":
        """Return an equal score, for a caller who will ask for most families of up to so many parents."""
        return self

    def limit_cells(self, most_cells: int) -> None:
        """From now on, refuse any addition that takes a table past this size."""
        self.most_cells = most_cells

    def score_families(self, children: Array, parents: Array) -> tuple[Array, Array]:
        """Return the score and the statistic of each child with its row of ``parents``."""
        scores, statistics = np.zeros(len(children)), self.new_statistics(len(children))
        self.score(Batches.of_families(children, parents), scores, statistics)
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
