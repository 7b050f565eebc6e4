import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import log_expit, log_softmax, logsumexp
from sklearn.decomposition import FactorAnalysis
from sklearn.mixture import GaussianMixture

from bnsuper import BayesianNetwork, metrics
from bnsuper.parameters._quadrature import integrate

from .tables import as_ratings, classes, edges_of, questionnaire, with_gaps


def below(causes, table):
    return [(cause, column) for cause in causes for column in table]


@pytest.fixture(scope="module")
def traits():
    answers, true, items = questionnaire()
    graph = [*edges_of(items), ("a", "b")]
    return BayesianNetwork.from_data(answers, graph, hidden={"a": (), "b": ()}), answers, true


@pytest.fixture(scope="module")
def three_classes():
    table, true = classes()
    hidden = {"kind": ["low", "middle", "high"]}
    return BayesianNetwork.from_data(table, below(hidden, table), hidden=hidden, smoothing=None), table, true


@pytest.mark.parametrize("n_factors", [1, 2, 3])
def test_factors_reach_the_likelihood_of_factor_analysis(n_factors):
    answers = questionnaire(n_traits=3)[0] * np.geomspace(0.1, 50, 15) + 7
    hidden = {f"f{k}": () for k in range(n_factors)}
    network = BayesianNetwork.from_data(answers, below(hidden, answers), hidden=hidden)
    scales = answers.std()
    peer = FactorAnalysis(n_factors, tol=1e-7, svd_method="lapack").fit(answers / scales).score(answers / scales)
    assert network.log_prob(answers).mean() == pytest.approx(peer - np.log(scales).sum(), abs=1e-6)


def test_classes_reach_the_maximum_of_a_direct_search(three_classes):
    network, table, _ = three_classes
    rows = table.to_numpy()

    def loss(x):
        logits = x[3:].reshape(3, 6).T
        return -logsumexp(log_softmax(x[:3]) + rows @ log_expit(logits) + (1 - rows) @ log_expit(-logits), 1).sum()

    best = min(minimize(loss, np.random.default_rng(seed).normal(size=21)).fun for seed in range(3))
    assert network.log_prob(table).sum() == pytest.approx(-best, abs=1e-3)


def test_a_mixture_reaches_the_likelihood_of_scikit_learn():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(500, 2)) + 3 * np.identity(3)[rng.integers(3, size=500), :2])
    network = BayesianNetwork.from_data(table, below(["c"], table), hidden={"c": 3}, smoothing=None)
    peer = GaussianMixture(3, covariance_type="diag", tol=1e-9, max_iter=2000, n_init=3, random_state=0).fit(table)
    assert network.log_prob(table).mean() == pytest.approx(peer.score(table), abs=1e-5)


def test_states_rise_with_the_children_whatever_the_order_of_the_rows(three_classes):
    network, table, true = three_classes
    assert network.hidden == ["kind"]
    assert (network.predict(table, "kind").cat.codes == true).mean() > 0.85
    hidden = {"kind": network.states["kind"]}
    again = BayesianNetwork.from_data(table[::-1], network.edges, hidden=hidden, smoothing=None)
    np.testing.assert_allclose(again.cpt("x"), network.cpt("x"), atol=1e-3)


def test_a_measurement_has_a_fixed_scale_and_sign(traits):
    network, answers, true = traits
    for trait in "ab":
        assert network.query(trait)[["mean", "std"]].tolist() == pytest.approx([0, 1], abs=1e-4)
        assert np.corrcoef(network.predict(answers, trait), true[trait])[0, 1] > 0.88
    turned = BayesianNetwork.from_data(answers.assign(a0=-answers["a0"]), network.edges, hidden={"a": (), "b": ()})
    np.testing.assert_allclose(
        turned.predict(answers.assign(a0=-answers["a0"]), "a"), -network.predict(answers, "a"), atol=1e-3
    )


@pytest.mark.parametrize("joins_items", [False, True])
def test_gaps_and_weights(traits, joins_items):
    network, answers, _ = traits
    graph, hidden = network.edges + [("a0", "b0")] * joins_items, {"a": (), "b": ()}
    gappy = BayesianNetwork.from_data(with_gaps(answers, 0.2), graph, hidden=hidden)
    assert gappy.log_prob(answers).mean() > network.log_prob(answers).mean() - 0.03
    counts = np.resize([1, 3, 0], len(answers))
    weighted = BayesianNetwork.from_data(answers, graph, hidden=hidden, sample_weight=counts)
    repeated = BayesianNetwork.from_data(answers.loc[answers.index.repeat(counts)], graph, hidden=hidden)
    np.testing.assert_allclose(weighted.cpt("b0"), repeated.cpt("b0"), atol=1e-3)


