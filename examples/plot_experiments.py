"""
Experiments settle directions
=============================

Observation alone cannot tell gene → protein → growth from its reverse. Setting the protein's level in some of the
samples can, if the search is told which values were set.
"""

import numpy as np
import pandas as pd

from bnsuper import ConstrainedOptimalSearch
from bnsuper.metrics import edge_strengths

rng, n = np.random.default_rng(0), 1000
is_dosed = np.arange(n) >= 700
gene = rng.normal(size=n)
protein = np.where(is_dosed, rng.uniform(-2, 2, n), gene + rng.normal(0, 0.5, n))
table = pd.DataFrame({"growth": protein + rng.normal(0, 0.5, n), "protein": protein, "gene": gene})

# %%
# The observed samples give the edges, but settle neither direction, so ``compelled`` is false.
observed = table[~is_dosed]
model = ConstrainedOptimalSearch().fit(observed)
print(edge_strengths(model, observed)[["source", "target", "compelled"]])

# %%
# In the dosed samples the protein no longer follows the gene, while growth still follows the protein.
interventions = pd.DataFrame({"protein": is_dosed})
model.fit(table, interventions=interventions)
print(edge_strengths(model, table, interventions=interventions)[["source", "target", "compelled"]])

# %%
# So the network can say what a dose does: it moves growth, and leaves the gene alone.
for target in ("growth", "gene"):
    print(f"Mean {target} at a dose of 2: {model.network_.query(target, do={'protein': 2})['mean']:.2f}")
