"""Rewriting what older versions of the JSON format stored, with the same probabilities."""

from collections.abc import Mapping
from typing import Any

from ..models._curve import Curve
from ..models._local import read_array


def flexible_from_version_3(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Its ``levers`` held two lines in one: a parent's term in the spread, and its one factor in all products."""
    inputs, factors = [], {}
    for place, parent in enumerate(stored["inputs"]):
        spread = None
        if parent["levers"] is not None:
            knots, heights, _ = Curve.read(parent["levers"], 2)
            spread = Curve(knots, heights[:, 0]).write() if heights[:, 0].any() else None
            factors[place] = Curve(knots, heights[:, 1])
        inputs.append({**parent, "spread": spread})
    products = []
    for first, second, coefficient in read_array(stored, "products", None, 3) if stored["products"] != [] else []:
        if not {first, second} <= factors.keys():
            raise ValueError("each of its products must name two inputs that have levers.")
        scaled = factors[second]._replace(heights=coefficient * factors[second].heights)
        products.append([{"input": int(first), **factors[first].write()}, {"input": int(second), **scaled.write()}])
    return {**stored, "inputs": inputs, "products": products} | dict.fromkeys(
        ("bounds", "spread_bounds", "far", "hurdle")
    )
