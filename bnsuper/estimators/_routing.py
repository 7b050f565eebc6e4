"""How weights and interventions reach the estimators nested in ours."""

from typing import Any

from sklearn import config_context
from sklearn.utils.validation import has_fit_parameter

from .._utils._nesting import is_estimator, steps_of
from ..data._columns import is_frame
from ..data._design import Design
from ._inheritance import Heir, parts_of


def _ask_for_weights(value: Any) -> None:
    """Have foreign steps that can take weights do so, unless the user has said whether they should."""
    if isinstance(value, Heir):
        return
    if is_estimator(value) and hasattr(value, "set_fit_request") and has_fit_parameter(value, "sample_weight"):
        requests = getattr(getattr(value.get_metadata_routing(), "fit", None), "requests", {})
        if requests.get("sample_weight", False) is None:
            value.set_fit_request(sample_weight=True)
    for part in parts_of(value):
        _ask_for_weights(part)


def _refuse_moved_columns(fitted: Any, table: Any) -> None:
    """Without labels a mask goes by position, so after a step that moves columns it would mark the wrong ones."""
    *steps, last = steps_of(fitted)
    if is_frame(table) and hasattr(last, "feature_names_in_"):
        return
    for step in steps:
        if not isinstance(step, Heir) and hasattr(step, "get_feature_names_out") and hasattr(step, "n_features_in_"):
            before = getattr(step, "feature_names_in_", [f"x{j}" for j in range(step.n_features_in_)])
            after = step.get_feature_names_out()
            if len(after) != len(before) or not all(f"__{new}".endswith(f"__{old}") for old, new in zip(before, after)):
                raise ValueError(
                    f"interventions cannot follow the columns through {type(step).__name__}. Pass a frame, and have "
                    "that step keep its labels with set_output(transform='pandas'), or preprocess the table first."
                )


def fit_nested(estimator: Any, table: Any, design: Design) -> Any:
    """Fit our own copy of an inner estimator.

    Routing is turned on for it, so that a Pipeline gives the design to every step, and a grid search splits it with
    the rows and scores by it.
    """
    if not (arguments := design.as_arguments(table)):
        return estimator.fit(table, None)
    with config_context(enable_metadata_routing=True):
        _ask_for_weights(estimator)
        fitted = estimator.fit(table, None, **arguments)
    if design.is_set is not None:
        _refuse_moved_columns(fitted, table)
    return fitted
