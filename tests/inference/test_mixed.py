import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, truncnorm
from sklearn.exceptions import ConvergenceWarning

from bnsuper import BayesianNetwork
from bnsuper.inference import _mixed_engine, _solving

from .naive_mixed import Plain, evidence_of, mixture, quadrature, random_network, with_gaps

LEVELS = [0.025, 0.25, 0.5, 0.75, 0.975]


def moments(weights, means, variances=0):
    mean = np.average(means, weights=weights)
    return mean, np.sqrt(np.average(variances + (means - mean) ** 2, weights=weights))


def hidden(row, target):
    return np.where(np.arange(len(row)) == target, np.nan, row)


@pytest.mark.parametrize("seed", range(12))
def test_answers_equal_the_mixture_of_joint_normals(seed):
    rng = np.random.RandomState(seed)
    plain = random_network(rng, [*rng.randint(1, 4, seed % 4), *[0] * 6], binned=False)
    network = plain.network(rng.permutation(len(plain.parents)).tolist())
    table = with_gaps(network, 5, 0.5, seed).sort_index(axis=1)
    log_probs, imputed = network.log_prob(table), network.impute(table).to_numpy()
    for i, row in enumerate(table.to_numpy()):
        weights, filled, _ = map(np.array, zip(*mixture(plain, row)))
        assert log_probs[i] == pytest.approx(np.log(weights.sum()), abs=1e-9)
        assert imputed[i] == pytest.approx(filled[weights.argmax()], abs=1e-9)
        for target in (0, rng.randint(len(row))):
            weights, filled, variances = map(np.array, zip(*mixture(plain, hidden(row, target))))
            answer = network.query(target, evidence_of(row, target)).to_numpy()
            if plain.n_states[target]:
                expected = np.bincount(filled[:, target].astype(int), weights) / weights.sum()
                assert answer == pytest.approx(expected, abs=1e-9)
                assert network.predict_proba(table, target).iloc[i].tolist() == pytest.approx(expected, abs=1e-9)
                assert network.predict(table, target)[i] == expected.argmax()
            else:
                assert answer[:2] == pytest.approx(moments(weights, filled[:, target], variances[:, target]), abs=1e-9)
                reached = norm.cdf(answer[2:, None], filled[:, target], np.sqrt(variances[:, target]))
                assert reached @ weights / weights.sum() == pytest.approx(LEVELS, abs=1e-9)
                assert network.predict(table, target)[i] == pytest.approx(answer[0], abs=1e-9)


@pytest.mark.parametrize("seed", range(16))
def test_binned_parents_agree_with_numerical_integration(seed):
    rng = np.random.RandomState(seed)
    plain = random_network(rng, [2, 0, 0, 3, 0, 2], density=0.75)
    network, gaps = plain.network(), [[1], [4, 3], [1, 2], [2, 4, 0]][seed % 4]
    row = network.sample(1, random_state=seed).to_numpy(float)[0]
    row[gaps] = np.nan
    is_exact = len(plain.cuts.keys() & gaps) < 2
    rough, careful = (1e-7, 1e-7) if is_exact else (2e-2, 3e-3)
    grid, mass = quadrature(plain, row)
    assert network.log_prob([row.tolist()])[0] == pytest.approx(np.log(mass.sum()), abs=rough)
    for target in gaps:
        answer = network.query(target, evidence_of(row, target)).to_numpy()
        if plain.n_states[target]:
            assert answer == pytest.approx(np.bincount(grid[target].astype(int), mass) / mass.sum(), abs=careful)
            continue
        assert answer[:2] == pytest.approx(moments(mass, grid[target]), abs=careful)
        assert network.predict([row.tolist()], target)[0] == pytest.approx(answer[0], abs=rough)
        if len(gaps) == 1 or gaps == [1, 2]:
            assert network.impute([row.tolist()])[0, target] == pytest.approx(answer[0], abs=rough)
        # An indicator of the quantiles' bins changes nothing else, and puts the nodes where they are needed.
        cuts = np.union1d(plain.cuts.get(target, ()), answer[2:])
        finer = Plain(plain.n_states, plain.parents, list(plain.tables), plain.cuts | {target: cuts})
        old_bins = np.searchsorted(plain.cuts.get(target, ()), [*cuts, np.inf])
        for v, family in enumerate(plain.parents):
            if plain.n_states[v] and target in family:
                finer.tables[v] = plain.tables[v].take(old_bins, axis=family.index(target))
        nodes, masses = quadrature(finer, row, 10)
        reached = (nodes[target] <= answer[2:, None]) @ masses / masses.sum()
        assert reached == pytest.approx(LEVELS, abs=max(careful, 1e-5))


