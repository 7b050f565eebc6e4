"""The general engine, against the exact ones, against brute-force integrals and against plain Monte Carlo."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logsumexp, ndtr, ndtri
from sklearn.exceptions import ConvergenceWarning

from bnsuper import BayesianNetwork
from bnsuper.inference._general_engine import GeneralEngine
from bnsuper.inference._mixed_engine import MixedEngine
from bnsuper.inference._weighting import ancestors_of, draw_rest
from bnsuper.models._local import LocalModel
from bnsuper.models._network import Network
from bnsuper.network._labelled import Labelled


@dataclass
class Disguised(LocalModel):
    """A plain model that does not say so."""

    inner: LocalModel

    def log_density(self, values, inputs):
        return self.inner.log_density(values, inputs)

    def quantile(self, levels, inputs):
        return self.inner.quantile(levels, inputs)

    def residuals(self, values, inputs):
        return self.inner.residuals(values, inputs)


@dataclass
class Curved(LocalModel):
    """Normal errors around a curve, with a share of wide Cauchy ones that only its density and residuals know of."""

    curve: object
    std: float = 1.0
    odd_share: float = 0.0

    def log_density(self, values, inputs):
        usual = -(((values - self.curve(inputs)) / self.std) ** 2) / 2 - np.log(self.std * np.sqrt(2 * np.pi))
        return np.logaddexp(usual, np.log(self.odd_share / np.pi / (1 + values**2))) if self.odd_share else usual

    def quantile(self, levels, inputs):
        return self.curve(inputs) + self.std * ndtri(levels)

    def residuals(self, values, inputs):
        return ((values - self.curve(inputs)) / self.std).clip(-3.3, 3.3)


class Counts(LocalModel):
    """A lognormal that is rounded down, so that over half of it is 0."""

    def _below(self, values, inputs):
        with np.errstate(divide="ignore"):
            return ndtr(np.log(values) + 0.3 - inputs.sum(axis=0) / 2)

    def log_density(self, values, inputs):
        with np.errstate(divide="ignore"):
            return np.log(self._below(values + 1, inputs) - self._below(values, inputs))

    def quantile(self, levels, inputs):
        return np.floor(np.exp(ndtri(levels) - 0.3 + inputs.sum(axis=0) / 2))

    def residuals(self, values, inputs):
        return ndtri((self._below(values + 1, inputs) + self._below(values, inputs)) / 2)


class Coin(LocalModel):
    def log_density(self, values, inputs):
        return -np.logaddexp(0, (1 - 2 * values) * inputs.sum(axis=0))

    def quantile(self, levels, inputs):
        return (levels > expit(-inputs.sum(axis=0))).astype(float)


NORMAL = Curved(lambda inputs: 0.0)


def network_of(*families):
    dag, chosen = [parents for parents, _ in families], {v: local for v, (_, local) in enumerate(families)}
    is_continuous, n = np.array([not isinstance(local, Coin) for local in chosen.values()]), len(dag)
    return Network(dag, 2 - is_continuous, is_continuous, [np.empty(0)] * n, [np.empty((0, 1))] * n, chosen)


def labelled(model):
    states = {f"v{v}": () if flag else tuple(range(model.n_states[v])) for v, flag in enumerate(model.is_continuous)}
    return BayesianNetwork._around(Labelled(states, model.dag, model))


def random_plain(rng, n, continuous_share=0.6):
    is_continuous = rng.random(n) < continuous_share
    is_continuous[0] = continuous_share > 0
    dag = [tuple(sorted(rng.permutation(v)[: rng.integers(1, 3)].tolist())) for v in range(n)]
    n_states, parameters = rng.integers(2, 4, n), []
    cuts = [np.sort(rng.normal(size=k - 1)) if flag else np.empty(0) for k, flag in zip(n_states, is_continuous)]
    for child, parents in enumerate(dag):
        axes = [n_states[p] for p in parents if not (is_continuous[p] and is_continuous[child])]
        n_rows = int(np.prod(axes))
        if is_continuous[child]:
            lines = rng.normal(size=(n_rows, 1 + len(parents) - len(axes)))
            parameters.append(np.column_stack([lines, rng.uniform(0.3, 1, n_rows)]))
        else:
            parameters.append(rng.dirichlet(np.ones(n_states[child]), n_rows))
    return Network(dag, n_states, is_continuous, cuts, parameters)


def disguised(model, variables):
    return replace(model, chosen={v: Disguised(model.local(v)) for v in map(int, variables)})


def forward(model, n_rows, seed=0):
    values, variables = {}, range(len(model.dag))
    order = ancestors_of(model, variables, np.zeros(len(variables), bool))
    draw_rest(model, values, order, n_rows, np.random.RandomState(seed))
    return np.array([values[v] for v in variables], float)


def with_gaps(rng, model, n_rows, share):
    rows = forward(model, n_rows)
    return np.where(rng.random(rows.shape) < share, np.nan, rows)


@pytest.mark.parametrize("n_disguised", [1, 3, 7])
@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_the_exact_engine(seed, n_disguised):
    rng = np.random.default_rng(seed)
    model = random_plain(rng, 7)
    exact, general = MixedEngine(model), GeneralEngine(disguised(model, rng.permutation(7)[:n_disguised]))
    rows, forced = with_gaps(rng, model, 15, 0.3), np.arange(7) == 3
    assert general.log_probabilities(rows) == pytest.approx(exact.log_probabilities(rows), abs=0.1)
    known = rows[:, ~np.isnan(rows[3])]
    assert general.log_probabilities(known, forced) == pytest.approx(exact.log_probabilities(known, forced), abs=0.1)
    for target in range(7):
        if model.is_continuous[target]:
            (mean, std), (our_mean, our_std) = exact.moments(rows, target), general.moments(rows, target)
            assert np.abs([our_mean - mean, our_std - std] / std).max() < 0.15
            assert np.abs((our_mean - mean) / std).mean() < 0.02
        else:
            assert general.posteriors(rows, target) == pytest.approx(exact.posteriors(rows, target), abs=0.03)
    levels = [0.1, 0.5, 0.9]
    errors = general.quantiles(rows, 0, levels) - exact.quantiles(rows, 0, levels)
    assert np.abs(errors / exact.moments(rows, 0)[1][:, None]).mean() < 0.02
    ours, theirs = (engine.complete(rows, np.isnan(rows))[0] for engine in (general, exact))
    assert np.isclose(ours, theirs, atol=0.1).all(axis=0).mean() > 0.85  # two states may nearly tie


def test_a_row_does_not_depend_on_the_others():
    rng = np.random.default_rng(5)
    model = random_plain(rng, 7)
    engine, rows = GeneralEngine(disguised(model, [0, 2, 3, 5])), with_gaps(rng, model, 12, 0.4)
    rows = np.hstack([rows, np.where(np.isnan(rows), np.nan, forward(model, 12, seed=1))])
    for ask in engine.log_probabilities, lambda x: engine.moments(x, 0)[0], lambda x: engine.complete(x, x != x)[0]:
        alone = np.concatenate([ask(rows[:, [i]]) for i in range(24)], axis=-1)
        assert ask(rows) == pytest.approx(alone, rel=1e-9, abs=1e-9)
        assert ask(rows[:, :0]).size == 0


@pytest.mark.parametrize(
    ("child", "value"),
    [
        (Curved(lambda x: x[0], 1e-4), 0.337),
        (Curved(lambda x: x[0], 1e-3, odd_share=1e-3), 1.337),
        (Curved(lambda x: (x[0] - 0.3) ** 2, 1e-3, odd_share=1e-3), 1.7),
        (Curved(lambda x: np.sin(3 * x[0]), 0.02), 0.4),
        (Curved(lambda x: x[0], 0.1), 5.5),
        (Counts(), 0),
        (Counts(), 12),
    ],
)
def test_the_grid_finds_narrow_and_several_modes(child, value):
    engine, x = GeneralEngine(network_of(((), NORMAL), ((0,), child))), np.linspace(-8, 8, 800_001)
    logs = stats.norm.logpdf(x) + child.log_density(np.full(len(x), float(value)), x[None])
    shares, row = np.exp(logs - logsumexp(logs)), np.array([[np.nan], [value]])
    mean = shares @ x
    std = np.sqrt(shares @ (x - mean) ** 2)
    assert engine.log_probabilities(row)[0] == pytest.approx(logsumexp(logs) + np.log(2e-5), abs=2e-3)
    assert np.ravel(engine.moments(row, 0)) == pytest.approx([mean, std], abs=0.01 * std)
    found = engine.quantiles(row, 0, [0.05, 0.6])[0]
    assert np.interp(found, x, shares.cumsum() - shares / 2) == pytest.approx([0.05, 0.6], abs=4e-3)


@pytest.mark.parametrize(("std", "value"), [(1.0, 0.7), (0.05, 3.0), (2.0, 9.0)])
def test_whole_numbers_and_a_spike_are_summed(std, value):
    child, counts = Curved(lambda x: x[0], std), np.arange(2000.0)
    model = network_of(((), Counts()), ((0,), child))
    logs = Counts().log_density(counts, np.empty((0, 2000))) + child.log_density(value, counts[None])
    shares, row, engine = np.exp(logs - logsumexp(logs)), np.array([[np.nan], [value]]), GeneralEngine(model)
    assert engine.log_probabilities(row)[0] == pytest.approx(logsumexp(logs), abs=5e-3)
    assert engine.moments(row, 0)[0][0] == pytest.approx(shares @ counts, abs=0.01)
    assert engine.quantiles(row, 0, [0.3, 0.9])[0].tolist() == shares.cumsum().searchsorted([0.3, 0.9]).tolist()
    drawn = labelled(model).sample(4000, evidence={"v1": value}, random_state=0)["v0"]
    assert (drawn % 1 == 0).all()
    assert np.bincount(drawn.astype(int), minlength=2000) / 4000 == pytest.approx(shares, abs=0.03)


def test_a_thin_ring_is_annealed():
    engine = GeneralEngine(network_of(((), NORMAL), ((), NORMAL), ((0, 1), Curved(lambda x: (x**2).sum(axis=0), 0.01))))
    row = np.array([[np.nan], [np.nan], [4.0]])
    assert engine.log_probabilities(row)[0] == pytest.approx(stats.chi2.logpdf(4, 2), abs=0.25)
    assert np.ravel(engine.moments(row, 0)) == pytest.approx([0, np.sqrt(2)], abs=0.3)


def test_a_hopeless_sample_warns():
    noise = Curved(lambda x: np.sin(1e9 * x[0]) + np.sin(1e9 * x[1]), 1e-6)
    with pytest.warns(ConvergenceWarning, match="rough"):
        GeneralEngine(network_of(((), NORMAL), ((), NORMAL), ((0, 1), noise))).moments(np.c_[[np.nan, np.nan, 1]], 0)


def test_a_sink_costs_one_evaluation(monkeypatch):
    model, calls, log_density = network_of(((), NORMAL), ((0,), Counts()), ((0, 1), Coin())), [], Coin.log_density
    rows = forward(model, 500)
    monkeypatch.setattr(Coin, "log_density", lambda *arguments: calls.append(1) or log_density(*arguments))
    assert GeneralEngine(model).posteriors(rows, 2)[:, 1] == pytest.approx(expit(rows[0] + rows[1]))
    assert len(calls) == 1


def test_every_question_agrees_with_plain_monte_carlo():
    bent = Curved(lambda x: np.tanh(x[0]) - x[1], 0.5)
    model = network_of(
        ((), NORMAL),
        ((0,), Counts()),
        ((0,), Coin()),
        ((1, 2), bent),
        ((0, 3), Coin()),
        ((3,), Coin()),
        ((3,), Counts()),
    )
    network, rows = labelled(model), forward(model, 400_000)
    agrees = (rows[4] == 1) & (rows[6] == 0)
    kept, evidence = rows[:, agrees], {"v4": 1, "v6": 0}
    drawn = network.sample(20_000, evidence=evidence, random_state=0).astype(float)
    assert drawn.mean().to_numpy() == pytest.approx(kept.mean(axis=1), abs=0.04)
    assert drawn.corr().loc["v0", "v3"] == pytest.approx(np.corrcoef(kept[0], kept[3])[0, 1], abs=0.03)
    assert drawn["v0"].nunique() > 19_900
    for n_samples in None, 200_000:
        found = network.marginals(evidence=evidence, n_samples=n_samples)
        for v in 0, 3:
            wanted = [kept[v].mean(), kept[v].std(), *np.quantile(kept[v], [0.025, 0.25, 0.5, 0.75, 0.975])]
            assert found[f"v{v}"].to_numpy() == pytest.approx(wanted, abs=0.04)
        joint = network.query(["v2", "v5"], evidence=evidence, n_samples=n_samples).to_numpy()
        assert joint == pytest.approx(np.bincount((2 * kept[2] + kept[5]).astype(int)) / agrees.sum(), abs=0.02)
    soft = network.query("v2", evidence={"v4": {0: 0.2, 1: 0.9}})[1]
    assert soft == pytest.approx(np.average(rows[2], weights=0.2 + 0.7 * rows[4]), abs=0.005)
    assert network.query("v4", evidence={"v0": 1.0}, do={"v3": 0.5})[1] == pytest.approx(expit(1.5))
    assert network.query("v0", do={"v3": 2.0})["mean"] == pytest.approx(0, abs=1e-6)
    row = pd.DataFrame([evidence]).reindex(columns=network.variables)
    assert np.asarray(network.log_prob(row))[0] == pytest.approx(np.log(agrees.mean()), abs=0.03)
    assert network.predict(row, "v3")[0] == pytest.approx(kept[3].mean(), abs=0.03)
    assert network.impute(row[["v0", "v4", "v6"]])["v0"][0] == pytest.approx(kept[0].mean(), abs=0.03)


@pytest.mark.parametrize("variables", [[19], range(20)], ids=["mostly exact", "sampled"])
def test_many_discrete_unknowns(variables):
    model = random_plain(np.random.default_rng(0), 20, continuous_share=0)
    plain, general, evidence = labelled(model), labelled(disguised(model, variables)), {"v17": 0, "v18": 1, "v16": 0}
    for target in "v0", "v5", "v19":
        assert general.query(target, evidence=evidence).to_numpy() == pytest.approx(
            plain.query(target, evidence=evidence), abs=0.02
        )
    shares = general.sample(5000, evidence=evidence, random_state=0)["v0"].value_counts(normalize=True, sort=False)
    assert shares.to_numpy() == pytest.approx(plain.query("v0", evidence=evidence), abs=0.03)
    filled = general.impute(pd.DataFrame([evidence]).reindex(columns=general.variables))
    assert np.asarray(plain.log_prob(filled))[0] > np.quantile(
        plain.log_prob(plain.sample(500, evidence=evidence, random_state=0)), 0.9
    )


def test_impossible_evidence_is_refused_wherever_it_lies():
    model = network_of(((), NORMAL), ((0,), Coin()), ((), Coin()))
    model = replace(model, chosen={0: NORMAL, 1: Coin()}, parameters=[*model.parameters[:2], np.array([[1.0, 0.0]])])
    network, row = labelled(model), pd.DataFrame({"v0": [np.nan], "v1": [1], "v2": [1]})
    for ask in (
        lambda: network.query("v0", evidence={"v2": 1}),
        lambda: network.predict(row, "v0"),
        lambda: network.impute(row),
    ):
        with pytest.raises(ValueError, match="impossible"):
            ask()
