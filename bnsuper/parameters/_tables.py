"""Estimating probability tables."""

from collections.abc import Sequence

import numpy as np

from .._runtime._jit import kernel
from .._utils._typing import Array, Dag, Label
from ..data._dataset import Dataset
from ..inference._model import Model, empty_model


@kernel
def _estimate(model: Model, codes: Array, row_weight: float, prior_weight: float, index: Array, cells: Array) -> None:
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
        prior, n_states = prior_weight / len(table), model.n_states[variable]
        for start in range(0, len(table), n_states):
            total = 0.0
            for cell in range(start, start + n_states):
                table[cell] = counts[cell] * row_weight + prior
                total += table[cell]
            for cell in range(start, start + n_states):
                table[cell] /= total


def fit_model(dag: Dag, dataset: Dataset, labels: Sequence[Label], equivalent_sample_size: float) -> Model:
    """Estimate each table as its BDeu posterior mean, from the rows in which its family is known."""
    model, index = empty_model(dag, dataset.n_states, labels), np.empty(dataset.codes.shape[1], np.int32)
    cells = model.tables.view(np.int64)
    _estimate(model, dataset.codes, 1 / dataset.n_copies, float(equivalent_sample_size), index, cells)
    return model
