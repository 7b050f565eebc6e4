"""Reading the many forms in which a user may pass a graph."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils._nesting import steps_of
from .._utils._typing import Array, Dag, Label
from .._utils._warnings import listing
from ._dag import check_acyclic, labelled_edges, to_cpdag, to_dag, to_skeleton

_FORMS = "an adjacency matrix, a list of pairs, a networkx graph or a BayesianNetwork"


class LearnedGraph(NamedTuple):
    """What a fitted estimator stands for as a graph argument. It says so in ``__learned_graph__``."""

    variables: Sequence[Label]
    edges: list[tuple[Label, Label]]
    superstructure: Array | None
    is_directed: bool = True


def learned_graph(estimator: Any) -> LearnedGraph | None:
    return (
        estimator.__learned_graph__()
        if hasattr(estimator, "__learned_graph__") and not isinstance(estimator, type)
        else None
    )


def is_matrix(graph: Any) -> bool:
    """Tell whether the graph has positions and no labels. A list of two-element rows is a list of pairs."""
    if isinstance(graph, list) and graph and len(graph) != 2:
        return all(isinstance(row, list) and len(row) == len(graph) for row in graph)
    return isinstance(graph, np.ndarray) or sparse.issparse(graph)


def _read_matrix(graph: Any, name: str) -> Array:
    matrix = graph.toarray() if sparse.issparse(graph) else np.asarray(graph)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"{name} must be a square adjacency matrix, got shape {matrix.shape}. Pass edges as a list of pairs."
        )
    if matrix.dtype.kind not in "biuf" or (matrix.dtype.kind == "f" and np.isnan(matrix).any()):
        raise ValueError(f"{name} must hold booleans or numbers, and no NaN, to be an adjacency matrix.")
    return np.array(matrix, np.bool_, order="C")


def read_pairs(pairs: Iterable[Any], name: str) -> list[tuple[Label, Label]]:
    edges = []
    for pair in pairs:
        ends = () if isinstance(pair, str | bytes) or not np.iterable(pair) else tuple(pair)
        if len(ends) != 2 or any(isinstance(end, list | set | dict) for end in ends):
            raise ValueError(f"{name} must be a list of pairs of labels, such as [('a', 'b')], but holds {pair!r}.")
        edges.append((ends[0], ends[1]))
    return edges


def _read_labelled(graph: Any, name: str) -> tuple[list[Label] | None, list[tuple[Label, Label]]]:
    """Return the graph's variables, if it lists them, and its edges."""
    graph = steps_of(graph)[-1]
    if isinstance(graph, pd.DataFrame):
        labels = graph.columns.tolist()
        if len(graph) != len(labels) or set(graph.index) != set(labels) or graph.columns.has_duplicates:
            raise ValueError(f"{name} must have the same labels, once each, in its index and its columns.")
        return labels, labelled_edges(_read_matrix(graph.loc[labels].infer_objects(), name), labels)
    if hasattr(graph, "network_"):
        return _read_labelled(graph.network_, name)
    if learned := learned_graph(graph):
        return list(learned.variables), learned.edges
    if hasattr(graph, "is_directed"):  # networkx
        edges = [(u, v) for u, v, *_ in graph.edges]
        return list(graph.nodes), edges if graph.is_directed() else edges + [(v, u) for u, v in edges]
    if hasattr(graph, "variables") and hasattr(graph, "edges"):
        return list(graph.variables), list(graph.edges)
    if hasattr(graph, "get_params"):
        raise ValueError(f"{name} is a {type(graph).__name__} that has learned no graph. Fit it first.")
    if isinstance(graph, str | dict) or not np.iterable(graph):
        raise ValueError(f"{name} must be {_FORMS}, got {graph!r}.")
    return None, read_pairs(graph, name)


def superstructure_of(graph: Any) -> Any:
    """Return the super-structure of a fitted estimator, whose graph is otherwise its DAG. Leave other graphs be."""
    if not hasattr(steps_of(graph)[-1], "edges_"):
        return graph
    for learned in filter(None, map(learned_graph, steps_of(graph)[::-1])):
        if learned.superstructure is not None:
            labels = pd.Index(learned.variables, tupleize_cols=False)
            return pd.DataFrame(learned.superstructure, labels, labels)
    raise ValueError(f"superstructure is a {type(graph).__name__} that had no super-structure.")


def positions_of(names: Iterable[Label], labels: Sequence[Label], name: str) -> list[int]:
    position = {label: i for i, label in enumerate(labels)}
    names = list(names)
    if unhashable := [label for label in names if not isinstance(label, Hashable)]:
        raise ValueError(f"{name} needs the label of one variable, got {unhashable[0]!r}.")
    if unknown := [label for label in dict.fromkeys(names) if label not in position]:
        hint = ""
        if list(labels) == list(range(len(labels))):
            hint = " An array's columns are named by position; set_output(transform='pandas') keeps names."
        raise ValueError(
            f"{name} names unknown variables: {listing(unknown)}. The variables are {listing(labels)}.{hint}"
        )
    return [position[label] for label in names]


