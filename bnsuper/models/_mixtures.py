"""The parts of a measurement that its regression leaves out: a pile, or a few far values.

hurdle (Cragg, 1971):  P(pile | parents) = expit(intercept + gate(parents)), and the rest follows the regression
far values:            beyond a fence the column's own margin holds, whatever the parents
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, log_ndtr, ndtr, ndtri, ndtri_exp

from .._utils._typing import Array
from ..data._margins import Margin
from ..data._piles import Pile
from ._additive import Additive
from ._transformation import Distribution

_FAR_LEVELS = (np.arange(32) + 0.5) / 32  # at which the mean of each end's far values is taken
_MOST_LOG_ODDS = 30.0  # beyond which one of the two shares would be lost in rounding


def _from_tails(lower: Array, upper: Array) -> Array:
    """Return normal scores from the logs of both tails, of which the smaller has more digits."""
    return np.where(lower < upper, 1, -1) * ndtri_exp(np.minimum(np.minimum(lower, upper), -1e-300)).clip(-1e100)


def _in_whole(scores: Array, below: Array | float, above: Array | float) -> Array:
    """Turn normal scores within a part into those in a whole that has other probability below and above it."""
    with np.errstate(divide="ignore"):
        log_share = np.log1p(-(below + above))
        lower = np.logaddexp(np.log(below), log_share + log_ndtr(scores))
        return _from_tails(lower, np.logaddexp(np.log(above), log_share + log_ndtr(-scores)))


def _in_part(scores: Array, below: Array | float, above: Array | float) -> Array:
    """Undo `_in_whole`. A score outside the part becomes a huge one."""
    tails = []
    with np.errstate(divide="ignore"):
        for logs, other in ((log_ndtr(scores), below), (log_ndtr(-scores), above)):
            lost = np.exp(np.minimum(np.log(other) - np.maximum(logs, -1e300), 0))
            tails.append(logs + np.log1p(-lost) - np.log1p(-(below + above)))
    return _from_tails(*tails)


@dataclass(frozen=True, eq=False)
class WithFarValues:
    near: Distribution
    margin: Margin  # of all the values, with its fences

    @cached_property
    def far_shares(self) -> tuple[float, float]:
        return self.margin.far_shares

    def weigh(self, values: Array, inputs: Array) -> tuple[Array, Array]:
        (logs, errors), is_far = self.near.weigh(values, inputs), self.margin.is_far(values)
        logs += math.log1p(-sum(self.far_shares))
        if is_far.any():
            logs[is_far], errors[is_far] = self.margin.log_density(values[is_far]), 0
        return logs, errors

    def end_scores(self, values: Array, inputs: Array) -> tuple[Array, Array]:
        near = [_in_whole(scores, *self.far_shares) for scores in self.near.end_scores(values, inputs)]
        far = list(map(self.margin.to_scores, self.margin.interval(values)[:2]))
        low, high = np.where(self.margin.is_far(values), far, near)
        return low, high

    def _fenced(self, values: Array) -> Array:
        if (is_far := self.margin.is_far(values)).any():
            values[is_far] = self.margin.snap(values[is_far].clip(*self.margin.fences))
        return values

    def at_scores(self, scores: Array, inputs: Array) -> Array:
        (below, above), values = self.far_shares, self.near.at_scores(_in_part(scores, *self.far_shares), inputs)
        values, is_far = self._fenced(values), (scores < ndtri(below)) | (scores > -ndtri(above))
        values[is_far] = self.margin.at_scores(scores[is_far])
        return values

    def nodes(self, inputs: Array) -> tuple[Array, Array]:
        (values, shares), far_shares = self.near.nodes(inputs), self.far_shares
        all_values, all_shares = [self._fenced(values)], [shares * (1 - sum(far_shares))]
        for sign, share in zip((1, -1), far_shares):
            if share:
                all_values.append(np.tile(self.margin.at_scores(sign * ndtri(share * _FAR_LEVELS)), (len(values), 1)))
                all_shares.append(np.full(all_values[-1].shape, share / len(_FAR_LEVELS)))
        return np.hstack(all_values), np.hstack(all_shares)


class Hurdle(NamedTuple):
    rest: Distribution  # of the other values, closed up
    pile: Pile
    intercept: float
    gate: Additive

    def _log_odds(self, inputs: Array) -> Array:
        return self.intercept + self.gate(inputs)[0]

    def _share(self, inputs: Array) -> Array:
        return expit(self._log_odds(inputs).clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS))

    def _cut(self, inputs: Array) -> Array:
        """Return the score, among the other values, at which the pile lies."""
        if self.pile.side:
            return np.full(inputs.shape[1], self.pile.side * np.inf)
        return self.rest.end_scores(np.full(inputs.shape[1], self.pile.value), inputs)[0]

    def _opened(self, values: Array) -> Array:
        return values + self.pile.hole * (values > self.pile.value - self.pile.hole / 2)

    def weigh(self, values: Array, inputs: Array) -> tuple[Array, Array]:
        (logs, errors), is_piled = self.rest.weigh(self.pile.close_up(values), inputs), self.pile.holds(values)
        logs[is_piled], errors[is_piled] = -math.log(self.pile.width), 0
        return logs + log_expit(self._log_odds(inputs) * (2 * is_piled - 1)), errors

    def end_scores(self, values: Array, inputs: Array) -> tuple[Array, Array]:
        share, is_piled = self._share(inputs), self.pile.holds(values)
        low, high = np.where(is_piled, self._cut(inputs), self.rest.end_scores(self.pile.close_up(values), inputs))
        is_above = (values > self.pile.value) & ~is_piled
        is_through = is_above | is_piled
        return _in_whole(low, share * is_above, share * ~is_above), _in_whole(
            high, share * is_through, share * ~is_through
        )

    def at_scores(self, scores: Array, inputs: Array) -> Array:
        share, cut, levels = self._share(inputs), self._cut(inputs), ndtr(scores)
        is_below, is_above = levels < (1 - share) * ndtr(cut), ndtr(-scores) < (1 - share) * ndtr(-cut)
        others = self._opened(self.rest.at_scores(_in_part(scores, share * is_above, share * ~is_above), inputs))
        return np.where(is_below | is_above, others, self.pile.value)

    def nodes(self, inputs: Array) -> tuple[Array, Array]:
        (values, shares), share = self.rest.nodes(inputs), self._share(inputs)[:, None]
        piled = np.full(share.shape, self.pile.value)
        return np.hstack([self._opened(values), piled]), np.hstack([shares * (1 - share), share])
