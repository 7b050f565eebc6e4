"""Filling gaps by inference in a learned network."""

from dataclasses import replace
from typing import Any, Self

from sklearn import config_context
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._utils._checks import is_auto
from .._utils._nesting import steps_of
from .._utils._warnings import listing, warn
from ..data._kinds import read_continuous_argument
from ..network._queries import fill_gaps
from ._base import EVERY_REQUEST
from ._handover import HandoverMixin
from ._inheritance import Inheritance, check_same_kinds, heir_of, own_values
from ._learner import BayesianNetworkLearner
from ._output import OutputMixin
from ._routing import fit_nested
from ._wrapper import Wrapper


class BayesianNetworkImputer(HandoverMixin, OutputMixin, OneToOneFeatureMixin, TransformerMixin, Wrapper):
    """Learn a network from a table with gaps, and fill the gaps of any row by inference in it.

    A row's discrete gaps get their jointly most probable states, and its continuous gaps their means
    given those. Labels need no encoding. A column with no value in training keeps its gaps, with a warning.

    Parameters
    ----------
    estimator : estimator or None, default=None
        One of the searches, a Pipeline of them, or a consensus. None is ``BayesianNetworkLearner()``.
    continuous : "auto", None or list, default="auto"
        The continuous columns, as in the searches. A list that is set in ``estimator`` comes first,
        and must agree with a list given here.

    Attributes
    ----------
    estimator_ : estimator
        The fitted copy of ``estimator``.
    network_ : BayesianNetwork
        It has a variable for each column.
    is_continuous_ : ndarray of bool, shape (n_features,)
        Which columns were read as continuous.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The column labels, if they are all strings.

    Examples
    --------
    >>> from bnsuper import BayesianNetworkImputer
    >>> from bnsuper.datasets import load_asia
    >>> table = load_asia().sample(5000, random_state=0)
    >>> ill = table[table["lung"] == "yes"].head(2).assign(xray=None)
    >>> BayesianNetworkImputer().fit(table).transform(ill)["xray"].tolist()
    ['yes', 'yes']
    """

    __metadata_request__fit = EVERY_REQUEST
    _default, _takes_hidden = BayesianNetworkLearner, True

    def __init__(self, estimator: Any = None, *, continuous: Any = "auto") -> None:
        self.estimator = estimator
        self.continuous = continuous

    def _with_kinds(self, known: Inheritance, estimator: Any) -> Inheritance:
        if self.continuous is None or is_auto(self.continuous):
            return known if known.continuous is not None else replace(known, continuous=self.continuous)
        mask = read_continuous_argument(self.continuous, known.labels)
        for own in own_values(estimator, "continuous"):
            if not is_auto(own):
                check_same_kinds(known.labels, mask, own)
        return replace(known, continuous=mask, is_settled=True)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, interventions: Any = None) -> Self:
        """Learn the network.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : ignored
        sample_weight : array of shape (n_samples,), default=None
            How many rows each row :ref:`counts as <weights>`.
        interventions : table of bool, shape (n_samples, n_features), default=None
            True where a value was :ref:`set by an experiment <experiments>`. ``transform`` takes every
            value as observed.

        Returns
        -------
        self
        """
        given = self._wrapped_searches()
        table, known = self._receive(X)
        design = self._receive_design(X, table, sample_weight, interventions)
        estimator = heir_of(given, self._with_kinds(known, given))
        with config_context(transform_output="default"):  # or inner steps would convert the table, and its states
            last = steps_of(fit_nested(estimator, table, design))[-1]
        network = last.network_
        if empty := [
            label for label, states in network.states.items() if not states and label not in network.continuous
        ]:
            warn(f"These columns have no value to learn from, so their gaps will stay: {listing(empty)}.")
        with self._all_or_nothing():
            self._remember_columns(table)
            self.estimator_, self.network_, self.is_continuous_ = estimator, network, last.is_continuous_
        return self

    def transform(self, X: Any) -> Any:
        """Fill the gaps. A label that training never saw stays as it is, and counts as unknown.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        table of shape (n_samples, n_features)
            A new table of the same kind and dtypes, but a column of whole numbers that takes a mean
            becomes floats. A mean is rounded to the places of a decimal dtype, the unit of a duration, or
            the step of the :ref:`dates <dates>`.
        """
        check_is_fitted(self)
        return self._in_output_library(fill_gaps(self.network_._core, *self._align(self.network_, X)))
