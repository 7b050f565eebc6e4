"""The types with which each kernel is called, so that it can be compiled before any call.

``signatures.jsonl`` lists them. ``pytest --signatures=write`` makes it anew, and ``--signatures=check`` tests it.
"""

import json
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from ._records import RecordType

LISTING = Path(__file__).with_name("signatures.jsonl")


class Job(NamedTuple):
    kernel: str  # its module within the package, and its name
    arguments: tuple[Any, ...]

    def write(self) -> str:
        return json.dumps([self.kernel, *map(_write, self.arguments)])

    @classmethod
    def read(cls, line: str) -> "Job":
        kernel, *arguments = json.loads(line)
        return cls(kernel, tuple(map(_read, arguments)))

    def compile(self) -> None:
        _find(self.kernel).compile(self.arguments)


def name_of(thing: Any) -> str:
    return f"{thing.__module__}.{thing.__name__}".removeprefix("bnsuper.")


def _find(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    return getattr(import_module(f"bnsuper.{module}"), attribute)


def _write(kind: Any) -> Any:
    if isinstance(kind, types.Array):
        return f"{_write(kind.dtype)} {kind.ndim}{kind.layout}{'' if kind.mutable else ' read-only'}"
    if isinstance(kind, types.Record):  # numpy's kind of record
        return ",".join(f"{name}:{member}" for name, member in kind.members)
    if isinstance(kind, RecordType):
        return {name_of(kind.instance_class): list(map(_write, kind.members))}
    if isinstance(kind, types.BaseNamedTuple):
        return [name_of(kind.instance_class), *map(_write, kind.types)]
    return str(kind)


def _read(written: Any) -> Any:
    if isinstance(written, dict):
        ((name, members),) = written.items()
        return RecordType(_find(name), tuple(map(_read, members)))
    if isinstance(written, list):
        return types.BaseTuple.from_types(list(map(_read, written[1:])), _find(written[0]))
    scalar, *array = written.split()
    kind = numba.from_dtype(
        np.dtype([tuple(field.split(":")) for field in scalar.split(",")] if ":" in scalar else scalar)
    )
    return types.Array(kind, int(array[0][0]), array[0][1], readonly=len(array) > 1) if array else kind


@cache
def _lines() -> list[str]:
    return LISTING.read_text(encoding="utf-8").splitlines()


def listed(prefix: str = "") -> list[str]:
    """Return the written jobs whose kernel starts with ``prefix``."""
    return [line for line in _lines() if line.startswith(f'["{prefix}')]
