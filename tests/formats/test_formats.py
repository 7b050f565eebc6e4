import contextlib
import datetime
import enum
import gzip
import json
import os
import re
import sys
import warnings
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bnsuper import BayesianNetwork
from bnsuper.datasets import load_asia
from tests import reference
from tests.problems import random_network, rngs

ASIA = load_asia()
STORED_V1 = Path(__file__).with_name("network_v1.json")
LABELS = [
    'é"\\\n',
    -(2**70),
    True,
    0.1,
    ("a", (1, 2.0, None)),
    b"\xff",
    Decimal("1.10"),
    datetime.date(2020, 1, 2),
    datetime.time(3, 4, 5),
    datetime.datetime(2020, 1, 2, 3, tzinfo=ZoneInfo("Asia/Tokyo")),
    datetime.timedelta(-1, 2, 3),
    pd.Timestamp("2020-06-01 00:00:00.000000001", tz=ZoneInfo("Europe/Paris")),
    pd.Timedelta(5, "ns"),
    pd.Period("2020Q3"),
    pd.Interval(-np.inf, 1.5),
    pd.Interval(0, 10, "left"),
]
EVERY_TYPE = BayesianNetwork(
    states={"label": LABELS, 7: ["no", "yes"], ("empty", 1): [], "last": [0, 1, 2]},
    parents={"last": [("empty", 1), 7]},
    tables={"label": [1 / 16] * 16, 7: [1 / 3, 2 / 3], ("empty", 1): [1], "last": [[0.1, 0.2, 0.7], [1, 1e-300, 0]]},
)
BY_HAND = """\
// a comment
network "two words" { property software x; }
variable rain { type discrete[2] { "no" "yes" }; property "position = (1, 2)"; }
variable grass { /* another
comment */ type discrete [ 3 ] { dry, damp, wet }; }
probability ( rain ) { table .8 0.2; }
probability ( grass | rain ) { %s }
"""


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("formats") / "network"


def tables_of(network):
    return [network.cpt(v).to_numpy().ravel().tolist() for v in network.variables]


def exactly(network):
    return repr((dict(network.states), dict(network.parents), tables_of(network)))


def renamed(network, names, states):
    name = dict(zip(network.variables, names))
    return BayesianNetwork(
        {name[v]: states[: len(listed)] for v, listed in network.states.items()},
        {name[v]: [name[u] for u in parents] for v, parents in network.parents.items()},
        {name[v]: network.cpt(v).to_numpy() for v in network.variables},
    )


def test_version_1_files_open_whole():
    """This file stands for what users have stored. It must never change."""
    assert exactly(BayesianNetwork.load(STORED_V1)) == exactly(EVERY_TYPE)


@given(rngs)
def test_json_round_trip(file, rng):
    names, states = ([LABELS[i] for i in rng.permutation(len(LABELS))] for _ in range(2))
    network = renamed(random_network(rng, 6)[0], names, states)
    network.save(file)
    assert exactly(BayesianNetwork.load(file)) == exactly(network)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "network.json"
    ASIA.save(path)
    with pytest.raises(TypeError, match="cannot be saved"):
        BayesianNetwork({"a": list(enum.Enum("Colour", "RED"))}, {}, {"a": [1]}).save(path)
    monkeypatch.setattr(os, "fsync", lambda _: open(tmp_path))  # noqa: SIM115
    with pytest.raises(OSError, match=r"network\.json"):
        EVERY_TYPE.save(path)
    assert exactly(BayesianNetwork.load(path)) == exactly(ASIA)
    assert list(tmp_path.iterdir()) == [path]


def test_truncated_newer_and_foreign_json(file):
    text = STORED_V1.read_text().rstrip()
    cases = [(text[:end], "truncated") for end in range(0, len(text), 7)]
    for content, message in [
        *cases,
        (text.replace('"version": 1', '"version": 6'), "newer.*Upgrade"),
        ("[]", "not written by"),
    ]:
        file.write_text(content)
        with pytest.raises(ValueError, match=message):
            BayesianNetwork.load(file)


@settings(max_examples=400)
@given(rngs)
def test_mutated_json_gives_an_error_or_the_same_numbers(file, rng):
    document = node = json.loads(STORED_V1.read_text())
    while True:
        key = list(node)[rng.integers(len(node))] if isinstance(node, dict) else rng.integers(len(node))
        if not isinstance(node[key], list | dict) or not node[key] or rng.random() < 0.1:
            break
        node = node[key]
    junk = [None, -1, 10**30, 0.5, "x", [], {}, [[]], {"tuple": 1}, float("nan")]
    if rng.random() < 0.3:
        del node[key]
    else:
        node[key] = junk[rng.integers(len(junk))]
    file.write_text(json.dumps(document))
    with contextlib.suppress(ValueError):
        for table in tables_of(BayesianNetwork.load(file)):
            assert any(np.allclose(table, old) for old in tables_of(EVERY_TYPE) if len(old) == len(table))


