"""MMPC: Method 2 of Perrier, Imoto and Miyano (2008)."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._graphs._dag import nonzero_pairs
from ..._runtime._parallel import Shared, Spares, count_workers, find_spares, map_interruptibly
from ..._runtime._progress import progress_bar
from ..._utils._typing import Array
from ...independence._test import Test
from ._growth import MEMBER, OPEN, Growth, Rule, Stage, grow, next_stage, sweep

_TASKS_PER_WORKER = 12
_HUB_SIZE = 16  # members of PC, from which a sweep is long enough to share among threads
_SMALLEST_SHARE = 4  # variables; each share splits the rows by every subset anew


class Superstructure(NamedTuple):
    skeleton: Array
    log_p: Array  # the largest met, per pair; -inf if no test could be run
    n_tests: int


class _Job(NamedTuple):
    test: Test
    rule: Rule
    joinable: Array
    spares: Spares | None


def _make_scratch(n_variables: int) -> dict[str, Array]:
    """Allocate the fields of `Growth` that one sweep uses for itself."""
    pending, batch, given, cursor = np.zeros((4, n_variables + 1), np.int64)
    return {"pending": pending, "batch": batch, "given": given, "cursor": cursor, "results": np.empty((n_variables, 3))}


def _grow_hub(job: _Job, spares: Spares, work: Any, growth: Growth, target: int, stage: Stage, stop: Array) -> int:
    """Finish a large PC, which can take longer than all the others together.

    Within a sweep no variable's tests depend on another's, so idle threads take a share of the variables.
    """
    tools, n_tests = [(work, growth._replace(**_make_scratch(len(growth.role))))], []

    def sweep_share(member: int, variables: Array) -> None:
        own_work, own_growth = tools[member]
        own_growth.pending[: len(variables)] = variables
        share = stage._replace(n_pending=len(variables))
        n_tests.append(sweep(own_work, job.rule, own_growth, target, share, stop))

    while stage.n_pending and not stop[0]:
        n_shares = max(min(spares.count_per_task(), stage.n_pending // _SMALLEST_SHARE), 1)
        while len(tools) < n_shares:
            tools.append((job.test.make_state(), growth._replace(**_make_scratch(len(growth.role)))))
        spares.team.run(sweep_share, (growth.pending[i : stage.n_pending : n_shares] for i in range(n_shares)))
        stage = next_stage(growth, job.rule.log_alpha, stage)
    return sum(n_tests)


def _grow_all(shared: Shared[_Job], targets: range, stop: Array) -> tuple[Array, Array, int]:
    job = shared.value
    joinable = job.joinable[targets.start :: targets.step]
    n_variables = joinable.shape[1]
    roles, log_p = joinable * np.int8(OPEN), np.where(joinable, -np.inf, 0.0)
    witness, members = np.zeros((2, n_variables + 1), np.int64)
    marginal, scratch = np.empty(n_variables), _make_scratch(n_variables)
    work, pause_at, n_tests = job.test.make_state(), _HUB_SIZE if job.spares else n_variables, 0
    for i, target in enumerate(targets):
        growth = Growth(roles[i], log_p[i], marginal, witness, members, **scratch)
        (others,) = joinable[i].nonzero()
        witness[:], growth.pending[: len(others)] = 0, others
        n_run, *stage = grow(work, job.rule, growth, target, len(others), pause_at, stop)
        n_tests += n_run
        if job.spares and (paused := Stage(*stage)).n_pending:
            n_tests += _grow_hub(job, job.spares, work, growth, target, paused, stop)
    if job.spares:
        job.spares.finish_task()
    return roles == MEMBER, log_p, n_tests


def mmpc(
    test: Test,
    joinable: Array,
    *,
    alpha: float,
    max_conditioning_size: int | None,
    symmetry: str,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Superstructure:
    """Learn a super-structure among the ``joinable`` pairs, which hold no constant and no loop."""
    n_variables = len(joinable)
    largest_set = n_variables if max_conditioning_size is None else min(max_conditioning_size, n_variables)
    n_workers = count_workers(n_jobs)
    n_tasks = min(n_variables, n_workers * _TASKS_PER_WORKER if n_workers > 1 or verbose else 1)
    job = _Job(
        test,
        Rule(math.log(alpha), int(largest_set), test.n_states, float(test.most_cells)),
        joinable,
        find_spares(n_jobs, n_tasks),
    )
    targets = [range(i, n_variables, n_tasks) for i in range(n_tasks)]
    chosen, log_p = np.empty(joinable.shape, np.bool_), np.empty(joinable.shape)
    n_tests = 0
    with progress_bar(verbose, "MMPC", "variables", n_variables) as progress:
        for i, (members, rows, n_run) in enumerate(map_interruptibly(_grow_all, Shared(job), targets, n_jobs)):
            chosen[i::n_tasks], log_p[i::n_tasks] = members, rows
            n_tests += n_run
            progress.advance(len(rows))
    skeleton = chosen & chosen.T if symmetry == "and" else chosen | chosen.T
    return Superstructure(skeleton, np.maximum(log_p, log_p.T), n_tests)


def marginal_log_p(test: Test, joinable: Array) -> Array:
    """Test each ``joinable`` pair given nothing. At so small an alpha MMPC does little else."""
    return mmpc(test, joinable, alpha=1e-300, max_conditioning_size=0, symmetry="and", n_jobs=1).log_p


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
