"""Estimating a network in which each family has the kind of local model that scores best."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._graphs._dag import has_edges
from .._utils._limits import MAX_STATES, MAX_TABLE_CELLS
from .._utils._typing import Dag, Label
from ..data._dataset import Dataset
from ..models._guard import Guard
from ..models._local import LocalModel
from ..models._network import Network
from ..scores._best_kind import BestKind
from ..scores._criteria import Criterion
from ..scores._score import Score
from ..stats._statistics import Statistics
from ._fitting import fit_model


def as_searched(dag: Dag, dataset: Dataset) -> Dataset:
    """Make constants of the identifiers that no score can read: those with gaps, or with too many states."""
    if dataset.is_continuous.all():
        return dataset
    is_unread = dataset.has_missing | (dataset.n_states > MAX_STATES)
    is_constant = (is_unread & ~has_edges(dag) & ~dataset.is_continuous) | (dataset.n_states == 1)
    codes = np.where(is_constant[:, None], 0, dataset.codes).astype(np.int16, order="C")
    levels = {variable: listed for variable, listed in dataset.levels.items() if not is_constant[variable]}
    return replace(dataset, codes=codes, n_states=np.where(is_constant, 1, dataset.n_states), levels=levels)


def _has_read(score: Score | None, dataset: Dataset) -> bool:
    """Tell whether a search saw these very measurements, with no weight scaled."""
    is_whole = isinstance(score, BestKind) and score.most_cells == MAX_TABLE_CELLS
    return is_whole and score.statistics.dataset.measurements is dataset.measurements is not None  # type: ignore[union-attr]


def choose_models(
    dag: Dag, dataset: Dataset, criterion: Criterion, searched: Score | None = None
) -> dict[int, LocalModel]:
    """Fit, to complete rows, the families to which the criterion gives a kind that is not plain.

    ``searched`` is the criterion's score of these rows, if there is one, which remembers its families.
    """
    score = searched
    if not _has_read(searched, dataset):
        if not criterion.further_kinds(Statistics(dataset)):
            return {}
        score = criterion.on(Statistics(as_searched(dag, dataset)))
    if not isinstance(score, BestKind):
        return {}
    kinds = score.choose_kinds(dag)
    models = {child: kind.fit(score.statistics, child, dag[child], score.penalty) for child, kind in kinds.items()}
    return {child: model for child, model in models.items() if model is not None}


def with_guards(model: Network, dataset: Dataset, criterion: Criterion) -> Network:
    if criterion.local_models == "plain":
        return model
    return replace(model, guards={variable: Guard.fit(dataset, variable) for variable in dataset.continuous})


def fit_network(
    dag: Dag,
    dataset: Dataset,
    labels: Sequence[Label],
    criterion: Criterion,
    prior: float | str | None = None,
    searched: Score | None = None,
) -> Network:
    """Fit a DAG to complete rows. Its tables get ``prior``, or else the criterion's."""
    chosen = choose_models(dag, dataset, criterion, searched)
    model = fit_model(dag, dataset, labels, criterion.prior if prior is None else prior, chosen)
    return with_guards(model, dataset, criterion)
