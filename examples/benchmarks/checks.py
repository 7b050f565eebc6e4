"""How often check_fit passes true networks and fails wrong ones, and how often a shock is traced to its variable."""

import runpy
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from common import Benchmark

from bnsuper import BayesianNetwork
from bnsuper.datasets import make_network
from bnsuper.metrics import check_fit, edge_strengths

N_TABLES, N_ROWS, N_VARIABLES = 40, 1000, 10
CLEAR = 20  # the BIC that an edge must be worth
Case = tuple[pd.DataFrame, list[Any], dict[str, Any]]  # a table, its true edges, and the arguments of its fit


def random_network(n_continuous: int, seed: int) -> BayesianNetwork:
    return make_network(N_VARIABLES, 3, 3, n_continuous=n_continuous, random_state=seed)


def plain(n_continuous: int, seed: int) -> Case:
    network = random_network(n_continuous, seed)
    return network.sample(N_ROWS, random_state=seed), network.edges, {}


def weighted(seed: int) -> Case:
    table, edges, _ = plain(5, seed)
    weights = np.random.default_rng(seed).lognormal(0, 0.7, N_ROWS)
    return table, edges, {"sample_weight": weights / weights.mean()}


def with_gaps(seed: int) -> Case:
    table, edges, _ = plain(5, seed)
    return table.mask(np.random.default_rng(seed).random(table.shape) < 0.05), edges, {}


def shaped(benchmark: Benchmark, shape: str, seed: int) -> Case:
    if not benchmark.reference:
        raise SystemExit("This benchmark needs --reference.")
    draw = runpy.run_path(benchmark.reference / "tools/sample_shapes.py")["sample"]
    return *draw(f"{shape}-{N_VARIABLES}-3", N_ROWS, seed), {"local_models": "auto"}


def rounded(benchmark: Benchmark, seed: int) -> Case:
    table, edges, options = shaped(benchmark, "normal", seed)
    return (table * 4).round() / 4, edges, options


def with_spikes(benchmark: Benchmark, seed: int) -> Case:
    """The variables without children cannot fall below zero, so half of their values lie there."""
    table, edges, options = shaped(benchmark, "normal", seed)
    leaves = table.columns.difference([parent for parent, _ in edges])
    return table.assign(**table[leaves].clip(lower=0)), edges, options


def passes(table: pd.DataFrame, edges: list[Any], options: dict[str, Any]) -> bool:
    network = BayesianNetwork.from_data(table, edges, continuous=list(table.select_dtypes(float)), **options)
    return check_fit(network, table, sample_weight=options.get("sample_weight")).passed


def without_clear_edge(case: Case, seed: int) -> Case:
    table, edges, options = case
    strengths = edge_strengths(edges, table, continuous=list(table.select_dtypes(float)), **options)
    dropped = tuple(strengths[strengths["strength"] > CLEAR].sample(random_state=seed).iloc[0, :2])
    return table, [edge for edge in edges if edge != dropped], options


def rates(benchmark: Benchmark) -> None:
    makers: dict[str, Callable[[int], Case]] = {
        "discrete": partial(plain, 0),
        "mixed": partial(plain, 5),
        "linear": partial(plain, N_VARIABLES),
        "mixed, weighted": weighted,
        "mixed, 5% gaps": with_gaps,
        "rounded": partial(rounded, benchmark),
        "spikes at zero": partial(with_spikes, benchmark),
        **{shape: partial(shaped, benchmark, shape) for shape in ("skewed", "tailed", "curved")},
    }
    seeds, rows = range(1000 * benchmark.seed, 1000 * benchmark.seed + N_TABLES), {}
    for name, make in makers.items():
        cases = list(map(make, seeds))
        found = {
            "true graph passes": [passes(*case) for case in cases],
            "without an edge, fails": [not passes(*without_clear_edge(*pair)) for pair in zip(cases, seeds)],
        }
        if isinstance(make, partial) and make.func is plain:
            truths = (random_network(*make.args, seed) for seed in seeds)
            found["true parameters pass"] = [check_fit(truth, case[0]).passed for truth, case in zip(truths, cases)]
        if name in ("skewed", "tailed", "curved"):
            found["plain fit fails"] = [not passes(table, edges, {}) for table, edges, _ in cases]
        rows[name] = {column: f"{np.mean(outcomes):.0%}" for column, outcomes in found.items()}
    benchmark.save("checks", rows, "table")


def shocked_rows(network: BayesianNetwork, culprits: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Draw from a linear network, adding four deviations of either sign to one variable's error in each row."""
    errors = rng.standard_normal((len(culprits), N_VARIABLES))
    errors[np.arange(len(culprits)), culprits] += rng.choice([-4, 4], len(culprits))
    lines = pd.concat([network.cpt(variable) for variable in network.variables]).fillna(0)
    slopes = lines.reindex(columns=network.variables, fill_value=0).to_numpy()
    own = lines["intercept"].to_numpy() + errors * lines["std"].to_numpy()
    return pd.DataFrame(np.linalg.solve(np.eye(N_VARIABLES) - slopes, own.T).T, columns=network.variables)


def blame(benchmark: Benchmark) -> None:
    rng, found = np.random.default_rng(benchmark.seed), []
    for seed in range(1000 * benchmark.seed, 1000 * benchmark.seed + N_TABLES):
        truth, units = random_network(N_VARIABLES, seed), 10 ** rng.uniform(-2, 2, N_VARIABLES)
        table, culprits = truth.sample(N_ROWS, random_state=seed) * units, rng.integers(N_VARIABLES, size=500)
        network = BayesianNetwork.from_data(table, truth.edges, continuous="auto")
        odd = shocked_rows(truth, culprits, rng) * units
        terms, usual = network.log_prob(odd, by_variable=True), network.log_prob(table, by_variable=True).median()
        guesses = {
            "log-probability less its usual value": (terms - usual).idxmin(axis=1),
            "log-probability alone": terms.idxmin(axis=1),
            "largest z-score of a column": ((odd - table.mean()) / table.std()).abs().idxmax(axis=1),
        }
        found.append({name: (guess == table.columns[culprits]).mean() for name, guess in guesses.items()})
    shares = pd.DataFrame(found).agg(["mean", "min"]).set_axis(["rows traced", "in the worst network"])
    benchmark.save("blame", shares.map("{:.0%}".format).to_dict(), "rule")


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    Benchmark(__doc__).run(rates, blame)
