"""COS and COS+ (Perrier, Imoto and Miyano, 2008)."""

from .._graphs._dag import to_adjacency, to_skeleton
from .._runtime._budget import Budget
from .._utils._typing import Array, Dag
from ._problem import Problem
from ._stages import MMPCOptions, Outcome, Settings, climb, find_superstructure, search_exactly
from ._widening import widen


def superstructure_around(problem: Problem, settings: Settings, options: MMPCOptions, start: Dag | None) -> Array:
    skeleton = find_superstructure(problem, settings, options).skeleton
    return skeleton if start is None else skeleton | to_skeleton(to_adjacency(start))


def cos_plus(
    problem: Problem,
    settings: Settings,
    options: MMPCOptions,
    start: Dag | None,
    *,
    solver: str,
    max_time: float | None,
    tabu_size: int,
    max_rounds: int,
) -> tuple[Outcome, Outcome, int]:
    """Return the last exact stage, the climb from it, and the number of rounds."""
    skeleton = superstructure_around(problem, settings, options, start)
    exact = search_exactly(problem, settings, skeleton, start, budget := Budget(max_time), solver)
    climbed = climb(problem, settings, None, exact.result.dag, Budget(), tabu_size=tabu_size)
    if max_rounds == 1:
        return exact, climbed, 1
    return widen(problem, settings, exact, climbed, budget, solver, tabu_size, max_rounds)
