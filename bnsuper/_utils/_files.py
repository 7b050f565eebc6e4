"""Reading text, and writing a file whole or not at all."""

import gzip
import os
import shutil
import uuid
import zlib
from pathlib import Path
from typing import Any


def replace_file(path: str | os.PathLike[str], content: bytes) -> None:
    target = Path(path).resolve()
    # Not tempfile, whose files only their owner may read.
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def _is_gzipped(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() == ".gz"


def write_text(path: str | os.PathLike[str], text: str) -> None:
    replace_file(path, gzip.compress(text.encode(), mtime=0) if _is_gzipped(path) else text.encode())


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    content = Path(path).read_bytes()
    try:
        return gzip.decompress(content) if _is_gzipped(path) else content
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not whole gzip data: {error}") from error


def read_text(path: str | os.PathLike[str]) -> str:
    opener: Any = gzip.open if _is_gzipped(path) else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            return file.read()
    except (UnicodeDecodeError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not UTF-8 text, or whole gzip data named *.gz: {error}") from error
