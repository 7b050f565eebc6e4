"""The other libraries, on one thread, with BIC and alpha = 0.05. Only the returned job is timed."""

import logging

import pandas as pd
import pyagrum
import pybnesian
from common import Job
from pgmpy.causal_discovery import HillClimbSearch

pyagrum.setNumberOfThreads(1)
logging.getLogger("pgmpy").setLevel(logging.ERROR)


def _without_constants(X: pd.DataFrame) -> pd.DataFrame:
    """pybnesian's MMPC fails on a constant, and it reads categories only as Python strings."""
    varying = X.loc[:, X.nunique() > 1]
    return varying.apply(lambda column: column.cat.set_categories(column.cat.categories.astype(object)))


def pybnesian_hill_climbing(X: pd.DataFrame) -> Job:
    X = _without_constants(X)
    return lambda: pybnesian.hc(X, bn_type=pybnesian.DiscreteBNType(), score="bic", operators=["arcs"])


def pybnesian_on_measurements(X: pd.DataFrame) -> Job:
    labels = X.select_dtypes("category")
    X = X.assign(**_without_constants(labels)) if labels.size else X
    kind = pybnesian.CLGNetworkType() if labels.size else pybnesian.GaussianNetworkType()
    return lambda: pybnesian.hc(X, bn_type=kind, score="bic", operators=["arcs"])


def pybnesian_mmpc(X: pd.DataFrame) -> Job:
    X = _without_constants(X)
    return lambda: pybnesian.MMPC().estimate(pybnesian.MutualInformation(X), alpha=0.05)


def pyagrum_hill_climbing(X: pd.DataFrame) -> Job:
    X = _without_constants(X)

    def learn() -> object:
        learner = pyagrum.BNLearner(X)  # a chain of calls would outlive it, and crash
        learner.useGreedyHillClimbing()
        learner.useScoreBIC()
        learner.useNoPrior()
        return learner.learnDAG()

    return learn


def pgmpy_hill_climbing(X: pd.DataFrame) -> Job:
    return lambda: HillClimbSearch(scoring_method="bic-d", tabu_length=0, return_type="dag", show_progress=False).fit(X)