def test_ratings_read_a_hidden_measurement_as_a_number():
    answers, true, items = questionnaire(n_traits=1)
    ratings = as_ratings(answers)
    network = BayesianNetwork.from_data(ratings, edges_of(items), hidden={"a": ()})
    assert set(network.describe()["model"][:-1]) == {"ordered logit"}
    assert np.corrcoef(network.predict(ratings, "a"), true["a"])[0, 1] > 0.87
    values = np.vstack([ratings.T[:] - 1.0, np.full(len(ratings), np.nan)])
    logs = integrate(network._core.model, values, np.ones(values.shape, bool), [5]).logs
    np.testing.assert_allclose(logs, network.log_prob(ratings), atol=0.05)


def test_quadrature_is_exact_for_states_above_measurements():
    tables = {"c": [0.3, 0.7], "h": [[0, 1], [2, 0.5]], "x": [[1, 2, 1], [0, -1, 2]], "y": [0, 0.5, 1, 1]}
    parents = {"h": ["c"], "x": ["c", "h"], "y": ["h", "x"]}
    network = BayesianNetwork({"c": [0, 1]}, parents, tables, continuous=["h", "x", "y"])
    rows = network.sample(50, random_state=0)[["x", "y"]]
    values = np.vstack([np.full((2, 50), np.nan), rows.T])
    points = integrate(network._core.model, values, np.ones(values.shape, bool), [0, 1])
    np.testing.assert_allclose(points.logs, network.log_prob(rows))
    np.testing.assert_allclose((points.shares * points.hidden[1]).sum(axis=0), network.predict(rows, "h"))


def test_files_samples_and_pictures_know_it(traits, tmp_path):
    network, answers, _ = traits
    network.save(tmp_path / "traits.json")
    for copy in (BayesianNetwork.load(tmp_path / "traits.json"), pickle.loads(pickle.dumps(network))):
        assert copy.hidden == ["a", "b"]
        np.testing.assert_array_equal(copy.log_prob(answers.to_numpy()), network.log_prob(answers))
    assert list(network.sample(3)) == [*answers, "a", "b"]
    assert network.to_dot().count('dashed"') == 2
    assert len(network.predict(answers.assign(note="extra"), "a")) == len(answers)


def test_check_fit_draws_it(traits):
    network, answers, _ = traits
    assert metrics.check_fit(network, answers).passed
    one = BayesianNetwork.from_data(answers, below(["a"], answers), hidden={"a": ()})
    assert not metrics.check_fit(one, with_gaps(answers, 0.05)).passed
    with pytest.raises(ValueError, match="has hidden ones: 'a', 'b'"):
        metrics.edge_strengths(network, answers)


@pytest.mark.parametrize(("n_children", "given"), [(2, ()), (2, 2), (4, 3)])
def test_too_few_children_get_a_warning(n_children, given):
    table = (classes(100) if given else questionnaire(100))[0].iloc[:, :n_children]
    with pytest.warns(UserWarning, match="too few children to be identified: 'h'"):
        BayesianNetwork.from_data(table, below(["h"], table), hidden={"h": given})


def test_two_children_do_beside_a_related_factor():
    answers, true, items = questionnaire(n_items=2)
    network = BayesianNetwork.from_data(answers, [*edges_of(items), ("a", "b")], hidden={"a": (), "b": ()})
    assert network.cpt("b")["a"].item() == pytest.approx(true.corr().iloc[0, 1], abs=0.1)


@pytest.mark.parametrize(
    ("hidden", "message"),
    [
        (["h"], "hidden must be a dict"),
        ({"u": 2}, "X has 'u'"),
        ({"h": 1}, "two or more states"),
        ({"h": 0}, "two or more states"),
        ({"h": "ab"}, "two or more states"),
        ({"h": ["a", "a"]}, "duplicates"),
        ({"h": 2, "g": 2}, "no child in graph.*'g'"),
    ],
)
def test_refusals(hidden, message):
    table = classes(50)[0]
    with pytest.raises(ValueError, match=message):
        BayesianNetwork.from_data(table, below(["h"], table), hidden=hidden)
