"""Docstring entries that several estimators share."""

from textwrap import indent
from typing import TypeVar

Class = TypeVar("Class", bound=type)

_ENTRIES = {
    "mmpc_parameters": """\
alpha : float, default=0.05
    The significance level of the independence tests, in (0, 1]. Higher keeps more edges.
max_conditioning_size : int or None, default=3
    The most variables that a test conditions on. None, no limit, is the paper's setting.
min_samples_per_cell : float, default=5
    A test with fewer rows per cell, or per parameter of its strata, is not run, and dependence is
    assumed. Fisher's z, for continuous columns alone, has no cells.
degrees_of_freedom : {"adjusted", "effective"}, default="adjusted"
    Those of the G² test leave out empty rows and columns, or else all empty cells. The latter is
    the paper's setting, and keeps more edges where tables are sparse.
symmetry : {"and", "or"}, default="and"
    Keep an edge if both its ends chose it, or if either did, which misses fewer true edges.
max_degree : int or None, default=None
    Withdraw the weakest edges until no variable has more than this many.
max_tests : "auto", int or None, default="auto"
    After this many tests, a variable is conditioned only on its newest and its five strongest
    neighbours, and after twice as many it takes no more. ``"auto"`` is generous where few variables
    need many tests. None, no limit, is the paper's setting.""",
    "solver_parameters": """\
solver : {"auto", "dp", "ilp", "order"}, default="auto"
    ``"dp"`` is the paper's dynamic program, which refuses what would not fit in memory. ``"ilp"``
    is branch-and-cut. ``"auto"`` picks the faster of the two for each part of the problem.
    ``"order"`` is a heuristic search over orderings, which proves nothing.
max_time : float or None, default=60.0
    Seconds for the whole fit, apart from one hill climb with plain models. When they run out, the result
    is the best DAG found, with a ``ConvergenceWarning``.""",
    "time_parameter": """\
max_time : float or None, default=None
    Seconds for the whole fit, apart from one hill climb with plain models. When they run out, the result
    is the best DAG found, with a ``ConvergenceWarning``.""",
    "search_parameters": """\
criterion : {"bic", "bayes", "aic", "bdeu", "k2", "bge"}, default="bic"
    The score to maximise. BDeu and K2 need discrete columns, and BGe continuous ones.
local_models : {"plain", "auto"}, default="plain"
    {local_models}
{score_parameters}""",
    "local_models": """\
How a variable may depend on its parents. ``"plain"`` is a table, which sees a measurement in bins, or a
linear regression. ``"auto"`` gives each family the :ref:`kind of model <local-models>` that scores best.
BDeu, K2 and BGe are always plain.""",
    "score_parameters": """\
edge_penalty : "auto" or float, default="auto"
    What each edge costs, in natural logs. ``"auto"`` is the log of the number of columns under
    ``"bayes"``, and otherwise 0. On a long table, ``local_models="auto"`` may add to it.
equivalent_sample_size : float, default=1.0
    The weight of the BDeu prior, in that criterion and in the tables of ``network_``.
    ``"bayes"`` has a prior of its own for both.
max_parents : int or None, default=None
    The most parents that a variable may have.
random_state : int, RandomState or None, default=None
    Seeds the random choices of the search and of structural EM. None acts as a fixed seed.""",
    "table_parameters": """\
categories : "auto", list or dict, default="auto"
    The states of each column: those that occur, a list for every column, or a dict of lists for
    some columns.
continuous : "auto", None or list
    The continuous columns, as labels, positions or a mask. ``"auto"`` takes numbers, durations and dates
    with over 20 distinct values, and numbers with fractions and over 2. None follows any earlier step of a
    Pipeline. Otherwise it does the same, but in a table without fractions it keeps :ref:`codes <continuous>`
    that count up from 0 or 1 as labels.
knowledge : Knowledge or None, default=None
    Edges that must or must not be there. It also binds every later step of a Pipeline.
n_jobs : int or None, default=None
    The number of threads; -1 means all processors. It does not change the result.""",
    "common_parameters": """\
{table_parameters}
verbose : int, default=0
    If not 0, show progress bars.""",
    "unit": """\
unit : label, default=None
    The column, or level of the index, that tells patients, schools or sites apart, if each has several rows. It is
    no variable of the graph, so positions in ``continuous`` and ``categories`` skip it. See :doc:`/units`.""",
    "search_attributes": """\
network_ : BayesianNetwork
    The DAG with its probability tables.
adjacency_matrix_ : ndarray of bool, shape (n_features, n_features)
    Entry ``[i, j]`` means i → j.
edges_ : list of pairs
    The (parent, child) pairs, as column labels.
network_score_ : float
    The criterion on the training data, in natural logs. With missing values it is the criterion
    expected over them, as the last step of structural EM estimated it.
superstructure_ : ndarray of bool, shape (n_features, n_features), or None
    The super-structure that was searched, or None if there was none.""",
    "common_attributes": """\
categories_ : list of ndarray
    The states of each column; none for a continuous one.
is_continuous_ : ndarray of bool, shape (n_features,)
    Which columns were read as continuous.
n_features_in_ : int
    The number of columns.
feature_names_in_ : ndarray of str
    The column labels, if they are all strings.""",
}


def _expand(text: str) -> str:
    lines = []
    for line in text.splitlines():
        entry = _ENTRIES.get(line.strip()[1:-1])
        lines.append(line if entry is None else indent(_expand(entry), line[: line.index("{")]))
    return "\n".join(lines)


def with_shared_docs(cls: Class) -> Class:
    """Replace each line ``{name}`` of the class's docstring with that entry."""
    cls.__doc__ = _expand(cls.__doc__ or "")
    return cls
