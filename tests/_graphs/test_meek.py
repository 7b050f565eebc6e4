from itertools import combinations, permutations

import numpy as np
from hypothesis import given, settings

from bnsuper._graphs._meek import to_cpdag_given
from tests.problems import rngs


def v_structures(edges):
    joined = {frozenset(edge) for edge in edges}
    return {(frozenset((a, b)), v) for (a, v), (b, w) in combinations(edges, 2) if v == w and {a, b} not in joined}


@settings(max_examples=300)
@given(rngs)
def test_against_enumeration_of_the_equivalent_dags(rng):
    n, density = int(rng.integers(4, 7)), rng.uniform(0.4, 0.95)
    edges = [edge for edge in combinations(rng.permutation(n).tolist(), 2) if rng.random() < density]
    fixed = [edge for edge in edges if rng.random() < 0.25]
    expected, colliders = np.zeros((n, n), bool), v_structures(edges)
    for other in {tuple((u, v) if rank[u] < rank[v] else (v, u) for u, v in edges) for rank in permutations(range(n))}:
        if set(fixed) <= set(other) and v_structures(other) == colliders:
            for edge in other:
                expected[edge] = True
    dag = [tuple(u for u, v in edges if v == child) for child in range(n)]
    assert to_cpdag_given(dag, fixed).tolist() == expected.tolist()
