"""Filling the gaps of a series for a fit, so that each is one value in all its lagged copies."""

import math

import numpy as np

from .._utils._typing import Array
from ..inference._guarding import family_log_densities
from ._layout import lay_out, links_of
from ._process import Process

_N_SWEEPS = 6


def count_refits(is_missing: Array) -> int:
    """Each refit leaves about the missing share of the error of the fit before."""
    share = float(is_missing.mean(axis=1).max())
    return min(math.ceil(math.log(0.02) / math.log(share)), 6) if share else 0


def first_fill(values: Array, is_continuous: Array, rng: np.random.Generator) -> Array:
    filled = values.copy()
    for column, is_measured in zip(filled, is_continuous):
        known, missing = np.flatnonzero(~np.isnan(column)), np.flatnonzero(np.isnan(column))
        if is_measured:  # of values that occur, so that whole numbers stay whole
            seen = np.sort(column[known])
            column[missing] = seen[seen.searchsorted(np.interp(missing, known, column[known])).clip(max=len(seen) - 1)]
        else:
            column[missing] = rng.choice(column[known], len(missing))
    return filled


def redraw(process: Process, filled: Array, is_missing: Array, depth: Array, rng: np.random.Generator) -> None:
    """Take Metropolis steps in place: propose a value from its own family, and let its children judge it."""
    max_lag, links = process.max_lag, links_of(process.model.dag, process.n_variables)
    has_past = np.append(depth >= max_lag, np.zeros(max_lag, np.bool_))

    def log_children(variable: int, rows: Array) -> Array:
        logs = np.zeros(len(rows))
        for child, lag in ((v, lag) for u, v, lag in links if u == variable):
            if len(inside := np.flatnonzero(has_past[rows + lag])):
                lags = lay_out(filled, rows[inside] + lag, max_lag)
                logs[inside] += family_log_densities(process.model, child, lags, np.arange(len(inside)))
        return logs

    for v in process.order * _N_SWEEPS:
        missing = np.flatnonzero(is_missing[v])
        # Rows further apart than the longest lag share no family.
        for rows in filter(len, (missing[missing % (max_lag + 1) == turn] for turn in range(max_lag + 1))):
            proposed, inside = rng.choice(filled[v], len(rows)), np.flatnonzero(has_past[rows])
            if len(inside):
                levels, lags = process.random_levels(len(inside), rng)[v], lay_out(filled, rows[inside], max_lag)
                proposed[inside] = process.quantile(v, levels, lags, np.arange(len(inside)))
            present, before = filled[v, rows], log_children(v, rows)
            filled[v, rows] = proposed
            is_kept = log_children(v, rows) + rng.exponential(size=len(rows)) > before
            filled[v, rows] = np.where(is_kept, proposed, present)
