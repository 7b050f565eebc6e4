"""Checks of arguments, which all raise a ValueError that names the argument."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def require(condition: bool, name: str, expected: str, value: Any) -> None:
    if not condition:
        raise ValueError(f"{name} must be {expected}, got {value!r}.")


def is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def check_integer(name: str, value: Any, least: int, *, or_none: bool = False) -> None:
    valid = (or_none and value is None) or (is_integer(value) and value >= least)
    require(valid, name, f"an integer of at least {least}" + " or None" * or_none, value)


def check_number(name: str, value: Any, low: float, high: float = math.inf, *, above_low: bool = False) -> None:
    """Require a finite number from ``low`` to ``high``."""
    valid = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    valid = valid and low <= value <= high and not (above_low and value == low)
    interval = f"{'(' if above_low else '['}{low:g}, {high:g}{']' if high < math.inf else ')'}"
    require(valid, name, f"a number in {interval}", value)


def check_interval(value: Any) -> None:
    check_number("interval", value, 0, 1, above_low=True)
    require(value < 1, "interval", "below 1", value)


def check_option(name: str, value: Any, options: Collection[str]) -> None:
    require(isinstance(value, str) and value in options, name, f"one of {', '.join(map(repr, options))}", value)


def check_equivalent_sample_size(value: Any) -> None:
    # Beyond these, differences of log-gammas lose their digits.
    check_number("equivalent_sample_size", value, 1e-20, 1e7)


def check_edge_penalty(value: Any) -> None:
    if not is_auto(value):
        check_number("edge_penalty", value, 0)


def check_effort(n_jobs: Any, verbose: Any) -> None:
    require(n_jobs is None or (is_integer(n_jobs) and n_jobs != 0), "n_jobs", "None or a non-zero integer", n_jobs)
    require(isinstance(verbose, Integral | np.bool_) and int(verbose) >= 0, "verbose", "0, 1 or a boolean", verbose)


def check_seed(value: Any) -> None:
    valid = value is None or isinstance(value, np.random.RandomState) or (is_integer(value) and 0 <= value < 2**32)
    require(valid, "random_state", "None, an integer in [0, 2**32) or a numpy RandomState", value)
