"""The hidden variables that a user declares for ``from_data``."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._graphs._dag import children_of
from .._utils._checks import is_integer, require
from .._utils._sizes import check_n_states, check_n_variables
from .._utils._typing import Dag, Label
from .._utils._warnings import listing, warn
from ..data._columns import plain
from ..data._dataset import Dataset
from ..data._encoding import Encoded, declared_states
from ..data._floats import with_unknown
from ..parameters._linear_start import MOST_PATHS, around
from ..parameters._orientation import alike_factors
from ..stats.gaussian._paths import unidentified


def with_hidden(data: Encoded, hidden: Any) -> Encoded:
    """Add the variables of the argument ``hidden`` after the columns."""
    expected = "a dict that gives each hidden variable its states, their number, or () for a measurement"
    require(isinstance(hidden, Mapping), "hidden", expected, hidden)
    if present := [label for label in hidden if label in data.labels]:
        raise ValueError(f"hidden is for variables that X lacks, but X has {listing(present)}. Drop or rename them.")
    check_n_variables(len(data.labels) + len(hidden))
    states = []
    for label, given in hidden.items():
        is_listed = np.iterable(given) and not isinstance(given, str | bytes | set | frozenset)
        n_states = len(given) if is_listed else given if is_integer(given) else 1
        expected = "two or more states, their number, or () for a measurement"
        require(n_states > 1 or (is_listed and not n_states), f"hidden[{label!r}]", expected, given)
        check_n_states(label, n_states)
        states.append(declared_states({label: given if is_listed else range(given)}, [label])[label])
    return replace(
        data,
        labels=(*data.labels, *map(plain, hidden)),
        states=[*data.states, *states],
        dataset=with_unknown(data.dataset, list(map(len, states))),
        is_identifier=np.pad(data.is_identifier, (0, len(states))),
    )


def _has_views_enough(dag: Dag, dataset: Dataset, variable: int) -> bool:
    """Kruskal's condition: three independent views of the states must tell 2k + 2 of them apart between them.

    A measurement tells all apart, and a normal mixture even shows in one (Allman, Matias and Rhodes, 2009).
    """
    children, n_states = children_of(dag)[variable], int(dataset.n_states[variable])
    if (dataset.is_continuous & (dataset.n_states > 1))[children].any():
        return True
    groups: list[set[int]] = []
    for members in [set(dag[variable]), *({child, *dag[child]} - {variable} for child in children)]:
        joined = [group for group in groups if group & members & {*children}]
        groups = [group for group in groups if group not in joined] + [members.union(*joined)]
    # A child's other parents may be held fixed, so only its own states count.
    views, own = [1, 1, 1], {*children, *dag[variable]}
    for size in sorted((math.prod(dataset.n_states[list(group & own)].tolist()) for group in groups), reverse=True):
        views[views.index(min(views))] *= size
    return sum(min(view, n_states) for view in views) >= 2 * n_states + 2


def _loose_measurements(dag: Dag, dataset: Dataset, hidden: Sequence[int]) -> set[int]:
    """Return those whose slopes the covariances would not fix, were all their relations linear."""
    children, (order, is_edge) = children_of(dag), around(dag, dataset, hidden)
    for group in alike_factors(dag, dataset, hidden):  # their rotation is chosen by a rule
        for place, variable in enumerate(group):
            is_edge[np.flatnonzero(is_edge[:, order.index(variable)])[:place], order.index(variable)] = False
    if not (n_observed := len(order) - len(hidden)) or is_edge.sum() > MOST_PATHS:
        return {variable for variable in hidden if len(children[variable]) < 3}
    is_loose = np.abs(unidentified(is_edge, n_observed)).max(axis=1, initial=0) > 1e-4
    return {order[parent] for parent, flag in zip(np.nonzero(is_edge)[1], is_loose) if flag}


def check_hidden(dag: Dag, dataset: Dataset, labels: Sequence[Label], hidden: Sequence[int]) -> None:
    children = children_of(dag)
    if childless := [labels[variable] for variable in hidden if not children[variable]]:
        raise ValueError(
            f"These hidden variables have no child in graph, so no row says anything of them: {listing(childless)}."
        )
    measured = [variable for variable in hidden if dataset.is_continuous[variable]]
    loose = _loose_measurements(dag, dataset, measured) if measured else set()
    is_loose = (v in loose if v in measured else not _has_views_enough(dag, dataset, v) for v in hidden)
    if names := [labels[variable] for variable, flag in zip(hidden, is_loose) if flag]:
        warn(
            f"These hidden variables have too few children to be identified: {listing(names)}. Other parameters may "
            "fit the rows as well, and give other answers about them. Each needs about three children that are not "
            "joined to one another, and more if it has many states."
        )
