"""Mixed networks in plain terms, and slow answers that use none of the package's inference."""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import multivariate_normal, norm

from bnsuper import BayesianNetwork


class Plain(NamedTuple):
    """The variables are 0, 1 and so on, parents first."""

    n_states: list  # 0 if continuous
    parents: list
    tables: list
    cuts: dict

    def network(self, order=None):
        order = range(len(self.parents)) if order is None else order
        return BayesianNetwork(
            {v: range(self.n_states[v]) for v in order},
            dict(enumerate(self.parents)),
            dict(enumerate(self.tables)),
            continuous=[v for v in order if not self.n_states[v]],
            cuts=self.cuts,
        )


def random_network(rng, n_states, density=0.5, binned=True):
    parents, tables, cuts = [], [], {}
    for v, n in enumerate(n_states):
        family = [u for u in rng.permutation(v).tolist() if rng.rand() < density and (binned or n_states[u] or not n)]
        if n:
            cuts |= {u: np.sort(rng.randn(2)) for u in family if not n_states[u] and u not in cuts}
            table = rng.dirichlet(np.full(n, 2), [n_states[u] or 3 for u in family])
        else:
            strata = [n_states[u] for u in family if n_states[u]]
            table = rng.uniform(-1, 1, [*strata, 2 + len(family) - len(strata)])
            table[..., -1] = 1 + table[..., -1] / 2
        parents.append(family)
        tables.append(table)
    return Plain(list(n_states), parents, tables, cuts)


def joint_normal(plain, row):
    """Return the mean and covariance of all the variables, given the discrete ones, whose entries mean nothing."""
    n = len(row)
    slopes, intercepts, stds = np.zeros((n, n)), np.zeros(n), np.ones(n)
    for v in (v for v in range(n) if not plain.n_states[v]):
        line = plain.tables[v][tuple(int(row[u]) for u in plain.parents[v] if plain.n_states[u])]
        slopes[v, [u for u in plain.parents[v] if not plain.n_states[u]]] = line[1:-1]
        intercepts[v], stds[v] = line[0], line[-1]
    spread = np.linalg.inv(np.eye(n) - slopes)
    return spread @ intercepts, (spread * stds**2) @ spread.T


def mixture(plain, row):
    """Yield (weight, filled row, variances) for each filling of the discrete gaps. No variable may be binned."""
    discrete = [v for v, n in enumerate(plain.n_states) if n]
    seen = [v for v in range(len(row)) if v not in discrete and not np.isnan(row[v])]
    for states in itertools.product(*(range(plain.n_states[v]) if np.isnan(row[v]) else [row[v]] for v in discrete)):
        filled = row.copy()
        filled[discrete] = states
        weight = np.prod([plain.tables[v][tuple(filled[[*plain.parents[v], v]].astype(int))] for v in discrete])
        mean, covariance = joint_normal(plain, filled)
        if seen:
            weight *= multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)]).pdf(row[seen])
            gain = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[seen]).T
            mean, covariance = mean + gain @ (row[seen] - mean[seen]), covariance - gain @ covariance[seen]
        yield weight, np.where(np.isnan(filled), mean, filled), covariance.diagonal()


def quadrature(plain, row, n_nodes=14):
    """Return a grid over the gaps, as (variable, node), and the mass at each node."""
    nodes, widths = np.polynomial.legendre.leggauss(n_nodes)
    axes, sizes = [], []
    for v, n in enumerate(plain.n_states):
        if n or not np.isnan(row[v]):
            axes.append(np.arange(n) if np.isnan(row[v]) else row[[v]])
            sizes.append(np.ones(len(axes[-1])))
        else:
            ends = np.sort([-24, -12, -7, -4, -2, 0, 2, 4, 7, 12, 24, *plain.cuts.get(v, ())])
            half = np.diff(ends)[:, None] / 2
            axes.append((ends[:-1, None] + half * (nodes + 1)).ravel())
            sizes.append((half * widths).ravel())
    grid = np.array([axis.ravel() for axis in np.meshgrid(*axes, indexing="ij")])
    mass = np.prod([size.ravel() for size in np.meshgrid(*sizes, indexing="ij")], axis=0)
    for v, family in enumerate(plain.parents):
        if plain.n_states[v]:
            cell = [grid[u] if plain.n_states[u] else (grid[u, :, None] > plain.cuts[u]).sum(1) for u in [*family, v]]
            mass *= plain.tables[v][tuple(np.array(cell, int))]
        else:
            line = plain.tables[v][tuple(grid[u].astype(int) for u in family if plain.n_states[u])].T
            terms = (slope * grid[u] for slope, u in zip(line[1:], (u for u in family if not plain.n_states[u])))
            mass *= norm.pdf(grid[v], line[0] + sum(terms), line[-1])
    return grid, mass


def with_gaps(network, n_rows, share, seed):
    table = network.sample(n_rows, random_state=seed).astype(float)
    return table.mask(np.random.RandomState(seed).rand(*table.shape) < share)


def evidence_of(row, target):
    return pd.Series(row).drop(target)
