"""Binning continuous columns."""

from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from .._utils._checks import check_integer, check_option, is_auto, require
from .._utils._limits import MAX_STATES
from ..data._columns import as_table, native_columns
from ..data._encoding import encode
from ..data._intervals import with_bins
from ..data._kinds import check_finite, read_numbers
from ..data._measurements import to_bins
from ..learning._binning import STRATEGIES, find_cuts
from ._base import WEIGHTS_REQUEST, TableEstimator
from ._handover import HandoverMixin, without_handover
from ._output import OutputMixin


class Discretizer(HandoverMixin, OutputMixin, OneToOneFeatureMixin, TransformerMixin, TableEstimator):
    """Cut continuous columns into ordered intervals, and keep gaps, labels and discrete columns as they are.

    The outer intervals reach to infinity, so every new value has a bin. A network learned from
    pandas intervals accepts raw numbers, as evidence and in new rows.

    Parameters
    ----------
    n_bins : int, default=4
        The most bins of a column. Ties may leave it fewer.
    strategy : {"quantile", "uniform", "hartemink"}, default="quantile"
        Bins of equal counts, of equal widths, or merged from 20 quantile bins (twice ``n_bins``, if
        that is more) so as to keep the most mutual information with the other columns. The last
        takes up to 8,000 such bins and states in all, which is 400 continuous columns.
    continuous : "auto", None or list, default="auto"
        The columns to cut, as labels, positions or a mask. ``"auto"`` and None :ref:`choose them <continuous>` as in
        the searches. Durations count as numbers of seconds, and dates as seconds since 1970.

    Attributes
    ----------
    bin_edges_ : list of ndarray
        For each column, its edges from -inf to inf, or none if it is not cut. A value on an edge
        is in the bin below.
    is_continuous_ : ndarray of bool, shape (n_features,)
        Which columns are cut.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The column labels, if they are all strings.

    Examples
    --------
    >>> import pandas as pd
    >>> from bnsuper import Discretizer
    >>> table = pd.DataFrame({"mass": [1.5, 2.0, None, 3.0, 4.5], "sex": list("fmffm")})
    >>> Discretizer(n_bins=2).fit_transform(table)
              mass sex
    0  (-inf, 2.5]   f
    1  (-inf, 2.5]   m
    2          NaN   f
    3   (2.5, inf]   f
    4   (2.5, inf]   m
    """

    __metadata_request__fit = WEIGHTS_REQUEST
    _preprocesses = True

    def __init__(self, n_bins: int = 4, *, strategy: str = "quantile", continuous: Any = "auto") -> None:
        self.n_bins = n_bins
        self.strategy = strategy
        self.continuous = continuous

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Choose the edges.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : ignored
        sample_weight : array of shape (n_samples,), default=None
            How many rows each row :ref:`counts as <weights>`. They shape the bins.

        Returns
        -------
        self
        """
        check_integer("n_bins", self.n_bins, 2)
        require(self.n_bins <= MAX_STATES, "n_bins", f"at most {MAX_STATES:,}", self.n_bins)
        check_option("strategy", self.strategy, STRATEGIES)
        table = as_table(without_handover(X))
        design = self._receive_design(X, table, sample_weight, None)._replace(is_set=None)
        known = self._inheritance.fitted_to(table)
        inherits = is_auto(self.continuous) and known.continuous is not None
        data = encode(table, *known.arguments(continuous=None if inherits else self.continuous), design)
        cuts = find_cuts(data.dataset, data.is_identifier, int(self.n_bins), self.strategy)
        with self._all_or_nothing():
            self._remember_columns(table)
            self.is_continuous_ = data.dataset.is_continuous
            self.bin_edges_ = [
                np.r_[-np.inf, cuts[j], np.inf] if j in cuts else np.empty(0) for j in range(table.shape[1])
            ]
        return self

    def _fit_for_handover(self, X: Any, y: Any, sample_weight: Any, interventions: Any) -> None:
        self.fit(X, y, sample_weight)  # a value has the same bin whether it was set or observed

    def transform(self, X: Any) -> Any:
        """Replace each continuous value by its bin.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        table of shape (n_samples, n_features)
            Of the same kind. A pandas frame gets ordered categories of `pandas.Interval`, a polars
            or Arrow frame ordered categories of their text, and an array each bin's number from 0.
        """
        table, bins = self._check_columns(X), {}
        for j, (label, native, edges) in enumerate(zip(self._variables, native_columns(table), self.bin_edges_)):
            if len(edges):
                values = read_numbers(native, label)
                check_finite(values, label)
                bins[j] = to_bins(values, edges[1:-1]), edges
        return with_bins(self._in_output_library(table), bins)
