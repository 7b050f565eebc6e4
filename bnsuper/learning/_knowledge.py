"""Prior knowledge of edges: as the user states it, and as positions in one table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._graphs._arguments import as_adjacency, as_collection, positions_of, read_pairs, read_tiers, tier_numbers
from .._graphs._dag import check_acyclic, labelled_edges, to_adjacency, to_dag
from .._utils._checks import is_integer
from .._utils._typing import Array, Dag, Label
from .._utils._warnings import listing


def _as_pair(link: Any) -> Any:
    """Hold (source, target, lag) as ((source, lag), target)."""
    has_lag = isinstance(link, tuple | list) and len(link) == 3 and is_integer(link[2]) and link[2] >= 0
    return ((link[0], int(link[2])), link[1]) if has_lag else link


@dataclass(frozen=True, init=False)
class Knowledge:
    """What is known of the edges before any data is seen.

    Pass it to an estimator as ``knowledge``. Names and contradictions are checked at ``fit``. For a
    `TimeSeriesLearner`, an edge may also be a triple (source, target, lag).

    Parameters
    ----------
    required : list of pairs, default=()
        The (parent, child) edges that the result must have. They join any super-structure.
    forbidden : list of pairs, default=()
        The edges that it must not have. Forbidding a → b leaves b → a allowed.
    tiers : list of lists, default=()
        Groups of variables, earliest first. No edge runs from a later group to an earlier one. A
        variable in no group is free.
    unconfounded : list of labels, default=()
        The variables that have no hidden cause, as a randomised treatment has none. Only `HiddenCauseLearner` ever
        gives a variable one. To say that it has no other cause either, also put it alone in the first tier.

    Examples
    --------
    >>> from bnsuper import COSPlus, Knowledge
    >>> from bnsuper.datasets import load_asia
    >>> knowledge = Knowledge(required=[("asia", "tub")], tiers=[["smoke"], ["lung", "bronc"]])
    >>> model = COSPlus(knowledge=knowledge).fit(load_asia().sample(5000, random_state=0))
    >>> {("asia", "tub"), ("smoke", "lung")} <= set(model.edges_)
    True
    """

    required: tuple[tuple[Label, Label], ...]
    forbidden: tuple[tuple[Label, Label], ...]
    tiers: tuple[tuple[Label, ...], ...]
    unconfounded: tuple[Label, ...]

    def __init__(
        self,
        required: Iterable[Any] = (),
        forbidden: Iterable[Any] = (),
        tiers: Iterable[Iterable[Any]] = (),
        *,
        unconfounded: Iterable[Any] = (),
    ) -> None:
        for name, pairs in (("required", required), ("forbidden", forbidden)):
            object.__setattr__(self, name, tuple(read_pairs(map(_as_pair, as_collection(pairs, name, "pairs")), name)))
        object.__setattr__(self, "tiers", read_tiers(tiers))
        object.__setattr__(self, "unconfounded", tuple(as_collection(unconfounded, "unconfounded", "labels")))


class Constraints(NamedTuple):
    required: Dag
    forbidden: Array | None  # [parent, child]; None without knowledge, which then costs nothing
    tiers: tuple[tuple[int, int], ...] = ()  # (variable, tier), for pictures; ``forbidden`` enforces them
    unconfounded: tuple[int, ...] = ()

    def is_one_way(self, parent: int, child: int) -> bool:
        return self.forbidden is not None and (parent in self.required[child] or bool(self.forbidden[child, parent]))

    def settled_edges(self, dag: Dag) -> list[tuple[int, int]]:
        return [(u, v) for v, parents in enumerate(dag) for u in parents if self.is_one_way(u, v)]


def _against_tiers(tier_of: Mapping[int, int], n_variables: int) -> Array:
    tiers = np.array([tier_of.get(variable, np.nan) for variable in range(n_variables)])
    return tiers[:, None] > tiers


def moved(constraints: Constraints | None, places: Sequence[int], n_variables: int) -> Constraints | None:
    """Renumber the variables. Those whose place is -1 drop out."""
    if constraints is None or constraints.forbidden is None:
        return None
    old = np.flatnonzero(np.array(places) >= 0)
    new = np.array(places)[old]
    required, forbidden = np.zeros((2, n_variables, n_variables), np.bool_)
    required[np.ix_(new, new)] = to_adjacency(constraints.required)[np.ix_(old, old)]
    forbidden[np.ix_(new, new)] = constraints.forbidden[np.ix_(old, old)]
    tiers = tuple((int(places[variable]), tier) for variable, tier in constraints.tiers if places[variable] >= 0)
    unconfounded = tuple(int(places[variable]) for variable in constraints.unconfounded if places[variable] >= 0)
    return Constraints(to_dag(required), forbidden, tiers, unconfounded)


def with_advice(
    own: Constraints, advice: Constraints | None, labels: Sequence[Label], max_parents: int | None
) -> Constraints:
    """Add an outer search's constraints, but for the required edges that ``max_parents`` has no room for."""
    if advice is None or advice.forbidden is None:
        return own
    required = []
    for child, (kept, wanted) in enumerate(zip(own.required, advice.required)):
        room = None if max_parents is None else max(max_parents - len(kept), 0)
        required += [(labels[parent], labels[child]) for parent in [*kept, *sorted({*wanted} - {*kept})[:room]]]
    forbidden = advice.forbidden if own.forbidden is None else advice.forbidden | own.forbidden
    marks = own.tiers or advice.tiers, own.unconfounded + advice.unconfounded
    return resolve([Knowledge(required)], labels, Constraints([()] * len(labels), forbidden, *marks))


def resolve(statements: Sequence[Knowledge], labels: Sequence[Label], earlier: Constraints | None) -> Constraints:
    """Combine knowledge with that of earlier Pipeline steps, or name a contradiction."""
    earlier = earlier or Constraints([()] * len(labels), None)
    if not statements:
        return earlier
    required = to_adjacency(earlier.required)
    forbidden = np.zeros_like(required) if earlier.forbidden is None else earlier.forbidden.copy()
    tiers, unconfounded = earlier.tiers, earlier.unconfounded
    for knowledge in statements:
        tier_of = tier_numbers(knowledge.tiers, labels, "knowledge")
        tiers = tuple(tier_of.items()) or tiers
        unconfounded += tuple(positions_of(knowledge.unconfounded, labels, "knowledge"))
        required |= as_adjacency(knowledge.required, labels, "knowledge")
        forbidden |= as_adjacency(knowledge.forbidden, labels, "knowledge") | _against_tiers(tier_of, len(labels))
    if both := labelled_edges(required & forbidden, labels):
        raise ValueError(f"knowledge requires edges that it also forbids, by name or by its tiers: {listing(both)}.")
    dag = to_dag(required)
    check_acyclic(dag, labels, "The graph of required edges")
    return Constraints(dag, forbidden, tiers, unconfounded)
