import gzip
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from bnsuper.datasets import _fetch, fetch_network, load_asia, make_network
from tests import reference

COIN = b"network n {}\nvariable coin { type discrete [2] {h, t}; }\nprobability (coin) { table 0.5, 0.5; }"


@pytest.fixture
def repository(tmp_path, monkeypatch):
    root = tmp_path / "repository"
    for path, content in {
        "coin/coin.bif.gz": gzip.compress(COIN),
        "munin4/munin2.bif.gz": gzip.compress(COIN),
        "torn/torn.bif.gz": gzip.compress(COIN)[:-9],
    }.items():
        (root / path).parent.mkdir(parents=True)
        (root / path).write_bytes(content)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(_fetch, "_REPOSITORY", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("BNSUPER_DATA", str(tmp_path / "home"))
        yield root
        server.shutdown()


def test_a_network_is_downloaded_once(repository):
    assert fetch_network("coin").variables == fetch_network("munin2").variables == ["coin"]
    (repository / "coin/coin.bif.gz").unlink()
    assert fetch_network("coin").states["coin"] == ("h", "t")


@pytest.mark.parametrize("name", ["torn", "absent"])
def test_a_failed_download_leaves_nothing(repository, tmp_path, name):
    with pytest.raises(OSError, match="Could not download"):
        fetch_network(name)
    assert not list((tmp_path / "home").iterdir())


def test_fetch_refusals(repository):
    with pytest.raises(OSError, match="download_if_missing"):
        fetch_network("coin", download_if_missing=False)
    with pytest.raises(ValueError, match="name"):
        fetch_network("../coin")


@reference.needs_shared
def test_asia_is_the_published_network():
    ours, published = load_asia(), reference.network("asia")
    assert dict(ours.parents) == dict(published.parents)
    for variable in ours.variables:
        assert np.allclose(ours.cpt(variable), published.cpt(variable))


@pytest.mark.parametrize(("n", "degree"), [(1, 0), (7, 1.5), (6, 5), (300, 2.5)])
def test_random_networks(n, degree):
    network = make_network(n, degree, 3, random_state=0)
    assert len(set(network.edges)) == int(n * degree / 2)
    assert set(network.states.values()) == {(0, 1, 2)}
    assert network.edges == make_network(n, degree, 3, random_state=0).edges


def test_random_networks_past_the_limits():
    with pytest.raises(ValueError, match="average_degree"):
        make_network(4, 4)
    with pytest.raises(ValueError, match="cells"):
        make_network(60, 59)
