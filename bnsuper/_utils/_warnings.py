"""Warnings that point at the user's line, however deep inside a Pipeline they arise."""

import sys
import warnings
from collections.abc import Iterable
from types import FrameType
from typing import Any

_LIBRARIES = ("bnsuper", "sklearn", "joblib", "contextlib")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listing(items: Iterable[Any], most: int = 12) -> str:
    """Name some items in a message, without letting thousands drown it."""
    items = list(items)
    shown = ", ".join(map(repr, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"
