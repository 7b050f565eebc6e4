"""Results as text for a terminal, and as HTML for a notebook."""

import html
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd


def joined(names: Sequence[Any], word: str = "and") -> str:
    *first, last = map(str, names)
    return f"{', '.join(first)} {word} {last}" if first else last


def p_text(pvalue: float) -> str:
    return "p<0.001" if pvalue < 0.001 else f"p={pvalue:.2g}"


def as_text(paragraphs: Iterable[Sequence[str]]) -> str:
    """Each paragraph is a list of lines, which are wrapped."""
    wrapped = ([textwrap.fill(line, 88, break_on_hyphens=False) for line in lines] for lines in paragraphs if lines)
    return "\n\n".join("\n".join(lines) for lines in wrapped)


def as_html(*parts: Any) -> str:
    """Each part is a sentence or a frame. The classes keep a notebook from reading dollar signs as mathematics."""
    blocks = (f"<p>{html.escape(part)}</p>" if isinstance(part, str) else _as_table(part) for part in parts)
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


def _as_table(frame: pd.DataFrame) -> str:
    with pd.option_context("display.max_colwidth", 2000):
        return frame.to_html(float_format=lambda x: f"{x:,.0f}" if abs(x) >= 1000 else f"{x:.3g}", na_rep="")
