"""The outcome's mean by the front door (Pearl, 1995), where a hidden cause acts on the treatment and the outcome.

    mean = average over the rows of E[ μ(the row's own treatment, M, c) | the treatment that is set, c ]

μ is the regression of the outcome on the treatment, the mediators M and the covariates c. The row's own treatment
stands in for the hidden cause. μ is worked out at a few values of it, each of which is regressed on the treatment
and c.
"""

from functools import cached_property

import numpy as np

from .._utils._typing import Array
from ._influence import Linear
from ._means import Means
from ._regression import Regression, regress

_MOST_NODES = 16  # of a dose; between them μ is taken to be straight


class FrontDoorMeans(Means):
    @cached_property
    def _nodes(self) -> tuple[Array, Array]:
        """Return some values of the treatment, and each row's shares in them as (row, node)."""
        column = self.regression.terms.columns[0]
        nodes = np.unique(column.values)
        if not column.states and len(nodes) > _MOST_NODES:
            nodes = np.unique(np.quantile(column.values, np.linspace(0, 1, _MOST_NODES)))
        return nodes, np.column_stack([np.interp(column.values, nodes, own) for own in np.identity(len(nodes))])

    def _moving_at(self, node: float) -> Array:
        return self.regression.terms.moving([np.full(len(self.weights), node)])

    @cached_property
    def _first_stage(self) -> tuple[Regression, Array, Array]:
        """Return the regression that gives the form, and μ and its slopes as (row, node)."""
        nodes, shares = self._nodes
        targets, slopes = np.array([self.regression.predict(self._moving_at(node)) for node in nodes]).transpose(
            1, 2, 0
        )
        given = [own for v, own in zip(self.stages[0].given, self.covariates(0)) if v not in self.recipe.via]
        columns, changes = [self.regression.terms.columns[0], *given, *self._groups], [*self.question.changes.values()]
        typical = targets @ np.average(shares, axis=0, weights=self.weights)
        return regress(columns, typical, *self.evidence, False, changes, bool(self._groups)), targets, slopes

    def mean(self, sides: tuple[int, ...], inside: Array, event: Array) -> Linear:
        (first, targets, slopes), (nodes, shares), weights = self._first_stage, self._nodes, self.weights
        (second, _, lost), own, asked = self._fit(()), first.terms.design, self.asked(inside, event)
        changed = np.hstack([first.terms.fixed, first.terms.moving(self.settings(0, sides[0]))])
        coefficients = first.inverse @ (own.T * weights @ targets)
        means = (changed @ coefficients * shares).sum(axis=1)
        value = float(weights * asked @ means)
        # By how much the estimate moves with each row's μ at each node, and through those with its outcome.
        pulls = own @ (first.inverse @ (changed.T * (weights * asked) @ shares))
        by_node = zip(nodes, (weights[:, None] * pulls * slopes).T)
        gradient = sum(np.append(each @ second.terms.fixed, each @ self._moving_at(node)) for node, each in by_node)
        pull = second.terms.design @ (second.inverse @ gradient)
        of_mediators = (pulls * (targets - own @ coefficients)).sum(axis=1) / np.sqrt(1 - first.leverages(self.sizes))
        return self.linear(
            value, asked * (means - value) + of_mediators + pull * second.residuals / np.sqrt(1 - lost), pull
        )