def test_samples_follow_the_network():
    plain = random_network(np.random.RandomState(0), [0, 3, 0, 2], density=1)
    table = plain.network().sample(100_000, random_state=0)
    assert table.dtypes.map(str).tolist() == ["float64", "category"] * 2
    grid, mass = quadrature(plain, np.full(4, np.nan))
    values = table.to_numpy(float).T
    assert values.mean(axis=1) == pytest.approx(grid @ mass, abs=0.02)
    assert np.cov(values) == pytest.approx(np.cov(grid, aweights=mass, ddof=0), abs=0.03)
    assert plain.network().sample(0).shape == (0, 4)


@pytest.mark.parametrize("seed", range(3))
def test_sampled_discrete_gaps_approach_the_enumerated_answer(seed, monkeypatch):
    network = random_network(np.random.RandomState(seed), [3, 3, 2, 3, 0, 0, 0, 2, 0], density=0.6).network()
    table = network.sample(3, random_state=seed)[[6, 7, 8]]

    def answers():
        return [
            network.log_prob(table),
            network.predict(table, 5),
            network.predict_proba(table, 0).to_numpy(),
            network.query(4, table.iloc[0]),
            network.impute(table.reindex(columns=[5, 6, 7, 8]))[5],
        ]

    exact = answers()
    monkeypatch.setattr(_solving, "MOST_CASES", 1)
    monkeypatch.setattr(_solving, "MOST_SAMPLED_CASES", 1)
    sampled = answers()
    assert (sampled[0] != exact[0]).all()
    assert network.log_prob(table[::-1]).tolist() == sampled[0][::-1].tolist()
    for ours, expected in zip(sampled, exact):
        assert np.asarray(ours) == pytest.approx(np.asarray(expected), abs=0.1)


def test_an_answer_depends_on_its_row_alone(monkeypatch):
    network = random_network(np.random.RandomState(1), [0, 0, 3, 0, 0, 2, 2, 0], density=0.6).network()
    table = with_gaps(network, 40, 0.4, 0)

    def answers(rows):
        parts = network.log_prob(rows), network.predict(rows, 3), network.predict_proba(rows, 2), network.impute(rows)
        return np.column_stack(parts)

    together = answers(table)
    assert (np.vstack([answers(table[i : i + 1]) for i in range(40)]) == together).all()
    monkeypatch.setattr(_solving, "BATCH_CELLS", 64)
    monkeypatch.setattr(_mixed_engine, "BATCH_CELLS", 500)
    assert (answers(table[::-1])[::-1] == together).all()
    assert answers(table[:0]).shape == (0, 13)


def test_a_long_chain_of_discrete_gaps_is_exact():
    n, stay = 300, np.array([[0.9, 0.1], [0.2, 0.8]])
    network = BayesianNetwork(
        dict.fromkeys(range(n), range(2)),
        {v: [v - 1] for v in range(1, n)} | {n + v: [v] for v in range(n)},
        {0: stay[0]} | dict.fromkeys(range(1, n), stay) | {n + v: [[0, 1], [2, 0.5]] for v in range(n)},
        continuous=range(n, 2 * n),
    )
    seen, forward = network.sample(1, random_state=0).iloc[:, n:], np.array([1.0, 0])
    for value in seen.iloc[0]:
        forward = forward @ stay * norm.pdf(value, [0, 2], [1, 0.5])
    assert network.log_prob(seen)[0] == pytest.approx(np.log(forward.sum()), abs=1e-9)
    assert network.query(n - 1, seen.iloc[0]).tolist() == pytest.approx(forward / forward.sum(), abs=1e-9)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e12, 0), (1, 1e9)])
def test_units_change_nothing(scale, offset):
    plain = random_network(np.random.RandomState(3), [2, 0, 0, 0, 2, 0], density=0.8)
    scales, offsets = np.array([1, scale, 1, 1 / scale, 1, scale]), np.array([0, offset, 0, offset, 0, -offset])
    moved = plain._replace(tables=[table.copy() for table in plain.tables], cuts={})
    moved.cuts.update({v: cuts * scales[v] + offsets[v] for v, cuts in plain.cuts.items()})
    for v in (1, 2, 3, 5):
        table, regressors = moved.tables[v], [u for u in plain.parents[v] if not plain.n_states[u]]
        table *= scales[v] / np.array([1, *scales[regressors], 1])
        table[..., 0] += offsets[v] - table[..., 1:-1] @ offsets[regressors]
    table, close = with_gaps(plain.network(), 50, 0.4, 0), {"abs": 1e-5 if offset else 1e-9}
    there = table * scales + offsets
    expected = plain.network().log_prob(table) - table.notna().to_numpy() @ np.log(scales)
    assert moved.network().log_prob(there) == pytest.approx(expected, **close)
    imputed = (moved.network().impute(there) - offsets) / scales
    assert imputed.to_numpy() == pytest.approx(plain.network().impute(table).to_numpy(), **close)
    answer = (moved.network().query(1, {4: 0}) - offset * np.array([1, 0, 1, 1, 1, 1, 1])) / scale
    assert answer.tolist() == pytest.approx(plain.network().query(1, {4: 0}).tolist(), **close)


