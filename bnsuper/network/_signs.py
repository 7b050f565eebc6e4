"""The sign of an edge: whether more of the parent goes with more of the child, with the other parents held."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from .._graphs._dag import topological_order
from .._utils._typing import Array
from ..data._columns import plain
from ..data._intervals import are_intervals
from ..data._kinds import as_float, is_measurable
from ..inference._weighting import draw_rest, inputs_of
from ._labelled import Labelled

_N_DRAWS, _N_ROWS, _PARENT_LEVELS = 2000, 200, np.linspace(0.05, 0.95, 10)
_CHILD_SCORES = np.array([-1.5, -0.5, 0.5, 1.5])  # four, since the median of a count or a pile may not move at all
_MOST_AGAINST = 0.1  # the share of all the movement that may go the other way
_ANSWERS = {"no": 0, "yes": 1, "false": 0, "true": 1}


def _ranks(network: Labelled, variable: int) -> Array | None:
    """Return a number for each state, if the states have an order."""
    states, dtype = network.states[network.labels[variable]], network.dtypes.get(variable)
    if len(states) < 2:
        return None
    if variable in network.model.levels:
        return network.model.levels[variable]
    if isinstance(dtype, pd.CategoricalDtype):
        return np.array([list(map(plain, dtype.categories)).index(state) for state in states], float)
    if are_intervals(states):
        return np.argsort(np.argsort([state.left for state in states])).astype(float)
    if all(is_measurable(state) or isinstance(state, bool) for state in states):
        return np.array(list(map(as_float, states)))
    answers = [_ANSWERS.get(str(state).strip().lower()) for state in states]
    return None if None in answers else np.array(answers, float)


def _sign(network: Labelled, parent: int, child: int, drawn: dict[int, Array]) -> int:
    model, local = network.model, network.model.local(child)
    of_parent, of_child = (np.empty(0) if model.is_continuous[v] else _ranks(network, v) for v in (parent, child))
    if of_parent is None or of_child is None:
        return 0
    if model.is_continuous[parent]:
        grid = np.quantile(drawn[parent], _PARENT_LEVELS)
    else:  # a state counts however rare it is, unless there are so many that the rare ones would be mostly noise
        grid = of_parent.argsort()
        if len(grid) > len(_PARENT_LEVELS):
            grid = grid[np.quantile(grid.argsort()[drawn[parent]], _PARENT_LEVELS).round().astype(np.int64)]
    columns = {u: np.tile(drawn[u][:_N_ROWS], len(grid)) for u in model.dag[child]} | {parent: grid.repeat(_N_ROWS)}
    inputs = inputs_of(model, child, columns, len(grid) * _N_ROWS)
    if model.is_continuous[child]:
        heights = sum(local.at_scores(np.full(inputs.shape[1], score), inputs) for score in _CHILD_SCORES)
    else:
        heights = local.probabilities(inputs) @ of_child
    moves = np.diff(np.reshape(heights, (len(grid), _N_ROWS)), axis=0)
    rise, fall = moves.clip(0).sum(), -moves.clip(None, 0).sum()
    return int(np.sign(rise - fall)) if min(rise, fall) <= _MOST_AGAINST * (rise + fall) else 0


def edge_signs(network: Labelled, edges: Iterable[tuple[int, int]]) -> dict[tuple[int, int], int]:
    """Give each edge 1 or -1, or 0 if it bends back, depends on another parent, or has an end without an order."""
    drawn: dict[int, Array] = {}
    draw_rest(network.model, drawn, topological_order(network.dag), _N_DRAWS, np.random.RandomState(0))
    return {(parent, child): _sign(network, parent, child, drawn) for parent, child in edges}
