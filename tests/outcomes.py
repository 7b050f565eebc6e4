"""Ordinary outcomes of two causes, a and b, on which a dishonest likelihood goes wrong."""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri


def _floored(share):
    return lambda a, b, e, rng: np.maximum(a + b + e, ndtri(share) * np.sqrt(3))


def _capped(share):
    return lambda a, b, e, rng: np.minimum(a + b + e, -ndtri(share) * np.sqrt(3))


def _hours(a, b, e, rng):
    return np.where(rng.random(len(a)) < 0.45, 40, 40 + 3 * (a + b) + 10 * e)


OUTCOMES = {
    **{f"{share:.0%} at a floor": _floored(share) for share in (0.05, 0.13, 0.3, 0.6)},
    **{f"{share:.0%} at a cap": _capped(share) for share in (0.05, 0.13, 0.3, 0.6)},
    "survival": lambda a, b, e, rng: np.minimum(30, rng.exponential(40 * np.exp(0.5 * b - 0.7 * a))),
    "hours": _hours,
    "whole hours": lambda a, b, e, rng: _hours(a, b, e, rng).round(),
    "spending": lambda a, b, e, rng: np.where(rng.random(len(a)) < expit(a), np.exp(0.6 * b + e), 0),
    "rare claims": lambda a, b, e, rng: np.where(rng.random(len(a)) < expit(a - 4.4), np.exp(5 + b + e / 2), 0),
    "visits": lambda a, b, e, rng: rng.poisson(np.exp(1 + 0.6 * a - 0.4 * b) * rng.exponential(size=len(a))),
    "one slip": lambda a, b, e, rng: np.where(np.arange(len(a)) == 5, 999, a + b + e / 2),
    "fanned product": lambda a, b, e, rng: a * b + a + b + np.exp(a / 2) * rng.laplace(size=len(a)),
    "rounded wait": lambda a, b, e, rng: (3 * (a + b + rng.exponential(size=len(a)))).round(),
}


def draw_outcome(name, seed, n_rows=3000):
    rng = np.random.default_rng(seed)
    a, b, e, noise = rng.normal(size=(4, n_rows))
    return pd.DataFrame({"a": a, "b": b, "noise": noise, "y": OUTCOMES[name](a, b, e, rng).astype(float)})
