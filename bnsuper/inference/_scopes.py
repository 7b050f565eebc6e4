"""Eliminating the unknown discrete variables, once each block is a table over its scope.

All the rows make one discrete model: a root for each gap, and a known child for each block.
"""

import numpy as np

from .._runtime._jit import kernel
from .._utils._limits import MAX_INFERENCE_CELLS
from .._utils._typing import Array
from ._blocks import Blocks, owners
from ._elimination import LOG_PROBABILITY, MOST_PROBABLE, Factors, Question, eliminate, fill_component, make_factors
from ._model import Model
from ._planning import Plan, gather_component, make_plan, order_component
from ._refusal import too_large


@kernel
def _eliminate_gaps(
    model: Model, plan: Plan, factors: Factors, question: Question, row: Array, first: int, logs: Array, filled: Array
) -> tuple[int, float]:
    """Give each component's first gap its log sum. Return the next gap, and the cells that it needs if too many."""
    work, maximise = 0.0, question.kind == MOST_PROBABLE
    for gap in range(first, len(logs)):
        if work > 5e6:
            return gap, 0.0
        if plan.place[gap] >= 0:
            continue
        n_members, n_tables = gather_component(model, plan, row, gap)
        cells = order_component(model, plan, n_members, n_tables, question.most_cells)
        if cells > len(factors.arena):
            for k in range(n_members):
                plan.place[plan.members[k]] = -1
            for k in range(n_tables):
                plan.covered[plan.tables[k]] = False
            return gap, cells
        work += cells + n_members**2
        logs[gap] = eliminate(model, plan, factors, row, n_members, n_tables, maximise)
        if maximise:
            fill_component(model, plan, factors, question, np.int64(0), n_members, filled)
    return len(logs), 0.0


def eliminate_scopes(
    n_states: Array, blocks: Blocks, starts: Array, log_weights: Array, rows: Array, maximise: bool
) -> Array:
    """Return each row's log sum over the blocks that have a scope; or the maximum, whose states go into ``rows``."""
    holder, n_blocks = owners(blocks.scope_starts), len(blocks.row)
    cells, gap, n_holders = np.unique(
        blocks.row[holder] * len(n_states) + blocks.scope, return_inverse=True, return_counts=True
    )
    (gap_row, variable), n_gaps = np.divmod(cells, len(n_states)), len(cells)
    before = np.zeros(n_gaps, np.int64)
    # A block's own state would be constant, so its family is its scope alone.
    model = Model(
        n_states=np.append(n_states[variable], np.ones(n_blocks, np.int64)),
        family_starts=np.append(before, blocks.scope_starts),
        families=gap,
        child_starts=np.append(0, np.cumsum(n_holders)),
        children=n_gaps + holder[np.argsort(gap, kind="stable")],
        order=before,
        table_starts=np.append(before, starts),
        tables=log_weights,
    )
    plan = make_plan(n_gaps + n_blocks, np.bincount(gap_row).max())
    plan.relevant[:n_gaps], plan.relevant[n_gaps:], plan.covered[:], plan.place[:] = False, True, False, -1
    factors = make_factors(model, log_weights, 2**12)
    question = Question(MOST_PROBABLE if maximise else LOG_PROBABILITY, -1, plan.covered, 0, float(MAX_INFERENCE_CELLS))
    unknown, logs, filled = np.full(n_gaps, -1, np.int32), np.zeros(n_gaps), np.zeros((1, 1, n_gaps), np.int32)
    done = 0
    while done < n_gaps:
        done, needed = _eliminate_gaps(model, plan, factors, question, unknown, done, logs, filled)
        if needed > MAX_INFERENCE_CELLS:
            raise too_large(needed)
        if needed:
            factors = factors._replace(arena=np.empty(int(min(2 * needed, MAX_INFERENCE_CELLS))))
    if maximise:
        rows[gap_row, variable] = filled[0, 0]
    return np.bincount(gap_row, logs, len(rows))
