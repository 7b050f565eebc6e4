"""The settings of a fit."""

from typing import Any, NamedTuple

from sklearn.utils import check_random_state

from ..scores._criteria import Criterion


class Settings(NamedTuple):
    """What all the stages of one fit share."""

    criterion: Criterion = Criterion()
    max_parents: int | None = None
    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0


class MMPCOptions(NamedTuple):
    alpha: float = 0.05
    max_conditioning_size: int | None = 3
    min_samples_per_cell: float = 5
    degrees_of_freedom: str = "adjusted"
    symmetry: str = "and"
    max_degree: int | None = None
    max_tests: int | str | None = "auto"


def draw_seed(random_state: Any) -> int:
    """Treat None as a seed too, so that equal parameters always give equal graphs."""
    return 0 if random_state is None else int(check_random_state(random_state).randint(2**31 - 1))
