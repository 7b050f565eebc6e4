"""Cutting a long run of items into calls short enough for Ctrl-C and time limits."""

from collections.abc import Iterator
from time import perf_counter

_SECONDS_PER_CALL, _MOST_GROWTH = 0.1, 4


class Pace:
    """Sizes each call by the measured cost of the last. No result may depend on where the cuts fall."""

    def __init__(self, worst_seconds_per_item: float) -> None:
        self._size = max(int(_SECONDS_PER_CALL / worst_seconds_per_item), 1)

    def stretches(self, first: int, last: int, most: int) -> Iterator[tuple[int, int]]:
        """Yield starts and ends, and time what the caller does with each."""
        while first < last:
            count, began = min(self._size, most, last - first), perf_counter()
            yield first, first + count
            affordable = int(_SECONDS_PER_CALL * count / max(perf_counter() - began, 1e-9))
            self._size = max(min(affordable, max(self._size, _MOST_GROWTH * count)), 1)
            first += count
