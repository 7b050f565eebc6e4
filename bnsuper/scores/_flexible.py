"""The penalised likelihood of a measurement that is warped, curved, or has errors of another shape."""

from typing import NamedTuple

import numpy as np

from .._runtime._addresses import address_of, call_at, job_of
from .._runtime._records import by_reference
from .._runtime._signatures import Job
from .._utils._typing import Array
from ..stats.smooth._curves import MOST_TERMS
from ..stats.smooth._flexible import SCORE, Shaper, fit_flexible, has_gates, with_gates
from ..stats.smooth._logistic import fit_logistic
from ..stats.smooth._targets import NO_TARGET
from ._boxes import score_batch
from ._screening import Screen, ScreenedScore, fit_form, has_form, score_screened


@by_reference
class _State(NamedTuple):
    shaper: Shaper
    screen: Screen


score_batch.register(_State)(score_screened)


@has_form.register(_State)
def _has_form(state: _State, child: int, n_parents: int, form: int) -> bool:
    """The second form is a hurdle."""
    return bool(state.shaper.targets_of[child, form, 0] != NO_TARGET)


@fit_form.register(_State)
def _fit_form(state: _State, child: int, n_parents: int, form: int) -> float:
    return call_at(state.screen.fit, state.shaper, child, n_parents, form + 2 * SCORE)


class FlexibleScore(ScreenedScore):
    """Nothing cheap bounds what a shape or a spread may gain, so a proof scores every parent set."""

    most_parents = MOST_TERMS

    def _new_state(self, member: int) -> _State:
        shaper = self.statistics.new_shaper(self.penalty, member)
        return _State(shaper, self._new_screen(shaper.grower))

    def _fitting_jobs(self, state: _State) -> list[Job]:
        for_gates = [job_of(fit_logistic, state.shaper.gate)] if has_gates(state.shaper) else []
        return [job_of(fit_flexible, state.shaper), *for_gates]

    def _with_fits(self, state: _State) -> _State:
        return _State(with_gates(state.shaper), state.screen._replace(fit=address_of(fit_flexible, state.shaper)))

    def _work_on_rows(self, children: Array, n_parents: int) -> Array:
        n_forms = np.count_nonzero(self.statistics.targets.of_child[children, :, 0] != NO_TARGET, axis=1)
        return n_forms * self._rows_read(children, n_parents) * (0.05 + 0.04 * n_parents + 0.003 * n_parents**2)
