"""The penalised likelihood of a measurement that is warped, curved, or has errors of another shape."""

from typing import Any, NamedTuple

import numpy as np

from .._runtime._addresses import address_of, call_at, job_of
from .._runtime._records import by_reference
from .._runtime._signatures import Job
from ..stats.smooth._curves import MOST_TERMS, offer
from ..stats.smooth._flexible import (
    HAS_HURDLE,
    PREPARE,
    SCORE,
    Shaper,
    fit_flexible,
    has_gates,
    with_gates,
)
from ..stats.smooth._logistic import ESTIMATE, fit_logistic
from ..stats.smooth._targets import NO_TARGET
from ._boxes import job_of_box, score_batch
from ._screening import (
    Memo,
    ScreenedScore,
    count_variants,
    estimate_addition,
    fit_variant,
    make_memo,
    score_screened,
)


@by_reference
class _State(NamedTuple):
    shaper: Shaper
    memo: Memo
    fit: int  # the kernel's address


score_batch.register(_State)(score_screened)


@count_variants.register(_State)
def _count_variants(state: _State, child: int, n_parents: int) -> int:
    """The first variant has no hurdle, and the second has one."""
    targets = state.shaper.targets_of[child]
    return (targets[0, 0] != NO_TARGET) | (targets[1, 0] != NO_TARGET) << 1


@fit_variant.register(_State)
def _fit_variant(state: _State, child: int, n_parents: int, variant: int, is_wanted: bool) -> float:
    return call_at(state.fit, state.shaper, child, n_parents, variant + 2 * (SCORE if is_wanted else PREPARE))


@estimate_addition.register(_State)
def _estimate_addition(state: _State, parent: int) -> tuple[float, float]:
    """Under a hurdle, a parent is worth what it gains in the better of the two parts."""
    shaper = state.shaper
    _, gain, charge = offer(shaper.grower, parent, np.int64(0), shaper.grower.lengths[parent])
    if shaper.found[HAS_HURDLE]:
        by_gate = call_at(shaper.fit_gate, shaper.gate, parent, np.int64(0), np.int64(ESTIMATE))
        if by_gate - shaper.gate.charge[0] > gain - charge:
            return by_gate, shaper.gate.charge[0]
    return gain, charge


class FlexibleScore(ScreenedScore):
    """Nothing cheap bounds what a shape or a spread may gain, so a proof scores every parent set."""

    most_parents = MOST_TERMS
    most_to_swap = 0

    def make_state(self) -> Any:
        state = self._without_address()
        return state._replace(shaper=with_gates(state.shaper), fit=address_of(fit_flexible, state.shaper))

    def jobs(self) -> list[Job]:
        state = self._without_address()
        for_gates = [job_of(fit_logistic, state.shaper.gate)] if has_gates(state.shaper) else []
        return [job_of(fit_flexible, state.shaper), *for_gates, job_of_box(state)]

    def _without_address(self) -> _State:
        shaper = self.statistics.new_shaper(self.penalty)
        return _State(shaper, make_memo(shaper.grower.family, self.rounder), 0)

    def work(self, n_parents: int) -> float:
        return 1 + self.exact_work(n_parents) / 4

    def exact_work(self, n_parents: int) -> float:
        # Small tables count alike, so that weights and repeated rows get the same search there.
        return 3 + n_parents**2 + max(self.n_rows, 100) * (0.015 + 0.005 * n_parents**2)
