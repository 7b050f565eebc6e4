"""Numbers that are no state of their variable, but that some of its children can use, since they read it by value.

Those children get a new parent in a temporary network: a continuous root that holds the number. The variable itself
is unknown there, and is summed out of its own family and those of its other children.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._utils._typing import Array, Label
from .._utils._warnings import warn
from ..data._kinds import as_float, is_quantity
from ..data._new_rows import NUMBERS_ADVICE, name_values
from ..models._local import LocalModel
from ._labelled import Labelled


class _NumberOf:
    """The label of a temporary root."""

    def __init__(self, variable: Label) -> None:
        self.variable = variable

    def __repr__(self) -> str:
        return repr(self.variable)


class AnyNumber(LocalModel):
    """The model of a temporary root, which is always known, and adds nothing to a log-density."""

    def log_density(self, values: Array, inputs: Array) -> Array:
        return np.zeros(len(values))


class _ByNumber:
    """Stands for a local model, some of whose inputs are numbers already."""

    is_exactly_plain = False

    def __init__(self, local: LocalModel, places: Collection[int]) -> None:
        self._local, self.by_value = local, tuple(place for place in local.by_value if place not in places)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._local, name)


def read_by_value(network: Labelled) -> list[int]:
    """Return the variables whose own values, and not mere ranks, some child reads."""
    model, states = network.model, list(network.states.values())
    parents = {model.dag[child][place] for child, local in model.chosen.items() for place in local.by_value}
    return [
        parent
        for parent in sorted(parents)
        if all(
            is_quantity(state) and as_float(state) == level
            for state, level in zip(states[parent], model.levels[parent])
        )
    ]


def with_roots(network: Labelled, variables: Sequence[int], imposed: Collection[int] = ()) -> Labelled:
    """Add a root for each of ``variables``, in order. Those that were ``imposed`` lose their own parents."""
    model, root_of = network.model, {variable: len(network.dag) + k for k, variable in enumerate(variables)}
    dag, parameters = list(model.dag), list(model.parameters)
    chosen: dict[int, Any] = dict(model.chosen)
    for child, local in model.chosen.items():
        if places := [place for place in local.by_value if dag[child][place] in root_of]:
            dag[child] = tuple(
                root_of[parent] if place in places else parent for place, parent in enumerate(dag[child])
            )
            chosen[child] = _ByNumber(local, places)
    for variable in imposed:
        dag[variable], parameters[variable] = (), np.full((1, model.n_states[variable]), 1 / model.n_states[variable])
        chosen.pop(variable, None)
    chosen |= dict.fromkeys(root_of.values(), AnyNumber())
    model = replace(model, dag=dag, parameters=parameters, chosen=chosen)
    rewired = Labelled(network.states, dag, model, dtypes=network.dtypes)
    roots: dict[Label, tuple[Any, ...]] = {_NumberOf(network.labels[variable]): () for variable in variables}
    return rewired.extended(roots, [()] * len(roots), [np.empty((0, 1))] * len(roots))


def warn_of_partial_use(source: str, numbers: Mapping[Label, list[Any]]) -> None:
    warn(
        f"{source} holds numbers that the network lacks, in columns that it reads as labels: {name_values(numbers)}. "
        "The families that read such a column by value use them, but the answer also depends on families from which "
        f"they are summed out like missing values. {NUMBERS_ADVICE}"
    )
