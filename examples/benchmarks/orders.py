"""OrderSearch beside the strongest peers, and the searches on dense real tables."""

import time
import warnings
from functools import partial
from statistics import geometric_mean

import flopsearch
import networkx as nx
import numpy as np
import pandas as pd
import peers
from common import EIGHT_NETWORKS, FIVE_GAUSSIAN, Benchmark, figure, race, timed
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

from bnsuper import COSPlus, HillClimbing, MMPCSuperstructure, OrderSearch
from bnsuper.datasets import make_network
from bnsuper.metrics import network_score


def extension(cpdag: np.ndarray) -> np.ndarray:
    """Direct flopsearch's undirected edges, marked 2, along a maximum cardinality search."""
    undirected, dag = nx.Graph(cpdag == 2), cpdag == 1
    weights = dict.fromkeys(undirected, 0)
    while weights:
        del weights[first := max(weights, key=weights.__getitem__)]
        for other in weights.keys() & undirected[first].keys():
            dag[first, other], weights[other] = True, weights[other] + 1
    return dag


def against_flopsearch(benchmark: Benchmark) -> None:
    rows, ratios = {}, []
    for name, restarts in [*((name, 20) for name in FIVE_GAUSSIAN), ("gauss-500-4", 0)]:
        X, model = benchmark.measurements(name)[0], OrderSearch()
        flop = partial(flopsearch.flop, X.to_numpy(), 1.0, restarts=restarts)
        start, found = time.perf_counter(), flop()
        peer = min([time.perf_counter() - start, *(timed(flop) for _ in range(2 * bool(restarts)))])
        ours = race({"ours": partial(model.fit, X)}, {})["ours"]
        lead = model.network_score_ - network_score(extension(found), X)
        rows[name] = {
            "seconds": figure(ours),
            "time / peer's": figure(ours / peer),
            "BIC above peer's": f"{lead:z,.1f}",
        }
        ratios.append(ours / peer)
    rows["geometric mean of the first five"] = {"time / peer's": figure(geometric_mean(ratios[:5]))}
    benchmark.save("orders_gaussian", rows)


def against_discrete_peers(benchmark: Benchmark) -> None:
    results = pd.read_csv(benchmark.reference / "reference/peers.csv").query("tool != 'truth' and rows == 5000")
    best = results[results["seed"] == benchmark.seed].groupby("network")["bic"].max()
    rows, ratios = {}, []
    for name in EIGHT_NETWORKS:
        X, model = benchmark.sample(name), OrderSearch()
        ours, peer = race({"ours": partial(model.fit, X)}, {"peer": peers.pybnesian_hill_climbing(X)}).values()
        rows[name] = {"seconds": figure(ours), "time / pybnesian's": figure(ours / peer)}
        rows[name] |= {"BIC above best peer's": f"{model.network_score_ - best[name]:z,.1f}"} if name in best else {}
        ratios.append(ours / peer)
    rows["geometric mean"] = {"time / pybnesian's": figure(geometric_mean(ratios))}
    benchmark.save("orders_discrete", rows)


def dense_tables(benchmark: Benchmark) -> None:
    tables = {
        name: pd.read_csv(benchmark.reference / f"data/{name}.csv.gz", header=None)
        for name in ("jester", "plants", "dna", "nips")
    }
    rows = {}
    for name, X in (tables | {"digits": load_digits().data > 7}).items():
        rows[name] = row = {"MMPC, s": figure(timed(partial(MMPCSuperstructure().fit, X)))}
        models = {"HillClimbing": HillClimbing(), "COSPlus": COSPlus(), "OrderSearch": OrderSearch()}
        for label, model in models.items():
            seconds = timed(partial(model.fit, X))
            row[label] = f"{model.network_score_:,.0f} in {figure(seconds)} s"
        row["COSPlus"] += ", proven" * models["COSPlus"].cos_.is_optimal_
        tabu = HillClimbing(tabu_size=50, n_restarts=20, max_time=seconds).fit(X)
        row["tabu, in that time"] = f"{tabu.network_score_:,.0f}"
    benchmark.save("dense", rows, "table")


def limits(benchmark: Benchmark) -> None:
    found, rng = {}, np.random.default_rng(benchmark.seed)
    for size in (2000, 5000):
        X, model = make_network(size, 2, random_state=benchmark.seed).sample(5000, random_state=0), COSPlus()
        seconds = timed(partial(model.fit, X))
        found[f"COSPlus on make_network({size}, 2)"] = (
            f"{'proven' if model.cos_.is_optimal_ else 'open'} in {figure(seconds)} s"
        )
    gappy = make_network(400, 3, random_state=0).sample(2000, random_state=0).mask(rng.random((2000, 400)) < 0.1)
    dense = pd.read_csv(benchmark.reference / "data/jester.csv.gz", header=None)
    for name, table in {"5,000 columns": X, "jester": dense, "400 columns with gaps": gappy}.items():
        start = time.perf_counter()
        HillClimbing(max_time=0).fit(table)
        climb = time.perf_counter() - start
        seconds = [timed(partial(kind(max_time=1).fit, table)) for kind in (COSPlus, OrderSearch)]
        found[f"max_time=1 on {name}"] = (
            f"COSPlus {seconds[0]:.1f} s, OrderSearch {seconds[1]:.1f} s; one climb {climb:.1f} s"
        )
    benchmark.save("limits", {job: {"result": result} for job, result in found.items()}, "job")


def main() -> None:
    benchmark = Benchmark(__doc__)
    warnings.simplefilter("ignore", ConvergenceWarning)
    benchmark.run(against_flopsearch, against_discrete_peers, dense_tables, limits)


if __name__ == "__main__":
    main()
