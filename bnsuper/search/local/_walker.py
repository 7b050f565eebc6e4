"""Running the kernel of the search over orders."""

from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np

from ..._graphs._dag import nonzero_pairs, to_adjacency
from ..._utils._typing import Array, Dag
from ...scores._score import Score
from .._space import Space
from ._families import ALLOWED, N_CELLS, N_MET, N_ROWS, REQUIRED, REQUIRES, SIZE, TASK, WORK, Memo, Neighbours
from ._reinsertion import LARGEST_REGION, Task, Walk, read_families, search

_MEMO_CELLS = 2**23
_MOST_LOSS = 25.0


class Found(NamedTuple):
    dag: Dag
    scores: Array
    order: Array


class Walker:
    """One thread's memory."""

    def __init__(self, box: Array, graph: Neighbours) -> None:
        n, degree = len(graph.starts) - 1, int(np.diff(graph.starts).max()) + 1
        n_cells = max(min(_MEMO_CELLS, 1024 * (len(graph.others) + 16 * n)), 24 * (len(graph.others) + 16 * n))
        n_rows = n_cells // 16
        self.graph = graph
        self.memo = Memo(
            box,
            np.zeros(2 ** n_rows.bit_length() * 2, np.int32),
            np.empty((n_rows, 5), np.int64),
            np.empty(n_cells),
            np.empty(n_cells, np.int32),
            np.zeros(6, np.int64),
            np.empty(degree, np.int64),
            np.empty(degree, np.int32),
            np.empty(degree),
        )
        self.walk = Walk(
            position=np.empty(n),
            family=np.zeros(n, np.int64),
            by_position=np.arange(len(graph.others)),
            options=np.empty((degree, 2), np.int64),
            totals=np.empty(degree),
            region=np.zeros(4 * LARGEST_REGION, np.int64),
            queue=np.empty(n, np.int64),
            is_queued=np.zeros(n, np.bool_),
            changed=np.empty(n, np.int64),
            old_family=np.zeros(n, np.int64),
            old_position=np.empty(n),
            status=np.zeros(3, np.int64),
            stream=np.zeros(2, np.int64),
        )

    def run(self, start: Found, task: Task, seed: int) -> tuple[Found, int, float]:
        """Return where a task ends, its trials, and its work."""
        memo, walk, counters = self.memo, self.walk, self.memo.counters
        if 2 * counters[N_CELLS] > len(memo.cells) or 2 * counters[N_ROWS] > len(memo.rows):
            memo.table[:] = counters[:TASK] = 0
        counters[TASK], counters[N_MET], walk.stream[:] = counters[TASK] + 1, 0, (seed, 0)
        walk.position[start.order] = np.arange(len(start.dag))
        parents, sizes = np.fromiter(chain(*start.dag), np.int32), np.fromiter(map(len, start.dag), np.int64)
        n_trials = search(walk, memo, self.graph, task, parents, sizes)
        if n_trials < 0:
            return start, len(task.seeds), task.most_work / 1000
        ends = [0, *accumulate(memo.rows[walk.family, SIZE].tolist())]
        parents, scores = np.empty(ends[-1], np.int32), np.empty(len(start.dag))
        read_families(walk, memo, parents, scores)
        listed = parents.tolist()
        dag = [tuple(listed[first:end]) for first, end in pairwise(ends)]
        return Found(dag, scores, walk.position.argsort(kind="stable")), n_trials, counters[WORK] / 1000


def make_neighbours(scorer: Score, space: Space, pairs: Array) -> Neighbours:
    children, others = nonzero_pairs(pairs)
    flags = space.allowed[others, children] * np.uint8(ALLOWED)
    if any(space.required):
        required = to_adjacency(space.required)
        flags |= required[others, children] * np.uint8(REQUIRED) | required[children, others] * np.uint8(REQUIRES)
    work = np.array([1000 * scorer.work(size + 1) for size in range(16)], np.int64)
    fitting_work = [scorer.fitting_work(np.arange(len(pairs)), size) for size in range(len(work))]
    starts, opposite = children.searchsorted(np.arange(len(pairs) + 1)), np.lexsort((children, others))
    return Neighbours(
        starts,
        others.astype(np.int32),
        opposite,
        flags,
        space.max_parents,
        scorer.most_to_swap,
        _MOST_LOSS,
        scorer.tolerance,
        work,
        np.ascontiguousarray(1000 * np.transpose(fitting_work), np.int64),
        scorer.has_estimates,
        np.zeros(1, np.bool_),
    )
