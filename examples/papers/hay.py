"""Hay, Fast and Jensen (2007), Tables 2 to 7 and section 5.3.1, with COS and COS+ added."""

import time
import warnings
from functools import partial
from graphlib import TopologicalSorter
from itertools import permutations, product
from pathlib import Path
from typing import Any

import pandas as pd
from common import Experiment, draw
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline

from bnsuper import BayesianNetwork, ConstrainedOptimalSearch, HillClimbing, Knowledge, MMPCSuperstructure

EQUIVALENT_SAMPLE_SIZE = 10  # the paper does not state its own
GENERATING = "generating distribution"
# MMHC+ and uGS in time, over MMHC; then MMHC+ and MMHC in likelihood, over uGS
TABLE_2 = {
    "alarm": [10.00, 15.58, 0.93, 3.69],
    "barley": [3.52, 8.32, 1.15, 1.9],
    "hailfinder": [2.94, 6.33, 1.00, 1.26],
    "insurance": [3.69, 5.33, 1.05, 2.65],
    "mildew": [1.11, 1.34, 0.99, 1.02],
}


def not_from_ancestors(truth: BayesianNetwork) -> list[tuple[Any, Any]]:
    ancestors: dict[Any, set[Any]] = {}
    for v in TopologicalSorter(truth.parents).static_order():
        ancestors[v] = set(truth.parents[v]).union(*(ancestors[u] for u in truth.parents[v]))
    return [(u, v) for u, v in permutations(truth.variables, 2) if u not in ancestors[v]]


def searches(truth: BayesianNetwork, max_time: float, seed: int) -> dict[str, Any]:
    # Declaring all states keeps those that a sample lacks from being summed out of the test score.
    states = dict(truth.states)
    shared = {"criterion": "bdeu", "equivalent_sample_size": EQUIVALENT_SAMPLE_SIZE, "categories": states}
    greedy = partial(HillClimbing, tie_break="random", random_state=seed, **shared)
    exact = partial(ConstrainedOptimalSearch, max_time=max_time, **shared)
    mmpc = partial(MMPCSuperstructure, 0.05, max_conditioning_size=None, max_tests=None, categories=states)
    steps = {
        "cGS(parents)": [greedy(truth, knowledge=Knowledge(forbidden=[(v, u) for u, v in truth.edges]))],
        "cGS(ancestors)": [greedy(knowledge=Knowledge(forbidden=not_from_ancestors(truth)))],
        "cGS(neighbors)": [greedy(truth)],
        "cGS*(neighbors)": [greedy(truth, tie_break=truth)],
        "MMHC": [mmpc(), greedy()],
        "MMHC+": [mmpc(), greedy(), greedy()],
        "uGS": [greedy()],
        "COS(neighbors)": [exact(truth)],
        "COS+": [mmpc(), exact(), greedy()],
    }
    return {method: make_pipeline(*listed) for method, listed in steps.items()}


def trials(
    truth: BayesianNetwork, name: str, n_rows: int, n_samples: int, n_test_rows: int, max_time: float
) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore", ConvergenceWarning)  # the proofs are counted instead
    test = truth.sample(n_test_rows, random_state=0)
    HillClimbing(MMPCSuperstructure()).fit(test[:50])  # loads the compiled code, which is not to be timed
    rows: list[dict[str, Any]] = []

    def record(method: str, network: BayesianNetwork, **measures: Any) -> None:
        held_out = network.log_prob(test).mean()
        rows.append({"network": name, "rows": n_rows, "method": method, "held out": held_out, **measures})

    record(GENERATING, truth)
    for seed in range(n_rows, n_rows + n_samples):
        X = draw(truth, n_rows, seed)
        tables = {"equivalent_sample_size": EQUIVALENT_SAMPLE_SIZE, "categories": dict(truth.states)}
        record("generating structure", BayesianNetwork.from_data(X, truth, **tables))
        for method, pipeline in searches(truth, max_time, seed).items():
            start = time.perf_counter()
            pipeline.fit(X)
            seconds = time.perf_counter() - start
            stages = {"COS": pipeline[1], "COS+": pipeline[2]} if method == "COS+" else {method: pipeline[-1]}
            for label, step in stages.items():
                proven = getattr(step, "is_optimal_", None)
                record(label, step.network_, seed=seed, seconds=seconds, BDeu=step.network_score_, proven=proven)
    return rows


