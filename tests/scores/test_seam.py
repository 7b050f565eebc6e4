"""A score from outside the package, with positive values and no bounds, works with every search."""

import numpy as np
from hypothesis import given

from bnsuper._runtime._budget import Budget
from bnsuper._runtime._progress import Progress
from bnsuper._runtime._random import Rng
from bnsuper.scores._score import NO_STATISTICS, Score
from bnsuper.search._space import Space
from bnsuper.search.exact._solver import SOLVERS, solve
from bnsuper.search.local._hill_climbing import plain_climb
from tests import naive
from tests.problems import rngs


class ByFunction(Score):
    n_rows, tolerance = 1, 1e-9

    def __init__(self, n, function):
        self.n_states, self.most_parents, self.function = np.full(n, 2), n, function

    def score(self, batches, scores, statistics=NO_STATISTICS):
        for child, parents, start, end in zip(batches.children, batches.parents, batches.starts, batches.starts[1:]):
            for i in range(start, end):
                scores[i] = self.function(child, (set(parents.tolist()) ^ {int(batches.toggles[i])}) - {child, -1})


def free_space(n):
    return Space(~np.identity(n, bool), [()] * n, n)


@given(rngs)
def test_every_solver_maximises_a_positive_score(rng):
    values = rng.uniform(10, 1000, (4, 16))
    score = ByFunction(4, lambda child, parents: values[child, sum(2**parent for parent in parents)])
    optimum = max(naive.dag_score(score.function, dag) for dag in naive.all_dags(4))
    for solver in SOLVERS:
        result = solve(score, free_space(4), None, Budget(), Rng(), solver=solver, progress=Progress())
        assert naive.is_acyclic(result.dag)
        assert abs(naive.dag_score(score.function, result.dag) - optimum) < 1e-9
        assert result.is_optimal == (solver != "order")


def test_a_variable_may_gain_more_parents_than_a_table_could_have():
    score = ByFunction(40, lambda child, parents: len(parents) if child == 0 else -len(parents))
    assert plain_climb(score, free_space(40))[0] == tuple(range(1, 40))
