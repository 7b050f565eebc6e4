"""From a question, through the graphs that are possible, to an effect and its interval."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from .._graphs._dag import children_of, to_dag
from .._graphs._separation import causal_nodes, reached
from .._utils._checks import check_integer, check_interval, check_seed
from .._utils._typing import Array, Label
from .._utils._warnings import listing
from ..data._columns import as_table, column_labels
from ..data._design import Design, read_design
from ..data._encoding import check_size
from ..learning._settings import draw_seed
from ._answers import Answers
from ._directions import possible_dags
from ._doubts import Doubts
from ._graphs import GivenGraph, read_model
from ._identification import OpenPath
from ._question import (
    Groups,
    Question,
    check_among,
    read_among,
    read_changes,
    read_groups,
    read_outcome,
    read_roles,
    read_values,
    read_variables,
)
from ._recipes import Unidentified
from ._result import Effect
from ._summary import Summary
from ._table import Table
from ._wording import Asked


def effect(
    model: Any,
    X: Any,
    treatment: Label | list[Any],
    outcome: Label,
    *,
    values: Any = None,
    shift: float | timedelta | None = None,
    state: Any = None,
    among: Any = None,
    by: Label | None = None,
    through: Label | list[Any] | None = None,
    interval: float = 0.95,
    sample_weight: Any = None,
    interventions: Any = None,
    n_resamples: int = 10,
    random_state: Any = None,
) -> Effect:
    """Estimate how much an outcome would change, on average, if a treatment were changed.

    The graph says which variables to adjust for. The outcome is regressed on those and the treatment, with curves
    and interactions, and the predicted change is averaged over the rows. For a treatment with states, each row's chance
    of its state then corrects what that regression misses. See :doc:`/effects`.

    Parameters
    ----------
    model : fitted search, or graph
        With a fitted search, a consensus, or a Pipeline that ends in one, the interval covers the choice of graph
        too, within the search's knowledge. A :ref:`graph <graph-arguments>`, such as a list of edges or a
        ``network_``, is held fixed. It may have undirected edges, as `~bnsuper.graph.cpdag` gives them. A
        variable that X lacks is :ref:`hidden <effects-around-hidden>`.
    X : table of shape (n_samples, n_features)
        The rows, usually those of the fit. It may have gaps. The effect is in its units, whatever a Pipeline does.
    treatment : label or list of labels
        The variable that is changed, or several that are changed at once.
    outcome : label
        The variable that responds.
    values : pair, default=None
        (before, after): compare giving every row the first value with giving every row the second. For several
        treatments, each is a dict with a value for each of them.
    shift : float or Timedelta, default=None
        Compare the rows as they are with adding this to each row's treatment. Give either this or ``values``.
        Dates need a Timedelta.
    state : label, default=None
        For a discrete outcome, the state whose probability is wanted. Without one, states that are numbers, such as
        ratings, give their mean.
    among : array of bool, shape (n_samples,), default=None
        The rows over which the effect is averaged, such as the treated. All rows still inform the models. Choose them
        by the treatment or by what comes before it, and not by anything that it changes.
    by : label, default=None
        A column that the treatment does not affect. The result's ``groups`` has the effect for each of its states, or
        for each quarter of its values.
    through : label or list of labels, default=None
        One or more mediators. The result's ``indirect`` is the part of the effect that passes through them, and its
        ``direct`` the rest.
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

    Raises
    ------
    ValueError
        If the graph does not identify what is asked. The message names the variable or the path that is in the way.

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
    check_interval(interval)
    check_integer("n_resamples", n_resamples, 1)
    check_seed(random_state)
    given = as_table(X)
    check_size(given)
    rows, design, kept = read_design(given, sample_weight, interventions).without_weightless(given)
    graph = read_model(model, rows)
    treatments, result, mediators = read_roles(treatment, outcome, through, graph.labels)
    _check_observed(graph, [*treatments, result, *mediators])
    names, table = (
        [graph.labels[v] for v in treatments],
        Table(rows, design, graph.observed, graph.network, graph.units),
    )
    graph.randomised = () if table.is_set is None else tuple(np.flatnonzero(table.is_set.all(axis=1)).tolist())
    pairs = read_values(names, values, shift)
    changes = read_changes(table, treatments, pairs, shift)
    target, state = read_outcome(table.column(result), outcome, state)
    groups = None if by is None else _read_by(by, graph, table, rows, design, treatments, result)
    chosen = read_among(given, among)[kept]
    question = Question(table, changes, result, target, state is not None, chosen, groups, mediators)
    if among is not None:
        check_among(question, graph.affected_by(treatments).difference(treatments) | {result})
    answers, causes = Answers(question, graph), (*treatments, *mediators)
    _check_identified(answers)
    answers.means(answers.whole_recipe(graph.dag), keeps=True)  # refuses too few rows before any search is run

    others = [*possible_dags(graph.partial, graph.dag, causes, result)[1:], *graph.close_rivals(rows, design, causes)]
    draws = graph.draw(rows, design, causes, result, n_resamples, draw_seed(random_state))
    if by is not None and by in graph.labels:  # the user knows that no treatment affects it
        others = [dag for dag in others if reached(dag, graph.labels.index(by)).isdisjoint(treatments)]
    amount = shift if isinstance(shift, timedelta) else changes[treatments[0]].shift
    asked = Asked(names, outcome, pairs, amount, state, [graph.labels[v] for v in mediators], among is not None)
    found = Summary(answers, Doubts(answers, others, draws, causes, interval), asked, float(interval)).effect()
    return _with_overlap_of(found, given, kept)


