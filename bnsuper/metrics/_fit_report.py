"""The result of `check_fit`: its frames, its words and its picture."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .._utils._optional import import_optional
from .._utils._prose import as_html, p_text
from .._utils._typing import Array
from .._utils._warnings import listing
from ..data._columns import as_index
from ..network._family_plot import COLOUR, name_states
from ..network._labelled import Labelled
from ._tangles import largest_tangle

_CHECKS = ["curve", "shape", "spread", "previous_row"]
_MOST_TOLD, _MOST_SHOWN, _MOST_DOTS, _N_BINS = 5, 25, 2000, 12
_ALARM = "#d55e00"


class Finding(NamedTuple):
    check: str
    variable: int
    pvalue: float
    size: float
    along: tuple[int, ...]  # the variables with which the residuals vary


class FitReport:
    """``findings`` are worst first. ``values`` and each variable's ``residuals`` hold NaN where they are unknown."""

    def __init__(
        self,
        network: Labelled,
        findings: Sequence[Finding],
        alpha: float,
        n_rows: Array,
        values: Array,
        residuals: Mapping[int, Array],
    ) -> None:
        self._network, self._alpha, labels = network, alpha, network.labels
        self._tested = [finding for finding in findings if not np.isnan(finding.pvalue)]
        self._failed = [finding for finding in self._tested if finding.pvalue < alpha]
        self.passed = not self._failed
        self._tangle = largest_tangle(
            network, [(f.variable, *f.along) for f in self._failed if f.check == "independence"]
        )
        self._points = self._points_of(self._tested[0], values, residuals) if self._tested else None

        rows = [
            (labels[v], labels[along[0]], network.parents[labels[v]], size, pvalue, not pvalue < alpha)
            for check, v, pvalue, size, along in findings
            if check == "independence"
        ]
        dtypes = {"size": float, "pvalue": float, "passed": bool}
        frame = pd.DataFrame(rows, columns=["variable", "other", "given", *dtypes], dtype=object)
        self.independences = frame.astype(dtypes)

        self._least = np.full((len(labels), 1 + len(_CHECKS)), np.nan)
        for check, variable, pvalue, *_ in reversed(self._tested):
            self._least[variable, ["independence", *_CHECKS].index(check)] = pvalue
        own = self._least[:, 1:]
        self.variables = pd.DataFrame(own, as_index(labels, "variable"), _CHECKS, copy=True).assign(
            passed=~(own < alpha).any(axis=1), n_rows=n_rows if (n_rows % 1).any() else n_rows.astype(np.int64)
        )

    def _describe(self, finding: Finding) -> str:
        labels = self._network.labels
        name, along = repr(labels[finding.variable]), listing(labels[v] for v in finding.along)
        if finding.check == "independence":
            parents = self._network.parents[labels[finding.variable]]
            return f"{name} depends on {along}" + f" even given {listing(parents)}" * bool(parents)
        if finding.check == "curve":
            return f"the model of {name} misses how it varies with {along}" if along else f"{name} is off on average"
        if finding.check == "spread":
            return f"the spread of {name} changes with {along}"
        if finding.check == "shape":
            return f"the errors of {name} have another shape or width than its model says"
        return f"{name} depends on its previous row"

    def _remedy(self, finding: Finding) -> str:
        if finding.check == "independence":
            pair = self._network.labels[finding.along[0]], self._network.labels[finding.variable]
            return (
                f"Add an edge between them, as with Knowledge(required=[{pair!r}]), or look for a common cause that "
                "the table lacks."
            )
        if finding.check == "previous_row":
            return "If the rows are a time series, use TimeSeriesLearner. If they are only sorted, shuffle them."
        model = self._network.model
        is_discrete = not model.is_continuous[[finding.variable, *model.dag[finding.variable]]].any()
        if model.local(finding.variable).is_plain and is_discrete:
            return "Its probabilities do not suit these rows. Fit the network to them again."
        if model.is_plain and not model.guards:  # which a fit with local_models="auto" would have
            return "Fit these rows with local_models='auto', which can follow curves, skew and a changing spread."
        return (
            "Look at plot_family for this variable. A code for a gap, such as 0, a mix of groups or a missing cause "
            "can do this. If these rows are new, fit the network to them again."
        )

    def _hint(self) -> list[str]:
        if not self._tangle or self._network.units is not None:
            return []
        names = listing(self._network.labels[v] for v in self._tangle)
        return [f"{names} are all joined to one another, as a hidden cause would leave them. Try HiddenCauseLearner."]

    def __repr__(self) -> str:
        if self.passed:
            verdict = f"The network passes: none of {len(self._tested):,} tests finds a flaw at alpha={self._alpha:g}."
            return "\n".join([verdict, *(textwrap.fill(line, 100) for line in self._hint())])
        worst, *others = (f"{self._describe(f)} ({p_text(f.pvalue)})." for f in self._failed[:_MOST_TOLD])
        lines = [f"The network does not fit: {worst}", f"Remedy: {self._remedy(self._failed[0])}"]
        lines.append(f"It fails {len(self._failed):,} of {len(self._tested):,} tests." + " Next come:" * bool(others))
        lines += [f"- {text}" for text in others] + self._hint()
        return "\n".join(textwrap.fill(line, 100, subsequent_indent="  ", break_long_words=False) for line in lines)

    def _repr_html_(self) -> str:
        if self.passed:
            return as_html(repr(self), self.variables[:_MOST_SHOWN])
        told = self._failed[:_MOST_SHOWN]
        flaws = pd.DataFrame({"flaw": map(self._describe, told), "pvalue": [finding.pvalue for finding in told]})
        verdict = f"The network does not fit. It fails {len(self._failed):,} of {len(self._tested):,} tests."
        return as_html(verdict, flaws, f"Remedy for the first: {self._remedy(told[0])}", *self._hint())

    @staticmethod
    def _points_of(finding: Finding, values: Array, residuals: Mapping[int, Array]) -> Array:
        """Return what the picture of a finding has across and upwards."""
        upwards = residuals[finding.variable]
        if finding.check == "previous_row":
            across = np.append(np.nan, upwards[:-1])
        elif finding.along:
            across = values[finding.along[0]]
        else:
            upwards = np.sort(upwards[~np.isnan(upwards)])
            across = ndtri((np.arange(len(upwards)) + 0.5) / len(upwards))
        return np.array([across, upwards])[:, ~np.isnan(across + upwards)]

    def plot(self) -> Any:
        """Draw each variable's p-values, worst first, beside the residuals behind the worst finding.

        Returns
        -------
        matplotlib Figure
        """
        pyplot = import_optional("matplotlib.pyplot", "plot")
        shown = list(dict.fromkeys(finding.variable for finding in self._tested))[:_MOST_SHOWN]
        if not shown:
            raise ValueError("Nothing could be tested, so there is nothing to draw.")
        figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, max(3.5, 0.3 * len(shown))), layout="constrained")
        self._draw_pvalues(left, shown)
        self._draw_worst(right)
        return figure

    def _draw_pvalues(self, ax: Any, shown: list[int]) -> None:
        pvalues = self._least[shown]
        colours = import_optional("matplotlib.colors", "plot").ListedColormap(["#eef3f8", "#f2b48c"])
        ax.imshow(np.where(np.isnan(pvalues), np.nan, pvalues < self._alpha), colours, aspect="auto", vmin=0, vmax=1)
        for row, column in np.argwhere(~np.isnan(pvalues)):
            pvalue = pvalues[row, column]
            ax.text(column, row, "< 0.001" if pvalue < 0.001 else f"{pvalue:.2g}", ha="center", va="center", size=8)
        ax.set_xticks(range(pvalues.shape[1]), ["missing\nedge", *(name.replace("_", "\n") for name in _CHECKS)])
        ax.set_yticks(range(len(shown)), [str(self._network.labels[v]) for v in shown], parse_math=False)
        ax.set_title("Corrected p-values; orange fails", size="medium")

    def _draw_worst(self, ax: Any) -> None:
        assert self._points is not None
        worst, network, (across, upwards) = self._tested[0], self._network, self._points
        name, states = network.labels[worst.variable], ()
        title = f"No flaw was found. Nearest to one: {name}" if self.passed else self._describe(worst)
        ax.set_title(textwrap.fill(title, 55), size="medium", parse_math=False)
        ax.set_ylabel(f"residual of {name}", parse_math=False)
        if worst.along:
            ax.set_xlabel(str(network.labels[worst.along[0]]), parse_math=False)
            states = network.states[network.labels[worst.along[0]]]
        else:
            ax.set_xlabel("in the previous row" if worst.check == "previous_row" else "as the model expects it")
        dots = np.linspace(0, len(across) - 1, min(len(across), _MOST_DOTS)).astype(np.int64)
        ax.scatter(across[dots], upwards[dots], 4, "0.5", alpha=0.4)
        if not worst.along and worst.check != "previous_row":
            ax.axline((0, 0), slope=1, color=COLOUR)
            return
        bins = across if states else np.quantile(across, np.arange(1, _N_BINS) / _N_BINS).searchsorted(across)
        groups = pd.DataFrame({"across": across, "upwards": upwards}).groupby(bins)
        means, deviations = groups.mean(), groups["upwards"].std()
        ax.axhline(0, color=COLOUR)
        ax.errorbar(means["across"], means["upwards"], deviations, fmt="o", color=_ALARM, label="mean and deviation")
        ax.legend()
        if states:
            name_states(ax, states)
