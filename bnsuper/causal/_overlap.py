"""Whether the rows can answer a question: its values must occur, and in rows that are otherwise alike."""

import numpy as np

from .._utils._typing import Array
from .._utils._warnings import listing, warn
from ..data._kinds import looks_like_codes
from ._means import AFTER, BEFORE, Means
from ._recipes import ADJUSTMENT, FRONT_DOOR
from ._regression import Regression, misses_values, regress

_MOST_SHARE_OUTSIDE, _MOST_SHARE_UNMATCHED = 0.1, 0.15
# The least chance of a value, and its least share of the usual chance. The first pair rules a row out, and the second
# lets it be compared (after Crump et al., 2009).
_RULED_OUT, _COMPARABLE = (0.01, 0.1), (0.1, 0.25)


def _matched(means: Means) -> tuple[Array, Array]:
    """Mark the rows whose covariates do not rule out the values that they are given, and those that are comparable."""
    k, terms, weights = len(means.stages) - 1, means.regression.terms, means.weights
    is_possible, is_comparable = np.ones((2, len(weights)), np.bool_)
    if None not in terms.compared:
        for matches in (means.matches(k, side) for side in (BEFORE, AFTER)):
            chances, usual = means.chance(k, matches), np.average(matches, weights=weights)
            is_possible &= matches | (chances >= min(_RULED_OUT[0], _RULED_OUT[1] * usual))
            is_comparable &= chances >= min(_COMPARABLE[0], _COMPARABLE[1] * usual)
        return is_possible, is_comparable
    for place, column in enumerate(terms.columns[: terms.n_treatments] if means.covariates(k) else ()):
        if terms.compared[place] is None:
            fit = regress(means.covariates(k), column.values, *means.evidence, False, richness=0.5)
            for side in (BEFORE, AFTER):
                errors = means.settings(k, side)[place] - fit.fitted
                is_possible &= (fit.residuals.min() <= errors) & (errors <= fit.residuals.max())
    return is_possible, is_possible


def _warn_if_outside(means: Means, asked: Array) -> bool:
    k, terms = len(means.stages) - 1, means.regression.terms
    for place, variable in enumerate(means.stages[k].treatments):
        own, settings = terms.columns[place], [means.settings(k, side)[place] for side in (BEFORE, AFTER)]
        low, high = own.values.min(), own.values.max()
        if (share := max(np.average((x < low) | (x > high), weights=asked) for x in settings)) > _MOST_SHARE_OUTSIDE:
            is_shift = means.question.changes[variable].ends is None
            what = f"The shift takes {share:.0%} of the rows" if is_shift else "values goes"
            warn(
                f"{what} outside the data, where {means.question.table.labels[variable]!r} runs from {own.shown(low)} "
                f"to {own.shown(high)}. The effect there is an extrapolation, which the interval does not allow for. "
                "Ask about a smaller change."
            )
            return True
    return False


def _describe(means: Means, is_comparable: Array) -> str:
    """Name the covariate whose values among the comparable rows leave out most of the others."""
    descriptions, k = [(0.0, "")], len(means.stages) - 1
    for variable, column in zip(means.stages[k].given, means.covariates(k)):
        own, label = column.values[is_comparable], means.question.table.labels[variable]
        if column.states:
            is_out = ~np.isin(column.values, own)
            text = f"in {listing(column.states[int(code)] for code in np.unique(own))}"
        else:
            is_out = (column.values < own.min()) | (column.values > own.max())
            text = f"from {column.shown(own.min())} to {column.shown(own.max())}"
        if is_out.any():
            descriptions.append((float(means.weights @ is_out), f", all with {label!r} {text}"))
    return max(descriptions)[1]


def check_overlap(means: Means) -> Array:
    """Warn of an extrapolation, and mark the rows of the table that can be compared."""
    question, stage, everyone = means.question, means.stages[-1], np.ones(len(means.weights), np.bool_)
    # An instrument and a fitted cause compare no rows that are alike in all they are given.
    is_matched = means.recipe.method in (ADJUSTMENT, FRONT_DOOR)
    is_possible, is_comparable = _matched(means) if is_matched else (everyone, everyone)
    labels, asked = question.table.labels, means.weights * question.among[means.sample.rows]
    share = np.average(~is_possible, weights=asked)
    if not _warn_if_outside(means, asked) and share > _MOST_SHARE_UNMATCHED:
        advice, treatments = "No row can be compared.", listing(labels[v] for v in stage.treatments)
        if is_comparable.any():
            advice = (
                f"{np.count_nonzero(is_comparable):,} rows can be compared{_describe(means, is_comparable)}. The "
                "result's overlap marks them, so ask again with among=result.overlap, or among those who had the rarer "
                "value."
            )
        warn(
            f"There is little or no overlap: for {share:.0%} of the rows, hardly any row with similar "
            f"{listing(labels[v] for v in stage.given)} has the value of {treatments} that is asked about. Their "
            f"effect is an extrapolation, which the interval does not allow for. {advice}"
        )
    return means.sample.spread_out(is_comparable)


def _is_erratic(fit: Regression, place: int, weights: Array) -> bool:
    """One jump is a threshold, as a dose may have, unless the value next to it takes most of it back."""
    column = fit.terms.columns[place]
    if len(column.jumps) != 1:
        return bool(column.jumps)
    values, groups = np.unique(column.values, return_inverse=True)
    steps = np.diff(np.bincount(groups, weights * fit.fitted) / np.bincount(groups, weights))
    at = int(np.searchsorted(values, column.jumps[0])) - 1
    return bool((steps[max(at - 1, 0) : at + 2] * steps[at] < -(steps[at] ** 2) / 2).any())


def warn_of_misfit(means: Means) -> None:
    """A shift, or a value that no row has, needs a curve, though the numbers may be codes."""
    fit = means.regression
    for place, variable in enumerate(means.stages[-1].treatments):
        change, label = means.question.changes[variable], means.question.table.labels[variable]
        if not change.treatment.is_coded:
            continue
        # A curve can pass through each of a few codes, so its fit says nothing of one that is absent.
        codes = np.unique(fit.terms.columns[place].values).tolist()
        inside = [end for end in change.ends or () if codes[0] < end < codes[-1]]
        if (absent := [int(end) for end in inside if end % 1 == 0 and end not in codes]) and looks_like_codes(codes):
            warn(
                f"None of the rows used has {label!r} at {listing(absent)}, so the outcome there is read off a curve "
                "through the other values. If these are codes, and not doses, that means nothing."
            )
        elif place not in fit.terms.apart and (
            _is_erratic(fit, place, means.weights) or misses_values(fit, place, *means.evidence)
        ):
            warn(
                f"This change needs a curve through the values of {label!r}, but the outcome follows none, so the "
                "estimate and its interval may be far off. If the values are codes, compare two that occur in X with "
                "values=(before, after)."
            )
