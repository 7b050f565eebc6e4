"""Files as other programs and people really write them."""

import itertools
import math
from xml.sax.saxutils import escape

import numpy as np
import pytest

from bnsuper import BayesianNetwork

FILES = {
    "net": """net { }
node a { label = "A"; states = ("very low" "high"); }
node b { states = ("x" "y"); }
potential (a) { data = (0.25 0.75); }
potential (b | a) { data = ((0.1 0.9) (0.8 0.2)); }
""",
    "bif": """network "N" { }
variable a { property label = "A"; type discrete [2] { "very low", "high" }; }
variable b { type discrete [2] { x, y }; }
probability (a) { table 0.25 0.75; }
probability (b | a) { ("very low") 0.1 0.9; (high) 0.8 0.2; }
""",
    "xmlbif": """<BIF VERSION="0.3"><NETWORK>
<VARIABLE><NAME>a</NAME><OUTCOME>very low</OUTCOME><OUTCOME>high</OUTCOME></VARIABLE>
<VARIABLE><NAME>b</NAME><OUTCOME>x</OUTCOME><OUTCOME>y</OUTCOME></VARIABLE>
<DEFINITION><FOR>a</FOR><TABLE>0.25 0.75</TABLE></DEFINITION>
<DEFINITION><FOR>b</FOR><GIVEN>a</GIVEN><TABLE>0.1 0.9 0.8 0.2</TABLE></DEFINITION>
</NETWORK></BIF>""",
    "xdsl": """<smile><nodes>
<cpt id="a"><state id="very low"/><state id="high"/><probabilities>0.25 0.75</probabilities></cpt>
<cpt id="b"><state id="x"/><state id="y"/><parents>a</parents><probabilities>0.1 0.9 0.8 0.2</probabilities></cpt>
</nodes></smile>""",
}
each_text_format = pytest.mark.parametrize("kind", ["net", "bif"])


@pytest.fixture
def parse(tmp_path):
    def parse(kind, text, encoding="utf-8"):
        (tmp_path / "file").write_bytes(text.encode(encoding))
        return getattr(BayesianNetwork, f"from_{kind}")(tmp_path / "file")

    return parse


@each_text_format
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", " // København\n"),
        ("\n", '\r\n/// a " and a }\r\n'),
        ("0.1 ", "0.1// 0.5\n"),
        ("0.1 ", "0.1/* 0.5\n% é */"),
        ('"A"', '"Größe"'),
        ('"A"', '"one;\n% two // }\nthree"'),
        ('"N"', '"é\nN"'),
        ('"A"', '"a/* b"'),
        ("very low", "very\r\n    low"),
    ],
)
def test_comments_and_strings_change_nothing(kind, old, new, parse):
    network = parse(kind, FILES[kind].replace(old, new), "latin-1")
    assert network.cpt("b")["x"].to_dict() == {"very low": 0.1, "high": 0.8}


def test_comment_signs_in_net(parse):
    network = parse("net", "% Søren /*\n" + FILES["net"].replace("high", "5% // a/*b"), "latin-1")
    assert network.states["a"] == ("very low", "5% // a/*b")
    with pytest.raises(ValueError, match="line 2: a comment is never closed"):
        parse("net", FILES["net"].replace('"A"', '"A" /* '))
    with pytest.raises(ValueError, match=r"line 4: .*'b' has no states"):
        parse("net", FILES["net"].replace('"A"', '"A\nB"').replace('"x" "y"', ""))


@each_text_format
@pytest.mark.parametrize(("encoding", "line"), [("latin-1", 2), ("utf-16", 1), ("utf-16-le", 1)])
def test_a_name_in_another_encoding_is_refused(kind, encoding, line, parse):
    with pytest.raises(ValueError, match=f"line {line}: .*Save the file as UTF-8"):
        parse(kind, FILES[kind].replace("high", "élevé"), encoding)


@pytest.mark.parametrize("kind", FILES)
def test_a_row_of_zeros_becomes_uniform(kind, parse):
    with pytest.warns(UserWarning, match=r"made uniform in the tables of 'b'\.") as caught:
        network = parse(kind, FILES[kind].replace("0.1 0.9", "0.0 0"))
    assert [warning.filename for warning in caught] == [__file__]
    assert network.cpt("b").to_numpy().tolist() == [[0.5, 0.5], [0.8, 0.2]]


