"""The likelihoods of a softmax and of an ordered logit, with their first two derivatives in each row."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._runtime._jit import inlined, subkernel
from ..._runtime._records import by_reference
from ..._runtime._vector import exp, inner, log
from ..._utils._typing import Array

_STATE_PRIOR = 0.5  # rows, which keep the thresholds around an unseen state apart


@by_reference
class Rows(NamedTuple):
    """Scratch space, with a column for each row of data."""

    features: Array  # the constant 1 comes first, after any ramps of a warp
    slopes: Array  # (logit, row): first the logits, then the weighted log-likelihood's derivative by each
    curvatures: Array  # (logit, row): its second derivative, negated
    spare: Array  # (3, row)


@inlined
def _state_at(place: int, reference: int, last: int) -> Any:
    return np.int16(reference if place == last else last if place == reference else place)


@subkernel
def softmax(rows: Rows, start: int, states: Array, weights: Array, n_states: int, reference: int) -> float:
    """Take the rows from ``start`` on, whose states and weights these are.

    The reference state has the logit 0 and the last place, and the last state takes its place.
    """
    n, last = len(states), n_states - 1
    top, total, chosen, of_reference = rows.spare[0, :n], rows.spare[1], rows.spare[2, :n], rows.slopes[last, start:]
    for i in range(len(top)):
        of_reference[i] = top[i] = total[i] = chosen[i] = 0.0
    for place in range(last):
        logits = rows.slopes[place, start:]
        for i in range(len(top)):
            top[i] = logits[i] if logits[i] > top[i] else top[i]
    for place in range(n_states):
        logits, state = rows.slopes[place, start:], _state_at(place, reference, last)
        for i in range(len(top)):
            lead = logits[i] - top[i]
            chosen[i] += lead if states[i] == state else 0.0
            logits[i] = exp(lead)
            total[i] += logits[i]
    for i in range(len(top)):
        chosen[i] -= log(total[i])
        total[i] = 1 / total[i]
    for place in range(n_states if n_states > 2 else 1):
        slopes, curvatures = rows.slopes[place, start:], rows.curvatures[place, start:]
        state = _state_at(place, reference, last)
        for i in range(len(top)):
            p = slopes[i] * total[i]
            slopes[i], curvatures[i] = weights[i] * ((1.0 if states[i] == state else 0.0) - p), weights[i] * p * (1 - p)
    return inner(chosen, weights)


@subkernel
def ordered(rows: Rows, states: Array, weights: Array, counts: Array, cuts: Array, by_cut: Array) -> Any:
    """State s has the probability expit(cuts[s] - logit) - expit(cuts[s - 1] - logit). Cuts out of order give -inf.

    Return the log-likelihood, and the prior's charge for narrow states.
    ``by_cut`` gets the two derivatives by each cut, in its first two rows. The third is scratch.
    """
    above, below, logs, n_cuts = rows.spare[0], rows.spare[1], rows.spare[2, : len(states)], len(counts) - 1
    slopes, curvatures, total, padded = rows.slopes[0], rows.curvatures[0], 0.0, by_cut[2]
    padded[0], padded[n_cuts + 1], prior = -np.inf, np.inf, 0.0
    for s in range(n_cuts + 1):
        by_cut[0, s] = by_cut[1, s] = 0.0
    for s in range(n_cuts):
        padded[s + 1] = cuts[s]
    for s in range(1, n_cuts):
        if not cuts[s] > cuts[s - 1]:
            return -np.inf, 0.0
        n, odds = counts[s] + _STATE_PRIOR, 1 / math.expm1(min(cuts[s] - cuts[s - 1], 300.0))
        total, prior = total - counts[s] * math.log1p(odds), prior + _STATE_PRIOR * math.log1p(odds)
        for side in range(2):
            by_cut[0, s - side] += (1 - 2 * side) * n * odds
            by_cut[1, s - side] += n * odds * (1 + odds)
    for i in range(len(logs)):
        above[i], below[i] = slopes[i] - padded[np.uint32(states[i] + 1)], padded[np.uint32(states[i])] - slopes[i]
    for i in range(len(logs)):
        over, under = exp(above[i]), exp(below[i])
        logs[i] = log((1 + over) * (1 + under))
        above[i], below[i] = over / (1 + over), under / (1 + under)
    for i in range(len(logs)):
        over, under = above[i], below[i]
        slopes[i], curvatures[i] = weights[i] * (under - over), weights[i] * (over * (1 - over) + under * (1 - under))
    for i in range(len(logs)):
        state = np.uint32(states[i])
        by_cut[0, state] += weights[i] * above[i]
        by_cut[0, np.uint32(max(states[i] - 1, 0))] -= weights[i] * below[i]
    for s in range(n_cuts):
        by_cut[1, s] += (counts[s] + counts[s + 1]) / 6 + _STATE_PRIOR
    return total - inner(logs, weights), prior
