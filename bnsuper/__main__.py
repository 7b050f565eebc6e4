"""``python -m bnsuper`` compiles every kernel."""

import argparse

from ._precompile import precompile

if __name__ == "__main__":
    argparse.ArgumentParser("python -m bnsuper", description="Compile all of bnsuper's kernels now.").parse_args()
    precompile()
