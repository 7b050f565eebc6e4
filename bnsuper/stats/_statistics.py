"""The summaries of one dataset, which its scores and tests share."""

from functools import cached_property

from ..data._dataset import Dataset
from ._index import Indexed, index_codes


class Statistics:
    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    @cached_property
    def indexed(self) -> Indexed:
        return index_codes(self.dataset.codes, self.dataset.n_states)
