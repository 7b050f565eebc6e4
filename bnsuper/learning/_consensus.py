"""One DAG from the votes of many."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.parallel import Parallel, delayed

from .._graphs._arguments import as_dag
from .._graphs._consensus import Edge, orient
from .._graphs._meek import to_cpdag_given
from .._runtime._parallel import Shared, earliest_results
from .._runtime._progress import progress_bar
from .._utils._limits import MAX_TABLE_CELLS
from .._utils._nesting import steps_of
from .._utils._typing import Dag, Label
from .._utils._warnings import listing, warn
from ..data._design import Design
from ..data._resampling import Resampler
from ..network._labelled import Labelled
from ._knowledge import Constraints

Fit = Callable[[Any, Design], Any]  # gives a newly fitted estimator


class Votes(NamedTuple):
    total: int
    edges: Counter[Edge]
    compelled: Counter[Edge]  # those of the edges that were directed in their CPDAG


def _refit(shared: Shared[tuple[Fit, Resampler, Sequence[Label]]], seed: int) -> list[tuple[Edge, bool]]:
    fit, resampler, variables = shared.value
    fitted = fit(*resampler.draw(seed))
    dag, network = as_dag(fitted, variables, "The network of a resample"), steps_of(fitted)[-1].network_._core
    settled = {(network.labels[u], network.labels[v]) for u, v in network.directed}
    edges = [(u, v) for v, parents in enumerate(dag) for u in parents]
    cpdag = to_cpdag_given(dag, [(u, v) for u, v in edges if (variables[u], variables[v]) in settled])
    return [((u, v), not cpdag[v, u]) for u, v in edges]


def count_votes(
    fit: Fit,
    resampler: Resampler,
    variables: Sequence[Label],
    n_resamples: int,
    seed: int,
    n_jobs: int | None,
    verbose: int,
) -> Votes:
    """Refit an estimator on resamples of the rows."""
    seeds = np.random.RandomState(seed).randint(2**31 - 1, size=n_resamples).tolist()
    shared, votes = Shared((fit, resampler, variables)), Votes(n_resamples, Counter(), Counter())
    with progress_bar(verbose, "Bootstrap", "resamples", n_resamples) as progress:
        for edges in Parallel(n_jobs, return_as=earliest_results())(delayed(_refit)(shared, seed) for seed in seeds):
            votes.edges.update(edge for edge, _ in edges)
            votes.compelled.update(edge for edge, is_compelled in edges if is_compelled)
            progress.advance()
    return votes


def consensus(
    votes: Votes, network: Labelled, constraints: Constraints, threshold: float, may_be_no_table: Collection[int] = ()
) -> tuple[Dag, pd.DataFrame]:
    """Return the consensus over the variables of ``network``, and the frame of strengths."""
    directed = votes.compelled | Counter({edge: n for edge, n in votes.edges.items() if constraints.is_one_way(*edge)})
    joined = {(min(u, v), max(u, v)): votes.edges[u, v] + votes.edges[v, u] for u, v in votes.edges}
    ranked = sorted(joined, key=lambda pair: (-joined[pair], pair))
    pairs = {(u, v) if directed[u, v] >= directed[v, u] else (v, u): joined[u, v] for u, v in ranked}
    dag = _orient(
        {edge: n for edge, n in pairs.items() if n / votes.total >= threshold},
        directed,
        network,
        constraints,
        may_be_no_table,
    )
    labels, rows = network.labels, []
    for (u, v), n in pairs.items():
        u, v = (v, u) if directed[u, v] == directed[v, u] and v in dag[u] else (u, v)
        standing = "forward" if u in dag[v] else "reversed" if v in dag[u] else "absent"
        rows.append((labels[u], labels[v], n / votes.total, (n + directed[u, v] - directed[v, u]) / (2 * n), standing))
    return dag, pd.DataFrame(rows, columns=["source", "target", "strength", "direction", "in_network"])


def _orient(
    votes: dict[Edge, int],
    directed: Counter[Edge],
    network: Labelled,
    constraints: Constraints,
    may_be_no_table: Collection[int],
) -> Dag:
    """Orient the edges, which come strongest first, within the knowledge and the limit on tables."""
    (required, forbidden, *_), n_states, labels = constraints, network.model.n_states.tolist(), network.labels
    is_clear = {(u, v): 3 * (directed[u, v] - directed[v, u]) >= n for (u, v), n in votes.items()}  # two thirds
    by_priority = sorted(
        votes, key=lambda e: (e[0] not in required[e[1]], not constraints.is_one_way(*e), not is_clear[e])
    )
    is_settled = {edge: is_clear[edge] or 2 * directed[edge] > votes[edge] for edge in votes}
    settled, unsettled = ([edge for edge in by_priority if is_settled[edge] == kind] for kind in (True, False))
    dag, dropped, numbers = [], [], {*np.flatnonzero(network.is_continuous).tolist(), *network.model.levels}
    for v, parents in enumerate(orient(len(labels), settled, unsettled)):
        allowed = [u for u in parents if forbidden is None or not forbidden[u, v]]
        kept = sorted(allowed, key=lambda u: (u not in required[v], -votes.get((u, v), 0) - votes.get((v, u), 0)))
        while (
            math.prod(n_states[u] for u in (*kept, v) if network.states[labels[u]] or network.states[labels[v]])
            > MAX_TABLE_CELLS
        ) and (v not in may_be_no_table or numbers.isdisjoint(kept)):
            kept.pop()
        dag.append(tuple(sorted(kept)))
        dropped += [(labels[u], labels[v]) for u in parents if u not in kept]
    if dropped:
        warn(
            f"The consensus leaves out {listing(dropped)}, which would make a cycle or a table past the limit. "
            "Raise threshold."
        )
    return dag
