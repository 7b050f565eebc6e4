"""Drawing forwards around known values, and likelihood weighting, which needs little memory on any network."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._graphs._dag import topological_order
from .._utils._typing import Array
from .._utils._warnings import warn
from ..models._network import Network
from ._proposal import pick, states_of

_FEWEST_EFFECTIVE = 100  # a probability then has a standard error of up to 0.05


def ancestors_of(model: Network, variables: Iterable[int], forced: Array) -> list[int]:
    """Return the variables and their ancestors, parents first, without the forced ones and what lies behind those."""
    order, found = topological_order(model.dag), set(variables)
    for variable in reversed(order):
        if variable in found and not forced[variable]:
            found.update(model.dag[variable])
    return [variable for variable in order if variable in found and not forced[variable]]


def stratum_of(model: Network, variable: int, values: Mapping[int, Any]) -> Any:
    """Return the row of a variable's parameters that its parents select. Values are arrays that broadcast."""
    stratum: Any = 0
    for parent in model.dag[variable]:
        if not (model.is_continuous[parent] and model.is_continuous[variable]):
            stratum = stratum * model.n_states[parent] + states_of(model, parent, np.asarray(values[parent]))
    return stratum


def inputs_of(model: Network, variable: int, values: Mapping[int, Any], n_rows: int) -> Array:
    """Return what a variable's local model takes. Values are arrays that broadcast."""
    gathered = np.empty((len(model.dag[variable]), n_rows))
    for place, parent in enumerate(model.dag[variable]):
        gathered[place] = values[parent]
    return model.as_inputs(variable, gathered)


def pick_from(table: Array, rows: Array, rng: np.random.RandomState) -> Array:
    """Draw a column from each of these rows of a table of weights."""
    picked, step = np.empty(len(rows), np.min_scalar_type(table.shape[1])), max(2**20 // table.shape[1], 1)
    for chunk in (slice(start, start + step) for start in range(0, len(rows), step)):
        picked[chunk] = pick(table[rows[chunk]], rng.random_sample(len(rows[chunk])))
    return picked


def draw_rest(
    model: Network, values: dict[int, Any], variables: Iterable[int], n_rows: int, rng: np.random.RandomState
) -> None:
    """Add to ``values`` those of ``variables``, listed parents first, that it lacks."""
    for variable in variables:
        if variable not in values:
            drawn = model.local(variable).draw(inputs_of(model, variable, values, n_rows), rng)
            dtype = float if model.is_continuous[variable] else np.min_scalar_type(model.n_states[variable])
            values[variable] = drawn.astype(dtype, copy=False)


def weighted_draws(
    model: Network, known: Mapping[int, float], forced: Array, wanted: Iterable[int], n_rows: int, seed: int
) -> tuple[dict[int, Array], Array]:
    """Return draws of the ``wanted`` variables, and their weights, which sum to 1."""
    wanted, values, log_weights = list(wanted), dict(known), np.zeros(n_rows)
    variables = ancestors_of(model, [*known, *wanted], forced)
    draw_rest(model, values, variables, n_rows, np.random.RandomState(seed))
    for variable in filter(known.__contains__, variables):
        own = np.full(n_rows, known[variable], float)
        log_weights += model.local(variable).log_density(own, inputs_of(model, variable, values, n_rows))
    if log_weights.max() == -np.inf:
        raise ValueError(
            f"None of {n_rows:,} draws agrees with the evidence, which is impossible or needs a larger n_samples."
        )
    weights = np.exp(log_weights - log_weights.max())
    return {variable: np.broadcast_to(values[variable], n_rows) for variable in wanted}, weights / weights.sum()


def effective_size(weights: Array) -> float:
    return float(1 / (weights @ weights))


def warn_if_few(n_effective: float, n_samples: int) -> None:
    if round(n_effective) < _FEWEST_EFFECTIVE:
        warn(
            f"The answer is rough: {n_samples:,} draws gave an effective sample as small as {n_effective:.0f}. Raise "
            "n_samples, or give less evidence.",
            ConvergenceWarning,
        )
