"""Estimating a network from rows that belong to units: its families for a new unit, and those for a known one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from .._utils._typing import Dag, Label
from ..data._dataset import Dataset
from ..data._families import known_family
from ..data._floats import with_floats
from ..models._local import LocalModel
from ..models._network import Network
from ..models._shrunken import fit_with_units
from ..models._unit_offsets import UnitOffsets
from ..scores._criteria import Criterion
from ..scores._score import Score
from ..scores._units import UnitScore
from ..stats._statistics import Statistics
from ..stats.offsets._fitting import variance_ratio
from ._choosing import as_searched, fit_network

_LEAST_RATIO = 0.5  # of the variance between units to that within; below it, the other columns tell more of a gap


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


def with_levels_kept(completed: Dataset, observed: Dataset) -> Dataset:
    """Give completed rows their units. Where those differ much, fill a gap from another row of its unit instead.

    The draws know nothing of units, and would put the variation between them inside each.
    """
    if (units := observed.units) is None:
        return completed
    known, rng = observed.as_floats(), np.random.default_rng(0)
    values = completed.as_floats()
    for variable in np.flatnonzero(observed.has_missing & (observed.n_states > 1)).tolist():
        donors = np.flatnonzero(~np.isnan(known[variable]))
        donors = donors[np.argsort(units.codes[donors], kind="stable")]
        if variance_ratio(rankdata(known[variable, donors]), units.codes[donors]) < _LEAST_RATIO:
            continue
        counts, owners = (
            np.bincount(units.codes[donors], minlength=units.n_units),
            np.tile(units.codes, completed.n_copies),
        )
        gaps = np.flatnonzero(np.tile(np.isnan(known[variable]), completed.n_copies) & (counts[owners] > 0))
        picked = donors[(counts.cumsum() - counts)[owners[gaps]] + rng.integers(counts[owners[gaps]])]
        values[variable, gaps] = known[variable, picked]
    scales = completed.measurements and completed.measurements.observed
    return replace(with_floats(completed, values, scales), units=units)


def _with_offsets(
    dag: Dag, child: int, completed: Statistics, observed: Dataset, criterion: Criterion
) -> LocalModel | None:
    """Drawn values would weaken the slopes, so a family is fitted to the rows that know it, if they are enough."""
    statistics, members, parents = completed, [*dag[child], child], list(dag[child])
    if observed.has_missing[members].any() and (observed.n_states[members] > 1).all():
        family = known_family(observed, members)
        is_varied = family.n_rows > 0 and (np.ptp(family.as_floats(), axis=1) > 0).all()
        if is_varied and 2 * family.n_rows >= known_family(observed, [child]).n_rows:
            statistics, child, parents = criterion.counted(Statistics(family)), len(parents), list(range(len(parents)))
    return fit_with_units(statistics, child, parents, criterion.penalty(statistics))


def fit_units(
    dag: Dag,
    completed: Dataset,
    observed: Dataset,
    labels: Sequence[Label],
    criterion: Criterion,
    searched: Score | None = None,
) -> tuple[Network, UnitOffsets]:
    """``searched`` is the criterion's score of the completed rows, if there is one."""
    statistics = searched.statistics if isinstance(searched, UnitScore) else Statistics(as_searched(dag, completed))
    statistics, units = criterion.counted(statistics), completed.units
    assert units is not None
    varying = np.flatnonzero(~units.is_constant & (statistics.dataset.n_states > 1)).tolist()
    families = {v: own for v in varying if (own := _with_offsets(dag, v, statistics, observed, criterion)) is not None}
    constant, sizes = frozenset(np.flatnonzero(units.is_constant).tolist()), np.bincount(units.codes)
    offsets = UnitOffsets(units.column, tuple(units.labels), sizes, constant, families)
    return fit_network(dag, _for_new_units(completed), labels, criterion), offsets
