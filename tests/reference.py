"""The reference answers and real tables in ../shared. Tests that need them skip where it is absent."""

import csv
import runpy
from functools import cache
from pathlib import Path

import pytest

from bnsuper.datasets import fetch_network

SHARED = Path(__file__).resolve().parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the reference material in ../shared is absent")


def each(name, values):
    """Parametrize over values found in ../shared, or skip."""
    return lambda test: needs_shared(
        pytest.mark.parametrize(name, values() if SHARED.is_dir() else [None], ids=str)(test)
    )


def each_row(table):
    return each("row", lambda: list(csv.DictReader((SHARED / "reference" / table).read_text().splitlines())))


@cache
def network(name):
    return fetch_network(name, SHARED / "networks", download_if_missing=False)


@cache
def sample(name, n_rows=5000, seed=1):
    if not (SHARED / "networks" / f"{name}.bif.gz").exists():
        return runpy.run_path(str(SHARED / "tools" / "sample_continuous.py"))["sample"](name, int(n_rows), int(seed))[0]
    draw = runpy.run_path(str(SHARED / "tools" / "sample.py"))["sample"]
    return draw(name, int(n_rows), int(seed)).astype("category")


def sample_of(row):
    return sample(row["network"], row["rows"], row["seed"])
