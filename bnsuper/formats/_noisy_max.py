"""Expanding SMILE's noisy-max nodes into tables.

Each parent, and a leak for all other causes, draws a state of the child on its own. The child takes the strongest
of these, and lists its states strongest first.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from .._utils._typing import Array
from ._draft import probabilities


def _ranks(strengths: Sequence[str] | None, n_states: Mapping[str, int]) -> list[Array]:
    """Return the place of each parent's states in ``strengths``, which lists their positions strongest first."""
    if strengths is None:
        return [np.arange(count) for count in n_states.values()]
    if len(strengths) != sum(n_states.values()):
        raise ValueError(f"expected {sum(n_states.values())} strengths, found {len(strengths)}")
    ranks, start = [], 0
    for parent, count in n_states.items():
        listed = strengths[start : start + count]
        if set(listed) != set(map(str, range(count))):
            raise ValueError(f"the strengths of {parent!r} must list each of 0 to {count - 1} once")
        ranks.append(np.argsort(list(map(int, listed))))
        start += count
    return ranks


def expand_noisy_max(
    words: Sequence[str], strengths: Sequence[str] | None, n_states: Mapping[str, int], states: Sequence[str]
) -> Array:
    """``words`` has a row for each state of each parent, in order of strength, and then one for the leak."""
    rows = probabilities(words, sum(n_states.values()) + 1, states)
    if not rows.any(axis=1).all():
        raise ValueError("the probabilities sum to 0, not 1")
    # The child is no stronger than a state exactly when no draw is, so these chances multiply.
    no_stronger = np.cumsum(rows[:, ::-1], axis=1)[:, ::-1]
    table, start = no_stronger[-1:].copy(), 0
    for parent, ranks in zip(n_states, _ranks(strengths, n_states)):
        if rows[start + len(ranks) - 1, :-1].any():
            raise ValueError(f"the weakest state of {parent!r} must give {states[-1]!r} a probability of 1")
        table = (table[:, None] * no_stronger[start + ranks]).reshape(-1, len(states))
        start += len(ranks)
    table[:, :-1] -= table[:, 1:]
    return table
