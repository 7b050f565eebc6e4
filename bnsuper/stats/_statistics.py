"""The summaries of one dataset, which its scores and tests share."""

import math
from copy import copy
from functools import cached_property

import numpy as np

from .._utils._typing import Array
from ..data._dataset import Dataset
from ..data._measurements import Measurements
from .counting._index import Indexed, index_codes
from .offsets._groupings import Groupings, make_groupings
from .offsets._profile import Profiler, make_profiler
from .smooth._bases import FOR_SEARCH, Bases, Detail, make_bases
from .smooth._covariances import Covariances
from .smooth._curves import Grower, make_grower, make_memory
from .smooth._flexible import Shaper, make_shaper
from .smooth._logistic import Fitter, make_fitter
from .smooth._normality import departs_from_normal
from .smooth._targets import Targets, make_targets


class Statistics:
    detail = FOR_SEARCH

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self._memories: dict[int, Covariances] = {}
        self._groupings: dict[tuple[float, bool], Groupings | None] = {}

    @cached_property
    def indexed(self) -> Indexed:
        dataset, codes, n_states = self.dataset, self.dataset.codes, self.dataset.n_states
        if dataset.is_continuous.all():  # only their gaps matter
            codes = -np.isnan(self.measurements.values).astype(np.int16, order="C")
        own = np.arange(len(codes))
        if dataset.is_set is not None:
            (ever_set,) = np.nonzero(dataset.regime_of)
            own[ever_set] = len(codes) + np.arange(len(ever_set))
            codes = np.vstack([codes, np.where(dataset.is_set[ever_set], -1, codes[ever_set])])
            n_states = np.append(n_states, n_states[ever_set])
        return index_codes(codes, n_states, own, dataset.weights)

    @cached_property
    def bases(self) -> Bases:
        return make_bases(self.dataset)

    @cached_property
    def targets(self) -> Targets:
        return make_targets(self.dataset, self.bases, self.is_abnormal)

    @cached_property
    def is_abnormal(self) -> Array:
        return departs_from_normal(self.dataset)

    def _memory_of(self, member: int) -> Covariances:
        """All the tools of one member of a team share the covariances that any of them has needed."""
        if member not in self._memories:
            self._memories[member] = make_memory(self.targets)
        return self._memories[member]

    def new_grower(self, penalty: float, member: int, family: Array) -> Grower:
        return make_grower(self.bases, self.targets, self._memory_of(member), penalty, family)

    def new_shaper(self, penalty: float, member: int = 0) -> Shaper:
        """Return one thread's tools for flexible families."""
        memory, is_continuous = self._memory_of(member), self.dataset.is_continuous
        return make_shaper(self.bases, self.targets, memory, is_continuous, penalty, self.detail)

    def new_fitter(self, penalty: float, children: list[int]) -> Fitter:
        """Return one thread's tools for the logistic families of some children."""
        dataset = self.dataset
        return make_fitter(self.bases.terms, dataset.n_states, dataset.is_continuous, penalty, children, self.detail)

    def groupings(self, penalty: float, by_unit: bool = False) -> Groupings | None:
        """Return the cross-products for offsets, or None if the table is too wide for them."""
        if (key := (penalty, by_unit)) not in self._groupings:
            self._groupings[key] = make_groupings(self.dataset, self.bases, self.is_abnormal, penalty, by_unit)
        return self._groupings[key]

    def new_profiler(self, penalty: float, by_unit: bool = False) -> Profiler:
        """Return one thread's tools for families with offsets."""
        dataset, penalties = self.dataset, np.full(len(self.dataset.n_states), penalty)
        if (groupings := self.groupings(penalty, by_unit)) is None:
            raise ValueError(
                f"The table is too wide for offsets, with {len(penalties):,} columns. The limit is about 1,000, and "
                "is lower with many labels, or with interventions on many columns. Select fewer."
            )
        if by_unit and dataset.units is not None:  # a slope on a constant of the units rests on their number alone
            share = math.log(max(dataset.units.n_units, 8)) / math.log(max(dataset.n_samples, 8))
            penalties[dataset.units.is_constant] *= min(share, 1)
        return make_profiler(groupings.products, self.bases.terms.is_label, penalty, penalties)

    def in_detail(self, detail: Detail) -> "Statistics":
        if detail == self.detail:
            return self
        other = copy(self)
        other.detail = detail
        return other

    @property
    def effective(self) -> "Statistics":
        """The summaries with any survey weights scaled to their effective size."""
        return self if self.dataset.effective_share == 1 else self._scaled

    @cached_property
    def _scaled(self) -> "Statistics":
        return Statistics(self.dataset.scaled(self.dataset.effective_share))

    @property
    def measurements(self) -> Measurements:
        assert self.dataset.measurements is not None
        return self.dataset.measurements
