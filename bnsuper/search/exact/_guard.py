"""The last check of every bound: no DAG in hand may pass it."""

import math

from ..._graphs._dag import to_adjacency
from ..._utils._typing import Array, Dag
from ...scores._score import Score
from .._space import Result
from ._part import tolerance_for

REFUTED = "refuted"  # what stopped a search whose bound proved false
_MOST_ROUNDING = 100  # tolerances of the score, by which two ways of computing it may differ


def refutes(scorer: Score, dag: Dag, bound: float, allowed: Array) -> bool:
    """Tell whether a DAG that the bound covers scores above it."""
    score = scorer.score_dag(dag)
    leeway = _MOST_ROUNDING * scorer.tolerance + len(dag) * tolerance_for(0) + tolerance_for(score)
    return score > bound + leeway and not (to_adjacency(dag) & ~allowed).any()


def without_claim(dag: Dag) -> Result:
    return Result(dag, math.inf, False, REFUTED)
