"""The exact search, from scores to a DAG: enumerate candidates, split the problem, solve each part."""

import math
from collections.abc import Callable

import numpy as np

from ..._graphs._dag import nonzero_pairs, to_skeleton
from ..._graphs._subsets import MAX_COMPONENT, components, count_subsets
from ..._runtime._budget import Budget
from ..._runtime._progress import Progress
from ..._runtime._random import Rng
from ..._utils._limits import MAX_DP_BYTES
from ..._utils._typing import Array, Dag
from ...scores._score import Score, pad_parents
from .._space import Result, Space
from .._ties import settle_ties
from ..candidates._enumeration import Shortfall, enumerate_candidates
from ..local._hill_climbing import plain_climb
from ..local._order_search import improve
from ._dp import MAX_SUBSETS
from ._guard import refutes, without_claim
from ._large_part import LargePart
from ._part import Part
from ._pieces import Piece, split

SOLVERS = ("auto", "dp", "ilp", "order")
# Those that nearly every search needs.
EXACT_KERNELS = ("search.exact._order", "search.exact._ascent", "search.exact._separation", "search.candidates")

# Enumeration leaves some of the budget for using what it found. A budget of work is small, and asks
# for a good DAG more than for a proof.
_ENUMERATION_TIME, _ENUMERATION_WORK = 0.8, 0.3
_FIRST_TURN = 200_000  # work; each part's turn doubles until all are done
_LEAST_WORK_TO_JUDGE, _PROJECTION_MARGIN = 3e6, 8
_LARGEST_PLAIN_PART = 300  # variables; in a larger part, branch-and-cut's linear programs grow too slow


def _plan_dp(space: Space) -> list[tuple[Array, tuple[Array, int]]]:
    """Return each component of the super-structure with its skeleton and subsets, or refuse one that will not fit."""
    skeleton = to_skeleton(space.allowed)
    plan = []
    for members in components(len(skeleton), *nonzero_pairs(skeleton)):
        inside = skeleton[np.ix_(members, members)]
        if (n_subsets := count_subsets(inside, MAX_SUBSETS)) is None:
            excess = f"with too many connected subsets for {MAX_DP_BYTES // 2**30} GiB of memory"
            if len(members) > MAX_COMPONENT:
                excess = f"more than the {MAX_COMPONENT} that a subset can hold"
            raise ValueError(
                f"solver='dp' cannot take this super-structure: a component has {len(members)} variables, {excess}. "
                "Use solver='auto' or 'ilp', or a sparser super-structure (a lower alpha or max_degree)."
            )
        plan.append((members, (inside, n_subsets)))
    return plan


def _make_part(piece: Piece, choice: Array, solver: str, seed: int) -> Part | LargePart:
    if len(choice) > _LARGEST_PLAIN_PART and solver in ("auto", "ilp"):
        return LargePart(piece.candidates, choice, solver, seed)
    return Part(piece.candidates, choice, solver, seed, piece.skeleton)


def _take_turns(parts: list[Part | LargePart], budget: Budget, report: Callable[[], None], gives_up: bool) -> None:
    """Let no hard part starve the others."""
    work, unfinished = float(_FIRST_TURN), sorted(parts, key=lambda part: len(part.candidates.scores))
    gap = math.inf
    while unfinished and not budget.exhausted():
        for part in unfinished:
            part.advance(budget, work, report)
        work, unfinished = 2 * work, [part for part in unfinished if not part.is_finished]
        fall, gap = gap - (left := sum(part.gap for part in unfinished)), left
        # Each doubling of the work tends to close as much as the last did.
        n_doublings_left = math.log2(max(_PROJECTION_MARGIN * budget.seconds_left * 1e6 / work, 1))
        is_tree = all(isinstance(part, Part) for part in unfinished)
        if gives_up and is_tree and work > _LEAST_WORK_TO_JUDGE and fall * n_doublings_left < gap:
            return


def solve(
    scorer: Score,
    space: Space,
    start: Dag | None,
    budget: Budget,
    rng: Rng,
    *,
    solver: str,
    progress: Progress,
    gives_up: bool = False,
    patience: float = 1.0,
    is_start_good: bool = False,
) -> Result:
    """Find the best DAG in the space. It is never worse than hill climbing, from ``start`` or from nothing.

    With ``gives_up``, branch-and-cut stops once its gap closes far too slowly for the time left. With
    ``is_start_good``, no heuristic is run to better ``start``, and most of a budget of work goes to enumeration.
    An enumeration is left if it is projected to take far more than the share ``patience`` of the time left.
    """
    plan = _plan_dp(space) if solver == "dp" else None
    starts = [start] if start and budget.out_of_time() else [None, start] if start and any(start) else [None]
    incumbent = (
        start
        if start and is_start_good
        else max((plain_climb(scorer, space, dag, budget, must_finish=True) for dag in starts), key=scorer.score_dag)
    )

    enumerating = budget.share(
        _ENUMERATION_TIME, work=(_ENUMERATION_TIME if is_start_good else _ENUMERATION_WORK) * budget.work_left
    )
    candidates = enumerate_candidates(scorer, space, enumerating, progress, patience=patience)
    if isinstance(candidates, Shortfall):
        dag = incumbent if is_start_good else improve(scorer, space, incumbent, budget, rng)
        if refutes(scorer, dag, candidates.bound, space.allowed):
            return without_claim(dag)
        advice = f"With max_parents={candidates.max_parents} they could all be scored." * (candidates.max_parents > 0)
        if candidates.n_projected:
            advice = f"It would have to score over {candidates.n_projected:.0e} parent sets. {advice}"
        return Result(dag, max(candidates.bound - scorer.score_dag(dag), 0.0), False, candidates.cause, advice)

    choice = np.empty(len(incumbent), np.int64)
    if plan is None:
        pieces = list(split(candidates, choice))
    else:
        restricted = ((candidates.restrict(members), members, skeleton) for members, skeleton in plan)
        pieces = [Piece(inner, members, origin, skeleton) for (inner, origin), members, skeleton in restricted]
    parts = []
    for piece in pieces:
        position = {variable: i for i, variable in enumerate(piece.variables.tolist())}
        inside = [[position[parent] for parent in incumbent[child] if parent in position] for child in position]
        parts.append(_make_part(piece, piece.candidates.within(pad_parents(inside)), solver, rng.seed))

    def score_and_gap() -> tuple[float, float]:
        for piece, part in zip(pieces, parts):
            choice[piece.variables] = piece.origin[part.choice]
        score = math.fsum(candidates.scores[choice])
        return score, math.fsum(part.gap for part in parts)

    def report() -> None:
        if progress.is_due:
            score, gap = score_and_gap()
            progress.advance(0, incumbent=score, bound=score + gap, gap=gap)

    _take_turns(parts, budget, report, gives_up and solver in ("auto", "ilp") and budget.seconds_left < math.inf)
    score, gap = score_and_gap()
    progress.advance(0, incumbent=score, bound=score + gap, gap=gap)
    dag = settle_ties(scorer, space, candidates.to_dag(choice))
    best = max(dag, incumbent, key=scorer.score_dag)  # pruning may have dropped a family of the incumbent
    if refutes(scorer, best, min(score, scorer.score_dag(dag)) + gap, space.allowed):
        return without_claim(best)
    if all(part.is_finished for part in parts):
        return Result(dag, gap, solver != "order")
    return Result(
        best,
        max(score + gap - scorer.score_dag(best), 0.0),
        False,
        "time" if budget.out_of_time() else budget.cause_of_end() or "size",
    )
