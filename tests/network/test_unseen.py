from decimal import Decimal
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from bnsuper import BayesianNetwork, BayesianNetworkRegressor, BootstrapConsensus, HillClimbing
from bnsuper.datasets import load_asia, make_network

TABLE = load_asia().sample(5000, random_state=0)


@pytest.mark.parametrize("n_continuous", [0, 3])
def test_rare_is_a_tenth_of_the_least_probable_labels(n_continuous):
    rng, network = np.random.default_rng(0), make_network(7, 2, 3, n_continuous=n_continuous, random_state=1)
    table = network.sample(25, random_state=0).astype(object).mask(rng.random((25, 7)) < 0.15)
    is_unseen = (rng.random((25, 7)) < 0.25) & ~table.columns.isin(network.continuous)
    table = table.mask(is_unseen, 9)
    for i, score in enumerate(network.log_prob(table, handle_unknown="rare")):
        names = table.columns[is_unseen[i]]
        rows = [table.iloc[i].to_dict() | dict(zip(names, seen)) for seen in product(range(3), repeat=len(names))]
        assert score == pytest.approx(network.log_prob(pd.DataFrame(rows)).min() + len(names) * np.log(0.1))


def test_rare_ranks_typos_as_anomalies_and_stays_finite():
    rng, network = np.random.default_rng(0), BayesianNetwork.from_data(TABLE, load_asia())
    has_typo = rng.random(2000) < 0.1
    table = TABLE[:2000].astype(object).mask(has_typo[:, None] & (rng.integers(8, size=(2000, 1)) == range(8)), "typo")
    assert roc_auc_score(has_typo, -network.log_prob(table, handle_unknown="ignore")) < 0.5
    assert roc_auc_score(has_typo, -network.log_prob(table)) > 0.95
    assert np.isfinite(load_asia().log_prob(table, handle_unknown="rare")).all()


def test_a_row_of_many_unseen_labels_is_below_any_sampled_row():
    network = make_network(30, 2, 3, random_state=0)
    seen = network.log_prob(network.sample(1000, random_state=0))
    assert -np.inf < network.log_prob(np.full((1, 30), 9), handle_unknown="rare")[0] < seen.min()


def test_a_number_outside_every_interval_is_unseen():
    network = BayesianNetwork({"x": [pd.Interval(0, 1), pd.Interval(1, 2)]}, {}, {"x": [0.8, 0.2]})
    table = pd.DataFrame({"x": [0.5, 7.5, np.nan]})
    assert np.exp(network.log_prob(table, handle_unknown="rare")) == pytest.approx([0.8, 0.02, 1])
    with pytest.raises(ValueError, match=r"lacks: 7\.5 in column 'x'"):
        network.log_prob(table, handle_unknown="error")
    with pytest.raises(ValueError, match="handle_unknown must be"):
        network.log_prob(table, handle_unknown="warn")


@pytest.mark.parametrize("model", [HillClimbing(), BootstrapConsensus(HillClimbing(), n_resamples=2)])
def test_the_scores_of_estimators_count_an_unseen_label_as_rare(model):
    table = TABLE[:3].assign(lung=["maybe", "no", None], xray=["no", "no", "blurred"])
    scores = model.fit(TABLE).score_samples(table)
    assert scores == pytest.approx(model.network_.log_prob(table, handle_unknown="rare"))
    assert scores[0] < model.score_samples(TABLE[:1])[0] + np.log(0.1)
    assert model.score(table) == pytest.approx(scores.mean())


def test_an_unseen_number_is_never_summed_out_in_silence():
    doses = pd.DataFrame({"dose": np.repeat(np.arange(0, 100, 10), 30)})
    y, new = 2 * doses["dose"] + np.random.default_rng(0).normal(size=300), pd.DataFrame({"dose": [85, 10]})
    model = BayesianNetworkRegressor(HillClimbing()).fit(doses, y.rename("y"))
    network, rows = model.network_, new.assign(y=[170.0, np.nan])
    for ask in (
        lambda: model.predict(new),
        lambda: model.score(new, [170, 20]),
        lambda: network.log_prob(rows, handle_unknown="ignore"),
        lambda: network.predict(new, "y"),
        lambda: network.impute(rows),
    ):
        with pytest.warns(UserWarning, match="85 in column 'dose'.*continuous=") as caught:
            ask()
        assert len(caught) == 1
    assert np.isfinite(network.log_prob(rows, handle_unknown="rare")).all()
    assert model.predict(pd.DataFrame({"dose": [80, None]})) == pytest.approx([160, 90], abs=1)
    assert model.set_params(continuous=["dose"]).fit(doses, y).predict(new) == pytest.approx([170, 20], abs=1)


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA, pd.NaT, np.float32("nan"), Decimal("nan")])
@pytest.mark.parametrize("n_continuous", [0, 2])
def test_a_missing_value_cannot_be_imposed(missing, n_continuous):
    network = make_network(2, 1, 2, n_continuous=n_continuous, random_state=0)
    cause, effect = network.variables
    for ask in (lambda do: network.query(effect, do=do), lambda do: network.sample(1, do=do)):
        with pytest.raises(ValueError, match=r"do must give .* a value"):
            ask({cause: missing})
    assert network.query(effect, {cause: missing}).equals(network.query(effect))


def test_a_few_fractions_in_a_column_of_whole_numbers_are_unseen_and_many_are_refused():
    table = pd.DataFrame({"years": [8, 12] * 20, "job": ["a", "b"] * 20})
    network = BayesianNetwork.from_data(table, [("years", "job")])
    with pytest.warns(UserWarning, match="numbers that the network lacks"):
        answers = network.predict_proba(pd.DataFrame({"years": [8, 12, 12.5]}), "job")
    assert answers["a"].tolist() == pytest.approx([1, 0, 0.5], abs=0.02)
    with pytest.raises(ValueError, match=r"fractional values such as 8\.5"):
        network.predict_proba(pd.DataFrame({"years": [8.5, 11.2, 12]}), "job")
