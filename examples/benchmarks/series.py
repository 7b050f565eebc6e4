"""TimeSeriesLearner beside tigramite's PCMCI+, on random walks, at scale, and beside ridge regression's forecasts."""

import runpy
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from common import Benchmark, figure, peak_megabytes, timed
from sklearn.linear_model import RidgeCV

from bnsuper import TimeSeriesLearner

MAX_LAG, N_SEEDS = 3, 3
Links = set[tuple[Any, Any, int]]


def draw(
    benchmark: Benchmark, size: int, n_steps: int, offset: int = 0, curved: bool = False
) -> tuple[pd.DataFrame, Links]:
    if not benchmark.reference:
        raise SystemExit("This benchmark needs --reference.")
    sample = runpy.run_path(benchmark.reference / "tools/sample_series.py")["sample"]
    return sample(size, n_steps, benchmark.seed + offset, curved)


def count_errors(found: Iterable[Any], true: Links) -> int:
    """A link at lag 0 that is turned, or left without a direction, counts once."""
    return len({(frozenset(link[:2]), 0) if link[2] == 0 else link for link in set(map(tuple, found)) ^ true})


def ours(table: pd.DataFrame, found: list[Any], max_lag: int = MAX_LAG) -> None:
    found[:] = TimeSeriesLearner(max_lag=max_lag).fit(table).links_.to_numpy().tolist()


def pcmci(table: pd.DataFrame, found: list[Any]) -> None:
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    graph = PCMCI(DataFrame(table.to_numpy()), ParCorr()).run_pcmciplus(tau_max=MAX_LAG, pc_alpha=0.01)["graph"]
    found[:] = [(*table.columns[[u, v]], lag) for u, v, lag in np.argwhere((graph != "") & (graph != "<--"))]


def links(benchmark: Benchmark) -> None:
    rows, found = {}, list[Any]()
    for curved in (False, True):
        ours(draw(benchmark, 20, 500, curved=curved)[0], found)
        for n_steps in (500, 2000):
            totals = np.zeros((2, 2))
            for offset in range(N_SEEDS):
                table, true = draw(benchmark, 20, n_steps, offset, curved)
                for total, method in zip(totals, (ours, pcmci)):
                    total += timed(partial(method, table, found)), count_errors(found, true)
            rows[f"{'curved' if curved else 'linear'}, {n_steps:,} steps"] = {
                "errors": f"{totals[0, 1] / N_SEEDS:.1f}",
                "errors of PCMCI+": f"{totals[1, 1] / N_SEEDS:.1f}",
                "time / that of PCMCI+": f"{totals[0, 0] / totals[1, 0]:.2f}",
            }
    benchmark.save("series", rows, "series")


def limits(benchmark: Benchmark) -> None:
    rows, found = {}, list[Any]()
    walks = np.random.default_rng(benchmark.seed).normal(size=(20, 500, 8)).cumsum(axis=1)
    between = [TimeSeriesLearner(max_lag=MAX_LAG).fit(walk).links_.query("source != target") for walk in walks]
    rows["8 random walks of 500 steps"] = f"{np.mean(list(map(len, between))):.2f} links between different series"
    for n_steps in (5000, 50_000):
        table, true = draw(benchmark, 100, n_steps)
        fit = partial(ours, table, found, 5)
        megabytes, seconds = peak_megabytes(fit), timed(fit)
        rows[f"100 variables, 5 lags, {n_steps:,} steps"] = (
            f"{figure(seconds)} s, {figure(megabytes)} MB, {count_errors(found, true)} errors"
        )
    benchmark.save("series_limits", {job: {"result": result} for job, result in rows.items()}, "job")


def chickenpox(benchmark: Benchmark) -> None:
    weeks, rows = pd.read_table(benchmark.reference / "data/hungary-chickenpox.txt.gz"), {}
    split = len(weeks) * 4 // 5
    actual = weeks[split:].to_numpy()
    for max_lag in (1, 2, 3, 4):
        model = TimeSeriesLearner(max_lag=max_lag).fit(weeks[:split])
        forecasts = [model.forecast(weeks[week - max_lag : week], interval=0.9) for week in range(split, len(weeks))]
        means, low, high = (pd.concat(part).to_numpy() for part in zip(*forecasts))
        lags = np.hstack([weeks.shift(lag) for lag in range(1, max_lag + 1)])
        ridge = RidgeCV(np.logspace(0, 7, 29)).fit(lags[max_lag:split], weeks[max_lag:split]).predict(lags[split:])
        rows[str(max_lag)] = {
            "RMSE": f"{np.sqrt(np.mean((means - actual) ** 2)):.2f}",
            "RMSE of ridge": f"{np.sqrt(np.mean((ridge - actual) ** 2)):.2f}",
            "inside the 90% interval": f"{np.mean((low <= actual) & (actual <= high)):.1%}",
        }
    benchmark.save("series_chickenpox", rows, "max_lag")


if __name__ == "__main__":
    Benchmark(__doc__).run(links, limits, chickenpox)
