"""Wall time with an empty cache, beside an earlier release if ``EARLIER`` names a checkout of one."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from common import Benchmark, figure, timed

ROOT = Path(__file__).parents[2]
# Kept here, so that every release runs the same program.
DIABETES = """
from sklearn.datasets import load_diabetes
from bnsuper import BayesianNetworkLearner, PosteriorConsensus
table = load_diabetes(as_frame=True, scaled=False).frame
model = BayesianNetworkLearner().fit(table)
model.network_.query("target", evidence={"bmi": 32, "sex": 2})
PosteriorConsensus().fit(table).edge_strengths_
model.network_.save("diabetes.json")
"""
ALARM = "import pandas, bnsuper; bnsuper.BayesianNetworkLearner().fit(pandas.read_pickle('alarm.pickle'))"


def main() -> None:
    benchmark, rows = Benchmark(__doc__), {}
    programs = {
        "The learner on ALARM": ALARM,
        "The learner, a query and the posterior on diabetes": DIABETES,
        "python -m bnsuper": "import bnsuper; bnsuper.precompile(verbose=0)",
    }

    def seconds(program: str, checkout: Path) -> float:
        with tempfile.TemporaryDirectory() as folder:
            benchmark.sample("alarm").to_pickle(Path(folder, "alarm.pickle"))
            environment = os.environ | {"NUMBA_CACHE_DIR": folder, "PYTHONPATH": str(checkout.resolve())}
            return timed(
                partial(subprocess.run, [sys.executable, "-c", program], cwd=folder, env=environment, check=True)
            )

    for job, program in programs.items():
        rows[job] = {"seconds": figure(ours := seconds(program, ROOT))}
        if "EARLIER" in os.environ and "precompile" not in program:
            rows[job]["share of the earlier release's"] = f"{ours / seconds(program, Path(os.environ['EARLIER'])):.2f}"
    benchmark.save("first_fit", rows, "job")


if __name__ == "__main__":
    main()
