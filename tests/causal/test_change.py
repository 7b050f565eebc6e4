import numpy as np
import pandas as pd
import polars as pl
import pytest

from bnsuper import HillClimbing
from bnsuper.causal import explain_change
from bnsuper.datasets import load_asia
from tests.causal.test_effect import holds, words

GRAPH = [("a", "b"), ("b", "y"), ("c", "y"), ("y", "d")]


def shop(seed, n=1500, a=0.0, slope=1.0, d=0.0, spread=1.0):
    noise = np.random.default_rng(seed).normal(size=(5, n))
    table = pd.DataFrame({"a": noise[0] + a, "c": noise[1] + 2})
    table["b"] = table.a + spread * noise[2]
    table["y"] = 2 * table.b + slope * table.c + noise[3]
    return table.assign(d=table.y + d + noise[4])


def explain(before, after, graph=GRAPH, **options):
    return explain_change(graph, before, after, "y", **{"interval": 0.99, "n_resamples": 10} | options)


def test_each_mechanism_gets_its_own_share():
    before, after = shop(0), shop(1, 1100, a=0.5, slope=0.75, d=1)
    result = explain(before, after)
    assert list(result.shares.index[:3]) == ["a", "y", "d"] and (result.shares["pvalue"][3:] > 0.05).all()
    assert all(
        holds(result.shares.loc[name], share, 0.9) for name, share in {"a": 1, "y": -0.5, "b": 0, "c": 0}.items()
    )
    assert result.shares["estimate"].sum() == pytest.approx(result.change) == after.y.mean() - before.y.mean()
    assert "d: none, since no path leads to y" in words(result) and "<table" in result._repr_html_()
    pd.testing.assert_frame_equal(result.shares, explain(pl.from_pandas(before), after.iloc[:, ::-1]).shares)


def test_a_change_of_spread_is_seen_and_nothing_is_seen_in_chance():
    assert explain(shop(0), shop(1, spread=1.3), n_resamples=2).shares.query("pvalue < 0.01").index.tolist() == ["b"]
    assert "No mechanism is shown to have changed" in words(explain(shop(0), shop(1), n_resamples=2))


def test_gaps_that_depend_on_another_column_and_weights():
    before, after = shop(0, 1000), shop(1, 1000, slope=1.5)
    after["y"] = after.y.mask((after.d > 4) & (after.index % 2 == 0))
    result = explain(before, after, n_resamples=4)
    assert result.change == pytest.approx(shop(1, 1000, slope=1.5).y.mean() - before.y.mean(), abs=0.08)
    assert result.shares.index[0] == "y" and "missing at random" in words(result)
    weights = np.where(before.a > 0, 1.5, 0.5)
    weighted = explain(before, shop(1), sample_weight=(weights, None), n_resamples=4)
    assert weighted.shares.index[0] == "a" and weighted.baseline == pytest.approx(np.average(before.y, weights=weights))
    assert weighted.shares.loc["a", "estimate"] == pytest.approx(-0.8, abs=0.25)


def test_labels_and_a_state_that_only_one_table_has():
    asia = load_asia()
    before, after = asia.sample(3000, do={"smoke": "no"}, random_state=0), asia.sample(3000, random_state=1)
    result = explain_change(asia, before.astype(str), after, "dysp", "yes", n_resamples=8, interval=0.99)
    truth = asia.query("dysp")["yes"] - asia.query("dysp", do={"smoke": "no"})["yes"]
    assert result.shares.index[0] == "smoke" and result.change == pytest.approx(truth, abs=0.04)
    assert result.shares["estimate"].sum() == pytest.approx(result.change)


def test_open_directions_are_named():
    result = explain(shop(0), shop(1, a=1), HillClimbing().fit(shop(0)), n_resamples=2)
    assert [set(edge) for edge in result.open_edges] == [{"a", "b"}] and "not settled" in words(result)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"after": shop(1).drop(columns="c")}, "after lacks these variables"),
        ({"after": shop(1, 10)}, "after must have at least 20 rows"),
        ({"sample_weight": np.ones(1500)}, "a pair"),
        ({"n_resamples": 1}, "n_resamples must be"),
        ({"state": 1}, "is continuous"),
    ],
)
def test_bad_arguments(changes, message):
    with pytest.raises(ValueError, match=message):
        explain(**{"before": shop(0), "after": shop(1)} | changes)


@pytest.mark.parametrize("sign", [1, -1], ids=["dropped", "new"])
def test_a_label_that_one_table_lacks_changes_no_other_mechanism(sign):
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=900)
    table = pd.DataFrame({"kind": np.array(list("abc"))[kinds], "price": 10.0 * (kinds == 2) + rng.normal(size=900)})
    report = explain_change([("kind", "price")], *[table, table[kinds < 2]][::sign], "price")
    expected = [-10 * sign * np.mean(kinds == 2), 0]
    np.testing.assert_allclose(report.shares.loc[["kind", "price"], "estimate"], expected, atol=0.15)
