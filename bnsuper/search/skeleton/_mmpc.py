"""MMPC: Method 2 of Perrier, Imoto and Miyano (2008)."""

import math
import time
from typing import Any, NamedTuple

import numpy as np

from ..._graphs._dag import nonzero_pairs
from ..._runtime._budget import Budget
from ..._runtime._parallel import Shared, Spares, alarm, count_workers, find_spares, map_interruptibly
from ..._runtime._progress import progress_bar
from ..._utils._typing import Array
from ...independence._test import Test
from ._growth import MEMBER, OPEN, Growth, Rule, Stage, grow, next_stage, sweep

_TASKS_PER_WORKER = 12
_HUB_SIZE = 16  # members of PC, from which a sweep is long enough to share among threads
# Each variable may have its share of tests times rows. If only a few need more, they divide the spare tests.
_ROWS_FOR_ALL, _LEAST_TESTS, _LEAST_TESTS_PER_PAIR, _SPARE_TESTS = 8e9, 5000, 20, 4_000_000
_SMALLEST_SHARE = 4  # variables; each share splits the rows by every subset anew


class Superstructure(NamedTuple):
    skeleton: Array
    log_p: Array  # the largest met, per pair; -inf if no test could be run
    n_tests: int
    is_whole: bool  # time did not run out
    is_crowded: bool  # most variables ran past their number of tests


class _Job(NamedTuple):
    test: Test
    rule: Rule
    joinable: Array
    spares: Spares | None
    deadline: float  # by the wall clock, which other machines share


def _make_scratch(n_variables: int) -> dict[str, Array]:
    """Allocate the fields of `Growth` that one sweep uses for itself."""
    pending, batch, given, cursor = np.zeros((4, n_variables + 1), np.int64)
    return {"pending": pending, "batch": batch, "given": given, "cursor": cursor, "results": np.empty((n_variables, 3))}


