"""Adding hidden causes one at a time, while the likelihood of the columns pays for them."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ...stats.gaussian._paths import PathModel
from ._polish import Polisher
from ._proposals import Tangle, factor_models, tangles, with_cause, without_cause

_MOST_GROUPS, _MOST_PAIRS, _N_POLISHED = 14, 40, 2  # in a round
_FEWEST, _USUAL_SIZE = 3, 100  # fewer are tried in a model of more parameters, since each costs far more


class _Grower:
    def __init__(self, polisher: Polisher) -> None:
        self._polisher = polisher
        self._gains: dict[Tangle, float] = {}  # in earlier rounds, so that one that did badly waits for the others

    def _tried(
        self, model: PathModel, proposals: Iterable[Tangle], most: int, improve: Callable[[PathModel], PathModel]
    ) -> Iterator[PathModel]:
        polisher, gains = self._polisher, self._gains
        ranked = sorted(proposals, key=lambda children: -gains.get(children, np.inf))
        most = max(int(most * min(_USUAL_SIZE / len(model.free.children), 1)), _FEWEST)
        for children in ranked[: min(most, sum(children not in gains for children in ranked) + _FEWEST)]:
            if polisher.budget.out_of_time():
                return
            if polisher.is_legal((other := with_cause(model, children, polisher.rules)).is_edge):
                gains[children] = polisher.score(other := improve(other)) - polisher.score(model)
                yield other

    def with_one_more(self, model: PathModel) -> PathModel:
        """Return the model itself if no cause gains. A cause of just two columns is the last resort."""
        polisher, (groups, pairs) = self._polisher, tangles(model.is_edge, self._polisher.rules.may_be_child)
        for proposals, most, improve in (
            (groups, _MOST_GROUPS, polisher.climbed),
            (pairs, _MOST_PAIRS, polisher.glanced),
        ):
            best = sorted(self._tried(model, proposals, most, improve), key=polisher.score, reverse=True)[:_N_POLISHED]
            if (better := polisher.best_of(model, *map(polisher.polished, best))) is not model:
                return polisher.shaken(better)
        return model

    def grown(self, model: PathModel, most: int) -> PathModel:
        while model.n_hidden < most and (better := self.with_one_more(model)) is not model:
            model = better
        return model


def _pruned(model: PathModel, polisher: Polisher) -> PathModel:
    """Drop each cause that later ones, or plain edges, have made needless."""
    for cause in range(len(model.is_edge) - 1, model.n_observed - 1, -1):
        if not polisher.budget.out_of_time():
            model = polisher.best_of(model, polisher.climbed(without_cause(model, cause)))
    return model


def find_causes(start: PathModel, polisher: Polisher) -> PathModel:
    """``start`` has no cause. The result has none either, unless that scores better."""
    plain, grower, most = polisher.polished(start), _Grower(polisher), polisher.rules.max_hidden
    factors = factor_models(start.covariance, polisher.rules, polisher.n_samples)
    best = polisher.best_of(plain, *(polisher.climbed(own) for own in factors if polisher.is_legal(own.is_edge)))
    if best is not plain:  # causes that are added one by one may yet do better than as many factors
        best = _pruned(polisher.shaken(polisher.polished(best)), polisher)
        if best.is_edge[: best.n_observed, : best.n_observed].any():
            best = polisher.best_of(grower.grown(plain, best.n_hidden), best)
    best = grower.grown(best, most)
    return polisher.best_of(plain, _pruned(best, polisher)) if best.n_hidden > 1 else best
