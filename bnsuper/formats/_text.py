"""What the readers of BIF and NET share about their text."""

import io
import re


def decode(content: bytes) -> str:
    """Bytes that are not UTF-8 are kept, since they do no harm in a comment. `check_name` refuses them in a name."""
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", errors="surrogateescape").read()


def check_name(name: str) -> None:
    if re.search(r"[\0\udc80-\udcff]", name):
        raise ValueError(f"{name[:40].encode(errors='surrogateescape')!r} is not UTF-8 text. Save the file as UTF-8")


def unexpected(token: str, expected: str) -> str:
    """Word the complaint about a token. In a file of another encoding, that is the cause."""
    try:
        check_name(token)
    except ValueError as error:
        return str(error)
    return f"expected {expected}, found {repr(token[:40]) if token else 'the end of the file'}"


def unwrapped(text: str) -> str:
    """Read a line break in a quoted name, with the indentation around it, as one space."""
    return " ".join(filter(None, map(str.strip, text.split("\n")))) if "\n" in text else text
