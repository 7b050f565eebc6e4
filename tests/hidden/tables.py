"""Tables with hidden causes."""

import numpy as np
import pandas as pd


def questionnaire(n_rows=600, n_traits=2, n_items=5, seed=0):
    """Return the answers, the traits, and each trait's items."""
    rng = np.random.default_rng(seed)
    traits = 0.5 * rng.normal(size=(n_rows, 1)) + 0.866 * rng.normal(size=(n_rows, n_traits))
    items = {"abcdef"[k]: [f"{'abcdef'[k]}{i}" for i in range(n_items)] for k in range(n_traits)}
    slopes = rng.uniform(0.8, 1.3, (n_traits, n_items)) * np.resize([1, 1, -1], n_items)
    values = (traits[:, :, None] * slopes).reshape(n_rows, -1) + rng.normal(size=(n_rows, slopes.size))
    answers = pd.DataFrame(values, columns=[item for own in items.values() for item in own])
    return answers, pd.DataFrame(traits, columns=list(items)), items


def as_ratings(answers, cuts=(-1.6, -0.5, 0.4, 1.5)):
    return answers.apply(lambda column: 1 + np.digitize(column, cuts))


def edges_of(items):
    return [(trait, item) for trait, own in items.items() for item in own]


def classes(n_rows=800, seed=0):
    """Return six yes-or-no answers, and the class behind each row."""
    rng = np.random.default_rng(seed)
    chances = np.array(
        [[0.1, 0.1, 0.15, 0.1, 0.2, 0.1], [0.85, 0.9, 0.8, 0.1, 0.15, 0.2], [0.9, 0.8, 0.9, 0.9, 0.85, 0.8]]
    )
    drawn = rng.choice(3, n_rows, p=[0.5, 0.3, 0.2])
    return pd.DataFrame(1 * (rng.random((n_rows, 6)) < chances[drawn]), columns=list("uvwxyz")), drawn


def with_gaps(table, share, seed=0):
    return table.mask(np.random.default_rng(seed).random(table.shape) < share)
