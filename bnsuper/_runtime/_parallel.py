"""Spreading work over threads, or over the joblib backend that the user has configured.

Local work uses plain threads: ``joblib.Parallel`` polls for results at intervals longer than most
of our tasks.
"""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, Generic, TypeVar

import numpy as np
from joblib import Parallel, cpu_count, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from ._budget import Budget

Item = TypeVar("Item")
Result = TypeVar("Result")

_count_processors = cache(cpu_count)


class Shared(Generic[Item]):
    """What all tasks need. Dask sends an argument that reports a large size to each worker only once."""

    def __init__(self, value: Item) -> None:
        self.value = value

    def __sizeof__(self) -> int:
        return 2**20


def _backend_is_local() -> bool:
    backend, _ = get_active_backend(prefer="threads")
    # Inside another parallel loop, such as a grid search, the outer loop already fills the cluster.
    return bool(getattr(backend, "supports_sharedmem", False) or backend.nesting_level)


def count_threads(n_jobs: int | None) -> int:
    """Resolve ``n_jobs`` as scikit-learn does, for work that stays in this process."""
    if n_jobs is None:
        backend, configured = get_active_backend(prefer="threads")
        shares_memory = getattr(backend, "supports_sharedmem", False)
        n_jobs = configured if configured and shares_memory else 1
    return n_jobs if n_jobs > 0 else max(_count_processors() + 1 + n_jobs, 1)


def count_workers(n_jobs: int | None) -> int:
    """Return the number of tasks that `map_interruptibly` runs at once."""
    return count_threads(n_jobs) if _backend_is_local() else int(effective_n_jobs(n_jobs))


def earliest_results() -> str:
    """Return the ``return_as`` that gives results soonest. The multiprocessing backend only has lists."""
    return "generator" if getattr(get_active_backend()[0], "supports_return_generator", False) else "list"


def map_interruptibly(
    task: Callable[..., Result], shared: Any, items: Sequence[Any], n_jobs: int | None
) -> Iterator[Result]:
    """Yield ``task(shared, item, stop)`` for each item, in order.

    The calling thread only waits, so it sees Ctrl-C at once, and raises the flag ``stop[0]`` that
    long kernels poll.
    """
    stop = np.zeros(1, np.bool_)
    if not _backend_is_local():
        yield from Parallel(n_jobs, return_as=earliest_results())(delayed(task)(shared, item, stop) for item in items)
        return
    pool = ThreadPoolExecutor(count_threads(n_jobs))
    try:
        yield from pool.map(lambda item: task(shared, item, stop), items)
    finally:
        stop[0] = True
        pool.shutdown(wait=False, cancel_futures=True)


class Team:
    """Threads that share out short tasks. The caller works too, and sees Ctrl-C between tasks."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.n_processors = _count_processors() if size > 1 else 1
        self._helpers = ThreadPoolExecutor(max(size - 1, 1))

    def start(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        return self._helpers.submit(function, *arguments)

    def run(self, task: Callable[[int, Item], object], items: Iterable[Item]) -> None:
        """Call ``task(member, item)`` for every item. No two calls run at once with the same member."""
        pending = list(items)[::-1]

        def work(member: int) -> None:
            try:
                while True:
                    try:
                        item = pending.pop()
                    except IndexError:
                        return
                    task(member, item)
            finally:
                pending.clear()

        n_helpers = min(self.size, len(pending)) - 1
        helping = [self.start(work, 1 + i) for i in range(n_helpers)]
        work(0)
        for helper in helping:
            helper.result()


class Spares:
    """Lends the threads of a `map_interruptibly` that have run out of tasks to those still at work."""

    def __init__(self, n_threads: int, n_tasks: int) -> None:
        self.team = Team(n_threads)
        self._unfinished = [None] * n_tasks  # a list, because pop is atomic

    def finish_task(self) -> None:
        self._unfinished.pop()

    def count_per_task(self) -> int:
        """Return the number of threads that a running task may use now, its own included."""
        return max(self.team.size // len(self._unfinished), 1)


def find_spares(n_jobs: int | None, n_tasks: int) -> Spares | None:
    """Return None unless the tasks run on several threads of this process."""
    n_threads = count_threads(n_jobs) if _backend_is_local() else 1
    return Spares(n_threads, n_tasks) if n_threads > 1 else None


@contextmanager
def alarm(stop: Any, budget: Budget) -> Iterator[None]:
    """Raise a flag that kernels poll, once the time is up."""
    is_done = threading.Event()

    def watch() -> None:
        while not is_done.wait(min(budget.seconds_left, 3600) + 0.005):
            stop[0] |= budget.out_of_time()

    stop[0] |= budget.out_of_time()
    if budget.seconds_left < math.inf:
        threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        is_done.set()
