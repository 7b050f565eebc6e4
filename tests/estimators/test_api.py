import _thread
import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

from bnsuper import ConstrainedOptimalSearch, COSPlus, HillClimbing, MMPCSuperstructure
from bnsuper._runtime._progress import Progress
from bnsuper.datasets import load_asia

LEARNERS = [MMPCSuperstructure, ConstrainedOptimalSearch, HillClimbing, COSPlus]
X = load_asia().sample(1000, random_state=0)


@pytest.mark.filterwarnings("ignore:The graph learned by")
@parametrize_with_checks([learner() for learner in LEARNERS])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


INVALID = {
    "n_best": [0, 1.5, None],
    "edge_penalty": [-1, "none"],
    "alpha": [0, 1.5, "0.05", np.nan, None],
    "max_conditioning_size": [-1, 1.5],
    "min_samples_per_cell": [-1, None],
    "degrees_of_freedom": [3, "classic"],
    "symmetry": ["both"],
    "max_degree": [-1],
    "max_tests": [0, "all"],
    "superstructure": ["mmpc", 3],
    "solver": ["fast", None],
    "max_time": [-1, "60"],
    "init": ["empty"],
    "tabu_size": [-1, None],
    "n_restarts": [0.5],
    "max_iter": [-1],
    "continuous": ["all", 3, ["absent"], [True]],
    "tie_break": ["last", None],
    "max_rounds": [0, None],
    "criterion": ["BIC", None],
    "local_models": ["logistic", None],
    "equivalent_sample_size": [0, np.inf],
    "max_parents": [-1, 2.0, True],
    "random_state": ["a", -1],
    "categories": ["all", None, [[1]]],
    "knowledge": [[("tub", "lung")], {"required": []}],
    "n_jobs": [0, 1.5],
    "verbose": [-1, "yes"],
}


@pytest.mark.parametrize(
    ("learner", "name"), [(learner, name) for learner in LEARNERS for name in learner().get_params()]
)
def test_invalid_parameters_fail_at_fit(learner, name):
    for value in INVALID[name]:
        estimator = learner(**{name: value})
        with pytest.raises(ValueError, match=name):
            estimator.fit(X)
        with pytest.raises(NotFittedError):
            estimator.score(X)


@pytest.mark.parametrize("learner", LEARNERS)
def test_scores(learner):
    model = pickle.loads(pickle.dumps(learner().fit(X)))
    scores, weights = model.score_samples(X), np.arange(len(X))
    assert model.score(X) == pytest.approx(scores.mean())
    assert model.score(X, sample_weight=weights) == pytest.approx(scores @ weights / weights.sum())
    unseen, unknown = X.assign(lung=["maybe", *X["lung"][1:]]), X.assign(lung=[None, *X["lung"][1:]])
    assert -np.inf < model.score_samples(unseen)[0] < scores[0] < model.score_samples(unknown)[0] < 0
    with pytest.raises(ValueError, match="sample_weight"):
        model.score(X, sample_weight=-weights)


@pytest.fixture
def interruptible():
    """A background job starts with SIGINT ignored, and then nothing can interrupt it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("learner", LEARNERS)
def test_an_interrupted_fit_leaves_the_earlier_one_whole(learner, monkeypatch):
    model, other = learner(n_jobs=2).fit(X), X.iloc[:, :5].copy()
    score = model.score(X)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Progress, "advance", lambda *_, **__: _thread.interrupt_main())
        model.fit(other)
    assert model.score(X) == score
    assert other.equals(X.iloc[:, :5])
    assert model.fit(other).edges_ == clone(model).fit(other).edges_


def test_the_hash_seed_changes_nothing():
    program = (
        "import bnsuper; X = bnsuper.datasets.make_network(20, 3, 3, random_state=0).sample(900, random_state=0);"
        "print(bnsuper.COSPlus(max_rounds=2).fit(X.astype(str)).edges_)"
    )
    environments = [os.environ | {"PYTHONHASHSEED": seed} for seed in "12"]
    assert len({subprocess.check_output([sys.executable, "-c", program], env=env) for env in environments}) == 1
