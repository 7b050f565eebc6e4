"""What can only count states keeps ages and dates as labels, however the table reaches it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from bnsuper import (
    BayesianNetworkClassifier,
    BayesianNetworkLearner,
    BootstrapConsensus,
    COSPlus,
    HillClimbing,
    MMPCSuperstructure,
    TimeSeriesLearner,
)
from bnsuper.metrics import edge_strengths, g2_test, network_score

RNG = np.random.default_rng(0)
AGES = RNG.integers(20, 45, 1000)
TABLE = pd.DataFrame({"age": AGES, "ill": RNG.random(1000) < np.where(AGES > 30, 0.9, 0.1)})
DATED = TABLE.assign(age=pd.to_datetime(AGES, unit="D"))


@pytest.mark.parametrize("criterion", ["bdeu", "k2"])
@pytest.mark.parametrize("table", [TABLE, DATED], ids=["ages", "dates"])
def test_searches(criterion, table):
    search, mmpc = HillClimbing(criterion=criterion), MMPCSuperstructure()
    for model in (
        search,
        COSPlus(criterion=criterion),
        HillClimbing(criterion=criterion, superstructure=make_pipeline(mmpc)),
        BootstrapConsensus(search, n_resamples=3),
        BootstrapConsensus(make_pipeline(mmpc, search), n_resamples=3),
    ):
        network = model.fit(table).network_
        assert not network.continuous and len(network.edges) == 1
    for last in (search, HillClimbing(criterion=criterion, categories={"ill": [True, False]})):
        assert not make_pipeline(mmpc, last).fit(table)[-1].network_.continuous
    assert network_score(search.fit(table), table, criterion=criterion) == pytest.approx(search.network_score_)
    assert len(edge_strengths(search.edges_, table, criterion=criterion)) == 1
    assert BayesianNetworkClassifier(search).fit(table[["age"]], table["ill"]).markov_blanket_ == ["age"]
    assert not TimeSeriesLearner(estimator=search).fit(table).network_.continuous
    assert g2_test(table, "age", "ill").df == 24


def test_auto_still_measures_ages_but_lets_dates_be_counted():
    assert not BayesianNetworkLearner(criterion="bdeu").fit(DATED).network_.continuous
    with pytest.raises(ValueError, match="needs discrete"):
        BayesianNetworkLearner(criterion="bdeu").fit(TABLE)
