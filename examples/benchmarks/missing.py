"""What it costs COSPlus when 10% of the cells are missing at random."""

from functools import partial

import numpy as np
import pandas as pd
from common import Benchmark, figure, race

from bnsuper import BayesianNetwork, COSPlus
from bnsuper.datasets import make_network
from bnsuper.metrics import structural_hamming_distance


def compare(truth: BayesianNetwork, X: pd.DataFrame, seed: int) -> dict[str, float]:
    holed = X.mask(np.random.default_rng(seed).random(X.shape) < 0.1)
    on_whole, on_holed = COSPlus(), COSPlus()
    seconds = race({"whole": partial(on_whole.fit, X), "holed": partial(on_holed.fit, holed)}, {})
    return {
        "complete rows": len(holed.dropna()),
        "SHD": structural_hamming_distance(truth, on_holed),
        "SHD, none missing": structural_hamming_distance(truth, on_whole),
        "seconds": seconds["holed"],
        "time / none missing": seconds["holed"] / seconds["whole"],
    }


def main() -> None:
    benchmark = Benchmark(__doc__)
    alarm, wide = benchmark.network("alarm"), make_network(120, 2.5, 3, random_state=benchmark.seed)
    seeds = range(benchmark.seed, benchmark.seed + 5)
    trials = {
        "alarm, 5,000 rows": [compare(alarm, benchmark.sample("alarm", seed=seed), seed) for seed in seeds],
        "120 variables, 2,000 rows": [compare(wide, wide.sample(2000, random_state=seed), seed) for seed in seeds],
    }
    means = {name: pd.DataFrame(rows).mean() for name, rows in trials.items()}
    benchmark.save(
        "missing", {name: row.map(lambda mean: figure(mean) if mean else "0") for name, row in means.items()}
    )


if __name__ == "__main__":
    main()
