"""Learn the structure of Bayesian networks from tables, with the scikit-learn API."""

from . import causal, datasets, graph, metrics
from ._precompile import precompile
from .estimators._bootstrap import BootstrapConsensus
from .estimators._classifier import BayesianNetworkClassifier
from .estimators._cos import ConstrainedOptimalSearch
from .estimators._cos_plus import COSPlus
from .estimators._discretizer import Discretizer
from .estimators._hidden_causes import HiddenCauseLearner
from .estimators._hill_climbing import HillClimbing
from .estimators._imputer import BayesianNetworkImputer
from .estimators._learner import BayesianNetworkLearner
from .estimators._mmpc import MMPCSuperstructure
from .estimators._order_search import OrderSearch
from .estimators._posterior import PosteriorConsensus
from .estimators._regressor import BayesianNetworkRegressor
from .estimators._selector import MarkovBlanketSelector
from .estimators._time_series import TimeSeriesLearner
from .learning._knowledge import Knowledge
from .network._network import BayesianNetwork

__version__ = "0.4.0"

__all__ = [
    "BayesianNetwork",
    "BayesianNetworkClassifier",
    "BayesianNetworkImputer",
    "BayesianNetworkLearner",
    "BayesianNetworkRegressor",
    "BootstrapConsensus",
    "COSPlus",
    "ConstrainedOptimalSearch",
    "Discretizer",
    "HiddenCauseLearner",
    "HillClimbing",
    "Knowledge",
    "MMPCSuperstructure",
    "MarkovBlanketSelector",
    "OrderSearch",
    "PosteriorConsensus",
    "TimeSeriesLearner",
    "causal",
    "datasets",
    "graph",
    "metrics",
    "precompile",
]
