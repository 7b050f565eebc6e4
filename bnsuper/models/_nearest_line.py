"""The linear regression that is nearest to a flexible family, for the formats and tables that hold no other."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.sparse.linalg import lsqr

from .._utils._limits import MAX_TABLE_CELLS
from .._utils._typing import Array
from ..stats._statistics import Statistics
from ..stats.offsets._fitting import Design
from ._local import Plain


class NearestLine(NamedTuple):
    effects: Sequence[Array]  # each parent's slope, or an offset for each of its states
    intercept: float
    deviation: float

    def as_plain(self, parent_states: Sequence[int]) -> Plain:
        slopes = [effect[0] for effect, size in zip(self.effects, parent_states) if not size]
        if (n_cells := math.prod(filter(None, parent_states)) * (len(slopes) + 2)) > MAX_TABLE_CELLS:
            raise ValueError(f"As regressions it would have {n_cells:,} cells, and the limit is {MAX_TABLE_CELLS:,}.")
        intercepts = np.array([self.intercept])
        for effect, size in zip(self.effects, parent_states):
            intercepts = np.add.outer(intercepts, effect).ravel() if size else intercepts
        rest = np.tile([*slopes, self.deviation], (len(intercepts), 1))
        return Plain(np.column_stack([intercepts, rest]), (np.empty(0),) * len(self.effects))

    def moved(self, parent_states: Sequence[int], parents: Array, before: Array, after: Array) -> "NearestLine":
        """Follow a family's draws from ``before`` to ``after``. ``parents`` holds their measurements and codes."""
        rows, centres = np.arange(len(before)), parents.mean(axis=1) * np.equal(parent_states, 0)
        blocks = [
            csr_array((np.ones(len(rows)), (rows, own.astype(np.int64))), (len(rows), size))
            if size
            else csr_array((own - own.mean())[:, None] / (own.std() or 1))
            for own, size in zip(parents, parent_states)
        ]
        design = hstack([csr_array(np.ones((len(rows), 1))), *blocks])
        solutions = [lsqr(design, draws - before.mean(), atol=1e-12, btol=1e-12)[0] for draws in (before, after)]
        old, new = (np.std(draws - design @ solution) for draws, solution in zip((before, after), solutions))
        (level,), *changes = np.split(
            solutions[1] - solutions[0], np.cumsum([1, *(own.shape[1] for own in blocks)])[:-1]
        )
        changes = [
            own / (1 if size else values.std() or 1) for own, size, values in zip(changes, parent_states, parents)
        ]
        intercept = self.intercept + level - sum(own[0] * centre for own, centre in zip(changes, centres))
        effects = [effect + own for effect, own in zip(self.effects, changes)]
        return NearestLine(effects, float(intercept), self.deviation * float(new / old if old and new else 1))


def fit_nearest_line(
    statistics: Statistics, child: int, parents: Sequence[int], grouped: tuple[Array, float] | None = None
) -> NearestLine:
    """``grouped`` gives each row's group and a ratio of variances. The groups' offsets are then a last effect."""
    dataset, scales, values = statistics.dataset, statistics.measurements.scales, statistics.measurements.standardised
    own, weights, columns = dataset.column_of[child], dataset.own_weights(child), dataset.column_of[list(parents)]
    blocks = [np.ones((1, len(weights)))]
    for parent, column in zip(parents, columns):
        if column >= 0:
            blocks.append(np.nan_to_num(values[column, None]))
        elif parent in dataset.levels:
            blocks.append(dataset.levels[parent][dataset.codes[parent, None]] / np.ptp(dataset.levels[parent]))
        else:
            blocks.append(dataset.codes[parent] == np.arange(dataset.n_states[parent])[:, None])
    design = np.vstack(blocks)
    if grouped is None:
        solution = np.linalg.lstsq((design * weights) @ design.T, (design * weights) @ values[own], rcond=1e-12)[0]
        errors, of_groups = values[own] - solution @ design, []
    else:
        groups, ratio = grouped
        solution, offsets, _ = Design(design, weights, groups, groups.max() + 1).solve(values[own], weights, 1 / ratio)
        errors, of_groups = values[own] - solution @ design - offsets[groups], [offsets * scales.deviation[own]]
    variance = max(np.average(errors**2, weights=weights), scales.floor[own])
    (intercept,), *parts = np.split(solution * scales.deviation[own], np.cumsum(list(map(len, blocks)))[:-1])
    for place, (parent, column) in enumerate(zip(parents, columns)):
        if column >= 0:
            parts[place] /= scales.deviation[column]
            intercept -= parts[place][0] * scales.mean[column]
        elif parent in dataset.levels:
            parts[place] = parts[place] * dataset.levels[parent] / np.ptp(dataset.levels[parent])
    deviation = float(math.sqrt(variance) * scales.deviation[own])
    return NearestLine([*parts, *of_groups], float(intercept + scales.mean[own]), deviation)
