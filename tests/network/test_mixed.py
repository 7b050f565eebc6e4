import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from bnsuper import BayesianNetwork
from bnsuper.datasets import make_network

PARTS = {
    "states": {"age": (), "ill": ["no", "yes"]},
    "parents": {"ill": ["age"], "pulse": ["ill", "age"]},
    "tables": {"age": [50, 10], "ill": [[0.9, 0.1], [0.6, 0.4]], "pulse": [[60, 0.125, 5], [70, 0.25, 8]]},
    "continuous": ["age", "pulse"],
    "cuts": {"age": [50]},
}
NETWORK = BayesianNetwork(**PARTS)


def test_it_describes_itself():
    assert NETWORK.continuous == ["age", "pulse"]
    assert dict(NETWORK.states) == {"age": (), "ill": ("no", "yes"), "pulse": ()}
    assert repr(NETWORK).startswith("BayesianNetwork with 3 variables (2 continuous) and 3 edges")
    assert NETWORK.cpt("age").to_dict("records") == [{"intercept": 50, "std": 10}]
    assert NETWORK.cpt("ill").loc[51, "yes"] == 0.4
    assert NETWORK.to_dot().count("ellipse") == 2
    assert pickle.loads(pickle.dumps(NETWORK)).query("pulse").equals(NETWORK.query("pulse"))


def test_its_own_tables_rebuild_it_in_any_order():
    tables = {variable: NETWORK.cpt(variable).iloc[::-1, ::-1] for variable in NETWORK.variables}
    rebuilt = BayesianNetwork(**PARTS | {"tables": tables})
    assert all(rebuilt.cpt(variable).equals(NETWORK.cpt(variable)) for variable in tables)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cuts": None}, "'ill' is discrete and sees 'age' through bins"),
        ({"cuts": {"age": [50], "ill": [0]}}, "'ill' has cuts"),
        ({"cuts": {"age": 50}}, "cuts of 'age'"),
        ({"continuous": "age"}, "a list of labels"),
        ({"continuous": ["age", "pulse", "ill"]}, "'ill' is continuous, so its states must be empty"),
    ],
)
def test_bad_parts_are_named(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        BayesianNetwork(**PARTS | change)


def test_bad_questions_are_named():
    with pytest.raises(ValueError, match=r"'age' is continuous.*Use predict"):
        NETWORK.predict_proba(NETWORK.sample(1), "age")
    with pytest.raises(ValueError, match="'age' is continuous, so evidence must give it a number"):
        NETWORK.query("ill", {"age": "old"})
    with pytest.raises(ValueError, match="infinity"):
        NETWORK.query("ill", do={"age": Decimal("inf")})


@pytest.mark.parametrize(
    ("given", "filled"),
    [
        ("float32", "float32"),
        ("Float32", "Float32"),
        ("Int64", "Float64"),
        ("int64[pyarrow]", "double[pyarrow]"),
        ("category", "float64"),
        ("object", "float64"),
    ],
)
def test_a_mean_is_never_truncated(given, filled):
    pytest.importorskip("pyarrow")
    table = pd.DataFrame({"age": 50, "ill": "no", "pulse": pd.Series([61, None], [5, 5], given)})
    imputed = NETWORK.impute(table)
    assert (imputed["pulse"].tolist(), imputed["pulse"].dtype) == ([61, 66.25], filled)
    assert imputed["age"].dtype == np.int64
    assert table["pulse"].isna().sum() == 1


@pytest.mark.parametrize("known", [61, 61.0, Decimal(61)])
def test_other_tables_take_means(known):
    columns = {"age": [50, 50], "ill": ["no", "no"], "pulse": [known, None]}
    assert NETWORK.impute(list(zip(*columns.values())))[:, 2].tolist() == [61, 66.25]
    assert NETWORK.impute(pytest.importorskip("polars").DataFrame(columns))["pulse"].to_list() == [61, 66.25]
    assert NETWORK.impute(pytest.importorskip("pyarrow").table(columns))["pulse"].to_pylist() == [61, 66.25]


def test_an_unseen_label_stays_and_is_summed_out():
    table = pd.DataFrame({"age": [50.0], "ill": "perhaps", "pulse": np.nan})
    assert NETWORK.impute(table).iloc[0].tolist() == [50, "perhaps", pytest.approx(0.9 * 66.25 + 0.1 * 82.5)]


def test_a_number_means_its_interval():
    bins = pd.IntervalIndex.from_breaks([0, 40, 90])
    network = BayesianNetwork({"age": bins, "ill": [0, 1]}, {"ill": ["age"]}, {"age": [0.5, 0.5], "ill": np.eye(2)})
    assert [network.query("ill", {"age": age})[1] for age in (40, 40.5, bins[1])] == [0, 1, 1]
    with pytest.raises(ValueError, match="91 is not a state of 'age'"):
        network.query("ill", do={"age": 91})


def test_other_libraries_get_what_they_can_hold():
    pytest.importorskip("pgmpy")
    assert dict(NETWORK.to_networkx().nodes(data="continuous")) == {"age": True, "ill": None, "pulse": True}
    with pytest.raises(ValueError, match=r"continuous variables \('age', 'pulse'\) and discrete ones \('ill'\)"):
        NETWORK.to_pgmpy()
    network = make_network(6, 2, n_continuous=6, random_state=0)
    model = network.to_pgmpy()
    assert model.check_model()
    for variable in network.variables:
        cpd = model.get_cpds(variable)
        assert [*cpd.beta, cpd.std] == network.cpt(variable).iloc[0].tolist()
        assert tuple(cpd.evidence) == network.parents[variable]
