import itertools
import math

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given

from bnsuper import BayesianNetwork
from bnsuper.datasets import load_asia
from tests import naive, reference
from tests.problems import random_network, rngs

ASIA = load_asia()


def random_rows(rng, n_states, n_rows=6):
    return np.where(
        rng.random((n_rows, len(n_states))) < rng.random(), -1, rng.integers(n_states, size=(n_rows, len(n_states)))
    )


def with_nan(rows):
    return np.where(rows < 0, np.nan, rows)


def weights_of(options, target, n_states):
    return np.array(
        [sum(p for full, p in options.items() if full[target] == state) for state in range(n_states[target])]
    )


@given(rngs)
def test_log_prob_equals_enumeration(rng):
    network, n_states, dag, tables = random_network(rng, 7)
    rows, joint = random_rows(rng, n_states), naive.joint(n_states, dag, tables)
    expected = [sum(naive.matching(joint, row).values()) for row in rows]
    assert np.exp(network.log_prob(with_nan(rows))) == pytest.approx(expected)


@given(rngs)
def test_query_equals_enumeration(rng):
    network, n_states, dag, tables = random_network(rng, 7)
    for row in random_rows(rng, n_states, 3):
        known = {v: state for v, state in enumerate(row) if state >= 0}
        do = {v: known.pop(v) for v in list(known) if rng.random() < 0.3}
        target = int(rng.integers(7))
        weights = weights_of(naive.matching(naive.joint(n_states, dag, tables, do), row), target, n_states)
        if weights.any():
            assert network.query(target, known, do).tolist() == pytest.approx(weights / weights.sum())
        else:
            with pytest.raises(ValueError, match="impossible"):
                network.query(target, known, do)


@given(rngs)
def test_predict_proba_and_impute_equal_enumeration(rng):
    network, n_states, dag, tables = random_network(rng, 7)
    joint, target = naive.joint(n_states, dag, tables), int(rng.integers(7))
    rows = random_rows(rng, n_states, 12)
    rows = rows[[any(naive.matching(joint, row).values()) for row in rows]]
    answers = zip(rows, network.predict_proba(with_nan(rows), target).to_numpy(), network.impute(with_nan(rows)))
    for row, predicted, imputed in answers:
        options = naive.matching(joint, row)
        assert options[tuple(imputed)] == pytest.approx(max(options.values()))
        weights = weights_of(naive.matching(joint, [*row[:target], -1, *row[target + 1 :]]), target, n_states)
        assert predicted == pytest.approx(weights / weights.sum())


@pytest.mark.parametrize("seed", range(4))
def test_draws_follow_the_posterior(seed):
    network, n_states, dag, tables = random_network(np.random.default_rng(seed), 5, with_zeros=False)
    joint = naive.joint(n_states, dag, tables)
    given_last = (
        network._core.engine.eliminator.draw(np.repeat([[-1]] * 4 + [[0]], 10_000, axis=1), 4, seed).reshape(5, -1).T
    )
    for rows, options in [
        (network.sample(40_000, random_state=seed).to_numpy(), joint),
        (given_last, naive.matching(joint, [-1] * 4 + [0])),
    ]:
        counts = naive.counts(rows.tolist(), range(5))
        assert [counts[row] / 40_000 for row in options] == pytest.approx(
            np.divide([*options.values()], sum(options.values())), abs=0.01
        )


@reference.needs_shared
@pytest.mark.parametrize("name", ["alarm", "hailfinder", "win95pts"])
def test_against_pyagrum(name, tmp_path):
    import pyagrum

    network, rng = reference.network(name), np.random.default_rng(0)
    network.to_bif(tmp_path / "network.bif")
    engine = pyagrum.LazyPropagation(pyagrum.loadBN(str(tmp_path / "network.bif")))
    for _, row in network.sample(20, random_state=0).iterrows():
        target, *observed = rng.permutation(network.variables)[: rng.integers(1, 15)].tolist()
        engine.setEvidence({v: network.states[v].index(row[v]) for v in observed})
        assert network.query(target, row[observed]).tolist() == pytest.approx(
            engine.posterior(target).tolist(), abs=1e-6
        )


def binary_network(parents):
    tables = {v: np.broadcast_to([0.3, 0.7], [2] * (len(family) + 1)) for v, family in parents.items()}
    return BayesianNetwork(dict.fromkeys(parents, (0, 1)), parents, tables)


def test_a_query_too_large_is_refused_but_irrelevant_variables_cost_nothing():
    pairs = list(itertools.combinations(range(40), 2))
    network = binary_network(dict.fromkeys(range(40), ()) | {pair: pair for pair in pairs})
    assert network.query(0, {(0, 1): 1}).tolist() == pytest.approx([0.3, 0.7])
    with pytest.raises(ValueError, match="limit is 134,217,728"):
        network.query(0, dict.fromkeys(pairs, 1))


