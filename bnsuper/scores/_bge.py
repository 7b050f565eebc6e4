"""BGe: the marginal likelihood of standardised Gaussian columns under a normal-Wishart prior (Kuipers et al., 2014).

The prior weighs 1 row for the mean and p + 2 for the precision, whose scale matrix is then half the identity.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from .._utils._typing import Array
from ..stats._statistics import Statistics
from ._boxes import score_batch
from ._gaussian import GaussianScore, Sweep, make_sweep, score_gaussian, score_regression

_PRIOR_SCALE = 0.5


class _State(NamedTuple):
    sweep: Sweep
    constants: Array  # by the number of parents
    n_rows: float
    needs_determinant: bool = True


score_batch.register(_State)(score_gaussian)


@score_regression.register(_State)
def _score(state: _State, child: int, n_parents: int, residual: float, log: float, scale: float) -> Any:
    logs = log + math.log(scale) + (state.n_rows + n_parents + 3) * math.log(residual)
    return state.constants[n_parents] - logs / 2, 0.0


class BGe(GaussianScore):
    def __init__(self, statistics: Statistics, n_threads: int = 1) -> None:
        super().__init__(statistics, n_threads)
        self.offset, self.most_parents = 0.0, len(self.n_states)

    def make_state(self) -> _State:
        n, k = self.n_samples, np.arange(len(self.n_states) + 1)
        posterior = (n - 1) * self.statistics.measurements.standard_moments[1]
        posterior[np.diag_indices_from(posterior)] += _PRIOR_SCALE
        constants = gammaln((n + k + 3) / 2) - gammaln((k + 3) / 2) + (2 * k + 3) / 2 * math.log(_PRIOR_SCALE)
        constants -= (n * math.log(math.pi) + math.log(n + 1)) / 2
        return _State(make_sweep(self, posterior), constants, float(n))
