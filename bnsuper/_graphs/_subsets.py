"""Connected components, and the connected subsets that the dynamic program must visit."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._runtime._intrinsics import lowest_bit
from .._runtime._jit import kernel
from .._utils._typing import Array

MAX_COMPONENT = 64  # a subset is one word
STACK_SIZE = MAX_COMPONENT**2
MAX_COUNTING_STEPS = 100_000_000


def components(n_variables: int, sources: Array, targets: Array, connection: str = "weak") -> list[Array]:
    """Return the variables of each component of a graph, in rising order."""
    graph = sparse.csr_array((np.ones(len(sources)), (sources, targets)), shape=(n_variables, n_variables))
    _, component = connected_components(graph, connection=connection)
    return np.split(np.argsort(component, kind="stable"), np.cumsum(np.bincount(component))[:-1])


def neighbour_masks(skeleton: Array) -> Array:
    return np.bitwise_or.reduce(skeleton.astype(np.int64) << np.arange(len(skeleton)), axis=1)


@kernel
def _count(neighbours: Array, most: float, stack: Array, weights: Array) -> int:
    """Grow each subset from its lowest variable. Return 0 on passing ``most`` or the limit on steps."""
    total, n_steps = np.uint64(0), 0
    for root in range(len(neighbours)):
        seen = ((1 << root) - 1) | (1 << root)
        stack[0, 0], stack[0, 1], weights[0] = neighbours[root] & ~seen, seen | neighbours[root], 1
        depth = 1
        while depth:
            depth -= 1
            frontier, seen, weight = stack[depth, 0], stack[depth, 1], weights[depth]
            while frontier:
                reached = neighbours[lowest_bit(frontier)] & ~seen
                frontier &= frontier - 1
                n_steps += 1
                if reached:
                    stack[depth, 0], stack[depth, 1], weights[depth] = frontier | reached, seen | reached, weight
                    depth += 1
                else:  # with this variable or without it, the rest grows alike
                    weight += weight
            total += weight
            if total > most or n_steps > MAX_COUNTING_STEPS:
                return np.uint64(0)  # type: ignore[return-value]
    return total  # type: ignore[return-value]


def count_subsets(skeleton: Array, most: float = np.inf) -> int | None:
    """Count a skeleton's connected subsets, or return None if they pass ``most`` or take too long."""
    if len(skeleton) > MAX_COMPONENT:
        return None
    scratch = np.empty((STACK_SIZE, 2), np.int64), np.empty(STACK_SIZE, np.uint64)
    return int(_count(neighbour_masks(skeleton), float(most), *scratch)) or None
