"""Private: compiling, threads, progress and budgets."""
