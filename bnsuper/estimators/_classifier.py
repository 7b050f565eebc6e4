"""Classification by a network over the features and the class."""

from collections.abc import Mapping
from itertools import count
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from .._utils._checks import require
from .._utils._nesting import is_estimator, steps_of
from .._utils._typing import Array, Label
from ..data._columns import as_table, column_labels, plain, to_frame
from ..data._encoding import encode
from ._base import TableEstimator
from ._wrapper import Wrapper


def _class_label(y: Any, features: tuple[Label, ...]) -> Label:
    """Choose a new label, which is a string only if the others are: scikit-learn refuses a mix."""
    name = getattr(y, "name", None)
    if all(isinstance(label, str) for label in features):
        options: Any = ((name if name and isinstance(name, str) else "class") + "_" * n for n in count())
    else:
        options = count(len(features))
    return next(label for label in options if label not in features)


class BayesianNetworkClassifier(ClassifierMixin, Wrapper):
    """Learn a network over the features and the class, and predict the class by exact inference.

    Missing values and labels that training never saw are summed out.

    Parameters
    ----------
    estimator : estimator or None, default=None
        One of the searches, a Pipeline of bnsuper's steps, or a `BootstrapConsensus`. None is
        ``COSPlus()``. Put any preprocessing before the classifier.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    network_ : BayesianNetwork
        The class is its last variable. That has the name of ``y``, or else ``"class"``; beside
        columns without string labels, it is their number. ``knowledge`` may use that label.
    markov_blanket_ : list
        The features that decide the prediction for a complete row.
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

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the network.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : array of shape (n_samples,)

        Returns
        -------
        self
        """
        estimator = self._wrapped()
        is_ours = is_estimator(estimator) and all(isinstance(step, TableEstimator) for step in steps_of(estimator))
        expected = "one of the searches, or a Pipeline of them with no preprocessing"
        require(is_ours, "estimator", expected, estimator)
        if y is None:
            raise ValueError("BayesianNetworkClassifier requires y to be passed, but the target y is None.")
        table, targets = as_table(X), column_or_1d(y, warn=True)
        features = column_labels(table)
        # Declared categories may hold fractions, which the search itself then checks.
        declared = getattr(steps_of(estimator)[0], "categories", None)
        data = encode(
            table, {v: declared[v] for v in features if v in declared} if isinstance(declared, Mapping) else {}
        )
        check_consistent_length(table, targets)
        if pd.isna(targets).any():
            raise ValueError("Input y contains NaN, or another missing value. Drop the rows whose class is unknown.")
        check_classification_targets(targets)
        classes, codes = np.unique(targets, return_inverse=True)
        label = _class_label(y, features)
        joined = to_frame(dict(zip(features, data.states)) | {label: tuple(classes)}, [*data.dataset.codes, codes])
        fitted = steps_of(clone(estimator).fit(joined))[-1]
        require(hasattr(fitted, "network_"), "estimator", expected, estimator)
        with self._all_or_nothing():
            self._remember_columns(table)
            self.classes_, self.network_ = classes, fitted.network_
            self.markov_blanket_ = self.network_.markov_blanket(label)
        return self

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
        weights = network._core.engine.posteriors(self._codes_for(network, X), self.n_features_in_)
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
