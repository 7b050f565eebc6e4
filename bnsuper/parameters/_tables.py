"""Counting and smoothing all the tables of a DAG at once."""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln, softmax

from .._runtime._jit import kernel
from .._utils._typing import Array, Dag, Label
from ..data._dataset import Dataset
from ..inference._model import Model, empty_model
from ..models._table import count_family, frequencies
from ..stats.counting._priors import CONCENTRATIONS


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


def _smooth_by_average(table: Array) -> Array:
    """Turn counts into the posterior means of the ``"bayes"`` criterion. Return what each row is then worth."""
    totals, n_states, c = table.sum(axis=1), table.shape[1], np.array(CONCENTRATIONS)[:, None]
    evidence = (gammaln(table[table > 0] + c / n_states) - gammaln(c / n_states)).sum(axis=1)
    evidence -= (gammaln(totals[totals > 0] + c) - gammaln(c)).sum(axis=1)
    shares = softmax(evidence)[:, None] / (totals + c)
    table *= shares.sum(axis=0)[:, None]
    table += (shares * c).sum(axis=0)[:, None] / n_states
    return 1 / shares.sum(axis=0)


def fit_tables(dag: Dag, dataset: Dataset, labels: Sequence[Label], prior: float | str) -> tuple[Model, list[Array]]:
    """Estimate each table from the rows that know its family. ``prior`` is BDeu's weight, 0, or "bayes".

    Also return the weight behind each row of each table, with that of the prior.
    """
    model, index = empty_model(dag, dataset.n_states, labels), np.empty(dataset.codes.shape[1], np.int32)
    if dataset.weights is None and dataset.is_set is None:
        _count(model, dataset.codes, 1 / dataset.n_copies, index, model.tables.view(np.int64))
    else:
        for child, table in enumerate(model.all_tables()):
            table[:] = count_family(dataset, child, dag[child])
    if isinstance(prior, str):
        model.tables[:] *= dataset.effective_share
        return model, list(map(_smooth_by_average, model.all_tables()))
    n_rows = np.diff(model.table_starts) // model.n_states
    widths, ends = model.n_states.repeat(n_rows), n_rows.cumsum().tolist()
    weights = np.add.reduceat(model.tables, widths.cumsum() - widths) + (prior / n_rows).repeat(n_rows)
    if prior == 0:
        for table in model.all_tables():
            table[:] = frequencies(table)
    else:
        _smooth(model, float(prior))
    return model, [weights[start:end] for start, end in zip([0, *ends], ends)]
