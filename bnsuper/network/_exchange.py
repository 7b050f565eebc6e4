"""Carrying a network to other libraries."""

from typing import Any

from .._utils._optional import import_optional
from ._labelled import Labelled


def to_networkx(network: Labelled) -> Any:
    graph = import_optional("networkx", "to_networkx").DiGraph()
    graph.add_nodes_from((variable, {"states": states}) for variable, states in network.states.items())
    graph.add_edges_from(network.edges)
    return graph


def to_pgmpy(network: Labelled) -> Any:
    model = import_optional("pgmpy.models", "to_pgmpy").DiscreteBayesianNetwork()
    make_table = import_optional("pgmpy.factors.discrete", "to_pgmpy").TabularCPD
    for variable in network.labels:
        model.add_node(variable)
    model.add_edges_from(network.edges)
    for i, (variable, parents) in enumerate(network.parents.items()):
        names = {member: list(network.states[member]) or [None] for member in (variable, *parents)}
        size, *sizes = map(len, names.values())
        model.add_cpds(make_table(variable, size, network.model.table(i).T.copy(), list(parents), sizes, names))
    return model
