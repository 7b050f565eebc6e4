"""A network with its labels: the parts that every use of it needs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._graphs._arguments import positions_of
from .._utils._typing import Array, Dag, Label
from .._utils._warnings import listing, warn
from ..data._columns import as_index, as_table, column_labels
from ..data._dates import Dates
from ..data._dtypes import decode, dtypes_to_keep
from ..formats._description import Description, nearest_plain
from ..inference._engine import Engine
from ..inference._general_engine import GeneralEngine
from ..inference._mixed_engine import MixedEngine
from ..inference._table_engine import TableEngine
from ..models._local import Plain
from ..models._network import Network
from ..models._unit_offsets import UnitOffsets


def _bins(cuts: Array, label: Label) -> pd.Index:
    """Show a midpoint such as 12.364999999999998 as 12.365."""
    short = np.array([float(f"{cut:.10g}") for cut in cuts])
    shown = np.where(np.isclose(short, cuts, rtol=1e-13, atol=0), short, cuts)
    return pd.IntervalIndex.from_breaks([-np.inf, *(shown if (np.diff(shown) > 0).all() else cuts), np.inf], name=label)


class Labelled:
    def __init__(
        self,
        states: Mapping[Label, tuple[Any, ...]],
        dag: Dag,
        model: Network,
        settled: Iterable[tuple[int, int]] = (),
        dtypes: Mapping[int, Any] | None = None,
        shaped: Iterable[tuple[int, int]] = (),
        tiers: Iterable[tuple[int, int]] = (),
        units: UnitOffsets | None = None,
        hidden: Iterable[int] = (),
    ) -> None:
        """``settled``, ``dtypes``, ``shaped``, ``hidden`` and the items of ``tiers`` are as in `Description`."""
        self.labels, self.states, self.dag, self.model = tuple(states), dict(states), dag, model
        self.settled, self.dtypes, self.shaped = frozenset(settled), dict(dtypes or {}), frozenset(shaped)
        self.tiers, self.units, self.hidden = dict(tiers), units, frozenset(hidden)

    def __getstate__(self) -> dict[str, Any]:
        kept = "labels", "states", "dag", "model", "settled", "dtypes", "shaped", "tiers", "units", "hidden"
        return {name: self.__dict__[name] for name in kept}

    def with_model(self, model: Network) -> "Labelled":
        """The model must have the same DAG."""
        marks = self.settled, self.dtypes, self.shaped, self.tiers.items()
        return Labelled(self.states, self.dag, model, *marks, self.units, self.hidden)

    def add_dtypes(self, of_features: Mapping[int, Any], target: Any) -> None:
        """Take the dtypes of a predictor's features, and that of the array of its target, the last variable."""
        label = self.labels[-1]
        target = np.asarray(target) if type(target) is pd.arrays.NumpyExtensionArray else target
        of_target = dtypes_to_keep([target], [label], [self.states[label]])
        self.dtypes = {**self.dtypes, **of_features, **{len(self.labels) - 1: dtype for dtype in of_target.values()}}

    @property
    def is_continuous(self) -> Array:
        return self.model.is_continuous

    @property
    def directed(self) -> frozenset[tuple[int, int]]:
        """The edges whose direction is known, whatever the v-structures say."""
        return self.settled | self.shaped

    @property
    def continuous(self) -> list[Label]:
        return [self.labels[i] for i in np.flatnonzero(self.is_continuous)]

    @property
    def observed(self) -> list[Label]:
        return [label for position, label in enumerate(self.labels) if position not in self.hidden]

    def dates(self, position: int) -> Dates | None:
        """Return the form of a continuous variable's dates, if that is what it holds."""
        return self.dtypes.get(position) if self.is_continuous[position] else None

    def measurements(self, position: int, values: Array) -> Any:
        """Return values of a continuous variable as the user knows them."""
        return decode(values, None, self.dates(position))

    def plain(self, position: int) -> Plain:
        """Return a variable's nearest table or regressions."""
        return nearest_plain(self.model.local(position), self.labels[position])

    def warn_if_approximate(self, positions: Iterable[int], method: str) -> None:
        if inexact := [self.labels[i] for i in positions if not self.model.local(i).is_exactly_plain]:
            warn(
                f"{method} gives only an approximation of the model of {listing(inexact)}: the nearest table or linear "
                "regression. The network's own answers do not use it. To avoid this, fit with local_models='plain'."
            )

    @cached_property
    def parents(self) -> dict[Label, tuple[Label, ...]]:
        return {label: tuple(self.labels[i] for i in parents) for label, parents in zip(self.labels, self.dag)}

    @cached_property
    def engine(self) -> Engine:
        if self.model.is_plain and not self.is_continuous.any():
            return TableEngine(self.model)
        return MixedEngine(self.model) if self.model.is_plain else GeneralEngine(self.model)

    @cached_property
    def _indexes(self) -> dict[int, pd.Index]:
        return {}

    @cached_property
    def _derived(self) -> dict[Any, "Labelled"]:
        return {}

    def derived(self, make: Callable[["Labelled"], "Labelled"]) -> "Labelled":
        """Return ``make(self)``, built once, so that it keeps its engine."""
        if make not in self._derived:
            self._derived[make] = make(self)
        return self._derived[make]

    def index_at(self, position: int) -> pd.Index:
        """Return `index`, built once, since that can take longer than the inference."""
        if position not in self._indexes:
            self._indexes[position] = self.index(self.labels[position])
        return self._indexes[position].view()

    def position(self, variable: Label, name: str) -> int:
        return positions_of([variable], self.labels, name)[0]

    def index(self, variable: Label) -> pd.Index:
        return as_index(self.states[variable], variable)

    def align(self, X: Any, target: Label | None = None) -> tuple[Any, dict[Label, Label]]:
        """Return the table, and for each variable the label that its column would have there."""
        table = as_table(X)
        labels = column_labels(table)
        if self.units is not None and self.units.column in labels:
            if isinstance(table, np.ndarray) and len(labels) == len(self.labels):
                raise ValueError(f"X needs the unit in column {self.units.column}, beside a column for each variable.")
            labels = tuple(label for label in labels if label != self.units.column)
        if isinstance(table, np.ndarray):
            if len(labels) == len(self.observed):
                return table, {variable: object() for variable in self.labels} | dict(zip(self.observed, labels))
            if len(labels) != len(self.labels):
                raise ValueError(
                    f"X has {len(labels)} columns, but the network has {len(self.labels)} variables. An array "
                    "needs them all, in order; a frame is matched by label."
                )
            return table, dict(zip(self.labels, labels))
        absent = [variable for variable in self.observed if variable not in labels and variable != target]
        strangers = [label for label in labels if label not in self.states]
        if absent and strangers:  # together they suggest a misspelling
            raise ValueError(
                f"X has columns that the network lacks ({listing(strangers)}) and lacks variables that it has "
                f"({listing(absent)}). Rename the former, or drop them."
            )
        return table, dict(zip(self.labels, self.labels))

    def extended(self, states: Mapping[Label, tuple[Any, ...]], dag: Dag, tables: Sequence[Array]) -> "Labelled":
        """Add temporary variables after the user's. Those without states are continuous."""
        model, sizes = self.model, np.array(list(map(len, states.values())))
        model = replace(
            model,
            dag=[*model.dag, *dag],
            n_states=np.append(model.n_states, sizes.clip(1)),
            is_continuous=np.append(model.is_continuous, sizes == 0),
            cuts=[*model.cuts, *[np.empty(0)] * len(dag)],
            parameters=[*model.parameters, *tables],
        )
        return Labelled({**self.states, **states}, model.dag, model, dtypes=self.dtypes)

    @property
    def edges(self) -> list[tuple[Label, Label]]:
        pairs = sorted((parent, child) for child, parents in enumerate(self.dag) for parent in parents)
        return [(self.labels[parent], self.labels[child]) for parent, child in pairs]

    def cpt(self, variable: Label) -> pd.DataFrame:
        position = self.position(variable, "cpt")
        is_slope = self.is_continuous & self.is_continuous[position]
        table, cuts = self.plain(position)
        self.warn_if_approximate([position], "cpt")
        parents = [
            _bins(own_cuts, self.labels[parent]) if self.is_continuous[parent] else self.index_at(parent)
            for parent, own_cuts in zip(self.dag[position], cuts)
            if not is_slope[parent]
        ]
        parents = [index if len(index) else pd.Index([np.nan], name=index.name) for index in parents]
        rows = pd.MultiIndex.from_product(parents) if len(parents) > 1 else parents[0] if parents else None
        slopes = [self.labels[parent] for parent in self.dag[position] if is_slope[parent]]
        columns = as_index(["intercept", *slopes, "std"], variable) if is_slope[position] else self.index(variable)
        return pd.DataFrame(table[:, : len(columns)].copy(), rows, columns)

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
        counts = {"continuous": len(self.continuous), "hidden": len(self.hidden)}
        kinds = ", ".join(f"{count} {kind}" for kind, count in counts.items() if count)
        kinds = kinds and f" ({kinds})"
        heading = f"BayesianNetwork with {len(self.labels)} variables{kinds} and {sum(map(len, self.dag))} edges"
        return "\n".join([heading, *families])

    def describe(self) -> pd.DataFrame:
        with_offsets = {} if self.units is None else self.units.families
        models = [with_offsets.get(v) or self.model.local(v) for v in range(len(self.dag))]
        columns = {
            "type": np.where(self.is_continuous, "continuous", "discrete").tolist(),
            "parents": list(self.parents.values()),
            "model": [local.name for local in models],
            "n_parameters": [local.n_parameters for local in models],
        }
        return pd.DataFrame(columns, as_index(self.labels, "variable"))

    def description(self) -> Description:
        model, names, states = self.model, list(self.labels), list(self.states.values())
        cuts = {i: model.cuts[i] for i in np.flatnonzero(self.is_continuous).tolist()}
        plain = Description(
            names, states, self.dag, model.parameters, cuts, self.settled, self.dtypes, tiers=self.tiers
        )
        plain = plain._replace(hidden=self.hidden, n_samples=model.n_samples, experience=model.experience)
        return plain._replace(
            chosen=model.chosen, levels=model.levels, guards=model.guards, shaped=self.shaped, units=self.units
        )
