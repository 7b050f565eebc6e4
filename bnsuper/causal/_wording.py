"""An effect's account in plain words."""

import math
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np

from .._utils._prose import joined, p_text
from .._utils._typing import Label
from ..data._dates import Dates
from ..data._kinds import as_float
from ._recipes import ADJUSTMENT, FRONT_DOOR, INSTRUMENT

WHOLE, DIRECT, INDIRECT = "whole", "direct", "indirect"


class Asked(NamedTuple):
    treatments: list[Label]
    outcome: Label
    values: Sequence[tuple[Any, Any] | None]  # of each treatment
    shift: float | timedelta | None
    state: Any
    mediators: list[Label]
    is_among: bool


class Basis(NamedTuple):
    """What an effect rests on."""

    kind: str
    is_learned: bool
    has_path: bool  # from a treatment to the outcome, in the model's own graph
    is_estimated: bool  # if not, the graph makes it zero
    may_act: bool  # the graph was learned, and no knowledge rules the effect out
    n_used: int
    n_rows: int
    n_among: int
    dates: Dates | None  # the form of the outcome's, if it holds dates
    unit: Label = None
    hidden: tuple[Label, ...] = ()  # the outcome's ancestors that X lacks
    via: tuple[Label, ...] = ()  # the mediators, the instruments, or the other children of a fitted cause


