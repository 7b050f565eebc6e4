"""How often the 95% intervals of causal.effect hold the true effect, how wide they are, and what they cost."""

import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from common import Benchmark
from scipy.special import expit

from bnsuper import BayesianNetworkLearner, Knowledge, causal

N_NETWORKS, N_VARIABLES, N_EDGES, N_ROWS, N_ROWS_OF_TRUTH = 200, 10, 15, 1000, 100_000
KINDS = ("linear", "curved", "mixed")
CURVES = (
    lambda x: np.tanh(2 * x),
    lambda x: np.sin(2 * x),
    lambda x: np.hypot(0.45, x),
    lambda x: np.logaddexp(0, 3 * x),
)


class Truth:
    """A random network in the order 0, 1, ... In a mixed one, some variables are binary, and change others' slopes."""

    def __init__(self, kind: str, rng: np.random.Generator) -> None:
        pairs = np.transpose(np.triu_indices(N_VARIABLES, 1))
        self.edges = sorted(map(tuple, rng.permutation(pairs)[:N_EDGES].tolist()))
        self.slopes = {edge: rng.choice([-1, 1]) * rng.uniform(0.1, 1.0) for edge in self.edges}
        self.curves = {edge: CURVES[rng.integers(4)] if kind == "curved" else np.asarray for edge in self.edges}
        self.is_binary = (rng.random(N_VARIABLES) < 0.4) & (kind == "mixed")
        self.scales: dict[Any, tuple[float, float]] = {}
        self.seed = int(rng.integers(2**31))
        self.population = self.draw(N_ROWS_OF_TRUTH, self.seed)

    def _standard(self, key: Any, x: np.ndarray) -> np.ndarray:
        """Scale as in the first draw, so that variances do not give the order away."""
        if key not in self.scales:
            self.scales[key] = x.mean(), x.std()
        return (x - self.scales[key][0]) / self.scales[key][1]

    def draw(self, n_rows: int, seed: int, treatment: int = -1, setting: Any = None) -> np.ndarray:
        rng, values = np.random.default_rng(seed), np.zeros((N_VARIABLES, n_rows))
        for v in range(N_VARIABLES):
            parents, signal = [u for u, child in self.edges if child == v], np.zeros(n_rows)
            switch = next((values[u] for u in parents if self.is_binary[u]), 0.5)
            for u in parents:
                term = self.slopes[u, v] * self._standard((u, v), self.curves[u, v](values[u]))
                signal += term if self.is_binary[u] else term * (0.75 + switch / 2)
            if self.is_binary[v]:
                values[v] = rng.random(n_rows) < expit(1.5 * signal)
            else:
                values[v] = self._standard(v, signal + rng.standard_normal(n_rows))
            if v == treatment:
                values[v] = setting
        return values

    def question(self, rng: np.random.Generator) -> tuple[int, int, dict[str, Any], float]:
        """Return a treatment, one of its descendants, the arguments that ask for an effect, and its true size."""
        paths = set(self.edges)
        for _ in range(N_VARIABLES):
            paths |= {(a, d) for a, b in paths for c, d in self.edges if b == c}
        treatment, outcome = sorted(paths)[rng.integers(len(paths))]
        own, arguments = self.population[treatment], {"state": 1} if self.is_binary[outcome] else {}
        if self.is_binary[treatment] or rng.random() < 0.5:
            settings = (0, 1) if self.is_binary[treatment] else tuple(np.quantile(own, [0.25, 0.75]))
            arguments |= {"values": settings}
        else:
            settings, arguments = (own, own + 0.5), arguments | {"shift": 0.5}
        before, after = (self.draw(N_ROWS_OF_TRUTH, self.seed, treatment, x)[outcome].mean() for x in settings)
        return treatment, outcome, arguments, after - before


def trial(seed: int, number: int, knowledge: Knowledge | None) -> dict[str, Any]:
    rng, kind = np.random.default_rng([seed, number]), KINDS[number % len(KINDS)]
    truth = Truth(kind, rng)
    treatment, outcome, arguments, size = truth.question(rng)
    table = pd.DataFrame(truth.draw(N_ROWS, truth.seed + 1).T)
    table = table.astype(dict.fromkeys(np.flatnonzero(truth.is_binary), int))[rng.permutation(N_VARIABLES)]
    start = time.process_time()
    model = BayesianNetworkLearner(knowledge=knowledge).fit(table)
    middle = time.process_time()
    learned = causal.effect(model, table, treatment, outcome, **arguments)
    cost = (time.process_time() - middle) / (middle - start)
    given, fixed = (causal.effect(g, table, treatment, outcome, **arguments) for g in (truth.edges, model.network_))
    return {
        "kind": kind,
        "true graph": given.low <= size <= given.high,
        "learned graph, fixed": fixed.low <= size <= fixed.high,
        "search": learned.low <= size <= learned.high,
        "settled": learned.is_settled,
        "width": (learned.high - learned.low) / (given.high - given.low),
        "cost": cost,
    }


def measure(benchmark: Benchmark, name: str, knowledge: Knowledge | None) -> None:
    warnings.simplefilter("ignore", UserWarning)  # a question with poor overlap counts like any other
    trials = pd.DataFrame([trial(benchmark.seed, number, knowledge) for number in range(N_NETWORKS)])
    rows = {}
    for kind, part in (*trials.groupby("kind", sort=False), ("all", trials)):
        rows[kind] = {
            **{column: f"{part[column].mean():.1%}" for column in trials.select_dtypes(bool)},
            "width": f"{part['width'].mean():.2f}",
            "cost, median": f"{part['cost'].median():.0f}",
            "cost, most": f"{part['cost'].max():.0f}",
        }
    benchmark.save(name, rows, "networks")


def with_tiers(benchmark: Benchmark) -> None:
    measure(benchmark, "effects_tiers", Knowledge(tiers=[[v] for v in range(N_VARIABLES)]))


def without_tiers(benchmark: Benchmark) -> None:
    measure(benchmark, "effects_no_tiers", None)


if __name__ == "__main__":
    Benchmark(__doc__).run(with_tiers, without_tiers)
