import ast
import inspect
import shutil
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import bnsuper
from bnsuper._runtime._cache import fingerprint

ROOT = Path(bnsuper.__file__).parent
LAYERS = [
    ["_utils"],
    ["_runtime"],
    ["_graphs", "data"],
    ["stats"],
    ["models"],
    ["formats", "inference", "scores", "independence"],
    ["parameters"],
    ["search", "network"],
    ["learning"],
    ["metrics", "datasets", "graph", "series"],
    ["estimators"],
    ["causal"],
]
HEIGHT = {folder: height for height, folders in enumerate(LAYERS) for folder in folders}


def imports_of(path):
    package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from [module] if node.module else (f"{module}.{alias.name}" for alias in node.names)


IMPORTS = {
    path.relative_to(ROOT.parent).with_suffix("").parts: [tuple(name.split(".")) for name in imports_of(path)]
    for path in ROOT.glob("*/**/*.py")
}


def test_imports_run_downwards():
    for (_, own, *_), imported in IMPORTS.items():
        for top, *inner in imported:
            assert top != "bnsuper" or inner[0] == own or HEIGHT[inner[0]] < HEIGHT[own], (own, inner)
            assert own not in ("search", "scores", "independence", "stats") or top not in ("pandas", "sklearn"), own


@pytest.mark.parametrize("end", [None, -1], ids=["modules", "folders"])
def test_imports_form_no_cycle(end):
    order = TopologicalSorter()
    for module, imported in IMPORTS.items():
        order.add(module[:end], *({name[:end] for name in imported if name in IMPORTS} - {module[:end]}))
    assert len(list(order.static_order())) > len(HEIGHT)


def test_the_kernel_cache_is_keyed_on_every_source_that_a_kernel_can_see(tmp_path):
    def key_after_editing(name):
        copy = shutil.copytree(ROOT, tmp_path / name / "bnsuper", ignore=shutil.ignore_patterns("__pycache__"))
        (edited,) = copy.rglob(name)
        edited.write_bytes(edited.read_bytes() + b"\n")
        return fingerprint(copy / "scores" / "_likelihood.py")

    key = fingerprint(ROOT / "scores" / "_likelihood.py")
    assert key_after_editing("_intrinsics.py") != key != key_after_editing("_limits.py")
    assert key_after_editing("_asia.py") == key


@pytest.mark.parametrize("module", [bnsuper, bnsuper.causal, bnsuper.datasets, bnsuper.graph, bnsuper.metrics])
def test_every_public_name_has_an_example(module):
    public = [getattr(module, name) for name in module.__all__]
    assert not [value for value in public if callable(value) and ">>>" not in inspect.getdoc(value)]
