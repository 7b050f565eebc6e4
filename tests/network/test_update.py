import numpy as np
import pandas as pd
import pytest

from bnsuper import BayesianNetwork, BayesianNetworkLearner
from bnsuper.datasets import load_asia

from ..hidden.tables import classes, edges_of, questionnaire, with_gaps

EXPERT = BayesianNetwork(
    states={"age": (), "ill": ["no", "yes"], "pulse": ()},
    parents={"ill": ["age"], "pulse": ["ill", "age"]},
    tables={"age": [50, 10], "ill": [[0.9, 0.1], [0.6, 0.4]], "pulse": [[60, 0.1, 5], [70, 0.2, 8]]},
    continuous=["age", "pulse"],
    cuts={"age": [50]},
)
RAIN = BayesianNetwork(
    {"rain": ["no", "yes"], "grass": ["dry", "wet"]},
    {"grass": ["rain"]},
    {"rain": [0.8, 0.2], "grass": [[0.9, 0.1], [0, 1]]},
)


def assert_same(first, second, tolerance=1e-9):
    assert dict(first.states) == dict(second.states)
    for variable in first.variables:
        np.testing.assert_allclose(first.cpt(variable), second.cpt(variable), tolerance, tolerance)


def patients(n_rows, seed=0):
    table = EXPERT.sample(n_rows, random_state=seed).astype({"ill": str})
    return table.assign(pulse=table["pulse"] + 0.3 * table["age"])


def test_a_table_adds_the_rows_to_the_priors_counts():
    rows = pd.DataFrame({"rain": ["yes"] * 5, "grass": ["dry", "wet", "wet", "wet", None]})
    updated = RAIN.update(rows, prior_size=30)
    np.testing.assert_allclose(updated.cpt("rain"), [[24 / 35, 11 / 35]])
    np.testing.assert_allclose(updated.cpt("grass"), [[0.9, 0.1], [0.1, 0.9]])
    assert RAIN.cpt("grass").to_numpy().tolist() == [[0.9, 0.1], [0, 1]]


def test_a_regression_is_that_of_the_rows_and_the_priors_own():
    line = BayesianNetwork({}, {"y": ["x"]}, {"x": [1, 2], "y": [10, 2, 0.5]}, continuous=["x", "y"])
    x = np.array([-1.0, -1, 3, 3])
    imagined = pd.DataFrame({"x": x, "y": 10 + 2 * x + [0.5, -0.5, 0.5, -0.5]})
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["x", "y"])
    pooled = BayesianNetwork.from_data(pd.concat([imagined] * 5 + [rows]), line.edges)
    assert_same(line.update(rows, prior_size=20), pooled)


@pytest.mark.parametrize("cut", [1, 40, 199])
def test_two_batches_equal_one_with_new_states_and_files(cut, tmp_path):
    table = patients(200)
    table.loc[[0, 5, 60, 61, 62, 63], "ill"], table.loc[[150, 199], "ill"] = "unsure", "maybe"
    once, first = EXPERT.update(table, prior_size=25), EXPERT.update(table[:cut], prior_size=25)
    assert once.states["ill"] == ("maybe", "no", "unsure", "yes")
    assert np.isfinite(once.log_prob(table.assign(ill="maybe"))).all()
    assert_same(first.update(table[cut:]), once)
    first.save(tmp_path / "first.json")
    assert_same(BayesianNetwork.load(tmp_path / "first.json").update(table[cut:], prior_size=25 + cut), once)


@pytest.mark.parametrize("smoothing", ["bdeu", None])
def test_a_fitted_network_goes_on_as_if_it_had_had_all_the_rows(smoothing):
    asia = load_asia()
    for table, graph in ((asia.sample(2000, random_state=0), asia.edges), (patients(300), EXPERT.edges[1:])):
        half, whole = (BayesianNetwork.from_data(rows, graph, smoothing=smoothing) for rows in (table[::2], table))
        assert_same(half.update(table[1::2]), whole)


