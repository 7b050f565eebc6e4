"""Rows as they would have been: each variable keeps its noise, and meets its parents' new values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import qmc

from .._graphs._dag import topological_order
from .._utils._checks import require
from .._utils._typing import Array
from .._utils._warnings import listing
from ..data._columns import as_index, column_labels, to_pandas
from ..data._design import check_index
from ..data._filling import fill_cells
from ..inference._gap_draws import draw_gaps
from ..inference._noise import from_noise, noise_of, rerun_race
from ..inference._weighting import inputs_of
from ._evidence import warn_of_extrapolation
from ._labelled import Labelled
from ._queries import as_filling, refuse_impossible_rows
from ._rows import read_rows

_N_DRAWS, _CHUNK_CELLS = 256, 2**22


def _read_do(network: Labelled, frame: pd.DataFrame, do: Any) -> dict[int, Array]:
    require(hasattr(do, "items"), "do", "a dict with a value, or a column of them, for each variable that is set", do)
    imposed = {}
    for label, given in do.items():
        position, is_column = network.position(label, "do"), np.ndim(given) == 1 and not isinstance(given, tuple)
        if is_column and len(given) != len(frame):
            raise ValueError(f"do gives {label!r} {len(given):,} values, but X has {len(frame):,} rows.")
        check_index(frame, given, "do")
        column = pd.Series(given if is_column else [given]).reset_index(drop=True)
        names = {variable: 0 if variable == label else object() for variable in network.labels}
        rows = read_rows(network, column.to_frame(0), names, warns=False)
        if rows.unseen[position].any():
            strangers, states = listing(column[rows.unseen[position]].unique().tolist()), network.states[label]
            raise ValueError(
                f"do gives {label!r} values that are not its states: {strangers}. It has {listing(states, 50)}."
            )
        if not is_column and np.isnan(rows.values[position]).any():
            raise ValueError(f"do must give {label!r} a value, got {given!r}.")
        imposed[position] = np.broadcast_to(rows.values[position], len(frame))
    ends = {v: (np.nanmin(own), np.nanmax(own)) for v, own in imposed.items() if not np.isnan(own).all()}
    warn_of_extrapolation(network, ends)
    return imposed


class _Replay:
    """Replays rows several times where their noise is not unique, as that of a state, a rounded number or a gap is."""

    def __init__(self, network: Labelled, imposed: list[int]) -> None:
        self.network, self.model, self.affected = network, network.model, list(imposed)
        for variable in topological_order(network.dag):
            if variable not in imposed and not {*self.affected}.isdisjoint(network.dag[variable]):
                self.affected.append(variable)
        self.is_read = np.zeros(len(network.dag), np.bool_)
        self.is_read[[*self.affected, *(u for v in self.affected[len(imposed) :] for u in network.dag[v])]] = True
        self.is_linear = all(
            network.is_continuous[v] and v not in self.model.chosen for v in self.affected[len(imposed) :]
        )

    def _levels(self, variable: int, n_columns: int, n_rows: int, n_draws: int) -> Array:
        evenly = qmc.LatinHypercube(n_columns, scramble=False, seed=len(self.is_read) + variable).random(n_draws)
        return np.tile(evenly, (n_rows, 1))

    def _with_gaps_drawn(self, values: Array, n_draws: int) -> Array:
        drawn = draw_gaps(self.model, values, self.is_read, n_draws)
        for variable in np.flatnonzero(self.is_read & self.model.is_continuous).tolist():
            if self.model.is_plain and (is_gap := np.isnan(values[variable])).any():  # their means are known exactly
                means = self.network.engine.moments(values[:, is_gap], variable)[0]
                drawn[variable, is_gap] += (means - drawn[variable, is_gap].mean(axis=1))[:, None]
        return drawn

    def _respond(
        self, variable: int, old: Mapping[int, Array], new: Mapping[int, Array], shape: tuple[int, int]
    ) -> Array:
        model, own = self.model, old[variable]
        before, after = (inputs_of(model, variable, columns, len(own)) for columns in (old, new))
        if model.is_continuous[variable] or variable in model.levels:
            with np.errstate(all="ignore"):  # far values overflow
                scores = noise_of(model, variable, own, before, self._levels(variable, 1, *shape)[:, 0])
                replayed = from_noise(model, variable, scores, after)
        else:
            waits = -np.log(self._levels(variable, int(model.n_states[variable]), *shape))
            local = model.local(variable)
            replayed = rerun_race(own, local.probabilities(before), local.probabilities(after), waits)
        return np.where((before == after).all(axis=0), own, replayed)

    def run(self, values: Array, imposed: Mapping[int, Array], n_draws: int) -> Array:
        """Return (affected variable, row): the new mean or state, or NaN where nothing changes."""
        drawn, shape = self._with_gaps_drawn(values, n_draws), (values.shape[1], n_draws)
        old = {variable: drawn[variable].ravel() for variable in np.flatnonzero(self.is_read).tolist()}
        new, answers = dict(old), []
        for variable in self.affected:
            if variable in imposed:
                new[variable] = np.where(np.isnan(own := imposed[variable].repeat(n_draws)), old[variable], own)
            else:
                new[variable] = self._respond(variable, old, new, shape)
            answer = draws = new[variable].reshape(shape)
            if variable in imposed:
                answer = np.where(imposed[variable] == values[variable], np.nan, imposed[variable])
            elif self.model.is_continuous[variable]:
                answer = draws.mean(axis=1)
            else:
                answer = np.argmax([(draws == code).sum(axis=1) for code in range(self.model.n_states[variable])], 0)
            is_touched = variable in imposed or (new[variable] != old[variable]).reshape(shape).any(axis=1)
            answers.append(np.where(is_touched, answer, np.nan))
        return np.array(answers)


def _replay(network: Labelled, values: Array, imposed: Mapping[int, Array]) -> dict[int, Array]:
    replay = _Replay(network, list(imposed))
    answers = np.empty((len(replay.affected), values.shape[1]))
    is_certain = replay.is_linear & ~np.isnan(values[replay.is_read]).any(axis=0)
    for rows, n_draws in ((np.flatnonzero(is_certain), 1), (np.flatnonzero(~is_certain), _N_DRAWS)):
        step = max(_CHUNK_CELLS // (n_draws * max(len(values), network.model.n_states[replay.affected].max())), 1)
        for chunk in (rows[start : start + step] for start in range(0, len(rows), step)):
            answers[:, chunk] = replay.run(values[:, chunk], {v: own[chunk] for v, own in imposed.items()}, n_draws)
    return dict(zip(replay.affected, answers))


def counterfactual(network: Labelled, X: Any, do: Any) -> pd.DataFrame:
    table, columns = network.align(X)
    read = read_rows(network, table, columns)
    values = read.values
    if isinstance(table, np.ndarray):
        frame = pd.DataFrame(table, columns=as_index(network.labels)).infer_objects()
    else:
        frame = table if isinstance(table, pd.DataFrame) else to_pandas(table)
    imposed = _read_do(network, frame, do)
    if not imposed or not len(frame):
        return frame.copy()
    if any(not own.all() for own, is_it in zip(network.model.parameters, network.is_continuous) if not is_it):
        refuse_impossible_rows(network, values, network.engine.log_probabilities(values) == -np.inf)
    answers: dict[int, Array] = {}
    for part, places in read.by_unit():
        for variable, own in _replay(part.network, part.values, {v: own[places] for v, own in imposed.items()}).items():
            answers.setdefault(variable, np.empty(len(frame)))[places] = own
    frame, fillings = frame.copy(), {}
    for variable, own in answers.items():
        label, (rows,) = network.labels[variable], np.nonzero(~np.isnan(own) & (own != values[variable]))
        if label not in column_labels(frame):
            frame[label] = np.nan
        if len(rows):
            fillings[label] = rows, as_filling(network, variable, own[rows], frame[label].array)
    return fill_cells(frame, fillings)
