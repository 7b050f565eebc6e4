import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, KBinsDiscretizer

from bnsuper import COSPlus
from tests.reference import SHARED, needs_shared

# KBinsDiscretizer refuses NaN, and pandas.cut keeps it.
CUT = FunctionTransformer(lambda table: table.apply(pd.cut, bins=[-np.inf, -26, 9, 17, 45, 200, 4200, np.inf]))
TABLES = {
    "sachs.2005.discrete.txt": ({"sep": "\t"}, None, []),
    "house-votes-84.data": ({"na_values": "?"}, None, []),
    "agaricus-lepiota.data": ({"header": None, "na_values": "?"}, None, []),
    "adult-test.csv": (
        {"header": None, "names": list("abcdefghijklmno"), "na_values": "?", "skipinitialspace": True},
        KBinsDiscretizer(4, encode="ordinal", strategy="uniform"),
        list("acklm"),
    ),
    "penguins_raw.csv": ({"parse_dates": ["Date Egg"]}, CUT, lambda table: list(table.select_dtypes(float))),
}


@needs_shared
@pytest.mark.filterwarnings("ignore:These columns look like identifiers")
@pytest.mark.filterwarnings("ignore:X holds numbers that the network lacks.*Sample Number")  # a label, new in each fold
@pytest.mark.parametrize("name", TABLES)
def test_grid_search(name):
    options, binner, columns = TABLES[name]
    table = pd.read_csv(SHARED / "data" / name, **options).sample(frac=1, random_state=0)[:1500]
    steps = []
    if binner is not None:
        steps.append(make_column_transformer((binner, columns), remainder="passthrough").set_output(transform="pandas"))
    grid = {"cosplus__alpha": [0.001, 0.05], "cosplus__max_parents": [0, 2]}
    folds = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(
        make_pipeline(*steps, COSPlus(max_time=None, continuous=[])), grid, cv=folds, error_score="raise"
    ).fit(table)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert search.best_params_["cosplus__max_parents"] == 2
    assert search.best_estimator_[-1].cos_.is_optimal_


@needs_shared
@pytest.mark.filterwarnings("ignore:These columns look like identifiers")
@pytest.mark.parametrize(
    ("name", "pair"), [("adult-test.csv", {"d", "e"}), ("penguins_raw.csv", {"Species", "Culmen Length (mm)"})]
)
def test_mixed_tables_as_they_come(name, pair):
    table = pd.read_csv(SHARED / "data" / name, **TABLES[name][0]).sample(frac=1, random_state=0)[:3000]
    model = COSPlus(continuous="auto").fit(table[50:])
    assert pair in map(set, model.edges_)
    assert np.isfinite(model.score(table[:50]))
