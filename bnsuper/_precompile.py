"""Compiling every kernel ahead of time."""

from ._runtime._ahead import compile_unless_taken, compiling_ahead, expect
from ._runtime._progress import progress_bar
from ._runtime._signatures import Job, listed


def precompile(*, verbose: int = 1) -> None:
    """Compile all of bnsuper's kernels now, on all processors, so that no later call has to.

    They are kept on disk for every later process. Run this, or ``python -m bnsuper``, when you build a container
    or set up a cluster. :ref:`first-fit` says where they are kept.

    Parameters
    ----------
    verbose : int, default=1
        Whether to show a progress bar.

    Examples
    --------
    >>> import bnsuper
    >>> bnsuper.precompile()  # doctest: +SKIP
    """
    lines = sorted(listed(), key=len, reverse=True)  # kernels with many arguments take longest
    with compiling_ahead(), progress_bar(verbose, "Compiling", "kernels", len(lines)) as progress:
        expect(*map(Job.read, lines))
        left_to_others = []
        for line in lines:
            if not compile_unless_taken(line):
                left_to_others.append(line)
            else:
                progress.advance()
        for line in left_to_others:
            Job.read(line).compile()
            progress.advance()
