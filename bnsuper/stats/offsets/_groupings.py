"""What groups the rows of a dataset: its units, or else each of its variables with many labels."""

from typing import NamedTuple

import numpy as np

from ..._utils._typing import Array
from ...data._dataset import Dataset
from ...data._kinds import MOST_NUMERIC_STATES
from ..smooth._bases import MOST_LABELS, Bases
from ._columns import responses_of
from ._products import Products, make_products

# In a table of labels alone, the prior of a probability table shrinks fewer states well enough, at far less cost.
_MANY_AMONG_LABELS = 100
_MOST_GROUPINGS = 16  # those with the most labels are taken; each needs matrices of its own


def many_labelled(dataset: Dataset) -> list[int]:
    """Return the variables that may act on a child by offsets."""
    is_number = dataset.is_continuous | np.isin(np.arange(len(dataset.n_states)), list(dataset.levels))
    many = MOST_NUMERIC_STATES if (dataset.n_states[is_number] > 1).any() else _MANY_AMONG_LABELS
    found = np.flatnonzero(~is_number & (dataset.n_states > many)).tolist()
    return sorted(sorted(found, key=lambda variable: -dataset.n_states[variable])[:_MOST_GROUPINGS])


def may_take_offsets(dataset: Dataset) -> Array:
    return (dataset.n_states > 1) & (dataset.is_continuous | (dataset.n_states <= MOST_LABELS))


class Groupings(NamedTuple):
    codes: list[Array]  # of each grouping: every row's group
    number_of: Array  # by variable: the grouping that it is, or -1
    products: Products


def make_groupings(
    dataset: Dataset, bases: Bases, is_abnormal: Array, penalty: float, by_unit: bool
) -> Groupings | None:
    """Return None if the table is too wide."""
    number_of, is_child = np.full(len(dataset.n_states), -1), may_take_offsets(dataset)
    if by_unit:
        assert dataset.units is not None
        codes, is_child = [np.tile(dataset.units.codes, dataset.n_copies)], is_child & ~dataset.units.is_constant
    else:
        variables = many_labelled(dataset)
        codes, number_of[variables] = list(dataset.codes[variables].astype(np.int64)), np.arange(len(variables))
    responses = [
        responses_of(dataset, bases, child, penalty, is_abnormal[child]) if is_child[child] else {}
        for child in range(len(is_child))
    ]
    products = make_products(dataset, bases, codes, number_of < 0, responses)
    return products and Groupings(codes, number_of, products)
