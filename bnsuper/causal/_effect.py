"""From a question, through the graphs that are possible, to an effect and its interval."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from .._graphs._arguments import treatment_and_outcome
from .._graphs._separation import causal_nodes, is_adjustment
from .._utils._checks import check_integer, check_number, check_seed, require
from .._utils._typing import Dag, Label
from ..data._columns import as_table
from ..data._design import read_design
from ..data._encoding import check_size
from ..learning._settings import draw_seed
from ._adjustment import Adjuster, Estimate
from ._directions import possible_dags, turned_edges
from ._graphs import GivenGraph, read_model
from ._result import Basis, Effect, Question
from ._table import Table, read_change, read_outcome

_LEAST_DISSENT = 0.25  # the share of drawn graphs that must turn an edge round for its direction to count as open

Edge = tuple[int, int]


def effect(
    model: Any,
    X: Any,
    treatment: Label,
    outcome: Label,
    *,
    values: Any = None,
    shift: float | timedelta | None = None,
    state: Any = None,
    interval: float = 0.95,
    sample_weight: Any = None,
    interventions: Any = None,
    n_resamples: int = 10,
    random_state: Any = None,
) -> Effect:
    """Estimate how much an outcome would change, on average, if a treatment were changed.

    The graph says which variables to adjust for. The outcome is regressed on those and the treatment, with curves
    and interactions, and the predicted change is averaged over the rows. See :doc:`/effects`.

    Parameters
    ----------
    model : fitted search, or graph
        With a fitted search, a consensus, or a Pipeline that ends in one, the interval covers the choice of graph
        too, within the search's knowledge. A :ref:`graph <graph-arguments>`, such as a list of edges or a
        ``network_``, is held fixed. It may have undirected edges, as `~bnsuper.graph.cpdag` gives them.
    X : table of shape (n_samples, n_features)
        The rows, usually those of the fit. It may have gaps. The effect is in its units, whatever a Pipeline does.
    treatment, outcome : label
        The variable that is changed, and the one that responds.
    values : pair, default=None
        (before, after): compare giving every row the first value with giving every row the second.
    shift : float or Timedelta, default=None
        Compare the rows as they are with adding this to each row's treatment. Give either this or ``values``.
        Dates need a Timedelta.
    state : label, default=None
        For a discrete outcome, the state whose probability is wanted.
    interval : float, default=0.95
        The share of tables whose interval should hold the true effect, in (0, 1).
    sample_weight : array of shape (n_samples,), default=None
        How many rows each row :ref:`counts as <weights>`. Pass what the fit was given.
    interventions : table of bool, shape (n_samples, n_features), default=None
        True where a value was :ref:`set by an experiment <experiments>`. Pass what the fit was given.
    n_resamples : int, default=10
        How often a search is refitted on resampled rows, which takes most of the time. A `~bnsuper.PosteriorConsensus`
        draws 20 times as many graphs from its posterior instead. A given graph needs neither.
    random_state : int, RandomState or None, default=None
        Seeds those resamples or draws. None acts as a fixed seed.

    Returns
    -------
    Effect

    Warns
    -----
    UserWarning
        If the change goes outside the data, or if rows that are otherwise alike do not show both values. Also
        if it needs a curve through values that look like codes.

    Examples
    --------
    >>> from bnsuper import BayesianNetworkLearner, Knowledge, causal
    >>> from bnsuper.datasets import load_asia
    >>> table = load_asia().sample(5000, random_state=0)
    >>> model = BayesianNetworkLearner(knowledge=Knowledge(tiers=[["smoke"], ["lung", "bronc"]])).fit(table)
    >>> result = causal.effect(model, table, "smoke", "lung", values=("no", "yes"), state="yes")
    >>> round(result.estimate, 1), result.is_settled
    (0.1, True)
    """
    check_number("interval", interval, 0, 1, above_low=True)
    require(interval < 1, "interval", "below 1", interval)
    check_integer("n_resamples", n_resamples, 1)
    check_seed(random_state)
    rows = as_table(X)
    check_size(rows)
    rows, design, _ = read_design(rows, sample_weight, interventions).without_weightless(rows)
    graph = read_model(model, rows)
    labels, pair = graph.labels, treatment_and_outcome(treatment, outcome, graph.labels)
    table = Table(rows, design, labels, graph.network)
    change = read_change(table.column(pair[0]), treatment, values, shift)
    target, on_paths = read_outcome(table.column(pair[1]), outcome, state), causal_nodes(graph.dag, *pair)
    adjuster, own_set = Adjuster(table, pair, change, target, on_paths), graph.adjustment(graph.dag, *pair)
    own, equivalent = adjuster.estimate(own_set), possible_dags(graph.partial, graph.dag, *pair)

    groups = graph.draw(rows, design, pair, n_resamples, draw_seed(random_state))
    shares = [(dag, 1 / len(group) / len(groups)) for group in groups for dag in group]
    rivals = _rivals(graph, [*equivalent[1:], *_dissenters(graph, shares, pair)], pair)
    open_edges = sorted(set().union(*(turned_edges(graph.dag, dag, pair[0]) for dag in rivals)))

    def limits(mixture: Mapping[Estimate, float]) -> tuple[float, float]:
        most = 1.0 if adjuster.is_binary else np.inf
        return max(_quantile(mixture, (1 - interval) / 2), -most), min(_quantile(mixture, (1 + interval) / 2), most)

    ways = []
    for dag in (graph.dag, *rivals):
        found = adjuster.estimate(given := graph.adjustment(dag, *pair))
        edges = [(labels[u], labels[v]) for a, b in open_edges for u, v in ((a, b), (b, a)) if u in dag[v]]
        ways.append((edges, found.value, *limits({found: 1.0}), [labels[v] for v in given or ()]))
    mixture: dict[Estimate, float] = defaultdict(float)
    for dag, share in shares:
        mixture[adjuster.estimate(graph.adjustment(dag, *pair))] += share
    ends = [*(end for way in ways for end in way[2:4]), *limits(mixture or {own: 1.0})]
    if estimated := [given for dag in (graph.dag, *rivals) if (given := graph.adjustment(dag, *pair)) is not None]:
        adjuster.warn_of_extrapolation(estimated[0])
        adjuster.warn_of_misfit(estimated[0])
    asked = shift if isinstance(shift, timedelta) else change.shift
    dates = table.column(pair[1]).dates
    return Effect(
        estimate=own.value,
        low=min(ends),
        high=max(ends),
        interval=float(interval),
        baseline=own.before,
        adjustment_set=[labels[v] for v in own_set or ()],
        is_settled=not rivals,
        open_edges=[(labels[u], labels[v]) for u, v in open_edges],
        alternatives=pd.DataFrame(ways, columns=["directions", "estimate", "low", "high", "adjustment_set"]),
        robustness=adjuster.robustness(own_set),
        _question=Question(treatment, outcome, None if values is None else tuple(values), asked, state),
        _basis=Basis(bool(groups), bool(on_paths), own_set is not None, own.n_rows, len(table.weights), dates),
    )


def _disagrees(graph: GivenGraph, dag: Dag, pair: Edge) -> bool:
    """Tell whether the model's own estimate would be wrong, were ``dag`` the truth."""
    own, has_path = graph.adjustment(graph.dag, *pair), bool(causal_nodes(dag, *pair))
    if not has_path and not causal_nodes(graph.dag, *pair):
        return False
    return own is None or not is_adjustment(dag, *pair, own)


