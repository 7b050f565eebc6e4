import os
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
import sys, types, numba, numpy
from bnsuper.data._encoding import _uses_all_levels
{setup}
numba.njit(lambda: 0)()
print("ready", file=sys.stderr)
for dtype in ("int16", "int32"):
    _uses_all_levels(numpy.zeros(1, dtype), 1, numpy.zeros(1, bool))
"""
TERMINAL = "sys.stderr.isatty = lambda: True"
NOTEBOOK = "sys.modules['IPython'] = types.SimpleNamespace(get_ipython=lambda: types.SimpleNamespace(kernel=1))"


def count_notices(setup, cache):
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM.format(setup=setup)],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"NUMBA_CACHE_DIR": str(cache), "NUMBA_DISABLE_JIT": "0"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert run.stderr.startswith("ready")
    return run.stderr.count("is compiling")


def test_a_terminal_is_told_once_and_not_of_cached_kernels(tmp_path):
    assert [count_notices(TERMINAL, tmp_path) for _ in range(2)] == [1, 0]


@pytest.mark.parametrize(("setup", "expected"), [(NOTEBOOK, 1), ("", 0)], ids=["notebook", "log"])
def test_a_notebook_is_told_and_a_log_is_not(setup, expected, tmp_path):
    assert count_notices(setup, tmp_path) == expected
