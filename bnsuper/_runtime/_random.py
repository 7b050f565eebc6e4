"""Random numbers for searches and kernels, which leave the global generators alone."""

from functools import cached_property
from typing import Any

import numpy as np

from .._utils._typing import Array
from ._jit import inlined


class Rng:
    """A seed, and a stream from it. That takes longer to set up than a small search takes, so it is made on demand."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    @cached_property
    def stream(self) -> np.random.RandomState:
        return np.random.RandomState(self.seed)


@inlined
def _split_mix(seed: int, index: int) -> Any:
    x = np.uint64(seed) + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@inlined
def mix(number: int) -> Any:
    """Hash a number to 64 bits. Sums of such hashes serve as the keys of sets."""
    return np.int64(_split_mix(12345, number))


@inlined
def uniform_at(seed: int, index: int) -> Any:
    """Return number ``index`` of a SplitMix64 stream, in [0, 1)."""
    return np.int64(_split_mix(seed, index) >> np.uint64(11)) * 2.0**-53


@inlined
def next_uniform(stream: Array) -> float:
    """Advance a stream, which is an int64 array of its seed and its position."""
    stream[1] += 1
    return uniform_at(stream[0], stream[1])
