"""Spelling any text in ASCII, for formats whose readers take nothing else."""

import re
import unicodedata

_LETTERS = {
    **dict(zip("ßæœðþıµ", "ss ae oe d th i u".split())),  # noqa: SIM905
    **dict(zip("абвгдеёжзийклмноп", "a b v g d e yo zh z i j k l m n o p".split())),  # noqa: SIM905
    **dict(zip("рстуфхцчшщыэюя", "r s t u f kh ts ch sh shch y e yu ya".split())),  # noqa: SIM905
    **dict(zip("ієїґјљњћђџ", "i ye yi g j lj nj c dj dz".split())),  # noqa: SIM905
    **dict(zip("αβγδεζηθικλμνξοπρσςτυφχψω", "a v g d e z i th i k l m n x o p r s s t y f ch ps o".split())),  # noqa: SIM905
    **dict.fromkeys("ъь", ""),
}
_SIGNS = {"≤": "<=", "≥": ">=", "≠": "ne_", "°": "deg", "\N{MINUS SIGN}": "-"}
_SOUND = re.compile(r"(?:LATIN \w+ LETTER|HANGUL SYLLABLE|HIRAGANA LETTER|KATAKANA LETTER) (\w+)(?: WITH .*)?")


def _spell(character: str) -> str:
    if character.isascii():
        return character
    if character in _SIGNS:
        return _SIGNS[character]
    sound = _SOUND.fullmatch(unicodedata.name(character, ""))
    if (spelled := _LETTERS.get(character.lower(), sound[1].lower() if sound else None)) is not None:
        return spelled.capitalize() if character.isupper() else spelled
    if (parts := unicodedata.normalize("NFKD", character)) != character:
        return "".join(map(_spell, parts))
    if "\u0300" <= character <= "\u036f":  # an accent
        return ""
    category = unicodedata.category(character)
    return "-" if category == "Pd" else " " if category[0] in "PZ" else f"u{ord(character):04X}"


def to_ascii(text: str) -> str:
    """Drop accents and transliterate. A character with no spelling here becomes its code point, as in ``u6F22``."""
    return "".join(map(_spell, unicodedata.normalize("NFC", text)))


def name_characters(text: str) -> str:
    """Spell text that is all punctuation, such as ``?``."""
    return " ".join(unicodedata.name(character, f"u{ord(character):04X}").lower() for character in text)
