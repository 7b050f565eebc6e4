"""Inference: one variable of ALARM for 100,000 rows beside pyAgrum and pgmpy, and all the marginals of a network.

The peers are timed on the first rows only, and compared per row. Their answers must equal ours.
"""

import tempfile
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyagrum
from common import Benchmark, figure, race
from pgmpy.inference import VariableElimination

from bnsuper import BayesianNetwork

TARGET = "HYPOVOLEMIA"
N_ROWS, N_PEER_ROWS = 100_000, 500


def evidence_in(X: pd.DataFrame) -> list[dict[str, str]]:
    return [{name: state for name, state in row.items() if pd.notna(state)} for row in X.to_dict("records")]


def by_pyagrum(model: Any, rows: list[dict[str, str]]) -> np.ndarray:
    engine, answers = pyagrum.LazyPropagation(model), []
    engine.addTarget(TARGET)
    for evidence in rows:
        engine.setEvidence(evidence)
        answers.append(engine.posterior(TARGET).toarray())
    return np.array(answers)


def by_pgmpy(model: Any, rows: list[dict[str, str]]) -> np.ndarray:
    engine = VariableElimination(model)
    return np.array([engine.query([TARGET], evidence, show_progress=False).values for evidence in rows])


def as_pyagrum(network: BayesianNetwork) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        network.to_bif(f"{folder}/network.bif")
        return pyagrum.loadBN(f"{folder}/network.bif")


def predictions(benchmark: Benchmark) -> None:
    pyagrum.setNumberOfThreads(1)
    alarm = benchmark.network("alarm")
    whole = benchmark.sample("alarm", N_ROWS).drop(columns=TARGET)
    holed = whole.mask(np.random.default_rng(benchmark.seed).random(whole.shape) < 0.1)
    rows = {}
    for label, X in {"complete": whole, "10% missing": holed}.items():
        ours, first = partial(alarm.predict_proba, X, TARGET), evidence_in(X[:N_PEER_ROWS])
        peers = {
            "pyAgrum": partial(by_pyagrum, as_pyagrum(alarm), first),
            "pgmpy": partial(by_pgmpy, alarm.to_pgmpy(), first),
        }
        for peer in peers.values():
            np.testing.assert_allclose(peer(), ours()[:N_PEER_ROWS], atol=1e-6)
        seconds = race({"ours": ours}, peers)
        per_row = seconds["ours"] / N_ROWS
        rows[label] = {"bnsuper, µs a row": figure(1e6 * per_row)}
        rows[label] |= {f"{name} / bnsuper": figure(seconds[name] / N_PEER_ROWS / per_row) for name in peers}
    benchmark.save("inference", rows, "rows")


def by_queries(network: BayesianNetwork, evidence: dict[str, str]) -> dict[Any, pd.Series]:
    return {variable: network.query(variable, evidence) for variable in network.variables}


def marginals(benchmark: Benchmark) -> None:
    rows = {}
    for name, most_observed in ("andes", 5), ("munin1", 2):
        network = benchmark.network(name)
        leaves = network.sample(1, random_state=benchmark.seed).iloc[0].drop([parent for parent, _ in network.edges])
        for n_observed in 0, most_observed:
            evidence = leaves.sample(n_observed, random_state=benchmark.seed).to_dict()
            jobs = {
                "all": partial(network.marginals, evidence=evidence),
                "loop": partial(by_queries, network, evidence),
            }
            np.testing.assert_allclose(pd.concat(jobs["all"]()), pd.concat(jobs["loop"]()), atol=1e-6)
            seconds = race(jobs, {}, repeats=5)
            rows[f"{name}, {n_observed} leaves observed"] = {
                "marginals, ms": figure(1e3 * seconds["all"]),
                "loop of queries, ms": figure(1e3 * seconds["loop"]),
                "loop / marginals": figure(seconds["loop"] / seconds["all"]),
            }
    benchmark.save("marginals", rows)


if __name__ == "__main__":
    Benchmark(__doc__).run(predictions, marginals)
