"""BayesianNetworkClassifier beside CategoricalNB and logistic regression, by stratified 5-fold cross-validation.

It reads its tables from data/ in the reference folder, and from scikit-learn.
"""

import warnings

import pandas as pd
from common import Benchmark
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, OrdinalEncoder, StandardScaler

from bnsuper import BayesianNetworkClassifier, COSPlus

# The file, its header row, and the position of the class
TABLES = {
    "votes": ("house-votes-84.data", 0, 0),
    "mushroom": ("agaricus-lepiota.data", None, 0),
    "adult": ("adult-test.csv", None, -1),
}
MOST_MEASURED_ROWS = 2000


def labels(benchmark: Benchmark) -> None:
    binner = make_column_transformer(
        (KBinsDiscretizer(5, encode="ordinal", strategy="kmeans"), make_column_selector(dtype_include="number")),
        remainder="passthrough",
    ).set_output(transform="pandas")
    rows = {}
    for name, (file, header, target) in TABLES.items():
        X = pd.read_csv(benchmark.reference / "data" / file, header=header, na_values="?", skipinitialspace=True)
        X = X.rename(columns=str)
        y = X.pop(X.columns[target])
        # CategoricalNB takes neither missing nor unseen values, so each becomes a state of its own.
        unseen = int(X.select_dtypes(exclude="number").nunique().max()) + 1
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=unseen)
        models = {
            "bnsuper": (make_pipeline(binner, BayesianNetworkClassifier()), X),
            "CategoricalNB": (make_pipeline(binner, encoder, CategoricalNB(min_categories=unseen + 1)), X.fillna("?")),
        }
        folds, rows[name] = StratifiedKFold(5, shuffle=True, random_state=benchmark.seed), {"rows": f"{len(X):,}"}
        for label, (model, table) in models.items():
            scores = cross_validate(
                model, table, y, cv=folds, scoring=["accuracy", "neg_log_loss"], error_score="raise"
            )
            rows[name][f"accuracy, {label}"] = f"{scores['test_accuracy'].mean():.3f}"
            rows[name][f"log-loss, {label}"] = f"{-scores['test_neg_log_loss'].mean():.3f}"
    benchmark.save("classifier", rows, "table")


def measured_tables(benchmark: Benchmark) -> dict[str, tuple[pd.DataFrame, pd.Series]]:
    folder = benchmark.reference / "data"
    penguins = pd.read_csv(folder / "penguins_raw.csv").filter(
        regex="Species|Island|Clutch|Length|Depth|Mass|Sex|Delta"
    )
    adult = pd.read_csv(folder / "adult-test.csv", header=None, na_values="?", skipinitialspace=True)
    tables = {
        "pima-diabetes": (pd.read_table(folder / "pima-diabetes.txt.gz"), "Outcome"),
        "wine-quality": (pd.read_table(folder / "wine-quality.txt.gz"), "type"),
        "adult": (adult.rename(columns=str), "14"),
        "penguins": (penguins, "Species"),
        "breast cancer": (load_breast_cancer(as_frame=True).frame, "target"),
        "wine": (load_wine(as_frame=True).frame, "target"),
    }
    for name, (table, target) in tables.items():
        if len(table) > MOST_MEASURED_ROWS:
            tables[name] = table.sample(MOST_MEASURED_ROWS, random_state=benchmark.seed), target
    return {name: (table.drop(columns=target), table[target]) for name, (table, target) in tables.items()}


def logistic_regression() -> object:
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(encoder, LogisticRegressionCV(scoring="neg_log_loss", max_iter=1000))


def measurements(benchmark: Benchmark) -> None:
    warnings.filterwarnings("ignore", category=FutureWarning, module="sklearn")
    models = {
        "bnsuper": BayesianNetworkClassifier(),
        "bnsuper, plain": BayesianNetworkClassifier(COSPlus()),
        "LogisticRegressionCV": logistic_regression(),
    }
    folds, losses = StratifiedKFold(5, shuffle=True, random_state=benchmark.seed), pd.DataFrame(columns=list(models))
    for name, (X, y) in measured_tables(benchmark).items():
        for label in ("bnsuper", "bnsuper, plain"):
            models[label].set_params(continuous="auto" if name == "adult" else None)  # its numbers are all whole
        runs = (
            cross_validate(model, X, y, cv=folds, scoring="neg_log_loss", error_score="raise")
            for model in models.values()
        )
        losses.loc[name] = [-run["test_score"].mean() for run in runs]
    losses.loc["sum"] = losses.sum()
    benchmark.save("classifier_measurements", losses.map("{:.3f}".format).to_dict("index"), "table")


if __name__ == "__main__":
    benchmark = Benchmark(__doc__)
    if not benchmark.reference:
        raise SystemExit("This benchmark needs --reference.")
    benchmark.run(labels, measurements)
