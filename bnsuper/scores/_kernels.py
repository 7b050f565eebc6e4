"""Scoring batches of families, under any compiled score."""

from .._runtime._intrinsics import load_first, swap_first
from .._runtime._jit import expanded, kernel
from .._utils._typing import Array
from ._boxes import score_boxed
from ._score import Batches

# A mailbox is its state, then a batch and a range of toggles. It fills a cache line or two.
MAILBOX_SIZE = 16
_EMPTY, _POSTED, _TAKEN = range(3)
_PATIENCE = 1_000_000  # looks at an empty mailbox before a helper leaves: about half a millisecond


@expanded
def _score_stretch(
    box: Array, batches: Batches, batch: int, first: int, last: int, scores: Array, statistics: Array
) -> None:
    while first < last:
        end = min(last, batches.starts[batch + 1])
        toggles = batches.toggles[first:end]
        score_boxed(
            box, batches.children[batch], batches.parents[batch], toggles, scores[first:end], statistics[first:end]
        )
        first, batch = end, batch + 1


@kernel
def score_toggles(
    box: Array, batches: Batches, batch: int, first: int, last: int, scores: Array, statistics: Array
) -> None:
    """Score ``toggles[first:last]``, the first of which belongs to ``batch``."""
    _score_stretch(box, batches, batch, first, last, scores, statistics)


@kernel
def score_together(
    box: Array, batches: Batches, batch: int, first: int, last: int, scores: Array, mailboxes: Array, member: int
) -> None:
    """Share one batch among threads. Member 0 leads; the others serve until no work has come for a while.

    A step of hill climbing is over sooner than a sleeping thread wakes, so helpers poll a mailbox.
    The leader takes back any share that its helper has not begun, and so never waits for a sleeper.
    """
    n_members = len(mailboxes)
    for other in range(n_members if member == 0 else 0):
        mailbox = mailboxes[other]
        mailbox[1], mailbox[2] = batch, first + (last - first) * other // n_members
        mailbox[3] = first + (last - first) * (other + 1) // n_members
        swap_first(mailbox, _EMPTY, _POSTED)
    turn, n_looks = member, 0
    while turn < n_members and n_looks < _PATIENCE:
        mailbox = mailboxes[turn]
        if load_first(mailbox) == _POSTED and swap_first(mailbox, _POSTED, _TAKEN):
            _score_stretch(box, batches, mailbox[1], mailbox[2], mailbox[3], scores, scores[:0])
            swap_first(mailbox, _TAKEN, _EMPTY)
            n_looks = 0
        elif member:
            n_looks += 1
        elif load_first(mailbox) == _EMPTY:
            turn += 1
