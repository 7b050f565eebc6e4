"""A network with continuous variables, without labels."""

from typing import NamedTuple

from .._utils._typing import Array, Dag


class MixedModel(NamedTuple):
    """Each field has an entry for each variable. Numbers are in the user's units.

    A discrete variable's parameters are its probability table: a row for each configuration of all its parents, the
    last varying fastest, in which a continuous parent counts by its bin. A continuous variable has a row for each
    configuration of its discrete parents alone: the intercept, a slope for each continuous parent in the order of
    ``dag``, and the standard deviation.
    """

    dag: Dag
    n_states: Array  # of a continuous variable, its bins: one more than its cuts
    is_continuous: Array
    cuts: list[Array]  # rising, and a value on one is in the bin below; empty unless it has a discrete child
    parameters: list[Array]
