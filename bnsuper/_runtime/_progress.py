"""A progress bar that costs nothing when it is off."""

import multiprocessing
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ._notice import is_watched

_QUIET_SECONDS = 3


class Progress:
    def __init__(self, bar: Any = None) -> None:
        self._bar = bar

    @property
    def is_due(self) -> bool:
        """Whether new figures would be shown now, and are worth computing."""
        return self._bar is not None and time.time() >= self._bar.last_print_t + self._bar.mininterval

    def advance(self, steps: int = 1, **figures: float) -> None:
        if self._bar is not None:
            if figures:
                self._bar.set_postfix({name: f"{value:.2f}" for name, value in figures.items()}, refresh=False)
            self._bar.update(steps)


@contextmanager
def progress_bar(verbose: int, title: str, unit: str, total: int | None = None) -> Iterator[Progress]:
    if not verbose:
        yield Progress()
        return
    from tqdm.auto import tqdm  # late, because in a notebook without widgets the import warns

    with tqdm(desc=title, unit=f" {unit}", total=total, miniters=0) as bar:
        yield Progress(bar)


@contextmanager
def heartbeat(title: str, is_wanted: bool) -> Iterator[Callable[[str], None]]:
    """Show a waiting person the stage and the seconds. Yields a function that sets the stage."""
    stages, is_done, start = ["starting"], threading.Event(), time.monotonic()

    def beat() -> None:
        line = ""
        while not is_done.wait(1 if line else _QUIET_SECONDS):
            line = f"{title}: {stages[-1]}, {time.monotonic() - start:.0f} s".ljust(len(line))
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)

    # Workers of a grid search would write over each other.
    is_alone = threading.current_thread() is threading.main_thread() and multiprocessing.parent_process() is None
    thread = threading.Thread(target=beat, daemon=True) if is_wanted and is_alone and is_watched() else None
    if thread:
        thread.start()
    try:
        yield stages.append
    finally:
        is_done.set()
        if thread:
            thread.join()
