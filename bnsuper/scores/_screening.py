"""What the scores that read every row share: a memo of families, and estimates in place of hopeless fits."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._runtime._jit import dispatched, subkernel
from .._runtime._random import mix
from .._runtime._records import by_reference
from .._utils._typing import Array
from ..stats._statistics import Statistics
from ..stats.gaussian._cholesky import insert_in_order
from ._compiled import CompiledScore

_N_SLOTS = 2**16
_LAST_FIT = 2 * _N_SLOTS  # the place of its key; a batch that comes in several calls goes on from it
_PROMISING = 0.6  # of its charge; an addition that is estimated to gain less is not fitted
_AWAITED = -1e300  # stands for a score until there is an estimate


@by_reference
class Memo(NamedTuple):
    keys: Array  # of families, and in the second half of what the screening made of toggles
    scores: Array
    family: Array  # where the fits find their parents, rising
    rounder: float


def make_memo(family: Array, rounder: float) -> Memo:
    return Memo(np.zeros(2 * _N_SLOTS + 1, np.int64), np.empty(2 * _N_SLOTS), family, rounder)


@dispatched
def count_variants(state: Any, child: int, n_parents: int) -> Any:
    """Return a mask of the ways in which the listed family is to be fitted, of which the best counts."""


@dispatched
def fit_variant(state: Any, child: int, n_parents: int, variant: int, is_wanted: bool) -> Any:
    """Return the score of the listed family. If it is not wanted, any finite number says that estimates may follow."""


@dispatched
def estimate_addition(state: Any, parent: int) -> Any:
    """Return what a further parent would gain in the last fit, and its charge."""


@subkernel
def _list_family(family: Array, child: int, parents: Array, toggle: int) -> tuple[int, int, bool]:
    """Return the size of the toggled family, its key, and whether it has gained a parent."""
    size, key, is_added = np.int64(0), mix(-1 - child), toggle != child
    for parent in parents:
        if parent < 0:
            break
        if parent == toggle:
            is_added = False
        else:
            insert_in_order(family, size, np.int64(parent))
            size, key = size + 1, key + mix(np.int64(parent))
    if is_added:
        insert_in_order(family, size, toggle)
        size, key = size + 1, key + mix(toggle)
    return size, key, is_added


def score_screened(state: Any, child: int, parents: Array, toggles: Array, scores: Array, statistics: Array) -> None:
    """The `score_batch` of a state with a ``memo`` and the three functions above. A statistic is a family's size.

    An estimate never gives way to a remembered score, since results would then depend on the threads.
    """
    memo, n = state.memo, len(toggles)
    size, base, _ = _list_family(memo.family, child, parents, child)
    own, n_doubtful, is_screened = count_variants(state, child, size), 0, size > 0 and not len(statistics)
    for i in range(n):  # NaN asks for a fit
        length, _, is_added = _list_family(memo.family, child, parents, np.int64(toggles[i]))
        variants = count_variants(state, child, length)
        is_doubtful = is_added and not len(statistics) and variants != 0 and (not size or not variants & ~own)
        scores[i], n_doubtful = _AWAITED if is_doubtful else np.nan if variants else -np.inf, n_doubtful + is_doubtful
        own |= variants * (not size)
        if len(statistics):
            statistics[i] = length
        key = mix(base + toggles[i])
        is_screened &= not is_doubtful or memo.keys[_N_SLOTS + (key & (_N_SLOTS - 1))] == key
    for i in range(n if is_screened else 0):
        if scores[i] == _AWAITED:
            scores[i] = memo.scores[_N_SLOTS + (mix(base + toggles[i]) & (_N_SLOTS - 1))]
    # The first turn is the base's, from whose fits the additions are estimated.
    for i in range(-1 if n_doubtful and not is_screened else 0, n):
        if i >= 0 and not np.isnan(scores[i]):
            continue
        length, key, _ = _list_family(memo.family, child, parents, child if i < 0 else np.int64(toggles[i]))
        slot, variants = key & (_N_SLOTS - 1), own if i < 0 else count_variants(state, child, length)
        is_new, best = memo.keys[slot] != key or not length, -np.inf  # which variants fit a root varies
        for variant in range(2 if is_new or i < 0 else 0):
            score = 0.0 if variants >> variant & 1 else -np.inf
            if not score and (is_new or memo.keys[_LAST_FIT] != key + variant):
                score = fit_variant(state, child, length, variant, is_new)
                memo.keys[_LAST_FIT] = (key + variant) * (score > -np.inf)
            best = max(best, score)
            for j in range(n if i < 0 and score > -np.inf else 0):
                if scores[j] >= _AWAITED:
                    gain, charge = estimate_addition(state, np.int64(toggles[j]))
                    scores[j] = np.nan if gain > _PROMISING * charge else max(scores[j], gain - charge)
        if is_new:
            memo.keys[slot], memo.scores[slot] = key, best + memo.rounder - memo.rounder
        if i >= 0:
            scores[i] = memo.scores[slot]
        for j in range(n if i < 0 else 0):
            estimate = memo.scores[slot] + scores[j] + memo.rounder - memo.rounder
            scores[j], key = -np.inf if scores[j] <= _AWAITED else estimate, mix(base + toggles[j])
            place = _N_SLOTS + (key & (_N_SLOTS - 1))
            memo.keys[place], memo.scores[place] = key, scores[j]


class ScreenedScore(CompiledScore):
    """A family that the kind cannot hold gets -inf."""

    def __init__(self, statistics: Statistics, penalty: float, n_threads: int = 1) -> None:
        dataset = statistics.dataset
        super().__init__(dataset.n_states, dataset.codes.shape[1], n_threads)
        self.statistics, self.penalty, self.tolerance = statistics, penalty, 1e-8 * (1 + dataset.n_samples)
        self.rounder = 1.5 * 2.0 ** math.ceil(math.log2(2**12 * max(dataset.n_samples, 1)))
        self.families_per_call = max(self.families_per_call // 100, 1)

    def is_legal(self, children: Array, parents: Array) -> Array:
        return self.score_families(children, parents)[0] > -np.inf
