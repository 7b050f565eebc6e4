"""What a measurement falls back on where its family's model fails, as an exact function does in the next row."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._utils._typing import Array
from ..data._dataset import Dataset
from ..data._margins import Margin, make_margin
from ._curve import read_margin, write_margin
from ._local import read_array


@dataclass(frozen=True, eq=False)
class Guard:
    """A small share of a family's probability, whatever the parents: half is the column's margin, and half a Cauchy."""

    margin: Margin
    mean: float
    deviation: float
    share: float

    @classmethod
    def fit(cls, dataset: Dataset, variable: int) -> Self:
        measurements, column = dataset.measurements, dataset.column_of[variable]
        assert measurements is not None
        margin, n_rows = measurements.margins[column], dataset.n_samples
        if dataset.is_set is not None and dataset.regime_of[variable]:
            margin, n_rows = (
                make_margin(measurements.ties(column, ~dataset.is_set[variable])),
                float(dataset.own_weights(variable).sum()),
            )
        mean, deviation = float(measurements.scales.mean[column]), float(measurements.scales.deviation[column])
        return cls(margin, mean, deviation, 1 / (n_rows * dataset.effective_share + 2))

    def log_fallback(self, values: Array) -> Array:
        """Return the log of the share times its density, which is finite for any finite value."""
        with np.errstate(all="ignore"):
            own = np.fmax(self.margin.log_density(values), -np.inf)
        distances = np.hypot(values / 2 - self.mean / 2, self.deviation / 2)  # halved, lest they overflow
        cauchy = math.log(self.deviation / (4 * math.pi)) - 2 * np.log(distances)
        return np.logaddexp(own, cauchy) + math.log(self.share / 2)

    def mix(self, log_densities: Array, values: Array) -> Array:
        """Return the log-densities of the guarded family, from those of its model."""
        return np.logaddexp(np.fmax(log_densities, -np.inf) + math.log1p(-self.share), self.log_fallback(values))

    def snap(self, values: Array) -> Array:
        """Move a linear regression's draws, keeping their order, to values that the column could hold."""
        if self.margin.is_spiked:  # only the margin knows how many of them belong on a spike
            return self.margin.at_scores((values - self.mean) / self.deviation)
        return self.margin.snap(values)

    def write(self) -> dict[str, Any]:
        margin = write_margin(self.margin) | {"spiked": self.margin.is_spiked}
        return {"share": self.share, "mean": self.mean, "deviation": self.deviation, "margin": margin}

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> Self:
        mean, deviation, share = (float(read_array(stored, key)) for key in ("mean", "deviation", "share"))
        margin, is_spiked = read_margin(stored["margin"]), stored["margin"]["spiked"]
        if not 0 < share < 1 or deviation <= 0 or type(is_spiked) is not bool:
            raise ValueError("a guard needs a share between 0 and 1, a positive deviation, and spiked true or false.")
        return cls(margin._replace(is_spiked=is_spiked), mean, deviation, share)