def shortfalls(likelihoods: pd.DataFrame) -> pd.DataFrame:
    """Say how far each method, by network and sample size, falls below the generating distribution."""
    return likelihoods.rsub(likelihoods.xs(GENERATING, level="method"), level="network")


def beside(ours: float, published: float, digits: int) -> str:
    return f"{ours:.{digits}f}" + ("" if pd.isna(published) else f" ({published:.{digits}f})")


def save_likelihoods(experiment: Experiment, likelihoods: pd.DataFrame) -> None:
    published = pd.read_csv(Path(__file__).with_name("hay_published.csv"), comment="#", index_col=[0, 1])
    published = published.rename(columns=int).reindex_like(likelihoods)
    ours, theirs = shortfalls(likelihoods), shortfalls(published)
    for shown, raw in [(ours, likelihoods), (theirs, published)]:
        shown.update(raw.xs(GENERATING, level="method", drop_level=False))
    cells = pd.DataFrame({size: ours[size].combine(theirs[size], partial(beside, digits=3)) for size in ours})
    for name, table in cells.groupby("network"):
        experiment.save_table(f"hay_{name}", table.droplevel("network"))


def save_ratios(experiment: Experiment, results: pd.DataFrame, likelihoods: pd.DataFrame) -> None:
    seconds = results.pivot_table("seconds", "network", "method")
    lost = shortfalls(likelihoods).stack().unstack("method")
    lost = lost.div(lost["uGS"], axis=0).groupby("network").mean()
    ratios = {f"time: {method} / MMHC": seconds[method] / seconds["MMHC"] for method in ("MMHC+", "uGS")}
    ratios |= {f"loss: {method} / uGS": lost[method] for method in ("MMHC+", "MMHC", "COS+", "COS")}
    ours = pd.DataFrame(ratios)
    published = pd.DataFrame(TABLE_2, ours.columns[:4]).T.reindex_like(ours)
    cells = {column: ours[column].combine(published[column], partial(beside, digits=2)) for column in ours}
    experiment.save_table("hay_table2", pd.DataFrame(cells))


def save_counts(experiment: Experiment, results: pd.DataFrame) -> None:
    trial = results.dropna(subset="seed").pivot(index=["network", "seed"], columns="method")
    training, held_out = trial["BDeu"], trial["held out"]
    counts = {
        "trials": training["uGS"].notna(),
        "cGS(neighbors) overfits": (training["cGS(neighbors)"] > training["uGS"] + 1e-6)
        & (held_out["cGS(neighbors)"] < held_out["uGS"]),
        "COS(neighbors) proven": trial["proven", "COS(neighbors)"].astype(bool),
        "COS proven": trial["proven", "COS"].astype(bool),
    }
    experiment.save_table("hay_counts", pd.DataFrame(counts).groupby("network").sum())


def main() -> None:
    experiment = Experiment(__doc__)
    cases = product(TABLE_2, [500, 1000, 2000, 5000], [5], [500_000], [10.0])
    if experiment.is_quick:
        cases = product(["alarm", "insurance"], [500, 1000], [1], [2000], [1.0])
    results = experiment.run(trials, [(experiment.network(case[0]), *case) for case in cases])
    likelihoods = results.pivot_table("held out", ["network", "method"], "rows", sort=False)
    save_likelihoods(experiment, likelihoods)
    save_ratios(experiment, results, likelihoods)
    save_counts(experiment, results)


if __name__ == "__main__":
    main()
