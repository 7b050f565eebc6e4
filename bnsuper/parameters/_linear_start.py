"""A start for hidden measurements from the covariances alone, as if every relation were a straight line."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from .._graphs._dag import children_of, to_adjacency
from .._utils._typing import Array, Dag
from ..data._dataset import Dataset
from ..stats.gaussian._paths import PathModel
from ._copies import Guesses
from ._orientation import as_numbers

MOST_PATHS = 1500  # a step takes time in their cube
_TOLERANCE, _MOST_STEPS = 1e-9, 100


def posterior_draws(model: PathModel, values: Array, shares: Array) -> Array:
    """Draw the hidden variables twice for each row of (variable, row), in mirror image and with the exact spread."""
    noise = np.random.default_rng(0).normal(size=(model.n_hidden, values.shape[1]))
    if values.shape[1] > model.n_hidden:
        noise = np.linalg.solve(np.linalg.cholesky(noise * shares @ noise.T + 1e-12 * np.identity(len(noise))), noise)
    means, noise = model.weights @ values, np.linalg.cholesky(model.doubt) @ noise
    return np.hstack([means + noise, means - noise])


def around(dag: Dag, dataset: Dataset, hidden: Sequence[int]) -> tuple[list[int], Array]:
    """Return the variables in the families that hold a hidden one, which come last, and their [child, parent] edges."""
    children = children_of(dag)
    near = {member for v in hidden for child in (v, *children[v]) for member in (child, *dag[child])}
    order = [v for v in sorted(near - {*hidden}) if dataset.n_states[v] > 1] + list(hidden)
    return order, to_adjacency(dag).T[np.ix_(order, order)]


def linear_start(
    dag: Dag, dataset: Dataset, hidden: Sequence[int], all_guesses: Iterable[Guesses]
) -> Iterator[Guesses]:
    """Fit the linear model from each guess, and yield draws from the best. A model too large leaves the guesses be."""
    order, is_edge = around(dag, dataset, hidden)
    if is_edge.sum() > MOST_PATHS or not (observed := order[: -len(hidden)]):
        yield from all_guesses
        return
    weights, known = np.ones(dataset.n_rows) if dataset.weights is None else dataset.weights, dataset.as_floats()
    shares, numbers = weights / weights.sum(), as_numbers(dataset, known, weights, observed)
    # A gap has the mean, which weakens each correlation by the share of the rows that know both its ends.
    is_known = ~np.isnan(known[observed])
    both = is_known * shares @ is_known.T
    factors = np.sqrt(np.outer(both.diagonal(), both.diagonal())) / both.clip(1e-3)
    values, axes = np.linalg.eigh(numbers * shares @ numbers.T * factors)
    covariance = axes * values.clip(1e-2 if dataset.has_missing[observed].any() else 0) @ axes.T

    def fitted(guesses: Guesses) -> PathModel:
        completed = np.cov([*numbers, *(guesses[variable] for variable in hidden)], aweights=weights, ddof=0)
        return PathModel.regressed(covariance, is_edge, completed).fitted(_TOLERANCE, _MOST_STEPS)

    best = max(map(fitted, all_guesses), key=lambda model: round(model.log_likelihood, 7))
    yield dict(zip(hidden, posterior_draws(best, numbers, shares)))
