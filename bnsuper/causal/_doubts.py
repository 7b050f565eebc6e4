"""Allowing for the graph: the rivals that turn an edge round, and the graphs that other rows would have given."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from .._utils._typing import Dag
from ._answers import Answer, Answers, Contrast, Part
from ._directions import turned_edges
from ._graphs import Draws
from ._intervals import Spread, quantile
from ._recipes import Unidentified

# An edge is open if this share of the drawn graphs turn it round, and enough of them for that not to be chance.
_LEAST_DISSENT, _LEAST_DISSENTERS = 0.05, 2.5


class Limits(NamedTuple):
    estimate: float
    low: float
    high: float


class Doubts:
    def __init__(
        self, answers: Answers, others: list[Dag], draws: Draws, causes: Collection[int], level: float
    ) -> None:
        """``others`` are DAGs that the data cannot tell from the model's own."""
        self._answers, self._dag, self._causes, self._level = answers, answers.graph.dag, causes, level
        self._shares = [(dag, 1 / len(group) / len(draws)) for group in draws for dag in group]
        least = max(_LEAST_DISSENT, _LEAST_DISSENTERS / max(len(draws), 10))
        candidates = [
            dag for dag in (*others, *self._dissenters(least)) if self._turned(dag) and answers.disagrees(dag)
        ]
        distinct: dict[frozenset[tuple[int, int]], Dag] = {}
        for dag in candidates:
            distinct.setdefault(frozenset(self._turned(dag)), dag)
        self.rivals, self.open_edges = list(distinct.values()), sorted(set().union(*distinct))

    def _turned(self, dag: Dag) -> set[tuple[int, int]]:
        return turned_edges(self._dag, dag, self._causes)

    def _dissenters(self, least_share: float) -> Iterator[Dag]:
        """For each edge that many drawn graphs turn round, yield the nearest of those graphs."""
        turned = [(self._turned(dag), dag, share) for dag, share in self._shares]
        turned = [each for each in turned if each[0] and self._answers.disagrees(each[1])]
        for edge in sorted(set().union(*(edges for edges, _, _ in turned))):
            against = [each for each in turned if edge in each[0]]
            if sum(share for _, _, share in against) >= least_share:
                yield min(against, key=lambda each: len(each[0]))[1]

    def ways(self, part: Part) -> Iterator[tuple[Dag, Answer]]:
        """Yield the answer under the model's own DAG, and under each rival that identifies one."""
        for dag in (self._dag, *self.rivals):
            with suppress(Unidentified):
                yield dag, part(dag)

    def limits_of(self, spread: Spread) -> Limits:
        return Limits(spread.value, spread.quantile((1 - self._level) / 2), spread.quantile((1 + self._level) / 2))

    def limits(self, part: Part, place: int, measure: Callable[[Contrast], Spread]) -> Limits | None:
        """Span the intervals of all the ways, and that of the drawn graphs together."""
        if (own := part(self._dag).contrasts[place]) is None:
            return None
        contrasts = (answer.contrasts[place] for _, answer in self.ways(part))
        ends = [end for contrast in contrasts if contrast for end in self.limits_of(measure(contrast))[1:]]
        mixture: dict[Spread, float] = defaultdict(float)
        for dag, share in self._distinct_draws():
            with suppress(Unidentified):
                if contrast := part(dag).contrasts[place]:
                    mixture[measure(contrast)] += share
        ends += [quantile(mixture, (1 + sign * self._level) / 2) for sign in (-1, 1) if mixture]
        return Limits(measure(own).value, min(ends), max(ends))

    def _distinct_draws(self) -> Iterator[tuple[Dag, float]]:
        shares: dict[tuple[tuple[int, ...], ...], float] = defaultdict(float)
        for dag, share in self._shares:
            shares[tuple(dag)] += share
        return ((list(dag), share) for dag, share in shares.items())
