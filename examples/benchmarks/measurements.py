"""BayesianNetworkLearner on real tables with measurements: how it scores new rows, and how real its own rows look.

It takes its tables from the reference folder.
"""

import math
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from common import Benchmark
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score

from bnsuper import BayesianNetwork, BayesianNetworkLearner

FILES = [
    "airfoil-self-noise",
    "auto-mpg",
    "hungary-chickenpox",
    "pima-diabetes",
    "residential-building",
    "sachs.2005.conditions",
    "wine-quality",
]
CHOICES = ["auto", "plain"]
N_SPLITS, N_DRAWS, ADULT_ROWS = 5, 20_000, 3000
LEAST_SPIKE = 0.02  # of the rows
N_PEOPLE, N_VISITS = 10, 30


def read_tables(benchmark: Benchmark) -> Iterator[tuple[str, pd.DataFrame]]:
    folder = benchmark.reference / "data"
    for name in FILES:
        yield name.split(".")[0], pd.read_table(folder / f"{name}.txt.gz")
    adult = pd.read_csv(folder / "adult-test.csv", header=None, na_values="?", skipinitialspace=True)
    yield "adult", adult.rename(columns=str).dropna().sample(ADULT_ROWS, random_state=benchmark.seed)
    penguins = pd.read_csv(folder / "penguins_raw.csv")
    yield "penguins", penguins.filter(regex="Species|Island|Clutch|Length|Depth|Mass|Sex|Delta")


def independence(table: pd.DataFrame, like: BayesianNetwork) -> BayesianNetwork:
    """Each column has its own best distribution, which is far harder to beat than a normal one."""
    return BayesianNetwork.from_data(table, [], continuous=like.continuous, local_models="auto", smoothing="bayes")


def share_of_impossible_rows(drawn: pd.DataFrame, real: pd.DataFrame) -> float:
    """Count a fraction in a column of whole numbers, and a negative value in a column without one."""
    is_broken = ((drawn % 1 != 0) & (real.fillna(0) % 1 == 0).all()) | ((drawn < 0) & ~(real < 0).any())
    return is_broken.any(axis=1).mean()


def largest_miss_of_zeros(drawn: pd.DataFrame, real: pd.DataFrame) -> float:
    shares = (real == 0).sum() / real.count()
    return ((drawn == 0).mean() - shares)[shares >= LEAST_SPIKE].abs().max()


def detection(drawn: pd.DataFrame, real: pd.DataFrame) -> float:
    """Return the area under the ROC curve of telling them apart. The drawn rows get the real rows' gaps."""
    drawn = drawn[: len(real)].astype(object).mask(real.isna().to_numpy())
    both = pd.concat([real, drawn], ignore_index=True)
    both = both.astype(dict.fromkeys(real, "category") | dict.fromkeys(real.select_dtypes("number"), float))
    folds, is_drawn = StratifiedKFold(3, shuffle=True, random_state=0), np.arange(len(both)) >= len(real)
    booster = HistGradientBoostingClassifier(max_iter=50, categorical_features="from_dtype", random_state=0)
    return cross_val_score(booster, both, is_drawn, cv=folds, scoring="roc_auc").mean()


def one_split(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> dict[str, float]:
    networks = {choice: BayesianNetworkLearner(local_models=choice).fit(train).network_ for choice in CHOICES}
    logs = {choice: network.log_prob(test) for choice, network in networks.items()}
    logs["independence"] = independence(train, networks["auto"]).log_prob(test)
    found = {name: values.mean() for name, values in logs.items()} | {"ln N + 5": math.log(len(train)) + 5}
    for choice, network in networks.items():
        drawn, measured = network.sample(N_DRAWS, random_state=seed), list(network.continuous)
        found[f"worst loss, {choice}"] = ((logs["independence"] - logs[choice]) / test.count(axis=1)).max()
        found[f"impossible, {choice}"] = share_of_impossible_rows(drawn[measured], train[measured])
        found[f"zeros, {choice}"] = largest_miss_of_zeros(drawn[measured], train[measured])
        found[f"AUC, {choice}"] = detection(drawn, test)
    return found


def short(value: float) -> str:
    return f"{value:.2f}" if abs(value) < 1e4 else f"{value:.1e}"


def real_tables(benchmark: Benchmark) -> None:
    scores, draws = {}, {}
    for name, table in read_tables(benchmark):
        splits = KFold(N_SPLITS, shuffle=True, random_state=benchmark.seed).split(table)
        found = pd.DataFrame([one_split(table.iloc[a], table.iloc[b], benchmark.seed) for a, b in splits])
        worst, mean = found.filter(like="worst").max(), found.mean()
        scores[name] = pd.concat([mean[[*CHOICES, "independence"]], worst, mean[["ln N + 5"]]]).map(short).to_dict()
        shares = pd.concat([mean.filter(like="impossible"), mean.filter(like="zeros")]).map("{:.1%}".format)
        draws[name] = shares.replace("nan%", "").to_dict() | mean.filter(like="AUC").map(short).to_dict()
        print(name, scores[name], draws[name], flush=True)
    benchmark.save("measurements_scores", scores, "table")
    benchmark.save("measurements_draws", draws, "table")


def new_height(benchmark: Benchmark) -> None:
    """In the fitted rows, a person's age and height are exact functions of each other."""
    rng, rows = np.random.default_rng(benchmark.seed), {}
    people = pd.DataFrame({"age": rng.uniform(20, 70, N_PEOPLE), "height": rng.normal(170, 9, N_PEOPLE)}).round(1)
    people["person"] = [f"p{i}" for i in range(N_PEOPLE)]
    table, new = people.loc[people.index.repeat(N_VISITS)], people.assign(height=people["height"] + 3.3)
    for choice in CHOICES:
        network = BayesianNetworkLearner(local_models=choice, continuous=["age", "height"]).fit(table).network_
        loss = (independence(table, network).log_prob(new) - network.log_prob(new)).max() / table.shape[1]
        rows[choice] = {"worst loss": short(loss), "ln N + 5": short(math.log(len(table)) + 5)}
    benchmark.save("measurements_people", rows, "local models")


if __name__ == "__main__":
    benchmark = Benchmark(__doc__)
    if not benchmark.reference:
        raise SystemExit("This benchmark needs --reference.")
    warnings.simplefilter("ignore", UserWarning)  # of numbers that only the held-out rows have
    benchmark.run(new_height, real_tables)
