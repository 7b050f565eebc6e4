"""What each variable's own local model makes of each row."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._utils._typing import Array
from ..data._columns import as_index
from ..inference._guarding import family_in, family_log_densities, known_families
from ..models._network import Network
from ._labelled import Labelled
from ._rows import read_rows
from ._scoring import RARITY, fill_with_least_probable, refuse_unseen


def family_residuals(model: Network, variable: int, values: Array, rows: Array) -> Array:
    with np.errstate(all="ignore"):  # far values overflow
        return model.local(variable).residuals(*family_in(model, variable, values, rows))


def _each_family(network: Labelled, values: Array, unseen: Array | None = None, *, measure: Any, n_own: int) -> Array:
    """Return (row, variable), with NaN where a family is not known. Any ``unseen`` cells are filled first."""
    if unseen is not None:
        fill_with_least_probable(network, values, unseen)
    found = np.full((values.shape[1], n_own), np.nan)
    for variable, is_whole in enumerate(known_families(network.model, ~np.isnan(values))[:n_own]):
        if len(rows := np.flatnonzero(is_whole)):
            found[rows, variable] = measure(network.model, variable, values, rows)
    return found


def _as_frame(network: Labelled, table: Any, cells: Array) -> pd.DataFrame:
    return pd.DataFrame(cells, table.index if isinstance(table, pd.DataFrame) else None, as_index(network.labels))


def log_probabilities(network: Labelled, X: Any, handle_unknown: str) -> pd.DataFrame:
    table, columns = network.align(X)
    rows = read_rows(network, table, columns, warns=handle_unknown == "ignore")
    question = partial(_each_family, measure=family_log_densities, n_own=len(network.labels))
    if handle_unknown == "rare":
        return _as_frame(network, table, rows.ask(question, rows.unseen) + math.log(RARITY) * rows.unseen.T)
    if handle_unknown == "error":
        refuse_unseen(network, table, columns, rows.unseen)
    return _as_frame(network, table, rows.ask(question))


def residuals(network: Labelled, X: Any) -> pd.DataFrame:
    table, columns = network.align(X)
    question = partial(_each_family, measure=family_residuals, n_own=len(network.labels))
    return _as_frame(network, table, read_rows(network, table, columns).ask(question))
