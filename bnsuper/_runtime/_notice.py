"""Telling someone who is waiting that kernels are being compiled."""

import sys
import threading
from typing import Any

from numba.core import event

_MESSAGE = "bnsuper is compiling its kernels for this first use, which can take half a minute."


def is_watched() -> bool:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    return hasattr(shell, "kernel") or getattr(sys.stderr, "isatty", bool)()


class CompilationNotice(event.Listener):
    """numba sends its event only after the cache has failed it."""

    def __init__(self) -> None:
        self._first = threading.Lock()

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("bnsuper.") and self._first.acquire(blocking=False) and is_watched():
            print(_MESSAGE, file=sys.stderr, flush=True)

    def on_end(self, ended: Any) -> None:
        """The end needs no notice."""


def announce_compilation() -> None:
    event.register("numba:compile", CompilationNotice())
