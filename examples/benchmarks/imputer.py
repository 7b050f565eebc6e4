"""BayesianNetworkImputer beside scikit-learn's imputers, on real mixed tables with a tenth of their cells hidden.

It reads two of its tables from data/ in the reference folder.
"""

import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from common import Benchmark, figure
from sklearn.base import BaseEstimator
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer

from bnsuper import BayesianNetworkImputer

HIDDEN_SHARE, ADULT_ROWS, N_SEEDS = 0.1, 2000, 3


def read_tables(benchmark: Benchmark) -> dict[str, pd.DataFrame]:
    if not benchmark.reference:
        raise SystemExit("This benchmark needs --reference.")
    penguins = pd.read_csv(benchmark.reference / "data/penguins_raw.csv")
    adult = pd.read_csv(benchmark.reference / "data/adult-test.csv", header=None, na_values="?", skipinitialspace=True)
    diabetes = load_diabetes(as_frame=True, scaled=False).frame
    return {
        "penguins": penguins.drop(
            columns=["Sample Number", "Region", "Stage", "Individual ID", "Date Egg", "Comments"]
        ),
        "diabetes": diabetes.assign(sex=diabetes["sex"].map(str)),
        "adult": adult.rename(columns=str).sample(ADULT_ROWS, random_state=benchmark.seed),
    }


def fill_encoded(imputer: Any, table: pd.DataFrame) -> pd.DataFrame:
    """Give a peer standardised numbers and one-hot labels, and take the label with the largest filling."""
    numbers = table.select_dtypes("number")
    blocks = {name: ((column - column.mean()) / column.std()).to_frame() for name, column in numbers.items()}
    for name in table.columns.difference(numbers.columns):
        blocks[name] = pd.get_dummies(table[name], dtype=float).mask(table[name].isna(), axis=0)
    encoded = pd.concat(blocks, axis=1)
    filled = pd.DataFrame(imputer.fit_transform(encoded.to_numpy()), encoded.index, encoded.columns)
    columns = {name: filled[name].idxmax(axis=1) for name in table if name not in numbers}
    columns |= {name: filled[name][name] * column.std() + column.mean() for name, column in numbers.items()}
    return pd.DataFrame(columns)[table.columns]


class Forest(BaseEstimator):
    """Classify codes, which are whole, and regress standardised numbers, which are not."""

    def fit(self, X: Any, y: Any) -> "Forest":
        kind = RandomForestRegressor if (y % 1).any() else RandomForestClassifier
        self.forest_ = kind(30, max_features=0.33, min_samples_leaf=3, random_state=0).fit(X, y)
        return self

    def predict(self, X: Any) -> Any:
        return self.forest_.predict(X)


def fill_by_forests(table: pd.DataFrame) -> pd.DataFrame:
    """On one-hot labels IterativeImputer predicts each indicator from its hidden siblings, so here it gets codes."""
    numbers, labels = table.select_dtypes("number"), table.select_dtypes(exclude="number").astype("category")
    codes = labels.apply(lambda column: column.cat.codes).where(labels.notna())
    encoded = pd.concat([(numbers - numbers.mean()) / numbers.std(), codes], axis=1)
    imputer = IterativeImputer(Forest(), initial_strategy="most_frequent", max_iter=4).set_output(transform="pandas")
    filled = imputer.fit_transform(encoded)
    decoded = {name: column.cat.categories[filled[name].astype(int)] for name, column in labels.items()}
    return (filled[numbers.columns] * numbers.std() + numbers.mean()).assign(**decoded)[table.columns]


def errors(truth: pd.DataFrame, filled: pd.DataFrame, hidden: pd.DataFrame) -> dict[str, float]:
    numbers, labels = truth.select_dtypes("number").columns, truth.select_dtypes(exclude="number").columns
    misses = ((filled[numbers] - truth[numbers]) / truth[numbers].std()).to_numpy(float)[hidden[numbers]]
    is_wrong = (filled[labels].to_numpy(object) != truth[labels].to_numpy(object))[hidden[labels]]
    return {"wrong labels": is_wrong.mean(), "RMSE of numbers": np.sqrt(np.mean(misses**2))}


def main() -> None:
    benchmark = Benchmark(__doc__)
    warnings.simplefilter("ignore", ConvergenceWarning)
    ours = BayesianNetworkImputer()
    methods = {
        "bnsuper": ours.fit_transform,
        "IterativeImputer": lambda table: fill_encoded(IterativeImputer(random_state=0, skip_complete=True), table),
        "IterativeImputer of forests": fill_by_forests,
        "KNNImputer": lambda table: fill_encoded(KNNImputer(), table),
        "mean and mode": lambda table: fill_encoded(SimpleImputer(), table),
    }
    rows: dict[str, dict[str, str]] = {}
    for name, truth in read_tables(benchmark).items():
        seeds = range(benchmark.seed, benchmark.seed + N_SEEDS)
        masks = [truth.notna() & (np.random.default_rng(seed).random(truth.shape) < HIDDEN_SHARE) for seed in seeds]
        if not rows:
            ours.fit_transform(truth.mask(masks[0]))  # loads compiled code
        for label, method in methods.items():
            start = time.process_time()
            means = pd.DataFrame([errors(truth, method(truth.mask(hidden)), hidden) for hidden in masks]).mean()
            seconds = (time.process_time() - start) / N_SEEDS
            rows[f"{name}, {label}"] = {**means.map("{:.3f}".format), "seconds": figure(seconds)}
    benchmark.save("imputer", rows, "table and imputer")


if __name__ == "__main__":
    main()
