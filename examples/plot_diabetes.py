"""
From a table to an effect
=========================

How much would a BMI of 25, and not 30, slow diabetes? The study that comes with scikit-learn (Efron et al., 2004) has
442 patients' age, sex and measurements, and the progression of their disease a year later.
"""

from sklearn.datasets import load_diabetes

from bnsuper import BayesianNetworkLearner, Knowledge, causal

names = {"s5": "triglycerides", "s6": "glucose", "target": "progression"}
table = load_diabetes(as_frame=True, scaled=False).frame.rename(columns=names)
table = table[["age", "sex", "bmi", "bp", "triglycerides", "glucose", "progression"]]

# %%
# We say what we know. Age and sex come first, and neither causes the other. We take weight to act on blood pressure
# and the blood tests, and not the reverse. The outcome comes last.
knowledge = Knowledge(
    tiers=[["age", "sex"], ["bmi"], ["bp", "triglycerides", "glucose"], ["progression"]],
    forbidden=[("age", "sex"), ("sex", "age")],
)
model = BayesianNetworkLearner(knowledge=knowledge).fit(table)
for child, parents in model.network_.parents.items():
    if parents:
        print(f"{', '.join(parents)} -> {child}")

# %%
# In a notebook the network draws itself, if the ``plot`` extra is installed.
model.network_

# %%
# The interval allows for doubt about the graph too. It is the effect of a cause only if :doc:`no common cause is
# missing from the table </causes>`.
print(causal.effect(model, table, "bmi", "progression", values=(30, 25)))
