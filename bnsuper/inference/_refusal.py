"""The error for a row on which exact inference would need too many cells."""

from .._utils._limits import MAX_INFERENCE_CELLS


def too_large(n_cells: float) -> ValueError:
    return ValueError(
        f"Exact inference needs at least {n_cells:,.0f} cells for one row, and the limit is {MAX_INFERENCE_CELLS:,}. "
        "The cost lies in the unknown ancestors of the variables that are known or asked for, so evidence far down "
        "the network can raise it. Leave out such evidence, give those ancestors, or use a network with fewer edges. "
        "Or let query, marginals or predict_proba estimate the answer by sampling: pass n_samples=100_000."
    )
