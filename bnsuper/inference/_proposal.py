"""Proposals for importance sampling of the discrete gaps of a plain network."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from .._graphs._dag import topological_order
from .._utils._typing import Array
from ..models._network import Network

_N_ROUNDS, _N_TRIALS = 6, 400


def pick(weights: Array, uniform: Array) -> Array:
    """Draw a column of each row, never one of weight 0."""
    cumulative = weights.cumsum(axis=1)
    return np.count_nonzero(cumulative <= uniform[:, None] * cumulative[:, -1:], axis=1)


def states_of(model: Network, variable: int, values: Array) -> Array:
    return model.cuts[variable].searchsorted(values) if model.is_continuous[variable] else values.astype(np.int64)


class Proposal:
    """A distribution for some discrete gaps of one row: their tables, each times a tilt that is learned.

    Their unknown discrete parents are drawn too, and the bins of unknown continuous ones are averaged over.
    """

    def __init__(self, model: Network, row: Array, gaps: Array) -> None:
        self._model, self._row, self._rng = model, row, np.random.RandomState(0)
        is_unknown, order, drawn = np.isnan(row), topological_order(model.dag), set(gaps.tolist())
        for variable in reversed(order):
            if variable in drawn:
                drawn.update(p for p in model.dag[variable] if is_unknown[p] and not model.is_continuous[p])
        self._tables = {}
        for variable in filter(drawn.__contains__, order):
            parents = model.dag[variable]
            table = model.parameters[variable].reshape(*model.n_states[list(parents)], -1)
            unseen = tuple(axis for axis, p in enumerate(parents) if is_unknown[p] and model.is_continuous[p])
            self._tables[variable] = table.mean(axis=unseen), [p for k, p in enumerate(parents) if k not in unseen]
        self._tilts = {variable: np.ones(model.n_states[variable]) for variable in self._tables}

    def draw(self, n_copies: int) -> tuple[Array, Array]:
        """Return copies of the row with the gaps filled, and the log-probability of each filling."""
        copies, log_probabilities, each = np.tile(self._row, (n_copies, 1)), np.zeros(n_copies), np.arange(n_copies)
        for variable, (table, parents) in self._tables.items():
            weights = table[tuple(states_of(self._model, p, copies[:, p]) for p in parents)] * self._tilts[variable]
            weights = np.broadcast_to(weights, (n_copies, table.shape[-1]))
            stratified = (self._rng.permutation(n_copies) + self._rng.random_sample()) / n_copies
            copies[:, variable] = states = pick(weights, stratified)
            log_probabilities += np.log(weights[each, states] / weights.sum(axis=1))
        return copies, log_probabilities

    def adapt(self, log_density: Callable[[Array], Array]) -> None:
        """Move the tilts until the draws' frequencies match the weighted ones (the cross-entropy method)."""
        for _ in range(_N_ROUNDS):
            copies, log_probabilities = self.draw(_N_TRIALS)
            log_weights = log_density(copies) - log_probabilities
            if log_weights.max() == -np.inf:
                continue
            # Flattened weights keep a lucky draw from taking over.
            for power in 0.7 ** np.arange(60):
                weights = softmax(power * log_weights)
                if 1 / (weights @ weights) > _N_TRIALS / 10:
                    break
            if power == 1 and 1 / (weights @ weights) > _N_TRIALS / 2:
                return
            for variable, tilt in self._tilts.items():
                states, floor = copies[:, variable].astype(np.int64), 0.05 / len(tilt)
                wanted, got = np.bincount(states, weights, len(tilt)), np.bincount(states, minlength=len(tilt))
                tilt *= (wanted + floor) / (got / _N_TRIALS + floor)
