"""Regression by a network over the features and the target."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted

from .._utils._typing import Array
from ._learner import BayesianNetworkLearner
from ._predictor import Predictor


class BayesianNetworkRegressor(RegressorMixin, Predictor):
    """Learn a network over the features and a continuous target, and predict the target's mean and spread.

    Missing values and labels that training never saw are integrated out, with a warning if such a label is a number.

    Parameters
    ----------
    estimator : estimator or None, default=None
        One of the searches, a Pipeline of bnsuper's steps, or a `BootstrapConsensus`. None is
        ``BayesianNetworkLearner()``. Put any preprocessing before the regressor.
    continuous : "auto", None or list, default="auto"
        The continuous features, as in the searches. A ``continuous`` that is set in ``estimator``
        comes first, but its ``"auto"`` yields to a list given here, and its list must agree.
        The target is always continuous.

    Attributes
    ----------
    estimator_ : estimator
        The fitted copy of ``estimator``.
    network_ : BayesianNetwork
        The target is its last variable. That has the name of ``y``, or else ``"target"``; beside
        columns without string labels, it is their number. ``knowledge`` may use that label.
    markov_blanket_ : list
        The features that decide the prediction for a complete row.
    is_continuous_ : ndarray of bool, shape (n_features,)
        Which features were read as continuous.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The column labels, if they are all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from bnsuper import BayesianNetworkRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> model = BayesianNetworkRegressor().fit(X, y)
    >>> "bmi" in model.markov_blanket_
    True
    >>> mean, deviation = model.predict(X, return_std=True)
    """

    _default_label = "target"

    _default = BayesianNetworkLearner

    def __init__(self, estimator: Any = None, *, continuous: Any = "auto") -> None:
        self.estimator = estimator
        self.continuous = continuous

    def _read_target(self, targets: Array, y: Any) -> Array:
        if pd.isna(targets).any():
            raise ValueError("Input y contains NaN, or another missing value. Drop the rows whose target is unknown.")
        return check_array(targets, ensure_2d=False, dtype=np.float64, input_name="y")

    def predict(self, X: Any, *, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Return the target's mean given each row.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        return_std : bool, default=False
            Also return its standard deviation given each row.

        Returns
        -------
        mean : ndarray of shape (n_samples,)
        std : ndarray of shape (n_samples,)
            Only with ``return_std``.
        """
        check_is_fitted(self)
        rows, target = self._rows_for(self.network_, X), self.n_features_in_
        mean, deviation = rows.ask(lambda asked, values: np.column_stack(asked.engine.moments(values, target))).T.copy()
        return (mean, deviation) if return_std else mean
