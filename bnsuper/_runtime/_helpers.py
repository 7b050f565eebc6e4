"""Child processes that compile kernels into the shared cache. One that fails costs only time."""

import multiprocessing
import os
import queue
import re
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from ._cache import PACKAGE

_MOST_HELPERS = 7
_INTERPRETER = re.compile(r"python[\d.]*[dtw]*(\.exe)?", re.IGNORECASE)
# A bare package, since its __init__ imports scikit-learn. No module of the user's is run, so none needs a main guard.
_PROGRAM = """
import sys, types
package = sys.modules["bnsuper"] = types.ModuleType("bnsuper")
package.__path__ = sys.argv[1:]
from bnsuper._runtime._ahead import compile_unless_taken
from bnsuper._runtime._helpers import serve
serve(compile_unless_taken)
"""


def serve(work: Callable[[str], object]) -> None:
    """Work on the input's lines, the latest first. Leave at once when it closes, as it does however the parent ends."""
    lines: queue.LifoQueue[str] = queue.LifoQueue()

    def listen() -> None:
        for line in iter(open(os.dup(0), encoding="utf-8").readline, ""):  # noqa: SIM115
            lines.put(line)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        with suppress(Exception):  # the parent will meet the error itself
            work(lines.get())


def count_helpers() -> int:
    """A worker of a grid search has siblings on the other processors, and so gets none.

    Nor does a frozen program, or one that embeds Python, as QGIS and uWSGI do: ``sys.executable`` would start it again.
    """
    from joblib import cpu_count  # late, since a helper never needs it

    is_python = _INTERPRETER.fullmatch(os.path.basename(sys.executable or "")) and not getattr(sys, "frozen", False)
    return min(cpu_count() - 1, _MOST_HELPERS) if is_python and multiprocessing.parent_process() is None else 0


class Helpers:
    """Every helper is sent every job, and skips those that another has taken."""

    def __init__(self, number: int) -> None:
        self._processes: list[subprocess.Popen[bytes]] = []
        self._outbox: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        folders = [entry for entry in sys.path if entry and isinstance(entry, str)]  # imports skip any other entry too
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(folders), "OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, "-P", "-c", _PROGRAM, str(PACKAGE)]
        silent = subprocess.DEVNULL
        with suppress(OSError):
            for _ in range(number):
                self._processes.append(
                    subprocess.Popen(command, 0, None, subprocess.PIPE, silent, silent, env=environment)
                )
        # A pipe holds little, and a helper reads none of it until it has started.
        self._sender = threading.Thread(target=self._pass_on, daemon=True)
        self._sender.start()

    def send(self, line: str) -> None:
        self._outbox.put(line)

    def _pass_on(self) -> None:
        for line in iter(self._outbox.get, None):
            for process in self._processes:
                with suppress(OSError):
                    process.stdin.write(f"{line}\n".encode())  # type: ignore[union-attr]

    def stop(self) -> None:
        for process in self._processes:
            process.kill()
        self._outbox.put(None)
        self._sender.join()
        for process in self._processes:
            process.communicate()
