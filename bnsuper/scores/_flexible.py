"""The penalised likelihood of a measurement that is warped, curved, or has errors of another shape."""

from typing import Any, NamedTuple

import numpy as np

from .._runtime._addresses import address_of, call_at, job_of
from .._runtime._records import by_reference
from .._runtime._signatures import Job
from ..stats._curves import MOST_TERMS, offer
from ..stats._flexible import WITHOUT_ROWS, Shaper, fit_flexible, make_shaper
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
    """The variants are the starts in reverse, since the fit to the score must come first."""
    starts = state.shaper.grower.children.starts[child]
    return starts >> 1 | (starts & 1) << 1


@fit_variant.register(_State)
def _fit_variant(state: _State, child: int, n_parents: int, variant: int, is_wanted: bool) -> float:
    return call_at(state.fit, state.shaper, child, n_parents, 1 - variant + WITHOUT_ROWS * (not is_wanted))


@estimate_addition.register(_State)
def _estimate_addition(state: _State, parent: int) -> tuple[float, float]:
    return offer(state.shaper.grower, parent, np.int64(0), state.shaper.grower.lengths[parent])[1:]


class FlexibleScore(ScreenedScore):
    """Nothing cheap bounds what a shape or a spread may gain, so a proof scores every parent set."""

    most_parents = MOST_TERMS
    most_to_swap = 0

    def make_state(self) -> Any:
        state = self._without_address()
        return state._replace(fit=address_of(fit_flexible, state.shaper))

    def jobs(self) -> list[Job]:
        state = self._without_address()
        return [job_of(fit_flexible, state.shaper), job_of_box(state)]

    def _without_address(self) -> _State:
        shaper = make_shaper(self.statistics.bases, self.statistics.targets, self.penalty)
        return _State(shaper, make_memo(shaper.grower.family, self.rounder), 0)

    def work(self, n_parents: int) -> float:
        return 1 + self.exact_work(n_parents) / 4

    def exact_work(self, n_parents: int) -> float:
        return 3 + n_parents**2 + self.n_rows * 3e-3 * (2 + n_parents)
