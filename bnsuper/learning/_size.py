"""Keeping a search within the limit on the cells of a whole network."""

import math

from .._runtime._budget import Budget
from .._runtime._random import Rng
from .._utils._limits import MAX_NETWORK_CELLS, MAX_TABLE_CELLS
from .._utils._typing import Dag
from .._utils._warnings import warn
from ..data._dataset import Dataset
from ..parameters._fitting import count_cells
from ..scores._score import Score
from ..search._space import Result, Search, Space


def fits_in_cells(dag: Dag, dataset: Dataset, scorer: Score) -> bool:
    """The second count must choose each family's kind, and is seldom needed."""
    return (
        sum(count_cells(dag, dataset)) <= MAX_NETWORK_CELLS
        or sum(count_cells(scorer.plain_families(dag), dataset)) <= MAX_NETWORK_CELLS
    )


def within_size(search: Search, dataset: Dataset) -> Search:
    """If a search's DAG would not fit, search again with an equal share of the cells for each table."""

    def limited(scorer: Score, space: Space, start: Dag | None, budget: Budget, rng: Rng) -> Result:
        result = search(scorer, space, start, budget, rng)
        if not fits_in_cells(result.dag, dataset, scorer):
            required = scorer.plain_families(space.required)
            share = (MAX_NETWORK_CELLS - sum(count_cells(required, dataset))) // len(result.dag)
            warn(
                f"The best network found would pass the limit of {MAX_NETWORK_CELLS:,} cells, so the search was "
                f"repeated with {share:,} for each table, and proves nothing. Set max_parents, or merge states."
            )
            scorer.limit_cells(min(share, MAX_TABLE_CELLS - 1))
            result = search(scorer, space, None, budget, rng)
        # The limit stays with the scorer, and so also binds any later stage that shares it.
        return result._replace(gap=math.inf, is_optimal=False) if scorer.most_cells < MAX_TABLE_CELLS else result

    return limited
