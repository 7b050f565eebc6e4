"""Regression by a network over the features and the target."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from .._utils._checks import check_number, require
from .._utils._typing import Array
from ..data._columns import plain
from ..data._dates import as_durations, is_date
from ..data._kinds import read_numbers
from ..models._fit_error import LEAST_TAIL, widened
from ._learner import BayesianNetworkLearner
from ._predictor import Predictor


def _read_levels(quantiles: Any) -> list[float]:
    levels = np.asarray(quantiles, object)
    require(levels.ndim < 2 and levels.size > 0, "quantiles", "a number, or a list of one or more", quantiles)
    for level in levels.flat:
        check_number("Each of the quantiles", level, LEAST_TAIL, 1 - LEAST_TAIL)
    return list(map(float, levels.flat))


class BayesianNetworkRegressor(RegressorMixin, Predictor):
    """Learn a network over the features and a continuous target, and predict its mean, spread or quantiles.

    Missing values and labels that training never saw are integrated out, with a warning if such a label is a number.
    A target of :ref:`dates <dates>` is predicted as dates, and its spread as durations.

    With the learner or `COSPlus` under ``local_models="auto"``, the target is also tried as a *sink*, a variable
    without children: with chosen parents, and with all the features shrunk together. Cross-validation decides.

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
        The fitted copy of ``estimator``. It keeps its own network, also where a sink wins.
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
    >>> low, high = model.predict(X, quantiles=[0.025, 0.975]).T
    """

    _default_label = "target"

    _default = BayesianNetworkLearner

    def __init__(self, estimator: Any = None, *, continuous: Any = "auto") -> None:
        self.estimator = estimator
        self.continuous = continuous

    def _read_target(self, targets: Array, y: Any) -> Array:
        if is_date(plain(targets[0])):
            return targets
        return check_array(targets, ensure_2d=False, dtype=np.float64, input_name="y")

    def predict(self, X: Any, *, return_std: bool = False, quantiles: Any = None) -> Array | tuple[Array, Array]:
        """Return the target's mean given each row, or its quantiles.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        return_std : bool, default=False
            Also return its standard deviation given each row.
        quantiles : float, list of float or None, default=None
            Return the quantiles at these levels in place of the mean. Each level lies between 0 and 1, at least a
            millionth from both. ``[0.025, 0.975]`` gives a 95% interval. It cannot be combined with ``return_std``.
            The quantiles allow for the error of the fit, so with few rows they lie further out than ``network_``'s.

        Returns
        -------
        prediction : ndarray of shape (n_samples,), or (n_samples, n_levels) for a list of ``quantiles``
        std : ndarray of shape (n_samples,)
            Only with ``return_std``.
        """
        check_is_fitted(self)
        require(quantiles is None or not return_std, "return_std", "False when quantiles are asked for", return_std)
        levels = None if quantiles is None else _read_levels(quantiles)
        rows, target = self._rows_for(self.network_, X), len(self._variables)
        if levels is not None:
            levels = widened(levels, self.network_._core.model.local(target).n_parameters, self._n_rows).tolist()
            answers = rows.ask(lambda asked, values: asked.engine.quantiles(values, target, levels))
            answers = self._as_targets(answers.ravel()).reshape(answers.shape)
            return answers if np.ndim(quantiles) else answers[:, 0]
        mean, deviation = rows.ask(lambda asked, values: np.column_stack(asked.engine.moments(values, target))).T.copy()
        if self.network_._core.dates(target) is not None:
            mean, deviation = self._as_targets(mean), as_durations(deviation)
        return (mean, deviation) if return_std else mean

    def _as_targets(self, values: Array) -> Array:
        return np.asarray(self.network_._core.measurements(len(self._variables), values))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², the share of the target's variance that the predictions explain.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : array of shape (n_samples,)
        sample_weight : array of shape (n_samples,), default=None

        Returns
        -------
        float
        """
        predicted = self.predict(X)
        if self.network_._core.dates(len(self._variables)) is not None:
            y, predicted = (read_numbers(column_or_1d(side), "y") for side in (y, predicted))
        return float(r2_score(y, predicted, sample_weight=sample_weight))
