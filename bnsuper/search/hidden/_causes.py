"""Adding hidden causes one at a time, while the likelihood of the columns pays for them."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ...stats.gaussian._paths import PathModel
from ._polish import Polisher
from ._proposals import Tangle, factor_models, tangles, with_cause, without_cause

_MOST_GROUPS, _MOST_PAIRS, _N_POLISHED = 14, 40, 2  # in a round
_FEWEST, _USUAL_SIZE = 3, 100  # fewer are tried in a model of more parameters, since each costs far more
_HOPELESS = 3  # edges' worth of score below the plain graph, past which factors get no second climb
_PROMISING = 0.25  # the share of the best gain so far that factors must have, to be offered more causes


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


def _factor_starts(plain: PathModel, polisher: Polisher) -> list[PathModel]:
    """Return the distinct ends of climbs from factors that beat the plain graph, best first.

    The first steps decide much, so beside a usual climb one adds edges more readily, and one adds only the causes' own.
    """
    rules, ends = polisher.rules, {}
    leads = [polisher, polisher.with_rules(rules, 0.5), polisher.with_rules(rules._replace(allowed=rules.required), 1)]
    if len(plain.free.children) > 2 * _USUAL_SIZE:
        leads = leads[:1]
    for model in factor_models(plain.covariance, rules, polisher.n_samples):
        for lead in leads if polisher.is_legal(model.is_edge) else ():
            if polisher.best_of(plain, end := polisher.climbed(lead.climbed(model))) is end:
                ends[end.is_edge.tobytes()] = end
            elif lead is polisher and polisher.score(end) < polisher.score(plain) - _HOPELESS * polisher.charge:
                break
    return sorted(ends.values(), key=polisher.score, reverse=True)


def find_causes(start: PathModel, polisher: Polisher) -> PathModel:
    """``start`` has no cause. The result has none either, unless that scores better."""
    plain, most = polisher.polished(start), polisher.rules.max_hidden
    starts, n = _factor_starts(plain, polisher), plain.n_observed
    # Factors that leave hardly a direct edge have nothing to learn from a search that begins with the plain graph.
    is_tangled = not starts or 10 * starts[0].is_edge[:n, :n].sum() > plain.is_edge.sum()
    best = _Grower(polisher).grown(plain, most) if is_tangled else plain
    for model in (polisher.shaken(polisher.polished(model)) for model in starts):
        if polisher.score(model) - polisher.score(plain) > _PROMISING * (polisher.score(best) - polisher.score(plain)):
            best = polisher.best_of(best, _Grower(polisher).grown(_pruned(model, polisher), most))
    return polisher.best_of(plain, _pruned(best, polisher)) if best.n_hidden > 1 else best
