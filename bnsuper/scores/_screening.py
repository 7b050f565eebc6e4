"""What the scores that fit families to the rows share: a memo of the fits, and estimates in place of most of them.

A fit costs as much as hundreds of sketches. So a search is given the exact score of a batch's own family, and for each
toggle an estimate that errs on the high side:

    estimate = the family's exact score + the change that its sketch expects

The search then asks for the exact scores of the few toggles that look best. A kind may fit a family in two *forms*, of
which the better counts.
"""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._runtime._addresses import address_of, call_at, job_of
from .._runtime._jit import dispatched, subkernel
from .._runtime._random import mix
from .._runtime._records import by_reference
from .._runtime._signatures import Job
from .._utils._typing import Array
from ..stats._statistics import Statistics
from ..stats.smooth._curves import Grower
from ..stats.smooth._sketch import Sketcher, make_sketcher, sketch_family
from ._boxes import job_of_box
from ._compiled import CompiledScore, rounder_for
from ._toggles import list_toggled

_N_FORMS, _N_SLOTS = 2, 2**17
# A sketch misses spreads, shapes and products, and takes a logit for a line. It also holds the other curves fixed.
_OPTIMISM_FOR_FITS, _OPTIMISM_FOR_SKETCHES = 1 / 0.6, 1.1
_BENEFIT_OF_DOUBT = 2.0  # where classes are nearly separated, a fit can gain this much from what a sketch hardly sees


@by_reference
class Screen(NamedTuple):
    sketcher: Sketcher
    sketch: int  # the address of `sketch_family`
    fit: int  # that of the kind's kernel, or 0 if sketches stand in for its fits
    memo: Array  # (slot, 2): the bits of a score, and those mixed with its key. All threads share it.
    rounder: float


@dispatched
def has_form(state: Any, child: int, n_parents: int, form: int) -> Any:
    """Tell whether the listed family may have this form."""


@dispatched
def fit_form(state: Any, child: int, n_parents: int, form: int) -> Any:
    """Fit the listed family to the rows, and return its score."""


@subkernel
def _score_form(state: Any, child: int, n_parents: int, form: int) -> float:
    """Remember each score. Two threads that write one slot at once leave words that match no key."""
    screen, key = state.screen, mix(-1 - _N_FORMS * child - form)
    for parent in screen.sketcher.grower.family[:n_parents]:
        key += mix(parent)
    slot = screen.memo[key & (_N_SLOTS - 1)]
    bits = slot[0]
    if bits ^ slot[1] == key:
        return np.int64(bits).view(np.float64)
    if screen.fit:
        score = fit_form(state, child, n_parents, form)
    else:
        score = call_at(screen.sketch, screen.sketcher, child, n_parents, form)
    score = score + screen.rounder - screen.rounder
    bits = np.float64(score).view(np.int64)
    slot[0], slot[1] = bits, bits ^ key
    return score


@subkernel
def _estimate(state: Any, child: int, parents: Array, toggles: Array, form: int, scores: Array) -> None:
    """Raise ``scores`` to the estimates of one form."""
    screen, n_asked = state.screen, 0
    sketcher, family = screen.sketcher, screen.sketcher.grower.family
    for toggle in toggles:
        size, _ = list_toggled(family, child, parents, np.int64(toggle))
        sketcher.is_asked[toggle] = toggle != child and has_form(state, child, size, form)
        n_asked += sketcher.is_asked[toggle]
    if not n_asked:
        return
    size, _ = list_toggled(family, child, parents, child)
    sketched = call_at(screen.sketch, sketcher, child, size, form)
    own = _score_form(state, child, size, form) if screen.fit else sketched
    for i, toggle in enumerate(toggles):
        if not sketcher.is_asked[toggle]:
            continue
        sketcher.is_asked[toggle] = False
        if min(own, sketched) > -np.inf:
            change = sketcher.changes[toggle] + (_BENEFIT_OF_DOUBT if screen.fit else 0.0)
            estimate = own + change + screen.rounder - screen.rounder
        else:  # the family is too large for this form, and one with a parent less may not be
            size, is_added = list_toggled(family, child, parents, np.int64(toggle))
            estimate = -np.inf if is_added else _score_form(state, child, size, form)
        scores[i] = max(scores[i], estimate)