def treatment_and_outcome(treatment: Label, outcome: Label, labels: Sequence[Label]) -> tuple[int, int]:
    (cause,), (result,) = positions_of([treatment], labels, "treatment"), positions_of([outcome], labels, "outcome")
    if cause == result:
        raise ValueError(f"treatment and outcome must be different variables, but both are {treatment!r}.")
    return cause, result


def as_collection(items: Any, name: str, of_what: str) -> Iterable[Any]:
    if isinstance(items, str | bytes | dict) or not np.iterable(items):
        raise ValueError(f"{name} must be a list of {of_what}, got {items!r}.")
    return items


def read_tiers(tiers: Any) -> tuple[tuple[Label, ...], ...]:
    if isinstance(tiers, set | frozenset):
        raise ValueError("tiers must be a list, since a set has no order.")
    return tuple(
        tuple(as_collection(group, "Each tier", "labels")) for group in as_collection(tiers, "tiers", "groups")
    )


def tier_numbers(tiers: Sequence[Sequence[Label]], labels: Sequence[Label], name: str) -> dict[int, int]:
    """Return the tier of each variable that has one, by position."""
    tier_of: dict[int, int] = {}
    for tier, group in enumerate(tiers):
        members = positions_of(group, labels, name)
        if repeated := [labels[member] for member in members if member in tier_of]:
            raise ValueError(f"{name} puts {listing(repeated)} in more than one tier.")
        tier_of |= dict.fromkeys(members, tier)
    return tier_of


def refuse_superstructure(graph: Any, name: str) -> None:
    estimator = steps_of(graph)[-1]
    if (learned := learned_graph(estimator)) and not learned.is_directed:
        raise ValueError(
            f"{name} needs a DAG, but {type(estimator).__name__} learns an undirected graph. Give that to a search as "
            "its superstructure, and pass the search."
        )


def as_adjacency(graph: Any, labels: Sequence[Label], name: str) -> Array:
    """Return a new boolean matrix of the graph, in the order of ``labels``."""
    refuse_superstructure(graph, name)
    return _adjacency(graph, labels, name)


def as_skeleton(graph: Any, labels: Sequence[Label], name: str) -> Array:
    return to_skeleton(_adjacency(graph, labels, name))


def _adjacency(graph: Any, labels: Sequence[Label], name: str) -> Array:
    if is_matrix(graph):
        matrix = _read_matrix(graph, name)
        if len(matrix) != len(labels):
            raise ValueError(f"{name} has shape {matrix.shape}, but there are {len(labels)} variables.")
        return matrix
    variables, edges = _read_labelled(graph, name)
    ends = positions_of([*(end for edge in edges for end in edge), *(variables or ())], labels, name)
    matrix = np.zeros((len(labels), len(labels)), np.bool_)
    matrix[ends[0 : 2 * len(edges) : 2], ends[1 : 2 * len(edges) : 2]] = True
    return matrix


def as_dag(graph: Any, labels: Sequence[Label], name: str) -> Dag:
    adjacency = as_adjacency(graph, labels, name)
    if undirected := labelled_edges(np.triu(adjacency & adjacency.T, 1), labels):
        raise ValueError(
            f"{name} has a cycle, or is undirected: these pairs are joined both ways: {listing(undirected)}. A DAG "
            "gives each edge one direction."
        )
    dag = to_dag(adjacency)
    check_acyclic(dag, labels, name)
    return dag


def as_cpdag(adjacency: Array, labels: Sequence[Label], name: str) -> Array:
    """Return the CPDAG of a DAG. A graph with undirected edges is taken to be one already."""
    directed = to_dag(adjacency & ~adjacency.T | np.diag(adjacency.diagonal()))
    check_acyclic(directed, labels, name)
    return adjacency if (adjacency & adjacency.T).any() else to_cpdag(directed)


def common_labels(**graphs: Any) -> list[Label]:
    """Find the variables of graphs that come without a table."""
    listed: list[list[Label]] = []
    mentioned: dict[Label, None] = {}
    for name, graph in graphs.items():
        if not is_matrix(graph):
            variables, edges = _read_labelled(graph, name)
            listed += [] if variables is None else [variables]
            mentioned.update(dict.fromkeys(end for edge in edges for end in edge))
    if listed:
        return max(listed, key=len)
    for name, graph in graphs.items():
        if is_matrix(graph):
            return list(range(len(_read_matrix(graph, name))))
    return list(mentioned)
