"""The table of lags: with p variables, column ``lag * p + v`` is variable v, so many steps ago."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._graphs._arguments import positions_of
from .._graphs._dag import check_acyclic, to_dag
from .._utils._checks import is_integer
from .._utils._typing import Array, Dag, Label
from .._utils._warnings import listing
from ..learning._knowledge import Constraints, Knowledge, resolve

Link = tuple[int, int, int]  # source, target, lag


def lagged_names(labels: Sequence[Label], max_lag: int) -> tuple[str, ...]:
    return tuple(f"{label}[t-{lag}]" if lag else str(label) for lag in range(max_lag + 1) for label in labels)


def lay_out(values: Array, rows: Array, max_lag: int) -> Array:
    """Take (variable, row), and return (column of the table of lags, one of ``rows``)."""
    return np.vstack([values[:, rows - lag] for lag in range(max_lag + 1)])


def links_of(dag: Dag, n_variables: int) -> list[Link]:
    return sorted((u % n_variables, v, u // n_variables) for v in range(n_variables) for u in dag[v])


def links_frame(links: Sequence[Link], labels: Sequence[Label]) -> pd.DataFrame:
    named = [(labels[u], labels[v], lag) for u, v, lag in links]
    return pd.DataFrame(named, columns=["source", "target", "lag"]).astype({"lag": np.int64})


def _read_links(pairs: Sequence[Any], labels: Sequence[Label]) -> Iterator[tuple[int, int, int | None]]:
    """`Knowledge` holds a link with a lag as ((source, lag), target)."""
    for source, target in pairs:
        has_lag = source not in labels and isinstance(source, tuple) and len(source) == 2 and is_integer(source[1])
        source, lag = source if has_lag else (source, None)
        u, v = positions_of([source, target], labels, "knowledge")
        yield u, v, lag


class Rules:
    """What knowledge and time allow."""

    def __init__(self, knowledge: Knowledge, labels: Sequence[Label], max_lag: int, instantaneous: bool) -> None:
        self.labels, self.max_lag, p = labels, max_lag, len(labels)
        self.required, self.forbidden = np.zeros((2, max_lag + 1, p, p), np.bool_)
        self.forbidden[:] = resolve([Knowledge(tiers=knowledge.tiers)], labels, None).forbidden
        self.forbidden[0] |= np.identity(p, np.bool_) | (not instantaneous)
        for u, v, lag in _read_links(knowledge.forbidden, labels):
            self.forbidden[slice(None) if lag is None else slice(lag, lag + 1), u, v] = True
        self.wanted: list[tuple[int, int]] = []  # at any lag
        for u, v, lag in _read_links(knowledge.required, labels):
            if self.forbidden[slice(None) if lag is None else slice(lag, lag + 1), u, v].all():
                link = (labels[u], labels[v]) if lag is None else (labels[u], labels[v], lag)
                raise ValueError(
                    f"knowledge requires {listing([link])}, which is ruled out by max_lag={max_lag}, by "
                    f"instantaneous={instantaneous}, or by the same knowledge."
                )
            if lag is None:
                self.wanted.append((u, v))
            else:
                self.required[lag, u, v] = True

    def add_inputs(self, may_act: Array) -> None:
        """Append series that have no parents, and act at lag 0 alone. Take (input, variable)."""
        n_inputs, p = may_act.shape
        padding = (0, 0), (0, n_inputs), (0, n_inputs)
        self.required, self.forbidden = (
            np.pad(self.required, padding),
            np.pad(self.forbidden, padding, constant_values=True),
        )
        self.forbidden[0, p:, :p] = ~may_act

    def require_what_lacks(self, links: Sequence[Link]) -> bool:
        """Give a lag to each required pair that no link joins: 0 if they are joined the other way, else the least.

        Return whether there was any.
        """
        found = {(u, v) for u, v, _ in links}
        lacking = [pair for pair in self.wanted if pair not in found]
        for u, v in lacking:
            lags = np.flatnonzero(~self.forbidden[:, u, v])
            is_turned = (v, u, 0) in links and not self.required[0, v, u]
            self.required[lags[int(len(lags) > 1 and lags[0] == 0 and not is_turned)], u, v] = True
        return bool(lacking)

    def constraints(self) -> Constraints:
        """Only the present step has parents."""
        p = self.required.shape[1]
        n = p * len(self.required)
        required, forbidden = np.zeros((n, n), np.bool_), np.ones((n, n), np.bool_)
        required[:, :p], forbidden[:, :p] = self.required.reshape(n, p), self.forbidden.reshape(n, p)
        check_acyclic(
            to_dag(required[: len(self.labels), : len(self.labels)]),
            self.labels,
            "The graph of required links at lag 0",
        )
        return Constraints(to_dag(required), forbidden)
