"""A progress bar that costs nothing when it is off."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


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
