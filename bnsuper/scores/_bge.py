"""BGe: the marginal likelihood of standardised Gaussian columns under a normal-Wishart prior (Kuipers et al., 2014).

The prior weighs 1 row for the mean and p + 2 for the precision, whose scale matrix is then half the identity.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from .._runtime._records import by_reference
from .._utils._limits import MAX_NETWORK_CELLS
from .._utils._typing import Array
from ..stats._statistics import Statistics
from ._boxes import score_batch
from ._gaussian import GaussianScore, Sweep, make_sweep, score_gaussian, score_regression

_PRIOR_SCALE = 0.5


@by_reference
class _State(NamedTuple):
    sweep: Sweep
    constants: Array  # by regime and number of parents
    n_rows: Array  # by regime
    needs_determinant: bool = True


score_batch.register(_State)(score_gaussian)


@score_regression.register(_State)
def _score(state: _State, child: int, n_parents: int, residual: float, log: float, scale: float) -> Any:
    regime = state.sweep.regime_of[child]
    logs = log + math.log(scale) + (state.n_rows[regime] + n_parents + 3) * math.log(residual)
    return state.constants[regime, n_parents] - logs / 2, 0.0


class BGe(GaussianScore):
    def __init__(self, statistics: Statistics, n_threads: int = 1) -> None:
        super().__init__(statistics, n_threads, is_capped=False)
        self.offset = 0.0

    def make_state(self) -> _State:
        dataset, measurements, k = (
            self.statistics.dataset,
            self.statistics.measurements,
            np.arange(len(self.n_states) + 1),
        )
        if (1 + len(dataset.regimes)) * len(self.n_states) ** 2 > MAX_NETWORK_CELLS:
            raise ValueError(
                "criterion='bge' cannot hold a covariance matrix for each of these interventions. Use 'bic'."
            )
        sizes, products = [float(self.n_samples)], [self.n_samples * measurements.standard_moments[1]]
        for regime in range(1, 1 + len(dataset.regimes)):
            values, weights = (
                measurements.standardised,
                dataset.own_weights(int(np.argmax(dataset.regime_of == regime))),
            )
            sizes.append(weights.sum())
            products.append(
                (values * weights) @ values.T - np.outer(values @ weights, values @ weights) / (sizes[-1] + 1)
            )
        # The columns are standardised by the sample's deviation, with N - 1.
        posteriors = np.array(products) * max(1 - 1 / self.n_samples, 0) + _PRIOR_SCALE * np.identity(len(k) - 1)
        n = np.array(sizes)[:, None]
        constants = gammaln((n + k + 3) / 2) - gammaln((k + 3) / 2) + (2 * k + 3) / 2 * math.log(_PRIOR_SCALE)
        constants -= (n * math.log(math.pi) + np.log(n + 1)) / 2
        return _State(make_sweep(self, posteriors), constants, np.array(sizes))
