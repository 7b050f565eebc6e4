"""The plan of a fit: its stages, their rows and their budgets, read once from the table and the settings.

The stages carry it out, and test no size themselves.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..parameters._copies import count_copies
from ._problem import Problem
from ._settings import Settings

_FEWEST_IF_FITTED, _FEWEST_IF_PLAIN = 2000, 25_000  # rows of a subsample
_LEAST_RATIO = 4.0  # of the table to its subsample; a larger one saves too little for the risk of a worse start
_MOST_GROWTH = 10.0
_MOST_ROWS_TO_KICK, _MOST_ROWS_TO_SURVEY = 20_000, 50_000
_FEWEST_FOR_LIKELY_PAIRS, _MOST_FOR_INTERACTIONS = 100, 64  # variables
# The cost of a proof doubles with each neighbour of a variable, so beyond the DAG's own they stop at this many.
_MOST_NEIGHBOURS = 7
# On discrete tables of fewer variables than this, a longer search and a wider proof hardly bring the truth nearer.
_BRIEF_BELOW, _BRIEF_MOST_NEIGHBOURS = 100, 4
_MOST_FOR_ALL_PAIRS = 10  # variables
_MOST_CELLS_TO_PROVE = 5e6  # where families are fitted; past this, the first few use up the work of a proof
_PROOF_WORK, _PROOF_WORK_PER_VARIABLE = 1.5e6, 2e3  # for all rounds together
_MOST_ROUNDS = 4  # each costs a proof


class Pass(NamedTuple):
    """One search, on some of the rows."""

    n_rows: int
    surveys: bool
    kicks: bool


class Proof(NamedTuple):
    work: float
    most_rounds: int
    most_neighbours: int
    has_all_pairs: bool
    has_near_misses: bool


@dataclass(frozen=True)
class Plan:
    passes: tuple[Pass, ...]  # on rising numbers of rows, of which the last is all
    is_brief: bool
    starts_from_likely_pairs: bool
    seeks_interactions: bool
    proof: Proof | None


def _sizes(problem: Problem, fits_families: bool) -> list[int]:
    """Counts or covariances alone are quick on all the rows."""
    dataset = problem.statistics.dataset
    is_mixed = 0 < len(dataset.continuous) < len(dataset.n_states)
    fewest = _FEWEST_IF_PLAIN if is_mixed or dataset.has_missing.any() else math.inf
    fewest = _FEWEST_IF_FITTED if fits_families else fewest
    if (ratio := dataset.n_rows / fewest) < _LEAST_RATIO:
        return [dataset.n_rows]
    n_sizes = 1 + math.ceil(math.log(ratio, _MOST_GROWTH))
    return np.geomspace(fewest, dataset.n_rows, n_sizes).round().astype(int).tolist()


def make_plan(problem: Problem, settings: Settings, is_learner: bool = False) -> Plan:
    dataset, fits_families = problem.statistics.dataset, bool(settings.criterion.further_kinds(problem.statistics))
    n_variables, fitted_share = (
        len(dataset.n_states),
        fits_families * (count_copies(dataset) if dataset.has_missing.any() else 1),
    )
    is_brief = is_learner and not dataset.continuous and not fits_families and n_variables < _BRIEF_BELOW
    passes = tuple(
        Pass(n, n * fitted_share <= _MOST_ROWS_TO_SURVEY, n * fitted_share <= _MOST_ROWS_TO_KICK)
        for n in _sizes(problem, fits_families)
    )
    proof = Proof(
        _PROOF_WORK + _PROOF_WORK_PER_VARIABLE * n_variables,
        1 if is_brief else _MOST_ROUNDS,
        _BRIEF_MOST_NEIGHBOURS if is_brief else _MOST_NEIGHBOURS,
        n_variables <= _MOST_FOR_ALL_PAIRS,
        passes[-1].surveys,
    )
    return Plan(
        passes,
        is_brief,
        fits_families and n_variables >= _FEWEST_FOR_LIKELY_PAIRS,
        fits_families and n_variables <= _MOST_FOR_INTERACTIONS,
        proof if is_learner and dataset.n_rows * fitted_share * n_variables <= _MOST_CELLS_TO_PROVE else None,
    )
