"""The NET language of Hugin, as Hugin, SamIam, bnlearn and pyAgrum write it."""

import itertools
import math
import re
from collections.abc import Iterator
from typing import NoReturn

from ._description import Description
from ._draft import Draft, Family, weights
from ._export import Naming, as_word, fit_for, layout, rows_as_text
from ._spelling import to_ascii
from ._text import decode, unexpected, unwrapped

_SPACE = r"(?:\s+|(?:%|//)[^\n]*|/\*.*?\*/)*+"  # Hugin's comments begin with %, and other programs add those of C
_TOKEN = re.compile(_SPACE + r'("(?:[^"\\]|\\.)*+"|(?:[^\s{}()=;|"%/]|/(?![/*]))++|/\*.*|.|\Z)', re.DOTALL)
_PUNCTUATION = {"", *'{}()=;|"'}
_KEYWORDS = "net|node|potential|data|experience|class|instance|discrete|continuous|decision|utility|function|temporal"
_VARIABLES = Naming(re.compile(rf"(?!({_KEYWORDS})\Z)[A-Za-z_]\w*", re.ASCII), as_word)


def _quotable(text: str) -> str:
    """Readers disagree on escapes, so none is written."""
    return "".join(c if c.isprintable() else " " for c in text).replace('"', "'").replace("\\", "/")


# pyAgrum drops all but ASCII from a string, in silence.
_STATES = Naming(re.compile(r"[ !#-\[\]-~]+"), lambda text: _quotable(to_ascii(text)))


class _Scanner:
    def __init__(self, text: str, draft: Draft) -> None:
        self._text, self._matches, self._draft = text, _TOKEN.finditer(text), draft
        self._position, self.line = 0, 1

    def next(self) -> str:
        if (match := next(self._matches, None)) is None:
            return ""
        self.line += self._text.count("\n", self._position, match.end())
        self._position = match.end()
        if match[1].startswith("/*"):
            self._draft.fail(self.line - match[1].count("\n"), "a comment is never closed")
        return match[1]

    def unexpected(self, token: str, expected: str) -> NoReturn:
        self._draft.fail(self.line, unexpected(token, expected))

    def expect(self, wanted: str) -> None:
        if (token := self.next()) != wanted:
            self.unexpected(token, repr(wanted))

    def name(self, token: str) -> str:
        if token in _PUNCTUATION or token.startswith('"'):
            self.unexpected(token, "a name")
        return token

    def _value(self) -> list[str]:
        """Read up to a semicolon. Parentheses must balance, and say nothing more."""
        words, depth = [], 0
        while (token := self.next()) != ";" or depth:
            depth += (token == "(") - (token == ")")
            # An expression may compare, but outside parentheses "=" begins the next attribute.
            if token in ("", ";", "{", "}", '"') or depth < 0 or (token == "=" and not depth):
                self.unexpected(token, "a value or ')'" if depth > 0 else "a value or ';'")
            if token not in ("(", ")"):
                words.append(token)
        return words

    def attributes(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        self.expect("{")
        while (token := self.next()) != "}":
            if self.name(token) in found and token in ("states", "data"):
                self._draft.fail(self.line, f"{token} is given twice")
            self.expect("=")
            found[token] = self._value()
        return found


def _states(attributes: dict[str, list[str]]) -> list[str]:
    """Hugin may leave the states of a numbered, interval or boolean node unnamed."""
    words = attributes.get("states", [])
    states = [re.sub(r'\\(["\\])', r"\1", unwrapped(word[1:-1])) if word.startswith('"') else word for word in words]
    subtype, values = attributes.get("subtype"), attributes.get("state_values", [])
    if subtype == ["interval"]:
        values = [f"{low} - {high}" for low, high in itertools.pairwise(values)]
    elif subtype == ["boolean"]:
        values = ["false", "true"]
    return values if not any(states) and len(states) in (0, len(values)) else states


def _read_node(keyword: str, scanner: _Scanner, draft: Draft) -> None:
    line, kinds = scanner.line, [keyword]
    if keyword in ("discrete", "continuous"):
        kinds.append(scanner.name(scanner.next()))
    name = scanner.name(scanner.next())
    if kinds not in (["node"], ["discrete", "node"]):
        draft.refuse(line, name, f"declared as {' '.join(kinds)!r}")
    draft.declare(line, name, _states(scanner.attributes()))


def _read_potential(scanner: _Scanner, draft: Draft) -> None:
    line, parents = scanner.line, []
    scanner.expect("(")
    child = scanner.name(scanner.next())
    if (token := scanner.next()) == "|":
        while (token := scanner.next()) != ")":
            parents.append(scanner.name(token))
    elif token != ")":
        scanner.unexpected(token, f"'|' or ')' after {child!r}")
    attributes = scanner.attributes()
    if attributes.get("model_data"):  # any data beside it may be out of date
        draft.refuse(line, child, "given by an expression")
    draft.define(child, Family(line, parents, attributes.get("data", []), weights))


def read_net(content: bytes, source: str) -> Description:
    draft = Draft(source)
    scanner = _Scanner(decode(content), draft)
    while keyword := scanner.next():
        if keyword == "net":
            scanner.attributes()
        elif keyword == "potential":
            _read_potential(scanner, draft)
        elif keyword in ("node", "discrete", "continuous", "decision", "utility", "function", "class", "instance"):
            _read_node(keyword, scanner, draft)
        else:
            scanner.unexpected(keyword, "'node' or 'potential'")
    return draft.finish()


def _nested_rows(rows: list[str], n_states: list[int]) -> Iterator[str]:
    """Put a pair of parentheses around each row, and one for each parent."""
    spans = [math.prod(n_states[i:]) for i in range(len(n_states) + 1)]
    for i, row in enumerate(rows):
        opening, closing = (
            "(" * sum(i % span == 0 for span in spans),
            ")" * sum((i + 1) % span == 0 for span in spans),
        )
        yield f"    {opening:>{len(spans)}}{row}{closing}"


def _lines(network: Description, titles: list[str]) -> Iterator[str]:
    names, positions = list(map(str, network.names)), layout(network.parents)
    yield "net\n{\n  node_size = (120 50);\n}"
    for name, title, states, (x, y) in zip(names, titles, network.states, positions):
        listed = " ".join(f'"{state}"' for state in states)
        yield f'node {name}\n{{\n  label = "{title}";\n  position = ({x} {y});\n  states = ({listed});\n}}'
    for name, parents, table in zip(names, network.parents, network.parameters):
        given = f" | {' '.join(names[parent] for parent in parents)}" if parents else ""
        rows = "\n".join(_nested_rows(rows_as_text(table), [len(network.states[parent]) for parent in parents]))
        yield f"potential ({name}{given})\n{{\n  data =\n{rows};\n}}"


def write_net(network: Description) -> str:
    titles = [_quotable(str(name)) for name in network.names]
    return "\n".join(_lines(fit_for("NET", network, _VARIABLES, _STATES), titles)) + "\n"
