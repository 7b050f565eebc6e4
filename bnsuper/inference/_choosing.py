"""Choosing the states of some unknown variables by trying them, while the other unknowns are summed out."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from .._graphs._dag import topological_order
from .._utils._typing import Array
from ..models._network import Network
from ._groups import find_groups

_MOST_COMBINATIONS = 2**10  # each costs an inference, so more are chosen a few variables at a time
_BATCH_CELLS = 2**22


def _blocks(variables: Sequence[int], n_states: Array) -> Iterator[list[int]]:
    block: list[int] = []
    for variable in variables:
        if block and math.prod(n_states[[*block, variable]].tolist()) > _MOST_COMBINATIONS:
            yield block
            block = []
        block.append(variable)
    yield block


def choose_states(
    values: Array, variables: Sequence[int], rows: Array, n_states: Array, merit: Callable[[Array], Array]
) -> None:
    """Give ``variables``, in some rows of (variable, row), the states with which a row has the highest ``merit``."""
    for block in _blocks(variables, n_states):
        combinations = np.indices(n_states[block].tolist()).reshape(len(block), -1)
        step = max(_BATCH_CELLS // (combinations.shape[1] * len(values)), 1)
        for start in range(0, len(rows), step):
            batch = rows[start : start + step]
            copies = values[:, batch].repeat(combinations.shape[1], axis=1)
            copies[block] = np.tile(combinations, len(batch))
            values[np.ix_(np.array(block), batch)] = combinations[
                :, merit(copies).reshape(len(batch), -1).argmax(axis=1)
            ]


def fill_tied_gaps(
    network: Network, values: Array, is_gap: Array, wanted: Array, active: Array, score: Callable[..., Array]
) -> None:
    """Fill the ``wanted`` discrete gaps that are tied to unwanted ones, which must be summed and not maximised over.

    Sums and maxima do not commute, so one elimination cannot do both in the order that suits it. Arrays are
    (variable, row), and ``score(rows, forced=)`` gives log-probabilities without the ``forced`` families.
    """
    is_open = is_gap & active & ~network.is_continuous[:, None]
    mixed = np.flatnonzero((is_open & wanted).any(axis=0) & (is_open & ~wanted).any(axis=0))
    step = max(_BATCH_CELLS // len(values), 1)
    for chunk in (mixed[start : start + step] for start in range(0, len(mixed), step)):
        for group, places in find_groups(network, topological_order(network.dag), is_gap[:, chunk], active[:, chunk]):
            rows, discrete = chunk[places], np.array([v for v in group.unknown if not network.is_continuous[v]], int)
            merit = partial(score, forced=~np.isin(np.arange(len(values)), group.families))
            patterns, which = np.unique(wanted[np.ix_(discrete, rows)], axis=1, return_inverse=True)
            for k, pattern in enumerate(patterns.T):
                if pattern.any() and not pattern.all():
                    choose_states(values, discrete[pattern].tolist(), rows[which.ravel() == k], network.n_states, merit)
