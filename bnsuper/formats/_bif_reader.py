"""Reading the Bayesian Interchange Format, in the dialects of JavaBayes, bnlearn, aGrUM and pgmpy."""

import math
import re
from decimal import Decimal
from typing import NamedTuple, NoReturn

import numpy as np

from .._graphs._dag import find_cycle
from .._utils._limits import MAX_NETWORK_CELLS, MAX_TABLE_CELLS
from .._utils._typing import Array
from .._utils._warnings import listing
from ._description import Description

_SPACE = r"(?:\s+|//[^\n]*|/\*.*?\*/)*+"
_TOKEN = re.compile(_SPACE + r'("[^"\n]*"|(?:[^\s{}()\[\];,|"/]|/(?![/*]))+|.|\Z)', re.DOTALL)
# A property is free text. It stops at its line's end, so that a lost semicolon swallows nothing.
_PROPERTY = re.compile(r'(?:"[^"]*"|[^;\n])*+;')
_PLAIN_NUMBERS = re.compile(r"[-+\d.eE,\s]*+;")
_NUMBER = re.compile(r"\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", re.ASCII)
_PUNCTUATION = set('{}()[];,|"/')


class Parsed(NamedTuple):
    states: dict[str, list[str]]
    parents: dict[str, list[str]]
    tables: dict[str, Array]  # a row per configuration of the parents, the last of which varies fastest


class _Scanner:
    def __init__(self, text: str, source: str) -> None:
        self.text, self.source = text, source
        self.position = 0  # just after the last token

    def fail(self, problem: str, position: int | None = None) -> NoReturn:
        line = self.text.count("\n", 0, self.position if position is None else position) + 1
        raise ValueError(f"{self.source}, line {line}: {problem}.")

    def unexpected(self, token: str, expected: str) -> NoReturn:
        self.fail(f"expected {expected}, found {repr(token[:40]) if token else 'the end of the file'}")

    def next(self) -> str:
        match = _TOKEN.match(self.text, self.position)
        assert match is not None
        self.position = match.end()
        return match[1]

    def expect(self, *wanted: str) -> str:
        token = self.next()
        if token.lower() not in wanted:
            self.unexpected(token, " or ".join(map(repr, wanted)))
        return token.lower()

    def statement(self, *wanted: str) -> str:
        """Return the next statement's first word, passing over properties."""
        while (token := self.expect(*wanted, "property")) == "property":
            match = _PROPERTY.match(self.text, self.position)
            if match is None:
                self.fail("this property does not end in ';'")
            self.position = match.end()
        return token

    def groups(self, *closers: str) -> tuple[list[list[str]], str]:
        """Read words up to a closer, grouped by the commas between them."""
        groups: list[list[str]] = [[]]
        while (token := self.next()) not in closers:
            if token == "," and groups[-1]:
                groups.append([])
            elif not token or token in _PUNCTUATION:
                self.unexpected(token, f"a name or {closers[0]!r}")
            else:
                groups[-1].append(token.strip('"'))
        return [group for group in groups if group], token

    def names(self, count: int, closer: str, what: str) -> list[str]:
        """Read names separated by spaces, or by commas, in which case they may hold spaces."""
        groups, _ = self.groups(closer)
        names = [" ".join(group) for group in groups] if len(groups) != 1 or count == 1 else groups[0]
        if len(names) != count:
            self.fail(f"expected {count} {what}, found {len(names)}")
        return names

    def numbers(self, count: int) -> list[str]:
        if match := _PLAIN_NUMBERS.match(self.text, self.position):
            words, self.position = match[0][:-1].replace(",", " ").split(), match.end()
        else:
            words = [word for group in self.groups(";")[0] for word in group]
        for word in words:
            if not _NUMBER.fullmatch(word):
                self.unexpected(word, "a probability")
        if len(words) != count:
            self.fail(f"expected {count} probabilities, found {len(words)}")
        return words

    def distribution(self, words: list[str]) -> list[float]:
        """Check that probabilities sum to 1, as nearly as the digits written allow."""
        values = list(map(float, words))
        total = math.fsum(min(value, 2.0) for value in values)
        if abs(total - 1) > 1e-4:
            last_digit = 10.0 ** min(0, *(int(Decimal(word).as_tuple().exponent) for word in words))
            if abs(total - 1) > 0.999 * min(len(words) * last_digit / 2, 0.02):
                self.fail(f"the probabilities sum to {sum(values):.6g}, not 1")
        return values if abs(total - 1) < 1e-12 else [value / total for value in values]


