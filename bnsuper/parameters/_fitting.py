"""Estimating all the parameters of a DAG, from the rows in which each family is known."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

import numpy as np

from .._graphs._separation import without_edges
from .._utils._sizes import table_shapes
from .._utils._typing import Array, Dag, Label
from ..data._dataset import Dataset
from ..models._experience import Experience
from ..models._local import LocalModel
from ..models._network import Network
from ..stats.gaussian._least_squares import Regressions
from ._tables import fit_tables


def count_cells(dag: Dag, dataset: Dataset) -> Iterator[int]:
    """Yield the number of each variable's plain parameters."""
    n_states, is_continuous = dataset.n_states.tolist(), dataset.is_continuous.tolist()
    for child, parents in enumerate(dag):
        axes = [n_states[parent] for parent in parents if not (is_continuous[child] and is_continuous[parent])]
        yield math.prod(axes) * (len(parents) - len(axes) + 2 if is_continuous[child] else n_states[child])


def with_small_tables(dag: Dag, dataset: Dataset, kept: Collection[int] = ()) -> Dag:
    """Leave only its ``kept`` parents to each family that has more plain parameters than there are rows."""
    sizes = count_cells(dag, dataset)
    return [tuple(u for u in own if size <= dataset.n_rows or u in kept) for own, size in zip(dag, sizes)]


def among_varying(dag: Dag, varies: Array) -> Dag:
    """Drop the edges at constants."""
    constants = set(np.flatnonzero(~varies).tolist())
    return without_edges(dag, constants, constants)


def check_sizes(dag: Dag, dataset: Dataset, labels: Sequence[Label], chosen: Collection[int] = ()) -> None:
    """Refuse a DAG whose tables or regressions pass the limits. The ``chosen`` families have none."""
    table_shapes(without_edges(dag, into=chosen), dataset.n_states.tolist(), labels, set(dataset.continuous))


def fit_model(
    dag: Dag,
    dataset: Dataset,
    labels: Sequence[Label],
    prior: float | str,
    chosen: Mapping[int, LocalModel] = MappingProxyType({}),
    *,
    in_user_units: bool = True,
) -> Network:
    """Estimate tables, and regressions by maximum likelihood, but for the families that are ``chosen`` already.

    Those count only if they are not plain, so that every table gets the ``prior``.
    """
    chosen = {child: local for child, local in chosen.items() if not local.is_plain}
    n_states, cuts = np.where(dataset.is_continuous, 1, dataset.n_states), [np.empty(0)] * len(dag)
    continuous, parameters = set(dataset.continuous), {child: np.empty((0, 1)) for child in chosen}
    experience: dict[int, Experience] = {}
    if dataset.measurements is not None:
        check_sizes(dag, dataset, labels, chosen)
        families = {child: dag[child] for child in dataset.continuous if child not in chosen}
        regressions = Regressions(dataset, dataset.measurements, in_user_units)
        parameters |= regressions.fit(families)
        experience |= {child: Experience(*own) for child, own in regressions.experience.items()}
        scales = dataset.measurements.scales
        for parent in continuous.intersection(set().union(*without_edges(dag, into=continuous))):
            column, n_states[parent] = dataset.column_of[parent], dataset.n_states[parent]
            own = dataset.cuts[column]
            cuts[parent] = own if in_user_units else (own - scales.mean[column]) / scales.deviation[column]
    if len(parameters) < len(dag):
        counted, weights = fit_tables(
            without_edges(dag, into=parameters), replace(dataset, n_states=n_states), labels, prior
        )
        experience |= {child: Experience(own) for child, own in enumerate(weights) if child not in parameters}
        parameters = dict(enumerate(counted.all_tables())) | parameters
    tables = [parameters[variable] for variable in range(len(dag))]
    return Network(
        dag, n_states, dataset.is_continuous, cuts, tables, chosen, dataset.levels, {}, dataset.n_samples, experience
    )
