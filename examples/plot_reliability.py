"""
Do the probabilities mean what they say?
========================================

Draw random networks, learn from 300 rows of each, and ask how often the pairs that were given some probability
are truly joined. On the diagonal, the answer is that probability.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from bnsuper import PosteriorConsensus
from bnsuper.datasets import make_network

pairs = []
for seed in range(80):
    truth = make_network(10, 2, random_state=seed)
    model = PosteriorConsensus(max_parents=4).fit(truth.sample(300, random_state=seed))
    joined = set(map(frozenset, truth.edges))
    pairs += [(row.strength, {row.source, row.target} in joined) for row in model.edge_strengths_.itertuples()]

pairs = pd.DataFrame(pairs, columns=["probability", "is_true"])
bins = pairs.groupby(pd.cut(pairs["probability"], np.linspace(0, 1, 6)), observed=True).agg(
    mean_probability=("probability", "mean"), share_true=("is_true", "mean"), n_pairs=("is_true", "size")
)
print(bins.round(3))

errors = 2 * np.sqrt(bins["share_true"] * (1 - bins["share_true"]) / bins["n_pairs"])
figure, axes = plt.subplots(figsize=(5, 5), layout="constrained")
axes.plot([0, 1], [0, 1], ":", color="grey", label="perfect calibration")
axes.errorbar(bins["mean_probability"], bins["share_true"], errors, fmt="o-", label="± 2 standard errors")
axes.set(xlabel="Posterior probability that a pair is joined", ylabel="Share of such pairs that are joined")
axes.legend()
plt.show()

# %%
# Before it sees the data, the estimator gives each edge odds of one to the number of columns. Where the true network
# has more edges than that, the middling probabilities are too cautious. ``edge_penalty`` sets those odds.
