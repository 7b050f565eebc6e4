"""Making the most of an enumeration that was cut short, when no proof is possible any more."""

import numpy as np

from ..._graphs._dag import nonzero_pairs
from ..._runtime._budget import Budget
from ..._utils._typing import Array, Dag
from ...scores._score import Batches, Score, pad_parents
from .._space import Space
from ._candidates import Candidates, collect, left_align
from ._enumeration import scoring_work

_MOST_CANDIDATES = 200_000


def _ranks(candidates: Candidates) -> Array:
    return np.arange(len(candidates.scores)) - candidates.starts[candidates.children]


def _leading(candidates: Candidates) -> Candidates:
    """Keep each variable's best candidates, and its bare one."""
    keep = _ranks(candidates) <= _MOST_CANDIDATES // candidates.n_variables
    keep[candidates.starts[1:] - 1] = True
    return candidates.select(np.flatnonzero(keep))


def _merge(candidates: Candidates, chunks: list[tuple[Array, Array, Array]]) -> Candidates:
    n = candidates.n_variables
    merged = _leading(collect(n, [(candidates.children, candidates.parents, candidates.scores), *chunks]))
    return merged.restrict(np.arange(n))[0]


def _extend(
    candidates: Candidates, bases: Array, scorer: Score, may_take: Array, size: int
) -> tuple[int, tuple[Array, Array, Array]]:
    """Score the bases with each further parent. Return the number scored, and the sets that beat their base."""
    children, parents = candidates.children[bases], np.ascontiguousarray(candidates.parents[bases, :size])
    options = may_take[children]
    options[np.arange(len(bases))[:, None], parents] = False
    rows, extras = nonzero_pairs(options)
    toggles, scores = extras.astype(np.int32), np.empty(len(rows))
    scorer.score(Batches(children, parents, rows.searchsorted(np.arange(len(bases) + 1)), toggles), scores)
    wins = scores > candidates.scores[bases][rows]
    grown = left_align(np.hstack([parents[rows[wins]], toggles[wins, None]]))
    return len(rows), (children[rows[wins]], grown, scores[wins])


def salvage(candidates: Candidates, scorer: Score, space: Space, dag: Dag, budget: Budget) -> Candidates:
    """Reach larger parent sets by growing only the candidates, and add the families of ``dag``.

    This misses sets whose subsets all lose, but costs a small part of a full enumeration.
    """
    candidates, may_take = _leading(candidates), np.ascontiguousarray(space.allowed.T)
    step = max(scorer.families_per_call // max(int(np.count_nonzero(may_take, axis=1).max()), 1), 1)
    size = max(int(np.count_nonzero(candidates.parents >= 0, axis=1).max()) - 1, 0)
    while size < space.max_parents and not budget.exhausted():
        bases = np.flatnonzero(np.count_nonzero(candidates.parents >= 0, axis=1) == size)
        if not len(bases):
            break
        bases, chunks, turn = bases[np.argsort(_ranks(candidates)[bases], kind="stable")], [], budget.share(0.5)
        n_found = 0
        for first in range(0, len(bases), step):
            n_scored, chunk = _extend(candidates, bases[first : first + step], scorer, may_take, size)
            chunks.append(chunk)
            n_found += len(chunk[0])
            turn.spend(scoring_work(scorer, n_scored, size))
            if turn.exhausted() or n_found > 4 * _MOST_CANDIDATES:
                break
        candidates, size = _merge(candidates, chunks), size + 1
    parents, children = pad_parents(dag), np.arange(len(dag))
    scores = scorer.score_families(children, parents)[0]
    new = scores > candidates.scores[candidates.within(parents)]
    chunks = [(candidates.children, candidates.parents, candidates.scores), (children[new], parents[new], scores[new])]
    return collect(len(dag), chunks)
