"""The criteria, by name."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._utils._typing import Array, Label
from .._utils._warnings import listing
from ..data._dataset import Dataset
from ..models._flexible import Flexible
from ..models._kinds import KINDS
from ..models._local import LocalModel
from ..models._logistic import Logistic
from ..models._shrunken import Shrunken
from ..stats._statistics import Statistics
from ..stats.smooth._bases import FOR_SEARCH, Detail
from ._bayes import AveragedDirichlet
from ._best_kind import BestKind, Offer
from ._bge import BGe
from ._compiled import CompiledScore
from ._dirichlet import Dirichlet
from ._flexible import FlexibleScore
from ._gaussian import GaussianLikelihood
from ._generic import GenericScore
from ._likelihood import PenalisedLikelihood
from ._logistic import LogisticScore
from ._mixed import MixedScore
from ._offsets import OffsetsScore
from ._score import Score
from ._units import UnitScore
from ._wide import WideLikelihood, is_wide

LOCAL_MODELS = ("plain", "auto")
_FOR_MISFIT, _ROWS_TO_SEE_MISFIT = 0.15, 1000
# The fast paths, which take the statistics, the penalty and a number of threads. Other kinds get the generic score.
COMPILED: dict[type[LocalModel], Callable[[Statistics, float, int], Score]] = {
    Logistic: LogisticScore,
    Flexible: FlexibleScore,
    Shrunken: OffsetsScore,
}


class Criterion(NamedTuple):
    name: str = "bic"
    equivalent_sample_size: float = 1.0
    edge_penalty: float | str = "auto"
    local_models: str = "plain"
    share_of_bic: float = 1.0  # of its charge for a parameter, under that criterion
    detail: Detail = FOR_SEARCH

    @property
    def prior(self) -> float | str:
        """How the network's tables are smoothed."""
        return "bayes" if self.name == "bayes" else self.equivalent_sample_size

    @property
    def rewards_repeats(self) -> bool:
        """Whether a large table can pay for itself by predicting the rows that a resample repeats."""
        return self.name in ("bayes", "bdeu", "k2", "aic")

    def charge_for_edge(self, n_variables: int) -> float:
        if isinstance(self.edge_penalty, str):
            return math.log(n_variables) if self.name == "bayes" else 0.0
        return self.edge_penalty

    def penalty(self, statistics: Statistics) -> float:
        """Return the charge for a parameter."""
        return 1.0 if self.name == "aic" else self.share_of_bic * bic_penalty(statistics)

    def further_kinds(self, statistics: Statistics) -> dict[type[LocalModel], Array]:
        """Return the kinds that are tried beside the plain one, each with a mask of its children."""
        if self.local_models == "plain" or self.name in _ONE_KIND:
            return {}
        kinds: list[type[LocalModel]] = [*KINDS, Shrunken]
        masks = {kind: kind.children(self.counted(statistics)) for kind in kinds if not kind.is_plain}
        return {kind: children for kind, children in masks.items() if children.any()}

    def may_be_no_table(self, statistics: Statistics) -> set[int]:
        """Return the variables for which a further kind is tried. Only a fit shows whether their tables are needed."""
        masks = self.further_kinds(statistics).values()
        return {variable for children in masks for variable in np.flatnonzero(children).tolist()}

    def counted(self, statistics: Statistics) -> Statistics:
        return statistics.effective if self.name == "bayes" else statistics

    def on(self, statistics: Statistics, n_threads: int = 1) -> CompiledScore:
        """Return the score by which graphs are compared."""
        of_rows = self._on_rows(statistics, n_threads)
        if statistics.dataset.units is None:
            return of_rows
        of_units, counted = of_rows, self.counted(statistics)
        if statistics.dataset.units.is_constant.any():
            of_units = self._on_rows(Statistics(statistics.dataset.of_units()), n_threads)
        return UnitScore(of_rows, of_units, counted, self.penalty(counted))

    def _on_rows(self, statistics: Statistics, n_threads: int) -> CompiledScore:
        score = CRITERIA[self.name](statistics, self, n_threads)
        for_edge = self.charge_for_edge(len(score.n_states))
        if kinds := self.further_kinds(statistics):
            statistics = self.counted(statistics).in_detail(self.detail)
            penalty = self.penalty(statistics)
            offers = [
                Offer(kind, children, _score_of(kind, statistics, penalty, n_threads))
                for kind, children in kinds.items()
                if kind is not Shrunken or statistics.groupings(penalty) is not None
            ]
            score = BestKind(score, offers, statistics, penalty) if offers else score
            for_edge += charge_for_misfit(statistics.dataset.n_samples)
        score.edge_penalty = for_edge + score.rounder - score.rounder
        return score

    def score_alone(self, dataset: Dataset, columns: Array) -> float:
        """Score some columns without parents, each on the rows that know it."""
        if not columns.any():
            return 0.0
        is_set = None if dataset.is_set is None or not dataset.is_set[columns].any() else dataset.is_set[columns]
        alone = Statistics(
            Dataset(dataset.codes[columns], dataset.n_states[columns], weights=dataset.weights, is_set=is_set)
        )
        return self._replace(local_models="plain").on(alone).score_dag([()] * int(np.count_nonzero(columns)))

    def check(self, dataset: Dataset, labels: Sequence[Label]) -> None:
        """Refuse columns of a kind that the criterion cannot score."""
        if dataset.units is not None and (self.name in _ONE_KIND or self.local_models == "plain"):
            raise ValueError(
                "Offsets for units are neither tables nor plain regressions, so unit needs local_models='auto', and "
                "criterion='bayes', 'bic' or 'aic'."
            )
        if self.name in _ONE_KIND and (misfits := np.flatnonzero(dataset.is_continuous != _ONE_KIND[self.name])).size:
            kind, other = ("discrete", "continuous")[:: -1 if _ONE_KIND[self.name] else 1]
            raise ValueError(
                f"criterion={self.name!r} needs {kind} columns, but these are {other}: "
                f"{listing(labels[j] for j in misfits.tolist())}. Use criterion='bic' or 'bayes'."
            )


