"""The posterior over DAGs: summed where that is affordable, and otherwise sampled."""

from collections import Counter

import numpy as np

from .._graphs._dag import edge_list
from .._runtime._ahead import expect
from .._runtime._budget import Budget
from .._runtime._parallel import count_threads
from .._runtime._progress import progress_bar
from .._runtime._random import Rng
from .._utils._typing import Array, Dag
from .._utils._warnings import listing
from ..scores._score import Score
from ..search._space import Result
from ..search.averaging._candidates import sets_around
from ..search.averaging._chains import SampledPosterior, sample_posterior
from ..search.averaging._exact import MARGIN, MOST_VARIABLES, ExactPosterior
from ..search.averaging._pool import MOST_OPTIONS, ParentSets, gather, work_of_all
from ._consensus import Votes
from ._orders import search_orders
from ._outcome import Outcome
from ._plan import make_plan
from ._problem import Problem
from ._settings import Settings, draw_seed

Posterior = ExactPosterior | SampledPosterior

_MOST_SETS, _MOST_WORK = 600_000, 2e7  # for scoring every parent set
_SEARCH_TIME = 0.5  # of what is left
_MOST_ERROR = 0.05  # the standard error of an edge's probability, past which there is a warning
_GRID = 2.0**36  # finer differences of probability are rounding


def check_posterior(problem: Problem) -> None:
    labels, has_gaps = problem.data.labels, problem.statistics.dataset.has_missing
    if has_gaps.any():
        raise ValueError(
            f"The posterior needs a complete table, but these columns have missing values (NaN): "
            f"{listing(labels[j] for j in np.flatnonzero(has_gaps))}. Filling them in would overstate the evidence. "
            "Use BootstrapConsensus, which takes gaps, or drop those rows or columns."
        )
    for label, parents in zip(labels, problem.constraints.required):
        if len(parents) > MOST_OPTIONS:
            raise ValueError(
                f"knowledge requires {len(parents)} parents of {label!r}, and the limit is {MOST_OPTIONS}."
            )


def find_posterior(
    problem: Problem,
    settings: Settings,
    skeleton: Array | None,
    start: Dag | None,
    n_samples: int | None,
    budget: Budget,
) -> tuple[Posterior, Outcome]:
    """Return the posterior, and the score and rows that it rests on, with a DAG of no importance.

    A number of samples asks for sampling. ``start`` is a hint for the search that finds the chains' first DAG.
    """
    expect("search.averaging")
    scorer: Score
    if len((plan := make_plan(problem, settings)).rows) > 1:  # the search then shows how many rows there is time for
        basis = search_orders(plan, problem, settings, skeleton, start, budget.share(_SEARCH_TIME))
        problem, dag, budget.deadline = basis.subsample or problem, basis.result.dag, budget.deadline - basis.reserve
    else:
        criterion, dataset, dag = settings.criterion, problem.data.dataset, None
        scorer, offset = (
            criterion.on(problem.statistics, count_threads(settings.n_jobs)),
            criterion.score_alone(dataset, problem.aside),
        )
        basis = Outcome(Result(problem.constraints.required), skeleton, scorer, offset, dataset)
    scorer = basis.scorer
    space, n = problem.space(skeleton, settings.max_parents), len(problem.data.labels)
    n_sets, work = work_of_all(scorer, space)
    is_whole = n_sets <= _MOST_SETS and work <= _MOST_WORK
    each: list[ParentSets] = []
    with progress_bar(settings.verbose if is_whole else 0, "Parent sets", "variables", n) as progress:
        while is_whole and len(each) < n:
            each.append(ParentSets(scorer, space, len(each), np.flatnonzero(space.allowed[:, len(each)])))
            if not (is_whole := each[-1].add_all(budget)):
                budget.note_cut("Scoring the parent sets")
            progress.advance()
    if is_whole and n <= MOST_VARIABLES and n_samples is None:
        return ExactPosterior(gather(each, MARGIN)), basis
    dag = dag or search_orders(plan, problem, settings, skeleton, start, budget.share(_SEARCH_TIME)).result.dag
    if budget.out_of_time() or (sets := each if is_whole else sets_around(scorer, space, dag, budget)) is None:
        budget.note_cut("Scoring the parent sets")
        budget.remarks.append("No DAG was drawn, so the strengths only mark the edges of the best one found.")
        return SampledPosterior.of_one(dag), basis
    n_samples = int(np.clip(100_000 // n, 1000, 4000)) if n_samples is None else n_samples
    with progress_bar(settings.verbose, "Sampling", "DAGs", n_samples) as progress:
        rng = Rng(draw_seed(settings.random_state))
        posterior = sample_posterior(sets, dag, n_samples, is_whole, budget, rng, progress)
    _note_disagreement(posterior.standard_errors(), problem, budget)
    return posterior, basis


def _note_disagreement(errors: Array, problem: Problem, budget: Budget) -> None:
    errors, labels = np.triu(np.maximum(errors, errors.T)), problem.data.labels
    if pairs := sorted(edge_list(errors > _MOST_ERROR), key=lambda pair: -errors[pair]):
        budget.remarks.append(
            f"The chains disagree on the presence or direction of {listing((labels[u], labels[v]) for u, v in pairs)}, "
            f"with standard errors of up to {errors.max():.2f}. Raise n_samples, or narrow the search with "
            "superstructure, max_parents or knowledge."
        )


def as_votes(probabilities: Array) -> Votes:
    """Only the excess of one direction over the other counts as compelled, so that a near tie stays open."""
    # On a binary grid, sums and differences are exact: a sure pair has a strength of just 1, and a tie is a tie.
    joined, excess = (
        np.round(m * _GRID) / _GRID for m in (probabilities + probabilities.T, probabilities - probabilities.T)
    )
    joined = np.minimum(joined, 1)
    excess = excess.clip(-joined, joined)
    counts = ({edge: float(m[edge]) for edge in edge_list(m > 0)} for m in ((joined + excess) / 2, excess))
    return Votes(1, *map(Counter, counts))
