"""Starts for EM where a parent is hidden, which here means that few rows or none know it.

The known rows then make its states alike, or its slopes 0, and EM never leaves such a start. So its values are first
guessed from its children: a discrete one's by k-means, and a continuous one's by principal components.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from .._graphs._dag import children_of, topological_order
from .._utils._typing import Array, Dag
from ..data._dataset import Dataset
from ..data._floats import QUARTILES, normal_sample
from ..data._measurements import Measurements, to_bins
from ._copies import Guesses

# Either this share of the rows lets EM forget any start, or so many for each state give it a good one.
_AMPLE_SHARE, _AMPLE_ROWS = 0.1, 20
_N_STARTS, _K_MEANS_STEPS = 8, 10
_MOST_INDICATORS = 32  # of one child's commonest states
_NOISE_SHARE = 0.2  # of a guess, since EM is slow to leave a start with probabilities near 0


def _is_scarce(dataset: Dataset, variable: int, values: Array) -> bool:
    """Tell whether the known ones among some values of a variable are too few to start from."""
    known = values[~np.isnan(values)]
    if len(known) >= _AMPLE_SHARE * len(values):
        return False
    if dataset.is_continuous[variable]:
        return len(known) < _AMPLE_ROWS
    return bool(np.bincount(known.astype(np.int64), minlength=dataset.n_states[variable]).min() < _AMPLE_ROWS)


def _with_normal_margins(dataset: Dataset, moments: Mapping[int, tuple[float, float]]) -> Dataset:
    """Give some continuous variables the scale, the margin and the bins of a normal distribution."""
    assert dataset.measurements is not None
    values, has_bins = dataset.measurements.values, not dataset.is_continuous.all()
    scores = normal_sample(dataset.n_rows)
    stand_in, n_states, cuts = values.copy(), dataset.n_states.copy(), list(dataset.cuts)
    codes = dataset.codes.copy() if has_bins else dataset.codes
    for variable, (mean, deviation) in moments.items():
        column = dataset.column_of[variable]
        stand_in[column], n_states[variable] = mean + deviation * scores, len(QUARTILES) + 1 if has_bins else 2
        if has_bins:
            cuts[column] = mean + deviation * QUARTILES
            codes[variable] = to_bins(values[column], cuts[column])
    measurements = Measurements(values, Measurements(stand_in, None, dataset.weights), dataset.weights)
    return replace(dataset, codes=codes, n_states=n_states, measurements=measurements, cuts=tuple(cuts))


def with_hidden_scales(dag: Dag, dataset: Dataset) -> Dataset:
    """Make each hidden continuous parent normal: standard if it is never known, and else on the scale of its guess."""
    if (measurements := dataset.measurements) is None:
        return dataset
    scales, children, moments, partly_known = measurements.scales, children_of(dag), {}, []
    for column, (variable, values) in enumerate(zip(dataset.continuous, measurements.values)):
        n_known = np.count_nonzero(~np.isnan(values))
        own = children[variable]
        # One that joins no two variables could not be told from its child's noise, so it keeps a slope of 0.
        joins = len(own) > 1 or any(not set(dag[variable]) <= set(dag[child]) for child in own)
        can_vary = joins if n_known < 2 else scales.varies[column]  # or else it is a constant with gaps
        if own and can_vary and _is_scarce(dataset, variable, values):
            moments[variable] = scales.mean[column], scales.deviation[column]
            partly_known += [variable] if n_known else []
    if partly_known:  # a few values alone would misjudge the scale, since they may lie close together
        provisional = _with_normal_margins(dataset, moments)
        guesses = next(starts(dag, provisional, hidden_parents(dag, provisional)))
        moments |= {v: (guesses[v].mean(), guesses[v].std()) for v in partly_known if v in guesses}
    return _with_normal_margins(dataset, moments) if moments else dataset


def hidden_parents(dag: Dag, dataset: Dataset) -> list[int]:
    """Return the variables that are seldom known together with any child of theirs, children first."""
    if not any(dag):
        return []
    varies, children = dataset.n_states > 1, children_of(dag)
    values, hidden = dataset.as_floats(), []
    for variable in reversed(topological_order(dag)):
        if varies[variable] and dataset.has_missing[variable] and (own := [v for v in children[variable] if varies[v]]):
            is_alone = np.isnan(values[own]).all(axis=0)
            if _is_scarce(dataset, variable, np.where(is_alone, np.nan, values[variable])):
                hidden.append(variable)
    return hidden


class _Guesser:
    """Makes one start. A guess serves the later ones as a known column would."""

    def __init__(self, dag: Dag, dataset: Dataset, rng: np.random.Generator) -> None:
        self._dag, self._dataset, self._rng, self._values = dag, dataset, rng, dataset.as_floats()
        weights = np.ones(dataset.n_rows) if dataset.weights is None else dataset.weights
        self._shares = weights / weights.sum()

    def _features(self, variable: int) -> Array:
        """Return (row, feature), centred and with a variance of 1 in all. A gap has the mean."""
        values = self._values[variable]
        is_known = ~np.isnan(values)
        if self._dataset.n_states[variable] == 1 or not is_known.any():
            return np.empty((len(values), 0))
        known, shares = values[is_known, None], self._shares[is_known] / self._shares[is_known].sum()
        if not self._dataset.is_continuous[variable]:
            states, counts = np.unique(known, return_counts=True)
            known = known == states[np.argsort(-counts, kind="stable")[:_MOST_INDICATORS]]
        centred = known - shares @ known
        features = np.zeros((len(values), known.shape[1]))
        features[is_known] = centred / (np.sqrt((shares @ centred**2).sum()) or 1)
        return features

    def _left_to_explain(self, variable: int) -> Array:
        """Return what the other parents of a variable's children leave of them."""
        blocks, roots = [], np.sqrt(self._shares)[:, None]
        for child in (child for child, parents in enumerate(self._dag) if variable in parents):
            block = self._features(child)
            if others := [self._features(parent) for parent in self._dag[child] if parent != variable]:
                design = np.hstack(others)
                block = block - design @ np.linalg.lstsq(design * roots, block * roots, rcond=None)[0]
            block[np.isnan(self._values[child])] = 0
            if self._dataset.is_set is not None:
                block[self._dataset.is_set[child]] = 0
            blocks.append(block)
        return np.hstack(blocks)

    def _clusters(self, features: Array, n_states: int, own: Array) -> Array:
        """Run k-means from random rows, and number the clusters so that they agree best with the known states."""
        rng, shares = self._rng, self._shares
        centres = features[rng.choice(len(features), n_states, p=shares)]
        centres += 1e-3 * rng.normal(size=centres.shape)  # two of the rows may be equal
        for _ in range(_K_MEANS_STEPS):
            clusters = (features @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)
            for cluster in np.unique(clusters):
                centres[cluster] = np.average(features[clusters == cluster], 0, shares[clusters == cluster])
        is_known, agreement = ~np.isnan(own), np.zeros((n_states, n_states))
        np.add.at(agreement, (clusters[is_known], own[is_known].astype(np.int64)), shares[is_known])
        states = linear_sum_assignment(agreement, maximize=True)[1][clusters]
        return np.where(rng.random(len(states)) < _NOISE_SHARE, rng.integers(n_states, size=len(states)), states)

    def _component(self, features: Array, variable: int, is_first: bool) -> Array:
        """Return the first principal component, or a random blend of the leading ones, in the variable's units."""
        variances, directions = np.linalg.eigh(features.T * self._shares @ features)
        blend = directions[:, -1] if is_first else directions @ (variances**2 * self._rng.normal(size=len(variances)))
        scores = features @ blend * (1 if blend[0] >= 0 else -1)
        scores /= np.sqrt(self._shares @ scores**2) or 1
        assert self._dataset.measurements is not None
        scales, column = self._dataset.measurements.scales, self._dataset.column_of[variable]
        mean, slope, is_known = scales.mean[column], scales.deviation[column], ~np.isnan(self._values[variable])
        if is_known.any():  # EM would be very slow to find the sign and the scale from so few rows
            known, beside = self._values[variable, is_known], scores[is_known]
            if np.ptp(known):  # the noise keeps the slope moderate where those rows have like children
                slope = np.copysign(known.std() / np.sqrt(beside.var() + _NOISE_SHARE), np.cov(known, beside)[0, 1])
            mean = known.mean() - slope * beside.mean()
        noise = self._rng.normal(size=len(scores))
        return mean + slope * (np.sqrt(1 - _NOISE_SHARE) * scores + np.sqrt(_NOISE_SHARE) * noise)

    def guess(self, variable: int, is_first: bool) -> Array:
        features, own = self._left_to_explain(variable), self._values[variable]
        if not features.size:
            features = self._rng.normal(size=(len(own), 1))
        if self._dataset.is_continuous[variable]:
            guessed = self._component(features, variable, is_first)
        else:
            guessed = self._clusters(features, int(self._dataset.n_states[variable]), own)
        own[np.isnan(own)] = guessed[np.isnan(own)]
        return own


def starts(dag: Dag, dataset: Dataset, hidden: Sequence[int]) -> Iterator[Guesses]:
    """Yield several guesses at the `hidden_parents`, which are the same at each call."""
    for seed in range(_N_STARTS):
        guesser = _Guesser(dag, dataset, np.random.default_rng(seed))
        yield {variable: guesser.guess(variable, is_first=seed == 0) for variable in hidden}
