"""The plan of a fit: its stages, their rows and their budgets, read once from the table and the settings.

The stages carry it out, and test no size themselves. Work is in nominal microseconds, as in `Budget`.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..search.local._order_search import AUTO_WORK, Effort
from ._problem import Problem
from ._settings import Settings

# Rows of a first subsample. Counts or covariances alone are quick on all the rows, and need none.
_FEWEST_IF_FITTED, _FEWEST_IF_PLAIN = 2000, 25_000
_LEAST_RATIO = 4.0  # of the table to its subsample; a larger one saves too little for the risk of a worse start
_MOST_GROWTH = 10.0
_SKETCH_WORK, _FITTED_WORK = 3e5, 5e5
_MOST_FOR_INTERACTIONS = 64  # variables; the work grows with their cube
_PROOF_WORK, _PROOF_WORK_PER_VARIABLE, _FITTED_PROOF_WORK = 1.5e6, 2e3, 5e5  # for all rounds together
# On discrete tables of fewer variables than this, a longer search and a wider proof hardly bring the truth nearer.
_BRIEF_BELOW = 100
_MOST_FOR_ALL_PAIRS = 10  # variables


class Proof(NamedTuple):
    """The exact search inside a super-structure around the best DAG so far."""

    work: float
    most_rounds: int  # each widens the super-structure around the last one's DAG, and costs a proof
    most_neighbours: int  # beyond the DAG's own; the cost of a proof doubles with each


@dataclass(frozen=True)
class Plan:
    rows: tuple[int, ...]  # of each pass; each starts from the DAG of the one before, and the last has them all
    sketch: Effort | None  # of the search over orders on sketches, which gives the first pass its start
    search: Effort  # of that on the criterion itself, in each pass
    seeks_interactions: bool
    has_gaps: bool
    proof: Proof | None

    def __str__(self) -> str:
        first, steps = self.rows[0], []
        if self.sketch is not None:
            steps.append(f"Sketch the families from cross-products of {first:,} rows, and search {self.sketch}.")
        for n_rows in self.rows:
            extras = ", and look for interactions" * self.seeks_interactions
            extras += ". Repeat that for each new draw of the gaps" * self.has_gaps
            steps.append(f"Climb on {n_rows:,} rows, then search {self.search}{extras}.")
        if self.proof is not None:
            work, most_rounds, most_neighbours = self.proof
            steps.append(
                f"Prove the best network with about {most_neighbours} neighbours for each column, in up to "
                f"{most_rounds} round(s), if that takes under {work / 1e6:.1f} units of work."
            )
        lines = (f"{number}. {step}" for number, step in enumerate(steps, 1))
        return "\n".join(["Plan (a unit of work takes about a second):", *lines])


def _rows_of_passes(problem: Problem, fits_families: bool) -> tuple[int, ...]:
    dataset = problem.statistics.dataset
    is_mixed = 0 < len(dataset.continuous) < len(dataset.n_states)
    fewest = _FEWEST_IF_PLAIN if is_mixed or dataset.has_missing.any() else math.inf
    fewest = _FEWEST_IF_FITTED if fits_families else fewest
    if (ratio := dataset.n_rows / fewest) < _LEAST_RATIO:
        return (dataset.n_rows,)
    n_passes = 1 + math.ceil(math.log(ratio, _MOST_GROWTH))
    return tuple(np.geomspace(fewest, dataset.n_rows, n_passes).round().astype(int).tolist())


def make_plan(problem: Problem, settings: Settings, *, proves: bool = False, n_restarts: int | None = None) -> Plan:
    """``n_restarts`` takes the place of the search's fixed amount of work."""
    dataset = problem.statistics.dataset
    fits_families = dataset.units is not None or bool(settings.criterion.further_kinds(problem.statistics))
    n_variables = len(dataset.n_states)
    search = Effort.usual(n_variables, fits_families)
    sketch, proof = None, Proof(_PROOF_WORK + _PROOF_WORK_PER_VARIABLE * n_variables, 4, 7)
    if fits_families:
        sketch, search = search._replace(work=_SKETCH_WORK), search._replace(work=_FITTED_WORK)
        proof = proof._replace(work=_FITTED_PROOF_WORK)
    elif proves and not dataset.continuous and n_variables < _BRIEF_BELOW:
        search, proof = Effort(AUTO_WORK, n_restarts=1), Proof(proof.work, 1, 4)
    if n_variables <= _MOST_FOR_ALL_PAIRS:
        proof = proof._replace(most_neighbours=n_variables - 1)
    return Plan(
        _rows_of_passes(problem, fits_families),
        sketch,
        search if n_restarts is None else Effort(math.inf, n_restarts=n_restarts),
        fits_families and n_variables <= _MOST_FOR_INTERACTIONS,
        bool(dataset.has_missing.any()),
        proof if proves else None,
    )
