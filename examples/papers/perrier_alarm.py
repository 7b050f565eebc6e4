"""Perrier, Imoto and Miyano (2008), Table 5: ALARM, and the searches that the paper could not run."""

from itertools import product
from typing import Any

import pandas as pd
from common import Experiment, draw
from perrier_methods import cos_plus, five_methods

from bnsuper import BayesianNetwork, ConstrainedOptimalSearch
from bnsuper.metrics import structural_error_ratio

MMHC_ALPHA = 0.01
METHODS = ["COS", "COS+", "MMHC", "MMHC+", "HC"]
ADJUSTED = "COS+, adjusted"
# (rows, alpha): BIC, then SER
PUBLISHED = {
    (3000, 1e-4): ([-33340.5, -32849.5, -33492, -33116.1, -33299.3], [0.15, 0.12, 0.29, 0.38, 0.45]),
    (3000, 1e-7): ([-33680.8, -32821.4, -33653.2, -33133.2, -33349.9], [0.17, 0.10, 0.29, 0.39, 0.47]),
    (10_000, 1e-7): ([-107834, -106246, -108035, -106808, -107383], [0.13, 0.08, 0.26, 0.37, 0.51]),
    (10_000, 1e-10): ([-108753, -106468, -108420, -107066, -107571], [0.15, 0.10, 0.25, 0.35, 0.49]),
}


def measure(alarm: BayesianNetwork, models: dict[str, Any], n_rows: int, seed: int) -> list[dict[str, Any]]:
    X, rows = draw(alarm, n_rows, seed), []
    for method, model in models.items():
        model.fit(X)
        is_proven = getattr(getattr(model, "cos_", model), "is_optimal_", False)
        quality = {"BIC": model.network_score_, "SER": structural_error_ratio(alarm, model), "proven": is_proven}
        rows.append({"rows": n_rows, "method": method, **quality})
    return rows


def as_published(alarm: BayesianNetwork, n_rows: int, alpha: float, seed: int) -> list[dict[str, Any]]:
    models = five_methods(alpha, MMHC_ALPHA) | {ADJUSTED: cos_plus(alpha, degrees_of_freedom="adjusted")}
    return [{**row, "alpha": alpha} for row in measure(alarm, models, n_rows, seed)]


def beyond_the_paper(alarm: BayesianNetwork, n_rows: int, max_parents: int, seed: int) -> list[dict[str, Any]]:
    methods = five_methods(0.05, MMHC_ALPHA)
    models = {
        "COS, alpha 0.05": methods["COS"],
        "COS+, alpha 0.05": methods["COS+"],
        "COS+, alpha 0.05, 5 rounds": cos_plus(0.05, max_rounds=5),
        f"all DAGs, {max_parents} parents": ConstrainedOptimalSearch(None, max_parents=max_parents),
    }
    return measure(alarm, models, n_rows, seed)


def main() -> None:
    experiment = Experiment(__doc__)
    alarm = experiment.network("alarm")
    seeds, max_parents, sizes = (range(1), 1, [500]) if experiment.is_quick else (range(20), 4, [3000, 10_000])
    results = experiment.run(as_published, [(alarm, *setting, seed) for setting, seed in product(PUBLISHED, seeds)])
    means, cells = results.groupby(["rows", "alpha", "method"]).mean(), {}
    for (n_rows, alpha), published in PUBLISHED.items():
        for name, form, values in zip(["BIC", "SER"], [",.0f", ".3f"], published):
            ours = means.loc[n_rows, alpha][name]
            row = {method: f"{ours[method]:{form}} ({value:,})" for method, value in zip(METHODS, values)}
            cells[n_rows, f"{alpha:.0e}", name] = row | {ADJUSTED: f"{ours[ADJUSTED]:{form}}"}
    experiment.save_table("perrier_table5", pd.DataFrame(cells).T.rename_axis(["rows", "alpha", ""]))

    results = experiment.run(beyond_the_paper, product([alarm], sizes, [max_parents], seeds))
    table = results.groupby(["rows", "method"], sort=False).agg({"BIC": "mean", "SER": "mean", "proven": "sum"})
    experiment.save_table("perrier_beyond", table.round({"BIC": 1, "SER": 3}))


if __name__ == "__main__":
    main()
