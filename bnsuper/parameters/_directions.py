"""The directions that no v-structure gives, but that a curve or a shaped error does."""

import math
from collections.abc import Collection

import numpy as np

from .._graphs._meek import to_cpdag_given
from .._graphs._reversal import Reverser
from ..models._network import Network
from ..scores._score import Score, pad_parents

# Two models that are each a little wrong differ by chance, by an amount that grows with the root of the rows.
_LEAST_MARGIN, _MARGIN_PER_ROOT = 10.0, 0.7


def reversal_losses(
    model: Network, settled: Collection[tuple[int, int]], scorer: Score
) -> dict[tuple[int, int], float]:
    """Return, for each open edge between measurements, the least that a nearby equivalent DAG loses by reversing it."""
    dag, shaped = model.dag, {variable for variable in model.chosen if model.is_continuous[variable]}
    if not shaped:
        return {}
    pattern = to_cpdag_given(dag, settled)
    edges = [(u, v) for v, parents in enumerate(dag) for u in parents if pattern[v, u]]
    losses = {(u, v): math.inf for u, v in edges if model.is_continuous[u] and model.is_continuous[v]}
    reverser = Reverser(dag, pattern)
    rivals = [reverser.reverse(u, v, is_eager) for u, v in losses for is_eager in (False, True)]
    needed = (changes for changes in rivals if not shaped.isdisjoint(changes))
    families = list({family for changes in needed for v in changes for family in ((v, changes[v]), (v, dag[v]))})
    if not families:
        return {}
    children, parents = np.array([v for v, _ in families]), pad_parents([sorted(listed) for _, listed in families])
    is_legal, found = scorer.is_legal(children, parents), np.full(len(families), -np.inf)
    found[is_legal] = scorer.score_families(children[is_legal], parents[is_legal])[0]
    scores = dict(zip(families, found.tolist()))
    for changes in rivals:
        loss = 0 if shaped.isdisjoint(changes) else sum(scores[v, dag[v]] - scores[v, changes[v]] for v in changes)
        for edge in losses.keys() & {(u, v) for u in changes for v in changes[u]}:
            losses[edge] = min(losses[edge], loss if math.isfinite(loss) else 0)  # no score is no evidence
    return losses


def shaped_edges(
    model: Network, settled: Collection[tuple[int, int]], scorer: Score, n_samples: float
) -> list[tuple[int, int]]:
    margin = _LEAST_MARGIN + _MARGIN_PER_ROOT * math.sqrt(n_samples)
    return [edge for edge, loss in reversal_losses(model, settled, scorer).items() if loss > margin]
