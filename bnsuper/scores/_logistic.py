"""The penalised likelihood of a discrete child under a softmax or an ordered logit."""

from typing import NamedTuple

import numpy as np

from .._runtime._addresses import address_of, call_at, job_of
from .._runtime._records import by_reference
from .._runtime._signatures import Job
from .._utils._typing import Array
from ..stats.smooth._features import MOST_FEATURES
from ..stats.smooth._logistic import Fitter, fit_logistic, links_for, logistic_children
from ._boxes import score_batch
from ._score import Families
from ._screening import Screen, ScreenedScore, fit_form, has_form, score_screened

_ORDERED_LOGIT = 2.0  # as dear as so many logits of a softmax


@by_reference
class _State(NamedTuple):
    fitter: Fitter
    screen: Screen


score_batch.register(_State)(score_screened)


@has_form.register(_State)
def _has_form(state: _State, child: int, n_parents: int, form: int) -> bool:
    """The forms are the links."""
    return bool(links_for(state.fitter, child, n_parents) >> form & 1)


@fit_form.register(_State)
def _fit_form(state: _State, child: int, n_parents: int, form: int) -> float:
    return call_at(state.screen.fit, state.fitter, child, n_parents, form)


class LogisticScore(ScreenedScore):
    """A family's statistic is its size. One that a table serves as well gets -inf, unlike its supersets."""

    most_parents = MOST_FEATURES - 1

    def _new_state(self, member: int) -> _State:
        statistics = self.statistics
        fitter = statistics.new_fitter(self.penalty, np.flatnonzero(logistic_children(statistics.dataset)).tolist())
        return _State(fitter, self._new_screen(statistics.new_grower(self.penalty, member, fitter.features.family)))

    def _fitting_jobs(self, state: _State) -> list[Job]:
        return [job_of(fit_logistic, state.fitter)]

    def _with_fits(self, state: _State) -> _State:
        return state._replace(screen=state.screen._replace(fit=address_of(fit_logistic, state.fitter)))

    def _work_on_rows(self, children: Array, n_parents: int) -> Array:
        dataset = self.statistics.dataset
        is_ordered = ~self.statistics.bases.terms.is_label[children]
        n_logits = (self.n_states[children] - 1) * (
            ~is_ordered | bool(dataset.continuous)
        ) + _ORDERED_LOGIT * is_ordered
        return n_logits * self._rows_read(children, n_parents) * (0.03 + 0.04 * n_parents)

    def ceilings(self, children: Array, parents: Array | None = None) -> Array:
        return np.zeros(len(children))

    def superset_bounds(self, families: Families, ceilings: Array) -> Array:
        return ceilings - self.penalty * (self.n_states[families.children] - 1)
