"""The evidence for each edge of a graph."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .._graphs._arguments import as_dag
from .._graphs._dag import has_edges
from .._graphs._meek import to_cpdag_given
from .._utils._checks import check_edge_penalty, check_equivalent_sample_size, check_option
from .._utils._nesting import steps_of
from .._utils._warnings import listing, warn
from ..data._columns import as_table, column_labels
from ..data._dataset import Dataset
from ..data._design import Design, read_design
from ..data._encoding import Encoded, encode, with_states_only
from ..data._families import known_family
from ..independence._choice import choose_test
from ..models._local import LocalModel
from ..network._labelled import Labelled
from ..network._network import BayesianNetwork
from ..scores._best_kind import BestKind
from ..scores._criteria import CRITERIA, DISCRETE_CRITERIA, LOCAL_MODELS, Criterion, penalised_likelihood
from ..scores._score import pad_parents
from ..stats._statistics import Statistics

_DTYPES = {"strength": float, "mutual_information": float, "pvalue": float, "compelled": bool, "n_rows": int}


def edge_strengths(
    graph: Any,
    X: Any,
    *,
    criterion: str | None = None,
    local_models: str | None = None,
    edge_penalty: float | str | None = None,
    equivalent_sample_size: float | None = None,
    categories: Any = "auto",
    continuous: Any = None,
    sample_weight: Any = None,
    interventions: Any = None,
) -> pd.DataFrame:
    """Weigh the evidence for each edge of a DAG, given the other parents of its child.

    Parameters
    ----------
    graph : graph
        A DAG in any of the :ref:`forms of a graph <graph-arguments>`.
    X : table of shape (n_samples, n_features)
        If it has gaps, each family is judged on the rows that know the child and all its parents.
    criterion : {"auto", "bic", "bayes", "aic", "bdeu", "k2", "bge"} or None, default=None
        As for `network_score`. None is the criterion by which ``graph`` was learned if that is a fitted estimator,
        and otherwise ``"bic"``. ``"auto"`` is the estimator's too, but refuses any other graph.
    local_models : {"plain", "auto"} or None, default=None
        As for `network_score`. None is the estimator's value, or ``"auto"`` for a network with a family that is not
        plain. It is ``"plain"`` for any other graph, and if you name a criterion.
    edge_penalty : "auto", float or None, default=None
    equivalent_sample_size : float or None, default=None
        As for `network_score`. None is the estimator's value. It is ``"auto"`` and 1.0 for any other graph, and if
        you name a criterion.
    categories : "auto", list or dict, default="auto"
    continuous : "auto", None or list, default=None
        The states and kinds of the columns, as for the estimators. With None, a network or a fitted
        estimator gives its own kinds.
    sample_weight : array of shape (n_samples,), default=None
        How many rows each row :ref:`counts as <weights>`.
    interventions : table of bool, shape (n_samples, n_features), default=None
        True where a value was :ref:`set by an experiment <experiments>`, not observed. Such a row says nothing
        of the edges into that variable.

    Returns
    -------
    DataFrame
        A row for each edge from ``source`` to ``target``, strongest first. A number that the rows are too
        few for is NaN.

        ``strength``
            The score lost by dropping the edge. It is negative if the graph is better without.
        ``mutual_information``
            The log-likelihood lost for each row, in nats, under the local models that ``strength`` compares.
        ``pvalue``
            That of `independence_test`, which can miss a curve. It is too small if the same rows chose the edge.
        ``compelled``
            Whether all equivalent DAGs share the direction, given ``interventions`` and what the network remembers
            of its fit.
        ``n_rows``
            The rows that were used, or the sum of their weights.

    Examples
    --------
    >>> from bnsuper.datasets import load_asia
    >>> from bnsuper.metrics import edge_strengths
    >>> strengths = edge_strengths(load_asia(), load_asia().sample(5000, random_state=0))
    >>> strengths.loc[0, ["source", "target"]].tolist()
    ['bronc', 'dysp']
    >>> int(strengths["compelled"].sum())
    5
    """
    table, network = as_table(X), _network_of(graph)
    if network is not None and network.units is not None:
        raise ValueError(
            "edge_strengths takes rows to be independent, but this model has units. Use PosteriorConsensus(unit=...), "
            "or BootstrapConsensus around the search, and read its edge_strengths_."
        )
    labels, design = column_labels(table), read_design(table, sample_weight, interventions)
    if network is not None and (hidden := [v for v in network.labels if v not in (*network.observed, *labels)]):
        raise ValueError(
            f"edge_strengths needs a column for every variable, but the model has hidden ones: {listing(hidden)}. To "
            "see how each acts on a child, use the network's cpt or plot_family."
        )
    dag = as_dag(graph, labels, "graph")
    if network is not None and continuous is None:
        data = _read_like(network, table, categories, design)
    else:
        data = encode(table, categories, continuous, design)
        if criterion in DISCRETE_CRITERIA:
            data = with_states_only(data, table, design)
    for remark in data.remarks:
        warn(remark)
    data.check_states(has_edges(dag))
    measure = _choose_criterion(graph, criterion, equivalent_sample_size, edge_penalty)
    if local_models is not None:
        check_option("local_models", local_models, LOCAL_MODELS)
        measure = measure._replace(local_models=local_models)
    measure.check(data.dataset, labels)
    measure = measure._replace(edge_penalty=measure.charge_for_edge(len(labels)))
    settled = [] if network is None else [[labels.index(network.labels[v]) for v in edge] for edge in network.directed]
    cpdag = to_cpdag_given(dag, [*((u, v) for u, v in settled), *data.dataset.settled_edges(dag)])
    rows = []
    for child in np.flatnonzero(list(map(len, dag))).tolist():
        family = known_family(data.dataset, [*dag[child], child])
        free = family
        if family.is_set is not None:
            free = known_family(family, list(range(len(family.n_states))), ~family.is_set[-1])
        for parent, evidence in zip(dag[child], _weigh_parents(family, free, measure)):
            rows.append((labels[parent], labels[child], *evidence, not cpdag[child, parent], free.n_samples))
    dtypes = _DTYPES if design.is_whole else _DTYPES | {"n_rows": float}
    frame = pd.DataFrame(rows, columns=["source", "target", *_DTYPES], dtype=object).astype(dtypes)
    return frame.sort_values("strength", ascending=False, kind="stable", ignore_index=True)


def _criterion_of(graph: Any) -> Criterion | None:
    """Return the criterion of the search that learned a graph, however deep in other estimators it is."""
    last = steps_of(graph)[-1]
    for name in ("estimator_", "_search"):
        if hasattr(last, name):
            return _criterion_of(getattr(last, name))
    return last._settings().criterion if hasattr(last, "_settings") else None


def _choose_criterion(graph: Any, name: str | None, sample_size: Any, edge_penalty: Any) -> Criterion:
    if name is not None:
        check_option("criterion", name, ("auto", *CRITERIA))
    if name is not None and name != "auto":
        chosen = Criterion(name)
    elif (own := _criterion_of(graph)) is not None:
        chosen = own
    elif name is None:
        network = _network_of(graph)
        chosen = Criterion(local_models="plain" if network is None or network.model.is_plain else "auto")
    else:
        raise ValueError(
            "criterion='auto' needs a fitted estimator, since a network or a bare graph does not remember how it "
            "was scored. Pass the estimator, or name the criterion."
        )
    if sample_size is not None:
        check_equivalent_sample_size(sample_size)
        chosen = chosen._replace(equivalent_sample_size=sample_size)
    if edge_penalty is not None:
        check_edge_penalty(edge_penalty)
        chosen = chosen._replace(edge_penalty=edge_penalty)
    return chosen


def _network_of(graph: Any) -> Labelled | None:
    network = getattr(steps_of(graph)[-1], "network_", graph)
    return network._core if isinstance(network, BayesianNetwork) else None


def _read_like(network: Labelled, table: Any, categories: Any, design: Design) -> Encoded:
    measured = set(network.continuous)
    data = encode(table, categories, np.array([label in measured for label in column_labels(table)]), design)
    known = ((label, states, network.states.get(label)) for label, states in zip(data.labels, data.states))
    if strange := [label for label, states, own in known if states and own and set(own).isdisjoint(states)]:
        raise ValueError(
            f"These columns hold none of the states that the network has for them: {listing(strange)}. Pass the "
            "table as the search saw it, after any Discretizer, or give the kinds in continuous."
        )
    return data


def _log_likelihood(local: LocalModel, family: Dataset, parents: tuple[int, ...]) -> float:
    """Return that of the last variable, with a measurement in the standard units that the scores use."""
    values, child = family.as_floats(), len(family.n_states) - 1
    inputs = values[list(parents)]
    for place in local.by_value:
        inputs[place] = family.levels[parents[place]][inputs[place].astype(np.int64)]
    logs = local.log_density(values[child], inputs)
    if family.measurements is not None and family.is_continuous[child]:
        logs = logs + math.log(family.measurements.scales.deviation[-1])
    return float(family.own_weights(child) @ logs)


def _weigh_parents(family: Dataset, free: Dataset, criterion: Criterion) -> Iterator[tuple[float, float, float]]:
    """Yield the strength, information and p-value of each variable as a parent of the last.

    ``free`` is the family in the rows that did not set the child.
    """
    child = len(family.n_states) - 1
    if free.n_samples < 2:
        yield from [(math.nan, math.nan, math.nan)] * child
        return
    statistics, others = Statistics(free), [[v for v in range(child) if v != u] for u in range(child)]
    families = np.full(child + 1, child), pad_parents([*others, range(child)])
    scorer = criterion.on(statistics if free is family else Statistics(family))
    scores = scorer.score_families(*families)[0]
    likelihoods = penalised_likelihood(statistics, 0.0, 1).score_families(*families)[0]
    if isinstance(scorer, BestKind):
        for place, parents in enumerate(map(tuple, [*others, range(child)])):
            kind = scorer.choose_kinds([*[()] * child, parents]).get(child)
            if kind is not None and (local := kind.fit(scorer.statistics, child, parents, scorer.penalty)) is not None:
                likelihoods[place] = _log_likelihood(local, free, parents)
    test = choose_test(statistics, 0)
    for parent, given in enumerate(others):
        log_p = test.run(child, parent, given)[2]
        information = max(likelihoods[-1] - likelihoods[parent], 0.0) / free.n_samples
        yield scores[-1] - scores[parent], information, math.exp(log_p) if log_p > -math.inf else math.nan
