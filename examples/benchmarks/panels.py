"""Simulated tables whose rows belong to units."""

import numpy as np
import pandas as pd


def panel(sizes: list[int], seed: int, *, spread: float = 1.0, is_binary: bool = False) -> pd.DataFrame:
    """Eight columns, each with a level of its own in each unit. The one true edge joins x0 and x1."""
    rng, units = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    values = spread * rng.normal(size=(8, len(sizes)))[:, units] + rng.normal(size=(8, len(units)))
    if is_binary:
        values[1] += 1.5 * (values[0] > 0) - 0.75
        values = (values > 0).astype(int)
    else:
        values[1] += 0.7 * values[0]
    return pd.DataFrame(values.T).add_prefix("x").assign(unit=units)


def wrong_pairs(edges: list[tuple[str, str]]) -> int:
    return len({frozenset(edge) for edge in edges if "unit" not in edge} ^ {frozenset(("x0", "x1"))})


def with_constants(n_units: int, size: int, seed: int) -> pd.DataFrame:
    """Funding and staff are constant within schools. Funding acts on staff, and staff on the score."""
    rng, units = np.random.default_rng(seed), np.repeat(np.arange(n_units), size)
    funding, other, of_staff, of_score = rng.normal(size=(4, n_units))[:, units]
    staff = 0.5 * funding + of_staff
    score = 0.5 * staff + of_score + rng.normal(size=len(units))
    return pd.DataFrame({"unit": units, "funding": funding, "staff": staff, "other": other, "score": score})


def trial(n_units: int, size: int, seed: int) -> pd.DataFrame:
    """Whole units get the treatment, more often where z is high. Its effect is 1."""
    rng, units = np.random.default_rng(seed), np.repeat(np.arange(n_units), size)
    z, level = rng.normal(size=(2, n_units))
    treated = np.argsort(np.argsort(0.5 * z + rng.normal(size=n_units))) >= n_units // 2
    outcome = (treated + z + level)[units] + rng.normal(size=len(units))
    return pd.DataFrame({"unit": units, "z": z[units], "treated": treated[units], "y": outcome})


def noises(n_units: int, n_steps: int, seed: int) -> pd.DataFrame:
    """Three series without memory or links, each with a level in each unit."""
    return panel([n_steps] * n_units, seed)[["x2", "x3", "x4", "unit"]].assign(step=np.tile(range(n_steps), n_units))


def seasonal(n_steps: int, seed: int, frequency: str = "W") -> pd.DataFrame:
    """Three series that share a yearly season, and nothing else."""
    rng, dates = np.random.default_rng(seed), pd.date_range("2015-01-04", periods=n_steps, freq=frequency)
    angles = 2 * np.pi * dates.day_of_year.to_numpy() / 365.25 + rng.uniform(0, 1, (3, 1))
    values = 2 * np.sin(angles) + 0.7 * np.cos(2 * angles) + rng.normal(size=(3, n_steps))
    return pd.DataFrame(values.T).add_prefix("x").assign(date=dates)