def test_weights_count_rows_and_set_values_do_not_count():
    table, counts = patients(60), np.resize([0, 1, 3], 60)
    assert_same(
        EXPERT.update(table, 10, sample_weight=counts), EXPERT.update(table.loc[table.index.repeat(counts)], 10)
    )
    is_set = pd.DataFrame(False, table.index, table.columns).assign(ill=True)
    updated = EXPERT.update(table, 10, interventions=is_set)
    np.testing.assert_allclose(updated.cpt("ill"), EXPERT.cpt("ill"))
    np.testing.assert_allclose(updated.cpt("pulse"), EXPERT.update(table, 10).cpt("pulse"))


def test_gaps_that_depend_on_a_child_do_not_bias_it():
    table = load_asia().sample(4000, do={"asia": "no"}, random_state=0)[["smoke", "bronc"]]
    flat = BayesianNetwork.from_data(table[:0:-400], [("smoke", "bronc")])
    gappy = table.assign(smoke=table["smoke"].mask((table["bronc"] == "yes") & (np.arange(4000) % 3 > 0)))
    assert_same(flat.update(gappy, prior_size=1), flat.update(table, prior_size=1), 0.03)
    rows = patients(3000)
    gappy = rows.assign(age=rows["age"].mask((rows["pulse"] > 85) & (np.arange(3000) % 2 > 0)))
    assert EXPERT.update(gappy, 5).log_prob(rows).mean() > EXPERT.update(rows, 5).log_prob(rows).mean() - 0.01


def test_zeros_stay_unless_a_row_contradicts_them():
    asia = load_asia()
    updated = asia.update(with_gaps(asia.sample(500, random_state=0), 0.3), prior_size=20)
    np.testing.assert_array_equal(updated.cpt("either"), asia.cpt("either"))
    odd = pd.DataFrame({"lung": ["yes"], "tub": [None], "either": ["no"]})
    assert np.isfinite(asia.update(odd, prior_size=20).log_prob(odd)).all()


@pytest.mark.parametrize("is_discrete", [True, False])
def test_hidden_variables_keep_their_meaning(is_discrete):
    table, _, items = (classes(3000)[0], 0, {"a": list("uvwxyz")}) if is_discrete else questionnaire(3000, 1)
    hidden = {"a": 3 if is_discrete else ()}
    few, whole = (BayesianNetwork.from_data(rows, edges_of(items), hidden=hidden) for rows in (table[:200], table))
    updated = few.update(table[200:])
    assert updated.hidden == ["a"]
    assert few.log_prob(table).mean() + 0.01 < updated.log_prob(table).mean() > whole.log_prob(table).mean() - 0.003
    scores = [np.asarray(network.predict(table, "a"), float) for network in (updated, whole)]
    assert np.corrcoef(scores)[0, 1] > 0.97


@pytest.mark.filterwarnings("ignore:cpt gives only an approximation")
def test_other_families_move_by_the_weight_of_the_rows():
    def rows(n_rows, lift, seed):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=n_rows)
        return pd.DataFrame(
            {"x": x, "y": x**2 + lift + rng.normal(size=n_rows), "k": 1 * (rng.logistic(size=n_rows) < 2 * x)}
        )

    network = BayesianNetwork.from_data(rows(900, 0, 0), [("x", "y"), ("x", "k")], local_models="auto")
    assert network.describe()["model"].str.split().str[0].tolist()[1:] == ["flexible", "softmax"]
    updated, at = network.update(with_gaps(rows(300, 1, 1), 0.03)), pd.DataFrame({"x": [-1.5, 0, 1.5]})
    fresh = pd.concat([rows(3000, 0, 2), rows(1000, 1, 3)])
    assert (updated.predict(fresh, "y") - network.predict(fresh, "y")).mean() == pytest.approx(0.25, abs=0.05)
    assert updated.log_prob(fresh).mean() > network.log_prob(fresh).mean() + 0.02
    np.testing.assert_allclose(updated.predict_proba(at, "k"), network.predict_proba(at, "k"), atol=0.03)
    line = [own.cpt("y")["intercept"].item() for own in (network, updated)]
    assert line[1] - line[0] == pytest.approx(0.25, abs=0.05)


