"""Pictures of graphs: DOT source, and its layout by Graphviz."""

import io
import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._graphs._arguments import as_adjacency, as_cpdag, positions_of, read_pairs, superstructure_of
from .._graphs._dag import edge_list, to_adjacency, to_dag, to_skeleton
from .._graphs._meek import to_cpdag_given
from .._utils._checks import check_number, require
from .._utils._files import replace_file
from .._utils._optional import import_optional
from .._utils._typing import Array, Label
from ._labelled import Labelled
from ._signs import edge_signs
from ._tiers import band_statements, tiers_to_draw, upward_edges

_FORMATS = ("svg", "png", "pdf")
_MOST_DRAWN_UNASKED = 600  # variables and edges
_MOST_LAYERED_EDGES = 1500  # a layered layout of more takes minutes, and cannot be interrupted
_MOST_ROUTED_EDGES = 200  # leading more of them round the nodes takes seconds
_FONT = 'fontname="Helvetica,Arial,sans-serif"'
_PREAMBLE = f"""\
  graph [{_FONT}, fontsize=10, bgcolor=white, nodesep=0.22, ranksep=0.38, pad=0.1, outputorder=edgesfirst];
  node [{_FONT}, fontsize=11, shape=box, style="rounded,filled", height=0.3, width=0.4, margin="0.1,0.04",
    fillcolor="#eef3f8", color="#5b7083"];
  edge [color="#2b3a48", arrowsize=0.65];"""
EDGE_FONT = f"fontsize=9, {_FONT}"
SIGN_MARKS = {1: "+", -1: "&#8722;", 0: ""}
CONTINUOUS_NODE = 'shape=ellipse, style=filled, margin="0.04,0.02", fillcolor="#fdf3dc"'


class _Kind(NamedTuple):
    """The colours stay apart for colour-blind readers."""

    legend: str
    colour: str
    style: str = "solid"


_PLAIN = _Kind("", "#2b3a48")
_EXTRA = _Kind("not in the reference", "#d55e00")
_TURNED = _Kind("other direction in the reference", "#cc79a7")
_LOOSER = _Kind("undirected in {reference}", "#009e73")
_FIRMER = _Kind("directed in {reference}", "#e69f00")
_MISSING = _Kind("missing, but in the reference", "#0072b2", "dashed")
_UNUSED = _Kind("only in the super-structure", "#9aa5b1", "dotted")


class Drawing:
    def __init__(self, dot: str, path: str | PathLike[str] | None, ax: Any = None) -> None:
        require(ax is None or hasattr(ax, "imshow"), "ax", "one matplotlib Axes", ax)
        self._dot, self._graphviz = dot, import_optional("pygraphviz", "Drawing").AGraph
        if path is not None:
            kind = Path(path).suffix.lower()[1:]
            require(kind in _FORMATS, "path", "a name that ends in .svg, .png or .pdf", str(path))
            replace_file(path, self._render(kind))
        if ax is not None:
            ax.imshow(import_optional("matplotlib.image", "Drawing").imread(io.BytesIO(self._render("png"))))
            ax.set_axis_off()

    def _render(self, kind: str) -> bytes:
        graph = self._graphviz(string=self._dot)
        if kind == "png":
            graph.graph_attr.update(dpi=200, size="40,40")
        if graph.is_directed() and graph.number_of_edges() <= _MOST_LAYERED_EDGES:
            return graph.draw(format=kind, prog="dot")
        is_routed = graph.number_of_edges() <= _MOST_ROUTED_EDGES
        graph.graph_attr.update(overlap="vpsc", sep="+10", splines="true" if is_routed else "line")
        return graph.draw(format=kind, prog="neato" if len(graph) < 600 else "sfdp")

    def _repr_svg_(self) -> str:
        return self._render("svg").decode()

    def __str__(self) -> str:
        return self._dot

    def __repr__(self) -> str:
        return "<a picture: show it in a notebook, or pass a path to plot>"


def svg_unasked(size: int, plot: Callable[[], Drawing]) -> str | None:
    """Leave a notebook the text form if Graphviz is absent, or the picture would be slow and unreadable."""
    try:
        return plot()._repr_svg_() if size <= _MOST_DRAWN_UNASKED else None
    except ImportError:
        return None


