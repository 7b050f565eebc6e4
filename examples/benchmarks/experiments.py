"""The graph of Sachs et al. (2005), learned with and without the experimental conditions."""

import re

import pandas as pd
from common import Benchmark

from bnsuper import BayesianNetworkLearner, COSPlus, Discretizer
from bnsuper.metrics import structural_hamming_distance

REAGENTS = {
    "akt": ["aktinhib", "ly"],
    "pkc": ["g0076", "pma"],
    "pip2": ["psitect"],
    "mek": ["u0126"],
    "pka": ["b2camp"],
}


def main() -> None:
    benchmark, rows = Benchmark(__doc__), {}
    if not benchmark.reference:
        raise SystemExit("This benchmark needs --reference.")
    folder = benchmark.reference / "data"
    cells = pd.read_csv(folder / "sachs.2005.conditions.txt.gz", sep="\t")
    true = re.findall(r"(\w+) --> (\w+)", (folder / "sachs.2005.ground.truth.graph.txt").read_text())
    X = cells.loc[:, :"jnk"]
    conditions = pd.DataFrame({protein: cells[names].any(axis=1) for protein, names in REAGENTS.items()})
    for kind, table in {"continuous": X, "in bins": Discretizer().fit_transform(X)}.items():
        for model in (BayesianNetworkLearner(), COSPlus()):
            row = {}
            for marks in (None, conditions):
                edges = model.fit(table, interventions=marks).edges_
                differing = {frozenset(edge) for edge in set(edges).symmetric_difference(true)}
                found = {
                    "edges": len(edges),
                    "SHD": structural_hamming_distance(true, edges),
                    "SHD of DAGs": len(differing),
                }
                row |= {f"{name}, {'without' if marks is None else 'with'}": n for name, n in found.items()}
            rows[f"{type(model).__name__}, {kind}"] = dict(
                sorted(row.items(), key=lambda item: item[0].split(",")[0].lower())
            )
    benchmark.save("experiments", rows, "search")


if __name__ == "__main__":
    main()
