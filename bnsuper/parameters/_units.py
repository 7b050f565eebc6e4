"""Estimating a network from rows that belong to units: its families for a new unit, and those for a known one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._utils._typing import Dag, Label
from ..data._dataset import Dataset
from ..models._network import Network
from ..models._shrunken import fit_with_units
from ..models._unit_offsets import UnitOffsets
from ..scores._criteria import Criterion
from ..scores._score import Score
from ..scores._units import UnitScore
from ..stats._statistics import Statistics
from ._choosing import as_searched, fit_network


def _for_new_units(dataset: Dataset) -> Dataset:
    """A variable that is constant within units learns from one row of each, as if the others had been set."""
    units, pooled = dataset.units, replace(dataset, units=None)
    assert units is not None
    if not (is_constant := units.is_constant & (dataset.n_states > 1)).any() or units.n_units == dataset.n_rows:
        return pooled
    is_repeat = np.ones(dataset.n_rows, np.bool_)
    is_repeat[units.one_row_each()] = False
    is_set = is_constant[:, None] & np.tile(is_repeat, dataset.n_copies)
    return replace(pooled, is_set=is_set if dataset.is_set is None else is_set | dataset.is_set)


def fit_units(
    dag: Dag, dataset: Dataset, labels: Sequence[Label], criterion: Criterion, searched: Score | None = None
) -> tuple[Network, UnitOffsets]:
    """Take complete rows. ``searched`` is the criterion's score of them, if there is one."""
    statistics = searched.statistics if isinstance(searched, UnitScore) else Statistics(as_searched(dag, dataset))
    statistics = criterion.counted(statistics)
    penalty, families = criterion.penalty(statistics), {}
    for child, parents in enumerate(dag):
        if (local := fit_with_units(statistics, child, parents, penalty)) is not None:
            families[child] = local
    units = dataset.units
    assert units is not None
    constant, sizes = frozenset(np.flatnonzero(units.is_constant).tolist()), np.bincount(units.codes)
    offsets = UnitOffsets(units.column, tuple(units.labels), sizes, constant, families)
    return fit_network(dag, _for_new_units(dataset), labels, criterion), offsets
