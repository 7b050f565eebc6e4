"""Whole fits on continuous and mixed tables, beside pybnesian's hill climbing."""

from functools import partial
from statistics import geometric_mean

import peers
from common import FIVE_GAUSSIAN, Benchmark, figure, peak_megabytes, race

from bnsuper import COSPlus, HillClimbing


def main() -> None:
    benchmark, rows = Benchmark(__doc__), {}
    for kind, names in {"Gaussian": FIVE_GAUSSIAN, "mixed": ["mixed-30-3", "mixed-60-4"]}.items():
        ratios = []
        for name in names:
            X, model = benchmark.measurements(name)[0], COSPlus()
            ours = {"climb": partial(HillClimbing().fit, X), "cos+": partial(model.fit, X)}
            seconds = race(ours, {"peer": peers.pybnesian_on_measurements(X)})
            ratios.append((seconds["peer"] / seconds["climb"], seconds["cos+"] / seconds["peer"]))
            rows[name] = {
                "variables": X.shape[1],
                "HillClimbing, ms": figure(1000 * seconds["climb"]),
                "pybnesian / HillClimbing": figure(ratios[-1][0]),
                "COSPlus, ms": figure(1000 * seconds["cos+"]),
                "COSPlus / pybnesian": figure(ratios[-1][1]),
                "exact stage": "proven" if model.cos_.is_optimal_ else "open",
            }
        means = map(figure, map(geometric_mean, zip(*ratios)))
        rows[f"geometric mean, {kind}"] = dict(zip(["pybnesian / HillClimbing", "COSPlus / pybnesian"], means))
    benchmark.save("continuous", rows)

    model = COSPlus()
    seconds = race({"ours": partial(model.fit, benchmark.measurements("gauss-1000-3")[0])}, {})["ours"]
    found = {"COSPlus on gauss-1000-3": f"{'proven' if model.cos_.is_optimal_ else 'open'} in {figure(seconds)} s"}
    X = benchmark.measurements("ecoli70", 1_000_000)[0]
    array = X.to_numpy()
    for learner in (HillClimbing(), COSPlus()):
        fit = partial(learner.fit, X)
        seconds = race({"fit": fit, "product": lambda: array.T @ array, "copy": partial(array.copy, "K")}, {})
        found[f"{type(learner).__name__} on 1,000,000 rows of ecoli70"] = (
            f"{figure(seconds['fit'])} s: {seconds['fit'] / (seconds['product'] + seconds['copy']):.2f} times X.T @ X "
            f"and a copy of X; {peak_megabytes(fit):.0f} MB beyond the input's {array.nbytes / 1e6:.0f}"
        )
    benchmark.save("continuous_scaling", {job: {"result": result} for job, result in found.items()}, "job")


if __name__ == "__main__":
    main()
