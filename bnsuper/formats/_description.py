"""All that readers and writers know of a network."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from .._utils._typing import Array, Dag, Label
from ..models._experience import Experience
from ..models._guard import Guard
from ..models._local import LocalModel, Plain
from ..models._unit_offsets import UnitOffsets


class Description(NamedTuple):
    """Each list has an entry for each variable. The numbers are laid out as in `Network`."""

    names: list[Label]
    states: list[tuple[Any, ...]]
    parents: Dag  # in the order of the table's axes
    parameters: list[Array]  # a row per configuration of the parents, the last of which varies fastest
    cuts: Mapping[int, Array] = MappingProxyType({})  # its keys are the positions of the continuous variables
    settled: frozenset[tuple[int, int]] = frozenset()  # the (parent, child) edges whose direction knowledge gives
    dtypes: Mapping[int, Any] = MappingProxyType({})  # by position, of booleans, ranks and dates
    chosen: Mapping[int, LocalModel] = MappingProxyType({})
    levels: Mapping[int, Array] = MappingProxyType({})
    guards: Mapping[int, Guard] = MappingProxyType({})
    shaped: frozenset[tuple[int, int]] = frozenset()  # the edges whose direction a curve or a shaped error gives
    tiers: Mapping[int, int] = MappingProxyType({})  # by position, of the variables that knowledge put in one
    units: UnitOffsets | None = None
    hidden: frozenset[int] = frozenset()  # the variables that no row of the fit knew
    n_samples: float | None = None
    experience: Mapping[int, Experience] = MappingProxyType({})


def nearest_plain(local: LocalModel, label: Label) -> Plain:
    try:
        return local.nearest_plain()
    except ValueError as error:
        raise ValueError(f"The {local.name} model of {label!r} has no plain form. {error}") from None