def _read_variable(scanner: _Scanner, parsed: Parsed) -> str:
    (name,) = scanner.names(1, "{", "name")
    if name in parsed.states:
        scanner.fail(f"variable {name!r} is declared twice")
    scanner.statement("type")
    scanner.expect("discrete")
    scanner.expect("[")
    if not re.fullmatch(r"[1-9][0-9]{0,8}", count := scanner.next()):
        scanner.unexpected(count, "the number of states")
    scanner.expect("]")
    scanner.expect("{")
    parsed.states[name] = states = scanner.names(int(count), "}", "states")
    if len(set(states)) < len(states):
        scanner.fail(f"variable {name!r} lists a state twice")
    scanner.expect(";")
    scanner.statement("}")
    return name


def _read_family(scanner: _Scanner, parsed: Parsed) -> tuple[str, list[str]]:
    scanner.expect("(")
    groups, closer = scanner.groups(")", "|")
    if closer == "|":
        if len(groups) != 1:
            scanner.fail("expected one variable before '|'")
        groups += scanner.groups(")")[0]
    names = []
    for group in groups:
        names += [" ".join(group)] if " ".join(group) in parsed.states else group
    if not names:
        scanner.unexpected(")", "a variable")
    if unknown := [name for name in names if name not in parsed.states]:
        scanner.fail(f"variable {unknown[0]!r} has not been declared")
    if len(set(names)) < len(names):
        scanner.fail("a variable is named twice")
    if names[0] in parsed.tables:
        scanner.fail(f"variable {names[0]!r} has a second probability block")
    return names[0], names[1:]


def _read_probabilities(scanner: _Scanner, parsed: Parsed, n_cells_left: int) -> str:
    child, parents = _read_family(scanner, parsed)
    positions = [{state: i for i, state in enumerate(parsed.states[parent])} for parent in parents]
    n_rows, n_states = math.prod(map(len, positions)), len(parsed.states[child])
    if n_rows * n_states > min(MAX_TABLE_CELLS, n_cells_left):
        scanner.fail(
            f"the table of {child!r} passes the limit of {MAX_TABLE_CELLS:,} cells, or {MAX_NETWORK_CELLS:,} in all"
        )
    table, given = np.empty((n_rows, n_states)), np.zeros(n_rows, np.bool_)
    default = None
    scanner.expect("{")
    while (keyword := scanner.statement("(", "table", "default", "}")) != "}":
        if keyword == "default":
            if default is not None:
                scanner.fail(f"{child!r} has a second default")
            default = scanner.distribution(scanner.numbers(n_states))
            continue
        if keyword == "table":  # here the child varies slowest
            words = scanner.numbers(table.size)
            entries = {row: words[row::n_rows] for row in range(n_rows)}
        else:
            row = 0
            for parent, position, state in zip(parents, positions, scanner.names(len(parents), ")", "parent states")):
                if state not in position:
                    scanner.fail(f"{state!r} is not a state of {parent!r}, which has {listing(position)}")
                row = row * len(position) + position[state]
            entries = {row: scanner.numbers(n_states)}
        for row, words in entries.items():
            if given[row]:
                scanner.fail(f"this row of {child!r} was given before")
            table[row], given[row] = scanner.distribution(words), True
    if default is not None:
        table[~given] = default
    elif not given.all():
        lacking = np.unravel_index(given.argmin(), [len(position) for position in positions])
        states = ", ".join(parsed.states[parent][i] for parent, i in zip(parents, lacking))
        scanner.fail(f"{child!r} has no probabilities" + (f" for ({states})" if parents else ""))
    parsed.parents[child], parsed.tables[child] = parents, table
    return child


def read_bif(text: str, source: str) -> Description:
    scanner, parsed = _Scanner(text, source), Parsed({}, {}, {})
    last_seen: dict[str, int] = {}
    n_cells_left = MAX_NETWORK_CELLS
    while keyword := scanner.next():
        position = scanner.position
        if keyword.lower() == "network" and not last_seen:
            scanner.groups("{")
            scanner.statement("}")
        elif keyword.lower() == "variable":
            last_seen[_read_variable(scanner, parsed)] = position
        elif keyword.lower() == "probability":
            child = _read_probabilities(scanner, parsed, n_cells_left)
            last_seen[child] = position
            n_cells_left -= parsed.tables[child].size
        else:
            scanner.unexpected(keyword, "'variable' or 'probability'")
    names = list(parsed.states)
    if not names:
        scanner.fail("the file declares no variable")
    for name in names:
        if name not in parsed.tables:
            scanner.fail(f"variable {name!r} has no probability block", last_seen[name])
    index = {name: i for i, name in enumerate(names)}
    dag = [tuple(index[parent] for parent in parsed.parents[name]) for name in names]
    if cycle := find_cycle(dag):
        path = " -> ".join(names[i] for i in [*cycle, cycle[0]])
        scanner.fail(f"the edges form the cycle {path}", max(last_seen[names[i]] for i in cycle))
    return Description(
        [*names], [tuple(parsed.states[name]) for name in names], dag, [parsed.tables[name] for name in names]
    )
