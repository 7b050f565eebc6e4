"""Perrier, Imoto and Miyano (2008), Tables 3 and 4: five methods ranked on random networks."""

from itertools import product
from typing import Any

import pandas as pd
from common import Experiment, draw
from perrier_methods import five_methods

from bnsuper.datasets import make_network
from bnsuper.metrics import structural_error_ratio

PLACES = ["1st", "2nd", "3rd", "4th", "5th"]
PUBLISHED = {
    "score": {
        "COS+": [84, 8, 8, 0, 0],
        "MMHC+": [12, 70, 18, 0, 0],
        "HC": [7, 28, 65, 0, 0],
        "COS": [0, 1, 8, 91, 0],
        "MMHC": [0, 0, 1, 8, 91],
    },
    "SER": {
        "COS+": [85, 9, 6, 0, 0],
        "COS": [14, 52, 22, 12, 0],
        "MMHC+": [6, 29, 28, 35, 2],
        "MMHC": [0, 12, 34, 31, 23],
        "HC": [1, 2, 17, 24, 56],
    },
}


def compare(setting: int, n: int, degree: float, n_rows: int, repeat: int) -> list[dict[str, Any]]:
    seed = 1000 * setting + repeat
    network = make_network(n, degree, random_state=seed)
    X = draw(network, n_rows, seed)
    models = {method: model.fit(X) for method, model in five_methods(0.05, 0.05).items()}
    return [
        {"setting": setting, "method": name, "score": fit.network_score_, "SER": structural_error_ratio(network, fit)}
        for name, fit in models.items()
    ]


def main() -> None:
    experiment = Experiment(__doc__)
    settings = list(product([6, 10, 14, 18, 20], [1, 1.5, 2, 2.5, 3], [500, 1000, 5000, 10_000]))
    settings, n_graphs = (settings[::17], 2) if experiment.is_quick else (settings, 30)
    results = experiment.run(compare, [(i, *setting, r) for i, setting in enumerate(settings) for r in range(n_graphs)])
    for measure, name in [("score", "perrier_table3"), ("SER", "perrier_table4")]:
        means = results.pivot_table(measure, "setting", "method").round(6)  # equal results share a place
        places = means.rank(axis=1, method="min", ascending=measure == "SER")
        cells = {
            method: [f"{(places[method] == place).sum()} ({n})" for place, n in enumerate(counts, 1)]
            for method, counts in PUBLISHED[measure].items()
        }
        experiment.save_table(name, pd.DataFrame(cells, PLACES).T.rename_axis(f"by {measure}"))


if __name__ == "__main__":
    main()
