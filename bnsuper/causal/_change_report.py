"""What `explain_change` returns, and its account in plain words."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from .._utils._prose import as_html, as_text, joined, p_text
from .._utils._typing import Label
from ..data._dates import Dates
from ._wording import amount, course, subject

_MOST_TOLD = 8


@dataclass(frozen=True, eq=False, repr=False)
class ChangeReport:
    shares: pd.DataFrame
    change: float
    baseline: float
    interval: float
    open_edges: list[tuple[Label, Label]]
    _outcome: Label
    _state: Any
    _dates: Dates | None
    _has_gaps: bool

    def _finding(self) -> str:
        unit, ends = course(self.baseline, self.baseline + self.change, self._state, self._dates)
        what = subject(self._outcome, self._state)
        return f"T{what[1:]} changed by {amount(self.change, self._state)}{unit}, {ends}."

    def _changed(self) -> list[str]:
        changed = self.shares[self.shares["pvalue"] < 1 - self.interval]
        if changed.empty:
            return ["No mechanism is shown to have changed, so this may be chance."]
        lines = [f"These mechanisms changed, and brought this much of it (with {100 * self.interval:g}% intervals):"]
        for name, *limits, pvalue in changed[:_MOST_TOLD].itertuples():
            share = "{} ({} to {})".format(*(amount(value, self._state) for value in limits))
            share = share if any(limits) else f"none, since no path leads to {self._outcome}"
            lines.append(f"- {name}: {share}; {p_text(pvalue)}.")
        if len(others := self.shares.drop(changed.index[:_MOST_TOLD])):
            lines.append(f"The other variables together have {amount(others['estimate'].sum(), self._state)}.")
        return lines

    def _doubts(self) -> list[str]:
        if not self.open_edges:
            return []
        edges = joined(
            [f"{u} → {v}" for u, v in self.open_edges[:_MOST_TOLD]] + ["others"] * (len(self.open_edges) > _MOST_TOLD)
        )
        return [
            f"The split is not settled: it takes {edges} as drawn, though the data leave their direction open, and the "
            "intervals do not allow for that. Say which comes first with Knowledge(tiers=...) or in the graph."
        ]

    def _assumptions(self) -> str:
        return (
            "It assumes that the graph holds for both tables, that its edges point from cause to effect, and that the "
            "rows are independent. A change in a cause that the table lacks is credited to those that it acts on."
        ) + " Gaps are taken to be missing at random." * self._has_gaps

    def __repr__(self) -> str:
        return as_text([[self._finding()], self._changed(), self._doubts(), [self._assumptions()]])

    def _repr_html_(self) -> str:
        return as_html(self._finding(), self.shares, *self._doubts(), self._assumptions())
