"""BayesianNetworkRegressor beside ridge on additive splines and gradient boosting, by 5-fold cross-validation.

It reads its tables from data/ in the reference folder, and from scikit-learn.
"""

import numpy as np
import pandas as pd
from common import Benchmark
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer

from bnsuper import BayesianNetworkRegressor


def read_tables(benchmark: Benchmark) -> dict[str, tuple[pd.DataFrame, pd.Series]]:
    if not benchmark.reference:
        raise SystemExit("This benchmark needs --reference.")
    tables = {"diabetes": load_diabetes(return_X_y=True, as_frame=True, scaled=False)}
    for name, target in {"auto-mpg": "mpg", "airfoil-self-noise": "Pressure", "wine-quality": "alcohol"}.items():
        table = pd.read_table(benchmark.reference / "data" / f"{name}.txt.gz")
        table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
        tables[name] = table.drop(columns=target), table[target]
    return tables


def additive_splines() -> Pipeline:
    encoder = make_column_transformer(
        (SplineTransformer(), make_column_selector(dtype_include="number")), remainder=OneHotEncoder()
    )
    return make_pipeline(encoder, RidgeCV(np.logspace(-4, 3, 15)))


def compare(X: pd.DataFrame, y: pd.Series, seed: int) -> dict[str, str]:
    models = {
        "R², bnsuper": BayesianNetworkRegressor(),
        "R², splines": additive_splines(),
        "R², boosting": HistGradientBoostingRegressor(random_state=seed),
    }
    folds = []
    for train, test in KFold(5, shuffle=True, random_state=seed).split(X):
        fitted = {label: model.fit(X.iloc[train], y.iloc[train]) for label, model in models.items()}
        scores = {label: r2_score(y.iloc[test], model.predict(X.iloc[test])) for label, model in fitted.items()}
        low, high = fitted["R², bnsuper"].predict(X.iloc[test], quantiles=[0.025, 0.975]).T
        folds.append(scores | {"inside the 95% interval": y.iloc[test].between(low, high).mean()})
    return {"rows": f"{len(X):,}", **pd.DataFrame(folds).mean().map("{:.3f}".format)}


if __name__ == "__main__":
    benchmark = Benchmark(__doc__)
    rows = {name: compare(X, y, benchmark.seed) for name, (X, y) in read_tables(benchmark).items()}
    benchmark.save("regressor", rows, "table")
