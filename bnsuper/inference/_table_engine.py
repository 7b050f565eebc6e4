"""The engine for networks of tables alone, which is exact."""

from collections.abc import Iterator, Mapping

import numpy as np

from .._utils._typing import Array
from ..models._network import Network
from ._ancestors import Ancestry
from ._choosing import fill_tied_gaps
from ._eliminator import Eliminator
from ._engine import Engine
from ._groups import alike_columns
from ._model import flat_tables
from ._sweep import Sweeper


def _as_codes(values: Array) -> Array:
    return np.fmax(values, -1, out=np.empty(values.shape, np.int32), casting="unsafe")


def _by_pattern(marks: Array) -> Iterator[tuple[Array, Array]]:
    """Yield each distinct column of (variable, row) with its rows, since one elimination forces all its rows alike."""
    for rows in alike_columns(marks):
        yield marks[:, rows[0]].copy(), rows


class TableEngine(Engine):
    def __init__(self, model: Network) -> None:
        self.model, self.eliminator = model, Eliminator(flat_tables(model))

    def log_probabilities(self, values: Array, forced: Array | None = None) -> Array:
        codes = _as_codes(values)
        if forced is None or forced.ndim == 1:
            return self.eliminator.log_probabilities(codes, forced)
        logs = np.empty(codes.shape[1])
        for pattern, rows in _by_pattern(forced):
            logs[rows] = self.eliminator.log_probabilities(codes[:, rows], pattern)
        return logs

    def posteriors(self, values: Array, target: int, forced: Array | None = None, is_careful: bool = False) -> Array:
        """Every answer is exact, and so as careful as it can be."""
        return self.eliminator.posteriors(_as_codes(values), target, forced)

    def complete(self, values: Array, wanted: Array) -> tuple[Array, Array]:
        codes = _as_codes(values)
        is_gap = (codes < 0) & (self.model.n_states > 1)[:, None]
        if not (is_gap & ~wanted).any():
            return self.eliminator.most_probable(codes)
        active, log_weights = Ancestry.of(self.model.dag).mark(~is_gap | wanted), np.empty(codes.shape[1])
        fill_tied_gaps(self.model, codes, is_gap, wanted, active, self.eliminator.log_probabilities)
        # The table of a variable with nothing known or wanted below it sums to 1, but has no constant maximum.
        for is_barren, rows in _by_pattern(~active):
            codes[:, rows], log_weights[rows] = self.eliminator.most_probable(codes[:, rows], is_barren)
        return codes, log_weights

    def marginals(self, row: Array, forced: Array) -> dict[int, Array] | None:
        return Sweeper(self.eliminator, _as_codes(row)[:, 0], forced).marginals()

    def draw_ancestors(
        self, known: Mapping[int, float], forced: Array, n_rows: int, rng: np.random.RandomState
    ) -> dict[int, Array] | None:
        return Sweeper(self.eliminator, _as_codes(self.as_row(known))[:, 0], forced).draw(n_rows, rng)

    def draw_freely(self, n_rows: int, seed: int) -> dict[int, Array]:
        unknown = np.full((len(self.model.dag), n_rows), -1, np.int32)
        return dict(enumerate(self.eliminator.draw(unknown, 1, seed)[:, 0]))