def _quoted(label: Label) -> str:
    """Write text that Graphviz shows as it is, and reads neither as an escape nor as an entity."""
    # XML cannot hold these characters at all.
    text = re.sub("[\0-\b\v-\x1f\x7f\ud800-\udfff\ufffe\uffff]", lambda match: ascii(match[0])[1:-1], str(label))
    return '"' + text.translate({ord("\\"): "\\\\", ord('"'): '\\"', ord("&"): "&amp;", ord("\n"): "\\n"}) + '"'


def dot_document(kind: str, labels: Iterable[tuple[int, Label]], statements: Iterable[str]) -> str:
    nodes = [f"  n{i} [label={_quoted(label)}];" for i, label in labels]
    return "\n".join([f"{kind} {{", _PREAMBLE, *nodes, *(f"  {statement};" for statement in statements), "}\n"])


def skeleton_to_dot(labels: Sequence[Label], skeleton: Array) -> str:
    return dot_document("graph", enumerate(labels), (f"n{u} -- n{v}" for u, v in edge_list(np.triu(skeleton))))


class _Strength(NamedTuple):
    width: float  # from 0 to 1
    text: str
    value: float


_NO_STRENGTH = _Strength(0.0, "", 0.0)


def _from_scores(losses: Collection[float]) -> list[_Strength]:
    """Scores span orders of magnitude, so widths follow their logarithms."""
    logs = [math.log1p(loss) if 0 < loss < math.inf else 0.0 for loss in losses]
    widest = max(logs, default=0) or 1
    texts = ("" if math.isnan(loss) else f"{loss:.{int(abs(loss) < 100)}f}" for loss in losses)
    return [_Strength(log / widest, text, loss) for log, text, loss in zip(logs, texts, losses)]


def _from_shares(shares: Collection[float]) -> list[_Strength]:
    for share in shares:
        check_number("Each of strengths", share, 0, 1)
    return [_Strength(share, f"{share:.2f}", share) for share in shares]


def _read_strengths(strengths: Any, labels: Sequence[Label]) -> dict[tuple[int, int], _Strength]:
    strengths = getattr(strengths, "edge_strengths_", strengths)
    are_scores = isinstance(strengths, pd.DataFrame) and "mutual_information" in strengths
    if isinstance(strengths, pd.DataFrame) and {"source", "target", "strength"} <= set(strengths):
        strengths = dict(zip(zip(strengths["source"], strengths["target"]), strengths["strength"]))
    require(
        isinstance(strengths, dict), "strengths", "a dict by pair, or a frame like edge_strengths_", type(strengths)
    )
    values = (_from_scores if are_scores else _from_shares)(strengths.values())
    ends = positions_of((end for pair in read_pairs(strengths, "strengths") for end in pair), labels, "strengths")
    sources, targets = ends[::2], ends[1::2]
    return dict(zip(zip(targets, sources), values)) | dict(zip(zip(sources, targets), values))


def _reference_cpdag(reference: Array, labels: Sequence[Label], settled: Collection[tuple[int, int]]) -> Array:
    """Keep the reference's own direction wherever knowledge settles ours, so that like is compared with like."""
    cpdag = as_cpdag(reference, labels, "reference")
    if not settled or (reference & reference.T).any():
        return cpdag
    return to_cpdag_given(
        to_dag(reference), [(u, v) for u, v in edge_list(reference) if (u, v) in settled or (v, u) in settled]
    )


def _compare(u: int, v: int, has_head: bool, reference: Array) -> _Kind:
    forward, backward = reference[u, v], reference[v, u]
    if not forward and not backward:
        return _EXTRA
    if forward and backward:
        return _LOOSER if has_head else _PLAIN
    return _FIRMER if not has_head else _PLAIN if forward else _TURNED


class Style(NamedTuple):
    """The options of `BayesianNetwork.plot`."""

    cpdag: bool = False
    superstructure: Any = None
    strengths: Any = None
    show_strengths: bool = False
    min_strength: float | None = None
    signs: bool = False
    reference: Any = None
    tiers: Any = None