def _score_of(kind: type[LocalModel], statistics: Statistics, penalty: float, n_threads: int) -> Score:
    if kind in COMPILED:
        return COMPILED[kind](statistics, penalty, n_threads)
    return GenericScore(kind, statistics, penalty)


def charge_for_misfit(n_samples: float) -> float:
    """Every model is slightly wrong, and on a long table a false parent would pay for itself by mending that.

    So each edge pays more, whatever its child's kind, by an amount that a true parent's gain always outgrows.
    """
    return _FOR_MISFIT * max(math.sqrt(n_samples) - math.sqrt(_ROWS_TO_SEE_MISFIT), 0.0)


def bic_penalty(statistics: Statistics) -> float:
    return math.log(max(statistics.dataset.n_samples, 1)) / 2


def _is_gaussian(dataset: Dataset) -> bool:
    """Tell whether one matrix of covariances serves every family."""
    return bool(dataset.is_continuous.all()) and dataset.is_set is None


def penalised_likelihood(statistics: Statistics, penalty: float, n_threads: int) -> CompiledScore:
    if _is_gaussian(statistics.dataset):
        return GaussianLikelihood(statistics, penalty, n_threads)
    counted = PenalisedLikelihood(statistics, penalty, n_threads)
    return MixedScore(counted, penalty) if statistics.dataset.continuous else counted


def _searched_likelihood(statistics: Statistics, criterion: Criterion, n_threads: int) -> CompiledScore:
    penalty = criterion.penalty(statistics)
    return (WideLikelihood if is_wide(statistics) else penalised_likelihood)(statistics, penalty, n_threads)


def _bayes(statistics: Statistics, n_threads: int) -> CompiledScore:
    statistics = statistics.effective
    if _is_gaussian(statistics.dataset):
        return GaussianLikelihood(statistics, bic_penalty(statistics), n_threads)
    counted = AveragedDirichlet(statistics, n_threads)
    return MixedScore(counted, bic_penalty(statistics)) if statistics.dataset.continuous else counted


CRITERIA: dict[str, Callable[[Statistics, Criterion, int], CompiledScore]] = {
    "bic": _searched_likelihood,
    "aic": _searched_likelihood,
    "bdeu": lambda data, criterion, n_threads: Dirichlet(data, criterion.equivalent_sample_size, 0, n_threads),
    "k2": lambda data, _, n_threads: Dirichlet(data, 0, 1, n_threads),
    "bayes": lambda data, _, n_threads: _bayes(data, n_threads),
    "bge": lambda data, _, n_threads: BGe(data, n_threads),
}
_ONE_KIND = {"bdeu": False, "k2": False, "bge": True}  # whether that kind is continuous
DISCRETE_CRITERIA = tuple(name for name, is_continuous in _ONE_KIND.items() if not is_continuous)
