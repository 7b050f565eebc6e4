"""
Did the training help those who took it?
========================================

In LaLonde's study of 1986, a training programme took in people with very low earnings. Compared with a survey of the
whole population they did badly afterwards, though a randomised experiment showed that the programme had helped them.
That table needs a download, so here is a simulated one with the same trap. The training helps those who earned
little, and would do next to nothing for anybody else.
"""

import numpy as np
import pandas as pd

from bnsuper import BayesianNetworkLearner, Knowledge, causal

rng, n = np.random.default_rng(0), 4000
age, schooling = rng.integers(18, 55, n), rng.integers(6, 17, n)
before = (400 * (age - 18) + 900 * (schooling - 6) + rng.normal(0, 6000, n)).clip(0).round(-1)
trained = rng.logistic(size=n) > before / 2500 + 0.3
untrained = (2000 + 0.8 * before + 100 * schooling + rng.normal(0, 2500, n)).clip(0)
gain = 2400 * np.exp(-before / 6000)
after = (untrained + trained * gain).round(-1)
people = pd.DataFrame({"age": age, "schooling": schooling, "before": before, "trained": trained, "after": after})
print(people.groupby("trained")["after"].mean().round())

# %%
# The plain comparison is far off. Nor can this table give the effect on everybody, since nobody who earned well was
# trained. The question that it can answer is about the trained themselves.
tiers = [["age", "schooling"], ["before"], ["trained"], ["after"]]
model = BayesianNetworkLearner(knowledge=Knowledge(tiers=tiers)).fit(people)
result = causal.effect(model, people, "trained", "after", values=(False, True), among=people["trained"], n_resamples=4)
print(result)
print(f"The true effect on the trained is {gain[trained].mean():+,.0f}.")

# %%
# Every trained person has untrained ones like them, and after weighting the two groups are alike.
figure = result.plot()
