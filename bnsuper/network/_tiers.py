"""Laying a picture out by tier: each is a band, and lies wholly above the next."""

from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from .._graphs._arguments import read_tiers, tier_numbers
from .._graphs._dag import topological_order
from .._utils._typing import Dag
from ._labelled import Labelled

_BAND = 'label="", style="rounded,filled", color="#d5dbe1", fillcolor="#fafbfc", margin=6'


def tiers_to_draw(network: Labelled, tiers: Any) -> Mapping[int, int]:
    """Return the tier of each variable that has one."""
    if tiers is None or isinstance(tiers, bool | np.bool_):
        if tiers and not network.tiers:
            raise ValueError(
                "tiers=True needs a network that was learned with Knowledge(tiers=...). Pass the groups themselves, "
                "as in tiers=[['age'], ['dose', 'weight']]."
            )
        return network.tiers if tiers else {}
    return tier_numbers(read_tiers(tiers), network.labels, "tiers")


def upward_edges(dag: Dag, tier_of: Mapping[int, int]) -> set[tuple[int, int]]:
    """Return the edges that end a path from a later tier to an earlier one. They must not steer the layout."""
    latest: dict[int, int] = {}
    for v in topological_order(dag):
        latest[v] = tier_of.get(v, max((latest[u] for u in dag[v]), default=-1))
    return {(u, v) for v in tier_of for u in dag[v] if latest[u] > tier_of[v]}


def band_statements(tier_of: Mapping[int, int], shown: Collection[int]) -> Sequence[str]:
    """An unseen point between two bands keeps them apart, and leaves room for the edges within each."""
    groups: dict[int, list[str]] = {}
    for variable in sorted(set(tier_of).intersection(shown), key=lambda v: (tier_of[v], v)):
        groups.setdefault(tier_of[variable], []).append(f"n{variable}")
    bands = ["; ".join(members) for members in groups.values()]
    statements = [f"subgraph cluster_{k} {{ graph [{_BAND}]; {band} }}" for k, band in enumerate(bands)]
    for k, (upper, lower) in enumerate(pairwise(bands)):
        statements.append(f'gap{k} [label="", shape=point, style=invis, height=0, width=0]')
        statements += [f"{{{upper}}} -> gap{k} [style=invis, weight=0]", f"gap{k} -> {{{lower}}} [style=invis]"]
    return ["newrank=true", "ranksep=0.28", *statements] if statements else []
