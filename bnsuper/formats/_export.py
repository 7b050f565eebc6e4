"""What the writers for other programs share: legal names, padded tables, and a layout."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._graphs._dag import topological_order
from .._utils._sizes import check_network_cells
from .._utils._typing import Array, Dag
from .._utils._warnings import listing, warn
from ._description import Description, nearest_plain
from ._spelling import name_characters, to_ascii

_SPELLED_OUT = {"<=": "le_", ">=": "ge_", "<": "lt_", ">": "gt_", "+": "_plus_"}
_COLUMN_WIDTH, _ROW_HEIGHT = 160, 100  # pixels


class Naming(NamedTuple):
    """The names that a format takes for variables, or for states."""

    legal: re.Pattern[str]
    respell: Callable[[str], str]  # its result is legal, at the latest behind an "x"
    key: Callable[[str], str] = str  # no two names may be equal under it

    def names(self, labels: Sequence[Any]) -> list[str]:
        """Name each label. Those that are legal already come first."""
        texts = list(map(str, labels))
        names: dict[int, str] = {}
        n_uses: dict[str, int] = {}
        for i in sorted(range(len(texts)), key=lambda i: not self.legal.fullmatch(texts[i])):
            stem = texts[i] if self.legal.fullmatch(texts[i]) else self.respell(texts[i])
            name = stem = stem if self.legal.fullmatch(stem) else f"x{stem}"
            while self.key(name) in n_uses:
                n_uses[self.key(stem)] += 1
                name = f"{stem}_{n_uses[self.key(stem)]}"
            names[i], n_uses[self.key(name)] = name, 1
        return [names[i] for i in range(len(texts))]


def as_word(text: str, signs: str = "") -> str:
    """Spell a text in ASCII letters, digits, underscores and these signs."""
    spelled = re.sub(r"<=?|>=?|\+", lambda sign: _SPELLED_OUT[sign[0]], to_ascii(text))
    spelled = spelled if re.search(r"[A-Za-z0-9]", spelled) else name_characters(text)
    if "-" not in signs:
        spelled = re.sub(r"(?<![\w.])-(?=\d|inf)", "minus_", spelled)
    return re.sub(rf"[^\w{re.escape(signs)}]+", "_", spelled).strip("_")


def _padded_table(network: Description, variable: int, fewest: int) -> Array:
    """Give each constant in a family a second state, if one is needed, which never occurs."""
    shape = [max(len(network.states[member]), 1) for member in (*network.parents[variable], variable)]
    padded = np.broadcast_to(network.parameters[variable].reshape(shape), [*np.maximum(shape[:-1], fewest), shape[-1]])
    table = padded.reshape(-1, shape[-1])
    return table if shape[-1] >= fewest else np.hstack([table, np.zeros_like(table)])


def _as_tables(kind: str, network: Description) -> Description:
    """Give every variable its exact table, or refuse the network."""
    if inexact := [network.names[i] for i, local in sorted(network.chosen.items()) if not local.is_exactly_plain]:
        raise ValueError(
            f"{kind} holds only tables, and no table gives the models of {listing(inexact)}. Use save, or bin the "
            "measurements with Discretizer before learning."
        )
    if network.cuts:
        raise ValueError(
            f"{kind} cannot hold continuous variables: {listing(network.names[i] for i in network.cuts)}. Use save,"
            " or bin the table with Discretizer before learning."
        )
    tables = list(network.parameters)
    for i, local in network.chosen.items():
        tables[i] = nearest_plain(local, network.names[i]).parameters
        check_network_cells(sum(table.size for table in tables))
    return network._replace(parameters=tables)


def fit_for(kind: str, network: Description, variables: Naming, states: Naming, *, pad: bool = True) -> Description:
    """Return the network as a format can hold it, and warn of each change."""
    network = _as_tables(kind, network)
    fewest, names = 2 if pad else 1, variables.names(network.names)
    padded = [listed or ("unknown",) for listed in network.states]
    state_names = [tuple(states.names(listed if len(listed) >= fewest else (*listed, "unused"))) for listed in padded]
    pairs = [*zip(network.names, names), *(pair for both in zip(network.states, state_names) for pair in zip(*both))]
    if changed := dict.fromkeys((str(label), name) for label, name in pairs if str(label) != name):
        warn(f"Names unfit for other programs were changed, as (old, new): {listing(changed)}. save keeps all.")
    if constants := [label for label, listed in zip(network.names, network.states) if len(listed) < fewest]:
        reason = "pyAgrum needs two states, so these variables were padded with one of probability 0"
        warn(f"{reason if pad else 'These variables have no state, and were given one'}: {listing(constants)}.")
    tables = [_padded_table(network, i, fewest) for i in range(len(names))]
    return Description([*names], [*state_names], network.parents, tables)


def rows_as_text(table: Array) -> list[str]:
    return [" ".join(map(repr, row)) for row in table.tolist()]


def layout(dag: Dag) -> list[tuple[int, int]]:
    """Place each variable below its parents. Without positions, editors draw all nodes on one spot."""
    depths = [0] * len(dag)
    for child in topological_order(dag):
        depths[child] = max((depths[parent] + 1 for parent in dag[child]), default=0)
    n_placed: Counter[int] = Counter()
    positions = []
    for depth in depths:
        positions.append((20 + _COLUMN_WIDTH * n_placed[depth], 20 + _ROW_HEIGHT * depth))
        n_placed[depth] += 1
    return positions
