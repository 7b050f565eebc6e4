"""Calls are sized by their cost, and no score depends on that."""

import itertools

import numpy as np
import pytest

from bnsuper._runtime import _pace
from bnsuper._runtime._budget import Budget
from bnsuper.data._encoding import encode
from bnsuper.scores._criteria import Criterion
from bnsuper.scores._score import NO_STATISTICS, Batches, pad_parents
from bnsuper.stats._statistics import Statistics


def test_calls_settle_at_a_tenth_of_a_second(monkeypatch):
    clock, covered, seconds = [0.0], [], []
    monkeypatch.setattr(_pace, "perf_counter", lambda: clock[0])
    for start, end in _pace.Pace(0.01).stretches(0, 5000, 10**6):
        seconds.append((end - start) * 1e-3)
        clock[0] += seconds[-1]
        covered += range(start, end)
    assert covered == list(range(5000))
    assert seconds[2:-1] == pytest.approx([0.1] * (len(seconds) - 3), abs=0.002)


@pytest.mark.parametrize("n_threads", [1, 2])
def test_a_slow_clock_changes_no_score_and_a_deadline_cuts_a_call(monkeypatch, n_threads):
    dataset = encode(np.random.default_rng(0).integers(3, size=(5000, 20))).dataset
    scorer, children = Criterion("bayes").on(Statistics(dataset), n_threads), np.arange(20)
    parents, toggles = pad_parents([[(v + 1) % 20] for v in children]), np.tile(children, 20).astype(np.int32)
    batches, (quick, slow, cut) = Batches(children, parents, 20 * np.arange(21), toggles), np.full((3, 400), np.nan)
    scorer.score(batches, quick)
    monkeypatch.setattr(_pace, "perf_counter", itertools.count().__next__)
    assert scorer.score_in_time(batches, slow, NO_STATISTICS, Budget(1000))
    assert np.array_equal(quick, slow)
    assert not scorer.score_in_time(batches, cut, NO_STATISTICS, Budget(0))
    assert np.isnan(cut).mean() > 0.5
