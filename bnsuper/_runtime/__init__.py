"""Private: compiling, threads, progress and budgets."""

from ._notice import announce_compilation

announce_compilation()
