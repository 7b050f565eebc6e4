"""The fitted model as users meet it. Each method documents its work, and delegates it."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, Self, overload

import pandas as pd

from .._graphs._arguments import as_dag
from .._utils._checks import check_equivalent_sample_size, check_option, require
from .._utils._files import read_bytes, replace_file, write_text
from .._utils._typing import Array, Label
from .._utils._warnings import warn
from ..data._columns import as_table
from ..data._design import read_design
from ..data._encoding import encode
from ..formats._bif_reader import read_bif
from ..formats._bif_writer import write_bif
from ..formats._json import read_json, write_json
from ..formats._net import read_net, write_net
from ..formats._xdsl import read_xdsl, write_xdsl
from ..formats._xmlbif import read_xmlbif, write_xmlbif
from ..parameters._completions import fit_with_gaps
from ..parameters._latent import fit_hidden
from ..scores._criteria import LOCAL_MODELS, Criterion
from . import _by_family, _distributions, _exchange, _queries, _scoring
from ._building import build, from_description
from ._counterfactual import counterfactual
from ._declared import check_hidden, with_hidden
from ._drawing import Drawing, Style, dag_to_dot, svg_unasked
from ._family_plot import plot_family
from ._labelled import Labelled
from ._subnetwork import Subnetwork
from ._update import update

_FOREIGN_SUFFIXES = {".bif": "bif", ".net": "net", ".xdsl": "xdsl", ".xmlbif": "xmlbif", ".bifxml": "xmlbif"}


class BayesianNetwork:
    """A DAG, and for each variable a model of how it depends on its parents.

    The searches give one as ``network_``, and `describe` lists its models. One that you write by hand has a
    probability table for each discrete variable, and linear regressions for each continuous one. It does not change
    once built.

    Parameters
    ----------
    states : dict
        Each variable's states. The order of the keys is the order of the variables. A continuous
        variable has ``()``, or is left out and then comes last.
    parents : dict
        Each variable's parents. A variable left out has none.
    tables : dict
        Each variable's probabilities, with an axis for each parent and a last one for itself, or
        with one row for each configuration of the parents, the last parent varying fastest. A
        frame like those of `cpt`, or a Series, is aligned by its labels. A continuous parent
        counts by its bins. For a continuous variable the axes are its discrete parents alone, and
        the last holds the intercept, a slope for each continuous parent, and the standard deviation.
    continuous : list, default=()
        The labels of the continuous variables.
    cuts : dict, default=None
        For each continuous parent of a discrete variable, the rising numbers that part its bins. A
        value on a cut is in the bin below.

    Examples
    --------
    >>> from bnsuper import BayesianNetwork
    >>> network = BayesianNetwork(
    ...     states={"rain": ["no", "yes"], "grass": ["dry", "wet"]},
    ...     parents={"grass": ["rain"]},
    ...     tables={"rain": [0.8, 0.2], "grass": [[0.9, 0.1], [0.2, 0.8]]},
    ... )
    >>> network.edges
    [('rain', 'grass')]
    >>> mixed = BayesianNetwork(
    ...     states={"age": (), "ill": ["no", "yes"], "pulse": ()},
    ...     parents={"ill": ["age"], "pulse": ["ill", "age"]},
    ...     tables={"age": [50, 10], "ill": [[0.9, 0.1], [0.6, 0.4]], "pulse": [[60, 0.1, 5], [70, 0.2, 8]]},
    ...     continuous=["age", "pulse"],
    ...     cuts={"age": [50]},
    ... )
    >>> mixed.query("ill").round(2).to_dict()
    {'no': 0.75, 'yes': 0.25}
    """

    def __init__(
        self,
        states: Mapping[Any, Sequence[Any]],
        parents: Mapping[Any, Sequence[Any]],
        tables: Mapping[Any, Any],
        *,
        continuous: Iterable[Any] = (),
        cuts: Mapping[Any, Sequence[float]] | None = None,
    ) -> None:
        self._core = build(states, parents, tables, continuous, cuts)

    @classmethod
    def _around(cls, core: Labelled) -> Self:
        network = cls.__new__(cls)
        network._core = core
        return network

    @classmethod
    def from_data(
        cls,
        X: Any,
        graph: Any,
        *,
        hidden: Mapping[Any, Any] | None = None,
        local_models: str = "plain",
        smoothing: str | None = "bdeu",
        equivalent_sample_size: float = 1.0,
        categories: Any = "auto",
        continuous: Any = None,
        sample_weight: Any = None,
        interventions: Any = None,
    ) -> Self:
        """Estimate the tables of a given DAG.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Every column becomes a variable. Missing values are handled by EM.
        graph : graph
            A DAG in any of the :ref:`forms of a graph <graph-arguments>`.
        hidden : dict, default=None
            The :doc:`hidden variables </hidden>` of ``graph``, which X lacks. Give each a list of states, their
            number, or ``()`` for a measurement. They follow the columns among the variables. A measurement gets a
            mean of 0 and a deviation of 1. The first child of each rises with it, or with the order of its states.
        local_models : {"plain", "auto"}, default="plain"
            With ``"auto"``, each family gets the :ref:`kind of model <models-in-a-network>` that scores best: by the
            ``"bayes"`` criterion if that is the ``smoothing``, and otherwise by BIC.
        smoothing : {"bdeu", "bayes"} or None, default="bdeu"
            The prior whose posterior means are the tables. That of the ``"bayes"`` criterion adapts its
            weight to each table. None gives maximum likelihood: plain frequencies, with zeros, and a uniform
            row for a configuration of the parents that never occurs. Gaps are still filled by smoothed tables.
        equivalent_sample_size : float, default=1.0
            The weight of the BDeu prior.
        categories : "auto", list or dict, default="auto"
            The states of the columns, as for the estimators.
        continuous : "auto", list or None, default=None
            Which columns are continuous, as for the estimators.
        sample_weight : array of shape (n_samples,), default=None
            How many rows each row :ref:`counts as <weights>`.
        interventions : table of bool, shape (n_samples, n_features), default=None
            True where a value was :ref:`set by an experiment <experiments>`, not observed.

        Returns
        -------
        BayesianNetwork

        Examples
        --------
        >>> from bnsuper import BayesianNetwork
        >>> BayesianNetwork.from_data([["a", 0], ["a", 1], ["b", 1]], [(0, 1)]).parents[1]
        (0,)
        """
        check_equivalent_sample_size(equivalent_sample_size)
        check_option("local_models", local_models, LOCAL_MODELS)
        if smoothing is not None:
            check_option("smoothing", smoothing, ("bdeu", "bayes"))
        table = as_table(X)
        data = encode(table, categories, continuous, read_design(table, sample_weight, interventions))
        n_columns, data = len(data.labels), data if hidden is None else with_hidden(data, hidden)
        dag, unseen = as_dag(graph, data.labels, "graph"), range(n_columns, len(data.labels))
        for remark in data.remarks:
            warn(remark)
        criterion = Criterion("bayes" if smoothing == "bayes" else "bic", local_models=local_models)
        prior = equivalent_sample_size if smoothing == "bdeu" else smoothing or 0
        if unseen:
            check_hidden(dag, data.dataset, data.labels, unseen)
            model = fit_hidden(dag, data.dataset, unseen, data.labels, prior, criterion)
        else:
            model = fit_with_gaps(dag, data.dataset, data.labels, prior, criterion)
        states, settled = dict(zip(data.labels, data.states)), data.dataset.settled_edges(dag)
        return cls._around(Labelled(states, dag, model, settled, data.dtypes, hidden=unseen))

    def update(
        self, X: Any, prior_size: float | None = None, *, sample_weight: Any = None, interventions: Any = None
    ) -> Self:
        """Return a new network, which weighs this one's parameters against some rows. The graph stays the same.

        Tables and linear regressions add the rows to their sums, so two batches give what one would. Other models
        keep their form, and the numbers in them move. States that are new are added. See :ref:`updating`.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            A frame is matched by label, and an array by position. Gaps and absent columns are handled by EM.
        prior_size : float, default=None
            How many rows this network's parameters are worth. None means the rows that it was fitted to and updated
            with. A network that was written by hand, or read from another program's file, needs a number.
        sample_weight : array of shape (n_samples,), default=None
            How many rows each row :ref:`counts as <weights>`.
        interventions : table of bool, shape (n_samples, n_features), default=None
            True where a value was :ref:`set by an experiment <experiments>`, not observed.

        Returns
        -------
        BayesianNetwork

        Examples
        --------
        >>> from bnsuper import BayesianNetwork
        >>> expert = BayesianNetwork({"rain": ["no", "yes"]}, {}, {"rain": [0.8, 0.2]})
        >>> expert.update([["yes"]] * 10, prior_size=30).query("rain").round(2).to_dict()
        {'no': 0.6, 'yes': 0.4}
        """
        return self._around(update(self._core, X, prior_size, sample_weight, interventions))

    @property
    def variables(self) -> list[Label]:
        """The labels of the variables, in column order."""
        return list(self._core.labels)

    @property
    def continuous(self) -> list[Label]:
        """The labels of the continuous variables, in column order."""
        return self._core.continuous

    @property
    def hidden(self) -> list[Label]:
        """The labels of the variables that no row of the fit knew."""
        return [self._core.labels[position] for position in sorted(self._core.hidden)]

    @property
    def states(self) -> Mapping[Label, tuple[Any, ...]]:
        """Each variable's states. A continuous one has none."""
        return MappingProxyType(self._core.states)

    @property
    def parents(self) -> Mapping[Label, tuple[Label, ...]]:
        """Each variable's parents."""
        return MappingProxyType(self._core.parents)

    @property
    def edges(self) -> list[tuple[Label, Label]]:
        """The (parent, child) pairs."""
        return self._core.edges

    def describe(self) -> pd.DataFrame:
        """Return an overview of the variables and their :ref:`local models <models-in-a-network>`.

        Returns
        -------
        DataFrame
            A row for each variable. Its ``type`` is ``"discrete"`` or ``"continuous"``, its ``parents`` are a tuple,
            ``model`` names its local model, and ``n_parameters`` counts that model's free parameters.

        Examples
        --------
        >>> from bnsuper.datasets import load_asia
        >>> load_asia().describe().loc["dysp"].to_dict()
        {'type': 'discrete', 'parents': ('bronc', 'either'), 'model': 'table', 'n_parameters': 4}
        """
        return self._core.describe()

    def cpt(self, variable: Label) -> pd.DataFrame:
        """Return a variable's conditional probability table, or its regressions.

        For a :ref:`local model <models-in-a-network>` of another kind it gives the nearest table or regressions, with a
        warning if they are not exact.

        Parameters
        ----------
        variable : label

        Returns
        -------
        DataFrame
            A row for each configuration of the parents, and a column for each state. A continuous
            parent shows its bins, as intervals. A continuous variable has a row for each configuration
            of its discrete parents, and the columns ``"intercept"``, its continuous parents, and ``"std"``.

        Examples
        --------
        >>> from bnsuper.datasets import load_asia
        >>> load_asia().cpt("lung")
        lung    yes    no
        smoke
        yes    0.10  0.90
        no     0.01  0.99
        """
        return self._core.cpt(variable)

    def markov_blanket(self, variable: Label) -> list[Label]:
        """Return a variable's parents, its children and their other parents, in column order.

        Parameters
        ----------
        variable : label

        Returns
        -------
        list

        Examples
        --------
        >>> from bnsuper.datasets import load_asia
        >>> load_asia().markov_blanket("lung")
        ['tub', 'smoke', 'either']
        """
        return self._core.markov_blanket(variable)

    @overload
    def log_prob(self, X: Any, *, handle_unknown: str = ..., by_variable: Literal[False] = ...) -> Array: ...

    @overload
    def log_prob(self, X: Any, *, handle_unknown: str = ..., by_variable: Literal[True]) -> pd.DataFrame: ...

    def log_prob(self, X: Any, *, handle_unknown: str = "rare", by_variable: bool = False) -> Array | pd.DataFrame:
        """Return the log-probability of each row: with continuous values, a log-density in their units.

        Missing values and absent columns are summed out, :ref:`exactly <exactness>` in most cases.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            A frame is matched by label, and an array by position.
        handle_unknown : {"rare", "ignore", "error"}, default="rare"
            What becomes of a label that the network lacks, or a number outside all its intervals.
            ``"rare"`` gives it :ref:`a tenth <unseen-labels>` of the probability of the least probable label in that
            row. ``"ignore"`` sums it out, which makes its row look more probable, and warns if it is a number.
        by_variable : bool, default=False
            Give each value's log-probability given its parents, which shows :doc:`why a row is improbable
            </checking>`. It is NaN where the value or a parent is unknown. A complete row's terms add up
            to its total.

        Returns
        -------
        ndarray of shape (n_samples,), or with ``by_variable`` a DataFrame of shape (n_samples, n_variables)

        Examples
        --------
        >>> import pandas as pd
        >>> from bnsuper.datasets import load_asia
        >>> load_asia().log_prob(pd.DataFrame({"smoke": ["yes", None]})).round(3)
        array([-0.693,  0.   ])
        >>> load_asia().log_prob(pd.DataFrame({"smoke": ["yes", "yse"]})).round(3)
        array([-0.693, -2.996])
        >>> rows = pd.DataFrame({"smoke": ["yes", "no"], "lung": ["yes", "yes"]})
        >>> load_asia().log_prob(rows, by_variable=True)["lung"].round(3).tolist()
        [-2.303, -4.605]
        """
        check_option("handle_unknown", handle_unknown, ("rare", "ignore", "error"))
        require(by_variable in (True, False), "by_variable", "True or False", by_variable)
        if by_variable:
            return _by_family.log_probabilities(self._core, X, handle_unknown)
        return _scoring.log_probabilities(self._core, *self._core.align(X), handle_unknown)

    def residuals(self, X: Any) -> pd.DataFrame:
        """Return how far each value lies from what its parents predict, on the scale of a standard normal variable.

        A residual is the normal score of the value's place in its local model's distribution. A state, a rounded
        number or a spike takes the middle of its step, and states are in their own order.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            A frame is matched by label, and an array by position.

        Returns
        -------
        DataFrame of shape (n_samples, n_variables)
            It holds NaN where the value or one of its parents is unknown.

        Examples
        --------
        >>> from bnsuper import BayesianNetwork
        >>> line = BayesianNetwork({}, {"y": ["x"]}, {"x": [0, 1], "y": [10, 2, 0.5]}, continuous=["x", "y"])
        >>> line.residuals([[1.0, 13.5]])
             x    y
        0  1.0  3.0
        """
        return _by_family.residuals(self._core, X)

    def sample(self, n: int, *, evidence: Any = None, do: Any = None, random_state: Any = None) -> pd.DataFrame:
        """Draw rows from the network.

        Parameters
        ----------
        n : int
        evidence, do : dict or Series, default=None
            As for `query`. The rows are independent draws given these, :ref:`exact <exactness>` where `query` is.
        random_state : int, RandomState or None, default=None

        Returns
        -------
        DataFrame of shape (n, n_variables)
            Its columns are categorical, or floats for continuous variables. Those that were boolean,
            ordered or :ref:`dates <dates>` in the fitted table are so again.

        Examples
        --------
        >>> from bnsuper.datasets import load_asia
        >>> load_asia().sample(100, random_state=0).shape
        (100, 8)
        >>> set(load_asia().sample(100, evidence={"either": "no"})["lung"])
        {'no'}
        """
        return _queries.sample(self._core, n, evidence=evidence, do=do, random_state=random_state)

    def query(
        self,
        target: Label | list[Any],
        evidence: Any = None,
        do: Any = None,
        *,
        n_samples: int | None = None,
        random_state: Any = 0,
    ) -> pd.Series:
        """Return the distribution of one variable or several, which is :ref:`exact <exactness>` in most cases.

        Parameters
        ----------
        target : label or list of labels
            A list asks for the joint distribution of discrete variables. A tuple is one label.
        evidence : dict or Series, default=None
            The states, numbers or dates that were observed. A missing value says nothing. A discrete variable
            may instead have a set or list of the states that remain possible, or a dict or Series with
            a likelihood for each state, which multiplies its probability. A tuple is one state. A measurement may
            have a range, such as ``(60, 90)`` or ``(60, None)``, which holds its ends. A ``pandas.Interval`` or a
            ``slice`` is a range too, and also suits states that are numbers.
        do : dict or Series, default=None
            The states, numbers or dates that were imposed, which cuts the edges into their variables. The
            answer is causal only as far as the edges are. A missing value is an error.
        n_samples : int, default=None
            Estimate the answer from this many :ref:`weighted draws <sampled-answers>`, for a network on
            which exact inference needs too much memory.
        random_state : int, RandomState or None, default=0
            The seed of those draws.

        Returns
        -------
        Series
            The probability of each state. For a continuous target, its ``"mean"``, ``"std"``, and the
            quantiles ``"2.5%"``, ``"25%"``, ``"50%"``, ``"75%"`` and ``"97.5%"``. For a list, the
            probability of each combination of states, under a MultiIndex.

        Raises
        ------
        ValueError
            If a name or state is unknown, the evidence is impossible, or memory would not suffice.

        Examples
        --------
        >>> from bnsuper.datasets import load_asia
        >>> load_asia().query("lung", evidence={"xray": "yes"}, do={"smoke": "no"}).round(3).to_dict()
        {'yes': 0.142, 'no': 0.858}
        >>> load_asia().query(["lung", "smoke"], evidence={"xray": {"yes": 0.8, "no": 0.2}}).unstack().round(3)
        smoke    yes     no
        lung
        yes    0.148  0.015
        no     0.399  0.439
        """
        return _distributions.query(self._core, target, evidence, do, n_samples, random_state)

    def marginals(
        self, *, evidence: Any = None, do: Any = None, n_samples: int | None = None, random_state: Any = 0
    ) -> dict[Label, pd.Series]:
        """Return the distribution of every variable. On a discrete network they share one pass of inference.

        Parameters
        ----------
        evidence, do, n_samples, random_state
            As for `query`.

        Returns
        -------
        dict
            What `query` gives for each variable, in column order.

        Examples
        --------
        >>> from bnsuper.datasets import load_asia
        >>> load_asia().marginals(evidence={"xray": "yes"})["lung"].round(3).to_dict()
        {'yes': 0.489, 'no': 0.511}
        """
        return _distributions.marginals(self._core, evidence, do, n_samples, random_state)

    def predict_proba(
        self, X: Any, target: Label, *, n_samples: int | None = None, random_state: Any = 0
    ) -> pd.DataFrame:
        """Return the distribution of one discrete variable for each row, given the rest of that row.

        Missing values, unseen labels and absent columns are summed out, but a model that reads a column by value
        also uses its :ref:`unseen numbers <unseen-labels>`. The target's own column, if there is one, is ignored.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            A frame is matched by label, and an array by position.
        target : label
        n_samples, random_state
            As for `query`: the number of draws for each row, and their seed.

        Returns
        -------
        DataFrame of shape (len(X), n_states)

        Examples
        --------
        >>> import pandas as pd
        >>> from bnsuper.datasets import load_asia
        >>> load_asia().predict_proba(pd.DataFrame({"smoke": ["yes", None]}), "lung")
        lung    yes     no
        0     0.100  0.900
        1     0.055  0.945
        """
        return _queries.predict_proba(self._core, X, target, n_samples, random_state)

    def predict(self, X: Any, target: Label) -> pd.Series:
        """Return one variable's most probable state for each row, or its mean if it is continuous.

        The rows are read as by `predict_proba`.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            A frame is matched by label, and an array by position.
        target : label

        Returns
        -------
        Series of shape (n_samples,)

        Examples
        --------
        >>> import pandas as pd
        >>> from bnsuper.datasets import load_asia
        >>> load_asia().predict(pd.DataFrame({"smoke": ["yes", "no"]}), "bronc").tolist()
        ['yes', 'no']
        """
        return _queries.predict(self._core, X, target)

    def impute(self, X: Any) -> Any:
        """Fill each row's missing values with their jointly most probable states.

        Continuous gaps then get their means, given those states. A column of whole numbers that takes a mean
        becomes floats, while decimals, durations and dates keep their type. Absent columns are summed out. So is a
        label that the network lacks, which stays as it is.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            A frame is matched by label, and an array by position.

        Returns
        -------
        table of shape (n_samples, n_features)
            A new table of the same kind.

        Examples
        --------
        >>> import pandas as pd
        >>> from bnsuper.datasets import load_asia
        >>> load_asia().impute(pd.DataFrame({"lung": ["yes", "no"], "xray": [None, None]}))
          lung xray
        0  yes  yes
        1   no   no
        """
        return _queries.impute(self._core, X)

    def counterfactual(self, X: Any, do: Any) -> pd.DataFrame:
        """Return the rows as they would have been, had some variables been set to other values.

        Each variable keeps its place in its own distribution, so a patient whose blood pressure was high for their
        weight stays so at another weight. For a state, a rounded number or a gap, that place is not unique, and is
        drawn. No data can confirm that choice, and the answer is causal only as far as the edges are. See
        :ref:`counterfactuals`.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows as they were. A frame is matched by label, and an array by position.
        do : dict
            For each variable that is set, one value or a value for each row. A gap among those changes nothing.

        Returns
        -------
        DataFrame
            X, in which each cell that would change has its mean or its most probable state. All others stay as they
            are, gaps too. A variable that X lacks is added if the change bears on it.

        Examples
        --------
        >>> from bnsuper import BayesianNetwork
        >>> line = BayesianNetwork({}, {"y": ["x"]}, {"x": [0, 1], "y": [10, 2, 0.5]}, continuous=["x", "y"])
        >>> line.counterfactual([[1.0, 13.5]], do={"x": 0})
             x     y
        0  0.0  11.5
        """
        return counterfactual(self._core, X, do)

    def subnetwork(self, variables: Iterable[Any]) -> Subnetwork:
        """Return some variables and the edges among them, for drawing a part of a large network.

        Parameters
        ----------
        variables : list of labels

        Returns
        -------
        object
            It has ``variables``, ``edges``, `plot` and `to_dot`, and shows itself in a notebook. It has no
            probabilities: ask the whole network for those.

        Examples
        --------
        >>> from bnsuper.datasets import load_asia
        >>> network = load_asia()
        >>> network.subnetwork(["lung", *network.markov_blanket("lung")]).edges
        [('tub', 'either'), ('smoke', 'lung'), ('lung', 'either')]
        """
        return Subnetwork(self._core, variables)

    def plot(
        self,
        path: str | PathLike[str] | None = None,
        *,
        cpdag: bool = False,
        superstructure: Any = None,
        strengths: Any = None,
        show_strengths: bool = False,
        min_strength: float | None = None,
        signs: bool = False,
        reference: Any = None,
        tiers: Any = None,
        ax: Any = None,
    ) -> Drawing:
        """Draw the graph with Graphviz, which comes with the ``plot`` extra.

        Discrete variables are boxes, and continuous ones ellipses. A hidden one has a dashed outline.

        Parameters
        ----------
        path : str or path, default=None
            Where to save the picture, as ``.svg``, ``.png`` or ``.pdf``.
        cpdag : bool, default=False
            Leave out the arrowheads on which equivalent graphs disagree, unless the ``knowledge`` or the
            ``interventions`` of the fit give them. Where :ref:`a curve or a shaped error <shaped-directions>` hints at
            such a direction, its arrowhead is hollow. The others are as sure as the graph is, and no surer.
        superstructure : graph or fitted estimator, default=None
            Show the pairs that it offered and the DAG did not take.
        strengths : DataFrame or dict, default=None
            Shown as widths: the ``edge_strengths_`` of a consensus, a dict of numbers from 0 to 1 by pair,
            or the frame of `~bnsuper.metrics.edge_strengths`, whose scores are put on a log scale.
        show_strengths : bool, default=False
            Also print each strength on its edge.
        min_strength : float, default=None
            Hide the edges that are weaker than this, in the units of ``strengths``.
        signs : bool, default=False
            Mark an edge with a plus if more of the parent means more of the child, whatever the other parents, and with
            a minus if it means less. An edge has no sign if it bends back, or if an end has labels without an order.
        reference : graph, default=None
            Colour the edges that are extra, missing or otherwise directed than in this graph, or with
            ``cpdag`` in its CPDAG.
        tiers : list of lists, or bool, default=None
            Groups of variables, each drawn as a band above the next. True takes the tiers of the
            `~bnsuper.Knowledge` that the network was learned with. A variable in no group goes wherever it fits.
        ax : matplotlib Axes, default=None
            Also show the picture there, as an image.

        Returns
        -------
        object
            It shows itself in a notebook. Its ``str`` is the DOT source.

        Examples
        --------
        >>> from bnsuper.datasets import load_asia
        >>> picture = load_asia().plot(cpdag=True, reference=[("smoke", "lung"), ("asia", "xray")])
        """
        dot = self.to_dot(
            cpdag=cpdag,
            superstructure=superstructure,
            strengths=strengths,
            show_strengths=show_strengths,
            min_strength=min_strength,
            signs=signs,
            reference=reference,
            tiers=tiers,
        )
        return Drawing(dot, path, ax)

    def plot_family(self, variable: Label, X: Any = None) -> Any:
        """Draw how a variable depends on each of its parents, with matplotlib.

        Each parent has a panel, in which the other parents are held at their medians or most common states. It shows
        a continuous variable's median with bands that hold 50% and 95% of its values, or the probability of each state
        of a discrete one. A variable without parents shows its own distribution.

        Parameters
        ----------
        variable : label
        X : table of shape (n_samples, n_features), default=None
            Also show up to 2,000 of these rows. Each is moved to where it would lie, with the same residual, if its
            other parents had the values of the panel. A discrete variable with parents takes no rows.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> from bnsuper.datasets import load_asia
        >>> [ax.get_xlabel() for ax in load_asia().plot_family("dysp").axes]
        ['bronc', 'either']
        """
        return plot_family(self._core, variable, X)

    def to_dot(
        self,
        *,
        cpdag: bool = False,
        superstructure: Any = None,
        strengths: Any = None,
        show_strengths: bool = False,
        min_strength: float | None = None,
        signs: bool = False,
        reference: Any = None,
        tiers: Any = None,
    ) -> str:
        """Return the DOT source of `plot`, which needs no Graphviz.

        Parameters
        ----------
        cpdag, superstructure, strengths, show_strengths, min_strength, signs, reference, tiers
            As for `plot`.

        Returns
        -------
        str

        Examples
        --------
        >>> from bnsuper.datasets import load_asia
        >>> load_asia().to_dot().count("->")
        8
        """
        return dag_to_dot(
            self._core, Style(cpdag, superstructure, strengths, show_strengths, min_strength, signs, reference, tiers)
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the network as JSON, which every later release can read.

        Labels keep their types, and probabilities all their digits. A failed write leaves any
        earlier file whole. A name that promises another format, such as ``.bif``, gets a warning.

        Parameters
        ----------
        path : str or path

        Examples
        --------
        >>> import tempfile
        >>> from bnsuper import BayesianNetwork
        >>> from bnsuper.datasets import load_asia
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     load_asia().save(f"{folder}/asia.json")
        ...     BayesianNetwork.load(f"{folder}/asia.json").edges == load_asia().edges
        True
        """
        replace_file(path, write_json(self._core.description()).encode())
        if other := _FOREIGN_SUFFIXES.get(Path(Path(path).name.lower().removesuffix(".gz")).suffix):
            warn(
                f"save wrote JSON to {path}, not {other.upper()}, and only BayesianNetwork.load reads it. For other "
                f"programs, use to_{other}."
            )

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a file written by `save`.

        Parameters
        ----------
        path : str or path

        Returns
        -------
        BayesianNetwork

        Raises
        ------
        ValueError
            If the file is damaged, or is in the format of a newer release.

        Examples
        --------
        >>> BayesianNetwork.load("asia.json")  # doctest: +SKIP
        """
        content = Path(path).read_bytes()
        try:
            return cls._around(from_description(read_json(content)))
        except ValueError as error:
            raise ValueError(f"Cannot load {path}: {error}") from error

    def to_bif(self, path: str | PathLike[str]) -> None:
        """Write a BIF file for pyAgrum, pgmpy or bnlearn, gzipped if its name ends in ``.gz``.

        Labels become text. A name that those programs cannot read is changed, and a constant gets
        a second state of probability 0, each with a warning. A continuous variable is refused.

        Parameters
        ----------
        path : str or path

        Examples
        --------
        >>> import tempfile
        >>> from bnsuper import BayesianNetwork
        >>> from bnsuper.datasets import load_asia
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     load_asia().to_bif(f"{folder}/asia.bif")
        ...     BayesianNetwork.from_bif(f"{folder}/asia.bif").states["smoke"]
        ('yes', 'no')
        """
        write_text(path, write_bif(self._core.description()))

    @classmethod
    def from_bif(cls, path: str | PathLike[str]) -> Self:
        """Read a BIF file in UTF-8, gzipped if its name ends in ``.gz``.

        Parameters
        ----------
        path : str or path

        Returns
        -------
        BayesianNetwork
            All its labels are strings.

        Raises
        ------
        ValueError
            If the file is malformed, incomplete or past the limits on size. The message gives the line.

        Examples
        --------
        >>> BayesianNetwork.from_bif("alarm.bif.gz")  # doctest: +SKIP
        """
        return cls._around(from_description(read_bif(read_bytes(path), str(path))))

    def to_xmlbif(self, path: str | PathLike[str]) -> None:
        """Write an XMLBIF 0.3 file for Weka, pgmpy or pyAgrum, gzipped if its name ends in ``.gz``.

        Labels become text, in any script. Control characters and spare spaces are dropped, with a
        warning. A continuous variable is refused.

        Parameters
        ----------
        path : str or path

        Examples
        --------
        >>> import tempfile
        >>> from bnsuper import BayesianNetwork
        >>> from bnsuper.datasets import load_asia
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     load_asia().to_xmlbif(f"{folder}/asia.xmlbif")
        ...     BayesianNetwork.from_xmlbif(f"{folder}/asia.xmlbif").parents["lung"]
        ('smoke',)
        """
        write_text(path, write_xmlbif(self._core.description()))

    @classmethod
    def from_xmlbif(cls, path: str | PathLike[str]) -> Self:
        """Read an XMLBIF 0.3 file, gzipped if its name ends in ``.gz``.

        Parameters
        ----------
        path : str or path

        Returns
        -------
        BayesianNetwork
            All its labels are strings.

        Raises
        ------
        ValueError
            As `from_bif` does, and for a node of another kind, such as a decision, which it names.

        Examples
        --------
        >>> BayesianNetwork.from_xmlbif("asia.xmlbif")  # doctest: +SKIP
        """
        return cls._around(from_description(read_xmlbif(read_bytes(path), str(path))))

    def to_net(self, path: str | PathLike[str]) -> None:
        """Write a NET file for Hugin, SamIam or pyAgrum, gzipped if its name ends in ``.gz``.

        Names become identifiers and states ASCII text, and a constant gets a second state, each with
        a warning. A node shows its own label. A continuous variable is refused.

        Parameters
        ----------
        path : str or path

        Examples
        --------
        >>> import tempfile
        >>> from bnsuper import BayesianNetwork
        >>> from bnsuper.datasets import load_asia
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     load_asia().to_net(f"{folder}/asia.net")
        ...     BayesianNetwork.from_net(f"{folder}/asia.net").parents["lung"]
        ('smoke',)
        """
        write_text(path, write_net(self._core.description()))

    @classmethod
    def from_net(cls, path: str | PathLike[str]) -> Self:
        """Read a Hugin NET file in UTF-8, gzipped if its name ends in ``.gz``.

        Parameters
        ----------
        path : str or path

        Returns
        -------
        BayesianNetwork
            Its variables have the nodes' names, not their labels. Each row is scaled to sum to 1.

        Raises
        ------
        ValueError
            As `from_bif` does, and for a node of another kind, such as a decision, which it names.

        Examples
        --------
        >>> BayesianNetwork.from_net("asia.net")  # doctest: +SKIP
        """
        return cls._around(from_description(read_net(read_bytes(path), str(path))))

    def to_xdsl(self, path: str | PathLike[str]) -> None:
        """Write an XDSL file for GeNIe, gzipped if its name ends in ``.gz``.

        Names and states become identifiers, and a constant gets a second state, each with a warning.
        Parents come before their children. A continuous variable is refused. For pyAgrum use
        `to_xmlbif`: version 3.3.1 misreads any XDSL table with several parents.

        Parameters
        ----------
        path : str or path

        Examples
        --------
        >>> import tempfile
        >>> from bnsuper import BayesianNetwork
        >>> from bnsuper.datasets import load_asia
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     load_asia().to_xdsl(f"{folder}/asia.xdsl")
        ...     BayesianNetwork.from_xdsl(f"{folder}/asia.xdsl").parents["lung"]
        ('smoke',)
        """
        write_text(path, write_xdsl(self._core.description()))

    @classmethod
    def from_xdsl(cls, path: str | PathLike[str]) -> Self:
        """Read a GeNIe XDSL file of chance, deterministic and noisy-max nodes, gzipped if its name ends in ``.gz``.

        Parameters
        ----------
        path : str or path

        Returns
        -------
        BayesianNetwork
            Its labels are the identifiers of the nodes and states.

        Raises
        ------
        ValueError
            As `from_bif` does, and for a node of another kind, such as a decision, which it names.

        Examples
        --------
        >>> BayesianNetwork.from_xdsl("asia.xdsl")  # doctest: +SKIP
        """
        return cls._around(from_description(read_xdsl(read_bytes(path), str(path))))

    def to_networkx(self) -> Any:
        """Return the DAG, with its isolated variables. Each node has the attribute ``states``.

        A continuous one also has ``continuous=True``, and a hidden one ``hidden=True``.

        Returns
        -------
        networkx.DiGraph

        Examples
        --------
        >>> from bnsuper.datasets import load_asia
        >>> list(load_asia().to_networkx().successors("smoke"))
        ['lung', 'bronc']
        """
        return _exchange.to_networkx(self._core)

    def to_pgmpy(self) -> Any:
        """Return the network for pgmpy, with its tables and its isolated variables.

        The tables are those of `cpt`, with its warning if any is an approximation.

        Returns
        -------
        pgmpy.models.DiscreteBayesianNetwork or pgmpy.models.LinearGaussianBayesianNetwork

        Raises
        ------
        ValueError
            If some variables are discrete and some continuous, which neither can hold.

        Examples
        --------
        >>> from bnsuper.datasets import load_asia
        >>> load_asia().to_pgmpy().check_model()
        True
        """
        return _exchange.to_pgmpy(self._core)

    def __repr__(self) -> str:
        return repr(self._core)

    def _repr_svg_(self) -> str | None:
        return svg_unasked(len(self._core.labels) + sum(map(len, self._core.dag)), self.plot)
