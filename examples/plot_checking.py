"""
Does the model fit?
===================

Check a network that has missed a curve, mend it, and draw it by tier.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from bnsuper import BayesianNetwork, BayesianNetworkLearner, Knowledge
from bnsuper.metrics import check_fit

rng = np.random.default_rng(0)
air, load = rng.normal(20, 5, 1000), rng.normal(60, 12, 1000)
heat = 40 + air + 0.3 * load + 0.01 * (load - 60) ** 2 + rng.normal(0, 2, 1000)
pressure = 9000 - 40 * heat + rng.normal(0, 100, 1000)
pumps = pd.DataFrame({"air": air, "load": load, "heat": heat, "pressure": pressure})

# %%
# The edges are right, but straight lines cannot follow the effect of the load on the heat.

edges = [("air", "heat"), ("load", "heat"), ("heat", "pressure")]
straight = BayesianNetwork.from_data(pumps, edges, continuous="auto")
report = check_fit(straight, pumps)
print(report)
_ = report.plot()

# %%
# The learner fits curves where they are needed.

knowledge = Knowledge(tiers=[["air", "load"], ["heat", "pressure"]])
model = BayesianNetworkLearner(knowledge=knowledge).fit(pumps)
print(check_fit(model, pumps))

_, ax = plt.subplots(figsize=(4, 3))
_ = model.network_.plot(tiers=True, ax=ax)