def score_screened(state: Any, child: int, parents: Array, toggles: Array, scores: Array, statistics: Array) -> None:
    """The `score_batch` of a state with a ``screen``, `has_form` and `fit_form`. A statistic is a family's size."""
    family, is_exact = state.screen.sketcher.grower.family, len(statistics) > 0
    for i, toggle in enumerate(toggles):
        scores[i] = -np.inf
        if is_exact or toggle == child:
            size, _ = list_toggled(family, child, parents, np.int64(toggle))
            for form in range(_N_FORMS):
                if has_form(state, child, size, form):
                    scores[i] = max(scores[i], _score_form(state, child, size, form))
            if is_exact:
                statistics[i] = size
    if not is_exact:
        for form in range(_N_FORMS):
            _estimate(state, child, parents, toggles, form, scores)


class ScreenedScore(CompiledScore):
    """A family that the kind cannot hold gets -inf. A subclass gives the methods that raise NotImplementedError."""

    has_estimates, most_to_swap, is_sketch = True, 0, False

    def __init__(self, statistics: Statistics, penalty: float, n_threads: int = 1) -> None:
        dataset = statistics.dataset
        super().__init__(dataset.n_states, dataset.codes.shape[1], n_threads)
        self.statistics, self.penalty, self.tolerance = statistics, penalty, 1e-8 * (1 + dataset.n_samples)
        self.rounder = rounder_for(dataset.n_samples)
        self.families_per_call = max(self.families_per_call // 100, 1)
        self._memo = np.zeros((_N_SLOTS, 2), np.int64)

    def _new_state(self, member: int) -> Any:
        """Return a state with a `_new_screen`, and compile nothing."""
        raise NotImplementedError

    def _fitting_jobs(self, state: Any) -> list[Job]:
        raise NotImplementedError

    def _with_fits(self, state: Any) -> Any:
        """Compile the kernels that fit, and put their addresses into the state."""
        raise NotImplementedError

    def _new_screen(self, grower: Grower) -> Screen:
        optimism = _OPTIMISM_FOR_SKETCHES if self.is_sketch else _OPTIMISM_FOR_FITS
        return Screen(make_sketcher(grower, self.statistics.targets, optimism), 0, 0, self._memo, self.rounder)

    def state_for(self, member: int) -> Any:
        state = self._new_state(member)
        state = state._replace(screen=state.screen._replace(sketch=address_of(sketch_family, state.screen.sketcher)))
        return state if self.is_sketch else self._with_fits(state)

    def jobs(self) -> list[Job]:
        state = self._new_state(0)
        return [*self._fitting_jobs(state), job_of(sketch_family, state.screen.sketcher), job_of_box(state)]

    def sketch(self) -> Self:
        other = self._without_boxes()
        other.is_sketch, other._memo = True, np.zeros_like(self._memo)
        return other

    def is_legal(self, children: Array, parents: Array) -> Array:
        return self.score_families(children, parents)[0] > -np.inf

    def work(self, n_parents: int) -> float:
        return 1.5 + 0.4 * n_parents + 0.04 * n_parents**2

    def fitting_work(self, children: Array, n_parents: int) -> Array:
        sketching = np.full(len(children), (2 + 2 * n_parents) * self.work(n_parents))
        return sketching if self.is_sketch else sketching + self._work_on_rows(children, n_parents)

    def _work_on_rows(self, children: Array, n_parents: int) -> Array:
        raise NotImplementedError

    def _rows_read(self, children: Array, n_parents: int) -> Array:
        """Estimate the rows of a fit, among which are all of EM's copies of those in which a member was drawn."""
        dataset, drawn = self.statistics.dataset, self._drawn_shares
        share = np.minimum(drawn[children] + n_parents * drawn.mean(), 1)
        # Small tables count alike, so that weights and repeated rows get the same search there.
        return max(dataset.n_rows, 100) * (1 + share * (dataset.n_copies - 1))

    @cached_property
    def _drawn_shares(self) -> Array:
        return self.statistics.bases.terms.is_drawn.mean(axis=1)
