"""What the readers of other programs' files share: checking a network as it is read."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import NamedTuple, NoReturn

import numpy as np

from .._graphs._dag import find_cycle
from .._utils._sizes import check_n_states, check_n_variables, check_network_cells, check_table_cells
from .._utils._typing import Array
from .._utils._warnings import listing, warn
from ._description import Description
from ._text import check_name

NUMBER = re.compile(r"\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", re.ASCII)


def fill_empty_rows(network: Description, source: str) -> Description:
    """Learning programs write zeros for a configuration of the parents that they never saw."""
    filled = []
    for name, table in zip(network.names, network.parameters):
        if (empty := ~table.any(axis=1)).any():
            table[empty] = 1 / table.shape[1]
            filled.append(name)
    if filled:
        warn(f"{source}: rows of zeros were made uniform in the tables of {listing(filled)}.")
    return network


def distribution(words: Sequence[str]) -> list[float]:
    """Check that probabilities sum to 1, as nearly as the digits written allow, or are all 0."""
    if not any(values := list(map(float, words))):
        return values
    total = math.fsum(min(value, 2.0) for value in values)
    if abs(total - 1) > 1e-4:
        last_digit = 10.0 ** min(0, *(int(Decimal(word).as_tuple().exponent) for word in words))
        if abs(total - 1) > 0.999 * min(len(words) * last_digit / 2, 0.02):
            raise ValueError(f"the probabilities sum to {sum(values):.6g}, not 1")
    return values if abs(total - 1) < 1e-12 else [value / total for value in values]


def _normalised(words: Sequence[str]) -> list[float]:
    values = list(map(float, words))
    if (total := sum(values)) == math.inf:
        raise ValueError(f"a row sums to {total:g}")
    return values if total == 0 or abs(total - 1) < 1e-12 else [value / total for value in values]


def _rows(words: Sequence[str], n_rows: int, states: Sequence[str], read: Callable[..., list[float]]) -> Array:
    if wrong := next((word for word in words if not NUMBER.fullmatch(word)), None):
        raise ValueError(f"expected a probability, found {wrong[:40]!r}")
    if len(words) != n_rows * len(states):
        raise ValueError(f"expected {n_rows * len(states)} probabilities, found {len(words)}")
    return np.array([read(words[start : start + len(states)]) for start in range(0, len(words), len(states))])


def probabilities(words: Sequence[str], n_rows: int, states: Sequence[str]) -> Array:
    return _rows(words, n_rows, states, distribution)


def weights(words: Sequence[str], n_rows: int, states: Sequence[str]) -> Array:
    """Read rows that need not sum to 1."""
    return _rows(words, n_rows, states, _normalised)


def outcomes(words: Sequence[str], n_rows: int, states: Sequence[str]) -> Array:
    """Read the one state that each configuration of the parents leads to."""
    position = {state: i for i, state in enumerate(states)}
    if wrong := next((word for word in words if word not in position), None):
        raise ValueError(f"{wrong[:40]!r} is not one of its states, {listing(states)}")
    if len(words) != n_rows:
        raise ValueError(f"expected {n_rows} resulting states, found {len(words)}")
    table = np.zeros((n_rows, len(states)))
    table[np.arange(n_rows), [position[word] for word in words]] = 1
    return table


class Family(NamedTuple):
    line: int
    parents: list[str]
    words: list[str]  # the child varies fastest, and then the last parent
    read: Callable[[Sequence[str], int, Sequence[str]], Array] = probabilities


class Draft:
    """Variables and families, in any order. No table is allocated until all are known to be within the limits."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._states: dict[str, tuple[str, ...]] = {}
        self._lines: dict[str, int] = {}
        self._families: dict[str, Family] = {}

    def fail(self, line: int, problem: str) -> NoReturn:
        raise ValueError(f"{self._source}, line {line}: {problem.removesuffix('.')}.")

    def refuse(self, line: int, name: str, kind: str) -> NoReturn:
        self.fail(line, f"{name!r} is {kind}, and only discrete chance nodes with tables can be read")

    @contextmanager
    def _at(self, line: int, prefix: str = "") -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            self.fail(line, f"{prefix}{error}")

    def declare(self, line: int, name: str, states: Sequence[str]) -> None:
        if not name:
            self.fail(line, "a variable has no name")
        if name in self._states:
            self.fail(line, f"variable {name!r} is declared twice")
        with self._at(line):
            check_n_variables(len(self._states) + 1)
            check_n_states(name, len(states))
            for text in (name, *states):
                check_name(text)
        if not states or not all(states):
            self.fail(line, f"variable {name!r} has {'a state with no name' if states else 'no states'}")
        if len(set(states)) < len(states):
            self.fail(line, f"variable {name!r} lists a state twice")
        self._states[name], self._lines[name] = tuple(states), line

    def define(self, name: str, family: Family) -> None:
        if name in self._families:
            self.fail(family.line, f"variable {name!r} has a second table")
        if len({name, *family.parents}) <= len(family.parents):
            self.fail(family.line, f"a variable is named twice in the family of {name!r}")
        self._families[name] = family

    def states(self, name: str) -> tuple[str, ...]:
        return self._states[name]

    def _count_rows(self) -> dict[str, int]:
        n_rows, n_cells = {}, 0
        for name, family in self._families.items():
            if unknown := [member for member in (name, *family.parents) if member not in self._states]:
                self.fail(family.line, f"variable {unknown[0]!r} has not been declared")
            n_rows[name] = math.prod(len(self._states[parent]) for parent in family.parents)
            n_cells += n_rows[name] * len(self._states[name])
            with self._at(family.line):
                check_table_cells(name, family.parents, n_rows[name] * len(self._states[name]))
                check_network_cells(n_cells)
        return n_rows

    def finish(self) -> Description:
        names, n_rows = list(self._states), self._count_rows()
        if not names:
            self.fail(1, "the file declares no variable")
        for name in names:
            if name not in self._families:
                self.fail(self._lines[name], f"variable {name!r} has no table")
        index, families = {name: i for i, name in enumerate(names)}, [self._families[name] for name in names]
        dag = [tuple(index[parent] for parent in family.parents) for family in families]
        if cycle := find_cycle(dag):
            path = " -> ".join(names[i] for i in [*cycle, cycle[0]])
            self.fail(max(families[i].line for i in cycle), f"the edges form the cycle {path}")
        tables = []
        for name, family in zip(names, families):
            with self._at(family.line, f"in the table of {name!r}, "):
                tables.append(family.read(family.words, n_rows[name], self._states[name]))
        return fill_empty_rows(Description([*names], list(self._states.values()), dag, tables), self._source)
