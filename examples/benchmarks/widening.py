"""What widening rounds gain, beside the best that the peers in the reference folder reach."""

from functools import partial

import pandas as pd
from common import EIGHT_NETWORKS, Benchmark, figure, timed

from bnsuper import COSPlus
from bnsuper.metrics import structural_hamming_distance


def best_of_peers(benchmark: Benchmark) -> pd.DataFrame:
    results = pd.read_csv(benchmark.reference / "reference/peers.csv")
    results = results.query(f"tool != 'truth' and rows == 5000 and seed == {benchmark.seed}")
    return results.groupby("network").agg({"bic": "max", "shd": "min"})


def main() -> None:
    benchmark = Benchmark(__doc__)
    peers = best_of_peers(benchmark) if benchmark.reference else pd.DataFrame()
    rows = {}
    for name in EIGHT_NETWORKS:
        X, truth = benchmark.sample(name), benchmark.network(name)
        plain, wide = COSPlus().fit(X), COSPlus(max_rounds=5)
        rows[name] = row = {"seconds": figure(timed(partial(wide.fit, X))), "BIC": f"{wide.network_score_:,.1f}"}
        row["above 1 round"] = f"{wide.network_score_ - plain.network_score_:,.1f}"
        if name in peers.index:
            row["above best peer"] = f"{wide.network_score_ - peers.bic[name]:z,.1f}"
        row["SHD"], row["SHD, 1 round"] = (structural_hamming_distance(truth, model) for model in (wide, plain))
        if name in peers.index:
            row["SHD, best peer"] = int(peers.shd[name])
    rows["sum"] = {column: str(sum(each[column] for each in rows.values())) for column in row if "SHD" in column}
    benchmark.save("widening", rows)


if __name__ == "__main__":
    main()
