"""
A real mixed table, as it comes
===============================

Learn a network of the diabetes study that comes with scikit-learn (Efron et al., 2004): 442 patients' age,
sex, blood measurements and progress a year later. Choose the settings by held-out likelihood.
"""

from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV, train_test_split

from bnsuper import BayesianNetworkLearner

names = {"s1": "cholesterol", "s2": "LDL", "s3": "HDL", "s4": "cholesterol/HDL", "s5": "triglycerides", "s6": "glucose"}
table = load_diabetes(as_frame=True, scaled=False).frame.rename(columns=names | {"target": "progression"})
train, test = train_test_split(table, random_state=0)

search = GridSearchCV(BayesianNetworkLearner(), {"edge_penalty": [1, "auto", 8], "max_parents": [2, None]}).fit(train)

model = search.best_estimator_
for parent, child in model.edges_:
    print(f"{parent} -> {child}")
print(f"\nContinuous: {model.network_.continuous}")
print(f"Best parameters: {search.best_params_}")
print(f"Proven optimal: {model.is_optimal_}")
print(f"Held-out log-likelihood per row: {search.score(test):.3f}")
print(model.network_.query("progression", evidence={"bmi": 32, "sex": 2}).round())

# %%
# In a notebook the network draws itself, if the ``plot`` extra is installed.
model.network_
