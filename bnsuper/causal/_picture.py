"""The picture of an effect: overlap and balance, or dose and response. It keeps only summaries of the rows."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .._utils._optional import import_optional
from .._utils._typing import Array
from ..data._dates import Dates
from ..network._family_plot import COLOUR
from ._means import AFTER, BEFORE, Means
from ._table import Column

_N_BINS, _N_DOSES, _MOST_ROWS, _MOST_COVARIATES = 20, 21, 1000, 20
_SECOND_COLOUR = "#d55e00"


class _Balance(NamedTuple):
    treatment: str
    states: tuple[str, str]
    shares: Array  # (side, bin): of the rows, by their chance of the second state
    names: list[str]
    differences: Array  # (covariate, 2): standardised, before and after weighting

    def draw(self, axes: Iterator[Any], subject: str) -> None:
        left, right, edges = next(axes), next(axes), np.linspace(0, 1, _N_BINS + 1)
        for shares, colour in zip(self.shares, (COLOUR, _SECOND_COLOUR)):
            left.stairs(shares, edges, fill=True, alpha=0.5, color=colour)
        _legend(left, left.patches, [f"{self.treatment} is {state}" for state in self.states])
        left.set_xlabel(f"chance that {self.treatment} is {self.states[1]}", parse_math=False)
        left.set(ylabel="share of the group", title="Overlap")
        places = np.arange(len(self.names))
        right.axvline(0, color="0.6")
        dots = [right.scatter(x, places, color=c) for x, c in zip(self.differences.T, ("0.6", COLOUR))]
        _legend(right, dots, ["as they are", "weighted"])
        right.set_yticks(places, self.names, parse_math=False)
        right.set(xlabel="difference between the groups, in deviations", title="Balance")


class _Response(NamedTuple):
    treatment: str
    doses: Array
    means: Array
    margins: Array
    dates: Dates | None

    def draw(self, axes: Iterator[Any], subject: str) -> None:
        ax, doses = next(axes), self.doses if self.dates is None else pd.Index(self.dates.decode(self.doses))
        doses = doses.to_timestamp() if isinstance(doses, pd.PeriodIndex) else doses
        ax.fill_between(doses, self.means - self.margins, self.means + self.margins, color=COLOUR, alpha=0.2, lw=0)
        ax.plot(doses, self.means, color=COLOUR)
        ax.set_xlabel(f"{self.treatment}, given to every row", parse_math=False)
        ax.set_ylabel(subject, parse_math=False)
        ax.set_title("Dose and response")


Panel = _Balance | _Response


def _legend(ax: Any, handles: Sequence[Any], texts: Sequence[str]) -> None:
    """The texts come afterwards, since a legend leaves out those that start with an underscore."""
    for placeholder, text in zip(ax.legend(list(handles), ["-"] * len(texts)).get_texts(), texts):
        placeholder.set(text=text, parse_math=False)


def _covariates(means: Means) -> Iterator[tuple[str, Array]]:
    for variable, column in zip(means.stages[0].given, means.covariates(0)):
        label = means.question.table.labels[variable]
        if not column.states:
            yield str(label), column.values
        for code in np.unique(column.values).astype(int)[len(column.states) == 2 :] if column.states else ():
            yield f"{label}: {column.states[code]}", column.values == code


def _balance(means: Means, label: str, column: Column, ends: tuple[float, float]) -> _Balance:
    weights, sides = means.weights, [means.matches(0, side) for side in (BEFORE, AFTER)]
    inside, event = (mask[means.sample.rows] for mask in means.question.split_among())
    chances = means.chance(0, sides[AFTER])
    shares = [np.histogram(chances, _N_BINS, (0, 1), weights=weights * side / (weights @ side))[0] for side in sides]
    plain = sides[AFTER] / (weights @ sides[AFTER]) - sides[BEFORE] / (weights @ sides[BEFORE])
    weighted = means.ratios([AFTER], inside, event)[0] - means.ratios([BEFORE], inside, event)[0]
    differences = {}
    for name, values in _covariates(means):
        centred = values - np.average(values, weights=weights)
        differences[name] = [plain, weighted] @ (weights * centred) / (np.average(centred**2, 0, weights) ** 0.5 or 1)
    names = sorted(differences, key=lambda name: abs(differences[name][0]))[-_MOST_COVARIATES:]
    first, second = (str(column.states[int(end)]) if column.states else column.shown(end) for end in ends)
    return _Balance(
        label, (first, second), np.array(shares), names, np.reshape([differences[n] for n in names], (-1, 2))
    )


def _response(means: Means, label: str, column: Column, level: float) -> _Response:
    """Average over some evenly chosen rows, and make good how those differ from all that are asked about."""
    fit, asked = means.regression, means.weights * means.question.among[means.sample.rows]
    rows = asked.cumsum().searchsorted((np.arange(_MOST_ROWS) + 0.5) / _MOST_ROWS * asked.sum())
    offset = np.average(fit.fitted, weights=asked) - fit.fitted[rows].mean()
    low, high = np.quantile(column.values, [0.02, 0.98])
    doses, curve, gradients = np.linspace(low, high, _N_DOSES), [], []
    fixed = fit.terms.fixed[rows]
    for dose in doses:
        predicted, slopes = fit.predict(moving := fit.terms.moving([np.full(len(rows), dose)], rows), rows)
        curve.append(predicted.mean() + offset)
        gradients.append(np.concatenate([slopes @ fixed, slopes @ moving]) / len(rows))
    pulls = np.array(gradients) @ fit.inverse @ fit.terms.design.T * means.sample.factors * fit.residuals
    variances = means.question.table.covariance(np.array(list(map(means.sample.spread_out, pulls)))).diagonal()
    return _Response(label, doses, np.array(curve), ndtri((1 + level) / 2) * np.sqrt(variances), column.dates)


def panel_of(means: Means, level: float) -> Panel:
    """Take the regression of one treatment."""
    ((variable, change),), terms = means.question.changes.items(), means.regression.terms
    label = str(means.question.table.labels[variable])
    if change.ends is not None and terms.compared[0] is not None:
        return _balance(means, label, terms.columns[0], change.ends)
    return _response(means, label, terms.columns[0], level)


def draw(panels: Sequence[Panel], subject: str, groups: pd.DataFrame | None) -> Any:
    n_axes = sum(1 + isinstance(panel, _Balance) for panel in panels) + (groups is not None)
    across, down = min(n_axes, 2 + n_axes % 2), -(-n_axes // (2 + n_axes % 2))
    pyplot = import_optional("matplotlib.pyplot", "plot")
    figure = pyplot.figure(figsize=(4.4 * across, 3.4 * down), layout="constrained")
    axes = (figure.add_subplot(down, across, place + 1) for place in range(n_axes))
    for panel in panels:
        panel.draw(axes, subject)
    if groups is not None:
        ax, places = next(axes), np.arange(len(groups))
        ax.axvline(0, color="0.6")
        ax.hlines(places, groups["low"], groups["high"], color=COLOUR)
        ax.scatter(groups["estimate"], places, color=COLOUR)
        ax.set_yticks(places, list(map(str, groups.index)), parse_math=False)
        ax.set_xlabel(f"change in {subject}", parse_math=False)
        ax.set_title(f"By {groups.index.name}", parse_math=False)
    return figure
