"""Which variables bear on others, given some: d-connection, and the sets to adjust for."""

from collections.abc import Collection, Container, Iterable, Sequence

from .._utils._typing import Dag
from ._dag import children_of


def connected_to(dag: Dag, sources: Iterable[int], given: Container[int]) -> set[int]:
    """Return the sources and all that are d-connected to one of them, without the ``given``, by Shachter's ball."""
    children, pending = children_of(dag), [(source, True) for source in sources]
    visited = set(pending)
    while pending:
        variable, is_from_child = pending.pop()
        is_given = variable in given
        upwards = [(parent, True) for parent in dag[variable]] if is_from_child != is_given else []
        downwards = [] if is_given else [(child, False) for child in children[variable]]
        pending += (steps := {*upwards, *downwards} - visited)
        visited |= steps
    return {variable for variable, _ in visited if variable not in given}


def reached(links: Sequence[Iterable[int]], source: int, avoiding: int | None = None) -> set[int]:
    """Return the source and all that the links lead to. Parents give its ancestors, and children its descendants."""
    found, pending = {source}, [source]
    while pending:
        pending += (steps := set(links[pending.pop()]) - found - {avoiding})
        found |= steps
    return found


def causal_nodes(dag: Dag, treatment: int, outcome: int) -> set[int]:
    """Return the variables on the directed paths from the treatment to the outcome, without the treatment."""
    return reached(children_of(dag), treatment) & reached(dag, outcome) - {treatment}


def optimal_adjustment(dag: Dag, treatment: int, outcome: int) -> tuple[int, ...] | None:
    """Return the set of Henckel, Perković and Maathuis (2022), or None if no directed path leads to the outcome."""
    if not (on_paths := causal_nodes(dag, treatment, outcome)):
        return None
    return tuple(sorted({parent for v in on_paths for parent in dag[v]} - on_paths - {treatment}))


def is_adjustment(dag: Dag, treatment: int, outcome: int, given: Collection[int]) -> bool:
    """Apply the adjustment criterion of Shpitser, VanderWeele and Robins (2010)."""
    on_paths, children = causal_nodes(dag, treatment, outcome), children_of(dag)
    if not all(reached(children, v).isdisjoint(given) for v in on_paths):
        return False
    cut = [tuple(u for u in parents if u != treatment or v not in on_paths) for v, parents in enumerate(dag)]
    return outcome not in connected_to(cut, [treatment], given)


def without_edges(dag: Dag, out_of: Container[int] = (), into: Container[int] = ()) -> Dag:
    return [() if v in into else tuple(u for u in parents if u not in out_of) for v, parents in enumerate(dag)]


def reached_from(links: Sequence[Iterable[int]], sources: Iterable[int]) -> set[int]:
    """As `reached`, from several sources."""
    return set().union(*(reached(links, source) for source in sources))


def bearing_on(dag: Dag, outcome: int, given: Collection[int], kept: Collection[int]) -> set[int]:
    """Drop from ``given`` those that say nothing of the outcome once the others and the ``kept`` are known."""
    left = {*given, *kept}
    for variable in sorted(left.difference(kept)):
        if variable not in connected_to(dag, [outcome], left - {variable}):
            left.remove(variable)
    return left.intersection(given)


def observed_adjustment(
    dag: Dag, treatment: int, outcome: int, hidden: Collection[int], kept: Collection[int] = ()
) -> tuple[int, ...] | None:
    """Return a set that closes every back door, holds the ``kept`` and none of the ``hidden``, if there is one.

    If any does, the observed ancestors do (van der Zander, Liśkiewicz and Textor, 2019).
    """
    barred = {outcome, *hidden, *reached(children_of(dag), treatment)}
    given = reached_from(dag, [treatment, outcome, *kept]) - barred
    if outcome in connected_to(without_edges(dag, [treatment]), [treatment], given):
        return None
    return tuple(sorted(bearing_on(dag, outcome, given, [treatment, *kept])))


def open_path(dag: Dag, source: int, target: int, given: Container[int]) -> list[int]:
    """Return the variables along a shortest walk that d-connects the two, which must exist."""
    children, walks = children_of(dag), {(source, True): [source]}
    for variable, is_from_child in (pending := list(walks)):
        if variable == target:
            return walks[variable, is_from_child]
        upwards = [(parent, True) for parent in dag[variable]] if is_from_child != (variable in given) else []
        for step in upwards + [(child, False) for child in children[variable] if variable not in given]:
            if step not in walks:
                walks[step] = [*walks[variable, is_from_child], step[0]]
                pending.append(step)
    raise AssertionError("No path is open.")
