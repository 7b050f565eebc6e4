"""Structural EM: learning a DAG from incomplete data."""

import math
from collections.abc import Callable

import numpy as np

from .._graphs._dag import lightest_forest, to_skeleton
from .._utils._typing import Dag
from ..independence._choice import choose_test
from ..parameters._completions import Completions
from ..scores._criteria import Criterion, bic_penalty, penalised_likelihood
from ..scores._score import Score
from ..search._space import Result, Space
from ..search.local._hill_climbing import plain_climb
from ..search.skeleton._mmpc import marginal_log_p
from ..stats._statistics import Statistics

_FOREST_ALPHA = 0.05  # for all pairs together
_WARM_UPS, _MOST_STEPS = 2, 20
_SETTLED = 1e-3  # EM stops when the score changes by less than this share


def _strongest_pairs(observed: Statistics, space: Space) -> Dag:
    """Return a forest of the clearest dependences, each tested on the rows that know both its ends."""
    log_p, n_varying = (
        marginal_log_p(choose_test(observed), to_skeleton(space.allowed)),
        (observed.dataset.n_states > 1).sum(),
    )
    is_clear = (log_p > -np.inf) & (log_p < math.log(_FOREST_ALPHA / n_varying**2))
    return lightest_forest(np.where(is_clear, log_p, np.inf), np.count_nonzero(observed.indexed.codes < 0, axis=1))


def structural_em(
    observed: Statistics,
    completions: Completions,
    criterion: Criterion,
    n_threads: int,
    space: Space,
    search: Callable[[Score, Dag | None], Result],
    start: Dag | None,
) -> tuple[Result, Score]:
    """Alternate ``search`` with new completions. Return the last result, and the score that it was found on."""
    # Completions dilute each dependence that their network lacks, by the share of rows that know both its
    # ends. A forest, and then greedy DAGs under a penalty diluted as much, give the real search better ones.
    completions.settle(_strongest_pairs(observed, space), most_steps=0)
    penalty, greedy = bic_penalty(observed) * completions.known_share**2, start
    for _ in range(_WARM_UPS):
        greedy = plain_climb(penalised_likelihood(Statistics(completions.dataset()), penalty, n_threads), space, greedy)
        completions.settle(greedy, most_steps=1)
    dag, score, n_steps = start, -math.inf, 0
    while True:
        scorer = criterion.on(Statistics(completions.dataset()), n_threads)
        before, last_score = -math.inf if dag is None else scorer.score_dag(dag), score
        result = search(scorer, dag)
        dag, score, n_steps = result.dag, scorer.score_dag(result.dag), n_steps + 1
        is_settled = score <= before + scorer.tolerance and abs(score - last_score) <= _SETTLED * abs(score)
        if is_settled or n_steps == _MOST_STEPS or result.stopped_by:
            return result, scorer
        completions.redraw(dag)
