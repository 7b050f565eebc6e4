import numpy as np
import pytest
from hypothesis import given

from bnsuper.models._curve import Curve
from bnsuper.models._packed import FIRST_FACTOR, SECOND_FACTOR, TERM, Packed
from tests.problems import rngs


@given(rngs)
def test_packed_curves_equal_interpolation(rng):
    inputs = rng.normal(scale=2, size=(2, 25)).repeat(2, axis=1)
    curves = [Curve(np.sort(rng.normal(size=n)), rng.normal(size=n), rng.normal(size=2)) for n in rng.integers(3, 9, 4)]
    parts = list(zip(curves, (0, 1, 0, 1), (TERM, TERM, FIRST_FACTOR, SECOND_FACTOR)))
    a, b, c, d = (np.interp(inputs[place], curve.knots, curve.heights) for curve, place, _ in parts)
    beyond = sum(
        np.minimum(x - curve.knots[0], 0) * curve.slopes[0] + np.maximum(x - curve.knots[-1], 0) * curve.slopes[1]
        for curve, x in zip(curves, inputs)
    )
    assert Packed.of(parts)(inputs, (-1.0, 1.5))[0] == pytest.approx((a + b + c * d).clip(-1, 1.5) + beyond)
