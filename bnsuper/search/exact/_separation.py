"""Finding the cuts that an LP solution violates.

In a DAG, the first k members of any set C have fewer than k parents in C. Call the expected number of
such members the *slack* of C; a *k-cluster cut* demands that it be at least k. With k = 1 this is the
cluster cut of Jaakkola et al. (2010), and with k = |C| - 1 the packing cut of Bartlett and Cussens.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from ..._runtime._budget import Budget
from ..._runtime._jit import kernel, subkernel
from ..._runtime._random import next_uniform
from ..._runtime._records import by_reference
from ..._utils._typing import Array
from ..candidates._candidates import Candidates
from ._cuts import Cluster

MIN_VIOLATION = 0.01
_LARGEST_CLUSTER = 40
_LARGEST_K_CLUSTER = 10
_LARGEST_K = 4
_MOST_SEEDS = 200
_BLOCK = 64


@by_reference
class Support(NamedTuple):
    """The candidates to which an LP solution gives weight, sorted by child."""

    starts: Array
    children: Array
    parents: Array
    weights: Array
    use_starts: Array
    uses: Array  # for each variable, the candidates that have it as a parent
    region: Array  # per variable, its strong component in the graph of these candidates


def _edge_weights(children: Array, parents: Array, weights: Array, n: int) -> sparse.csr_array:
    rows, slots = np.nonzero(parents >= 0)
    graph = sparse.csr_array((weights[rows], (parents[rows, slots], children[rows].astype(np.int32))), shape=(n, n))
    graph.sum_duplicates()  # scipy 1.13.0 does not, and then never finds the strong components
    return graph


def make_support(candidates: Candidates, columns: Array, weights: Array) -> Support:
    everyone = np.arange(candidates.n_variables + 1)
    children, parents = candidates.children[columns], candidates.parents[columns]
    rows, slots = np.nonzero(parents >= 0)
    by_parent = np.argsort(parents[rows, slots], kind="stable")
    use_starts, uses = parents[rows, slots][by_parent].searchsorted(everyone), rows[by_parent]
    graph = _edge_weights(children, parents, weights, candidates.n_variables)
    region = connected_components(graph, connection="strong")[1]
    return Support(children.searchsorted(everyone), children, parents, weights, use_starts, uses, region)


@subkernel
def _slack_added(support: Support, inside: Array, n_inside: Array, variable: int, k: int) -> float:
    """Return the slack of the cluster with the variable, less its slack without."""
    slack = 0.0
    for column in range(support.starts[variable], support.starts[variable + 1]):
        if n_inside[column] < k:
            slack += support.weights[column]
    for column in support.uses[support.use_starts[variable] : support.use_starts[variable + 1]]:
        if inside[support.children[column]] and n_inside[column] - inside[variable] == k - 1:
            slack -= support.weights[column]
    return slack


@subkernel
def _toggle(support: Support, inside: Array, n_inside: Array, variable: int) -> None:
    inside[variable] = 1 - inside[variable]
    for column in support.uses[support.use_starts[variable] : support.use_starts[variable + 1]]:
        n_inside[column] += 2 * inside[variable] - 1


@kernel
def _grow_clusters(
    support: Support, seeds: Array, k: int, noise: float, stream: Array, inside: Array, n_inside: Array, found: Array
) -> None:
    """Grow a cluster from each seed, by the parent that adds least slack. Leave -1s where none is violated."""
    for i in range(len(seeds)):
        members, size, slack, best = found[i], 0, 0.0, seeds[i]
        while best >= 0:
            slack += _slack_added(support, inside, n_inside, best, k)
            _toggle(support, inside, n_inside, best)
            members[size], size, best, least = best, size + 1, -1, np.inf
            if size == len(members) or (size > k and slack < k - MIN_VIOLATION):
                break
            for member in members[:size]:
                for column in range(support.starts[member], support.starts[member + 1]):
                    for parent in support.parents[column]:
                        if parent >= 0 and not inside[parent] and support.region[parent] == support.region[member]:
                            added = _slack_added(support, inside, n_inside, np.int64(parent), k)
                            added += noise * next_uniform(stream)
                            if added < least:
                                best, least = parent, added
        is_violated = size > k and slack < k - MIN_VIOLATION
        # A smaller cluster makes a stronger cut, so shed every member that brings nothing.
        j = 0
        while j < size and is_violated:
            if _slack_added(support, inside, n_inside, members[j], k) > -1e-9 and size > k + 1:
                _toggle(support, inside, n_inside, members[j])
                members[j], members[size - 1] = members[size - 1], -1
                j, size = 0, size - 1
            else:
                j += 1
        for j in range(size):
            _toggle(support, inside, n_inside, members[j])
            if not is_violated:
                members[j] = -1


def find_clusters(
    support: Support,
    rng: np.random.Generator,
    n_tries: int,
    budget: Budget,
    most_seeds: int = _MOST_SEEDS,
    largest: int = _LARGEST_CLUSTER,
    largest_k: int = _LARGEST_K,
) -> list[Cluster]:
    """Return violated k-clusters, found greedily with random retries."""
    seeds = np.flatnonzero(np.bincount(support.region)[support.region] > 1)
    inside, n_inside = np.zeros(len(support.region), np.int64), np.zeros(len(support.weights), np.int64)
    stream = np.array([rng.integers(2**62), 0])
    clusters: dict[Cluster, None] = {}
    for k in range(1, min(largest_k, support.parents.shape[1]) + 1):
        starts = rng.permutation(np.tile(seeds, n_tries))[: most_seeds * n_tries]
        budget.spend(30 + len(starts) * (30 if k == 1 and largest > _LARGEST_K_CLUSTER else 5))
        found = np.full((len(starts), largest if k == 1 else min(largest, _LARGEST_K_CLUSTER)), -1)
        _grow_clusters(support, starts, k, 0.05 if n_tries == 1 else 0.5, stream, inside, n_inside, found)
        for members in np.sort(found[found[:, 0] >= 0], axis=1).tolist():
            clusters[k, tuple(members[members.count(-1) :])] = None
    return list(clusters)


def find_pairs(candidates: Candidates) -> list[Cluster]:
    """Return the pairs of variables that may each be the other's parent."""
    sources, targets = candidates.edges
    n = candidates.n_variables
    is_mutual = (sources < targets) & np.isin(targets * n + sources, sources * n + targets)
    return [(1, pair) for pair in zip(sources[is_mutual].tolist(), targets[is_mutual].tolist())]


