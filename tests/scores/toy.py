"""A kind of local model from outside the package: a continuous child around its parents' distances from zero."""

import numpy as np
from scipy.stats import norm

from bnsuper.models._local import LocalModel, Plain, read_array


class Folded(LocalModel):
    kind = "folded"

    def __init__(self, coefficients, std):
        self.coefficients, self.std, self.n_parameters = coefficients, std, len(coefficients) + 1

    @classmethod
    def children(cls, statistics):
        return statistics.dataset.is_continuous

    @classmethod
    def fit(cls, statistics, child, parents, penalty):
        dataset = statistics.dataset
        if not len(parents) or not dataset.is_continuous[list(parents)].all():
            return None
        values, weights = dataset.measurements.values[dataset.column_of[[child, *parents]]], dataset.own_weights(child)
        terms = np.vstack([np.ones(len(weights)), np.abs(values[1:])]).T
        coefficients = np.linalg.lstsq(terms * np.sqrt(weights)[:, None], values[0] * np.sqrt(weights))[0]
        return cls(coefficients, np.sqrt(np.average((values[0] - terms @ coefficients) ** 2, weights=weights)))

    def _mean(self, inputs):
        return self.coefficients[0] + self.coefficients[1:] @ np.abs(inputs)

    def residuals(self, values, inputs):
        return (values - self._mean(inputs)) / self.std

    def log_density(self, values, inputs):
        return -(self.residuals(values, inputs) ** 2) / 2 - np.log(self.std * np.sqrt(2 * np.pi))

    def quantile(self, levels, inputs):
        return self._mean(inputs) + self.std * norm.ppf(levels)

    def nearest_plain(self):
        slopes = np.zeros(len(self.coefficients) - 1)
        row = [self.coefficients.sum(), *slopes, self.std + np.abs(self.coefficients[1:]).sum()]
        return Plain(np.array([row]), (np.empty(0),) * len(slopes))

    def write(self):
        return {"coefficients": self.coefficients.tolist(), "std": float(self.std)}

    @classmethod
    def read(cls, stored, signature):
        return cls(read_array(stored, "coefficients", len(signature.parent_states) + 1), read_array(stored, "std"))
