"""What the classifier and the regressor share: a network over the features and the target."""

from collections.abc import Collection, Mapping
from itertools import count
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_consistent_length, column_or_1d

from .._utils._checks import require
from .._utils._nesting import is_estimator, steps_of
from .._utils._typing import Array, Label
from .._utils._warnings import warn
from ..data._columns import as_index, as_table, column_labels, to_frame
from ..data._encoding import Encoded, encode
from ..data._kinds import read_continuous_argument
from ._base import DensityMixin, is_auto
from ._wrapper import Wrapper

_EXPECTED = "one of the searches, or a Pipeline of them with no preprocessing"


def _target_label(y: Any, features: tuple[Label, ...], default: str) -> Label:
    """Choose a new label, which is a string only if the others are: scikit-learn refuses a mix."""
    name = getattr(y, "name", None)
    if all(isinstance(label, str) for label in features):
        options: Any = ((name if name and isinstance(name, str) else default) + "_" * n for n in count())
    else:
        options = count(len(features))
    return next(label for label in options if label not in features)


def _own_continuous(estimator: Any) -> Any:
    """Return the first ``continuous`` that is set in an estimator, however deep."""
    settings = (value for name, value in estimator.get_params().items() if name.split("__")[-1] == "continuous")
    return next((value for value in settings if value is not None), None)


def _joined(data: Encoded, label: Label, target: Any) -> pd.DataFrame:
    """Return the features as they were read, in categories and floats, and then the target."""
    frame, dataset = to_frame(dict(zip(data.labels, data.states)), data.dataset.codes), data.dataset
    columns = [column.array for _, column in frame.items()]
    for j, values in zip(dataset.continuous, dataset.measurements.values if dataset.measurements else ()):
        columns[j] = values
    return pd.DataFrame(dict(enumerate([*columns, target]))).set_axis(as_index([*data.labels, label]), axis=1)


class Predictor(Wrapper):
    continuous: Any
    _default_label: str

    def _read_target(self, targets: Array, y: Any) -> Any:
        """Return the target's column, as a Categorical or floats, and set any attribute that describes it."""
        raise NotImplementedError

    def _continuous_features(self, estimator: Any, features: tuple[Label, ...], label: Label) -> Any:
        own = _own_continuous(estimator)
        if own is None or not (self.continuous is None or is_auto(self.continuous)):
            return self.continuous
        if isinstance(own, str) or not isinstance(own, Collection):
            return own
        # The estimator sees the target too, so its list may count it.
        is_mask_of_features = len(own) == len(features) and all(isinstance(item, bool | np.bool_) for item in own)
        return own if is_mask_of_features else read_continuous_argument(own, [*features, label])[:-1]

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
        given = self._wrapped()
        is_ours = is_estimator(given) and all(isinstance(step, DensityMixin) for step in steps_of(given))
        require(is_ours, "estimator", _EXPECTED, given)
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        table, targets, estimator = as_table(X), column_or_1d(y, warn=True), clone(given)
        features = column_labels(table)
        label = _target_label(y, features, self._default_label)
        # Declared categories may hold fractions, which the search itself then checks.
        declared = getattr(steps_of(estimator)[0], "categories", None)
        categories = {v: declared[v] for v in features if v in declared} if isinstance(declared, Mapping) else {}
        data = encode(table, categories, self._continuous_features(estimator, features, label))
        check_consistent_length(table, targets)
        with self._all_or_nothing():
            target = self._read_target(targets, y)
            for remark in data.remarks:
                warn(remark)
            for step in steps_of(estimator):
                step.set_params(continuous=[*data.dataset.is_continuous.tolist(), isinstance(target, np.ndarray)])
            last = steps_of(estimator.fit(_joined(data, label, target)))[-1]
            require(hasattr(last, "network_"), "estimator", _EXPECTED, given)
            self._remember_columns(table)
            self.estimator_, self.network_, self.is_continuous_ = estimator, last.network_, data.dataset.is_continuous
            self.markov_blanket_ = self.network_.markov_blanket(label)
            # The estimator saw plain categoricals.
            self.network_._core.add_dtypes(data.dtypes, y.array if isinstance(y, pd.Series) else targets)
        return self
