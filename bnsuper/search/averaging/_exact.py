"""The sum over all DAGs: one block that holds every variable."""

from typing import NamedTuple

import numpy as np

from ..._utils._typing import Array, Dag
from ._blocks import Tables, draw, make_tables, tabulate, weigh_non_descendants
from ._pool import Pool, to_dags

MOST_VARIABLES = 16
MARGIN = 45.0  # a million parent sets that lose this much to a subset have a probability below 1e-13 together


class ExactPosterior(NamedTuple):
    pool: Pool

    def _tabulate(self) -> tuple[Pool, Tables]:
        # Unpickling may have left the arrays read-only.
        pool, n = Pool(*map(np.array, self.pool)), len(self.pool.options)
        tables = make_tables(pool, n, MARGIN)
        tabulate(pool, tables, np.arange(n), np.zeros(n, np.int64))
        return pool, tables

    def edge_probabilities(self) -> Array:
        (pool, tables), n = self._tabulate(), len(self.pool.options)
        non_descendants, probabilities = np.zeros((n, 1 << n)), np.zeros((n, n))
        weigh_non_descendants(tables, np.zeros(1 << n), non_descendants)
        for child, (sums, exponents) in enumerate(zip(tables.sums, tables.sum_exponents)):
            subsets = np.flatnonzero(non_descendants[child])
            for parent in pool.options[child][pool.options[child] >= 0].tolist():
                without = subsets & ~(1 << parent)
                lacking = sums[without] / sums[subsets] * np.exp(exponents[without] - exponents[subsets])
                probabilities[parent, child] = (non_descendants[child, subsets] * (1 - lacking)).sum()
        return probabilities.clip(0, 1)

    def sample(self, n_dags: int, seed: int) -> list[Dag]:
        (pool, tables), n = self._tabulate(), len(self.pool.options)
        states, block, scores, stream = np.zeros((n_dags, n), np.int64), np.arange(n), np.zeros(n), np.array([seed, 0])
        for state in states:
            draw(pool, tables, block, state, scores, stream)
        return to_dags(pool.options, states)
