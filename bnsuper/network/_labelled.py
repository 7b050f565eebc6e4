"""A network with its labels: the parts that every use of it needs."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._graphs._arguments import positions_of
from .._utils._typing import Array, Dag, Label
from .._utils._warnings import listing
from ..data._columns import as_index, as_table, column_labels
from ..data._new_rows import encode_as
from ..formats._description import Description
from ..inference._engine import Engine
from ..inference._model import Model


class Labelled:
    def __init__(self, states: Mapping[Label, tuple[Any, ...]], dag: Dag, model: Model) -> None:
        self.labels, self.states, self.dag, self.model = tuple(states), dict(states), dag, model

    def __getstate__(self) -> dict[str, Any]:
        return {name: self.__dict__[name] for name in ("labels", "states", "dag", "model")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # joblib may hand the arrays back as read-only memory maps, for which kernels compile anew.
        self.__dict__.update(state, model=Model(*map(np.array, state["model"])))

    @cached_property
    def parents(self) -> dict[Label, tuple[Label, ...]]:
        return {label: tuple(self.labels[i] for i in parents) for label, parents in zip(self.labels, self.dag)}

    @cached_property
    def engine(self) -> Engine:
        return Engine(self.model)

    def position(self, variable: Label, name: str) -> int:
        return positions_of([variable], self.labels, name)[0]

    def index(self, variable: Label) -> pd.Index:
        return as_index(self.states[variable], variable)

    def align(self, X: Any, target: Label | None = None) -> tuple[Any, dict[Label, Label]]:
        """Return the table, and for each variable the label that its column would have there."""
        table = as_table(X)
        labels = column_labels(table)
        if isinstance(table, np.ndarray):
            if len(labels) != len(self.labels):
                raise ValueError(
                    f"X has {len(labels)} columns, but the network has {len(self.labels)} variables. An array "
                    "needs them all, in order; a frame is matched by label."
                )
            return table, dict(zip(self.labels, labels))
        absent = [variable for variable in self.labels if variable not in labels and variable != target]
        strangers = [label for label in labels if label not in self.states]
        if absent and strangers:  # together they suggest a misspelling
            raise ValueError(
                f"X has columns that the network lacks ({listing(strangers)}) and lacks variables that it has "
                f"({listing(absent)}). Rename the former, or drop them."
            )
        return table, dict(zip(self.labels, self.labels))

    def encode(self, table: Any, columns: Mapping[Label, Label], unseen: Array | None = None) -> Array:
        return encode_as(table, {columns[variable]: states for variable, states in self.states.items()}, unseen)

    @property
    def edges(self) -> list[tuple[Label, Label]]:
        pairs = sorted((parent, child) for child, parents in enumerate(self.dag) for parent in parents)
        return [(self.labels[parent], self.labels[child]) for parent, child in pairs]

    def cpt(self, variable: Label) -> pd.DataFrame:
        table = self.model.table(self.position(variable, "cpt"))
        parents = [self.index(parent) for parent in self.parents[variable]]
        parents = [index if len(index) else pd.Index([np.nan], name=index.name) for index in parents]
        rows = pd.MultiIndex.from_product(parents) if len(parents) > 1 else parents[0] if parents else None
        return pd.DataFrame(table[:, : len(self.states[variable])].copy(), rows, self.index(variable))

    def markov_blanket(self, variable: Label) -> list[Label]:
        position = self.position(variable, "markov_blanket")
        families = [{child, *parents} for child, parents in enumerate(self.dag)]
        blanket = set().union(*(family for family in families if position in family)) - {position}
        return [self.labels[i] for i in sorted(blanket)]

    def __repr__(self) -> str:
        families = [
            f"  {variable}" + (f" <- {', '.join(map(str, parents))}" if parents else "")
            for variable, parents in self.parents.items()
        ]
        if len(families) > 50:
            families[40:] = [f"  ... and {len(families) - 40} more"]
        heading = f"BayesianNetwork with {len(self.labels)} variables and {sum(map(len, self.dag))} edges"
        return "\n".join([heading, *families])

    def describe(self) -> Description:
        tables = [self.model.table(i) for i in range(len(self.dag))]
        return Description(list(self.labels), list(self.states.values()), self.dag, tables)
