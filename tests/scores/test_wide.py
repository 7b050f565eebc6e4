import numpy as np
import pytest

from bnsuper.data._dataset import Dataset
from bnsuper.scores._criteria import Criterion
from bnsuper.scores._likelihood import PenalisedLikelihood
from bnsuper.scores._score import Batches, pad_parents
from bnsuper.scores._wide import WideLikelihood
from bnsuper.stats._statistics import Statistics


@pytest.mark.parametrize("seed", range(8))
def test_a_wide_table_scores_as_any_other_to_the_last_bit(seed):
    rng, n, n_rows = np.random.default_rng(seed), 450, [1, 17, 300, 1000, 1024, 2500, 5000, 33_000][seed]
    n_states = rng.choice([1, 2, 2, 3, 5, 40], n)
    codes = (rng.random((n, n_rows)) ** rng.choice([1, 6], (n, 1)) * n_states[:, None]).astype(np.int16)
    is_set = (rng.random(codes.shape) < 0.2) & (np.arange(n) % 2 == 0)[:, None] if seed % 2 else None
    statistics = Statistics(Dataset(codes, n_states, is_set=is_set))
    wide = Criterion("aic").on(statistics)
    assert isinstance(wide, WideLikelihood)
    families = [rng.permutation(n)[: 1 + k % 5].tolist() for k in range(15)]
    toggles = [np.arange(n) if k % 2 else rng.permutation(n)[:300] for k in range(15)]
    batches = Batches(
        np.array([family[0] for family in families]),
        pad_parents([family[1:] for family in families]),
        np.cumsum([0, *map(len, toggles)]),
        np.concatenate(toggles).astype(np.int32),
    )
    results = np.empty((2, 2, len(batches.toggles)))
    for scorer, (scores, noted) in zip((wide, PenalisedLikelihood(statistics, wide.penalty)), results):
        scorer.score(batches, scores, noted)
    np.testing.assert_array_equal(*results)
