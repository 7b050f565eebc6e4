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
_RELATIVE_IMPORT = re.compile(rb"^ *from (\.+)([\w.]+) import", re.MULTILINE)
_NO_CODE = ("_ahead.py", "_cache.py", "_signatures.py")  # they only decide when kernels compile, and under what name
_STAMP = re.compile(r"_v([0-9a-f]{8})")
# numba names a file after the module, the kernel, its line and the version of Python.
_OUR_FILE = re.compile(r"_\w+\.(?P<kernel>\w+_v[0-9a-f]{8}(_checked)?)-\d+\.py\w+\.(nbi|\d+\.nbc)")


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
    for path in folder.glob("*.nb[ic]"):
        ours = _OUR_FILE.fullmatch(path.name)
        if ours and not {int(digits, 16) for digits in _STAMP.findall(ours["kernel"])} <= current:
            with suppress(OSError):
                path.unlink()
                lock_path(folder, ours["kernel"]).unlink()


def lock_path(folder: Path, kernel: str) -> Path:
    return folder / f"{kernel}.lock"


def is_cached(folder: Path, kernel: str) -> bool:
    """Tell whether a kernel has been compiled for any types."""
    return any(folder.glob(f"*.{kernel}-*.nbi"))
