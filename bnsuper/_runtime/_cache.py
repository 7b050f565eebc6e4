"""The names under which kernels are cached on disk, and clearing away those that no kernel has any more."""

import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba

PACKAGE = Path(__file__).parents[1]
_RELATIVE_IMPORT = re.compile(rb"^from (\.+)([\w.]+) import", re.MULTILINE)
_NO_CODE = ("_ahead.py", "_cache.py", "_signatures.py")  # they only decide when kernels compile, and under what name
_STAMP = re.compile(r"_v([0-9a-f]{8})")


@cache
def fingerprint(path: Path) -> int:
    """Checksum a module with all of ours that it imports, whose kernels and constants its kernels may hold."""
    source = path.read_bytes()
    imported = (
        path.parents[len(dots) - 1].joinpath(*name.decode().split(".")).with_suffix(".py")
        for dots, name in _RELATIVE_IMPORT.findall(source)
    )
    return zlib.crc32(
        source
        + repr([fingerprint(other) for other in imported if other.is_file() and other.name not in _NO_CODE]).encode()
    )


def stamp(function: Callable[..., Any], *sources: str) -> None:
    """Add the sources' fingerprints to a name. numba names its files after that, and notices no edit to other files."""
    function.__qualname__ += "".join(f"_v{fingerprint(Path(source)):08x}" for source in sources)
    function.__qualname__ += "_checked" if numba.config.BOUNDSCHECK else ""


@cache
def clear_stale(folder: Path) -> None:
    """Delete what was compiled from other sources than today's. A folder holds one subpackage's kernels."""
    current = {fingerprint(path) for path in PACKAGE.rglob("*.py")}
    for path in (path for pattern in ("*.nb[ic]", "*.lock") for path in folder.glob(pattern)):
        stamps = {int(digits, 16) for digits in _STAMP.findall(path.name)}
        if not stamps or not stamps <= current:
            with suppress(OSError):
                path.unlink()
