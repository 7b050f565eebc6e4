"""Fitting a network with hidden causes by the criterion's own local models, and scoring it against one without."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from .._graphs._dag import to_adjacency, to_dag
from .._graphs._separation import without_edges
from .._runtime._budget import Budget
from .._utils._typing import Array, Dag
from ..data._dataset import Dataset
from ..data._floats import with_floats, with_unknown
from ..inference._guarding import family_in
from ..models._network import Network
from ..models._table import count_family
from ..parameters._choosing import fit_network
from ..parameters._latent import Fit, HiddenEM
from ..parameters._quadrature import integrate
from ..scores._score import pad_parents
from ..search._space import Space
from ..search.hidden._polish import Charges
from ..search.local._hill_climbing import plain_climb
from ..stats._statistics import Statistics
from ._outcome import Outcome
from ._problem import Problem
from ._settings import Settings

_N_STEPS, _N_LEAPS = 1, 2  # of EM, which starts near its end
_CLEAR_GAIN = 0.02  # for each row, of a term of the first fit
_SECONDS_PER_CELL = 1e-4  # more than a fit takes
_FIRST_ROWS, _MOST_GROWTH = 300, 10


class Found(NamedTuple):
    model: Network  # the causes follow the columns
    score: float
    gain: float  # over the learner's network


def _family_logs(model: Network, values: Array, like: Dataset) -> Array:
    """Return each family's log-likelihood of one or more complete copies of a dataset's rows."""
    rows, n_copies, logs = np.arange(values.shape[1]), values.shape[1] // like.n_rows, np.zeros(len(values))
    for v in np.flatnonzero(like.n_states > 1).tolist():
        weights = np.tile(like.own_weights(v)[: like.n_rows], n_copies) * like.n_copies / n_copies
        with np.errstate(all="ignore"):  # far values overflow
            logs[v] = np.fmax(model.local(v).log_density(*family_in(model, v, values, rows)), -1e100) @ weights
    return logs


class CauseFitter:
    """``outcome`` and ``plain`` are the learner's."""

    def __init__(
        self, problem: Problem, outcome: Outcome, plain: Network, settings: Settings, charges: Charges, n_hidden: int
    ) -> None:
        self._problem, self._outcome, self._plain, self._charges = problem, outcome, plain, charges
        self._settings = settings
        n_columns, criterion = len(plain.dag), settings.criterion
        self._criterion = criterion._replace(edge_penalty=criterion.charge_for_edge(n_columns))
        self._hidden, self._labels = range(n_columns, n_columns + n_hidden), [*problem.data.labels, *range(n_hidden)]
        self._dataset = with_unknown(problem.data.dataset, [0] * n_hidden)
        self._share = self._dataset.effective_share if criterion.name == "bayes" else 1.0

    def _em(self, dag: Dag) -> HiddenEM:
        return HiddenEM(
            dag, self._dataset, self._hidden, self._labels, self._criterion.prior, self._criterion, is_found=True
        )

    def _as_searched(self, dataset: Dataset) -> Dataset:
        """Make constants of the identifiers, as the learner did."""
        aside = np.pad(self._problem.aside, (0, len(dataset.n_states) - self._hidden.start))
        return replace(self._problem.data, dataset=dataset).without(aside)

    def _mended(self, dag: Dag, values: Array, is_label: Array, is_free: Array, budget: Budget) -> Dag:
        """Let the criterion itself choose what the linear view could not: the edges at labels, and along curves."""
        n, model = len(is_label), self._plain
        is_curved = np.isin(np.arange(n), list(model.chosen)) & model.is_continuous
        if budget.out_of_time() or not (is_label.any() or is_curved.any()):
            return dag
        space, is_edge = self._problem.space(None, self._settings.max_parents), to_adjacency(dag)
        is_open = np.zeros_like(is_edge)
        is_open[:n, :n] = space.allowed & (is_label | is_label[:, None] | (is_curved & model.is_continuous[:, None]))
        is_open[n:, :n] = is_label & is_free & ~self._after_tiers(is_edge)
        is_open[:n, n:] = is_edge[:n, n:] & is_label[:, None]
        required = (is_edge & ~is_open) | np.pad(to_adjacency(space.required), (0, len(self._hidden)))
        scorer = self._criterion.on(Statistics(self._as_searched(self._em(dag).as_dataset(values))))
        return plain_climb(scorer, Space(is_open | is_edge, to_dag(required), space.max_parents), dag, budget)

    def _after_tiers(self, is_edge: Array) -> Array:
        """Mark the columns that knowledge puts before some parent of a cause."""
        n, tiers = self._hidden.start, dict(self._problem.constraints.tiers)
        latest = max((tiers.get(v, 0) for v in np.flatnonzero(is_edge[:n, n:].any(axis=1)).tolist()), default=0)
        return np.array([tiers.get(v, latest) < latest for v in range(n)])

    def _charge(self, model: Network, completed: Dataset) -> float:
        """Return by how much the score of completed rows falls short of their log-likelihood."""
        statistics, dag, charges = Statistics(self._as_searched(completed)), model.dag, self._charges
        items = [v for v in model.chosen if not model.is_continuous[v] and max(dag[v]) in self._hidden]
        charge = charges.slope * sum(len(dag[v]) for v in self._hidden)  # a cause's level and scale are no parameters
        charge += charges.for_causes(to_adjacency(dag).T, self._hidden.start)
        # As in the searches, a logistic model pays for its intercepts what a table without parents does.
        logs, scored = _family_logs(model, completed.as_floats(), statistics.dataset), without_edges(dag, into=items)
        for item in items:
            counts = count_family(completed, item, ())[0]
            logs[item] = xlogy(counts, counts / counts.sum()).sum()
            n_slopes = model.chosen[item].n_parameters - len(counts) + 1
            charge += charges.parameter * n_slopes + charges.edge * len(dag[item])
        columns = np.flatnonzero(statistics.dataset.n_states[: self._hidden.start] > 1)
        scorer = self._criterion.on(statistics)
        scores = scorer.score_families(columns, pad_parents([scored[v] for v in columns]))[0]
        charge += self._share * logs[columns].sum() - scores.sum() - scorer.offset
        return float(charge)

    def _advantage(self, model: Network, values: Array, searched: Dataset) -> float:
        """Return by how much a network with causes makes complete copies of the columns more likely."""
        n_copies, padding = values.shape[1] // searched.n_rows, ((0, len(self._hidden)), (0, 0))
        counts = np.pad(np.repeat(searched.n_states[:, None] > 1, values.shape[1], axis=1), padding)
        if self._dataset.is_set is not None:
            counts &= ~np.tile(self._dataset.is_set, n_copies)
        logs = integrate(model, np.pad(values, padding), counts, self._hidden).logs
        weights = None if searched.weights is None else np.tile(searched.weights[: searched.n_rows], n_copies)
        return (
            searched.n_samples * np.average(logs, weights=weights) - _family_logs(self._plain, values, searched).sum()
        )

    def _gain(self, em: HiddenEM, fit: Fit) -> float:
        """Gaps that a network has drawn favour it. The truth lies between what the two networks' draws say."""
        outcome, own = self._outcome, em.draws(fit)
        searched = self._as_searched(outcome.completed)
        has_gaps = self._problem.statistics.dataset.has_missing.any()
        fills = [searched.as_floats(), own[: self._hidden.start]][: 1 + has_gaps]
        advantage = np.mean([self._advantage(fit.model, values, searched) for values in fills])
        score = outcome.scorer.score_dag(outcome.result.dag) + outcome.scorer.offset
        charged = self._share * _family_logs(self._plain, fills[0], searched).sum() - score
        return float(self._share * advantage - self._charge(fit.model, em.as_dataset(own)) + charged)

    def fit(self, dag: Dag, draws: Array, is_label: Array, is_free: Array, budget: Budget) -> Found:
        """``draws`` has a row for each cause, and copies of the learner's completed rows."""
        filled, criterion = self._outcome.completed.as_floats(), self._criterion
        values = np.vstack([np.tile(filled, draws.shape[1] // filled.shape[1]), draws])
        em = self._em(dag)
        em.expectation.start_from(values)
        # The linear view's draws are a little off, and a finer model would learn that as curves, and keep them.
        share = max(_CLEAR_GAIN * self._share * self._dataset.n_samples / max(self._charges.parameter, 1), 1)
        fit = em.from_draws(values, criterion._replace(share_of_bic=share))
        if (mended := self._mended(dag, values := em.draws(fit), is_label, is_free, budget)) != dag:
            em = self._em(mended)
            em.expectation.start_from(values)
        if mended != dag or not (fit.model.is_plain and self._plain.is_plain):
            fit = em.from_draws(values, criterion)
        fit = em.finished(em.settled(fit, criterion, _N_STEPS, _N_LEAPS, budget) if fit.model.is_plain else fit)
        gain = self._outcome.scale * self._gain(em, fit)
        return Found(fit.model, self._outcome.score + gain, gain)

    def _on_rows(self, rows: Array) -> tuple["CauseFitter", Array]:
        """Return a fitter of some rows, which compares with the learner's DAG on those, and where their copies lie."""
        problem, outcome, criterion = self._problem, self._outcome, self._settings.criterion
        whole, some = problem.data.dataset, problem.data.dataset.of_rows(rows)
        copies = (rows + whole.n_rows * np.arange(outcome.completed.n_copies)[:, None]).ravel()
        completed = with_floats(some, outcome.completed.as_floats()[:, copies], some.measurements)
        scorer, ratio = criterion.on(Statistics(self._as_searched(completed))), whole.n_samples / some.n_samples
        part = outcome._replace(
            scorer=scorer, completed=completed, offset=outcome.offset / ratio, scale=outcome.scale * ratio
        )
        plain = fit_network(self._plain.dag, completed, problem.data.labels, criterion)
        problem = Problem(replace(problem.data, dataset=some), problem.constraints)
        charges = self._charges._replace(parameter=criterion.penalty(criterion.counted(problem.statistics)))
        return CauseFitter(problem, part, plain, self._settings, charges, len(self._hidden)), copies

    def fit_in_time(self, dag: Dag, draws: Array, is_label: Array, is_free: Array, budget: Budget) -> Found:
        """A fit cannot be cut short. If it might not end in time, ever more rows show how many the time allows."""
        n_rows, size = self._dataset.n_rows, _FIRST_ROWS
        order = np.random.default_rng(0).permutation(n_rows)
        is_safe = self._dataset.codes.size * _SECONDS_PER_CELL < budget.seconds_left
        while not is_safe and size < n_rows:
            before, (part, copies) = budget.seconds_left, self._on_rows(np.sort(order[:size]))
            mirrored = np.append(copies, copies + draws.shape[1] // 2)
            found = part.fit(dag, draws[:, mirrored], is_label, is_free, budget)
            affordable = size * budget.seconds_left / max(before - budget.seconds_left, 1e-9)
            if affordable < min(2 * size, n_rows):
                budget.note_cut("The fit of the hidden causes")
                if found.gain > 0:
                    budget.remarks.append(f"Their network was fitted to {size:,} rows, drawn at random.")
                return found
            size = int(min(affordable, _MOST_GROWTH * size)) if affordable < n_rows else n_rows
        return self.fit(dag, draws, is_label, is_free, budget)
