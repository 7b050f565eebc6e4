"""The robustness value of Cinelli and Hazlett (2020).

With f² = R² / (1 - R²), for the partial R² of the treatment in a least-squares regression of the outcome, it is
(sqrt(f⁴ + 4 f²) - f²) / 2. For one coefficient, f² is its classical t² over the degrees of freedom.
"""

import numpy as np
from scipy.special import fdtrc

from .._utils._typing import Array
from ._influence import Linear
from ._regression import MISFIT_LEVEL
from ._table import Change, Column
from ._terms import Terms


def _line(treatment: Column) -> Array | None:
    """Return the treatment as a quantity, unless its states are labels."""
    if not treatment.states:
        return treatment.values
    return None if (numbers := treatment.numbers()) is None else numbers[treatment.values.astype(int)]


def _value(without: float, left: float) -> float:
    """Take the residual sums of squares without the treatment, and with it."""
    explained = max(without - left, 0.0)
    return 2 / (1 + (1 + 4 * left / explained) ** 0.5) if explained else 0.0


def robustness_value(terms: Terms, change: Change, outcome: Array, weights: Array, n_samples: float) -> float:
    """Judge the treatment's slope if a line fits, and otherwise its curve, or the difference of the two states."""
    treatment, own, roots = terms.columns[0], terms.own, np.sqrt(weights)[:, None]
    others = terms.fixed * roots
    inverse = np.linalg.pinv(others.T @ others, rcond=1e-11, hermitian=True)

    def unexplained(block: Array) -> Array:
        return block * roots - others @ (inverse @ (others.T @ (block * roots)))

    target = unexplained(outcome[:, None] - outcome[0])  # a large level would cost digits

    def squares_left(*blocks: Array) -> float:
        design = unexplained(np.column_stack([own[:, :0], *blocks]))
        return float(np.square(target - design @ np.linalg.lstsq(design, target, rcond=None)[0]).sum())

    left = squares_left(own)
    if (line := _line(treatment)) is not None:
        left_by_line = squares_left((line - line.mean()) / line.std())
        n_bends, freedom = own.shape[1] - 1, max(n_samples - others.shape[1] - own.shape[1], 1)
        gain = max(left_by_line - left, 0.0) * freedom
        if not (n_bends and gain) or (left and fdtrc(n_bends, freedom, gain / n_bends / left) >= MISFIT_LEVEL):
            return _value(squares_left(), left_by_line)
    if change.ends is None or not (treatment.states or 0 in terms.apart):
        return _value(squares_left(), left)
    # Without the coefficient of one state against the other, the two share a term, which the intercept holds.
    rest = np.setdiff1d(treatment.values, change.ends)
    return _value(squares_left(treatment.values[:, None] == rest), left)


def robustness_of(contrast: Linear) -> float:
    """Judge any other estimate by the t statistic that it would have if all rows had equal noise."""
    table, _, variances, _, freedom = contrast.noise
    left = freedom * float(table.weights * table.sizes * variances @ contrast.pull**2)
    return _value(left + contrast.value**2, left)
