"""Carrying a network to other libraries."""

from typing import Any

from .._utils._optional import import_optional
from .._utils._warnings import listing
from ..models._linear import Linear
from ._labelled import Labelled


def to_networkx(network: Labelled) -> Any:
    graph = import_optional("networkx", "to_networkx").DiGraph()
    graph.add_nodes_from((variable, {"states": states}) for variable, states in network.states.items())
    graph.add_nodes_from(network.continuous, continuous=True)
    graph.add_nodes_from((network.labels[position] for position in network.hidden), hidden=True)
    graph.add_edges_from(network.edges)
    return graph


def _to_linear_gaussian(network: Labelled) -> Any:
    if not network.is_continuous.all():
        discrete = [label for label, flag in zip(network.labels, network.is_continuous) if not flag]
        raise ValueError(
            f"pgmpy cannot hold a network that has both continuous variables ({listing(network.continuous)}) and "
            f"discrete ones ({listing(discrete)}). Bin the table with Discretizer before learning."
        )
    model = import_optional("pgmpy.models", "to_pgmpy").LinearGaussianBayesianNetwork()
    make_regression = import_optional("pgmpy.factors.continuous", "to_pgmpy").LinearGaussianCPD
    model.add_nodes_from(network.labels)
    model.add_edges_from(network.edges)
    for i, (variable, parents) in enumerate(network.parents.items()):
        line = Linear(network.plain(i).parameters, (0,) * len(parents))
        coefficients, std = [line.intercepts.item(), *line.slopes[0].tolist()], line.deviations.item()
        model.add_cpds(make_regression(variable, coefficients, std, list(parents)))
    return model


def _to_discrete(network: Labelled) -> Any:
    model = import_optional("pgmpy.models", "to_pgmpy").DiscreteBayesianNetwork()
    make_table = import_optional("pgmpy.factors.discrete", "to_pgmpy").TabularCPD
    for variable in network.labels:
        model.add_node(variable)
    model.add_edges_from(network.edges)
    for i, (variable, parents) in enumerate(network.parents.items()):
        names = {member: list(network.states[member]) or [None] for member in (variable, *parents)}
        size, *sizes = map(len, names.values())
        model.add_cpds(make_table(variable, size, network.plain(i).parameters.T.copy(), list(parents), sizes, names))
    return model


def to_pgmpy(network: Labelled) -> Any:
    model = _to_linear_gaussian(network) if network.continuous else _to_discrete(network)
    network.warn_if_approximate(sorted(network.model.chosen), "to_pgmpy")
    return model
