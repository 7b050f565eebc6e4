"""Projecting the cost of an enumeration by random probes (Knuth, 1975)."""

from collections.abc import Iterator

import numpy as np

from ..._utils._typing import Array
from ...scores._score import Families, Score
from ._candidates import left_align

_N_PROBES, _N_FITTED_PROBES = 300, 20  # the second where a family may cost a fit


def project_levels(
    scorer: Score, families: Families, parents: Array, optional: Array, ceilings: Array, max_parents: int, margin: float
) -> Iterator[float]:
    """Estimate how many sets of each further size would be scored, from those that may still grow.

    A probe grows one of them by random parents. It sees only some of its subsets, so the estimates run high.
    """
    rng, n_sets = np.random.default_rng(0), len(parents)
    n_probes = _N_FITTED_PROBES if scorer.fitting_work(families.children, 1).any() else _N_PROBES
    drawn = rng.integers(n_sets, size=n_probes)
    families, parents, weights = (
        Families(*(field[drawn] for field in families)),
        parents[drawn],
        np.full(n_probes, n_sets / n_probes),
    )
    room = np.full(n_probes, np.inf)
    while len(weights):
        children, each, sizes = families.children, np.arange(len(weights)), np.count_nonzero(parents >= 0, axis=1)
        options = np.hstack([optional[children], np.zeros((len(children), 1), np.bool_)])
        options[each[:, None], parents] = False
        extras = (options * rng.random(options.shape)).argmax(axis=1).astype(np.int32)
        n_members = np.count_nonzero((parents >= 0) & optional[children[:, None], parents], axis=1)
        weights = weights * options.sum(axis=1) / (n_members + 1)
        alive = (weights > 0) & (scorer.n_states[extras] < room) & (sizes < max_parents)
        yield float(weights[alive].sum())
        if not alive.any():
            break
        families, weights, extras = Families(*(field[alive] for field in families)), weights[alive], extras[alive]
        parents, children = left_align(np.hstack([parents[alive], extras[:, None]])), families.children
        scores, statistics = scorer.score_families(children, parents)
        best, without = np.maximum(families.best, scores), families.statistics[:, None]
        families = Families(children, families.n_configurations * scorer.n_states[extras], statistics, best)
        to_beat = families._replace(best=best + scorer.edge_penalty * (sizes[alive] + 2))
        room = scorer.room_to_grow(to_beat, ceilings[children], extras[:, None], without, margin)
        room[parents.shape[1] >= scorer.most_parents] = 0
