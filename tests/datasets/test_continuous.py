import gzip
import json

import pytest

from bnsuper.datasets import fetch_network, make_network


def test_continuous_variables_leave_the_graph_as_it_was():
    network = make_network(20, 3, 3, n_continuous=12, random_state=0)
    assert network.edges == make_network(20, 3, 3, random_state=0).edges
    assert len(network.continuous) == 12
    assert all(child in network.continuous for parent, child in network.edges if parent in network.continuous)
    with pytest.raises(ValueError, match="n_continuous"):
        make_network(3, 1, n_continuous=4)


def test_a_gaussian_network_is_read_from_the_folder(tmp_path):
    with pytest.raises(OSError, match="not downloaded"):
        fetch_network("ecoli70", tmp_path)
    cpds = {
        "a": {"coefficients": {"(Intercept)": [1]}, "variance": [4], "parents": []},
        "b": {"coefficients": {"a": [-3], "(Intercept)": [0.5]}, "variance": [0.25], "parents": ["a"]},
    }
    path = tmp_path / "ecoli70.json.gz"
    path.write_bytes(gzip.compress(json.dumps({"nodes": ["b", "a"], "cpds": cpds}).encode()))
    network = fetch_network("ecoli70", tmp_path)
    assert network.continuous == ["b", "a"]
    assert network.cpt("b").to_dict("records") == [{"intercept": 0.5, "a": -3, "std": 0.5}]
    path.write_bytes(gzip.compress(b'{"nodes": ["a"]}'))
    with pytest.raises(ValueError, match="is not a Gaussian network"):
        fetch_network("ecoli70", tmp_path)
