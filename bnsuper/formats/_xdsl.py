"""XDSL, the format of GeNIe and SMILE."""

import re
from collections.abc import Iterator, Sequence
from xml.sax.saxutils import escape

from .._graphs._dag import nearest_order
from .._utils._typing import Array
from ._description import Description
from ._draft import Draft, Family, outcomes, probabilities
from ._export import Naming, as_word, fit_for, layout, rows_as_text
from ._noisy_max import expand_noisy_max
from ._xml import DECLARATION, TEXT, Element, parse

_IDENTIFIERS = Naming(re.compile(r"[A-Za-z]\w*", re.ASCII), as_word)
_TABLES = {"cpt": ("probabilities", probabilities), "deterministic": ("resultingstates", outcomes)}
# In GeNIe the last parent varies fastest. aGrUM writes the first fastest, as seen in 1.17.2, 2.2.1 and this version.
_NEWEST_REVERSING_AGRUM = (3, 3, 1)


def _program(root: Element) -> str:
    blocks = (genie for extensions in root.all("extensions") for genie in extensions.all("genie"))
    return next((genie.attributes.get("app", "") for genie in blocks), "")


def _noisy_max(node: Element, parents: list[str], draft: Draft) -> Family:
    strengths = node.one("strengths", draft).text(draft).split() if node.all("strengths") else None

    def expand(words: Sequence[str], _: int, states: Sequence[str]) -> Array:
        return expand_noisy_max(words, strengths, {parent: len(draft.states(parent)) for parent in parents}, states)

    return Family(node.line, parents, node.one("parameters", draft).text(draft).split(), expand)


def _read_node(node: Element, program: str, draft: Draft) -> None:
    name = node.attributes.get("id", "")
    if node.tag == "noisyadder":
        draft.fail(node.line, f"{name!r} is a noisyadder node, which cannot be read. In GeNIe, make it a general one")
    if node.tag not in (*_TABLES, "noisymax"):
        draft.refuse(node.line, name, f"a node of type {node.tag!r}")
    if "dynamic" in node.attributes:
        draft.refuse(node.line, name, "a node of a dynamic network")
    draft.declare(node.line, name, [state.attributes.get("id", "") for state in node.all("state")])
    parents = node.one("parents", draft).text(draft).split() if node.all("parents") else []
    if node.tag == "noisymax":
        draft.define(name, _noisy_max(node, parents, draft))
        return
    version = re.match(r"aGrUM (\d{1,4})\.(\d{1,4})\.(\d{1,4})", program)
    if version and tuple(map(int, version.groups())) <= _NEWEST_REVERSING_AGRUM:
        parents.reverse()
    elif program.startswith("aGrUM") and len(parents) > 1:
        draft.fail(
            node.line,
            f"{program} wrote this file, and may order the table of {name!r} otherwise than GeNIe does. Have it write "
            "XMLBIF or NET",
        )
    tag, read = _TABLES[node.tag]
    draft.define(name, Family(node.line, parents, node.one(tag, draft).text(draft).split(), read))


def read_xdsl(content: bytes, source: str) -> Description:
    draft = Draft(source)
    root = parse(content, "smile", draft)
    program = _program(root)
    for node in root.one("nodes", draft).children:
        _read_node(node, program, draft)
    for node in (node for dynamic in root.all("dynamic") for node in dynamic.children):
        draft.refuse(node.line, node.attributes.get("id", ""), "a node of a dynamic network")
    return draft.finish()


def _lines(network: Description, titles: list[str]) -> Iterator[str]:
    names, positions = list(map(str, network.names)), layout(network.parents)
    order = nearest_order(network.parents, range(len(names)))  # a parent must come before its children
    yield f'{DECLARATION}\n<smile version="1.0" id="unknown" numsamples="10000">\n  <nodes>'
    for i in order:
        yield f'    <cpt id="{names[i]}">'
        yield from (f'      <state id="{state}" />' for state in network.states[i])
        if network.parents[i]:
            yield f"      <parents>{' '.join(names[parent] for parent in network.parents[i])}</parents>"
        yield f"      <probabilities>{' '.join(rows_as_text(network.parameters[i]))}</probabilities>\n    </cpt>"
    yield '  </nodes>\n  <extensions>\n    <genie version="1.0" app="bnsuper" name="unknown">'
    for i in order:
        x, y = positions[i]
        yield f'      <node id="{names[i]}">\n        <name>{escape(titles[i])}</name>'
        yield '        <interior color="e5f6f7" />\n        <outline color="000080" />'
        yield '        <font color="000000" name="Arial" size="8" />'
        yield f"        <position>{x} {y} {x + 120} {y + 50}</position>\n      </node>"
    yield "    </genie>\n  </extensions>\n</smile>"


def write_xdsl(network: Description) -> str:
    return "\n".join(_lines(fit_for("XDSL", network, _IDENTIFIERS, _IDENTIFIERS), TEXT.names(network.names))) + "\n"
