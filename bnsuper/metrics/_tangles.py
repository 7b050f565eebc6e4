"""Recognising the tangle of edges that a hidden cause leaves among its children."""

from collections.abc import Iterable

import numpy as np

from .._graphs._dag import to_adjacency, to_skeleton
from ..network._labelled import Labelled
from ..search.hidden._proposals import tangles

_LEAST_SIZE = 4  # a cause of three columns needs as many edges as they do among themselves


def largest_tangle(network: Labelled, missing: Iterable[tuple[int, ...]]) -> list[int]:
    """Return a set of columns of numbers that are all joined, by edges or by ``missing`` ones, or nothing."""
    joined, model = to_adjacency(network.dag), network.model
    for u, v in missing:
        joined[u, v] = True
    joined, variables = to_skeleton(joined), np.arange(len(joined))
    is_numeric = model.is_continuous | (model.n_states == 2) | np.isin(variables, list(model.levels))
    groups = tangles(joined, is_numeric & ~np.isin(variables, list(network.hidden)))[0]
    cliques = (list(own) for own in groups if joined[np.ix_(own, own)].sum() == len(own) * (len(own) - 1))
    return next((own for own in cliques if len(own) >= _LEAST_SIZE), [])
