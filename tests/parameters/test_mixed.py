import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from bnsuper.data._encoding import encode
from bnsuper.models._network import Network
from bnsuper.parameters._completions import complete, fit_with_gaps
from bnsuper.parameters._fitting import fit_model
from bnsuper.parameters._gibbs import Gaps, advance


def fit(table, dag, continuous="auto", estimate=fit_with_gaps):
    data = encode(table, continuous=continuous)
    return estimate(dag, data.dataset, data.labels, 1.0)


def least_squares(parents, child):
    design = np.column_stack([np.ones(len(child)), parents])
    coefficients = np.linalg.lstsq(design, child, rcond=None)[0]
    return [*coefficients, np.std(child - design @ coefficients)]


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("seed", range(12))
def test_regressions_are_least_squares_by_stratum(seed, missing):
    rng, k, n_discrete = np.random.default_rng(seed), seed % 4, seed % 3
    values = rng.normal(size=(200, k + 1)) @ rng.normal(size=(k + 1, k + 1)) * 10 ** rng.uniform(-2, 2, k + 1) + 5
    labels = rng.choice(3, (200, n_discrete), p=[0.65, 0.27, 0.08])
    table = pd.DataFrame(np.column_stack([labels, values]))
    table = table.mask(rng.random(table.shape) < missing)
    model = fit(table, [()] * (n_discrete + k) + [tuple(range(n_discrete + k))], estimate=fit_model)
    labels, values = np.hsplit(table.to_numpy(), [n_discrete])
    is_known = ~np.isnan(values).any(axis=1)
    for row, stratum in zip(model.parameters[-1], itertools.product(range(3), repeat=n_discrete), strict=True):
        inside = is_known & (labels == stratum).all(axis=1)
        rows = values[inside if inside.sum() >= 2 * k + 6 else is_known]
        assert row == pytest.approx(least_squares(rows[:, :-1], rows[:, -1]), rel=1e-6)


def test_a_discrete_child_counts_the_bins_of_a_continuous_parent():
    x = np.random.default_rng(0).normal(size=400)
    model = fit(pd.DataFrame({"x": x, "y": x**2, "high": x > np.median(x)}), [(), (0,), (0,)])
    assert model.n_states.tolist() == [4, 1, 2]
    assert [len(cuts) for cuts in model.cuts] == [3, 0, 0]
    assert model.parameters[2][:, 1] == pytest.approx([0, 0, 1, 1], abs=0.002)


def test_copies_constants_and_mostly_zero_columns():
    rng = np.random.default_rng(0)
    x, group = rng.normal(size=400), np.arange(400) % 2
    zeros = np.where((group == 1) & (rng.random(400) < 0.1), rng.exponential(size=400), 0)
    constant = np.where(rng.random(400) < 0.2, np.nan, 7.0)
    table = pd.DataFrame(
        {"group": group, "x": x, "copy": 2 * x, "constant": constant, "void": np.nan, "y": 3 * x + 1, "zeros": zeros}
    )
    for estimate in (fit_model, fit_with_gaps):
        fitted = fit(table, [(), (), (), (1,), (0,), (0, 1, 2, 3, 4), (0,)], list(table)[1:], estimate).parameters
        assert fitted[3].tolist() == [[7, 0, 1]]
        assert fitted[4].tolist() == [[0, 1], [0, 1]]
        assert fitted[5] == pytest.approx(np.tile([1, 3, 0, 0, 0, 3e-5 * x.std()], (2, 1)))
        assert fitted[6][:, 1] == pytest.approx([zeros[1::2].std() / 2**0.5] * 2)


def test_the_limit_on_cells_holds_for_regressions():
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 16, (300, 6))).assign(y=np.linspace(0, 1, 300))
    with pytest.raises(ValueError, match=r"'y' given .* 33,554,432 cells"):
        fit(table, [()] * 6 + [tuple(range(6))])


def test_em_recovers_a_gaussian_network_from_values_missing_at_random():
    rng, n = np.random.default_rng(0), 4000
    a = rng.normal(10, 2, n)
    b = 1 + 3 * a + rng.normal(0, 0.05, n)
    c = -b + rng.normal(0, 4, n)
    table = pd.DataFrame({"a": a, "b": b, "c": c})
    table.loc[(c > -31) & (rng.random(n) < 0.8), ["a", "b"]] = np.nan
    assert table["a"].mean() > 10.5
    fitted = fit(table, [(), (0,), (1,)]).parameters
    assert fitted[0][0] == pytest.approx([10, 2], abs=0.1)
    assert fitted[1][0] == pytest.approx([1, 3, 0.05], rel=0.05)
    assert fitted[2][0, 1:] == pytest.approx([-1, 4], rel=0.04)


MIXED_DAG = [(), (0,), (0, 1), (1,), (0,)]