def _shown(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def amount(value: float, state: Any) -> str:
    """Write a change of a mean, or of the probability of a state in percentage points."""
    if not value:
        return "0"
    value *= 1 if state is None else 100
    return f"{value:+,.0f}" if abs(value) >= 100 else f"{value:+.3g}"


def subject(outcome: Label, state: Any) -> str:
    return f"the mean of {outcome}" if state is None else f"the probability that {outcome} is {state}"


def course(before: float, after: float, state: Any, dates: Dates | None) -> tuple[str, str]:
    """Return the unit of a change, and the words for its two ends."""
    if dates is not None:
        return " seconds", "from {} to {}".format(*dates.decode(np.array([before, after])))
    if state is not None:
        return " percentage points", f"from {before:.1%} to {after:.1%}"
    digits = max(0, 2 - math.floor(math.log10(abs(after - before) or 1)))  # as many as the change shows
    return "", f"from {before:,.{digits}f} to {after:,.{digits}f}"


class Account:
    def __init__(self, effect: Any) -> None:
        self._effect, self._asked, self._basis = effect, effect._asked, effect._basis

    def _amount(self, value: float) -> str:
        return amount(value, self._asked.state)

    def _with_limits(self, estimate: float, low: float, high: float) -> str:
        if math.isnan(estimate):
            return "too few rows to compare"
        return self._amount(estimate) + f" ({self._amount(low)} to {self._amount(high)})" * (low < high)

    def _change(self) -> str:
        asked, basis = self._asked, self._basis
        if asked.shift is None:
            pairs = zip(asked.treatments, asked.values)
            change = "changing " + joined([f"{name} from {_shown(a)} to {_shown(b)}" for name, (a, b) in pairs])
        else:
            verb = "raising" if as_float(asked.shift) > 0 else "lowering"
            change = f"{verb} {asked.treatments[0]} by {_shown(abs(asked.shift))} in every row"
        mediators = joined(asked.mediators or [""])
        openings = [f"among the {basis.n_among:,} chosen rows"] * asked.is_among
        openings += {DIRECT: [f"by the paths that avoid {mediators}"], INDIRECT: [f"through {mediators}"]}.get(
            basis.kind, []
        )
        text = ", ".join([*openings, change])
        return text[0].upper() + text[1:]

    def finding(self) -> str:
        effect, (_, outcome, _, _, state, *_), basis = self._effect, self._asked, self._basis
        unit, ends = course(effect.baseline, effect.baseline + effect.estimate, state, basis.dates)
        change, what = self._change(), subject(outcome, state)
        span = f"{100 * effect.interval:g}% interval: {self._amount(effect.low)} to {self._amount(effect.high)}"
        if not effect.is_settled:
            return f"{change} would change {what} by an amount that is not settled ({span}{unit})."
        if basis.is_estimated:
            return f"{change} would change {what} by {self._amount(effect.estimate)}{unit}, {ends} ({span})."
        if basis.may_act:
            return f"{change} would not change {outcome}, as far as these rows show ({span}{unit})."
        reason = "your knowledge rules out every path" if basis.is_learned else "no path of the graph leads"
        return f"{change} would not change {outcome}, since {reason} there."

    def parts(self) -> list[str]:
        direct, indirect = self._effect.direct, self._effect.indirect
        if direct is None:
            return []
        through, around = (self._with_limits(part.estimate, part.low, part.high) for part in (indirect, direct))
        return [f"- Through {joined(self._asked.mediators)}: {through}.", f"- By all other paths: {around}."]

    def group_test(self) -> list[str]:
        groups, pvalue = self._effect.groups, self._effect.groups_pvalue
        if groups is None:
            return []
        if math.isnan(pvalue):
            return [f"Fewer than two groups of {groups.index.name} can be compared."]
        verdict = "differs" if pvalue < 1 - self._effect.interval else "is not shown to differ"
        return [f"The effect {verdict} by {groups.index.name} ({p_text(pvalue)})."]

    def groups(self) -> list[str]:
        rows = () if self._effect.groups is None else self._effect.groups.itertuples()
        return [*self.group_test(), *(f"- {name}: {self._with_limits(*limits)}." for name, *limits in rows)]

    def doubts(self) -> list[str]:
        effect = self._effect
        if effect.is_settled:
            return []
        edges = joined([f"the edge between {u} and {v}" for u, v in effect.open_edges])
        lines = [f"It depends on the direction of {edges}, which the data leave open."]
        for directions, *limits, _ in effect.alternatives.itertuples(index=False):
            lines.append(f"- If {joined([f'{u} → {v}' for u, v in directions])}: {self._with_limits(*limits)}.")
        return [*lines, "If you know which comes first, say so with Knowledge(tiers=...) or in the graph."]

    def _detour(self) -> str:
        """Say how the estimate gets round a hidden cause, and what that assumes."""
        (treatment,), outcome, method = self._asked.treatments, self._asked.outcome, self._effect.method
        via = joined(self._basis.via or ["the other columns"])
        if method == FRONT_DOOR:
            return (
                f"No adjustment would do, so it uses the front door through {via}. That assumes that all of the effect "
                f"passes through {via}, on which no hidden cause acts."
            )
        if method == INSTRUMENT:
            return (
                f"No adjustment would do, so it uses {via} as an instrument. That assumes that this is related to "
                f"{outcome} only through {treatment}, and that each step of {treatment} has the same effect in every "
                f"row. If not, it is the effect in the rows whose {treatment} follows the instrument."
            )
        return (
            f"No adjustment would do, so it uses the fitted hidden variable, as {via} show it. That assumes that what "
            f"is hidden acts along straight lines, and that {treatment} has the same effect in every row."
        )

    def assumptions(self) -> str:
        effect, asked, basis, lines = self._effect, self._asked, self._basis, []
        treatment = joined(asked.treatments, "or")
        if basis.is_learned and basis.may_act and not basis.has_path:
            lines.append(
                f"The search found no path from {treatment} to {asked.outcome}, but may have missed a weak one."
            )
        if basis.hidden:
            lines.append(f"The table lacks {joined(basis.hidden)}, which the graph has as hidden.")
        if effect.method != ADJUSTMENT:
            lines.append(self._detour())
        if basis.is_estimated and (effect.method == ADJUSTMENT or effect.adjustment_set):
            held = [label for label in effect.adjustment_set if label not in asked.mediators]
            lines.append(f"It adjusts for {joined(held)}." if held else "It needs no adjustment.")
        if basis.is_estimated or basis.may_act:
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
        exposed = f"both {treatment} and {asked.outcome}"
        if asked.mediators:
            exposed = f"any two of {joined([treatment, *asked.mediators, asked.outcome])}"
        independent = "the rows" if basis.unit is None else f"the units in {basis.unit}"
        lines.append(
            f"It assumes that the edges point from cause to effect, that {independent} are independent, and that no "
            f"{'other ' * bool(basis.hidden)}hidden cause acts on {exposed}."
        )
        if asked.is_among or effect.groups is not None:
            lines.append(
                f"It also assumes that the rows were not chosen or grouped by anything that {treatment} changes."
            )
        if basis.is_estimated and not math.isnan(effect.robustness):
            both = f"both {treatment} and {asked.outcome}" if asked.mediators else "both"
            lines.append(
                f"To explain the estimate away, a hidden cause would have to account for {effect.robustness:.1%} of "
                f"the remaining variance of {both}."
            )
        return " ".join(lines)
