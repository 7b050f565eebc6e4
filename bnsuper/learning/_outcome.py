"""What a stage of learning returns, and what to tell the user if that is no proof."""

from typing import NamedTuple

from .._runtime._budget import Budget
from .._utils._typing import Array
from ..data._dataset import Dataset
from ..network._labelled import Labelled
from ..parameters._choosing import fit_network
from ..parameters._directions import shaped_edges
from ..parameters._units import fit_units
from ..scores._criteria import Criterion
from ..scores._score import Score
from ..search._space import Result
from ..search.exact._guard import REFUTED
from ._problem import Problem


class Outcome(NamedTuple):
    result: Result
    skeleton: Array | None  # that was searched
    scorer: Score
    offset: float  # the score of the identifiers, which the scorer does not see
    completed: Dataset
    subsample: Problem | None = None  # on which all this rests, if there was no time for the whole table
    scale: float = 1.0  # the whole table's size over that one's
    reserve: float = 0.0  # seconds that a later stage must leave for fitting the network

    @property
    def score(self) -> float:
        return self.scale * (self.scorer.score_dag(self.result.dag) + self.scorer.offset + self.offset)

    def network(self, problem: Problem, criterion: Criterion) -> Labelled:
        data, dag = problem.data, self.result.dag
        units, searched = None, None if problem.aside.any() else self.scorer
        if self.completed.units is None:
            model = fit_network(dag, self.completed, data.labels, criterion, searched=searched)
        else:
            model, units = fit_units(
                dag, self.completed, (self.subsample or problem).data.dataset, data.labels, criterion, searched
            )
        settled = problem.settled_edges(dag)
        shaped = shaped_edges(model, settled, self.scorer, self.completed.n_samples)
        states = dict(zip(data.labels, data.states))
        return Labelled(states, dag, model, settled, data.dtypes, shaped, problem.constraints.tiers, units)


def note_gap(outcome: Outcome, budget: Budget) -> None:
    """Say why an exact search ended without a proof, unless its fixed amount of work ran out."""
    (_, gap, _, cause, advice), scorer = outcome.result, outcome.scorer
    if cause in (None, "work"):
        return
    if cause == REFUTED:
        budget.remarks.append(
            "Nothing is proven: a DAG scored above the exact search's bound, so that bound is withdrawn. "
            "Columns that nearly determine each other can cause this; drop one of them."
        )
        return
    if cause == "time":
        budget.note_cut("The exact search")
    else:
        reason = (
            "reached its memory limit"
            if cause == "memory"
            else "was stopped early, since it was not on course to finish"
        )
        budget.remarks.append(f"The exact search {reason}.")
    score, gain = outcome.score, scorer.score_dag(outcome.result.dag) - scorer.score_dag([()] * len(outcome.result.dag))
    bound = (
        f", and none scores above {score + gap:,.2f}: a gap of {gap:,.2f}"
        if gap <= gain
        else ". No useful bound on the best score can be had"
    )
    remedy = "raise max_time, " * (cause == "time")
    budget.remarks.append(
        f"Nothing is proven. The best DAG found scores {score:,.2f}{bound}. For a proof, {remedy}lower max_parents, or "
        f"use a sparser super-structure (a lower alpha or max_degree). {advice}".strip()
    )
