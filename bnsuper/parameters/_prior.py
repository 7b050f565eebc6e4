"""A network as a prior: the rows that it would give, and what its families would remember of them."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from .._graphs._dag import topological_order
from .._graphs._separation import reached
from .._utils._typing import Array
from ..inference._guarding import family_in
from ..inference._table_engine import TableEngine
from ..inference._weighting import inputs_of
from ..models._experience import Experience
from ..models._linear import Linear
from ..models._network import Network
from ..models._table import Table
from ._updating import count_cells, sum_strata

_MOST_CELLS = 2**24
_MOST_WHITENED, _MOST_EXACT_ROWS = 500, 20_000  # variables, and rows of one table
_LEAST_SHARE = 1e-9  # of the prior, for a row that it rules out, so that one observation leaves no zeros there


def imagined_rows(model: Network, most: int) -> Array:
    """Draw (variable, row), the same at each call. Those of a linear network have its exact means and covariances."""
    n_variables = len(model.dag)
    n_draws = min(most, _MOST_CELLS // n_variables)
    scores = np.random.default_rng(0).normal(size=(n_variables, n_draws))
    scores -= scores.mean(axis=1, keepdims=True)
    if n_variables <= _MOST_WHITENED:
        scores = np.linalg.solve(np.linalg.cholesky(scores @ scores.T / n_draws), scores)
    columns: dict[int, Array] = {}
    for variable in topological_order(model.dag):
        inputs = inputs_of(model, variable, columns, n_draws)
        columns[variable] = model.local(variable).at_scores(scores[variable], inputs)
    return np.array([columns[variable] for variable in range(n_variables)])


def _exact_shares(model: Network, child: int) -> Array | None:
    """Return the probability of each combination of the parents, if only tables lie above them."""
    parents, above = model.dag[child], sorted(reached(model.dag, child) - {child})
    is_tabled = not model.is_continuous[above].any() and model.chosen.keys().isdisjoint(above)
    if not is_tabled or len(model.parameters[child]) > _MOST_EXACT_ROWS:
        return None
    if not parents:
        return np.ones(1)
    dag, tables = [tuple(map(above.index, model.dag[v])) for v in above], [model.parameters[v] for v in above]
    part = Network(dag, model.n_states[above], model.is_continuous[above], [np.empty(0)] * len(above), tables)
    values = np.full((len(above), len(model.parameters[child])), np.nan)
    values[list(map(above.index, parents))] = np.indices(model.n_states[list(parents)].tolist()).reshape(
        len(parents), -1
    )
    with suppress(ValueError):  # too large for exact inference
        return np.exp(TableEngine(part).log_probabilities(values))
    return None


def implied_experience(model: Network, children: Sequence[int], rows: Array) -> dict[int, Experience]:
    """Return that of some plain families after one row in all, whose parents are as the network itself has them."""
    found, everyone, weights = {}, np.arange(rows.shape[1]), np.full(rows.shape[1], 1 / rows.shape[1])
    for child in children:
        local, family, moments = model.local(child), family_in(model, child, rows, everyone), None
        if isinstance(local, Linear):
            shares, means, products = sum_strata(local, *family, weights)
            # A stratum that was never drawn has the moments of all the others.
            both = np.hstack([means[:, :-1] * shares[:, None], products[:, :-1, :-1].reshape(len(shares), -1)])
            moments = (both + _LEAST_SHARE**2 * both.sum(axis=0)) / (shares[:, None] + _LEAST_SHARE**2)
        else:
            assert isinstance(local, Table)
            shares = count_cells(local, *family, weights).sum(axis=1)
        exact = _exact_shares(model, child)
        shares = np.maximum(shares, weights[0] / len(shares)) if exact is None else np.maximum(exact, _LEAST_SHARE)
        found[child] = Experience(shares, moments)
    return found
