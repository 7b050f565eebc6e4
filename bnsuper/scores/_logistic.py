"""The penalised likelihood of a discrete child under a softmax or an ordered logit."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._runtime._addresses import address_of, call_at, job_of
from .._runtime._records import by_reference
from .._runtime._signatures import Job
from .._utils._typing import Array
from ..stats.smooth._features import MOST_FEATURES
from ..stats.smooth._logistic import ESTIMATE, Fitter, fit_logistic, links_for, logistic_children
from ._boxes import job_of_box, score_batch
from ._score import Families
from ._screening import Memo, ScreenedScore, count_variants, estimate_addition, fit_variant, make_memo, score_screened


@by_reference
class _State(NamedTuple):
    fitter: Fitter
    memo: Memo
    fit: int  # the kernel's address


score_batch.register(_State)(score_screened)
count_variants.register(_State)(lambda state, child, n_parents: links_for(state.fitter, child, n_parents))
fit_variant.register(_State)(
    lambda state, child, n_parents, variant, is_wanted: call_at(state.fit, state.fitter, child, n_parents, variant)
)


@estimate_addition.register(_State)
def _estimate_addition(state: _State, parent: int) -> tuple[float, float]:
    return call_at(state.fit, state.fitter, parent, np.int64(0), np.int64(ESTIMATE)), state.fitter.charge[0]


class LogisticScore(ScreenedScore):
    """A family's statistic is its size. One that a table serves as well gets -inf, unlike its supersets."""

    most_parents = MOST_FEATURES - 1

    @cached_property
    def _children(self) -> list[int]:
        return np.flatnonzero(logistic_children(self.statistics.dataset)).tolist()

    def make_state(self) -> Any:
        state = self._without_address()
        return state._replace(fit=address_of(fit_logistic, state.fitter))

    def jobs(self) -> list[Job]:
        state = self._without_address()
        return [job_of(fit_logistic, state.fitter), job_of_box(state)]

    def _without_address(self) -> _State:
        fitter = self.statistics.new_fitter(self.penalty, self._children)
        return _State(fitter, make_memo(fitter.features.family, self.rounder), 0)

    def work(self, n_parents: int) -> float:
        return 2 + self.n_rows * 2e-3 * float(self.n_states[self._children].mean()) * (1 + n_parents)

    def ceilings(self, children: Array, parents: Array | None = None) -> Array:
        return np.zeros(len(children))

    def superset_bounds(self, families: Families, ceilings: Array) -> Array:
        return ceilings - self.penalty * (self.n_states[families.children] - 1)
