import pytest
from matplotlib.figure import Figure

from bnsuper.datasets import load_asia

ASIA = load_asia()


def test_a_part_has_the_edges_among_its_variables_and_no_probabilities():
    part = ASIA.subnetwork({"either", "lung", "smoke"})
    assert (part.variables, part.edges) == (["smoke", "lung", "either"], [("smoke", "lung"), ("lung", "either")])
    assert {name for name in dir(part) if name[0] != "_"} == {"variables", "edges", "plot", "to_dot"}
    assert "3 of 8 variables" in part._repr_svg_()
    assert "tub" not in str(part.plot(reference=[("tub", "lung")], strengths={("asia", "tub"): 1}))


def test_a_part_keeps_the_directions_of_the_whole_cpdag():
    assert "dir=none" not in ASIA.subnetwork(["lung", "either"]).to_dot(cpdag=True)
    assert "dir=none" in ASIA.subnetwork(["lung", "smoke"]).to_dot(cpdag=True)


@pytest.mark.parametrize("variables", ["lung", [], ["lugn"], 3])
def test_a_part_needs_a_list_of_variables(variables):
    with pytest.raises(ValueError, match="variables"):
        ASIA.subnetwork(variables)


def test_pictures_go_onto_axes():
    whole, part = axes = Figure().subplots(2)
    ASIA.plot(ax=whole)
    ASIA.subnetwork(["lung", "smoke"]).plot(ax=part)
    assert whole.images[0].get_array().size > part.images[0].get_array().size
    assert part.images[0].get_array().std() > 0
    with pytest.raises(ValueError, match="one matplotlib Axes"):
        ASIA.plot(ax=axes)
