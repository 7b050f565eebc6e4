"""XMLBIF 0.3, the format of Weka, which pgmpy and pyAgrum also read and write."""

import re
from collections.abc import Iterator
from xml.sax.saxutils import escape

from ._description import Description
from ._draft import Draft, Family
from ._export import fit_for, layout, rows_as_text
from ._xml import DECLARATION, TEXT, Element, parse

_OTHER_VERSION = "and only XMLBIF 0.3 is read, since other versions order their tables otherwise"
_OUR_MARK = "software = bnsuper"
_WEKA_QUOTED = re.compile(r"""'((?:[^\\'"%]|\\[\\'"%tnr]|\\u001E)*+)'""")
_WEKA_ESCAPES = {"t": "\t", "n": "\n", "r": "\r", "u001E": "\x1e"}


def _unquoted(text: str) -> str:
    """Undo Weka's quoting. It quotes only where it must, so the quotes of ``'All'`` are part of a label."""
    match = _WEKA_QUOTED.fullmatch(text)
    if not match or not re.search(r"[ ,{}\\]|\A\?\Z", match[1]):
        return text
    return re.sub(r"\\(u001E|.)", lambda escaped: _WEKA_ESCAPES.get(escaped[1], escaped[1]), match[1])


def _is_quoted_by_weka(network: Element, draft: Draft) -> bool:
    """Weka leaves no space, comma, brace or quote bare. A file that does was not quoted, nor is one of ours."""
    if any(mark.text(draft) == _OUR_MARK for mark in network.all("PROPERTY")):
        return False
    labels = (label for variable in network.all("VARIABLE") for label in variable.children if label.tag != "PROPERTY")
    texts = (label.text(draft) for label in labels)
    return all(_unquoted(text) != text or not re.search(r"""[ ,{}\\'"%]""", text) for text in texts)


def read_xmlbif(content: bytes, source: str) -> Description:
    draft = Draft(source)
    if content.startswith(b"<?XML"):  # it predates XML 1.0, so no parser gets as far as its version
        draft.fail(1, f"this is an early XMLBIF, {_OTHER_VERSION}")
    root = parse(content, "BIF", draft)
    network = root.one("NETWORK", draft)
    version = root.attributes.get("VERSION", "0.3" if network.all("DEFINITION") else "not given")
    if version not in ("0.3", "0.30"):
        draft.fail(root.line, f"the version is {version}, {_OTHER_VERSION}")
    network.allow(("NAME", "PROPERTY", "VARIABLE", "DEFINITION"), draft)
    label = _unquoted if _is_quoted_by_weka(network, draft) else str
    for variable in network.all("VARIABLE"):
        name = label(variable.one("NAME", draft).text(draft))
        if (kind := variable.attributes.get("TYPE", "nature")) != "nature":
            draft.refuse(variable.line, name, f"a node of type {kind!r}")
        variable.allow(("NAME", "OUTCOME", "PROPERTY"), draft)
        draft.declare(variable.line, name, [label(outcome.text(draft)) for outcome in variable.all("OUTCOME")])
    for definition in network.all("DEFINITION"):
        definition.allow(("FOR", "GIVEN", "TABLE", "PROPERTY"), draft)
        parents = [label(given.text(draft)) for given in definition.all("GIVEN")]
        words = definition.one("TABLE", draft).text(draft).split()
        draft.define(label(definition.one("FOR", draft).text(draft)), Family(definition.line, parents, words))
    return draft.finish()


def _lines(network: Description) -> Iterator[str]:
    names = [escape(str(name)) for name in network.names]
    yield f'{DECLARATION}\n<BIF VERSION="0.3">\n<NETWORK>\n<NAME>unknown</NAME>'
    if any(_unquoted(str(text)) != str(text) for texts in (network.names, *network.states) for text in texts):
        yield f"<PROPERTY>{_OUR_MARK}</PROPERTY>"
    for name, states, position in zip(names, network.states, layout(network.parents)):
        yield f'<VARIABLE TYPE="nature">\n  <NAME>{name}</NAME>'
        yield from (f"  <OUTCOME>{escape(state)}</OUTCOME>" for state in states)
        yield f"  <PROPERTY>position = {position}</PROPERTY>\n</VARIABLE>"
    for name, parents, table in zip(names, network.parents, network.parameters):
        yield f"<DEFINITION>\n  <FOR>{name}</FOR>"
        yield from (f"  <GIVEN>{names[parent]}</GIVEN>" for parent in parents)
        yield "  <TABLE>"
        yield from (f"    {row}" for row in rows_as_text(table))
        yield "  </TABLE>\n</DEFINITION>"
    yield "</NETWORK>\n</BIF>"


def write_xmlbif(network: Description) -> str:
    return "\n".join(_lines(fit_for("XMLBIF", network, TEXT, TEXT, pad=False))) + "\n"
