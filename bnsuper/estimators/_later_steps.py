"""Which steps of a Pipeline follow the one that is being fitted.

scikit-learn does not tell a step, so this reads the frames of its calls. A transformer has to know, since it must
give a plain table to everyone but a step of ours.
"""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline

from .._utils._nesting import is_estimator
from ._inheritance import Heir


class LaterStep(NamedTuple):
    name: str
    estimator: Any
    arguments: set[str]  # that the user gave to its fit


def _flattened(name: str, step: Any, arguments: set[str]) -> Iterator[LaterStep]:
    if isinstance(step, Pipeline):
        for inner_name, inner in step.steps:
            prefix = f"{inner_name}__"
            own = {argument.removeprefix(prefix) for argument in arguments if argument.startswith(prefix)}
            yield from _flattened(f"{name}__{inner_name}", inner, own)
    elif is_estimator(step):
        yield LaterStep(name, step, {argument.rpartition("__")[2] for argument in arguments})


def later_steps(current: Any) -> tuple[list[LaterStep], bool]:
    """Return the steps, and whether the first gets the output as it is, which a ColumnTransformer would prevent."""
    steps: list[LaterStep] = []
    is_direct = True
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_globals.get("__name__", "").startswith(("bnsuper.", "sklearn.", "joblib.")):
        names, frame = frame.f_locals, frame.f_back
        caller = names.get("self")
        if isinstance(caller, Pipeline):
            # The index is absent while the last step is fitted.
            for name, step in caller.steps[names.get("step_idx", len(caller.steps)) + 1 :]:
                steps += _flattened(name, step, set(names["routed_params"].get(name, {}).get("fit", ())))
        elif caller is not current and is_estimator(caller):
            if steps or isinstance(caller, Heir):
                break
            is_direct = False
    return steps, is_direct
