import json
import tracemalloc
from itertools import combinations

import numpy as np
import pytest

from bnsuper import BayesianNetwork
from bnsuper.datasets import make_network


def read_bif(path, n_states, parents):
    lines = [
        f"variable v{i} {{ type discrete [{n}] {{ {' '.join(map(str, range(n)))} }}; }}" for i, n in enumerate(n_states)
    ]
    for i, n in enumerate(n_states):
        family = " ".join(f"v{j}" for j in (i, *parents.get(i, ())))
        lines.append(f"probability ( {family} ) {{ default 1{' 0' * (n - 1)}; }}")
    path.write_text("\n".join(lines))
    return BayesianNetwork.from_bif(path)


def read_json(path, n_states, parents):
    variables = [
        {"name": i, "states": list(range(n)), "parents": list(parents.get(i, ())), "table": [[1]]}
        for i, n in enumerate(n_states)
    ]
    path.write_text(json.dumps({"format": "bnsuper.BayesianNetwork", "version": 1, "variables": variables}))
    return BayesianNetwork.load(path)


def construct(_, n_states, parents):
    return BayesianNetwork(dict(enumerate(map(range, n_states))), parents, {})


@pytest.mark.parametrize("make", [read_bif, read_json, construct])
@pytest.mark.parametrize(
    ("n_states", "parents", "limit"),
    [
        ([1] * 10_001, {}, "10,000"),
        ([40_000, 2], {1: [0]}, "32,767"),
        ([2] * 70, {69: range(69)}, "16,777,216"),
        ([2] * 32, dict.fromkeys(range(23, 32), range(23)), "134,217,728"),
    ],
)
def test_sizes_are_refused_before_allocating(tmp_path, make, n_states, parents, limit):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"limit is {limit}"):
            make(tmp_path / "network", n_states, parents)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("arguments", [(10_001, 0), (2, 0, 40_000), (2, 0, 10**12), (10_000, 9_999), (40, 39)])
def test_random_networks_keep_the_limits(arguments):
    with pytest.raises(ValueError, match="the limit is"):
        make_network(*arguments)


def test_a_saved_identifier_still_loads(tmp_path):
    BayesianNetwork.from_data(np.arange(40_000)[:, None], [], continuous=[]).save(tmp_path / "network.json")
    assert len(BayesianNetwork.load(tmp_path / "network.json").states[0]) == 40_000


def test_the_advice_on_a_query_that_is_too_large_works():
    pairs = {f"{a}-{b}": (a, b) for a, b in combinations(range(30), 2)}
    tables = dict.fromkeys(range(30), (0.5, 0.5)) | dict.fromkeys(pairs, ((0.5, 0.5),) * 4)
    network, below = BayesianNetwork(dict.fromkeys(tables, (0, 1)), pairs, tables), dict.fromkeys(pairs, 0)
    with pytest.raises(ValueError, match="Leave out such evidence, give those ancestors"):
        network.query(0, below)
    for evidence in ({"0-1": 0}, below | dict.fromkeys(range(1, 25), 0)):
        assert network.query(0, evidence).tolist() == pytest.approx([0.5, 0.5])
