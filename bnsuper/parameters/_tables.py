"""Estimating a network's parameters from complete families."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import gammaln, softmax

from .._runtime._jit import kernel
from .._utils._sizes import table_shapes
from .._utils._typing import Array, Dag, Label
from ..data._dataset import Dataset
from ..inference._mixed_model import MixedModel
from ..inference._model import Model, empty_model
from ..stats._priors import CONCENTRATIONS
from ._regressions import Regressions


@kernel
def _count(model: Model, codes: Array, row_weight: float, index: Array, cells: Array) -> None:
    """``cells`` views the tables as integers, which count several times faster than floats do."""
    for variable in range(len(codes)):
        first, end = model.table_starts[variable], model.table_starts[variable + 1]
        table, counts = model.tables[first:end], cells[first:end]
        for i in range(len(index)):
            index[i] = 0
        for k in range(model.family_starts[variable], model.family_starts[variable + 1]):
            column, n_states = codes[model.families[k]], model.n_states[model.families[k]]
            for i in range(len(index) if n_states > 1 else 0):  # a constant is known even where it is missing
                index[i] = index[i] * n_states + column[i] if (index[i] | column[i]) >= 0 else -1
        for i in range(len(index)):
            if index[i] >= 0:
                counts[np.uint32(index[i])] += 1
        for cell in range(len(table)):
            table[cell] = counts[cell] * row_weight


def _weigh(model: Model, dag: Dag, dataset: Dataset) -> None:
    for child, parents in enumerate(dag):
        weights, cell, table = (
            dataset.own_weights(child),
            np.zeros(dataset.codes.shape[1], np.int64),
            model.table(child),
        )
        for member in (member for member in (*parents, child) if dataset.n_states[member] > 1):
            cell, weights = (
                cell * dataset.n_states[member] + dataset.codes[member].clip(0),
                weights * (dataset.codes[member] >= 0),
            )
        table[:] = np.bincount(cell, weights, table.size).reshape(table.shape)


def _normalise(model: Model) -> None:
    """Turn counts into frequencies. A row without counts is uniform."""
    for table in map(model.table, range(len(model.n_states))):
        table[~table.any(axis=1)] = 1
        table /= table.sum(axis=1, keepdims=True)


@kernel
def _smooth(model: Model, prior_weight: float) -> None:
    """Turn counts into BDeu's posterior means."""
    for variable in range(len(model.n_states)):
        table = model.tables[model.table_starts[variable] : model.table_starts[variable + 1]]
        prior, n_states = prior_weight / len(table), model.n_states[variable]
        for start in range(0, len(table), n_states):
            total = 0.0
            for cell in range(start, start + n_states):
                table[cell] += prior
                total += table[cell]
            for cell in range(start, start + n_states):
                table[cell] /= total


def _smooth_by_average(table: Array) -> None:
    """Turn counts into the posterior means of the ``"bayes"`` criterion."""
    totals, n_states, c = table.sum(axis=1), table.shape[1], np.array(CONCENTRATIONS)[:, None]
    evidence = (gammaln(table[table > 0] + c / n_states) - gammaln(c / n_states)).sum(axis=1)
    evidence -= (gammaln(totals[totals > 0] + c) - gammaln(c)).sum(axis=1)
    shares = softmax(evidence)[:, None] / (totals + c)
    table *= shares.sum(axis=0)[:, None]
    table += (shares * c).sum(axis=0)[:, None] / n_states


def fit_tables(dag: Dag, dataset: Dataset, labels: Sequence[Label], prior: float | str) -> Model:
    """Estimate each table from the rows that know its family. ``prior`` is BDeu's weight, 0, or "bayes"."""
    model, index = empty_model(dag, dataset.n_states, labels), np.empty(dataset.codes.shape[1], np.int32)
    if dataset.weights is None and dataset.is_set is None:
        _count(model, dataset.codes, 1 / dataset.n_copies, index, model.tables.view(np.int64))
    else:
        _weigh(model, dag, dataset)
    if prior == 0:
        _normalise(model)
    elif isinstance(prior, str):
        model.tables[:] *= dataset.effective_share
        for variable in range(len(dag)):
            _smooth_by_average(model.table(variable))
    else:
        _smooth(model, float(prior))
    return model


def count_cells(dag: Dag, dataset: Dataset) -> Iterator[int]:
    """Yield the number of each variable's parameters."""
    n_states, is_continuous = dataset.n_states.tolist(), dataset.is_continuous.tolist()
    for child, parents in enumerate(dag):
        axes = [n_states[parent] for parent in parents if not (is_continuous[child] and is_continuous[parent])]
        yield math.prod(axes) * (len(parents) - len(axes) + 2 if is_continuous[child] else n_states[child])


def check_sizes(dag: Dag, dataset: Dataset, labels: Sequence[Label]) -> None:
    """Refuse a DAG whose tables or regressions pass the limits."""
    table_shapes(dag, dataset.n_states.tolist(), labels, set(dataset.continuous))


def fit_mixed(
    dag: Dag, dataset: Dataset, labels: Sequence[Label], prior: float | str, *, in_user_units: bool = True
) -> MixedModel:
    """Estimate tables and regressions, the latter by maximum likelihood, in the user's units or standardised."""
    assert dataset.measurements is not None
    check_sizes(dag, dataset, labels)
    parameters = Regressions(dataset, dataset.measurements, in_user_units).fit(dag)
    n_states, cuts = np.where(dataset.is_continuous, 1, dataset.n_states), [np.empty(0)] * len(dag)
    if discrete := [variable for variable in range(len(dag)) if variable not in parameters]:
        counted = [() if child in parameters else parents for child, parents in enumerate(dag)]
        scales = dataset.measurements.scales
        for parent in set().union(*counted).intersection(parameters):
            column, n_states[parent] = dataset.column_of[parent], dataset.n_states[parent]
            own = dataset.cuts[column]
            cuts[parent] = own if in_user_units else (own - scales.mean[column]) / scales.deviation[column]
        model = fit_tables(counted, replace(dataset, n_states=n_states), labels, prior)
        parameters |= {variable: model.table(variable) for variable in discrete}
    return MixedModel(dag, n_states, dataset.is_continuous, cuts, [parameters[v] for v in range(len(dag))])


def fit_model(dag: Dag, dataset: Dataset, labels: Sequence[Label], prior: float | str) -> Model | MixedModel:
    """Estimate each family from the rows in which it is known."""
    return (fit_mixed if dataset.continuous else fit_tables)(dag, dataset, labels, prior)
