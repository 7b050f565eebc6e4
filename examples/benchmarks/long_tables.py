"""What BayesianNetworkLearner takes on long, wide and gappy tables with measurements, and how it keeps to max_time.

It takes its samplers and tables from the reference folder.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from common import Benchmark, figure, timed
from sklearn.exceptions import ConvergenceWarning

from bnsuper import BayesianNetwork, BayesianNetworkLearner, OrderSearch, PosteriorConsensus, precompile

SHARE_MISSING = 0.05
REAL_TABLES = ["wine-quality", "sachs.2005.conditions", "residential-building"]


def with_gaps(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    return table.mask(np.random.default_rng(seed).random(table.shape) < SHARE_MISSING)


def warm_fits(benchmark: Benchmark) -> None:
    seed = benchmark.seed
    short, edges = benchmark.measurements("mixed-20-3", 10_000)
    samples = {
        "mixed-20-3, 10,000 rows": (short, edges),
        "mixed-20-3, 10,000 rows with gaps": (with_gaps(short, seed), edges),
        "mixed-20-3, 100,000 rows": benchmark.measurements("mixed-20-3", 100_000),
        **{name: (pd.read_table(benchmark.reference / f"data/{name}.txt.gz"), None) for name in REAL_TABLES},
    }
    rows = {}
    for name, (table, truth) in samples.items():
        model = BayesianNetworkLearner()
        rows[name] = {"seconds": figure(timed(partial(model.fit, table)))}
        if truth is not None:
            rows[name]["wrong pairs"] = str(len(set(map(frozenset, set(truth) ^ set(model.edges_)))))
    table, edges = benchmark.measurements("mixed-46-3", 5000)
    seconds = timed(partial(BayesianNetwork.from_data, with_gaps(table, seed), edges))
    rows["from_data on mixed-46-3, 5,000 rows with gaps"] = {"seconds": figure(seconds)}
    benchmark.save("long_tables", rows, "table")


def time_limits(benchmark: Benchmark) -> None:
    """The posterior takes no gaps, and gets the complete table."""
    long, wide = benchmark.measurements("mixed-20-3", 1_000_000)[0], benchmark.measurements("mixed-1000-3", 2000)[0]
    jobs = {"1,000,000 x 20 with gaps": (10, with_gaps(long, benchmark.seed), long), "2,000 x 1,000": (15, wide, wide)}
    rows = {}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for name, (max_time, table, complete) in jobs.items():
            fits = {BayesianNetworkLearner: table, OrderSearch: table, PosteriorConsensus: complete}
            rows[name] = {"max_time": str(max_time)} | {
                kind.__name__: figure(timed(partial(kind(max_time=max_time).fit, X))) for kind, X in fits.items()
            }
    benchmark.save("time_limits", rows, "mixed table")


if __name__ == "__main__":
    benchmark = Benchmark(__doc__)
    if not benchmark.reference:
        raise SystemExit("This benchmark needs --reference.")
    precompile()
    benchmark.run(warm_fits, time_limits)
