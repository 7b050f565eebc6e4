"""Whole fits that end in a proof, as multiples of the time of pybnesian's hill climbing."""

import math
from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np
import pandas as pd
import peers
from common import EIGHT_NETWORKS, PEER_LIMIT, Benchmark, figure, race

from bnsuper import BayesianNetwork, ConstrainedOptimalSearch, COSPlus


def measure(model: Any, X: pd.DataFrame, with_peer: bool = True) -> tuple[dict[str, Any], float]:
    seconds = race({"ours": partial(model.fit, X)}, {"peer": peers.pybnesian_hill_climbing(X)} if with_peer else {})
    exact = getattr(model, "cos_", model)
    proof = "proven" if exact.is_optimal_ else f"gap {exact.score_bound_ - exact.network_score_:,.1f}"
    row = {"variables": X.shape[1], "exact stage": proof, "BIC": f"{model.network_score_:,.1f}"}
    row["seconds"], ratio = figure(seconds["ours"]), seconds["ours"] / min(seconds.get("peer", math.inf), PEER_LIMIT)
    if with_peer:
        row["bnsuper / pybnesian"] = "< " * (seconds["peer"] == math.inf) + figure(ratio)
    return row, ratio


def random_tree(n_variables: int, rng: np.random.Generator) -> BayesianNetwork:
    parents = {child: [int(rng.integers(child))] for child in range(1, n_variables)}
    tables = {0: [0.5, 0.5]} | {child: rng.dirichlet([1, 1], 2) for child in parents}
    return BayesianNetwork(dict.fromkeys(tables, (0, 1)), parents, tables)


def main() -> None:
    benchmark = Benchmark(__doc__)
    results = {name: measure(COSPlus(), benchmark.sample(name)) for name in EIGHT_NETWORKS}
    rows = {name: row for name, (row, _) in results.items()}
    rows["geometric mean"] = {"bnsuper / pybnesian": figure(geometric_mean(ratio for _, ratio in results.values()))}
    rows["link"] = measure(COSPlus(), benchmark.sample("link"))[0]
    benchmark.save("cos_plus", rows)

    rows = {
        f"{name}, all DAGs, 3 parents": measure(ConstrainedOptimalSearch(None, max_parents=3), benchmark.sample(name))[
            0
        ]
        for name in ("insurance", "barley", "alarm", "hailfinder")
    }
    model = ConstrainedOptimalSearch(benchmark.network("munin"), max_parents=4)
    rows["munin, true skeleton, 4 parents"] = measure(model, benchmark.sample("munin"))[0]
    model = ConstrainedOptimalSearch(n_best=20)
    rows["alarm, MMPC's super-structure, 20 best"] = measure(model, benchmark.sample("alarm"))[0]
    benchmark.save("hard", rows, "job")

    alarm, alphas = benchmark.sample("alarm"), [1e-10, 1e-7, 1e-4, 0.01, 0.05, 0.25, 0.5, 0.75, 0.9]
    rows = {f"COSPlus({alpha:g}) on alarm": measure(COSPlus(alpha), alarm, False)[0] for alpha in alphas}
    for size in (250, 500, 1000, 2000):
        tree = random_tree(size, np.random.default_rng(benchmark.seed))
        X = tree.sample(5000, random_state=benchmark.seed)
        rows[f"COS in a tree of {size:,}"] = measure(ConstrainedOptimalSearch(tree.edges), X, False)[0]
    benchmark.save("sweeps", rows, "job")


if __name__ == "__main__":
    main()
