"""A discrete child of numbers, as a generalised additive model (Hastie and Tibshirani, 1986).

    softmax:        P(state s) ∝ exp(intercept s + predictor s)
    ordered logit:  P(rank ≤ k) = expit(intercept k - predictor)
    predictor     = f1(parent 1) + f2(parent 2) + ... + products of two parents' curves

Each f is a line or a broken line, or an offset for each state of a label.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, ndtri, softmax

from .._utils._limits import MAX_TABLE_CELLS
from .._utils._typing import Array
from ..data._dataset import Dataset
from ..stats._statistics import Statistics
from ..stats.smooth._features import N_FEATURES
from ..stats.smooth._logistic import (
    ORDERED,
    REFERENCE,
    SOFTMAX,
    fit_logistic,
    links_for,
    logistic_children,
)
from ._additive import Additive, Product, fitted_additive, read_products, write_products
from ._adjustments import adjusted, count_adjustments, with_new_labels, with_room
from ._curve import Curve
from ._local import LocalModel, NewStates, Offsets, Plain, Signature, read_array, read_count, write_offsets

_CHUNK_CELLS = 2**20


class Input(NamedTuple):
    """One parent, and how it would enter a table."""

    curve: Curve
    points: Array  # the input that stands for each state or bin
    cuts: Array
    is_by_value: bool
    is_continuous: bool


def as_input(dataset: Dataset, parent: int, curve: Curve) -> Input:
    if (column := dataset.column_of[parent]) < 0:
        points = dataset.levels.get(parent, np.arange(float(dataset.n_states[parent])))
        return Input(curve, points, np.empty(0), parent in dataset.levels, False)
    assert dataset.measurements is not None
    values, cuts = dataset.measurements.values[column], dataset.cuts[column]
    bins, weights = cuts.searchsorted(values), np.ones(len(values)) if dataset.weights is None else dataset.weights
    return Input(curve, np.bincount(bins, values * weights) / np.bincount(bins, weights), cuts, False, True)


@dataclass(frozen=True, eq=False)
class Logistic(LocalModel):
    inputs: tuple[Input, ...]
    intercepts: Array  # each state's logit, or the rising cuts of an ordered logit
    ranks: Array | None  # of the states of an ordered logit
    even_share: float  # of the probability, which all states share alike, so that one odd row costs about ln N at most
    n_parameters: int
    products: tuple[Product, ...] = ()
    offsets: Offsets | None = None

    kind = "logistic"

    @classmethod
    def children(cls, statistics: Statistics) -> Array:
        return logistic_children(statistics.dataset)

    @classmethod
    def fit(cls, statistics: Statistics, child: int, parents: Sequence[int], penalty: float) -> Self | None:
        dataset = statistics.dataset
        if not cls.children(statistics)[child]:
            return None
        fitter = statistics.new_fitter(penalty, [child])
        fitter.features.family[: len(parents)] = sorted(parents)
        family = fitter, int(child), len(parents)
        scores = [
            fit_logistic(*family, link) if links_for(*family) >> link & 1 else -np.inf for link in (SOFTMAX, ORDERED)
        ]
        if max(scores) == -np.inf:
            return None
        n_states, places, is_ordered = (
            dataset.n_states[child],
            statistics.bases.places[child],
            scores[ORDERED] > scores[SOFTMAX],
        )
        if not is_ordered and scores[ORDERED] > -np.inf:
            fit_logistic(*family, SOFTMAX)
        n_features, beta = fitter.features.status[N_FEATURES], fitter.vectors[0]
        if is_ordered:
            coefficients = beta[n_states - 1 :][:n_features, None]
            intercepts, n_parameters = beta[: n_states - 1] - coefficients[0], n_states + n_features - 2
        else:
            coefficients = np.pad(beta[: n_features * (n_states - 1)].reshape(n_features, -1), ((0, 0), (0, 1)))
            swapped = [fitter.status[REFERENCE], -1]
            coefficients[:, swapped] = coefficients[:, swapped[::-1]]
            coefficients = coefficients[:, places]
            intercepts, n_parameters = coefficients[0].copy(), n_features * (n_states - 1)
        fitted = fitted_additive(statistics, fitter.features, parents, coefficients[1:], is_logit=True)
        inputs = tuple(as_input(dataset, parent, curve) for parent, curve in zip(parents, fitted.curves))
        share = 1 / (fitter.counts[child].sum() + 2)
        return cls(inputs, intercepts, places if is_ordered else None, float(share), int(n_parameters), fitted.products)

    @property
    def name(self) -> str:
        extra = " (products)" * bool(self.products) + " (offsets)" * bool(self.offsets)
        return ("softmax" if self.ranks is None else "ordered logit") + extra

    @property
    def file_version(self) -> int:
        return 4 if self.products or any(parent.curve.slopes is not None for parent in self.inputs) else 3

    @property
    def by_value(self) -> tuple[int, ...]:
        return tuple(place for place, parent in enumerate(self.inputs) if parent.is_by_value)

    @property
    def is_exactly_plain(self) -> bool:
        return not any(parent.is_continuous for parent in self.inputs)

    @cached_property
    def _predictor(self) -> Additive:
        return Additive(tuple(parent.curve for parent in self.inputs), self.products)

    def probabilities(self, inputs: Array) -> Array:
        sums, intercepts = self._predictor(inputs), self.intercepts[:, None]
        if self.ranks is None:
            weights = softmax(intercepts + sums, axis=0)
        else:
            weights = np.diff(expit(intercepts - sums), axis=0, prepend=0, append=1)[self.ranks]
        return self._evened(weights, len(weights)).T

    def _evened(self, weights: Array, n_states: int) -> Array:
        return weights * (1 - self.even_share) + self.even_share / n_states

    def log_density(self, values: Array, inputs: Array) -> Array:
        if self.ranks is None:
            return np.log(self.probabilities(inputs)[np.arange(len(values)), values.astype(np.int64)])
        cuts, ranks = np.concatenate([[-np.inf], self.intercepts, [np.inf]]), self.ranks[values.astype(np.int64)]
        (sums,) = self._predictor(inputs)
        return np.log(self._evened(expit(cuts[ranks + 1] - sums) - expit(cuts[ranks] - sums), len(self.ranks)))

    def quantile(self, levels: Array, inputs: Array) -> Array:
        return (self.probabilities(inputs)[:, :-1].cumsum(axis=1) <= levels[:, None]).sum(axis=1, dtype=float)

    def residuals(self, values: Array, inputs: Array) -> Array:
        weights = self.probabilities(inputs)
        ranks = np.arange(weights.shape[1]) if self.ranks is None else self.ranks
        return ndtri((weights * (1 + np.sign(ranks[values.astype(np.int64), None] - ranks)) / 2).sum(axis=1))

    @property
    def _is_label(self) -> list[bool]:
        return [not (parent.is_by_value or parent.is_continuous) for parent in self.inputs]

    def _with_predictor(self, predictor: Additive, **changes: Any) -> Self:
        inputs = tuple(parent._replace(curve=curve) for parent, curve in zip(self.inputs, predictor.curves))
        return replace(self, inputs=inputs, products=predictor.products, **changes)

    @property
    def n_adjustments(self) -> int:
        return len(self.intercepts) + count_adjustments(self._predictor, self._is_label)

    def adjusted(self, step: Array) -> Self:
        own, rest = np.split(step, [len(self.intercepts)])
        if self.ranks is not None:  # the gaps between the cuts stretch, so that those keep their order
            own = np.append(own[0], np.diff(self.intercepts) * np.expm1(own[1:])).cumsum()
        return self._with_predictor(adjusted(self._predictor, self._is_label, rest), intercepts=self.intercepts + own)

    def _with_more_ranks(self, own: NewStates, rarity: float) -> Self:
        """A new state takes a sliver from the one above it, or lies far beyond the last."""
        assert self.ranks is not None
        order = np.full(own.size, np.inf) if own.levels is None else own.levels.copy()
        order[own.places] = self.ranks if own.levels is None else order[own.places]
        ranks, cuts = np.argsort(np.argsort(order, kind="stable")), self.intercepts.tolist()
        n_old = len(cuts) + 1
        for n_added, rank in enumerate(sorted(np.delete(ranks, own.places).tolist())):
            if rank == 0:
                cuts.insert(0, cuts[0] + math.log(rarity))
            elif rank == n_old + n_added:
                cuts.append(cuts[-1] - math.log(rarity))
            else:
                cuts.insert(rank, min([cuts[rank - 1] + 4 * rarity, *cuts[rank:]]))
        return replace(self, ranks=ranks, intercepts=np.array(cuts))

    def _with_more_logits(self, own: NewStates, rarity: float) -> Self:
        def wider(curve: Curve) -> Curve:
            parts = (None if part is None else with_room(part, own.places, own.size, 1) for part in curve[1:])
            return Curve(curve.knots, *parts)  # type: ignore[arg-type]

        products = tuple(each._replace(second_factor=wider(each.second_factor)) for each in self.products)
        intercepts = with_room(self.intercepts, own.places, own.size) + math.log(rarity)
        intercepts[own.places] = self.intercepts
        predictor = Additive(tuple(wider(parent.curve) for parent in self.inputs), products)
        return self._with_predictor(predictor, intercepts=intercepts)

    def widened(self, own: NewStates | None, of_parents: Mapping[int, NewStates], rarity: float) -> Self:
        model, inputs = self._with_predictor(with_new_labels(self._predictor, self._is_label, of_parents)), []
        for place, parent in enumerate(model.inputs):
            if (new := of_parents.get(place)) is not None:
                parent = parent._replace(
                    points=np.asarray(new.levels if parent.is_by_value else range(new.size), float)
                )
            inputs.append(parent)
        model = replace(model, inputs=tuple(inputs))
        if own is None:
            return model
        return model._with_more_logits(own, rarity) if self.ranks is None else model._with_more_ranks(own, rarity)

    def nearest_plain(self) -> Plain:
        sizes, n_states = (
            [len(parent.points) for parent in self.inputs],
            len(self.intercepts) + (self.ranks is not None),
        )
        if (n_cells := math.prod(sizes) * n_states) > MAX_TABLE_CELLS:
            raise ValueError(f"As a table it would have {n_cells:,} cells, and the limit is {MAX_TABLE_CELLS:,}.")
        table, step = np.empty((n_cells // n_states, n_states)), _CHUNK_CELLS // n_states
        for start in range(0, len(table), step):
            cells = np.unravel_index(np.arange(start, min(start + step, len(table))), sizes)
            table[start : start + step] = self.probabilities(
                np.array([p.points[c] for p, c in zip(self.inputs, cells)])
            )
        return Plain(table, tuple(parent.cuts for parent in self.inputs))

    def write(self) -> dict[str, Any]:
        parents = [
            {**p.curve.write(), "points": p.points.tolist(), "cuts": p.cuts.tolist(), "by_value": p.is_by_value}
            for p in self.inputs
        ]
        optional = ({"products": write_products(self.products)} if self.products else {}) | write_offsets(self.offsets)
        return {
            "intercepts": self.intercepts.tolist(),
            "ranks": None if self.ranks is None else self.ranks.tolist(),
            "even_share": self.even_share,
            "n_parameters": self.n_parameters,
            "inputs": parents,
        } | optional

    @classmethod
    def read(cls, stored: Mapping[str, Any], signature: Signature) -> Self:
        n_states, ranks = signature.n_states, None
        if n_states < 2 or not signature.parent_states or len(stored["inputs"]) != len(signature.parent_states):
            raise ValueError("a logistic model needs two or more states, parents, and an input for each of them.")
        intercepts = read_array(stored, "intercepts", n_states - (stored["ranks"] is not None))
        if stored["ranks"] is not None:
            ranks = read_array(stored, "ranks", n_states).astype(np.int64)
            if sorted(stored["ranks"]) != list(range(n_states)) or (np.diff(intercepts) < 0).any():
                raise ValueError("an ordered logit must rank each state once, and its intercepts must rise.")
        inputs = []
        for parent, size in zip(stored["inputs"], signature.parent_states):
            cuts, is_by_value = read_array(parent, "cuts", 0 if size else None), parent["by_value"]
            if type(is_by_value) is not bool or (is_by_value and not size) or (np.diff(cuts) <= 0).any():
                raise ValueError("cuts must rise, and by_value must be false, or true for a discrete parent.")
            curve = Curve.read(parent, n_states if ranks is None else 1)
            inputs.append(
                Input(curve, read_array(parent, "points", size or len(cuts) + 1), cuts, is_by_value, not size)
            )
        if not 0 < (share := float(read_array(stored, "even_share"))) <= 1:
            raise ValueError("its even_share must be above 0 and at most 1.")
        products = read_products(stored.get("products", []), len(inputs), n_states if ranks is None else 1)
        n_parameters, offsets = read_count(stored, "n_parameters"), Offsets.read(stored, len(inputs))
        return cls(tuple(inputs), intercepts, ranks, share, n_parameters, products, offsets)
