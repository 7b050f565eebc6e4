"""One family of a dataset, as a dataset of its own."""

import numpy as np

from .._utils._typing import Array
from ._dataset import Dataset
from ._measurements import Measurements


def known_family(dataset: Dataset, variables: list[int], is_kept: Array | bool = True) -> Dataset:
    """Cut out a family, in the kept rows that know it all. Its child is last, and the units keep their numbers."""
    codes, columns = dataset.codes[variables].astype(np.int16), dataset.column_of[variables]
    is_known, measured = (codes >= 0).all(axis=0) & is_kept, columns[columns >= 0]
    values = None if dataset.measurements is None or not len(measured) else dataset.measurements.values[measured]
    if values is not None:
        is_known &= ~np.isnan(values).any(axis=0)
    weights, is_set = None if dataset.weights is None else dataset.weights[is_known], None
    if dataset.is_set is not None and (own := dataset.is_set[variables[-1], is_known]).any():
        is_set = np.vstack([np.zeros((len(variables) - 1, len(own)), np.bool_), own])
    units = dataset.units and dataset.units._replace(
        codes=dataset.units.codes[is_known], is_constant=dataset.units.is_constant[variables]
    )
    return Dataset(
        codes.compress(is_known, axis=1),
        dataset.n_states[variables],
        continuous=tuple(np.flatnonzero(columns >= 0).tolist()),
        measurements=None if values is None else Measurements(values.compress(is_known, axis=1), None, weights),
        cuts=tuple(dataset.cuts[column] for column in measured),
        weights=weights,
        is_set=is_set,
        levels={place: dataset.levels[v] for place, v in enumerate(variables) if v in dataset.levels},
        units=units,
    )
