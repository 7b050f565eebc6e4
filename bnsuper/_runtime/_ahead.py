"""Compiling side by side: each kernel once among all processes, and those that a fit will need before it needs them.

A process locks a kernel's file while it loads or compiles it. One that finds it locked turns to another kernel.
Helpers start only once the cache has failed, so a warm fit pays for none of this.
"""

import gc
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import filelock
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from ._cache import clear_stale, is_cached, lock_path
from ._helpers import Helpers, count_helpers
from ._signatures import Job, listed

# Seconds to wait for a lock, whose holder may be suspended. Going on without it only repeats the holder's work.
_WAIT_FOR_COMPILING = 30.0
_WAIT_FOR_LOADING = 2.0

compiled: set[Job] = set()  # by this process; the others were loaded from the cache
used: set[Job] = set()


class _TakenError(Exception):
    """Another process is compiling this kernel."""


class _Agenda(event.Listener):
    """What the running calls expect to need."""

    def __init__(self) -> None:
        self.lock, self.n_calls = threading.RLock(), 0
        self.expected: list[str | Job] = []  # a string stands for the listed kernels whose names start with it
        self.jobs: list[str] = []
        self.helpers: Helpers | None = None
        # These three are guarded by numba's lock.
        self.under_way: list[tuple[Job, Path | None]] = []
        self.may_skip = False
        self.has_waited_in_vain = False

    def post(self) -> None:
        with self.lock:
            for item in self.expected:
                for line in listed(item) if isinstance(item, str) else [item.write()]:
                    self.jobs.append(line)
                    if self.helpers:
                        self.helpers.send(line)
            self.expected.clear()

    def next_job(self) -> str | None:
        with self.lock:
            self.post()
            return self.jobs.pop() if self.jobs else None

    def start_helpers(self) -> None:
        with self.lock:
            if self.helpers is None and self.n_calls:
                self.helpers = Helpers(count_helpers())
                for line in self.jobs:
                    self.helpers.send(line)
            self.post()

    def on_start(self, started: Any) -> None:
        """numba sends this event only after the cache has failed it."""
        if self.under_way:
            job, folder = self.under_way[0]
            compiled.add(job)
            if folder:
                clear_stale(folder)
                self.start_helpers()

    def on_end(self, ended: Any) -> None:
        """The end changes nothing."""


_agenda = _Agenda()
event.register("numba:compile", _agenda)


def expect(*kernels: str | Job) -> None:
    """Name kernels that the running call will need, the slowest first. A string is the start of their names.

    They go before any that were named earlier, by an outer stage, which needs its own later.
    """
    with _agenda.lock:
        if _agenda.n_calls:
            _agenda.expected += kernels[::-1]
            if _agenda.helpers:
                _agenda.post()


def is_compiling() -> bool:
    """Tell whether the running call has met a cold cache."""
    return _agenda.helpers is not None


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """Let helpers serve a public call. None outlives it."""
    with _agenda.lock:
        _agenda.n_calls += 1
    try:
        yield
    finally:
        with _agenda.lock:
            _agenda.n_calls -= 1
            if not _agenda.n_calls:
                helpers, _agenda.helpers, _agenda.expected, _agenda.jobs = _agenda.helpers, None, [], []
                if helpers:
                    helpers.stop()


def compile_unless_taken(line: str) -> bool:
    with global_compiler_lock:
        _agenda.may_skip = True
        try:
            Job.read(line).compile()
        except _TakenError:
            return False
        finally:
            _agenda.may_skip = False
    return True


def _acquire(folder: Path, name: str) -> AbstractContextManager[Any]:
    lock, is_outermost = filelock.FileLock(lock_path(folder, name)), not _agenda.under_way
    while is_outermost:
        with suppress(filelock.Timeout):
            return lock.acquire(blocking=False)
        if _agenda.may_skip:
            raise _TakenError
        if (line := _agenda.next_job()) is None:
            break
        with suppress(Exception):  # a kernel that is truly needed will raise it again
            compile_unless_taken(line)
    is_brief = _agenda.has_waited_in_vain or is_cached(folder, name)
    try:
        return lock.acquire(timeout=_WAIT_FOR_LOADING if is_brief else _WAIT_FOR_COMPILING)
    except filelock.Timeout:
        _agenda.has_waited_in_vain |= not is_brief  # whoever suspended that process suspended its helpers too
        return nullcontext()


def compile_alone(job: Job, name: str, folder: str | None, load_or_compile: Callable[[], Any]) -> Any:
    """``name`` is that of the kernel's files in the cache ``folder``."""
    with global_compiler_lock, ExitStack() as stack:
        if folder:
            with suppress(OSError, NotImplementedError):  # a disk that cannot lock
                stack.enter_context(_acquire(Path(folder), name))
        if gc.isenabled():  # compiling makes so many objects that collections take a tenth of its time
            stack.callback(gc.enable)
            gc.disable()
        if not _agenda.under_way:
            used.add(job)
        stack.callback(_agenda.under_way.pop)
        _agenda.under_way.append((job, Path(folder) if folder else None))
        return load_or_compile()
