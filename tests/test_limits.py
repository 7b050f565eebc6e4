"""Inputs that would exhaust a careless program, run under caps on memory and processor time."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bnsuper import BayesianNetwork, ConstrainedOptimalSearch, COSPlus, HillClimbing, Knowledge, MMPCSuperstructure
from bnsuper.datasets import make_network

LEARNERS = [MMPCSuperstructure, ConstrainedOptimalSearch, HillClimbing, COSPlus]


def noise(n_rows, n_columns, n_states=2):
    return np.random.default_rng(0).integers(n_states, size=(n_rows, n_columns))


def tables_past_the_limit_are_refused():
    for n_parents, n_states in [(40, 2), (70, 2), (5, 20)]:
        X, edges = noise(500, n_parents + 1, n_states), [(i, n_parents) for i in range(n_parents)]
        for learner in LEARNERS:
            with pytest.raises(ValueError, match=f"table of {n_parents} given.*limit is 16,777,216"):
                learner(knowledge=Knowledge(edges)).fit(X)
        with pytest.raises(ValueError, match="limit is 16,777,216"):
            BayesianNetwork.from_data(X, edges)
        assert HillClimbing(init=edges, max_parents=2).fit(X).adjacency_matrix_.sum(axis=0).max() <= 2


def five_parents_of_twenty_states_fit_a_small_child():
    X = noise(500, 6, 20) % [20, 20, 20, 20, 20, 2]
    assert COSPlus(knowledge=Knowledge([(i, 5) for i in range(5)])).fit(X).network_.parents[5] == (0, 1, 2, 3, 4)


def too_many_variables_or_states_are_refused():
    with pytest.raises(ValueError, match="limit is 10,000"):
        COSPlus().fit(noise(5, 10_001))
    with pytest.raises(ValueError, match="Column 0 has 40,000 states"):
        COSPlus().fit(np.arange(120_000)[:, None] % 40_000)


def a_column_of_5000_levels_fits_under_every_criterion():
    levels = np.arange(20_000) % 5000
    X = np.column_stack([levels, levels[::-1], levels % 2, noise(20_000, 5)])
    for criterion in ("bic", "aic", "bdeu", "k2"):
        for learner in LEARNERS[1:]:
            assert np.isfinite(learner(criterion=criterion).fit(X).score(X))


def an_identifier_of_many_rows_is_set_aside():
    X = np.column_stack([np.arange(200_000), noise(200_000, 3)]).astype(float)
    X[0, 1] = np.nan
    with pytest.warns(UserWarning, match="identifiers"):
        assert np.isfinite(COSPlus().fit(X).score(X[:5]))


def a_wide_table_fits():
    X = make_network(3000, 2, random_state=0).sample(500, random_state=0)
    assert len(COSPlus(0.001, max_time=5).fit(X).edges_) > 2000


def a_dense_superstructure_gets_a_valid_bound():
    model = COSPlus(0.99, max_time=2).fit(make_network(100, 3, random_state=0).sample(500, random_state=0))
    assert model.cos_.network_score_ <= model.cos_.score_bound_


CASES = [
    tables_past_the_limit_are_refused,
    five_parents_of_twenty_states_fit_a_small_child,
    too_many_variables_or_states_are_refused,
    a_column_of_5000_levels_fits_under_every_criterion,
    an_identifier_of_many_rows_is_set_aside,
    a_wide_table_fits,
    a_dense_superstructure_gets_a_valid_bound,
]


@pytest.mark.skipif(sys.platform != "linux", reason="the caps need Linux")
@pytest.mark.parametrize("case", [case.__name__ for case in CASES])
def test_under_caps(case):
    program = (
        "from resource import *; setrlimit(RLIMIT_DATA, (2**31, 2**31)); setrlimit(RLIMIT_CPU, (300, 300));"
        f"import tests.test_limits; tests.test_limits.{case}()"
    )
    run = subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