def _rivals(graph: GivenGraph, dags: list[Dag], pair: Edge) -> list[Dag]:
    """Keep one DAG for each set of turned edges, if any of them changes the answer."""
    distinct = {frozenset(turned_edges(graph.dag, dag, pair[0])): dag for dag in reversed(dags)}
    return [dag for dag in reversed(distinct.values()) if _disagrees(graph, dag, pair)]


def _dissenters(graph: GivenGraph, shares: list[tuple[Dag, float]], pair: Edge) -> list[Dag]:
    """For each edge at the treatment that many drawn graphs turn round, return the nearest of those graphs."""
    turned = [(turned_edges(graph.dag, dag, pair[0]), dag, share) for dag, share in shares]
    turned = [each for each in turned if each[0] and _disagrees(graph, each[1], pair)]
    found = []
    for edge in sorted(set().union(*(edges for edges, _, _ in turned))):
        against = [each for each in turned if edge in each[0]]
        if sum(share for _, _, share in against) >= _LEAST_DISSENT:
            found.append(min(against, key=lambda each: len(each[0]))[1])
    return found


def _quantile(mixture: Mapping[Estimate, float], level: float) -> float:
    """Bisect a mixture of t distributions, some of which may be single points."""
    centres, errors, freedoms = np.array([each[:3] for each in mixture]).T
    shares, own = np.array(list(mixture.values())), centres + errors * stdtrit(freedoms, level)
    is_point, low, high = errors == 0, own.min(), own.max()

    def below(x: float) -> float:
        return shares @ np.where(is_point, x >= centres, stdtr(freedoms, (x - centres) / (errors + is_point)))

    if low <= 0 <= high and below(0.0) - shares[is_point & (centres == 0)].sum() <= level <= below(0.0):
        return 0.0
    for _ in range(40 * int(low < high)):
        middle = (low + high) / 2
        low, high = (middle, high) if below(middle) < level else (low, middle)
    return float(high)
