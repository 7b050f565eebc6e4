"""Perrier, Imoto and Miyano (2008), Figures 8 to 10: optimal search against COS and COS+."""

import time
from functools import partial
from itertools import product
from typing import Any

import pandas as pd
from common import Experiment, draw, plot_grid
from perrier_methods import cos_plus, mmpc

from bnsuper import ConstrainedOptimalSearch
from bnsuper.datasets import make_network
from bnsuper.metrics import structural_error_ratio

N_ROWS = 10_000
DEGREES = [1, 1.5, 2, 2.5, 3]
THREE_ALPHAS = [0.001, 0.05, 0.75]
ALL_ALPHAS = [0.0001, 0.001, 0.01, 0.05, 0.25, 0.5, 0.75, 0.9]
MEASURES = ["Score ratio", "SER"]


def compare(n: int, degree: float, alphas: list[float], seed: int) -> list[dict[str, Any]]:
    network = make_network(n, degree, random_state=seed)
    X = draw(network, N_ROWS, seed)
    exact = partial(ConstrainedOptimalSearch, solver="dp", max_time=None)
    exact().fit(X.iloc[:, :4])  # loads the compiled code, which is not to be timed
    # As in the paper, OS is told the largest number of parents.
    models = {
        ("OS", 0.0): exact(None, max_parents=max(map(len, network.parents.values()))),
        ("TCOS", 0.0): exact(network),
    }
    for alpha in alphas:
        models["COS", alpha] = exact(mmpc(alpha))
        models["COS+", alpha] = cos_plus(alpha, solver="dp", max_time=None)
    rows = []
    for (method, alpha), model in models.items():
        start = time.perf_counter()
        model.fit(X)
        measures = {
            "Seconds": time.perf_counter() - start,
            "Score ratio": models["OS", 0.0].network_score_ / model.network_score_,
            "SER": structural_error_ratio(network, model),
        }
        label = f"{method}({alpha})" if alpha else method
        rows.append({"variables": n, "degree": degree, "method": method, "alpha": alpha, "": label, **measures})
    return rows


def by_alpha(results: pd.DataFrame, measure: str) -> pd.DataFrame:
    means = results.pivot_table(measure, "alpha", "method")
    return means.drop(0.0).fillna(means.loc[0.0]).rename_axis(columns=None)


def main() -> None:
    experiment = Experiment(__doc__)
    seeds = range(1 if experiment.is_quick else 30)
    sizes, middle = (range(6, 12, 2), 8) if experiment.is_quick else (range(6, 22, 2), 16)
    cases = [
        (n, degree, THREE_ALPHAS if degree == 2.5 or n == middle else [], seed)
        for n, degree, seed in product(sizes, DEGREES, seeds)
    ]
    results = experiment.run(compare, cases)
    sweeps = {"variables": results.query("degree == 2.5"), "degree": results[results["variables"] == middle]}

    seconds = results.pivot_table("Seconds", "variables", ["", "degree"])
    speed = [
        (seconds["OS"] / seconds["TCOS"], "Time of OS / time of TCOS", {"logy": True}),
        (
            sweeps["variables"].query("method != 'COS+'").pivot_table("Seconds", "variables", ""),
            "Seconds",
            {"logy": True},
        ),
    ]
    experiment.save_figure("perrier_figure8", plot_grid([speed]))

    levels = experiment.run(compare, [(12, 2, ALL_ALPHAS, seed) for seed in seeds])
    panels = [(by_alpha(levels, measure), measure, {"logx": True}) for measure in MEASURES]
    experiment.save_figure("perrier_figure9", plot_grid([panels]))

    grid = [[(rows.pivot_table(m, swept, ""), m, {}) for m in MEASURES] for swept, rows in sweeps.items()]
    experiment.save_figure("perrier_figure10", plot_grid(grid))
    largest = sweeps["variables"].query(f"variables == {sizes[-1]}")
    experiment.save_table("perrier_largest", largest.groupby("")[["Seconds", *MEASURES]].mean().round(4))


if __name__ == "__main__":
    main()
