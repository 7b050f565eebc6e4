"""Drawing whole tables from a wide mix of columns, with sizes on both sides of each limit in the package."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

# Around: ordinal states, numbers as states, identifiers, labels with offsets, rows of bits, and one byte.
N_LABELS = (2, 3, 4, 5, 20, 21, 50, 51, 63, 64, 65, 66, 100, 128, 129, 256, 257, 2000)
# Around: a stratum's own regression, flexible models, the first look, shaped errors, a word, and a block of words.
N_ROWS = (3, 5, 6, 14, 15, 24, 25, 49, 50, 63, 64, 65, 200, 511, 512, 513, 1000, 1001, 3000)


def _codes(signal, rng):
    n_labels = rng.choice(N_LABELS)
    return np.minimum(ndtr(signal) * n_labels, n_labels - 1).astype(int)


def _text(signal, rng):
    codes = _codes(signal, rng)
    return np.array([f"label {code}" for code in rng.permutation(codes.max() + 1)], object)[codes]


def _with_outlier(signal, rng):
    return np.where(np.arange(len(signal)) == rng.integers(len(signal)), 999.0, signal)


MEASUREMENTS = {
    "normal": lambda signal, rng: signal,
    "skewed": lambda signal, rng: np.exp(2 * signal),
    "rounded": lambda signal, rng: (3 * signal).round() / 2 + 0.25,
    "floored": lambda signal, rng: np.maximum(signal, rng.normal()),
    "capped": lambda signal, rng: np.minimum(np.exp(signal), 1.5),
    "piled": lambda signal, rng: np.where(rng.random(len(signal)) < 0.45, 0.5, signal),
    "mostly zero": lambda signal, rng: np.where(signal > 1.5, np.exp(signal), 0.0),
    "outlier": _with_outlier,
    "tiny": lambda signal, rng: 1e-30 * signal,
}
COLUMNS = MEASUREMENTS | {
    "count": lambda signal, rng: rng.poisson(np.exp(rng.integers(5) + signal)),
    "text": _text,
    "more text": _text,
    "category": lambda signal, rng: pd.Categorical(_codes(signal, rng)),
    "ordered": lambda signal, rng: pd.Categorical(_codes(signal, rng), ordered=True),
    "codes": _codes,
    "flag": lambda signal, rng: signal > 0,
    "rare flag": lambda signal, rng: signal > 2.3,
    "date": lambda signal, rng: pd.Timestamp("2020-01-01") + pd.to_timedelta(_codes(signal, rng), "D"),
    "duration": lambda signal, rng: pd.to_timedelta(_codes(signal, rng), "min"),
    "constant": lambda signal, rng: np.full(len(signal), [0.5, "same"][rng.integers(2)]),
    "row number": lambda signal, rng: np.arange(len(signal)),
}


class Table(NamedTuple):
    X: pd.DataFrame  # its first two columns are a measurement and a label, without gaps
    design: dict  # the weights and interventions, as `fit` takes them


def draw_table(seed):
    rng = np.random.default_rng(seed)
    n_rows = N_ROWS[seed % len(N_ROWS)]
    signal = rng.normal(size=n_rows)
    columns = {"x": signal, "group": np.where(signal + rng.normal(size=n_rows) > 0, "high", "low")}
    columns["group"][:2] = "high", "low"
    for kind in rng.choice(list(COLUMNS), rng.integers(2, 6), replace=False):
        signal = 0.7 * signal + 0.7 * rng.normal(size=n_rows)
        columns[str(kind)] = COLUMNS[kind](signal, rng)
    X = pd.DataFrame(columns)
    if rng.random() < 0.25:
        X["copy"] = X.iloc[:, rng.integers(X.shape[1])]
    if rng.random() < 0.3:
        for label in rng.choice(X.columns[2:], 2, replace=False):
            X[label] = X[label].mask(rng.random(n_rows) < rng.choice([0.02, 0.3, 0.95]))
    design = {}
    if rng.random() < 0.3:
        design["sample_weight"] = rng.integers(1, 4, n_rows) if rng.random() < 0.5 else rng.gamma(4, 1 / 4, n_rows)
    if rng.random() < 0.25:
        label = rng.choice(X.columns[2:])
        design["interventions"] = pd.DataFrame({label: X[label].notna() & (rng.random(n_rows) < rng.choice([0.3, 1]))})
    return Table(X, design)
