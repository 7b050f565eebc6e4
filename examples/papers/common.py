"""What the reproductions share: their options, the parallel loop, samples and output."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from tqdm import tqdm

from bnsuper import BayesianNetwork
from bnsuper.datasets import fetch_network


class Experiment:
    """One run of a script, as its command line describes it."""

    def __init__(self, description: str | None) -> None:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("--quick", action="store_true", help="a few small cases, to see that the script works")
        parser.add_argument("--jobs", type=int, default=-1, help="worker processes (default: one per processor)")
        parser.add_argument("--output", type=Path, default=Path("build/results"), help="folder for tables and figures")
        parser.add_argument(
            "--networks", type=Path, help="a folder that holds the networks, so that none is downloaded"
        )
        options = parser.parse_args()
        self.is_quick, self._n_jobs, self._output = options.quick, options.jobs, options.output
        self._networks = options.networks
        self._output.mkdir(parents=True, exist_ok=True)

    def network(self, name: str) -> BayesianNetwork:
        return fetch_network(name, data_home=self._networks, download_if_missing=self._networks is None)

    def run(self, trial: Callable[..., list[dict[str, Any]]], cases: Iterable[tuple[Any, ...]]) -> pd.DataFrame:
        """Call ``trial(*case)`` for every case, and gather the rows that it returns."""
        tasks = [delayed(trial)(*case) for case in cases]
        results = Parallel(self._n_jobs, return_as="generator")(tasks)
        return pd.DataFrame([row for rows in tqdm(results, trial.__name__, len(tasks)) for row in rows])

    def save_table(self, name: str, table: pd.DataFrame) -> None:
        print(f"\n{name}\n{table.to_string()}")
        table.to_csv(self._output / f"{name}.csv")

    def save_figure(self, name: str, figure: Figure) -> None:
        figure.savefig(self._output / f"{name}.png", dpi=110)


def draw(network: BayesianNetwork, n_rows: int, seed: int) -> pd.DataFrame:
    """Sample with the columns shuffled, so that their order cannot help a search to break ties."""
    return network.sample(n_rows, random_state=seed).sample(frac=1, axis=1, random_state=seed)


def plot_grid(panels: list[list[tuple[pd.DataFrame, str, dict[str, Any]]]]) -> Figure:
    """Draw rows of panels. Each is a frame with a line per column, a title, and options of its ``plot``."""
    figure = Figure((4.0 * len(panels[0]), 2.9 * len(panels)), layout="constrained")
    for row, axes_of_row in zip(panels, figure.subplots(len(panels), len(panels[0]), squeeze=False)):
        for (lines, title, options), axes in zip(row, axes_of_row):
            ticks = None if options.get("logx") else lines.index
            lines.plot(ax=axes, marker=".", grid=True, fontsize=8, xticks=ticks, **options)
            axes.set_title(title, fontsize=10)
            axes.legend(title=lines.columns.name, fontsize=7, title_fontsize=7, loc=2, bbox_to_anchor=(1, 1))
    return figure
