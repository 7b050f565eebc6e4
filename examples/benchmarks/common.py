"""What the benchmarks share: their options, samples, timing and output."""

import argparse
import math
import multiprocessing
import runpy
import time
import tracemalloc
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from bnsuper import BayesianNetwork
from bnsuper.datasets import fetch_network

EIGHT_NETWORKS = ["alarm", "insurance", "hailfinder", "hepar2", "win95pts", "barley", "andes", "pigs"]
FIVE_GAUSSIAN = ["ecoli70", "magic-niab", "magic-irri", "arth150", "gauss-100-4"]
PEER_LIMIT = 40.0  # seconds
REPEATS, REPEATED_BELOW = 9, 2.0  # seconds

Job = Callable[[], object]


class Benchmark:
    """One run of a script, as its command line describes it."""

    def __init__(self, description: str | None) -> None:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("--seed", type=int, default=1, help="of the samples")
        parser.add_argument("--reference", type=Path, help="the reference folder: its sampler and tables are used")
        parser.add_argument("--output", type=Path, default=Path("build/results"), help="folder for the tables")
        parser.add_argument("--only", nargs="+", help="the functions to run, in a script that has several")
        options = parser.parse_args()
        threadpool_limits(1)
        self.seed, self.reference, self._output = options.seed, options.reference, options.output
        self._only = options.only
        self._output.mkdir(parents=True, exist_ok=True)

    def network(self, name: str) -> BayesianNetwork:
        if self.reference:
            return fetch_network(name, data_home=self.reference / "networks", download_if_missing=False)
        return fetch_network(name)

    def sample(self, name: str, n_rows: int = 5000, seed: int | None = None) -> pd.DataFrame:
        """Return a categorical frame with shuffled columns, and only the states that occur."""
        seed = self.seed if seed is None else seed
        if self.reference:
            return runpy.run_path(self.reference / "tools/sample.py")["sample"](name, n_rows, seed).astype("category")
        table = self.network(name).sample(n_rows, random_state=seed).sample(frac=1, axis=1, random_state=seed)
        return table.apply(lambda column: column.cat.remove_unused_categories())

    def measurements(self, name: str, n_rows: int = 5000, seed: int | None = None) -> tuple[pd.DataFrame, list[Any]]:
        """Return a sample with continuous columns from the reference folder's sampler, and its true edges."""
        if not self.reference:
            raise SystemExit("This benchmark needs --reference.")
        draw = runpy.run_path(self.reference / "tools/sample_continuous.py")["sample"]
        table, edges = draw(name, n_rows, self.seed if seed is None else seed)
        return table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category")), edges

    def run(self, *parts: Callable[["Benchmark"], None]) -> None:
        for part in parts:
            if not self._only or getattr(part, "func", part).__name__ in self._only:
                part(self)

    def save(self, name: str, rows: Mapping[str, Mapping[str, object]], heading: str = "network") -> None:
        table = pd.DataFrame(rows, dtype=object).T.fillna("").rename_axis(heading)
        print(f"\n{name}\n{table.to_string()}", flush=True)
        table.to_csv(self._output / f"{name}.csv")


def timed(job: Job) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def _timed_within_limit(job: Job) -> float:
    """Peers cannot be interrupted, so the job runs in a process that can be ended."""
    context = multiprocessing.get_context("fork")
    seconds = context.Value("d", math.inf)
    process = context.Process(target=lambda: setattr(seconds, "value", timed(job)))
    process.start()
    process.join(PEER_LIMIT)
    if process.exitcode:
        raise RuntimeError(f"A peer failed with exit code {process.exitcode}.")
    process.kill()
    return seconds.value


def race(ours: Mapping[str, Job], peers: Mapping[str, Job], repeats: int = REPEATS) -> dict[str, float]:
    """Return each job's best time, or infinity for a peer past the limit. Turns alternate, to share out noise."""
    seconds = {name: timed(job) for name, job in ours.items()}
    seconds |= {name: _timed_within_limit(job) for name, job in peers.items()}
    for turn in range(repeats):
        for name, job in {**ours, **peers}.items():
            # A first call of ours may have loaded compiled code.
            if seconds[name] < REPEATED_BELOW or (name in ours and not turn):
                seconds[name] = min(seconds[name], timed(job))
    return seconds


def peak_megabytes(job: Job) -> float:
    """Measure what the job allocates. Kernels allocate nothing, so tracing numpy sees it all."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def seconds_and_megabytes(job: Job) -> tuple[float, float]:
    """Measure both in one run, of a job that is long enough for tracing to cost little."""
    start = time.perf_counter()
    megabytes = peak_megabytes(job)
    return time.perf_counter() - start, megabytes


def figure(value: float) -> str:
    """Show three significant digits."""
    return f"{value:,.{max(2 - math.floor(math.log10(value)), 0)}f}"


def speed_up(ours: float, peer: float) -> str:
    return figure(peer / ours) if peer < math.inf else f"> {figure(PEER_LIMIT / ours)}"
