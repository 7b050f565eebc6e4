"""What the classifier and the regressor share: a network over the features and the target."""

from collections.abc import Collection
from dataclasses import replace
from itertools import count
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_consistent_length, column_or_1d

from .._runtime._budget import Budget
from .._utils._checks import is_auto
from .._utils._nesting import steps_of
from .._utils._typing import Array, Label
from .._utils._warnings import warn
from ..data._columns import as_index, as_target, column_labels, frame_of, plain, read_column
from ..data._design import Design
from ..data._dtypes import as_categorical, decode, levels_of
from ..data._encoding import Encoded, declared_states, encode, encode_rows
from ..data._kinds import read_continuous_argument
from ..data._unit_column import read_units, without_unit
from ..learning._problem import Problem
from ..learning._sink import as_sink_if_better
from ..network._network import BayesianNetwork
from ._base import EVERY_REQUEST, WEIGHTS_REQUEST
from ._cos_plus import COSPlus
from ._inheritance import (
    Inheritance,
    Levels,
    check_same_kinds,
    heir_of,
    levels_in,
    needs_states,
    own_values,
    with_levels,
)
from ._learner import BayesianNetworkLearner
from ._routing import fit_nested
from ._wrapper import Wrapper


def _target_label(y: Any, features: tuple[Label, ...], default: str) -> Label:
    """Choose a new label, which is a string only if the others are: scikit-learn refuses a mix."""
    name = getattr(y, "name", None)
    if all(isinstance(label, str) for label in features):
        options: Any = ((name if name and isinstance(name, str) else default) + "_" * n for n in count())
    else:
        options = count(len(features))
    return next(label for label in options if label not in features)


def _without_target(continuous: Any, features: tuple[Label, ...], label: Label) -> Any:
    """The inner estimator sees the target too, so its list may count it."""
    if isinstance(continuous, str) or not isinstance(continuous, Collection):
        return continuous
    is_mask = len(continuous) == len(features) and all(isinstance(item, bool | np.bool_) for item in continuous)
    return continuous if is_mask else read_continuous_argument(continuous, [*features, label])[:-1]


def _levels_of_target(y: Any, targets: Array, label: Label, target: Any) -> Levels:
    """A discrete target is ordinal where a feature with its values and dtype would be."""
    if not isinstance(target, pd.Categorical):
        return {}
    native = y.array if isinstance(y, pd.Series) else nw.from_native(y, series_only=True, pass_through=True)
    native = native if isinstance(native, nw.Series | pd.Categorical) else targets
    states = list(map(plain, target.categories))
    levels = levels_of(native, read_column(native, label), states)
    return {} if levels is None else {label: dict(zip(states, levels.tolist()))}


def _joined(data: Encoded, label: Label, target: Any) -> pd.DataFrame:
    """Return the features as they were read, in categories, floats and dates, and then the target."""
    dataset = data.dataset
    columns = list(map(as_categorical, data.states, dataset.codes))
    for j, values in zip(dataset.continuous, dataset.measurements.values if dataset.measurements else ()):
        columns[j] = decode(values, None, data.dtypes.get(j))
    return frame_of([*columns, target], [*data.labels, label])


