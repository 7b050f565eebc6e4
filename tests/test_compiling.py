"""Cold caches need new processes, so these tests use the two smallest kernels."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pytest

from bnsuper._runtime._helpers import count_helpers
from bnsuper._runtime._records import by_reference
from bnsuper._runtime._signatures import Job, listed

START = """
import os, sys, time, types, numba, numpy
sys.modules["bnsuper"] = types.ModuleType("bnsuper")
sys.modules["bnsuper"].__path__ = [os.path.abspath("bnsuper")]
from bnsuper._runtime import _ahead, _signatures
from bnsuper.data._encoding import _uses_all_levels
_ahead.count_helpers = lambda: 1

def arguments(dtype):
    return numpy.zeros(1, dtype), 1, numpy.zeros(1, bool)

def use(dtype):
    _uses_all_levels(*arguments(dtype))
"""


def start(program, cache, opening=START, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", opening + program],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"NUMBA_CACHE_DIR": str(cache)} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def run(program, cache, **environment):
    return start(program, cache, **environment).communicate()[0].strip()


def test_processes_that_start_cold_compile_a_kernel_once(tmp_path):
    processes = [start("use('int16'); print(len(_ahead.compiled))", tmp_path) for _ in range(2)]
    assert sorted(process.communicate()[0].strip() for process in processes) == ["0", "1"]


def test_a_helper_compiles_what_is_expected_and_ends_with_an_interrupt(tmp_path):
    program = """
from pathlib import Path
try:
    with _ahead.compiling_ahead():
        _ahead.expect(_signatures.Job("data._encoding._uses_all_levels", tuple(map(numba.typeof, arguments("int32")))))
        use("int16")
        (helper,) = _ahead._agenda.helpers._processes
        while helper.poll() is None and len(list(Path(os.environ["NUMBA_CACHE_DIR"]).rglob("*.nbc"))) < 2:
            time.sleep(0.05)
        use("int32")
        raise KeyboardInterrupt
except KeyboardInterrupt:
    print(len(_ahead.used), len(_ahead.compiled), helper.poll() is not None)
"""
    assert run(program, tmp_path) == "2 1 True"


def test_a_helper_that_cannot_start_is_no_failure_and_stale_files_go(tmp_path):
    program = """
from pathlib import Path
folder = Path(_uses_all_levels.stats.cache_path)
stale = ["_encoding._gone_v0123abcd-9.py311.1.nbc", "_encoding._gone_v0123abcd-9.py311.nbi", "_gone_v0123abcd.lock"]
foreign = ["notes.txt", "theirs.kernel-9.py311.nbi", "theirs.kernel-9.py311.1.nbc", "data_v20240101.lock"]
for name in stale + foreign:
    (folder / name).touch()
sys.executable = "no such program"
with _ahead.compiling_ahead():
    use("int16")
print([(folder / name).exists() for name in stale + foreign])
"""
    assert run(program, tmp_path) == str([False] * 3 + [True] * 4)


def test_a_path_object_in_sys_path_is_no_failure(tmp_path):
    program = """
from pathlib import Path
sys.path.append(Path("anywhere"))
with _ahead.compiling_ahead():
    use("int16")
    print(len(_ahead._agenda.helpers._processes))
"""
    assert run(program, tmp_path) == "1"


@pytest.mark.parametrize("is_warm", [False, True])
def test_a_lock_that_is_never_released_blocks_nothing(tmp_path, is_warm):
    if is_warm:
        run("use('int16')", tmp_path)
    program = f"""
import filelock, pathlib
from bnsuper._runtime._cache import lock_path
_ahead._WAIT_FOR_COMPILING = {1e9 if is_warm else 0.1}
folder = pathlib.Path(_uses_all_levels.stats.cache_path)
with filelock.FileLock(lock_path(folder, _uses_all_levels.py_func.__qualname__)):
    use("int16")
print(len(_ahead.compiled))
"""
    assert run(program, tmp_path) == ("0" if is_warm else "1")


@pytest.mark.parametrize(
    "program, n_helpers",
    [("python3.13t", 3), ("pythonw.exe", 3), ("Python", 3), ("qgis-bin.exe", 0), ("uwsgi_python311", 0), ("", 0)],
)
def test_only_python_itself_is_started_as_a_helper(monkeypatch, program, n_helpers):
    monkeypatch.setattr("joblib.cpu_count", lambda: 4)
    monkeypatch.setattr("multiprocessing.parent_process", lambda: None)
    monkeypatch.setattr(sys, "executable", program and os.path.join("bin", program))
    assert count_helpers() == n_helpers


def test_an_untried_numba_keeps_its_own_compiler(tmp_path):
    program = "import numba; numba.__version__ = '9.0.0'" + START + "use('int16'); print(len(_ahead.compiled))\n"
    program += "print('bnsuper._runtime._hooks' in sys.modules)"
    assert run(program, tmp_path, opening="").split() == ["1", "False"]


def test_a_disabled_jit_is_refused_by_name(tmp_path):
    assert "RuntimeError: bnsuper cannot run with NUMBA_DISABLE_JIT=1" in run(
        "use('int16')", tmp_path, NUMBA_DISABLE_JIT="1"
    )


def test_every_listed_signature_can_be_read():
    assert len(listed()) > len(listed("search.")) > 0
    assert [Job.read(line).write() for line in listed()] == listed()


@by_reference
class Inner(NamedTuple):
    flag: bool
    table: np.ndarray
    small: np.int32


@by_reference
class Outer(NamedTuple):
    first: float
    inner: Inner
    out: np.ndarray


def fill(outer):
    for i in range(len(outer.out)):
        outer.out[i] += outer.first * outer.inner.table[i, outer.inner.small] + outer.inner.flag


@pytest.mark.parametrize("flag", [False, True])
def test_a_record_reads_as_its_tuple_does(flag):
    table = np.random.default_rng(0).integers(9, size=(5, 6))[:, ::2]
    compiled, plain = (Outer(0.5, Inner(flag, table, np.int32(2)), np.ones(5)) for _ in range(2))
    numba.njit(_nrt=False)(fill)(compiled)
    fill(plain)
    assert compiled.out.tolist() == plain.out.tolist()
