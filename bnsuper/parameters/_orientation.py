"""Choosing among fits of a hidden variable that are equally good: its scale, its sign, and the order of its states."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from .._graphs._dag import children_of, topological_order
from .._utils._typing import Array, Dag
from ..data._dataset import Dataset
from ..stats.gaussian._paths import varimax


def standardise(values: Array, weights: Array, variables: Sequence[int]) -> None:
    """Give some rows of (variable, row) a mean of 0 and a deviation of 1, in place. This also speeds EM up."""
    for variable in variables:
        values[variable] -= np.average(values[variable], weights=weights)
        values[variable] /= np.sqrt(np.average(values[variable] ** 2, weights=weights)) or 1


def as_numbers(dataset: Dataset, values: Array, weights: Array, variables: Sequence[int]) -> Array:
    """Return standardised values, in which a gap has the mean, and a state its level or its place."""
    numbers = values[list(variables)]
    for own, variable in zip(numbers, variables):
        if (is_known := ~np.isnan(own)).any() and variable in dataset.levels:
            own[is_known] = dataset.levels[variable][own[is_known].astype(np.int64)]
        own[~is_known] = np.average(own[is_known], weights=weights[is_known]) if weights[is_known].any() else 0
    standardise(numbers, weights, range(len(numbers)))
    return numbers


def alike_factors(dag: Dag, dataset: Dataset, hidden: Sequence[int]) -> list[list[int]]:
    """Group the hidden measurements without parents that share all their children. Any rotation of them fits alike."""
    groups, children = defaultdict(list), children_of(dag)
    for variable in hidden:
        if dataset.is_continuous[variable] and not dag[variable] and children[variable]:
            groups[tuple(children[variable])].append(variable)
    return [group for group in groups.values() if len(group) > 1]


def orient(dag: Dag, dataset: Dataset, hidden: Sequence[int], values: Array, weights: Array, is_found: bool) -> None:
    """Make the first child of each hidden variable rise with it, in place. ``values`` are completed rows.

    The first child of one that a search has found may be a stray, so there it is the closest child.
    """
    children, shares = children_of(dag), weights / weights.sum()
    for group in alike_factors(dag, dataset, hidden):
        if dataset.is_continuous[children[group[0]]].all():  # other fits are made from draws, which fix a rotation
            loadings = as_numbers(dataset, values, weights, children[group[0]]) * shares @ values[group].T
            rotation = varimax(loadings)
            values[group] = rotation[:, np.argsort(-np.square(loadings @ rotation).sum(axis=0))].T @ values[group]
    for variable in (v for v in reversed(topological_order(dag)) if v in hidden and children[v]):
        numbers = as_numbers(dataset, values, weights, children[variable])
        if dataset.is_continuous[variable]:
            lead = int(np.abs(numbers * shares @ values[variable]).argmax()) if is_found else 0
            others = as_numbers(dataset, values, weights, [u for u in dag[children[variable][lead]] if u != variable])
            design = np.vstack([values[variable], others])
            slope = np.linalg.lstsq(design * shares @ design.T, design * shares @ numbers[lead], rcond=None)[0][0]
            values[variable] *= -1 if slope < 0 else 1
            continue
        codes, n_states = values[variable].astype(np.int64), dataset.n_states[variable]
        sizes = np.bincount(codes, shares, n_states).clip(1e-300)
        means = np.array([np.bincount(codes, shares * own, n_states) for own in numbers]) / sizes
        # The first child alone may not tell two states apart, so they follow the main way in which all differ.
        way = np.linalg.svd(means * np.sqrt(sizes), full_matrices=False)[0][:, 0]
        values[variable] = np.argsort(np.argsort((-way if way[0] < 0 else way) @ means, kind="stable"))[codes]
