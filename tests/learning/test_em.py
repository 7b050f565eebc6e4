import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline

from bnsuper import (
    BayesianNetwork,
    BayesianNetworkLearner,
    ConstrainedOptimalSearch,
    COSPlus,
    HillClimbing,
    MMPCSuperstructure,
)
from bnsuper.datasets import load_asia, make_network
from bnsuper.metrics import structural_hamming_distance
from bnsuper.parameters import _completions as _em
from tests import naive

TRUTH = make_network(12, 2, 3, random_state=1)
X = TRUTH.sample(4000, random_state=0)
HOLED = X.mask(np.random.default_rng(0).random(X.shape) < 0.15)


@pytest.mark.parametrize("most_row_cells", [4096, 1], ids=["exact draws", "Gibbs steps"])
def test_tables_approach_exact_em_where_dropping_rows_is_biased(most_row_cells, monkeypatch):
    monkeypatch.setattr(_em, "MOST_ROW_CELLS", most_row_cells)
    rng = np.random.default_rng(0)
    rows = np.cumsum(rng.random((4000, 4)) < [0.3, 0.2, 0.15, 0.1], axis=1) % 2
    rows[(rows[:, 3:] == 1) & (rng.random(rows.shape) < [0.6, 0.6, 0.6, 0])] = -1
    dag = [(), (0,), (1,), (2,)]
    network = BayesianNetwork.from_data(np.where(rows < 0, np.nan, rows), naive.edges_of(dag))
    expected = naive.em_tables(rows.tolist(), [2] * 4, dag)
    for variable, table in enumerate(expected):
        assert network.cpt(variable).to_numpy().ravel() == pytest.approx(table.ravel(), abs=0.02)
    assert abs(rows[rows[:, 0] >= 0, 0].mean() - expected[0][1]) > 0.04


@pytest.mark.parametrize("criterion", ["bic", "bdeu"])
def test_structural_em_beats_dropping_rows(criterion):
    whole, holed = (COSPlus(criterion=criterion).fit(table) for table in (X, HOLED))
    assert structural_hamming_distance(TRUTH, holed) <= structural_hamming_distance(TRUTH, whole) + 4
    assert holed.network_score_ == pytest.approx(whole.network_score_, rel=0.02)
    assert COSPlus(criterion=criterion).fit(HOLED.dropna()).score(X) < holed.score(X) < whole.score(X)
    assert holed.cos_.is_optimal_


def test_structural_em_repeats_and_composes():
    model = COSPlus(random_state=3).fit(HOLED)
    steps = MMPCSuperstructure(), ConstrainedOptimalSearch(random_state=3, n_jobs=2), HillClimbing(random_state=3)
    last = make_pipeline(*steps).fit(HOLED)[-1]
    assert (last.edges_, last.network_score_) == (model.edges_, model.network_score_)
    assert COSPlus(random_state=4).fit(HOLED).network_score_ != model.network_score_
    assert COSPlus(random_state=3, max_rounds=3).fit(HOLED).network_score_ >= model.network_score_


def test_limits_hold_across_the_steps_of_em():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert len(HillClimbing(max_iter=3).fit(HOLED).edges_) == 3
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert not ConstrainedOptimalSearch(None, max_time=0).fit(HOLED).is_optimal_


def test_no_row_needs_to_be_complete():
    table = load_asia().sample(4000, random_state=0).astype(object)
    table = table.mask(np.arange(len(table))[:, None] % 8 == np.arange(8))
    model = COSPlus().fit(table)
    assert set(model.network_.parents["either"]) == {"tub", "lung"}
    assert model.score_samples(pd.DataFrame(None, [0], table.columns)) == pytest.approx([0])


@pytest.mark.parametrize("learner", [COSPlus, HillClimbing])
def test_a_mostly_missing_column_keeps_a_strong_edge_and_gains_no_other(learner):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(2, size=(20_000, 4)), columns=list("abcd"), dtype=float)
    table["b"] = table["a"].where(rng.random(len(table)) < 0.9, 1 - table["a"])
    table.loc[200:, ["b", "c"]] = np.nan
    model = learner().fit(table)
    assert [set(edge) for edge in model.edges_] == [{"a", "b"}]
    assert model.network_.query("b", {"a": 1})[1] == pytest.approx(table.query("a == 1")["b"].mean(), abs=0.03)


@pytest.mark.parametrize(
    ("learner", "seed"), [(BayesianNetworkLearner, 35), (BayesianNetworkLearner, 55), (HillClimbing, 55)]
)
def test_draws_do_not_double_the_evidence_for_a_chance_edge(learner, seed):
    """Under these seeds v2 and v4 are related by chance, by over half of what an edge costs."""
    rng = np.random.default_rng(seed)
    halves = [rng.normal(size=(5, 1000)) for _ in range(2)]
    for half in halves:
        for j in range(1, 5):
            half[j] += 0.8 * half[j - 1]
    halves[0][3:] = halves[1][:2] = np.nan
    model = learner().fit(np.hstack(halves).T)
    assert sorted(map(sorted, model.edges_)) == [[0, 1], [1, 2], [2, 3], [3, 4]]
