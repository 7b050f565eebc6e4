import numpy as np
import pandas as pd
import pytest

from bnsuper import BayesianNetworkLearner, OrderSearch
from bnsuper.data._encoding import encode
from bnsuper.learning._knowledge import resolve
from bnsuper.learning._plan import make_plan
from bnsuper.learning._problem import Problem
from bnsuper.learning._settings import Settings
from bnsuper.scores._criteria import Criterion


def curved(n_rows):
    a, b, c, d = np.random.default_rng(0).normal(size=(4, n_rows))
    return pd.DataFrame({"a": a, "b": a**2 + b / 2, "c": np.exp(a + c), "d": a + d > 0})


def plan_for(table, local_models="auto"):
    data = encode(table, continuous="auto")
    problem = Problem(data, resolve([], data.labels, None))
    return make_plan(problem, Settings(Criterion("bayes", local_models=local_models)), proves=True)


def test_only_fitted_families_get_a_sketch_and_a_subsample():
    fitted, plain = plan_for(curved(30_000)), plan_for(curved(30_000), "plain")
    assert fitted.sketch is not None and fitted.rows[0] == 2000 and fitted.rows[-1] == 30_000
    assert plain.sketch is None and plain.rows == (30_000,) and not plain.seeks_interactions


@pytest.mark.parametrize("search", [BayesianNetworkLearner, OrderSearch])
def test_verbose_prints_the_plan(search, capsys):
    search(local_models="auto", verbose=1).fit(curved(500).mask(np.eye(500, 4, dtype=bool)))
    printed = capsys.readouterr().err
    assert "1. Sketch the families from cross-products of 500 rows" in printed and "draw of the gaps" in printed
    assert ("3. Prove" in printed) == (search is BayesianNetworkLearner)


def test_threads_that_share_the_memo_of_fits_change_nothing():
    table = pd.concat([curved(900)[i::3].reset_index(drop=True).add_suffix(str(i)) for i in range(3)], axis=1)
    one, three = (BayesianNetworkLearner(n_jobs=n_jobs).fit(table) for n_jobs in (1, 3))
    assert (one.edges_, one.network_score_) == (three.edges_, three.network_score_)
