"""Variable elimination in a network of tables, row by row.

Every method takes codes of shape (variable, row), with -1 for unknown.
"""

from collections.abc import Iterator

import numpy as np

from .._utils._limits import MAX_INFERENCE_CELLS
from .._utils._typing import Array
from ._elimination import DRAW, LOG_PROBABILITY, MOST_PROBABLE, POSTERIOR, Question, answer_rows, make_factors
from ._model import Model
from ._planning import make_plan
from ._refusal import too_large

_CHUNK_CELLS = 2**18
_FIRST_ARENA = 2**12


class Eliminator:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.has_zeros = not model.tables.all()
        self._nothing_forced = np.zeros(len(model.n_states), np.bool_)
        with np.errstate(divide="ignore"):
            self._log_tables = np.log(model.tables)

    def log_probabilities(self, codes: Array, forced: Array | None = None) -> Array:
        question = self._question(LOG_PROBABILITY, forced=forced)
        return np.concatenate([results[:, 0] for _, results, _ in self._ask(question, codes, 1, 0)])

    def posteriors(self, codes: Array, target: int, forced: Array | None = None) -> Array:
        """Return the distribution of ``target``, which must be unknown. Impossible rows get NaN."""
        n_states = int(self.model.n_states[target])
        if n_states == 1:
            weights = np.ones((codes.shape[1], 1))
        else:
            answers = self._ask(self._question(POSTERIOR, target, forced), codes, 1 + n_states, 0)
            results = np.concatenate([results for _, results, _ in answers])
            weights = np.where(results[:, :1] > -np.inf, results[:, 1:], np.nan)
        if self.has_zeros:  # the impossible part may lie where the target does not look
            weights[self.log_probabilities(codes, forced) == -np.inf] = np.nan
        return weights / weights.sum(axis=1, keepdims=True)

    def most_probable(self, codes: Array, forced: Array | None = None) -> tuple[Array, Array]:
        """Return the jointly most probable completion of each row, and its log-probability."""
        completed, log_probabilities = np.empty_like(codes), np.empty(codes.shape[1])
        for rows, results, filled in self._ask(self._question(MOST_PROBABLE, forced=forced), codes, 1, 1):
            completed[:, rows], log_probabilities[rows] = filled[0].T, results[:, 0]
        return completed, log_probabilities

    def draw(
        self, codes: Array, n_copies: int, seed: int, most_cells: int | None = None, forced: Array | None = None
    ) -> Array:
        """Return completions from the posterior, of shape (variable, copy, row).

        With ``most_cells``, a row that needs more is not refused, and keeps some unknowns. With ``forced``, only
        the ancestors of the observed variables are drawn rightly.
        """
        question = self._question(DRAW, forced=forced)._replace(
            seed=seed, most_cells=float(most_cells or MAX_INFERENCE_CELLS)
        )
        completed = np.empty((len(codes), n_copies, codes.shape[1]), codes.dtype)
        for rows, _, filled in self._ask(question, codes, 1, n_copies, skip_large=most_cells is not None):
            completed[:, :, rows] = filled.transpose(2, 0, 1)
        return completed

    def _question(self, kind: int, target: int = -1, forced: Array | None = None) -> Question:
        return Question(kind, target, self._nothing_forced if forced is None else forced, 0, float(MAX_INFERENCE_CELLS))

    def _ask(
        self, question: Question, codes: Array, n_results: int, n_copies: int, skip_large: bool = False
    ) -> Iterator[tuple[slice, Array, Array]]:
        model = self.model
        n_variables, n_rows = codes.shape
        factors = make_factors(model, self._log_tables, min(_FIRST_ARENA, int(question.most_cells)))
        step = max(_CHUNK_CELLS // n_variables, 1)
        for start in range(0, max(n_rows, 1), step):
            chunk = slice(start, start + step)
            rows = np.array(codes[:, chunk].T, np.int32, order="C")
            rows[:, model.n_states == 1] = 0
            plan = make_plan(n_variables, int(np.count_nonzero(rows < 0, axis=1).max(initial=0)))
            results, needed = np.zeros((len(rows), n_results)), np.zeros(len(rows) + 1)
            filled = np.repeat(rows[None], n_copies, axis=0)
            asked = question._replace(seed=question.seed + start * 2**32)
            row = 0
            while row < len(rows):
                row = answer_rows(model, plan, factors, asked, rows, row, results, filled, needed)
                if needed[row] > question.most_cells and skip_large:
                    row += 1
                elif needed[row] > question.most_cells:
                    raise too_large(needed[row])
                elif needed[row] > len(factors.arena):
                    factors = factors._replace(arena=np.empty(int(min(2 * needed[row], question.most_cells))))
            yield chunk, results, filled
