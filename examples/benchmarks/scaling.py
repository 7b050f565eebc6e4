"""Threads, many variables, many rows, the dynamic program's memory, and compiling."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial

import peers
from common import Benchmark, figure, peak_megabytes, race, speed_up
from sklearn.exceptions import ConvergenceWarning

from bnsuper import ConstrainedOptimalSearch, HillClimbing, MMPCSuperstructure
from bnsuper.scores._compiled import CompiledScore

TWO_FITS = """
import time, numpy, bnsuper
X = numpy.random.default_rng(0).integers(3, size=(2000, 12)).cumsum(axis=1) % 5
for _ in range(2):
    start = time.perf_counter()
    bnsuper.COSPlus().fit(X)
    print(time.perf_counter() - start)
"""


def threads(benchmark: Benchmark) -> dict[str, str]:
    X, found = benchmark.sample("pigs"), {}
    for learner in (HillClimbing, MMPCSuperstructure):
        one, two = learner(n_jobs=1), learner(n_jobs=2)
        seconds = race({"one": partial(one.fit, X), "two": partial(two.fit, X)}, {})
        graphs = "the same graph" if one.edges_ == two.edges_ else "ANOTHER GRAPH"
        found[f"{learner.__name__} on pigs, n_jobs=2"] = f"{seconds['one'] / seconds['two']:.2f} times faster, {graphs}"
    return found


def many_variables(benchmark: Benchmark) -> dict[str, str]:
    found = {}
    for name in ("link", "munin"):
        X = benchmark.sample(name)
        ours, peer = race({"ours": partial(HillClimbing().fit, X)}, {"peer": peers.pybnesian_hill_climbing(X)}).values()
        label = f"HillClimbing on {name}, {X.shape[1]:,} variables"
        found[label] = f"{figure(ours)} s, {speed_up(ours, peer)} times faster than pybnesian"
    return found


class CountingClimber(HillClimbing):
    """The number of families scored is not public."""

    scorer: CompiledScore

    def _remember_outcome(self, problem, outcome) -> None:  # noqa: ANN001
        super()._remember_outcome(problem, outcome)
        self.scorer = outcome.scorer


def many_rows(benchmark: Benchmark) -> dict[str, str]:
    tables = {str(n_rows): benchmark.sample("alarm", n_rows) for n_rows in (100_000, 1_000_000)}
    fit = partial(HillClimbing().fit, tables["1000000"])
    cost = f"{figure(race({'ours': fit}, {})['ours'])} s, {peak_megabytes(fit):.0f} MB beyond the input"
    found = {"HillClimbing on alarm, 1,000,000 rows": cost}
    warnings.simplefilter("ignore", ConvergenceWarning)
    # More rows support more parents, so only the first steps score families of the same sizes.
    for label, max_iter in {"whole fits": None, "the first 40 steps": 40}.items():
        models = {size: CountingClimber(max_iter=max_iter) for size in tables}
        seconds = race({size: partial(models[size].fit, X) for size, X in tables.items()}, {})
        fewer, more = (seconds[size] / model.scorer.n_scored for size, model in models.items())
        found[f"Time per family, 1,000,000 rows / 100,000: {label}"] = figure(more / fewer)
    return found


def dynamic_program(benchmark: Benchmark) -> dict[str, str]:
    model = ConstrainedOptimalSearch(benchmark.network("insurance"), solver="dp", max_time=None)
    fit = partial(model.fit, benchmark.sample("insurance"))
    start, megabytes = time.perf_counter(), peak_megabytes(fit)
    seconds = time.perf_counter() - start
    return {"solver='dp' in the true skeleton of insurance": f"{figure(seconds)} s, {megabytes:.0f} MB"}


def compiling() -> dict[str, str]:
    with tempfile.TemporaryDirectory() as cache:
        run = partial(
            subprocess.check_output, [sys.executable, "-c", TWO_FITS], env=os.environ | {"NUMBA_CACHE_DIR": cache}
        )
        (cold, _), (cached, warm) = (map(float, run().split()) for _ in range(2))
    return {
        "The very first COSPlus fit": f"{figure(cold)} s",
        "The first fit of a later process": f"{cached - warm:.2f} s more than a warm one",
    }


def main() -> None:
    benchmark = Benchmark(__doc__)
    found = threads(benchmark) | many_variables(benchmark) | many_rows(benchmark) | dynamic_program(benchmark)
    benchmark.save("scaling", {job: {"result": result} for job, result in (found | compiling()).items()}, "job")


if __name__ == "__main__":
    main()
