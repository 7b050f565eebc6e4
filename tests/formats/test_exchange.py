"""XMLBIF, NET and XDSL."""

import itertools
import re

import numpy as np
import pytest

from bnsuper import BayesianNetwork
from bnsuper.datasets import load_asia
from tests.reference import SHARED, needs_shared

each_format = pytest.mark.parametrize("kind", ["xmlbif", "net", "xdsl"])
SAMPLES = SHARED / "formats"
ODD = ['a"b', "a\\", "<b>&amp;", "]]>", "é", "漢", "", " a", "a", "a\nb", "\0", "\ud800", "%", 1, "1", -1, 0.5, "node"]


def write(network, kind, path):
    getattr(network, f"to_{kind}")(path)
    return path


def read(kind, path):
    return getattr(BayesianNetwork, f"from_{kind}")(path)


@pytest.fixture
def parse(tmp_path):
    def parse(kind, content):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return read(kind, tmp_path / "file")

    return parse


def drawn(seed):
    rng = np.random.default_rng(seed)
    names = [f"v{i}" for i in rng.permutation(6)]
    states = {name: [f"s{k}" for k in rng.permutation(rng.integers(2, 5))] for name in sorted(names)}
    parents = {name: rng.permutation(names[:i])[: rng.integers(4)].tolist() for i, name in enumerate(names)}
    shapes = {name: [len(states[parent]) for parent in parents[name]] for name in names}
    return BayesianNetwork(states, parents, {v: rng.dirichlet([0.3] * len(states[v]), shapes[v]) for v in names})


def cells(network):
    """Each probability, by its variable and the states of its family."""
    found = {}
    for child in network.variables:
        family = [*network.parents[child], child]
        for states, p in zip(itertools.product(*map(network.states.get, family)), network.cpt(child).to_numpy().flat):
            found[child, frozenset(zip(family, states))] = p
    return found


def agrum_cells(theirs, keys):
    assert sum(theirs.cpt(name).domainSize() for name in theirs.names()) == len(keys)
    return {(child, states): theirs.cpt(child)[dict(states)] for child, states in keys}


@each_format
def test_round_trips_are_exact(kind, tmp_path):
    for seed in range(10):
        network = drawn(seed)
        back = read(kind, write(network, kind, tmp_path / ("a.gz" if seed % 2 else "a")))
        assert (back.states, back.parents, cells(back)) == (network.states, network.parents, cells(network))
        assert kind == "xdsl" or back.variables == network.variables


@each_format
def test_odd_labels_and_constants_keep_the_distribution(kind, tmp_path):
    row = np.arange(len(ODD)) / sum(range(len(ODD)))
    states = {"constant": ["only"], **dict.fromkeys(ODD, ODD)}
    network = BayesianNetwork(
        states, dict.fromkeys(ODD, ("constant",)), {"constant": [1], **dict.fromkeys(ODD, (row,))}
    )
    with pytest.warns(UserWarning, match="were changed|were padded"):
        back = read(kind, write(network, kind, tmp_path / "a"))
    assert len(back.edges) == len(ODD)
    assert all(back.cpt(name).iloc[0].tolist() == row.tolist() for name in back.variables[1:])
    assert kind != "xmlbif" or back.variables[1:7] == list(back.states["é"][:6]) == ODD[:6]


@each_format
def test_a_continuous_variable_is_refused_and_save_names_the_method(kind, tmp_path):
    network = BayesianNetwork({}, {}, {"age": [0, 1]}, continuous=["age"])
    with pytest.raises(ValueError, match="continuous variables: 'age'"):
        write(network, kind, tmp_path / "a")
    assert not list(tmp_path.iterdir())
    with pytest.warns(UserWarning, match=f"use to_{kind}"):
        network.save(tmp_path / f"a.{kind}")


