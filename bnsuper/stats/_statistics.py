"""The summaries of one dataset, which its scores and tests share."""

from functools import cached_property

import numpy as np

from ..data._dataset import Dataset
from ..data._measurements import Measurements
from ._index import Indexed, index_codes


class Statistics:
    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    @cached_property
    def indexed(self) -> Indexed:
        if self.dataset.is_continuous.all():  # only their gaps matter
            return index_codes(-np.isnan(self.measurements.values).astype(np.int16, order="C"), self.dataset.n_states)
        return index_codes(self.dataset.codes, self.dataset.n_states)

    @property
    def measurements(self) -> Measurements:
        assert self.dataset.measurements is not None
        return self.dataset.measurements
