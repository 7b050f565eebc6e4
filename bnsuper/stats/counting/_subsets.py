"""Remembering Σ n ln n for every small set of variables.

A family's log-likelihood is that sum over the family, less that over its parents. Each member of a set may be the
child, so an enumeration of all the families of k parents would count each set k + 1 times.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import comb

from ..._runtime._jit import inlined
from ..._runtime._records import by_reference
from ..._utils._typing import Array

_MOST_SETS = 2**23


@by_reference
class SubsetSums(NamedTuple):
    sums: Array  # 0 until known. All threads share it, and would write equal values.
    binomials: Array  # (variable, k): the variable choose k + 1
    starts: Array  # of the sets of each size
    most_members: int


NO_SUBSETS = SubsetSums(np.zeros(0), np.zeros((0, 0), np.int64), np.zeros(0, np.int64), 0)


def make_subset_sums(n_variables: int, most_members: int) -> SubsetSums:
    starts = [0, 1]
    for size in range(1, min(most_members, n_variables) + 1):
        if starts[-1] + math.comb(n_variables, size) > _MOST_SETS:
            break
        starts.append(starts[-1] + math.comb(n_variables, size))
    binomials = comb(np.arange(n_variables)[:, None], np.arange(1, len(starts) - 1)).round().astype(np.int64)
    return SubsetSums(np.zeros(starts[-1]), binomials, np.array(starts), len(starts) - 2)


@inlined
def place_of(known: SubsetSums, members: Array, extra: int) -> int:
    """Rank a set in the combinatorial number system. Its members come in any order, and ``extra`` may be -1."""
    place, n_below_extra = known.starts[len(members) + (extra >= 0)], 0
    for member in members:
        n_below = np.int64(0 <= extra < member)
        for other in members:
            n_below += other < member
        place += known.binomials[np.uint64(member), np.uint64(n_below)]
        n_below_extra += member < extra
    return place + known.binomials[np.uint64(extra), np.uint64(n_below_extra)] if extra >= 0 else place
