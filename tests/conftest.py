import re

import pytest
from hypothesis import HealthCheck, Phase, settings

from bnsuper._runtime import _ahead, _signatures

SIGNATURES = pytest.StashKey()

# Examples come from seeds, which shrinking cannot simplify.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--signatures",
        choices=["write", "check"],
        help="write: list the kernels that the tests use. check: fail if any is compiled, as after precompile().",
    )


def our_own(jobs):
    """Tests have kernels and states of their own, which the package cannot list."""
    return sorted(line for line in (job.write() for job in jobs) if not re.search(r'"(tests\.|test_)', line))


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    node.config.stash.setdefault(SIGNATURES, set()).update(node.workeroutput["signatures"])


def pytest_sessionfinish(session):
    config = session.config
    mode = config.getoption("signatures")
    lines = our_own({"write": _ahead.used, "check": _ahead.compiled}.get(mode, ()))
    if hasattr(config, "workeroutput"):
        config.workeroutput["signatures"] = lines
        return
    lines = sorted({*lines, *config.stash.get(SIGNATURES, ())})
    if mode == "write":
        _signatures.LISTING.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    elif lines:
        print("\nCompiled in spite of precompile(). Run pytest --signatures=write.", *lines, sep="\n")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
