"""States that are intervals, which accept the numbers inside them."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._utils._typing import Array


def are_intervals(states: Sequence[Any]) -> bool:
    return len(states) > 0 and all(isinstance(state, pd.Interval) and isinstance(state.left, Real) for state in states)


def interval_codes(states: Sequence[Any], numbers: Array) -> Array | None:
    """Give each number the first state that holds it, or -1. Return None unless the states are numeric intervals."""
    if not are_intervals(states):
        return None
    codes = np.full(np.shape(numbers), -1, np.int32)
    for code, state in reversed(list(enumerate(states))):
        above = numbers >= state.left if state.closed_left else numbers > state.left
        below = numbers <= state.right if state.closed_right else numbers < state.right
        codes[above & below] = code
    return codes