def test_long_rows_do_not_underflow():
    network = binary_network({0: ()} | dict.fromkeys(range(1, 3000), (0,)))
    assert network.log_prob([[None] + [0] * 2999]) == pytest.approx([2999 * math.log(0.3)])
    assert network.query(0, dict.fromkeys(range(1, 3000), 0)).tolist() == pytest.approx([0.3, 0.7])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("lungs",), "unknown variables: 'lungs'"),
        (("lung", {"smoke": "Yes"}), "'Yes' is not a state of 'smoke'. Its states are 'yes', 'no'"),
        (("lung", None, {"smoke": ["yes"]}), "do must give 'smoke' one state"),
        (("lung", {"smoke": "no"}, {"smoke": "no"}), "both evidence and do: 'smoke'"),
        (("lung", ["smoke"]), "evidence must be a dict"),
        (
            ("asia", {"lung": "yes", "either": "no"}),
            "'either' = 'no' has probability 0 given 'lung' = 'yes'.*are 'yes'",
        ),
    ],
)
def test_bad_queries_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        ASIA.query(*arguments)


def test_impossible_rows_are_named():
    table = pd.DataFrame({"lung": ["no", "yes"], "either": "no", "xray": None})
    for ask in (ASIA.impute, lambda X: ASIA.predict_proba(X, "smoke")):
        with pytest.raises(ValueError, match=r"position 1 is impossible: 'either' = 'no'"):
            ask(table)
    assert ASIA.log_prob(table)[1] == -np.inf


def test_frames_are_matched_by_label():
    table = pd.DataFrame({"xray": ["yes", "blurred"], "smoke": "no", "note": 0.5}, index=["a", "b"])
    predicted = ASIA.predict_proba(table.drop(columns="note"), "lung")
    assert predicted.loc["a"].tolist() == ASIA.query("lung", {"xray": "yes", "smoke": "no"}).tolist()
    assert predicted.loc["b"].tolist() == pytest.approx([0.01, 0.99])
    with pytest.raises(ValueError, match=r"network lacks \('note'\)"):
        ASIA.predict_proba(table, "lung")


@pytest.mark.parametrize(
    "convert", [lambda X: X, pl.from_pandas, pa.Table.from_pandas], ids=["pandas", "polars", "arrow"]
)
def test_impute_keeps_types_unseen_labels_and_the_input(convert):
    whole = pd.DataFrame(
        {"text": ["a", "b", "b"], "float": [1.0, 2.0, 2.0], "day": pd.to_datetime(["2020", "2021", "2021"])}
    )
    whole = whole.assign(
        level=whole["text"].astype("category"), flag=pd.array([True, False, False]), none=whole["text"]
    )
    network = BayesianNetwork.from_data(whole, [("text", column) for column in whole.columns[1:]])
    holed = whole.mask(np.arange(3)[:, None] == [0, 1, 2, 0, 1, 9]).assign(none=np.nan)
    holed.loc[2, "float"] = whole.loc[2, "float"] = 7.0
    before, expected = holed.copy(), convert(whole)
    with pytest.warns(UserWarning, match="7 in column 'float'"):
        imputed = network.impute(convert(holed))
    assert type(imputed) is type(expected)
    assert pa.table(imputed).to_pylist() == pa.table(expected).to_pylist()
    assert nw.from_native(imputed).schema.dtypes()[:5] == nw.from_native(expected).schema.dtypes()[:5]
    assert holed.equals(before)


def test_labelled_tables_are_aligned_by_label():
    states, tables = {v: sorted(s) for v, s in ASIA.states.items()}, {v: ASIA.cpt(v) for v in ASIA.variables}
    turned = {v: parents[::-1] for v, parents in ASIA.parents.items()}
    rebuilt = BayesianNetwork(states, turned, tables | {"asia": pd.Series({"yes": 0.01, "no": 0.99})})
    rows = ASIA.sample(500, random_state=0)
    assert rebuilt.log_prob(rows) == pytest.approx(ASIA.log_prob(rows))
    with pytest.raises(ValueError, match="'asia' must have its states as columns"):
        BayesianNetwork(states, turned, tables | {"asia": pd.Series([0.01, 0.99])})


def test_a_prediction_has_one_target():
    with pytest.raises(ValueError, match="label of one variable"):
        ASIA.predict_proba(pd.DataFrame({"xray": ["yes"]}), ["lung", "tub"])
