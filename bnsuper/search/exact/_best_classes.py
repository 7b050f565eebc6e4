"""The best few equivalence classes, given the best DAG."""

from collections.abc import Sequence
from typing import NamedTuple

from ..._runtime._budget import Budget
from ..._runtime._progress import Progress
from ..._utils._typing import Dag
from ...scores._score import Score
from .._space import Result, Space
from .._ties import settle_ties
from ..candidates._enumeration import Shortfall, enumerate_candidates
from ._classes import Ranking, explore_around, pattern_of
from ._guard import REFUTED, refutes
from ._listing import ClassLister
from ._part import tolerance_for


class Listing(NamedTuple):
    dags: list[Dag]  # best first
    is_optimal: bool
    stopped_by: str | None  # as in a `Result`


def list_best_classes(
    scorer: Score,
    space: Space,
    best: Result,
    n_best: int,
    budget: Budget,
    seed: int,
    progress: Progress,
    regime_of: Sequence[int],
) -> Listing:
    """List the best member of each class. If ``best`` is not proven, only its surroundings are searched.

    ``regime_of`` is the dataset's: interventions split the classes.
    """
    score = scorer.score_dag(best.dag)
    ranking = Ranking(n_best, tolerance_for(score), regime_of)
    explore_around(best.dag, scorer, space, ranking, budget)
    cause = None if best.is_optimal else budget.cause_of_end()
    if best.is_optimal:
        # A DAG that loses by more than this to any other is behind all the classes already ranked.
        margin = max(score - ranking.floor, 0.0) + scorer.tolerance + (len(best.dag) + 1) * ranking.tolerance
        candidates = enumerate_candidates(scorer, space, budget.share(), progress, margin)
        if isinstance(candidates, Shortfall):
            cause = candidates.cause
        else:
            cause = ClassLister(candidates, ranking, seed).run(budget, progress)
    members = ranking.members
    top_score, top = max(members.values(), key=lambda member: member[0])
    if refutes(scorer, top, score + best.gap, space.allowed):
        cause = REFUTED
    if cause != REFUTED and (best.is_optimal or top_score <= score + ranking.tolerance):
        members.pop(pattern_of(best.dag, regime_of), None)
        dags = [best.dag]
    else:
        dags = []
    others = sorted(members.values(), key=lambda member: -member[0])[: n_best - len(dags)]
    for _, dag in others:
        settled = dag if budget.exhausted() else settle_ties(scorer, space, dag)
        dags.append(settled if pattern_of(settled, regime_of) == pattern_of(dag, regime_of) else dag)
    return Listing(dags, best.is_optimal and cause is None, cause)
