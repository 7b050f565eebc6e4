"""A picture of one local model: a panel for each parent, with the other parents held at typical values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._utils._optional import import_optional
from .._utils._typing import Array, Label
from ..inference._guarding import known_families
from ..inference._weighting import ancestors_of, draw_rest
from ._by_family import family_residuals
from ._labelled import Labelled
from ._rows import read_rows

_N_DRAWS, _N_POINTS, _MOST_DOTS = 4000, 200, 2000
_MOST_ACROSS, _MOST_NAMED = 4, 20  # panels in a row, and states on an axis or in a legend
_LEVELS = 0.025, 0.25, 0.5, 0.75, 0.975
COLOUR = "#0072b2"


def name_states(ax: Any, states: Sequence[Any]) -> None:
    places = range(0, len(states), len(states) // _MOST_NAMED + 1)
    texts = [str(states[place]) for place in places]
    ax.set_xticks(places, texts, parse_math=False, rotation=90 * (sum(map(len, texts)) > 30))


class _Family:
    def __init__(self, network: Labelled, variable: int) -> None:
        self.network, self.model, self.variable = network, network.model, variable
        self.local, self.parents = self.model.local(variable), self.model.dag[variable]
        self.states = list(network.states.values())
        self.drawn: dict[int, Array] = {}
        ancestors = ancestors_of(self.model, [variable], np.zeros(len(network.dag), np.bool_))
        draw_rest(self.model, self.drawn, ancestors, _N_DRAWS, np.random.RandomState(0))
        self.typical = np.array([self._typical(parent) for parent in self.parents], float)

    def _typical(self, parent: int) -> Any:
        drawn = self.drawn[parent]
        return np.median(drawn) if self.model.is_continuous[parent] else np.bincount(drawn).argmax()

    def _grid(self, variable: int) -> Array:
        if self.model.is_continuous[variable]:
            low, high = np.quantile(self.drawn[variable], [0.005, 0.995])
            return np.linspace(low, high, _N_POINTS)
        return np.arange(self.model.n_states[variable], dtype=float)

    def _inputs(self, place: int, values: Array) -> Array:
        inputs = self.typical[:, None].repeat(len(values), axis=1)
        inputs[place] = values
        return self.model.as_inputs(self.variable, inputs)

    def _label(self, ax: Any, across: int, upwards: str) -> None:
        ax.set_xlabel(str(self.network.labels[across]), parse_math=False)
        ax.set_ylabel(upwards, parse_math=False)
        if not self.model.is_continuous[across]:
            name_states(ax, self.states[across])
        elif self._name_dates(ax.xaxis, across):
            ax.tick_params("x", labelrotation=90)

    def _name_dates(self, axis: Any, variable: int) -> bool:
        if (dates := self.network.dates(variable)) is not None:
            axis.set_major_formatter(lambda tick, _: str(pd.Index(dates.decode(np.array([tick]))).astype(str)[0]))
        return dates is not None

    def draw_alone(self, ax: Any, own: Array) -> None:
        grid, is_continuous = self._grid(self.variable), self.model.is_continuous[self.variable]
        heights = np.exp(self.local.log_density(grid, np.empty((0, len(grid)))))
        (ax.plot if is_continuous else ax.bar)(grid, heights, color=COLOUR)
        if len(own) and is_continuous:
            ax.hist(own, 40, density=True, color="0.8")
        elif len(own):
            ax.plot(grid, np.bincount(own.astype(np.int64), minlength=len(grid)) / len(own), "o", color="0.3")
        self._label(ax, self.variable, "density" if is_continuous else "probability")

    def draw_quantiles(self, ax: Any, place: int, values: Array, scores: Array) -> None:
        parent = self.parents[place]
        grid = self._grid(parent)
        curves = [self.local.quantile(np.full(len(grid), level), self._inputs(place, grid)) for level in _LEVELS]
        is_continuous = self.model.is_continuous[parent]
        for low, high in ((curves[0], curves[4]), (curves[1], curves[3])):
            if is_continuous:
                ax.fill_between(grid, low, high, color=COLOUR, alpha=0.2, linewidth=0)
            else:
                ax.bar(grid, high - low, 0.6, low, color=COLOUR, alpha=0.2)
        ax.plot(grid, curves[2], "-" if is_continuous else "o", color=COLOUR)
        ax.use_sticky_edges = False
        if len(values):
            ax.scatter(values, self.local.at_scores(scores, self._inputs(place, values)), 4, "0.3", alpha=0.4)
        self._name_dates(ax.yaxis, self.variable)
        self._label(ax, parent, str(self.network.labels[self.variable]))

    def draw_probabilities(self, ax: Any, place: int) -> None:
        parent, states = self.parents[place], self.states[self.variable]
        grid, style = self._grid(parent), "-" if self.model.is_continuous[parent] else "o:"
        inputs = self._inputs(place, grid)
        curves = [np.exp(self.local.log_density(np.full(len(grid), code), inputs)) for code in range(len(states))]
        lines = [ax.plot(grid, curve, style)[0] for curve in curves]
        if not place and 0 < len(states) <= _MOST_NAMED:
            # The texts come afterwards, since a legend leaves out those that start with an underscore.
            for text, state in zip(ax.legend(lines, ["-"] * len(lines)).get_texts(), states):
                text.set(text=str(state), parse_math=False)
        self._label(ax, parent, "probability")


def _known_rows(network: Labelled, variable: int, X: Any) -> Array:
    """Return, as (variable, row), some of the rows in which a family is known."""
    if X is None:
        return np.empty((len(network.dag), 0))
    values = read_rows(network, *network.align(X)).values
    rows = np.flatnonzero(known_families(network.model, ~np.isnan(values))[variable])
    if not len(rows):
        raise ValueError(f"X has no row in which {network.labels[variable]!r} and all its parents are known.")
    return np.nan_to_num(values[:, np.random.RandomState(0).permutation(rows)[:_MOST_DOTS]].astype(float))


def plot_family(network: Labelled, label: Label, X: Any) -> Any:
    variable, pyplot = network.position(label, "plot_family"), import_optional("matplotlib.pyplot", "plot_family")
    parents, is_continuous = network.dag[variable], network.is_continuous[variable]
    if X is not None and parents and not is_continuous:
        raise ValueError(f"{label!r} is discrete and has parents, so its picture has no place for rows. Leave out X.")
    rows, family, n_panels = _known_rows(network, variable, X), _Family(network, variable), max(len(parents), 1)
    across, down = min(n_panels, _MOST_ACROSS), -(-n_panels // _MOST_ACROSS)
    figure = pyplot.figure(figsize=(3.2 * across + 0.8, 3 * down), layout="constrained")
    figure.suptitle(f"{label}: {family.local.name}", parse_math=False, fontsize="medium")
    first = figure.add_subplot(down, across, 1)
    axes = [first, *(figure.add_subplot(down, across, place + 1, sharey=first) for place in range(1, n_panels))]
    if not parents:
        family.draw_alone(first, rows[variable])
    elif is_continuous:
        scores = family_residuals(network.model, variable, rows, np.arange(rows.shape[1]))
        for place, ax in enumerate(axes):
            family.draw_quantiles(ax, place, rows[parents[place]], scores)
    else:
        for place, ax in enumerate(axes):
            family.draw_probabilities(ax, place)
    return figure
