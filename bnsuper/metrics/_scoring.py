"""The score of a graph on a table."""

from typing import Any

import numpy as np

from .._graphs._arguments import as_dag
from .._graphs._dag import has_edges
from .._utils._checks import check_edge_penalty, check_equivalent_sample_size, check_option
from .._utils._warnings import listing, warn
from ..data._columns import as_table
from ..data._design import read_design
from ..data._encoding import encode, with_states_only
from ..scores._best_kind import BestKind
from ..scores._criteria import CRITERIA, DISCRETE_CRITERIA, LOCAL_MODELS, Criterion
from ..scores._gaussian import ROWS_PER_PARENT, ContinuousScore
from ..scores._score import pad_parents
from ..stats._statistics import Statistics


def network_score(
    graph: Any,
    X: Any,
    *,
    criterion: str = "bic",
    local_models: str = "plain",
    edge_penalty: float | str = "auto",
    equivalent_sample_size: float = 1.0,
    categories: Any = "auto",
    continuous: Any = None,
    sample_weight: Any = None,
    interventions: Any = None,
) -> float:
    """Score a DAG on a table, as the searches do for ``network_score_``.

    Parameters
    ----------
    graph : graph
        A DAG in any of the :ref:`forms of a graph <graph-arguments>`.
    X : table of shape (n_samples, n_features)
        It may have no missing value.
    criterion : {"bic", "bayes", "aic", "bdeu", "k2", "bge"}, default="bic"
        An estimator's own settings are not used, so that the scores of any two graphs can be compared.
    local_models : {"plain", "auto"}, default="plain"
        With ``"auto"``, each family is scored by its best :ref:`kind of model <local-models>`.
    edge_penalty : "auto" or float, default="auto"
        What each edge costs, as for the searches.
    equivalent_sample_size : float, default=1.0
        The weight of the BDeu prior.
    categories : "auto", list or dict, default="auto"
    continuous : "auto", None or list, default=None
        The states and kinds of the columns, as for the estimators.
    sample_weight : array of shape (n_samples,), default=None
        How many rows each row :ref:`counts as <weights>`.
    interventions : table of bool, shape (n_samples, n_features), default=None
        True where a value was :ref:`set by an experiment <experiments>`, not observed.

    Returns
    -------
    float
        In natural logs. Higher is better. The searches' :ref:`cap on parents <proof>` holds here too.

    Examples
    --------
    >>> from bnsuper.datasets import load_asia
    >>> from bnsuper.metrics import network_score
    >>> X = load_asia().sample(1000, random_state=0)
    >>> network_score(load_asia(), X) > network_score([], X)
    True
    """
    check_option("criterion", criterion, CRITERIA)
    check_option("local_models", local_models, LOCAL_MODELS)
    check_equivalent_sample_size(equivalent_sample_size)
    check_edge_penalty(edge_penalty)
    table = as_table(X)
    design = read_design(table, sample_weight, interventions)
    data = encode(table, categories, continuous, design)
    if criterion in DISCRETE_CRITERIA:
        data = with_states_only(data, table, design)
    for remark in data.remarks:
        warn(remark)
    dag = as_dag(graph, data.labels, "graph")
    if incomplete := [data.labels[j] for j in np.flatnonzero(data.dataset.has_missing)]:
        raise ValueError(
            f"A criterion needs complete data, but these columns have missing values: {listing(incomplete)}. "
            "Fill them first, or compare networks by log_prob."
        )
    isolated = ~has_edges(dag)
    data.check_states(~isolated)
    measure = Criterion(criterion, equivalent_sample_size, edge_penalty, local_models)
    aside = isolated & data.is_identifier
    measure.check(data.dataset, data.labels)
    scorer = measure.on(Statistics(data.without(aside)))
    if isinstance(plain := scorer.plain if isinstance(scorer, BestKind) else scorer, ContinuousScore):
        crowded = np.flatnonzero(plain.passes_cap(np.arange(len(dag)), pad_parents(scorer.plain_families(dag))))
        if len(crowded):
            warn(
                f"These columns have more than one continuous parent for every {ROWS_PER_PARENT} of their own rows: "
                f"{listing(data.labels[j] for j in crowded)}. As in the searches, their parents cost as usual and "
                "explain nothing. Use fewer parents, or more rows."
            )
    return scorer.score_dag(dag) + scorer.offset + measure.score_alone(data.dataset, aside)
