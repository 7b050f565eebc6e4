"""The distributions of variables given one set of evidence: exactly, or by sampling."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.utils import check_random_state

from .._utils._checks import check_integer, check_seed, require
from .._utils._limits import MAX_TABLE_CELLS
from .._utils._typing import Array, Label
from .._utils._warnings import listing
from ..data._columns import as_index
from ..data._dates import as_durations
from ..inference._weighting import effective_size, warn_if_few, weighted_draws
from ._evidence import Given, read_given
from ._labelled import Labelled

_LEVELS = {"2.5%": 0.025, "25%": 0.25, "50%": 0.5, "75%": 0.75, "97.5%": 0.975}
_CHUNK_CELLS = 2**22


def seed_from(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def check_sampling(n_samples: Any, random_state: Any) -> None:
    check_integer("n_samples", n_samples, 1, or_none=True)
    check_seed(random_state)


def query(
    network: Labelled, target: Any, evidence: Any, do: Any, n_samples: int | None, random_state: Any
) -> pd.Series:
    check_sampling(n_samples, random_state)
    if isinstance(target, list):
        return _joint(network, target, read_given(network, evidence, do, target), n_samples, random_state)
    position, given = network.position(target, "target"), read_given(network, evidence, do, [target])
    if n_samples is not None:
        return _estimates(network, given, [position], n_samples, random_state)[position]
    if position in given.known and not given.is_possible():
        raise given.refusal()
    return _labelled(network, position, _exact(given, position))


def marginals(
    network: Labelled, evidence: Any, do: Any, n_samples: int | None, random_state: Any
) -> dict[Label, pd.Series]:
    check_sampling(n_samples, random_state)
    given, positions = read_given(network, evidence, do), list(range(len(network.labels)))
    answers = (
        _marginals(network, given)
        if n_samples is None
        else _estimates(network, given, positions, n_samples, random_state)
    )
    for position, number in given.numbers.items():
        answers[position] = pd.Series(1.0, as_index([number], network.labels[position]), name="probability")
    return dict(zip(network.labels, answers.values()))


def _marginals(network: Labelled, given: Given) -> dict[int, pd.Series]:
    if (answers := given.network.engine.marginals(given.row, given.forced)) is None:
        raise given.refusal()
    return {
        position: _labelled(network, position, answers[position] if position in answers else _exact(given, position))
        for position in range(len(network.labels))
    }


def _exact(given: Given, position: int) -> Array:
    """If the variable is known, the evidence must have been found possible."""
    network, engine = given.network, given.network.engine
    if (value := given.known.get(position)) is not None:
        return _certain(network, position, value)
    if network.is_continuous[position]:
        answer = engine.summary(given.row, position, given.forced, list(_LEVELS.values()))
    else:
        answer = engine.posteriors(given.row, position, given.forced, is_careful=True)[0]
    if np.isnan(answer).any():
        raise given.refusal()
    return answer


def _certain(network: Labelled, position: int, value: float) -> Array:
    if network.is_continuous[position]:
        return np.array([value, 0, *[value] * len(_LEVELS)])
    return (np.arange(network.model.n_states[position]) == value).astype(float)


def _labelled(network: Labelled, position: int, answer: Array) -> pd.Series:
    if network.is_continuous[position]:
        summary: Any = answer
        if (dates := network.dates(position)) is not None:
            mean, *quantiles = dates.decode(np.delete(answer, 1))
            summary = np.array([mean, pd.Timedelta(as_durations(answer[1])), *quantiles], object)
        return pd.Series(summary, ["mean", "std", *_LEVELS], name=network.labels[position])
    index = network.index_at(position)
    return pd.Series(answer[: len(index)], index, name="probability", copy=False)


def _draws(given: Given, wanted: list[int], n_samples: int, random_state: Any) -> tuple[Mapping[int, Array], Array]:
    model, seed = given.network.model, seed_from(random_state)
    values, weights = weighted_draws(model, given.known, given.forced, wanted, n_samples, seed)
    warn_if_few(effective_size(weights), n_samples)
    return values, weights


def _estimates(
    network: Labelled, given: Given, wanted: list[int], n_samples: int, random_state: Any
) -> dict[int, pd.Series]:
    (draws, weights), known, answers = _draws(given, wanted, n_samples, random_state), given.known, {}
    for position, values in draws.items():
        if position in known:
            answer = _certain(network, position, known[position])
        elif network.is_continuous[position]:
            mean, order = weights @ values, values.argsort()
            quantiles = values[order[weights[order].cumsum().searchsorted(list(_LEVELS.values()))]]
            answer = np.array([mean, np.sqrt(weights @ (values - mean) ** 2), *quantiles])
        else:
            answer = np.bincount(values, weights, network.model.n_states[position])
        answers[position] = _labelled(network, position, answer)
    return answers


def _joint(
    network: Labelled, targets: list[Label], given: Given, n_samples: int | None, random_state: Any
) -> pd.Series:
    positions = [network.position(target, "target") for target in targets]
    require(0 < len(positions) == len(set(positions)), "target", "a label, or a list of different labels", targets)
    if continuous := [target for target, position in zip(targets, positions) if network.is_continuous[position]]:
        raise ValueError(
            f"A list of targets gives a table of joint probabilities, and these are continuous: {listing(continuous)}. "
            "Query each alone, or use marginals, or for their joint distribution sample(n, evidence=, do=)."
        )
    shape = network.model.n_states[positions].tolist()
    if (n_cells := math.prod(shape)) > MAX_TABLE_CELLS:
        raise ValueError(
            f"The joint table of these targets has {n_cells:,} cells, and the limit is {MAX_TABLE_CELLS:,}. Ask for "
            "fewer, or use marginals or sample."
        )
    if n_samples is None:
        answer = _exact_joint(given, positions, shape)
    else:
        draws, weights = _draws(given, positions, n_samples, random_state)
        cells = np.ravel_multi_index(tuple(values.astype(np.int64) for values in draws.values()), shape)
        answer = np.bincount(cells, weights, n_cells)
    levels = [network.index_at(position) for position in positions]
    codes = np.indices([len(level) for level in levels], np.int32).reshape(len(levels), -1)
    index = pd.MultiIndex(levels, list(codes), names=[level.name for level in levels])
    return pd.Series(answer[: len(index)], index, name="probability")


def _exact_joint(given: Given, positions: list[int], shape: list[int]) -> Array:
    """Score a copy of the evidence for each combination of states that agrees with it."""
    row, logs = given.row, np.full(math.prod(shape), -np.inf)
    step, is_open = max(_CHUNK_CELLS // len(row), 1), np.isnan(row[positions])
    for start in range(0, len(logs), step):
        cells = np.arange(start, min(start + step, len(logs)))
        states = np.array(np.unravel_index(cells, shape))
        agrees = (is_open | (states == row[positions])).all(axis=0)
        copies = row.repeat(agrees.sum(), axis=1)
        copies[positions] = states[:, agrees]
        logs[cells[agrees]] = given.network.engine.log_probabilities(copies, given.forced)
    if logs.max() == -np.inf:
        raise given.refusal()
    return softmax(logs)
