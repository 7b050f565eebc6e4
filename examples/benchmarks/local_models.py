"""BayesianNetworkLearner with local_models="auto" beside "plain", on ordered levels and on a curve of risk.

It takes its samples and the Pima table from the reference folder.
"""

import numpy as np
import pandas as pd
from common import Benchmark

from bnsuper import BayesianNetworkLearner, Knowledge
from bnsuper.metrics import structural_hamming_distance

NETWORKS = ["gauss-20-3", "gauss-20-4"]
CHOICES = ["auto", "plain"]
N_ROWS, N_LEVELS, N_SEEDS = 1000, 5, 3


def ordered_levels(benchmark: Benchmark) -> None:
    errors = pd.DataFrame(0.0, NETWORKS, ["true edges", *CHOICES])
    for name in NETWORKS:
        for seed in range(benchmark.seed, benchmark.seed + N_SEEDS):
            table, edges = benchmark.measurements(name, N_ROWS, seed)
            table = table.apply(pd.qcut, q=N_LEVELS, labels=range(N_LEVELS))
            learned = (BayesianNetworkLearner(local_models=choice).fit(table) for choice in CHOICES)
            errors.loc[name] += [len(edges), *(structural_hamming_distance(edges, model) for model in learned)]
    rows = (errors / N_SEEDS).map("{:.1f}".format).rename(columns={choice: f"SHD, {choice}" for choice in CHOICES})
    rows["ratio"] = (errors["auto"] / errors["plain"]).map("{:.2f}".format)
    benchmark.save("local_models_ordered", rows.to_dict("index"))


def risk_curve(benchmark: Benchmark) -> None:
    table = pd.read_table(benchmark.reference / "data" / "pima-diabetes.txt.gz")
    tiers, indices, rows = [list(table.columns.drop("Outcome")), ["Outcome"]], range(20, 46), {}
    for choice in CHOICES:
        network = BayesianNetworkLearner(local_models=choice, knowledge=Knowledge(tiers=tiers)).fit(table).network_
        risks = pd.Series({bmi: network.query("Outcome", do={"BMI": bmi})[1] for bmi in indices})
        rows[choice] = {f"BMI {bmi}": f"{risks[bmi]:.2f}" for bmi in (20, 25, 27, 28, 30, 35, 40, 45)}
        rows[choice]["largest step"] = f"{np.abs(np.diff(risks)).max():.3f}"
    benchmark.save("local_models_risk", rows, "local models")


if __name__ == "__main__":
    benchmark = Benchmark(__doc__)
    if not benchmark.reference:
        raise SystemExit("This benchmark needs --reference.")
    benchmark.run(ordered_levels, risk_curve)