awkward = st.text('aA1e_-.%?да,;(){}|"/* <=\né漢', max_size=4) | st.sampled_from(
    ["network", "variable", "probability", "property", "type", "discrete", "default", "table", "0.5", "1-2", "1e5"]
)


@settings(max_examples=25)
@given(rngs, *[st.lists(awkward, min_size=4, max_size=4, unique=True)] * 2)
def test_bif_round_trip_here_and_in_pyagrum_and_pgmpy(file, rng, names, states):
    import pyagrum
    from pgmpy.readwrite import BIFReader

    network, path = renamed(random_network(rng, 4)[0], names, states), str(file.with_suffix(".bif"))
    with warnings.catch_warnings(record=True, action="always") as caught:
        network.to_bif(path)
    ours = BayesianNetwork.from_bif(path)
    kept = all(new[: len(old)] == old for old, new in zip(network.states.values(), ours.states.values()))
    assert any("were changed" in str(w.message) for w in caught) == (ours.variables != names or not kept)
    agrum, pgmpy = pyagrum.loadBN(path), BIFReader(path).get_model()
    rows = network.sample(5, random_state=0)
    for expected, codes in zip(np.exp(network.log_prob(rows)), rows.apply(lambda column: column.cat.codes).to_numpy()):
        code = dict(zip(ours.variables, codes.tolist()))
        assert np.exp(ours.log_prob([[ours.states[v][i] for v, i in code.items()]])) == pytest.approx([expected])
        cells = [agrum.cpt(v)[{u: code[u] for u in (v, *ours.parents[v])}] for v in code]
        assert np.prod(cells) == pytest.approx(expected, rel=1e-5)
        cells = [table.values[tuple(code[v] for v in table.variables)] for table in pgmpy.get_cpds()]
        assert np.prod(cells) == pytest.approx(expected)


def test_renamed_bif_labels_stay_readable(tmp_path):
    states = {"âge (years)": [pd.Interval(0, 10), "0_10", "<=50K", ">50K", -1]}
    with pytest.warns(UserWarning, match=re.escape("('(0, 10]', '0_10_2')")):
        BayesianNetwork(states, {}, dict.fromkeys(states, [0.2] * 5)).to_bif(tmp_path / "a.bif.gz")
    assert BayesianNetwork.from_bif(tmp_path / "a.bif.gz").states == {
        "age_years": ("0_10_2", "0_10", "le_50K", "gt_50K", "-1")
    }


@pytest.mark.filterwarnings("ignore:Names unfit")
def test_bif_keeps_what_others_read_and_spells_the_rest(tmp_path):
    import pyagrum
    from pgmpy.readwrite import BIFReader

    spelled = {"да": "da", "нет": "net", "größe": "grosse", "Łódź": "Lodz", "Αθήνα": "Athina", "はい": "hai"}
    spelled |= {"漢": "u6F22", "?": "question_mark", "≥5": "ge_5"} | {name: name for name in ("a.b", "a-b%", "1st?")}
    path = str(tmp_path / "a.bif")
    tables = dict.fromkeys(spelled, (1 / len(spelled),) * len(spelled))
    BayesianNetwork(dict.fromkeys(spelled, tuple(spelled)), {}, tables).to_bif(path)
    expected = dict.fromkeys(spelled.values(), tuple(spelled.values()))
    agrum, pgmpy = pyagrum.loadBN(path), BIFReader(path).get_model()
    assert BayesianNetwork.from_bif(path).states == expected
    assert {name: agrum.variable(name).labels() for name in agrum.names()} == expected
    assert {name: tuple(states) for name, states in pgmpy.states.items()} == expected


def test_a_default_that_fills_a_table_is_read_as_in_pgmpy(file):
    from pgmpy.readwrite import BIFReader

    ASIA.to_bif(file)
    file.write_text(re.sub(r"(\( lung \| smoke \) \{\n)[^}]*", r"\1 default .1, .3, .9, .7;\n", file.read_text()))
    ours, theirs = BayesianNetwork.from_bif(file).cpt("lung"), BIFReader(file).get_model().get_cpds("lung")
    assert ours.to_numpy().tolist() == theirs.values.T.tolist() == [[0.1, 0.9], [0.3, 0.7]]


