"""Reading the Bayesian Interchange Format, in the dialects of JavaBayes, bnlearn, aGrUM and pgmpy."""

import itertools
import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._graphs._dag import find_cycle
from .._utils._sizes import check_n_states, check_n_variables, check_network_cells, check_table_cells
from .._utils._typing import Array
from .._utils._warnings import listing
from ._description import Description
from ._draft import NUMBER, distribution, fill_empty_rows
from ._text import check_name, decode, unexpected, unwrapped

_SPACE = r"(?:\s+|//[^\n]*|/\*.*?\*/)*+"
_TOKEN = re.compile(_SPACE + r'("[^"]*"|(?:[^\s{}()\[\];,|"/]|/(?![/*]))+|.|\Z)', re.DOTALL)
# A property is free text. Without a semicolon it stops at the end of its line or block, and so swallows nothing.
_PROPERTY = re.compile(r'(?:"[^"]*"|[^;\n])*+;|(?:"[^"\n]*"|\{[^{}\n]*\}|[^\n}])*+')
_PLAIN_NUMBERS = re.compile(r"[-+\d.eE,\s]*+;")
_PUNCTUATION = set('{}()[];,|"/')


class _Table(NamedTuple):
    """What a file gives of a table. It is filled in only once the whole network is known to be within the limits."""

    shape: tuple[int, int]  # a row per configuration of the parents, the last of which varies fastest
    rows: dict[int, list[float]]
    default: list[list[float]]  # none, one for all rows, or one for each

    def filled(self) -> Array:
        table = np.empty(self.shape)
        if self.default:
            table[:] = self.default
        if self.rows:
            table[list(self.rows)] = list(self.rows.values())
        return table


class Parsed(NamedTuple):
    states: dict[str, list[str]]
    parents: dict[str, list[str]]
    tables: dict[str, _Table]


class _Scanner:
    def __init__(self, text: str, source: str) -> None:
        self.text, self.source = text, source
        self.position = 0  # just after the last token

    def fail(self, problem: str, position: int | None = None) -> NoReturn:
        line = self.text.count("\n", 0, self.position if position is None else position) + 1
        raise ValueError(f"{self.source}, line {line}: {problem}.")

    def check(self, check: Callable[..., Any], *arguments: Any) -> Any:
        """Run a check, and add the line to its error."""
        try:
            return check(*arguments)
        except ValueError as error:
            self.fail(str(error).removesuffix("."))

    def unexpected(self, token: str, expected: str) -> NoReturn:
        self.fail(unexpected(token, expected))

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
            assert match is not None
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
                groups[-1].append(unwrapped(token.strip('"')))
        return [group for group in groups if group], token

    def names(self, count: int, closer: str, what: str) -> list[str]:
        """Read names separated by spaces, or by commas, in which case they may hold spaces."""
        groups, _ = self.groups(closer)
        names = [" ".join(group) for group in groups] if len(groups) != 1 or count == 1 else groups[0]
        if len(names) != count:
            self.fail(f"expected {count} {what}, found {len(names)}")
        return names

    def numbers(self, *counts: int) -> list[str]:
        if match := _PLAIN_NUMBERS.match(self.text, self.position):
            words, self.position = match[0][:-1].replace(",", " ").split(), match.end()
        else:
            words = [word for group in self.groups(";")[0] for word in group]
        for word in words:
            if not NUMBER.fullmatch(word):
                self.unexpected(word, "a probability")
        if len(words) not in counts:
            self.fail(f"expected {counts[0]} probabilities, found {len(words)}")
        return words

    def distribution(self, words: list[str]) -> list[float]:
        return self.check(distribution, words)


def _read_variable(scanner: _Scanner, parsed: Parsed) -> str:
    (name,) = scanner.names(1, "{", "name")
    if name in parsed.states:
        scanner.fail(f"variable {name!r} is declared twice")
    scanner.check(check_n_variables, len(parsed.states) + 1)
    scanner.statement("type")
    scanner.expect("discrete")
    scanner.expect("[")
    if not re.fullmatch(r"[1-9][0-9]{0,8}", count := scanner.next()):
        scanner.unexpected(count, "the number of states")
    scanner.check(check_n_states, name, int(count))
    scanner.expect("]")
    scanner.expect("{")
    parsed.states[name] = states = scanner.names(int(count), "}", "states")
    for text in (name, *states):
        scanner.check(check_name, text)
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


def _read_probabilities(scanner: _Scanner, parsed: Parsed, n_cells_before: int) -> str:
    child, parents = _read_family(scanner, parsed)
    positions = [{state: i for i, state in enumerate(parsed.states[parent])} for parent in parents]
    n_rows, n_states = math.prod(map(len, positions)), len(parsed.states[child])
    scanner.check(check_table_cells, child, parents, n_rows * n_states)
    scanner.check(check_network_cells, n_cells_before + n_rows * n_states)
    table = _Table((n_rows, n_states), {}, [])
    scanner.expect("{")
    while (keyword := scanner.statement("(", "table", "default", "}")) != "}":
        if keyword == "default":
            if table.default:
                scanner.fail(f"{child!r} has a second default")
            words = scanner.numbers(n_states, n_rows * n_states)  # pgmpy takes a whole table here
            step = len(words) // n_states
            table.default.extend(scanner.distribution(words[row::step]) for row in range(step))
            continue
        if keyword == "table":  # here the child varies slowest
            words = scanner.numbers(n_rows * n_states)
            entries = {row: words[row::n_rows] for row in range(n_rows)}
        else:
            row = 0
            for parent, position, state in zip(parents, positions, scanner.names(len(parents), ")", "parent states")):
                if state not in position:
                    scanner.fail(f"{state!r} is not a state of {parent!r}, which has {listing(position)}")
                row = row * len(position) + position[state]
            entries = {row: scanner.numbers(n_states)}
        for row, words in entries.items():
            if row in table.rows:
                scanner.fail(f"this row of {child!r} was given before")
            table.rows[row] = scanner.distribution(words)
    if not table.default and len(table.rows) < n_rows:
        row, lacking = next(row for row in itertools.count() if row not in table.rows), []
        for position in reversed(positions):
            row, i = divmod(row, len(position))
            lacking.append(i)
        states = ", ".join(parsed.states[parent][i] for parent, i in zip(parents, reversed(lacking)))
        scanner.fail(f"{child!r} has no probabilities" + (f" for ({states})" if parents else ""))
    parsed.parents[child], parsed.tables[child] = parents, table
    return child


def read_bif(content: bytes, source: str) -> Description:
    scanner, parsed = _Scanner(decode(content), source), Parsed({}, {}, {})
    last_seen: dict[str, int] = {}
    n_cells = 0
    while keyword := scanner.next():
        position = scanner.position
        if keyword.lower() == "network" and not last_seen:
            scanner.groups("{")
            scanner.statement("}")
        elif keyword.lower() == "variable":
            last_seen[_read_variable(scanner, parsed)] = position
        elif keyword.lower() == "probability":
            child = _read_probabilities(scanner, parsed, n_cells)
            last_seen[child] = position
            n_cells += math.prod(parsed.tables[child].shape)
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
    states, tables = [tuple(parsed.states[name]) for name in names], [parsed.tables[name].filled() for name in names]
    return fill_empty_rows(Description([*names], [*states], dag, tables), source)