@pytest.mark.parametrize("noise", [1e-5, 1e-8])
def test_nearly_exact_relations_keep_their_digits(noise):
    tables = {"a": [0, 1], "b": [0, 1], "sum": [0, 1, 1, noise], "copy": [0, 1, noise]}
    network = BayesianNetwork({}, {"sum": ["a", "b"], "copy": ["sum"]}, tables, continuous=list(tables))
    assert network.query("a", {"copy": 3}).tolist()[:2] == pytest.approx([1.5, 0.5**0.5], rel=1e-9)
    assert network.query("a", {"copy": 3, "b": 1}).tolist()[:2] == pytest.approx([2, noise * 2**0.5], rel=1e-9)
    assert network.log_prob(pd.DataFrame({"copy": [3.0]}))[0] == pytest.approx(norm.logpdf(3, 0, 2**0.5), abs=1e-9)


def threshold(cut):
    tables = {"x": [0, 1], "high": np.eye(2), "y": [1, 2, 1]}
    parents = {"high": ["x"], "y": ["x"]}
    return BayesianNetwork({"high": [False, True]}, parents, tables, continuous=["x", "y"], cuts={"x": [cut]})


@pytest.mark.parametrize("cut", [-1, 0, 4, 7, 50])
def test_a_threshold_truncates_its_parent(cut):
    network, tail = threshold(cut), truncnorm(cut, np.inf)
    assert network.log_prob(pd.DataFrame({"high": [True]}))[0] == pytest.approx(norm.logsf(cut), rel=1e-10)
    answer = network.query("x", {"high": True}).tolist()
    assert answer[:2] == pytest.approx([tail.mean(), tail.std()], rel=1e-4)
    assert answer[2:] == pytest.approx(tail.ppf(LEVELS), abs=1e-7)
    assert network.query("high", {"x": cut}).tolist() == [1, 0]


def test_interventions_cut_edges():
    network = threshold(0)
    assert network.query("x", do={"y": 9, "high": True}).tolist() == pytest.approx([0, 1, *norm.ppf(LEVELS)], abs=1e-9)
    assert network.query("y", do={"x": 3}).tolist() == pytest.approx([7, 1, *norm.ppf(LEVELS, 7)])
    assert network.query("x", do={"x": 3}).tolist() == [3, 0, 3, 3, 3, 3, 3]


def test_impossible_evidence_is_named():
    network, rows = threshold(0), pd.DataFrame({"high": [True, True], "x": [1.5, -1.5], "y": np.nan})
    assert network.log_prob(rows)[1] == -np.inf
    with pytest.raises(ValueError, match=r"'high' = True has probability 0 given 'x' = -1\.5"):
        network.query("y", {"x": -1.5, "high": True})
    for ask in (network.impute, lambda X: network.predict(X, "y")):
        with pytest.raises(ValueError, match=r"position 1 is impossible: 'x' = -1\.5 has density 0 given 'high'"):
            ask(rows)


def test_a_small_effective_sample_warns():
    """The parents are drawn before their sum, which the evidence puts far in its tail."""
    n = 8
    tables = dict.fromkeys(range(n), (0, 1)) | {"sum": [0, *[1] * n, 1e-3], "far": np.eye(2)}
    tables |= {("sign", v): [[0.4, 0.6], [0.6, 0.4]] for v in range(n)}
    states = {label: [0, 1] for label in ["far", *(("sign", v) for v in range(n))]}
    parents = {"sum": range(n), "far": ["sum"]} | {("sign", v): [v] for v in range(n)}
    cuts = {v: [0] for v in range(n)} | {"sum": [25]}
    network = BayesianNetwork(states, parents, tables, continuous=[*range(n), "sum"], cuts=cuts)
    with pytest.warns(ConvergenceWarning, match="1 of 1 rows are rough"):
        assert np.isfinite(network.log_prob([[1] * (n + 1) + [None] * (n + 1)])).all()
