"""Taking the units' levels out of a table, so that its residuals are independent if the model is right.

An estimated offset has absorbed some of its unit's errors. One that is drawn from its posterior has not, on average.
"""

import numpy as np

from .._utils._typing import Array
from ..inference._guarding import family_in
from ..models._local import LocalModel
from ..models._network import Network
from ..models._shrunken import draw_offsets, with_true_offsets
from ..network._labelled import Labelled
from ..network._units import within_units

_N_STEPS, _N_ROUNDS = 30, 4  # of Metropolis; in each round the steps shrink from the offsets' spread to their doubt


def _drawn(local: LocalModel, own: Array, inputs: Array, weights: Array, n_units: int) -> LocalModel:
    assert local.offsets is not None
    rng, spread, units = np.random.RandomState(0), local.offsets.spread, inputs[-1].astype(np.int64)

    def log_posterior(offsets: Array) -> Array:
        with np.errstate(all="ignore"):  # far values overflow
            logs = np.fmax(with_true_offsets(local, offsets).log_density(own, inputs), -1e100)
        return np.bincount(units, weights * logs, n_units) - (offsets.reshape(n_units, -1) ** 2).sum(1) / 2 / spread**2

    offsets = draw_offsets(local, n_units, rng)
    present, finest = log_posterior(offsets), (local.offsets.doubt or n_units**0.5 / weights.sum() ** 0.5) / spread
    for size in np.tile(np.geomspace(1, min(finest / 2, 0.5), _N_STEPS), _N_ROUNDS):
        proposed = offsets + size * draw_offsets(local, n_units, rng)
        logs = log_posterior(proposed)
        is_taken = logs + rng.exponential(size=n_units) > present
        offsets[is_taken], present[is_taken] = proposed[is_taken], logs[is_taken]
    return with_true_offsets(local, offsets)


def with_levels_drawn(network: Labelled, values: Array, is_judged: Array, weights: Array) -> Network:
    """The last row of ``values`` numbers the table's own units. ``is_judged`` marks the rows of each family."""
    assert network.units is not None
    model, families = within_units(network).model, dict(network.units.families)
    for child, local in families.items():
        if len(rows := np.flatnonzero(is_judged[child])) and local.offsets and local.offsets.spread:
            family = family_in(model, child, values, rows)
            families[child] = _drawn(local, *family, weights[rows], int(values[-1].max()) + 1)
    return within_units(network, families).model
