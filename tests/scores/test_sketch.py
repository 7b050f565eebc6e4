"""Where a family is a plain regression, its sketch and its estimates have a closed form."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

from bnsuper.data._encoding import encode
from bnsuper.scores import _screening
from bnsuper.scores._flexible import FlexibleScore
from bnsuper.scores._score import Batches, pad_parents
from bnsuper.stats._statistics import Statistics
from tests.problems import rngs

NO_EXTRAS = 1e3  # a charge that no bend repays


@given(rngs)
def test_a_sketch_expects_of_each_toggle_what_least_squares_gains(rng):
    values = rng.uniform(size=(400, 5)) @ (np.identity(5) + np.triu(rng.normal(size=(5, 5)), 1) / 2)
    statistics = Statistics(encode(pd.DataFrame(values), continuous="auto").dataset)
    statistics.is_abnormal = np.ones(5, bool)
    child, *parents = rng.permutation(5)[: rng.integers(2, 5)].tolist()

    def likelihood(family):
        design = np.c_[np.ones(400), values[:, sorted(family)]]
        return -200 * np.log(np.linalg.lstsq(design, values[:, child], rcond=None)[1][0])

    scores, toggles = np.empty(5), np.arange(5, dtype=np.int32)
    batch = Batches(np.array([child]), pad_parents([parents]), np.array([0, 5]), toggles)
    FlexibleScore(statistics, NO_EXTRAS).sketch().score(batch, scores)
    for other in set(range(5)) - {child}:
        change, optimism = likelihood({*parents} ^ {other}) - likelihood(parents), _screening._OPTIMISM_FOR_SKETCHES
        expected = change / optimism + NO_EXTRAS if other in parents else change * optimism - NO_EXTRAS
        assert scores[other] - scores[child] == pytest.approx(expected, abs=0.01)
