"""A clock that stands still while numba compiles, so that a first fit gets as much time as later ones."""

import time
from typing import Any

from numba.core import event


class _Compiling(event.Listener):
    def __init__(self) -> None:
        self.seconds, self._depth, self._since = 0.0, 0, 0.0

    def on_start(self, started: Any) -> None:
        self._since, self._depth = self._since if self._depth else time.monotonic(), self._depth + 1

    def on_end(self, ended: Any) -> None:
        self._depth -= 1
        self.seconds += 0.0 if self._depth else time.monotonic() - self._since

    def now(self) -> float:
        return (self._since if self._depth else time.monotonic()) - self.seconds


_compiling = _Compiling()
event.register("numba:compiler_lock", _compiling)
now = _compiling.now
