"""What `effect` returns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from .._utils._prose import as_html, as_text, joined
from .._utils._typing import Label
from ._picture import Panel, draw
from ._recipes import ADJUSTMENT
from ._wording import Account, Asked, Basis, subject


class Ratio(NamedTuple):
    estimate: float
    low: float
    high: float

    def __repr__(self) -> str:
        return f"{self.estimate:.3g} times what it would be otherwise (interval: {self.low:.3g} to {self.high:.3g})"


@dataclass(frozen=True, eq=False, repr=False)
class Effect:
    """What `effect` returns. Print it for an account in plain words. A notebook shows it as a table.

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
    method : str
        ``"adjustment"``, or where a :ref:`hidden variable <effects-around-hidden>` rules that out, ``"front door"``,
        ``"instrument"`` or ``"hidden variable"``.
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
        Cinelli and Hazlett (2020). It is NaN for an indirect effect, and for any method but adjustment.
    ratio : named tuple
        The outcome's mean or probability after the change over that before, as ``estimate``, ``low`` and ``high``.
        The ends are infinite if the mean before could be 0.
    overlap : Series or ndarray of bool, shape (n_samples,)
        The rows that can be compared, since rows like them show both values. It suits ``among``.
    groups : DataFrame or None
        With ``by``, the ``estimate``, ``low`` and ``high`` of each group. They are NaN for one that lacks a state.
    groups_pvalue : float or None
        That of a test that all the groups have the same effect, under the model's own graph.
    direct, indirect : Effect or None
        With ``through``, the effect if the mediators stayed as they would be before the change, and what their own
        change then adds. The two estimates sum to ``estimate``.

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
    method: str
    is_settled: bool
    open_edges: list[tuple[Label, Label]]
    alternatives: pd.DataFrame
    robustness: float
    ratio: Ratio
    overlap: Any
    groups: pd.DataFrame | None
    groups_pvalue: float | None
    direct: "Effect | None"
    indirect: "Effect | None"
    _asked: Asked
    _basis: Basis
    _panels: list[Panel]

    def plot(self) -> Any:
        """Draw what the estimate rests on, with matplotlib.

        For a treatment with states, it shows each row's chance of being treated, and how alike the two groups are
        before and after weighting. For a dose, it shows the outcome's mean at each dose. Any ``groups`` are shown too.

        Returns
        -------
        matplotlib.figure.Figure
        """
        if self.method != ADJUSTMENT:
            raise ValueError(f"Only an effect by adjustment can be drawn, and this one is by its {self.method}.")
        if not self._panels:
            raise ValueError("The graph has no path to the outcome, so nothing was estimated that could be drawn.")
        return draw(self._panels, subject(self._asked.outcome, self._asked.state), self.groups)

    def __repr__(self) -> str:
        account = Account(self)
        return as_text(
            [[account.finding(), *account.parts()], account.groups(), account.doubts(), [account.assumptions()]]
        )

    def _repr_html_(self) -> str:
        account = Account(self)
        rows: list[tuple[Any, ...]] = [("effect", self.estimate, self.low, self.high), ("ratio", *self.ratio)]
        if self.direct is not None and self.indirect is not None:
            parts = {f"through {joined(self._asked.mediators)}": self.indirect, "by all other paths": self.direct}
            rows += [(name, part.estimate, part.low, part.high) for name, part in parts.items()]
        if self.groups is not None:
            rows += [(f"{self.groups.index.name}: {row[0]}", *row[1:]) for row in self.groups.itertuples()]
        table = pd.DataFrame(rows, columns=["", "estimate", "low", "high"]).set_index("").rename_axis(None)
        return as_html(account.finding(), table, *account.group_test(), *account.doubts(), account.assumptions())
