"""Splitting the change of an outcome's mean among the mechanisms of its ancestors (after Budhathoki et al., 2021).

Each mechanism in turn is swapped for the later one, and is credited with what that does to the mean. The credits are
averaged over orders of swapping. A mechanism is a local model together with the noise of its own table's rows. So with
none swapped the earlier rows come back, and with all swapped the later ones.
"""

from typing import NamedTuple

import numpy as np

from .._graphs._dag import children_of
from .._graphs._separation import reached
from .._utils._typing import Array, Dag
from ..data._dataset import Dataset
from ..inference._noise import from_noise, noise_of
from ..inference._weighting import inputs_of
from ..models._network import Network

_LEAST_ROWS = 2000  # that are simulated; a smaller table is gone through several times


class Side(NamedTuple):
    model: Network
    rows: Dataset  # with any gaps drawn


class _Mechanisms:
    def __init__(self, side: Side, members: list[int], n_rows: int, rng: np.random.Generator) -> None:
        dataset, self.model = side.rows, side.model
        sums = np.cumsum(np.ones(dataset.codes.shape[1]) if dataset.weights is None else dataset.weights)
        picked = sums.searchsorted((rng.permutation(n_rows) + 0.5) / n_rows * sums[-1])
        floats = dataset.as_floats()
        self.values = {variable: np.nan_to_num(floats[variable, picked]) for variable in members}
        self.inputs = {variable: inputs_of(self.model, variable, self.values, n_rows) for variable in members}
        is_label = ~dataset.is_continuous & ~np.isin(np.arange(len(floats)), list(dataset.levels))
        self._labels_seen = {variable: np.unique(floats[variable]) for variable in members if is_label[variable]}
        with np.errstate(all="ignore"):  # far values overflow
            self.noise = {
                v: noise_of(self.model, v, self.values[v], self.inputs[v], rng.random(n_rows)) for v in members
            }

    def lacks(self, variable: int, columns: dict[int, Array]) -> Array:
        """Mark the rows in which a parent has a label that this table never had."""
        labels = (u for u in self.model.dag[variable] if u in self._labels_seen)
        return np.asarray(np.any([~np.isin(columns[u], self._labels_seen[u]) for u in labels], axis=0))

    def respond(self, variable: int, columns: dict[int, Array]) -> Array:
        inputs = inputs_of(self.model, variable, columns, len(self.noise[variable]))
        is_same = (inputs == self.inputs[variable]).all(axis=0)
        if is_same.all():
            return self.values[variable]
        return np.where(is_same, self.values[variable], from_noise(self.model, variable, self.noise[variable], inputs))


def shapley_shares(
    dag: Dag, members: list[int], sides: list[Side], worth: Array | None, n_pairs: int, rng: np.random.Generator
) -> Array:
    """Return the share of each of the ``members``, which list parents first and end with the outcome.

    ``worth`` is the number for which each state of a discrete outcome stands. Each of ``n_pairs`` random orders is
    also taken backwards, which makes the average exact where mechanisms interact only in pairs.
    """
    n_rows = max(_LEAST_ROWS, *(side.rows.n_rows for side in sides))
    both, children = [_Mechanisms(side, members, n_rows, rng) for side in sides], children_of(dag)
    below = {variable: reached(children, variable) for variable in members}

    def mean(columns: dict[int, Array]) -> float:
        outcome = columns[members[-1]]
        return float(np.mean(outcome if worth is None else worth[outcome.astype(np.int64)]))

    def respond(variable: int, is_later: bool, columns: dict[int, Array]) -> Array:
        """Nothing shows that a mechanism changed for a label that only one table has, so that table's stands."""
        own, is_foreign = both[is_later].respond(variable, columns), both[is_later].lacks(variable, columns)
        return np.where(is_foreign, both[not is_later].respond(variable, columns), own) if is_foreign.any() else own

    shares = dict.fromkeys(members, 0.0)
    for forwards in (rng.permutation(members).tolist() for _ in range(n_pairs)):
        for order in (forwards, forwards[::-1]):
            columns, swapped = dict(both[0].values), set()
            for variable in order:
                before = mean(columns)
                swapped.add(variable)
                for member in filter(below[variable].__contains__, members):
                    columns[member] = respond(member, member in swapped, columns)
                shares[variable] += (mean(columns) - before) / (2 * n_pairs)
    return np.array(list(shares.values()))
