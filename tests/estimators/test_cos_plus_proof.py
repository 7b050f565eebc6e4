import pytest

from bnsuper import ConstrainedOptimalSearch, COSPlus
from bnsuper.datasets import load_asia

TABLE = load_asia().sample(2000, random_state=0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("options", [{}, {"max_degree": 1}, {"max_rounds": 2}, {"solver": "order"}, {"max_time": 0}])
def test_the_bound_and_the_proof_are_true(options):
    model = COSPlus(**options).fit(TABLE)
    best_inside = ConstrainedOptimalSearch(model.superstructure_).fit(TABLE).network_score_
    assert model.score_bound_ >= max(model.network_score_, best_inside - 1e-6)
    assert model.score_bound_ == pytest.approx(max(model.network_score_, model.cos_.score_bound_))
    assert model.is_optimal_ >= model.cos_.is_optimal_
    assert model.is_optimal_ == (model.score_bound_ == model.network_score_)
    if "max_degree" in options:
        assert model.network_score_ > best_inside
