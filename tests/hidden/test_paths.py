"""The linear model with hidden variables, against the multivariate normal that it stands for."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal

from bnsuper.stats.gaussian._paths import PathModel, unidentified


def random_model(seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(7)
    is_edge = (np.tri(7, k=-1, dtype=bool) & (rng.random((7, 7)) < 0.5))[np.ix_(order, order)]
    rows = rng.normal(size=(40, 5)) @ rng.normal(size=(5, 5))
    rows -= rows.mean(axis=0)
    variances = np.append(rng.uniform(0.5, 2, 5), [1, 1])
    return PathModel(rows.T @ rows / 40, is_edge, is_edge * rng.normal(size=(7, 7)), variances), rows


def logs_of(model, rows):
    effects = np.linalg.inv(np.identity(7) - model.slopes)
    return multivariate_normal(cov=(effects @ np.diag(model.variances) @ effects.T)[:5, :5]).logpdf(rows)


@pytest.mark.parametrize("seed", range(8))
def test_likelihood_and_its_derivatives(seed):
    model, rows = random_model(seed)
    zero = np.zeros(len(model.free.children))
    assert model.log_likelihood - 2.5 * np.log(2 * np.pi) == pytest.approx(logs_of(model, rows).mean())
    by_row = approx_fprime(zero, lambda step: logs_of(model.moved(step), rows), 1e-7)
    np.testing.assert_allclose(model.gradients[model.free], by_row.mean(axis=0), rtol=1e-3, atol=1e-4)
    scores = model.row_scores(rows, np.ones(len(zero)))
    np.testing.assert_allclose(scores - scores.mean(), (by_row - by_row.mean(axis=0)).sum(axis=1), 1e-3, 1e-2)
    hessian = approx_fprime(zero, lambda step: model.moved(step).gradients[model.free], 1e-7)
    np.testing.assert_allclose(model.curvature(), -hessian, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(("n_children", "n_loose"), [(1, 1), (2, 1), (3, 0), (6, 0)])
def test_a_factor_needs_three_children(n_children, n_loose):
    is_edge = np.zeros((n_children + 1,) * 2, bool)
    is_edge[:-1, -1] = True
    assert unidentified(is_edge, n_children).shape[1] == n_loose
