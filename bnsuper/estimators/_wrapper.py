"""What the estimators that wrap a search share."""

from typing import Any, Self

from ._base import TableEstimator
from ._carrier import Carrier
from ._cos_plus import COSPlus
from ._inheritance import Inheritance


class Wrapper(TableEstimator):
    estimator: Any
    _default: Any = COSPlus

    def _wrapped(self) -> Any:
        return self._default() if self.estimator is None else self.estimator

    def _receive(self, X: Any) -> tuple[Any, Inheritance]:
        if isinstance(X, Carrier):
            self._warn_unused(X, "it learns its own; put that step in its estimator instead")
        return super()._receive(X)

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Those of the default estimator, such as ``estimator__max_parents``, work too.

        Parameters
        ----------
        **params : dict

        Returns
        -------
        self
        """
        if params.get("estimator", self.estimator) is None and any(name.startswith("estimator__") for name in params):
            params["estimator"] = self._default()
        return super().set_params(**params)
