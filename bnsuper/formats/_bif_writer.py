"""Writing the part of BIF that pyAgrum, pgmpy and bnlearn all read alike."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._utils._typing import Array
from .._utils._warnings import listing, warn
from ._description import Description
from ._spelling import name_characters, to_ascii

# pyAgrum takes only ASCII, no keyword for a name, and nothing that begins like a fraction, as 1.5 and 1e do.
_NO_KEYWORD = r"(?!(network|variable|probability|property|type|discrete|default|table)\Z)"
_WORD = r"(\d+(?![eE]))?[A-Za-z_][\w.%?-]*"
_VARIABLE = re.compile(_NO_KEYWORD + _WORD, re.ASCII)
_STATE = re.compile(_NO_KEYWORD + rf"(-?\d+|{_WORD})", re.ASCII)
_SPELLED_OUT = {"<=": "le_", ">=": "ge_", "<": "lt_", ">": "gt_", "+": "_plus_"}


def _respell(text: str, legal: re.Pattern[str]) -> str:
    spelled = re.sub(r"<=?|>=?|\+", lambda sign: _SPELLED_OUT[sign[0]], to_ascii(text))
    spelled = spelled if re.search(r"[A-Za-z0-9]", spelled) else name_characters(text)
    text = re.sub(r"[^\w.%?-]+", "_", spelled).strip("_")
    return text if legal.fullmatch(text) else f"x{text}"


def _legal_names(labels: Sequence[Any], legal: re.Pattern[str], key: Callable[[str], str]) -> list[str]:
    """Name each label, with no two names equal under ``key``. Those that are legal already come first."""
    names: dict[int, str] = {}
    n_uses: dict[str, int] = {}
    for i in sorted(range(len(labels)), key=lambda i: not legal.fullmatch(str(labels[i]))):
        name = stem = str(labels[i]) if legal.fullmatch(str(labels[i])) else _respell(str(labels[i]), legal)
        while key(name) in n_uses:
            n_uses[key(stem)] += 1
            name = f"{stem}_{n_uses[key(stem)]}"
        names[i], n_uses[key(name)] = name, 1
    return [names[i] for i in range(len(labels))]


def _padded_table(network: Description, variable: int) -> Array:
    """Give each constant in a family a second state, which never occurs."""
    shape = [max(len(network.states[member]), 1) for member in (*network.parents[variable], variable)]
    padded = np.broadcast_to(network.parameters[variable].reshape(shape), [*np.maximum(shape[:-1], 2), shape[-1]])
    table = padded.reshape(-1, shape[-1])
    return table if shape[-1] > 1 else np.hstack([table, np.zeros_like(table)])


def _lines(names: list[str], states: list[list[str]], network: Description) -> Iterator[str]:
    yield "network unknown {\n}"
    for name, listed in zip(names, states):
        yield f"variable {name} {{\n  type discrete [ {len(listed)} ] {{ {', '.join(listed)} }};\n}}"
    for i, parents in enumerate(network.parents):
        given = f" | {', '.join(names[parent] for parent in parents)}" if parents else ""
        yield f"probability ( {names[i]}{given} ) {{"
        configurations = itertools.product(*(states[parent] for parent in parents))
        for configuration, row in zip(configurations, _padded_table(network, i).tolist()):
            yield f"  {'(' + ', '.join(configuration) + ')' if parents else 'table'} {', '.join(map(repr, row))};"
        yield "}"


def write_bif(network: Description) -> str:
    if network.cuts:
        raise ValueError(
            f"BIF cannot hold continuous variables: {listing(network.names[i] for i in network.cuts)}. Use save, or "
            "bin the table with Discretizer before learning."
        )
    states = dict(zip(network.names, network.states))
    names = _legal_names(list(states), _VARIABLE, str.lower)  # pgmpy ignores the case of variables
    padded = [listed or ("unknown",) for listed in states.values()]
    padded = [listed if len(listed) > 1 else (*listed, "unused") for listed in padded]
    state_names = [_legal_names(listed, _STATE, str) for listed in padded]
    pairs = [*zip(states, names), *(pair for both in zip(states.values(), state_names) for pair in zip(*both))]
    if changed := dict.fromkeys((str(label), name) for label, name in pairs if str(label) != name):
        warn(f"Names unfit for other programs were changed, as (old, new): {listing(changed)}. save keeps all.")
    if constants := [label for label, listed in states.items() if len(listed) < 2]:
        warn(
            f"pyAgrum needs two states, so these variables were padded with one of probability 0: {listing(constants)}."
        )
    return "\n".join(_lines(names, state_names, network)) + "\n"
