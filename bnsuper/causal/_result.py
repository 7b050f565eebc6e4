"""An effect, and its account in plain words."""

import math
import textwrap
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils._typing import Label
from ..data._dates import Dates
from ..data._kinds import as_float


class Question(NamedTuple):
    treatment: Label
    outcome: Label
    values: tuple[Any, Any] | None
    shift: float | timedelta | None
    state: Any


class Basis(NamedTuple):
    """What an effect rests on."""

    is_learned: bool
    has_path: bool  # from the treatment to the outcome, in the model's own graph
    is_estimated: bool  # if not, the graph makes it zero
    n_used: int
    n_rows: int
    dates: Dates | None  # the form of the outcome's, if it holds dates


def _joined(names: list[Any]) -> str:
    *first, last = map(str, names)
    return f"{', '.join(first)} and {last}" if first else last


def _shown(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


@dataclass(frozen=True, eq=False, repr=False)
class Effect:
    """What `effect` returns. Print it for an account in plain words.

    Attributes
    ----------
    estimate : float
        The change in the outcome's mean, or in the probability of its state, under the model's own graph.
    low, high : float
        The ends of the interval. It spans those of all the ``alternatives``.
    interval : float
        The interval's level, such as 0.95.
    baseline : float
        The outcome's mean or probability before the change.
    adjustment_set : list of labels
        The variables that ``estimate`` holds equal.
    is_settled : bool
        False if the effect depends on the direction of an edge that the data and knowledge leave open.
    open_edges : list of pairs
        Those edges, as the model's own graph directs them.
    alternatives : DataFrame
        A row for each way to direct them, with the model's own first. The columns are ``directions``, a list of
        (cause, effect) pairs, and ``estimate``, ``low``, ``high`` and ``adjustment_set``.
    robustness : float
        From 0 to 1. A hidden cause would have to explain this share of the remaining variance, of both the
        treatment and the outcome, to bring ``estimate`` to zero. It is the :ref:`robustness value <robustness>` of
        Cinelli and Hazlett (2020).

    Examples
    --------
    >>> from bnsuper.causal import effect
    >>> from bnsuper.datasets import load_asia
    >>> asia = load_asia()
    >>> result = effect(asia, asia.sample(5000, random_state=0), "smoke", "bronc", values=("no", "yes"), state="yes")
    >>> result.low < 0.3 < result.high, result.is_settled
    (True, True)
    """

    estimate: float
    low: float
    high: float
    interval: float
    baseline: float
    adjustment_set: list[Label]
    is_settled: bool
    open_edges: list[tuple[Label, Label]]
    alternatives: pd.DataFrame
    robustness: float
    _question: Question
    _basis: Basis

    def _amount(self, value: float) -> str:
        if not value:
            return "0"
        value *= 1 if self._question.state is None else 100
        return f"{value:+,.0f}" if abs(value) >= 100 else f"{value:+.3g}"

    def _finding(self) -> str:
        treatment, outcome, values, shift, state = self._question
        if values is not None:
            change = f"Changing {treatment} from {_shown(values[0])} to {_shown(values[1])}"
        else:
            assert shift is not None
            change = (
                f"{'Raising' if as_float(shift) > 0 else 'Lowering'} {treatment} by {_shown(abs(shift))} in every row"
            )
        before, after, size = self.baseline, self.baseline + self.estimate, self._amount(self.estimate)
        what = f"the mean of {outcome}" if state is None else f"the probability that {outcome} is {state}"
        unit = "" if state is None else " percentage points"
        if (dates := self._basis.dates) is not None:
            unit, course = " seconds", "from {} to {}".format(*dates.decode(np.array([before, after])))
        elif state is None:
            digits = max(0, 2 - math.floor(math.log10(abs(self.estimate) or 1)))  # as many as the estimate shows
            course = f"from {before:,.{digits}f} to {after:,.{digits}f}"
        else:
            course = f"from {before:.1%} to {after:.1%}"
        span = f"{100 * self.interval:g}% interval: {self._amount(self.low)} to {self._amount(self.high)}"
        if not self.is_settled:
            return f"{change} would change {what} by an amount that is not settled ({span}{unit})."
        if not self._basis.is_estimated:
            return f"{change} would not change {outcome}, since no path of the graph leads there ({span})."
        return f"{change} would change {what} by {size}{unit}, {course} ({span})."

    def _doubts(self) -> list[str]:
        if self.is_settled:
            return []
        edges = _joined([f"the edge between {u} and {v}" for u, v in self.open_edges])
        lines = [f"It depends on the direction of {edges}, which the data leave open."]
        for directions, estimate, low, high, _ in self.alternatives.itertuples(index=False):
            span = f" ({self._amount(low)} to {self._amount(high)})" if low < high else ""
            lines.append(f"- If {_joined([f'{u} → {v}' for u, v in directions])}: {self._amount(estimate)}{span}.")
        return [*lines, "If you know which comes first, say so with Knowledge(tiers=...) or in the graph."]

    def _assumptions(self) -> list[str]:
        (treatment, outcome, *_), basis = self._question, self._basis
        lines = []
        if basis.is_estimated:
            held = (
                f"It adjusts for {_joined(self.adjustment_set)}." if self.adjustment_set else "It needs no adjustment."
            )
            unfound = f"The search found no path from {treatment} to {outcome}, but may have missed a weak one. "
            lines.append(unfound * (not basis.has_path) + held)
        lines.append(
            "The interval allows for chance in the rows and in the choice of graph."
            if basis.is_learned
            else "The interval takes the graph as given, and allows only for chance in the rows."
        )
        if basis.is_estimated and basis.n_used < basis.n_rows:
            lines.append(
                f"It uses the {basis.n_used:,} of {basis.n_rows:,} rows in which these variables were all observed, "
                "weighted to resemble the whole table. That assumes that gaps depend only on columns that have none."
            )
        lines.append(
            "It assumes that the edges point from cause to effect, that the rows are independent, and that no hidden "
            f"cause acts on both {treatment} and {outcome}."
        )
        if basis.is_estimated:
            lines.append(
                f"To explain the estimate away, a hidden cause would have to account for {self.robustness:.1%} of the "
                "remaining variance of both."
            )
        return [" ".join(lines)]

    def __repr__(self) -> str:
        blocks = [[self._finding()], self._doubts(), self._assumptions()]
        wrapped = ([textwrap.fill(line, 88, break_on_hyphens=False) for line in block] for block in blocks if block)
        return "\n\n".join("\n".join(block) for block in wrapped)
