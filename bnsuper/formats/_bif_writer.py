"""Writing the part of BIF that pyAgrum, pgmpy and bnlearn all read alike."""

import itertools
import re
from collections.abc import Iterator
from functools import partial

from ._description import Description
from ._export import Naming, as_word, fit_for

# pyAgrum takes only ASCII, no keyword for a name, and nothing that begins like a fraction, as 1.5 and 1e do.
_NO_KEYWORD = r"(?!(network|variable|probability|property|type|discrete|default|table)\Z)"
_WORD = r"(\d+(?![eE]))?[A-Za-z_][\w.%?-]*"
_respell = partial(as_word, signs=".%?-")
_VARIABLES = Naming(re.compile(_NO_KEYWORD + _WORD, re.ASCII), _respell, str.lower)  # pgmpy ignores their case
_STATES = Naming(re.compile(_NO_KEYWORD + rf"(-?\d+|{_WORD})", re.ASCII), _respell)


def _lines(network: Description) -> Iterator[str]:
    names, states = list(map(str, network.names)), network.states
    yield "network unknown {\n}"
    for name, listed in zip(names, states):
        yield f"variable {name} {{\n  type discrete [ {len(listed)} ] {{ {', '.join(listed)} }};\n}}"
    for i, parents in enumerate(network.parents):
        given = f" | {', '.join(names[parent] for parent in parents)}" if parents else ""
        yield f"probability ( {names[i]}{given} ) {{"
        configurations = itertools.product(*(states[parent] for parent in parents))
        for configuration, row in zip(configurations, network.parameters[i].tolist()):
            yield f"  {'(' + ', '.join(configuration) + ')' if parents else 'table'} {', '.join(map(repr, row))};"
        yield "}"


def write_bif(network: Description) -> str:
    return "\n".join(_lines(fit_for("BIF", network, _VARIABLES, _STATES))) + "\n"
