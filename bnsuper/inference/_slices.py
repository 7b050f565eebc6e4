"""Gibbs sampling for any network, in many rows at once.

Each unknown takes a step of slice sampling (Neal, 2003) along the levels of its own family. That needs no step size,
reaches a narrow posterior in a few halvings, and proposes only values that the family can take.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from .._utils._typing import Array
from ..models._network import Network
from ._groups import Columns
from ._weighting import inputs_of

_MOST_TRIES = 24  # a value that finds no other stays, which leaves the posterior as it is


def slice_step(
    network: Network,
    variable: int,
    columns: Columns,
    children: Mapping[int, Array | bool],
    rng: np.random.RandomState,
    quantile: Callable[[Array], Array] | None = None,
) -> Array:
    """Return new values of a variable, given ``columns`` that hold its own and those of its Markov blanket.

    ``children`` marks the rows in which each child's family counts. ``quantile`` replaces the variable's own family.
    """
    old = np.asarray(columns[variable], float)
    inputs, new, rows = inputs_of(network, variable, columns, len(old)), old.copy(), np.arange(len(old))
    read = set(children).union(*(network.dag[child] for child in children)) - {variable}
    counts = {child: np.broadcast_to(flags, len(old)) for child, flags in children.items()}

    def log_likelihood(values: Array, rows: Array) -> Array:
        own, total = {other: columns[other][rows] for other in read} | {variable: values}, np.zeros(len(rows))
        for child, is_counted in counts.items():
            logs = network.local(child).log_density(own[child], inputs_of(network, child, own, len(rows)))
            total += np.where(is_counted[rows], logs, 0)
        return total

    floor = log_likelihood(old, rows) - rng.standard_exponential(len(old))
    low, high = np.full(len(old), 1e-16), np.full(len(old), 1 - 1e-16)
    for _ in range(_MOST_TRIES):
        levels = rng.uniform(low, high)
        tried = (quantile or partial(network.local(variable).quantile, inputs=inputs[:, rows]))(levels)
        fails = log_likelihood(tried, rows) < floor[rows]
        new[rows[~fails]] = tried[~fails]
        is_below = tried < old[rows]
        low, high, rows = np.where(is_below, levels, low)[fails], np.where(is_below, high, levels)[fails], rows[fails]
        if not len(rows):
            break
    return new
