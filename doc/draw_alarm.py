"""Draw the picture on the manual's first page and in the README."""

from pathlib import Path

from bnsuper import BayesianNetworkLearner
from bnsuper.datasets import fetch_network

alarm = fetch_network("alarm")
learned = BayesianNetworkLearner().fit(alarm.sample(5000, random_state=0)).network_
learned.plot(Path(__file__).with_name("alarm.svg"), cpdag=True, reference=alarm)
