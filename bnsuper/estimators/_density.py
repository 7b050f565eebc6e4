"""Scoring rows by a fitted network."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._utils._typing import Array
from ..data._design import read_design, read_weights
from ..network import _scoring
from ..network._network import BayesianNetwork
from ._base import EVERY_REQUEST
from ._handover import narrowed


class DensityMixin:
    """Scoring by the fitted network."""

    __metadata_request__score = EVERY_REQUEST

    def _fitted_network(self: Any) -> BayesianNetwork:
        return self.network_

    def score_samples(self: Any, X: Any, *, interventions: Any = None) -> Array:
        """Return the log-probability of each row under the fitted network.

        Missing values are summed out. A label that training never saw counts as :ref:`rarer than any that it saw
        <unseen-labels>`, so the result is finite. A discrete column that had no fractions, and now holds mostly
        fractions, is an error. With continuous columns the result is a log-density, in their units.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        interventions : table of bool, shape (n_samples, n_features), default=None
            True where a value was set. Its own probability is then left out, unless the value is unknown.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        network = self._fitted_network()
        table, columns = self._align(network, X)
        is_set = None
        if interventions is not None:
            given = self._check_columns(X)  # which the table may be a preprocessed form of
            interventions = narrowed(interventions, self._selection)
            is_set = read_design(table, **read_design(given, None, interventions).as_arguments(given)).is_set
        return _scoring.log_probabilities(network._core, table, columns, "rare", is_set)

    def score(self: Any, X: Any, y: Any = None, sample_weight: Any = None, *, interventions: Any = None) -> float:
        """Return the mean of `score_samples`, the log-probabilities of the rows. Higher is better.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : ignored
        sample_weight : array of shape (n_samples,), default=None
        interventions : table of bool, shape (n_samples, n_features), default=None
            As for `score_samples`.

        Returns
        -------
        float
        """
        log_probabilities = self.score_samples(X, interventions=interventions)
        if not len(log_probabilities):
            raise ValueError("Found a table with 0 sample(s), which has no mean score.")
        weights = None if sample_weight is None else read_weights(self._check_columns(X), sample_weight)
        return float(np.average(log_probabilities, weights=weights))
