"""Random networks whose noise is kept, so that any effect or counterfactual can be computed from them."""

from collections.abc import Mapping
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

N_VARIABLES, N_EDGES = 10, 17
CURVES = (
    lambda x: np.tanh(2 * x),
    lambda x: np.sin(1.5 * x),
    lambda x: np.hypot(0.45, x),
    lambda x: np.logaddexp(0, 3 * x),
    lambda x: np.maximum(x, 0),
    lambda x: x,
)


class Mechanisms:
    """The order is 0, 1, ... With ``bends``, the first parent of each variable changes the slopes of its others."""

    def __init__(self, rng: np.random.Generator, binary_share: float = 0.0, bends: bool = False) -> None:
        pairs = np.transpose(np.triu_indices(N_VARIABLES, 1))
        self.edges = sorted(map(tuple, rng.permutation(pairs)[:N_EDGES].tolist()))
        self.graph = nx.compose(nx.empty_graph(N_VARIABLES, nx.DiGraph), nx.DiGraph(self.edges))
        self.slopes = {edge: rng.choice([-1, 1]) * rng.uniform(0.3, 1.0) for edge in self.edges}
        self.curves = {edge: CURVES[rng.integers(len(CURVES))] for edge in self.edges}
        self.is_binary, self.bends = rng.random(N_VARIABLES) < binary_share, bends
        self.shifts, self._scales = np.zeros(N_VARIABLES), {}
        self.run(rng.normal(size=(N_VARIABLES, 20_000)))

    def _standard(self, key: Any, x: np.ndarray) -> np.ndarray:
        mean, deviation = self._scales.setdefault(key, None) or (x.mean(), x.std())
        self._scales[key] = mean, deviation
        return (x - mean) / deviation

    def run(self, noise: np.ndarray, imposed: Mapping[int, Any] | None = None) -> np.ndarray:
        values = np.zeros(noise.shape)
        for v in range(N_VARIABLES):
            parents, signal = sorted(self.graph.predecessors(v)), np.full(noise.shape[1], self.shifts[v])
            for u in parents if v not in (imposed or {}) else ():
                term = self.slopes[u, v] * self._standard((u, v), self.curves[u, v](values[u]))
                signal += term * (0.5 + expit(3 * values[parents[0]]) if self.bends and u != parents[0] else 1)
            if v in (imposed or {}):
                values[v] = imposed[v]
            elif self.is_binary[v]:
                values[v] = ndtr(noise[v]) < expit(signal)
            else:
                values[v] = self._standard(v, signal + noise[v])
        return values

    def table(self, noise: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(self.run(noise).T).astype(dict.fromkeys(np.flatnonzero(self.is_binary), int))