def dag_to_dot(network: Labelled, style: Style, part: Sequence[int] | None = None) -> str:
    """Only the variables in ``part`` are shown, but directions are those of the whole graph."""
    cpdag, superstructure, strengths, show_strengths, min_strength, signs, reference, tiers = style
    if strengths is None and (show_strengths or min_strength is not None):
        option = "show_strengths" if show_strengths else "min_strength"
        raise ValueError(f"{option} needs strengths, such as metrics.edge_strengths(model, X).")
    if min_strength is not None:
        check_number("min_strength", min_strength, 0)
    labels, adjacency = network.labels, to_adjacency(network.dag)
    shown = to_cpdag_given(network.dag, network.directed) if cpdag else adjacency
    is_shaped = (to_cpdag_given(network.dag, network.settled) & ~shown).T & cpdag
    # Each entry: the ends, the kind, and whether it has an arrowhead.
    edges = [(u, v, _PLAIN, not shown[v, u]) for u, v in edge_list(adjacency)]
    drawn = to_skeleton(adjacency)
    if reference is not None:
        other = as_adjacency(reference, labels, "reference")
        other = _reference_cpdag(other, labels, network.directed) if cpdag else other
        edges = [(u, v, _compare(u, v, head, other), head) for u, v, _, head in edges]
        edges += [(u, v, _MISSING, not other[v, u]) for u, v in edge_list(other & ~drawn) if u < v or not other[v, u]]
        drawn |= to_skeleton(other)
    if superstructure is not None:
        offered = as_adjacency(superstructure_of(superstructure), labels, "superstructure")
        edges += [(u, v, _UNUSED, False) for u, v in edge_list(np.triu(to_skeleton(offered) & ~drawn))]
    by_edge = None if strengths is None else _read_strengths(strengths, labels)
    nodes = dict(enumerate(labels)) if part is None else {i: labels[i] for i in part}
    edges = [edge for edge in edges if edge[0] in nodes and edge[1] in nodes]
    n_edges = len(edges)
    if by_edge is not None and min_strength is not None:
        edges = [e for e in edges if not (adjacency[e[:2]] and by_edge.get(e[:2], _NO_STRENGTH).value < min_strength)]
    sign_of = edge_signs(network, [edge[:2] for edge in edges if adjacency[edge[:2]]]) if signs else {}
    statements = [f"n{i} [{CONTINUOUS_NODE}]" for i in nodes if network.is_continuous[i]]
    for i in network.hidden.intersection(nodes):
        statements.append(f'n{i} [style="{"" if network.is_continuous[i] else "rounded,"}dashed", penwidth=1.4]')
    tier_of = tiers_to_draw(network, tiers)
    upward = upward_edges(network.dag, tier_of)
    if tier_of and len(edges) + 2 * len(nodes) > _MOST_LAYERED_EDGES:
        raise ValueError("This picture is too large to lay out by tier. Draw a subnetwork, or leave out tiers.")
    statements += band_statements(tier_of, nodes)
    for u, v, kind, has_head in edges:
        is_loose = kind is _UNUSED or (u, v) in upward or (kind is _MISSING and bool(tier_of))
        options = [] if kind is _PLAIN else [f'color="{kind.colour}"', f"style={kind.style}"]
        options += ["dir=none"] * (not has_head) + ["constraint=false"] * is_loose
        options += ["arrowhead=empty, arrowsize=0.9"] * bool(is_shaped[u, v])
        texts = [SIGN_MARKS[sign_of.get((u, v), 0)]]
        if by_edge is not None and adjacency[u, v]:
            width, text, _ = by_edge.get((u, v), _NO_STRENGTH)
            options.append(f"penwidth={0.3 + 2.7 * width:.2f}")
            texts += [text] * show_strengths
        if any(texts):
            options.append(f'label=" {" ".join(filter(None, texts))}", {EDGE_FONT}')
        statements.append(f"n{u} -> n{v}" + (f" [{', '.join(options)}]" if options else ""))
    present = {kind for _, _, kind, _ in edges}
    strokes = {"solid": "&#8212;", "dashed": "- - -", "dotted": "&#183;&#183;&#183;"}
    compared = "the CPDAG of the reference" if cpdag else "the reference"
    legend = [
        f'<font color="{kind.colour}">{strokes[kind.style]} {kind.legend.format(reference=compared)}</font>'
        for kind in (_EXTRA, _TURNED, _LOOSER, _FIRMER, _MISSING, _UNUSED)
        if kind in present
    ]
    if any(is_shaped[edge[:2]] for edge in edges):
        legend.append("hollow arrowhead: not settled, but hinted at by a curve or a shaped error")
    if not network.hidden.isdisjoint(nodes):
        legend.append("dashed outline: a hidden variable, which no row shows")
    if len(edges) < n_edges:
        legend.append(f"not shown: {n_edges - len(edges):,} of the edges, which are weaker than {min_strength:g}")
    legend += [f"{len(nodes):,} of {len(labels):,} variables"] * (len(nodes) < len(labels))
    return dot_document("digraph", nodes.items(), statements + [f"label=<<br/>{'<br/>'.join(legend)}>"] * bool(legend))
