import numpy as np
import pandas as pd
from scipy.special import expit


def levelled(sizes, seed=0, n_columns=6, spread=1.0):
    """Each column has a level in each unit, and x0 acts on x1 with a slope of 0.7."""
    rng, units = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    values = spread * rng.normal(size=(n_columns, len(sizes)))[:, units] + rng.normal(size=(n_columns, len(units)))
    values[1] += 0.7 * values[0]
    return pd.DataFrame(values.T).add_prefix("x").assign(unit=units)


def visits(n_patients=80, n_visits=12, seed=0):
    """A column of every kind. Sex and age are constant within patients."""
    rng, patient = np.random.default_rng(seed), np.repeat(np.arange(n_patients), n_visits)
    (age, own_dose, own_pain, own_sleep, own_mood), n = rng.normal(size=(5, n_patients))[:, patient], len(patient)
    dose = own_dose + rng.normal(size=n)
    pain = 2 * own_pain + 2 * age - dose + rng.normal(size=n)
    return pd.DataFrame(
        {
            "age": 50 + 10 * age,
            "patient": [f"p{number}" for number in patient],
            "sex": rng.choice(["f", "m"], n_patients)[patient],
            "dose": dose,
            "pain": pain,
            "slept": rng.random(n) < expit(2 * own_sleep + dose),
            "mood": np.digitize(2 * own_mood + rng.logistic(size=n), [-2, -0.5, 0.5, 2]) + 1,
            "cost": np.maximum(np.exp(rng.normal(size=n_patients)[patient] + rng.normal(size=n)) - 1, 0),
        }
    )


def pairs(edges, without=None):
    return {frozenset(edge) for edge in edges if without not in edge}
