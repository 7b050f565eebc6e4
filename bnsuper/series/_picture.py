"""DOT source for the links of a time series."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from .._utils._typing import Array, Label
from ..network._drawing import CONTINUOUS_NODE, EDGE_FONT, dot_document
from ._layout import Link, lagged_names

_NO_HEAD = ", dir=none"


def summary_to_dot(
    links: Sequence[Link], open_links: Collection[Link], labels: Sequence[Label], is_continuous: Array
) -> str:
    lags = defaultdict(list)
    for u, v, lag in links:
        lags[u, v, (u, v, lag) in open_links].append(str(lag))
    statements = [f"n{v} [{CONTINUOUS_NODE}]" for v in range(len(labels)) if is_continuous[v]]
    for (u, v, is_open), own in lags.items():
        statements.append(f'n{u} -> n{v} [label=" {", ".join(own)}", {EDGE_FONT}{_NO_HEAD * is_open}]')
    return dot_document("digraph", enumerate(labels), [*statements, 'label="\\nnumbers are lags"'])


def steps_to_dot(
    links: Sequence[Link], open_links: Collection[Link], labels: Sequence[Label], is_continuous: Array
) -> str:
    """Give each step a column, the earliest on the left, and each variable a row."""
    p, n_lags = len(labels), max((lag for _, _, lag in links), default=1)
    names = lagged_names(labels, n_lags)
    statements = ["rankdir=LR", "ranksep=0.9"]
    statements += [
        f"n{j} [group=g{j % p}{f', {CONTINUOUS_NODE}' * bool(is_continuous[j % p])}]" for j in range(len(names))
    ]
    statements += [f"{{rank=same; {'; '.join(f'n{lag * p + v}' for v in range(p))}}}" for lag in range(n_lags + 1)]
    statements += [f"n{j + p} -> n{j} [style=invis, weight=100]" for j in range(n_lags * p)]
    statements += [
        f"n{lag * p + u} -> n{v} [constraint=false{_NO_HEAD * ((u, v, lag) in open_links)}]" for u, v, lag in links
    ]
    return dot_document("digraph", enumerate(names), statements)
