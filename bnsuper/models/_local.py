"""The seam between a family's distribution and all that uses it.

Values are floats in the user's units: a measurement, or the code of a state. ``inputs`` has a row for each parent, in
the family's order, and a column for each row of data. It holds no unknown value.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import ndtr, softmax

from .._utils._typing import Array
from ..data._dataset import Dataset
from ..stats._statistics import Statistics

NODE_SCORES = np.linspace(-6, 6, 193)  # at which the mean of any distribution is taken
NODE_SHARES = softmax(-(NODE_SCORES**2) / 2)


class Signature(NamedTuple):
    """What a stored local model must agree with. A continuous variable has 0 states."""

    n_states: int
    parent_states: tuple[int, ...]


class Plain(NamedTuple):
    """A table or linear regressions, laid out as in `BayesianNetwork`."""

    parameters: Array
    cuts: tuple[Array, ...]  # by parent; empty but for the continuous parents of a discrete child


class Offsets(NamedTuple):
    """What a model remembers of the shrunken offsets of one input, which are the heights of that input's curve."""

    input: int
    spread: float  # the deviation of the normal distribution that they are drawn from
    doubt: float  # the deviation of a true offset about its estimate, which a measurement's errors include

    @classmethod
    def read(cls, stored: Mapping[str, Any], n_inputs: int) -> Self | None:
        """Take the whole model, which need have none."""
        if "offsets" not in stored:
            return None
        own = stored["offsets"]
        offsets = cls(read_count(own, "input"), float(read_array(own, "spread")), float(read_array(own, "doubt")))
        if offsets.input >= n_inputs or min(offsets) < 0:
            raise ValueError("its offsets must name an input, and their deviations cannot be negative.")
        return offsets


class NewStates(NamedTuple):
    """The states of a variable that has gained some."""

    places: Array  # of the old ones
    size: int
    levels: Array | None  # the number that each stands for, if they have an order


def write_offsets(offsets: Offsets | None) -> dict[str, Any]:
    return {} if offsets is None else {"offsets": offsets._asdict()}


def count_parent_states(dataset: Dataset, parents: Sequence[int]) -> tuple[int, ...]:
    """Return the ``parent_states`` of a family's `Signature`."""
    return tuple(np.where(dataset.is_continuous, 0, dataset.n_states)[list(parents)].tolist())


