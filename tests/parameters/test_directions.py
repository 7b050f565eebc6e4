import numpy as np
import pandas as pd
import pytest

from bnsuper import BayesianNetwork, BayesianNetworkLearner, Knowledge
from bnsuper._graphs._dag import check_acyclic, to_cpdag
from bnsuper._graphs._meek import to_cpdag_given
from bnsuper._graphs._reversal import Reverser
from bnsuper.metrics import edge_strengths

HOLLOW = "arrowhead=empty"


def pair(kind, seed=0, n=1000):
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=n), rng.exponential(size=n) if kind == "errors" else rng.normal(size=n)
    return pd.DataFrame({"y": (2 * np.sin(2 * x) if kind == "curve" else x) + noise, "x": x})


@pytest.mark.parametrize("seed", range(30))
def test_a_reversal_gives_an_equivalent_dag_that_keeps_known_directions(seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(7).tolist()
    dag = [tuple(sorted(u for u in order[: order.index(v)] if rng.random() < 0.3 + seed / 45)) for v in range(7)]
    edges = [(u, v) for v, parents in enumerate(dag) for u in parents]
    known = edges[: seed % 3]
    pattern = to_cpdag_given(dag, known)
    for u, v in (edge for edge in edges if pattern[edge[::-1]]):
        for is_eager in (False, True):
            changes = Reverser(dag, pattern).reverse(u, v, is_eager)
            other = [changes.get(w, parents) for w, parents in enumerate(dag)]
            check_acyclic(other, range(7), "other")
            assert v in other[u] and all(a in other[b] for a, b in known)
            assert (to_cpdag(other) == to_cpdag(dag)).all()


@pytest.mark.parametrize("kind", ["curve", "errors"])
def test_a_clear_direction_gets_a_hollow_arrowhead(kind, tmp_path):
    model = BayesianNetworkLearner().fit(pair(kind))
    model.network_.save(tmp_path / "a.json")
    dot = BayesianNetwork.load(tmp_path / "a.json").to_dot(cpdag=True)
    assert model.edges_ == [("x", "y")] and dot.count(HOLLOW) == 1 and "hollow arrowhead" in dot
    assert dot == model.network_.to_dot(cpdag=True) and "hollow" not in model.network_.to_dot()
    assert edge_strengths(model, pair(kind), criterion="auto")["compelled"].all()


@pytest.mark.parametrize("seed", range(5))
def test_warped_normal_columns_have_no_direction(seed):
    network = BayesianNetworkLearner().fit(np.exp(pair("line", seed))).network_
    assert network.describe()["model"].str.startswith("flexible").all()
    assert "dir=none" in network.to_dot(cpdag=True) and HOLLOW not in network.to_dot(cpdag=True)


def test_v_structures_and_knowledge_keep_full_arrowheads():
    table = pair("errors").assign(z=np.random.default_rng(1).exponential(size=1000))
    collider = BayesianNetworkLearner().fit(table.assign(y=table["y"] + table["z"]))
    told = BayesianNetworkLearner(knowledge=Knowledge(tiers=[["x"], ["y"]])).fit(pair("curve"))
    for model, n_edges in ((collider, 2), (told, 1)):
        dot = model.network_.to_dot(cpdag=True)
        assert dot.count("->") == n_edges and HOLLOW not in dot and "dir=none" not in dot
