"""A better incumbent from several poor ones.

In a large graph each local optimum has different regions right. The few candidates that stay inside
their union make an easy exact problem, whose solution takes the best of each.
"""

import numpy as np

from ..._runtime._budget import Budget
from ._branch_and_cut import BranchAndCut
from ._order import Annealer

_N_LOCAL_OPTIMA = 5


def recombine(search: Annealer, tolerance: float, rng: np.random.Generator, budget: Budget) -> None:
    candidates, n = search.candidates, search.candidates.n_variables
    everyone, starting = np.arange(n)[:, None], budget.share(0.5)
    in_union = np.zeros((n + 1, n), np.bool_)  # the last row takes the padding
    in_union[candidates.parents[search.best], everyone] = True
    for _ in range(_N_LOCAL_OPTIMA):
        in_union[candidates.parents[search.improve(starting, n, rng.permutation(n))], everyone] = True
    in_union[candidates.parents[search.best], everyone] = in_union[n] = True
    in_union[:n] |= in_union[:n].T
    kept = np.flatnonzero(in_union[candidates.parents, candidates.children[:, None]].all(axis=1))
    if 2 * len(kept) < len(candidates.scores):
        seed = int(rng.integers(2**31))
        inner = Annealer(candidates.select(kept), kept.searchsorted(search.best), seed)
        BranchAndCut(inner, tolerance, seed).run(budget.share(), lambda: None)
        search.offer(kept[inner.best])
        search.improve(budget, n)
