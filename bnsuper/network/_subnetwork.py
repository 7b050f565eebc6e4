"""A part of a network's graph, for drawing."""

from os import PathLike
from typing import Any

import numpy as np

from .._graphs._arguments import positions_of
from .._utils._checks import require
from .._utils._typing import Label
from ._drawing import Drawing, Style, dag_to_dot, svg_unasked
from ._labelled import Labelled


class Subnetwork:
    """Some variables and the edges among them. It has no tables, which would be wrong without the other parents."""

    def __init__(self, whole: Labelled, variables: Any) -> None:
        expected = "a list of labels, such as [v, *network.markov_blanket(v)]"
        require(np.iterable(variables) and not isinstance(variables, str | bytes), "variables", expected, variables)
        self._whole, self._kept = whole, sorted(set(positions_of(variables, whole.labels, "variables")))
        require(bool(self._kept), "variables", expected, variables)

    @property
    def variables(self) -> list[Label]:
        """The labels of the variables, in column order."""
        return [self._whole.labels[position] for position in self._kept]

    @property
    def edges(self) -> list[tuple[Label, Label]]:
        """The (parent, child) pairs."""
        kept = set(self.variables)
        return [edge for edge in self._whole.edges if kept.issuperset(edge)]

    def plot(self, path: str | PathLike[str] | None = None, *, ax: Any = None, **options: Any) -> Drawing:
        """Draw this part of the picture that `BayesianNetwork.plot` gives for the same arguments."""
        return Drawing(self.to_dot(**options), path, ax)

    def to_dot(self, **options: Any) -> str:
        """Return the DOT source of `plot`."""
        return dag_to_dot(self._whole, Style(**options), self._kept)

    def __repr__(self) -> str:
        return f"<{len(self._kept)} of a network's {len(self._whole.labels)} variables, for drawing: call plot>"

    def _repr_svg_(self) -> str | None:
        return svg_unasked(len(self._kept) + len(self.edges), self.plot)
