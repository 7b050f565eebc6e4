import numpy as np
import pytest

from bnsuper import ConstrainedOptimalSearch, COSPlus, HillClimbing
from bnsuper.learning import _size


@pytest.mark.parametrize("model", [HillClimbing(), ConstrainedOptimalSearch(None), COSPlus(max_rounds=2)], ids=repr)
def test_the_limit_on_a_whole_network_binds_the_search(model, monkeypatch):
    X = np.random.default_rng(0).integers(2, size=(4000, 6)).cumsum(axis=1)
    monkeypatch.setattr(_size, "MAX_NETWORK_CELLS", 110)
    with pytest.warns(UserWarning, match="limit of 110 cells.*13 for each table"):
        network = model.fit(X).network_
    assert network.edges
    assert sum(network.cpt(variable).size for variable in network.variables) <= 110
    assert not getattr(model, "is_optimal_", False)


def test_columns_that_cannot_fit_even_alone_are_refused_at_once(monkeypatch):
    monkeypatch.setattr("bnsuper.learning._stages.optimise", None)
    model = HillClimbing(categories=[list(range(30_000))] * 2)
    monkeypatch.setattr("bnsuper.learning._problem.MAX_NETWORK_CELLS", 50_000)
    with pytest.raises(ValueError, match="60,000 states in all"):
        model.fit([[0, 1], [1, 0]])