@pytest.mark.parametrize("name", ["z.bif", "z.BIF.gz", "z.net", "z.xdsl", "z.xmlbif"])
def test_saving_under_the_name_of_another_format_warns(tmp_path, name):
    with pytest.warns(UserWarning, match=r"wrote JSON.*use (to_\w+)") as caught:
        ASIA.save(tmp_path / name)
    assert hasattr(ASIA, str(caught[0].message).split()[-1].rstrip("."))
    assert exactly(BayesianNetwork.load(tmp_path / name)) == exactly(ASIA)


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "body",
    [
        "(yes) 0.1, 0.3, 0.6; (no) 0.7, 0.2, 0.1;",
        "table 0.7 0.1 0.2 0.3 0.1 0.6;",
        "default 0.7 0.1 0.2 0.3 0.1 0.6;",
        "property a = 1, 2\n table 0.7 0.1 0.2 0.3 0.1 0.6; property b = {c} d",
        "default 7e-1, .2, .1; (yes) .1 .3 .6;",
    ],
)
def test_bif_dialects(file, start, newline, body):
    file.write_text(start + BY_HAND % body, encoding="utf-8", newline=newline)
    assert BayesianNetwork.from_bif(file).cpt("grass").to_numpy().tolist() == [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("(yes) 0.1, 0.3, 0.6;", r"no probabilities for \(no\)"),
        ("default 0.1, 0.3;", "expected 3 probabilities"),
        ("default 0.1, 0.3, 0.9;", "sum to 1.3"),
        ("default 1.1, -0.1, 0;", "expected a probability"),
        ("(maybe) 0.1, 0.3, 0.6;", "'maybe' is not a state of 'rain'"),
        ("(no) 1, 0, 0; (no) 1, 0, 0;", "given before"),
    ],
)
def test_malformed_bif_is_named_with_its_line(file, body, message):
    file.write_text(BY_HAND % body)
    with pytest.raises(ValueError, match=f"line 7: .*{message}"):
        BayesianNetwork.from_bif(file)


@settings(max_examples=400)
@given(rngs)
def test_mutated_bif_gives_an_error_or_the_same_network(file, rng):
    ASIA.to_bif(file)
    tokens = re.findall(r"[\w.]+|\s+|.", file.read_text())
    i = rng.choice([i for i, token in enumerate(tokens) if not token.isspace()])
    edits = [[], [tokens[i], " ", tokens[i]], [" ?! "], [rng.choice([";", "}", "(", '"', "/*", "-1", "0.77"])]]
    tokens[i : i + 1 if rng.random() < 0.8 else None] = edits[rng.integers(4)]
    file.write_text("".join(tokens))
    try:
        network, message = BayesianNetwork.from_bif(file), None
    except ValueError as error:
        network, message = None, str(error)
    assert (
        re.search(r"line \d+", message)
        if message
        else (network.edges, tables_of(network)) == (ASIA.edges, tables_of(ASIA))
    )


def test_a_truncated_gzip_file(tmp_path):
    (tmp_path / "a.bif.gz").write_bytes(gzip.compress(BY_HAND.encode())[:-20])
    with pytest.raises(ValueError, match="whole gzip"):
        BayesianNetwork.from_bif(tmp_path / "a.bif.gz")


@reference.each(
    "name",
    lambda: sorted(
        str(path.relative_to(reference.SHARED)) for path in reference.SHARED.glob("*/*.bif*") if ".bif" in path.suffixes
    ),
)
def test_published_files(name):
    network = BayesianNetwork.from_bif(reference.SHARED / name)
    assert np.isfinite(network.log_prob(network.sample(20, random_state=0))).all()
    if "dog" in name:
        assert network.cpt("hear-bark").loc["false", "true"] == 0.01


@given(rngs)
def test_other_libraries_keep_isolated_variables_and_tables(rng):
    network, _, dag, tables = random_network(rng, 5)
    graph, model = network.to_networkx(), network.to_pgmpy()
    assert list(graph) == list(model) == network.variables
    assert set(graph.edges) == set(model.edges) == set(network.edges)
    for v, table in enumerate(tables):
        assert model.get_cpds(v).variables == [v, *dag[v]]
        assert np.moveaxis(model.get_cpds(v).values, 0, -1) == pytest.approx(table)


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "networkx", None)
    with pytest.raises(ImportError, match="pip install networkx"):
        ASIA.to_networkx()
