"""Giving ``set_output`` a frame of the library that it asks for."""

from typing import Any, Self

import pandas as pd
from sklearn import get_config

from ..data._columns import as_index, column_labels, is_frame, to_pandas, to_polars


class OutputMixin:
    """scikit-learn's own conversion loses the types of a frame's columns, or fails."""

    _output_library: str | None = None

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose the kind of table that ``transform`` returns.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"} or None, default=None
            None changes nothing.

        Returns
        -------
        self
        """
        super().set_output(transform=transform)  # type: ignore[misc]
        self._output_library = transform or self._output_library
        return self

    def __sklearn_clone__(self) -> Self:
        return super().__sklearn_clone__().set_output(transform=self._output_library)  # type: ignore[misc]

    def _in_output_library(self, table: Any) -> Any:
        wanted = self._output_library or get_config()["transform_output"]
        if wanted == "default" or not is_frame(table):
            return table
        if not isinstance(table, pd.DataFrame):
            return to_pandas(table) if wanted == "pandas" else to_polars(table)
        if wanted == "pandas":
            return table
        return to_polars(table.set_axis(as_index(map(str, column_labels(table))), axis=1))