def find_cycles(
    support: Support, rng: np.random.Generator | None = None, most_seeds: int = _MOST_SEEDS
) -> list[Cluster]:
    """Return the clusters of nearly whole cycles, however long. A cyclic integral solution always has one.

    They are sought through some of the variables: evenly spaced ones, or with ``rng`` random ones.
    """
    seeds = np.flatnonzero(np.bincount(support.region)[support.region] > 1)
    if not len(seeds):
        return []
    lengths = _edge_weights(support.children, support.parents, support.weights, len(support.region))
    lengths.data = np.maximum(1 - lengths.data, 0) + 1e-6
    seeds = seeds[:: -(-len(seeds) // most_seeds)] if rng is None else rng.permutation(seeds)[:most_seeds]
    distances, previous = dijkstra(lengths, indices=seeds, limit=1, return_predecessors=True)
    closing = lengths[:, seeds].T.toarray()
    around = np.where(closing > 0, distances + closing, np.inf)
    clusters: dict[Cluster, None] = {}
    for i in np.flatnonzero(around.min(axis=1) < 1 - 2 * MIN_VIOLATION).tolist():
        cycle = [int(around[i].argmin())]
        while cycle[-1] != seeds[i]:
            cycle.append(int(previous[i, cycle[-1]]))
        clusters[1, tuple(sorted(cycle))] = None
    return list(clusters)


@kernel
def _peel_sinks(support: Support, demand: Array, least: Array, order: Array) -> None:
    """``least`` holds the least demand in each block of variables, so that a step need not look at them all."""
    weights = support.weights
    for variable in range(len(order)):
        demand[variable] = 0.0
        for column in support.uses[support.use_starts[variable] : support.use_starts[variable + 1]]:
            demand[variable] += weights[column]
        least[variable // _BLOCK] = min(least[variable // _BLOCK], demand[variable])
    for place in range(len(order) - 1, -1, -1):
        block = 0
        for other in range(len(least)):
            if least[other] < least[block]:
                block = other
        sink = block * _BLOCK
        while demand[sink] > least[block]:
            sink += 1
        order[place], demand[sink], least[block] = sink, np.inf, np.inf
        for variable in range(block * _BLOCK, min((block + 1) * _BLOCK, len(order))):
            least[block] = min(least[block], demand[variable])
        for column in range(support.starts[sink], support.starts[sink + 1]):
            for parent in support.parents[column]:
                if parent >= 0:
                    demand[parent] -= weights[column]
                    least[parent // _BLOCK] = min(least[parent // _BLOCK], demand[parent])


def round_to_order(support: Support) -> Array:
    """Order the variables by placing last, again and again, the one least wanted as a parent."""
    order = np.empty(len(support.region), np.int64)
    _peel_sinks(support, np.empty(len(order)), np.full(-(-len(order) // _BLOCK), np.inf), order)
    return order
