"""Learning a network with hidden causes, from the learner's network without any.

The causes are sought on a linear view of the table. The network that holds them is then fitted with the criterion's own
local models, and is kept only if it scores better than the learner's by the likelihood of the columns.
"""

from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from .._graphs._dag import children_of, find_cycle, to_adjacency, to_dag
from .._runtime._budget import Budget
from .._utils._typing import Array, Dag
from ..models._network import Network
from ..parameters._linear_start import posterior_draws
from ..scores._criteria import charge_for_misfit
from ..scores._gaussian import ROWS_PER_PARENT
from ..search._space import Space
from ..search.hidden._causes import find_causes
from ..search.hidden._polish import Charges, Polisher, Rules, ancestry
from ..stats.gaussian._paths import PathModel
from ._cause_fit import CauseFitter, Found
from ._linear_view import LinearView, linear_view
from ._outcome import Outcome
from ._problem import Problem
from ._settings import Settings, draw_seed

MOST_COLUMNS = 300  # a step takes time in their cube
_LEAST_ROWS = 20
_SHARE_FOR_SEARCH = 0.5  # of the time that is left; the rest is for fitting the network


def _rules(
    view: LinearView, problem: Problem, space: Space, dag: Dag, is_free: Array, max_hidden: int | None
) -> tuple[Rules, Array]:
    """Also return the learner's edges. ``is_free`` marks the columns that may have a hidden cause."""
    variables, terms = view.variables, np.arange(len(view.variables))
    is_numeric, is_curve, pairs = (
        terms < view.n_numeric,
        np.isin(terms, list(view.curves)),
        np.ix_(variables, variables),
    )
    is_usable = is_numeric[:, None] & ~is_curve
    allowed, required, is_edge = (
        each.T[pairs] & is_usable for each in (space.allowed, to_adjacency(space.required), to_adjacency(dag))
    )
    for term, used in view.curves.items():
        required[variables.tolist().index(variables[term]), [term, *used]] = True
    tiers = np.array([dict(problem.constraints.tiers).get(variable, np.nan) for variable in variables])
    may_be_child = is_numeric & is_free[variables]
    # A label's indicators count as one parent.
    is_first = np.append(True, np.diff(variables) != 0) & ~is_curve
    most = view.n_numeric // 2 if max_hidden is None else max_hidden
    is_later, may_be_parent = tiers[:, None] > tiers, ~may_be_child & ~is_curve
    rules = Rules(
        allowed | required, required, may_be_child, may_be_parent, is_later, is_first, space.max_parents, most
    )
    return rules, is_edge | required


def _as_dag(found: PathModel, view: LinearView, learned: Dag, problem: Problem, most: int) -> Dag:
    """Keep the learner's edges at labels, and in each region that no cause touches, unless they now close a cycle."""
    n_columns, n_hidden = len(learned), found.n_hidden
    variables = np.append(view.variables, n_columns + np.arange(n_hidden))
    before, is_edge = (np.pad(to_adjacency(dag).T, (0, n_hidden)) for dag in (learned, problem.constraints.required))
    children, parents = np.nonzero(found.is_edge)
    is_real = ~np.isin(parents, list(view.curves))
    is_edge[variables[children[is_real]], variables[parents[is_real]]] = True
    for child in sorted(set(range(n_columns)) - set(view.variables[: view.n_numeric].tolist())):
        wanted = np.isin(np.arange(len(is_edge)), view.derived[child]) if child in view.derived else before[child]
        is_edge[child] |= wanted & ~ancestry(is_edge)[:, child] & (np.cumsum(wanted) <= most - is_edge[child].sum())
    is_changed = (is_edge != before).any(axis=1)
    regions = connected_components((is_edge != before) & is_changed, directed=False)[1]
    for region in np.unique(regions[is_changed]):
        restored = np.where((regions == region)[:, None], before, is_edge)
        has_cause = is_edge[regions == region, n_columns:].any() or (regions[n_columns:] == region).any()
        if not has_cause and not find_cycle(to_dag(restored.T)):
            is_edge = restored
    return to_dag(is_edge.T)


