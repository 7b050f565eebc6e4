"""XML for the formats built on it. No entity is expanded, and no other file is opened."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple
from xml.parsers import expat

from ._draft import Draft
from ._export import Naming

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
_BLANK = r"\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff"
# Any text that XML can hold, and that survives readers that tidy white space.
TEXT = Naming(re.compile(rf"[^{_BLANK}]+( [^{_BLANK}]+)*"), lambda text: re.sub(rf"[{_BLANK}]+", " ", text).strip())


class Element(NamedTuple):
    tag: str
    attributes: dict[str, str]
    line: int
    children: list["Element"]
    pieces: list[str]  # of its own text

    def all(self, tag: str) -> list["Element"]:
        return [child for child in self.children if child.tag == tag]

    def one(self, tag: str, draft: Draft) -> "Element":
        if len(found := self.all(tag)) != 1:
            draft.fail(self.line, f"expected one <{tag}> in <{self.tag}>, found {len(found)}")
        return found[0]

    def allow(self, tags: Collection[str], draft: Draft) -> None:
        for child in self.children:
            if child.tag not in tags:
                draft.fail(child.line, f"<{child.tag}> cannot be read inside <{self.tag}>")

    def text(self, draft: Draft) -> str:
        self.allow((), draft)
        return "".join(self.pieces).strip()


def parse(content: bytes, root: str, draft: Draft) -> Element:
    """Return the root element, which must have this tag. The declared encoding is honoured."""
    parser, stack = expat.ParserCreate(), [Element("the file", {}, 1, [], [])]

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = Element(tag, attributes, parser.CurrentLineNumber, [], [])
        stack[-1].children.append(element)
        stack.append(element)

    def refuse_entity(name: str, *_: Any) -> None:
        raise ValueError(f"it uses the entity {name!r}, and entities are not expanded")

    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: stack.pop()
    parser.CharacterDataHandler = lambda text: stack[-1].pieces.append(text)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        problem = expat.ErrorString(error.code)
        draft.fail(error.lineno, f"this is not whole XML in the encoding that it declares, or else UTF-8: {problem}")
    except (ValueError, LookupError) as error:  # an entity, or an encoding that expat lacks
        draft.fail(parser.CurrentLineNumber, str(error))
    (found,) = stack[0].children
    if found.tag != root:
        draft.fail(found.line, f"expected <{root}>, found <{found.tag}>")
    return found