@pytest.mark.parametrize(("kind", "suffix"), [("xmlbif", "bifxml"), ("net", "net"), ("xdsl", "xdsl")])
def test_both_directions_agree_with_pyagrum(kind, suffix, tmp_path):
    gum = pytest.importorskip("pyagrum")
    if kind == "xdsl" and tuple(map(int, gum.__version__.split(".")[:3])) > (3, 3, 1):
        pytest.skip("the order of this version's XDSL tables is unknown")
    for network in map(drawn, range(3)):
        # pyAgrum misreads XDSL tables with several parents, so that direction is left to pgmpy.
        path = write(network, kind, tmp_path / f"a.{suffix}")
        given = write(network, "net", tmp_path / "b.net") if kind == "xdsl" else path
        theirs, expected = gum.loadBN(str(given)), cells(network)
        assert agrum_cells(theirs, expected) == pytest.approx(expected, abs=1e-6)
        simple = {key: p for key, p in expected.items() if len(key[1]) < 3}
        direct = agrum_cells(gum.loadBN(str(path)), expected)
        assert {key: direct[key] for key in simple} == pytest.approx(simple, abs=1e-6)
        gum.saveBN(theirs, str(path))
        assert cells(read(kind, path)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("kind", ["xmlbif", "xdsl"])
def test_both_directions_agree_with_pgmpy(kind, tmp_path):
    files = pytest.importorskip("pgmpy.readwrite")
    for network in map(drawn, range(3)):
        path, expected = str(write(network, kind, tmp_path / "a")), cells(network)
        theirs = getattr(files, f"{kind.upper()}Reader")(path).get_model()
        found = {(child, states): theirs.get_cpds(child).get_value(**dict(states)) for child, states in expected}
        assert found == pytest.approx(expected)
        writer = getattr(files, f"{kind.upper()}Writer")(theirs)
        (getattr(writer, "write", None) or getattr(writer, f"write_{kind}"))(path)
        assert cells(read(kind, path)) == pytest.approx(expected, abs=1e-6)


@each_format
def test_line_ends_marks_and_accents(kind, tmp_path, parse):
    text = write(load_asia(), kind, tmp_path / "a").read_text().replace("smoke", "fumée").replace("yes", "sí")
    expected = parse(kind, text)
    assert expected.states["fumée"] == ("sí", "no")
    forms = ["\ufeff" + text, text.replace("\n", "\r\n"), text.replace("\n", "\r")]
    if kind != "net":
        forms += [text.replace("UTF-8", name).encode(name) for name in ("ISO-8859-1", "windows-1252", "UTF-16")]
    for form in forms:
        assert cells(parse(kind, form)) == cells(expected)
    with pytest.raises(ValueError, match="UTF-8"):
        parse(kind, text.encode("latin-1"))


@each_format
def test_a_mutated_file_gives_a_network_or_an_error_with_its_line(kind, tmp_path, parse):
    network, rng = load_asia(), np.random.default_rng(0)
    tokens = re.findall(r"[\w.]+|\s+|.", write(network, kind, tmp_path / "a").read_text())
    n_refused, expected = 0, sorted(cells(network).values())
    for _ in range(100):
        i, other = rng.integers(len(tokens)), rng.choice(tokens)
        changed = [[], [tokens[i], " ", tokens[i]], [other]][rng.integers(3)]
        text = "".join(tokens[:i] + changed + (tokens[i + 1 :] if rng.random() < 0.9 else []))
        try:
            back, message = parse(kind, text), None
        except ValueError as error:
            message = str(error)
        if message:
            assert re.search(r"file, line \d+: ", message)
            n_refused += 1
        elif kind != "net" or not re.fullmatch(r"[\d.]+", other):  # in NET, any number is a fair weight
            assert sorted(cells(back).values()) == expected
    assert 25 < n_refused < 100


def xdsl(nodes, rest=""):
    coin = '<cpt id="{}"><state id="h"/><state id="t"/><probabilities>.5 .5</probabilities></cpt>'
    return f"<smile><nodes>{coin.format('a')}{coin.format('b')}{nodes}</nodes>{rest}</smile>"


GATE = """<deterministic id="c"><state id="x"/><state id="y"/><parents>a b</parents>
<resultingstates>x y x x</resultingstates></deterministic>"""
NODE = 'node a { states = ("x" "y"); } '


def test_deterministic_nodes_and_unnamed_states(parse):
    assert parse("xdsl", xdsl(GATE)).cpt("c")["y"].to_dict() == {
        ("h", "h"): 0,
        ("h", "t"): 1,
        ("t", "h"): 0,
        ("t", "t"): 0,
    }
    for attributes, states in [
        ("subtype = number; state_values = (1 2.5);", ("1", "2.5")),
        ("subtype = interval; state_values = (0 1 infinity);", ("0 - 1", "1 - infinity")),
        ("subtype = boolean;", ("false", "true")),
    ]:
        text = f'discrete node a {{ states = ("" ""); {attributes} }} potential (a |) {{ data = (1 3); }}'
        assert parse("net", text).cpt("a").iloc[0].to_dict() == dict(zip(states, [0.25, 0.75]))


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        *(("xdsl", xdsl(f'<{tag} id="c"/>'), f"'c' is .*{tag}") for tag in ("noisyadder", "equation")),
        ("xdsl", xdsl("", '<dynamic><cpt id="a" order="1"/></dynamic>'), "'a' is .*dynamic"),
        ("xdsl", xdsl(GATE.replace("x y", "x z")), "'c', 'z' is not one of its states"),
        ("xdsl", xdsl(GATE, '<extensions><genie app="aGrUM 99"/></extensions>'), "aGrUM 99 wrote.*'c'"),
        ("xdsl", xdsl("").replace(".5 .5", ".5 .9"), "sum to 1.4"),
        ("xdsl", '<!DOCTYPE smile [<!ENTITY e "h">]>' + xdsl(""), "entity 'e'"),
        ("xdsl", '<!DOCTYPE smile SYSTEM "absent.dtd">' + xdsl("&e;"), "entity 'e'"),
        ("xdsl", '<?xml version="1.0" encoding="none"?>' + xdsl(""), "unknown encoding"),
        ("xmlbif", xdsl(""), "expected <BIF>, found <smile>"),
        ("xmlbif", '<BIF VERSION="0.5"><NETWORK/></BIF>', "version is 0.5"),
        (
            "xmlbif",
            '<BIF VERSION="0.3"><NETWORK><VARIABLE TYPE="utility"><NAME>u</NAME></VARIABLE></NETWORK></BIF>',
            "'u' is .*utility",
        ),
        ("net", "continuous node c {}", "'c' is .*continuous"),
        ("net", NODE + "potential (a) { model_data = (if (b == 1, 0, 1)); data = (1 1); }", "'a' is .*expression"),
        ("net", NODE + "potential (a) { }", "'a', expected 2 probabilities, found 0"),
        ("net", NODE + "potential (a) { data = (1e999 0); }", "sums to inf"),
        ("net", NODE + "potential (a) { data = (0,5 0,5); }", "found '0,5'"),
        ("net", NODE + NODE.replace(" a ", " b ") + "potential (a | b) {} potential (b | a) {}", "cycle"),
        (
            "net",
            "".join(NODE.replace(" a ", f" a{i} ") for i in range(41))
            + f"potential (a40 | {' '.join(f'a{i}' for i in range(40))}) {{}}",
            "'a40'.*the limit is",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_is_named(kind, content, message, parse):
    with pytest.raises(ValueError, match=message):
        parse(kind, content)


@needs_shared
def test_the_files_of_other_programs():
    dog = BayesianNetwork.from_bif(SAMPLES / "javabayes_dog_table.bif")
    assert cells(read("xmlbif", SAMPLES / "agrum_dog.bifxml")) == cells(dog)
    assert read("net", SAMPLES / "agrum_test1.net").cpt("C2").loc["State 2", "State 1"].tolist() == [7 / 12, 5 / 12]
    assert read("net", SAMPLES / "agrum_test2.net").cpt("Date_2").loc["A", "7.0"] == pytest.approx(0.233058, abs=1e-6)
    assert read("xdsl", SAMPLES / "pybn_CarProblem.xdsl").cpt("St").loc[("yes", "no"), "yes"] == 0.01
    for kind, name, message in [
        ("xmlbif", "cibn_dog-problem.xml", "early XMLBIF"),
        ("net", "ecorecipes_umbrella.net", "'Umbrella' is .*decision"),
        ("xdsl", "agrum_Pinball.xdsl", "'BusinessDecision' is .*decision"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(kind, SAMPLES / name)
