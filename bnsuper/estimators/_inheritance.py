"""How what one estimator knows of a table reaches those nested in it, and those after it.

An inheritance rides on copies of the inner estimators and survives ``clone``, so it passes through
Pipelines, grid searches and worker processes, and leaves their parameters as the user set them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import Binarizer, KBinsDiscretizer

from .._utils._checks import is_auto
from .._utils._nesting import is_estimator, steps_of
from .._utils._typing import Array, Label
from .._utils._warnings import listing, warn
from ..data._columns import column_labels, native_columns, read_column, used_levels
from ..data._encoding import Encoded, declared_states
from ..data._kinds import has_numeric_dtype, looks_continuous, read_continuous_argument
from ..learning._knowledge import Constraints, moved
from ..scores._criteria import DISCRETE_CRITERIA

Levels = Mapping[Label, Mapping[Any, float]]  # of each ordinal column: the number that each state stands for


def levels_in(data: Encoded) -> Levels:
    return {data.labels[j]: dict(zip(data.states[j], listed.tolist())) for j, listed in data.dataset.levels.items()}


def with_levels(data: Encoded, known: Levels) -> Encoded:
    """Give the discrete columns the levels that are known for all their states."""
    levels = {
        j: np.array([known[label][state] for state in states])
        for j, (label, states) in enumerate(zip(data.labels, data.states))
        if label in known and len(states) > 1 and known[label].keys() >= set(states)
    }
    return replace(data, dataset=replace(data.dataset, levels={**data.dataset.levels, **levels})) if levels else data


@dataclass(frozen=True, eq=False)
class Inheritance:
    labels: tuple[Label, ...] = ()  # of the table that the rest describes
    categories: Mapping[Label, tuple[Any, ...]] = field(default_factory=dict)
    continuous: Any = None  # None, "auto" or a mask
    binding: Constraints | None = None  # from an earlier step
    advice: Constraints | None = None  # from an outer search, which itself sees that they hold
    is_settled: bool = False  # the mask was chosen for all these columns, and an heir's "auto" follows it
    has_target: bool = False  # a predictor added the last column, and has read the heir's own `continuous`
    is_preprocessed: bool = False
    is_binned: bool = False
    levels: Levels = field(default_factory=dict)  # which recoding a table or resampling its rows would lose

    @classmethod
    def of(cls, data: Encoded, **others: Any) -> Self:
        is_decided = data.are_kinds_given or (data.dataset.continuous and not data.could_be_states)
        return cls(
            data.labels,
            data.declared,
            data.dataset.is_continuous if is_decided else None,
            is_settled=data.are_kinds_given,
            levels=levels_in(data),
            **others,
        )

    def on(self, labels: tuple[Label, ...]) -> "Inheritance":
        """Describe a table with these labels instead."""
        if labels == self.labels:
            return self
        is_numbered = labels in (tuple(range(len(labels))), tuple(f"x{j}" for j in range(len(labels))))
        by_position = is_numbered and len(labels) == len(self.labels) and set(labels) != set(self.labels)
        position = {label: j for j, label in enumerate(labels)}
        places = [j if by_position else position.get(label, -1) for j, label in enumerate(self.labels)]
        new_label = {old: labels[j] for old, j in zip(self.labels, places) if j >= 0}
        continuous, described = self.continuous, list(self.categories)
        if isinstance(continuous, np.ndarray):
            described += [label for label, is_it in zip(self.labels, continuous) if is_it]
            continuous = np.isin(np.arange(len(labels)), np.array(places)[continuous])
        if len(new_label) < len(labels) and (lost := [label for label in described if label not in new_label]):
            warn(
                f"Preprocessing renames or drops {listing(lost)}, so what categories and continuous say of them is "
                "lost. Give those parameters to the step after it."
            )
        return replace(
            self,
            labels=labels,
            categories={new_label[old]: states for old, states in self.categories.items() if old in new_label},
            levels={new_label[old]: numbers for old, numbers in self.levels.items() if old in new_label},
            continuous=continuous,
            is_settled=self.is_settled and len(new_label) == len(labels),
            binding=moved(self.binding, places, len(labels)),
            advice=moved(self.advice, places, len(labels)),
        )

    def fitted_to(self, table: Any) -> "Inheritance":
        """Describe this table, without what no longer holds of columns that preprocessing recoded or binned."""
        new = self.on(column_labels(table))
        if not new.is_preprocessed:
            return new
        categories, has_mask = dict(new.categories), isinstance(new.continuous, np.ndarray)
        continuous = new.continuous.copy() if has_mask else new.continuous
        for j, (label, native) in enumerate(zip(new.labels, native_columns(table))):
            if label in categories and not set(used_levels(read_column(native, label))) <= set(categories[label]):
                del categories[label]
            if has_mask and continuous[j] and new.is_binned:
                levels = used_levels(read_column(native, label)) if has_numeric_dtype(native) else []
                continuous[j] = looks_continuous(levels, label)
        return replace(
            new, categories=categories, continuous=continuous, levels={}, is_preprocessed=False, is_binned=False
        )

    def arguments(self, categories: Any = "auto", continuous: Any = None) -> tuple[Any, Any]:
        """Return the ``categories`` and ``continuous`` of an heir, whose own come first."""
        own = declared_states(categories, self.labels, self.has_target)
        if continuous is None or self.has_target or (self.is_settled and is_auto(continuous)):
            continuous = self.continuous
            if isinstance(continuous, np.ndarray) and not self.has_target:
                continuous = continuous & [label not in own for label in self.labels]
        return {**self.categories, **own}, continuous


class Heir(BaseEstimator):
    _inheritance = Inheritance()
    _levels: Levels = MappingProxyType({})  # of the table that it was fitted to
    _preprocesses = False  # it bins the table, and sends no carrier

    def __sklearn_clone__(self) -> Self:
        copy = super().__sklearn_clone__()
        if "_inheritance" in vars(self):
            copy._inheritance = self._inheritance
        return copy


def parts_of(value: Any) -> Iterator[Any]:
    """Yield what a foreign estimator or a container holds: steps, an inner estimator, the candidates of a grid."""
    if is_estimator(value):
        yield from () if isinstance(value, FrozenEstimator) else value.get_params(deep=False).values()
    elif isinstance(value, list | tuple | dict):
        yield from value.values() if isinstance(value, dict) else value


def _bins(step: Any) -> bool:
    if isinstance(step, Heir):
        return step._preprocesses
    return isinstance(step, KBinsDiscretizer | Binarizer) or any(map(_bins, parts_of(step)))


def bequeath(value: Any, inheritance: Inheritance) -> None:
    """Give the inheritance to our outermost estimators in ``value``. They pass it on when they are fitted."""
    if isinstance(value, Heir):
        value._inheritance = inheritance
    elif hasattr(value, "steps") and not isinstance(value, FrozenEstimator):
        for step in filter(is_estimator, (step for _, step in value.steps)):
            bequeath(step, inheritance)
            if _bins(step) or not all(isinstance(inner, Heir) for inner in steps_of(step)):
                inheritance = replace(inheritance, is_preprocessed=True, is_binned=inheritance.is_binned or _bins(step))
    else:
        for part in parts_of(value):
            bequeath(part, inheritance)


def heir_of(estimator: Any, inheritance: Inheritance) -> Any:
    """Return an unfitted copy that has the inheritance."""
    estimator = clone(estimator)
    bequeath(estimator, inheritance)
    return estimator


def settle_kinds(
    value: Any, labels: tuple[Label, ...], is_continuous: Array, levels: Levels, *, of_bins: bool = False
) -> None:
    """Make our learners in ``value``, or else our binning steps, keep these kinds on any share of the rows."""
    if not isinstance(value, Heir):
        for part in parts_of(value):
            settle_kinds(part, labels, is_continuous, levels, of_bins=of_bins)
    elif value._preprocesses == of_bins:
        known = replace(value._inheritance, continuous=None).on(labels)
        value._inheritance = replace(known, continuous=is_continuous, levels=levels, is_settled=True, is_binned=False)


def own_values(estimator: Any, name: str) -> list[Any]:
    """Return what ``categories`` or ``continuous`` is set to in our estimators, however deep."""
    inner = [value for key, value in estimator.get_params().items() if is_estimator(value)]
    values = (getattr(heir, name, None) for heir in [estimator, *inner] if isinstance(heir, Heir))
    return [value for value in values if value is not None and not (name == "categories" and is_auto(value))]


def needs_states(estimator: Any) -> bool:
    """Tell whether one of our estimators, however deep, has a criterion that cannot score measurements."""
    return any(criterion in DISCRETE_CRITERIA for criterion in own_values(estimator, "criterion"))


def check_same_kinds(labels: Sequence[Label], first: Any, second: Any) -> None:
    first, second = (read_continuous_argument(mask, labels) for mask in (first, second))
    if disputed := [labels[j] for j in np.flatnonzero(first != second).tolist()]:
        raise ValueError(
            f"continuous is set more than once, in this estimator or those inside it, and the values disagree on "
            f"{listing(disputed)}. Set it once."
        )
