"""Under "bayes", the first of several copies of a column gets their edges."""

import numpy as np
import pandas as pd
import pytest

from bnsuper import BayesianNetworkLearner, Knowledge

COPIES, EFFECTS = ["hub", "same", "recoded"], [f"effect{i}" for i in range(9)]


def table(seed):
    rng = np.random.default_rng(seed)
    hub = rng.choice(4, 1000, p=[0.1, 0.2, 0.3, 0.4])
    effects = {name: np.where(rng.random(1000) < 0.5, hub, rng.integers(4, size=1000)) for name in EFFECTS}
    X = pd.DataFrame({"hub": hub, "same": hub, "recoded": 3 - hub} | effects)
    return X[rng.permutation(X.columns)]


def neighbours(model, name):
    return {u if v == name else v for u, v in model.edges_ if name in (u, v)}


@pytest.mark.parametrize("seed", range(5))
def test_the_first_copy_gets_the_edges(seed):
    X = table(seed)
    first, *others = (name for name in X if name in COPIES)
    model = BayesianNetworkLearner().fit(X)
    assert neighbours(model, first) == {*others, *EFFECTS}
    assert all(neighbours(model, name) == {first} for name in others)


def test_knowledge_overrules_the_order_of_copies():
    X = table(0)[COPIES + EFFECTS]
    required, forbidden = Knowledge([("same", "effect0")]), Knowledge([], [("hub", "effect0")])
    assert ("same", "effect0") in BayesianNetworkLearner(knowledge=required).fit(X).edges_
    assert ("hub", "effect0") not in BayesianNetworkLearner(knowledge=forbidden).fit(X).edges_


def test_columns_that_only_share_their_counts_keep_their_edges():
    rng = np.random.default_rng(0)
    a = rng.integers(4, size=1000)
    b = np.r_[rng.permutation(a[:400]), a[400:]]
    effect = np.where(rng.random(1000) < 0.7, b, rng.integers(4, size=1000))
    model = BayesianNetworkLearner().fit(pd.DataFrame({"a": a, "b": b, "effect": effect}))
    assert neighbours(model, "b") == {"a", "effect"}
