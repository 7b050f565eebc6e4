"""How fast, how repeatable and how well calibrated the posterior probabilities of edges are."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from common import Benchmark, figure, timed

from bnsuper import BootstrapConsensus, COSPlus, PosteriorConsensus
from bnsuper.datasets import make_network


def arrows(model: Any, labels: pd.Index) -> np.ndarray:
    """Return the probability of each edge, as a matrix."""
    frame, matrix = model.edge_strengths_, np.zeros((len(labels),) * 2)
    sources, targets = labels.get_indexer(frame["source"]), labels.get_indexer(frame["target"])
    matrix[sources, targets] = frame["strength"] * frame["direction"]
    matrix[targets, sources] = frame["strength"] * (1 - frame["direction"])
    return matrix


def largest_differences(first: Any, second: Any, labels: pd.Index) -> dict[str, str]:
    gaps = arrows(first, labels) - arrows(second, labels)
    return {"adjacencies differ by": f"{abs(gaps + gaps.T).max():.3f}", "arrows differ by": f"{abs(gaps).max():.3f}"}


def adjacencies(model: Any, labels: pd.Index, edges: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return each pair's probability, and whether it is truly joined."""
    found, truth = arrows(model, labels), np.zeros((len(labels),) * 2)
    truth[tuple(labels.get_indexer(list(ends)) for ends in zip(*edges))] = 1
    pairs = np.triu_indices(len(labels), 1)
    return (found + found.T)[pairs], (truth + truth.T)[pairs]


def draw(benchmark: Benchmark, name: str, n_rows: int) -> tuple[pd.DataFrame, list[Any]]:
    if name == "ecoli70":
        return benchmark.measurements(name, n_rows)
    return benchmark.sample(name, n_rows), benchmark.network(name).edges


def against_exact(benchmark: Benchmark) -> None:
    rows, seed = {}, benchmark.seed
    for kind in ("discrete", "Gaussian"):
        for n, n_rows in ((12, 200), (12, 5000), (15, 200), (15, 5000)):
            truth = make_network(n, 3, 3, n_continuous=n * (kind == "Gaussian"), random_state=seed)
            X = truth.sample(n_rows, random_state=seed)
            exact, sampled = PosteriorConsensus(max_parents=3), PosteriorConsensus(max_parents=3, n_samples=4000)
            PosteriorConsensus(n_samples=400).fit(X.iloc[:, :3])  # compiles
            exact.fit(X)
            rows[f"{n} {kind}, {n_rows:,} rows"] = {
                "exact, seconds": figure(timed(partial(exact.fit, X))),
                "sampled, seconds": figure(timed(partial(sampled.fit, X))),
            } | largest_differences(exact, sampled, X.columns)
    benchmark.save("posterior_exact", rows, "variables")


def two_seeds(benchmark: Benchmark) -> None:
    rows = {}
    for name in ("alarm", "ecoli70"):
        X, models = draw(benchmark, name, 1000)[0], [PosteriorConsensus(random_state=seed) for seed in (0, 1)]
        PosteriorConsensus(n_samples=400).fit(X.iloc[:, :3])  # compiles
        seconds = max(timed(partial(model.fit, X)) for model in models)
        rows[name] = {"seconds": figure(seconds)} | largest_differences(*models, X.columns)
    benchmark.save("posterior_seeds", rows)


def brier(benchmark: Benchmark) -> None:
    rows = {}
    for name in ("child", "insurance", "alarm", "hepar2", "ecoli70"):
        (X, edges), rows[name] = draw(benchmark, name, 500), {}
        for title, model in {"posterior": PosteriorConsensus(), "bootstrap": BootstrapConsensus(COSPlus())}.items():
            found, truth = adjacencies(model.fit(X), X.columns, edges)
            rows[name][title] = f"{np.mean((found - truth) ** 2):.4f}"
    benchmark.save("posterior_brier", rows)


def calibration(benchmark: Benchmark) -> None:
    rows = {}
    for kind, n_continuous in (("discrete", 0), ("mixed", 6), ("Gaussian", 12)):
        pairs = []
        for seed in range(1000 * benchmark.seed, 1000 * benchmark.seed + 40):
            truth = make_network(12, 2, n_continuous=n_continuous, random_state=seed)
            X = truth.sample(300, random_state=seed)
            pairs.append(adjacencies(PosteriorConsensus(max_parents=4).fit(X), X.columns, truth.edges))
        found, is_true = np.hstack(pairs)
        likely = found >= 0.8
        rows[kind] = {"pairs given 0.8 to 1": likely.sum(), "mean probability": f"{found[likely].mean():.3f}"}
        rows[kind]["share true"] = f"{is_true[likely].mean():.3f}"
    benchmark.save("posterior_calibration", rows, "columns")


if __name__ == "__main__":
    Benchmark(__doc__).run(against_exact, two_seeds, brier, calibration)
