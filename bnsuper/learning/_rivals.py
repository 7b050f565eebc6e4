"""The best DAGs in which an arrow points the other way. A few resamples can all agree on an arrow that is in doubt."""

import math
from collections.abc import Sequence

from .._graphs._separation import reached
from .._runtime._budget import Budget
from .._runtime._parallel import count_threads
from .._runtime._random import Rng
from .._utils._typing import Dag
from ..parameters._completions import complete
from ..parameters._units import with_levels_kept
from ..search.local._hill_climbing import plain_climb
from ..search.local._order_search import Effort, improve
from ..stats._statistics import Statistics
from ._knowledge import Constraints
from ._problem import Problem
from ._settings import Settings, draw_seed

_MARGIN = math.log(20)  # the odds against a rival, past which it is dismissed
_EFFORT = Effort(2e5, patience=1)
_STEPS_OF_EM = 3


def close_rivals(problem: Problem, settings: Settings, dag: Dag, edges: Sequence[tuple[int, int]]) -> list[Dag]:
    """For each of the ``edges``, return the best DAG found that has it reversed, if that scores nearly as well."""
    statistics, seed, (required, forbidden, *_) = (
        problem.statistics,
        draw_seed(settings.random_state),
        problem.constraints,
    )
    dag = problem.admissible(dag)
    if statistics.dataset.has_missing.any():
        completions = complete(statistics.dataset, problem.data.labels, seed, settings.criterion)
        completions.settle(dag, most_steps=_STEPS_OF_EM)
        statistics = Statistics(with_levels_kept(completions.completed(statistics.dataset), statistics.dataset))
    scorer, rivals = settings.criterion.on(statistics, count_threads(settings.n_jobs)), []
    space, least = problem.space(None, settings.max_parents), scorer.score_dag(dag) - _MARGIN
    for u, v in edges:
        if u not in dag[v] or u in reached(required, v) or len(required[u]) >= space.max_parents:
            continue
        turned = [tuple(sorted({*own, v})) if child == u else own for child, own in enumerate(required)]
        other = Problem(problem.data, Constraints(turned, ~space.allowed if forbidden is None else forbidden))
        start = other.admissible([tuple(w for w in own if (w, child) != (u, v)) for child, own in enumerate(dag)])
        own_space = other.space(None, settings.max_parents)
        rival = improve(scorer, own_space, plain_climb(scorer, own_space, start), Budget(), Rng(seed), _EFFORT)
        if scorer.score_dag(rival) > least:
            rivals.append(rival)
    return rivals
