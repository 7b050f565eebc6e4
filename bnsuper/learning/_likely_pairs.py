"""A quick first DAG for a wide table, on which one look at every pair by fitted families would take many seconds."""

import numpy as np

from .._runtime._budget import Budget
from .._runtime._random import Rng
from .._utils._typing import Array, Dag
from ..data._dataset import Dataset
from ..scores._best_kind import BestKind
from ..scores._score import Score
from ..search._space import Result, Search, Space
from ..search.local._hill_climbing import plain_climb

_MOST_ROWS, _N_PARTNERS = 5000, 6


def _sketch(dataset: Dataset) -> Array:
    """Return two standardised columns for each variable: its value and size, or marks of its two commonest states."""
    rows = slice(0, dataset.n_rows, -(-dataset.n_rows // _MOST_ROWS))
    codes = dataset.codes[:, rows]
    sketch = np.empty((2, *codes.shape), np.float32)
    for variable in np.flatnonzero(~dataset.is_continuous):
        commonest = np.argsort(-np.bincount(codes[variable], minlength=2), kind="stable")[:2]
        sketch[:, variable] = codes[variable] == commonest[:, None]
    if dataset.measurements is not None:
        values = dataset.measurements.standardised[:, rows]
        sketch[:, dataset.is_continuous] = values, np.abs(values)
    sketch -= sketch.mean(axis=2, keepdims=True)
    return sketch / np.maximum(np.linalg.norm(sketch, axis=2, keepdims=True), 1e-12)


def likely_pairs(dataset: Dataset, allowed: Array) -> Array:
    """Keep the allowed edges between each variable of a complete table and the few that correlate most with it."""
    sketch = _sketch(dataset)
    strengths = np.where(allowed | allowed.T, sum(np.square(a @ b.T) for a in sketch for b in sketch), -1)
    is_likely = np.zeros_like(allowed)
    np.put_along_axis(is_likely, np.argpartition(-strengths, _N_PARTNERS)[:, :_N_PARTNERS], True, axis=1)
    return allowed & (is_likely | is_likely.T)


def from_likely_pairs(search: Search) -> Search:
    """Give a search of a wide table, if it has no start, that of a climb among the likely pairs."""

    def started(scorer: Score, space: Space, start: Dag | None, budget: Budget, rng: Rng) -> Result:
        if start is None and isinstance(scorer, BestKind):
            narrow = space._replace(allowed=likely_pairs(scorer.statistics.dataset, space.allowed))
            start = plain_climb(scorer, narrow, None, budget)
        return search(scorer, space, start, budget, rng)

    return started
