"""What the estimators that wrap a search share."""

from typing import Any, Self

from pandas.api.types import is_hashable

from .._utils._checks import require
from .._utils._nesting import is_estimator, steps_of
from .._utils._typing import Label
from ._base import TableEstimator
from ._carrier import Carrier
from ._cos_plus import COSPlus
from ._density import DensityMixin
from ._hidden_causes import HiddenCauseLearner
from ._inheritance import Inheritance, own_values
from ._mmpc import MMPCSuperstructure


class Wrapper(TableEstimator):
    estimator: Any
    _default: Any = COSPlus
    _takes_hidden = False  # whether its network may have variables that are no columns

    def _wrapped(self) -> Any:
        if isinstance(steps_of(self.estimator)[-1], HiddenCauseLearner) and not self._takes_hidden:
            raise ValueError(
                f"{type(self).__name__} needs a network of the columns alone, so its estimator cannot be a "
                "HiddenCauseLearner. Fit that by itself, and ask its network_."
            )
        return self._default() if self.estimator is None else self.estimator

    def _wrapped_searches(self) -> Any:
        """Return the wrapped estimator, for a wrapper that needs a network of its own table's columns."""
        given = self._wrapped()
        is_ours = is_estimator(given) and all(isinstance(step, DensityMixin) for step in steps_of(given))
        is_search = is_ours and not isinstance(steps_of(given)[-1], MMPCSuperstructure)
        require(is_search, "estimator", "one of the searches, or a Pipeline of them with no preprocessing", given)
        return given

    def _given_unit(self) -> Label:
        units = own_values(self._wrapped(), "unit") if is_estimator(self._wrapped()) else []
        require(all(map(is_hashable, units)), "unit", "the label of one column", units and units[0])
        return units[0] if units else None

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