@pytest.mark.parametrize(
    ("written", "label"),
    [
        ("'very low'", "very low"),
        ("'a,b'", "a,b"),
        ("'?'", "?"),
        (r"'5\%'", "5%"),
        (r"'a\tb\\n'", "a\tb\\n"),
        (r"'\'(-inf-2.5]\''", "'(-inf-2.5]'"),
        ("'All'", "'All'"),
        ("'a' or 'b'", "'a' or 'b'"),
    ],
)
def test_the_quotes_of_weka_are_removed(written, label, parse):
    written = escape(written, {"'": "&apos;"})
    network = parse("xmlbif", FILES["xmlbif"].replace("very low", written).replace(">a<", f">{written}<"))
    assert (network.states[label], network.edges) == ((label, "high"), [(label, "b")])


def test_quotes_that_weka_did_not_add_stay(parse, tmp_path):
    assert parse("xmlbif", FILES["xmlbif"].replace("high", "'so so'")).states["a"] == ("very low", "'so so'")
    BayesianNetwork({"'a b'": ["'c d'", "e"]}, {}, {"'a b'": [0.5, 0.5]}).to_xmlbif(tmp_path / "ours")
    assert BayesianNetwork.from_xmlbif(tmp_path / "ours").states == {"'a b'": ("'c d'", "e")}


def words(values):
    return " ".join(map(str, values))


def noisy_max(sizes, n_states, strengths, parameters):
    def states(count):
        return "".join(f'<state id="s{i}"/>' for i in range(count))

    roots = "".join(
        f'<cpt id="p{i}">{states(size)}<probabilities>{words([1 / size] * size)}</probabilities></cpt>'
        for i, size in enumerate(sizes)
    )
    given = f"<parents>{words(f'p{i}' for i in range(len(sizes)))}</parents>" if sizes else ""
    given += f"<strengths>{strengths}</strengths>" if strengths else ""
    node = f'<noisymax id="c">{states(n_states)}{given}<parameters>{parameters}</parameters></noisymax>'
    return f"<smile><nodes>{roots}{node}</nodes></smile>"


@pytest.mark.parametrize(
    ("strengths", "absent"), [("", [0.072, 0.18, 0.36, 0.9]), ("1 0 0 1", [0.36, 0.9, 0.072, 0.18])]
)
def test_a_leaky_noisy_or_by_hand(strengths, absent, parse):
    network = parse("xdsl", noisy_max([2, 2], 2, strengths, ".8 .2 0 1 .6 .4 0 1 .1 .9"))
    assert network.cpt("c")["s1"].tolist() == pytest.approx(absent)


@pytest.mark.parametrize("sizes", [[], [3], [4, 2, 3]])
def test_noisy_max_is_the_strongest_of_independent_draws(sizes, parse):
    rng = np.random.default_rng(0)
    orders = [np.roll(range(size), 1).tolist() for size in sizes]  # beyond two states, not their own inverses
    effects = [[*rng.dirichlet([1] * 3, size - 1).tolist(), [0, 0, 1]] for size in sizes]
    leak = [0.1, 0.2, 0.7]
    parameters = words(itertools.chain(*itertools.chain(*effects), leak))
    table = parse("xdsl", noisy_max(sizes, 3, words(itertools.chain(*orders)), parameters)).cpt("c").to_numpy()
    for row, configuration in zip(table, itertools.product(*map(range, sizes)), strict=True):
        causes = [leak, *(rows[order.index(state)] for rows, order, state in zip(effects, orders, configuration))]
        expected = [0, 0, 0]
        for draws in itertools.product(range(3), repeat=len(causes)):
            expected[min(draws)] += math.prod(cause[draw] for cause, draw in zip(causes, draws))
        assert row == pytest.approx(expected)


@pytest.mark.parametrize(
    ("sizes", "strengths", "parameters", "message"),
    [
        ([2], "0", ".8 .2 0 1 0 1", "expected 2 strengths"),
        ([2], "1 1", ".8 .2 0 1 0 1", "strengths of 'p0'"),
        ([2], "0 1", ".8 .2 0 1", "expected 6 probabilities"),
        ([2], "0 1", "0 1 .8 .2 0 1", "weakest state of 'p0'"),
        ([2], "0 1", ".8 .2 0 1 0 0", "sum to 0"),
        ([2] * 40, "", ".8 .2 0 1 " * 40 + "0 1", "the limit is"),
    ],
    ids=range(6),
)
def test_a_noisy_max_that_cannot_be_expanded_is_named(sizes, strengths, parameters, message, parse):
    with pytest.raises(ValueError, match=f"line 1: .*'c'.*{message}"):
        parse("xdsl", noisy_max(sizes, 2, strengths, parameters))