def shaped(n_rows, seed):
    rng = np.random.default_rng(seed)
    x, shop = rng.normal(size=n_rows), rng.choice(["b", "d", "f"], n_rows)
    spent = np.exp(x / 2 + (shop == "d") + rng.normal(size=n_rows) / 3).round(1) * (rng.logistic(size=n_rows) < x + 1)
    stars = 2 * np.digitize(x + rng.logistic(size=n_rows), [-2, -1, 0, 1, 2])
    kind = np.array(["p", "r", "t"])[(np.outer(x, [0, 1, -2]) + rng.gumbel(size=(n_rows, 3))).argmax(axis=1)]
    return pd.DataFrame(
        {"x": x, "shop": shop, "spent": spent, "stars": stars, "kind": kind, "y": stars + rng.gamma(2, size=n_rows)}
    )


@pytest.fixture(scope="module")
def learned():
    graph = [("x", "spent"), ("shop", "spent"), ("x", "stars"), ("x", "kind"), ("stars", "y")]
    network = BayesianNetwork.from_data(shaped(400, 0), graph, local_models="auto")
    assert network.describe()["model"].str[:4].tolist()[2:] == ["flex", "orde", "soft", "flex"]
    return network


def test_other_families_do_not_drift(learned):
    rows, fresh, piecemeal = shaped(20, 1), shaped(500, 2), learned
    for i in range(len(rows)):
        piecemeal = piecemeal.update(rows[i : i + 1])
    assert piecemeal.log_prob(fresh).mean() == pytest.approx(learned.update(rows).log_prob(fresh).mean(), abs=0.01)
    np.testing.assert_allclose(learned.update(rows, prior_size=1e8).log_prob(fresh), learned.log_prob(fresh), atol=1e-3)


def test_other_families_take_new_states(learned, tmp_path):
    rows, fresh = shaped(200, 1), shaped(300, 2)
    rows.loc[:59, ["shop", "spent"]] = "c", 9.5
    rows.loc[60:89, "kind"], rows.loc[90:119, "stars"] = "q", np.repeat([-2, 5, 12], 10)
    barely = learned.update(rows, prior_size=1e8)
    np.testing.assert_allclose(barely.log_prob(fresh), learned.log_prob(fresh), atol=0.15)
    learned.update(rows).save(tmp_path / "wider.json")
    updated = BayesianNetwork.load(tmp_path / "wider.json")
    assert updated.query("kind")["q"] == pytest.approx(30 / 600, abs=0.015)
    assert updated.query("stars")[[-2, 5, 12]].tolist() == pytest.approx([10 / 600] * 3, abs=0.008)
    assert updated.query("spent", evidence={"shop": "c"})["50%"] > 5


def test_a_file_without_experience_needs_a_size(tmp_path):
    load_asia().to_bif(tmp_path / "asia.bif")
    network, table = BayesianNetwork.from_bif(tmp_path / "asia.bif"), load_asia().sample(50, random_state=0)
    with pytest.raises(ValueError, match="Say with prior_size"):
        network.update(table)
    assert_same(network.update(table, 10), load_asia().update(table, 10))
    assert_same(network.update(table[:0], 10), network)


def test_refusals():
    with pytest.raises(ValueError, match="prior_size"):
        RAIN.update([["no", "dry"]], prior_size=0)
    with pytest.raises(ValueError, match="Rename the former"):
        RAIN.update(pd.DataFrame({"Rain": ["no"], "grass": ["dry"]}), 5)
    for odd in ("no ", "No", False):
        with pytest.raises(ValueError, match="another spelling or type"):
            RAIN.update([[odd, "dry"], ["no", "dry"]], 5)
    table = patients(100).assign(ward=np.arange(100) // 10)
    with pytest.raises(ValueError, match="units in 'ward'"):
        BayesianNetworkLearner(unit="ward").fit(table).network_.update(table)