class Predictor(Wrapper):
    __metadata_request__fit = EVERY_REQUEST
    __metadata_request__score = WEIGHTS_REQUEST
    continuous: Any
    _default_label: str

    def _read_target(self, targets: Array, y: Any) -> Any:
        """Return the target's column, as a Categorical, floats or dates, and set any attribute that describes it."""
        raise NotImplementedError

    def _choose_network(self, search: Any, joined: pd.DataFrame, design: Design, budget: Budget) -> BayesianNetwork:
        """Return the network to predict by. ``search`` is the last step of the estimator, fitted to ``joined``."""
        # The other searches may be confined to a super-structure, or stand for more than one DAG.
        is_free = isinstance(search, COSPlus | BayesianNetworkLearner) and search.local_models == "auto"
        joint = search.network_._core
        if not is_free or joint.units is not None or not (joint.is_continuous.any() or joint.model.levels):
            return search.network_
        states = {label: listed for label, listed in joint.states.items() if listed}
        data = with_levels(encode(joined, states, joint.is_continuous, design), search._levels)
        sink = as_sink_if_better(Problem(data, search._constraints), search._settings(), joint.dag, budget)
        if budget.remarks:
            warn(" ".join(budget.remarks), ConvergenceWarning)
        return search.network_ if sink is None else BayesianNetwork._around(sink)

    def _read_features(self, table: Any, known: Inheritance, estimator: Any, label: Label, design: Design) -> Encoded:
        """Read the table as the inner estimators were told to, since they get it already read."""
        features = known.labels
        categories: dict[Label, tuple[Any, ...]] = {}
        for own in own_values(estimator, "categories")[::-1]:
            categories |= declared_states(own, (*features, label), has_target=True)
        categories.pop(label, None)
        settings = [_without_target(own, features, label) for own in own_values(estimator, "continuous")]
        if self.continuous is not None and not is_auto(self.continuous):
            settings = [self.continuous, *(own for own in settings if not is_auto(own))]
        fallback = self.continuous if known.continuous is None else None
        data, *others = (
            encode_rows(table, *known.arguments(categories, own), design) for own in settings or [fallback]
        )
        for other in others:
            check_same_kinds(features, data.dataset.is_continuous, other.dataset.is_continuous)
        if data.could_be_states and needs_states(estimator):
            data = encode_rows(table, data.declared, [], design)
        return with_levels(data, known.levels)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, interventions: Any = None) -> Self:
        """Learn the network.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : array of shape (n_samples,)
        sample_weight : array of shape (n_samples,), default=None
            How many rows each row :ref:`counts as <weights>`.
        interventions : table of bool, shape (n_samples, n_features), default=None
            True where a value was :ref:`set by an experiment <experiments>`. The target counts as observed.

        Returns
        -------
        self
        """
        given = self._wrapped_searches()
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        table, known = self._receive(X)
        label, given_y, y = _target_label(y, column_labels(table), self._default_label), y, as_target(y)
        targets, design = column_or_1d(y, warn=True), self._receive_design(X, table, sample_weight, interventions)
        check_consistent_length(table, targets)
        table, design, rows = design.without_weightless(table)
        features, design = without_unit(table, unit := self._given_unit(), design)
        targets, data = targets[rows], self._read_features(features, known, given, label, design)
        if design.is_set is not None:
            design = design._replace(is_set=np.pad(design.is_set, ((0, 1), (0, 0))))
        if pd.isna(targets).any():
            raise ValueError(
                f"Input y contains NaN, or another missing value. Drop the rows whose {self._default_label} is unknown."
            )
        with self._all_or_nothing():
            target = self._read_target(targets, y)
            for remark in data.remarks:
                warn(remark)
            kinds = np.append(data.dataset.is_continuous, not isinstance(target, pd.Categorical))
            levels = {**levels_in(data), **_levels_of_target(given_y, targets, label, target)}
            known = replace(known.on((*known.labels, label)), continuous=kinds, levels=levels, has_target=True)
            estimator = heir_of(given, known)
            joined = _joined(data, label, target)
            if unit is not None:
                units = read_units(table, unit)
                joined.index = as_index(units.labels[units.codes], unit)
            budget = Budget(getattr(steps_of(estimator)[-1], "max_time", None))
            last = steps_of(fit_nested(estimator, joined, design))[-1]
            self._remember_columns(table)
            self.estimator_, self.is_continuous_ = estimator, data.dataset.is_continuous
            self._n_rows = data.dataset.n_samples * data.dataset.effective_share
            self.network_ = self._choose_network(last, joined, design, budget)
            self.markov_blanket_ = self.network_.markov_blanket(label)
            # The estimator saw plain categoricals.
            self.network_._core.add_dtypes(data.dtypes, y.array if isinstance(y, pd.Series) else targets)
        return self
