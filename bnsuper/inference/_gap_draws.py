"""Drawing the unknown values of many rows, each from its own posterior."""

from dataclasses import replace

import numpy as np

from .._utils._typing import Array
from ..models._network import Network
from ._ancestors import Ancestry
from ._groups import find_groups
from ._mixed_engine import warn_if_rough
from ._points import FOR_MEANS, weigh_group


def draw_gaps(model: Network, values: Array, wanted: Array, n_draws: int) -> Array:
    """Return (variable, row, draw), with the gaps of the ``wanted`` variables filled. An impossible row keeps them.

    Every row uses the same random numbers, so its draws do not depend on the other rows.
    """
    drawn, is_unknown = values[:, :, None].repeat(n_draws, axis=2), np.isnan(values)
    if not is_unknown[wanted].any():
        return drawn
    ancestry, n_effective = Ancestry.of(model.dag), np.full(values.shape[1], np.inf)
    network = replace(model, chosen={variable: model.local(variable) for variable in range(len(model.dag))})
    for group, rows in find_groups(network, ancestry.order, is_unknown, ancestry.mark(~is_unknown | wanted[:, None])):
        if not wanted[list(group.unknown)].any():
            continue
        levels = (np.random.RandomState(group.unknown[0]).permutation(n_draws) + 0.5) / n_draws
        for found in weigh_group(group, values, rows, FOR_MEANS):
            (possible,) = np.nonzero(found.log_totals > -np.inf)
            ladder = np.where(found.log_totals[found.owner] > -np.inf, found.shares, 0).cumsum()
            picked = ladder.searchsorted(np.arange(len(possible))[:, None] + levels)
            for variable in group.unknown:
                drawn[variable, found.rows[possible]] = found.values[variable][picked]
            n_effective[found.rows] = np.minimum(n_effective[found.rows], found.n_effective)
    warn_if_rough(n_effective)
    return drawn