class LocalModel:
    """The distribution of one variable given its parents. It does not change once built."""

    kind: ClassVar[str]  # its name in files
    is_plain: bool = False  # whether the exact engines may use `nearest_plain` in its place
    n_parameters: int
    offsets: Offsets | None = None  # if one input has shrunken ones

    @classmethod
    def children(cls, statistics: Statistics) -> Array:
        """Mark the variables for which this kind is worth trying."""
        raise NotImplementedError

    @classmethod
    def replaces_plain(cls, statistics: Statistics) -> Array:
        """Mark the children that are not offered the plain kind wherever this one can hold their family."""
        return np.zeros(len(statistics.dataset.n_states), np.bool_)

    @classmethod
    def fit(cls, statistics: Statistics, child: int, parents: Sequence[int], penalty: float) -> Self | None:
        """Fit a family to complete rows by the child's own weights, or return None if this kind cannot hold it.

        ``penalty`` is the charge for a parameter, by which a kind may choose among its own forms.
        """
        raise NotImplementedError

    @property
    def name(self) -> str:
        """What `describe` calls it."""
        return self.kind

    @property
    def file_version(self) -> int:
        """The oldest version of the JSON format that can hold it."""
        return 3

    @property
    def by_value(self) -> tuple[int, ...]:
        """The places of the discrete parents whose inputs are the numbers that their states stand for, not codes."""
        return ()

    def log_density(self, values: Array, inputs: Array) -> Array:
        raise NotImplementedError

    def weigh(self, values: Array, inputs: Array) -> tuple[Array, Array]:
        """Return a measurement's `log_density`, and roughly its `residuals`, which show where it has its peak."""
        return self.log_density(values, inputs), self.residuals(values, inputs)

    def probabilities(self, inputs: Array) -> Array:
        """Return those of a discrete variable's states, as (row, state)."""
        raise NotImplementedError

    def quantile(self, levels: Array, inputs: Array) -> Array:
        """Return the value at each level in (0, 1) of the distribution. Uniform levels give draws."""
        raise NotImplementedError

    def at_scores(self, scores: Array, inputs: Array) -> Array:
        """Return `quantile` at the levels of some normal scores. Levels run out of digits at a score of about 8."""
        return self.quantile(np.asarray(ndtr(scores.clip(-8, 8))), inputs)

    def draw(self, inputs: Array, rng: np.random.RandomState) -> Array:
        return self.quantile(rng.random_sample(inputs.shape[1:]), inputs)

    def moments(self, inputs: Array) -> tuple[Array, Array]:
        """Return the mean and the standard deviation of a continuous variable for each column of ``inputs``."""
        mean, std = np.empty((2, inputs.shape[1]))
        for rows in (slice(start, start + 256) for start in range(0, len(mean), 256)):
            values, shares = self.nodes(inputs[:, rows])
            mean[rows] = (values * shares).sum(axis=1)
            std[rows] = np.sqrt(((values - mean[rows, None]) ** 2 * shares).sum(axis=1))
        return mean, std

    def nodes(self, inputs: Array) -> tuple[Array, Array]:
        """Return values and their shares, each as (row, node), over which a sum stands for an expectation."""
        n_rows = inputs.shape[1]
        values = self.at_scores(np.tile(NODE_SCORES, n_rows), inputs.repeat(len(NODE_SCORES), axis=1))
        return values.reshape(n_rows, -1), np.tile(NODE_SHARES, (n_rows, 1))

    def residuals(self, values: Array, inputs: Array) -> Array:
        """Return the normal score of each value's place in its distribution, at the middle of any step."""
        raise NotImplementedError

    def steps(self, values: Array, inputs: Array) -> Array:
        """Return the probability of the interval that each measurement stands for, if it is rounded or a spike."""
        return np.zeros(len(values))

    def nearest_plain(self) -> Plain:
        """A table may be huge, so ask only when it is needed. One past the limit on cells raises ValueError."""
        raise NotImplementedError

    @property
    def is_exactly_plain(self) -> bool:
        """Whether `nearest_plain` is this very distribution, as it is for any model of discrete variables alone."""
        return self.is_plain

    @property
    def n_adjustments(self) -> int:
        """The numbers by which an update may move a model that is not plain. With 0 it is refused."""
        return 0

    def adjusted(self, step: Array) -> Self:
        """Return the model with the same form, moved by `n_adjustments` numbers of about the size of a logit."""
        raise NotImplementedError

    def widened(self, own: NewStates | None, of_parents: Mapping[int, NewStates], rarity: float) -> Self:
        """Make room for new states. One of the variable itself gets about the probability ``rarity``."""
        raise NotImplementedError

    def write(self) -> dict[str, Any]:
        """Return lists, numbers and text, from which `read` makes an equal model."""
        raise NotImplementedError

    @classmethod
    def read(cls, stored: Mapping[str, Any], signature: Signature) -> Self:
        """Raise ValueError for a damaged description."""
        raise NotImplementedError


def read_array(stored: Mapping[str, Any], key: str, *shape: int | None) -> Array:
    """Read finite numbers of some shape, in which None is any length."""
    array = np.array(stored[key], object)
    fits = array.ndim == len(shape) and all(size in (None, found) for size, found in zip(shape, array.shape))
    if not fits or not set(map(type, array.flat)) <= {int, float} or not np.isfinite(array.astype(float)).all():
        wanted = " by ".join("some" if size is None else str(size) for size in shape) or "one"
        raise ValueError(f"its {key} must be {wanted} finite number(s).")
    return array.astype(float)


def read_count(stored: Mapping[str, Any], key: str) -> int:
    if (count := float(read_array(stored, key))) < 0 or count % 1:
        raise ValueError(f"its {key} must be a whole number, and not negative.")
    return int(count)
