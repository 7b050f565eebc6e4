"""Classification by a network over the features and the class."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d

from .._utils._typing import Array
from .._utils._warnings import warn
from ..data._columns import as_index, as_target, plain, read_column, recode, sort_states, used_levels
from ..data._kinds import MOST_NUMERIC_STATES
from ._cos_plus import COSPlus
from ._predictor import Predictor

_ADVICE = "To predict a measurement, use BayesianNetworkRegressor."


def _are_other_labels(targets: Array, y: Any) -> bool:
    """Recognise classes that scikit-learn does not, such as intervals, dates and fractions in a categorical."""
    if targets.dtype.kind == "f":
        return isinstance(getattr(y, "dtype", None), pd.CategoricalDtype) and bool((targets % 1).any())
    if targets.dtype == object:
        return not all(isinstance(target, str) for target in targets) and float not in map(type, targets)
    return targets.dtype.kind in "mM"


class BayesianNetworkClassifier(ClassifierMixin, Predictor):
    """Learn a network over the features and the class, and predict the class by inference in it.

    Missing values and labels that training never saw are summed out, with a warning if such a label is a number.

    The best network for all the columns need not predict the class best. So where there are measurements or ordinal
    columns, the class is also tried as a *sink*, a variable without children, and cross-validation decides.
    That needs a `COSPlus` or `BayesianNetworkLearner` with ``local_models="auto"``, and follows its ``knowledge``
    and ``max_parents``.

    Parameters
    ----------
    estimator : estimator or None, default=None
        One of the searches, a Pipeline of bnsuper's steps, or a `BootstrapConsensus`. None is
        ``COSPlus(local_models="auto")``. Put any preprocessing before the classifier.
    continuous : "auto", None or list, default=None
        The continuous features, as in the searches. A ``continuous`` that is set in ``estimator``
        comes first, but its ``"auto"`` yields to a list given here, and its list must agree.
        The class is always discrete.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    estimator_ : estimator
        The fitted copy of ``estimator``. It keeps its own network, also where the sink wins.
    network_ : BayesianNetwork
        The class is its last variable. That has the name of ``y``, or else ``"class"``; beside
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
    >>> from bnsuper import BayesianNetworkClassifier
    >>> from bnsuper.datasets import load_asia
    >>> X = load_asia().sample(5000, random_state=0)
    >>> y = X.pop("lung")
    >>> BayesianNetworkClassifier().fit(X, y).markov_blanket_
    ['tub', 'smoke', 'either']
    """

    _default_label = "class"
    _default = staticmethod(partial(COSPlus, local_models="auto"))
    _has_other_labels = False

    def __init__(self, estimator: Any = None, *, continuous: Any = None) -> None:
        self.estimator = estimator
        self.continuous = continuous

    def _read_target(self, targets: Array, y: Any) -> pd.Categorical:
        self._has_other_labels = _are_other_labels(targets, y)
        if self._has_other_labels:
            column = read_column(targets, "y")
            classes = sort_states(used_levels(column))
            self.classes_ = np.fromiter(classes, object)
            if targets.dtype != object:
                self.classes_ = np.unique(targets)
            return pd.Categorical.from_codes(recode(column, classes), as_index(classes))
        assert_all_finite(targets, input_name="y")
        if type_of_target(targets, input_name="y") == "continuous":
            raise ValueError(f"Unknown label type: continuous. y holds fractions, which cannot be classes. {_ADVICE}")
        check_classification_targets(targets)
        self.classes_, codes = np.unique(targets, return_inverse=True)
        is_numeric = targets.dtype.kind in "fiu" and not isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
        if is_numeric and len(self.classes_) > MOST_NUMERIC_STATES:
            warn(
                f"y looks like a measurement: it holds {len(self.classes_):,} distinct numbers, and each counts as a "
                f"class. {_ADVICE} If they are labels, pass them as text or a pandas categorical."
            )
        return pd.Categorical.from_codes(codes, as_index(self.classes_))

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class, in the order of ``classes_``.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        check_is_fitted(self)
        network = self.network_
        weights = self._rows_for(network, X).ask(
            lambda asked, values: asked.engine.posteriors(values, len(self._variables))
        )
        # Declared categories may order the classes otherwise, or add some.
        position = {state: i for i, state in enumerate(network.states[network.variables[-1]])}
        weights = weights[:, [position[plain(state)] for state in self.classes_]]
        return weights / weights.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Array:
        """Return the most probable class of each row.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose class is predicted.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : array of shape (n_samples,)
        sample_weight : array of shape (n_samples,), default=None

        Returns
        -------
        float
        """
        predicted, y = self.predict(X), as_target(y)
        if self._has_other_labels:
            classes = list(map(plain, self.classes_))
            y, predicted = (recode(read_column(column_or_1d(side), "y"), classes) for side in (y, predicted))
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))