def mixed_table(n):
    rng = np.random.default_rng(0)
    group = rng.random(n) < 0.3
    x = rng.normal(size=n)
    far = 40 * group + x
    y = np.where(group, 2 * x + rng.normal(0, 0.5, n), -x + rng.normal(0, 1, n))
    full = pd.DataFrame(
        {"group": np.where(group, "b", "a"), "far": far, "y": y, "high": rng.random(n) < 0.1 + 0.8 * (x > 0)}
    )
    full["seen"] = 3 * group + rng.normal(size=n)
    is_hidden = rng.random(full.shape) < np.where(full["seen"] > 1, 0.45, 0.1)[:, None] * [1, 1, 1, 1, 0]
    return full, full.mask(is_hidden)


def test_em_recovers_a_mixed_network_from_values_missing_at_random():
    full, holed = mixed_table(5000)
    model = fit(holed, MIXED_DAG)
    assert model.parameters[0][0] == pytest.approx([0.7, 0.3], abs=0.02)
    assert model.parameters[1] == pytest.approx(np.array([[0, 1], [40, 1]]), abs=0.08)
    assert model.parameters[2][:, 1:] == pytest.approx(np.array([[-1, 1], [2, 0.5]]), abs=0.06)
    assert model.parameters[4] == pytest.approx(np.array([[0, 1], [3, 1]]), abs=0.08)
    expected = full["high"].groupby(model.cuts[1].searchsorted(full["far"])).mean()
    assert model.parameters[3][:, 1] == pytest.approx(expected.to_numpy(), abs=0.04)


def test_draws_ignore_units_constants_and_the_order_of_states():
    def completed(table, dag):
        data = encode(table, continuous="auto")
        completions = complete(data.dataset, data.labels, 3)
        completions.settle(dag, most_steps=2)
        return completions.completed(data.dataset, np.zeros(len(dag), bool))

    holed = mixed_table(300)[1]
    other = holed.assign(far=holed["far"] * 1e-9, y=holed["y"] * 1e12 + 1e13, same="x")
    other["group"] = pd.Categorical(holed["group"], ["b", "a"])
    first, second = completed(holed, MIXED_DAG), completed(other, [*MIXED_DAG, ()])
    assert first.measurements.standardised == pytest.approx(second.measurements.standardised, abs=1e-8)
    assert (first.codes[0] == 1 - second.codes[0]).all()
    assert (first.codes[1:] == second.codes[1:5]).all()
    assert not first.has_missing.any()


@pytest.mark.parametrize("unknown", [c for n in (1, 2, 3, 4) for c in itertools.combinations(range(5), n)])
def test_chains_reach_the_posterior(unknown):
    dag, cuts, rng, n = [(), (0,), (0, 1), (1, 2), (2, 3)], np.array([0.2]), np.random.default_rng(0), 100_000
    tables = [
        np.array([[0.6, 0.4]]),
        np.array([[-0.5, 0.7], [1, 1.2]]),
        np.array([[0, 0.8, 0.6], [0.5, -0.5, 1]]),
        np.array([[0.9, 0.1], [0.3, 0.7], [0.6, 0.4], [0.15, 0.85]]),
        np.array([[0, 1, 0.8], [1, -0.5, 1.1]]),
    ]
    known = np.array([1, 0.6, -0.3, 1, 0.9])
    # The reference is likelihood weighting.
    x, weights = np.tile(known[:, None], n), np.ones(n)
    for v, table in enumerate(tables):
        rows = table[[np.zeros(n, int), x[0].astype(int), x[0].astype(int), (x[1:3] > 0.2).T @ [2, 1], x[3] > 0][v] * 1]
        if v in (0, 3):
            x[v] = rng.random(n) < rows[:, 1] if v in unknown else x[v]
            weights *= 1 if v in unknown else rows[:, 1]
        else:
            mean = rows[:, 0] + (0 if v == 1 else rows[:, 1] * x[v // 2])
            x[v] = rng.normal(mean, rows[:, -1]) if v in unknown else x[v]
            weights *= 1 if v in unknown else norm.pdf(x[v], mean, rows[:, -1])
    none = np.empty(0)
    model = Network(
        dag, np.array([2, 2, 2, 2, 1]), np.array([0, 1, 1, 0, 1], bool), [none, cuts, cuts, none, none], tables
    )
    row = known.copy()
    row[unknown,] = np.nan
    gaps = Gaps(row[None], np.zeros(1, np.int64), np.zeros((len(unknown), 10_000)))
    advance(model, gaps, 1, 2, 8)
    assert gaps.drawn.mean(axis=1) == pytest.approx(np.average(x[unknown,], axis=1, weights=weights), abs=0.05)
    assert np.cov(gaps.drawn) == pytest.approx(np.cov(x[unknown,], aweights=weights), abs=0.07)
