"""Fit a mixed table while numba claims to be a release on which the compiler's hooks have not been run."""

import sys

import numba
import numpy as np
import pandas as pd

numba.__version__ = "99.0.0"

from bnsuper import HillClimbing  # noqa: E402

x, e, z = np.random.default_rng(0).normal(size=(3, 1000))
table = pd.DataFrame({"x": x, "y": x**2 + e / 2, "flag": x + z > 0})
edges = HillClimbing(local_models="auto").fit(table).edges_
assert set(map(frozenset, edges)) == {frozenset(("x", "y")), frozenset(("x", "flag"))}, edges
assert "bnsuper._runtime._hooks" not in sys.modules
