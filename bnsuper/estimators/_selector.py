"""Selecting the features in the target's Markov blanket."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._utils._typing import Array
from .._utils._warnings import warn
from ..data._columns import as_index, read_column, recode, select_columns, sort_states, used_levels
from ..data._kinds import as_numbers, looks_continuous
from ._handover import HandoverMixin
from ._learner import BayesianNetworkLearner
from ._output import OutputMixin
from ._predictor import Predictor


class MarkovBlanketSelector(HandoverMixin, OutputMixin, SelectorMixin, Predictor):
    """Learn a network over the features and the target, and keep the features in the target's Markov blanket.

    These are its parents, its children and their other parents. In the network, the rest say nothing
    more of the target once these are known. Labels and gaps pass through as they are.

    The target is continuous if it is numeric with over 20 distinct values, or with fractions and
    over 2. To make it discrete, pass it as a pandas categorical.

    Parameters
    ----------
    estimator : estimator or None, default=None
        One of the searches, a Pipeline of them, or a consensus. None is ``BayesianNetworkLearner()``.
    continuous : "auto", None or list, default="auto"
        The continuous features, as in the searches. A list that is set in ``estimator`` comes first,
        and must agree with a list given here.

    Attributes
    ----------
    estimator_ : estimator
        The fitted copy of ``estimator``.
    network_ : BayesianNetwork
        The target is its last variable. That has the name of ``y``, or else ``"target"``; beside
        columns without string labels, it is their number. ``knowledge`` may use that label.
    markov_blanket_ : list
        The labels of the features that are kept.
    is_continuous_ : ndarray of bool, shape (n_features,)
        Which features were read as continuous.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The column labels, if they are all strings.

    Examples
    --------
    >>> from bnsuper import MarkovBlanketSelector
    >>> from bnsuper.datasets import load_asia
    >>> X = load_asia().sample(5000, random_state=0)
    >>> y = X.pop("lung")
    >>> MarkovBlanketSelector().fit_transform(X, y).columns.tolist()
    ['tub', 'smoke', 'either']
    """

    _default_label = "target"
    _default = BayesianNetworkLearner

    def __init__(self, estimator: Any = None, *, continuous: Any = "auto") -> None:
        self.estimator = estimator
        self.continuous = continuous

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _read_target(self, targets: Array, y: Any) -> Any:
        column = read_column(targets, "y")
        levels = used_levels(column)
        if not isinstance(getattr(y, "dtype", None), pd.CategoricalDtype) and looks_continuous(levels, "y"):
            return as_numbers(column, "y")
        states = sort_states(levels)
        return pd.Categorical.from_codes(recode(column, states), as_index(states))

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        kept = set(self.markov_blanket_)
        return np.array([label in kept for label in self._columns])

    def _kept_columns(self) -> Array:
        return self.get_support(indices=True)

    def transform(self, X: Any) -> Any:
        """Keep the columns in the Markov blanket.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        table of shape (n_samples, n_selected_features)
            Of the same kind and dtypes.
        """
        table, kept = self._check_columns(X), self._kept_columns().tolist()
        if not kept:
            warn("No features were selected: the network gives the target no edge.")
        return self._in_output_library(select_columns(table, kept))
