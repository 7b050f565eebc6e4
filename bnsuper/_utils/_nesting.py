"""Looking inside the estimators that users pass as parameters."""

from typing import Any


def is_estimator(value: Any) -> bool:
    return hasattr(value, "fit") and hasattr(value, "get_params") and not isinstance(value, type)


def steps_of(estimator: Any) -> list[Any]:
    """Flatten Pipelines, and fitted parameter searches, into the estimators that do the work."""
    if hasattr(estimator, "steps"):
        return [inner for _, step in estimator.steps if is_estimator(step) for inner in steps_of(step)]
    return steps_of(estimator.best_estimator_) if hasattr(estimator, "best_estimator_") else [estimator]