def _read_by(
    by: Any, graph: GivenGraph, table: Table, rows: Any, design: Design, treatments: Sequence[int], outcome: int
) -> Groups:
    """It may be any column of X, in the graph or not."""
    if isinstance(by, list):
        raise ValueError("by must be the label of one column. For several, add a column that joins them.")
    read_variables(by, list(dict.fromkeys([*graph.labels, *column_labels(rows)])), "by")
    if by not in graph.labels:
        return read_groups(Table(rows, design, [by], None).column(0), by, table.weights)
    _check_observed(graph, [variable := graph.labels.index(by)])
    graph.held = (variable,)
    if variable == outcome or not graph.put_before(variable, treatments):
        raise ValueError(
            f"by must be a column that the treatment does not affect, but the graph lets it change {by!r}. The groups "
            "would hold other rows under another treatment. If it comes first, say so with Knowledge(tiers=...)."
        )
    return read_groups(table.column(variable), by, table.weights)


def _check_observed(graph: GivenGraph, variables: Sequence[int]) -> None:
    if absent := [graph.labels[variable] for variable in variables if variable >= len(graph.observed)]:
        raise ValueError(
            f"X lacks these variables of the graph, and the question is about them: {listing(absent)}. Ask about a "
            "column that shows them, or ask the network with query and do."
        )


def _check_identified(answers: Answers) -> None:
    graph = answers.graph
    try:
        answers.whole_recipe(graph.dag)
        if answers.question.mediators:
            _check_mediators(answers)
    except OpenPath as error:
        (path,), labels = error.args, graph.labels
        steps = (f" {'→' if u in graph.dag[v] else '←'} {labels[v]}" for u, v in pairwise(path))
        hidden = listing(labels[variable] for variable in dict.fromkeys(path) if variable >= len(graph.observed))
        is_simple = len(answers.treatments) == 1 and not answers.question.mediators
        others = "There is no front door or instrument either, and too few other columns show what is hidden."
        raise ValueError(
            f"The graph does not identify this effect: the path {labels[path[0]]}{''.join(steps)} stays open, since X "
            f"lacks {hidden}. {others if is_simple else 'Only the whole effect of one treatment may get round that.'}"
        ) from None


def _check_mediators(answers: Answers) -> None:
    graph, (treatment,), question = answers.graph, answers.treatments, answers.question
    labels, outcome, arrows = graph.labels, question.outcome, to_dag(graph.partial & ~graph.partial.T)
    for variable in question.mediators:
        is_outside = variable in reached(arrows, treatment) | reached(children_of(arrows), outcome)
        is_between = variable in causal_nodes(to_dag(graph.partial), treatment, outcome)
        if not is_between and (is_outside or not (graph.may_act([treatment], variable))):
            raise ValueError(
                f"No path of the graph leads from {labels[treatment]!r} through {labels[variable]!r} to "
                f"{labels[outcome]!r}, so that is no mediator."
            )
    try:
        answers.direct_recipe(graph.dag)
    except OpenPath:
        raise
    except Unidentified as error:
        raise ValueError(
            f"The graph does not identify this split: {labels[error.args[0]]!r} is changed by the treatment, and acts "
            f"on {labels[outcome]!r} both through the mediators and around them. Add it to through."
        ) from None


def _with_overlap_of(found: Effect, table: Any, kept: Array | slice) -> Effect:
    """Give ``overlap`` an entry for each of the user's rows, those of weight 0 too."""
    marks = np.zeros(table.shape[0], np.bool_)
    marks[kept] = found.overlap
    overlap = pd.Series(marks, table.index, name="overlap") if isinstance(table, pd.DataFrame) else marks
    direct, indirect = (part and _with_overlap_of(part, table, kept) for part in (found.direct, found.indirect))
    return replace(found, overlap=overlap, direct=direct, indirect=indirect)
