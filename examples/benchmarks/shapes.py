"""The learner on measurements that are curved, skewed, heavy-tailed or spoiled by gross errors."""

import runpy
from functools import partial
from statistics import mean
from typing import Any

import pandas as pd
from common import Benchmark, figure, race, seconds_and_megabytes, timed

from bnsuper import BayesianNetworkLearner
from bnsuper.metrics import structural_hamming_distance

# With normal errors and straight lines, only the CPDAG can be learned.
SHAPES = {"normal": "CPDAG", "tailed": "DAG", "curved": "DAG", "skewed": "CPDAG", "spiked": "CPDAG", "rough": "DAG"}
N_SEEDS = 10


def draw(benchmark: Benchmark, name: str, n_rows: int, offset: int = 0) -> tuple[pd.DataFrame, list[Any]]:
    if not benchmark.reference:
        raise SystemExit("This benchmark needs --reference.")
    return runpy.run_path(benchmark.reference / "tools/sample_shapes.py")["sample"](
        name, n_rows, benchmark.seed + offset
    )


def wrong_pairs(shape: str, true: list[Any], learned: list[Any]) -> int:
    if SHAPES[shape] == "CPDAG":
        return structural_hamming_distance(true, learned)
    return len({frozenset(edge) for edge in set(true) ^ set(learned)})


def accuracy(benchmark: Benchmark) -> None:
    rows: dict[str, dict[str, object]] = {"compared as": dict(SHAPES)}
    for local_models, n_rows in [("plain", 1000), ("auto", 1000), ("auto", 10_000)]:
        model, row = BayesianNetworkLearner(local_models=local_models), {}
        for shape in SHAPES:
            samples = (draw(benchmark, f"{shape}-20-3", n_rows, offset) for offset in range(N_SEEDS))
            row[shape] = f"{mean(wrong_pairs(shape, true, model.fit(X).edges_) for X, true in samples):.1f}"
        rows[f'"{local_models}", {n_rows:,} rows'] = dict(row)
    benchmark.save("shapes", rows, "wrong pairs")


def speed(benchmark: Benchmark) -> None:
    from causallearn.search.FCMBased.lingam import DirectLiNGAM

    model, found = BayesianNetworkLearner(), {}
    X = draw(benchmark, "rough-20-3", 1000)[0]
    seconds = race({"ours": partial(model.fit, X)}, {"peer": partial(DirectLiNGAM().fit, X)}, repeats=3)
    found["rough-20-3, 1,000 rows"] = (
        f"{figure(seconds['ours'])} s: {seconds['ours'] / seconds['peer']:.2f} times causal-learn's DirectLiNGAM"
    )
    for name in ("ecoli70", "arth150"):
        X, plain = benchmark.measurements(name)[0], BayesianNetworkLearner(local_models="plain")
        seconds = race({"auto": partial(model.fit, X), "plain": partial(plain.fit, X)}, {}, repeats=3)
        n_changed = (model.network_.describe()["model"].str.startswith("flexible")).sum()
        found[f"{name}, 5,000 rows"] = (
            f'{seconds["auto"] / seconds["plain"]:.2f} times "plain"; {n_changed} of {X.shape[1]} families are flexible'
        )
    X, true = draw(benchmark, "rough-200-3", 5000)
    elapsed = timed(partial(model.fit, X))
    found["rough-200-3, 5,000 rows"] = f"{figure(elapsed)} s, {wrong_pairs('rough', true, model.edges_)} wrong pairs"
    benchmark.save("shapes_speed", {job: {"result": result} for job, result in found.items()}, "job")


def scaling(benchmark: Benchmark) -> None:
    rows, model = {}, BayesianNetworkLearner()
    model.fit(draw(benchmark, "rough-20-3", 1000)[0])
    for n_rows in (10_000, 100_000, 1_000_000):
        X, true = draw(benchmark, "rough-20-3", n_rows)
        seconds, megabytes = seconds_and_megabytes(partial(model.fit, X))
        rows[f"{n_rows:,}"] = {
            "seconds": figure(seconds),
            "MB": figure(megabytes),
            "wrong pairs": wrong_pairs("rough", true, model.edges_),
        }
    benchmark.save("shapes_scaling", rows, "rows")


if __name__ == "__main__":
    Benchmark(__doc__).run(accuracy, speed, scaling)
