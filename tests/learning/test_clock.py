"""Running out of time, by a clock that counts how often it is looked at."""

import itertools
import warnings

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from bnsuper import ConstrainedOptimalSearch, COSPlus, HillClimbing, MMPCSuperstructure, OrderSearch
from bnsuper._runtime import _budget
from bnsuper.datasets import make_network
from bnsuper.learning import _cos
from bnsuper.search.candidates import _enumeration
from bnsuper.search.exact import _solver
from bnsuper.search.skeleton import _mmpc

X = make_network(20, 3, random_state=0).sample(1000, random_state=0)
RNG = np.random.default_rng(0)
DENSE = RNG.normal(size=(3000, 1)) + RNG.normal(size=(3000, 40)) > 0


@pytest.mark.parametrize(
    ("model", "stage"),
    [
        (MMPCSuperstructure(), "MMPC"),
        (COSPlus(max_rounds=3), "MMPC"),
        (ConstrainedOptimalSearch(), "MMPC"),
        (ConstrainedOptimalSearch(MMPCSuperstructure()), "MMPC"),
        (ConstrainedOptimalSearch(None), "The exact search"),
        (HillClimbing(n_restarts=10**9), "Hill climbing"),
        (HillClimbing(tabu_size=10**9), "Hill climbing"),
        (OrderSearch(n_restarts=10**9), "The search over orders"),
    ],
    ids=repr,
)
def test_with_no_time_a_fit_names_its_stage_and_equals_a_plain_climb(model, stage):
    with pytest.warns(ConvergenceWarning) as caught:
        model.set_params(max_time=0).fit(X)
    assert str(caught[0].message).startswith(f"{stage} was cut short after")
    plain = HillClimbing().fit(X)
    assert getattr(model, "network_score_", np.inf) >= plain.network_score_ - 1e-7
    assert set(map(frozenset, model.edges_)) >= set(map(frozenset, plain.edges_)) or hasattr(model, "network_")


@pytest.mark.parametrize("share_missing", [0, 0.1])
def test_cos_plus_cut_anywhere_says_so_and_is_no_worse_than_a_plain_climb(share_missing, monkeypatch):
    table, stages = X.mask(RNG.random(X.shape) < share_missing), set()
    with warnings.catch_warnings(action="ignore"):
        plain = HillClimbing(max_time=0).fit(table)
    for max_time in np.geomspace(1, 2000, 16):
        monkeypatch.setattr(_budget, "now", itertools.count().__next__)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model = COSPlus(max_time=max_time, max_rounds=2).fit(table)
        assert len(caught) <= 1
        stages |= {str(warning.message).partition(" was cut")[0] for warning in caught}
        assert model.score(X) > plain.score(X) - 0.1 if share_missing else model.network_score_ >= plain.network_score_
    assert len(stages) >= 2


def test_a_hopeless_enumeration_is_not_begun(monkeypatch):
    monkeypatch.setattr(_solver, "_take_turns", None)
    with pytest.warns(
        ConvergenceWarning, match=r"stopped early.*No useful bound.*With max_parents=\d they could all be scored"
    ):
        model = ConstrainedOptimalSearch(None).fit(DENSE)
    assert not model.is_optimal_
    assert model.score_bound_ > model.network_score_ > HillClimbing().fit(DENSE).network_score_


def test_cos_plus_has_little_patience_only_where_mmpc_was_crowded(monkeypatch):
    monkeypatch.setattr(_cos, "_PATIENCE_IF_CROWDED", 1e-12)
    monkeypatch.setattr(_enumeration, "_WORK_WORTH_PROJECTING", 0)
    table = DENSE[:, :10]
    with pytest.warns(ConvergenceWarning, match="stopped early"):
        model = COSPlus(max_tests=50).fit(table)
    assert model.network_score_ >= HillClimbing().fit(table).network_score_
    assert COSPlus(max_tests=None).fit(table).is_optimal_


def test_mmpc_bounds_its_tests_by_a_count(monkeypatch):
    whole, bounded = (MMPCSuperstructure(max_tests=most).fit(DENSE[:, :22]) for most in (None, 300))
    assert bounded.n_tests_ < 22 * 4 * 300 < whole.n_tests_
    assert bounded.edges_
    monkeypatch.setattr(_mmpc, "_HUB_SIZE", 3)
    assert MMPCSuperstructure(max_tests=300, n_jobs=2).fit(DENSE[:, :22]).edges_ == bounded.edges_


def test_a_lone_hub_gets_the_spare_tests(monkeypatch):
    hub = RNG.integers(2, size=(4000, 1))
    star = np.hstack([hub, hub ^ (RNG.random((4000, 14)) < 0.3)])
    for name in ("_ROWS_FOR_ALL", "_LEAST_TESTS"):
        monkeypatch.setattr(_mmpc, name, 1)
    np.testing.assert_array_equal(*(MMPCSuperstructure(max_tests=most).fit(star).pvalues_ for most in ("auto", None)))
