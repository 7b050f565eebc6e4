"""A network without labels: a DAG, and a local model for each variable."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from .._utils._typing import Array, Dag
from ._experience import Experience
from ._guard import Guard
from ._linear import Linear
from ._local import LocalModel, Signature
from ._table import Table


@dataclass(frozen=True, eq=False)
class Network:
    """Each list or array has an entry for each variable. Numbers are in the user's units.

    The plain families lie in ``parameters``, as `Table` and `Linear` lay them out, where the exact engines read
    them. The others are in ``chosen``, and their parameters have no rows.
    """

    dag: Dag
    n_states: Array  # of a continuous variable, its bins: one more than its cuts
    is_continuous: Array
    cuts: list[Array]  # rising, and a value on one is in the bin below; empty unless it has a discrete child
    parameters: list[Array]
    chosen: Mapping[int, LocalModel] = field(default_factory=dict)
    levels: Mapping[int, Array] = field(default_factory=dict)  # as in `Dataset`
    guards: Mapping[int, Guard] = field(default_factory=dict)  # of measurements, for scoring and drawing rows
    n_samples: float | None = None  # that it was fitted to, if that is known
    experience: Mapping[int, Experience] = field(default_factory=dict)  # of the plain families, if so

    @property
    def is_plain(self) -> bool:
        return not self.chosen

    def signature(self, variable: int) -> Signature:
        own, *others = (0 if self.is_continuous[v] else int(self.n_states[v]) for v in (variable, *self.dag[variable]))
        return Signature(own, tuple(others))

    def local(self, variable: int) -> LocalModel:
        if variable in self.chosen:
            return self.chosen[variable]
        if self.is_continuous[variable]:
            return Linear(self.parameters[variable], self.signature(variable).parent_states)
        parents = self.dag[variable]
        sizes, cuts = tuple(int(self.n_states[p]) for p in parents), tuple(self.cuts[p] for p in parents)
        return Table(self.parameters[variable], sizes, cuts)

    def as_inputs(self, variable: int, inputs: Array) -> Array:
        """Turn known floats of shape (parent, row), in place, into what a variable's local model takes."""
        parents = self.dag[variable]
        for place in self.chosen[variable].by_value if variable in self.chosen else ():
            inputs[place] = self.levels[parents[place]][inputs[place].astype(np.int64)]
        return inputs

    def snapped(self, variable: int, draws: Array) -> Array:
        """Move the draws of a guarded linear regression to values that its column could hold. Others need no help."""
        return self.guards[variable].snap(draws) if variable in self.guards and variable not in self.chosen else draws

    def with_plain(self, variables: Iterable[int]) -> "Network":
        """Put their nearest plain models in the place of some ``chosen`` families. That may build huge tables."""
        parameters, cuts, chosen = list(self.parameters), list(self.cuts), dict(self.chosen)
        for variable in variables:
            parameters[variable], own_cuts = chosen.pop(variable).nearest_plain()
            for parent, listed in zip(self.dag[variable], own_cuts):
                if len(listed):
                    assert not len(cuts[parent]) or np.array_equal(cuts[parent], listed)
                    cuts[parent] = listed
        n_states = np.where(self.is_continuous, [len(listed) + 1 for listed in cuts], self.n_states)
        return replace(self, n_states=n_states, cuts=cuts, parameters=parameters, chosen=chosen)
