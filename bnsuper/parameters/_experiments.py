"""The E-step of Monte Carlo EM where some values were set."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._utils._typing import Array, Dag
from ..data._dataset import Dataset
from ._copies import Guesses


class ExperimentCompletions:
    """Gives each variable that was ever set a further parent, which says in which rows it was.

    There the variable then has parameters of its own, which learn that its parents had no effect.
    """

    def __init__(self, dataset: Dataset, complete: Callable[[Dataset], Any]) -> None:
        assert dataset.is_set is not None
        self._is_set, self._regime_of = dataset.is_set, dataset.regime_of.tolist()
        self._inner = complete(self._with_switches(dataset))
        self.known_share = self._inner.known_share

    def _with_switches(self, dataset: Dataset) -> Dataset:
        codes, regimes = dataset.codes, dataset.regimes
        if dataset.measurements is not None and dataset.is_continuous.all():
            codes = -np.isnan(dataset.measurements.values).astype(np.int16)
        n_states = np.append(dataset.n_states, [2] * len(regimes))
        return replace(dataset, codes=np.vstack([codes, regimes.astype(codes.dtype)]), n_states=n_states, is_set=None)

    def _without_switches(self, dataset: Dataset) -> Dataset:
        n, is_set = len(self._is_set), np.tile(self._is_set, dataset.n_copies)
        return replace(dataset, codes=dataset.codes[:n], n_states=dataset.n_states[:n], is_set=is_set)

    def _switched(self, dag: Dag) -> Dag:
        families = [
            (*parents, len(dag) + regime - 1) if regime else parents for parents, regime in zip(dag, self._regime_of)
        ]
        return families + [()] * max(self._regime_of)

    def redraw(self, dag: Dag) -> None:
        self._inner.redraw(self._switched(dag))

    def settle(self, dag: Dag, most_steps: int = 100, guesses: Guesses | None = None) -> None:
        self._inner.settle(self._switched(dag), most_steps, guesses)

    def dataset(self) -> Dataset:
        return self._without_switches(self._inner.dataset())

    def completed(self, original: Dataset, kept: Array | None = None) -> Dataset:
        kept = None if kept is None else np.append(kept, np.zeros(max(self._regime_of), np.bool_))
        return self._without_switches(self._inner.completed(self._with_switches(original), kept))
