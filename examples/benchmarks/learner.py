"""How near BayesianNetworkLearner gets to the true network, and at what cost."""

import contextlib
import warnings
from functools import partial
from statistics import geometric_mean
from typing import Any

import flopsearch
import networkx as nx
import numpy as np
import pandas as pd
import peers
from common import EIGHT_NETWORKS, FIVE_GAUSSIAN, Benchmark, figure, race, timed
from orders import extension

from bnsuper import BayesianNetworkLearner, COSPlus
from bnsuper.datasets import make_network
from bnsuper.metrics import structural_hamming_distance as shd

NETWORKS = ["child", "insurance", "alarm", "water", "hailfinder", "hepar2", "win95pts", "barley"]
TABLES: dict[str, dict[str, Any]] = {
    "adult-test.csv": {"header": None, "na_values": "?", "skipinitialspace": True},
    "agaricus-lepiota.data": {"header": None, "na_values": "?"},
    "house-votes-84.data": {"na_values": "?"},
    "penguins_raw.csv": {},
    "sachs.2005.conditions.txt.gz": {"sep": "\t"},
    "sachs.2005.discrete.txt": {"sep": "\t"},
} | {f"{name}.csv.gz": {"header": None} for name in ("jester", "plants", "dna", "nips")}


def accuracy(benchmark: Benchmark, seeds: range) -> None:
    rows = {}
    for n_rows in (500, 5000, 20_000):
        results = np.empty((len(NETWORKS), len(seeds), 2, 2))
        for i, j in np.ndindex(results.shape[:2]):
            X, truth = benchmark.sample(NETWORKS[i], n_rows, seeds[j]), benchmark.network(NETWORKS[i])
            test = benchmark.sample(NETWORKS[i], 5000, 1000 + seeds[j])[X.columns]
            models = BayesianNetworkLearner().fit(X), COSPlus().fit(X)
            results[i, j] = [(shd(truth, model), model.score(test)) for model in models]
        errors, likelihoods = results.mean(axis=1).transpose(2, 0, 1)
        rows[f"{n_rows:,}"] = row = {
            name: f"{ours:.0f} ({theirs:.0f})" for name, (ours, theirs) in zip(NETWORKS, errors)
        }
        row["ratio of sums"] = f"{errors[:, 0].sum() / errors[:, 1].sum():.3f}"
        row["better held out"] = f"{(likelihoods[:, 0] > likelihoods[:, 1]).sum()} of 8"
    benchmark.save("learner_accuracy", rows, "rows")


def speed(benchmark: Benchmark) -> None:
    rows, ratios = {}, []
    for name in EIGHT_NETWORKS:
        X, model = benchmark.sample(name), BayesianNetworkLearner()
        ours, peer = race({"ours": partial(model.fit, X)}, {"peer": peers.pybnesian_hill_climbing(X)}, 2).values()
        rows[name] = {"seconds": figure(ours), "time / pybnesian's": figure(ours / peer)}
        rows[name]["proof"] = "closed" if model.is_optimal_ else "open"
        ratios.append(ours / peer)
    rows["geometric mean"] = {"time / pybnesian's": figure(geometric_mean(ratios))}
    benchmark.save("learner_speed", rows)


def other_cases(benchmark: Benchmark, seeds: range) -> None:
    def fit(X: Any) -> BayesianNetworkLearner:
        return BayesianNetworkLearner().fit(X)

    trials = []
    for seed in seeds:
        rng, alarm = np.random.default_rng(seed), benchmark.sample("alarm", seed=seed)
        trial = {"SHD on asia": shd(benchmark.network("asia"), fit(benchmark.sample("asia", seed=seed)))}
        trial["SHD on alarm"] = shd(benchmark.network("alarm"), fit(alarm))
        trial["SHD on alarm, 10% missing"] = shd(
            benchmark.network("alarm"), fit(alarm.mask(rng.random(alarm.shape) < 0.1))
        )
        errors = []
        for name in FIVE_GAUSSIAN:
            X, edges = benchmark.measurements(name, seed=seed)
            truth = nx.compose(nx.empty_graph(X.columns, nx.DiGraph), nx.DiGraph(edges))
            errors.append((shd(truth, fit(X)), shd(truth, extension(flopsearch.flop(X.to_numpy(), 2.0, restarts=20)))))
        trial["Summed SHD on the five Gaussian networks"], trial["The same, flopsearch with penalty 2"] = np.sum(
            errors, 0
        )
        trial["Edges in 100 columns of binary noise"] = len(fit(rng.integers(2, size=(5000, 100))).edges_)
        trial["Edges in 100 columns of ternary noise"] = len(fit(rng.integers(3, size=(5000, 100))).edges_)
        trial["Edges in 100 columns of normal noise"] = len(fit(rng.normal(size=(5000, 100))).edges_)
        X = make_network(1000, 2, random_state=seed).sample(5000, random_state=seed)
        network, n_answered = fit(X).network_, 0
        for row in range(20):
            target, *observed = rng.choice(X.columns, 21, replace=False).tolist()
            with contextlib.suppress(ValueError):
                n_answered += len(network.query(target, X.loc[row, observed])) > 0
        trial["Edges found in make_network(1000, 2), of 1,000"] = len(network.edges)
        trials.append(trial | {"Its queries on 20 observed variables answered, of 20": n_answered})
    benchmark.save(
        "learner_cases", {job: {"mean": f"{mean:,.1f}"} for job, mean in pd.DataFrame(trials).mean().items()}, "job"
    )


def real_tables(benchmark: Benchmark) -> None:
    rows = {}
    for name, options in TABLES.items():
        X, model = pd.read_csv(benchmark.reference / "data" / name, **options), BayesianNetworkLearner()
        model.fit(X[:200])  # compiles
        rows[name] = {"shape": f"{len(X):,} x {X.shape[1]}", "seconds": figure(timed(partial(model.fit, X)))}
        rows[name] |= {"edges": len(model.edges_), "proof": "closed" if model.is_optimal_ else "open"}
    benchmark.save("learner_tables", rows, "table")


def main() -> None:
    benchmark = Benchmark(__doc__)
    warnings.filterwarnings("ignore", "These columns")
    seeds = range(benchmark.seed, benchmark.seed + 3)
    benchmark.run(partial(accuracy, seeds=seeds), speed, partial(other_cases, seeds=seeds), real_tables)


if __name__ == "__main__":
    main()