def _grow_hub(
    job: _Job, spares: Spares, work: Any, growth: Growth, target: int, stage: Stage, n_before: int, stop: Array
) -> int:
    """Finish a large PC, which can take longer than all the others together.

    Within a sweep no variable's tests depend on another's, so idle threads take a share of the variables.
    """
    tools, n_tests = [(work, growth._replace(**_make_scratch(len(growth.role))))], []

    def sweep_share(member: int, variables: Array) -> None:
        own_work, own_growth = tools[member]
        own_growth.pending[: len(variables)] = variables
        share = stage._replace(n_pending=len(variables))
        n_tests.append(sweep(own_work, job.rule, own_growth, target, share, n_so_far, stop))

    while stage.n_pending and (n_so_far := n_before + sum(n_tests)) <= 2 * job.rule.max_tests and not stop[0]:
        n_shares = max(min(spares.count_per_task(), stage.n_pending // _SMALLEST_SHARE), 1)
        while len(tools) < n_shares:
            tools.append((job.test.make_state(), growth._replace(**_make_scratch(len(growth.role)))))
        spares.team.run(sweep_share, (growth.pending[i : stage.n_pending : n_shares] for i in range(n_shares)))
        stage = next_stage(growth, job.rule.log_alpha, stage)
    return sum(n_tests)


def _grow_all(shared: Shared[_Job], targets: Array, stop: Array) -> tuple[Array, Array, Array]:
    """Return each target's members, log p-values and number of tests, which is -1 if time ran out first."""
    job, stop = shared.value, stop if stop.flags.writeable else stop.copy()
    joinable = job.joinable[targets]
    n_variables, n_tests = joinable.shape[1], np.full(len(targets), -1)
    roles, log_p = joinable * np.int8(OPEN), np.where(joinable, -np.inf, 0.0)
    witness, members = np.zeros((2, n_variables + 1), np.int64)
    marginal, scratch = np.empty(n_variables), _make_scratch(n_variables)
    work, pause_at = job.test.make_state(), _HUB_SIZE if job.spares else n_variables
    with alarm(stop, Budget(job.deadline - time.time())):
        for i, target in enumerate(targets.tolist()):
            growth = Growth(roles[i], log_p[i], marginal, witness, members, **scratch)
            (others,) = joinable[i].nonzero()
            witness[:], growth.pending[: len(others)] = 0, others
            n_run, *stage = grow(work, job.rule, growth, target, len(others), pause_at, stop)
            if job.spares and (paused := Stage(*stage)).n_pending:
                n_run += _grow_hub(job, job.spares, work, growth, target, paused, n_run, stop)
            if stop[0]:
                break
            n_tests[i] = n_run
    if job.spares:
        job.spares.finish_task()
    return roles == MEMBER, log_p, n_tests


def mmpc(
    test: Test,
    joinable: Array,
    budget: Budget,
    *,
    alpha: float,
    max_conditioning_size: int | None,
    max_tests: int | str | None = None,
    symmetry: str = "and",
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Superstructure:
    """Learn a super-structure among the ``joinable`` pairs, which hold no constant and no loop."""
    n, n_workers = len(joinable), count_workers(n_jobs)
    largest_set = n if max_conditioning_size is None else min(max_conditioning_size, n)
    chosen, log_p, n_tests = np.empty((n, n), np.bool_), np.empty((n, n)), np.empty(n, np.int64)
    is_crowded = np.empty(n, np.bool_)

    def grow_each(targets: Array, most_tests: float) -> None:
        n_tasks = min(len(targets), n_workers * _TASKS_PER_WORKER if n_workers > 1 or verbose else 1)
        rule = Rule(math.log(alpha), int(largest_set), test.n_states, float(test.most_cells), float(most_tests))
        job = _Job(test, rule, joinable, find_spares(n_jobs, n_tasks), time.time() + budget.seconds_left)
        shares = [targets[i::n_tasks] for i in range(n_tasks)]
        with progress_bar(verbose, "MMPC", "variables", len(targets)) as progress:
            for results, share in zip(map_interruptibly(_grow_all, Shared(job), shares, n_jobs), shares):
                chosen[share], log_p[share], n_tests[share] = results
                is_crowded[share] = n_tests[share] > most_tests
                progress.advance(len(share))

    if isinstance(max_tests, str):
        grow_each(
            np.arange(n),
            first := max(_ROWS_FOR_ALL / max(test.n_rows, 5000) / n, _LEAST_TESTS, _LEAST_TESTS_PER_PAIR * n),
        )
        (crowded,) = np.nonzero(n_tests > first)
        if 0 < len(crowded) <= max(n / 10, 3) and _SPARE_TESTS / len(crowded) > first and n_tests.min() >= 0:
            grow_each(crowded, _SPARE_TESTS / len(crowded))
    else:
        grow_each(np.arange(n), math.inf if max_tests is None else max_tests)
    if (is_unfinished := n_tests < 0).any():  # they leave each pair to its other end
        chosen[is_unfinished] |= chosen.T[is_unfinished]
    skeleton = chosen & chosen.T if symmetry == "and" else chosen | chosen.T
    return Superstructure(
        skeleton,
        np.maximum(log_p, log_p.T),
        int(n_tests.clip(0).sum()),
        not is_unfinished.any(),
        2 * int(is_crowded.sum()) > n,
    )


def marginal_log_p(test: Test, joinable: Array, budget: Budget) -> Array:
    """Test each ``joinable`` pair given nothing. At so small an alpha MMPC does little else."""
    return mmpc(test, joinable, budget, alpha=1e-300, max_conditioning_size=0, n_jobs=1).log_p


def limit_degree(skeleton: Array, log_p: Array, max_degree: int, protected: Array) -> None:
    """Withdraw the weakest edges of crowded variables, in place. An untested edge is the weakest of all."""
    degree = skeleton.sum(axis=0)
    rows, columns = nonzero_pairs(np.triu(skeleton & ~protected))
    strength = np.nan_to_num(-log_p[rows, columns], posinf=-1.0)
    for edge in np.argsort(strength, kind="stable"):
        ends = [rows[edge], columns[edge]]
        if degree[ends].max() > max_degree:
            skeleton[ends, ends[::-1]] = False
            degree[ends] -= 1
