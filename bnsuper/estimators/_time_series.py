"""Learning how each step of a time series depends on the steps before it."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._utils._checks import check_integer, check_number, check_seed, require
from .._utils._files import replace_file
from .._utils._limits import MAX_VARIABLES
from .._utils._nesting import steps_of
from .._utils._typing import Array, Label
from .._utils._warnings import listing, warn
from ..data._columns import column_labels
from ..data._design import Design
from ..data._encoding import Encoded, encode, with_states_only
from ..learning._knowledge import Knowledge
from ..network._distributions import seed_from
from ..network._drawing import Drawing
from ..network._labelled import Labelled
from ..network._network import BayesianNetwork
from ..network._signs import edge_signs
from ..series._drift import Drift, bent_trends, find_drift, with_trends_kept, with_unit_roots, without_floors
from ..series._file import read_series, write_series
from ..series._inputs import Inputs, find_inputs, with_inputs, without_idle_inputs
from ..series._layout import Rules, lay_out, links_frame
from ..series._model import SeriesModel
from ..series._picture import steps_to_dot, summary_to_dot
from ..series._seasons import TREND, check_seasons
from ..series._timeline import Timeline, as_frame, read_timeline
from ._inheritance import needs_states, own_values
from ._lagged import fit_to_lags, for_lags
from ._learner import BayesianNetworkLearner
from ._wrapper import Wrapper


def _check_variables(data: Encoded, values: Array) -> None:
    if identifiers := [label for label, is_it in zip(data.labels, data.is_identifier) if is_it]:
        raise ValueError(
            f"These columns have a distinct label in most rows: {listing(identifiers)}. Name such a column in time if "
            "it holds the times, list it in the estimator's continuous if it is a measurement, or drop it."
        )
    if empty := [label for label, row in zip(data.labels, values) if np.isnan(row).all()]:
        raise ValueError(f"These columns have no known value: {listing(empty)}. Drop them.")


class TimeSeriesLearner(Wrapper):
    """Learn which variables drive which, and after how many steps, from a time series or from one for each unit.

    It lays each step out beside the steps before it, and lets a search choose the parents of the present step.
    :doc:`/time_series` is a guide.

    Parameters
    ----------
    estimator : estimator, default=None
        The search. None means `BayesianNetworkLearner`. Its ``continuous`` and ``categories`` speak of the table's
        own columns.
    max_lag : int, default=1
        The most steps by which a cause may come before its effect.
    instantaneous : bool, default=True
        Whether a variable may also act on another within one step, at lag 0.
    time : label, default=None
        The column, or level of the index, that holds dates or numbers. The rows may then be in any order, and steps
        may be missing. With None, the order of the rows is time.
    unit : label, default=None
        The column, or level of the index, that tells patients, shops or machines apart. All share one model,
        in which each has its own level of a series where that pays.
    seasons : "auto" or list, default="auto"
        The cycles that each series may follow. ``"auto"`` reads from the dates in ``time`` whichever of ``"year"``,
        ``"week"`` and ``"day"`` they can show. A list names some of these, or periods in steps. ``[]`` gives none.
    knowledge : Knowledge, default=None
        It names the table's own columns. Tiers and forbidden pairs hold at every lag, and a required pair at some
        lag. A triple ``(source, target, lag)`` speaks of that lag alone.

    Attributes
    ----------
    links_ : DataFrame
        The ``source``, ``target`` and ``lag`` of each link.
    link_strengths_ : DataFrame
        The same links, strongest first. Their ``sign`` is 1 or -1, or 0 if there is no one sign. Their ``strength``
        is the score that is lost without them.
    network_ : BayesianNetwork
        The model of one step. A variable two steps earlier has a name such as ``"price[t-2]"``. Any seasons
        and levels that are used are variables too.
    estimator_ : estimator
        The search, fitted to the table of lags. A loaded model lacks it.
    n_features_in_ : int
        The number of columns seen in fit.
    feature_names_in_ : ndarray of str
        Their names, if all are strings.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from bnsuper import TimeSeriesLearner
    >>> rain, noise = np.random.default_rng(0).normal(size=(2, 300))
    >>> days = pd.DataFrame({"rain": rain, "river": np.roll(rain, 2) + noise / 2})
    >>> model = TimeSeriesLearner(max_lag=3).fit(days)
    >>> model.links_
      source target  lag
    0   rain  river    2
    >>> model.forecast(days, 4).shape
    (4, 2)
    """

    _default = BayesianNetworkLearner

    def __init__(
        self,
        estimator: Any = None,
        *,
        max_lag: int = 1,
        instantaneous: bool = True,
        time: Label = None,
        unit: Label = None,
        seasons: Any = "auto",
        knowledge: Knowledge | None = None,
    ) -> None:
        self.estimator = estimator
        self.max_lag = max_lag
        self.instantaneous = instantaneous
        self.time = time
        self.unit = unit
        self.seasons = seasons
        self.knowledge = knowledge

    def _given_unit(self) -> Label:
        """The timeline reads this estimator's own units."""
        if super()._given_unit() is not None:
            raise ValueError("Give unit to TimeSeriesLearner itself, and not to its estimator.")
        return None

    def _check_parameters(self) -> None:
        self._wrapped_searches()
        check_integer("max_lag", self.max_lag, 1)
        require(self.instantaneous in (True, False), "instantaneous", "True or False", self.instantaneous)
        require(isinstance(self.knowledge, Knowledge | None), "knowledge", "a Knowledge or None", self.knowledge)
        for name, label in (("time", self.time), ("unit", self.unit)):
            require(pd.api.types.is_hashable(label), name, "the label of one column", label)
        require(self.time is None or self.time != self.unit, "unit", "another column than time", self.unit)
        check_seasons(self.seasons, self.time is not None)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the links, and the model of a step.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            A row for each step of each unit, with labels, measurements and gaps as they come.
        y : ignored

        Returns
        -------
        self
        """
        self._check_parameters()
        table, known = self._receive(X)
        if any(part is not None for part in self._design_in(X)):
            raise ValueError(
                "TimeSeriesLearner takes neither weights nor interventions, but the step before it sent some."
            )
        frame = as_frame(table)
        timeline = read_timeline(frame, self.time, self.unit)
        if (n_columns := timeline.table.shape[1] * (self.max_lag + 1)) > MAX_VARIABLES:
            raise ValueError(f"With their lags there are {n_columns:,} variables, and the limit is {MAX_VARIABLES:,}.")
        own = {name: given[0] for name in ("categories", "continuous") if (given := own_values(self._wrapped(), name))}
        data = encode(timeline.table, *known.on(column_labels(timeline.table)).arguments(**own))
        if needs_states(self._wrapped()):
            data = with_states_only(data, timeline.table, Design())
        if (n_usable := int(np.count_nonzero(timeline.depth >= self.max_lag))) < 2:
            raise ValueError(
                f"Only {n_usable} of the n_samples={len(frame)} rows follow max_lag={self.max_lag} successive steps of "
                "their unit, and a fit needs two. Lower max_lag, or check time and unit."
            )
        values, measured = data.dataset.as_floats(), list(data.dataset.continuous)
        _check_variables(data, values)
        for remark in data.remarks:
            warn(remark)
        drift = find_drift(values, measured, timeline.depth, timeline.units, timeline.times is not None)
        search = for_lags(self._wrapped(), n_columns, len(drift.drifting) / len(data.labels), n_usable)
        estimator, network, inputs, strengths = self._learn(search, data, timeline, drift)
        with self._all_or_nothing():
            self._remember_columns(table)
            keys = self._columns, self.time, self.unit
            model = SeriesModel(network, data.labels, *keys, timeline.calendar, timeline.first_time, n_usable, inputs)
            names = network.labels
            self._remember(replace(model, strengths=tuple(strengths[names[u], names[v]] for u, v in model.edges)))
            self.estimator_ = estimator
        return self

    def _learn(
        self, search: Any, data: Encoded, timeline: Timeline, drift: Drift
    ) -> tuple[Any, Labelled, Inputs, dict[tuple[Label, Label], float]]:
        """Return the fitted search, the network of a step, its inputs, and the strengths of its edges."""
        values = data.dataset.as_floats()
        inputs = find_inputs(self.seasons, data, values, timeline, drift)
        if needs_states(search):  # such a criterion can take no waves or levels
            inputs = Inputs(tuple(season for season in inputs.seasons if season.states))
        rules = Rules(self.knowledge or Knowledge(), data.labels, self.max_lag, self.instantaneous)
        rules.add_inputs(inputs.may_act(np.asarray(rules.forbidden.all(axis=0)), drift))
        values = inputs.beside(values, timeline, timeline.first_time)
        estimator, strengths = fit_to_lags(search, with_inputs(data, values, inputs), values, timeline.depth, rules)
        network, n_own = steps_of(estimator)[-1].network_._core, len(data.labels)
        if TREND in inputs.seasons and (bent := bent_trends(network.model, drift, n_own + inputs.seasons.index(TREND))):
            straight = [variable for variable in drift.trending if variable not in bent]
            return self._learn(search, data, timeline, Drift(drift.walking + bent, straight))
        if drift.drifting:
            lags = lay_out(values, np.flatnonzero(timeline.depth >= self.max_lag), self.max_lag)
            rooted = with_unit_roots(without_floors(network.model, drift.drifting), drift, lags, len(values))
            network = network.with_model(with_trends_kept(rooted, drift.drifting, lags, len(values)))
        return estimator, *without_idle_inputs(network, inputs, n_own), strengths

    def _remember(self, model: SeriesModel) -> None:
        self._model, self.network_ = model, BayesianNetwork._around(model.network)
        self.links_, signs = links_frame(model.links, model.labels), edge_signs(model.network, model.edges)
        weighed = self.links_.assign(
            sign=np.array(list(signs.values()), np.int64), strength=np.array(model.strengths or np.nan)
        )
        self.link_strengths_ = weighed.sort_values("strength", ascending=False, kind="stable", ignore_index=True)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean log-likelihood of a step, given the steps before it.

        Every row counts that directly follows another, whatever ``max_lag`` is, so scores can be compared. Gaps, and
        lags from before the start of ``X``, are averaged over.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        float
        """
        check_is_fitted(self)
        return self._model.score(X)

    def forecast(
        self,
        X: Any,
        horizon: int = 1,
        *,
        future: Any = None,
        interval: float | None = None,
        n_samples: int = 2000,
        random_state: Any = 0,
    ) -> Any:
        """Forecast the steps that follow the last row of each unit.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The history, of which only the last few steps and the units' means matter. It may have gaps, and new units.
        horizon : int, default=1
            The number of steps.
        future : frame or dict of columns, default=None
            Values that are known in advance, such as a planned price, with NaN for the unknown. They are *set*: they
            act on their effects, and say nothing of their causes. Rows are matched by the ``time`` and ``unit``
            columns. Without the first they are the next steps in order, and without the second they hold for all units.
        interval : float, default=None
            The probability, such as 0.9, of an interval to return as well.
        n_samples : int, default=2000
            The number of simulated futures.
        random_state : int, RandomState or None, default=0

        Returns
        -------
        forecast : DataFrame
            The table's own columns, with ``horizon`` rows for each unit. They hold means and most probable states.
        low, high : DataFrame
            The ends of the intervals, returned only with ``interval``. They are NaN for labels that have no order.
        """
        check_is_fitted(self)
        check_integer("horizon", horizon, 1)
        check_integer("n_samples", n_samples, 1)
        check_seed(random_state)
        if interval is not None:
            check_number("interval", interval, 0, 1, above_low=True)
        levels = [] if interval is None else [(1 - interval) / 2, (1 + interval) / 2]
        frames = self._model.forecast(X, horizon, future, levels, n_samples, seed_from(random_state))
        return tuple(frames) if levels else frames[0]

    def sample(self, n_steps: int, *, n_units: int = 1, random_state: Any = None) -> pd.DataFrame:
        """Simulate a new series, as it runs once it has settled.

        Parameters
        ----------
        n_steps : int
        n_units : int, default=1
            The number of separate series, for a model that has a ``unit``.
        random_state : int, RandomState or None, default=None

        Returns
        -------
        DataFrame
            The table's own columns. Units are numbered from 0, and times start at the first one seen in fit.
        """
        check_is_fitted(self)
        check_integer("n_steps", n_steps, 1)
        check_integer("n_units", n_units, 1)
        require(n_units == 1 or self._model.unit is not None, "n_units", "1 for a model without a unit", n_units)
        check_seed(random_state)
        return self._model.sample(n_steps, n_units, seed_from(random_state))

    def plot(self, path: str | PathLike[str] | None = None, *, unrolled: bool = False, ax: Any = None) -> Drawing:
        """Draw the links. One at lag 0 whose direction is open has no arrowhead. This needs the ``plot`` extra.

        Parameters
        ----------
        path : str or path, default=None
            A file to write, whose name ends in ``.svg``, ``.png`` or ``.pdf``.
        unrolled : bool, default=False
            If true, the steps stand side by side in columns. Otherwise each variable is one node, and the lags are
            written on its edges.
        ax : matplotlib Axes, default=None
            Where to show the picture.

        Returns
        -------
        object
            A picture, which a notebook shows. ``str`` gives its DOT source.
        """
        check_is_fitted(self)
        require(unrolled in (True, False), "unrolled", "True or False", unrolled)
        model, to_dot = self._model, steps_to_dot if unrolled else summary_to_dot
        return Drawing(to_dot(model.links, model.open_links, model.labels, model.network.is_continuous), path, ax)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model as JSON, which every later release can load.

        Parameters
        ----------
        path : str or path
        """
        check_is_fitted(self)
        replace_file(path, write_series(self._model, self.instantaneous).encode())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a model that `save` wrote. It forecasts, scores, samples and plots as before.

        The file holds neither the search nor the knowledge, so set those again before a new fit.

        Parameters
        ----------
        path : str or path

        Returns
        -------
        TimeSeriesLearner
        """
        try:
            model, instantaneous = read_series(Path(path).read_bytes())
        except ValueError as error:
            raise ValueError(f"Cannot load {path}: {error}") from error
        loaded = cls(max_lag=model.process.max_lag, instantaneous=instantaneous, time=model.time, unit=model.unit)
        loaded._remember_columns(pd.DataFrame(columns=list(model.columns)))
        loaded._remember(model)
        return loaded
