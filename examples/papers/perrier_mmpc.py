"""Perrier, Imoto and Miyano (2008), Figures 6 and 7: MMPC's errors and time on random networks."""

import time
from typing import Any

from common import Experiment, draw, plot_grid
from perrier_methods import mmpc

from bnsuper.datasets import make_network
from bnsuper.metrics import superstructure_errors

ALPHAS = [0.0001, 0.001, 0.01, 0.05, 0.25, 0.5, 0.75, 0.9]
CENTRE = {"variables": 20, "degree": 2.5, "rows": 5000}
SWEEPS = {"rows": [500, 1000, 5000, 10_000], "variables": [10, 20, 30, 40, 50], "degree": [1, 1.5, 2, 2.5, 3, 4]}
# The paper finds higher levels too slow for all but small networks.
MODERATE_ALPHAS = [0.001, 0.01, 0.05, 0.25]


def learn(swept: str, value: float, seed: int) -> list[dict[str, Any]]:
    setting: dict[str, Any] = CENTRE | {swept: value}
    network = make_network(setting["variables"], setting["degree"], random_state=seed)
    X, rows = draw(network, setting["rows"], seed), []
    mmpc(0.05).fit(X[:50])  # loads the compiled code, which is not to be timed
    for alpha in ALPHAS if swept == "rows" else MODERATE_ALPHAS:
        start = time.perf_counter()
        model = mmpc(alpha).fit(X)
        seconds = time.perf_counter() - start
        missing, extra = superstructure_errors(network, model)
        errors = {"Miss": missing / len(network.edges), "Error": (missing + extra) / len(network.edges)}
        rows.append({**setting, "swept": swept, "alpha": alpha, "Seconds": seconds, **errors})
    return rows


def main() -> None:
    experiment = Experiment(__doc__)
    n_graphs, n_values = (1, 2) if experiment.is_quick else (50, None)
    cases = [(swept, value, seed) for swept in SWEEPS for value in SWEEPS[swept][:n_values] for seed in range(n_graphs)]
    results = experiment.run(learn, cases).groupby("swept")

    def panels(swept: str, across: str, lines: str) -> list[Any]:
        means = results.get_group(swept).pivot_table(["Miss", "Error", "Seconds"], across, lines)
        return [
            (means[measure], measure, {"logx": across == "alpha", "logy": measure == "Seconds"})
            for measure in ("Miss", "Error", "Seconds")
        ]

    experiment.save_figure("perrier_figure6", plot_grid([panels("rows", "alpha", "rows")]))
    experiment.save_figure("perrier_figure7", plot_grid([panels(name, name, "alpha") for name in list(SWEEPS)[1:]]))


if __name__ == "__main__":
    main()
