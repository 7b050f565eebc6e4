"""
A table of mixed types, with gaps
=================================

Learn from a made-up clinic's records as they might be saved: text, booleans, measurements, dates,
an identifier, a constant and missing values. Only the dates need any work.
"""

import numpy as np
import pandas as pd

from bnsuper import BayesianNetworkLearner, Knowledge

rng, n = np.random.default_rng(0), 3000
age = rng.uniform(18, 90, n)
visit = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(365, size=n), unit="D")
smokes = rng.random(n) < 0.3
has_flu = rng.random(n) < np.where(visit.quarter == 1, 0.45, 0.1)
table = pd.DataFrame(
    {
        "patient": [f"P{i:05d}" for i in range(n)],
        "clinic": "North",
        "visit": visit,
        "age": age,
        "smokes": pd.array(smokes),
        "diagnosis": np.where(has_flu, "flu", "other"),
        "temperature": rng.normal(36.8 + 1.6 * has_flu, 0.5),
        "cough": np.where(rng.random(n) < 0.1 + 0.4 * smokes + 0.45 * has_flu, "yes", "no"),
        "admitted": rng.random(n) < 0.03 + has_flu * age / 130,
    }
)
for column in ("smokes", "temperature", "cough"):
    table[column] = table[column].mask(rng.random(n) < 0.15)

# %%
# Each date would be a label of its own, so the quarter serves better. The identifier could stay, at the
# price of a warning. The constant column simply gets no edges.
table = table.drop(columns="patient").assign(visit=visit.quarter)
knowledge = Knowledge(tiers=[["age", "visit", "smokes"], ["diagnosis"], ["temperature", "cough", "admitted"]])
network = BayesianNetworkLearner(knowledge=knowledge).fit(table).network_
print(network)
print(network.query("diagnosis", evidence={"visit": 1, "temperature": 38.1, "smokes": False}))

# %%
network