def _in_order(found: PathModel) -> PathModel:
    """Number the causes by their first children."""
    n = found.n_observed
    children = children_of(to_dag(found.is_edge.T))
    order = np.array([*range(n), *sorted(range(n, len(children)), key=children.__getitem__)])
    pairs = np.ix_(order, order)
    return PathModel(found.covariance, found.is_edge[pairs], found.slopes[pairs], found.variances[order])


def learn_causes(
    problem: Problem,
    outcome: Outcome,
    plain: Network,
    settings: Settings,
    is_free: Array,
    max_hidden: int | None,
    budget: Budget,
) -> Found | None:
    """``outcome`` and ``plain`` are the learner's. ``is_free`` marks the columns that may have a hidden cause."""
    problem, criterion = outcome.subsample or problem, settings.criterion
    dataset, completed, counted = problem.statistics.dataset, outcome.completed, criterion.counted(problem.statistics)
    if budget.out_of_time():
        budget.note_cut("The search for hidden causes")
        return None
    for_edge = criterion.charge_for_edge(len(plain.dag))
    for_edge += charge_for_misfit(counted.dataset.n_samples) * bool(criterion.further_kinds(problem.statistics))
    charges = Charges(criterion.penalty(counted), for_edge)
    view = linear_view(problem, completed, plain, charges.slope)
    # A value that was set has no cause, so the search keeps to the rows without any, but for columns that always were.
    is_natural: Any = np.ones(len(view.weights), np.bool_)
    if completed.is_set is not None:
        is_free = is_free & ~completed.is_set.all(axis=1)
        is_natural = ~completed.is_set[~completed.is_set.all(axis=1)].any(axis=0)
    n_samples = counted.dataset.n_samples * float(view.weights @ is_natural)
    if np.count_nonzero(is_free[view.variables[: view.n_numeric]]) < 2 or n_samples < _LEAST_ROWS:
        return None
    # So few different rows let any cause fit exactly, however often they are repeated.
    if np.unique(view.values[: view.n_numeric], axis=1).shape[1] <= min(view.n_numeric, _LEAST_ROWS):
        return None
    # Drawn values repeat what the known ones say of a covariance, and add nothing to it.
    n_samples *= (1 - np.isnan(dataset.as_floats()[view.variables[: view.n_numeric]]).mean()) ** 2
    is_label = (dataset.n_states > 1) & ~np.isin(np.arange(len(plain.dag)), view.variables[: view.n_numeric])
    space, results, tried = problem.space(None, settings.max_parents), list[Found](), list[Dag]()
    most = max(int(n_samples // ROWS_PER_PARENT), *map(len, plain.dag))  # as in the learner, for a short table
    space = space._replace(max_parents=min(space.max_parents, most))
    # A cause of columns of several kinds leaves curves among them, so the search is also tried without any.
    views = [view, view.straightened()] if view.curves else [view]
    for place, own in enumerate(views):
        rules, is_edge = _rules(own, problem, space, plain.dag, is_free, max_hidden)
        clock, covariance = budget.share(_SHARE_FOR_SEARCH / (len(views) - place)), own.covariance(is_natural)
        polisher = Polisher(rules, n_samples, charges, draw_seed(settings.random_state), clock)
        found = _in_order(find_causes(PathModel.regressed(covariance, is_edge, covariance), polisher))
        if clock.out_of_time():
            budget.note_cut("The search for hidden causes")
        if (
            found.n_hidden
            and not budget.out_of_time()
            and (dag := _as_dag(found, own, plain.dag, problem, space.max_parents)) not in tried
        ):
            fitter = CauseFitter(problem, outcome, plain, settings, charges, found.n_hidden)
            results.append(
                fitter.fit_in_time(dag, posterior_draws(found, own.values, own.weights), is_label, is_free, budget)
            )
            tried.append(dag)
    return max((result for result in results if result.gain > 0), key=lambda result: result.gain, default=None)
